#include "eviction/engine/transitions.h"

#include "eviction/timing.h"

#include <utlist.h>

struct decide_input input_for(const struct engine *engine, const struct tracked_pod *tracked)
{
    const struct tracked_node *node = tracked->node;
    return (struct decide_input){.policy = engine->policy,
                                 .node = node->node,
                                 .clocks = &node->clocks,
                                 .pod = tracked->pod,
                                 .pod_clock = tracked->clock,
                                 .took_over_at = engine->took_over_at,
                                 .regained_at = engine->regained_at,
                                 .loop_taint = loops_taint_of(&node->loops, &tracked->loop_delay),
                                 .loop_wait = tracked->loop_delay.wait,
                                 .all_failed_until = node->failed_at <= engine->all_failed_until
                                                         ? engine->all_failed_until
                                                         : LONG_AGO,
                                 .flaps = node->flaps};
}

struct report_subject subject_of(struct engine *engine, struct tracked_pod *tracked)
{
    const struct hold *hold =
        tracked->cause.verdict == VERDICT_STAY ? holds_find(engine->holds, tracked->pod) : NULL;
    return (struct report_subject){.sink = &engine->sink,
                                   .report = &tracked->report,
                                   .pod = tracked->pod,
                                   .cause = hold ? &hold->cause : &tracked->cause};
}

// ---- Requests in flight

static bool is_removal_step(enum action_kind kind)
{
    return kind == ACTION_DETACH || kind == ACTION_EVICT || kind == ACTION_MARK ||
           kind == ACTION_DELETE;
}

struct sent_request *add_request(struct engine *engine, enum action_kind kind,
                                 struct sent_request **holder)
{
    struct sent_request *request = *holder = xcalloc(1, sizeof *request);
    *request = (struct sent_request){.kind = kind, .holder = holder};
    engine->side_requests += kind != ACTION_READ_NODE && !is_removal_step(kind);
    DL_APPEND(engine->requests, request);
    return request;
}

void remove_request(struct engine *engine, struct sent_request *request, enum outcome outcome,
                    mono_t now)
{
    if (request->tracked && (request->kind == ACTION_EVICT || request->kind == ACTION_DELETE) &&
        outcome_may_have_worked(outcome)) {
        request->tracked->doubtful_until = now + REQUEST_LANDS_WITHIN;
        engine->ledger_revision += outcome != OUTCOME_ACCEPTED;
    }
    engine->ledger_revision += request->slow;
    if (is_removal_step(request->kind))
        pacer_finish(&engine->pacer, &request->paced, outcome, now);
    else
        engine->side_requests -= request->kind != ACTION_READ_NODE;
    if (request->holder)
        *request->holder = NULL;
    DL_DELETE(engine->requests, request);
    free(request);
}

void abort_request(struct engine *engine, struct sent_request *request, mono_t now)
{
    engine->hooks.abort_request(engine->hooks.context, request);
    if (request->tracked) {
        struct tracked_node *node = request->tracked->node;
        // It may have left a DisruptionTarget condition, on a node that is no longer tainted.
        node->list_after = MAX(node->list_after, now + DELETED_AFTER_MARK_WITHIN);
        if (!node->evicts)
            alarm_set(&engine->node_reviews, &node->review, now);
        report_request_sent(&request->tracked->report, request->kind, OUTCOME_ABORTED);
        pacer_return_token(&engine->pacer, &request->tracked->entry, OUTCOME_ABORTED, now);
    }
    remove_request(engine, request, OUTCOME_ABORTED, now);
}

unsigned requests_in_flight(const struct engine *engine)
{
    return engine->pacer.in_flight + engine->confirmer.reads_in_flight + engine->side_requests;
}

bool may_send(const struct engine *engine, const struct bucket *api, double reserve, mono_t now,
              mono_t *wake)
{
    mono_t rate_at = bucket_ready_at(api, reserve, now);
    mono_t room_at = concurrency_allows_at(&engine->concurrency, requests_in_flight(engine));
    mono_t at = MAX(rate_at, room_at);
    if (at > now)
        *wake = MIN(*wake, at);
    return at <= now;
}

// ---- What is said of a node

void set_drain(struct engine *engine, struct tracked_node *node, enum drain drain)
{
    node->drain = drain;
    if (engine->sink.leading)
        engine->sink.on_node(engine->sink.context,
                             &(struct node_notice){node->node, &node->drain_taint, drain});
}

void note_drain(struct engine *engine, const struct tracked_pod *tracked)
{
    // Pods that keep coming back under one taint are still the same drain.
    struct tracked_node *node = tracked->node;
    if (node->drain == DRAIN_UNDER_WAY || !node->evicts ||
        (node->drain == DRAIN_DONE && taint_same(&node->drain_taint, &tracked->cause.taint)))
        return;
    taint_free(&node->drain_taint);
    node->drain_taint = taint_copy(&tracked->cause.taint);
    set_drain(engine, node, DRAIN_UNDER_WAY);
}

