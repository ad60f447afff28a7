// What `drain` and `undrain` change on a node: the taint, the cordon, a label, and their record.
// docs/formats.md has the record's format.
#pragma once

#include "base/json.h"

#define EXCLUDE_LABEL "node.kubernetes.io/exclude-from-external-load-balancers"

// Each of these six gives a merge patch for the node, or NULL if there is nothing to change. The
// patch holds the node's version, so it is refused if someone else has written since.
// `workloads` is an array of the record's entries. `by` is the user, or NULL.
json_t *patch_to_cordon(const json_t *node);
json_t *patch_to_drain(const json_t *node, const json_t *workloads, const char *now,
                       const char *by);
json_t *patch_to_fence(const json_t *node, const char *now);          // the taint out-of-service
json_t *patch_to_record(const json_t *node, const json_t *workloads); // only while it drains
json_t *patch_to_exclude(const json_t *node); // from load balancers; it must be cordoned
json_t *patch_to_undrain(const json_t *node);

const json_t *find_drain_taint(const json_t *node); // or NULL
const json_t *find_fence(const json_t *node);       // the taint out-of-service, or NULL
bool node_is_ready(const json_t *node);
bool node_was_fenced_by_drain(const json_t *node);
bool node_was_cordoned_by_drain(const json_t *node);
bool record_began_late(const json_t *node); // after the taint, so pods may have left before it
