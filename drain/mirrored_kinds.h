// The kinds of object that the progress of a drain rests on.
#pragma once

#include "drain/mirror.h"
#include "model/objects.h"

// Pods and budgets are kept as their structs, and the rest as JSON.
enum followed {
    FOLLOWED_NODES,
    FOLLOWED_PODS,
    FOLLOWED_BUDGETS,
    FOLLOWED_VOLUMES,
    FOLLOWED_ATTACHMENTS,
    FOLLOWED_LEDGERS,
    FOLLOWED_LEASES,
    FOLLOWED_OWNERS, // one for each enum workload up to WORKLOAD_JOB
    FOLLOWED_COUNT = FOLLOWED_OWNERS + WORKLOAD_JOB + 1,
};
extern const struct mirror_kind followed_kinds[FOLLOWED_COUNT];

// The pods of a ReplicaSet that is named as a Deployment's go by that name, even if there is no
// such Deployment. NULL for any other ReplicaSet. The caller frees.
char *deployment_name_of(const json_t *replica_set);
