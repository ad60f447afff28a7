// One pod of a workload, as a step sees it.
#pragma once

#include "model/objects.h"

enum SMALL member_state {
    MEMBER_ACTIVE,
    MEMBER_SUCCEEDED, // a Job's
    MEMBER_TERMINATING,
    MEMBER_GONE, // or failed
};

// What evictd has sent to remove the pod, and the cluster does not show yet.
enum SMALL member_request {
    REQUEST_NONE,
    REQUEST_REMOVING, // it is in flight
    REQUEST_DOUBTFUL, // it got no answer, and may still take effect
    REQUEST_REMOVED,
};

struct member {
    const char *name, *node;
    const char *owner_uid;     // as in struct pod, so its ReplicaSet's also while it is detached
    const char *trouble;       // the scheduler's message, or else a container's reason; may be NULL
    mono_t created_at;         // at the latest
    mono_t ready_at;           // when it last became Ready, or stopped being so
    mono_t runs_unready_since; // as in struct pod, or NEVER
    struct candidate *candidate; // NULL unless it is due, or has the record of a detachment
    enum member_state state;
    enum member_request request;
    bool ready, detached;
    bool set_unready; // by evictd, so it still answers but its Services send it no requests
    bool unschedulable, kept_out;

    // The caller sets these.
    bool node_down;              // so it serves nobody, whatever its status says
    bool landed_on_tainted_node; // so it has a deadline itself, and replaces nobody
    bool detaching;              // by a patch that is on its way
    bool matched_as_replacement; // of a pod that has left
};

// The strings are the pod's. The times are the API's, which are whole seconds.
struct member member_of(const struct pod *pod, struct moment now);

// How long the pod took to become Ready, which its replacement is expected to take too.
span_t pod_start_up(const struct pod *pod);

// NEVER unless it is Ready.
mono_t member_available_at(const struct member *member, const struct owner *owner);
