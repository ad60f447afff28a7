// Carries out a step of a pod's removal, so that the pod is always in the queue that its state
// names. It also says what has become of the pod.
#pragma once

#include "eviction/engine/cache.h"

struct removal_effects step_removal(struct engine *engine, struct cached_pod *cached,
                                    struct removal_event event, mono_t now);
void step_on(struct engine *engine, struct cached_pod *cached, enum removal_event_kind kind,
             mono_t now);
void enqueue_pod(struct engine *engine, struct cached_pod *cached, mono_t now);

// Whether the pod is due to be detached, and its workload has no pod to spare.
bool needs_room_first(const struct due_pod *due);

// If a round has begun, gives its retry to the blocked pod that has waited longest.
void give_turn(struct engine *engine, struct cached_workload *workload, mono_t now);
bool has_turn(const struct cached_pod *cached);

// Whether the pod's last step still stands, and the reads behind it are fresh. If not, its workload
// is reconciled, and read again if need be.
bool may_send_now(struct engine *engine, struct cached_pod *cached, mono_t now);

// An eviction starts its siblings' forceAfter again, so a DELETE in flight may have lost its cause.
void note_eviction(struct engine *engine, const struct cached_pod *cached, mono_t at);
uint64_t id_of_workload(const struct cached_workload *workload); // in the ledger

// The node begins to drain, unless that has been said.
void note_drain(struct engine *engine, const struct cached_pod *cached);
void set_drain(struct engine *engine, struct cached_node *node, enum drain drain);

// Says once who removed the pod, and counts that toward a loop.
void report_removed(struct engine *engine, const struct cached_pod *cached);

// The pod has gone, or its node is no longer watched. Its workload's next reconcile says the rest.
void leave_node(struct engine *engine, struct cached_pod *cached, mono_t now);
void finish_pod(struct engine *engine, struct cached_pod *cached); // once no write is in flight
