// Every node, and the pods of those that have a taint that evicts, a detached pod or a held
// Eviction. Each holds its part of the other modules' data.
#pragma once

#include "eviction/absences.h"
#include "eviction/confirmation.h"
#include "eviction/loops.h"
#include "eviction/owners.h"
#include "eviction/pacer.h"
#include "eviction/removal.h"
#include "eviction/reporting.h"

struct tracked_pod {
    struct pod *pod;
    struct tracked_node *node;
    struct pod_clock clock;
    uint64_t sequence;
    uint32_t list_round;
    bool arrived_after_first_list;
    bool followed;                          // it has left, and its replacement is or was followed
    bool refused_by_budget;                 // since it came due
    bool exempt : 1, may_wait_for_wave : 1; // by the last decision

    // From the last decision.
    struct cause cause;
    int64_t grace_seconds;
    struct alarm review;

    struct removal removal;
    struct moving_pod *moving; // may be NULL, like the next
    struct stale_mark *stale_mark;
    mono_t doubtful_until; // a removal that was sent may take effect until then
    struct pod_report report;
    struct loop_delay loop_delay;
    struct owner_member member;
    struct pacer_entry entry;
    struct confirmation_waiter waiter;
    struct sent_request *request; // NULL unless one is in flight

    struct tracked_pod *prev, *next; // of its node
    UT_hash_handle hh;
};

enum pod_knowledge { PODS_IGNORED, PODS_WANTED, PODS_LISTED };

struct tracked_node {
    struct node *node;
    struct clocks clocks;
    uint64_t sequence, list_round;
    enum pod_knowledge knowledge;
    struct tracked_pod *pods;
    bool evicts;       // it has a taint that does
    mono_t list_after; // only a list from then on can show that no pod is detached or marked
    unsigned holds;    // of others' Evictions of its pods
    enum drain drain;
    struct taint drain_taint; // unless that is DRAIN_NONE
    struct alarm review;      // of what depends on all of its pods

    struct confirmation confirmation;
    struct sent_request *read; // NULL unless one is in flight
    mono_t last_slot_at;       // under maxNodesPerMinute; LONG_AGO if it never had one
    mono_t waves_began_at;     // when that limit last let its lowest wave go; or LONG_AGO
    bool slot_unused;
    struct loops loops;
    struct flaps flaps;
    mono_t failed_at; // when it was last marked as failed
    struct absences absences;
    UT_hash_handle hh;
};

// A zeroed struct is empty.
struct store {
    struct tracked_node *nodes; // by name
    struct tracked_pod *pods;   // by UID
    size_t unlisted_nodes;      // those at PODS_WANTED
    struct node_counts node_counts;
    uint64_t sequence;
};

struct tracked_node *store_find_node(const struct store *store, const char *name);
struct tracked_node *store_add_node(struct store *store, const char *interned_name);

// Takes `fresh`, and moves the clocks that ended to `ended`. Returns whether a decision may change.
bool store_update_node(struct store *store, struct tracked_node *node, struct node *fresh,
                       struct sighting seen, struct moment now, struct clocks *ended);
void store_want_pods(struct store *store, struct tracked_node *node, bool wanted);
void store_pods_listed(struct store *store, struct tracked_node *node);
void store_remove_node(struct store *store, struct tracked_node *node); // once it has no pods

struct tracked_pod *store_find_pod(const struct store *store, const char *uid);

// Both take `pod`.
struct tracked_pod *store_add_pod(struct store *store, struct tracked_node *node, struct pod *pod,
                                  struct sighting seen, struct moment now);
void store_update_pod(struct tracked_pod *tracked, struct pod *pod, struct sighting seen,
                      struct moment now);
void store_remove_pod(struct store *store, struct tracked_pod *tracked); // the caller frees it
