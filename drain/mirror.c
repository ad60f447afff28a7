#include "drain/mirror.h"

#define POLL (10 * SECOND)

static char *key_of(const json_t *object)
{
    return xasprintf("%s/%s", json_text_at(object, "metadata.namespace"),
                     json_text_at(object, "metadata.name"));
}

static struct mirrored *find(const struct mirror *mirror, const char *key)
{
    struct mirrored *item;
    HASH_FIND_STR(mirror->items, key, item);
    return item;
}

// An object of NULL removes the item.
static void replace(struct mirror *mirror, struct mirrored *item, void *object, bool live)
{
    void *before = item->object;
    item->object = object;
    item->list = mirror->lists;
    mirror->changes++;
    if (mirror->on_change)
        mirror->on_change(mirror->context, before, object, live);
    if (before)
        mirror->kind->free(before);
    if (object)
        return;
    HASH_DEL(mirror->items, item);
    free(item->key);
    free(item);
}

static bool put(struct mirror *mirror, const json_t *json, bool live)
{
    void *object = mirror->kind->decode(json);
    if (!object)
        return false;
    AUTO_FREE char *key = key_of(json);
    struct mirrored *item = find(mirror, key);
    if (!item) {
        item = xcalloc(1, sizeof *item);
        item->key = xstrdup(key);
        HASH_ADD_KEYPTR(hh, mirror->items, item->key, strlen(key), item);
    }
    replace(mirror, item, object, live);
    return true;
}

static bool on_item(void *context, const json_t *item)
{
    return put(context, item, false);
}

static bool on_event(void *context, const struct event *event)
{
    struct mirror *mirror = context;
    AUTO_JSON object = event_object(event, mirror->kind->shape);
    if (event->type == EVENT_CHANGED)
        return put(mirror, object, true);
    AUTO_FREE char *key = key_of(object);
    struct mirrored *item = find(mirror, key);
    if (item)
        replace(mirror, item, NULL, true);
    return object;
}

static void note_trouble(struct mirror *mirror, const char *verb, const struct reply *reply,
                         struct error why)
{
    mirror->denied = reply_denied(reply);
    fail(&mirror->trouble, "can't %s %s: %.900s", verb, mirror->kind->resource, why.text);
}

static void on_list_end(void *context, const struct list_result *result)
{
    struct mirror *mirror = context;
    // An object that can't be read must not pass for one that has gone.
    if (!result->ok || result->undecodable) {
        span_t wait = reply_backoff(result->reply, ++mirror->failures);
        note_trouble(mirror, "list", result->reply, list_describe(result));
        mirror->list_at = mono_now() + (mirror->denied ? POLL : wait);
        return;
    }
    struct mirrored *item, *next;
    HASH_ITER(hh, mirror->items, item, next) {
        if (item->list != mirror->lists)
            replace(mirror, item, NULL, false);
    }
    mirror->listed = true;
    mirror->failures = 0;
    watch_start(&mirror->watch, result->version);
}

static void on_lost(void *context)
{
    struct mirror *mirror = context;
    mirror->list_at = mirror->watch.retry_at;
}

static void on_refused(void *context, const struct reply *reply)
{
    struct mirror *mirror = context;
    note_trouble(mirror, "watch", reply, reply_describe(reply));
    if (mirror->kind->optional && mirror->denied)
        mirror->list_at = MIN(mirror->list_at, mono_now() + POLL);
}

void mirror_start(struct mirror *mirror, struct client *client)
{
    const struct mirror_kind *kind = mirror->kind;
    mirror->listing = (struct listing){client, kind->shape, on_item, on_list_end, mirror};
    mirror->watch = (struct watch){client,
                                   kind->resource,
                                   on_event,
                                   on_lost,
                                   mirror,
                                   .api = kind->api,
                                   .on_refused = on_refused,
                                   .namespace = mirror->namespace,
                                   .name = kind->name};
    mirror->list_at = LONG_AGO;
}

mono_t mirror_step(struct mirror *mirror, mono_t now)
{
    const struct mirror_kind *kind = mirror->kind;
    if (now >= mirror->list_at) {
        AUTO_FREE char *path = listing_path(kind->api, mirror->namespace, kind->resource,
                                            kind->name ? "metadata.name" : NULL, kind->name);
        mirror->list_at = NEVER;
        mirror->lists++;
        watch_stop(&mirror->watch);
        listing_start(&mirror->listing, path);
    }
    if (mirror_is_current(mirror)) {
        *mirror->trouble.text = '\0';
        mirror->denied = false;
    }
    mono_t wake = watch_step(&mirror->watch, now);
    return MIN(wake, mirror->list_at);
}

bool mirror_is_current(const struct mirror *mirror)
{
    return watch_is_open(&mirror->watch);
}

const void *mirror_find(const struct mirror *mirror, const char *namespace, const char *name)
{
    AUTO_FREE char *key = xasprintf("%s/%s", namespace, name);
    const struct mirrored *item = find(mirror, key);
    return item ? item->object : NULL;
}

void mirror_free(struct mirror *mirror)
{
    listing_stop(&mirror->listing);
    watch_stop(&mirror->watch);
    mirror->on_change = NULL;
    struct mirrored *item, *next;
    HASH_ITER(hh, mirror->items, item, next)
        replace(mirror, item, NULL, false);
}
