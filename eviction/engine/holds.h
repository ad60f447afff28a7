// The life of a hold: from someone else's first Eviction of a pod until the pod has gone, the mark
// has, or nobody asks any more. Meanwhile the pod counts as due in its workload's step.
#pragma once

#include "eviction/engine/state.h"

// `marked_version` is that of a node that showed the mark.
void begin_hold(struct engine *engine, struct tracked_node *node, const struct pod *pod,
                uint64_t marked_version, mono_t now);

struct report_subject subject_of_hold(const struct engine *engine, const struct hold *hold);

// Counts and logs what came of it, unless that is done, or no Eviction was held.
void conclude_hold(struct engine *engine, struct hold *hold, enum hold_result result,
                   const char *why);
void end_hold(struct engine *engine, struct hold *hold, const char *why, mono_t now); // NULL too
void end_holds(struct engine *engine, const struct tracked_node *node, mono_t now);   // NULL is all
void end_holds_of_missing_pods(struct engine *engine, const struct tracked_node *node,
                               mono_t list_began, mono_t now);

// Ends the pod's hold if that has lost its cause, and resumes one of the last leader's.
void review_hold(struct engine *engine, struct tracked_pod *tracked, mono_t now);
struct decision decision_of_hold(const struct engine *engine, const struct hold *hold,
                                 const struct tracked_pod *tracked);
void act_on_held_step(struct engine *engine, const struct moving_pod *moving, mono_t now);
void note_held_patch_answer(struct engine *engine, struct hold *hold, enum outcome outcome,
                            span_t retry_after, mono_t now);

void save_holds(const struct engine *engine, struct stamps *saved, struct moment now);
void count_holds(const struct engine *engine, struct census *census);
