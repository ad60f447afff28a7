// Finds detached pods, and sends the patches that give them back.
#pragma once

#include "eviction/engine/state.h"

// Call it after each step of the pod.
void schedule_give_back(struct engine *engine, struct moving_pod *moving, mono_t now);
void stop_giving_back(struct engine *engine, struct moving_pod *moving, mono_t now);

// A node that may have detached pods is gone. It may register again before they are collected.
void search_again(struct engine *engine, mono_t now);

// Gives the next request, or else lowers `wake`.
bool next_give_back_request(struct engine *engine, const struct bucket *api, mono_t now,
                            struct action *action, mono_t *wake);
void note_give_back_answer(struct engine *engine, struct sent_request *request,
                           enum outcome outcome, const char *detail, span_t retry_after,
                           mono_t now);
