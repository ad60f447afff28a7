// Where kube-scheduler would put the replacements of leaving pods, one after another.
#pragma once

#include "base/text.h"
#include "forecast/scheduler/landing.h"
#include "forecast/snapshot/snapshot.h"

// What becomes of a pod that is taken off its node.
enum old_pod {
    OLD_POD_GONE,
    OLD_POD_TERMINATING, // for good, as on a dead node
};

// The nodes must be sorted, and have their previewed taints. The snapshot must outlive it.
struct scheduler *scheduler_new(const struct snapshot *snapshot);
void scheduler_free(struct scheduler *scheduler);

// Takes a pod off its node. A later call may turn OLD_POD_TERMINATING into OLD_POD_GONE.
void scheduler_remove(struct scheduler *scheduler, const struct pod *pod, enum old_pod becomes);

// Places the pod's replacement, which takes room from later ones unless it is Pending.
struct landing scheduler_place(struct scheduler *scheduler, const struct pod *pod);

// The same, but nothing changes.
struct landing scheduler_try(struct scheduler *scheduler, const struct pod *pod);

// Call it once all pods are placed. As in the scheduler, Pending pods are tried again, since what
// they waited for may have moved.
void scheduler_settle(struct scheduler *scheduler);

// Then call this for each landing. True if the replacement was placed anew, because it was Pending
// or lost its place to one of higher priority.
bool scheduler_revise(struct scheduler *scheduler, const struct pod *pod, struct landing *landing);

// Keeps a pod that the plan does not show out of the notes. Call it before the pod is placed.
void scheduler_omit(struct scheduler *scheduler, const struct pod *pod, bool omitted);

// What is not modelled, or was not readable, and bears on a pod that was placed.
void scheduler_notes(const struct scheduler *scheduler, struct lines *notes);
