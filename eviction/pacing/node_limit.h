// maxNodesPerMinute. A node is given a slot when it is next in the order, and the slot is taken for
// a minute. If the node's first request leaves within that minute, the minute starts again from it.
#pragma once

#include "base/times.h"

struct node_slot {
    uint64_t node_id;
    mono_t at;
    bool used; // the node has begun to drain
};

// A zeroed struct has given no slot.
struct node_limit {
    struct node_slot *slots; // the oldest first
    size_t count;
};

// Also forgets the slots that are over.
mono_t node_limit_opens_at(struct node_limit *limit, unsigned per_minute, mono_t now);
void node_limit_add(struct node_limit *limit, struct node_slot slot);

// These two concern the node's unused slot, if it has one.
void node_limit_use(struct node_limit *limit, uint64_t node_id, mono_t now);
void node_limit_give_back(struct node_limit *limit, uint64_t node_id);

void node_limit_clear(struct node_limit *limit); // also frees it
