// What a workload's step is told, and what it answers.
#pragma once

#include "workload/floor.h"
#include "workload/give_back.h"

enum SMALL pod_action { POD_LEAVE, POD_WAIT, POD_DETACH, POD_SET_UNREADY, POD_RELEASE };

// Why a pod is released, or what it waits for.
enum SMALL step_reason {
    BECAUSE_NOTHING, // it has no floor, and replaceFirst is off
    BECAUSE_OBSTACLE,
    BECAUSE_HARD_END,
    BECAUSE_REPLACED,

    // A pod that is released for one of these has waited as long as it may.
    AWAITS_READ,
    AWAITS_SURPLUS,
    AWAITS_SURGE,
    AWAITS_PATCH,
    AWAITS_CREATION,
    AWAITS_NODE,
    AWAITS_START,
    AWAITS_SIBLINGS,
    AWAITS_ADOPTION,
    AWAITS_CLAIMS,

    // Its workload can spare it by now.
    AWAITS_WAVE,
    AWAITS_ROUTES,
    AWAITS_BUDGET,
    AWAITS_KUBELET,
};

// What must have been read lately when a request is sent. Each has a bit.
enum reading { READING_PODS, READING_OWNER, READING_SETS, READING_BUDGETS, READING_COUNT };
enum {
    NEEDS_PODS = 1 << READING_PODS,
    NEEDS_OWNER = 1 << READING_OWNER,
    NEEDS_SETS = 1 << READING_SETS,
    NEEDS_BUDGETS = 1 << READING_BUDGETS,
    NEEDS_READS = (1 << READING_COUNT) - 1,

    // These can end with no change to the pod's own workload, and so are checked once more.
    NEEDS_OPEN_DOMAIN = 1 << READING_COUNT,   // as `has_room_in_domain` in struct candidate
    NEEDS_UNSPENT_BUDGET = 2 << READING_COUNT // it goes while it is Ready, and has time to wait
};

// The waits that the cluster shows no start of. Each is NEVER while it does not run.
struct wait_starts {
    mono_t waiting_since;   // the start of replaceFirst, for a pod that is not detached yet
    mono_t kept_back_since; // since when a sibling's removal keeps it from going back
    mono_t replacing_since; // the first detachment of a sibling beside which it has been detached
    mono_t unready_until;   // the end of unreadyFor, since the kubelet undoes what shows its start
    bool was_unready;       // in that wait; until then it counts from the dry run, to have an end
};
#define NO_WAITS ((struct wait_starts){NEVER, NEVER, NEVER, NEVER})

struct pod_step {
    enum pod_action action;
    enum step_reason reason;
    uint8_t needs; // for that action
    bool give_back;
    bool set_unready; // though it is not to be evicted: its node is suspect, or it is to go back
    bool redundant;   // it is to go back, and its workload is available without it
    bool has_standby; // so waiting won't bring another Ready pod
    bool by_floor;    // only the floor keeps it, so forceAfter runs; or, released, that has ended
    bool replaces_first;          // replaceFirst applies to it
    const char *obstacle;         // why it is not replaced first all the same, or NULL
    const char *failure;          // why its owner creates no pod, or NULL
    const struct member *awaited; // the pod that is in its way; may be NULL
    mono_t until;                 // when time alone changes the answer, or NEVER
    struct wait_starts waits;     // as they stand after this step
    int64_t floor;
    int64_t others;    // the available pods without it
    int64_t available; // once it is replaced; a detachment records this
    int32_t spare;     // for the order
    int32_t margin;    // how many siblings' requests can be sent before this answer may change
};

// A pod that is due or is replaced early, or has the record of a detachment.
struct candidate {
    const struct pod *pod;
    bool due;
    bool early;      // replaceAfter has passed
    bool for_caller; // it is due only because someone else's Eviction of it is held
    mono_t due_at;

    // Its node.
    struct node_failure node_failure;
    bool due_to_failure;        // so nothing waits for the node to return
    mono_t failure_believed_at; // until then, a node that is down may only be blinking

    // Its settings.
    span_t replace_first, unready_for;
    struct max_unavailable max_unavailable;
    int64_t accepted_floor; // INT64_MAX unless the operator has lowered it
    bool at_hard_end;
    span_t force_after;
    mono_t force_at; // when that ends, or NEVER

