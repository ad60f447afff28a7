// One pod's removal, as a state machine. It changes nothing but its own struct.
// Each change of the pod, its node or the policy leads to a reconcile, which can end any state.
#pragma once

#include "eviction/action.h"
#include "eviction/force.h"

enum SMALL removal_state {
    REMOVAL_STAYING,              // it has no deadline
    REMOVAL_SCHEDULED,            // its deadline lies ahead
    REMOVAL_SUSPENDED,            // it is due, but evictd is a standby or paused
    REMOVAL_WAITING_FOR_WAVE,     // it is due, but a lower wave has yet to leave its node
    REMOVAL_WAITING_FOR_WORKLOAD, // it is due, and waits for its replacement or for its floor

    // In these six, the removal is under way.
    REMOVAL_QUEUED,      // it waits for the order and the limits
    REMOVAL_CONFIRMING,  // it waits for a list of its node's pods and a read of the node
    REMOVAL_RECOUNTING,  // it waits for a read of its workload
    REMOVAL_SENDING,     // a request is in flight: one of the steps of a removal
    REMOVAL_BLOCKED,     // it was refused, and waits for its owner's turn or for forceAfter
    REMOVAL_BACKING_OFF, // a request failed

    REMOVAL_REPORTED, // a dry run has said that it would be evicted
    REMOVAL_ACCEPTED, // the server said yes, and the watch has yet to show it
    REMOVAL_TERMINATING,
};

enum removal_event_kind {
    // A reconcile gives one of these seven, in any state. An accepted pod that is not terminating
    // gets one only once `not_before` has passed.
    ON_NO_DEADLINE,
    ON_DEADLINE_AHEAD,
    ON_SUSPENDED,
    ON_LOWER_WAVE,
    ON_WORKLOAD_WAITS,
    ON_DUE,
    ON_TERMINATING,

    // A queued pod that is first in the queue gets one of these four.
    ON_UNCONFIRMED,
    ON_STALE_COUNT,
    ON_DRY_RUN,
    ON_SEND,

    ON_CONFIRMATION_ENDED, // while confirming or recounting
    ON_OWNER_TURN,         // while blocked
    ON_ANSWER,             // while sending
    ON_START_OVER,         // in any state: the leader changes, or a dry run begins or ends
};

// The step of a removal that is in flight, or has just been answered.
struct removal_request {
    enum action_kind kind;
    uint64_t clock_id; // of the taint for which it was sent
    mono_t sent_at;
};

struct removal_event {
    enum removal_event_kind kind;
    mono_t owner_evicted_at; // when a pod of the same owner was last evicted

    struct removal_request sent; // while sending

    // ON_WORKLOAD_WAITS and ON_DUE
    mono_t due_since;
    struct force_waits *due; // is taken
    enum action_kind goal;   // one that only prepares the removal, or else ACTION_EVICT
    bool by_floor;           // its floor keeps it, which counts as a refusal

    // ON_ANSWER
    enum outcome outcome;
    bool premature; // its budget may not have counted its replacement yet
    span_t retry_after;
    uint64_t *random;
};

// What is to be done besides leaving one state and entering the next.
struct removal_effects {
    bool abort_request; // its cause has gone
    bool relist_pods;   // the pod watch has not shown what the server said
    bool escalates;     // the answer leads straight on toward a DELETE
    mono_t wake_at;     // when time alone changes the state; NEVER if it doesn't
};

// What has come of the last Eviction. Requests that were never sent don't count.
struct removal_history {
    enum outcome eviction_outcome; // OUTCOME_UNSENT before the first
    mono_t eviction_answered_at;
    mono_t escalates_until; // after this, it starts again with an Eviction
    uint8_t patches_left;   // before the DELETE
};

// A zeroed struct is staying. It holds memory only while the pod waits for its workload, or its
// removal is under way.
struct removal {
    enum removal_state state;
    mono_t not_before; // the end of the back-off, or of the wait in REMOVAL_ACCEPTED

    // While it waits for its workload, or is under way.
    mono_t due_since; // a confirmation must have begun after this
    struct force_waits waits;
    struct removal_history history;
    unsigned failures; // in a row
    enum action_kind goal;
    bool by_floor;
};

struct removal_effects removal_step(struct removal *removal, const struct removal_event *event,
                                    mono_t now);

// Which request comes next.
enum action_kind removal_next_request(const struct removal *removal, mono_t owner_evicted_at,
                                      mono_t now);

bool only_prepares_removal(enum action_kind request);

// Whether the pod is due and evictd is at work on it.
bool removal_is_under_way(enum removal_state state);
