#include "eviction/pacing/concurrency.h"

#include "eviction/timing.h"

void concurrency_note_throttling(struct concurrency *concurrency, unsigned in_flight, mono_t now)
{
    *concurrency = (struct concurrency){.limit = MAX(in_flight, 1U), .throttled_at = now};
}

mono_t concurrency_allows_at(const struct concurrency *concurrency, unsigned in_flight)
{
    if (!concurrency->limit || in_flight < concurrency->limit)
        return LONG_AGO;
    return concurrency->throttled_at + THROTTLED_FOR +
           (in_flight - concurrency->limit) * ONE_MORE_IN_FLIGHT_EVERY;
}
