// Whose a pod is. Its references and records are a tenant's input, so each name is checked here,
// before it can reach a URL or an annotation.
#pragma once

#include "base/json.h"
#include "model/objects.h"

// Sets the pod's owner and its detachment. Decode its UID and labels first.
void decode_pod_owner(struct pod *pod, const json_t *metadata, bool *ok);

const json_t *controlling_owner(const json_t *metadata, bool *ok); // NULL without one

// A Deployment names its ReplicaSet NAME-HASH. Returns NAME, which the caller frees, or else NULL.
char *deployment_name_in(const char *replica_set, const char *template_hash);
