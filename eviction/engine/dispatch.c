#include "eviction/engine/dispatch.h"

#include "eviction/engine/nodes.h"
#include "eviction/engine/reconcile.h"
#include "eviction/engine/refresh.h"
#include "eviction/engine/removals.h"
#include "eviction/engine/undo.h"
#include "eviction/engine/webhook.h"
#include "eviction/timing.h"

// So that probes are answered while 50,000 pods come due.
enum { STEPS_PER_CALL = 500, ALARM_STEPS_PER_CALL = 5000 };

static struct cached_pod *pod_of(const struct pacer_entry *entry)
{
    return CONTAINER(entry, struct due_pod, entry)->cached;
}

// NULL if the pod is detached for another tool's Eviction, or its taint has just gone.
static struct taint_clock *clock_of_cause(const struct cached_pod *cached)
{
    const struct due_pod *due = cached->due;
    return is_for_caller(cached) ? NULL
                                 : clocks_find(&cached->node->clocks, &due->cause.origin->taint);
}

static bool holds_slot(const struct cached_node *node, mono_t now)
{
    return node->slot_unused && now < node->last_slot_at + MINUTE;
}

struct pacer_pod facts_of(void *context, const struct pacer_entry *entry, mono_t now)
{
    const struct engine *engine = context;
    const struct cached_pod *cached = pod_of(entry);
    const struct cached_node *node = cached->node;
    const struct taint_clock *clock = clock_of_cause(cached);
    const struct force_waits *waits = &cached->due->removal.waits;
    enum action_kind next =
        removal_next_request(&cached->due->removal, cached->workload->evicted_at, now);
    bool at_hard_end = force_waits_at_hard_end(waits);
    bool first_try_forces = !force_waits_shortest(waits) &&
                            force_waits_end_at(waits, cached->workload->evicted_at) == NEVER;
    return (struct pacer_pod){cached->pod->namespace,
                              &cached->workload->window,
                              node->last_slot_at,
                              cached->due->exempt,
                              .forcing = next == ACTION_SET_DISRUPTION || next == ACTION_DELETE,
                              .at_hard_end = at_hard_end,
                              .node_limited = engine->policy->max_nodes_per_minute &&
                                              !(clock && clock->draining) && !holds_slot(node, now),
                              .has_turn = has_turn(cached) && !at_hard_end,
                              .expects_refusal = cached->workload->turns.refused &&
                                                 (next == ACTION_EVICT || next == ACTION_DRY_RUN) &&
                                                 !first_try_forces && !at_hard_end};
}

// A pod that has waited out a lower wave starts no new wait, or it would never leave.
static void begin_waves(const struct engine *engine, const struct cached_pod *admitted, mono_t now)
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
        struct cached_node *node = pod_of(entry)->node;
        node->last_slot_at = now;
        node->slot_unused = true;
        mark_node_dirty(engine, node, now); // its waves begin
        node_limit_add(&engine->node_limit,
                       (struct node_slot){.node_id = id_of_uid(node->node->uid), .at = now});
        for (struct cached_pod *cached = node->pods; cached; cached = cached->next_on_node) {
            if (!pacer_waits_for_node_limit(&cached->due->entry))
                continue;
            begin_waves(engine, cached, now);
            enqueue_pod(engine, cached, now);
        }
    }
}

// One slot serves the taints that are due now. A taint that comes due later needs its own.
static void begin_draining(struct engine *engine, const struct cached_pod *first, mono_t now)
{
    struct cached_node *node = first->node;
    if (first->due->exempt || clock_of_cause(first)->draining)
        return;
    if (holds_slot(node, now)) {
        node_limit_use(&engine->node_limit, id_of_uid(node->node->uid), now);
        node->last_slot_at = now;
        begin_waves(engine, first, now);
    }
    node->slot_unused = false;
    engine->ledger_revision += engine->policy->max_nodes_per_minute != 0;
    for (const struct cached_pod *cached = node->pods; cached; cached = cached->next_on_node) {
        const struct force_waits *due = &cached->due->removal.waits;
        for (size_t i = 0; i < due->count; i++) {
            // A terminating pod that awaits its answer still names taints that have gone.
            struct taint_clock *clock = clocks_find_id(&node->clocks, due->items[i].clock_id);
            if (clock)
                clock->draining = true;
        }
    }
}

static struct action read_node(struct cached_node *node)
{
    return (struct action){ACTION_READ_NODE, node, node->node->name};
}

static struct detachment begin_detaching(struct pending_write *write, mono_t now)
{
    const struct cached_pod *cached = write->cached;
    const struct owner *owner = cached->workload->followed->owner;
    cached->node->list_after = now + REQUEST_LANDS_WITHIN;
    cached->node->flaps.replaced |= cached->due->cause.deadline > now && !is_for_caller(cached);
    write->available = cached->due->step.available;
    write->replicas = owner->replicas;
    return (struct detachment){owner->uid, .available = write->available,
                               .replicas = write->replicas};
}

