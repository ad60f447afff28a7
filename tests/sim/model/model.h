// The checks. They know the true history, what each replica has been told, and what it has sent.
//
// "May" is the earliest that a correct evictd could act, and sending before it is a violation.
// "Must" is the latest, and holds only while the way is clear: a leader runs and no fault has
// effect. A replica's own knowledge dies with it, but for what the ledger is sure to hold.
//
//   observe.c   takes in the traffic, and calls the checks
//   leader.c    who leads, whether the way is clear, and what the ledger holds
//   deadline.c  when a pod may and must go
//   removal.c   no removal without a confirmed cause, and none left running without one
//   force.c     no DELETE before forceAfter, or without a fresh condition
//   limits.c    maxNodesPerMinute and maxEvictionsPerSecond
//   outage.c    the wait for not-ready and unreachable
//   waves.c     no pod goes while a lower wave holds it
//   floor.c     no workload is taken below its floor
//   unready.c   a pod leaves its Services first, within its budget, and not for ever
//   blink.c     a node that blinks releases no pod that the floor held
//   sets.c      a pod goes back only when that is free, and none is detached from a surplus
//   stranded.c  a pod that can't go back is evicted only when its workload is whole without it
//   quota.c     a replacement is created as soon as a quota has room for it
//   replacing.c no pod is detached past maxSurge, or evicted before its replacement is available
//   failover.c  replaceAfter starts a replacement on time, but not when every node has failed
//   held.c      others' Evictions are held to the floor, and no longer than forceAfter
//   annotation.c a held pod has its autoscaler's annotation, and only while that tool asks
//   owners.c    no pod outlives its owner's wish, and no detached pod is forgotten
//   lateness.c  no due pod is late, or forgotten
//   order.c     who goes first
#pragma once

#include "tests/sim/process/replica.h"

// A set of taints, with one bit for each.
#define HAS(set, taint) ((set) >> (taint)&1U)
#define ONLY(taint) (1U << (taint))

#define READ_FRESH_FOR (3 * SECOND)
// A removal that got no answer may land for this long, and then a list must show that it has not.
#define IN_DOUBT_FOR (46 * SECOND)
// A request without an answer may land late, so evictd looks again after this long.
#define LOOKS_AGAIN_AFTER (45 * SECOND)
// A kubelet that is back has reported its pods by then.
#define PODS_REPORTED_WITHIN (15 * SECOND)
// emptyWithin leaves this long for the requests that force a pod.
#define HARD_END_LEAD (3 * SECOND)

// A removal request that has left, and was not aborted.
struct attempt {
    enum route route;
    enum answer answer; // NO_ANSWER if there was none
    mono_t sent, ended;
};

// What a replica knows of a pod.
struct told_pod {
    const struct true_pod *newest;
    const struct true_pod *applied; // without the events that wait for a running list
    const struct true_pod *sibling; // the newest, with what its workload's lists have shown
    struct attempt last, last_eviction, last_patch;
    uint64_t touched_version; // the one that it knew when it last tried to detach or remove the pod
    uint64_t patched_version; // the last that it has set unready, by the answer
    mono_t dry_run_passed_at; // 0 if the last did not
    int throttled_patches, failed_give_backs;
    bool give_back_refused; // the last
    bool may_hold_token;    // of maxEvictionsPerSecond
    mono_t throttled_at, quiet_until;
};

// What a replica knows.
struct view {
    const struct replica *replica;
    const struct true_node *nodes[NODES];
    struct node_read {
        const struct true_node *state;
        mono_t began, answered;
        mono_t pods_watched_since; // NEVER without an open watch
    } reads[NODES];
    mono_t pods_listed_at[NODES], pods_dropped_at[NODES];
    mono_t blind_until; // it may know what happened before this only from timestamps
    mono_t changed_at;  // its policy or any node
    mono_t held_until, took_over_at;
    bool nodes_listed, leading, consulted; // the ledger, since it took over
    mono_t answered_at, outage_wait_until;
    int replicas, generation;                 // of the managed workload, as last read
    mono_t owner_read_at, siblings_listed_at; // when the last of each arrived, or 0
    struct told_list {                        // the latest lists of a node's or a workload's pods
        uint64_t version;
        mono_t began;
    } lists[32];
    size_t list_count;
    uint64_t watched_version; // of the last pod event
    struct told_set {
        int replicas;
        mono_t read_at;
    } sets[SETS];
    bool saw_quota, quota_refuses; // in any read, and in the last
    bool writes_refused;
    mono_t dry_runs_refused_since; // by the budget, with none that passed; or 0
    double tokens;
    mono_t tokens_at;
    struct told_pod pods[PODS];
};

