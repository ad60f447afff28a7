// A token bucket. Time is an argument. A rate of 0 is no limit.
#pragma once

#include "base/times.h"

struct bucket {
    double rate, burst, tokens;
    mono_t updated;
};

void bucket_configure(struct bucket *bucket, double rate, double burst, mono_t now);
double bucket_level(const struct bucket *bucket, mono_t now);
void bucket_add(struct bucket *bucket, double tokens, mono_t now); // negative to spend

// When one token can be spent with `reserve` (0 to 1) of the burst left for more urgent work.
mono_t bucket_ready_at(const struct bucket *bucket, double reserve, mono_t now);
