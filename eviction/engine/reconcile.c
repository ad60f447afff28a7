#include "eviction/engine/reconcile.h"

#include "eviction/engine/handover.h"
#include "eviction/engine/namespaces.h"
#include "eviction/engine/recovery.h"
#include "eviction/engine/refresh.h"
#include "eviction/engine/removals.h"
#include "eviction/engine/undo.h"
#include "eviction/engine/unready.h"
#include "eviction/engine/webhook.h"
#include "eviction/rules/candidate.h"
#include "eviction/rules/waves.h"
#include "eviction/timing.h"
#include "model/kinds.h"

#include <utlist.h>

// One reconcile.
struct pass {
    struct engine *engine;
    mono_t now, wake;
};

static void wake_by(struct pass *pass, mono_t at)
{
    pass->wake = MIN(pass->wake, at);
}

static void keep_decision(struct cached_pod *cached, const struct decision *decision)
{
    cause_update(&cached->due->cause, decision, node_has_failed(cached->node->node));
    cached->due->exempt = decision->exempt;
}

// ---- 1. Pods that are leaving

static struct decision decide_as_if_alive(const struct pass *pass, const struct cached_pod *cached)
{
    struct pod before = *cached->pod;
    struct decide_input input = input_for(pass->engine, cached);
    before.terminating = false;
    input.pod = &before;
    return decide(&input, pass->now);
}

static void note_leaving(const struct pass *pass, struct cached_pod *cached)
{
    struct engine *engine = pass->engine;
    struct due_pod *due = cached->due;
    bool was_due = due->cause.deadline != NEVER;
    if (was_due && !engine->policy->dry_run)
        note_drain(engine, cached);
    if (was_due || cached->held)
        follow_departure(engine, cached, true, pass->now);
    // Someone else's Eviction is progress too, and so is one whose answer was lost. The last leader
    // may have died before the ledger had it.
    if (cached->pod->disruption == DISRUPTION_EVICTION_API &&
        due->removal.state != REMOVAL_ACCEPTED && !(cached->held && cached->held->timed_out))
        note_eviction(engine, cached, MIN(due->clock.left_at, pass->now));
    if (was_due || due->arrived_after_first_list)
        return;
    // The DaemonSet controller and the built-in can be faster than the first list of a tainted
    // node.
    struct decision decision = decide_as_if_alive(pass, cached);
    if (decision.verdict == VERDICT_EVICT && decision.cause.clock->source == CLOCK_WATCHED &&
        (decision.fate == FATE_STAYS_GONE || cached->pod->disruption == DISRUPTION_BUILT_IN))
        keep_decision(cached, &decision);
    due->cause.fate = decision.fate;
}

static void reconcile_leaving_pod(const struct pass *pass, struct cached_pod *cached)
{
    struct engine *engine = pass->engine;
    struct due_pod *due = cached->due;
    if (!due->leaving_noted)
        note_leaving(pass, cached);
    due->leaving_noted = true;
    if (cached->deleted) {
        leave_node(engine, cached, pass->now);
        return;
    }
    // A pod that left before this leader saw it is followed too, if it left under the taint.
    if (engine->sink.leading && !due->departure_followed) {
        struct decision decision = decide_as_if_alive(pass, cached);
        if (decision.verdict == VERDICT_EVICT &&
            due->clock.left_at + SAME_TIME_WITHIN >= decision.cause.clock->outage_start)
            follow_departure(engine, cached, false, pass->now);
        due->departure_followed = true;
    }
    due->may_wait_for_wave = false;
    step_on(engine, cached, ON_TERMINATING, pass->now);
    if (!write_in_flight(cached, true))
        report_removed(engine, cached);
}

// ---- 2. Each pod's deadline and wave

enum removal_event_kind event_for(const struct engine *engine, mono_t deadline, mono_t now)
{
    if (deadline > now)
        return deadline == NEVER ? ON_NO_DEADLINE : ON_DEADLINE_AHEAD;
    return !engine->sink.leading || engine->policy->paused ? ON_SUSPENDED : ON_DUE;
}

