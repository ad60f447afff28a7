#include "tests/sim/model/model.h"

// The disruption controller resets a condition after two minutes.
#define STEPS_APART MINUTE
// At the hard end, a request without an answer for this long counts as lost.
#define HARD_END_PATIENCE SECOND

enum { THROTTLED_PATCHES = 3 };

static bool has_failed(enum answer answer)
{
    return answer == FORBIDDEN || answer == FAILED || answer == REFUSED_BY_ETCD || answer == LOST;
}

static mono_t may_force_at(const struct view *view, const struct true_pod *pod, int taint)
{
    const struct pod_record *record = &model.pods[pod->uid];
    span_t wait = force_after(&view->replica->policy, taint);
    if (!wait || record->namespace_refused_at || may_be_at_hard_end(view, pod))
        return 0;
    mono_t from = record->refusals[taint].since_pause;
    if (wait == NEVER || !from ||
        record->refusals[taint].id != view->nodes[pod->node]->taints[taint].id)
        return NEVER;
    // The ledger's times are off by as much as the wall clock, and so is its taint's age.
    if (record->refusals[taint].first_ever < view->took_over_at)
        from -= clock_error();
    if (has_siblings(pod))
        from = MAX(from, model.owner_evicted_at[pod->namespace][pod->owner]);
    return from + wait;
}

bool force_may_be_due(const struct view *view, const struct true_pod *pod, mono_t at)
{
    unsigned due = may_go(view, pod, sim.now);
    for (int taint = 0; due && taint < TAINTS; taint++) {
        if (HAS(due & outage_lets_go(view, pod->uid), taint) &&
            may_force_at(view, pod, taint) <= at)
            return true;
    }
    return false;
}

// A request that was throttled has decided nothing, and may be repeated.
static bool may_repeat(struct attempt last, enum route route)
{
    return last.route == route && last.answer == THROTTLED;
}

static void check_steps(const struct view *view, const struct request *request)
{
    const struct told_pod *told = &view->pods[request->uid];
    struct attempt last = told->last, patch = told->last_patch;
    bool patched = patch.answer != NO_ANSWER &&
                   (patch.answer != THROTTLED || told->throttled_patches >= THROTTLED_PATCHES);
    if (request->route == PATCH_POD) {
        // A patch that hung may have been given up, or aborted for a change of the policy.
        if (last.route == PATCH_POD && last.answer == LOST)
            last = told->last_eviction;
        if ((last.route != EVICT && !may_repeat(last, PATCH_POD)) ||
            sim.now > last.ended + STEPS_APART)
            violated("condition", "pod %d is patched without a fresh Eviction", request->uid);
    } else if (last.route == DELETE_POD && !may_repeat(last, DELETE_POD)) {
        violated("condition", "pod %d gets one DELETE after another", request->uid);
    } else if (last.route == EVICT || !patched || sim.now > patch.ended + STEPS_APART) {
        violated("condition", "pod %d gets a DELETE without a fresh condition", request->uid);
    }
}

// Force is never a matter of time alone: an Eviction must be refused once forceAfter has ended.
void force_check(const struct view *view, const struct request *request)
{
    const struct told_pod *told = &view->pods[request->uid];
    struct attempt eviction = told->last_eviction;
    if (request->route == EVICT || only_prepares(request->route) || !told->newest)
        return;
    bool changed = view->changed_at >= eviction.ended || told->newest->at >= eviction.sent;
    if (!force_may_be_due(view, told->newest, sim.now))
        violated("force", "pod %d is forced before forceAfter", request->uid);
    else if (!is_refusal(eviction.answer) &&
             !(has_failed(eviction.answer) && force_may_be_due(view, told->newest, 0)))
        violated("force", "pod %d is forced though no Eviction was refused", request->uid);
    else if (!changed && !force_may_be_due(view, told->newest, eviction.ended))
        violated("force", "pod %d is forced without one more Eviction", request->uid);
    check_steps(view, request);
}

