// How long another tool's Eviction is held.
#pragma once

#include "eviction/engine/webhook.h"

// Sets the start of a new held Eviction, which may lie before `now`.
void hold_begin(struct held_eviction *held, mono_t now);
mono_t hold_restarted_at(const struct held_eviction *held); // its start, or a sibling's move since
mono_t hold_ends_at(const struct held_eviction *held);

// The node remembers a hold that its caller has left, in case that caller is only slow.
void hold_remember(const struct held_eviction *held);
void forget_holds(struct cached_node *node); // its mark has gone

// Whether the pod that its step waits for can't be expected to come, however long the wait.
bool waiting_is_in_vain(const struct held_eviction *held, const struct pod_step *step, mono_t now);
