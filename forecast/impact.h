// What the leaving pods do to each workload.
#pragma once

#include "forecast/row.h"

#include <uthash.h>

// The strings are interned, so their addresses are the key. A pod without an owner is its own
// workload.
struct workload_key {
    const char *namespace, *owner_kind, *name;
    size_t workload;
};
struct workload_key workload_key_of(const struct pod *pod);

bool pod_serves(const struct pod *pod); // it is Ready and not terminating; NULL does not

struct impact {
    struct workload_key key;
    size_t ready, unready, unschedulable; // of its pods in the whole cluster

    size_t reachable; // the Ready ones whose nodes are not down
    size_t leaving, ready_leaving;
    size_t ready_down;   // they leave, or their node has failed
    mono_t last_down_at; // of those
    mono_t first_up_at;  // when the first replacement is Ready, or NEVER
    mono_t replace_at;   // when replaceAfter starts the first, or NEVER
    size_t displaced;    // by the replacements of pods that are shown
    mono_t *back_at;     // when the replacement of each Ready pod of a StatefulSet is, or NEVER
    size_t back_count;
    mono_t
        *coming_at; // when each pod of a StatefulSet that is starting, or yet to be made, is Ready
    size_t coming_count;
    size_t missing; // of those, the ones that are yet to be made

    // Of the pods that stay, and are not on their way to being Ready. Either may be NULL.
    const struct pod *failing;
    const struct pod *lowest_stalled; // by ordinal; or one whose replacement is Pending

    // For successors.c.
    int64_t lost_at_ms;
    size_t successors;

    // For the timeline.
    size_t gone;
    struct forecast_workload *workload; // NULL unless it has a say in a removal
    mono_t evicted_at;                  // its last eviction so far, which begins forceAfter anew

    int64_t accepted_floor; // the floor that lets the drain go on, or INT64_MAX if its own does
    bool has_standby;       // so one of its pods stays unready after the move, as before it
    bool awaits_moved_pod;  // a drain has moved `lowest_stalled`, which is slow to start
    bool hit;               // a pod that is shown leaves, or has a danger
    size_t pending;         // those pods whose replacements will be Pending
    unsigned dangers;       // of those pods
    unsigned accepted;      // of those dangers
    unsigned annotated;     // of those that are accepted: by the annotation evictd/accept
    UT_hash_handle hh;
};

struct impact *impact_of(struct impact **impacts, const struct pod *pod); // makes it if need be
void impacts_count_pods(struct impact **impacts, const struct snapshot *snapshot,
                        const struct policy *policy, struct moment now);
void impact_note_stalled(struct impact *impact, const struct pod *pod);

// For a pod that its owner has yet to make, as while the old one is terminating.
void impact_note_missing(struct impact *impact, mono_t ready_at);

// Call it for each row in leaving order, once the timeline has run.
void impact_add(struct impact **impacts, struct row *row, mono_t now);

// Call it for each row after all have been added. It sets the row's `downtime`.
void impact_conclude(struct row *row, bool only_new_outages);

// Adds the downtime of displaced pods, which have no rows, and puts the worst first.
void impacts_finish(struct impact **impacts);
void impacts_free(struct impact **impacts);
