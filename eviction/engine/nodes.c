#include "eviction/engine/nodes.h"

#include "eviction/engine/holds.h"
#include "eviction/engine/removals.h"
#include "eviction/engine/search.h"
#include "eviction/engine/webhook.h"
#include "eviction/engine/writes.h"

// More than can come and go while a node is watched.
#define PODS_OF_ONE_WATCH (UINT64_C(1) << 32)

void give_back_unused_slot(struct engine *engine, struct cached_node *node)
{
    if (node->slot_unused)
        node_limit_give_back(&engine->node_limit, id_of_uid(node->node->uid));
    node->slot_unused = false;
}

void watch_node(struct engine *engine, struct cached_node *node, bool wanted, mono_t now)
{
    bool was_wanted = node->knowledge != PODS_IGNORED;
    engine->ledger_revision += wanted || was_wanted;
    if (wanted == was_wanted)
        return;
    engine->unlisted_nodes += wanted;
    engine->unlisted_nodes -= node->knowledge == PODS_WANTED;
    node->knowledge = wanted ? PODS_WANTED : PODS_IGNORED;
    // Pods of one rank go node by node, so that one read serves many of them.
    node->sequence = engine->sequence += PODS_OF_ONE_WATCH;
    node->listed_version = 0;
    while (node->pods) {
        mark_changed(engine, node->pods, now);
        leave_node(engine, node->pods, now);
    }
    if (node->confirmation.request == CONFIRM_READ_NODE)
        engine->hooks.abort_request(engine->hooks.context, node);
    give_back_unused_slot(engine, node);
    confirmation_reset(&engine->confirmer, &node->confirmation);
    if (engine->just_tainted == node)
        engine->just_tainted = NULL;
    (wanted ? engine->hooks.watch_node : engine->hooks.unwatch_node)(engine->hooks.context,
                                                                     node->node->name);
}

// A node without a taint that evicts is watched until evictd has nothing to undo on it.
static bool has_something_to_undo(const struct cached_node *node)
{
    for (const struct cached_pod *each = node->pods; each; each = each->next_on_node) {
        if (!pod_is_leaving(each) &&
            (each->pod->detachment || each->pod->annotated || write_in_flight(each, true) ||
             is_going_back(each->due) || pod_has_disruption_condition(each->pod)))
            return true;
    }
    return node->held_evictions || node->confirmation.listed_at < node->list_after;
}

bool node_is_empty(const struct cached_node *node)
{
    for (const struct cached_pod *each = node->pods; each; each = each->next_on_node) {
        const struct cause *cause = &each->due->cause;
        if (cause->deadline != NEVER || cause->reason == REASON_FINISHING || pod_is_leaving(each))
            return false;
    }
    return true;
}

// Nobody takes that taint off again, and so the node stays empty.
static void note_fenced_node(const struct engine *engine, struct cached_node *node)
{
    const struct taint taint = {taint_keys[TAINT_OUT_OF_SERVICE], "", EFFECT_NO_EXECUTE};
    bool fenced =
        engine->sink.leading && node_is_out_of_service(node->node) && !node->node->unready;
    if (fenced && !node->said_fenced)
        engine->sink.on_node(engine->sink.context,
                             &(struct node_notice){node->node, &taint, DRAIN_OUTLASTED});
    node->said_fenced = fenced;
}

void reconcile_node(struct engine *engine, struct cached_node *node, mono_t now)
{
    for (struct cached_pod *each = node->pods; each; each = each->next_on_node) {
        if (each->due->may_wait_for_wave)
            mark_changed(engine, each, now);
    }
    if (node->drain == DRAIN_UNDER_WAY && node_is_empty(node))
        set_drain(engine, node, DRAIN_DONE);
    note_fenced_node(engine, node);
    if (!node->evicts && !node->failing)
        watch_node(engine, node, has_something_to_undo(node), now);
    bool awaits_list = node->confirmation.listed_at < node->list_after;
    if (awaits_list && now >= node->list_after)
        engine->hooks.watch_node(engine->hooks.context, node->node->name);
    alarm_set(&engine->dirty_nodes, &node->reconcile,
              awaits_list && now < node->list_after ? node->list_after : NEVER);
}

