// The timing constants of a workload's step.
#pragma once

#include "base/times.h"

// A watch can be late, so a request that rests on a count is sent only this soon after its read.
#define CHECKED_FOR (3 * SECOND)
// A readiness probe can fail once, and a node can blink. A pod that is unready for less than this
// may serve again.
#define UNREADY_BLIP MINUTE
// A node that returns reports itself at once, and its pods up to 10 s later.
#define PODS_REPORTED_WITHIN (15 * SECOND)
// A pod that runs, and has been unready for this long, is not expected to become Ready by itself.
#define STARTING_FOR (5 * MINUTE)
// A longer time is more likely a pod that became Ready again than a slow start.
#define LONGEST_START_UP HOUR
#define USUAL_START_UP (20 * SECOND)
// A ReplicaSet forgets that a quota refused it once it has its pod back. The pod would be detached
// again and again.
#define QUOTA_REMEMBERED MINUTE
// A workload's last pod waits at most this long for its namespace's replacements to be created.
#define CLAIMS_SETTLED_WITHIN (10 * SECOND)
// No event tells a workload that another needs a quota's room no longer.
#define ROOM_CHECKED_EVERY (200 * MILLISECOND)
// A request that got no answer won't take effect after this, which is longer than its time-out.
#define REQUEST_LANDS_WITHIN (45 * SECOND)
// An owner that evictd does not know may never replace its pod.
#define SUCCESSOR_CREATED_WITHIN (30 * SECOND)
// kube-proxy syncs at most once a second. This is well under the 10 s between a kubelet's syncs.
#define ROUTES_SETTLE_WITHIN (3 * SECOND)
// A pod is set unready again for at most this long after unreadyFor. That covers the next try of
// the slowest tool that drains.
#define UNREADY_OVERTIME (20 * SECOND)
// An owner is often deleted with --cascade=orphan only to be created again, and adopt its pods.
#define ADOPTED_WITHIN (5 * MINUTE)
