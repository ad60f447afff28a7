// Feeds workload_step with what the controller knows, and acts on its answer.
#pragma once

#include "eviction/engine/state.h"

// The pod's next step. `decision` is NULL unless it is due or is replaced early, and evictd may
// act.
struct pod_step review_in_workload(struct engine *engine, struct tracked_pod *tracked,
                                   const struct decision *decision, mono_t now);
void leave_workload(struct engine *engine, struct tracked_pod *tracked, mono_t now);

// At its alarm. It may end the following of the workload, and so free it.
void step_workload(struct engine *engine, struct followed_workload *workload, mono_t now);
void stop_following_workloads(struct engine *engine); // once no pod is moving

// A pod of a tainted node has come, changed or gone, or has another deadline.
void note_pod_in_workload(struct engine *engine, const struct tracked_pod *tracked, mono_t now);

// For a queued pod whose turn has come: whether its step may have changed unnoticed.
bool needs_workload_review(const struct engine *engine, const struct tracked_pod *tracked,
                           mono_t now);

// Until when the reads behind the pod's step are fresh enough to send its request.
mono_t step_holds_until(const struct tracked_pod *tracked);

// Whether they are now. If not, its workload is read again.
bool confirm_step(struct engine *engine, const struct tracked_pod *tracked, mono_t now);
