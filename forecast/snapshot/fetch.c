#include "forecast/snapshot/fetch.h"

#include "k8s/listing.h"

#include <stdio.h>
#include <unistd.h>

#define PROGRESS_AFTER (2 * SECOND)

struct fetch {
    const char *resource;
    bool (*add)(struct fetch *fetch, const json_t *item);
    struct snapshot *snapshot;
    enum object_kind kind;
    json_t *items;

    size_t count;
    struct timer progress;
    bool progress_shown;
    enum read_result result;
    struct error *error;
};

static bool on_item(void *context, const json_t *item)
{
    struct fetch *fetch = context;
    fetch->count++;
    return fetch->add(fetch, item);
}

static void on_end(void *context, const struct list_result *result)
{
    struct fetch *fetch = context;
    long status = result->reply->status;
    fetch->result = result->ok && !result->undecodable ? READ_OK
                    : status == 403                    ? READ_FORBIDDEN
                    : status == 404                    ? READ_NOT_FOUND
                                                       : READ_FAILED;
    if (fetch->result != READ_OK)
        fail(fetch->error, "can't list %s: %.900s", fetch->resource, list_describe(result).text);
}

static void show_progress(void *context)
{
    struct fetch *fetch = context;
    bool terminal = isatty(STDERR_FILENO);
    fprintf(stderr, "%sListing %s: %zu so far%s", terminal ? "\r" : "", fetch->resource,
            fetch->count, terminal ? "" : "\n");
    fetch->progress_shown = terminal;
    timer_after(&fetch->progress, terminal ? 200 * MILLISECOND : 5 * SECOND);
}

static enum read_result run(struct fetch *fetch, struct client *client, const struct shape *shape,
                            const char *path)
{
    struct listing listing = {client, shape, on_item, on_end, fetch};
    timer_init(&fetch->progress, show_progress, fetch);
    timer_after(&fetch->progress, PROGRESS_AFTER);
    listing_start(&listing, path);
    while (listing.request)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    timer_stop(&fetch->progress);
    if (fetch->progress_shown)
        fprintf(stderr, "\r%60s\r", "");
    return fetch->result;
}

static bool add_to_snapshot(struct fetch *fetch, const json_t *item)
{
    return snapshot_add(fetch->snapshot, fetch->kind, item);
}

enum read_result snapshot_fetch(struct snapshot *snapshot, struct client *client,
                                enum object_kind kind, const char *path, struct error *error)
{
    struct fetch fetch = {kinds[kind].resource, add_to_snapshot, snapshot, kind, .error = error};
    snapshot->has[kind] = run(&fetch, client, kinds[kind].shape, path) == READ_OK;
    if (kind == KIND_NODE)
        snapshot_sort_nodes(snapshot);
    return fetch.result;
}

enum read_result snapshot_list(struct snapshot *snapshot, struct client *client,
                               enum object_kind kind, const char *namespace, struct error *error)
{
    const struct kind *of = &kinds[kind];
    AUTO_FREE char *api = xasprintf("/api%s%s/v1", *of->group ? "s/" : "", of->group);
    AUTO_FREE char *path =
        listing_path(api, of->namespaced ? namespace : NULL, of->resource, NULL, NULL);
    return snapshot_fetch(snapshot, client, kind, path, error);
}

// RBAC lets a list by name through on a right that is limited to that name.
static enum read_result fetch_ledger_in(struct snapshot *snapshot, struct client *client,
                                        const char *namespace, struct error *error)
{
    AUTO_FREE char *path =
        listing_path("/api/v1", namespace, "configmaps", "metadata.name", LEDGER_NAME);
    return snapshot_fetch(snapshot, client, KIND_LEDGER, path, error);
}

bool snapshot_fetch_ledger(struct snapshot *snapshot, struct client *client, const char *namespace,
                           struct error *error)
{
    enum read_result result = fetch_ledger_in(snapshot, client, namespace, error);
    snapshot->ledger_denied = result == READ_FORBIDDEN;
    const char *own = client->endpoint.config->namespace;
    const char *usual[] = {own ? own : "default", "evictd", "evictd-system", "kube-system"};
    for (size_t i = 0; snapshot->ledger_denied && !namespace && !snapshot->ledger &&
                       result != READ_FAILED && i < COUNT(usual);
         i++)
        result = fetch_ledger_in(snapshot, client, usual[i], error);
    const char *home = json_text_at(snapshot->ledger, "metadata.namespace");
    snapshot->controller_namespace = *home ? home : namespace;
    return result != READ_FAILED ||
           fail_within(error, "the controller's ledger, which holds its policy, was not read");
}

static void on_version(void *release, const struct reply *reply)
{
    AUTO_JSON version = reply_object(reply);
    *(int *)release = release_of(json_text_at(version, "gitVersion"));
}

void snapshot_fetch_release(struct snapshot *snapshot, struct client *client)
{
    int release = -1;
    client_send(client, &(struct call){.path = "/version",
                                       .timeout = 10 * SECOND,
                                       .on_reply = on_version,
                                       .context = &release});
    while (release < 0)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    if (release)
        snapshot->release = release;
}

// An Event of the newer API has only an eventTime.
static const char *time_of(const json_t *event)
{
    const char *last = json_text_at(event, "lastTimestamp"), *at = json_text_at(event, "eventTime");
    return *last ? last : *at ? at : json_text_at(event, "metadata.creationTimestamp");
}

static bool add_event(struct fetch *fetch, const json_t *item)
{
    wall_t time = {0};
    struct time_text text =
        wall_parse(time_of(item), &time) ? wall_format(time, 0) : (struct time_text){""};
    const char *reporter = json_text_at(item, "reportingComponent");
    size_t place = json_array_size(fetch->items);
    while (place &&
           strcmp(json_text_at(json_array_get(fetch->items, place - 1), "time"), text.text) > 0)
        place--;
    return json_array_insert_new(
               fetch->items, place,
               json_pack("{ss ss ss ss ss}", "time", text.text, "type", json_text_at(item, "type"),
                         "reason", json_text_at(item, "reason"), "from",
                         *reporter ? reporter : json_text_at(item, "source.component"), "message",
                         json_text_at(item, "message"))) == 0;
}

json_t *fetch_pod_events(struct client *client, const char *namespace, const char *name,
                         struct error *error)
{
    const struct shape *shape =
        SHAPE({"metadata", SHAPE({"creationTimestamp"})}, {"type"}, {"reason"}, {"message"},
              {"source"}, {"reportingComponent"}, {"lastTimestamp"}, {"eventTime"});
    AUTO_FREE char *wanted = xasprintf("Pod,involvedObject.name=%s", name);
    AUTO_FREE char *path =
        listing_path("/api/v1", namespace, "events", "involvedObject.kind", wanted);
    AUTO_JSON events = json_array();
    struct fetch fetch = {"events", add_event, .items = events, .error = error};
    return run(&fetch, client, shape, path) == READ_OK ? json_incref(events) : NULL;
}
