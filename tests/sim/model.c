#include "tests/sim/sim.h"

static bool rule_applies(const struct true_policy *policy, int taint)
{
    return policy->has_rule && (policy->rule_taint == WILDCARD || policy->rule_taint == taint);
}

// Seconds, or -1 if the taint lets the pod stay.
static int64_t wait_under(const struct true_policy *policy, const struct true_pod *pod, int taint)
{
    bool ruled = rule_applies(policy, taint);
    if ((taint == DRAIN && !policy->drains) || (ruled && policy->rule_skips))
        return -1;
    for (int i = 0; i < pod->toleration_count; i++) {
        int tolerated = pod->tolerations[i].taint;
        int64_t seconds = pod->tolerations[i].seconds;
        if (tolerated != taint && (tolerated != WILDCARD || taint == DRAIN))
            continue;
        if (seconds == FOREVER || (seconds > 1000000 && policy->most < 0))
            return -1;
        seconds = MAX(seconds, MAX(policy->least, 0));
        if (policy->most >= 0)
            seconds = MIN(seconds, policy->most);
        return MAX(seconds - MAX(policy->lead, 0), 0);
    }
    return ruled && policy->rule_grace >= 0 ? policy->rule_grace : MAX(policy->grace, 0);
}

static span_t force_under(const struct true_policy *policy, int taint)
{
    bool ruled = rule_applies(policy, taint) && policy->rule_force >= 0;
    if (ruled && (policy->rule_taint == taint || taint < NOT_READY))
        return policy->rule_force * SECOND;
    if (taint >= NOT_READY)
        return taint == DRAIN ? NEVER : 0;
    return policy->force >= 0 ? policy->force * SECOND : 5 * MINUTE;
}

// The earliest that the taint may remove the pod. What evictd watched happen counts exactly. What
// it learned from a timestamp may be off by that one's resolution and by the wall clock's error.
static mono_t earliest(const struct sim *sim, const struct true_node *node,
                       const struct true_pod *pod, int taint)
{
    int64_t wait = wait_under(&sim->policy, pod, taint);
    if (!node->exists || !node->taints[taint].on || wait < 0 || !pod->exists || pod->terminating ||
        pod->finished || pod->mirror)
        return NEVER;
    span_t error = sim->most_skew - sim->least_skew;
    bool outage = taint == NOT_READY || taint == UNREACHABLE;
    bool carried = outage && wait_under(&sim->policy, pod, NOT_READY + UNREACHABLE - taint) >= 0;
    mono_t since = carried ? node->taints[taint].outage_since : node->taints[taint].since;
    if (since <= sim->nodes_listed_at)
        since -= SECOND + error;
    mono_t arrived = pod->arrived - (pod->arrived <= sim->pods_listed_at[pod->node] ? error : 0);
    mono_t deadline = MAX(since, arrived) + wait * SECOND;
    return MAX(deadline,
               MIN(pod->hold_until - error, deadline + MAX(sim->policy.max_hold, 0) * SECOND));
}

// Over every state that the node and the pod have had since the read: whether some taint that the
// read showed was due before it began, and the shortest forceAfter of those that are due.
static bool was_due(const struct sim *sim, const struct message *request, span_t *force_after)
{
    const struct confirmation *read = &sim->confirmations[request->node];
    const struct true_pod *oldest = NULL, *pods_end = sim->pod_history + sim->pod_states;
    for (const struct true_pod *pod = sim->pod_history; pod < pods_end; pod++) {
        if (pod->uid == request->uid && (!oldest || pod->at < read->began))
            oldest = pod;
    }
    bool due = false;
    *force_after = NEVER;
    for (const struct true_pod *pod = oldest; pod && pod < pods_end; pod++) {
        if (pod->uid != request->uid || pod->slot != request->slot || pod->node != request->node)
            continue;
        for (const struct true_node *node = read->state;
             node < sim->node_history + sim->node_states; node++) {
            for (int taint = 0; node->index == request->node && taint < TAINTS; taint++) {
                mono_t deadline = earliest(sim, node, pod, taint);
                due |= deadline <= read->began && read->state->taints[taint].on;
                if (deadline <= sim->now)
                    *force_after = MIN(*force_after, force_under(&sim->policy, taint));
            }
        }
    }
    return due;
}

