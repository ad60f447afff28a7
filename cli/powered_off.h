// `drain --powered-off`: the operator's word that the machines are off.
#pragma once

#include "cli/targets.h"
#include "forecast/forecast.h"

// Fails if a node is Ready, or its kubelet has renewed its Lease lately.
bool check_nodes_are_silent(const struct targets *targets, struct error *error);

// Shows the pods and volumes that it frees, and asks unless --yes was given.
bool confirm_powered_off(const struct targets *targets, const struct forecast *plan,
                         struct error *error);
