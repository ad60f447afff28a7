#include "eviction/engine/removals.h"

#include "eviction/engine/members.h"
#include "eviction/engine/refresh.h"
#include "eviction/engine/undo.h"
#include "eviction/engine/unready.h"
#include "eviction/engine/webhook.h"

#include <utlist.h>

// ---- The queues

bool has_turn(const struct cached_pod *cached)
{
    return cached->workload->turns.turn == cached;
}

bool needs_room_first(const struct due_pod *due)
{
    return due->step.action == POD_DETACH && !due->entry.rank.spare && !due->entry.rank.early;
}

// When the pod, if it has the turn, loses it to the next that waits.
static mono_t keeps_turn_until(const struct cached_pod *cached, mono_t now)
{
    if (cached->due->removal.state == REMOVAL_CONFIRMING)
        return confirmation_holds_turn_until(&cached->node->confirmation, now);
    return pacer_waits_for_node_limit(&cached->due->entry) ? now : NEVER;
}

void give_turn(struct engine *engine, struct cached_workload *workload, mono_t now)
{
    if (now < turns_next_at(&workload->turns))
        return;
    struct cached_pod *next = NULL;
    for (struct cached_pod *each = workload->pods; each; each = each->next) {
        if (each->node && each->due->removal.state == REMOVAL_BLOCKED &&
            (!next || each->due->entry.served_at < next->due->entry.served_at))
            next = each;
    }
    workload->turns.turn = next;
    if (next)
        step_on(engine, next, ON_OWNER_TURN, now);
}

static void limit_turn(struct engine *engine, const struct cached_pod *cached, mono_t now)
{
    struct retry_turns *turns = &cached->workload->turns;
    if (has_turn(cached))
        turns->turn_ends_at = keeps_turn_until(cached, now);
    mark_dirty(engine, cached->workload, MAX(turns_next_at(turns), now));
}

void enqueue_pod(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    pacer_enqueue(&engine->pacer, &cached->due->entry, now);
    limit_turn(engine, cached, now);
}

static void change_state(struct engine *engine, struct cached_pod *cached, enum removal_state from,
                         mono_t now)
{
    struct due_pod *due = cached->due;
    struct retry_turns *turns = &cached->workload->turns;
    enum removal_state to = due->removal.state;
    pacer_dequeue(&engine->pacer, &due->entry);
    turns->waiting -= from == REMOVAL_BLOCKED;
    engine->recounting -= from == REMOVAL_RECOUNTING;
    if (from == REMOVAL_CONFIRMING)
        cached->node->confirmation.waiting--;
    engine->pods_keeping_lead -= due->keeps_lead;
    due->keeps_lead = (to == REMOVAL_CONFIRMING || to == REMOVAL_RECOUNTING) &&
                      needs_room_first(due) && !cached->node->confirmation.failures;
    engine->pods_keeping_lead += due->keeps_lead;

    if (removal_is_under_way(from) && !removal_is_under_way(to)) {
        turns_leave(turns, cached, due->refused);
        due->refused = due->entry.has_token = due->entry.tried_before = false;
    } else if (removal_is_under_way(to) && !removal_is_under_way(from) &&
               from != REMOVAL_WAITING_FOR_WORKLOAD) {
        report_forget_answers(&due->report);
    }
    due->budget_refused &= removal_is_under_way(to) || to == REMOVAL_SUSPENDED ||
                           to == REMOVAL_WAITING_FOR_WAVE || to == REMOVAL_WAITING_FOR_WORKLOAD;

    if (to == REMOVAL_QUEUED) {
        pacer_enqueue(&engine->pacer, &due->entry, now);
    } else if (to == REMOVAL_CONFIRMING) {
        cached->node->confirmation.waiting++;
    } else if (to == REMOVAL_RECOUNTING) {
        engine->recounting++;
        engine->recounting_since = now;
    } else if (to == REMOVAL_BLOCKED) {
        turns_wait(turns, now);
    }
    limit_turn(engine, cached, now);
}

struct removal_effects step_removal(struct engine *engine, struct cached_pod *cached,
                                    struct removal_event event, mono_t now)
{
    struct removal *removal = &cached->due->removal;
    enum removal_state from = removal->state;
    size_t were_running = force_waits_running(&removal->waits);
    event.owner_evicted_at = cached->workload->evicted_at;
    event.random = &engine->random;
    struct pending_write *write = write_in_flight(cached, true);
    if (write && event.kind != ON_ANSWER)
        event.sent = (struct removal_request){write->kind, write->clock_id, write->sent_at};
    mono_t force_at = force_waits_end_at(&removal->waits, event.owner_evicted_at);
    struct removal_effects effects = removal_step(removal, &event, now);
    size_t running = force_waits_running(&removal->waits);
    engine->running_force_waits += running - were_running;
    engine->ledger_revision += running != were_running;
    // The request for a pod that has left runs on, so that its answer can be logged.
    if (effects.abort_request && !pod_is_leaving(cached))
        write_abort(engine, write, now);
    if (effects.relist_pods)
        confirmation_invalidate_pods(&cached->node->confirmation);
    if (removal->state != from)
        change_state(engine, cached, from, now);
    // The workload's step goes by these.
    if ((removal->state != from && (from == REMOVAL_BLOCKED || from == REMOVAL_ACCEPTED)) ||
        force_at != force_waits_end_at(&removal->waits, event.owner_evicted_at))
        mark_changed(engine, cached, now);
    return effects;
}

