// The decision: whether a pod must leave, when, how hard, and what becomes of it. It is a pure
// function, shared by `run`, `plan`, `explain` and the simulation.
#pragma once

#include "eviction/rules/clocks.h"
#include "eviction/rules/failures.h"
#include "eviction/rules/match.h"
#include "eviction/rules/policy.h"

enum SMALL verdict { VERDICT_STAY, VERDICT_EVICT, VERDICT_SKIP };
extern const char *const verdict_names[];

enum SMALL fate { FATE_RESCHEDULES, FATE_STAYS_GONE, FATE_RETURNS, FATE_LOST, FATE_COUNT };
extern const char *const fate_names[FATE_COUNT];

// Why a pod has its verdict.
enum SMALL reason {
    REASON_NO_TAINT,
    REASON_TOLERATED,
    REASON_UNKNOWN_OPERATOR,
    REASON_RULE_SKIPS,
    REASON_TERMINATING,
    REASON_FINISHED,
    REASON_MIRROR,
    REASON_NOT_TOLERATED,
    REASON_TIMED,
    REASON_FINISHING,
    REASON_AWAITS_TAINT,
};
extern const char *const reason_texts[];

enum verdict verdict_of(mono_t deadline, enum reason reason);

// What last moved the deadline.
enum SMALL delay { DELAY_NONE, DELAY_HOLD, DELAY_LOOP, DELAY_OUTAGE, DELAY_HARD_END };
extern const char *const delay_texts[];

// After the control plane was down, not-ready and unreachable may be stale.
#define OUTAGE_NOTICED MINUTE
#define OUTAGE_WAIT (90 * SECOND)
// After this, a pod that has waited is a minute overdue again, so the old wait has no more say.
#define OUTAGE_REMEMBERED (OUTAGE_WAIT + OUTAGE_NOTICED)

// Under emptyWithin, this is left for a confirmation, an Eviction that hangs, a patch and a DELETE.
#define HARD_END_LEAD (3 * SECOND)

struct decide_input {
    const struct policy *policy;
    const struct node *node;
    const struct clocks *clocks;
    const struct pod *pod;
    struct pod_clock pod_clock;
    mono_t took_over_at, regained_at; // LONG_AGO if it never happened
    const struct taint *loop_taint; // the taint under which the pod waits `loop_wait` more, or NULL
    span_t loop_wait;
    mono_t all_failed_until; // it has been failed since every node was; NEVER while so, or LONG_AGO
    struct flaps flaps;
};

// One taint's part in the decision. Pointers lead into the input.
struct taint_decision {
    const struct taint_clock *clock;
    const struct toleration *toleration; // NULL if none matches
    struct effective_settings effective;
    enum reason reason;
    enum delay delay;
    mono_t from; // where the wait starts
    span_t wait;
    mono_t deadline;   // NEVER if this taint lets the pod stay
    mono_t hard_end;   // from here on emptyWithin forces it; NEVER without one
    mono_t replace_at; // when replaceAfter starts its replacement, or NEVER
};

struct decision {
    enum verdict verdict;
    enum fate fate;
    struct taint_decision cause; // the earliest deadline; `clock` is NULL if no taint has a say
    int64_t grace_seconds;       // to send, or 0 for the pod's own
    span_t force_after; // the shortest over the taints that are due, or that come due first
    span_t unready_for; // likewise
    struct max_unavailable max_unavailable; // the most over the same taints
    bool exempt;                            // from the policy's two limits
    bool at_hard_end;
    mono_t failure_deadline; // the earliest under not-ready, unreachable or out-of-service
    mono_t replace_at; // the earliest under any taint; NEVER unless that is before the deadline
    mono_t changes_at; // when the next of those times, deadlines or hard ends comes
};

struct taint_decision decide_taint(const struct decide_input *input,
                                   const struct taint_clock *clock);
bool taint_decision_ends_stay(
    const struct taint_decision *under_taint); // by a deadline, or its own end
struct decision decide(const struct decide_input *input, mono_t now);

// When a pod that is due since `due_at` is taken to serve nobody, because its node is down.
mono_t failure_believed_at(const struct decide_input *input, mono_t due_at);

// What the operator is told of a fate.
const char *fate_text(enum fate fate, enum workload workload);
