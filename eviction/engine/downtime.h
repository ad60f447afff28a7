// Says when a followed workload has no available pod. No removal depends on it.
#pragma once

#include "eviction/engine/state.h"

// The pod has left, or its node has failed.
void note_stop(struct followed_workload *workload, const struct tracked_pod *tracked,
               struct moment now);

// Call it after the workload's step. Returns until when it is to be followed for this, or LONG_AGO.
mono_t report_downtime(struct engine *engine, struct followed_workload *workload,
                       mono_t available_since, mono_t now);
