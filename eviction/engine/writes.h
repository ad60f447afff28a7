// Every write to a pod that is in flight, or whose effect the cluster has yet to show. As with the
// expectations of the ReplicaSet controller, nothing is counted on that such a write may change.
#pragma once

#include "eviction/engine/cache.h"

// Its address is the request's ticket.
struct pending_write {
    struct cached_pod *cached;
    enum action_kind kind;
    enum SMALL { WRITE_IN_FLIGHT, WRITE_ACCEPTED, WRITE_UNKNOWN } state;
    bool slow;                   // so the ledger names its pod
    uint64_t version;            // of the pod. A patch names it, so any later one shows its effect.
    mono_t sent_at, expires_at;  // it can't take effect after the second
    int64_t available, replicas; // what a patch that detaches the pod records on it
    uint64_t clock_id;           // of the taint for which a removal's step is sent
    struct pacer_request paced;  // of such a step
    struct pending_write *next;  // of the same pod
    struct pending_write *prev_of_all, *next_of_all;
};

bool is_removal_step(enum action_kind kind);

struct pending_write *write_begin(struct engine *engine, struct cached_pod *cached,
                                  enum action_kind kind, mono_t now);
void write_end(struct engine *engine, struct pending_write *write, enum outcome outcome,
               mono_t now);
void write_abort(struct engine *engine, struct pending_write *write, mono_t now); // accepts NULL

// The webhook has let someone else's Eviction through, and won't hear what comes of it.
void write_expect_eviction(struct engine *engine, struct cached_pod *cached, mono_t now);

// The pod's removal step that is in flight, or its other write that is. NULL without one.
struct pending_write *write_in_flight(const struct cached_pod *cached, bool removal_step);

// Drops the records that the cache has confirmed, or that can take effect no more.
void writes_confirm(struct engine *engine, struct cached_pod *cached, mono_t now);
void writes_free(struct engine *engine); // once none is in flight

// What the pod's unconfirmed writes may have done to it.
struct write_effects {
    enum member_request removal;
    const struct pending_write *detachment; // the patch; may be NULL
    bool unready;                           // a patch that sets it so has been accepted
    bool returning;                         // it is on its way back to its ReplicaSet
    mono_t expires_at;                      // when time alone changes this, or NEVER
};
struct write_effects writes_effects(const struct engine *engine, const struct cached_pod *cached,
                                    mono_t now);

// A removal that has had no answer may take effect after its sender has died. The ledger names its
// pod, so that the next leader does not count on it for a floor.
void writes_note_slow(struct engine *engine, mono_t now, mono_t *wake);
void writes_save(const struct engine *engine, struct stamps *saved, struct moment now);
void writes_inherit(struct engine *engine, const struct stamps *saved, struct moment now);
