// Carries the API server's nodes and pods to the engine.
#pragma once

#include "controller/access.h"
#include "controller/self_test.h"
#include "eviction/engine/engine.h"
#include "k8s/pod_feed.h"
#include "k8s/reflector.h"

struct feeds {
    struct engine *engine;
    struct error *fatal;
    struct reflector nodes;
    struct pod_feed pods;
    struct startup_step node_list;
    const struct policy *policy;
    const struct self_test *guard;
    bool built_in_seen;
};

// `fatal` gets its text if the nodes can't be listed.
void feeds_init(struct feeds *feeds, struct client *client, struct engine *engine,
                struct error *fatal);
mono_t feeds_step(struct feeds *feeds, mono_t now);
void feeds_set_policy(struct feeds *feeds,
                      const struct policy *policy); // while the old one is valid
void feeds_relist_nodes(struct feeds *feeds);
bool feeds_are_synced(const struct feeds *feeds);

// Whether it would learn of a pod that has to leave. Unlike being synced, this holds while the pods
// of newly tainted nodes are still being listed.
bool feeds_are_working(const struct feeds *feeds, mono_t now);
void feeds_free(struct feeds *feeds);

// Keeps only those that a rule reads. They differ from pod to pod, and all would cost much memory.
void feeds_prune_annotations(const struct feeds *feeds, struct pod *pod);
