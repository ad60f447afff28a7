#include "eviction/engine/unready.h"

#include "eviction/engine/holds.h"
#include "eviction/engine/namespaces.h"
#include "eviction/engine/writes.h"
#include "eviction/timing.h"

mono_t budget_spent_until(const struct engine *engine, const struct pod *pod)
{
    const struct cached_budget *budget = budget_of(namespace_find(engine, pod->namespace), pod);
    return budget ? budget->spent_until : LONG_AGO;
}

bool may_be_set_unready(const struct candidate *candidate)
{
    return candidate->due && !candidate->on_suspect_node
               ? candidate->unready_for
               : candidate->on_suspect_node ||
                     (candidate->unready_to_go_back && pod_is_detached(candidate->pod));
}

bool is_leaving_services(const struct cached_pod *cached, mono_t now)
{
    mono_t until = cached->node ? cached->due->waits.unready_until : NEVER;
    if (until == NEVER)
        return cached->node && now < cached->due->dry_run_holds_until;
    // Only its caller's next try can end it, and no sibling may take its turn before that.
    return now < time_add(until, UNREADY_OVERTIME) ||
           (is_for_caller(cached) && now < cached->held->asked_at + CALLER_BACK_WITHIN);
}

static bool has_other_endpoint(const struct engine *engine, const struct cached_pod *cached,
                               const struct service *service, mono_t now)
{
    for (const struct cached_pod *each = cached->workload->pods; each; each = each->next) {
        if (each == cached || each->deleted || !pod_is_healthy(each->pod) ||
            is_leaving_services(each, now) || !service_selects(service, each->pod))
            continue;
        const struct cached_node *node = cache_find_node(engine, each->pod->node);
        const struct engine_hooks *hooks = &engine->hooks;
        if (hooks->node_is_overdue && hooks->node_is_overdue(hooks->context, each->pod->node, now))
            continue;
        if (!node || !node_is_down(node->node))
            return true;
    }
    return false;
}

// A Service for one pod, such as a database's primary, would only be down for that much longer.
static bool may_leave_services(const struct engine *engine, const struct cached_pod *cached,
                               mono_t now)
{
    const struct followed_workload *followed = cached->workload->followed;
    bool selected = false;
    for (size_t i = 0; followed && i < followed->namespace->services.count; i++) {
        const struct service *service = followed->namespace->services.items[i];
        if (!service_selects(service, cached->pod))
            continue;
        if (!has_other_endpoint(engine, cached, service, now))
            return false;
        selected = true;
    }
    return selected;
}

void propose_unready(const struct engine *engine, const struct cached_pod *cached,
                     struct candidate *candidate, mono_t now)
{
    const struct due_pod *due = cached->due;
    const struct followed_workload *followed = cached->workload->followed;
    candidate->has_service =
        may_be_set_unready(candidate) && may_leave_services(engine, cached, now);
    candidate->services_unread = followed && followed->namespace->services_listed_at == LONG_AGO;
    candidate->stays_ready = due->stays_ready;
    // A caller that is slow, or has given up, would leave the pod out of its Services in vain.
    if (is_for_caller(cached))
        candidate->stays_ready |=
            cached->held->is_slow || now >= cached->held->asked_at + CALLER_BACK_WITHIN;
    candidate->unready_on_suspicion =
        cached->pod->set_unready &&
        (has_left_suspect_services(due) || node_is_suspect(cached->node->node)) &&
        !node_is_reported_down(cached->node->node);
    candidate->passed_dry_run = now < due->dry_run_holds_until;
    candidate->unready_at = due->clock.unready_at;
    candidate->budget_spent_until =
        candidate->due ? budget_spent_until(engine, cached->pod) : LONG_AGO;
}

enum action_kind goal_of_step(const struct due_pod *due, mono_t now)
{
    if (due->step.action == POD_SET_UNREADY)
        return now < due->dry_run_holds_until ? ACTION_SET_UNREADY : ACTION_DRY_RUN;
    return due->step.action == POD_DETACH ? ACTION_DETACH : ACTION_EVICT;
}

// Another dry run that is in flight is judged after this one, and so does not count yet.
static bool stays_healthy(const struct engine *engine, const struct cached_pod *cached, mono_t now)
{
    const struct pending_write *step = write_in_flight(cached, true);
    struct write_effects writes = writes_effects(engine, cached, now);
    bool only_asked = step && step->kind == ACTION_DRY_RUN && writes.removal == REQUEST_REMOVING;
    return !cached->deleted && pod_is_healthy(cached->pod) && !writes.unready &&
           !is_leaving_services(cached, now) && (writes.removal == REQUEST_NONE || only_asked);
}

// The pod's own workload is counted from the cache, which has a replacement that the list may lack.
static int64_t healthy_without(const struct engine *engine, const struct cached_pod *cached,
                               const struct cached_budget *budget, mono_t now)
{
    int64_t healthy = 0;
    for (const struct cached_pod *each = cached->workload->pods; each; each = each->next)
        healthy += each != cached && each->as_of >= cached->workload->followed->listed_version &&
                   selector_matches(&budget->budget->selector, &each->pod->labels, NULL) &&
                   stays_healthy(engine, each, now);
    for (size_t i = 0; i < budget->ready_count; i++) {
        const struct cached_pod *other = cache_find_pod(engine, budget->ready_uids[i]);
        healthy +=
            !other || (other->workload != cached->workload && stays_healthy(engine, other, now));
    }
    return healthy;
}

