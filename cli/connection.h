// A client with the operator's credentials, for a command that runs to its end.
#pragma once

#include "cli/options.h"

typedef bool cluster_command(struct client *client, void *context, struct error *error);

// Connects as the flags say, and runs the command. A credential plugin may use the terminal,
// and a request that the server puts off is sent again.
bool with_cluster(const struct options *options, cluster_command *command, void *context,
                  struct error *error);
