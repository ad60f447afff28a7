// The engine on a virtual clock, with a small server. Node N is named nN. The server goes by the
// first letter of a pod's name: it refuses the Eviction of a "b", and holds that of an "h".
#pragma once

#include "eviction/engine/engine.h"
#include "tests/unit/support.h"

enum { NODES = 200, LOG = 20000 };

struct listed {
    char name[16];
    const char *metadata, *spec;
    const char *namespace; // NULL is shop
    int node;
    bool gone, terminating, ready;
    bool watch_is_late; // show_pod shows nothing
    unsigned version;
    mono_t created, ready_since, deleted;

    // As the Deployment's controllers see it.
    bool detached;
    struct detachment record;
    mono_t detached_at;
    mono_t ready_at, ends_at; // 0 is never
};

struct sent {
    enum action_kind kind;
    char pod[16];
    mono_t at;
};

struct held {
    void *ticket;
    enum action_kind kind;
    struct listed *pod;
    mono_t until;
};

extern struct world {
    struct engine *engine;
    struct policy_file policy;
    struct bucket api;
    mono_t now;
    const char *taints[NODES];
    mono_t tainted_at[NODES];
    bool wants_list[NODES], unreadable[NODES];
    struct listed pods[LOG];
    struct sent sent[LOG];
    struct held held[100];
    size_t pod_count, sent_count, held_count, aborted, throttled;
    size_t notices[NOTICE_UNREADABLE_HOLD + 1];

    enum outcome blocked_answer, mark_answer, delete_answer;
    span_t hold_for, hold_deletes_for;
    span_t stop_takes; // how long a removed pod is terminating
    size_t drains[DRAIN_OUTLASTED + 1], recovered, unrecovered, results[RESULT_COUNT];
    span_t recovered_after;
    enum unrecovered unrecovered_reason;
    size_t downs, ups;
    struct downtime_notice downtime; // the last
    bool watches_all;
    void *aborted_ticket;
    size_t seats; // Evictions past this many held ones are throttled; 0 is no limit
} w;

void start(const char *policy);
void stop(void);
void restart(void);                           // through the ledger's format
void restart_before_reading_the_ledger(void); // as a standby
void read_ledger(void);
void set_policy(const char *policy);

struct moment now(void);
void taint(int node, const char *taints);
void list_nodes(bool whole); // all that have been given taints, even none
struct listed *add_pod(const char *name, int node, const char *metadata, const char *spec);
void add_pods(char letter, int count, int nodes, const char *metadata);
struct pod *pod_object(const struct listed *pod);
void show_pod(struct listed *pod); // a new version, in the watch
void remove_pod(struct listed *pod);
void run_until(double seconds);

// `pod` may be NULL for any. The first gives the millisecond of the request, or -1.
int64_t first_sent(enum action_kind kind, const char *pod);
size_t count_sent(enum action_kind kind, const char *pod);
