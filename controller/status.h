// What the leader writes into the ledger for `evictd status`: its health, and the workloads and
// pods that need attention. docs/formats.md has the format.
#pragma once

#include "controller/feeds.h"
#include "controller/ledger.h"
#include "controller/outage_reads.h"

// Set the first three fields, and the next three before each step.
struct status {
    struct ledger *ledger; // whose engine, policy and history it reads
    const struct feeds *feeds;
    struct outage_reads outage_reads;
    bool acting;
    const char *leader;  // NULL without leader election
    const char *webhook; // "off", "active" or "inactive"

    mono_t next_at;
    uint64_t history_revision; // as of the last time
};

mono_t status_step(struct status *status, mono_t now); // it also keeps the history current
void status_free(struct status *status);
