// When each node's Lease last changed, on this process's own clock. A standby keeps this too, since
// the node that dies may be the leader's.
#pragma once

#include "eviction/rules/failures.h"
#include "k8s/reflector.h"

#include <uthash.h>

struct heartbeat {
    uint64_t version, list_round;
    mono_t changed_at;  // or when it was first seen
    mono_t marked_at;   // so that a tool which strips the taint starts no tug of war
    bool seen_changing; // so `changed_at` is a sign of life
    struct flaps flaps; // of its node's suspicions
    struct heartbeat *prev, *next;
    UT_hash_handle hh;
    char node[];
};

// A zeroed struct watches nothing.
struct heartbeats {
    struct reflector leases;
    struct heartbeat *by_node, *oldest_first;
    uint64_t events;
    bool listed;
};

// Opens or closes the watch. Returns when to call it again.
mono_t heartbeats_step(struct heartbeats *heartbeats, struct client *client, bool wanted,
                       mono_t now);
struct heartbeat *heartbeat_of(const struct heartbeats *heartbeats, const char *node); // or NULL
void heartbeats_note(struct heartbeats *heartbeats, const char *node, uint64_t version,
                     bool created, mono_t now);
bool heartbeats_are_in_doubt(const struct heartbeats *heartbeats, mono_t now); // the watch is
void heartbeats_free(struct heartbeats *heartbeats);
