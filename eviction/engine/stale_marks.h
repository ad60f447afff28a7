// Clears the DisruptionTarget condition of a pod that was not removed after all, as when a request
// was aborted. The guard does not protect such a pod, and Kubernetes takes 2 minutes to clear it.
#pragma once

#include "eviction/engine/state.h"

void review_stale_mark(struct engine *engine, struct tracked_pod *tracked, mono_t now);
void forget_stale_mark(struct engine *engine, struct tracked_pod *tracked, mono_t now);

// Gives the next request, or else lowers `wake`.
bool next_stale_mark_request(struct engine *engine, const struct bucket *api, mono_t now,
                             struct action *action, mono_t *wake);
void note_stale_mark_answer(struct engine *engine, struct sent_request *request, span_t retry_after,
                            mono_t now);