static struct decision decide_and_report(const struct pass *pass, struct cached_pod *cached)
{
    struct engine *engine = pass->engine;
    struct due_pod *due = cached->due;
    struct decide_input input = input_for(engine, cached);
    struct decision decision = decide(&input, pass->now);
    bool loops = engine->sink.leading && decision.cause.deadline <= pass->now &&
                 due->arrived_after_first_list && !removal_is_under_way(due->removal.state) &&
                 due->removal.state != REMOVAL_WAITING_FOR_WORKLOAD &&
                 due->removal.state != REMOVAL_ACCEPTED &&
                 loops_delay(&cached->node->loops, cached->pod, &decision.cause.clock->taint,
                             &due->loop_delay);
    if (loops) {
        input = input_for(engine, cached);
        decision = decide(&input, pass->now);
    }
    struct report_subject subject = subject_of(engine, cached);
    if (decision.verdict != VERDICT_EVICT &&
        (due->cause.deadline != NEVER ||
         !(cached->held || cached->node->failing || cached->pod->detachment)))
        report_cancellation(subject, reason_texts[decision.cause.reason]);
    if (decision.verdict != cause_verdict(&due->cause))
        mark_node_dirty(engine, cached->node, pass->now);
    mono_t previous = due->cause.deadline;
    keep_decision(cached, &decision);
    subject.cause = &due->cause;
    report_warnings(subject, &decision.cause, &due->clock);
    report_deadline(subject, previous, loops ? due->loop_delay.wait : 0, pass->now);
    return decision;
}

static const void *next_on_node(const void *cursor, struct wave_neighbour *neighbour)
{
    const struct cached_pod *cached = cursor;
    // In a dry run nothing leaves, so a pod that was reported counts as gone.
    bool gone = cached->due->removal.state == REMOVAL_REPORTED;
    *neighbour =
        (struct wave_neighbour){cached->pod, cached->due->clock, gone ? LONG_AGO : NEVER, SIZE_MAX};
    return cached->next_on_node;
}

bool has_lower_wave(const struct engine *engine, const struct cached_pod *cached, mono_t now)
{
    struct decide_input input = input_for(engine, cached);
    return waves_wait(&input, next_on_node, cached->node->pods, now, now).waits_for;
}

// Returns whether the lower waves of its node let the due pod begin to move.
static bool pass_waves(struct pass *pass, struct stepped_pod *pod, const struct decide_input *input,
                       const struct decision *decision)
{
    struct cached_pod *cached = pod->cached;
    // Time in which the lower waves could not leave does not count.
    mono_t not_before = MAX(pass->engine->resumed_at, cached->node->waves_began_at);
    struct wave_wait wave =
        waves_wait(input, next_on_node, cached->node->pods, not_before, pass->now);
    cached->due->may_wait_for_wave = wave.possible;
    bool ahead = moves_ahead_of_wave(decision);
    if (!wave.waits_for || (pod->member.detached && !ahead))
        return true;
    report_wave(subject_of(pass->engine, cached), ((const struct cached_pod *)wave.waits_for)->pod);
    wake_by(pass, wave.until);
    pod->awaits_wave = true;
    // Its replacement must not take the room in a quota that the lower waves need.
    const struct followed_namespace *namespace =
        namespace_find(pass->engine, cached->pod->namespace);
    if (ahead && namespace) {
        ahead = pass->now >= namespace->over_quota_at + QUOTA_REMEMBERED;
        wake_by(pass, pass->now + SECOND);
    }
    if (!ahead || pass->engine->policy->dry_run)
        pod->event.kind = ON_LOWER_WAVE;
    return ahead;
}

// Lists the node's pods a moment before the deadline, which keeps that out of the removal's
// lateness.
static void list_ahead(struct pass *pass, struct cached_node *node, mono_t deadline)
{
    struct engine *engine = pass->engine;
    if (pass->now < time_add(deadline, -LIST_AHEAD))
        wake_by(pass, time_add(deadline, -LIST_AHEAD));
    if (confirmation_lists_ahead(&engine->confirmer, &node->confirmation, deadline, pass->now))
        engine->hooks.watch_node(engine->hooks.context, node->node->name);
}

