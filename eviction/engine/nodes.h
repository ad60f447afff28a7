// Which nodes are watched, and what depends on all the pods of one.
#pragma once

#include "eviction/engine/cache.h"

void watch_node(struct engine *engine, struct cached_node *node, bool wanted, mono_t now);
void give_back_unused_slot(struct engine *engine, struct cached_node *node);

// Its taints or the policy have changed.
void mark_pods_changed(struct engine *engine, struct cached_node *node, mono_t now);
bool node_is_empty(const struct cached_node *node); // of the pods that are to leave
void reconcile_node(struct engine *engine, struct cached_node *node, mono_t now);

// Requeues the pods that have waited for its confirmation, if that has ended.
void step_confirmation(struct engine *engine, struct cached_node *node, mono_t now);
void drop_node(struct engine *engine, struct cached_node *node, mono_t now);
