#include "tests/sim/model/model.h"

// A list of the node's pods and the patch, which may conflict and be sent again.
#define GIVEN_BACK_WITHIN (4 * SECOND)
// Three patches, or one of the longest back-offs.
#define REFUSALS_TAKE (8 * SECOND)
// It looks this often for the pods of a node that was deleted, and at the owner of a due pod.
#define LOOKS_EVERY (10 * SECOND)

void owners_check(const struct view *view, const struct request *request)
{
    const struct true_pod *seen = cluster_pod_at(request->uid, request->version);
    sim.tally->returns += request->route == GIVE_BACK;
    if (!view->leading)
        violated("standby", "pod %d is given back by a standby", request->uid);
    if (!seen || seen->version != request->version)
        violated("record", "a patch that gives pod %d back names none of its versions",
                 request->uid);
    if (request->route != GIVE_BACK)
        return;
    model.given_back_at = sim.now;
    if (!cluster.pods[request->uid]->detached) // An earlier patch has landed, so this one can't.
        return;
    // Its ReplicaSet would count both, and delete one of them before the other is evicted.
    for (const struct request *each = network_requests; each && view->replicas; each = each->next) {
        if (each->replica == request->replica && !each->cancelled && each->route == EVICT &&
            !each->pod_seen_leaving && is_managed(cluster.pods[each->uid]) &&
            cluster.pods[each->uid]->replica_set == seen->replica_set &&
            cluster.web.sets[seen->replica_set].exists && !webhook_is_slow() &&
            !removal_may_be_in_doubt() && is_alive(cluster.pods[each->uid]))
            violated("give-back", "pod %d is given back during the Eviction of pod %d",
                     request->uid, each->uid);
    }
}

// Its Deployment has been scaled down since it was detached.
bool is_unwanted(const struct true_pod *pod)
{
    return pod->detached && cluster.web.exists &&
           cluster.web.replicas < MAX(model.pods[pod->uid].detachment.replicas, 1);
}

// It is free to give it back or, where that is refused, to evict it. While its Eviction is held,
// that is left to the caller, and a due pod waits for maxNodesPerMinute.
static bool can_be_let_go(const struct true_pod *pod)
{
    return is_sure_to_be_spared(pod) &&
           (!faults.give_backs_refused ||
            (is_sure_to_be_replaced(pod) && cluster.stances[SHOP][WEB] == ALLOWS &&
             budget_allows(pod) && !(will_be_due(pod) && cluster.policy.per_minute) &&
             !may_be_held(pod) && !cluster.policy.paused && !cluster.policy.dry_run));
}

static mono_t given_back_by(const struct true_pod *pod, mono_t from)
{
    const struct true_node *node = cluster.nodes[pod->node];
    from = MAX(MAX(from, model.clear_since), pod->at);
    // If it is a change of the Deployment or the ReplicaSet that spares it, that must be read.
    mono_t needed_at = model.pods[pod->uid].detachment.needed_at;
    mono_t changed_at = MAX(cluster.web.changed_at, cluster.web.sets[pod->replica_set].scaled_at);
    from = MAX(from, needed_at);
    if (changed_at <= needed_at + LOOKS_EVERY)
        from = MAX(from, changed_at + LOOKS_EVERY);
    if (node->generation)
        from = MAX(from, node->at) + LOOKS_EVERY;
    if (!model.pods[pod->uid].detachment.answered)
        from += LOOKS_AGAIN_AFTER;
    // It waits for the answers to its siblings' Evictions, unless no pod is wanted.
    if (model.doubt_at || webhook_is_slow() || model.faults_end_at)
        from += LOOKS_AGAIN_AFTER;
    return from + GIVEN_BACK_WITHIN + (faults.give_backs_refused ? REFUSALS_TAKE : 0);
}

void owners_tick(void)
{
    for (int slot = 0; cluster.web.managed && slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        struct pod_record *record = &model.pods[pod->uid];
        if (!is_unwanted(pod))
            record->detachment.wanted_at = sim.now;
        if (pod->detached && is_alive(pod) && !can_be_let_go(pod))
            record->detachment.needed_at = sim.now;
        // A low rate of requests is in the way too.
        if (!way_is_clear() || deployment.qps < 100 || !is_alive(pod) || !pod->detached ||
            !cluster.nodes[pod->node]->exists)
            continue;
        if (sim.now > given_back_by(pod, record->detachment.had_cause_at))
            violated("give-back", "pod %d is not due, and is not given back", pod->uid);
        if (sim.now > given_back_by(pod, record->detachment.wanted_at) + LOOKS_EVERY)
            violated("outlives", "pod %d outlives its Deployment's wish", pod->uid);
    }
}

// A detached pod may be left only while its workload needs it, or while it is due and its
// Deployment still wants its replacement.
bool model_workload_is_whole(bool must_be)
{
    bool whole = !cluster.web.managed || controllers_are_idle();
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        // Just after a fault, nothing is sure to be spared.
        if (is_alive(pod) && pod->detached && !clock_error())
            whole &= is_settled(model.faults_end_at + PODS_REPORTED_WITHIN + 2 * SECOND);
        if (!pod->exists || pod->terminating || !pod->detached || !can_be_let_go(pod) ||
            (will_be_due(pod) && cluster.web.exists && !is_unwanted(pod)))
            continue;
        whole = false;
        if (must_be)
            violated(will_be_due(pod) ? "outlives" : "detached", "pod %d is left detached",
                     pod->uid);
    }
    return whole;
}
