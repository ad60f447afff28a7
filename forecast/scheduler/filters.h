// kube-scheduler's default filters, for one pod against all nodes.
#pragma once

#include "forecast/scheduler/cluster.h"

// A filter that other pods decide: a host port, a claim, a spread constraint or an affinity term.
struct check {
    struct counting counting;
    int64_t most;  // of the counted pods, the node's domain may hold this many
    int64_t least; // and must hold this many
};

struct refusal {
    const char *reason, *subject; // the subject may be NULL
    size_t node_count;
};

struct attempt {
    struct cluster *cluster;
    const struct resident *resident; // the pod to place
    const struct admission *admission;
    struct node_set *affine;                        // by its node selector and node affinity
    struct node_set *feasible;                      // by every filter
    struct node_set *hopeful;                       // those that preemption might make feasible
    struct node_set *hard_labelled, *soft_labelled; // with the keys of all such spread constraints
    struct check *checks;
    size_t check_count;
    struct refusal *refusals; // each node counts at the first filter that refuses it
    size_t refusal_count;
};

struct attempt attempt_filter(struct cluster *cluster, const struct resident *resident);
void attempt_free(struct attempt *attempt);

// "2 nodes: insufficient cpu; 1 node: cordoned". The caller frees.
char *attempt_describe(const struct attempt *attempt);

// The nodes whose pods count for a spread constraint of the pod. The caller frees.
struct node_set *attempt_spread_nodes(const struct attempt *attempt, const struct pod_term *term);
bool attempt_is_kept_out(const struct attempt *attempt); // by its own anti-affinity or spread
