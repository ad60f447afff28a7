// What the engine tells the operator.
#pragma once

#include "eviction/rules/decide.h"
#include "model/outcome.h"
#include "workload/step.h"

enum notice_kind {
    NOTICE_SCHEDULED,
    NOTICE_MOVED,
    NOTICE_CANCELLED,
    NOTICE_REFUSED,
    NOTICE_FAILED,
    NOTICE_EVICTED,
    NOTICE_FORCED,
    NOTICE_WOULD_EVICT, // due in a dry run
    NOTICE_REMOVED_BY_OTHERS,
    NOTICE_LOOP,
    NOTICE_DAEMON_SET_MAY_RETURN,
    NOTICE_SKIPPED,
    NOTICE_WAITING_FOR_WAVE,
    NOTICE_DETACHED,
    NOTICE_UNREADY,
    NOTICE_STAYS_READY,
    NOTICE_REPLACE_ENDED,
    NOTICE_RETURN_FAILED,
    NOTICE_EVICTING_REDUNDANT,
    NOTICE_WAITS_FOR_FLOOR,
    NOTICE_FLOOR_OVERRIDDEN,
    NOTICE_EVICTION_HELD,
    NOTICE_LANDED_AGAIN,
    NOTICE_HELD_EVICTION_ENDED,
    NOTICE_UNKNOWN_OPERATOR,
    NOTICE_UNREADABLE_HOLD,
};

// What the pods that leave a node under one taint and one rule have in common. They share one copy.
struct origin {
    struct taint taint; // its key is NULL if no taint has a say
    const char *rule;
    bool node_failed;
};

// Why a pod is to leave, kept apart from the node and policy that it was worked out from.
struct cause {
    const struct origin *origin; // NULL until the pod's first decision
    mono_t deadline;             // NEVER unless it is to leave
    enum fate fate;
    enum reason reason;
    enum delay delay;
};

void cause_set_origin(struct cause *cause, const struct taint *taint, const char *rule,
                      bool node_failed);
void cause_update(struct cause *cause, const struct decision *decision, bool node_failed);
enum verdict cause_verdict(const struct cause *cause);
void cause_free(struct cause *cause);

enum remover { REMOVER_DAEMON_SET, REMOVER_BUILT_IN, REMOVER_OTHER, REMOVER_COUNT };
extern const char *const remover_names[REMOVER_COUNT];

enum replace_result {
    RESULT_READY,
    RESULT_TIMED_OUT,
    RESULT_UNDONE,
    RESULT_NOT_POSSIBLE,
    RESULT_COUNT
};
extern const char *const replace_result_names[RESULT_COUNT];

enum held_result { HELD_REPLACED, HELD_TIMED_OUT, HELD_ABANDONED, HELD_RESULT_COUNT };
extern const char *const held_result_names[HELD_RESULT_COUNT];

struct notice {
    enum notice_kind kind;
    const struct pod *pod;
    const struct cause *cause;
    enum outcome outcome; // of REFUSED and FAILED, with `detail` and `repeated`
    const char *detail;   // FORCED: the refusal that was overridden, or NULL
    bool repeated;
    bool late; // WAITS_FOR_FLOOR: something is wrong, and it is not just waiting its turn
    enum remover by;
    enum replace_result result;
    enum held_result held_result;
    const char *user; // EVICTION_HELD: who asked
    span_t span;      // REFUSED and EVICTION_HELD: forceAfter. LOOP: the wait.
};

// The last is no stage: the node is Ready, and still has the taint out-of-service.
enum drain { DRAIN_NONE, DRAIN_UNDER_WAY, DRAIN_DONE, DRAIN_OUTLASTED };

// The node has just got to `drain`. DRAIN_NONE means that its taints have lifted.
struct node_notice {
    const struct node *node;
    const struct taint *taint;
    enum drain drain;
};

extern const char *const unrecovered_names[UNRECOVERED_COUNT];

// A pod's replacement is Ready, or is still not Ready after a minute.
struct recovery_notice {
    bool recovered;
    enum workload workload;
    const char *namespace, *owner_name, *owner_uid;
    const char *pod, *from_node;
    bool from_failed_node;
    bool pins_volume;               // the old pod, which its replacement needs
    const char *replacement, *node; // may be NULL
    span_t after;
    enum unrecovered reason;
    const char *finalizers; // that keep the old pod; may be NULL
    const char *message;    // the scheduler's, a container's or the controller's; may be NULL
};

// A workload has no available pod, or has one again.
struct downtime_notice {
    bool ended;
    enum workload workload;
    const char *namespace, *owner_name, *owner_uid;
    bool node_failed; // that of its last pod
    span_t lasted;
    mono_t began_at;

    const struct pod *last; // that is still on a failed node, or NULL
    bool tolerates_for_ever;
    bool stuck; // its replacement needs it to end, which its node can't confirm
};

// Only the leader gives notices, but a removal that was sent is reported by a standby too.
struct notice_sink {
    void (*on_notice)(void *context, const struct notice *notice);
    void (*on_node)(void *context, const struct node_notice *notice);
    void (*on_recovery)(void *context, const struct recovery_notice *notice);
    void (*on_downtime)(void *context, const struct downtime_notice *notice);
    void (*on_taint_ended)(void *context, const struct taint *taint, span_t lasted);
    void *context;
    bool leading; // the engine sets it
};

void notice_send(const struct notice_sink *sink, const struct notice *notice);
