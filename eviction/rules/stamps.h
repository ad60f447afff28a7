// The waits that a restart must not begin anew, in the form in which the ledger keeps them.
#pragma once

#include "model/objects.h"

// Ids are the first 64 bits of a SHA-256, so every ledger line has the same size.
uint64_t id_of_uid(const char *uid);
uint64_t id_of_taint(const char *uid, const struct taint *taint); // on a node, or for a pod
int compare_ids(const void *one, const void *other); // of two structs that begin with one

struct stamp {
    uint64_t id;
    wall_t time;
};

// A zeroed struct is empty.
struct stamps {
    struct stamp *items;
    size_t count;
};

void stamps_add(struct stamps *stamps, uint64_t id, wall_t time);
void stamps_sort(struct stamps *stamps);
struct stamp *stamps_find(const struct stamps *sorted, uint64_t id);
void stamps_put(struct stamps *sorted, uint64_t id, wall_t time); // keeps the later time
void stamps_free(struct stamps *stamps);

// A zeroed struct holds no wait.
struct saved_waits {
    wall_t regained_at, took_over_at; // the starts of the two waits after an outage
    wall_t written_at;                // set while a node is not ready or unreachable
    struct stamps force_waits;        // by pod and taint: when forceAfter began
    struct stamps node_slots;         // by node: its slots under maxNodesPerMinute
    struct stamps draining;           // by node and taint: past that limit; the taint's start
    struct stamps removals;           // by pod: until when one with no answer may take effect
};

// LONG_AGO if that wait is not saved.
mono_t saved_took_over_at(const struct saved_waits *saved, struct moment now);
void saved_waits_free(struct saved_waits *saved);
