// Removals that have had no answer may still take effect after their sender has died. The ledger
// names their pods, so that the next leader does not count on them for a floor.
#pragma once

#include "eviction/engine/state.h"

// Has the ledger written when a removal turns slow, and forgets inherited ones that have run out.
void step_doubts(struct engine *engine, mono_t now, mono_t *wake);

void save_doubts(const struct engine *engine, struct stamps *saved, struct moment now);
void inherit_doubts(struct engine *engine, const struct stamps *saved, struct moment now);

// Until when an earlier leader's removal of the pod may take effect, or LONG_AGO.
mono_t inherited_doubt(const struct engine *engine, const char *uid);
