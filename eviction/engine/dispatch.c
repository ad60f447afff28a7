#include "eviction/engine/dispatch.h"

#include "eviction/engine/doubts.h"
#include "eviction/engine/give_back.h"
#include "eviction/engine/holds.h"
#include "eviction/engine/nodes.h"
#include "eviction/engine/pods.h"
#include "eviction/engine/reads.h"
#include "eviction/engine/review.h"
#include "eviction/engine/stale_marks.h"
#include "eviction/engine/transitions.h"
#include "eviction/engine/workload.h"
#include "eviction/timing.h"

// So that probes are answered while 50,000 pods come due.
enum { STEPS_PER_CALL = 500 };

static struct taint_clock *clock_of_cause(const struct tracked_pod *tracked)
{
    return clocks_find(&tracked->node->clocks, &tracked->cause.taint);
}

static bool holds_slot(const struct tracked_node *node, mono_t now)
{
    return node->slot_unused && now < node->last_slot_at + MINUTE;
}

struct pacer_facts facts_of(void *context, const struct pacer_entry *entry, mono_t now)
{
    const struct engine *engine = context;
    const struct tracked_pod *tracked = CONTAINER(entry, struct tracked_pod, entry);
    const struct tracked_node *node = tracked->node;
    const struct taint_clock *clock = clock_of_cause(tracked);
    const struct pod *pod = tracked->pod;
    bool own = streq(pod->name, engine->own_name) && streq(pod->namespace, engine->own_namespace);
    enum action_kind next = removal_next_request(&tracked->removal, owner_evicted_at(tracked), now);
    bool at_hard_end = force_waits_at_hard_end(&tracked->removal.waits);
    mono_t force_at = force_waits_end_at(&tracked->removal.waits, owner_evicted_at(tracked));
    bool first_try_forces = !force_waits_shortest(&tracked->removal.waits) && force_at == NEVER;
    struct pod_rank rank =
        rank_pod(pod, node->node, own, tracked->moving ? tracked->moving->told.spare : INT32_MAX);
    rank.early = tracked->cause.deadline > now;
    return (struct pacer_facts){
        .rank = rank,
        .namespace = pod->namespace,
        .node_sequence = node->sequence,
        .pod_sequence = tracked->sequence,
        .last_slot_at = node->last_slot_at,
        .exempt = tracked->exempt,
        .forcing = next == ACTION_MARK || next == ACTION_DELETE,
        .at_hard_end = at_hard_end,
        .node_limited = engine->policy->max_nodes_per_minute && !(clock && clock->draining) &&
                        !holds_slot(node, now),
        .has_turn = owners_has_turn(&tracked->member) && !at_hard_end,
        .expects_refusal = tracked->member.owner->refused && next == ACTION_EVICT &&
                           !first_try_forces && !at_hard_end};
}

// A pod that has waited out a lower wave starts no new wait, or it would never leave.
static void begin_waves(const struct engine *engine, const struct tracked_pod *admitted, mono_t now)
{
    if (!has_lower_wave(engine, admitted, now))
        admitted->node->waves_began_at = now;
}

// Gives out the slots of maxNodesPerMinute. Returns whether it gave any.
static bool admit_nodes(struct engine *engine, mono_t now, mono_t *wake)
{
    for (bool any = false;; any = true) {
        mono_t opens_at =
            node_limit_opens_at(&engine->node_limit, engine->policy->max_nodes_per_minute, now);
        struct pacer_entry *entry = pacer_next_node(&engine->pacer, opens_at, now, wake);
        if (!entry)
            return any;
        struct tracked_node *node = CONTAINER(entry, struct tracked_pod, entry)->node;
        node->last_slot_at = now;
        node->slot_unused = true;
        alarm_set(&engine->node_reviews, &node->review, now); // its waves begin
        node_limit_add(&engine->node_limit,
                       (struct node_slot){.node_id = id_of_uid(node->node->uid), .at = now});
        for (struct tracked_pod *tracked = node->pods; tracked; tracked = tracked->next) {
            if (!pacer_waits_for_node_limit(&tracked->entry))
                continue;
            begin_waves(engine, tracked, now);
            enqueue_pod(engine, tracked, now);
        }
    }
}

