// A non-blocking HTTP client for one API server. Callbacks come from the loop, never from inside
// client_send, and may send and cancel freely.
#pragma once

#include "base/bucket.h"
#include "k8s/credentials.h"
#include "k8s/endpoint.h"
#include "k8s/framing.h"
#include "k8s/health.h"
#include "k8s/transport.h"

struct call {
    const char *method; // a literal; NULL is GET
    const char *path;
    const json_t *body;
    const char *content_type; // NULL is JSON
    span_t timeout;           // 0 is none
    mono_t not_after;         // not sent later than this, as when connecting is slow; 0 is no limit
    bool unmetered;           // takes nothing from the rate limit
    bool stores_nothing;      // though it is a POST, PUT or PATCH
    bool watch;               // its owner opens it again, and --request-timeout does not end it
    piece_fn *on_chunk;       // streams a 2xx body
    void (*on_reply)(void *context, const struct reply *reply); // once, unless cancelled
    void *context;
};

// Whether it needs room in etcd. A full one still lets some DELETEs through.
static inline bool call_stores(const struct call *call)
{
    return call->body && !call->stores_nothing && !streq(call->method, "DELETE");
}

struct request_count {
    const char *method;
    long status;
    uint64_t count;
};

struct client {
    struct endpoint endpoint;
    struct credentials credentials;
    struct transport transport;
    struct timer dispatch;
    struct request *requests;

    enum caller caller;     // a command's requests are retried here; see k8s/retry.h
    span_t request_timeout; // in place of each call's own, and over all its tries; 0 is none

    // Requests never queue here. A caller asks the bucket first, so its request leaves at once.
    struct bucket rate;

    mono_t waiting_since; // of the first request since the server last sent anything, or NEVER

    char local_ip[48]; // of the last connection that was used; empty before the first
    struct api_health health;
    wall_t date; // the last Date header
    mono_t date_at;

    struct request_count *counts;
    size_t count_count;
};

// The time on the API server's clock, to a second. This machine's until a reply has told it.
static inline wall_t client_server_time(const struct client *client)
{
    if (!client->date.ms)
        return moment_now().wall;
    return (wall_t){client->date.ms + (mono_now() - client->date_at) / MILLISECOND};
}

// `config` must outlive the client. Free the client even after a failure.
bool client_init(struct client *client, struct kube_config *config, struct error *error);
void client_free(struct client *client); // without callbacks

struct request *client_send(struct client *client, const struct call *call);
void client_cancel(struct request **request); // clears the pointer; NULL is allowed

bool client_only_watches(const struct client *client); // no other request is in flight

// Fails every request and closes every connection. Not for use in on_chunk.
void client_reconnect(struct client *client);

bool request_is_open(const struct request *request); // its streamed reply has begun; NULL has not

// When its connection last carried anything from the server, or else when it was sent.
mono_t request_last_alive_at(const struct request *request);
