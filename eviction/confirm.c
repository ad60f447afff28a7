// A watch can be arbitrarily late, so the node is read before a removal. The read does not replace
// the watch, which alone shows a taint going and coming back: it holds once the watch has caught
// up.
// A toleration may have been raised unseen too, so the node's pods must have been listed lately.
#include "eviction/state.h"

#define FRESH_FOR (3 * SECOND)
#define CATCH_UP_WITHIN SECOND
#define SLOW_READ (4 * SECOND)
#define USELESS_READ (20 * SECOND)
#define LIST_AHEAD (400 * MILLISECOND)

static bool watch_is_behind(const struct tracked_node *node)
{
    return node->confirmed && node->confirmed->version > node->node->version;
}

// A list for each retry of a blocked pod would be a steady load, so those lean on the watch longer.
static bool pods_are_known(const struct tracked_pod *tracked, mono_t at)
{
    span_t oldest = tracked->group->turn == tracked ? MINUTE : FRESH_FOR;
    return tracked->node->pods_current && tracked->node->listed_at >= at - oldest;
}

bool confirm_holds(const struct tracked_pod *tracked, mono_t now)
{
    const struct tracked_node *node = tracked->node;
    return node->confirmed && now < node->confirmed_until &&
           pods_are_known(tracked, node->confirmed_from) && !watch_is_behind(node) &&
           node->confirmed_from >= MAX(tracked->due_since, tracked->cause.deadline) &&
           node_find_taint(node->confirmed, &tracked->cause.taint);
}

static void discard(struct tracked_node *node)
{
    node_free(node->confirmed);
    node->confirmed = NULL;
}

static void read_later(struct engine *engine, struct tracked_node *node, span_t retry_after,
                       mono_t now)
{
    discard(node);
    node->read_again_at = now + engine_backoff(engine, ++node->read_failures, retry_after);
}

// Listing just before a deadline keeps the list out of the removal's lateness. When very many come
// due at once it would be stale before their turn, hence the limit. Returns when to call again.
mono_t confirm_prepare(struct engine *engine, const struct tracked_pod *tracked, mono_t now)
{
    struct tracked_node *node = tracked->node;
    mono_t at = time_add(tracked->cause.deadline, -LIST_AHEAD);
    if (now < at || !engine->active)
        return engine->active ? at : NEVER;
    if (now < tracked->cause.deadline && now - MAX(node->listed_at, node->prepared_at) > SECOND &&
        bucket_ready_at(&engine->early_lists, 0, now) <= now) {
        bucket_add(&engine->early_lists, -1, now);
        node->prepared_at = now;
        engine->hooks.follow(engine->hooks.context, node->node->name);
    }
    return NEVER;
}

static void begin_read(struct engine *engine, struct tracked_node *node, bool of_pods, mono_t now,
                       struct action *action)
{
    node->read = xcalloc(1, sizeof *node->read);
    *node->read = (struct read){node, now, of_pods};
    DL_APPEND(engine->reads, node->read);
    *action = (struct action){ACTION_READ_NODE, node->node->name, .ticket = node->read};
}

bool confirm_start(struct engine *engine, const struct tracked_pod *tracked, mono_t now,
                   struct action *action)
{
    struct tracked_node *node = tracked->node;
    if (node->read || watch_is_behind(node) || now < node->read_again_at)
        return false;
    bool of_pods = !pods_are_known(tracked, now);
    begin_read(engine, node, of_pods, now, action);
    if (of_pods)
        engine->hooks.follow(engine->hooks.context, node->node->name);
    return !of_pods;
}

// Pods that don't tolerate a new taint are due from its start, so one read beside their first list
// confirms them all. It is a guess, and so is made only with requests to spare.
bool confirm_eagerly(struct engine *engine, const struct bucket *api, mono_t now,
                     struct action *action)
{
    struct tracked_node *node = engine->just_tainted;
    engine->just_tainted = NULL;
    if (!node || node->read || node->listed || !engine->active || engine->policy->paused ||
        bucket_ready_at(api, 0.9, now) > now)
        return false;
    begin_read(engine, node, false, now, action);
    return true;
}

static void end_read(struct engine *engine, struct read *read)
{
    if (read->node)
        read->node->read = NULL;
    DL_DELETE(engine->reads, read);
    free(read);
}

void confirm_pods_listed(struct engine *engine, struct tracked_node *node, mono_t now)
{
    node->pods_current = true;
    if (node->read && node->read->of_pods)
        end_read(engine, node->read);
    confirm_review(engine, node, now);
}

void confirm_review(struct engine *engine, struct tracked_node *node, mono_t now)
{
    mono_t overdue_at = node->confirmed_until - FRESH_FOR + CATCH_UP_WITHIN;
    if (watch_is_behind(node) && now >= overdue_at) {
        engine->hooks.relist_nodes(engine->hooks.context);
        read_later(engine, node, 0, now);
    }
    mono_t wake = watch_is_behind(node)       ? overdue_at
                  : now < node->read_again_at ? node->read_again_at
                                              : NEVER;
    alarm_set(&engine->node_alarms, &node->alarm, wake);
    while (wake == NEVER && !node->read && node->waiting)
        queue_ready(engine, node->waiting);
}

// Whether a read that is no newer than the watch's view bears it out.
static bool agrees(const struct tracked_node *node, const struct node *read)
{
    bool same = streq(read->uid, node->node->uid);
    for (size_t i = 0; same && read->version <= node->node->version && i < node->clocks.count; i++)
        same = node_find_taint(read, &node->clocks.items[i].taint);
    return same;
}

void engine_node_read(struct engine *engine, void *ticket, struct node *result, bool pods_current,
                      span_t retry_after, mono_t now)
{
    struct read *read = ticket;
    struct tracked_node *node = read->node;
    mono_t began = read->began;
    end_read(engine, read);
    if (!node) {
        node_free(result);
        return;
    }
    // A slow answer may be an old one. But if the server is slow every time, pods must still go.
    bool slow = now - began > SLOW_READ;
    bool stale = now - began > USELESS_READ || (slow && !node->read_was_slow);
    node->read_was_slow = slow;
    if (!result || stale || !agrees(node, result)) {
        if (result && !stale && node->read_failures >= 2)
            engine->hooks.relist_nodes(engine->hooks.context);
        node_free(result);
        read_later(engine, node, retry_after, now);
    } else {
        discard(node);
        labels_free(&result->labels);
        node->confirmed = result;
        node->confirmed_from = began;
        node->confirmed_until = now + FRESH_FOR;
        node->pods_current &= pods_current;
        if (!watch_is_behind(node))
            node->read_failures = 0;
    }
    confirm_review(engine, node, now);
}

void confirm_forget(struct engine *engine, struct tracked_node *node)
{
    if (node->read && node->read->of_pods)
        end_read(engine, node->read);
    if (node->read)
        node->read->node = NULL;
    node->read = NULL;
    node->read_failures = 0;
    node->read_again_at = LONG_AGO;
    if (engine->just_tainted == node)
        engine->just_tainted = NULL;
    heap_remove(&node->alarm.item);
    discard(node);
}
