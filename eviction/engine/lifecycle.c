// The engine's life: its start and end, the policy, and leadership.
#include "eviction/engine/dispatch.h"
#include "eviction/engine/nodes.h"
#include "eviction/engine/reconcile.h"
#include "eviction/engine/recovery.h"
#include "eviction/engine/refresh.h"
#include "eviction/engine/removals.h"
#include "eviction/engine/search.h"
#include "eviction/engine/webhook.h"

enum { SPARE_REQUESTS_A_SECOND = 100, SPARE_REQUESTS_AT_ONCE = 200 };

void engine_reconsider(struct engine *engine, mono_t now)
{
    for (struct cached_node *node = engine->nodes; node; node = node->hh.next)
        mark_pods_changed(engine, node, now);
    for (struct cached_workload *each = engine->workloads; each; each = each->hh.next)
        mark_dirty(engine, each, now);
}

// Time in which nothing was tried must not count toward forceAfter.
static void suspend_removals(struct engine *engine, enum removal_event_kind kind, mono_t now)
{
    for (struct cached_pod *cached = engine->pods; cached; cached = cached->hh.next) {
        if (!cached->node)
            continue;
        if (kind == ON_START_OVER || cached->due->removal.state == REMOVAL_WAITING_FOR_WORKLOAD ||
            removal_is_under_way(cached->due->removal.state))
            step_on(engine, cached, kind, now);
        if (kind == ON_START_OVER)
            report_forget_deadline(&cached->due->report);
    }
}

// A node that passed the limit in a dry run must pass it again afterwards.
static void forget_drains(struct engine *engine)
{
    node_limit_clear(&engine->node_limit);
    for (struct cached_node *node = engine->nodes; node; node = node->hh.next) {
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
        for (struct cached_node *node = engine->nodes; node; node = node->hh.next)
            give_back_unused_slot(engine, node);
    }
    if (policy->paused || policy->dry_run)
        stamps_free(&engine->inherited_waits);
    engine->policy = policy;
    pacer_set_rate(&engine->pacer, policy->max_evictions_per_second, now);
    engine_reconsider(engine, now);
}

// Nothing runs on without the Lease, and what was read may go stale meanwhile.
static void stop_all(struct engine *engine, mono_t now)
{
    end_held_evictions(engine, NULL, now);
    restart_search(engine, now);
    suspend_removals(engine, ON_START_OVER, now);
    for (struct cached_pod *cached = engine->pods; cached; cached = cached->hh.next) {
        write_abort(engine, write_in_flight(cached, true), now);
        write_abort(engine, write_in_flight(cached, false), now);
        if (cached->due)
            cached->due->departure_followed = cached->due->failure_followed = false;
    }
    for (struct cached_workload *each = engine->workloads; each; each = each->hh.next) {
        if (!each->followed)
            continue;
        forget_departures(each->followed);
        stop_following(engine, each);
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
    stop_all(engine, now);
    engine_reconsider(engine, now);
}

void engine_start_outage_wait(struct engine *engine, mono_t now)
{
    engine->regained_at = now;
    engine->ledger_revision++;
    engine_reconsider(engine, now);
}

struct engine *engine_create(struct engine_hooks hooks, struct notice_sink sink,
                             const struct policy *policy, uint64_t seed)
{
    struct engine *engine = xcalloc(1, sizeof *engine);
    *engine = (struct engine){.hooks = hooks,
                              .sink = sink,
                              .policy = policy,
                              .random = seed,
                              .took_over_at = LONG_AGO,
                              .regained_at = LONG_AGO,
                              .all_failed_until = LONG_AGO,
                              .resumed_at = LONG_AGO,
                              .yielding_since = NEVER,
                              .may_patch_pods = true,
                              .pod_watch = NO_PROGRESS,
                              .search.at = NEVER};
    for (struct heap *alarms = engine->alarms; alarms < engine->alarms + COUNT(engine->alarms);
         alarms++)
        alarms_init(alarms);
    confirmer_init(&engine->confirmer, &engine->random);
    bucket_configure(&engine->spare_requests, SPARE_REQUESTS_A_SECOND, SPARE_REQUESTS_AT_ONCE, 0);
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

bool engine_waits_after_outage(const struct engine *engine, mono_t now)
{
    return now < time_add(MAX(engine->regained_at, engine->all_failed_until), OUTAGE_WAIT);
}

size_t engine_suspect_nodes(const struct engine *engine)
{
    return (size_t)engine->node_counts.suspect;
}

void engine_visit_suspect_nodes(const struct engine *engine, node_visitor *visit, void *context)
{
    for (const struct cached_node *node = engine->nodes; node; node = node->hh.next) {
        if (node->failing && node_is_suspect(node->node))
            visit(context, node->node);
    }
}

bool engine_limited_by(const struct engine *engine, enum limit limit)
{
    return engine->pacer.limited[limit];
}

bool engine_is_dirty(const struct engine *engine, mono_t now)
{
    return alarms_due(&engine->dirty_workloads, now, &(mono_t){NEVER});
}

size_t engine_in_flight(const struct engine *engine)
{
    return engine->pacer.in_flight;
}

void engine_free(struct engine *engine)
{
    engine->sink.leading = false;
    stop_all(engine, 0);
    while (engine->nodes)
        drop_node(engine, engine->nodes, 0);
    writes_free(engine);
    while (engine->workloads) // Nothing needs its pods any more.
        reconcile(engine, engine->workloads, 0);
    stamps_free(&engine->inherited_waits);
    stamps_free(&engine->inherited_doubts);
    for (struct heap *alarms = engine->alarms; alarms < engine->alarms + COUNT(engine->alarms);
         alarms++)
        heap_free(alarms);
    confirmer_free(&engine->confirmer);
    pacer_free(&engine->pacer);
    node_limit_clear(&engine->node_limit);
    free(engine);
}
