// A workload's refused pods take turns at one retry in each round, since a budget treats them
// alike.
#pragma once

#include "base/alarm.h"

// One pod's place. A zeroed struct has not been refused.
struct turn_taker {
    bool refused;
    struct turn_taker *prev, *next;
};

// A zeroed struct has no refused pod.
struct retry_turns {
    size_t refused;
    struct turn_taker *waiting;   // in the order of their turns
    struct turn_taker *turn;      // has this round's turn; NULL between turns
    unsigned rounds;              // since the last eviction
    mono_t turn_at, turn_ends_at; // the next turn; when this one is taken away, or NEVER
    mono_t dry_since;             // the first of the dry runs that were refused in a row, or 0
    struct alarm alarm;
};

void turns_wait(struct heap *alarms, struct retry_turns *turns, struct turn_taker *pod, mono_t now);
void turns_stop_waiting(struct heap *alarms, struct retry_turns *turns, struct turn_taker *pod);
void turns_note_refusal(struct retry_turns *turns, struct turn_taker *pod);
void turns_note_eviction(struct heap *alarms, struct retry_turns *turns, mono_t now);

// The pod's removal is no longer under way: it gives up the turn, and its refusals are forgotten.
void turns_leave(struct heap *alarms, struct retry_turns *turns, struct turn_taker *pod);

// Gives a turn that is due to a waiting pod. Otherwise NULL, and `wake` is lowered to the next
// turn.
struct turn_taker *turns_give_next(struct heap *alarms, mono_t now, mono_t *wake);

// If the pod has the turn, it loses it at this time to the next waiting pod. NEVER undoes that.
void turns_limit(struct heap *alarms, struct retry_turns *turns, const struct turn_taker *pod,
                 mono_t until);

// The pod's try, sent at `sent_at`, was answered. If it had the turn, the next round begins.
void turns_end(struct heap *alarms, struct retry_turns *turns, const struct turn_taker *pod,
               mono_t sent_at);