void judge_dry_run(const struct engine *engine, const struct cached_pod *cached,
                   struct answer *answer, mono_t now)
{
    const struct followed_workload *followed = cached->workload->followed;
    // When the kubelet has just set the pod Ready again, its budget may still count it as unready.
    bool again = cached->due->waits.unready_until != NEVER;
    if (answer->outcome != OUTCOME_ACCEPTED && !(again && answer->outcome == OUTCOME_BUDGET))
        return;
    const struct cached_budget *budget =
        followed ? budget_of(followed->namespace, cached->pod) : NULL;
    int64_t healthy = budget ? healthy_without(engine, cached, budget, now) : 0;
    if (!followed || !followed->namespace->budgets_known) {
        answer->outcome = OUTCOME_SERVER;
    } else if (!budget) {
        return;
    } else if (budget->listed_at < followed->recounted_at - BUDGETS_SHARED_FOR) {
        answer->outcome = OUTCOME_UNSENT; // Its turn came after the lists, so they are made again.
    } else if (budget->pods_known && healthy < budget->budget->desired) {
        answer->outcome = OUTCOME_BUDGET;
        answer->by_own_count = true;
        answer->detail = "its disruption budget would be left with too few Ready pods";
    } else {
        // A budget with no Ready pod refuses to let an unready one go.
        bool may_be_unready = budget->pods_known && (healthy || budget->budget->lets_unready_go);
        answer->outcome = may_be_unready ? OUTCOME_ACCEPTED : OUTCOME_SERVER;
    }
}

static void note_dry_run(const struct engine *engine, struct cached_pod *cached,
                         const struct answer *answer, mono_t now)
{
    enum outcome outcome = answer->outcome;
    struct due_pod *due = cached->due;
    struct followed_workload *followed = cached->workload->followed;
    if (outcome == OUTCOME_UNSENT && followed)
        followed->checked_at[READING_BUDGETS] = LONG_AGO;
    if (outcome == OUTCOME_BUDGET)
        due->waits.unready_until = NEVER;
    struct retry_turns *turns = &cached->workload->turns;
    bool closed = outcome == OUTCOME_BUDGET && !answer->by_own_count && !answer->premature;
    turns->dry_since = !closed ? 0 : turns->dry_since ? turns->dry_since : now;
    // An operator may keep a budget closed for good, and move the pod when it sees a real Eviction.
    if (closed && !is_for_caller(cached) && now >= turns->dry_since + DRY_RUNS_REFUSED_FOR &&
        now > budget_spent_until(engine, cached->pod) + LONGEST_ROUND)
        due->stays_ready = STAYS_READY_FOR_ONE_TRY;
    if (outcome != OUTCOME_ACCEPTED) {
        // A webhook must see the real Eviction, on which an operator may act.
        if (due->removal.state == REMOVAL_QUEUED)
            due->stays_ready = STAYS_READY_FOR_ONE_TRY;
        return;
    }
    due->dry_run_holds_until = now + CHECKED_FOR;
    struct cached_budget *budget = budget_of(followed->namespace, cached->pod);
    if (budget)
        budget->spent_until = now + CHECKED_FOR + BUDGET_COUNTS_WITHIN;
}

void note_unready_patch(struct engine *engine, struct cached_pod *cached, enum outcome outcome,
                        const char *detail, mono_t now)
{
    struct due_pod *due = cached->due;
    if (pod_is_leaving(cached))
        return;
    if (outcome == OUTCOME_ACCEPTED) {
        due->dry_run_holds_until = LONG_AGO;
        // A slow patch may have landed only just now, and the watch has yet to show it.
        if (!cached->pod->set_unready)
            due->clock.unready_at = now;
        report_once(subject_of(engine, cached), true, (struct notice){NOTICE_UNREADY});
    } else if (outcome_is_refusal(outcome) || outcome == OUTCOME_FORBIDDEN) {
        due->stays_ready = STAYS_READY;
        report_pod(subject_of(engine, cached),
                   (struct notice){NOTICE_STAYS_READY, .detail = detail});
    }
}

void note_answer_for_unready(struct engine *engine, struct cached_pod *cached,
                             const struct answer *answer, mono_t now)
{
    struct due_pod *due = cached->due;
    enum outcome outcome = answer->outcome;
    // By then a pod whose Eviction was held has no cause left that a report could name.
    if (pod_is_leaving(cached))
        return;
    if (answer->request == ACTION_DRY_RUN) {
        note_dry_run(engine, cached, answer, now);
    } else if (answer->request == ACTION_SET_UNREADY) {
        note_unready_patch(engine, cached, outcome, answer->detail, now);
    } else if (answer->request == ACTION_EVICT && due->removal.state == REMOVAL_BLOCKED) {
        // What refuses only the real Eviction would see the pod flap.
        if (outcome != OUTCOME_BUDGET && due->waits.unready_until != NEVER)
            due->stays_ready = STAYS_READY;
        else if (due->stays_ready == STAYS_READY_FOR_ONE_TRY)
            due->stays_ready = MAY_BE_UNREADY;
        due->waits.unready_until = NEVER;
    } else if (answer->request == ACTION_EVICT && answer->premature &&
               due->stays_ready == STAYS_READY_FOR_ONE_TRY) {
        due->stays_ready = MAY_BE_UNREADY; // Its budget is about to open.
    }
}
