// Builds the input of a workload's step from the cache, and takes the step. All of it lasts for one
// reconcile.
#pragma once

#include "eviction/engine/writes.h"

struct stepped_pod {
    struct cached_pod *cached;
    struct member member;
    struct candidate candidate; // if the member points to it
    const struct owner *owner;  // whose pod it counts as; NULL while that is unknown
    struct write_effects writes;
    bool matters; // its step depends on what is read of its workload

    // What its own deadline says, before its workload has a say.
    struct removal_event event;
    struct force_waits due_taints;
    bool gets_event;
    bool pins_volume; // its node is down, and it has a claim that only one node can mount
    bool awaits_wave; // as in struct candidate
};

struct members {
    struct cached_workload *workload;
    struct stepped_pod *pods;
    size_t count;

    // From the step.
    struct workload_status status;
    bool has_surplus;
    mono_t followed_until; // for the sake of a later step
};

struct stepped_pod member_of_cached(const struct engine *engine, struct cached_pod *cached,
                                    mono_t now);

// Makes the pod a candidate if it is to move, or has the record of a detachment. `decision` is NULL
// unless it is due or is replaced early, and evictd may act.
void propose(const struct engine *engine, struct stepped_pod *pod, const struct decision *decision,
             mono_t now);

// Follows the workload if that matters, and sets each candidate's step. Returns when time alone
// changes the workload's counts.
mono_t step_members(struct engine *engine, struct members *members, mono_t now);

bool has_open_node_in_domain(const struct engine *engine, const struct cached_pod *cached);
