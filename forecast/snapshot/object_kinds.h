// The kinds of object that a forecast reads.
#pragma once

#include "k8s/skim.h"
#include "model/objects.h"

enum object_kind {
    KIND_NODE,
    KIND_POD,
    KIND_BUDGET,
    KIND_LEDGER,
    KIND_NAMESPACE,
    KIND_CLAIM,
    KIND_VOLUME,
    KIND_QUOTA,
    KIND_DEPLOYMENT,
    KIND_REPLICA_SET,
    KIND_STATEFUL_SET,
    KIND_DAEMON_SET,
    KIND_JOB,
    KIND_COUNT,
};

struct kind {
    const char *name;
    const char *group; // "" is the core group. Each kind is read at version v1.
    const char *resource;
    bool namespaced;
    const struct shape *shape;
};
extern const struct kind kinds[KIND_COUNT];

enum object_kind kind_of_owner(enum workload workload); // KIND_COUNT if no forecast reads it
// The kind of the owner that a floor is worked out from, or KIND_COUNT.
enum object_kind kind_with_floor(enum workload workload);