// Of one taint, from when it is put on until it is taken off.
struct taint_record {
    mono_t starts_by;    // as the leader counts it; NEVER until the way has been clear
    bool trusts_stamp;   // some leader had nothing better than its timeAdded
    mono_t may_drain_at; // the last time that it may have got past maxNodesPerMinute, or 0
    mono_t drains_since; // since when it is sure to be past that limit, or 0
};

struct pod_record {
    struct {
        int id;                    // of the taint that the next two are about
        mono_t first, since_pause; // the earliest refusals that forceAfter may count from, or 0
        mono_t first_ever;         // under any taint of this name, or 0
        mono_t counts_by;          // the latest, or 0
    } refusals[TAINTS];
    mono_t namespace_refused_at; // 0 unless that was the answer to its last Eviction
    struct overdue_wait {
        mono_t until, found_at;
        unsigned taints;
        const struct true_pod *pod; // it holds while these three stay the same
        const struct true_node *node;
        uint64_t reloads;
    } overdue;
    struct {
        mono_t sent;        // the last patch that was sent
        mono_t landed_sent; // when the one that detached it was sent
        mono_t landed;
        bool answered;        // its sender learned that it worked
        bool failed;          // a patch did
        bool refused;         // by admission
        int available_before; // the least that its Deployment is sure to have had
        int replicas;         // that its sender took the Deployment to want
        mono_t free_since, had_cause_at, wanted_at, needed_at;
        mono_t due_since; // by what the leader was told, or 0
    } detachment;
    struct unready_record {          // Each time is 0 until then.
        bool may_follow_dry_run;     // one real Eviction, behind a budget that stays closed
        mono_t first_dry_run_at;     // that passed
        mono_t began_at;             // its present wait, at the latest
        mono_t first_set_at, set_at; // when the first and the last patch landed
        mono_t patch_sent;           // of the last that landed
        const struct replica *set_by;
        mono_t stirred_at;       // by any request
        mono_t interrupted_at;   // by a refusal, or a change of its owner
        mono_t refused_at;       // by admission: the patch, or the Eviction that followed it
        int told_healthy[SLOTS]; // the UIDs that its budget was counted with
        bool patched_since_dry_run;
        bool may_stay_ready; // as a request has failed, or has been refused by admission
    } unready;
    mono_t first_asked_at, asked_at;  // by a caller, or 0
    bool removed_by_evictd, credited; // the second, as a detached pod's replacement
    bool removal_unrecorded;          // its sender died before the ledger could have it
    mono_t forced_at;                 // when the request was sent that overrode its floor, or 0
    mono_t shown_at; // the last time that a watch showed it to a replica that did not know it
    unsigned owed;   // the taints under which it must go by now
    mono_t free_of_waves_since[TAINTS]; // NEVER while a lower wave may hold it
    mono_t owed_since, tried_at, deleted_at;
    mono_t obstructed_at, awaited_slot_at, limited_at, blinked_at; // the last time that it was so
    int most_siblings;                                             // since it was last tried
    bool in_flight, turned_down, ever_tried;
};

extern struct model {
    struct view *leader; // the last to take over, while it leads
    mono_t faults_end_at, clear_since, changed_at, reloaded_at;
    mono_t mishaps_end_at, steady_since; // as the first two, but for the usual end of a watch
    uint64_t reloads;

    // The ledger holds all that the leader knew at this time.
    mono_t ledger_covers;
    mono_t written_unseen_at[NODES]; // the last ledger write that lacked a change of its taints
    mono_t ledger_written_at, ledger_damaged_at, consulted_at;

    // What binds the next leader too, if the ledger covers it.
    mono_t paused_at, drain_ended_at, owner_evicted_at[NAMESPACES][OWNERS];
    mono_t node_began_at[NODES];
    mono_t outage_wait_until, outage_wait_known_at;

    // What may hold a pod up.
    mono_t outage_wait_ends_by, slot_taken_by, token_taken_at, request_paid_at;
    mono_t owner_evicted_by[NAMESPACES][OWNERS], owner_tried_at[NAMESPACES][OWNERS];
    int removed[NODES][NAMESPACES][OWNERS], most_owed;
    mono_t read_overtaken_at[NODES]; // by a change of the node
    bool had_slot[NODES];
    mono_t doubt_at, given_back_at; // the last unanswered removal, and give-back, of a managed pod
    mono_t all_failed_at;           // the last time that every node had failed, or 0
    mono_t surplus_at;              // likewise, that a ReplicaSet had too many pods
    mono_t dry_run_at;              // likewise, that a dry run passed
    bool services_unread;           // a list of Services or budgets, or of their pods, has failed
    mono_t evicted_by_caller_at;    // likewise, a caller's Eviction
    struct hold holds[NODES];       // of all its pods
    mono_t early_drain_at[NODES];   // as may_drain_at, for the taint unreachable:NoSchedule
    int early_detachments[NODES];
    mono_t first_detached_at; // or 0
    struct quota_record {
        int lacks, pods_counted; // replacements, and the UIDs that have been looked at for them
        int detached_uid;        // the last
        mono_t obstructed_at, dry_run_at; // the last time that it was so, or 0
    } quota;

    int pod_count, taint_count; // of the records that have been cleared for this seed
    struct pod_record pods[PODS];
    struct taint_record taints[HISTORY];
    struct view views[REPLICAS];
} model;

