// The engine's state, shared by its parts:
//   engine.c   nodes and pods coming and going
//   review.c   keeps each pod's decision current, and tells of it
//   queue.c    where a due pod waits, and which goes next
//   confirm.c  the read of the node before a removal
//   retry.c    what follows each answer: turns, back-off, force
//   owners.c   what is remembered of a node's owners: loops and absent DaemonSets
//   census.c   the figures for /metrics
#pragma once

#include "base/heap.h"
#include "eviction/engine.h"

#include <uthash.h>
#include <utlist.h>

// When something next needs a look.
struct alarm {
    struct heap_item item;
    mono_t at;
};

// Later lanes get only the requests that earlier ones leave, so blocked pods delay no others.
enum lane {
    LANE_URGENT, // exempt from the limits, or already through them
    LANE_GATED,  // its node has yet to get past maxNodesPerMinute
    LANE_NORMAL,
    LANE_TURN, // a blocked group's next try
    LANE_SLOW, // other tries in a blocked group
    LANE_COUNT,
};

enum place {
    PLACE_NONE,    // not due, not to be removed now, or waiting for retry_at
    PLACE_LANE,    // ready to go
    PLACE_NODE,    // waits for its node's confirmation
    PLACE_CROWDED, // waits for room among its group's requests
    PLACE_BLOCKED, // refused; waits for its turn or for forceAfter

    PLACE_FLIGHT,
};

struct tracked_pod {
    struct pod *pod;
    struct tracked_node *node; // NULL once forgotten while in flight
    struct pod_clock clock;
    struct alarm alarm;
    bool latecomer; // came after the node's first list
    bool listed;    // scratch, while a list is merged

    // The decision.
    enum verdict verdict;
    struct cause cause;
    int64_t grace_seconds;
    span_t force_after, loop_wait;
    const struct loop *loop;
    bool exempt;
    mono_t changes_at;

    // The removal. `group` is set while the pod is due.
    struct group *group;
    enum place place;
    enum action_kind stage;
    mono_t due_since, refused_at, retry_at, sent_at; // refused_at is NEVER before a refusal
    unsigned failures;
    bool paid;        // has had its share of maxEvictionsPerSecond
    bool invited;     // let out of PLACE_CROWDED, with room kept for it
    bool marked;      // DisruptionTarget was tried
    bool doomed;      // its namespace is terminating, so force does not wait
    bool interrupted; // in flight when removals were restarted
    bool slow_lane;   // in flight from LANE_TURN or LANE_SLOW
    struct {
        bool own, daemon_set, healthy_node;
        int64_t priority;
        uint64_t node, pod;
    } rank; // fixed while in a lane
    struct heap_item in_lane;
    struct tracked_pod *prev_waiting, *next_waiting;

    // What is known of its going, and what has been said.
    bool may_be_evicted, may_be_deleted, accepted, left, seen_leaving;
    enum disruption left_with;
    bool announced, warned, rehearsed, settled, told_refused, told_failed;

    struct tracked_pod *prev, *next; // of its node
    UT_hash_handle hh;
};

// Due pods that budgets treat alike: those of one owner, or ownerless ones with the same labels.
struct group {
    char *key;
    size_t members, refused;
    unsigned in_flight, invited, window, rounds;
    struct tracked_pod *crowded, *blocked;
    struct tracked_pod *turn; // whose try is the group's for this round
    mono_t turn_at, sent_at, evicted_at;
    struct alarm alarm;
    UT_hash_handle hh;
};

// A read of a node. It has its own life, as the node may go before the answer comes.
struct read {
    struct tracked_node *node; // NULL then
    mono_t began;
    bool of_pods; // the list that comes before the read; the pod feed answers it
    struct read *prev, *next;
};

struct loop {
    const char *owner;
    struct taint taint;
    unsigned removed;
    struct loop *prev, *next;
};

struct absence {
    struct pod *pod;
    struct cause cause;
};

struct tracked_node {
    struct node *node;
    struct clocks clocks;
    bool followed, listed, pods_current, failed;
    uint64_t order, list_round;
    struct tracked_pod *pods;

