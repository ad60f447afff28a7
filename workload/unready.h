// The last rules of a pod's step: what a pod that may go does before its Eviction. Only workload/
// uses it.
#pragma once

#include "workload/standing.h"

// `release` is the answer of the rules before. Any other answer is returned as it is.
struct pod_step before_eviction(const struct standing *s, struct pod_step release);

// The same for a pod that is not evicted: one on a suspect node, and one that is to go back.
struct pod_step before_staying(const struct standing *s, struct pod_step step);
