// One look at a cluster, as the flags of `plan` or `explain` ask for it.
#pragma once

#include "controller/options.h"
#include "controller/plan/forecast.h"
#include "controller/plan/syntax.h"
#include "controller/policy_file.h"

struct query {
    const struct options *options;
    struct client *client; // NULL with -f
    const char *namespace; // NULL is all
    const char *pod;       // explain's
    struct selector selector;
    struct taint_edit *edits;
    size_t edit_count;
    struct policy_file tried; // from --config
};

struct survey {
    struct snapshot snapshot;
    struct clocks *clocks; // these two run beside the snapshot's nodes
    bool *chosen;
    size_t chosen_count;
    struct policy_file installed;
    struct forecast forecast;
};

// Clocks go on from `previous`, which may be zeroed. Free the survey even after a failure.
bool survey_take(struct survey *survey, struct survey *previous, const struct query *query,
                 struct error *error);
void survey_free(struct survey *survey);
