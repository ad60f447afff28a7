// The queue of due pods: which goes next, and when the limits and the requests in flight let it.
#pragma once

#include "base/bucket.h"
#include "base/table.h"
#include "eviction/pacing/windows.h"
#include "eviction/rules/order.h"
#include "model/outcome.h"

enum limit { LIMIT_EVICTIONS_PER_SECOND, LIMIT_NODES_PER_MINUTE, LIMIT_COUNT };

// Retries get only the requests that other pods leave, so blocked pods delay no others.
enum SMALL lane {
    LANE_UNLIMITED, // exempt from the limits, or through them already
    LANE_NORMAL,
    LANE_TURN,         // the retry of an owner whose turn has come
    LANE_SIBLING,      // another try for an owner that has refused pods
    LANE_EXEMPT_RETRY, // either of those two, which must not wait behind a pod that needs a token
    LANE_NODE_LIMIT,   // nothing leaves from here: its node waits for maxNodesPerMinute
    LANE_COUNT,
};
enum { RETRY_LANES = 3, SERVED_LANES = LANE_TURN + RETRY_LANES };

// Evictions under one budget conflict, and one namespace's webhook can hang.
enum window_kind { WINDOW_OWNER, WINDOW_NAMESPACE, WINDOW_KINDS };

// What the engine knows of a queued pod. The pacer asks whenever it needs to, and keeps none of it.
struct pacer_pod {
    const char *namespace;
    struct window *owner_window;
    mono_t last_slot_at; // of its node, under maxNodesPerMinute; or LONG_AGO
    bool exempt;         // from the policy's limits
    bool forcing;        // its next request is the patch before a DELETE, or the DELETE
    bool at_hard_end;    // it waits for no window
    bool node_limited, has_turn, expects_refusal;
};

// One pod's place.
struct pacer_entry {
    struct pod_rank rank;
    uint64_t sequence; // breaks ties; the engine sets it before the pod is first queued
    mono_t served_at;  // its last request or, in LANE_NODE_LIMIT, its node's last slot
    enum lane lane;
    bool has_token;        // from the bucket of maxEvictionsPerSecond
    bool tried_before;     // a try has ended without removing it
    struct heap_item item; // in its lane, or parked at a window that was full
};

// One request in flight.
struct pacer_request {
    struct window *windows[WINDOW_KINDS]; // NULL where it needs no room
    mono_t sent_at;
    bool retry, first_try;
    struct pacer_request *prev, *next;
};

struct pacer {
    struct pacer_pod (*facts_of)(void *context, const struct pacer_entry *entry, mono_t now);
    void *context;

    struct heap lanes[LANE_COUNT];
    unsigned first_retry_lane;      // the lanes of retries take turns, so that none starves
    mono_t node_limited_since;      // since when LANE_NODE_LIMIT has had pods; NEVER if it has none
    struct table namespaces;        // the windows of each, by its name
    struct window *crowded;         // the windows that have parked pods
    struct pacer_request *requests; // the oldest first
    unsigned in_flight;
    struct bucket eviction_rate;
    bool limited[LIMIT_COUNT]; // whether it held a pod back in the last pass over the lanes
};

// What else the first pod of a lane may have to wait for.
struct pacer_input {
    const struct bucket *api;
    mono_t concurrency_allows_at;
    size_t pods_ahead; // they wait for a confirmation, and keep their place until `ahead_until`
    mono_t ahead_until;
};

void pacer_init(struct pacer *pacer,
                struct pacer_pod (*facts_of)(void *, const struct pacer_entry *, mono_t),
                void *context);
void pacer_set_rate(struct pacer *pacer, double evictions_per_second, mono_t now);
void pacer_free(struct pacer *pacer);

void pacer_enqueue(struct pacer *pacer, struct pacer_entry *entry, mono_t now);
void pacer_dequeue(struct pacer *pacer, struct pacer_entry *entry);

// Sets the pod's rank. If it is queued, it moves to where that and its facts now put it.
void pacer_update(struct pacer *pacer, struct pacer_entry *entry, struct pod_rank rank, mono_t now);

// Begins a pass, and gives the order in which to serve the lanes.
void pacer_begin_pass(struct pacer *pacer, enum lane order[SERVED_LANES]);

// Both give NULL, and lower `wake`, if it is not yet time.
// A pod of the node that gets the next slot under maxNodesPerMinute:
struct pacer_entry *pacer_next_node(struct pacer *pacer, mono_t opens_at, mono_t now, mono_t *wake);
// The lane's first pod:
struct pacer_entry *pacer_next(struct pacer *pacer, enum lane lane, const struct pacer_input *input,
                               mono_t now, mono_t *wake);

void pacer_take_token(struct pacer *pacer, struct pacer_entry *entry, mono_t now); // unless exempt
void pacer_return_token(struct pacer *pacer, struct pacer_entry *entry, enum outcome outcome,
                        mono_t now);
void pacer_send(struct pacer *pacer, struct pacer_entry *entry, struct pacer_request *request,
                mono_t now);
void pacer_finish(struct pacer *pacer, struct pacer_request *request, enum outcome outcome,
                  mono_t now);

bool pacer_waits_for_node_limit(const struct pacer_entry *entry);

// Whether a limit of the policy keeps the pod in the queue, given that it is not exempt.
bool pacer_holds_back(const struct pacer *pacer, const struct pacer_entry *entry);
