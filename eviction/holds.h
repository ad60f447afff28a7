// The pods that someone else has asked to evict from a marked node. A caller retries by name, so
// that is the key.
#pragma once

#include "base/alarm.h"
#include "eviction/notice.h"

#include <uthash.h>

struct hold {
    struct hold_key {
        const char *namespace, *name; // interned, so their addresses are the key
    } key;
    struct pod *pod; // only what names it, as its node may not have been listed yet
    struct tracked_node *node;
    uint64_t marked_version; // a version of the node that had the mark; the watch may be behind it
    struct cause cause;      // for what is said of the pod

    mono_t since, ends_at; // the first Eviction, and the end of forceAfter
    mono_t refused_at;     // the last 429, or LONG_AGO
    mono_t allowed_at;     // the first Eviction that was let through, or NEVER
    mono_t reading_since;  // NEVER unless its pod or its workload has yet to be read
    bool asked_again;      // after that one, so something else has refused it
    bool ended;            // its result has been counted
    struct alarm abandoned;

    // The patch that detaches it.
    struct alarm detach;
    struct sent_request *request; // NULL unless one is in flight
    mono_t retry_at;
    unsigned failures;
    bool cannot_detach;

    UT_hash_handle hh;
};

struct hold *holds_add(struct hold **holds, const struct pod *pod);
struct hold *holds_find_name(struct hold *holds, const char *namespace, const char *name);
struct hold *holds_find(struct hold *holds, const struct pod *pod); // never that of a namesake
void holds_remove(struct hold **holds, struct hold *hold);
