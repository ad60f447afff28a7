// Stands in for k8s/client.c, and carries each request to the server and back.
#include "tests/sim/model/model.h"

enum { MOST_REQUESTS = 200 };

struct request *network_requests;

static struct replica *replica_of(struct client *client)
{
    return CONTAINER(client, struct replica, client);
}

static void trace_request(const struct request *request, const char *what)
{
    bool routine = request->route == LIVEZ || request->route == REVIEW_ACCESS ||
                   request->route == POST_EVENT || request->route == READ_LEASE ||
                   request->route == WRITE_LEASE;
    if (!sim.trace || (routine && request->answer <= ACCEPTED))
        return;
    if (request->uid > 0)
        trace("evictd-%d: %s of pod %d on node-%d %s", request->replica->index,
              route_names[request->route], request->uid, request->node, what);
    else if (request->node >= 0)
        trace("evictd-%d: %s for node-%d %s", request->replica->index, route_names[request->route],
              request->node, what);
    else
        trace("evictd-%d: %s %s", request->replica->index, route_names[request->route], what);
}

struct request *client_send(struct client *client, const struct call *call)
{
    struct request *request = xcalloc(1, sizeof *request), **end = &network_requests;
    *request = (struct request){.replica = replica_of(client),
                                .call = *call,
                                .reply.began = sim.now,
                                .due = sim.now,
                                .times_out = call->timeout ? sim.now + call->timeout : NEVER,
                                .opened_at = NEVER,
                                .last_alive_at = sim.now};
    request->call.method = call->method ? call->method : "GET";
    route_request(request, call);
    trace_request(request, "is sent");
    model_note_request(request);
    if (one_in(3)) // connecting may be slow too
        request->due += faults.percent ? fault_latency() : 0;
    if (!call->unmetered)
        bucket_add(&client->rate, -1, sim.now);
    client->waiting_since = MIN(client->waiting_since, sim.now);
    int count = 0;
    for (; *end; end = &(*end)->next)
        count++;
    if (count > MOST_REQUESTS)
        violated("rest", "requests pile up");
    return *end = request;
}

// The server drops a request whose client has closed it, unless it has served it already.
void client_cancel(struct request **handle)
{
    struct request *request = *handle;
    *handle = NULL;
    if (!request || request->cancelled || !request->replica->running)
        return;
    request->cancelled = true;
    request->answer = ABORTED;
    trace_request(request, "is aborted");
    model_note_end(request);
}

void client_reconnect(struct client *client)
{
    struct replica *replica = replica_of(client);
    struct request *last = network_requests;
    while (last && last->next)
        last = last->next;
    for (struct request *each = network_requests; each; each = each == last ? NULL : each->next) {
        if (each->replica == replica)
            network_fail(each, "the connection went silent");
    }
    replica->silent = faults.api == API_SILENT;
    client->waiting_since = NEVER;
    model_note_fault(0);
}

bool request_is_open(const struct request *request)
{
    return request && request->opened_at != NEVER;
}

mono_t request_last_alive_at(const struct request *request)
{
    return request->last_alive_at;
}

void network_finish(struct request *request)
{
    static const char *const answers[] = {"",
                                          "is accepted",
                                          "finds nothing",
                                          "is refused",
                                          "is refused for good",
                                          "is throttled",
                                          "is forbidden",
                                          "fails",
                                          "is refused by etcd",
                                          "is lost",
                                          "stays unsent"};
    struct replica *replica = request->replica;
    if (request->cancelled)
        return;
    request->cancelled = true;
    replica->wake = sim.now;
    trace_request(request, answers[request->answer]);
    model_note_end(request);
    if (request->call.on_reply)
        request->call.on_reply(request->call.context, &request->reply);
    if (!request->call.on_chunk)
        health_note_reply(&replica->client.health, call_stores(&request->call), &request->reply,
                          sim.now);
}

void network_fail(struct request *request, const char *why)
{
    server_reply(request, request->reply.unsent ? UNSENT : LOST, 0, "");
    request->reply.failure = why;
    request->reply.retry_after = 0;
    network_finish(request);
}

