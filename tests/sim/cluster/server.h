// The API server, and what is wrong with it and with the way to it.
#pragma once

#include "k8s/client.h"
#include "tests/sim/cluster/cluster.h"

#define USUAL_LATENCY (30 * MILLISECOND) // at most, each way

enum { FLAPPING_NODE };
enum api_state { API_UP, API_DOWN, API_SILENT, ETCD_DOWN, ETCD_FULL };
enum ledger_fault { LEDGER_WORKS, LEDGER_FORBIDDEN, LEDGER_NEWER };

extern struct faults {
    span_t latency; // without a fault; at most USUAL_LATENCY

    // These are in every pod's way, so the model suspends its tight bounds while one has effect.
    int percent; // of the messages fail or are late
    span_t most_lag;
    enum api_state api;
    mono_t api_since, api_until;
    int ledger_reads_to_fail;
    span_t lists_take[NODES];

    // These are in the way of some pods only, and may last.
    bool unreadable[NODES], reads_hang;
    span_t webhook_takes[NAMESPACES];
    bool webhook_skips_evictions;
    bool deletes_forbidden, patches_forbidden, give_backs_refused, owners_stay, flaps;
    bool unready_patches_refused, dry_runs_skip_admission;
    int seats; // removals that are served at once before the rest are throttled; 0 is any number
    span_t seat_time;
    enum ledger_fault ledger;
    bool ledger_watch_forbidden; // as under the roles of the first release

    bool budgets_relent, admission_denies_deletes, pods_linger;
    bool lasting; // `percent` stays as it is to the end
} faults;

enum route {
    LIVEZ,
    REVIEW_ACCESS,
    POST_EVENT,
    LIST_NODES,
    WATCH_NODES,
    READ_NODE,
    LIST_PODS,
    WATCH_PODS,
    LIST_SIBLINGS,
    LIST_DETACHED,
    FIND_POD,
    READ_OWNER,
    READ_CLAIM,
    LIST_SERVICES,
    LIST_BUDGETS,
    LIST_BUDGET_PODS,
    DRY_RUN,
    SET_UNREADY,
    EVICT,
    PATCH_POD,
    DELETE_POD,
    DETACH,
    GIVE_BACK,
    CLEAR_DISRUPTION,
    UNREADY_TO_GO_BACK, // the same patch as SET_UNREADY, which the model tells apart
    ANNOTATE,
    WAKE_SET,
    READ_LEASE,
    WRITE_LEASE,
    READ_LEDGER,
    WRITE_LEDGER,
    WATCH_LEDGER,
    ROUTES,
};

// What the reply means. The model goes by this, and evictd by the status and body.
enum answer {
    NO_ANSWER,
    ACCEPTED,
    NOT_FOUND,
    REFUSED,
    REFUSED_FOR_NAMESPACE,
    THROTTLED,
    FORBIDDEN,
    FAILED,
    REFUSED_BY_ETCD,
    LOST,
    UNSENT,
    ABORTED,
};

enum stage { CONNECTING, TRAVELLING, IN_ADMISSION, ANSWERED, STREAMING };

struct request {
    struct replica *replica; // NULL once that has died
    struct call call;
    struct reply reply;
    enum route route;
    enum stage stage;
    enum answer answer;
    bool cancelled, seated;
    mono_t due, times_out, opened_at, last_alive_at;

    // What it asks for.
    int node, namespace, slot, uid; // -1 where it names none
    int64_t grace;                  // -1 without one
    int owner, number;              // of a workload: a ReplicaSet's or Job's number, else -1
    uint64_t version;
    bool cached, names_holder, first_format;
    enum mark annotates; // sets this tool's annotation
    bool drops_annotation;
    char *content; // the Lease's spec, the ledger's data, or the record of a detachment

    // What it is given.
    const struct true_node *nodes[NODES];
    uint64_t served_version;
    bool quota_refused, changed_owner, by_budget;
    int replicas, generation; // of the managed workload; the first is -1 for another
    int set_replicas;         // of one of its ReplicaSets; -1 for another
    mono_t bookmark_at, closes_at;
    int cursor; // of a watch, in the history
    bool event_on_its_way, expired;

    // The model's notes.
    mono_t confirmed_until, ledger_covers;
    bool pod_seen_leaving, may_be_forced, stranded;
    bool has_time, must_be_unready; // of an Eviction
    bool unrecorded;                // its sender died before the ledger could have it
    int floor;                      // that a removal must leave standing
    int told_available[SLOTS];      // the UIDs that its sender could count on, by slot
    struct request *next;
};

static inline bool only_prepares(enum route route)
{
    return route == DETACH || route == DRY_RUN || route == SET_UNREADY;
}

static inline bool is_removal(enum route route)
{
    return route == EVICT || route == PATCH_POD || route == DELETE_POD || only_prepares(route);
}

// The patches of a pod that is not being removed.
static inline bool is_return(enum route route)
{
    return route == GIVE_BACK || route == CLEAR_DISRUPTION || route == UNREADY_TO_GO_BACK ||
           route == ANNOTATE;
}

static inline bool is_watch(enum route route)
{
    return route == WATCH_NODES || route == WATCH_PODS || route == WATCH_LEDGER;
}

static inline bool is_write(enum route route)
{
    return (is_removal(route) && route != DRY_RUN) || is_return(route) || route == WAKE_SET ||
           route == POST_EVENT || route == WRITE_LEASE || route == WRITE_LEDGER;
}

// faults.c
bool fault_strikes(void);
span_t fault_latency(void);
bool fault_answer(struct request *request); // whether a fault has answered it
void fault_begin_outage(enum api_state state, span_t length);
void faults_tick(void);

// routes.c
extern const char *const route_names[ROUTES];
void route_request(struct request *request, const struct call *call);

// server.c
void server_begin(void);
span_t server_admit(struct request *request); // how long it is held before it is served
void server_serve(struct request *request);
void server_reply(struct request *request, enum answer answer, long status, const char *body);
void server_refuse(struct request *request, enum answer answer, long status, const char *message,
                   const char *details);
void server_damage_ledger(void);
struct ledger_change {
    uint64_t version;
    mono_t at;
    bool exists;
};
struct ledger_change server_last_ledger_change(void);
const struct replica *server_lease_holder(void);
mono_t server_lease_written_at(void);
void server_end(void);

// workloads.c
void serve_owner(struct request *request);
void serve_wake(struct request *request);
void serve_claim(struct request *request);

// services.c
void serve_services(struct request *request);
void serve_budgets(struct request *request);
void serve_unready_patch(struct request *request);

// removals.c
void serve_removal(struct request *request);

// watches.c
void serve_node_list(struct request *request);
bool is_selected(const struct request *list, const struct true_pod *pod);
void serve_pod_list(struct request *request);
void serve_watch(struct request *request);
void watch_advance(struct request *request);
void watches_wake(enum route route);
void watches_expire(void);