void mark_pods_changed(struct engine *engine, struct cached_node *node, mono_t now)
{
    node->evicts = false;
    for (size_t i = 0; i < node->clocks.count; i++) {
        struct taint_clock *clock = &node->clocks.items[i];
        bool evicts = policy_evicts_for(engine->policy, &clock->taint);
        clock->draining &= evicts || taint_foretells_failure(&clock->taint, &(struct taint){0});
        node->evicts |= evicts;
    }
    node->failing = !node->joining && node_has_early_failure_taint(node->node);
    node->said_fenced &= node_is_out_of_service(node->node);
    watch_node(engine, node, node->evicts || node->failing || has_something_to_undo(node), now);
    if (!node->evicts && node->drain != DRAIN_NONE)
        set_drain(engine, node, DRAIN_NONE);
    if (node->knowledge != PODS_IGNORED)
        mark_node_dirty(engine, node, now);
    for (struct cached_pod *each = node->pods; each; each = each->next_on_node) {
        mark_changed(engine, each, now);
        // A request that has lost its cause is aborted before anything else is done.
        if (write_in_flight(each, true))
            alarm_set(&engine->dirty_workloads, &each->workload->reconcile, LONG_AGO);
    }
    absences_update(&node->absences, node->node, &engine->sink);
}

void step_confirmation(struct engine *engine, struct cached_node *node, mono_t now)
{
    struct confirmation *confirmation = &node->confirmation;
    struct confirmation_step step =
        confirmation_step(&engine->confirmer, confirmation, node->node, now);
    if (step.relist_nodes)
        engine->hooks.relist_nodes(engine->hooks.context);
    for (struct cached_pod *each = node->pods; each && step.ended && confirmation->waiting;
         each = each->next_on_node) {
        if (each->due->removal.state == REMOVAL_CONFIRMING)
            step_on(engine, each, ON_CONFIRMATION_ENDED, now);
    }
}

// ---- The node feed

// Nodes come back one at a time, so the others get the wait after an outage. A new node ends it.
static void note_failed_nodes(struct engine *engine, bool one_is_back, mono_t now)
{
    bool all = all_nodes_have_failed(&engine->node_counts);
    if (all == (engine->all_failed_until == NEVER))
        return;
    engine->all_failed_until = all ? NEVER : one_is_back ? now : LONG_AGO;
    for (struct cached_pod *each = engine->pods; each; each = each->hh.next)
        mark_changed(engine, each, now);
}

void drop_node(struct engine *engine, struct cached_node *node, mono_t now)
{
    if (has_something_to_undo(node))
        search_again(engine, now);
    if (node->held_evictions)
        end_held_evictions(engine, node, now);
    watch_node(engine, node, false, now);
    HASH_DEL(engine->nodes, node);
    node_counts_add(&engine->node_counts, node->node, -1);
    alarm_clear(&node->reconcile);
    forget_holds(node);
    taint_free(&node->drain_taint);
    loops_end(&node->loops, NULL);
    absences_free(&node->absences);
    clocks_free(&node->clocks);
    node_free(node->node);
    free(node);
    note_failed_nodes(engine, false, now);
}

void engine_drop_node(struct engine *engine, const char *name, mono_t now)
{
    struct cached_node *node = cache_find_node(engine, name);
    if (node)
        drop_node(engine, node, now);
}

