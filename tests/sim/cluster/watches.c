// Lists and watches. Each watch keeps its own order, but any can fall far behind the others.
#include "tests/sim/model/model.h"

#include <inttypes.h>

#define BOOKMARK_EVERY MINUTE
#define LONGEST_STALL (170 * SECOND) // longer than evictd lets a watch be idle

static void begin_list(struct request *request, uint64_t version)
{
    request->served_version = version;
    server_reply(request, ACCEPTED, 200, "");
    buffer_printf(&request->reply.body,
                  "{\"metadata\":{\"resourceVersion\":\"%" PRIu64 "\"},\"items\":[", version);
}

static void add_item(struct buffer *list, const char *json)
{
    if (list->data[list->length - 1] != '[')
        buffer_puts(list, ",");
    buffer_puts(list, json);
}

void serve_node_list(struct request *request)
{
    begin_list(request, cluster.version);
    for (int i = 0; i < cluster.node_count; i++) {
        request->nodes[i] = cluster.nodes[i];
        if (cluster.nodes[i]->exists)
            add_item(&request->reply.body, render_node(cluster.nodes[i]));
    }
    buffer_puts(&request->reply.body, "]}");
}

// A cache may be behind, but not behind the version that was asked for.
static uint64_t cache_version(const struct request *request)
{
    if (!request->cached || !fault_strikes())
        return cluster.version;
    mono_t at = sim.now - roll_span(faults.most_lag);
    uint64_t version = cluster.version;
    for (int i = cluster.pod_states; i-- && pod_history[i].at > MAX(at, SIM_START);)
        version = pod_history[i].version - 1;
    return MAX(version, MAX(request->version, cluster.compacted));
}

bool is_selected(const struct request *list, const struct true_pod *pod)
{
    if (list->route == LIST_BUDGET_PODS)
        return is_managed(pod);
    if (list->route == LIST_SIBLINGS)
        return belongs_to(pod, list->namespace, list->owner < 0 ? pod->owner : list->owner,
                          list->owner < 0 ? pod->uid : list->number);
    return list->route == LIST_DETACHED ? pod->record && !list->first_format
                                        : pod->node == list->node;
}

void serve_pod_list(struct request *request)
{
    begin_list(request, cache_version(request));
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = cluster_pod_at(uid, request->served_version);
        if (pod && pod->exists &&
            (request->route == FIND_POD ? pod->slot == request->slot : is_selected(request, pod)))
            add_item(&request->reply.body, render_pod(pod));
    }
    buffer_puts(&request->reply.body, "]}");
}

// Skips what the watch is not to show. Returns when its next event happened, or NEVER.
static mono_t next_event_at(struct request *watch)
{
    for (; watch->route == WATCH_NODES && watch->cursor < cluster.node_states; watch->cursor++) {
        if (node_history[watch->cursor].version > watch->version)
            return node_history[watch->cursor].at;
    }
    for (; watch->route == WATCH_PODS && watch->cursor < cluster.pod_states; watch->cursor++) {
        const struct true_pod *pod = &pod_history[watch->cursor];
        if (pod->version > watch->version && (watch->node < 0 || pod->node == watch->node))
            return pod->at;
    }
    struct ledger_change change = server_last_ledger_change();
    return watch->route == WATCH_LEDGER && change.version > watch->version ? change.at : NEVER;
}

static span_t watch_latency(void)
{
    if (!fault_strikes() || !one_in(40))
        return fault_latency();
    span_t stall = roll_span(LONGEST_STALL);
    model_note_fault(stall);
    return stall;
}

void serve_watch(struct request *request)
{
    server_reply(request, ACCEPTED, 200, "");
    request->expired = request->version && request->version < cluster.compacted;
    request->bookmark_at = sim.now + BOOKMARK_EVERY;
}

static void send_event(struct request *watch, const char *type, const char *object)
{
    AUTO_BUFFER line = {0};
    buffer_printf(&line, "{\"type\":\"%s\",\"object\":%s}\n", type, object);
    network_stream(watch, &line);
}

static void send_version(struct request *watch, const char *type, uint64_t version)
{
    AUTO_FREE char *object =
        xasprintf("{\"metadata\":{\"resourceVersion\":\"%" PRIu64 "\"}}", version);
    send_event(watch, type, object);
}

static void send_change(struct request *watch)
{
    if (watch->route == WATCH_LEDGER) {
        struct ledger_change change = server_last_ledger_change();
        watch->version = change.version;
        send_version(watch, change.exists ? "MODIFIED" : "DELETED", change.version);
    } else if (watch->route == WATCH_NODES) {
        const struct true_node *node = &node_history[watch->cursor++];
        model_note_node_event(watch->replica, node);
        send_event(watch, node->exists ? "MODIFIED" : "DELETED", render_node(node));
    } else {
        const struct true_pod *pod = &pod_history[watch->cursor++];
        model_note_pod_event(watch->replica, pod);
        send_event(watch,
                   !pod->exists    ? "DELETED"
                   : pod->previous ? "MODIFIED"
                                   : "ADDED",
                   render_pod(pod));
    }
}

static void send_bookmark(struct request *watch)
{
    watch->bookmark_at = sim.now + BOOKMARK_EVERY;
    send_version(watch, "BOOKMARK", cluster.version);
}

static void schedule(struct request *watch)
{
    mono_t happened = next_event_at(watch);
    watch->event_on_its_way = happened != NEVER;
    watch->due =
        happened == NEVER ? MIN(watch->bookmark_at, watch->closes_at) : happened + watch_latency();
}

void watch_advance(struct request *watch)
{
    bool breaks = one_in(8) && fault_strikes();
    if (watch->expired || (breaks && one_in(3))) {
        model_note_fault(0);
        send_event(watch, "ERROR", "{\"kind\":\"Status\",\"code\":410}");
        network_fail(watch, "the stream was closed");
    } else if (breaks) {
        network_fail(watch, "the stream was reset");
    } else if (sim.now >= watch->closes_at) {
        model_note_watch_end();
        network_finish(watch);
    } else {
        if (watch->event_on_its_way && next_event_at(watch) != NEVER)
            send_change(watch);
        else if (sim.now >= watch->bookmark_at && next_event_at(watch) == NEVER)
            send_bookmark(watch);
        schedule(watch);
    }
}

// The change is not complete yet, so the watch looks at it afterwards.
void watches_wake(enum route route)
{
    for (struct request *each = network_requests; each; each = each->next) {
        if (each->route == route && each->stage == STREAMING && !each->event_on_its_way)
            each->due = sim.now;
    }
}

void watches_expire(void)
{
    model_note_fault(10 * SECOND); // for which evictd trusts an Eviction that was accepted
    for (struct request *each = network_requests; each; each = each->next) {
        each->expired = true;
        if (each->stage == STREAMING)
            each->due = sim.now;
    }
}
