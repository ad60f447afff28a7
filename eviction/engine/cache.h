// The engine's data: each node, pod and workload once. Only the files of this folder see it.
//
// The cache has every node, but pods only where they matter: on a node that is *watched*, because
// it has a taint that evicts or foretells a failure, or something that evictd must undo, and in a
// workload that is *followed*, because its floor or its recovery counts.
#pragma once

#include "eviction/absences.h"
#include "eviction/confirmation.h"
#include "eviction/engine/engine.h"
#include "eviction/loops.h"
#include "eviction/pacing/concurrency.h"
#include "eviction/pacing/node_limit.h"
#include "eviction/pacing/turns.h"
#include "eviction/removal.h"
#include "eviction/reporting.h"
#include "workload/downtime.h"

#include <uthash.h>

struct cached_pod {
    struct pod *pod;             // the newest version
    uint64_t as_of;              // the version of the last event or list that showed it
    mono_t created_at, ready_at; // as in struct member
    bool deleted;                // it stays cached while an older version could still come
    bool changed;                // since its workload's last reconcile
    bool matched_as_replacement;

    struct cached_workload *workload;
    struct cached_node *node;     // NULL unless it is in the list of a watched node
    struct due_pod *due;          // from then until all has been said of it; else NULL
    struct pending_write *writes; // the newest first
    struct held_eviction *held;   // NULL unless another tool is trying to evict it
    struct cached_pod *prev, *next, *prev_on_node, *next_on_node;
    UT_hash_handle hh;
};

// The part of a struct pod_step that is needed between two reconciles, to send a request.
struct kept_step {
    enum pod_action action;
    uint8_t needs;
    int32_t margin;
    int64_t available;
    bool has_floor; // or it may have one, since its workload has yet to be read
    struct grounds why;
};

// What evictd is doing about a pod of a watched node. Most of those come due sooner or later.
struct due_pod {
    struct cached_pod *cached;
    struct pod_clock clock;
    bool arrived_after_first_list;
    bool leaving_noted, departure_followed, failure_followed;
    struct loop_delay loop_delay;
    mono_t orphaned_at; // as in struct candidate

    // From the last reconcile.
    struct cause cause;
    bool exempt, may_wait_for_wave;
    struct kept_step step;
    struct wait_starts waits;
    mono_t replaced_at; // since when its replacement is available, or NEVER

    struct removal removal;
    struct pacer_entry entry;
    bool keeps_lead;         // it needs room first, and has left the queue to wait for a read
    bool refused;            // since its removal has been under way
    bool budget_refused;     // since it came due
    bool detach_refused;     // the last such patch was, by admission
    uint8_t detach_failures; // in a row; a refusal counts for several

    // For unready.c.
    mono_t dry_run_holds_until;
    enum SMALL { MAY_BE_UNREADY, STAYS_READY_FOR_ONE_TRY, STAYS_READY } stays_ready;

    struct undoing *undoing; // NULL until it first needs a write that is no step of a removal
    struct pod_report report;
};

// A write that is tried until the pod shows that it has worked.
struct retry {
    bool wanted; // by the last reconcile
    mono_t at;
    unsigned tries;
};

// For undo.c.
struct undoing {
    struct cached_pod *cached;
    struct alarm alarm;
    struct retry give_back, clearing, unreadying, annotating;
    uint64_t tried_version;     // of the pod, in the last patch that was to give it back
    bool give_back_refused;     // that patch was
    bool redundant;             // as in struct pod_step
    bool left_suspect_services; // in this suspicion of its node, or since the last one
};

// One failure may only mean that the pod has changed, so it takes this many.
enum { GIVE_BACK_TRIES = 3 };

enum pod_knowledge { PODS_IGNORED, PODS_WANTED, PODS_LISTED };

struct cached_node {
    struct node *node;
    struct clocks clocks;
    uint64_t sequence; // of its next pod
    bool in_list;      // of nodes, while one runs
    enum pod_knowledge knowledge;
    uint64_t listed_version; // of its pods
    struct cached_pod *pods;
    bool evicts;       // it has a taint that does
    bool failing;      // it has one that comes ahead of a failure's
    bool joining;      // it is new, and has had not-ready:NoSchedule from the start
    bool said_fenced;  // that it is Ready, and out-of-service
    mono_t list_after; // only a list from then on can show that nothing is left to undo
    unsigned held_evictions;
    mono_t first_held_at, last_held_at; // the start of its drain by another tool; a hold's last end
    struct left_hold {
        uint64_t pod_id;
        mono_t since;
    } * left_holds; // by callers that asked only once
    size_t left_hold_count;
    enum drain drain;
    struct taint drain_taint; // unless that is DRAIN_NONE
    struct alarm reconcile;   // of what depends on all of its pods

