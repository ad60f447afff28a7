// What the decision, and the nodes, tell a workload's step of one pod.
#pragma once

#include "eviction/rules/decide.h"
#include "workload/step.h"

// Sets the settings of a candidate that has its pod. `decision` is NULL if nothing moves the pod.
void candidate_take_decision(struct candidate *candidate, const struct decision *decision,
                             const struct decide_input *input, mono_t now);

// Whether the pod arrived after the taint that gives it a deadline.
bool landed_on_tainted_node(const struct decide_input *input, const struct decision *decision);

// Whether it has a hard spread over domains that can hold several nodes.
bool spreads_over_domains(const struct pod *pod);

// Whether `other` would take the pod's replacement, and shares the domain of a hard spread with the
// pod's `own` node. Whether it has room is not asked.
bool is_open_in_domain(const struct pod *pod, const struct node *own, const struct node *other);

// The key of a hard spread that counts the pod itself, and by which the nodes differ. Else NULL.
const char *spread_key_between(const struct pod *pod, const struct node *own,
                               const struct node *other);
