// Reports when the pods that have left are replaced, and when a workload has no available pod. No
// removal depends on it.
#pragma once

#include "eviction/engine/members.h"

// The pod has left. If nobody saw that happen, its workload may have recovered since.
void follow_departure(struct engine *engine, struct cached_pod *cached, bool seen_leaving,
                      mono_t now);
void forget_departures(struct followed_workload *followed);

// Works out from its version whether a pod that a list shows Ready was so before others left.
void date_listed_pod(struct cached_pod *cached);

// Call it after the workload's step. Returns until when the workload is to be followed for this,
// and lowers `wake`.
mono_t track_recovery(struct engine *engine, const struct members *members, mono_t now,
                      mono_t *wake);

void count_departures(const struct engine *engine, const struct followed_workload *followed,
                      struct census_visitor visitor, struct census *census);

// Follows the pod's workload when its node has failed, to see whether that was its last pod.
void follow_failure(struct engine *engine, struct cached_pod *cached, mono_t now);