void step_on(struct engine *engine, struct cached_pod *cached, enum removal_event_kind kind,
             mono_t now)
{
    step_removal(engine, cached, (struct removal_event){.kind = kind}, now);
}

bool may_send_now(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    const struct due_pod *due = cached->due;
    struct cached_workload *workload = cached->workload;
    unsigned needs = due->step.needs;
    if ((needs & NEEDS_OPEN_DOMAIN && !has_open_node_in_domain(engine, cached)) ||
        (needs & NEEDS_UNSPENT_BUDGET && now < budget_spent_until(engine, cached->pod)))
        mark_changed(engine, cached, now);
    return confirm_count(engine, workload, needs & NEEDS_READS, now) && !cached->changed &&
           !workload->undoings_sent && workload->removals_sent <= due->step.margin;
}

// ---- What has become of the pod

uint64_t id_of_workload(const struct cached_workload *workload)
{
    return id_of_uid(workload->key);
}

void note_eviction(struct engine *engine, const struct cached_pod *cached, mono_t at)
{
    struct cached_workload *workload = cached->workload;
    if (cached->due->removal.by_floor) // Like a DELETE, that is force and no progress.
        return;
    turns_note_eviction(&workload->turns, at);
    if (!*cached->pod->owner_uid)
        return;
    workload->evicted_at = MAX(workload->evicted_at, at);
    // The inherited waits of its siblings start again too, though their nodes may not be listed
    // yet.
    if (engine->inherited_waits.count)
        stamps_put(&engine->inherited_waits, id_of_workload(workload),
                   wall_from_mono(at, engine->inherited_at));
    engine->ledger_revision +=
        engine->inherited_waits.count || workload->turns.refused || workload->followed;
}

void set_drain(struct engine *engine, struct cached_node *node, enum drain drain)
{
    node->drain = drain;
    if (engine->sink.leading)
        engine->sink.on_node(engine->sink.context,
                             &(struct node_notice){node->node, &node->drain_taint, drain});
}

void note_drain(struct engine *engine, const struct cached_pod *cached)
{
    // Pods that keep coming back under one taint are still the same drain.
    struct cached_node *node = cached->node;
    const struct taint *taint = &cached->due->cause.origin->taint;
    if (node->drain == DRAIN_UNDER_WAY || !node->evicts ||
        (node->drain == DRAIN_DONE && taint_same(&node->drain_taint, taint)))
        return;
    taint_free(&node->drain_taint);
    node->drain_taint = taint_copy(taint);
    set_drain(engine, node, DRAIN_UNDER_WAY);
}

void report_removed(struct engine *engine, const struct cached_pod *cached)
{
    struct report_subject subject = subject_of(engine, cached);
    if (!report_removal(subject) || !cached->due->arrived_after_first_list)
        return;
    // By name, since the watch can show the pod gone before the answer comes.
    struct cached_node *node = cache_find_node(engine, cached->pod->node);
    if (node && clocks_find(&node->clocks, &subject.cause->origin->taint))
        loops_count_removal(&node->loops, cached->pod, &subject.cause->origin->taint);
}

void leave_node(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    step_on(engine, cached, ON_NO_DEADLINE, now);
    stop_undoing(engine, cached, now);
    mark_node_dirty(engine, cached->node, now);
    DL_DELETE2(cached->node->pods, cached, prev_on_node, next_on_node);
    cached->node = NULL;
}

void finish_pod(struct engine *engine, struct cached_pod *cached)
{
    struct due_pod *due = cached->due;
    if (pod_is_leaving(cached) || due->report.accepted)
        report_removed(engine, cached);
    bool stays_gone = report_has_said_removal(&due->report) && due->cause.fate == FATE_STAYS_GONE;
    report_cancellation(subject_of(engine, cached), "the taint or the node is gone");
    report_free(&due->report);
    struct cached_node *node = cache_find_node(engine, cached->pod->node);
    if (node && stays_gone) {
        absences_add(&node->absences, pod_share(cached->pod), due->cause);
        absences_update(&node->absences, node->node, &engine->sink);
    } else {
        cause_free(&due->cause);
    }
    free(due->undoing);
    free(due);
    cached->due = NULL;
}
