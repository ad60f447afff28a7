// The part of `hand-back` that takes the taint evictd/suspect off the nodes.
#pragma once

#include "k8s/client.h"

bool clear_suspect_nodes(struct client *client, struct error *error);
