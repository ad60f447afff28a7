// A workload that loses pods in a drain: whether it is Ready again, and how long it was down.
#pragma once

#include "forecast/impact.h"
#include "workload/step.h"

#include <uthash.h>

enum workload_stage {
    WORKLOAD_WAITING,  // a pod has yet to be removed
    WORKLOAD_STOPPING, // its old pods are terminating
    WORKLOAD_STARTING, // they have gone, but it is not Ready again
    WORKLOAD_DONE,
};

// How it came to be followed, from the surest on.
enum workload_source {
    SOURCE_SEEN,
    SOURCE_RECORD,
    SOURCE_GUESS, // it lacks pods, and may have lost them before anyone looked
};

// What one round finds. The pointers are good until the loop runs again.
struct pod_tally {
    size_t waiting, terminating, gone; // of the pods that have or had a deadline
    size_t stranded;                   // of those; see struct drained_node
    size_t unreplaced;                 // of those; see struct row
    const struct row *ending;          // one that is terminating; may be NULL
    const struct row *next;            // the first of those that wait
    size_t serving;                    // Ready pods, wherever they are
    struct member *members;            // those that stay
    size_t member_count;
    struct workload_status status; // of those
};

struct drained_workload {
    struct workload_key key;
    enum workload_source source;
    bool counted;        // it has been through a round
    size_t ready_before; // when it was first counted, or as the record says
    size_t wanted;
    size_t most_pods; // of an unknown kind of owner, with those that a failed node has cost it
    const char *why_unwanted; // a literal; NULL while its owner wants pods
    char *job_failure;        // why its Job has failed, which may be empty; or NULL
    int64_t accepted_floor;   // for the record; INT64_MAX unless the operator has lowered it
    size_t accepted_pending, unready_before; // so many replacements are not waited for
    json_t *unready_pods;                    // the node of each, by its name; may be NULL
    bool excused;                            // it is done, though it lacks those
    char *failure;                           // why its controller can't create pods, or NULL
    struct pod_tally tally;
    enum workload_stage stage;

    mono_t lost_at;    // when its last pod went
    mono_t down_since; // NEVER while it has a Ready pod
    span_t downtime;
    bool down_at_first;

    char *said; // for the view: what it last printed
    UT_hash_handle hh;
};

struct drained_workload *workload_find(struct drained_workload *all, struct workload_key key);

// Finds or makes it. The key's strings need not be interned.
struct drained_workload *workload_add(struct drained_workload **all, struct workload_key key,
                                      enum workload_source source);
void workload_remove(struct drained_workload **all, struct drained_workload *workload);

// For a pod that has to leave and was not Ready before the drain, though its node was alive.
void workload_note_unready(struct drained_workload *workload, const char *pod, const char *node);

// An entry of that node's record.
json_t *workload_encode(const struct drained_workload *workload, const char *node);
void workload_accept(struct drained_workload *all, const json_t *entry);
void workload_add_recorded(struct drained_workload **all, const json_t *entry, const char *node);

bool workload_is_replaced(const struct drained_workload *workload); // on another node

// A round: begin it, count every pod, then conclude. `owner` is NULL if there is none.
void workload_begin_round(struct drained_workload *workload);
void workload_count(struct drained_workload *workload, const struct pod *pod, bool leaves,
                    struct moment now);
void workload_conclude(struct drained_workload *workload, const json_t *owner, wall_t drain_began,
                       struct moment now);
size_t workload_ready(const struct drained_workload *workload); // available, and staying
void workload_time_downtime(struct drained_workload *workload, mono_t now);

// Between rounds, so that no gap is too short to be seen. Either pod may be NULL.
void workload_note_change(struct drained_workload *workload, const struct pod *before,
                          const struct pod *after, mono_t now);
span_t workload_downtime(const struct drained_workload *workload, mono_t now);
