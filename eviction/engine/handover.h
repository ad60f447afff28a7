// What the ledger gets from the engine, and gives back to the next leader.
#pragma once

#include "eviction/engine/cache.h"

// Gives the pod's due taints the forceAfter waits that the last leader had begun, each only once.
void resume_force_waits(struct engine *engine, const struct cached_pod *cached,
                        struct force_waits *due, mono_t now);