static inline struct view *view_of(const struct replica *replica)
{
    return &model.views[replica->index];
}

// How far off a time that evictd takes from a timestamp can be.
static inline span_t clock_error(void)
{
    return sim.most_skew - sim.least_skew;
}

static inline bool is_fresh(mono_t arrived_at)
{
    return sim.now <= arrived_at + READ_FRESH_FOR;
}

static inline bool has_siblings(const struct true_pod *pod)
{
    return pod->owner != NO_OWNER && pod->owner != JOB;
}

static inline bool is_refusal(enum answer answer)
{
    return answer == REFUSED || answer == REFUSED_FOR_NAMESPACE;
}

// observe.c
void model_begin(void);
void model_tick(void);
void model_note_change(void); // to the cluster, or to the policy
void model_note_policy_change(void);
void model_note_start(const struct replica *replica);
void model_note_reload(const struct replica *replica, const struct true_policy *before);
void model_note_request(struct request *request);
void model_note_departure(const struct request *request);
void model_note_end(const struct request *request);
void model_note_watch_open(const struct request *watch);
void model_note_node_event(const struct replica *replica, const struct true_node *node);
void model_note_pod_event(const struct replica *replica, const struct true_pod *pod);
void model_after_step(const struct replica *replica);

// leader.c
void model_note_fault(span_t lasts);
void model_note_watch_end(void);
void model_note_freeze(const struct replica *replica, span_t length);
void model_note_exit(const struct replica *replica);
void model_before_step(const struct replica *replica);
void model_note_ledger_read(struct request *request);
void model_note_ledger_written(const struct request *request);
void model_note_ledger_damaged(void);
void leader_note_request(struct view *view, struct request *request);
void leader_note_end(struct view *view, const struct request *request);
void leader_tick(void);
bool way_is_clear(void);

// deadline.c
bool rule_applies(const struct true_policy *policy, int taint);
bool taint_evicts(const struct true_policy *policy, const struct true_node *node, int taint);
span_t force_after(const struct true_policy *policy, int taint);
unsigned may_go(const struct view *view, const struct true_pod *pod, mono_t at);
mono_t early_replacement_at(const struct true_policy *policy, const struct true_node *node,
                            const struct true_pod *pod);
unsigned may_request(const struct view *view, enum route route, const struct true_pod *pod,
                     mono_t at);
bool may_be_at_hard_end(const struct view *view, const struct true_pod *pod);
unsigned will_be_due(const struct true_pod *pod); // some day, if nothing changes
mono_t must_go_at(const struct true_pod *pod, int taint);
mono_t must_end_at(const struct true_pod *pod, int taint); // NEVER without emptyWithin
void deadlines_pin_starts(void);
void deadlines_unpin(const struct true_taint *taint);
void deadlines_note_list(const struct view *view, const struct true_node *node);
void deadlines_note_ledger_write(const struct view *view);
void deadlines_take_over(mono_t covered);

// removal.c
bool has_policy_grace(const struct view *view, const struct request *request);
void removal_check(const struct view *view, struct request *request);
void removal_check_departure(const struct view *view, const struct request *request);
void removal_check_running(const struct view *view, struct request *request);

// force.c
bool force_may_be_due(const struct view *view, const struct true_pod *pod, mono_t at);
void force_check(const struct view *view, const struct request *request);
void force_note_end(struct view *view, const struct request *request);
void force_note_refusal(const struct view *view, int uid);
void force_note_pause(void);
void force_take_over(mono_t covered);

// limits.c
void limits_check(struct view *view, const struct request *request);
void limits_note_drain(const struct view *view, const struct request *request);
void limits_note_request(const struct view *view, const struct request *request);
void limits_note_end(struct view *view, const struct request *request);
void limits_note_reload(struct view *view, const struct true_policy *before);
void limits_tick(void);
void limits_take_over(mono_t covered);
bool may_wait_for_slot(const struct true_pod *pod);

// outage.c
void model_note_outage_end(void);
void outage_note_end(struct view *view, const struct request *request);
void outage_take_over(struct view *view, mono_t covered);
void outage_tick(void);
unsigned outage_lets_go(const struct view *view, int uid); // the taints that need not wait

