// What will become of one pod.
#pragma once

#include "base/heap.h"
#include "eviction/rules/decide.h"
#include "eviction/rules/order.h"
#include "forecast/dangers.h"
#include "forecast/scheduler/scheduler.h"

enum SMALL budget_effect {
    BUDGET_NONE,
    BUDGET_ALLOWS,
    BUDGET_WAITS,
    BUDGET_BLOCKS,
    BUDGET_OVERRIDDEN
};
extern const char *const budget_effect_names[];

// What the pod waits for now.
enum SMALL row_state {
    ROW_STAYS,
    ROW_TERMINATING,
    ROW_SCHEDULED, // its deadline
    ROW_DRY_RUN,
    ROW_PAUSED,
    ROW_LIMIT,
    ROW_WAVE,
    ROW_REPLACEMENT,
    ROW_FLOOR,
    ROW_BUDGET,
    ROW_UNREADY,   // the end of unreadyFor
    ROW_FINISHING, // its own end
    ROW_DUE,       // nothing
    ROW_UNKNOWN,   // its node could not be read
};
extern const char *const row_state_names[];

// How far the timeline has taken it.
enum SMALL row_step {
    STEP_REPLACE_EARLY,
    STEP_WAVE,
    STEP_WORKLOAD,
    STEP_AWAIT_WORKLOAD,
    STEP_ASK_BUDGET,
    STEP_AWAIT_BUDGET,
    STEP_DONE
};

struct floor_wait {
    const char *awaited; // a pod's name, or else a phrase that follows "waits for"
    int64_t floor, wanted;
};

struct row {
    struct decide_input input;
    struct decision decision;
    struct pod_rank rank;
    struct impact *impact; // of its workload
    struct row *next_on_node;
    size_t order; // in which the pods leave

    // For the timeline, which visits the row at its `leaves_at`.
    struct heap_item visit;
    enum row_step step;
    const struct row *held_by;           // in STEP_WAVE
    struct member *member, *replacement; // in its workload; either may be NULL
    mono_t due_at;                       // its `leaves_at`, during STEP_REPLACE_EARLY
    mono_t held_at;                      // when its floor first held it, or NEVER
    mono_t asked_at, allowed_at; // its budget; the second is NEVER until a disruption is set aside

    enum row_state state;
    mono_t wait_ends;             // at the latest; NEVER if time alone does not end it
    struct floor_wait floor_wait; // in ROW_FLOOR
    int64_t floor;                // at its last step
    const char *limit;            // in ROW_LIMIT, the policy's key
    const struct pod *waits_for;  // a pod of a lower wave that holds it up
    mono_t leaves_at;             // an estimate, as if there were no pause; may be NEVER
    mono_t replace_at;            // when replaceAfter starts its replacement, or NEVER
    mono_t hard_end;              // the earliest under any taint, or NEVER
    mono_t held_until;            // by its workload: that, or when a held Eviction is let through
    mono_t force_at;              // when a budget or its floor is overridden, or NEVER

    struct landing landing;
    const char *not_replaced_first;  // why, where replaceFirst is set; else NULL
    const struct budget *budgets[2]; // the first two that cover it
    enum budget_effect budget_effect;
    bool replaced_first;
    bool released;        // by its workload
    bool needs_accepting; // it goes only if the operator lowers its floor
    bool pinned;          // its template names this node, so its replacement comes back
    bool placed_late;     // its replacement was Pending until other pods had moved
    bool preempted;       // the DaemonSet controller deletes it at once, whatever evictd decides
    bool comes_back_due;  // its DaemonSet puts it back, with a deadline again
    bool shown;           // the others are on nodes or in namespaces that were not asked for
    bool unreplaced;      // its node has failed, and its unknown kind of owner has made no new pod
    bool dangers[DANGER_COUNT];
    unsigned accepted;      // of those, by the annotation evictd/accept
    unsigned later_dangers; // that it has only if it is still running at its deadline
};

bool row_leaves(const struct row *row);
bool row_is_replaced(const struct row *row); // by a pod that the scheduler places
bool row_recovers(const struct row *row);    // a replacement can be counted on to run
bool row_is_callers(const struct row *row);  // another tool evicts it, in a preview
unsigned row_dangers(const struct row *row); // a bit for each

// Makes a due pod wait until about `until`, and no longer than `at_latest`.
// Returns whether this is what it waits for now.
bool row_wait(struct row *row, enum row_state state, mono_t until, mono_t at_latest);

bool pod_is_failing(const struct pod *pod); // as in CrashLoopBackOff or ErrImagePull

// Whether it is new and on its way to being Ready.
bool pod_is_starting(const struct pod *pod, const struct snapshot *snapshot, struct moment now);

mono_t pod_started_by(const struct pod *pod, mono_t created_at); // one like it is taken to be Ready

// When the replacement of a pod that goes at `left_at` is taken to be Ready.
mono_t pod_replaced_by(const struct pod *pod, mono_t left_at);