// One slot serves the taints that are due now. A taint that comes due later needs its own.
static void begin_draining(struct engine *engine, const struct tracked_pod *first, mono_t now)
{
    struct tracked_node *node = first->node;
    if (first->exempt || clock_of_cause(first)->draining)
        return;
    if (holds_slot(node, now)) {
        node_limit_use(&engine->node_limit, id_of_uid(node->node->uid), now);
        node->last_slot_at = now;
        begin_waves(engine, first, now);
    }
    node->slot_unused = false;
    engine->ledger_revision += engine->policy->max_nodes_per_minute != 0;
    for (const struct tracked_pod *tracked = node->pods; tracked; tracked = tracked->next) {
        const struct force_waits *due = &tracked->removal.waits;
        for (size_t i = 0; i < due->count; i++) {
            // A terminating pod that awaits its answer still names taints that have gone.
            struct taint_clock *clock = clocks_find_id(&node->clocks, due->items[i].clock_id);
            if (clock)
                clock->draining = true;
        }
    }
}

static struct action read_node(struct engine *engine, struct tracked_node *node)
{
    add_request(engine, ACTION_READ_NODE, &node->read)->node = node;
    return (struct action){
        .kind = ACTION_READ_NODE, .node = node->node->name, .ticket = node->read};
}

static struct detachment begin_detaching(struct tracked_pod *tracked, mono_t now)
{
    tracked->node->list_after = now + REQUEST_LANDS_WITHIN;
    struct moving_pod *moving = tracked->moving;
    struct candidate *candidate = &moving->candidate;
    tracked->node->flaps.replaced |= !candidate->due;
    const struct owner *owner = moving->workload->owner;
    uint64_t version = moving->tracked->pod->version;
    bool lost_one = moving->patch.version == version && moving->patch.sent_at != LONG_AGO;
    moving->patch =
        (struct owner_patch){version, now, .detaches = true, .follows_lost_one = lost_one};
    candidate->detached_at = now;
    candidate->available = candidate->step.available;
    candidate->replicas = owner->replicas;
    return (struct detachment){owner->uid, .available = candidate->available,
                               .replicas = candidate->replicas};
}

static struct action send_removal(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    struct sent_request *request = add_request(engine, ACTION_EVICT, &tracked->request);
    request->tracked = tracked;
    pacer_send(&engine->pacer, &tracked->entry, &request->paced, now);
    struct removal_event event = {.kind = ON_SEND,
                                  .confirmed_clock_id = clock_of_cause(tracked)->id};
    mono_t review_at = step_removal(engine, tracked, event, now).review_at;
    if (review_at != NEVER)
        alarm_set(&engine->reviews, &tracked->review,
                  tracked->review.item.heap ? MIN(tracked->review.at, review_at) : review_at);
    request->kind = tracked->removal.request;
    struct moving_pod *moving = tracked->moving;
    mono_t not_after =
        MIN(confirmation_ends_at(&tracked->node->confirmation), step_holds_until(tracked));
    note_pod_in_workload(engine, tracked, now);
    if (moving && request->kind == ACTION_EVICT)
        report_release(subject_of(engine, tracked), &moving->candidate.step);
    return (struct action){.kind = request->kind,
                           .node = tracked->node->node->name,
                           .pod = tracked->pod,
                           .grace_seconds = tracked->grace_seconds,
                           .detachment = request->kind == ACTION_DETACH
                                             ? begin_detaching(tracked, now)
                                             : (struct detachment){0},
                           .not_after = not_after,
                           .ticket = request};
}

