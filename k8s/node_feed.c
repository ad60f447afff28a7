#include "k8s/node_feed.h"

#include "base/log.h"
#include "k8s/decode.h"

static bool deliver(struct node_feed *feed, const json_t *object, const struct event *event)
{
    struct node *node = decode_node(object);
    if (!node || !node->version || !*node->uid) {
        node_free(node);
        return false;
    }
    feed->hooks.on_node(feed->hooks.context, node, event);
    return true;
}

static bool on_item(void *context, const json_t *item)
{
    return deliver(context, item, NULL);
}

static bool on_event(void *context, const struct event *event)
{
    struct node_feed *feed = context;
    AUTO_JSON object = event_object(event, node_shape);
    if (event->type == EVENT_CHANGED)
        return deliver(feed, object, event);
    const char *name = json_text_at(object, "metadata.name");
    if (*name)
        feed->hooks.on_gone(feed->hooks.context, name);
    return *name;
}

static void on_list_end(void *context, const struct list_result *result)
{
    struct node_feed *feed = context;
    mono_t now = mono_now();
    if (!result->ok) { // an expired continue token too: the list starts over
        feed->list_at = now + reply_backoff(result->reply, ++feed->failures);
        feed->hooks.on_failure(feed->hooks.context, result->reply, feed->failures);
        return;
    }
    feed->listed_at = now;
    feed->failures = result->undecodable ? feed->failures + 1 : 0;
    if (result->undecodable) {
        LOG(LEVEL_WARN, "undecodable node", "error", UNDECODABLE, "detail",
            "its pods are left alone until the next list");
        feed->list_at = now + span_doubled(SECOND, feed->failures, 5 * MINUTE);
    }
    watch_start(&feed->watch, result->version);
    watch_catch_up_from(&feed->watch, result->reply->began);
    feed->hooks.on_list_end(feed->hooks.context);
}

static void on_lost(void *context)
{
    struct node_feed *feed = context;
    feed->list_at = feed->watch.retry_at;
}

void node_feed_init(struct node_feed *feed, struct client *client, struct node_feed_hooks hooks)
{
    *feed = (struct node_feed){
        .hooks = hooks,
        .listing = {client, node_shape, on_item, on_list_end, feed},
        .watch = {client, "nodes", on_event, on_lost, feed, .last_alive_at = mono_now()},
        .list_at = LONG_AGO,
        .listed_at = LONG_AGO};
}

void node_feed_relist(struct node_feed *feed)
{
    // Without a running watch, a list is on its way already.
    if (feed->watch.version)
        feed->list_at = MIN(feed->list_at, feed->listed_at + 2 * SECOND);
}

mono_t node_feed_step(struct node_feed *feed, mono_t now)
{
    if (now >= feed->list_at) {
        feed->list_at = NEVER;
        watch_stop(&feed->watch);
        feed->hooks.on_list_begin(feed->hooks.context);
        listing_start(&feed->listing, "/api/v1/nodes?limit=500");
    }
    mono_t wake = watch_step(&feed->watch, now);
    return MIN(wake, feed->list_at);
}

void node_feed_free(struct node_feed *feed)
{
    listing_stop(&feed->listing);
    watch_stop(&feed->watch);
}
