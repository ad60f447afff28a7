// The engine's timing constants. The others are in rules/decide.h and workload/timing.h.
#pragma once

#include "workload/timing.h"

// Reconciling

// A reconcile looks at every pod of its workload. So that the cost of a drain grows only with its
// pods, a workload of at least this many waits between two, for a time that grows with its size.
enum { LARGE_WORKLOAD = 64 };
#define RECONCILE_PAUSE(pods) MIN((span_t)(pods)*SECOND / 20000, 250 * MILLISECOND)

// Confirmation

// A taint can be lifted at any moment, so a read of the node is good only this long. The node's
// pods must have been listed at most this long before the read.
#define CONFIRMED_FOR (3 * SECOND)
// A list for each retry of a blocked pod would be a steady load, so a retry accepts an older one.
#define LISTED_FOR_RETRIES MINUTE
// A node watch that is behind a read for longer than this has stalled.
#define CATCH_UP_WITHIN SECOND
// An answer that took longer than this may be out of date, and is asked for again.
#define SLOW_READ (4 * SECOND)
#define SLOW_LIST SECOND
// An answer that took longer than this never counts.
#define USELESS_READ (20 * SECOND)
// Listing this long before a deadline keeps the list out of the removal's lateness.
#define LIST_AHEAD (400 * MILLISECOND)
// One such list serves all of a node's deadlines within this time.
#define LIST_AHEAD_EVERY SECOND

// Order and concurrency

// A pod that waits for an answer holds up the pods behind it at most this long.
#define ORDER_WAIT (250 * MILLISECOND)
// Evictions under one budget conflict on the server, which then retries them after 500 ms.
#define SLOW_ANSWER (450 * MILLISECOND)
// After throttling, the requests in flight stay few for this long, and then grow by one at a time.
#define THROTTLED_FOR (3 * SECOND)
#define ONE_MORE_IN_FLIGHT_EVERY SECOND

// Retries

// An owner's blocked pods get one try in each round, and the rounds double.
#define FIRST_ROUND SECOND
// With the node's read, this keeps retries under 5 s apart.
#define LONGEST_ROUND (4 * SECOND)
// A pod keeps its owner's turn this long while its node is read.
#define TURN_WAIT (500 * MILLISECOND)
// The pods of a node that has been unconfirmed for this long keep no turn at all.
#define UNCONFIRMED_TOO_LONG (2 * SECOND)
// The patch follows the Eviction, and the DELETE the patch, within this time, or it starts again.
// The disruption controller resets the condition after two minutes.
#define ESCALATE_WITHIN MINUTE
// An Eviction deletes its pod this soon after it has set the condition.
#define DELETED_AFTER_CONDITION_WITHIN SECOND
// A pod that is not terminating this long after an accepted request is tried again.
#define TERMINATING_WITHIN (10 * SECOND)

// Draining

// Under emptyWithin, a request that has had no answer for this long gives way to the next step.
#define HARD_END_PATIENCE SECOND
// A budget counts a replacement this soon after it is Ready. A refusal until then is no news.
#define BUDGET_COUNTS_WITHIN (2 * SECOND)
// After a budget has refused dry runs for this long, a real Eviction follows each.
#define DRY_RUNS_REFUSED_FOR (10 * SECOND)
// What sets a pod Ready again at once must not make evictd patch it without a pause.
#define SET_UNREADY_APART (250 * MILLISECOND)
// A list that one workload has made serves the others of its namespace for this long.
#define SERVICES_SHARED_FOR (3 * SECOND)
#define BUDGETS_SHARED_FOR SECOND
// A ReplicaSet that is not behind deletes a pod that it has too many within this time.
#define SURPLUS_DELETED_WITHIN (2 * SECOND)
// Detached pods whose node is unknown are listed this often, until it is back or they are gone.
#define SEARCH_AGAIN_AFTER (10 * SECOND)
// A patch that gives a pod back holds up its siblings' removals at most this long.
#define GIVE_BACK_AWAITED_FOR (10 * SECOND)
#define LONGEST_GIVE_BACK_WAIT (8 * SECOND)
// A ReplicaSet that can't create a pod backs off for up to 17 minutes, so it is woken this often.
#define WAKE_EVERY (2 * SECOND)
// One that was not failing has no back-off, and so tries often enough for this long.
#define WAKE_AGAIN_AFTER (8 * SECOND)
// A pod whose replacement is starting is expected to leave its share of a quota within this time.
#define QUOTA_FREED_WITHIN (90 * SECOND)
// The queue waits at most this long for the workloads that may have no pod to spare.
#define ROOM_YIELDED_FOR (3 * SECOND)

// Evictions by others

// The slowest callers try again every 20 s, but one that is restarted can be away for minutes.
#define ABANDONED_AFTER (6 * MINUTE)
// kubectl tries again after 5 s. A caller that has not done so by then may be a slow one.
#define FIRST_RETRY_WITHIN (4500 * MILLISECOND)
// A tool that drains pods in groups asks for the next when the last has had its grace period.
#define NEXT_PODS_ASKED_WITHIN (2 * MINUTE)
// A tool that drains tries again within 20 s. One that has not is slow, or has been stopped. After
// a restart, Karpenter skips a pod that has its annotation.
#define CALLER_BACK_WITHIN (30 * SECOND)
// An Eviction that was let through has deleted its pod by now, unless something else refused it.
#define EVICTED_WITHIN SECOND
// A pod keeps its turn for this long while something else refuses its Eviction. A budget that is
// only behind has opened by then.
#define REFUSED_TURN_LASTS (30 * SECOND)
// After that turn, no sibling can go for REQUEST_LANDS_WITHIN, even if the refusals have ended. A
// hold that ends this soon after the turn began can't spare that time.
#define TOO_SHORT_TO_GIVE_WAY (2 * MINUTE)
// An Eviction is not held for longer than this only because its workload has not been read.
#define READS_AWAITED_FOR (20 * SECOND)

// Following replacements

// A controller that is not behind creates a replacement within this time.
#define REPLACEMENT_CREATED_WITHIN (2 * SECOND)
// An owner is read again at least this often, to see whether it was scaled down or deleted.
#define OWNER_READ_WHILE_DUE (10 * SECOND)
#define OWNER_READ_WHILE_STARTING (30 * SECOND)
// But where many are followed, as in a zone, those reads are this far apart. A scale-down also
// shows in the pods, which brings the read forward.
#define OWNER_READS_APART (250 * MILLISECOND)
#define UNRECOVERED_WARNING_AFTER MINUTE
// A pod that is missing from a list is taken to have left within this time.
#define VANISHED_WITHIN (5 * SECOND)
// Two conversions of one wall time differ a little, as the clocks are not read at one instant.
#define CLOCKS_AGREE_WITHIN (10 * MILLISECOND)
#define FOLLOWED_FOR HOUR
// A workload that can't be read is not followed for longer, only to see whether it is down.
#define DOWNTIME_CHECKED_WITHIN (5 * MINUTE)

// Handover

// Two leaders see one event at slightly different times.
#define SAME_TIME_WITHIN (2 * SECOND)
// A pod may first wait for a read of its Deployment, and only then take over its forceAfter wait.
#define INHERITED_FOR (15 * SECOND)

// Loops

// An owner that keeps putting pods back gets a wait that doubles between these two.
#define FIRST_LOOP_WAIT (5 * SECOND)
#define LONGEST_LOOP_WAIT (5 * MINUTE)

#define KUBELET_RENEWS_EVERY (10 * SECOND) // its Lease
