// The nodes by label and by taint. Nothing in it depends on where pods are.
#pragma once

#include "base/table.h"
#include "forecast/scheduler/node_set.h"
#include "forecast/snapshot/snapshot.h"
#include "model/placement.h"

// The nodes that have one value of a label.
struct domain {
    size_t first;           // its first node
    struct node_set *nodes; // NULL while it has no other
    int64_t pods;           // as tally_by_domain last counted them
};

// One label key.
struct topology {
    struct node_set *labelled;
    struct domain **domain_of; // by node; NULL without the label
    struct domain **domains;
    size_t domain_count;
    struct table by_value;
    struct domain **occupied; // those in which tally_by_domain last found pods
    size_t occupied_count;
};

// What one list of tolerations makes of the nodes.
struct admission {
    struct node_set *cordoned, *tainted; // those that turn the pod away
    struct node_set *reluctant;          // those with an untolerated PreferNoSchedule taint
    const char *taint_key;               // of the taints that turn it away; NULL if they differ
};

struct node_index {
    const struct snapshot *snapshot;
    struct node_set *all, *cordoned;
    struct topology *by_name, *whole; // a domain for each node, and one for all
    struct table topologies, admissions;
    struct tainted_nodes **taints;
    size_t taint_count;
};

void node_index_start(struct node_index *index, const struct snapshot *snapshot);
void node_index_free(struct node_index *index);

// Both last as long as the index.
struct topology *node_index_topology(struct node_index *index, const char *key);
const struct admission *node_index_admission(struct node_index *index, const struct pod *pod);

// The caller frees these. Without terms, all nodes match.
struct node_set *node_index_select(struct node_index *index, const struct selector *selector);
struct node_set *node_index_select_any(struct node_index *index, const struct node_terms *terms);

void set_add_domain(struct node_set *set, const struct domain *domain);
void set_remove_domain(struct node_set *set, const struct domain *domain);

// How many domains have a node in the set. It stops counting at `most`.
size_t topology_count_domains(const struct topology *topology, const struct node_set *set,
                              size_t most);
