// What the engine has in hand: counted for /metrics, and one by one for `evictd status`.
#pragma once

#include "eviction/notice.h"

enum pod_state {
    STATE_STAYING,
    STATE_SKIPPED,
    STATE_SCHEDULED,
    STATE_HELD,
    STATE_DUE,
    STATE_LIMITED,
    STATE_PAUSED,
    STATE_BLOCKED,
    STATE_DRY_RUN,
    STATE_LEAVING,
    STATE_WAITING_FOR_WAVE,
    STATE_REPLACING,
    STATE_FLOOR,
    STATE_UNREADY,
    STATE_COUNT,
};

extern const char *const pod_state_names[STATE_COUNT];

struct census {
    uint64_t pods[STATE_COUNT][WORKLOAD_COUNT][FATE_COUNT];
    uint64_t unrecovered[UNRECOVERED_COUNT];
    size_t tainted_nodes, suspect_nodes, workloads_down;
    span_t to_next_deadline, oldest_overdue, oldest_blocked;
};

// A node that is cordoned, or has a taint.
struct node_sight {
    const struct node *node;
    const struct taint *failure,
        *drain;                   // each may be NULL. The second evicts, and is no failure's.
    mono_t failed_at, drained_at; // the starts of those
    bool is_marked; // as a tool that drains it leaves it: cordoned, or with an autoscaler's taint
    bool has_pods_to_leave, is_empty; // neither, until its pods have been listed
};

// A workload that is down, or one of whose pods has left and has no replacement yet.
struct workload_sight {
    enum workload workload;
    const char *namespace, *name;
    bool down, unrecovered;
    enum unrecovered reason;
    const char *stuck_on; // the dead node that keeps the old pod; else NULL
    bool pins_volume;
};

// A pod that is held, or is past its deadline, and is still there.
struct pod_sight {
    const struct pod *pod;
    enum pod_state state;
    bool for_caller;     // it is another tool's Eviction that waits
    bool failing;        // its Eviction has failed, and nothing has refused it
    const char *awaited; // it follows "waits for"; may be NULL
    const char *refusal; // may be NULL
};

// Each may be NULL.
struct census_visitor {
    void (*on_workload)(void *context, const struct workload_sight *sight);
    void (*on_pod)(void *context, const struct pod_sight *sight);
    void *context;
};
