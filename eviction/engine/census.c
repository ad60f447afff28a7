// Counts the cached pods by state.
#include "eviction/engine/recovery.h"
#include "eviction/engine/webhook.h"

static enum pod_state waiting_state(const struct pod_step *step)
{
    return step->by_floor                       ? STATE_FLOOR
           : step->waits.unready_until != NEVER ? STATE_UNREADY
           : step->reason == AWAITS_WAVE        ? STATE_WAITING_FOR_WAVE
           : step->reason == AWAITS_BUDGET      ? STATE_DUE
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
        return cached->due->cause.verdict == VERDICT_SKIP ? STATE_SKIPPED : STATE_STAYING;
    case REMOVAL_SCHEDULED:
        return cached->due->cause.delay == DELAY_HOLD ? STATE_HELD : STATE_SCHEDULED;
    case REMOVAL_SUSPENDED:
        return policy->paused ? STATE_PAUSED : policy->dry_run ? STATE_DRY_RUN : STATE_DUE;
    case REMOVAL_WAITING_FOR_WAVE:
        return STATE_WAITING_FOR_WAVE;
    case REMOVAL_WAITING_FOR_WORKLOAD:
        return waiting_state(&cached->due->step);
    case REMOVAL_REPORTED:
        return policy->paused ? STATE_PAUSED : STATE_DRY_RUN;
    case REMOVAL_ACCEPTED:
    case REMOVAL_TERMINATING:
        return STATE_LEAVING;
    default: // A refused pod stays blocked through its retries.
        return cached->due->removal.goal == GOAL_DETACH && cached->due->removal.by_floor
                   ? STATE_FLOOR
               : cached->due->turn.refused                    ? STATE_BLOCKED
               : pacer_holds_back(pacer, &cached->due->entry) ? STATE_LIMITED
                                                              : STATE_DUE;
    }
}

// On a node without a taint that evicts, only a pod whose Eviction is held counts.
static void count_held_pod(struct census *census, const struct cached_pod *cached)
{
    const struct pod_step *step = &cached->due->step;
    if (cached->held && !cached->held->ended &&
        (step->action != POD_RELEASE || pod_is_detached(cached->pod) || cached->pod->set_unready))
        census->pods[waiting_state(step)][cached->pod->workload][FATE_RESCHEDULES]++;
}

void engine_census(const struct engine *engine, mono_t now, struct census *census)
{
    *census =
        (struct census){.suspect_nodes = engine_suspect_nodes(engine), .to_next_deadline = NEVER};
    for (const struct cached_node *node = engine->nodes; node; node = node->hh.next)
        census->tainted_nodes += node->evicts;
    for (const struct cached_workload *each = engine->workloads; each; each = each->hh.next) {
        if (each->followed)
            count_departures(engine, each->followed, census);
    }
    for (const struct cached_pod *cached = engine->pods; cached; cached = cached->hh.next) {
        bool counts = cached->node && (cached->node->evicts || cached->node->failing);
        if (cached->node && !counts)
            count_held_pod(census, cached);
        if (!counts)
            continue;
        span_t left = time_add(cached->due->cause.deadline, -now);
        bool early =
            left > 0 && (left != NEVER || cached->node->failing) && !pod_is_leaving(cached) &&
            (pod_is_detached(cached->pod) || removal_is_under_way(cached->due->removal.state));
        enum pod_state state =
            early ? STATE_REPLACING : state_of(cached, &engine->pacer, engine->policy);
        census->pods[state][cached->pod->workload][cached->due->cause.fate]++;
        if (early || state == STATE_SCHEDULED || state == STATE_HELD)
            census->to_next_deadline = MIN(census->to_next_deadline, MAX(left, 0));
        if (state == STATE_DUE || state == STATE_LIMITED || state == STATE_PAUSED ||
            state == STATE_BLOCKED)
            census->oldest_overdue = MAX(census->oldest_overdue, -left);
        if (state == STATE_BLOCKED)
            census->oldest_blocked = MAX(census->oldest_blocked, -left);
    }
}
