// The drains, node failures, outages and forced deletes of the last week. The leader keeps them in
// the ledger for `evictd status`, and docs/formats.md has their format. No decision reads them.
#pragma once

#include "base/json.h"
#include "eviction/engine/engine.h"

// A zeroed struct is empty.
struct history {
    json_t *entries;       // in the order in which they were noted
    json_t *open;          // those that have not ended, by their kind and subject
    json_t *dropped_until; // for each kind that has overflowed, the start of its last lost entry
    uint64_t revision;     // changes with any of those

    uint64_t nodes_seen_at_revision; // the engine's
    mono_t nodes_seen_at;
};

// A node has at most one drain that has not ended. `by` may be NULL.
void history_note_drain(struct history *history, const char *node, const struct taint *taint,
                        const char *by, mono_t began_at);
void history_note_empty_node(struct history *history, const char *node);
void history_note_outage(struct history *history, const struct downtime_notice *notice,
                         const char *owner, const char *cause); // `owner` is as in "Deployment/web"
void history_note_forced_delete(struct history *history, const struct pod *pod,
                                const char *refusal); // which may be NULL

// Begins and ends drains and failures by what the nodes show. Returns when to call it again.
mono_t history_follow_nodes(struct history *history, const struct engine *engine, mono_t now);

// The entry of a workload that is down, or NULL.
json_t *history_find_outage(const struct history *history, const char *namespace,
                            const char *owner);

// The entries of the outages that have not ended, and are not in the array `known`.
json_t *history_other_outages(struct history *history, const json_t *known);
enum outage_end { ENDED_NOW, ENDED_EARLIER, ENDED_UNSEEN };
void history_end_outage(struct history *history, json_t *entry, enum outage_end end);

void history_forget_old_entries(struct history *history, mono_t now);

json_t *history_encode(struct history *history);
void history_restore(struct history *history, const json_t *stored); // which may be NULL
void history_clear(struct history *history);
