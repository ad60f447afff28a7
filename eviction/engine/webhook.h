// Other tools' Evictions. One is *held* from its first try until the pod has gone, the node's mark
// has, or nobody asks any more. Meanwhile the pod counts as due in its workload's step.
#pragma once

#include "eviction/engine/holds.h"

// After this many failed patches, a pod is only held to its floor. A refusal counts for several.
enum { FAILED_PATCHES = 6, REFUSAL_COUNTS = 3 };

// Ends the pod's held Eviction if that has lost its cause, and resumes one of the last leader's.
// Returns when it would be abandoned, or NEVER.
mono_t update_held_eviction(struct engine *engine, struct cached_pod *cached, mono_t now);
struct decision decision_for_caller(const struct engine *engine, const struct cached_pod *cached);
void note_held_step(const struct engine *engine, struct held_eviction *held,
                    const struct pod_step *step, mono_t now);

// The autoscaler's annotation that the pod is to have, or NULL. `until` is when that ends.
const char *annotation_for(const struct cached_pod *cached, mono_t now, mono_t *until);

// A `node` of NULL ends them all.
void end_held_evictions(struct engine *engine, const struct cached_node *node, mono_t now);
void save_held_evictions(const struct engine *engine, struct stamps *saved, struct moment now);

// ---- For admission.c

struct held_eviction *find_held_eviction(const struct engine *engine, const char *namespace,
                                         const char *name);
void hold_eviction(struct engine *engine, struct cached_pod *cached, struct cached_node *node,
                   uint64_t marked_version, mono_t now);
struct report_subject subject_of_held(const struct engine *engine,
                                      const struct held_eviction *held);

// Counts and logs what came of it, unless that is done, or no Eviction was refused.
void conclude_held_eviction(struct engine *engine, struct held_eviction *held,
                            enum held_result result, const char *why);