    mono_t orphaned_at;  // when it lost the owner whose floor it counted for, or 0
    bool had_deployment; // when its move began, unless the operator was told otherwise
    bool claims_unread, exclusive_claim;
    bool has_room_in_domain; // of its hard spread: another node there is open
    bool needs_own_place;    // by its own rules, it can keep its replacement off other nodes

    // For the rules of unready.c.
    bool awaits_wave;                  // a lower wave has yet to leave its node
    bool has_service, services_unread; // the first only if each has another pod to turn to
    bool on_suspect_node;              // and the policy sets such a pod unready
    bool unready_on_suspicion;         // it has been, and no budget was asked
    bool unready_to_go_back;           // as it does one that its ReplicaSet is about to delete
    bool stays_ready;                  // as its Eviction or the patch may be refused
    bool passed_dry_run;               // of its Eviction, just now
    mono_t unready_at;                 // when it was last set unready
    mono_t budget_spent_until; // its budget may not show yet that another pod has been set unready

    // If it is detached.
    mono_t detached_at;
    int64_t available, replicas; // as recorded
    struct set_count set;        // the ReplicaSet that it would go back to

    // What has come of its requests.
    bool awaits_retry;    // its Eviction has been refused, and it is not yet its turn again
    bool last_try_failed; // its Eviction has been refused, or has failed
    bool budget_refused;  // at any time since it came due
    bool detach_failed;   // the last patch did
    bool detach_refused;  // and by admission
    bool give_back_failed;
    bool lacks_right; // to patch pods, as on Kubernetes 1.29

    struct pod_step step; // the last one, until the next; at first only its `waits` are set
};

enum unrecovered {
    UNRECOVERED_NOT_CREATED,
    UNRECOVERED_UNSCHEDULABLE,
    UNRECOVERED_STARTING,
    UNRECOVERED_OLD_POD_TERMINATING,
    UNRECOVERED_COUNT
};

// A pod that has left.
struct departure {
    const char *name;
    mono_t left_at;
    bool was_detached;             // so its replacement may well have started before that
    struct departure *prev, *next; // the oldest first

    // The step sets these.
    struct member *replacement; // may be NULL
    enum SMALL { DEPARTURE_LACKING, DEPARTURE_RECOVERED, DEPARTURE_UNWANTED } state;
};

struct workload_view {
    enum workload kind;
    const struct owner *owner; // NULL until it has been read. One that is gone wants no replicas.
    struct member *const *members;
    size_t count;
    bool complete;              // those are all of its pods, and not only the new ones
    bool unreadable;            // its last read has failed, and the one before is old
    mono_t read_at;             // when its owner was last read
    mono_t room_expected_until; // another pod's move may make room in its namespace's quota
    bool room_is_owed;          // to another workload there, which is down or about to be
    bool room_is_claimed;       // by another, which is to get a replacement before its pod goes
    mono_t over_quota_at;       // when it last showed that a quota refuses its pods
    mono_t given_back_until;    // its ReplicaSet may not have seen a pod that is going back
    bool has_surplus; // a ReplicaSet of it has too many pods, and will delete any one of them
    bool has_removal_in_doubt; // of any pod that may be its own: in flight, or with no answer
    struct departure *departures;
    mono_t new_since; // a pod that was created from then on replaces one that has left
};

// The pods that are on their way to being available.
struct new_pods {
    int64_t missing; // not even created
    int64_t unscheduled, starting;
    int64_t kept_out;            // of the unscheduled
    const struct member *worst;  // the furthest from being available, or NULL
    const struct member *newest; // of those that are available, or NULL
};

static inline int64_t new_pods_pending(const struct new_pods *new_pods)
{
    return new_pods->missing + new_pods->unscheduled + new_pods->starting;
}

struct workload_status {
    int64_t available;        // detached pods too
    int64_t staying;          // of those, the ones that are neither due nor detached
    struct new_pods new_pods; // since `new_since`
    bool recovered;           // it lacks no pod that it can be expected to get
    mono_t available_since;   // the earliest of its Ready pods, which may lie ahead; or NEVER
    mono_t changes_at;        // when a Ready pod becomes available, or NEVER
};