// ---- The state machine's effects

mono_t owner_evicted_at(const struct tracked_pod *tracked)
{
    return tracked->member.owner ? tracked->member.owner->evicted_at : LONG_AGO;
}

static void leave_state(struct engine *engine, struct tracked_pod *tracked,
                        enum removal_state state)
{
    if (state == REMOVAL_QUEUED) {
        pacer_dequeue(&engine->pacer, &tracked->entry);
    } else if (state == REMOVAL_CONFIRMING) {
        confirmation_stop_waiting(&tracked->node->confirmation, &tracked->waiter);
        owners_limit_turn(&engine->owners, &tracked->member, NEVER);
    } else if (state == REMOVAL_RECOUNTING) {
        engine->recounting--;
    } else if (state == REMOVAL_BLOCKED) {
        owners_unblock(&engine->owners, &tracked->member);
    }
}

void enqueue_pod(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    pacer_enqueue(&engine->pacer, &tracked->entry, now);
    owners_limit_turn(&engine->owners, &tracked->member,
                      pacer_waits_for_node_limit(&tracked->entry) ? now : NEVER);
}

static void enter_state(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    enum removal_state state = tracked->removal.state;
    struct confirmation *confirmation = &tracked->node->confirmation;
    if (state == REMOVAL_QUEUED) {
        enqueue_pod(engine, tracked, now);
    } else if (state == REMOVAL_CONFIRMING) {
        confirmation_wait(confirmation, &tracked->waiter);
        owners_limit_turn(&engine->owners, &tracked->member,
                          confirmation_holds_turn_until(confirmation, now));
    } else if (state == REMOVAL_RECOUNTING) {
        engine->recounting++;
        engine->recounting_since = now;
    } else if (state == REMOVAL_BLOCKED) {
        owners_block(&engine->owners, &tracked->member, now);
    }
}

// A pod is with its owner while it is due, and with the pacer while its removal is under way.
static void update_memberships(struct engine *engine, struct tracked_pod *tracked,
                               enum removal_state from)
{
    enum removal_state to = tracked->removal.state;
    bool due = removal_is_under_way(to) || to == REMOVAL_SUSPENDED ||
               to == REMOVAL_WAITING_FOR_WAVE || to == REMOVAL_HELD;
    if (due && !tracked->member.owner)
        owners_join(&engine->owners, &tracked->member, tracked->pod);
    if (removal_is_under_way(to) && !removal_is_under_way(from)) {
        pacer_join(&engine->pacer, &tracked->entry, tracked->member.owner->key);
        if (from != REMOVAL_HELD)
            report_forget_answers(&tracked->report);
    } else if (removal_is_under_way(from) && !removal_is_under_way(to)) {
        pacer_leave(&engine->pacer, &tracked->entry);
        owners_stop_trying(&engine->owners, &tracked->member);
    }
    tracked->refused_by_budget &= due;
    if (!due && tracked->member.owner)
        owners_leave(&engine->owners, &tracked->member);
}

// A step goes by each request in flight, and by the tries of the pods that it answers for.
static void note_state_in_workload(struct engine *engine, const struct tracked_pod *tracked,
                                   enum removal_state from, mono_t now)
{
    bool sends = from == REMOVAL_SENDING || tracked->removal.state == REMOVAL_SENDING;
    struct followed_workload *workload = tracked->moving ? tracked->moving->workload
                                         : sends || from == REMOVAL_ACCEPTED
                                             ? workloads_find(&engine->workloads, tracked->pod)
                                             : NULL;
    if (workload && workload->moving)
        alarm_set(&engine->workload_steps, &workload->step, now);
}

struct removal_effects step_removal(struct engine *engine, struct tracked_pod *tracked,
                                    struct removal_event event, mono_t now)
{
    enum removal_state from = tracked->removal.state;
    size_t waits = force_waits_running(&tracked->removal.waits);
    event.owner_evicted_at = owner_evicted_at(tracked);
    event.random = &engine->random;
    struct removal_effects effects = removal_step(&tracked->removal, &event, now);
    engine->ledger_revision += waits != force_waits_running(&tracked->removal.waits);
    if (effects.abort_request && tracked->request)
        abort_request(engine, tracked->request, now);
    if (effects.relist_pods)
        confirmation_invalidate_pods(&tracked->node->confirmation);
    if (tracked->removal.state != from) {
        leave_state(engine, tracked, from);
        update_memberships(engine, tracked, from);
        enter_state(engine, tracked, now);
        note_state_in_workload(engine, tracked, from, now);
    }
    return effects;
}

void step_on(struct engine *engine, struct tracked_pod *tracked, enum removal_event_kind kind,
             mono_t now)
{
    step_removal(engine, tracked, (struct removal_event){.kind = kind}, now);
}