// The bytes come in two chunks, cut anywhere.
void network_stream(struct request *request, const struct buffer *bytes)
{
    size_t cut = (size_t)roll((int)bytes->length);
    struct slice chunks[] = {{bytes->data, cut}, {bytes->data + cut, bytes->length - cut}};
    request->last_alive_at = request->replica->wake = sim.now;
    request->replica->client.waiting_since = NEVER;
    for (size_t i = !cut; i < COUNT(chunks) && !request->cancelled; i++) {
        if (!request->call.on_chunk(request->call.context, chunks[i]))
            network_fail(request, "the reply is malformed");
    }
}

static void leave(struct request *request)
{
    if (request->call.not_after && sim.now > request->call.not_after) {
        request->reply.unsent = true;
        network_fail(request, "it was too late to send it");
        return;
    }
    model_note_departure(request);
    request->stage = TRAVELLING;
    request->due = sim.now + fault_latency();
}

static void serve(struct request *request)
{
    if (!fault_answer(request))
        server_serve(request);
    request->stage = ANSWERED;
    request->due = sim.now + fault_latency();
    request->cancelled = !request->replica;
}

static void arrive(struct request *request)
{
    span_t held = faults.api == API_UP ? server_admit(request) : 0;
    request->stage = IN_ADMISSION;
    request->due = sim.now + held;
    if (!held)
        serve(request);
}

// All of a replica's requests share one connection, so any reply shows that it is alive.
static void receive(struct request *request)
{
    struct replica *replica = request->replica;
    if (request->reply.status) {
        replica->client.waiting_since = NEVER;
        request->last_alive_at = sim.now;
        for (struct request *each = network_requests; each; each = each->next) {
            if (each->replica == replica && each->stage == STREAMING)
                each->last_alive_at = sim.now;
        }
    }
    if (request->answer != ACCEPTED || !request->call.on_chunk) {
        network_finish(request);
    } else if (is_watch(request->route)) {
        request->stage = STREAMING;
        request->opened_at = replica->wake = sim.now;
        trace_request(request, "is open");
        model_note_watch_open(request);
    } else {
        AUTO_BUFFER body = request->reply.body;
        request->reply.body = (struct buffer){0};
        network_stream(request, &body);
        network_finish(request);
    }
}

// A silent connection stops all but the time-out. A freeze stops what happens in the process.
static mono_t progress_at(const struct request *request)
{
    const struct replica *replica = request->replica;
    if (!replica || request->stage == TRAVELLING || request->stage == IN_ADMISSION)
        return request->due;
    return replica->silent ? NEVER : MAX(request->due, replica->frozen_until);
}

mono_t network_due_at(const struct request *request)
{
    mono_t at = progress_at(request);
    return request->replica ? MIN(at, MAX(request->times_out, request->replica->frozen_until)) : at;
}

void network_advance(struct request *request)
{
    if (progress_at(request) > sim.now)
        network_fail(request, "it timed out");
    else if (request->stage == CONNECTING)
        leave(request);
    else if (request->stage == TRAVELLING)
        arrive(request);
    else if (request->stage == IN_ADMISSION)
        serve(request);
    else if (request->stage == ANSWERED)
        receive(request);
    else
        watch_advance(request);
}

// Also frees the requests that have ended, which nothing points to between two steps.
struct request *network_next(void)
{
    struct request *first = NULL;
    mono_t first_at = NEVER;
    for (struct request **link = &network_requests, *each; (each = *link);) {
        if (each->cancelled) {
            *link = each->next;
            buffer_free(&each->reply.body);
            free(each->content);
            free(each);
            continue;
        }
        mono_t at = network_due_at(each);
        first = at < first_at ? each : first;
        first_at = MIN(first_at, at);
        link = &each->next;
    }
    return first;
}

void network_cut(bool silently)
{
    for (int i = 0; silently && i < deployment.count; i++)
        deployment.replicas[i].silent = true;
    for (struct request *each = network_requests; each && !silently; each = each->next) {
        if (each->stage == STREAMING) {
            server_reply(each, LOST, 0, "");
            each->reply.failure = "the connection was closed";
            each->stage = ANSWERED;
            each->due = sim.now;
        }
    }
}

// A machine that dies closes nothing, so what it has sent is still served.
void network_orphan(const struct replica *replica)
{
    for (struct request *each = network_requests; each; each = each->next) {
        if (each->replica != replica)
            continue;
        each->replica = NULL;
        each->cancelled |= each->stage != TRAVELLING && each->stage != IN_ADMISSION;
    }
}

void network_end(void)
{
    for (struct request *each = network_requests; each; each = each->next)
        each->cancelled = true;
    network_next();
}
