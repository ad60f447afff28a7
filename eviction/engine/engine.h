// The controller without its I/O. It is told of nodes, pods and replies, and asked what to send.
// Time is an argument, so the simulation runs it unchanged.
#pragma once

#include "eviction/action.h"
#include "eviction/census.h"
#include "eviction/notice.h"
#include "eviction/pacing/pacer.h"
#include "eviction/rules/stamps.h"

// None may call the engine.
struct engine_hooks {
    // Lists the node's pods, also if it is watched already, and reports their changes.
    void (*watch_node)(void *context, const char *node);
    void (*unwatch_node)(void *context, const char *node);
    void (*relist_nodes)(void *context); // a read has shown that the node watch is behind
    void (*abort_request)(void *context, void *ticket); // close it, and give no answer
    void (*watch_all_pods)(void *context, bool all);    // of the followed namespaces
    void *context;
    bool (*node_is_overdue)(void *context, const char *node, mono_t now); // may be NULL
};

struct engine;

// The policy is borrowed until the next is set. The engine starts inactive.
struct engine *engine_create(struct engine_hooks hooks, struct notice_sink sink,
                             const struct policy *policy, uint64_t seed);
void engine_free(struct engine *engine);
void engine_set_own_pod(struct engine *engine, const char *namespace, const char *name); // borrowed
void engine_set_policy(struct engine *engine, const struct policy *policy, mono_t now);
void engine_set_active(struct engine *engine, bool active, mono_t now); // whether it leads
void engine_start_outage_wait(struct engine *engine, mono_t now);       // anew, if it is running

// Without that right nothing is replaced first. A patch that works shows that it has been granted.
void engine_lacks_right_to_patch_pods(struct engine *engine);
bool engine_may_patch_pods(const struct engine *engine);

// These take the objects.
void engine_put_node(struct engine *engine, struct node *node, struct sighting seen,
                     struct moment now);
void engine_drop_node(struct engine *engine, const char *name, mono_t now);
// If the list is `whole`, the nodes that it lacked have gone.
void engine_end_node_list(struct engine *engine, bool whole, mono_t now);
void engine_put_pod(struct engine *engine, struct pod *pod, struct sighting seen,
                    struct moment now); // of any node
void engine_node_pods_listed(struct engine *engine, const char *node, struct pod_list list,
                             span_t took, struct moment now);

void engine_invalidate_pods(struct engine *engine, const char *node);  // until its next list
void engine_pod_watch_lost(struct engine *engine, mono_t now);         // it has missed events
void engine_pod_event_missed(struct engine *engine, uint64_t version); // of a followed namespace
bool engine_follows_namespace(const struct engine *engine, const char *namespace);

// Gives the next thing to send, or else false and when to ask again. `api` is the request budget,
// from which the caller pays. Answer a write with engine_outcome, and a read with its own function.
bool engine_next(struct engine *engine, const struct bucket *api, mono_t now, struct action *action,
                 mono_t *wake);

// `node` is taken; NULL is a failure. `pods_current`: the pod feed is no older than the read.
void engine_node_read(struct engine *engine, void *ticket, struct node *node, bool pods_current,
                      span_t retry_after, mono_t now);
void engine_outcome(struct engine *engine, void *ticket, enum outcome outcome, const char *detail,
                    span_t retry_after, mono_t now);

// For an owner or a ReplicaSet. It takes `object`, which is NULL unless the result is READ_OK.
void engine_owner_read(struct engine *engine, void *ticket, enum read_result result,
                       struct owner *object, span_t retry_after, mono_t now);
void engine_claim_read(struct engine *engine, void *ticket, enum read_result result, bool exclusive,
                       span_t retry_after, mono_t now);
void engine_replica_set_woken(struct engine *engine, void *ticket, bool ok, mono_t now);

// It takes the list that was asked for. The other is empty, and so are both after a failure.
void engine_namespace_listed(struct engine *engine, void *ticket, enum read_result result,
                             struct service_list services, struct budget_list budgets,
                             span_t retry_after, mono_t now);

// These take the pods.
void engine_budget_pods_listed(struct engine *engine, void *ticket, struct pod_list list,
                               mono_t now);
void engine_siblings_listed(struct engine *engine, void *ticket, struct pod_list list,
                            span_t retry_after, struct moment now);
void engine_detached_pods_listed(struct engine *engine, struct pod_list list, span_t retry_after,
                                 mono_t now);

// Someone else's Eviction.
struct asked_eviction {
    const char *namespace, *name;
    const char *uid; // of its precondition; NULL or empty without one
    const char *user;
};
enum admission { ADMISSION_ALLOW, ADMISSION_HOLD, ADMISSION_UNDECIDED };

const struct node *engine_watched_node(const struct engine *engine, const char *name); // or NULL

// Renew the pod's held Eviction. If it has none, read the pod, and hold it if its node has a mark.
bool engine_renew_held_eviction(struct engine *engine, const struct asked_eviction *asked,
                                mono_t *refused_at, mono_t now);
void engine_hold_eviction(struct engine *engine, struct pod *pod, uint64_t marked_version,
                          struct moment now); // shares the pod

// It may be asked again and again, but an Eviction that it allows must be let through. Right after
// any other answer, the Eviction may be refused; that gives what it waits for, and the caller
// frees.
enum admission engine_admit_eviction(struct engine *engine, const struct asked_eviction *asked,
                                     mono_t now);
const char *engine_eviction_warning(const struct engine *engine,
                                    const struct asked_eviction *asked); // or NULL
char *engine_refuse_eviction(struct engine *engine, const struct asked_eviction *asked, mono_t now);

// Visits the clock of each taint that evicts. Call engine_reconsider after changing one.
typedef void clock_visitor(void *context, const struct node *node, struct taint_clock *clock);
void engine_visit_clocks(struct engine *engine, clock_visitor *visit, void *context);
void engine_reconsider(struct engine *engine, mono_t now);

// The waits that outlive a leader. Restore them after the clocks, and before the engine is active.
void engine_save_waits(const struct engine *engine, struct saved_waits *saved, struct moment now);
void engine_restore_waits(struct engine *engine, const struct saved_waits *saved,
                          struct moment now);
uint64_t engine_ledger_revision(const struct engine *engine);      // changes with a clock or a wait
bool engine_has_pods_on_failed_nodes(const struct engine *engine); // that have a deadline

bool engine_waits_after_outage(const struct engine *engine, mono_t now);
size_t engine_suspect_nodes(const struct engine *engine);
typedef void node_visitor(void *context, const struct node *node);
void engine_visit_suspect_nodes(const struct engine *engine, node_visitor *visit, void *context);

void engine_census(const struct engine *engine, mono_t now, struct census_visitor visitor,
                   struct census *census);
void engine_sight_nodes(const struct engine *engine,
                        void (*visit)(void *context, const struct node_sight *sight),
                        void *context);
bool engine_limited_by(const struct engine *engine, enum limit limit);
bool engine_is_dirty(const struct engine *engine, mono_t now); // engine_next has work to do
size_t engine_in_flight(const struct engine *engine);          // removal requests
