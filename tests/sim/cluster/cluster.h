// The cluster's true state. Histories only grow, so a state can be pointed to for a whole run.
#pragma once

#include "base/buffer.h"
#include "tests/sim/sim.h"

enum { NODES = 6, SLOTS = 64, TOLERATIONS = 3, WAVES = 3, HISTORY = 2048, PODS = 512, SETS = 24 };
// Where a pod is until it is scheduled, in the worlds that leave this node out.
enum { NOWHERE = NODES - 1 };
enum { PLAIN, VALUED, NOT_READY, UNREACHABLE, OUT_OF_SERVICE, DRAIN, TAINTS, WILDCARD = TAINTS };
enum { OWN_NAMESPACE, SHOP, BATCH, NAMESPACES };
// Each namespace has one of each, but a Job for every pod. WEB is a Deployment with two
// ReplicaSets.
enum { NO_OWNER, JOB, DAEMON_SET, STATEFUL_SET, WEB, OWNERS };
enum { OWN_SLOT }; // evictd's own pod
// Whose taint DRAIN is, in the worlds that have callers.
enum mark { ANY_TOOL, KARPENTER, AUTOSCALER, MARKS };
#define FOREVER INT64_MIN
#define EPOCH_MS INT64_C(1800000000000)

struct true_taint {
    bool on, dated;
    int id; // new each time that the taint is put on
    mono_t since, outage_since, ended;
    span_t backdated; // of a pasted timeAdded
};

struct true_node {
    mono_t at, taints_written, created;
    mono_t ready_since;             // the last change of its Ready condition, either way
    mono_t down_since, returned_at; // the last of each, or 0
    uint64_t version;
    int index, generation;
    bool exists, unready;
    struct true_taint taints[TAINTS];
    char *json; // once it has been served
};

struct true_pod {
    mono_t at, arrived, hold_until; // hold_until is 0 without the annotation
    mono_t deleted_at, starts_at;   // it turns Ready at `starts_at`, unless that is 0
    mono_t created, ready_since;    // the second is its last change, either way
    uint64_t version;
    int slot, uid, node, namespace, owner, replica_set, priority, grace, wave;
    int toleration_count;
    bool exists, terminating, finished, mirror, restored, ready;
    bool set_unready;       // by a patch of its Ready condition; `ready` is of its containers
    mono_t unready_at;      // of the last such patch
    bool detached;          // its Deployment is its owner
    bool kept_out;          // it is NOWHERE by its own anti-affinity
    enum mark annotated;    // by evictd, for this tool
    const char *record;     // the annotation evictd/detached as JSON; with the label
    const char *disruption; // the reason of its DisruptionTarget condition
    struct {
        int taint;
        int64_t seconds;
    } tolerations[TOLERATIONS];
    const struct true_pod *previous; // of the same UID
    char *json;
};

enum { AUTOMATIC = -1 };

// In seconds; -1 is unset. The one rule is for `rule_taint`, or for every taint if that is
// WILDCARD.
struct true_policy {
    bool paused, dry_run, drains, has_rule, rule_skips;
    int rule_taint, rule_grace, rule_force, grace, least, most, lead, force, max_hold, termination;
    int per_second, per_minute, replace_first;
    int replace_after;   // 0 is unset
    int unready_for;     // 0 is unset
    int empty_within;    // 0 is unset
    int max_unavailable; // a count, AUTOMATIC, or 0 for unset
    bool waves;          // later rules give pods the wave of their label
};

// How the Evictions of an owner's pods are answered.
enum stance { ALLOWS, BUDGET_REFUSES, BUDGETS_OVERLAP, ADMISSION_DENIES, WEBHOOK_IS_DOWN };
enum namespace_phase { NAMESPACE_ACTIVE, NAMESPACE_TERMINATING, NAMESPACE_VANISHED };

// The one workload in SHOP whose controllers run, in the worlds that have one.
struct true_workload {
    bool managed, exists, recreates, has_claim, claim_is_exclusive;
    int owner; // WEB or STATEFUL_SET, whose pods take the slots from 1 on
    int replicas, max_surge, max_unavailable, min_ready;
    int generation;    // a Deployment that is created again has another UID
    int min_available; // of its budget; 0 without one
    bool has_service;
    span_t sync_period; // of its pods' kubelets; 0 in the worlds without Services
    span_t budget_lag;
    mono_t changed_at, stalled_until;
    bool over_quota, never_ready, lands_anywhere, no_room, kept_out; // its new pods
    int quota;          // the most pods that it may have, terminating ones too; 0 is any number
    bool quota_refused; // its ReplicaFailure condition

    struct true_set {
        bool exists;
        int generation, replicas;
        bool woken, quota_refused;
        span_t back_off;
        mono_t scaled_at, retry_at, expects_until;
    } sets[SETS];
    int newest_set;
    int victims[SLOTS];  // the UIDs of the pods that a ReplicaSet has chosen to delete
    int pod_states_seen; // by the ReplicaSet controller
};
enum { MOST_REPLICAS = 5 };