void model_check_removal(struct sim *sim, const struct message *request)
{
    const struct confirmation *read = &sim->confirmations[request->node];
    const struct attempts *attempts = &sim->attempts[request->uid];
    int64_t grace = request->action.grace_seconds;
    span_t force_after;
    if (!sim->active || sim->policy.paused || sim->policy.dry_run)
        violated(sim, "pod %d is removed by a standby, in a pause or in a dry run", request->uid);
    if (!read->state || sim->now > read->answered + 3 * SECOND)
        violated(sim, "pod %d is removed without a fresh read of its node", request->uid);
    if (!was_due(sim, request, &force_after))
        violated(sim, "pod %d is removed early, under the wrong UID or without a confirmed taint",
                 request->uid);
    if (grace < 0 || grace > request->action.pod->grace_seconds)
        violated(sim, "pod %d gets a grace period of %d", request->uid, (int)grace);
    if (sim->now < attempts->quiet_until && sim->unfollowed_at[request->node] < attempts->throttled)
        violated(sim, "pod %d is tried again before Retry-After", request->uid);
    sim->tally->evictions += request->action.kind == ACTION_EVICT;
    sim->tally->deletes += request->action.kind == ACTION_DELETE;
    if (request->action.kind == ACTION_EVICT || attempts->namespace_terminating ||
        (!force_after && attempts->failed))
        return;
    if (!attempts->first_refused || force_after == NEVER ||
        sim->now < MAX(attempts->first_refused, attempts->owner_evicted) + force_after)
        violated(sim, "pod %d is forced before forceAfter", request->uid);
}

static int owner_of(const struct sim *sim, int uid)
{
    const struct true_pod *pod = sim->pod_history;
    while (pod->uid != uid)
        pod++;
    return pod->owner;
}

void model_note_answer(struct sim *sim, const struct message *answer)
{
    struct attempts *attempts = &sim->attempts[answer->uid];
    enum outcome outcome = answer->outcome;
    if (answer->action.kind == ACTION_READ_NODE && answer->node_state &&
        answer->sent >= sim->confirmations[answer->node].began)
        sim->confirmations[answer->node] =
            (struct confirmation){answer->sent, sim->now, answer->node_state};
    if (answer->action.kind == ACTION_READ_NODE || answer->action.kind == ACTION_MARK)
        return;
    if (outcome >= OUTCOME_BUDGET && outcome <= OUTCOME_NAMESPACE_TERMINATING) {
        sim->tally->refusals++;
        if (!attempts->first_refused)
            attempts->first_refused = sim->now;
    }
    attempts->failed |=
        outcome != OUTCOME_REMOVED && outcome != OUTCOME_GONE && outcome != OUTCOME_THROTTLED;
    attempts->namespace_terminating |= outcome == OUTCOME_NAMESPACE_TERMINATING;
    if (answer->retry_after) {
        attempts->throttled = answer->sent;
        attempts->quiet_until = sim->now + answer->retry_after;
    }

    int owner = owner_of(sim, answer->uid);
    bool evicted = outcome == OUTCOME_REMOVED && answer->action.kind == ACTION_EVICT;
    for (int uid = 1; evicted && owner != NO_OWNER && uid <= sim->uids; uid++) {
        if (owner_of(sim, uid) == owner)
            sim->attempts[uid].owner_evicted = sim->now;
    }
}

void model_restart_waits(struct sim *sim)
{
    for (int uid = 1; uid <= sim->uids; uid++)
        sim->attempts[uid].first_refused = 0;
}

const struct true_pod *model_find_due(const struct sim *sim)
{
    for (int slot = 0; slot < SLOTS; slot++) {
        const struct true_pod *pod = sim->pods[slot];
        for (int taint = 0; taint < TAINTS; taint++) {
            bool removable = sim->stance[pod->owner] == OUTCOME_REMOVED ||
                             force_under(&sim->policy, taint) != NEVER;
            if (removable && earliest(sim, sim->nodes[pod->node], pod, taint) != NEVER)
                return pod;
        }
    }
    return NULL;
}
