// Finds missing rights early, and says so once.
#pragma once

#include "eviction/engine/engine.h"
#include "k8s/calls.h"

// A start-up step that the server may keep denying.
struct startup_step {
    bool succeeded, was_down;
    unsigned denials; // in a row
};

// Logs the failure, or gives `fatal` its text once waiting is of no more use.
void startup_step_failed(struct startup_step *step, const char *what, const struct reply *reply,
                         unsigned failures, struct error *fatal);

struct access {
    struct client *client;
    struct error *fatal; // gets its text if evictd can't even read
    struct engine *engine;

    size_t checked;
    bool checking;
    unsigned undecided; // reviews in a row
    mono_t retry_at;
    mono_t not_before; // NEVER during a dry run
    struct buffer missing;
};

// Set the first three fields. A dry run leaves the rights to remove for later.
mono_t access_step(struct access *access, bool dry_run, mono_t now);
void access_free(struct access *access);
