#include "tests/sim/model/model.h"

static double most_tokens(const struct true_policy *policy)
{
    return 1 + policy->per_second / 20.0;
}

static void add_tokens(struct view *view, double tokens)
{
    const struct true_policy *policy = &view->replica->policy;
    double earned = span_seconds(sim.now - view->tokens_at) * policy->per_second;
    view->tokens =
        MIN(MIN(view->tokens + earned, most_tokens(policy)) + tokens, most_tokens(policy));
    view->tokens_at = sim.now;
}

// A pod passes the limits with its first dry run, and must not be left unready in a queue. That
// holds also if its taint has been lifted and put on again.
static bool may_have_passed_limits(const struct request *request)
{
    return model.pods[request->uid].unready.first_dry_run_at;
}

// An Eviction, its dry run or a detachment takes a token, and gives it back unless it is accepted.
// A pod that may be forced can keep its token instead, so its next Eviction is not charged.
static void check_per_second(struct view *view, const struct request *request)
{
    if ((request->route != EVICT && request->route != DETACH && request->route != DRY_RUN) ||
        view->pods[request->uid].may_hold_token)
        return;
    add_tokens(view, -1);
    if (view->tokens < -0.001)
        violated("per-second", "pod %d is evicted past maxEvictionsPerSecond", request->uid);
}

void limits_note_end(struct view *view, const struct request *request)
{
    struct told_pod *told = &view->pods[request->uid];
    // A dry run that passes may be refused by evictd's own count, or find its pod leaving.
    bool comes_to_nothing = request->route == DRY_RUN &&
                            (cluster.web.min_available || !is_alive(cluster.pods[request->uid]));
    if (request->answer != ACCEPTED || (request->route == DETACH && !request->changed_owner) ||
        comes_to_nothing)
        add_tokens(view, 1);
    told->may_hold_token = (request->route != EVICT && request->route != DETACH) ||
                           force_may_be_due(view, told->newest, sim.now) ||
                           force_may_be_due(view, told->applied, sim.now);
}

static struct taint_record *record_of(const struct true_node *node, int taint)
{
    return &model.taints[node->taints[taint].id];
}

// Two leaders see one start up to 2 s apart, and a timestamp has whole seconds. So a taint that was
// put on again that soon, and before this leader's time, may pass for the one that had a slot.
static bool may_pass_for_earlier_taint(const struct true_node *node, int taint)
{
    const struct true_taint *state = &node->taints[taint];
    if (!model.leader || state->since > model.leader->took_over_at)
        return false;
    for (const struct true_node *old = node; old >= node_history; old--) {
        if (old->index == node->index && old->taints[taint].on &&
            old->taints[taint].id != state->id)
            return state->since <= record_of(old, taint)->may_drain_at + 3 * SECOND;
    }
    return false;
}

static bool may_be_draining(const struct true_node *node, int taint)
{
    mono_t at = record_of(node, taint)->may_drain_at;
    if (!is_outage_taint(taint))
        return at > (taint == DRAIN ? model.drain_ended_at : 0) ||
               may_pass_for_earlier_taint(node, taint);
    if (!node->taints[taint].on) // Only the early taint has let the pod be detached.
        at = 0;
    if (has_early_taint(node) && model.early_drain_at[node->index] >= node->ready_since)
        return true;
    // One of the two outage taints takes over from the other.
    for (const struct true_node *old = node; old >= node_history; old--) {
        if (old->at < node->taints[taint].outage_since)
            break;
        for (int each = NOT_READY; old->index == node->index && each <= UNREACHABLE; each++)
            at = MAX(at, old->taints[each].on ? record_of(old, each)->may_drain_at : 0);
    }
    return at;
}

static void check_per_minute(const struct view *view, const struct request *request, unsigned due)
{
    int limit = view->replica->policy.per_minute;
    for (int taint = 0; taint < TAINTS; taint++) {
        if (HAS(due, taint) && may_be_draining(view->nodes[request->node], taint))
            return;
    }
    if (model.node_began_at[limit - 1] > sim.now - MINUTE)
        violated("per-minute", "node-%d begins to drain past maxNodesPerMinute", request->node);
    trace("    model: node-%d begins to drain", request->node);
    memmove(model.node_began_at + 1, model.node_began_at, (NODES - 1) * sizeof(mono_t));
    model.node_began_at[0] = sim.now;
}

void limits_check(struct view *view, const struct request *request)
{
    const struct true_policy *policy = &view->replica->policy;
    const struct true_node *node = view->nodes[request->node];
    unsigned due = may_request(view, request->route, view->pods[request->uid].newest, sim.now);
    if (!due)
        return;
    // An early detachment is exempt like the Eviction that will follow it.
    if (request->route == DETACH && node->taints[OUT_OF_SERVICE].on)
        due |= ONLY(OUT_OF_SERVICE);
    const struct true_pod *pod = view->pods[request->uid].newest;
    bool exempt = HAS(due, OUT_OF_SERVICE) || may_be_at_hard_end(view, pod) ||
                  may_have_passed_limits(request);
    if (policy->per_second && !exempt)
        check_per_second(view, request);
    if (policy->per_minute && !exempt)
        check_per_minute(view, request, due);
    limits_note_drain(view, request);
}

