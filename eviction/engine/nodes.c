#include "eviction/engine/nodes.h"

#include "eviction/engine/give_back.h"
#include "eviction/engine/holds.h"
#include "eviction/engine/pods.h"
#include "eviction/engine/review.h"
#include "eviction/engine/transitions.h"

void give_back_unused_slot(struct engine *engine, struct tracked_node *node)
{
    if (node->slot_unused)
        node_limit_give_back(&engine->node_limit, id_of_uid(node->node->uid));
    node->slot_unused = false;
}

static void want_pods(struct engine *engine, struct tracked_node *node, bool wanted, mono_t now)
{
    bool was_wanted = node->knowledge != PODS_IGNORED;
    engine->ledger_revision += wanted || was_wanted;
    if (wanted == was_wanted)
        return;
    store_want_pods(&engine->store, node, wanted);
    while (node->pods)
        drop_pod(engine, node->pods, now);
    if (node->read)
        abort_request(engine, node->read, now);
    give_back_unused_slot(engine, node);
    confirmation_reset(&engine->confirmer, &node->confirmation);
    if (engine->just_tainted == node)
        engine->just_tainted = NULL;
    (wanted ? engine->hooks.follow : engine->hooks.unfollow)(engine->hooks.context,
                                                             node->node->name);
}

void follow_node(struct engine *engine, struct tracked_node *node, mono_t now)
{
    want_pods(engine, node, true, now);
}

// A node without a taint that evicts is watched until evictd has nothing to undo on it.
static bool has_something_to_undo(const struct tracked_node *node)
{
    for (const struct tracked_pod *tracked = node->pods; tracked; tracked = tracked->next) {
        if ((tracked->pod->detachment || tracked->request ||
             pod_was_marked_for_removal(tracked->pod)) &&
            !tracked->pod->terminating)
            return true;
    }
    return node->holds || node->confirmation.listed_at < node->list_after;
}

static bool is_empty(const struct tracked_node *node)
{
    for (const struct tracked_pod *tracked = node->pods; tracked; tracked = tracked->next) {
        if (tracked->cause.verdict == VERDICT_EVICT || tracked->cause.reason == REASON_FINISHING ||
            tracked->pod->terminating)
            return false;
    }
    return true;
}

void review_pods_together(struct engine *engine, struct tracked_node *node, mono_t now)
{
    for (struct tracked_pod *tracked = node->pods; tracked; tracked = tracked->next) {
        if (tracked->may_wait_for_wave)
            alarm_set(&engine->reviews, &tracked->review, now);
    }
    if (node->drain == DRAIN_UNDER_WAY && is_empty(node))
        set_drain(engine, node, DRAIN_DONE);
    if (!node->evicts)
        want_pods(engine, node, has_something_to_undo(node), now);
    bool awaits_list = node->confirmation.listed_at < node->list_after;
    if (awaits_list && now >= node->list_after)
        engine->hooks.follow(engine->hooks.context, node->node->name);
    alarm_set(&engine->node_reviews, &node->review,
              awaits_list && now < node->list_after ? node->list_after : NEVER);
}

void review_node(struct engine *engine, struct tracked_node *node, mono_t now)
{
    bool any_evicts = false;
    for (size_t i = 0; i < node->clocks.count; i++) {
        struct taint_clock *clock = &node->clocks.items[i];
        bool evicts = policy_evicts_for(engine->policy, &clock->taint);
        clock->draining &= evicts;
        any_evicts |= evicts;
    }
    node->evicts = any_evicts;
    want_pods(engine, node, any_evicts || has_something_to_undo(node), now);
    if (!any_evicts && node->drain != DRAIN_NONE)
        set_drain(engine, node, DRAIN_NONE);
    if (node->knowledge != PODS_IGNORED)
        alarm_set(&engine->node_reviews, &node->review, now);
    for (struct tracked_pod *tracked = node->pods; tracked; tracked = tracked->next) {
        if (tracked->request || tracked->moving)
            review_pod(engine, tracked, now);
        else
            alarm_set(&engine->reviews, &tracked->review, now);
    }
    absences_review(&node->absences, node->node, &engine->sink);
}

// Nodes come back one at a time, so the others get the wait after an outage. A new node ends it.
static void note_failed_nodes(struct engine *engine, bool one_is_back, mono_t now)
{
    bool all = all_nodes_have_failed(&engine->store.node_counts);
    if (all == (engine->all_failed_until == NEVER))
        return;
    engine->all_failed_until = all ? NEVER : one_is_back ? now : LONG_AGO;
    for (struct tracked_pod *tracked = engine->store.pods; tracked; tracked = tracked->hh.next)
        alarm_set(&engine->reviews, &tracked->review, now);
}

void drop_node(struct engine *engine, struct tracked_node *node, mono_t now)
{
    if (has_something_to_undo(node))
        search_again(engine, now);
    if (node->holds)
        end_holds(engine, node, now);
    want_pods(engine, node, false, now);
    store_remove_node(&engine->store, node);
    note_failed_nodes(engine, false, now);
}

void engine_drop_node(struct engine *engine, const char *name, mono_t now)
{
    struct tracked_node *node = store_find_node(&engine->store, name);
    if (node)
        drop_node(engine, node, now);
}

static void end_taint(struct engine *engine, struct tracked_node *node,
                      const struct taint_clock *clock, mono_t now)
{
    loops_end(&node->loops, &clock->taint);
    if (clock->replaced || node_find_taint(node->node, &clock->taint) ||
        !policy_evicts_for(engine->policy, &clock->taint))
        return;
    flaps_note_end(&node->flaps, clock->outage_start, now);
    if (engine->sink.leading)
        engine->hooks.on_taint_ended(engine->hooks.context, &clock->taint,
                                     now - clock->outage_start);
}

void engine_put_node(struct engine *engine, struct node *fresh, struct sighting seen,
                     struct moment now)
{
    struct tracked_node *node = store_find_node(&engine->store, fresh->name);
    if (node && !streq(node->node->uid, fresh->uid)) {
        drop_node(engine, node, now.mono);
        node = NULL;
    }
    if (!node)
        node = store_add_node(&engine->store, fresh->name);
    node->list_round = engine->node_list_round;
    struct clocks ended = {0};
    bool had_failed = node->node && node_is_marked_failed(node->node);
    engine->nodes_gone_down += node_is_down(fresh) && !(node->node && node_is_down(node->node));
    bool changed = store_update_node(&engine->store, node, fresh, seen, now, &ended);
    if (!had_failed && node_is_marked_failed(fresh))
        node->failed_at = now.mono;
    note_failed_nodes(engine, had_failed, now.mono);
    for (size_t i = 0; i < ended.count; i++)
        end_taint(engine, node, &ended.items[i], now.mono);
    clocks_free(&ended);
    bool was_ignored = node->knowledge == PODS_IGNORED;
    if (changed || node->holds)
        review_node(engine, node, now.mono);
    // Nearly every pod tolerates a failed node for a while, so there an early read is wasted.
    if (seen.live && was_ignored && node->knowledge != PODS_IGNORED && !node_has_failed(fresh))
        engine->just_tainted = node;
    review_confirmation(engine, node, now.mono);
}

void engine_begin_node_list(struct engine *engine)
{
    engine->node_list_round++;
}

void engine_end_node_list(struct engine *engine, mono_t now)
{
    struct tracked_node *node, *next;
    HASH_ITER(hh, engine->store.nodes, node, next) {
        if (node->list_round != engine->node_list_round)
            drop_node(engine, node, now);
    }
    // A restored etcd ends the node watch, and can bring back a detached pod on any node.
    search_again(engine, now);
}