// A pod that is detached before its deadline takes the way of a removal, but nothing can follow the
// patch. `clock` is NULL for another tool's Eviction.
static void prepare_early_detachment(struct stepped_pod *pod, const struct taint_clock *clock,
                                     mono_t since)
{
    pod->event.due_since = MAX(pod->event.due_since, since);
    *APPEND(pod->due_taints.items, pod->due_taints.count) = (struct force_wait){
        clock ? clock->id : 0, .force_after = NEVER, .due_at = NEVER, .refused_at = NEVER};
}

static void decide_pod(struct pass *pass, struct stepped_pod *pod)
{
    struct engine *engine = pass->engine;
    struct cached_pod *cached = pod->cached;
    struct due_pod *due = cached->due;
    mono_t now = pass->now;
    bool in_first_list = !due->arrived_after_first_list && !due->cause.origin;
    due->leaving_noted = due->departure_followed = due->may_wait_for_wave = false;
    pod->gets_event = due->removal.state != REMOVAL_ACCEPTED || now >= due->removal.not_before;
    if (!pod->gets_event) {
        wake_by(pass, due->removal.not_before);
    } else if (due->removal.state == REMOVAL_ACCEPTED) {
        // It is still there, or the watch is stalled.
        report_removed(engine, cached);
        due->report.accepted = false;
        confirmation_invalidate_pods(&cached->node->confirmation);
    }
    struct decide_input input = input_for(engine, cached);
    struct decision decision =
        pod->gets_event ? decide_and_report(pass, cached) : decide(&input, now);
    input = input_for(engine, cached);
    pod->member.landed_on_tainted_node =
        landed_on_tainted_node(&input, &decision) ||
        (cached->node->held_evictions &&
         pod_clock_arrived_after(&due->clock, cached->node->first_held_at));
    wake_by(pass, decision.changes_at);
    if (engine->sink.leading)
        list_ahead(pass, cached->node, decision.cause.deadline);
    // A change of the pod may just have made it due, so an earlier read won't do. But a pod of the
    // first list has had no change, and a read from its deadline on confirms it.
    pod->event = (struct removal_event){.kind = event_for(engine, decision.cause.deadline, now),
                                        .due_since = in_first_list ? LONG_AGO : now};
    bool moves = false;
    if (pod->event.kind == ON_DUE) {
        pod->due_taints = force_waits_due(&input, now);
        moves = (!pod->gets_event || pass_waves(pass, pod, &input, &decision)) &&
                !engine->policy->dry_run;
    } else if (!cached->held && !engine->policy->dry_run &&
               event_for(engine, decision.replace_at, now) == ON_DUE) {
        prepare_early_detachment(pod, decision.cause.clock, decision.replace_at);
        moves = true;
    }
    if (cached->held)
        cached->held->moves_pod = !moves && !cached->held->lets_finish;
    if (is_for_caller(cached)) {
        decision = decision_for_caller(engine, cached);
        force_waits_free(&pod->due_taints);
        prepare_early_detachment(pod, NULL, LONG_AGO);
        due->exempt = true; // The caller sets the pace.
    }
    propose(engine, pod, moves || is_for_caller(cached) ? &decision : NULL, now);
    if (cached->held && cached->held->asked_again) // Something else has refused its Eviction.
        pod->candidate.budget_refused = true;
    pod->matters |= pod->member.candidate && cached->held && workload_matters(&pod->candidate, now);
}

// ---- 3. The workload's step is in members.c

// ---- 4. Each pod's removal

