// What the tools that drain nodes show of themselves on a node.
#pragma once

#include "model/objects.h"

// The annotation that keeps the node's autoscaler from adding a node for one of its pods, or NULL.
const char *node_autoscaler_annotation(const struct node *node);

// Whether the machine goes within minutes whatever its pods need, or its tool gives up by then.
bool node_cannot_wait(const struct node *node);