    struct confirmation confirmation;
    mono_t last_slot_at;   // under maxNodesPerMinute; LONG_AGO if it never had one
    mono_t waves_began_at; // when that limit last let its lowest wave go; or LONG_AGO
    bool slot_unused;
    struct loops loops;
    struct flaps flaps;
    mono_t failed_at; // when it was last marked as failed
    struct absences absences;
    UT_hash_handle hh;
};

// The pods of one owner, or of a Deployment's ReplicaSets. Pods without an owner are one workload
// if they have the same labels, since a budget treats them alike.
struct cached_workload {
    struct cached_pod *pods;
    size_t pod_count;
    struct alarm reconcile;
    mono_t reconciled_at;
    int64_t removals_sent, undoings_sent; // since then
    uint32_t nodes_gone_down;             // the engine's count, as of then
    mono_t evicted_at;                    // its last eviction, which restarts forceAfter
    struct retry_turns turns;
    struct window window;
    struct followed_workload *followed; // may be NULL
    UT_hash_handle hh;
    char key[];
};

// Past any margin, as the count of requests since a reconcile. So none is sent until the next.
#define STEPS_OUTDATED (INT64_C(1) << 32)

// Only its ReplicaSet's own owner shows that a pod is a Deployment's.
struct replica_set {
    const char *uid;
    char *name;
    struct owner *object; // NULL until it has been read
    bool wanted;
    mono_t wake_at; // the earliest time to end its back-off again

    // As of the last reconcile.
    int64_t pods, ready; // with those that are on their way back
    bool has_detached_pod;
};

enum claim_access { CLAIM_SHARED, CLAIM_EXCLUSIVE, CLAIM_UNREAD };

struct claim {
    const char *name;
    enum claim_access access;
};

struct cached_budget {
    struct budget *budget;
    const char **ready_uids; // of its pods
    size_t ready_count;
    mono_t listed_at;   // when the last list of those began
    bool pods_known;    // and it has worked
    mono_t spent_until; // as in struct candidate
};

// Lets the events of other namespaces be dropped before they are decoded.
struct followed_namespace {
    const char *name;
    size_t workloads, owed_room, claims_room; // all of them, and those that have these flags
    mono_t room_expected_until;               // as in struct workload_view
    mono_t over_quota_at;                     // when any of its workloads last showed that

    struct service_list services;
    struct cached_budget *budgets;
    size_t budget_count;
    mono_t services_listed_at, budgets_listed_at; // when the last list of each began
    bool budgets_known;                           // and it has worked
    UT_hash_handle hh;
};

// What has been read of a followed workload, and what is still to be read.
struct followed_workload {
    struct cached_workload *workload;
    struct followed_namespace *namespace;
    const char *name, *uid; // the UID is empty for a Deployment
    enum workload kind;
    bool had_deployment;   // at a read
    mono_t deciding_since; // NEVER unless a pod's step depends on what is read

    struct owner *owner; // NULL until it has been read. One that is gone wants no replicas.
    struct unknown_owner history;
    struct replica_set *sets;
    struct claim *claims;
    size_t set_count, claim_count;
    mono_t over_quota_at, given_back_until;

    struct departure *departures;
    struct downtime downtime;
    mono_t new_since;   // as in struct workload_view
    mono_t lacks_since; // since when it has had too few or too many pods, or NEVER

    bool owed_room, claims_room; // as struct workload_view tells the others of its namespace
    bool may_be_lone;            // it waits for a read, and looks like a lone replica so far

    bool complete;    // the cache has all of its pods
    bool read_wanted; // of its owner
    enum SMALL { LIST_NONE, LIST_WANTED, LIST_RUNNING, LIST_DONE } list;
    mono_t read_after; // only a read that began then or later will do
    uint64_t listed_version;
    mono_t read_at, listed_at;        // when the last of each that worked began
    mono_t owner_came_at;             // when the answer to that read did
    mono_t checked_at[READING_COUNT]; // when each was last in
    uint8_t recounts;                 // a bit for each that a request is waiting for
    mono_t recounted_at;              // when the last of those was asked for
    bool wants_services;              // as a pod of it is to be set unready if it has one

