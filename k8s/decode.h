// JSON to the structs of objects.h. A field of the wrong type spoils the whole object: a toleration
// that can't be read must not look like no toleration. Each returns NULL then; the caller frees.
#pragma once

#include "k8s/skim.h"
#include "model/objects.h"

// The fields that the decoders read. Only rules with podAnnotations need all of a pod's
// annotations, and only `plan` needs its placement and a node's allocatable.
extern const struct shape node_shape[], placed_node_shape[], pod_shape[], annotated_pod_shape[],
    placed_pod_shape[], budget_shape[], service_shape[];

extern const struct shape drained_node_shape[]; // with its attached volumes
struct node *decode_node(const json_t *object);
struct node *decode_placed_node(const json_t *object);
struct pod *decode_pod(const json_t *object);
struct pod *decode_placed_pod(const json_t *object);
struct budget *decode_budget(const json_t *object);
struct service *decode_service(const json_t *object);

uint64_t decode_version(const json_t *object); // metadata.resourceVersion; 0 if unreadable

const json_t *find_json_taint(const json_t *node, const char *key, const char *effect); // or NULL
json_t *decode_drain_annotation(const json_t *node); // or NULL; the caller releases it

// The entries of the record that `drain` wrote with the node's present taint, or NULL. The caller
// releases it.
json_t *decode_recorded_workloads(const json_t *node);
