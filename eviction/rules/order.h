// The order in which due pods leave.
#pragma once

#include "model/objects.h"

struct pod_rank {
    enum SMALL { GROUP_ORDINARY, GROUP_DAEMON_SET, GROUP_OWN_POD } group;
    bool failed_node, early;
    int32_t spare; // its workload's available pods above the floor; INT32_MAX without a floor
    int64_t priority;
};

struct pod_rank rank_pod(const struct pod *pod, const struct node *node, bool own_pod,
                         int32_t spare);

// Below 0 if `a` leaves first, above 0 if `b` does, and 0 if the order is free.
int rank_compare(struct pod_rank a, struct pod_rank b);

bool rank_is_last(struct pod_rank rank); // a DaemonSet's pod, or evictd's own
