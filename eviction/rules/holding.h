// Which Evictions by others may be held.
#pragma once

#include "eviction/rules/policy.h"

// Whether a tool may be draining it: it is cordoned, or has a NoSchedule taint that the pod does
// not tolerate.
bool node_is_marked_for(const struct node *node, const struct pod *pod);

// Whether anything but the node's mark could speak for holding the pod's Eviction.
bool pod_could_be_held(const struct policy *policy, const struct node *node, const struct pod *pod);

// The toleration by which a pod has landed on a marked node, or NULL if it needed none.
const struct toleration *toleration_of_mark(const struct node *node, const struct pod *pod);
