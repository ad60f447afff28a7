// The pods of chosen nodes, so that cost follows the taints rather than the cluster. Each node's
// pods come from a cached list. One shared watch, open only while a node is followed, keeps them
// current, and events of other nodes are dropped undecoded.
//
// While all pods are watched, the watch stays open, and those of chosen namespaces are decoded too.
//
// The seam: a list is asked to be no older than the watch, events that arrive meanwhile are held
// back, and those that the list already reflects are dropped. Neither holds for a chosen namespace.
#pragma once

#include "base/heap.h"
#include "k8s/listing.h"
#include "k8s/watch.h"
#include "model/objects.h"

struct pod_change {
    struct pod *pod;
    bool added, deleted;
    span_t lag;
};

struct pod_feed_hooks {
    // The first two take the pods. An event can come twice, or after a newer one.
    void (*on_list)(void *context, const char *node, struct pod_list list, span_t took);
    void (*on_pod)(void *context, struct pod_change change);
    void (*on_invalid)(void *context, const char *node); // until its next list

    // While all pods are watched.
    bool (*wants_namespace)(void *context, const char *namespace);
    void (*on_restart)(void *context);                  // events are missing
    void (*on_missed)(void *context, uint64_t version); // one event can't be decoded
    void *context;
};

struct pod_feed {
    struct client *client;
    struct pod_feed_hooks hooks;
    const struct shape *shape; // restart the feed after changing it
    struct watch watch;
    bool watches_all;
    uint64_t ignored_events;  // those of pods that nobody wanted
    uint64_t all_since;       // the version from which the watch has had every pod's events
    uint64_t widen_from;      // where the filtered watch is to be opened again for all; else 0
    uint64_t delivered_until; // events up to this one come twice, since the watch was widened
    struct followed *nodes;
    struct heap wanted; // nodes that need a list, by when
    unsigned lists_running, failures;
    size_t never_listed;
    mono_t filter_at; // when a watch that was for all is opened again for its one node; else NEVER
    mono_t pause_until, uncached_until;
    uint64_t newest; // the newest version seen, below which no list may go
};

void pod_feed_init(struct pod_feed *feed, struct client *client, struct pod_feed_hooks hooks);
void pod_feed_follow(struct pod_feed *feed, const char *node); // or list it again
void pod_feed_unfollow(struct pod_feed *feed, const char *node);
void pod_feed_restart(struct pod_feed *feed); // lists every node again
void pod_feed_watch_all(struct pod_feed *feed, bool all);

// For a list of other pods. The first starts the watch if none runs, and returns whether the watch
// gives every change after that version.
bool pod_feed_watch_from(struct pod_feed *feed, uint64_t version);
void pod_feed_note_failure(struct pod_feed *feed, const struct reply *reply);
void pod_feed_free(struct pod_feed *feed);

// Whether what was reported of the node's pods is known to be no older than `since`.
bool pod_feed_is_current(const struct pod_feed *feed, const char *node, mono_t since);

mono_t pod_feed_step(struct pod_feed *feed, mono_t now); // keeps the watch open

// Lists share the rate limit with removals, so the caller starts them, one at a time.
mono_t pod_feed_next_list_at(const struct pod_feed *feed);
void pod_feed_start_list(struct pod_feed *feed);
