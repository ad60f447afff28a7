// How many requests may be in flight in all, once the server has throttled one. A priority level
// with few seats rejects the rest, and each rejection costs its pod a Retry-After.
#pragma once

#include "base/times.h"

// A zeroed struct sets no limit.
struct concurrency {
    unsigned limit; // at the last throttled answer
    mono_t throttled_at;
};

// `in_flight` counts the requests that the server has not rejected.
void concurrency_note_throttling(struct concurrency *concurrency, unsigned in_flight, mono_t now);

// When one more may leave, if no answer comes first.
mono_t concurrency_allows_at(const struct concurrency *concurrency, unsigned in_flight);
