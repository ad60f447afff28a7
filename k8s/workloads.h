// Deployments, ReplicaSets, StatefulSets, Jobs and claims: their requests and their decoding.
#pragma once

#include "k8s/client.h"
#include "model/objects.h"
#include "model/outcome.h"

extern const struct shape owner_shape[];

struct request *call_get_owner(struct client *client, struct call call, enum workload workload,
                               const char *namespace, const char *name);
struct request *call_get_claim(struct client *client, struct call call, const char *namespace,
                               const char *name);
// Ends the back-off of a ReplicaSet that has failed to create a pod. Any other answers 422.
struct request *call_wake_replica_set(struct client *client, struct call call,
                                      const char *namespace, const char *name);

// `object` gets the owner if the result is READ_OK, and else NULL. The caller frees it.
enum read_result classify_owner(const struct reply *reply, enum workload workload,
                                struct owner **object);
enum read_result classify_claim(const struct reply *reply, bool *exclusive);

// As a labelSelector parameter; empty for NULL, and for one too long for a URL. The caller frees.
char *selector_format(const struct selector *selector);

struct owner *decode_owner(const json_t *object,
                           enum workload workload); // NULL if it can't be read
bool claim_is_exclusive(const json_t *claim);       // only one node or pod can mount it

const json_t *true_condition(const json_t *object, const char *type); // or NULL
