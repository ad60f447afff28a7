// Keeps the ledger's ConfigMap in step with the engine's clocks and waits, while evictd leads.
#pragma once

#include "config/ledger_format.h"
#include "config/reload.h"
#include "controller/history.h"
#include "eviction/engine/engine.h"
#include "k8s/version_watch.h"

enum ledger_state {
    LEDGER_CLOSED,     // on a standby
    LEDGER_CONSULTING, // the first read after a takeover, which removals wait for
    LEDGER_UNREAD,     // that read has failed, and evictd goes on without it
    LEDGER_RESTORED,   // the engine has been given its contents
};

struct ledger {
    struct client *client;
    struct engine *engine;
    const struct reloader *policy;
    struct history *history;

    char *path;
    enum ledger_state state;
    mono_t opened_at;
    bool failing, overfull;
    bool withdrawn; // the policy is left out, so that `plan` does not take it for an installed one
    json_t *record; // the ConfigMap as last seen, without its data; NULL until it has been read
    json_t *data;   // as last written; NULL unless the ConfigMap is known to hold that
    json_t *status; // to write; may be NULL
    uint64_t status_revision;
    struct request *request;
    struct version_watch watch;
    struct ledger_version {
        uint64_t engine, policy, news;
        int64_t wall_offset_ms;
    } written, writing;
    mono_t next_at, dirty_since, checked_at;
    unsigned failures;
};

// Set the first four fields, then init.
void ledger_init(struct ledger *ledger, const char *namespace);
void ledger_open(struct ledger *ledger); // on taking over
void ledger_close(struct ledger *ledger);
void ledger_set_status(struct ledger *ledger, json_t *status); // takes it
mono_t ledger_step(struct ledger *ledger, mono_t now, bool hurry);
bool ledger_is_busy(const struct ledger *ledger); // it needs a write, and the last one worked
void ledger_free(struct ledger *ledger);
