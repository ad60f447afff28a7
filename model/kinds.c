#include "model/kinds.h"

const struct workload_kind workload_kinds[WORKLOAD_COUNT] = {
    [WORKLOAD_DEPLOYMENT] = {"apps/v1", "deployments", "strategy", 25, .has_floor = true,
                             .tolerates_unready = true, .overlaps = true},
    [WORKLOAD_REPLICA_SET] = {"apps/v1", "replicasets", .has_floor = true,
                              .tolerates_unready = true},
    [WORKLOAD_STATEFUL_SET] = {"apps/v1", "statefulsets", "updateStrategy", .has_floor = true,
                               .tolerates_unready = true, .keeps_names = true, .awaits_end = true},
    [WORKLOAD_JOB] = {"batch/v1", "jobs", .awaits_end = true, .ends = true},
    [WORKLOAD_OTHER] = {.has_floor = true},
};
