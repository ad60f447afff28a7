// The part of `hand-back` that gives detached pods back to their ReplicaSets.
#pragma once

#include "k8s/client.h"

bool count_detached_pods(struct client *client, size_t *count, struct error *error);

// Leaves the pods that their Deployments need, and names them. Adds the others to `given_back`.
// It evicts none.
bool give_back_detached_pods(struct client *client, size_t *given_back, struct error *error);
