#include "tests/sim/model/model.h"

// A list, a read and the request itself, with one list and read to spare.
#define FIRST_TRY_WITHIN (10 * USUAL_LATENCY)
#define RETRY_WITHIN (5 * SECOND)
// How long a slow answer about another pod may keep a pod waiting, twice.
#define ORDER_WAIT (500 * MILLISECOND)
// A budget may be slow to count a replacement, so a refusal this soon does not start forceAfter.
#define BUDGET_COUNTS_WITHIN (2 * SECOND + FIRST_TRY_WITHIN)

bool webhook_is_slow(void)
{
    for (int i = 0; i < NAMESPACES; i++) {
        if (faults.webhook_takes[i])
            return true;
    }
    return false;
}

static int count_unreadable(bool (*counts)(const struct true_pod *, const struct true_pod *),
                            const struct true_pod *pod)
{
    int count = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        count += faults.unreadable[other->node] && other->exists && (!counts || counts(pod, other));
    }
    return count;
}

static bool are_siblings(const struct true_pod *a, const struct true_pod *b)
{
    return has_siblings(a) && a->namespace == b->namespace && a->owner == b->owner;
}

static int count_siblings(const struct true_pod *pod)
{
    int count = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++)
        count += are_siblings(pod, cluster.slots[slot]) && will_be_due(cluster.slots[slot]);
    return MAX(count, 1);
}

bool some_node_has_failed(void)
{
    for (int i = 0; i < cluster.node_count; i++) {
        if (is_failed(cluster.nodes[i]))
            return true;
    }
    return false;
}

// Such a pod has only the bound of the whole run.
static bool is_obstructed(const struct true_pod *pod)
{
    if (faults.unreadable[pod->node] || faults.webhook_takes[pod->namespace])
        return true;
    return goes_last(pod) && (webhook_is_slow() || count_unreadable(NULL, pod) ||
                              (cluster.policy.per_minute && some_node_has_failed()));
}

// When a request that has been wanted since `from` must have been sent.
static mono_t sent_by(const struct true_pod *pod, mono_t from)
{
    const struct pod_record *record = &model.pods[pod->uid];
    // A sibling that waits for the rate may hold their owner's turn.
    bool exempt =
        HAS(record->owed, OUT_OF_SERVICE) && !(record->turned_down && record->most_siblings > 1);
    from = MAX(MAX(from, record->obstructed_at), MAX(model.clear_since, model.reloaded_at));
    from = MAX(from, cluster.nodes[pod->node]->at); // a new taint needs a new read
    // A read that lacks a taint backs off like one that failed.
    if (model.read_overtaken_at[pod->node])
        from = MAX(from, model.read_overtaken_at[pod->node] + RETRY_WITHIN);
    // Each other node may take one slot first.
    if (may_wait_for_slot(pod))
        from = MAX(
            from, MIN(model.slot_taken_by + MINUTE, from + cluster.node_count * (MINUTE + SECOND)));
    else
        from = MAX(from, record->awaited_slot_at);
    if (cluster.policy.per_second && (!exempt || goes_last(pod)))
        from = MAX(from, model.token_taken_at + SECOND / cluster.policy.per_second);
    else if (cluster.policy.per_second)
        from = MAX(from, record->limited_at);
    if (pod->slot == OWN_SLOT) // it waits for the answers about all other pods
        from = MAX(from, model.token_taken_at);
    // A small burst runs out too. Retries leave a fifth of it to others.
    if (deployment.qps < 100 || deployment.burst < deployment.qps)
        from = MAX(from, model.request_paid_at +
                             (span_t)((2 + deployment.burst / 5) / deployment.qps * SECOND));
    if (webhook_is_slow() || count_unreadable(NULL, pod))
        from += ORDER_WAIT * (1 + count_unreadable(are_siblings, pod));
    // Three times what one request after another would take, and the first Retry-After.
    if (faults.seats)
        from += 3 * model.most_owed * (faults.seat_time + faults.latency) + SECOND;
    return from + FIRST_TRY_WITHIN + model.most_owed * faults.latency;
}

