// Where one replacement goes.
#pragma once

#include "model/objects.h"

enum { LANDINGS_SHOWN = 10 };

// A zeroed struct is a pod that gets no replacement. Pointers lead into the snapshot.
struct landing {
    const char *nodes[LANDINGS_SHOWN]; // other nodes that would take it, the likeliest first
    size_t count;
    bool more;
    bool may_return;              // its own node would take it too
    char *pending_reason;         // "2 nodes: insufficient cpu"; NULL unless no node takes it
    bool kept_out;                // its own anti-affinity or spread is among the reasons
    const struct pod **displaced; // whom it preempts
    size_t displaced_count;
};

void landing_free(struct landing *landing);
