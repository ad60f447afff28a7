// A set of nodes, by their places in the snapshot. Filters work on 64 nodes at a time, which keeps
// an exact answer for every node cheap.
#pragma once

#include "base/mem.h"

#define NO_NODE SIZE_MAX

// Release one with free().
struct node_set {
    size_t word_count;
    uint64_t words[];
};

struct node_set *set_new(size_t node_count); // empty
struct node_set *set_copy(const struct node_set *set);
void set_add_all(struct node_set *set, const struct node_set *other);
void set_keep(struct node_set *set, const struct node_set *other);
void set_remove_all(struct node_set *set, const struct node_set *other);
size_t set_size(const struct node_set *set);
size_t set_next(const struct node_set *set, size_t from); // at or after it; NO_NODE without one

// The next node from *cursor on, round the end, which leaves the set. NO_NODE once it is empty.
size_t set_take(struct node_set *set, size_t *cursor);

static inline bool set_has(const struct node_set *set, size_t node)
{
    return set->words[node / 64] >> node % 64 & 1;
}

static inline void set_add(struct node_set *set, size_t node)
{
    set->words[node / 64] |= UINT64_C(1) << node % 64;
}

static inline void set_remove(struct node_set *set, size_t node)
{
    set->words[node / 64] &= ~(UINT64_C(1) << node % 64);
}