void limits_note_drain(const struct view *view, const struct request *request)
{
    const struct true_node *node = view->nodes[request->node];
    for (int taint = 0; node && taint < TAINTS; taint++) {
        if (taint_evicts(&view->replica->policy, node, taint))
            record_of(node, taint)->may_drain_at = sim.now;
    }
    if (node && has_early_taint(node))
        model.early_drain_at[node->index] = sim.now;
}

static bool is_sure_to_drain(const struct true_node *node, unsigned taints)
{
    for (int taint = 0; taint < TAINTS; taint++) {
        if (HAS(taints, taint) && !record_of(node, taint)->drains_since)
            return false;
    }
    return true;
}

bool may_wait_for_slot(const struct true_pod *pod)
{
    return cluster.policy.per_minute && !HAS(model.pods[pod->uid].owed, OUT_OF_SERVICE) &&
           !is_sure_to_drain(cluster.nodes[pod->node], will_be_due(pod));
}

static void note_possible_slot(const struct view *view, int node)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = view->pods[uid].newest;
        unsigned due = pod && pod->node == node
                           ? may_request(view, is_managed(pod) ? DETACH : EVICT, pod, sim.now)
                           : 0;
        if (due && !is_sure_to_drain(view->nodes[node], due)) {
            model.slot_taken_by = sim.now;
            model.had_slot[node] = true;
        }
    }
}

// A pod that goes last stays while a failed node waits for a slot, and so do the waves above it. At
// a low rate of requests, that can begin before its node's first request.
static bool may_yield_unseen(int node)
{
    for (int slot = 0; (cluster.policy.waves || deployment.qps < 100) && slot < cluster.slot_count;
         slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (pod->node == node && goes_last(pod) && will_be_due(pod))
            return some_node_has_failed();
    }
    return false;
}

// A node can be let in without any request, if its pods wait for a read, a webhook or a back-off.
void limits_tick(void)
{
    for (int node = 0; model.leader && cluster.policy.per_minute && node < NODES; node++) {
        if (faults.unreadable[node] || webhook_is_slow() || !way_is_clear() ||
            may_yield_unseen(node))
            note_possible_slot(model.leader, node);
    }
}

// A node that is let in is listed, read or drained at once, unless that is under way already.
// No request shows more than that.
void limits_note_request(const struct view *view, const struct request *request)
{
    if (request->node < 0 || !view->replica->policy.per_minute)
        return;
    const struct true_node *node = view->nodes[request->node];
    note_possible_slot(view, request->node);
    unsigned due = is_removal(request->route)
                       ? may_request(view, request->route, view->pods[request->uid].newest, sim.now)
                       : 0;
    if (due && (may_be_at_hard_end(view, view->pods[request->uid].newest) ||
                may_have_passed_limits(request)))
        return;
    for (int taint = 0; taint < TAINTS; taint++) {
        if (due == ONLY(taint) && taint != OUT_OF_SERVICE && node->taints[taint].on &&
            !record_of(node, taint)->drains_since)
            record_of(node, taint)->drains_since = sim.now;
    }
}

void limits_note_reload(struct view *view, const struct true_policy *before)
{
    const struct true_policy *policy = &view->replica->policy;
    if (before->per_second != policy->per_second)
        view->tokens_at = 0;
    if (before->dry_run) // it takes tokens too
        model.token_taken_at = sim.now;
    // Without the limit, the ledger keeps no count.
    if (before->dry_run != policy->dry_run || !policy->per_minute)
        memset(model.node_began_at, 0, sizeof model.node_began_at);
    if (before->drains && !policy->drains && view->consulted)
        model.drain_ended_at = sim.now;
    for (int id = 0; id < model.taint_count; id++)
        model.taints[id].drains_since = 0;
}

void limits_take_over(mono_t covered)
{
    if (!cluster.policy.per_minute || cluster.policy.dry_run)
        memset(model.node_began_at, 0, sizeof model.node_began_at);
    while (model.node_began_at[0] > covered) {
        memmove(model.node_began_at, model.node_began_at + 1, (NODES - 1) * sizeof(mono_t));
        model.node_began_at[NODES - 1] = 0;
    }
    if (model.drain_ended_at > covered)
        model.drain_ended_at = 0;
    for (int id = 0; id < model.taint_count; id++) {
        if (model.taints[id].drains_since > covered)
            model.taints[id].drains_since = 0;
    }
}
