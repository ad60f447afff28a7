// Finds the detached pods on nodes that are not watched, so that they are given back.
#pragma once

#include "eviction/engine/cache.h"

// Gives the list if one is due, or else lowers `wake`.
bool next_search(struct engine *engine, const struct bucket *api, mono_t now, struct action *action,
                 mono_t *wake);

// A node that may have detached pods is gone. It may register again before they are collected.
void search_again(struct engine *engine, mono_t now);
void restart_search(struct engine *engine, mono_t now); // when the leader changes