void force_note_refusal(const struct view *view, int uid)
{
    const struct told_pod *told = &view->pods[uid];
    struct pod_record *record = &model.pods[uid];
    unsigned due = may_go(view, told->newest, sim.now) | may_go(view, told->applied, sim.now);
    for (int taint = 0; taint < TAINTS; taint++) {
        if (!HAS(due, taint))
            continue;
        int id = view->nodes[told->newest->node]->taints[taint].id;
        if (record->refusals[taint].id != id || !record->refusals[taint].first) {
            record->refusals[taint].id = id;
            record->refusals[taint].first = record->refusals[taint].since_pause = sim.now;
        }
        if (!record->refusals[taint].first_ever)
            record->refusals[taint].first_ever = sim.now;
        if (!record->refusals[taint].since_pause)
            record->refusals[taint].since_pause = sim.now;
    }
}

void force_note_end(struct view *view, const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    struct told_pod *told = &view->pods[request->uid];
    enum answer answer = request->answer;
    if (answer == ABORTED && request->route != DELETE_POD &&
        may_be_at_hard_end(view, told->newest) &&
        sim.now >= request->reply.began + HARD_END_PATIENCE)
        answer = LOST;
    // A dry run that passes may still be refused by evictd's own count of the budget.
    if (request->route == DRY_RUN &&
        (request->by_budget || (answer == ACCEPTED && cluster.web.min_available)))
        force_note_refusal(view, pod->uid);
    if (answer == UNSENT || answer == ABORTED || only_prepares(request->route))
        return;
    // After a restore of etcd, an answer from the pod's earlier life may come last.
    if (request->reply.began < told->last_eviction.sent)
        return;
    told->last = (struct attempt){request->route, answer, request->reply.began, sim.now};
    if (request->route == PATCH_POD) {
        told->last_patch = told->last;
        told->throttled_patches += request->answer == THROTTLED;
        return;
    }
    if (request->route == EVICT) {
        told->last_eviction = told->last;
        told->throttled_patches = 0;
        model.pods[pod->uid].namespace_refused_at =
            request->answer == REFUSED_FOR_NAMESPACE ? sim.now : 0;
    }
    if (is_refusal(request->answer))
        force_note_refusal(view, pod->uid);
    // An Eviction that overrides a floor is force, and no progress.
    if (request->route == EVICT && request->answer == ACCEPTED && view == model.leader &&
        !(is_managed(pod) && request->may_be_forced))
        model.owner_evicted_at[pod->namespace][pod->owner] = sim.now;
}

void force_note_pause(void)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        for (int taint = 0; taint < TAINTS; taint++) {
            if (model.pods[uid].refusals[taint].since_pause)
                model.paused_at = sim.now;
            model.pods[uid].refusals[taint].since_pause = 0;
        }
    }
}

// The latest from which a new leader counts the wait, or 0 if it may begin anew.
static mono_t inherited_start(const struct true_pod *pod, int taint, mono_t covered)
{
    mono_t from = model.pods[pod->uid].refusals[taint].counts_by;
    span_t wait = force_after(&cluster.policy, taint);
    // The ledger leaves out a wait that can't end, or has no length.
    if (!from || from > covered || model.reloaded_at > covered || wait == NEVER || !wait)
        return 0;
    // No wait counts from before the deadline, which a change may have put off.
    mono_t due_at = HAS(will_be_due(pod), taint) ? must_go_at(pod, taint) : NEVER;
    return due_at <= sim.now ? MAX(from, due_at) : 0;
}

void force_take_over(mono_t covered)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        for (int taint = 0; taint < TAINTS; taint++) {
            struct pod_record *record = &model.pods[uid];
            if (model.paused_at > covered)
                record->refusals[taint].since_pause = record->refusals[taint].first;
            record->refusals[taint].counts_by = inherited_start(cluster.pods[uid], taint, covered);
        }
    }
    for (int namespace = 0; namespace < NAMESPACES; namespace ++) {
        for (int owner = 0; owner < OWNERS; owner++) {
            if (model.owner_evicted_at[namespace][owner] > covered)
                model.owner_evicted_at[namespace][owner] = 0;
            // A new leader takes it from the evicted pod's timestamp, rounded up.
            if (model.owner_evicted_by[namespace][owner])
                model.owner_evicted_by[namespace][owner] =
                    MIN(model.owner_evicted_by[namespace][owner] + SECOND, sim.now);
        }
    }
}
