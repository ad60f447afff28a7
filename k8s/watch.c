#include "k8s/watch.h"

#include "base/log.h"
#include "base/text.h"
#include "k8s/decode.h"

#include <inttypes.h>
#include <stdio.h>

// Every 5 s, a probe shows that its connection is alive. A watch on another connection (after a
// GOAWAY, or on HTTP/1.1) has only its own traffic, so it is opened again when that stops.
#define SILENCE_LIMIT (12 * SECOND)
// A proxy can stall one stream of a live connection. Bookmarks come about once a minute.
#define IDLE_LIMIT (150 * SECOND)
// Longer than the probe's period, so the process was frozen or the watch was down.
#define GAP (7 * SECOND)
// The events of the gap arrive within this time after it.
#define CATCH_UP (5 * SECOND)

// By enum event_type.
static const char *const event_type_names[] = {"MODIFIED", "DELETED", "BOOKMARK", "ERROR", NULL};

bool event_peek(struct slice line, struct event *event)
{
    AUTO_JSON peek =
        skim(line, SHAPE({"type"},
                         {"object", SHAPE({"metadata", SHAPE({"resourceVersion"}, {"namespace"})},
                                          {"spec", SHAPE({"nodeName"})}, {"code"})}));
    const json_t *object = json_at(peek, "object"), *node = json_at(object, "spec.nodeName");
    const char *type = json_text_at(peek, "type");
    *event = (struct event){.version = decode_version(object),
                            .code = (long)json_integer_value(json_at(object, "code")),
                            .added = streq(type, "ADDED"),
                            .line = line};
    snprintf(event->namespace, sizeof event->namespace, "%s",
             json_text_at(object, "metadata.namespace"));
    int index = event->added ? EVENT_CHANGED : text_index(type, event_type_names);
    if (index < 0)
        return false;
    event->type = (enum event_type)index;
    const json_t *spec = json_at(object, "spec");
    if ((spec && !json_is_object(spec)) || (node && !json_is_string(node)) ||
        json_string_length(node) >= sizeof event->node)
        return false;
    if (node)
        memcpy(event->node, json_string_value(node), json_string_length(node));
    return event->version || event->type == EVENT_ERROR;
}

json_t *event_object(const struct event *event, const struct shape *shape)
{
    AUTO_JSON whole = skim(event->line, SHAPE({"object", shape}));
    return json_incref(json_at(whole, "object"));
}

static void note_running(struct watch *watch, mono_t at)
{
    if (at - watch->running_at > GAP) {
        if (watch->running_at >= watch->caught_up_at) // else it is still behind from the last gap
            watch->gap_began = watch->running_at;
        watch->caught_up_at = at + CATCH_UP;
    }
    watch->running_at = MAX(watch->running_at, at);
}

static bool on_line(void *context, struct slice line)
{
    struct watch *watch = context;
    struct event event;
    bool readable = event_peek(line, &event);
    event.lag = watch->running_at < watch->caught_up_at ? mono_now() - watch->gap_began : 0;
    if (readable && event.type == EVENT_ERROR) {
        watch->lost = event.code != 429;
        return false;
    }
    if (!readable || (event.type != EVENT_BOOKMARK && !watch->on_event(watch->context, &event))) {
        LOG(LEVEL_WARN, "undecodable event", "resource", watch->resource, "detail",
            "listing again");
        watch->lost = true;
        return false;
    }
    if (watch->version != ANY_VERSION)
        watch->version = event.version;
    return true;
}

static bool on_chunk(void *context, struct slice chunk)
{
    struct watch *watch = context;
    watch->last_alive_at = mono_now();
    note_running(watch, watch->last_alive_at);
    bool more = !watch->lost && frame_lines(&watch->partial, chunk, on_line, watch);
    watch->lost |= watch->partial.length > OBJECT_LIMIT;
    return more;
}

static void close_stream(struct watch *watch)
{
    watch->last_alive_at = watch_last_alive_at(watch);
    client_cancel(&watch->request);
    buffer_free(&watch->partial);
}

