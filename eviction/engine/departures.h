// Follows each pod that has left until a replacement is Ready. No removal depends on it.
#pragma once

#include "eviction/engine/state.h"

struct followed_workload *follow_workload(struct engine *engine, const struct pod *pod, mono_t now);

// The pod had a deadline, and has left. `seen_leaving` is whether that is news.
void follow_departure(struct engine *engine, struct tracked_pod *tracked, bool seen_leaving,
                      mono_t now);

// Says what the workload's step has found. Returns when time alone brings more to say, and sets
// `*lacks_pod` if a pod has no replacement yet.
mono_t report_departures(struct engine *engine, struct followed_workload *workload, bool *lacks_pod,
                         mono_t now);

void forget_departures(struct followed_workload *workload);
void count_departures(const struct engine *engine, uint64_t unrecovered[UNRECOVERED_COUNT]);
