// Takes a pod out of its Services before its Eviction, by setting its Ready condition to False.
//
// The API server evicts an unready pod without spending its budget, so that must be asked first. A
// dry run of the Eviction asks the budget and any webhook. But it spends nothing either, so evictd
// also counts the budget's pods itself, without those that it has begun to remove.
#pragma once

#include "eviction/engine/cache.h"

// From the dry run on, and also while the kubelet has set the pod Ready again.
bool is_leaving_services(const struct cached_pod *cached, mono_t now);

// Gives the candidate what its step needs to know of this.
void propose_unready(const struct engine *engine, const struct cached_pod *cached,
                     struct candidate *candidate, mono_t now);
bool may_be_set_unready(const struct candidate *candidate); // if a Service selects it
enum action_kind goal_of_step(const struct due_pod *due, mono_t now);

// Until when the pod's budget may not show yet that one of its pods has been set unready.
mono_t budget_spent_until(const struct engine *engine, const struct pod *pod);

// The first turns a dry run's answer into a refusal if the budget has no room. The second takes in
// any answer of a removal, after the removal's own step.
void judge_dry_run(const struct engine *engine, const struct cached_pod *cached,
                   struct answer *answer, mono_t now);
void note_answer_for_unready(struct engine *engine, struct cached_pod *cached,
                             const struct answer *answer, mono_t now);

// Takes in the answer to a patch that sets the pod unready, whether it is to leave or not.
void note_unready_patch(struct engine *engine, struct cached_pod *cached, enum outcome outcome,
                        const char *detail, mono_t now);
