// All tallies of a snapshot, and which of them count a pod.
#pragma once

#include "forecast/scheduler/tally.h"

#define NAMESPACE_NAME_LABEL "kubernetes.io/metadata.name"

struct tallies {
    const struct snapshot *snapshot;
    struct table by_key, by_label, memberships, namespace_labels;
    struct pod_term *budget_terms;
    size_t asked;
};

// Makes an empty tally for each term of the snapshot's pods, and for each budget.
void tallies_start(struct tallies *tallies, const struct snapshot *snapshot);
void tallies_free(struct tallies *tallies);

// The result lasts as long as the tallies.
const struct membership *tallies_of_pod(struct tallies *tallies, const struct pod *pod);

struct tally *tallies_matching(struct tallies *tallies, const struct pod_term *terms, size_t count);
struct tally *tallies_owned_by(struct tallies *tallies, const char *owner_uid);
struct tally *tallies_claiming(struct tallies *tallies, const char *namespace, const char *claim);

// Without an address, it counts the pods that have the port on any.
struct tally *tallies_listening(struct tallies *tallies, struct host_port port);

// How many of the placement's first terms are required affinity.
size_t affinity_term_count(const struct placement *placement);
