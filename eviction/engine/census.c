// Counts the cached pods by state, and names the nodes, workloads and pods that need attention.
#include "eviction/engine/nodes.h"
#include "eviction/engine/recovery.h"
#include "eviction/engine/webhook.h"

const char *const pod_state_names[STATE_COUNT] = {
    "staying", "skipped", "scheduled",        "held",      "due",   "limited", "paused", "blocked",
    "dry-run", "leaving", "waiting-for-wave", "replacing", "floor", "unready"};

static enum pod_state waiting_state(const struct due_pod *due)
{
    const struct grounds *step = &due->step.why;
    return step->by_floor                      ? STATE_FLOOR
           : due->waits.unready_until != NEVER ? STATE_UNREADY
           : step->reason == AWAITS_WAVE       ? STATE_WAITING_FOR_WAVE
           : step->reason == AWAITS_BUDGET     ? STATE_DUE
                                               : STATE_REPLACING;
}

static enum pod_state state_of(const struct cached_pod *cached, const struct pacer *pacer,
                               const struct policy *policy)
{
    if (cached->pod->set_unready && !pod_is_leaving(cached) &&
        !node_is_reported_down(cached->node->node))
        return STATE_UNREADY;
    switch (cached->due->removal.state) {
    case REMOVAL_STAYING:
        return cause_verdict(&cached->due->cause) == VERDICT_SKIP ? STATE_SKIPPED : STATE_STAYING;
    case REMOVAL_SCHEDULED:
        return cached->due->cause.delay == DELAY_HOLD ? STATE_HELD : STATE_SCHEDULED;
    case REMOVAL_SUSPENDED:
        return policy->paused ? STATE_PAUSED : policy->dry_run ? STATE_DRY_RUN : STATE_DUE;
    case REMOVAL_WAITING_FOR_WAVE:
        return STATE_WAITING_FOR_WAVE;
    case REMOVAL_WAITING_FOR_WORKLOAD:
        return waiting_state(cached->due);
    case REMOVAL_REPORTED:
        return policy->paused ? STATE_PAUSED : STATE_DRY_RUN;
    case REMOVAL_ACCEPTED:
    case REMOVAL_TERMINATING:
        return STATE_LEAVING;
    default: // A refused pod stays blocked through its retries.
        return cached->due->removal.goal == ACTION_DETACH && cached->due->removal.by_floor
                   ? STATE_FLOOR
               : cached->due->refused ? STATE_BLOCKED
               : !cached->due->exempt && pacer_holds_back(pacer, &cached->due->entry)
                   ? STATE_LIMITED
                   : STATE_DUE;
    }
}

static void sight_pod(struct census_visitor visitor, const struct cached_pod *cached,
                      enum pod_state state)
{
    const struct due_pod *due = cached->due;
    bool for_caller = cached->held && !cached->held->ended && cached->held->refused_at != LONG_AGO;
    bool failing = state == STATE_DUE && report_has_said_failure(&due->report);
    bool waits =
        state == STATE_FLOOR || state == STATE_REPLACING || state == STATE_WAITING_FOR_WAVE;
    if (!visitor.on_pod ||
        !(for_caller || failing || waits || state == STATE_HELD || state == STATE_LIMITED ||
          state == STATE_PAUSED || state == STATE_BLOCKED))
        return;
    enum step_reason reason = state == STATE_WAITING_FOR_WAVE       ? AWAITS_WAVE
                              : due->step.why.reason >= AWAITS_READ ? due->step.why.reason
                                                                    : AWAITS_START;
    visitor.on_pod(visitor.context, &(struct pod_sight){cached->pod, state, for_caller, failing,
                                                        for_caller ? cached->held->awaited
                                                        : waits    ? awaited_texts[reason]
                                                                   : NULL,
                                                        due->report.refusal});
}

// On a node without a taint that evicts, only a pod whose Eviction is held counts.
static void count_held_pod(struct census *census, struct census_visitor visitor,
                           const struct cached_pod *cached)
{
    const struct due_pod *due = cached->due;
    if (cached->held && !cached->held->ended &&
        (due->step.action != POD_RELEASE || pod_is_detached(cached->pod) ||
         cached->pod->set_unready)) {
        census->pods[waiting_state(due)][cached->pod->workload][FATE_RESCHEDULES]++;
        sight_pod(visitor, cached, waiting_state(due));
    }
}

static void count_pod(const struct engine *engine, struct census *census,
                      struct census_visitor visitor, const struct cached_pod *cached, mono_t now)
{
    span_t left = time_add(cached->due->cause.deadline, -now);
    bool early = left > 0 && (left != NEVER || cached->node->failing) && !pod_is_leaving(cached) &&
                 (pod_is_detached(cached->pod) || removal_is_under_way(cached->due->removal.state));
    enum pod_state state =
        early ? STATE_REPLACING : state_of(cached, &engine->pacer, engine->policy);
    census->pods[state][cached->pod->workload][cached->due->cause.fate]++;
    if (!early)
        sight_pod(visitor, cached, state);
    if (early || state == STATE_SCHEDULED || state == STATE_HELD)
        census->to_next_deadline = MIN(census->to_next_deadline, MAX(left, 0));
    if (state == STATE_DUE || state == STATE_LIMITED || state == STATE_PAUSED ||
        state == STATE_BLOCKED)
        census->oldest_overdue = MAX(census->oldest_overdue, -left);
    if (state == STATE_BLOCKED)
        census->oldest_blocked = MAX(census->oldest_blocked, -left);
}

void engine_census(const struct engine *engine, mono_t now, struct census_visitor visitor,
                   struct census *census)
{
    *census =
        (struct census){.suspect_nodes = engine_suspect_nodes(engine), .to_next_deadline = NEVER};
    for (const struct cached_node *node = engine->nodes; node; node = node->hh.next) {
        census->tainted_nodes += node->evicts;
        for (const struct cached_pod *each = node->pods; each; each = each->next_on_node) {
            if (node->evicts || node->failing)
                count_pod(engine, census, visitor, each, now);
            else
                count_held_pod(census, visitor, each);
        }
    }
    for (const struct cached_workload *each = engine->workloads; each; each = each->hh.next) {
        if (each->followed)
            count_departures(engine, each->followed, visitor, census);
    }
}

void engine_sight_nodes(const struct engine *engine,
                        void (*visit)(void *context, const struct node_sight *sight), void *context)
{
    for (const struct cached_node *node = engine->nodes; node; node = node->hh.next) {
        if (!node->node->cordoned && !node->node->taint_count)
            continue;
        bool listed = node->knowledge == PODS_LISTED, empty = node_is_empty(node);
        for (const struct cached_pod *each = node->pods; each; each = each->next_on_node)
            listed &= each->due->cause.origin || pod_is_leaving(each); // It has had its reconcile.
        struct node_sight sight = {
            node->node,
            node_gravest_failure_taint(node->node),
            .failed_at = node->clocks.failure.began_at,
            .held_until =
                node->held_evictions ? NEVER : MAX(node->last_held_at, engine->inherited_at.mono),
            .has_pods_to_leave = listed && !empty,
            .is_empty = listed && empty};
        for (size_t i = 0; i < node->clocks.count; i++) {
            const struct taint_clock *clock = &node->clocks.items[i];
            if (policy_evicts_for(engine->policy, &clock->taint) &&
                taint_kind(&clock->taint) == TAINT_OTHER &&
                (!sight.drain || taint_is_own_drain(&clock->taint))) {
                sight.drain = &clock->taint;
                sight.drained_at = clock->start;
            }
        }
        visit(context, &sight);
    }
}
