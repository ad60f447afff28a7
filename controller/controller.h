// The running controller, shared by its parts:
//   run.c       start, the step that follows every event, stop
//   feeds.c     the API's nodes and pods into the engine
//   removals.c  the engine's actions onto the API
//   access.c    missing rights, found early and said once
//   report.c    the engine's notices into logs, Events and counters
//   metrics.c   /metrics
#pragma once

#include "controller/events.h"
#include "controller/http.h"
#include "controller/ledger.h"
#include "controller/options.h"
#include "k8s/node_feed.h"
#include "k8s/pod_feed.h"
#include "k8s/probe.h"

enum { BUCKETS = 14 };

struct histogram {
    uint64_t buckets[BUCKETS], count;
    double sum;
};

typedef uint64_t by_pod[WORKLOAD_COUNT][FATE_COUNT];

enum method { METHOD_EVICTION, METHOD_DELETE, METHOD_DRY_RUN, METHOD_COUNT };

struct counters {
    by_pod evictions[METHOD_COUNT], refusals[OUTCOME_COUNT], by_others[REMOVER_COUNT],
        cancellations, loops;
    uint64_t errors[OUTCOME_COUNT];
    struct histogram lateness, taint_durations[TAINT_OTHER + 1];
};

// A start-up step that the server keeps denying.
struct denial {
    bool succeeded, was_down;
    unsigned count;
};

struct controller {
    const struct options *options;
    const char *namespace;
    struct kube_config config;
    struct client client;
    struct probe probe;
    struct node_feed nodes;
    struct pod_feed pods;
    struct lease lease;
    struct reloader policy;
    struct engine *engine;
    struct ledger ledger;
    struct events events;
    struct http_server http;
    struct counters counters;

    bool ready, leading, acting, built_in_seen;
    bool lists_first; // whose turn it is at the rate limit
    struct errand *errands;
    unsigned read_failures, missing_nodes; // node reads in a row
    mono_t last_action_at, limited_at[LIMIT_COUNT];
    struct denial node_access, lease_access;
    size_t rights_checked;
    bool checking_rights;
    struct buffer missing_rights;
    wall_t started;
    mono_t stopping_since;
    struct error *fatal; // ends the run once it has text
};

// feeds.c
void feeds_init(struct controller *controller);

// removals.c
mono_t removals_step(struct controller *controller);
void removals_free(struct controller *controller); // after the client

// access.c
void access_note_failure(struct controller *controller, struct denial *denial, const char *what,
                         const struct reply *reply, unsigned failures);
void access_step(struct controller *controller);

// report.c; `context` is the controller
void report_notice(void *context, const struct notice *notice);
void report_taint_ended(void *context, const struct taint *taint, span_t lasted);
void report_limits(struct controller *controller, mono_t now);

// metrics.c
extern const char *const limit_names[LIMIT_COUNT];
extern const double lateness_bounds[BUCKETS], taint_duration_bounds[BUCKETS];
void histogram_observe(struct histogram *histogram, const double *bounds, span_t span);
void metrics_write(void *context, struct buffer *out);
