// Which volumes must still be detached from the nodes of a drain.
#pragma once

#include "drain/state.h"

// Sets each node's `volumes`. Call it once the round knows which pods leave.
void volumes_find_attached(struct progress *progress);
