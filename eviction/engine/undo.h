// Undoes what evictd has done to a pod that stays after all: it gives a detached pod back, and
// clears a DisruptionTarget condition that no removal has followed.
#pragma once

#include "eviction/engine/writes.h"

// Call it at the end of each reconcile of a pod on a watched node.
void schedule_undoing(struct engine *engine, struct cached_pod *cached, mono_t now);

// Gives the next request, or else lowers `wake`.
bool next_undoing(struct engine *engine, const struct bucket *api, mono_t now,
                  struct action *action, mono_t *wake);
void note_undoing_answer(struct engine *engine, struct pending_write *write, enum outcome outcome,
                         const char *detail, span_t retry_after, mono_t now);

// A node that may have detached pods is gone. It may register again before they are collected.
void search_again(struct engine *engine, mono_t now);
void restart_search(struct engine *engine, mono_t now); // when the leader changes
