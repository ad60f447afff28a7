// Carries out a step of a pod's state machine, and keeps the record of requests in flight.
#pragma once

#include "eviction/engine/state.h"

enum { PATCHES_IN_FLIGHT = 16 }; // for pods that stay after all

struct decide_input input_for(const struct engine *engine, const struct tracked_pod *tracked);
struct report_subject subject_of(struct engine *engine, struct tracked_pod *tracked);
struct sent_request *add_request(struct engine *engine, enum action_kind kind,
                                 struct sent_request **holder);
void remove_request(struct engine *engine, struct sent_request *request, enum outcome outcome,
                    mono_t now);
void abort_request(struct engine *engine, struct sent_request *request, mono_t now);
unsigned requests_in_flight(const struct engine *engine);

// Whether a request may leave now, with that part of the budget to spare. If not, lowers `wake`.
bool may_send(const struct engine *engine, const struct bucket *api, double reserve, mono_t now,
              mono_t *wake);

// The node begins to drain, unless that has been said.
void note_drain(struct engine *engine, const struct tracked_pod *tracked);
void set_drain(struct engine *engine, struct tracked_node *node, enum drain drain);
mono_t owner_evicted_at(const struct tracked_pod *tracked);
void enqueue_pod(struct engine *engine, struct tracked_pod *tracked, mono_t now);

// Every change of state goes through here, so a pod is always in the list that its state names.
struct removal_effects step_removal(struct engine *engine, struct tracked_pod *tracked,
                                    struct removal_event event, mono_t now);

void step_on(struct engine *engine, struct tracked_pod *tracked, enum removal_event_kind kind,
             mono_t now);
