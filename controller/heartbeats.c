#include "controller/heartbeats.h"

#include "base/log.h"
#include "k8s/decode.h"
#include "k8s/node_calls.h"

#include <utlist.h>

// A connection that works shows it every 5 s.
#define ALIVE_WITHIN (7 * SECOND)

static const struct shape lease_shape[] = {{"metadata", SHAPE({"name"}, {"resourceVersion"})},
                                           {NULL}};

struct heartbeat *heartbeat_of(const struct heartbeats *heartbeats, const char *node)
{
    struct heartbeat *found;
    HASH_FIND_STR(heartbeats->by_node, node, found);
    return found;
}

void heartbeats_note(struct heartbeats *heartbeats, const char *node, uint64_t version,
                     bool created, mono_t now)
{
    struct heartbeat *beat = heartbeat_of(heartbeats, node);
    if (!beat) {
        beat = xcalloc(1, sizeof *beat + strlen(node) + 1);
        *beat = (struct heartbeat){.version = version, .changed_at = now, .marked_at = LONG_AGO};
        stpcpy(beat->node, node);
        HASH_ADD_STR(heartbeats->by_node, node, beat);
        DL_APPEND(heartbeats->oldest_first, beat);
    }
    beat->list_round = heartbeats->leases.lists;
    // A kubelet that has just created its Lease is alive too.
    beat->seen_changing |= created || beat->version != version;
    if (beat->version == version)
        return;
    beat->version = version;
    beat->changed_at = now;
    DL_DELETE(heartbeats->oldest_first, beat);
    DL_APPEND(heartbeats->oldest_first, beat);
}

static void drop(struct heartbeats *heartbeats, struct heartbeat *beat)
{
    DL_DELETE(heartbeats->oldest_first, beat);
    HASH_DEL(heartbeats->by_node, beat);
    free(beat);
}

static bool on_lease(void *context, const json_t *object, const struct event *event)
{
    struct heartbeats *heartbeats = context;
    const char *node = json_text_at(object, "metadata.name");
    struct heartbeat *deleted =
        event && event->type == EVENT_DELETED ? heartbeat_of(heartbeats, node) : NULL;
    heartbeats->events++;
    if (deleted)
        drop(heartbeats, deleted);
    else if (*node)
        heartbeats_note(heartbeats, node, decode_version(object), event && event->added,
                        mono_now());
    return *node;
}

static void on_list(void *context, const struct list_result *result, bool whole)
{
    struct heartbeats *heartbeats = context;
    if (!whole) {
        // Helm changes the policy a moment before the roles.
        if (heartbeats->leases.failures == 5)
            LOG(LEVEL_WARN, result->reply->status == 403 ? "rights missing" : "list failed",
                "error", list_describe(result).text, "detail",
                ("suspectAfter has no effect without get, list and watch on the Leases "
                 "in " NODE_LEASE_NAMESPACE));
        return;
    }
    heartbeats->listed = true;
    struct heartbeat *each, *next;
    DL_FOREACH_SAFE(heartbeats->oldest_first, each, next) {
        if (each->list_round != heartbeats->leases.lists)
            drop(heartbeats, each);
    }
}

mono_t heartbeats_step(struct heartbeats *heartbeats, struct client *client, bool wanted,
                       mono_t now)
{
    if (!wanted && heartbeats->leases.client)
        heartbeats_free(heartbeats);
    if (wanted && !heartbeats->leases.client) {
        heartbeats->leases = (struct reflector){
            client,   LEASE_API, "leases",  NODE_LEASE_NAMESPACE, .shape = lease_shape,
            on_lease, on_list,   heartbeats};
        reflector_start(&heartbeats->leases);
    }
    return reflector_step(&heartbeats->leases, now);
}

bool heartbeats_are_in_doubt(const struct heartbeats *heartbeats, mono_t now)
{
    const struct watch *watch = &heartbeats->leases.watch;
    return !watch_is_open(watch) || watch->running_at < watch->caught_up_at ||
           now - watch_last_alive_at(watch) > ALIVE_WITHIN;
}

void heartbeats_free(struct heartbeats *heartbeats)
{
    reflector_free(&heartbeats->leases);
    while (heartbeats->oldest_first)
        drop(heartbeats, heartbeats->oldest_first);
    *heartbeats = (struct heartbeats){0};
}
