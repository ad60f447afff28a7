// A load balancer takes a while to drop a node that has been labelled to be left out.
#pragma once

#include "k8s/client.h"

enum balancers { BALANCERS_UNASKED, BALANCERS_NONE, BALANCERS_FOUND, BALANCERS_UNKNOWN };

// Looks for a Service of type LoadBalancer. Sets `error` if the answer is BALANCERS_UNKNOWN.
enum balancers find_balancers(struct client *client, struct error *error);

// The least age of the node's label, at the server's time `now`. It is 0 if the node does not say.
span_t exclusion_age(const json_t *node, wall_t now);
