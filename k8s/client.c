#include "k8s/client.h"

#include "base/log.h"
#include "k8s/retry.h"

#include <stdio.h>
#include <utlist.h>

struct request {
    struct client *client;
    struct call call;
    char *path;
    struct buffer payload;
    CURL *easy; // NULL until it is started
    struct curl_slist *headers;
    struct reply reply;
    long status, local_port;
    mono_t last_alive_at;
    mono_t give_up_at;  // by --request-timeout, from the first try; else NEVER
    struct timer pause; // runs between tries
    unsigned retries;
    bool cancelled;
    char detail[CURL_ERROR_SIZE];
    struct request *prev, *next;
};

static void end_try(struct request *request)
{
    if (request->easy) {
        curl_multi_remove_handle(request->client->transport.multi, request->easy);
        curl_easy_cleanup(request->easy);
    }
    curl_slist_free_all(request->headers);
    buffer_free(&request->reply.body);
    request->easy = NULL;
    request->headers = NULL;
    request->status = 0;
}

static void destroy(struct request *request)
{
    DL_DELETE(request->client->requests, request);
    end_try(request);
    timer_stop(&request->pause);
    buffer_free(&request->payload);
    free(request->path);
    free(request);
}

static void count(struct client *client, const char *method, long status)
{
    for (size_t i = 0; i < client->count_count; i++) {
        if (client->counts[i].status == status && streq(client->counts[i].method, method)) {
            client->counts[i].count++;
            return;
        }
    }
    *APPEND(client->counts, client->count_count) = (struct request_count){method, status, 1};
}

static void log_request(const struct request *request)
{
    if (!log_wants(LEVEL_DEBUG))
        return;
    char status[24];
    snprintf(status, sizeof status, "%ld", request->status);
    LOG(LEVEL_DEBUG, "request", "method", request->call.method, "path", request->path, "code",
        status, "took", span_format(mono_now() - request->reply.began).text, "error",
        request->reply.failure);
}

// `failure` is NULL if the whole reply arrived.
static void finish(struct request *request, const char *failure, bool misconfigured)
{
    request->reply.status = failure ? 0 : request->status;
    request->reply.failure = failure;
    request->reply.misconfigured = misconfigured;
    if (!request->cancelled) {
        request->cancelled = true;
        if (!request->status)
            count(request->client, request->call.method, 0);
        log_request(request);
        if (request->call.on_reply)
            request->call.on_reply(request->call.context, &request->reply);
        if (!request->call.on_chunk)
            health_note_reply(&request->client->health, call_stores(&request->call),
                              &request->reply, mono_now());
    }
    destroy(request);
}

static void note_date(struct client *client, CURL *easy, mono_t now)
{
    struct curl_header *header;
    if (curl_easy_header(easy, "Date", 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return;
    time_t seconds = curl_getdate(header->value, NULL);
    if (seconds <= 0)
        return;
    client->date = (wall_t){(int64_t)seconds * 1000};
    client->date_at = now;
}

static void note_reply(struct request *request, mono_t now)
{
    struct client *client = request->client;
    curl_easy_getinfo(request->easy, CURLINFO_LOCAL_PORT, &request->local_port);
    request->reply.retry_after = retry_after(request->easy);
    note_date(client, request->easy, now);
    count(client, request->call.method, request->status);
    // The local port tells connections apart: after a GOAWAY, a watch stays on the old one.
    struct request *other;
    DL_FOREACH(client->requests, other) {
        if (other->local_port == request->local_port)
            other->last_alive_at = now;
    }
    if (request->status == 401)
        credentials_invalidate(&client->credentials);
}

static void note_traffic(struct client *client, size_t length)
{
    client->waiting_since = NEVER;
    client->transport.received += length;
}

static size_t on_header(char *line, size_t one, size_t length, void *context)
{
    struct request *request = context;
    note_traffic(request->client, length);
    if (length <= 2 && (*line == '\r' || *line == '\n') && request->status < 200) {
        curl_easy_getinfo(request->easy, CURLINFO_RESPONSE_CODE, &request->status);
        if (request->status >= 200)
            note_reply(request, mono_now());
    }
    return one * length;
}

static size_t on_body(char *bytes, size_t one, size_t length, void *context)
{
    struct request *request = context;
    note_traffic(request->client, length);
    request->last_alive_at = mono_now();
    bool more = true;
    if (request->cancelled)
        return one * length;
    if (request->call.on_chunk && request->status / 100 == 2)
        more = request->call.on_chunk(request->call.context, (struct slice){bytes, length});
    else if ((more = request->reply.body.length <= OBJECT_LIMIT))
        buffer_add(&request->reply.body, bytes, length);
    return more ? length : CURL_WRITEFUNC_ERROR;
}

// Runs once a connection is ready, and again if libcurl repeats the request on another.
static int before_sending(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)remote_port, (void)local_port;
    const struct request *request = context;
    snprintf(request->client->local_ip, sizeof request->client->local_ip, "%s", local);
    bool late = request->call.not_after && mono_now() > request->call.not_after;
    return late || request->cancelled ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

// The clock starts with the first try, since a credential plugin may wait for a login before that.
static span_t time_limit(struct request *request, mono_t now)
{
    span_t timeout = request->client->request_timeout;
    if (!timeout || request->call.watch)
        return request->call.timeout;
    request->give_up_at = MIN(request->give_up_at, time_add(now, timeout));
    return MAX(request->give_up_at - now, MILLISECOND); // 0 would be no limit
}

static void start(struct request *request)
{
    struct client *client = request->client;
    const struct call *call = &request->call;
    CURL *easy = request->easy = curl_easy_init();
    request->headers = endpoint_apply(&client->endpoint, easy, request->path);
    if (request->payload.length) {
        AUTO_FREE char *type = xasprintf(
            "Content-Type: %s", call->content_type ? call->content_type : "application/json");
        request->headers = curl_slist_append(request->headers, type);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->payload.data);
        curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS,
                     (long)(time_limit(request, mono_now()) / MILLISECOND));
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 16384L); // the least; bodies are small
    curl_easy_setopt(easy, CURLOPT_PRIVATE, request);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, request->detail);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, request);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, request);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, request);
    client->waiting_since = MIN(client->waiting_since, mono_now());
    curl_multi_add_handle(client->transport.multi, easy);
}

