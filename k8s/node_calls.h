// The requests about a node whose kubelet has fallen silent. Each fills in the method, path and
// body of `call`.
#pragma once

#include "k8s/client.h"
#include "model/objects.h"

#define LEASE_API "/apis/coordination.k8s.io/v1"
#define NODE_LEASE_NAMESPACE "kube-node-lease"

char *node_lease_path(const char *node); // the caller frees

// Both are refused if the node's taints have changed since this version of it.
struct request *call_add_suspect_taint(struct client *client, struct call call,
                                       const struct node *node);
struct request *call_remove_suspect_taint(struct client *client, struct call call,
                                          const struct node *node); // which must have it
