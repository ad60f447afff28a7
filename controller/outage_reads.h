// Finds the end of an outage that the engine does not follow, by reading the workload. That is one
// which began under the last leader, or which has lasted too long.
#pragma once

#include "controller/history.h"
#include "k8s/client.h"

struct outage_reads {
    struct client *client;
    struct history *history;

    json_t *waiting;         // the history's entries that are yet to be read in this round
    struct request *request; // for the first of them
    mono_t next_round_at;
    unsigned rounds; // The first finds those that ended while no replica led.
};

// Begins a round for these entries, unless one is under way or was lately.
void outage_reads_offer(struct outage_reads *reads, json_t *outages, mono_t now);
void outage_reads_stop(struct outage_reads *reads); // and frees what it holds
