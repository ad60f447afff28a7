#include "eviction/engine/review.h"

#include "eviction/engine/departures.h"
#include "eviction/engine/holds.h"
#include "eviction/engine/stale_marks.h"
#include "eviction/engine/transitions.h"
#include "eviction/engine/workload.h"
#include "eviction/handover.h"
#include "eviction/timing.h"
#include "eviction/waves.h"

struct decision decide_for(const struct engine *engine, const struct tracked_pod *tracked,
                           const struct pod *pod, mono_t now)
{
    struct decide_input input = input_for(engine, tracked);
    input.pod = pod;
    return decide(&input, now);
}

void keep_decision(struct tracked_pod *tracked, const struct decision *decision)
{
    struct cause cause = cause_of(decision);
    cause_free(&tracked->cause);
    tracked->cause = cause;
    tracked->cause.node_failed = node_has_failed(tracked->node->node);
    tracked->grace_seconds = decision->grace_seconds;
    tracked->exempt = decision->exempt;
}

void report_and_count_removal(struct engine *engine, struct report_subject subject,
                              bool arrived_after_first_list)
{
    if (!report_removal(subject) || !arrived_after_first_list)
        return;
    // By name, since the watch can show the pod gone before the answer comes.
    struct tracked_node *node = store_find_node(&engine->store, subject.pod->node);
    if (node && clocks_find(&node->clocks, &subject.cause->taint))
        loops_count_removal(&node->loops, subject.pod, &subject.cause->taint);
}

void finish_removal(struct engine *engine, struct tracked_pod *tracked)
{
    report_and_count_removal(engine, subject_of(engine, tracked),
                             tracked->arrived_after_first_list);
}

static struct decision decide_and_report(struct engine *engine, struct tracked_pod *tracked,
                                         mono_t now)
{
    struct decision decision = decide_for(engine, tracked, tracked->pod, now);
    bool loops = engine->sink.leading && decision.cause.deadline <= now &&
                 tracked->arrived_after_first_list &&
                 !removal_is_under_way(tracked->removal.state) &&
                 tracked->removal.state != REMOVAL_HELD &&
                 loops_delay(&tracked->node->loops, tracked->pod, &decision.cause.clock->taint,
                             &tracked->loop_delay);
    if (loops)
        decision = decide_for(engine, tracked, tracked->pod, now);
    struct report_subject subject = subject_of(engine, tracked);
    if (decision.verdict != VERDICT_EVICT &&
        (tracked->cause.verdict == VERDICT_EVICT || !holds_find(engine->holds, tracked->pod)))
        report_cancellation(subject, reason_texts[decision.cause.reason]);
    bool has_other_verdict = decision.verdict != tracked->cause.verdict ||
                             node_has_failed(tracked->node->node) != tracked->cause.node_failed;
    mono_t previous = tracked->cause.deadline;
    keep_decision(tracked, &decision);
    subject.cause = &tracked->cause;
    if (has_other_verdict)
        note_pod_in_workload(engine, tracked, now);
    report_warnings(subject, &decision.cause, &tracked->clock);
    report_deadline(subject, previous, loops ? tracked->loop_delay.wait : 0, now);
    return decision;
}

enum removal_event_kind event_for(const struct engine *engine, mono_t deadline, mono_t now)
{
    if (deadline > now)
        return deadline == NEVER ? ON_NO_DEADLINE : ON_DEADLINE_AHEAD;
    return !engine->sink.leading || engine->policy->paused ? ON_SUSPENDED : ON_DUE;
}

bool has_lower_wave(const struct engine *engine, const struct tracked_pod *tracked, mono_t now)
{
    struct decide_input input = input_for(engine, tracked);
    struct force_waits due = force_waits_due(&input, now);
    bool found = waves_wait(tracked, &input, &due, now, now).waits_for;
    force_waits_free(&due);
    return found;
}

