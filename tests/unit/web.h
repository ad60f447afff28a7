// The world's one Deployment, web, with its controllers. Its new pods land on node SPARE.
#pragma once

#include "tests/unit/world.h"

enum { SPARE = NODES - 1 };
#define WEB_POD                                                                                    \
    "labels: {pod-template-hash: h}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, "   \
    "name: web-h, uid: web-h, controller: true}]"

extern struct web {
    bool exists, forbidden, unreadable, set_is_unreadable, exclusive_claim;
    int64_t replicas, max_surge;
    int64_t most_pods; // that it can create; 0 is any number
    int lands_on;
    const char *spec;
    span_t starts_in; // 0 is never
    span_t min_ready;
    bool over_quota, detachments_hang;
    const struct listed *give_back_hangs; // that of this pod
    bool is_behind;                       // its controllers do nothing

    int64_t fewest_ready, most_detached;
    size_t reads, lists; // the second of its own pods
    unsigned version;    // of any pod
} web;

// Ready pods named w0, w1, ... on node 0. New ones take 5 s to start.
void deploy(int replicas, const char *spec);
size_t web_pods(void);   // alive, and its ReplicaSet's
size_t stray_pods(void); // alive, and detached

// For world.c. The last two return whether they did anything.
void web_serve_read(const struct action *action);
bool web_serve_patch(const struct action *action, struct listed *pod);
bool web_reconcile(void);
