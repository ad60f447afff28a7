#include "eviction/census.h"

#include "eviction/store.h"

static enum pod_state state_of(const struct tracked_pod *tracked, const struct pacer *pacer,
                               const struct policy *policy)
{
    switch (tracked->removal.state) {
    case REMOVAL_STAYING:
        return tracked->cause.verdict == VERDICT_SKIP ? STATE_SKIPPED : STATE_STAYING;
    case REMOVAL_SCHEDULED:
        return tracked->cause.delay == DELAY_HOLD ? STATE_HELD : STATE_SCHEDULED;
    case REMOVAL_SUSPENDED:
        return policy->paused ? STATE_PAUSED : policy->dry_run ? STATE_DRY_RUN : STATE_DUE;
    case REMOVAL_WAITING_FOR_WAVE:
        return STATE_WAITING_FOR_WAVE;
    case REMOVAL_HELD:
        return tracked->removal.by_floor ? STATE_FLOOR : STATE_REPLACING;
    case REMOVAL_REPORTED:
        return policy->paused ? STATE_PAUSED : STATE_DRY_RUN;
    case REMOVAL_ACCEPTED:
    case REMOVAL_TERMINATING:
        return STATE_LEAVING;
    default: // A refused pod stays blocked through its retries.
        return tracked->removal.detach && tracked->removal.by_floor ? STATE_FLOOR
               : tracked->member.refused                            ? STATE_BLOCKED
               : pacer_holds_back(pacer, &tracked->entry)           ? STATE_LIMITED
                                                                    : STATE_DUE;
    }
}

void census_take(struct census *census, const struct store *store, const struct pacer *pacer,
                 const struct policy *policy, mono_t now)
{
    *census = (struct census){.to_next_deadline = NEVER};
    for (const struct tracked_node *node = store->nodes; node; node = node->hh.next)
        census->tainted_nodes += node->evicts;
    for (const struct tracked_pod *tracked = store->pods; tracked; tracked = tracked->hh.next) {
        if (!tracked->node->evicts)
            continue;
        span_t left = time_add(tracked->cause.deadline, -now);
        bool early =
            left > 0 && left != NEVER &&
            (pod_is_detached(tracked->pod) || removal_is_under_way(tracked->removal.state));
        enum pod_state state = early ? STATE_REPLACING : state_of(tracked, pacer, policy);
        census->pods[state][tracked->pod->workload][tracked->cause.fate]++;
        if (early || state == STATE_SCHEDULED || state == STATE_HELD)
            census->to_next_deadline = MIN(census->to_next_deadline, MAX(left, 0));
        if (state == STATE_DUE || state == STATE_LIMITED || state == STATE_PAUSED ||
            state == STATE_BLOCKED)
            census->oldest_overdue = MAX(census->oldest_overdue, -left);
        if (state == STATE_BLOCKED)
            census->oldest_blocked = MAX(census->oldest_blocked, -left);
    }
}
