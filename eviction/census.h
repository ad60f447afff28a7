// The pods by state, for /metrics.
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

struct census {
    uint64_t pods[STATE_COUNT][WORKLOAD_COUNT][FATE_COUNT];
    uint64_t unrecovered[UNRECOVERED_COUNT];
    size_t tainted_nodes, suspect_nodes, workloads_down;
    span_t to_next_deadline, oldest_overdue, oldest_blocked;
};
