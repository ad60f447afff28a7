// suspectAfter: sets the taint evictd/suspect on a node whose Lease has fallen silent, and takes it
// off again. That taint is all that it writes.
#pragma once

#include "controller/heartbeats.h"
#include "controller/report.h"

enum { SUSPICION_REQUESTS = 8 };

// Set the first three fields, and the next two before each step.
struct suspicion {
    struct client *client;
    const struct engine *engine;
    struct reporter *reporter;
    bool acting;
    mono_t held_until; // the Lease of the leader

    struct heartbeats heartbeats;
    mono_t doubted_at; // no silence before this counts
    mono_t next_round_at, retry_at;
    unsigned failures;
    struct node_request {
        struct suspicion *suspicion;
        char *node;              // NULL while it is free
        struct request *request; // NULL once it has been answered
        bool marks;
        mono_t shown_by; // until then, the watch of nodes may lack what it has changed
    } requests[SUSPICION_REQUESTS];
};

mono_t suspicion_step(struct suspicion *suspicion, mono_t now);
// Whether it has missed a heartbeat that most nodes have not, and so may be suspect soon.
bool suspicion_node_is_overdue(const struct suspicion *suspicion, const char *node, mono_t now);
void suspicion_free(struct suspicion *suspicion);
