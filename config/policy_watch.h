// The policy's source under --config-map: lists and watches one ConfigMap, and offers each version
// to the reloader.
#pragma once

#include "config/reload.h"
#include "k8s/reflector.h"

#define POLICY_KEY "policy.yaml"

struct policy_watch {
    struct client *client;
    struct reloader *reloader;
    void (*on_failure)(void *context, const struct reply *reply, unsigned failures); // of a list
    void *context;

    char *origin;      // for messages; NULL while there is no ConfigMap to watch
    json_t *reference; // to the ConfigMap, as an owner; NULL while there is none
    struct reflector object;
};

// Set the first four fields, then init. The strings are borrowed. With a NULL name it does nothing.
void policy_watch_init(struct policy_watch *source, const char *namespace, const char *name);
void policy_watch_free(struct policy_watch *source);
