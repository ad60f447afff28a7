// Which read a followed workload needs next: its owner, a ReplicaSet, its pods or a claim. A
// ReplicaSet that is backing off is woken in the same turn.
#pragma once

#include "eviction/engine/cache.h"

// From then on, the watch's events for its pods are cached. `pod` is any of them.
struct followed_workload *follow(struct engine *engine, const struct cached_pod *cached,
                                 mono_t now);
void set_need_for_room(struct followed_workload *followed, bool owed, bool claims);
void stop_following(struct engine *engine, struct cached_workload *workload); // without departures

// A pod's step has begun or ceased to depend on what is read.
void set_deciding(struct engine *engine, struct followed_workload *followed, bool deciding,
                  mono_t now);

// A read that is in flight may lack what is now wanted of it.
void list_again(struct engine *engine, struct followed_workload *followed);
void read_owner_anew(struct followed_workload *followed, mono_t now);

// The ReplicaSet of a Deployment's pod, which is to be read if it is new. NULL if it has no name.
struct replica_set *replica_set_of(struct followed_workload *followed, const struct pod *pod);

// The most that any of the pod's claims forbids. Those that are new are to be read.
enum claim_access claims_of(struct followed_workload *followed, const struct pod *pod);

bool has_unread_claim(const struct followed_workload *followed); // unless reads fail

// Until when a request may be sent that rests on these readings, which are bits as in a pod's step.
mono_t count_holds_until(const struct followed_workload *followed, unsigned needs);

// Whether it may be sent now. If not, they are read again, and a reconcile follows.
bool confirm_count(struct engine *engine, struct cached_workload *workload, unsigned needs,
                   mono_t now);
void forget_count(struct followed_workload *followed);

// A reconcile calls the first before its step, and the second at its end.
void note_reads_done(const struct engine *engine, struct followed_workload *followed, mono_t now);
void schedule_reads(struct engine *engine, struct followed_workload *followed);

// Gives the next request, or else lowers `wake`.
bool next_workload_read(struct engine *engine, const struct bucket *api, bool urgent, mono_t now,
                        struct action *action, mono_t *wake);
void end_read(struct engine *engine, struct followed_workload *followed, bool failed,
              span_t retry_after, mono_t now);