static void check_tries(const struct true_pod *pod)
{
    const struct pod_record *record = &model.pods[pod->uid];
    if (!record->turned_down) {
        if (!record->in_flight && sim.now > sent_by(pod, MAX(record->owed_since, record->tried_at)))
            violated("late", "pod %d is due since %.3f, and nothing is in its way", pod->uid,
                     span_seconds(record->owed_since - SIM_START));
        return;
    }
    // The blocked pods of one owner take turns.
    mono_t from = MAX(MAX(record->owed_since, record->tried_at), model.clear_since);
    mono_t owner_from = MAX(from, model.owner_tried_at[pod->namespace][pod->owner]);
    if (sim.now < from + RETRY_WITHIN)
        return;
    if (sim.now > sent_by(pod, owner_from + RETRY_WITHIN) && has_siblings(pod))
        violated("retry", "no pod of pod %d's owner gets another Eviction", pod->uid);
    if (sim.now > sent_by(pod, from + RETRY_WITHIN * 2 * record->most_siblings - RETRY_WITHIN))
        violated("retry", "pod %d gets no other Eviction", pod->uid);
}

static void check_force(const struct true_pod *pod)
{
    const struct pod_record *record = &model.pods[pod->uid];
    for (int taint = 0; taint < TAINTS; taint++) {
        mono_t from = record->refusals[taint].counts_by;
        bool at_once = record->namespace_refused_at && cluster.phases[pod->namespace];
        span_t wait = at_once ? 0 : force_after(&cluster.policy, taint);
        if (!from || wait == NEVER || record->deleted_at)
            continue;
        from = MAX(from, record->namespace_refused_at);
        if (wait && has_siblings(pod))
            from = MAX(from, model.owner_evicted_by[pod->namespace][pod->owner]);
        // The back-off of a detachment that has failed runs out first.
        if (record->detachment.failed && !pod->ready)
            from += RETRY_WITHIN;
        // An Eviction, the patch and the DELETE.
        if (sim.now > from + wait && sim.now > sent_by(pod, from + wait) + 2 * FIRST_TRY_WITHIN)
            violated("force-late", "pod %d is not forced when forceAfter ends", pod->uid);
    }
}

// Only an unreadable node or a low rate of requests may hold a pod past its hard end.
static void check_hard_end(const struct true_pod *pod)
{
    const struct true_node *node = cluster.nodes[pod->node];
    if (cluster.policy.paused || cluster.policy.dry_run || faults.unreadable[pod->node] ||
        deployment.qps < 100 || model.pods[pod->uid].deleted_at)
        return;
    // evictd's own pod waits for the answers about all others, which it would miss once it stops.
    if (pod->slot == OWN_SLOT && webhook_is_slow())
        return;
    mono_t from = MAX(MAX(model.clear_since, model.reloaded_at), MAX(node->at, pod->at));
    unsigned due = will_be_due(pod);
    for (int taint = 0; taint < TAINTS; taint++) {
        if (HAS(due, taint) && sim.now - HARD_END_LEAD > MAX(from, must_end_at(pod, taint)))
            violated("hard-end", "pod %d is not removed in time for emptyWithin", pod->uid);
    }
}

static void update_owed(const struct true_pod *pod)
{
    struct pod_record *record = &model.pods[pod->uid];
    unsigned due = cluster.policy.paused || cluster.policy.dry_run ? 0 : will_be_due(pod), owed = 0;
    mono_t first = NEVER;
    for (int taint = 0; (due || record->owed) && taint < TAINTS; taint++) {
        mono_t at = HAS(due, taint) ? after_lower_waves(pod, taint, must_go_at(pod, taint)) : NEVER;
        at = after_replacement(pod, at);
        owed |= at <= sim.now ? ONLY(taint) : 0;
        first = MIN(first, at);
        // A late watch may show the pod not due, long after it has become so.
        // While a reload is taken in, a pod may wait for a lower wave that the old policy had, or
        // be judged by a version that has just been replaced.
        if (at > sim.now || sim.now < model.faults_end_at ||
            (sim.now == model.reloaded_at && (pod->wave || sim.now < pod->at + 3 * USUAL_LATENCY)))
            record->refusals[taint].counts_by = 0;
    }
    if (owed && !(owed & record->owed))
        record->owed_since = MAX(first, model.changed_at);
    record->owed = owed;
    if (!owed)
        return;
    record->most_siblings = MAX(record->most_siblings, count_siblings(pod));
    if (is_obstructed(pod))
        record->obstructed_at = sim.now;
    if (may_wait_for_slot(pod))
        record->awaited_slot_at = sim.now;
    if (!HAS(owed, OUT_OF_SERVICE))
        record->limited_at = sim.now;
}

