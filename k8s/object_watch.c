#include "k8s/object_watch.h"

static bool on_item(void *context, const json_t *item)
{
    struct object_watch *source = context;
    json_decref(source->listed);
    source->listed = json_deep_copy(item);
    return true;
}

static void on_list_end(void *context, const struct list_result *result)
{
    struct object_watch *source = context;
    AUTO_JSON object = source->listed;
    source->listed = NULL;
    if (!result->ok || result->undecodable) {
        source->list_at = mono_now() + reply_backoff(result->reply, ++source->failures);
        source->on_failure(source->context, result->reply, source->failures);
        return;
    }
    source->failures = 0;
    watch_start(&source->watch, result->version);
    source->on_object(source->context, object);
}

static bool on_event(void *context, const struct event *event)
{
    const struct object_watch *source = context;
    AUTO_JSON object = event_object(event, source->shape);
    if (object)
        source->on_object(source->context, event->type == EVENT_DELETED ? NULL : object);
    return object;
}

static void on_lost(void *context)
{
    struct object_watch *source = context;
    source->list_at = source->watch.retry_at;
}

void object_watch_init(struct object_watch *source)
{
    source->list_at = source->name ? LONG_AGO : NEVER;
    source->listing = (struct listing){source->client, source->shape, on_item, on_list_end, source};
    source->watch = (struct watch){.client = source->client,
                                   .resource = source->resource,
                                   .on_event = on_event,
                                   .on_lost = on_lost,
                                   .context = source,
                                   .api = source->api,
                                   .namespace = source->namespace,
                                   .name = source->name,
                                   .last_alive_at = mono_now()};
}

void object_watch_relist(struct object_watch *source)
{
    // Without a running watch, a list is on its way already.
    if (source->watch.version)
        source->list_at = LONG_AGO;
}

mono_t object_watch_step(struct object_watch *source, mono_t now)
{
    struct watch *watch = &source->watch;
    if (now >= source->list_at) {
        source->list_at = NEVER;
        watch_stop(watch);
        AUTO_FREE char *path = listing_path(watch->api, watch->namespace, watch->resource,
                                            "metadata.name", watch->name);
        listing_start(&source->listing, path);
    }
    mono_t wake = source->name ? watch_step(watch, now) : NEVER;
    return MIN(wake, source->list_at);
}

void object_watch_free(struct object_watch *source)
{
    listing_stop(&source->listing);
    watch_stop(&source->watch);
    json_decref(source->listed);
}
