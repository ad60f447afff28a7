// The few fields of nodes, pods and budgets that evictd uses, as plain structs. Every string is
// interned and never NULL, unless its comment says otherwise.
#pragma once

#include "base/times.h"
#include "model/placement.h"

enum SMALL effect {
    EFFECT_ANY, // only in a toleration
    EFFECT_NO_SCHEDULE,
    EFFECT_PREFER_NO_SCHEDULE,
    EFFECT_NO_EXECUTE,
    EFFECT_UNKNOWN,
};
extern const char *const effect_names[]; // by enum effect; NULL at EFFECT_UNKNOWN

struct taint {
    const char *key, *value;
    enum effect effect;
    wall_t added;
};

// evictd sets this one on a node whose Lease has fallen silent.
extern const struct taint suspect_taint;

struct toleration {
    const char *key, *value;
    enum comparison op;
    enum effect effect;
    bool timed;
    int64_t seconds;
};

// A workload in the record that `drain` leaves on a node. docs/formats.md has the format.
#define DRAIN_ANNOTATION "evictd/drain"
#define DRAIN_TAINT_KEY "evictd/drain"
struct recorded_workload {
    const char *namespace, *workload, *name;
    int64_t ready; // its pods when the drain began
    int64_t floor; // that the operator has accepted, or INT64_MAX
};

struct drain_record {
    struct recorded_workload *items;
    size_t count;
};

struct node {
    const char *name, *uid;
    const char *tainted_by; // who ran `drain`, else the field manager of its taints; may be NULL
    uint64_t version;
    struct labels labels;
    struct taint *taints;
    struct amounts *allocatable; // only `plan` decodes it; NULL if the node reports none
    struct drain_record *drain;  // NULL unless `drain` set its present taint
    wall_t taints_written;       // the managedFields time of spec.taints
    wall_t ready_changed;        // its Ready condition's last change; unset if it has had none
    uint32_t taint_count;
    bool cordoned;
    bool unready;  // it has a Ready condition that is not True
    bool starting; // that has been False ever since the node was created
};

enum SMALL workload {
    WORKLOAD_DEPLOYMENT,
    WORKLOAD_REPLICA_SET,
    WORKLOAD_STATEFUL_SET,
    WORKLOAD_JOB,
    WORKLOAD_DAEMON_SET,
    WORKLOAD_OTHER,
    WORKLOAD_NONE,
    WORKLOAD_COUNT,
};
extern const char *const workload_names[]; // ends with NULL

enum SMALL phase { PHASE_PENDING, PHASE_RUNNING, PHASE_FINISHED };

// The reason of a true DisruptionTarget condition.
enum SMALL disruption {
    DISRUPTION_NONE,
    DISRUPTION_EVICTION_API,
    DISRUPTION_BUILT_IN,
    DISRUPTION_EVICTD, // before a DELETE
    DISRUPTION_OTHER
};

#define TEMPLATE_HASH_LABEL "pod-template-hash"
// Cilium leaves a key that begins so out of a pod's identity. Any other would change it.
#define DETACHED_LABEL TEMPLATE_HASH_LABEL ".evictd/detached"
#define DETACHED_ANNOTATION "evictd/detached"
// Release 0.1 moved the pod's hash to this label.
#define FIRST_DETACHED_LABEL "evictd/detached"

// What shows that a pod was taken from its ReplicaSet. docs/formats.md has the format.
struct detachment {
    const char *deployment_uid;  // NULL unless the Deployment controls it
    const char *replica_set_uid; // NULL if the record has lost it
    const char *removed_hash;    // NULL unless release 0.1 detached it
    bool owned;                  // it has a controlling owner
    wall_t since;
    int64_t available; // its Deployment's pods once it is replaced
    int64_t replicas;  // that its Deployment wanted then
};

// Each keeps an autoscaler from adding a node for a pod. The last names the one that evictd has
// set.
#define DO_NOT_DISRUPT_ANNOTATION "karpenter.sh/do-not-disrupt"
#define DAEMON_SET_POD_ANNOTATION "cluster-autoscaler.kubernetes.io/daemonset-pod"
#define ANNOTATED_ANNOTATION "evictd/annotated"

// The reason of the Ready condition that evictd sets to False.
#define UNREADY_REASON "UnreadyByEvictd"

// Longer values are not kept, and no rule can name one.
enum { ANNOTATION_VALUE_LIMIT = 256 };

