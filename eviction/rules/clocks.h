// When each taint of a node started, and when a pod arrived.
#pragma once

#include "workload/give_back.h"

// How a version of an object came to be known.
struct sighting {
    bool live;           // from a watch event, as opposed to a list
    bool added, deleted; // what that event says of a pod
    span_t lag;          // how old the event may be, while the watch catches up after a gap
};
#define SEEN_IN_LIST ((struct sighting){.live = false})
#define SEEN_LIVE ((struct sighting){.live = true})

// From the most trusted to the least.
enum clock_source { CLOCK_WATCHED, CLOCK_LEDGER, CLOCK_TIME_ADDED, CLOCK_FIRST_SEEN };

// Changes whenever the taint may have been replaced: timeAdded, else when spec.taints was written.
struct taint_fingerprint {
    bool is_time_added;
    int64_t seconds;
};

struct taint_clock {
    struct taint taint;
    uint64_t id; // within its node; a taint that is put back gets a new one
    mono_t start;
    mono_t earliest_start; // no ledger entry may put the start before this
    mono_t outage_start;   // earlier than `start` once it has replaced not-ready or unreachable
    enum clock_source source;
    struct taint_fingerprint fingerprint, first_fingerprint;
    bool draining; // maxNodesPerMinute has let the node begin
    bool replaced; // only in an ended clock: its outage goes on
};

// One clock for each NoExecute and NoSchedule taint. A zeroed struct is a node not seen before.
struct clocks {
    struct taint_clock *items;
    size_t count;
    uint64_t last_id;
    bool seen;
    mono_t seen_at;
    struct node_failure failure;
    wall_t ready_changed; // as the node last showed it
};

struct ledger_entry {
    wall_t start, outage_start;
    struct taint_fingerprint fingerprint;
};

// Brings the clocks up to date with the node. Moves those that ended to `ended`, which the caller
// frees. Returns whether anything changed.
bool clocks_update(struct clocks *clocks, const struct node *node, struct sighting seen,
                   struct moment now, struct clocks *ended);
struct taint_clock *clocks_find(const struct clocks *clocks, const struct taint *taint);
struct taint_clock *clocks_find_id(const struct clocks *clocks, uint64_t id);
void clocks_free(struct clocks *clocks);

struct ledger_entry clock_record(const struct taint_clock *clock, struct moment now);
void clock_adopt(struct taint_clock *clock, const struct ledger_entry *entry, struct moment now);

// A pod's wall times, put on the monotonic clock once, so that a step of the wall clock moves none.
struct pod_clock {
    mono_t first_seen, arrival;
    mono_t hold_until;  // LONG_AGO without a readable annotation
    mono_t left_at;     // NEVER unless it is terminating
    mono_t detached_at; // only with the record of a detachment
    mono_t unready_at;  // only while evictd has set it unready
    bool watched;       // the watch showed it arrive
};

// `previous` is NULL at first sight.
void pod_clock_update(struct pod_clock *clock, const struct pod *previous, const struct pod *pod,
                      struct sighting seen, struct moment now);
// False where the API's whole seconds leave it in doubt.
bool pod_clock_arrived_after(const struct pod_clock *clock, mono_t time);
