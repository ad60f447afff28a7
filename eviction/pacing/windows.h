// A window bounds the requests in flight for the pods of one workload, or of one namespace.
#pragma once

#include "base/heap.h"

// A zeroed struct has had no request.
struct window {
    int growth; // of its size since the first request
    int in_flight;

    // The pacer keeps these.
    struct heap parked;         // pods that wait for room
    struct window *prev, *next; // while there are any
};

bool window_is_full(const struct window *window);
void window_grow(struct window *window);
void window_shrink(struct window *window);