static void take_step(struct pass *pass, struct stepped_pod *pod)
{
    struct cached_pod *cached = pod->cached;
    struct due_pod *due = cached->due;
    const struct candidate *candidate = pod->member.candidate;
    struct pod_step step =
        candidate ? candidate->step
                  : (struct pod_step){.until = NEVER, .waits = NO_WAITS, .margin = INT32_MAX};
    struct report_subject subject = subject_of(pass->engine, cached);
    wake_by(pass, step.until);
    if (step.reason == BECAUSE_REPLACED)
        due->replaced_at = MIN(due->replaced_at, pass->now);
    else if (step.action == POD_WAIT || step.action == POD_LEAVE)
        due->replaced_at = NEVER;
    if (step.reason == AWAITS_START || step.reason == BECAUSE_REPLACED)
        cached->workload->followed->namespace->room_expected_until = pass->now + QUOTA_FREED_WITHIN;
    if (step.by_floor && step.action != POD_RELEASE)
        report_floor(subject, &step);
    if (candidate && !candidate->due && step.obstacle)
        report_release(subject,
                       &(struct grounds){.replaces_first = true, .obstacle = step.obstacle});
    if (cached->held)
        note_held_step(pass->engine, cached->held, &step, pass->now);
    if (!candidate) {
        due->detach_failures = 0;
        due->stays_ready = MAY_BE_UNREADY;
    }
    if (step.action != POD_SET_UNREADY)
        due->dry_run_holds_until = LONG_AGO;
    // It passed the limits when it was first set unready, and must not be left so in a queue.
    due->exempt |= step.waits.unready_until != NEVER;
    due->step =
        (struct kept_step){step.action,
                           step.needs,
                           step.margin,
                           step.available,
                           step.floor || step.reason == AWAITS_READ,
                           {step.reason, step.by_floor, step.replaces_first, step.obstacle}};
    due->waits = step.waits;
}

static struct pod_rank rank_of(const struct pass *pass, const struct stepped_pod *stepped)
{
    const struct cached_pod *cached = stepped->cached;
    const struct pod *pod = cached->pod;
    bool own = streq(pod->name, pass->engine->own_name) &&
               streq(pod->namespace, pass->engine->own_namespace);
    struct pod_rank rank = rank_pod(pod, cached->node->node, own,
                                    stepped->matters ? stepped->candidate.step.spare : INT32_MAX);
    rank.early = cached->due->cause.deadline > pass->now;
    return rank;
}

static void step_pod_removal(struct pass *pass, struct stepped_pod *pod)
{
    struct engine *engine = pass->engine;
    struct cached_pod *cached = pod->cached;
    struct due_pod *due = cached->due;
    struct removal_event event = pod->event;
    enum action_kind goal = goal_of_step(due, pass->now);
    event.due = &pod->due_taints;
    if (event.kind == ON_DUE && !is_for_caller(cached)) {
        event.kind = due->step.action == POD_WAIT ? ON_WORKLOAD_WAITS : ON_DUE;
        event.goal = goal;
        event.by_floor = due->step.why.by_floor;
        resume_force_waits(engine, cached, event.due, pass->now);
    } else if (due->removal.state == REMOVAL_SENDING &&
               !only_prepares_removal(write_in_flight(cached, true)->kind)) {
        // Its deadline has been put off, so the event aborts the request that would remove it.
    } else if (pod->member.candidate && goal != ACTION_EVICT) {
        event.kind = ON_DUE;
        event.goal = goal;
    } else if (due->removal.state == REMOVAL_SENDING &&
               (pod->candidate.due || pod->candidate.early)) {
        event.kind = ON_WORKLOAD_WAITS; // The watch has shown the patch before its answer came.
    }
    wake_by(pass, step_removal(engine, cached, event, pass->now).wake_at);
    if (due->removal.state == REMOVAL_RECOUNTING && may_send_now(engine, cached, pass->now))
        step_on(engine, cached, ON_CONFIRMATION_ENDED, pass->now);
    pacer_update(&engine->pacer, &due->entry, rank_of(pass, pod), pass->now);
}

// ---- 5. What is still needed

// An older version of a pod that has gone may still come: from a list that runs, or from a watch
// that is behind a node's list. It must not bring the pod back.
static bool must_stay_cached(const struct cached_pod *cached)
{
    const struct followed_workload *followed = cached->workload->followed;
    if (cached->due || cached->writes || cached->held)
        return true;
    if (!followed || followed->list == LIST_RUNNING)
        return followed;
    return cached->deleted
               ? followed->deciding_since != NEVER && cached->as_of > followed->listed_version
               : cached->as_of >= followed->listed_version;
}

