#include "k8s/pod_feed.h"

#include "base/log.h"
#include "k8s/decode.h"

#include <uthash.h>

// Few, so that a Lease renewal never sits behind many megabytes on the connection.
enum { LISTS_AT_ONCE = 4 };
// In a drain the next pod soon leaves, and the watch would be widened again.
#define FILTER_AFTER (5 * SECOND)

struct followed {
    struct pod_feed *feed;
    char *name;
    struct heap_item in_wanted;
    mono_t wanted_at, listed_at;
    uint64_t listed_version; // 0 before the first list
    unsigned failures;
    bool listing_now;
    struct listing listing;
    struct pod **pods; // of the running list
    struct pod_change *held;
    size_t pod_count, held_count;
    UT_hash_handle hh;
};

static bool wanted_sooner(const struct heap_item *a, const struct heap_item *b)
{
    return CONTAINER(a, struct followed, in_wanted)->wanted_at <
           CONTAINER(b, struct followed, in_wanted)->wanted_at;
}

static struct followed *find(const struct pod_feed *feed, const char *name)
{
    struct followed *node;
    HASH_FIND_STR(feed->nodes, name, node);
    return node;
}

static void want(struct followed *node, mono_t when)
{
    heap_remove(&node->in_wanted);
    node->wanted_at = when;
    heap_push(&node->feed->wanted, &node->in_wanted);
}

static void end_list(struct followed *node)
{
    node->feed->lists_running -= node->listing_now;
    node->listing_now = false;
    listing_stop(&node->listing);
    while (node->pod_count)
        pod_free(node->pods[--node->pod_count]);
    while (node->held_count)
        pod_free(node->held[--node->held_count].pod);
    free(node->pods);
    free(node->held);
    node->pods = NULL;
    node->held = NULL;
}

// NULL unless it is whole, and on that node. A `node` of NULL is any.
static struct pod *decode_on(const struct followed *node, const json_t *object)
{
    struct pod *pod = decode_pod(object);
    if (pod && pod->version && *pod->uid && *pod->namespace &&
        (!node || streq(pod->node, node->name)))
        return pod;
    pod_free(pod);
    return NULL;
}

// Its pod is NULL if decode_on refuses it.
static struct pod_change decode_change(const struct pod_feed *feed, const struct followed *node,
                                       const struct event *event)
{
    AUTO_JSON object = event_object(event, feed->shape);
    return (struct pod_change){decode_on(node, object), event->added, event->type == EVENT_DELETED,
                               event->lag};
}

static void deliver(struct followed *node, struct pod_change change)
{
    if (change.pod->version > node->listed_version)
        node->feed->hooks.on_pod(node->feed->hooks.context, change);
    else
        pod_free(change.pod);
}

static bool take_node_event(struct followed *node, const struct event *event)
{
    struct pod_feed *feed = node->feed;
    struct pod_change change = decode_change(feed, node, event);
    if (!change.pod)
        return false;
    if (node->listing_now) {
        *APPEND(node->held, node->held_count) = change;
        feed->hooks.on_invalid(feed->hooks.context, node->name);
    } else {
        deliver(node, change);
    }
    return true;
}

static void take_workload_event(struct pod_feed *feed, const struct event *event)
{
    struct pod_change change = decode_change(feed, NULL, event);
    if (change.pod)
        feed->hooks.on_pod(feed->hooks.context, change);
    else
        feed->hooks.on_missed(feed->hooks.context, event->version);
}

static bool on_event(void *context, const struct event *event)
{
    struct pod_feed *feed = context;
    struct followed *node = find(feed, event->node);
    feed->newest = MAX(feed->newest, event->version);
    bool for_node = node && (node->listing_now || node->listed_version) &&
                    event->version > feed->delivered_until;
    if (for_node && !take_node_event(node, event))
        return false;
    // A workload must not miss an event that is held back for its node's list, or that the list
    // has overtaken: a list does not show which pods have gone before it.
    if (for_node && !node->listing_now && event->version > node->listed_version)
        return true;
    // An event that has lost its namespace may be of any.
    if (feed->watches_all &&
        (!*event->namespace || feed->hooks.wants_namespace(feed->hooks.context, event->namespace)))
        take_workload_event(feed, event);
    else
        feed->ignored_events += !for_node;
    return true;
}

static bool on_item(void *context, const json_t *item)
{
    struct followed *node = context;
    struct pod *pod = decode_on(node, item);
    if (pod)
        *APPEND(node->pods, node->pod_count) = pod;
    return pod;
}

