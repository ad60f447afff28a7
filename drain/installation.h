// What the ledger and the Lease tell of the controller while a drain is followed.
#pragma once

#include "config/ledger_format.h"
#include "config/policy_file.h"

// A zeroed struct has the default policy.
struct installation {
    struct policy_file installed; // the last that could be read
    bool has_policy;
    struct ledger_contents ledger;
    mono_t lapses_at; // when the Lease will have gone unrenewed too long; 0 if it was never held
};

void installation_note_ledger(struct installation *installation, const json_t *config_map);
void installation_note_lease(struct installation *installation, const json_t *lease, mono_t now);
bool installation_is_dry_run(const struct installation *installation);
void installation_free(struct installation *installation);