// `reply` is NULL if the watch fell silent.
static void on_end(void *context, const struct reply *reply)
{
    struct watch *watch = context;
    mono_t now = mono_now();
    bool opened = watch_is_open(watch);
    watch->failures = opened && now - watch->opened_at > 2 * SECOND ? 0 : watch->failures + 1;
    watch->retry_at = now + (watch->failures ? reply_backoff(reply, watch->failures) : 0);
    watch->restarts++;
    close_stream(watch);
    watch->lost |= reply && (reply->status == 410 || reply_version_too_large(reply));
    if (reply && !opened && !watch->lost && watch->on_refused)
        watch->on_refused(watch->context, reply);
    else if (reply && !opened && !watch->lost)
        LOG(watch->failures == 2 ? LEVEL_WARN : LEVEL_DEBUG, "watch failed", "resource",
            watch->resource, "error", reply_describe(reply).text);
    if (watch->lost) {
        watch_stop(watch);
        watch->on_lost(watch->context);
    }
}

void watch_start(struct watch *watch, uint64_t version)
{
    watch_stop(watch);
    watch->version = version;
    watch->last_alive_at = watch->running_at = watch->caught_up_at = mono_now();
}

void watch_catch_up_from(struct watch *watch, mono_t list_began)
{
    watch->running_at = watch->caught_up_at = list_began;
    note_running(watch, mono_now());
}

void watch_stop(struct watch *watch)
{
    close_stream(watch);
    watch->version = 0;
    watch->lost = false;
}

void watch_reopen(struct watch *watch, uint64_t version)
{
    close_stream(watch);
    watch->version = version;
}

static mono_t reopen_at(const struct watch *watch)
{
    return MIN(request_last_alive_at(watch->request) + SILENCE_LIMIT,
               MAX(watch->opened_at, watch->last_alive_at) + IDLE_LIMIT);
}

static char *watch_path(const struct watch *watch)
{
    const char *field = watch->name ? "metadata.name" : "spec.nodeName";
    const char *only = watch->name ? watch->name : watch->node;
    AUTO_FREE char *value = url_escape(only ? only : "");
    AUTO_FREE char *filter =
        *value ? xasprintf("&fieldSelector=%s%%3D%s", field, value) : xstrdup("");
    // From version 0, bookmarks ask for a streaming list, which an older etcd refuses.
    bool any = watch->version == ANY_VERSION;
    AUTO_FREE char *query =
        xasprintf("?watch=true%s&resourceVersion=%" PRIu64 "&timeoutSeconds=%" PRId64 "%s",
                  any ? "" : "&allowWatchBookmarks=true", any ? 0 : watch->version,
                  jitter(10 * MINUTE) / SECOND, filter);
    return url_path(watch->api ? watch->api : "/api/v1",
                    is_set(watch->namespace) ? watch->namespace : NULL, watch->resource, NULL,
                    query);
}

mono_t watch_step(struct watch *watch, mono_t now)
{
    note_running(watch, watch_last_alive_at(watch));
    if (watch->request && now >= reopen_at(watch))
        on_end(watch, NULL);
    if (!watch->version)
        return NEVER;
    if (!watch->request && now >= watch->retry_at) {
        AUTO_FREE char *path = watch_path(watch);
        watch->opened_at = now;
        watch->request = client_send(watch->client, &(struct call){.path = path,
                                                                   .timeout = 11 * MINUTE,
                                                                   .unmetered = true,
                                                                   .watch = true,
                                                                   .on_chunk = on_chunk,
                                                                   .on_reply = on_end,
                                                                   .context = watch});
    }
    return watch->request ? reopen_at(watch) : watch->retry_at;
}

bool watch_is_open(const struct watch *watch)
{
    return request_is_open(watch->request);
}

mono_t watch_last_alive_at(const struct watch *watch)
{
    return watch_is_open(watch) ? request_last_alive_at(watch->request) : watch->last_alive_at;
}
