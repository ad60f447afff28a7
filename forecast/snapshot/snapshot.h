// What `plan` and `explain` know of a cluster, from its API server or from a dump.
#pragma once

#include "config/ledger_format.h"
#include "forecast/snapshot/object_kinds.h"

// A zeroed struct is empty.
struct snapshot {
    struct node **nodes;
    struct pod **pods;
    struct budget **budgets;
    size_t node_count, pod_count, budget_count;
    json_t *ledger; // the most recently written one; NULL without one
    size_t ledger_count;
    bool ledger_denied;
    const char *controller_namespace; // that of a fetched ledger, else the one given; may be NULL
    json_t *patch_obstacles; // by the UID of a ReplicaSet: why its pods can't be detached, or null
    int release; // the N of Kubernetes 1.N: the server's, or else its newest kubelet's; or 0
    struct amounts class_resources; // the extended resources that some pod has from a DeviceClass

    // The other kinds are read seldom, so they stay JSON, by "namespace/name".
    json_t *objects[KIND_COUNT];
    bool has[KIND_COUNT]; // it was listed, or the dump holds one
};

int release_of(const char *version); // the N of "v1.N.2-eks", or 0

// False if the object can't be decoded. It may hold more than its kind's shape.
bool snapshot_add(struct snapshot *snapshot, enum object_kind kind, const json_t *object);

// Puts an object in the place of an earlier copy of it. `place` is the count when that was added.
bool snapshot_replace(struct snapshot *snapshot, enum object_kind kind, size_t place,
                      const json_t *object);
size_t snapshot_count(const struct snapshot *snapshot, enum object_kind kind);

// NULL if there is none. `namespace` is "" for a kind that has none.
const json_t *snapshot_object(const struct snapshot *snapshot, enum object_kind kind,
                              const char *namespace, const char *name);

const json_t *snapshot_owner(const struct snapshot *snapshot, const struct pod *pod); // or NULL

// Whether a pod on this node would get the resource from a DeviceClass, and not from the node.
bool snapshot_leaves_to_device_class(const struct snapshot *snapshot, const struct node *node,
                                     const char *resource);

void snapshot_sort_nodes(struct snapshot *snapshot);
struct node **snapshot_find_node(const struct snapshot *snapshot, const char *name); // once sorted
void snapshot_free(struct snapshot *snapshot);
