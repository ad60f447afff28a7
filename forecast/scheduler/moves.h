// Each pod of the snapshot, with its replacement.
#pragma once

#include "forecast/scheduler/cluster.h"
#include "forecast/scheduler/landing.h"

enum move_state {
    MOVE_NONE,
    MOVE_PLACED,    // the caller has asked for its replacement
    MOVE_DISPLACED, // another pod has preempted it
};

struct move {
    struct resident old, replacement;
    size_t order; // its place among the replaced
    enum move_state state;
    bool omitted;            // from the notes
    bool overlaps;           // the old pod was running when its replacement was placed
    struct landing *revised; // NULL unless the replacement was placed anew
};

struct moves {
    struct move *items; // beside the snapshot's pods
    struct move_key *by_address;
    size_t count;
};

// Puts the snapshot's pods on their nodes.
void moves_start(struct moves *moves, struct cluster *cluster);
void moves_free(struct moves *moves);
struct move *moves_find(const struct moves *moves, const struct pod *pod); // a pod of the snapshot

void move_forget_revision(struct move *move);
