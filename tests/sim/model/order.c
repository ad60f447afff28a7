#include "tests/sim/model/model.h"

// A pod keeps its place while its node is listed and read, but for no longer than this.
#define PLACE_KEPT_FOR (500 * MILLISECOND)

bool goes_last(const struct true_pod *pod)
{
    return pod->slot == OWN_SLOT || pod->owner == DAEMON_SET;
}

// Lower goes first.
static int rank(const struct true_pod *pod)
{
    return (pod->slot == OWN_SLOT) * 4000 + (pod->owner == DAEMON_SET) * 2000 +
           !is_failed(cluster.nodes[pod->node]) * 1000 + pod->priority;
}

// Blocked pods use only the requests that others leave, and so do their siblings.
static bool may_be_blocked(const struct true_pod *pod)
{
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        if (other->namespace == pod->namespace && other->owner == pod->owner &&
            (other == pod || has_siblings(pod)) && model.pods[other->uid].ever_tried &&
            (other == pod || cluster.stances[pod->namespace][pod->owner] != ALLOWS ||
             model.pods[other->uid].namespace_refused_at || !other->terminating))
            return true;
    }
    return false;
}

// Whether `other` is sure to be waiting for nothing but its turn.
static bool is_ready(const struct view *view, const struct true_pod *other, int node)
{
    const struct pod_record *record = &model.pods[other->uid];
    mono_t since = MAX(MAX(record->owed_since, model.clear_since), model.changed_at);
    // If it came due later than its neighbours, or its Deployment was read first, it may need
    // another read of its node once that has a slot.
    if (other->node == node && (is_managed(other) || view->reads[node].began < record->owed_since))
        since = MAX(since, record->awaited_slot_at);
    if (!record->owed || faults.unreadable[other->node] || faults.webhook_takes[other->namespace] ||
        may_be_blocked(other))
        return false;
    // The read that confirms one pod of a node confirms the others that were due by then.
    return since + PLACE_KEPT_FOR < sim.now ||
           (other->node == node && since + 2 * USUAL_LATENCY < view->reads[node].began);
}

// The earliest that the node, which has just begun to drain, can have been given its slot.
static mono_t slot_given_from(const struct true_node *node)
{
    mono_t tainted_at = NEVER;
    for (int taint = 0; taint < TAINTS; taint++) {
        if (node->taints[taint].on)
            tainted_at = MIN(tainted_at, node->taints[taint].outage_since);
    }
    return MAX(tainted_at, model.node_began_at[cluster.policy.per_minute] + MINUTE);
}

// Under maxNodesPerMinute the order is between the nodes that wait, and within those let in.
static bool must_precede(const struct true_pod *other, const struct true_pod *pod, bool begins)
{
    bool failed = is_failed(cluster.nodes[other->node]);
    if (!may_wait_for_slot(other))
        return !begins || other->node == pod->node;
    if (model.had_slot[other->node] || !failed || goes_last(other))
        return false;
    if (!begins)
        return goes_last(pod);
    const struct true_node *node = cluster.nodes[pod->node];
    return !is_failed(node) && model.node_began_at[0] == sim.now &&
           model.pods[other->uid].owed_since + PLACE_KEPT_FOR < slot_given_from(node);
}

// The other owners' pods are never Ready, so theirs counts only in the minute after a node's
// return.
static bool may_have_floor(const struct true_pod *pod)
{
    mono_t returned_at = cluster.nodes[pod->node]->returned_at;
    return is_managed(pod) ||
           (cluster.web.managed && returned_at && sim.now <= returned_at + MINUTE + SECOND);
}

void order_check(const struct view *view, const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    // out-of-service and a hard end are exempt from the limits, so they pass pods that wait for
    // them.
    if (!way_is_clear() || model.pods[pod->uid].ever_tried || faults.seats ||
        deployment.qps < 100 || cluster.nodes[pod->node]->taints[OUT_OF_SERVICE].on ||
        may_be_at_hard_end(view, view->pods[pod->uid].newest))
        return;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        // A workload with a floor goes ahead of those that have none, whatever its priority.
        bool by_spare = may_have_floor(pod) && rank(other) / 1000 == rank(pod) / 1000;
        if (rank(other) < rank(pod) && !by_spare && is_ready(view, other, pod->node) &&
            must_precede(other, pod, may_wait_for_slot(pod)))
            violated("order", "pod %d goes before pod %d", pod->uid, other->uid);
    }
}