static void end_taint(struct engine *engine, struct cached_node *node,
                      const struct taint_clock *clock, mono_t now)
{
    loops_end(&node->loops, &clock->taint);
    bool evicts = policy_evicts_for(engine->policy, &clock->taint);
    if (clock->replaced || node_find_taint(node->node, &clock->taint) ||
        (!evicts && !taint_foretells_failure(&clock->taint, &(struct taint){0})))
        return;
    flaps_note_end(&node->flaps, clock->outage_start, now);
    if (engine->sink.leading && evicts)
        engine->sink.on_taint_ended(engine->sink.context, &clock->taint, now - clock->outage_start);
}

// Whether rules and floors see the same in both. Their strings are interned.
static bool look_the_same(const struct node *a, const struct node *b)
{
    bool same = a->unready == b->unready && a->labels.count == b->labels.count &&
                (a->drain && b->drain ? a->drain->count == b->drain->count : a->drain == b->drain);
    for (size_t i = 0; same && i < a->labels.count; i++)
        same = a->labels.items[i].key == b->labels.items[i].key &&
               a->labels.items[i].value == b->labels.items[i].value;
    for (size_t i = 0; same && a->drain && i < a->drain->count; i++)
        same = a->drain->items[i].name == b->drain->items[i].name &&
               a->drain->items[i].floor == b->drain->items[i].floor;
    return same;
}

void engine_put_node(struct engine *engine, struct node *fresh, struct sighting seen,
                     struct moment now)
{
    struct cached_node *node = cache_find_node(engine, fresh->name);
    if (node && !streq(node->node->uid, fresh->uid)) {
        drop_node(engine, node, now.mono);
        node = NULL;
    }
    bool changed = !node || !look_the_same(node->node, fresh);
    bool unmarked = node && node->node->cordoned && !fresh->cordoned;
    bool had_failed = node && node_is_marked_failed(node->node);
    engine->nodes_gone_down += node_is_down(fresh) && !(node && node_is_down(node->node));
    if (node) {
        node_counts_add(&engine->node_counts, node->node, -1);
        node_free(node->node);
    } else {
        node = xcalloc(1, sizeof *node);
        node->last_slot_at = node->waves_began_at = LONG_AGO;
        node->last_held_at = LONG_AGO;
        node->joining = seen.live;
        // The key is interned, so it outlives each version of the node.
        HASH_ADD_KEYPTR(hh, engine->nodes, fresh->name, (unsigned)strlen(fresh->name), node);
    }
    node->node = fresh;
    node->joining &= node_has_early_failure_taint(fresh) && !node_is_marked_failed(fresh) &&
                     !node_is_suspect(fresh);
    node->in_list |= !seen.live;
    node_counts_add(&engine->node_counts, fresh, 1);
    struct clocks ended = {0};
    changed |= clocks_update(&node->clocks, fresh, seen, now, &ended);
    if (!had_failed && node_is_marked_failed(fresh))
        node->failed_at = now.mono;
    note_failed_nodes(engine, had_failed, now.mono);
    for (size_t i = 0; i < ended.count; i++) {
        end_taint(engine, node, &ended.items[i], now.mono);
        unmarked |= !node_find_taint(fresh, &ended.items[i].taint) &&
                    !taint_foretells_failure(&ended.items[i].taint, &(struct taint){0});
    }
    if (unmarked)
        forget_holds(node);
    clocks_free(&ended);
    bool was_ignored = node->knowledge == PODS_IGNORED;
    if (changed || node->held_evictions)
        mark_pods_changed(engine, node, now.mono);
    // Nearly every pod tolerates a failed node for a while, so there an early read is wasted.
    if (seen.live && was_ignored && node->evicts && !node_has_failed(fresh))
        engine->just_tainted = node;
    step_confirmation(engine, node, now.mono);
}

void engine_end_node_list(struct engine *engine, bool whole, mono_t now)
{
    struct cached_node *node, *next;
    HASH_ITER(hh, engine->nodes, node, next) {
        if (whole && !node->in_list)
            drop_node(engine, node, now);
        else
            node->in_list = false;
    }
    // A restored etcd ends the node watch, and can bring back a detached pod on any node.
    if (whole)
        search_again(engine, now);
}
