// A request that the engine wants sent.
#pragma once

#include "model/objects.h"

enum SMALL action_kind {
    ACTION_READ_NODE,

    // The steps of a removal.
    ACTION_DETACH,      // hands the pod from its ReplicaSet to its Deployment
    ACTION_DRY_RUN,     // of its Eviction
    ACTION_SET_UNREADY, // takes it out of its Services
    ACTION_EVICT,
    ACTION_SET_DISRUPTION, // sets the pod's DisruptionTarget condition
    ACTION_DELETE,

    // For a pod that stays after all.
    ACTION_CLEAR_DISRUPTION,
    ACTION_SET_UNREADY_TO_STAY,
    ACTION_ANNOTATE, // sets or takes off an autoscaler's annotation
    ACTION_GIVE_BACK,
    ACTION_EVICT_REDUNDANT, // a pod that has been replaced, and can't be given back

    // For a workload that is followed.
    ACTION_READ_OWNER,
    ACTION_READ_REPLICA_SET,
    ACTION_READ_CLAIM,
    ACTION_LIST_SIBLINGS,
    ACTION_WAKE_REPLICA_SET,
    ACTION_LIST_SERVICES,
    ACTION_LIST_BUDGETS,
    ACTION_LIST_BUDGET_PODS,

    ACTION_LIST_DETACHED,
};

struct action {
    enum action_kind kind;
    void *ticket; // names the request in its answer
    const char *node;

    const struct pod *pod;
    int64_t grace_seconds;
    struct detachment detachment; // to record on a pod that is detached
    const char *annotation;       // an autoscaler's, to set on it; may be NULL
    bool at_version; // an Eviction must fail if the kubelet has set the pod Ready since
    bool may_patch_pods;
    mono_t not_after; // when its confirmation goes stale

    // An owner, a claim, or the pods of a list.
    enum workload workload;
    const char *namespace, *name;
    const struct selector *selector;
};