static bool is_confirmed(const struct tracked_pod *tracked, mono_t now)
{
    // A pod that is replaced early has not reached its deadline.
    mono_t deadline = tracked->cause.deadline > now ? LONG_AGO : tracked->cause.deadline;
    struct confirmation_need need = {.taint = &tracked->cause.taint,
                                     .since = MAX(tracked->removal.due_since, deadline),
                                     .retry = owners_has_turn(&tracked->member)};
    return confirmation_holds(&tracked->node->confirmation, tracked->node->node, need, now);
}

// These two serve the first pod in the queue. They return whether there is an action to send.
static bool confirm(struct engine *engine, struct tracked_pod *tracked, mono_t now,
                    struct action *action)
{
    struct tracked_node *node = tracked->node;
    step_on(engine, tracked, ON_UNCONFIRMED, now);
    enum confirmation_request request =
        confirmation_begin(&engine->confirmer, &node->confirmation, node->node,
                           owners_has_turn(&tracked->member), now);
    if (request == CONFIRM_LIST_PODS)
        engine->hooks.follow(engine->hooks.context, node->node->name);
    if (request == CONFIRM_READ_NODE)
        *action = read_node(engine, node);
    return request == CONFIRM_READ_NODE;
}

static bool remove_pod(struct engine *engine, struct tracked_pod *tracked, mono_t now,
                       struct action *action)
{
    if (!engine->policy->dry_run && needs_workload_review(engine, tracked, now)) {
        review_pod(engine, tracked, now);
        return false;
    }
    begin_draining(engine, tracked, now);
    pacer_take_token(&engine->pacer, &tracked->entry, now);
    if (engine->policy->dry_run) {
        step_on(engine, tracked, ON_DRY_RUN, now);
        report_dry_run(subject_of(engine, tracked));
        alarm_set(&engine->node_reviews, &tracked->node->review, now); // a higher wave is next
        return false;
    }
    if (tracked->cause.deadline <= now)
        note_drain(engine, tracked);
    *action = send_removal(engine, tracked, now);
    return true;
}

static bool serve_lane(struct engine *engine, enum lane lane, const struct bucket *api, mono_t now,
                       struct action *action, mono_t *wake)
{
    for (size_t steps = 0; steps < STEPS_PER_CALL; steps++) {
        struct pacer_input input = {.api = api,
                                    .concurrency_allows_at = concurrency_allows_at(
                                        &engine->concurrency, requests_in_flight(engine))};
        input.pods_ahead = confirmer_pods_ahead(&engine->confirmer, now, &input.ahead_until);
        if (engine->recounting && now < engine->recounting_since + ORDER_WAIT) {
            input.pods_ahead += engine->recounting;
            input.ahead_until = MIN(input.ahead_until, engine->recounting_since + ORDER_WAIT);
        }
        struct pacer_entry *entry = pacer_next(&engine->pacer, lane, &input, now, wake);
        if (!entry)
            return false;
        struct tracked_pod *tracked = CONTAINER(entry, struct tracked_pod, entry);
        bool confirmed = is_confirmed(tracked, now);
        if (!confirmed && !confirmer_can_read(&engine->confirmer))
            return false;
        *wake = now;
        // Its workload is read beside its node.
        if (!confirm_step(engine, tracked, now) && confirmed)
            step_on(engine, tracked, ON_STALE_COUNT, now);
        else if ((confirmed ? remove_pod : confirm)(engine, tracked, now, action))
            return true;
    }
    return false;
}

// Pods that don't tolerate a new taint are due from its start, so one read beside their first list
// confirms them all. It may be of no use, and so is made only with requests to spare.
static bool read_ahead(struct engine *engine, const struct bucket *api, mono_t now,
                       struct action *action)
{
    struct tracked_node *node = engine->just_tainted;
    engine->just_tainted = NULL;
    if (!node || node->knowledge == PODS_LISTED || event_for(engine, now, now) != ON_DUE ||
        bucket_ready_at(api, 0.9, now) > now ||
        concurrency_allows_at(&engine->concurrency, requests_in_flight(engine)) > now)
        return false;
    confirmation_begin_read(&engine->confirmer, &node->confirmation, now);
    *action = read_node(engine, node);
    return true;
}