// waves.c
mono_t after_lower_waves(const struct true_pod *pod, int taint, mono_t due_at); // at the latest
bool waits_for_good(const struct true_pod *pod, int taint);
void waves_check(const struct view *view, const struct request *request);

// floor.c
bool may_overlap(void);
bool is_known_to_be_down(const struct true_node *node);                     // accepts NULL
int floor_under(const struct true_policy *policy, int taint, int replicas); // -1 without one
int lowest_floor(const struct true_policy *policy, unsigned taints, int replicas);
int told_floor(const struct view *view, const struct true_pod *pod);
bool may_be_exempt(const struct view *view, const struct true_pod *pod); // from all waits
bool floor_may_be_overridden(const struct view *view, const struct true_pod *pod);
bool is_told_to_serve(const struct view *view, const struct true_pod *pod); // even if set unready
bool is_told_available(const struct view *view, const struct true_pod *pod);
void floor_note_reliance(const struct view *view, struct request *request, int floor);
void floor_note_request(const struct view *view, struct request *request);
void floor_check_landing(const struct request *request);
void floor_check_unready(const struct request *request);

// unready.c
bool is_told_unready(const struct view *view, const struct true_pod *pod);
bool was_knowingly_set_unready(const struct request *request, const struct true_pod *pod);
void unready_check_patch(const struct view *view, struct request *request);
bool is_unready_to_go_back(const struct view *view, const struct request *request);
void unready_check_going_back(const struct view *view, const struct request *request);
void unready_check_patch_landing(const struct request *request);
bool unready_check_release(const struct view *view, const struct true_pod *pod); // false if exempt
void unready_check_eviction(const struct view *view, struct request *request);
void unready_check_eviction_landing(const struct request *request);
void unready_note_request(const struct request *request);
void unready_note_end(struct view *view, const struct request *request);
bool may_be_leaving_services(const struct true_pod *pod);
bool unready_may_hold(const struct true_pod *pod);
void unready_tick(void);

// blink.c
bool blink_holds(const struct view *view, const struct true_pod *pod, mono_t due_by); // for sure
bool blink_may_hold(const struct true_pod *pod, mono_t at);
void blink_check_release(const struct view *view, const struct true_pod *pod, int floor);
void blink_check(const struct view *view, const struct request *request);

// sets.c
bool wants_no_pods(const struct view *view, const struct true_pod *pod); // its Deployment, as told
void sets_check_give_back(const struct view *view, const struct request *request);
void sets_check_detachment(const struct view *view, const struct request *request);
bool is_sure_to_be_replaced(const struct true_pod *pod); // its workload is available without it
bool is_sure_to_be_spared(const struct true_pod *pod);   // so it is free to give it back

// stranded.c
void stranded_note_give_back(struct view *view, const struct request *request);
bool is_stranded(const struct view *view, const struct request *request);
void stranded_check(const struct view *view, const struct request *request);

// quota.c
void quota_note_detachment(const struct true_pod *pod);
void quota_check_wake(const struct view *view, const struct request *request);
void quota_tick(void);

// replacing.c
bool is_past_return(const struct true_node *node); // its pods' Ready conditions can be trusted
bool is_sure_to_be_available(const struct true_pod *pod);
bool removal_may_be_in_doubt(void);
bool is_settled(mono_t since); // the leader has seen what happened then
void model_note_owner_change(const struct request *request);
void replacing_check(const struct view *view, const struct request *request);
void replacing_note_end(const struct request *request);
void replacing_after_step(const struct view *view);
void replacing_tick(void);
bool workload_lets_go(const struct true_pod *pod, mono_t at);        // or detaches it, for sure
mono_t after_replacement(const struct true_pod *pod, mono_t due_at); // at the latest

// failover.c
void failover_check(const struct view *view, const struct request *request);
void failover_tick(void);

// held.c
bool may_be_held(const struct true_pod *pod);
mono_t held_steadily_since(const struct true_pod *pod); // NEVER without its node's mark
void held_note_ask(const struct tool *caller);
void held_note_answer(struct tool *caller, bool refused);
void held_check_preparation(const struct view *view, struct request *request);
void held_check_landing(const struct tool *caller);

// annotation.c
void annotation_check(const struct view *view, const struct request *request);
void annotation_tick(void);

// owners.c
void owners_check(const struct view *view, const struct request *request);
void owners_tick(void);
bool is_unwanted(const struct true_pod *pod);
bool model_workload_is_whole(bool must_be);

// lateness.c
bool webhook_is_slow(void);
bool some_node_has_failed(void);
void lateness_check(void);
void lateness_note_request(const struct request *request);
void lateness_note_end(const struct request *request);
void lateness_restart(void);
const struct true_pod *model_find_removable(void);

// order.c
bool goes_last(const struct true_pod *pod);
void order_check(const struct view *view, const struct request *request);