// A due pod first waits for lower waves, and then for its workload. Sets the event's kind, and
// returns when time alone may change it.
static mono_t review_due_pod(struct engine *engine, struct tracked_pod *tracked,
                             const struct decision *decision, struct removal_event *event,
                             mono_t now)
{
    struct decide_input input = input_for(engine, tracked);
    *event->due = force_waits_due(&input, now);
    // Time in which the lower waves could not leave does not count.
    mono_t not_before = MAX(engine->resumed_at, tracked->node->waves_began_at);
    struct wave_wait wave = waves_wait(tracked, &input, event->due, not_before, now);
    tracked->may_wait_for_wave = wave.possible;
    bool detached = pod_is_detached(tracked->pod) || (tracked->moving && tracked->moving->sibling &&
                                                      tracked->moving->sibling->member.detached);
    if (wave.waits_for && !detached) {
        review_in_workload(engine, tracked, NULL, now);
        report_wave(subject_of(engine, tracked), wave.waits_for);
        event->kind = ON_LOWER_WAVE;
        return wave.until;
    }
    struct pod_step step =
        review_in_workload(engine, tracked, engine->policy->dry_run ? NULL : decision, now);
    event->kind = step.action == POD_HOLD ? ON_HELD : ON_DUE;
    event->detach = step.action == POD_DETACH;
    event->by_floor = step.by_floor;
    handover_resume_force_waits(&engine->inherited_waits, tracked, event->due, engine->inherited_at,
                                now);
    return NEVER;
}

// Its detachment takes the way of a removal, with the confirmation and the limits, but nothing can
// follow it. Sets the event's kind, and returns when time alone may change it.
static mono_t review_early_pod(struct engine *engine, struct tracked_pod *tracked,
                               const struct decision *decision, struct removal_event *event,
                               mono_t now)
{
    struct pod_step step = review_in_workload(engine, tracked, decision, now);
    const struct removal *removal = &tracked->removal;
    bool awaits_answer = removal->state == REMOVAL_SENDING && removal->request == ACTION_DETACH &&
                         pod_is_detached(tracked->pod);
    if (step.obstacle)
        report_not_replaced_early(subject_of(engine, tracked), step.obstacle);
    // Its deadline has been put off, so the request that would remove it is aborted first.
    if (removal->state == REMOVAL_SENDING && removal->request != ACTION_DETACH)
        return now;
    if (step.action != POD_DETACH && !awaits_answer)
        return NEVER; // Its workload's step wakes it.
    event->kind = step.action == POD_DETACH ? ON_DUE : ON_HELD;
    event->detach = true;
    event->due_since = MAX(event->due_since, decision->replace_at);
    *APPEND(event->due->items, event->due->count) = (struct force_wait){
        decision->cause.clock->id, .force_after = NEVER, .due_at = NEVER, .refused_at = NEVER};
    return NEVER;
}

// Returns when the pod needs its next review.
static mono_t review_live_pod(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    struct tracked_node *node = tracked->node;
    struct decision decision = decide_and_report(engine, tracked, now);
    mono_t deadline = decision.cause.deadline, wake = decision.changes_at;
    mono_t list_at = time_add(deadline, -LIST_AHEAD);
    if (engine->sink.leading && now < list_at)
        wake = MIN(wake, list_at);
    if (engine->sink.leading &&
        confirmation_lists_ahead(&engine->confirmer, &node->confirmation, deadline, now))
        engine->hooks.follow(engine->hooks.context, node->node->name);
    struct force_waits due = {0};
    struct removal_event event = {
        .kind = event_for(engine, deadline, now),
        // A change of the pod may just have made it due, so an earlier read won't do. But a pod of
        // the first list has had no change, and a read from its deadline on confirms it.
        .due_since = node->knowledge == PODS_LISTED ? now : LONG_AGO,
        .due = &due};
    bool early = deadline > now && event_for(engine, decision.replace_at, now) == ON_DUE &&
                 !engine->policy->dry_run && !holds_find(engine->holds, tracked->pod);
    tracked->may_wait_for_wave = false;
    mono_t due_wake = NEVER;
    if (event.kind == ON_DUE)
        due_wake = review_due_pod(engine, tracked, &decision, &event, now);
    else if (early)
        due_wake = review_early_pod(engine, tracked, &decision, &event, now);
    else
        review_in_workload(engine, tracked, NULL, now);
    wake = MIN(wake, due_wake);
    bool was_queued = tracked->removal.state == REMOVAL_QUEUED;
    struct removal_effects effects = step_removal(engine, tracked, event, now);
    force_waits_free(&due);
    if (event.by_floor) // Its forceAfter may have begun.
        note_pod_in_workload(engine, tracked, now);
    if (was_queued && tracked->removal.state == REMOVAL_QUEUED) // its rank may have changed
        enqueue_pod(engine, tracked, now);
    return MIN(wake, effects.review_at);
}