// Starts and ends requests here, because libcurl can't be called from its own callbacks.
static void dispatch(void *context)
{
    struct client *client = context;
    struct request *request, *next;
    DL_FOREACH_SAFE(client->requests, request, next) {
        if (request->cancelled) {
            destroy(request);
        } else if (!request->easy && !timer_running(&request->pause)) {
            enum credentials_state state = credentials_check(&client->credentials);
            if (state == CREDENTIALS_READY)
                start(request);
            else if (state == CREDENTIALS_FAILED)
                finish(request, client->credentials.error.text, true);
        }
    }
    transport_run(&client->transport);
}

static void dispatch_soon(void *context)
{
    struct client *client = context;
    if (!timer_running(&client->dispatch))
        timer_after(&client->dispatch, 0);
}

static bool try_again(struct request *request, CURLcode code)
{
    if (request->client->caller != CALLER_COMMAND || request->call.watch || request->cancelled)
        return false;
    span_t wait =
        retry_wait(request->easy, code, streq(request->call.method, "GET"), request->retries);
    if (time_add(mono_now(), wait) >= request->give_up_at)
        return false;
    log_request(request);
    end_try(request);
    request->retries++;
    timer_after(&request->pause, wait);
    return true;
}

static void collect(void *context)
{
    struct client *client = context;
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(client->transport.multi, &left));) {
        struct request *request;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&request);
        CURLcode code = message->data.result;
        client->transport.finished = true;
        if (try_again(request, code))
            continue;
        request->reply.unsent = code == CURLE_ABORTED_BY_CALLBACK;
        struct error error;
        bool misconfigured =
            code && endpoint_explain(&client->endpoint, code, request->detail, &error);
        if (code == CURLE_WRITE_ERROR || (!code && !request->status))
            fail(&error, "the reply from %s is malformed or too large", client->endpoint.route);
        if (code == CURLE_OPERATION_TIMEDOUT && mono_now() + SECOND > request->give_up_at)
            fail_within(&error, "--request-timeout of %s has passed",
                        span_format(client->request_timeout).text);
        if (misconfigured) // the CA may have been rotated
            credentials_invalidate(&client->credentials);
        finish(request, code || !request->status ? error.text : NULL, misconfigured);
    }
}

bool client_init(struct client *client, struct kube_config *config, struct error *error)
{
    *client = (struct client){.waiting_since = NEVER};
    health_init(&client->health, mono_now());
    curl_global_init(CURL_GLOBAL_DEFAULT);
    credentials_init(&client->credentials, config, dispatch_soon, client);
    transport_open(&client->transport, collect, client);
    timer_init(&client->dispatch, dispatch, client);
    return endpoint_init(&client->endpoint, config, error);
}

void client_free(struct client *client)
{
    while (client->requests)
        destroy(client->requests);
    transport_close(&client->transport);
    timer_stop(&client->dispatch);
    credentials_free(&client->credentials);
    endpoint_free(&client->endpoint);
    free(client->counts);
    curl_global_cleanup();
}

struct request *client_send(struct client *client, const struct call *call)
{
    mono_t now = mono_now();
    struct request *request = xcalloc(1, sizeof *request);
    *request = (struct request){.client = client,
                                .call = *call,
                                .path = xstrdup(call->path),
                                .reply = {.began = now, .caller = client->caller},
                                .give_up_at = NEVER,
                                .local_port = -2,
                                .last_alive_at = now};
    timer_init(&request->pause, dispatch_soon, client);
    if (!call->method)
        request->call.method = "GET";
    if (call->body)
        json_write(&request->payload, call->body);
    if (!call->unmetered)
        bucket_add(&client->rate, -1, now);
    DL_APPEND(client->requests, request);
    dispatch_soon(client);
    return request;
}

void client_cancel(struct request **request)
{
    if (!*request)
        return;
    (*request)->cancelled = true;
    dispatch_soon((*request)->client);
    *request = NULL;
}

void client_reconnect(struct client *client)
{
    struct request *request, *next;
    DL_FOREACH_SAFE(client->requests, request, next) {
        if (request->easy)
            finish(request, "the connection went silent", false);
    }
    transport_close(&client->transport);
    transport_open(&client->transport, collect, client);
    client->waiting_since = NEVER;
}

bool request_is_open(const struct request *request)
{
    return request && request->status / 100 == 2;
}

mono_t request_last_alive_at(const struct request *request)
{
    return request->last_alive_at;
}

bool client_only_watches(const struct client *client)
{
    for (const struct request *request = client->requests; request; request = request->next) {
        if (!request->call.watch)
            return false;
    }
    return true;
}
