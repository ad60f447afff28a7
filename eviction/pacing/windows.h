// A window bounds the Evictions in flight for the pods of one workload, or of one namespace.
#pragma once

#include "base/heap.h"

#include <uthash.h>

// A zeroed struct has no users. A workload holds its own.
struct window {
    unsigned users, size, in_flight;

    // The pacer keeps these two.
    unsigned readmitted; // back in the queue, with room kept for them
    struct heap parked;  // pods that wait for room
};

struct namespace_window {
    struct window window;
    UT_hash_handle hh;
    char key[];
};

// A window starts afresh with its first user. One of a namespace is freed with its last.
struct window *window_acquire(struct window *window);
struct window *namespace_window_acquire(struct namespace_window **table, const char *key);
void window_release(struct window *window, struct namespace_window **table); // or NULL

bool window_is_full(const struct window *window);
void window_grow(struct window *window);
void window_shrink(struct window *window);
