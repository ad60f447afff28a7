// The nodes that `drain`, `wait` or `undrain` is given, and the controller that serves them.
#pragma once

#include "cli/options.h"
#include "forecast/survey.h"

struct targets {
    const struct options *options;
    bool (*command)(struct targets *targets, struct error *error);
    struct client *client;
    struct query query;
    struct snapshot snapshot; // the nodes and the ledger
    const char **names;       // sorted
    size_t count;
    json_t *summary; // for -o json; the command adds to it
};

// Connects, finds the nodes, and runs the command.
bool with_targets(const struct options *options,
                  bool (*command)(struct targets *targets, struct error *error),
                  struct error *error);

// A command line for the same nodes and cluster, quoted for a shell. The caller frees.
char *targets_command(const struct targets *targets, const char *command);