// The caller sets the pace and has just seen the mark, so this needs no limits or confirmation.
static bool next_held_detachment(struct engine *engine, const struct bucket *api, mono_t now,
                                 struct action *action, mono_t *wake)
{
    struct alarm *alarm = engine->side_requests < PATCHES_IN_FLIGHT
                              ? alarms_due(&engine->held_detachments, now, wake)
                              : NULL;
    if (!alarm || !may_send(engine, api, 0, now, wake))
        return false;
    struct hold *hold = CONTAINER(alarm, struct hold, detach);
    struct tracked_pod *tracked = store_find_pod(&engine->store, hold->pod->uid);
    alarm_clear(alarm);
    if (!tracked->moving || tracked->moving->candidate.step.action != POD_DETACH ||
        !confirm_step(engine, tracked, now)) {
        *wake = now;
        return false;
    }
    add_request(engine, ACTION_DETACH_HELD, &hold->request)->hold = hold;
    *action = (struct action){.kind = ACTION_DETACH_HELD,
                              .ticket = hold->request,
                              .node = tracked->pod->node,
                              .pod = tracked->pod,
                              .detachment = begin_detaching(tracked, now),
                              .not_after = step_holds_until(tracked)};
    step_workload_soon(engine, tracked->moving->workload, now);
    return true;
}

// Returns false if no alarm is due.
static bool serve_alarm(struct engine *engine, mono_t now, mono_t *wake)
{
    struct alarm *alarm;
    struct owner_member *member;
    *wake = NEVER;
    if ((alarm = alarms_due(&engine->reviews, now, wake)))
        review_pod(engine, CONTAINER(alarm, struct tracked_pod, review), now);
    else if ((alarm = alarms_due(&engine->node_reviews, now, wake)))
        review_pods_together(engine, CONTAINER(alarm, struct tracked_node, review), now);
    else if ((alarm = alarms_due(&engine->workload_steps, now, wake)))
        step_workload(engine, CONTAINER(alarm, struct followed_workload, step), now);
    else if ((alarm = alarms_due(&engine->confirmer.alarms, now, wake)))
        review_confirmation(engine, CONTAINER(alarm, struct tracked_node, confirmation.alarm), now);
    else if ((alarm = alarms_due(&engine->abandoned_holds, now, wake)))
        end_hold(engine, CONTAINER(alarm, struct hold, abandoned), "nobody has asked for 6m", now);
    else if ((member = owners_next_turn(&engine->owners, now, wake)))
        step_on(engine, CONTAINER(member, struct tracked_pod, member), ON_OWNER_TURN, now);
    else
        return false;
    return true;
}

bool engine_next(struct engine *engine, const struct bucket *api, mono_t now, struct action *action,
                 mono_t *wake)
{
    for (size_t steps = 1; serve_alarm(engine, now, wake); steps++) {
        if (steps == STEPS_PER_CALL) {
            *wake = now;
            return false;
        }
    }
    if (engine->sink.leading && !engine->store.unlisted_nodes && engine->inherited_waits.count &&
        now >= engine->inherited_at.mono + INHERITED_FOR) {
        stamps_free(&engine->inherited_waits);
        engine->ledger_revision++;
    }
    if (read_ahead(engine, api, now, action) ||
        next_give_back_request(engine, api, now, action, wake) ||
        next_stale_mark_request(engine, api, now, action, wake) ||
        next_held_detachment(engine, api, now, action, wake))
        return true;
    enum lane order[SERVED_LANES];
    pacer_begin_pass(&engine->pacer, order);
    if (admit_nodes(engine, now, wake)) {
        *wake = now;
        return false;
    }
    for (size_t i = 0; i < SERVED_LANES; i++) {
        if (serve_lane(engine, order[i], api, now, action, wake))
            return true;
    }
    step_doubts(engine, now, wake);
    return next_workload_read(engine, api, true, now, action, wake) ||
           next_workload_read(engine, api, false, now, action, wake);
}
