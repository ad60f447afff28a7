// Reads a snapshot from the API server. Each function runs the loop until its lists are in, and
// shows on standard error how far a slow one has come.
#pragma once

#include "forecast/snapshot/snapshot.h"
#include "k8s/client.h"
#include "model/outcome.h"

// Leaves the nodes sorted. Sets `error` unless the result is READ_OK.
enum read_result snapshot_fetch(struct snapshot *snapshot, struct client *client,
                                enum object_kind kind, const char *path, struct error *error);

// The same for all of a kind, in pages. `namespace` may be NULL.
enum read_result snapshot_list(struct snapshot *snapshot, struct client *client,
                               enum object_kind kind, const char *namespace, struct error *error);

// Looks in `namespace`, or else in all, or else in those where evictd is usually installed.
// A missing right only sets `ledger_denied`. Any other failure is an error, since a forecast under
// the wrong policy would mislead.
bool snapshot_fetch_ledger(struct snapshot *snapshot, struct client *client, const char *namespace,
                           struct error *error);

// Asks the server for its release. If it does not tell, that of the kubelets stands.
void snapshot_fetch_release(struct snapshot *snapshot, struct client *client);

// A pod's Events, oldest first. NULL, with `error` set, if they can't be listed.
json_t *fetch_pod_events(struct client *client, const char *namespace, const char *name,
                         struct error *error);
