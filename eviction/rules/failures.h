// What keeps replaceAfter from starting a storm of pods: the failure of every node, and a node
// that keeps failing.
#pragma once

#include "model/objects.h"

// A zeroed struct has no nodes.
struct node_counts {
    int64_t healthy_workers, failed_workers, healthy_control_plane, failed_control_plane;
    int64_t suspect; // of any of those
};

// The node lifecycle controller sets unreachable:NoSchedule at once, and NoExecute slowly.
bool node_is_marked_failed(const struct node *node);
// The first signs of a failure count too: its Ready condition, and a failure's taint of any effect.
bool node_is_reported_down(const struct node *node);
bool node_is_suspect(const struct node *node);
bool node_is_down(const struct node *node); // either of those two

// Whether the taint comes ahead of not-ready:NoExecute or unreachable:NoExecute, which Kubernetes
// sets slowly or never. If so, `failure` becomes that one.
bool taint_foretells_failure(const struct taint *taint, struct taint *failure);
bool node_has_early_failure_taint(const struct node *node);
// The gravest of its taints that tell of a failure or a suspicion, of any effect. NULL without one,
// and for a new node that has yet to become Ready.
const struct taint *node_gravest_failure_taint(const struct node *node);

bool node_is_out_of_service(const struct node *node);
bool node_strands_pods(const struct node *node); // they stay terminating, as nothing ends them
void node_counts_add(struct node_counts *counts, const struct node *node, int one_or_minus_one);
bool all_nodes_have_failed(const struct node_counts *counts);

// One node's taints that ended after a replacement had begun. A zeroed struct has none.
struct flaps {
    unsigned count;
    bool replaced; // under the present taints
    mono_t ended_at;
};

void flaps_note_end(struct flaps *flaps, mono_t began_at, mono_t now);
span_t flaps_wait(const struct flaps *flaps, mono_t began_at); // for a taint from then
