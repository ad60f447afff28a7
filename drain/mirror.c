#include "drain/mirror.h"

#define POLL (10 * SECOND)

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
    item->list = mirror->source.lists;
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

static bool on_object(void *context, const json_t *json, const struct event *event)
{
    struct mirror *mirror = context;
    AUTO_FREE char *key = xasprintf("%s/%s", json_text_at(json, "metadata.namespace"),
                                    json_text_at(json, "metadata.name"));
    struct mirrored *item = find(mirror, key);
    if (event && event->type != EVENT_CHANGED) {
        if (item)
            replace(mirror, item, NULL, true);
        return json;
    }
    void *object = mirror->kind->decode(json);
    if (!object)
        return false;
    if (!item) {
        item = xcalloc(1, sizeof *item);
        item->key = xstrdup(key);
        HASH_ADD_KEYPTR(hh, mirror->items, item->key, strlen(key), item);
    }
    replace(mirror, item, object, event);
    return true;
}

static void note_trouble(struct mirror *mirror, const char *verb, const struct reply *reply,
                         struct error why)
{
    mirror->denied = reply_denied(reply);
    fail(&mirror->trouble, "can't %s %s: %.900s", verb, mirror->kind->resource, why.text);
}

static void on_list(void *context, const struct list_result *result, bool whole)
{
    struct mirror *mirror = context;
    if (!whole) {
        note_trouble(mirror, "list", result->reply, list_describe(result));
        if (mirror->denied)
            mirror->source.list_at = mono_now() + POLL;
        return;
    }
    struct mirrored *item, *next;
    HASH_ITER(hh, mirror->items, item, next) {
        if (item->list != mirror->source.lists)
            replace(mirror, item, NULL, false);
    }
    mirror->listed = true;
}

static void on_refused(void *context, const struct reply *reply)
{
    struct mirror *mirror = ((struct reflector *)context)->context;
    note_trouble(mirror, "watch", reply, reply_describe(reply));
    if (mirror->kind->optional && mirror->denied)
        reflector_relist(&mirror->source, POLL);
}

void mirror_start(struct mirror *mirror, struct client *client)
{
    const struct mirror_kind *kind = mirror->kind;
    mirror->source = (struct reflector){client,     kind->api,   kind->resource, mirror->namespace,
                                        kind->name, kind->shape, on_object,      on_list,
                                        mirror};
    reflector_start(&mirror->source);
    mirror->source.watch.on_refused = on_refused;
}

mono_t mirror_step(struct mirror *mirror, mono_t now)
{
    if (mirror_is_current(mirror)) {
        *mirror->trouble.text = '\0';
        mirror->denied = false;
    }
    return reflector_step(&mirror->source, now);
}

bool mirror_is_current(const struct mirror *mirror)
{
    return watch_is_open(&mirror->source.watch);
}

const void *mirror_find(const struct mirror *mirror, const char *namespace, const char *name)
{
    AUTO_FREE char *key = xasprintf("%s/%s", namespace, name);
    const struct mirrored *item = find(mirror, key);
    return item ? item->object : NULL;
}

void mirror_free(struct mirror *mirror)
{
    reflector_free(&mirror->source);
    mirror->on_change = NULL;
    struct mirrored *item, *next;
    HASH_ITER(hh, mirror->items, item, next)
        replace(mirror, item, NULL, false);
}
