#include "tests/sim/model/model.h"

// The reads of its Deployment, ReplicaSet and claim, a confirmation, and a patch that conflicts.
#define DETACHED_WITHIN (2 * SECOND)
// After this many, a node that keeps failing waits longer.
enum { FREE_DETACHMENTS = 3 };

static bool is_early(const struct view *view, const struct request *request)
{
    return request->route == DETACH && !may_go(view, view->pods[request->uid].newest, sim.now);
}

void failover_check(const struct view *view, const struct request *request)
{
    model.early_detachments[request->node] += request->route == DETACH;
    if (!is_early(view, request))
        return;
    bool all_failed = true;
    for (int i = 0; i < NODES; i++)
        all_failed &= !view->nodes[i] || !view->nodes[i]->exists || is_failed(view->nodes[i]);
    unsigned causes = may_request(view, DETACH, view->pods[request->uid].newest, sim.now);
    if (all_failed && !(causes & ~(ONLY(NOT_READY) | ONLY(UNREACHABLE))))
        violated("failover", "pod %d is replaced though every node has failed", request->uid);
}

static bool nothing_delays_it(void)
{
    const struct true_policy *policy = &cluster.policy;
    return way_is_clear() && may_overlap() && cluster.web.exists && cluster.web.replicas &&
           !policy->paused && !policy->dry_run && !policy->per_second && !policy->per_minute &&
           deployment.qps >= 100 && !faults.owners_stay && !faults.patches_forbidden &&
           !webhook_is_slow() && !model.all_failed_at && !clock_error();
}

// Its node failed at `failed_at`, and the leader counts from `start` at the latest.
static void check_detached(const struct true_pod *pod, mono_t failed_at, mono_t start)
{
    if (pod->arrived >= failed_at - SECOND || start == NEVER ||
        cluster.web.sets[pod->replica_set].generation != cluster.web.generation ||
        !cluster.web.sets[pod->replica_set].exists || model.pods[pod->uid].ever_tried ||
        model.early_detachments[pod->node] >= FREE_DETACHMENTS)
        return;
    // evictd reads the Deployment only every 10 s.
    mono_t from = MAX(start + cluster.policy.replace_after * SECOND,
                      cluster.web.changed_at ? cluster.web.changed_at + 10 * SECOND : 0);
    // No pod is detached while a ReplicaSet has too many, and the end of that must be read too.
    from = MAX(from, model.surplus_at ? model.surplus_at + 10 * SECOND : 0);
    from = MAX(MAX(from, model.outage_wait_ends_by), MAX(model.clear_since, model.changed_at));
    if (sim.now > MAX(from, model.given_back_at + 10 * SECOND) + DETACHED_WITHIN &&
        !may_go(model.leader, model.leader->pods[pod->uid].newest, sim.now))
        violated("failover", "pod %d is not replaced after replaceAfter", pod->uid);
}

// A new leader that finds a replacement a minute overdue waits, as it does after an outage.
static mono_t early_start_by(const struct true_node *node)
{
    mono_t took_over_at = model.leader->took_over_at;
    bool overdue =
        node->ready_since + cluster.policy.replace_after * SECOND < took_over_at - MINUTE + SECOND;
    return MAX(overdue ? took_over_at + 90 * SECOND : node->ready_since, model.clear_since);
}

void failover_tick(void)
{
    bool all_failed = true;
    for (int i = 0; i < cluster.node_count; i++)
        all_failed &= !cluster.nodes[i]->exists || is_failed(cluster.nodes[i]);
    if (all_failed)
        model.all_failed_at = sim.now;
    for (int set = 0; cluster.policy.replace_after && set <= cluster.web.newest_set; set++) {
        if (replica_set_count(set, false) >
            MIN(cluster.web.sets[set].replicas, cluster.web.replicas))
            model.surplus_at = sim.now;
    }
    if (!cluster.policy.replace_after || !model.leader || !nothing_delays_it())
        return;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        const struct true_node *node = cluster.nodes[pod->node];
        unsigned due = is_managed(pod) && !pod->detached ? will_be_due(pod) : 0;
        for (int taint = NOT_READY; taint <= UNREACHABLE; taint++) {
            const struct true_taint *state = &node->taints[taint];
            if (HAS(due, taint))
                check_detached(pod, state->outage_since, model.taints[state->id].starts_by);
        }
        if (is_managed(pod) && !pod->detached &&
            early_replacement_at(&cluster.policy, node, pod) != NEVER)
            check_detached(pod, node->ready_since, early_start_by(node));
    }
}
