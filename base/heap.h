// An intrusive binary min-heap. An item knows its heap and place, so removing it is O(log n).
#pragma once

#include "base/mem.h"

struct heap_item {
    struct heap *heap; // NULL while in none
    size_t index;
};

struct heap {
    bool (*before)(const struct heap_item *a, const struct heap_item *b);
    struct heap_item **items;
    size_t count, capacity;
};

void heap_push(struct heap *heap, struct heap_item *item);
void heap_remove(struct heap_item *item);            // does nothing for an item that is in no heap
struct heap_item *heap_top(const struct heap *heap); // NULL if empty
void heap_free(struct heap *heap);
