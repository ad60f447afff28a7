// Reads a followed workload's owner, pods, ReplicaSets and claims, and wakes a ReplicaSet that is
// backing off.
#pragma once

#include "eviction/engine/state.h"

void step_workload_soon(struct engine *engine, struct followed_workload *workload, mono_t now);

// As workloads_put, but it compares the pod with what its node's feed has shown.
struct sibling *put_sibling(struct engine *engine, struct followed_workload *workload,
                            const struct pod *pod, enum sibling_source source, struct moment now);

// Until when a request may be sent that rests on these readings, which are bits as in a pod's step.
mono_t count_holds_until(const struct followed_workload *workload, unsigned needs);

// Whether it may be sent now. If not, they are read again and a step follows. Accepts NULL.
bool confirm_count(struct engine *engine, struct followed_workload *workload, unsigned needs,
                   mono_t now);
void forget_count(struct followed_workload *workload);

// Sets the time of its next request. Call it after each step.
void schedule_reads(struct engine *engine, struct followed_workload *workload);

// Makes it complete if a list, and the reads that go with it, have just come in.
void note_workload_checked(struct followed_workload *workload, mono_t now);

// A list that is running may lack what is now wanted of it.
void list_siblings_again(struct engine *engine, struct followed_workload *workload, mono_t now);

// So may a read of the owner that is in flight.
void read_owner_anew(struct followed_workload *workload, mono_t now);

// Gives the next request, or else lowers `wake`.
bool next_workload_read(struct engine *engine, const struct bucket *api, bool urgent, mono_t now,
                        struct action *action, mono_t *wake);
