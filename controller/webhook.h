// The Eviction webhook: its server, the way to the leader's, and its self-test.
#pragma once

#include "controller/ca_bundle.h"
#include "controller/controller.h"
#include "controller/http.h"

struct webhook {
    struct controller *controller;
    struct http_server http;
    const char *listen_address;
    mono_t listen_at; // the next try, while its port can't be bound
    struct ca_bundle bundle;
    char *ip, *address; // at which other replicas reach it; NULL until that is known
    mono_t started_at;
    bool ready;

    struct kube_config leader_config;
    struct client leader;

    struct request *test;
    mono_t test_at;
    mono_t inactive_at; // unless a test is refused before then
    struct error why;   // the last test was not refused
};

// A port that can't be bound is no failure, and is tried again. `address` is borrowed.
bool webhook_listen(struct webhook *webhook, const char *address, struct error *error);
void webhook_start(struct webhook *webhook, struct controller *controller, span_t lifetime);
mono_t webhook_step(struct webhook *webhook, mono_t now); // before the controller's

// Free the controller first, which answers the open reviews.
void webhook_free(struct webhook *webhook);
