// The policy's source under --config-map: lists and watches one ConfigMap, and offers each version
// to the reloader.
#pragma once

#include "config/reload.h"
#include "k8s/listing.h"
#include "k8s/watch.h"

#define POLICY_KEY "policy.yaml"

struct policy_watch {
    struct client *client;
    struct reloader *reloader;
    void (*on_failure)(void *context, const struct reply *reply, unsigned failures); // of a list
    void *context;

    char *origin;      // for messages; NULL while there is no ConfigMap to watch
    json_t *reference; // to the ConfigMap, as an owner; NULL while there is none
    struct listing listing;
    struct watch watch;
    json_t *listed; // the running list's item
    mono_t list_at; // or NEVER
    unsigned failures;
};

// Set the first four fields, then init. The strings are borrowed. With a NULL name it does nothing.
void policy_watch_init(struct policy_watch *source, const char *namespace, const char *name);
void policy_watch_relist(struct policy_watch *source); // for when the watch may have missed events
mono_t policy_watch_step(struct policy_watch *source, mono_t now);
void policy_watch_free(struct policy_watch *source);
