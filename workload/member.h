// One pod of a workload, as a step sees it.
#pragma once

#include "model/objects.h"

enum SMALL member_state {
    MEMBER_ACTIVE,
    MEMBER_SUCCEEDED, // a Job's
    MEMBER_TERMINATING,
    MEMBER_GONE, // or failed
};

// What evictd has sent, and the cluster does not show yet.
enum SMALL member_request {
    REQUEST_NONE,
    REQUEST_REMOVING, // it is in flight
    REQUEST_DOUBTFUL, // a removal got no answer, and may still take effect
    REQUEST_REMOVED,
};

struct member {
    const char *name, *node;
    const char *owner_uid; // as in struct pod, so its ReplicaSet's also while it is detached
    const char *trouble;   // the scheduler's message, or else a container's reason; may be NULL
    mono_t created_at;     // at the latest
    mono_t ready_at;       // when it last became Ready, or stopped being so
    wall_t ready_since;    // the same by the API, which tells whether it has changed unseen
    struct candidate *candidate; // NULL unless it is due, or has the record of a detachment
    enum member_state state;
    enum member_request request;
    bool ready : 1, detached : 1;
    bool unschedulable : 1, kept_out : 1;

    // The caller sets these.
    bool node_failed : 1; // its node is down, so it serves nobody, whatever its status says
    bool temporary : 1;   // it has landed where it has a deadline, and so replaces nobody
    bool detaching : 1;   // by a patch that is on its way
    bool spent : 1;       // it has been taken for the replacement of a pod that left
};

// A member that is first seen now. `watched` is whether the watch has just shown it being created.
// The strings are the pod's.
struct member member_of(const struct pod *pod, bool watched, struct moment now);

// `watched` is whether the watch has shown this change as it happened. Leaves the strings alone.
void member_update(struct member *member, const struct pod *pod, bool watched, struct moment now);

// How long the pod took to become Ready, which its replacement is expected to take too.
span_t pod_start_up(const struct pod *pod);

// NEVER unless it is Ready.
mono_t member_available_at(const struct member *member, const struct owner *owner);
