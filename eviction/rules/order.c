#include "eviction/rules/order.h"

#include "eviction/rules/policy.h"

struct pod_rank rank_pod(const struct pod *pod, const struct node *node, bool own_pod,
                         int32_t spare)
{
    return (struct pod_rank){.group = own_pod                                ? GROUP_OWN_POD
                                      : pod->workload == WORKLOAD_DAEMON_SET ? GROUP_DAEMON_SET
                                                                             : GROUP_ORDINARY,
                             .failed_node = node_has_failed(node),
                             .spare = spare,
                             .priority = pod->priority};
}

int rank_compare(struct pod_rank a, struct pod_rank b)
{
    if (a.group != b.group) // 1. DaemonSet pods go last, and evictd's own the very last.
        return a.group < b.group ? -1 : 1;
    if (a.failed_node != b.failed_node) // 2. Failed nodes go first.
        return a.failed_node ? -1 : 1;
    if (a.early != b.early) // 3. replaceAfter holds up no pod that is due.
        return a.early ? 1 : -1;
    if (a.spare != b.spare) // 4. Then the fewest pods to spare, who need scarce room most.
        return a.spare < b.spare ? -1 : 1;
    return (a.priority > b.priority) - (a.priority < b.priority); // 5. Then lower priority.
}

bool rank_is_last(struct pod_rank rank)
{
    return rank.group != GROUP_ORDINARY;
}
