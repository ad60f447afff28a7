// What the controller knows of the workloads that it follows, and what it must read of each.
//
// While pods have only left, the watch shows each replacement being created, and only new pods are
// kept, with one that shows that the workload is not down. While a pod may have to wait for its
// workload, the owner is read and all its pods are kept.
#pragma once

#include "base/alarm.h"
#include "eviction/action.h"
#include "model/outcome.h"
#include "workload/downtime.h"
#include "workload/step.h"

#include <uthash.h>

struct sibling {
    struct member member;
    const char *deployment_uid; // NULL unless the cluster shows it detached
    uint64_t version;
    mono_t doubtful_until; // a removal that was sent may take effect until then
    uint32_t list_round;
    bool foreign; // its owner's selector does not take it
    struct followed_workload *workload;
    struct sibling *prev, *next;
    UT_hash_handle hh;
    char uid[]; // and then its name; interning would double their size
};

// Only its ReplicaSet's own owner shows that a pod is a Deployment's.
struct replica_set {
    const char *uid;
    char *name;
    struct owner *object; // NULL until it has been read
    bool wanted;
    mono_t wake_at; // the earliest time to end its back-off again

    // As of the last count.
    int64_t pods, ready; // with those that are on their way back
    bool has_detached_pod;
};

enum claim_access { CLAIM_SHARED, CLAIM_EXCLUSIVE, CLAIM_UNREAD };

struct claim {
    const char *name;
    enum claim_access access;
};

struct followed_workload {
    char *key;
    const char *namespace, *name, *uid; // the UID is empty for a Deployment
    enum workload kind;
    struct sibling *siblings; // in the order of first sight

    // What it is followed for. The engine keeps these.
    struct departure *departures;
    struct moving_pod *moving;
    struct downtime downtime;
    const struct sibling *witness; // an available pod; may be NULL
    mono_t new_since;              // see struct workload_view
    mono_t given_back_until;
    mono_t kept_until;  // while a removal is in doubt, or an unknown owner may make a successor
    mono_t lacks_since; // since when it has had too few or too many pods, or NEVER
    mono_t *room_expected_until; // its namespace's; see struct workload_view
    struct alarm step;

    struct owner *owner; // NULL until it has been read. One that is gone wants no replicas.
    bool had_deployment; // at a read
    struct unknown_owner history;
    struct replica_set *sets;
    struct claim *claims;
    size_t set_count, claim_count;
    mono_t over_quota_at;

    mono_t keeps_all_since; // NEVER while only the new pods are kept
    bool complete;          // the siblings are all of its pods
    bool read_wanted;
    mono_t read_after; // only a read that began then or later will do
    bool awaited;      // it counts among the `unread`
    enum SMALL { LIST_NONE, LIST_WANTED, LIST_RUNNING, LIST_DONE } list;
    uint32_t list_round;
    uint64_t listed_version;
    mono_t read_at, listed_at;        // when the last of each that worked began
    mono_t owner_came_at;             // when the answer to that read did
    mono_t checked_at[READING_COUNT]; // when each was last in
    uint8_t recounts;                 // a bit for each that a request is waiting for
    mono_t requested_at, retry_at;
    unsigned failures;
    uint32_t nodes_gone_down; // as of its last step
    struct alarm next_request;
    struct sent_request *request; // the engine keeps it
    UT_hash_handle hh;
};

struct workloads {
    struct followed_workload *by_key;
    struct sibling *siblings; // by UID
    struct followed_namespace *namespaces;
    struct heap urgent, background; // the next requests; a removal waits for an urgent one
    size_t unread;                  // they have due pods, and their first reads have not failed
};

void workloads_init(struct workloads *workloads);
void workloads_free(struct workloads *workloads); // once it follows none
bool workloads_have_namespace(const struct workloads *workloads, const char *namespace);

struct followed_workload *workloads_find(const struct workloads *workloads, const struct pod *pod);
struct followed_workload *workloads_add(struct workloads *workloads, const struct pod *pod,
                                        mono_t now);
void workloads_remove(struct workloads *workloads, struct followed_workload *workload);

// ---- Siblings

// A pod of a tainted node comes by that node's feed too, which can be ahead of the watch or behind.
enum sibling_source {
    SIBLING_ADDED,
    SIBLING_MODIFIED,
    SIBLING_DELETED,
    SIBLING_LISTED,
    SIBLING_TRACKED
};

struct sibling *workloads_find_sibling(const struct workloads *workloads, const char *uid);

// `workload` is the pod's, and may be NULL. Returns the sibling if it is kept.
struct sibling *workloads_put(struct workloads *workloads, struct followed_workload *workload,
                              const struct pod *pod, enum sibling_source source, struct moment now);

// Begins or ends the keeping of all its pods, and frees those that are of no more use.
void workload_keep_all(struct workloads *workloads, struct followed_workload *workload, bool all,
                       mono_t now);

// Whose pod it counts as: `workload->owner`, a ReplicaSet that no Deployment of that name owns, or
// one that wants no pods. NULL while that is unknown.
const struct owner *sibling_owner(const struct sibling *sibling);

// Adds the ReplicaSet of a Deployment's pod, if that is new.
void workload_note_set(struct followed_workload *workload, const struct pod *pod);
struct replica_set *workload_find_set(const struct followed_workload *workload, const char *uid);

// The most that any of the pod's claims forbids. Those that are new are to be read.
enum claim_access workload_claims_of(struct followed_workload *workload, const struct pod *pod);
