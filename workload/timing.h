// The timing constants of a workload's step.
#pragma once

#include "base/times.h"

// A watch can be late, so a pod goes on the floor's word only this soon after a read of its
// workload.
#define CHECKED_FOR (3 * SECOND)
// A readiness probe can fail once. A detached pod that is unready for less than this may serve
// again.
#define UNREADY_BLIP MINUTE
// A ReplicaSet forgets that a quota refused it once it has its pod back. The pod would be detached
// again and again.
#define QUOTA_REMEMBERED MINUTE
// A request that got no answer won't take effect after this, which is longer than its time-out.
#define REQUEST_LANDS_WITHIN (45 * SECOND)
// An owner that evictd does not know may never replace its pod.
#define SUCCESSOR_CREATED_WITHIN (30 * SECOND)
