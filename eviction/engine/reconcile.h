// Decides what becomes of a workload's pods. It works everything out afresh from the cache: first
// each pod's deadline and wave, then the workload's step, and then each pod's removal.
#pragma once

#include "eviction/engine/cache.h"

// Returns how many pods it has looked at. It may free the workload, and any pod that is not needed.
size_t reconcile(struct engine *engine, struct cached_workload *workload, mono_t now);

enum removal_event_kind event_for(const struct engine *engine, mono_t deadline, mono_t now);
bool has_lower_wave(const struct engine *engine, const struct cached_pod *cached, mono_t now);
