// evictd's processes, and the network between them and the API server.
#pragma once

#include "tests/sim/cluster/server.h"

enum { REPLICAS = 2 };
#define RENEW_DEADLINE (10 * SECOND)

struct replica {
    int index;
    bool running, stopping;
    bool silent; // its connection carries nothing until it is replaced
    mono_t starts_at, started_at, frozen_until, wake;
    span_t restart_after; // once it has stopped
    bool reload_pending;
    struct true_policy policy; // as it has last loaded it

    struct client client;
};

extern struct deployment {
    int count;
    bool elect;
    double qps, burst;
    struct replica replicas[REPLICAS];
} deployment;

// A series of refused Evictions: the first and the last.
struct hold {
    mono_t since, refused_at;
};

extern struct callers {
    bool on; // and evictd serves its webhook
    span_t retry_after;
    mono_t give_up_at;
    span_t stagger; // every other pod is asked for this much later, like Karpenter's critical ones
    bool list_once; // as kubectl does, so they leave a pod that lands under their mark
    struct tool {
        int uid;
        bool in_review;
        struct replica *replica;
        mono_t asked_at, next_at, lands_at; // the last is 0 unless it has been let through

        // The model's notes.
        struct hold hold;
        struct request eviction;
    } slots[SLOTS];
} callers;

// callers.c
bool callers_tick(void); // whether a pod was evicted

// replica.c
bool replica_review(struct replica *replica, const char *review,
                    void (*on_answer)(void *, const json_t *),
                    void *context); // false if it is away
void replicas_begin(void);
void replicas_reload(void); // cluster.policy
void replicas_tick(void);
struct replica *replicas_next(void);
mono_t replica_due_at(const struct replica *replica);
void replica_run(struct replica *replica);
void replica_crash(struct replica *replica, span_t restart_after);
void replica_stop(struct replica *replica, span_t restart_after); // SIGTERM
void replica_freeze(struct replica *replica, span_t length);
void replica_silence(struct replica *replica);
void replicas_end(void);

// network.c
extern struct request *network_requests; // oldest first
struct request *network_next(void);
mono_t network_due_at(const struct request *request);
void network_advance(struct request *request);
void network_stream(struct request *request, const struct buffer *bytes);
void network_finish(struct request *request);
void network_fail(struct request *request, const char *why);
void network_cut(bool silently);
void network_orphan(const struct replica *replica);
void network_end(void);
