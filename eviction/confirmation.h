// A watch can be late by any amount, so before a removal the node's pods are listed and the node is
// read. The read does not replace the watch, which alone shows a taint going and coming back. So a
// read counts only once the watch has caught up with it.
#pragma once

#include "base/alarm.h"
#include "base/bucket.h"
#include "model/objects.h"

enum confirmation_request { CONFIRM_NOTHING, CONFIRM_LIST_PODS, CONFIRM_READ_NODE };

// One node's. A zeroed struct has confirmed nothing.
struct confirmation {
    enum confirmation_request request; // in flight
    mono_t requested_at, retry_at;
    unsigned failures;
    mono_t unconfirmed_since; // the first request since the last good read; 0 if there was none
    bool read_was_slow, list_was_slow;

    mono_t listed_at, listed_ahead_at;
    bool pods_current; // false from confirmation_invalidate_pods until the next list

    struct node *read; // the last good one; NULL without one
    mono_t read_began, read_at;

    size_t waiting; // pods; the engine counts them
    struct alarm alarm;
    struct confirmation *prev, *next; // while a request is in flight
};

// What all nodes share.
struct confirmer {
    struct confirmation *in_flight; // the oldest first
    unsigned reads_in_flight;
    struct heap alarms;
    struct bucket lists_ahead;
    uint64_t *random;
};

// What one pod needs confirmed.
struct confirmation_need {
    const struct taint *taint;
    mono_t since; // the read must have begun at this time or later
    bool retry;   // of a blocked pod
};

void confirmer_init(struct confirmer *confirmer, uint64_t *random);
void confirmer_free(struct confirmer *confirmer);

// In all of these, `watched` is the node as the watch shows it.
bool confirmation_holds(const struct confirmation *confirmation, const struct node *watched,
                        struct confirmation_need need, mono_t now);
mono_t confirmation_ends_at(const struct confirmation *confirmation);

// The request to make now. It counts as in flight from here on.
enum confirmation_request confirmation_begin(struct confirmer *confirmer,
                                             struct confirmation *confirmation,
                                             const struct node *watched, bool retry, mono_t now);
// The same for a request that the caller has chosen, while none is in flight.
void confirmation_send(struct confirmer *confirmer, struct confirmation *confirmation,
                       enum confirmation_request request, mono_t now);
bool confirmer_can_read(const struct confirmer *confirmer);

// Whether to list the node's pods now, because a deadline is near.
bool confirmation_lists_ahead(struct confirmer *confirmer, struct confirmation *confirmation,
                              mono_t deadline, mono_t now);

// Until when a pod that begins to wait now keeps its owner's turn.
mono_t confirmation_holds_turn_until(const struct confirmation *confirmation, mono_t now);

void confirmation_pods_listed(struct confirmer *confirmer, struct confirmation *confirmation,
                              span_t took, mono_t now);
void confirmation_invalidate_pods(struct confirmation *confirmation);

// Takes `read`; NULL is a failure. Returns whether the nodes must be listed again.
bool confirmation_node_read(struct confirmer *confirmer, struct confirmation *confirmation,
                            const struct node *watched, struct node *read, bool pods_current,
                            span_t retry_after, mono_t now);

struct confirmation_step {
    bool relist_nodes; // the node watch has stalled
    bool ended;        // the waiting pods can be queued again
};

// Call it after each of the above, after each change of the node, and at its alarm.
struct confirmation_step confirmation_step(struct confirmer *confirmer,
                                           struct confirmation *confirmation,
                                           const struct node *watched, mono_t now);

// Counts the pods that keep their place in the order while they wait, and says until when.
size_t confirmer_pods_ahead(const struct confirmer *confirmer, mono_t now, mono_t *until);

void confirmation_reset(struct confirmer *confirmer,
                        struct confirmation *confirmation); // once no pod waits
