// Follows a drain to its end, for `wait` and `drain`.
#pragma once

#include "cli/progress_view.h"
#include "cli/targets.h"
#include "drain/balancers.h"
#include "drain/progress.h"

struct waiting {
    const struct targets *targets;
    struct progress progress;
    struct progress_view view;
    mono_t began;
    ev_signal signals[2];
    bool interrupted;
    struct error edit_error; // of the last change of a node, which is tried again
    enum balancers balancers;
};

#define AUTO_WAITING __attribute__((cleanup(waiting_free))) struct waiting

bool waiting_start(struct waiting *waiting, const struct targets *targets, struct error *error);
void waiting_catch_signals(struct waiting *waiting);
bool waiting_follow(struct waiting *waiting, struct error *error);

// Says how to undo the drain, and to go on with the command `resume`.
void waiting_advise(const struct waiting *waiting, const char *resume);
void waiting_free(struct waiting *waiting); // also after a failed start
