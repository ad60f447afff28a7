#include "k8s/version_watch.h"

static bool on_event(void *context, const struct event *event)
{
    struct version_watch *source = context;
    source->seen = event->type == EVENT_DELETED ? 0 : event->version;
    source->restarts_then = source->watch.restarts;
    return true;
}

static void on_lost(void *context)
{
    version_watch_start(context);
}

static void on_refused(void *context, const struct reply *reply)
{
    if (reply->status == 403)
        version_watch_stop(context);
}

void version_watch_init(struct version_watch *source, struct client *client, const char *resource,
                        const char *namespace, const char *name)
{
    *source =
        (struct version_watch){{client, resource, on_event, on_lost, source,
                                .on_refused = on_refused, .namespace = namespace, .name = name}};
}

void version_watch_start(struct version_watch *source)
{
    // After a restore of etcd, a watch that resumed would not show the older object.
    watch_start(&source->watch, ANY_VERSION);
}

void version_watch_stop(struct version_watch *source)
{
    source->seen = 0;
    watch_stop(&source->watch);
}

bool version_watch_shows(const struct version_watch *source, uint64_t version, mono_t since)
{
    return source->seen && source->seen == version &&
           source->restarts_then == source->watch.restarts &&
           watch_last_alive_at(&source->watch) > since;
}
