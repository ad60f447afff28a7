// What a pod asks of the scheduler. Every string is interned.
#pragma once

#include "base/buffer.h"
#include "model/amounts.h"
#include "model/labels.h"

// Of a node affinity.
struct node_term {
    struct selector selector; // an empty one matches no node
    int64_t weight;           // of a preferred term
};

struct node_terms {
    struct node_term *items;
    size_t count;
};

enum SMALL term_kind {
    TERM_AFFINITY,
    TERM_ANTI_AFFINITY,
    TERM_PREFERRED_AFFINITY, // with a negative weight, anti-affinity
    TERM_SPREAD,             // DoNotSchedule
    TERM_PREFERRED_SPREAD,   // ScheduleAnyway
};

// A pod affinity term or a topology spread constraint.
struct pod_term {
    const char *topology_key;
    struct selector selector;
    const char **namespaces; // the pod's own, unless it names or selects others
    size_t namespace_count;
    struct selector namespace_selector;
    bool selects, selects_namespaces; // a missing selector matches nothing
    enum term_kind kind;
    bool honors_affinity, honors_taints; // these four are a spread constraint's
    int64_t max_skew, min_domains;
    int64_t weight;
};

struct host_port {
    const char *protocol, *address; // the address is empty for all of them
    int64_t number;
};

// Like pods share one. The controller decodes only a part, and only of a pod that has a spread.
struct placement {
    struct selector node_selector;
    struct node_terms required_nodes; // one of them must hold, if there are any
    struct node_terms preferred_nodes;
    struct pod_term *terms; // those of TERM_AFFINITY come first
    size_t term_count;
    struct host_port *ports;
    size_t port_count;
    struct amounts requests;          // of the whole pod, with 1 of "pods"
    struct amounts limits;            // of its containers, for quotas
    const char *priority_class;       // for quotas too
    double scored_cpu, scored_memory; // with the scheduler's defaults where a container has none
    const char *scheduler;            // empty for the default one
    const char *nominated_node;       // of an unbound pod that has preempted others
    bool never_preempts, gated;
    bool claims_devices;     // through dynamic resource allocation
    bool needs_node_feature; // one that a node must declare in its status
    bool in_group;           // it is scheduled together with other pods
    bool has_ephemeral_claim, has_disk_empty_dir;
    size_t users;
    void **slot; // its place among the shared ones
};

// Takes a new placement, and gives the shared one that equals it.
struct placement *placement_share(struct placement *placement);
void placement_release(struct placement *placement); // accepts NULL

// Appends bytes that are the same for two terms only if they select the same pods.
void pod_term_fingerprint(const struct pod_term *term, struct buffer *out);
#define FINGERPRINT(out, value) buffer_add((out), &(value), sizeof(value))

// Whether its nodeSelector and its required node affinity take the node.
bool placement_selects(const struct placement *placement, const struct labels *labels,
                       const char *name);

void node_terms_free(struct node_terms *terms);
