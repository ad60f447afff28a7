// The engine's data. The files of this folder join the modules of eviction/, and only they see it.
// Each calls only those before it: transitions, reads, doubts, downtime, departures, give_back,
// stale_marks, holds, workload, review, pods, nodes; then admission, dispatch, answers,
// saving and lifecycle.
#pragma once

#include "eviction/concurrency.h"
#include "eviction/engine/engine.h"
#include "eviction/holds.h"
#include "eviction/node_limit.h"
#include "eviction/rules/candidate.h"
#include "eviction/store.h"

// What is left of a pod that the store has dropped, until all has been said of it.
struct departed_pod {
    struct pod *pod;
    struct cause cause;
    struct pod_report report;
    bool arrived_after_first_list;
};

// The last patch of a pod's owner, which the watch may have yet to show.
struct owner_patch {
    uint64_t version; // that it names, so any later one shows what came of it
    mono_t sent_at;   // LONG_AGO if it is sure to have failed
    bool detaches, accepted;
    bool follows_lost_one; // which may have worked, whatever comes of this one
};

// A pod whose workload has a say in its removal, or that has the record of a detachment.
struct moving_pod {
    struct candidate candidate;
    struct tracked_pod *tracked;
    struct followed_workload *workload; // NULL if there is only a record to remove
    struct sibling *sibling;            // in that workload
    struct pod_step told;               // what its removal has been told
    mono_t replaced_at;                 // since when its replacement is available, or NEVER
    struct owner_patch patch;

    struct alarm give_back;
    struct sent_request *request; // NULL unless one to give it back is in flight
    mono_t give_back_at;          // the end of a back-off
    uint64_t give_back_version;
    unsigned give_back_tries;
    bool giving_back;       // and that has yet to be logged
    bool give_back_refused; // at the last try

    struct moving_pod *prev, *next;
};

// A DisruptionTarget condition that no removal has followed.
struct stale_mark {
    struct tracked_pod *tracked;
    struct alarm clearing;
    struct sent_request *request; // NULL unless one is in flight
    unsigned tries;
};

// A request in flight. Its address is the action's ticket.
struct sent_request {
    enum action_kind kind;
    struct sent_request **holder; // points to it while it is in flight; may be NULL

    // What it is about: at most one of these.
    struct tracked_node *node;
    struct followed_workload *workload;
    struct moving_pod *moving;
    struct stale_mark *stale_mark;
    struct hold *hold;
    struct tracked_pod *tracked;  // until the watch shows the pod gone
    struct departed_pod departed; // from then on

    const char *name;           // of what is read of a workload
    struct pacer_request paced; // of a removal's step
    bool slow;                  // so the ledger names its pod
    struct sent_request *prev, *next;
};

// A new leader lists the detached pods at once, and again when no patch of the last one can land.
struct detached_search {
    mono_t at;    // NEVER when none is due
    mono_t until; // one more must begin at this time or later
    unsigned failures;
    struct sent_request *request;
};

struct engine {
    struct engine_hooks hooks;
    struct notice_sink sink;
    const struct policy *policy;
    const char *own_namespace, *own_name;
    mono_t took_over_at, regained_at;
    mono_t all_failed_until; // when every node last had failed: NEVER while so, or LONG_AGO
    mono_t resumed_at;       // the end of the last pause or dry run
    uint64_t random, node_list_round, ledger_revision;
    uint32_t pod_list_round;

    struct store store;
    struct heap reviews, node_reviews, workload_steps, give_backs, stale_marks; // alarms
    struct hold *holds;
    struct heap abandoned_holds, held_detachments; // alarms
    struct confirmer confirmer;
    uint32_t nodes_gone_down; // ever
    size_t recounting;        // the pods in REMOVAL_RECOUNTING
    mono_t recounting_since;  // the latest of them
    struct owners owners;
    struct pacer pacer;
    struct concurrency concurrency;
    struct node_limit node_limit;
    struct stamps inherited_waits;  // the last leader's forceAfter waits, until the pods are listed
    struct stamps inherited_doubts; // its removals that had no answer
    struct moment inherited_at;
    struct workloads workloads;
    struct moment last_moment; // at which a pod was seen
    bool may_patch_pods;
    struct detached_search search;
    struct sent_request *requests;
    unsigned side_requests;            // in flight, and neither a node's read nor a removal's step
    struct tracked_node *just_tainted; // to be read while its pods are being listed
};
