// Which detached pods their Deployments still need, by a snapshot.
#pragma once

#include "forecast/snapshot/snapshot.h"

// Why the pod can't go back to its ReplicaSet yet, or NULL. The snapshot has the sorted nodes, and
// the pods, Deployments and ReplicaSets of the pod's namespace.
const char *why_pod_is_needed(const struct snapshot *snapshot, const struct pod *pod,
                              struct moment now);
