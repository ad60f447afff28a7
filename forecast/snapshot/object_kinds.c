#include "forecast/snapshot/object_kinds.h"

#include "k8s/decode.h"
#include "k8s/fields.h"
#include "k8s/workloads.h"

// clang-format off
#define METADATA {"metadata", SHAPE({"name"}, {"namespace"}, {"uid"}, {"deletionTimestamp"}, \
    {"annotations", SHAPE({ACCEPT_ANNOTATION})})}
static const struct shape ledger_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"}, {"resourceVersion"}, {"labels", every_member})},
    {"data"}, {NULL}};
static const struct shape daemon_set_shape[] = {
    METADATA,
    {"spec", SHAPE({"template", SHAPE({"spec", SHAPE({"tolerations"}, {"hostNetwork"})})})},
    {NULL}};
static const struct shape job_shape[] = {
    METADATA,
    {"spec", SHAPE({"backoffLimit"}, {"backoffLimitPerIndex"}, {"podFailurePolicy"},
                   {"podReplacementPolicy"}, {"template", SHAPE({"spec", SHAPE({"nodeName"})})})},
    {"status", SHAPE({"failed"})}, {NULL}};

static const struct shape namespace_shape[] = {{"metadata", SHAPE({"name"}, {"labels"})}, {NULL}};
static const struct shape claim_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"}, {"deletionTimestamp"})},
    {"spec", SHAPE({"accessModes"}, {"volumeName"})}, {NULL}};
static const struct shape volume_shape[] = {
    {"metadata", SHAPE({"name"}, {"labels"})},
    {"spec", SHAPE({"nodeAffinity"}, {"csi", SHAPE({"driver"})})}, {NULL}};
static const struct shape quota_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"})}, {"spec", SHAPE({"scopes"}, {"scopeSelector"})},
    {"status"}, {NULL}};
// clang-format on

const struct kind kinds[KIND_COUNT] = {
    [KIND_NODE] = {"Node", "", "nodes", false, placed_node_shape},
    [KIND_POD] = {"Pod", "", "pods", true, placed_pod_shape},
    [KIND_BUDGET] = {"PodDisruptionBudget", "policy", "poddisruptionbudgets", true, budget_shape},
    [KIND_LEDGER] = {"ConfigMap", "", "configmaps", true, ledger_shape},
    [KIND_NAMESPACE] = {"Namespace", "", "namespaces", false, namespace_shape},
    [KIND_CLAIM] = {"PersistentVolumeClaim", "", "persistentvolumeclaims", true, claim_shape},
    [KIND_VOLUME] = {"PersistentVolume", "", "persistentvolumes", false, volume_shape},
    [KIND_QUOTA] = {"ResourceQuota", "", "resourcequotas", true, quota_shape},
    [KIND_DEPLOYMENT] = {"Deployment", "apps", "deployments", true, owner_shape},
    [KIND_REPLICA_SET] = {"ReplicaSet", "apps", "replicasets", true, owner_shape},
    [KIND_STATEFUL_SET] = {"StatefulSet", "apps", "statefulsets", true, owner_shape},
    [KIND_DAEMON_SET] = {"DaemonSet", "apps", "daemonsets", true, daemon_set_shape},
    [KIND_JOB] = {"Job", "batch", "jobs", true, job_shape},
};

enum object_kind kind_with_floor(enum workload workload)
{
    return workload == WORKLOAD_DEPLOYMENT     ? KIND_DEPLOYMENT
           : workload == WORKLOAD_REPLICA_SET  ? KIND_REPLICA_SET
           : workload == WORKLOAD_STATEFUL_SET ? KIND_STATEFUL_SET
                                               : KIND_COUNT;
}

enum object_kind kind_of_owner(enum workload workload)
{
    return workload == WORKLOAD_JOB          ? KIND_JOB
           : workload == WORKLOAD_DAEMON_SET ? KIND_DAEMON_SET
                                             : kind_with_floor(workload);
}
