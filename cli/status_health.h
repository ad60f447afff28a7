// Whether the controller does its job, by its Lease, its ledger, its Deployment and the guard.
#pragma once

#include "drain/installation.h"
#include "k8s/client.h"

// Adds to the object `report` the members on health that docs/observability.md lists, and the array
// `checks`: for each part its `name`, whether it is `ok`, a `text`, and any `command` that helps.
// `ledger` is the ConfigMap, or NULL. Returns its status, which the caller releases, if a leader is
// at work and so vouches for it. Else NULL.
json_t *check_health(json_t *report, struct client *client, const char *namespace,
                     const json_t *ledger, const struct installation *installation);
