// The DaemonSet pods that a node's taints keep away, so that the operator hears when they can
// return.
#pragma once

#include "eviction/notice.h"

// A zeroed struct is empty.
struct absences {
    struct absence *items;
    size_t count;
};

void absences_add(struct absences *absences, struct pod *pod, struct cause cause); // takes both

// Reports and drops those that the node admits again.
void absences_update(struct absences *absences, const struct node *node,
                     const struct notice_sink *sink);
void absences_free(struct absences *absences);
