// libcurl's multi-socket interface on the libev loop.
#pragma once

#include "base/clock.h"

#include <curl/curl.h>

struct transport {
    CURLM *multi;
    struct timer timer, nudge;
    size_t received; // the owner adds what libcurl hands it
    bool finished;   // the owner sets it when a transfer ends
    struct socket_watcher *sockets;
    void (*after_io)(void *context); // called outside libcurl, to collect finished transfers
    void *context;
};

void transport_open(struct transport *transport, void (*after_io)(void *), void *context);
void transport_run(void *transport); // starts added transfers without waiting for the loop
void transport_close(struct transport *transport); // closes every connection; remove handles first
