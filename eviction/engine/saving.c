// What the ledger gets from the engine, and gives back to the next one.
#include "eviction/engine/doubts.h"
#include "eviction/engine/holds.h"
#include "eviction/handover.h"

void engine_visit_clocks(struct engine *engine, clock_visitor *visit, void *context)
{
    for (struct tracked_node *node = engine->store.nodes; node; node = node->hh.next) {
        for (size_t i = 0; i < node->clocks.count; i++) {
            if (policy_evicts_for(engine->policy, &node->clocks.items[i].taint))
                visit(context, node->node, &node->clocks.items[i]);
        }
    }
}

static wall_t saved_if_recent(mono_t time, struct moment now)
{
    return time >= now.mono - OUTAGE_REMEMBERED ? wall_from_mono(time, now) : (wall_t){0};
}

void engine_save_waits(const struct engine *engine, struct saved_waits *saved, struct moment now)
{
    for (const struct tracked_node *node = engine->store.nodes; node; node = node->hh.next) {
        if (node_has_failed(node->node)) {
            saved->written_at = now.wall;
            saved->took_over_at = saved_if_recent(engine->took_over_at, now);
            break;
        }
    }
    saved->regained_at = saved_if_recent(engine->regained_at, now);
    handover_save_force_waits(&saved->force_waits, &engine->store, &engine->inherited_waits, now);
    save_holds(engine, &saved->force_waits, now);
    save_doubts(engine, &saved->removals, now);
    if (engine->policy->max_nodes_per_minute && !engine->policy->dry_run)
        handover_save_node_limit(saved, &engine->store, &engine->node_limit, now);
}

void engine_restore_waits(struct engine *engine, const struct saved_waits *saved, struct moment now)
{
    engine->regained_at = MAX(engine->regained_at, saved_regained_at(saved, now));
    if (!engine->policy->dry_run)
        handover_restore_node_limit(saved, &engine->store, &engine->node_limit, now);
    engine->inherited_at = now;
    inherit_doubts(engine, &saved->removals, now);
    if (engine->sink.leading) // The ledger was read late, and the other waits have begun anew.
        return;
    engine->took_over_at = saved_took_over_at(saved, now);
    stamps_free(&engine->inherited_waits);
    if (engine->policy->paused || engine->policy->dry_run)
        return;
    for (size_t i = 0; i < saved->force_waits.count; i++)
        stamps_add(&engine->inherited_waits, saved->force_waits.items[i].id,
                   saved->force_waits.items[i].time);
}

uint64_t engine_ledger_revision(const struct engine *engine)
{
    return engine->ledger_revision;
}

bool engine_has_pods_on_failed_nodes(const struct engine *engine)
{
    for (const struct tracked_pod *tracked = engine->store.pods; tracked;
         tracked = tracked->hh.next) {
        if (tracked->cause.verdict == VERDICT_EVICT && !tracked->pod->terminating &&
            node_has_failed(tracked->node->node))
            return true;
    }
    return false;
}
