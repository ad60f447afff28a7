// Serves the alarms and the queue, and so chooses the next request.
#pragma once

#include "eviction/engine/cache.h"

struct pacer_pod facts_of(void *context, const struct pacer_entry *entry, mono_t now);