static struct action send_removal(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    struct due_pod *due = cached->due;
    enum action_kind kind = removal_next_request(&due->removal, cached->workload->evicted_at, now);
    struct pending_write *write = write_begin(engine, cached, kind, now);
    pacer_send(&engine->pacer, &due->entry, &write->paced, now);
    write->clock_id = is_for_caller(cached) ? 0 : clock_of_cause(cached)->id;
    step_on(engine, cached, ON_SEND, now);
    struct decide_input input = input_for(engine, cached);
    if (kind == ACTION_EVICT)
        report_release(subject_of(engine, cached), &due->step.why);
    mono_t confirmed_until = is_for_caller(cached)
                                 ? now + CONFIRMED_FOR
                                 : confirmation_ends_at(&cached->node->confirmation);
    return (struct action){
        kind,
        write,
        cached->pod->node,
        cached->pod,
        decide(&input, now).grace_seconds,
        kind == ACTION_DETACH ? begin_detaching(write, now) : (struct detachment){0},
        .annotation = kind == ACTION_DETACH ? annotation_for(cached, now, &(mono_t){0}) : NULL,
        .at_version = cached->pod->set_unready && due->waits.unready_until != NEVER,
        .not_after =
            MIN(confirmed_until, count_holds_until(cached->workload->followed, due->step.needs))};
}

static bool is_confirmed(const struct cached_pod *cached, mono_t now)
{
    if (is_for_caller(cached)) // The caller has just seen the node's mark.
        return true;
    // A pod that is replaced early has not reached its deadline.
    mono_t deadline = cached->due->cause.deadline > now ? LONG_AGO : cached->due->cause.deadline;
    struct confirmation_need need = {.taint = &cached->due->cause.origin->taint,
                                     .since = MAX(cached->due->removal.due_since, deadline),
                                     .retry = has_turn(cached)};
    return confirmation_holds(&cached->node->confirmation, cached->node->node, need, now);
}

// These two serve the first pod in the queue. They return whether there is an action to send.
static bool confirm(struct engine *engine, struct cached_pod *cached, mono_t now,
                    struct action *action)
{
    struct cached_node *node = cached->node;
    step_on(engine, cached, ON_UNCONFIRMED, now);
    enum confirmation_request request = confirmation_begin(&engine->confirmer, &node->confirmation,
                                                           node->node, has_turn(cached), now);
    if (request == CONFIRM_LIST_PODS)
        engine->hooks.watch_node(engine->hooks.context, node->node->name);
    if (request == CONFIRM_READ_NODE)
        *action = read_node(node);
    return request == CONFIRM_READ_NODE;
}

static bool remove_pod(struct engine *engine, struct cached_pod *cached, mono_t now,
                       struct action *action)
{
    begin_draining(engine, cached, now);
    pacer_take_token(&engine->pacer, &cached->due->entry, now);
    if (engine->policy->dry_run) {
        step_on(engine, cached, ON_DRY_RUN, now);
        report_once(subject_of(engine, cached), true, (struct notice){NOTICE_WOULD_EVICT});
        mark_node_dirty(engine, cached->node, now); // a higher wave is next
        return false;
    }
    if (cached->due->cause.deadline <= now && !is_for_caller(cached))
        note_drain(engine, cached);
    *action = send_removal(engine, cached, now);
    return true;
}

// Until when a pod that needs room first may still be on its way to being detached. The server may
// take two requests that are in flight together in either order, so the patch is awaited too.
static mono_t lead_is_kept_until(const struct engine *engine)
{
    if (engine->unlisted_nodes || engine->maybe_lone_workloads || engine->pods_keeping_lead)
        return NEVER;
    mono_t until = LONG_AGO;
    for (const struct pacer_request *each = engine->pacer.requests; each; each = each->next) {
        const struct pending_write *write = CONTAINER(each, struct pending_write, paced);
        if (write->kind == ACTION_DETACH && needs_room_first(write->cached->due))
            until = write->sent_at + ORDER_WAIT;
    }
    return until;
}

