// The engine's life: its start and end, the policy, and leadership.
#include "eviction/engine/departures.h"
#include "eviction/engine/dispatch.h"
#include "eviction/engine/holds.h"
#include "eviction/engine/nodes.h"
#include "eviction/engine/stale_marks.h"
#include "eviction/engine/transitions.h"
#include "eviction/engine/workload.h"
#include "eviction/timing.h"

void engine_reconsider(struct engine *engine, mono_t now)
{
    for (struct tracked_node *node = engine->store.nodes; node; node = node->hh.next)
        review_node(engine, node, now);
}

// Time in which nothing was tried must not count toward forceAfter.
static void suspend_removals(struct engine *engine, enum removal_event_kind kind, mono_t now)
{
    for (struct tracked_pod *tracked = engine->store.pods; tracked; tracked = tracked->hh.next) {
        if (kind == ON_START_OVER || tracked->removal.state == REMOVAL_HELD ||
            removal_is_under_way(tracked->removal.state))
            step_on(engine, tracked, kind, now);
        if (kind == ON_START_OVER)
            report_forget_deadline(&tracked->report);
    }
}

// A node that passed the limit in a dry run must pass it again afterwards.
static void forget_drains(struct engine *engine)
{
    node_limit_clear(&engine->node_limit);
    for (struct tracked_node *node = engine->store.nodes; node; node = node->hh.next) {
        node->last_slot_at = node->waves_began_at = LONG_AGO;
        node->slot_unused = false;
        for (size_t i = 0; i < node->clocks.count; i++)
            node->clocks.items[i].draining = false;
    }
}

void engine_set_policy(struct engine *engine, const struct policy *policy, mono_t now)
{
    if (engine->policy->dry_run != policy->dry_run) {
        suspend_removals(engine, ON_START_OVER, now);
        forget_drains(engine);
    } else if (engine->policy->paused != policy->paused) {
        suspend_removals(engine, ON_SUSPENDED, now);
    }
    if (engine->policy->paused || engine->policy->dry_run != policy->dry_run)
        engine->resumed_at = now;
    if (engine->policy->max_nodes_per_minute != policy->max_nodes_per_minute) {
        // A node that has not begun to drain must pass the new limit.
        for (struct tracked_node *node = engine->store.nodes; node; node = node->hh.next)
            give_back_unused_slot(engine, node);
    }
    if (policy->paused || policy->dry_run)
        stamps_free(&engine->inherited_waits);
    engine->policy = policy;
    pacer_set_rate(&engine->pacer, policy->max_evictions_per_second, now);
    engine_reconsider(engine, now);
}

// The request for a pod that has left runs on for its answer's sake, but not without the Lease.
static void abort_departed_requests(struct engine *engine, mono_t now)
{
    for (struct sent_request *each = engine->requests, *next; each; each = next) {
        next = each->next;
        if (!each->departed.pod)
            continue;
        engine->hooks.abort_request(engine->hooks.context, each);
        engine_outcome(engine, each, OUTCOME_ABORTED, NULL, 0, now);
    }
}

void engine_set_active(struct engine *engine, bool active, mono_t now)
{
    engine->sink.leading = active;
    if (!active) {
        engine->took_over_at = LONG_AGO;
        stamps_free(&engine->inherited_waits);
    } else if (engine->took_over_at == LONG_AGO) { // unless the ledger had one
        engine->took_over_at = now;
    }
    engine->ledger_revision++;
    end_holds(engine, NULL, now);
    if (engine->search.request)
        abort_request(engine, engine->search.request, now);
    engine->search =
        (struct detached_search){.at = active ? now : NEVER, .until = now + REQUEST_LANDS_WITHIN};
    suspend_removals(engine, ON_START_OVER, now);
    for (struct tracked_pod *tracked = engine->store.pods; tracked; tracked = tracked->hh.next) {
        tracked->followed = false;
        leave_workload(engine, tracked, now);
        forget_stale_mark(engine, tracked, now);
    }
    stop_following_workloads(engine);
    abort_departed_requests(engine, now);
    engine_reconsider(engine, now);
}

void engine_start_outage_wait(struct engine *engine, mono_t now)
{
    engine->regained_at = now;
    engine->ledger_revision++;
    engine_reconsider(engine, now);
}

struct engine *engine_create(struct engine_hooks hooks, const struct policy *policy, uint64_t seed)
{
    struct engine *engine = xcalloc(1, sizeof *engine);
    *engine = (struct engine){.hooks = hooks,
                              .sink = {.on_notice = hooks.on_notice,
                                       .on_node = hooks.on_node,
                                       .on_recovery = hooks.on_recovery,
                                       .on_downtime = hooks.on_downtime,
                                       .context = hooks.context},
                              .policy = policy,
                              .random = seed,
                              .took_over_at = LONG_AGO,
                              .regained_at = LONG_AGO,
                              .all_failed_until = LONG_AGO,
                              .resumed_at = LONG_AGO,
                              .may_patch_pods = true,
                              .search.at = NEVER};
    struct heap *alarms[] = {&engine->reviews,         &engine->node_reviews,
                             &engine->workload_steps,  &engine->give_backs,
                             &engine->stale_marks,     &engine->abandoned_holds,
                             &engine->held_detachments};
    for (size_t i = 0; i < COUNT(alarms); i++)
        alarms_init(alarms[i]);
    workloads_init(&engine->workloads);
    confirmer_init(&engine->confirmer, &engine->random);
    owners_init(&engine->owners);
    pacer_init(&engine->pacer, facts_of, engine);
    pacer_set_rate(&engine->pacer, policy->max_evictions_per_second, 0);
    return engine;
}

void engine_set_own_pod(struct engine *engine, const char *namespace, const char *name)
{
    engine->own_namespace = namespace;
    engine->own_name = name;
}

void engine_lacks_right_to_patch_pods(struct engine *engine)
{
    engine->may_patch_pods = false;
    engine->ledger_revision++;
}

bool engine_may_patch_pods(const struct engine *engine)
{
    return engine->may_patch_pods;
}

void engine_census(const struct engine *engine, mono_t now, struct census *census)
{
    census_take(census, &engine->store, &engine->pacer, engine->policy, now);
    count_departures(engine, census->unrecovered);
    count_holds(engine, census);
    for (const struct followed_workload *each = engine->workloads.by_key; each;
         each = each->hh.next)
        census->workloads_down += each->downtime.down;
}

bool engine_limited_by(const struct engine *engine, enum limit limit)
{
    return engine->pacer.limited[limit];
}

size_t engine_in_flight(const struct engine *engine)
{
    return engine->pacer.in_flight;
}

void engine_free(struct engine *engine)
{
    engine->sink.leading = false;
    while (engine->store.nodes)
        drop_node(engine, engine->store.nodes, 0);
    stop_following_workloads(engine);
    if (engine->search.request)
        abort_request(engine, engine->search.request, 0);
    abort_departed_requests(engine, 0);
    stamps_free(&engine->inherited_waits);
    stamps_free(&engine->inherited_doubts);
    heap_free(&engine->reviews);
    heap_free(&engine->node_reviews);
    heap_free(&engine->workload_steps);
    heap_free(&engine->give_backs);
    heap_free(&engine->stale_marks);
    heap_free(&engine->abandoned_holds);
    heap_free(&engine->held_detachments);
    workloads_free(&engine->workloads);
    confirmer_free(&engine->confirmer);
    owners_free(&engine->owners);
    pacer_free(&engine->pacer);
    node_limit_clear(&engine->node_limit);
    free(engine);
}