void lateness_check(void)
{
    int owed = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        update_owed(cluster.slots[slot]);
        if (cluster.policy.empty_within && way_is_clear())
            check_hard_end(cluster.slots[slot]);
        owed += model.pods[cluster.slots[slot]->uid].owed != 0;
    }
    model.most_owed = owed ? MAX(model.most_owed, owed) : 0;
    for (int slot = 0; owed && way_is_clear() && slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (model.pods[pod->uid].owed && !is_obstructed(pod)) {
            check_tries(pod);
            check_force(pod);
        }
    }
}

void lateness_note_request(const struct request *request)
{
    if (!request->call.unmetered)
        model.request_paid_at = sim.now;
    if (!is_removal(request->route))
        return;
    const struct true_pod *pod = cluster.pods[request->uid];
    struct pod_record *record = &model.pods[pod->uid];
    // A pod that is back after a restore looks like a new one.
    model.removed[pod->node][pod->namespace][pod->owner] +=
        pod->restored || (!record->ever_tried && pod->arrived > SIM_START);
    sim.tally->timed += !record->ever_tried && way_is_clear() && !is_obstructed(pod);
    record->ever_tried = true;
    record->in_flight = true;
    model.token_taken_at = sim.now;
    if (request->route == DELETE_POD)
        record->deleted_at = sim.now;
}

void lateness_note_end(const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    struct pod_record *record = &model.pods[pod->uid];
    record->in_flight = false;
    if (request->route == PATCH_POD || (request->answer == THROTTLED && faults.seats))
        return;
    record->tried_at = model.owner_tried_at[pod->namespace][pod->owner] = sim.now;
    record->most_siblings = count_siblings(pod);
    record->turned_down |= request->route == DETACH && request->answer != ABORTED && !pod->detached;
    // A dry run may be refused by evictd's own count, and is then tried again as an Eviction is.
    record->turned_down |= request->route == DRY_RUN || request->route == SET_UNREADY;
    if (request->route == DELETE_POD || only_prepares(request->route))
        return;
    record->turned_down = request->answer != ABORTED || record->turned_down;
    if (request->answer == ACCEPTED)
        model.owner_evicted_by[pod->namespace][pod->owner] = sim.now;
    mono_t replaced_by = MAX(MAX(record->owed_since, model.clear_since), model.reloaded_at);
    if (pod->detached && sim.now - BUDGET_COUNTS_WITHIN < replaced_by)
        return;
    for (int taint = 0; is_refusal(request->answer) && way_is_clear() && taint < TAINTS; taint++) {
        // The request must have left when evictd knew the pod to be due under this taint.
        if (HAS(record->owed, taint) && !record->refusals[taint].counts_by &&
            model.changed_at + FIRST_TRY_WITHIN < request->reply.began)
            record->refusals[taint].counts_by = sim.now;
    }
}

// A new leader tries each pod afresh, and sees which of the last one's requests have worked.
void lateness_restart(void)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = cluster.pods[uid];
        if (model.pods[uid].in_flight && pod->terminating)
            model.owner_evicted_by[pod->namespace][pod->owner] = sim.now + SECOND;
        model.pods[uid].in_flight = false;
    }
}

const struct true_pod *model_find_removable(void)
{
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        unsigned due = will_be_due(pod);
        if (faults.unreadable[pod->node] || (faults.flaps && pod->node == FLAPPING_NODE))
            continue;
        for (int taint = 0; taint < TAINTS; taint++)
            due &= waits_for_good(pod, taint) ? ~ONLY(taint) : ~0U;
        bool active = cluster.phases[pod->namespace] == NAMESPACE_ACTIVE;
        if (due && active && cluster.stances[pod->namespace][pod->owner] == ALLOWS &&
            (!is_managed(pod) || (budget_allows(pod) && workload_lets_go(pod, NEVER))))
            return pod;
        for (int taint = 0; taint < TAINTS && !faults.deletes_forbidden; taint++) {
            if (HAS(due, taint) && (!active || force_after(&cluster.policy, taint) != NEVER))
                return pod;
        }
    }
    return NULL;
}
