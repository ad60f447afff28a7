#include "eviction/rules/order.h"

#include "eviction/rules/policy.h"

struct pod_rank rank_pod(const struct pod *pod, const struct node *node, bool own_pod,
                         int32_t spare)
{
    return (struct pod_rank){.own_pod = own_pod,
                             .daemon_set = pod->workload == WORKLOAD_DAEMON_SET,
                             .failed_node = node_has_failed(node),
                             .spare = spare,
                             .priority = pod->priority};
}

int rank_compare(struct pod_rank a, struct pod_rank b)
{
    if (a.own_pod != b.own_pod) // 1. evictd's own pod is the very last.
        return a.own_pod ? 1 : -1;
    if (a.daemon_set != b.daemon_set) // 2. Before it come DaemonSet pods.
        return a.daemon_set ? 1 : -1;
    if (a.failed_node != b.failed_node) // 3. Failed nodes go first.
        return a.failed_node ? -1 : 1;
    if (a.early != b.early) // 4. replaceAfter holds up no pod that is due.
        return a.early ? 1 : -1;
    if (a.spare != b.spare) // 5. Then the fewest pods to spare, who need scarce room most.
        return a.spare < b.spare ? -1 : 1;
    return (a.priority > b.priority) - (a.priority < b.priority); // 6. Then lower priority.
}

bool rank_is_last(struct pod_rank rank)
{
    return rank.own_pod || rank.daemon_set;
}