// A pod that left before this leader saw it is followed too, if it left under the taint.
static void follow_unseen_departure(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    if (!engine->sink.leading || tracked->followed)
        return;
    // The last leader may have died before the ledger had this progress.
    if (tracked->pod->disruption == DISRUPTION_EVICTION_API && engine->inherited_waits.count)
        note_eviction(engine, tracked->pod, tracked->clock.left_at);
    struct pod before = *tracked->pod;
    before.terminating = false;
    struct decision decision = decide_for(engine, tracked, &before, now);
    if (decision.verdict == VERDICT_EVICT &&
        tracked->clock.left_at + SAME_TIME_WITHIN >= decision.cause.clock->outage_start)
        follow_departure(engine, tracked, false, now);
    tracked->followed = true;
}

static void review_terminating_pod(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    follow_unseen_departure(engine, tracked, now);
    leave_workload(engine, tracked, now);
    tracked->may_wait_for_wave = false;
    step_on(engine, tracked, ON_TERMINATING, now);
    if (tracked->removal.state != REMOVAL_TERMINATING)
        return;
    finish_removal(engine, tracked);
    if (!tracked->cause.taint.key)
        tracked->cause.fate = decide_for(engine, tracked, tracked->pod, now).fate;
    // The pods of a dead zone stay terminating, beside all that is kept of their replacements.
    if (tracked->followed)
        pod_drop_detachment(tracked->pod);
}

void review_pod(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    bool accepted = tracked->removal.state == REMOVAL_ACCEPTED;
    mono_t wake = NEVER;
    review_hold(engine, tracked, now);
    if (tracked->pod->terminating) {
        review_terminating_pod(engine, tracked, now);
    } else if (accepted && now < tracked->removal.not_before) {
        wake = tracked->removal.not_before;
    } else {
        if (accepted) { // The pod is still there, or else the pod watch has stalled.
            finish_removal(engine, tracked);
            tracked->report.accepted = false;
            confirmation_invalidate_pods(&tracked->node->confirmation);
        }
        wake = review_live_pod(engine, tracked, now);
    }
    review_stale_mark(engine, tracked, now);
    alarm_set(&engine->reviews, &tracked->review, wake);
}

void note_eviction(struct engine *engine, const struct pod *pod, mono_t now)
{
    const struct tracked_pod *tracked = store_find_pod(&engine->store, pod->uid);
    if (tracked && tracked->removal.by_floor) // Like a DELETE, that is force and no progress.
        return;
    handover_note_eviction(&engine->inherited_waits, pod,
                           wall_from_mono(now, engine->inherited_at));
    engine->ledger_revision += engine->inherited_waits.count != 0;
    const struct owner_queue *owner = owners_note_eviction(&engine->owners, pod, now);
    engine->ledger_revision += owner && (owner->refused || engine->workloads.by_key);
    if (!owner || !owner->refused)
        return;
    for (struct sent_request *request = engine->requests; request; request = request->next) {
        struct tracked_pod *sibling = request->tracked;
        if (sibling && sibling->member.owner == owner &&
            (request->kind == ACTION_MARK || request->kind == ACTION_DELETE))
            alarm_set(&engine->reviews, &sibling->review, now);
    }
}
