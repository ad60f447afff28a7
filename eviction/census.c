#include "eviction/state.h"

static enum pod_state state_of(const struct engine *engine, const struct tracked_pod *tracked,
                               mono_t now)
{
    if (tracked->left || tracked->accepted)
        return STATE_LEAVING;
    if (tracked->verdict != VERDICT_EVICT)
        return tracked->verdict == VERDICT_SKIP ? STATE_SKIPPED : STATE_STAYING;
    if (tracked->cause.deadline > now)
        return tracked->cause.delay == DELAY_HOLD ? STATE_HELD : STATE_SCHEDULED;
    if (engine->policy->paused)
        return STATE_PAUSED;
    if (tracked->rehearsed || (engine->policy->dry_run && !engine->active))
        return STATE_DRY_RUN;
    if (tracked->refused_at != NEVER)
        return STATE_BLOCKED;
    bool gated = tracked->in_lane.heap == &engine->lanes[LANE_GATED];
    bool metered = tracked->place == PLACE_LANE && !tracked->exempt;
    if ((gated && engine->limited[LIMIT_NODES_PER_MINUTE]) ||
        (metered && engine->limited[LIMIT_EVICTIONS_PER_SECOND]))
        return STATE_LIMITED;
    return STATE_DUE;
}

void engine_census(const struct engine *engine, mono_t now, struct census *census)
{
    *census = (struct census){.to_next_deadline = NEVER};
    for (const struct tracked_node *node = engine->nodes; node; node = node->hh.next)
        census->tainted_nodes += node->followed;
    for (const struct tracked_pod *tracked = engine->pods; tracked; tracked = tracked->hh.next) {
        enum pod_state state = state_of(engine, tracked, now);
        span_t left = time_add(tracked->cause.deadline, -now);
        census->pods[state][tracked->pod->workload][tracked->cause.fate]++;
        if (state == STATE_SCHEDULED || state == STATE_HELD)
            census->to_next_deadline = MIN(census->to_next_deadline, left);
        if (state >= STATE_DUE && state <= STATE_BLOCKED)
            census->oldest_overdue = MAX(census->oldest_overdue, -left);
        if (state == STATE_BLOCKED)
            census->oldest_blocked = MAX(census->oldest_blocked, -left);
    }
}

bool engine_limited_by(const struct engine *engine, enum limit limit)
{
    return engine->limited[limit];
}

size_t engine_in_flight(const struct engine *engine)
{
    return engine->in_flight;
}