void pod_feed_note_failure(struct pod_feed *feed, const struct reply *reply)
{
    // Either this server's cache is behind, or etcd was restored. Only etcd can tell which.
    if (reply_version_too_large(reply)) {
        pod_feed_restart(feed);
        feed->newest = 0;
        feed->uncached_until = mono_now() + MINUTE;
    }
}

static void start_watch(struct pod_feed *feed, uint64_t version)
{
    watch_start(&feed->watch, version);
    feed->all_since = version;
    feed->delivered_until = 0;
}

static void on_list_failure(struct followed *node, const struct reply *reply, mono_t now)
{
    struct pod_feed *feed = node->feed;
    LOG(++feed->failures == 2 ? LEVEL_WARN : LEVEL_DEBUG, "pod list failed", "node", node->name,
        "error", reply_describe(reply).text);
    want(node, now + reply_backoff(reply, ++node->failures));
    if (!reply->status || reply->status == 429 || reply->status == 503)
        feed->pause_until = now + reply_backoff(reply, feed->failures);
    pod_feed_note_failure(feed, reply);
}

static void on_list_end(void *context, const struct list_result *result)
{
    struct followed *node = context;
    struct pod_feed *feed = node->feed;
    mono_t now = mono_now();
    if (!result->ok) {
        end_list(node);
        on_list_failure(node, result->reply, now);
        return;
    }
    if (!feed->watch.version) {
        start_watch(feed, result->version);
        watch_catch_up_from(&feed->watch, result->reply->began);
    }
    feed->failures = 0;
    feed->newest = MAX(feed->newest, result->version);
    feed->never_listed -= !node->listed_version;
    node->listed_version = result->version;
    node->listed_at = now;
    feed->hooks.on_list(feed->hooks.context, node->name,
                        (struct pod_list){node->pods, node->pod_count, result->version},
                        now - result->reply->began);
    for (size_t i = 0; i < node->held_count; i++)
        deliver(node, node->held[i]);
    node->pod_count = node->held_count = 0;
    end_list(node);
    node->failures = result->undecodable ? node->failures + 1 : 0;
    if (result->undecodable) {
        LOG(LEVEL_WARN, "undecodable pod", "node", node->name, "error", UNDECODABLE, "detail",
            "it is left alone until the next list");
        want(node, now + span_doubled(SECOND, node->failures, 5 * MINUTE));
    }
}

static void on_lost(void *context)
{
    struct pod_feed *feed = context;
    pod_feed_restart(feed);
    feed->pause_until = MAX(feed->pause_until, feed->watch.retry_at);
}

void pod_feed_init(struct pod_feed *feed, struct client *client, struct pod_feed_hooks hooks)
{
    *feed = (struct pod_feed){.client = client,
                              .hooks = hooks,
                              .shape = pod_shape,
                              .filter_at = NEVER,
                              .watch = {client, "pods", on_event, on_lost, feed},
                              .wanted.before = wanted_sooner};
}

void pod_feed_follow(struct pod_feed *feed, const char *name)
{
    struct followed *node = find(feed, name);
    mono_t now = mono_now();
    if (!node) {
        if (!feed->nodes && !feed->watches_all)
            feed->watch.last_alive_at = now;
        node = xcalloc(1, sizeof *node);
        *node = (struct followed){.feed = feed,
                                  .name = xstrdup(name),
                                  .listed_at = LONG_AGO,
                                  .listing = {feed->client, pod_shape, on_item, on_list_end, node}};
        HASH_ADD_STR(feed->nodes, name, node);
        feed->never_listed++;
    }
    if (!node->listing_now && (!node->in_wanted.heap || node->wanted_at > now + 5 * SECOND))
        want(node, now);
    if (feed->watch.node && !feed->watches_all && !streq(feed->watch.node, name)) {
        replace_string(&feed->watch.node, NULL);
        pod_feed_restart(feed);
    }
}

static void stop_if_unused(struct pod_feed *feed)
{
    if (feed->nodes || feed->watches_all)
        return;
    watch_stop(&feed->watch);
    replace_string(&feed->watch.node, NULL);
    feed->widen_from = 0;
}

void pod_feed_unfollow(struct pod_feed *feed, const char *name)
{
    struct followed *node = find(feed, name);
    if (!node)
        return;
    end_list(node);
    heap_remove(&node->in_wanted);
    feed->never_listed -= !node->listed_version;
    HASH_DEL(feed->nodes, node);
    free(node->name);
    free(node);
    stop_if_unused(feed);
}

