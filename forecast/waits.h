// What a due pod waits for before its first request: the policy's limits and its wave. And
// when force ends a later wait.
#pragma once

#include "eviction/rules/stamps.h"
#include "forecast/row.h"

// Each takes the rows that leave, in order, and puts off their `leaves_at`.
void wait_for_node_limit(struct row *const *rows, size_t count, const struct saved_waits *saved,
                         struct moment now);
void wait_for_rate_limit(struct row *const *rows, size_t count);

// Sets `held_by` while a pod of a lower wave has yet to go. The row then waits as long as it may.
// Else it waits for those pods to end.
void wait_for_wave(struct row *row, const struct row *first_on_node);

// When forceAfter or emptyWithin ends, for a pod that is kept from `refused_at` on.
mono_t force_time(const struct row *row, mono_t refused_at, const struct saved_waits *saved,
                  struct moment now);
