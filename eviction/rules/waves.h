// Waves: a due pod waits for the pods of lower waves on its node. `run` and `plan` share this.
#pragma once

#include "eviction/rules/decide.h"

// Another pod of the node.
struct wave_neighbour {
    const struct pod *pod;
    struct pod_clock clock;
    mono_t ended_at; // if it has to leave and is not terminating yet; NEVER while that is unknown
    size_t order;    // of those that are waited for without end, the highest is named
};

// Describes the pod at `cursor`, and returns the cursor of the next, or NULL.
typedef const void *wave_iterator(const void *cursor, struct wave_neighbour *neighbour);

struct wave_wait {
    bool possible;         // the policy has a lower wave, so a change of the node's pods matters
    const void *waits_for; // the cursor of the pod that ends last; NULL if this one may go
    mono_t until;          // when it may go if nothing changes, or NEVER
    mono_t at_latest;      // when forceAfter ends the wait
    bool open_ended;       // nobody knows yet when that other pod will have ended
};

// The wait is no longer than forceAfter, counted from the pod's deadline or from `not_before`. A
// pod goes as soon as one of its taints lets it.
struct wave_wait waves_wait(const struct decide_input *input, wave_iterator *iterate,
                            const void *first, mono_t not_before, mono_t now);

// Whether the pod's replacement starts while the lower waves leave. Only its Eviction waits then.
bool moves_ahead_of_wave(const struct decision *decision);
