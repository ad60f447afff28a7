// A workload's refused pods take turns at one retry in each round, since a budget treats them
// alike.
#pragma once

#include "base/times.h"

// A zeroed struct has no refused pod.
struct retry_turns {
    size_t refused, waiting;      // pods; the second are in REMOVAL_BLOCKED
    const void *turn;             // the pod that has this round's; NULL between turns
    unsigned rounds;              // since the last eviction
    mono_t turn_at, turn_ends_at; // the next turn; when this one is taken away, or NEVER
    mono_t dry_since;             // the first of the dry runs that were refused in a row, or 0
};

mono_t turns_next_at(const struct retry_turns *turns); // NEVER while no pod waits
void turns_wait(struct retry_turns *turns, mono_t now);
void turns_note_eviction(struct retry_turns *turns, mono_t now);

// The pod's removal is no longer under way: it gives up the turn, and its refusals are forgotten.
void turns_leave(struct retry_turns *turns, const void *pod, bool was_refused);

// The pod's try, sent at `sent_at`, was answered. If it had the turn, the next round begins.
void turns_end(struct retry_turns *turns, const void *pod, mono_t sent_at);