// Scarce room goes to the workloads that have no pod to spare, so the others are detached later.
// The pods behind them wait too, so the time counts for the whole queue, and not for each pod.
static mono_t yield_room(struct engine *engine, const struct due_pod *due, mono_t now)
{
    bool yields = due->step.action == POD_DETACH && due->entry.rank.spare > 0 &&
                  due->entry.rank.spare != INT32_MAX && due->cause.deadline <= now &&
                  !due->cause.origin->node_failed;
    mono_t until = yields ? lead_is_kept_until(engine) : LONG_AGO;
    if (now < until)
        engine->yielding_since = MIN(engine->yielding_since, now);
    return MIN(until, time_add(engine->yielding_since, ROOM_YIELDED_FOR));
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
        struct cached_pod *cached = pod_of(entry);
        mono_t yields_until = yield_room(engine, cached->due, now);
        if (now < yields_until) {
            *wake = MIN(*wake, yields_until);
            return false;
        }
        bool confirmed = is_confirmed(cached, now);
        if (!confirmed && !confirmer_can_read(&engine->confirmer))
            return false;
        *wake = now;
        // Its workload is read beside its node.
        if (!may_send_now(engine, cached, now) && (confirmed || cached->changed))
            step_on(engine, cached, ON_STALE_COUNT, now);
        else if ((confirmed ? remove_pod : confirm)(engine, cached, now, action))
            return true;
    }
    return false;
}

// Pods that don't tolerate a new taint are due from its start, so one read beside their first list
// confirms them all. It may be of no use, and so is made only with requests to spare.
static bool read_ahead(struct engine *engine, const struct bucket *api, mono_t now,
                       struct action *action)
{
    struct cached_node *node = engine->just_tainted;
    engine->just_tainted = NULL;
    if (!node || node->knowledge == PODS_LISTED || event_for(engine, now, now) != ON_DUE ||
        bucket_ready_at(api, 0.9, now) > now ||
        concurrency_allows_at(&engine->concurrency, requests_in_flight(engine)) > now)
        return false;
    confirmation_send(&engine->confirmer, &node->confirmation, CONFIRM_READ_NODE, now);
    *action = read_node(node);
    return true;
}

// Returns how many pods it has looked at, or 0 if no alarm is due.
static size_t serve_alarm(struct engine *engine, mono_t now, mono_t *wake)
{
    struct alarm *alarm;
    *wake = NEVER;
    if ((alarm = alarms_due(&engine->dirty_workloads, now, wake)))
        return 1 + reconcile(engine, CONTAINER(alarm, struct cached_workload, reconcile), now);
    if ((alarm = alarms_due(&engine->dirty_nodes, now, wake)))
        reconcile_node(engine, CONTAINER(alarm, struct cached_node, reconcile), now);
    else if ((alarm = alarms_due(&engine->confirmer.alarms, now, wake)))
        step_confirmation(engine, CONTAINER(alarm, struct cached_node, confirmation.alarm), now);
    else
        return 0;
    return 1;
}

static void forget_inheritance(struct engine *engine, mono_t now)
{
    if (engine->sink.leading && !engine->unlisted_nodes && engine->inherited_waits.count &&
        now >= engine->inherited_at.mono + INHERITED_FOR) {
        stamps_free(&engine->inherited_waits);
        engine->ledger_revision++;
    }
    // By then, each workload that was in doubt has been listed again.
    if (engine->inherited_doubts.count && !engine->followed_workloads &&
        now >= engine->inherited_at.mono + REQUEST_LANDS_WITHIN)
        stamps_free(&engine->inherited_doubts);
}

static bool spend_spare_request(struct engine *engine, mono_t now)
{
    bucket_add(&engine->spare_requests, -1, now);
    return true;
}

bool engine_next(struct engine *engine, const struct bucket *api, mono_t now, struct action *action,
                 mono_t *wake)
{
    for (size_t steps = 0, more; (more = serve_alarm(engine, now, wake));) {
        steps += more;
        if (steps >= ALARM_STEPS_PER_CALL) {
            *wake = now;
            return false;
        }
    }
    forget_inheritance(engine, now);
    // The server's priority and fairness paces work that ends. What may go on for ever, or be of no
    // use, has a limit even if the operator has set none.
    const struct bucket *spare = api->rate > 0 ? api : &engine->spare_requests;
    if (read_ahead(engine, spare, now, action))
        return spend_spare_request(engine, now);
    if (next_undoing(engine, api, now, action, wake))
        return true;
    enum lane order[SERVED_LANES];
    pacer_begin_pass(&engine->pacer, order);
    if (admit_nodes(engine, now, wake)) {
        *wake = now;
        return false;
    }
    for (size_t i = 0; i < SERVED_LANES; i++) {
        bool retries = order[i] >= LANE_TURN;
        if (serve_lane(engine, order[i], retries ? spare : api, now, action, wake))
            return !retries || spend_spare_request(engine, now);
    }
    if (engine->yielding_since != NEVER && now >= lead_is_kept_until(engine))
        engine->yielding_since = NEVER;
    writes_note_slow(engine, now, wake);
    return next_workload_read(engine, api, true, now, action, wake) ||
           (next_workload_read(engine, spare, false, now, action, wake) &&
            spend_spare_request(engine, now));
}
