// An HTTP server on the loop. Anyone may reach it, so a client's time and memory have limits.
#pragma once

#include "base/bucket.h"
#include "base/buffer.h"
#include "base/clock.h"

struct http_request {
    const char *method, *path;
    struct buffer body;

    struct http_server *server;
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    unsigned status;
    bool suspended;
};

struct http_server {
    const char *flag; // that gives its address, for messages
    void (*on_request)(void *context, struct http_request *request); // respond now or later
    void *context;
    unsigned most_connections;
    size_t body_limit; // with 0, a request is answered by its head
    span_t idle_limit; // between two requests
    bool secure;       // see controller/tls.h

    bool closing;      // no connection is kept for another request
    char address[128]; // as bound
    char ip[48];       // empty if it listens on all
    char port[8];
    bool cannot_bind; // that is why it has not started; its address is well formed
    struct MHD_Daemon *daemon;
    ev_io io;
    struct timer timer;
    struct http_connection *connections; // the longest unused first, without those being dropped
    unsigned connection_count, connection_limit;
    mono_t sweep_at;   // when the first of them may run out of time
    struct bucket cpu; // in milliseconds
    bool closed_some;  // in this run of libmicrohttpd
};

// Set the first seven fields, then start. `address` is HOST:PORT or :PORT.
bool http_start(struct http_server *server, const char *address, struct error *error);
void http_stop(struct http_server *server); // once every request has its response

// It takes the bytes of `body`.
void http_respond(struct http_request *request, unsigned status, const char *type,
                  struct buffer *body);
void http_respond_text(struct http_request *request, unsigned status, const char *text);
