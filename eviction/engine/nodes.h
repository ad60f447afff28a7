// Nodes coming, changing and going.
#pragma once

#include "eviction/engine/state.h"

// Pods are reviewed by alarm, in batches, and nothing is sent while a review is overdue. A request
// in flight can't wait for that.
void review_node(struct engine *engine, struct tracked_node *node, mono_t now);

void follow_node(struct engine *engine, struct tracked_node *node, mono_t now); // its pods
void drop_node(struct engine *engine, struct tracked_node *node, mono_t now);
void give_back_unused_slot(struct engine *engine, struct tracked_node *node);

// At the node's alarm, once its pods have been reviewed.
void review_pods_together(struct engine *engine, struct tracked_node *node, mono_t now);