struct pod {
    const char *namespace, *name, *uid, *node;
    // Of the controlling owner, or the one that it was detached from. A Deployment goes by its
    // name.
    const char *owner_uid, *owner_name, *owner_kind;
    const char *hold_until; // the annotation's text; NULL without one
    uint64_t version;
    struct labels labels, annotations;
    const struct toleration *tolerations; // interned too
    size_t toleration_count;
    const char **claims; // the names of its PersistentVolumeClaims, closed by NULL; may be NULL
    const char *unschedulable;   // the scheduler's message; NULL unless it found no node
    const char *waiting;         // a container's reason, such as ImagePullBackOff; may be NULL
    const char *finalizers;      // joined by commas; NULL unless it is terminating, and has any
    const char *annotated;       // a literal: the annotation that evictd has set, "" if it has been
                                 // changed since, or NULL
    struct placement *placement; // may be NULL
    struct detachment *detachment; // may be NULL
    wall_t created;
    wall_t ready_since;        // when it last became Ready, or stopped being so
    wall_t unready_since;      // when evictd set it unready
    wall_t runs_unready_since; // zero unless its containers run, and its kubelet finds it unready
    wall_t deleted;            // when it began to terminate
    wall_t scheduled;          // PodScheduled's transition, else the creation time
    int64_t grace_seconds;     // its own or, once it is terminating, the one in force
    int64_t priority;
    unsigned sharers; // beside its first owner
    enum workload workload;
    enum phase phase;
    enum disruption disruption;
    bool terminating : 1, mirror : 1, ready : 1, succeeded : 1;
    bool has_do_not_disrupt : 1, has_daemon_set_pod : 1; // those annotations, by its own team
    bool set_unready : 1;     // by evictd. It is `ready` all the same, since it goes on answering.
    bool meant_to_end : 1;    // its restartPolicy is not Always
    bool forbids_overlap : 1; // by the annotation evictd/overlap
    bool writes_block_volume : 1; // an inline one, such as iscsi, which takes only one writer
    bool repels_in_domain : 1; // its anti-affinity keeps its siblings off other nodes than its own
    bool asks_to_finish : 1;   // by an annotation of Karpenter or of the cluster autoscaler
    bool kept_out : 1;         // it is unschedulable by its own anti-affinity, spread or host port
};

// The pods of a list. A `version` of 0 means that it has failed.
struct pod_list {
    struct pod **pods;
    size_t count;
    uint64_t version;
};

// A Deployment, ReplicaSet, StatefulSet or Job.
struct owner {
    enum workload workload;
    const char *uid;
    const char *controller_uid; // of its own controlling owner; empty without one
    struct selector selector;
    const char *failure;   // the message of its ReplicaFailure condition; empty without one
    int64_t replicas;      // how many pods it wants: none once it is terminating or finished
    int64_t first_ordinal; // of a StatefulSet
    int64_t max_surge, max_unavailable; // in a rollout; both are 0 under Recreate
    span_t min_ready;
    bool recreates, terminating;
    bool forbids_overlap; // by the annotation evictd/overlap
    bool over_quota;      // that is its failure
};

struct budget {
    const char *namespace, *name;
    bool selects; // a budget without a selector covers no pod
    struct selector selector;
    int64_t allowed, healthy, desired;
    bool lets_unready_go;
};

struct budget_list {
    struct budget **items;
    size_t count;
};

struct service {
    const char *namespace;
    struct selector selector; // an empty one selects no pod
    bool load_balancer;
};

struct service_list {
    struct service **items;
    size_t count;
};

struct taint taint_copy(const struct taint *taint);
bool taint_same(const struct taint *a, const struct taint *b); // key, value and effect
char *taint_format(const struct taint *taint);                 // kubectl's syntax; the caller frees
void taint_free(struct taint *taint);

const struct taint *node_find_taint(const struct node *node, const struct taint *taint);
bool pod_has_disruption_condition(
    const struct pod *pod);                  // by an Eviction or by evictd, in vain so far
struct pod *pod_share(struct pod *pod);      // it then takes one more pod_free
bool pod_is_detached(const struct pod *pod); // its Deployment controls it

bool reason_is_failure(const char *waiting); // as CrashLoopBackOff is; accepts NULL
bool pod_is_healthy(const struct pod *pod);  // as a disruption budget counts it
bool service_selects(const struct service *service, const struct pod *pod);

bool pod_awaits_give_back(const struct pod *pod); // it lives, and has the record of a detachment

// The name of the ReplicaSet that a Deployment's pod has or had, or NULL. The caller frees.
char *pod_replica_set_name(const struct pod *pod);

// The pod's workload in the node's record, or NULL.
const struct recorded_workload *node_recorded_workload(const struct node *node,
                                                       const struct pod *pod);

int64_t pod_ordinal(const char *name); // of a StatefulSet's pod; -1 if the name has none

// "Deployment/web", or NULL without an owner. The caller frees.
char *pod_format_owner(const struct pod *pod);

void node_free(struct node *node); // these five accept NULL
void owner_free(struct owner *owner);
void pod_free(struct pod *pod);
void budget_free(struct budget *budget);
void service_free(struct service *service);
void budget_list_free(struct budget_list *list); // both leave it empty
void service_list_free(struct service_list *list);
