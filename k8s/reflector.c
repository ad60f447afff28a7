#include "k8s/reflector.h"

static bool deliver(const struct reflector *reflector, const json_t *object,
                    const struct event *event)
{
    if (reflector->on_object)
        return reflector->on_object(reflector->context, object, event);
    if (object)
        reflector->on_only_object(reflector->context,
                                  event && event->type == EVENT_DELETED ? NULL : object);
    return object;
}

static bool on_item(void *context, const json_t *item)
{
    struct reflector *reflector = context;
    reflector->found = true;
    return deliver(reflector, item, NULL);
}

static bool on_event(void *context, const struct event *event)
{
    const struct reflector *reflector = context;
    AUTO_JSON object = event_object(event, reflector->shape);
    return deliver(reflector, object, event);
}

static void on_list_end(void *context, const struct list_result *result)
{
    struct reflector *reflector = context;
    mono_t now = mono_now();
    bool whole = result->ok && (!result->undecodable || reflector->skips_undecodable);
    reflector->failures = result->ok && !result->undecodable ? 0 : reflector->failures + 1;
    if (!whole) // Also after an expired continue token, the list starts over.
        reflector->list_at = now + reply_backoff(result->reply, reflector->failures);
    else if (result->undecodable)
        reflector->list_at = now + span_doubled(SECOND, reflector->failures, 5 * MINUTE);
    if (whole) {
        reflector->listed_at = now;
        watch_start(&reflector->watch, result->version);
        watch_catch_up_from(&reflector->watch, result->reply->began);
    }
    if (whole && !reflector->found && reflector->on_only_object)
        reflector->on_only_object(reflector->context, NULL);
    reflector->on_list(reflector->context, result, whole);
}

static void on_lost(void *context)
{
    struct reflector *reflector = context;
    reflector->list_at = reflector->watch.retry_at;
}

void reflector_start(struct reflector *reflector)
{
    reflector->list_at = reflector->listed_at = LONG_AGO;
    reflector->listing =
        (struct listing){reflector->client, reflector->shape, on_item, on_list_end, reflector};
    reflector->watch = (struct watch){reflector->client,
                                      reflector->resource,
                                      on_event,
                                      on_lost,
                                      reflector,
                                      reflector->api,
                                      .namespace = reflector->namespace,
                                      .name = reflector->name,
                                      .last_alive_at = mono_now()};
}

void reflector_relist(struct reflector *reflector, span_t apart)
{
    // Without a running watch, a list is on its way already.
    if (reflector->watch.version)
        reflector->list_at = MIN(reflector->list_at, reflector->listed_at + apart);
}

mono_t reflector_step(struct reflector *reflector, mono_t now)
{
    if (!reflector->listing.client)
        return NEVER;
    if (now >= reflector->list_at) {
        AUTO_FREE char *path =
            listing_path(reflector->api, reflector->namespace, reflector->resource,
                         reflector->name ? "metadata.name" : NULL, reflector->name);
        reflector->list_at = NEVER;
        reflector->lists++;
        reflector->found = false;
        watch_stop(&reflector->watch);
        listing_start(&reflector->listing, path);
    }
    mono_t wake = watch_step(&reflector->watch, now);
    return MIN(wake, reflector->list_at);
}

void reflector_free(struct reflector *reflector)
{
    listing_stop(&reflector->listing);
    watch_stop(&reflector->watch);
}