void pod_feed_watch_all(struct pod_feed *feed, bool all)
{
    feed->watches_all = all;
    feed->filter_at = all ? NEVER : mono_now() + FILTER_AFTER;
    // The one node's pods are known up to here, and no other pod's events before it are needed.
    if (all && feed->watch.node && !feed->widen_from)
        feed->widen_from = feed->all_since = MAX(MAX(feed->newest, feed->watch.version), 1);
}

bool pod_feed_watch_from(struct pod_feed *feed, uint64_t version)
{
    if (!feed->watch.version && !feed->nodes) {
        start_watch(feed, version);
        feed->newest = MAX(feed->newest, version);
    }
    return feed->watch.version && version >= feed->all_since;
}

void pod_feed_restart(struct pod_feed *feed)
{
    watch_stop(&feed->watch);
    feed->hooks.on_restart(feed->hooks.context);
    mono_t now = mono_now();
    for (struct followed *node = feed->nodes; node; node = node->hh.next) {
        end_list(node);
        if (!node->in_wanted.heap)
            want(node, now);
    }
}

void pod_feed_free(struct pod_feed *feed)
{
    while (feed->nodes)
        pod_feed_unfollow(feed, feed->nodes->name);
    feed->watches_all = false;
    stop_if_unused(feed);
    heap_free(&feed->wanted);
}

bool pod_feed_is_current(const struct pod_feed *feed, const char *name, mono_t since)
{
    const struct followed *node = find(feed, name);
    if (!node)
        return false;
    // A read that follows its list may have had to wait for the rate limit.
    double rate = feed->client->rate.rate;
    if (node->listed_at >= since - 100 * MILLISECOND - (rate > 0 ? (span_t)(3 * SECOND / rate) : 0))
        return true;
    // A watch that was opened again may still be catching up, so only an unbroken one counts.
    return !node->in_wanted.heap && !node->listing_now && watch_is_open(&feed->watch) &&
           watch_last_alive_at(&feed->watch) >= since &&
           node->listed_at >= feed->watch.opened_at - SECOND;
}

static void widen(struct pod_feed *feed)
{
    replace_string(&feed->watch.node, NULL);
    if (feed->watch.version) {
        feed->delivered_until = feed->watch.version;
        watch_reopen(&feed->watch, feed->widen_from);
    }
    feed->widen_from = 0;
}

mono_t pod_feed_step(struct pod_feed *feed, mono_t now)
{
    // Both may have been asked for from inside the watch's own callback.
    stop_if_unused(feed);
    if (feed->widen_from)
        widen(feed);
    if (now >= feed->filter_at) {
        feed->filter_at = NEVER;
        if (HASH_COUNT(feed->nodes) == 1 && !feed->watch.node)
            watch_reopen(&feed->watch, feed->watch.version);
    }
    // One tainted node is the common case, and then the server can do the filtering.
    if (HASH_COUNT(feed->nodes) == 1 && !feed->watches_all && !feed->watch.node &&
        feed->watch.version && !feed->watch.request)
        feed->watch.node = xstrdup(feed->nodes->name);
    mono_t wake = watch_step(&feed->watch, now);
    return MIN(wake, feed->filter_at);
}

mono_t pod_feed_next_list_at(const struct pod_feed *feed)
{
    // The first list runs alone: the watch starts from its version, and no later list is older.
    const struct heap_item *top = heap_top(&feed->wanted);
    if (!top || feed->lists_running >= (feed->watch.version ? LISTS_AT_ONCE : 1U))
        return NEVER;
    return MAX(CONTAINER(top, struct followed, in_wanted)->wanted_at, feed->pause_until);
}

void pod_feed_start_list(struct pod_feed *feed)
{
    struct followed *node = CONTAINER(heap_top(&feed->wanted), struct followed, in_wanted);
    heap_remove(&node->in_wanted);
    node->listing_now = true;
    feed->lists_running++;
    bool cached = mono_now() >= feed->uncached_until && !(feed->uncached_until && !feed->newest);
    AUTO_FREE char *path = cached
                               ? listing_pods_path(NULL, node->name, feed->newest)
                               : listing_path("/api/v1", NULL, "pods", "spec.nodeName", node->name);
    node->listing.shape = feed->shape;
    listing_start(&node->listing, path);
}
