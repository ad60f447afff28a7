// A ReplicaSet that has a pod too many deletes one of its own choice. So a pod goes back only when
// the workload can spare any of them, and none is taken from a ReplicaSet that is about to choose.
#include "tests/sim/model/model.h"

static bool is_being_given_back(const struct view *view, const struct true_pod *pod)
{
    for (const struct request *each = network_requests; each; each = each->next) {
        if (each->replica == view->replica && !each->cancelled && each->route == GIVE_BACK &&
            each->version == pod->version)
            return true;
    }
    return false;
}

// The watch has yet to show what came of a request to detach or remove it.
static bool may_have_left(const struct view *view, const struct true_pod *pod)
{
    const struct told_pod *told = &view->pods[pod->uid];
    return told->touched_version >= pod->version ||
           (told->last.answer == ACCEPTED && told->last.route != PATCH_POD);
}

// A kubelet reports its node first, so a Ready condition from before that may be stale.
static bool may_be_stale(const struct true_node *node, const struct true_pod *pod)
{
    return node && node->exists && node->down_since && !clock_error() &&
           pod->ready_since < node->ready_since - SECOND &&
           sim.now < node->ready_since + PODS_REPORTED_WITHIN - SECOND;
}

static void check_can_spare(const struct view *view, const struct true_pod *pod)
{
    int available = 0, ready_in_set = 0;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *other = view->pods[uid].sibling;
        if (!other || uid == pod->uid || !is_managed(other) || !is_alive(other) ||
            (other->detached && !is_being_given_back(view, other)))
            continue;
        available += is_told_available(view, other);
        ready_in_set += is_ready_in_api(other) && other->replica_set == pod->replica_set &&
                        !may_have_left(view, other);
    }
    const struct told_set *set = &view->sets[pod->replica_set];
    if (available >= view->replicas)
        return;
    if (!is_ready_in_api(pod) || may_be_stale(view->nodes[pod->node], pod))
        violated("free", "pod %d is given back though it may not serve", pod->uid);
    else if (!is_fresh(set->read_at))
        violated("free", "pod %d is given back without a fresh read of its ReplicaSet", pod->uid);
    else if (set->replicas <= ready_in_set)
        violated("free", "pod %d is given back to a ReplicaSet that has no place for it", pod->uid);
}

bool wants_no_pods(const struct view *view, const struct true_pod *pod)
{
    return !view->replicas || (view->replicas > 0 &&
                               cluster.web.sets[pod->replica_set].generation != view->generation);
}

void sets_check_give_back(const struct view *view, const struct request *request)
{
    const struct true_pod *pod = view->pods[request->uid].sibling;
    // A patch that names an older version will fail, and one for an attached pod only tidies up.
    if (!pod || pod->version != request->version || !pod->detached || !is_alive(pod))
        return;
    if (wants_no_pods(view, pod))
        return;
    if (is_known_to_be_down(view->nodes[pod->node]))
        violated("free", "pod %d is given back on a node that is down", pod->uid);
    else if (!is_fresh(view->owner_read_at) || !is_fresh(view->siblings_listed_at))
        violated("free", "pod %d is given back without a fresh read of its workload", pod->uid);
    else
        check_can_spare(view, pod);
}

void sets_check_detachment(const struct view *view, const struct request *request)
{
    int number = cluster.pods[request->uid]->replica_set, count = 0;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = view->pods[uid].sibling;
        count += pod && is_managed(pod) && is_alive(pod) && !pod->detached &&
                 pod->replica_set == number && (uid == request->uid || !may_have_left(view, pod));
    }
    if (!view->sets[number].read_at || !view->siblings_listed_at)
        violated("surplus", "pod %d is detached before its ReplicaSet's pods are counted",
                 request->uid);
    else if (count > view->sets[number].replicas)
        violated("surplus", "pod %d is detached from a ReplicaSet with too many pods",
                 request->uid);
}

// ---- In truth, and for long enough that the leader knows it

static bool is_abandoned(const struct true_pod *pod)
{
    const struct true_workload *web = &cluster.web;
    return !web->exists || !web->replicas ||
           web->sets[pod->replica_set].generation != web->generation;
}

static bool may_have_been_let_through(const struct true_pod *pod)
{
    mono_t asked_at = model.pods[pod->uid].asked_at;
    return asked_at && !is_settled(asked_at + IN_DOUBT_FOR);
}

bool is_sure_to_be_replaced(const struct true_pod *pod)
{
    int available = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        available += !other->detached && is_sure_to_be_available(other) && !will_be_due(other) &&
                     !may_be_held(other) && !may_have_been_let_through(other) &&
                     !is_abandoned(other);
    }
    return is_abandoned(pod) || available >= cluster.web.replicas;
}

bool is_sure_to_be_spared(const struct true_pod *pod)
{
    const struct true_node *node = cluster.nodes[pod->node];
    // Until the collector comes, the ReplicaSet of a deleted Deployment still wants its pods.
    const struct true_set *set = &cluster.web.sets[pod->replica_set];
    if (set->exists && (!cluster.web.exists || set->generation != cluster.web.generation))
        return false;
    if (is_abandoned(pod) || is_down(node))
        return is_abandoned(pod);
    int ready_in_set = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        ready_in_set += other != pod && is_managed(other) && is_alive(other) && other->ready &&
                        other->replica_set == pod->replica_set;
    }
    return is_sure_to_be_replaced(pod) ||
           (is_ready_in_api(pod) && !pod->finished && is_past_return(node) &&
            MIN(set->replicas, cluster.web.replicas) > ready_in_set);
}
