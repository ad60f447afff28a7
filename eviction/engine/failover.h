// Feeds workload_step with one pod of a failed node that replaceAfter applies to.
#pragma once

#include "eviction/engine/state.h"

struct pod_step review_failover(struct engine *engine, struct tracked_pod *tracked,
                                const struct decision *decision, mono_t now);
void end_failover(struct engine *engine, struct tracked_pod *tracked, mono_t now);

// The record for the patch that is being sent.
struct detachment begin_failover(struct failover *failover);
