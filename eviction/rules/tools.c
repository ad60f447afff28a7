#include "eviction/rules/tools.h"

#define AUTOSCALER_TAINT "ToBeDeletedByClusterAutoscaler"

static bool has_taint(const struct node *node, const char *prefix)
{
    for (size_t i = 0; i < node->taint_count; i++) {
        if (strncmp(node->taints[i].key, prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

// Karpenter's taint was karpenter.sh/disruption before its release 1.0.
const char *node_autoscaler_annotation(const struct node *node)
{
    return has_taint(node, "karpenter.sh/disrupt") ? DO_NOT_DISRUPT_ANNOTATION
           : has_taint(node, AUTOSCALER_TAINT)     ? DAEMON_SET_POD_ANNOTATION
                                                   : NULL;
}

static bool is_spot(const struct node *node)
{
    // A value of NULL is any but "false".
    static const struct label labels[] = {{"karpenter.sh/capacity-type", "spot"},
                                          {"eks.amazonaws.com/capacityType", "spot"},
                                          {"cloud.google.com/gke-spot"},
                                          {"cloud.google.com/gke-preemptible"},
                                          {"cloud.google.com/gke-provisioning", "spot"},
                                          {"cloud.google.com/gke-provisioning", "preemptible"},
                                          {"kubernetes.azure.com/scalesetpriority", "spot"},
                                          {"kubernetes.azure.com/priority", "spot"},
                                          {"oci.oraclecloud.com/oke-is-preemptible"},
                                          {"cluster.x-k8s.io/interruptible"},
                                          {"machine.openshift.io/interruptible-instance"},
                                          {"node-role.kubernetes.io/spot-worker"},
                                          {"node.kubernetes.io/lifecycle", "spot"},
                                          {"node-lifecycle", "spot"},
                                          {"lifecycle", "Ec2Spot"}};
    for (size_t i = 0; i < COUNT(labels); i++) {
        const char *value = labels_get(&node->labels, labels[i].key);
        if (value && (labels[i].value ? strcasecmp(value, labels[i].value) == 0
                                      : strcasecmp(value, "false") != 0))
            return true;
    }
    return false;
}

bool node_cannot_wait(const struct node *node)
{
    return has_taint(node, AUTOSCALER_TAINT) || has_taint(node, "aws-node-termination-handler/") ||
           has_taint(node, "cloud.google.com/impending-node-termination") || is_spot(node);
}