extern struct cluster {
    uint64_t version, compacted; // no watch or cached list is older than `compacted`
    int node_count, slot_count, node_states, pod_states, uids, taint_ids;
    struct true_node *nodes[NODES];
    mono_t pods_follow_at[NODES];  // its last change of readiness
    struct true_pod *slots[SLOTS]; // a new pod takes the name of the one before it in its slot
    mono_t ends_at[SLOTS];         // of a terminating pod
    struct true_pod *pods[PODS];   // by UID, from 1
    enum stance stances[NAMESPACES][OWNERS];
    enum namespace_phase phases[NAMESPACES];
    struct true_policy policy;
    struct true_workload web;
    char *records[HISTORY];
    int record_count;
    bool own_drain; // DRAIN is evictd/drain, which drains whatever drainTaints says
    enum mark mark;
    bool spot;           // every node has such a label
    bool teams_annotate; // the managed pods have the tool's annotation of their own
    bool early_taints;   // a node that is not Ready has unreachable:NoSchedule
    bool pastes;         // some taints get an old timeAdded
} cluster;

extern struct true_node node_history[HISTORY];
extern struct true_pod pod_history[HISTORY];

// cluster.c. What an edit returns may be changed until time moves on.
void cluster_begin(void);
void cluster_add_nodes(int count);
struct true_node *cluster_edit_node(int index);
void cluster_set_taint(int index, int taint, bool on);
void cluster_set_ready(int index, bool ready); // with no NoExecute taint, which can come much later
void cluster_swap_outage_taints(int index);
struct true_pod *cluster_add_pod(int slot, int namespace, int node, int owner);
struct true_pod *cluster_edit_pod(int slot);
void cluster_tolerate(struct true_pod *pod, int index, int taint, int64_t seconds);
void cluster_terminate(int slot, const char *disruption);
void cluster_restore(void); // etcd from a backup, in which the pods that were leaving are alive
const struct true_pod *cluster_pod_at(int uid, uint64_t version); // NULL before it came
bool cluster_has_room(void);
void cluster_tick(void);
void cluster_end(void);

static inline bool is_outage_taint(int taint)
{
    return taint == NOT_READY || taint == UNREACHABLE;
}

static inline int outage_twin(int taint)
{
    return NOT_READY + UNREACHABLE - taint;
}

static inline bool is_failed(const struct true_node *node)
{
    return node->taints[NOT_READY].on || node->taints[UNREACHABLE].on ||
           node->taints[OUT_OF_SERVICE].on;
}

static inline bool has_early_taint(const struct true_node *node)
{
    return cluster.early_taints && node->exists && node->unready;
}

static inline bool is_down(const struct true_node *node)
{
    return node->unready || is_failed(node);
}

// `number` tells Jobs apart.
static inline bool belongs_to(const struct true_pod *pod, int namespace, int owner, int number)
{
    return pod->namespace == namespace && pod->owner == owner &&
           (owner != JOB || pod->uid == number);
}

static inline bool is_managed(const struct true_pod *pod)
{
    return cluster.web.managed && pod->namespace == SHOP && pod->owner == cluster.web.owner;
}

static inline bool is_alive(const struct true_pod *pod)
{
    return pod->exists && !pod->terminating && !pod->finished;
}

static inline bool is_pending(const struct true_pod *pod)
{
    return is_managed(pod) && pod->node == NOWHERE;
}

static inline bool is_ready_in_api(const struct true_pod *pod)
{
    return pod->ready && !pod->set_unready;
}

// It is available, unless it has been set unready.
static inline bool can_serve(const struct true_pod *pod)
{
    return is_alive(pod) && pod->ready &&
           sim.now >= pod->ready_since + cluster.web.min_ready * SECOND;
}

static inline bool is_available(const struct true_pod *pod)
{
    return can_serve(pod) && !pod->set_unready;
}

// services.c
bool budget_allows(const struct true_pod *pod);
void kubelets_tick(void);

// controllers.c
void controllers_begin_rollout(void);
bool controllers_are_idle(void);
bool quota_has_room(void);
int controllers_pick_node(void);
void controllers_add_pod(int set, int node);
bool controllers_tick(void); // whether they changed anything

// replica_sets.c
int replica_set_count(int set, bool available);
void replica_set_scale(int number, int replicas);
void replica_sets_tick(void);

// changes.c: random ones
void change_node(int index);
void change_pod(int slot);
void change_workload(void);
void change_stance(void);
void change_namespace(void);
void change_policy(void);
void change_something(void);

// render.c
const char *taint_name(int taint);
extern const char *const namespace_names[NAMESPACES];
extern const char *const tool_annotations[MARKS];
const char *render_node(const struct true_node *node);
const char *render_pod(const struct true_pod *pod);
void render_policy(struct buffer *out, const struct true_policy *policy);