// The workloads of a namespace share its quotas, which evictd knows only by their refusals.
static void note_need_for_room(const struct members *members, mono_t now)
{
    struct followed_workload *followed = members->workload->followed;
    const struct workload_kind *kind = &workload_kinds[followed->kind];
    bool missing = members->status.new_pods.missing, claims = false;
    bool owed = !members->status.available && followed->owner && missing && followed->departures;
    // A StatefulSet does not show that a quota refuses its pod, and neither does a stale read.
    owed = owed && (followed->owner->over_quota || kind->keeps_names ||
                    followed->read_at < followed->lacks_since);
    for (const struct stepped_pod *pod = members->pods; pod < members->pods + members->count;
         pod++) {
        const struct candidate *candidate = pod->member.candidate;
        if (!candidate || !candidate->due)
            continue;
        const struct pod_step *step = &candidate->step;
        owed |= step->reason == AWAITS_CLAIMS ||
                (step->action == POD_RELEASE && !step->others && !pod->member.detached &&
                 now < candidate->due_at + 2 * CLAIMS_SETTLED_WITHIN);
        claims |= step->action == POD_DETACH || (pod->member.detached && missing) ||
                  (step->reason == AWAITS_READ && step->replaces_first);
    }
    set_need_for_room(followed, owed, claims);
}

static void follow_on(struct pass *pass, const struct members *members)
{
    struct followed_workload *followed = members->workload->followed;
    mono_t until = track_recovery(pass->engine, members, pass->now, &pass->wake);
    until = MAX(until, members->followed_until);
    note_need_for_room(members, pass->now);
    if (followed->deciding_since == NEVER && pass->now >= until) {
        stop_following(pass->engine, members->workload);
        return;
    }
    if (pass->now < until)
        wake_by(pass, until);
    schedule_reads(pass->engine, followed);
}

size_t reconcile(struct engine *engine, struct cached_workload *workload, mono_t now)
{
    struct pass pass = {engine, now, NEVER};
    AUTO_FREE struct stepped_pod *pods = xcalloc(workload->pod_count, sizeof *pods);
    struct members members = {workload, pods};
    struct cached_pod *cached, *next;
    DL_FOREACH(workload->pods, cached) {
        writes_confirm(engine, cached, now);
        if (cached->node && pod_is_leaving(cached))
            reconcile_leaving_pod(&pass, cached);
        if (cached->node)
            follow_failure(engine, cached, now);
        wake_by(&pass, update_held_eviction(engine, cached, now));
    }
    give_turn(engine, workload, now);
    alarm_clear(&workload->reconcile);
    workload->reconciled_at = now;
    workload->nodes_gone_down = engine->nodes_gone_down;
    workload->removals_sent = workload->undoings_sent = 0;
    DL_FOREACH(workload->pods, cached) {
        struct stepped_pod *pod = &pods[members.count++];
        cached->changed = false;
        *pod = member_of_cached(engine, cached, now);
        if (pod->writes.expires_at > now)
            wake_by(&pass, pod->writes.expires_at);
        if (cached->node && !pod_is_leaving(cached))
            decide_pod(&pass, pod);
    }
    wake_by(&pass, step_members(engine, &members, now));
    for (struct stepped_pod *pod = pods; pod < pods + members.count; pod++) {
        if (pod->cached->node && !pod_is_leaving(pod->cached))
            take_step(&pass, pod);
        if (pod->gets_event)
            step_pod_removal(&pass, pod);
        if (pod->cached->node)
            wake_by(&pass, schedule_undoing(engine, pod->cached, &pod->candidate.step, now));
        force_waits_free(&pod->due_taints);
    }
    if (workload->followed)
        follow_on(&pass, &members);
    DL_FOREACH_SAFE(workload->pods, cached, next) {
        writes_confirm(engine, cached, now);
        if (cached->due && !cached->node && !write_in_flight(cached, true))
            finish_pod(engine, cached);
        if (!must_stay_cached(cached))
            cache_remove_pod(engine, cached);
    }
    wake_by(&pass, turns_next_at(&workload->turns));
    if (workload->pods || workload->followed)
        mark_dirty(engine, workload, pass.wake);
    else
        cache_remove_workload(engine, workload);
    return members.count;
}
