// The writes for a pod that stays after all: it gives a detached pod back, clears a
// DisruptionTarget condition that no removal has followed, sets a pod unready, and keeps an
// autoscaler's annotation.
#pragma once

#include "eviction/engine/writes.h"

// Call it at the end of each reconcile of a pod on a watched node. Returns when time alone changes
// what is wanted.
mono_t schedule_undoing(struct engine *engine, struct cached_pod *cached,
                        const struct pod_step *step, mono_t now);
void stop_undoing(struct engine *engine, struct cached_pod *cached, mono_t now);

// Gives the next request, or else lowers `wake`.
bool next_undoing(struct engine *engine, const struct bucket *api, mono_t now,
                  struct action *action, mono_t *wake);
void note_undoing_answer(struct engine *engine, struct pending_write *write, enum outcome outcome,
                         const char *detail, span_t retry_after, mono_t now);
