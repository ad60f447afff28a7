#include "drain/mirrored_kinds.h"

#include "config/ledger_format.h"
#include "k8s/decode.h"
#include "k8s/decode_owner.h"
#include "k8s/lease.h"
#include "k8s/workloads.h"

// clang-format off
static const struct shape state_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"}, {"resourceVersion"})}, {"data"}, {"spec"}, {NULL}};
static const struct shape volume_shape[] = {
    {"metadata", SHAPE({"name"})},
    {"spec", SHAPE({"claimRef", SHAPE({"namespace"}, {"name"})},
                   {"csi", SHAPE({"driver"}, {"volumeHandle"})})}, {NULL}};
static const struct shape attachment_shape[] = {
    {"metadata", SHAPE({"name"})},
    {"spec", SHAPE({"nodeName"}, {"source", SHAPE({"persistentVolumeName"})})}, {NULL}};
// clang-format on

static void *keep_json(const json_t *object)
{
    return json_copy((json_t *)object);
}

static void *keep_node(const json_t *object)
{
    struct node *node = decode_node(object);
    void *kept = node ? keep_json(object) : NULL;
    node_free(node);
    return kept;
}

// Most ReplicaSets are a Deployment's, whose pods go by the Deployment.
static void *keep_replica_set(const json_t *object)
{
    const json_t *owner = json_array_get(json_at(object, "metadata.ownerReferences"), 0);
    return streq(json_text_at(owner, "kind"), "Deployment") ? json_null() : keep_json(object);
}

static void drop_json(void *object)
{
    json_decref(object);
}

static void *keep_pod(const json_t *object)
{
    return decode_pod(object);
}

static void drop_pod(void *object)
{
    pod_free(object);
}

static void *keep_budget(const json_t *object)
{
    return decode_budget(object);
}

static void drop_budget(void *object)
{
    budget_free(object);
}

#define OWNERS(workload, api, resource, keep)                                                      \
    [FOLLOWED_OWNERS + (workload)] = {api, resource, NULL, owner_shape, keep, drop_json}

const struct mirror_kind followed_kinds[FOLLOWED_COUNT] = {
    [FOLLOWED_NODES] = {"/api/v1", "nodes", NULL, drained_node_shape, keep_node, drop_json},
    [FOLLOWED_PODS] = {"/api/v1", "pods", NULL, annotated_pod_shape, keep_pod, drop_pod},
    [FOLLOWED_BUDGETS] = {"/apis/policy/v1", "poddisruptionbudgets", NULL, budget_shape,
                          keep_budget, drop_budget, .optional = true},
    [FOLLOWED_VOLUMES] = {"/api/v1", "persistentvolumes", NULL, volume_shape, keep_json, drop_json,
                          .optional = true, .needed_if_allowed = true},
    [FOLLOWED_ATTACHMENTS] = {"/apis/storage.k8s.io/v1", "volumeattachments", NULL,
                              attachment_shape, keep_json, drop_json, .optional = true,
                              .needed_if_allowed = true},
    [FOLLOWED_LEDGERS] = {"/api/v1", "configmaps", LEDGER_NAME, state_shape, keep_json, drop_json,
                          .optional = true},
    [FOLLOWED_LEASES] = {"/apis/coordination.k8s.io/v1", "leases", LEASE_NAME, state_shape,
                         keep_json, drop_json, .optional = true},
    OWNERS(WORKLOAD_DEPLOYMENT, "/apis/apps/v1", "deployments", keep_json),
    OWNERS(WORKLOAD_REPLICA_SET, "/apis/apps/v1", "replicasets", keep_replica_set),
    OWNERS(WORKLOAD_STATEFUL_SET, "/apis/apps/v1", "statefulsets", keep_json),
    OWNERS(WORKLOAD_JOB, "/apis/batch/v1", "jobs", keep_json),
};

char *deployment_name_of(const json_t *replica_set)
{
    return deployment_name_in(
        json_text_at(replica_set, "metadata.name"),
        json_text_at(replica_set, "spec.selector.matchLabels." TEMPLATE_HASH_LABEL));
}
