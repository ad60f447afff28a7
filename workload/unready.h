// The last rules of a pod's step: what a pod that may go does before its Eviction. Only workload/
// uses it.
#pragma once

#include "workload/standing.h"

// `release` is the answer of the rules before. Any other answer is returned as it is.
struct pod_step before_eviction(const struct standing *s, struct pod_step release);
