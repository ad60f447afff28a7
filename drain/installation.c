#include "drain/installation.h"

#include "drain/leader.h"

// A standby needs this long to take over.
#define FAILOVER (5 * SECOND)

void installation_note_ledger(struct installation *installation, const json_t *config_map)
{
    if (!json_object_size(json_at(config_map, "data")))
        return;
    ledger_contents_free(&installation->ledger);
    ledger_decode(&installation->ledger, config_map);
    if (!installation->ledger.policy)
        return;
    struct policy_file file = {0};
    AUTO_BUFFER text = {0};
    buffer_puts(&text, installation->ledger.policy);
    bool parsed = policy_file_parse(&file, "policy", &text, &(struct error){0});
    policy_file_free(parsed ? &installation->installed : &file);
    if (parsed)
        installation->installed = file;
    installation->has_policy |= parsed;
}

void installation_note_lease(struct installation *installation, const json_t *lease, mono_t now)
{
    if (lease_lasts(lease))
        installation->lapses_at = time_add(now + FAILOVER, lease_lasts(lease));
}

bool installation_is_dry_run(const struct installation *installation)
{
    return installation->ledger.dry_run || installation->installed.policy.dry_run;
}

void installation_free(struct installation *installation)
{
    policy_file_free(&installation->installed);
    ledger_contents_free(&installation->ledger);
}
