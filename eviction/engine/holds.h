// The record of another tool's Eviction that is held, and how long it is held.
#pragma once

#include "eviction/engine/cache.h"

struct held_eviction {
    // A caller retries by name. These are interned, so their addresses are the key.
    struct held_key {
        const char *namespace, *name;
    } key;
    struct cached_pod *cached;
    struct cached_node *node;
    uint64_t marked_version; // a version of the node that had the mark; the watch may be behind it
    struct cause cause;      // for what is said of the pod
    char *awaited;           // by its last step; it follows "waits for"
    char *warning;           // for the caller: its replacement has landed on this node; or NULL

    struct hold_limits limits;
    bool lets_finish;        // its pod is waited for until it ends by itself
    bool is_slow;            // its caller was long away before its last try
    bool moves_pod;          // no taint moves it, as of the last reconcile
    bool annotation_refused; // so the next patch that detaches the pod goes without it
    bool timed_out;
    mono_t since, asked_at; // the first Eviction, and the last
    mono_t in_vain_since;   // by its steps; NEVER while waiting can help
    mono_t abandoned_at;    // unless it is asked for again
    mono_t refused_at;      // the last 429, or LONG_AGO
    mono_t allowed_at;      // the first Eviction that was let through, or NEVER
    mono_t reading_since;   // NEVER unless its pod or its workload has yet to be read
    bool asked_again;       // after that one, so something else has refused it
    bool ended;             // its result has been counted
    UT_hash_handle hh;
};

bool is_for_caller(const struct cached_pod *cached); // it moves only because its Eviction is held

// Sets the start of a new held Eviction, which may lie before `now`.
void hold_begin(struct held_eviction *held, mono_t now);
mono_t hold_restarted_at(const struct held_eviction *held); // its start, or a sibling's move since
mono_t hold_ends_at(const struct held_eviction *held);

// The node remembers a hold that its caller has left, in case that caller is only slow.
void hold_remember(const struct held_eviction *held);
void forget_holds(struct cached_node *node); // its mark has gone

// Whether the pod that its step waits for can't be expected to come, however long the wait.
bool waiting_is_in_vain(const struct held_eviction *held, const struct pod_step *step, mono_t now);

// Each Eviction that is let through counts for the floor as if it will succeed. So a pod whose
// Evictions something else keeps refusing is held again, until its siblings have had their turn.
bool hold_gives_way(const struct held_eviction *held, mono_t now);

// The cause is that of its held Eviction, if no taint gives it one.
struct report_subject subject_of(const struct engine *engine, const struct cached_pod *cached);
