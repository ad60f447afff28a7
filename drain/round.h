// One look at the mirrored cluster, which brings the nodes and workloads of a drain up to date.
#pragma once

#include "drain/state.h"

void round_run(struct progress *progress);
bool round_is_last(
    const struct progress *progress); // all has gone, is detached, and is available again

// One that a drain would move, on a node that nothing is emptying; or NULL.
const struct pod *round_find_unmoved_pod(const struct progress *progress);

// A pod can come due and go between two rounds.
void round_note_gone(struct progress *progress, const struct pod *pod);
void round_forget(struct progress *progress, struct leaver *leaver);

bool round_pod_leaves(const struct progress *progress, const struct pod *pod);
bool round_pod_stays(const struct progress *progress, const struct pod *pod);
json_t *round_workloads_on(const struct progress *progress, const struct drained_node *node);