    struct tracked_pod *waiting; // for the confirmation
    size_t waiting_count;
    struct read *read;
    struct node *confirmed; // what the last good read showed
    mono_t listed_at, prepared_at, confirmed_from, confirmed_until, read_again_at;
    unsigned read_failures;
    bool read_was_slow;
    struct alarm alarm;

    struct loop *loops;
    size_t loop_count;
    struct absence *absences;
    size_t absence_count;
    UT_hash_handle hh;
};

struct engine {
    struct engine_hooks hooks;
    const struct policy *policy;
    const char *own_namespace, *own_name;
    bool active;
    mono_t took_over_at, regained_at;
    uint64_t random, sequence, list_round, clock_revision;

    struct tracked_node *nodes;
    struct tracked_pod *pods;    // by UID
    struct tracked_pod *orphans; // forgotten while in flight
    struct group *groups;
    struct read *reads;
    struct tracked_node *just_tainted; // to be read while its pods are being listed
    struct heap pod_alarms, group_alarms, node_alarms, lanes[LANE_COUNT];
    unsigned in_flight, slow_in_flight;
    bool slow_before_turn; // the two last lanes alternate, so that neither starves

    struct bucket eviction_rate, early_lists;
    mono_t *drains; // when nodes began to drain in the last minute, oldest first
    size_t drain_count;
    bool limited[LIMIT_COUNT];
};

// engine.c
void alarm_set(struct heap *alarms, struct alarm *alarm, mono_t at); // NEVER clears it
span_t engine_backoff(struct engine *engine, unsigned failures, span_t retry_after);
struct tracked_node *find_node(const struct engine *engine, const char *name);
void forget_pod(struct engine *engine, struct tracked_pod *tracked);

// review.c
void review_pod(struct engine *engine, struct tracked_pod *tracked, mono_t now);
void review_first_sight(struct engine *engine, struct tracked_pod *tracked, mono_t now);
void review_last_sight(struct engine *engine, struct tracked_pod *tracked, const char *why);
void settle(struct engine *engine, struct tracked_pod *tracked);
void notify(struct engine *engine, const struct tracked_pod *tracked, struct notice notice);
void cause_free(struct cause *cause);

// queue.c
void queue_init(struct engine *engine);
void queue_ready(struct engine *engine, struct tracked_pod *tracked);
void queue_move(struct engine *engine, struct tracked_pod *tracked, enum place place);
void queue_invite(struct engine *engine, struct group *group);
void queue_close_gate(struct engine *engine); // no node counts as draining any more

// confirm.c
bool confirm_holds(const struct tracked_pod *tracked, mono_t now);
mono_t confirm_prepare(struct engine *engine, const struct tracked_pod *tracked, mono_t now);
bool confirm_start(struct engine *engine, const struct tracked_pod *tracked, mono_t now,
                   struct action *action);
bool confirm_eagerly(struct engine *engine, const struct bucket *api, mono_t now,
                     struct action *action);
void confirm_pods_listed(struct engine *engine, struct tracked_node *node, mono_t now);
void confirm_review(struct engine *engine, struct tracked_node *node, mono_t now);
void confirm_forget(struct engine *engine, struct tracked_node *node);

// retry.c
void removal_begin(struct engine *engine, struct tracked_pod *tracked, mono_t now);
void removal_end(struct engine *engine, struct tracked_pod *tracked);
mono_t removal_resume(struct engine *engine, struct tracked_pod *tracked, mono_t now);
mono_t removal_force_at(const struct tracked_pod *tracked);
void group_schedule(struct engine *engine, struct group *group);
void group_take_turn(struct engine *engine, struct group *group);

// owners.c
void loop_count_removal(struct tracked_node *node, const struct tracked_pod *tracked);
bool loop_damp(struct tracked_pod *tracked,
               const struct taint *taint);                            // whether it now waits longer
void loops_end(struct tracked_node *node, const struct taint *taint); // NULL ends all
void absence_add(struct tracked_node *node, struct tracked_pod *tracked); // takes its pod and cause
void absences_review(struct engine *engine, struct tracked_node *node);
void absences_free(struct tracked_node *node);
