// A workload's floor: how many of its pods must stay available.
#pragma once

#include "model/objects.h"

// The setting maxUnavailable. The most that any of the three allows counts.
struct max_unavailable {
    int32_t count, percent;
    bool automatic;
};

// A pod that is due under two taints goes as soon as one of them lets it.
struct max_unavailable max_unavailable_either(struct max_unavailable a, struct max_unavailable b);

bool pod_has_floor(const struct pod *pod, struct max_unavailable setting);

// Why the pod and its replacement may not run at once, or NULL if they may.
const char *overlap_obstacle(const struct pod *pod, const struct owner *owner,
                             bool exclusive_claim);

int64_t floor_of(const struct owner *owner, struct max_unavailable setting, bool may_overlap);
int32_t spare_pods(int64_t available, int64_t floor); // for the order; below INT32_MAX

// An owner that evictd can't read wants the pods that it had. A zeroed struct had none.
struct unknown_owner {
    int64_t had;
    mono_t gives_up_at; // 0 while it lacks no pod
};

// Takes in its pods as they are now, and returns how many it wants.
int64_t unknown_owner_wants(struct unknown_owner *owner, int64_t active, int64_t terminating,
                            mono_t now);
