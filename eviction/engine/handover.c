#include "eviction/engine/handover.h"

#include "eviction/engine/nodes.h"
#include "eviction/engine/removals.h"
#include "eviction/engine/webhook.h"
#include "eviction/engine/writes.h"
#include "eviction/timing.h"

// ---- forceAfter

static void save_force_waits(const struct engine *engine, struct stamps *saved, struct moment now)
{
    // A zone's failure writes the ledger twice a second, and its pods have no such wait.
    for (const struct cached_pod *cached = engine->running_force_waits ? engine->pods : NULL;
         cached; cached = cached->hh.next) {
        for (size_t i = 0; cached->node && i < cached->due->removal.waits.count; i++) {
            const struct force_wait *wait = &cached->due->removal.waits.items[i];
            const struct taint_clock *clock = clocks_find_id(&cached->node->clocks, wait->clock_id);
            if (!clock || !force_wait_is_running(wait))
                continue;
            mono_t began = force_wait_began_at(wait, cached->workload->evicted_at);
            stamps_add(saved, id_of_taint(cached->pod->uid, &clock->taint),
                       wall_from_mono(began, now));
        }
    }
    for (size_t i = 0; i < engine->inherited_waits.count; i++) {
        const struct stamp *stamp = &engine->inherited_waits.items[i];
        if (stamp->time.ms)
            stamps_add(saved, stamp->id, stamp->time);
    }
}

void resume_force_waits(struct engine *engine, const struct cached_pod *cached,
                        struct force_waits *due, mono_t now)
{
    const struct stamps *inherited = &engine->inherited_waits;
    struct moment at = engine->inherited_at;
    for (size_t i = 0; inherited->count && i < due->count; i++) {
        struct force_wait *wait = &due->items[i];
        const struct taint_clock *clock = clocks_find_id(&cached->node->clocks, wait->clock_id);
        struct stamp *stamp = stamps_find(inherited, id_of_taint(cached->pod->uid, &clock->taint));
        if (!stamp || !stamp->time.ms)
            continue;
        mono_t began = past_time(stamp->time, at);
        stamp->time.ms = 0;
        // A pod that was not due at the handover has had its deadline put off since that refusal.
        if (!force_wait_is_under(clock, began) || wait->due_at > at.mono)
            continue;
        const struct stamp *eviction = stamps_find(inherited, id_of_workload(cached->workload));
        if (eviction)
            began = MAX(began, MIN(mono_from_wall(eviction->time, at), now));
        wait->refused_at = MAX(began, wait->due_at);
    }
}

// ---- maxNodesPerMinute

static void save_node_limit(struct saved_waits *saved, const struct engine *engine,
                            const struct node_limit *limit, struct moment now)
{
    for (size_t i = 0; i < limit->count; i++) {
        const struct node_slot *slot = &limit->slots[i];
        if (slot->used && slot->at > now.mono - MINUTE)
            stamps_add(&saved->node_slots, slot->node_id, wall_from_mono(slot->at, now));
    }
    for (const struct cached_node *node = engine->nodes; node; node = node->hh.next) {
        for (size_t i = 0; i < node->clocks.count; i++) {
            const struct taint_clock *clock = &node->clocks.items[i];
            if (clock->draining)
                stamps_add(&saved->draining, id_of_taint(node->node->uid, &clock->taint),
                           wall_from_mono(clock->start, now));
        }
    }
}

static bool is_same_time(mono_t a, mono_t b)
{
    return llabs(a - b) <= SAME_TIME_WITHIN;
}

// A standby may have watched the taint appear long before the last leader first saw it.
static bool is_same_taint(const struct taint_clock *clock, mono_t saved_start)
{
    return is_same_time(saved_start, clock->start) ||
           (clock->source == CLOCK_WATCHED && saved_start > clock->start);
}

// A leader that takes over from itself reads its own slots.
static bool is_counted(const struct node_limit *limit, struct node_slot slot)
{
    for (size_t i = 0; i < limit->count; i++) {
        if (limit->slots[i].node_id == slot.node_id && is_same_time(limit->slots[i].at, slot.at))
            return true;
    }
    return false;
}

static void restore_node_limit(const struct saved_waits *saved, struct engine *engine,
                               struct moment now)
{
    struct node_limit *limit = &engine->node_limit;
    struct node_limit fresh = {0};
    for (size_t i = 0; i < saved->node_slots.count; i++) {
        const struct stamp *stamp = &saved->node_slots.items[i];
        struct node_slot slot = {stamp->id, past_time(stamp->time, now), true};
        if (!is_counted(limit, slot))
            *APPEND(fresh.slots, fresh.count) = slot;
    }
    // Another leader has given out slots, and knew nothing of those that this one had yet to use.
    for (struct cached_node *node = fresh.count ? engine->nodes : NULL; node; node = node->hh.next)
        give_back_unused_slot(engine, node);
    for (size_t i = 0; i < fresh.count; i++)
        node_limit_add(limit, fresh.slots[i]);
    node_limit_clear(&fresh);
    for (struct cached_node *node = engine->nodes; node; node = node->hh.next) {
        const struct stamp *slot = stamps_find(&saved->node_slots, id_of_uid(node->node->uid));
        if (slot)
            node->last_slot_at = MAX(node->last_slot_at, past_time(slot->time, now));
        for (size_t i = 0; i < node->clocks.count; i++) {
            struct taint_clock *clock = &node->clocks.items[i];
            const struct stamp *stamp =
                stamps_find(&saved->draining, id_of_taint(node->node->uid, &clock->taint));
            clock->draining |= stamp && is_same_taint(clock, mono_from_wall(stamp->time, now));
        }
    }
}

// ---- The ledger

void engine_visit_clocks(struct engine *engine, clock_visitor *visit, void *context)
{
    for (struct cached_node *node = engine->nodes; node; node = node->hh.next) {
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
    for (const struct cached_node *node = engine->nodes; node; node = node->hh.next) {
        if (node_has_failed(node->node)) {
            saved->written_at = now.wall;
            saved->took_over_at = saved_if_recent(engine->took_over_at, now);
            break;
        }
    }
    saved->regained_at = saved_if_recent(engine->regained_at, now);
    save_force_waits(engine, &saved->force_waits, now);
    save_held_evictions(engine, &saved->force_waits, now);
    writes_save(engine, &saved->removals, now);
    if (engine->policy->max_nodes_per_minute && !engine->policy->dry_run)
        save_node_limit(saved, engine, &engine->node_limit, now);
}

void engine_restore_waits(struct engine *engine, const struct saved_waits *saved, struct moment now)
{
    engine->regained_at = MAX(engine->regained_at, past_time(saved->regained_at, now));
    if (!engine->policy->dry_run)
        restore_node_limit(saved, engine, now);
    engine->inherited_at = now;
    writes_inherit(engine, &saved->removals, now);
    if (engine->sink.leading) { // The ledger was read late, and the other waits have begun anew.
        for (struct cached_workload *each = engine->workloads; each; each = each->hh.next)
            mark_dirty(engine, each, now.mono);
        return;
    }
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
    for (const struct cached_pod *cached = engine->pods; cached; cached = cached->hh.next) {
        if (cached->node && cached->due->cause.deadline != NEVER && !pod_is_leaving(cached) &&
            node_has_failed(cached->node->node))
            return true;
    }
    return false;
}
