// The Services and disruption budgets of a followed namespace, which say whether a pod is to be set
// unready before its Eviction, and whether it may be. Each workload reads them for the others too.
#pragma once

#include "eviction/engine/cache.h"

struct followed_namespace *namespace_find(const struct engine *engine, const char *name); // or NULL
struct followed_namespace *namespace_acquire(struct engine *engine, const char *name);
void namespace_release(struct engine *engine, struct followed_namespace *namespace);

struct cached_budget *budget_of(const struct followed_namespace *namespace, const struct pod *pod);

// Keeps the list of its budget's pods from counting one that the watch has shown going.
void namespace_note_pod(const struct engine *engine, const struct pod *pod, bool deleted);

// Fills in the list that the workload's recount still needs of its namespace. False without one.
bool next_namespace_read(const struct followed_workload *followed, struct action *action);

// These take what has been listed. After a list that has failed, nothing is set unready.
void namespace_take_services(struct followed_workload *followed, struct service_list list);
void namespace_take_budgets(struct followed_workload *followed, struct budget_list list, bool ok);
void namespace_take_budget_pods(struct followed_workload *followed, struct pod_list list);