    // It has one request at a time, whose ticket is this struct.
    bool in_flight;
    enum action_kind request;
    const char *request_name;
    mono_t requested_at, retry_at;
    unsigned failures;
    struct alarm next_request;
};

// The watch of pods can be late by any amount. But once it has got to the version of any list of
// pods, the cache is as new as that list for every followed workload.
struct watch_progress {
    uint64_t version;         // of its newest event
    uint64_t missed_version;  // of the last that could not be decoded
    uint64_t awaited_version; // of a list that it has yet to get to, or 0
    mono_t awaited_since;     // when that list began
    mono_t current_at;        // when the last list began that it has got to
};
#define NO_PROGRESS ((struct watch_progress){.current_at = LONG_AGO})

// A new leader lists the detached pods at once, and again when no patch of the last one can land.
struct detached_search {
    mono_t at;    // NEVER when none is due
    mono_t until; // one more must begin at this time or later
    unsigned failures;
    bool in_flight;
};

struct engine {
    struct engine_hooks hooks;
    struct notice_sink sink;
    const struct policy *policy;
    const char *own_namespace, *own_name;
    mono_t took_over_at, regained_at;
    mono_t all_failed_until; // when every node last had failed: NEVER while so, or LONG_AGO
    mono_t resumed_at;       // the end of the last pause or dry run
    uint64_t random, sequence, ledger_revision;
    struct moment last_moment; // at which a pod was seen
    bool may_patch_pods;

    struct cached_node *nodes;         // by name
    struct cached_pod *pods;           // by UID
    struct cached_workload *workloads; // by key
    struct followed_namespace *namespaces;
    struct held_eviction *held_evictions;
    struct pending_write *writes;
    size_t unlisted_nodes, followed_workloads, running_force_waits;
    size_t maybe_lone_workloads, pods_keeping_lead;
    struct node_counts node_counts;
    uint32_t nodes_gone_down;         // ever
    struct cached_node *just_tainted; // to be read while its pods are being listed

    // Alarms. A removal waits for an urgent read.
    union {
        struct {
            struct heap dirty_workloads, dirty_nodes, undoings, urgent_reads, background_reads;
        };
        struct heap alarms[5];
    };
    struct watch_progress pod_watch;
    struct confirmer confirmer;
    size_t recounting;       // the pods in REMOVAL_RECOUNTING
    mono_t recounting_since; // the latest of them
    mono_t yielding_since;   // since when the queue has waited for pods that need room first
    struct pacer pacer;
    struct concurrency concurrency;
    struct bucket spare_requests; // limits retries and background reads, without --kube-api-qps
    struct node_limit node_limit;
    unsigned side_requests; // in flight, and neither a node's read nor a removal's step
    struct detached_search search;

    struct stamps inherited_waits;  // the last leader's forceAfter waits, until the pods are listed
    struct stamps inherited_doubts; // its removals that had no answer
    struct moment inherited_at;
};

struct cached_node *cache_find_node(const struct engine *engine, const char *name);
struct cached_pod *cache_find_pod(const struct engine *engine, const char *uid);

struct cached_workload *cache_find_workload(const struct engine *engine, const struct pod *pod);

// Takes `pod`. Its workload is made if need be, and is freed by its last reconcile.
struct cached_pod *cache_add_pod(struct engine *engine, struct pod *pod, mono_t now);
void cache_move_pod(struct engine *engine, struct cached_pod *cached, mono_t now); // to a new owner
void cache_remove_pod(struct engine *engine, struct cached_pod *cached);
void cache_remove_workload(struct engine *engine, struct cached_workload *workload);

// Both ask for a reconcile of the workload. No request is sent for a changed pod until then.
void mark_dirty(struct engine *engine, struct cached_workload *workload, mono_t at);
void mark_changed(struct engine *engine, struct cached_pod *cached, mono_t now);
void mark_node_dirty(struct engine *engine, struct cached_node *node, mono_t now);

bool is_going_back(const struct due_pod *due); // the watch has yet to show that a patch has worked
bool give_back_has_failed(const struct due_pod *due);
bool has_left_suspect_services(const struct due_pod *due);

bool pod_is_leaving(const struct cached_pod *cached);
struct decide_input input_for(const struct engine *engine, const struct cached_pod *cached);
struct moment moment_at_time(const struct engine *engine, mono_t now);

unsigned requests_in_flight(const struct engine *engine);

// Whether a request may leave now, with that part of the budget to spare. If not, lowers `wake`.
bool may_send(const struct engine *engine, const struct bucket *api, double reserve, mono_t now,
              mono_t *wake);
