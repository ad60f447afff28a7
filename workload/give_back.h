// Whether a detached pod may go back to its ReplicaSet, which then deletes a pod of its own choice.
// The controller and `hand-back` share this rule.
#pragma once

#include "workload/member.h"

// The last time that a pod's node was down.
struct node_failure {
    mono_t began_at, ended_at; // the second is NEVER while it lasts
};
#define NO_NODE_FAILURE ((struct node_failure){LONG_AGO, LONG_AGO})

// A ReplicaSet's pods, with those that are on their way back to it.
struct set_count {
    int64_t wanted, ready;
};

struct give_back_input {
    const struct member *member;
    struct node_failure node_failure;
    int64_t wanted;    // by its workload
    int64_t available; // of its workload's attached pods
    struct set_count set;
};

// From when it may go back, if nothing changes; or NEVER.
mono_t may_go_back_at(const struct give_back_input *input);
