// The running controller: joins the engine to the API server. It has no loop of its own, so the
// simulation runs it unchanged.
#pragma once

#include "config/policy_watch.h"
#include "controller/guard.h"
#include "controller/ledger.h"
#include "controller/report.h"
#include "controller/requests.h"
#include "controller/reviews.h"
#include "controller/status.h"
#include "controller/suspicion.h"
#include "k8s/lease.h"
#include "k8s/probe.h"

struct controller_options {
    const char *namespace; // of the Lease, the ledger and evictd's own pod
    const char *pod_name;  // evictd's own; may be NULL
    bool in_cluster, leader_elect;
    struct lease_timing lease;
    const char *config_map; // that holds the policy; NULL where the reloader has a file
    bool guard, webhook;
};

enum controller_phase {
    CONTROLLER_RUNNING,
    CONTROLLER_FLUSHING,  // waits for answers and for the ledger
    CONTROLLER_RELEASING, // gives up the Lease, and sends the last Events
    CONTROLLER_STOPPED,
};

struct controller {
    struct controller_options options;
    struct client *client;
    const struct reloader *policy;

    struct engine *engine;
    struct policy_watch policy_watch;
    struct startup_step policy_access;
    struct feeds feeds;
    struct requests requests;
    struct probe probe;
    struct lease lease;
    struct startup_step lease_access;
    struct ledger ledger;
    struct access access;
    struct guard guard;
    struct reviews reviews;
    struct suspicion suspicion;
    struct events events;
    struct reporter reporter;
    struct status status;

    enum controller_phase phase;
    mono_t stopping_since;
    bool ready, leading, acting;
    bool webhook_active; // by its self-test
    wall_t started;
    struct error fatal; // stops the controller once it has text
};

// The options' strings, the client and the policy are borrowed.
void controller_init(struct controller *controller, struct controller_options options,
                     struct client *client, struct reloader *policy);

// Call it after every event. Each part does what is due, and the result is when to call it again.
mono_t controller_step(struct controller *controller);
void controller_policy_changed(struct controller *controller); // while the old one is still valid
void controller_stop(struct controller *controller);           // step on until CONTROLLER_STOPPED

// Free the client next, with no turn of the loop between: its requests point into the controller.
void controller_free(struct controller *controller);
