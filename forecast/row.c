#include "forecast/row.h"

#include "workload/timing.h"

// The old pod has to end and the new one to be scheduled, perhaps on a node without its image.
#define START_UP_MARGIN (10 * SECOND)

const char *const budget_effect_names[] = {"none", "allows", "waits", "blocks", "overridden"};
const char *const row_state_names[] = {
    [ROW_STAYS] = "stays",     [ROW_TERMINATING] = "terminating", [ROW_SCHEDULED] = "scheduled",
    [ROW_DRY_RUN] = "dry-run", [ROW_PAUSED] = "paused",           [ROW_LIMIT] = "limit",
    [ROW_WAVE] = "wave",       [ROW_REPLACEMENT] = "replacement", [ROW_BUDGET] = "budget",
    [ROW_FLOOR] = "floor",     [ROW_FINISHING] = "finishing",     [ROW_DUE] = "due",
    [ROW_UNKNOWN] = "unknown", [ROW_UNREADY] = "unready",
};

bool row_leaves(const struct row *row)
{
    return row->decision.verdict == VERDICT_EVICT || row->preempted;
}

bool row_is_replaced(const struct row *row)
{
    return row->decision.fate == FATE_RESCHEDULES && !row->input.pod->mirror;
}

bool row_recovers(const struct row *row)
{
    if (!row_is_replaced(row))
        return row->decision.fate == FATE_RETURNS;
    return row->input.pod->workload != WORKLOAD_OTHER && !row->dangers[DANGER_PENDING] &&
           !row->pinned && !row->dangers[DANGER_STUCK] && !row->dangers[DANGER_JOB_FAILS];
}

bool row_is_callers(const struct row *row)
{
    const struct taint_clock *clock = row->decision.cause.clock;
    return row_leaves(row) && clock && taint_same(&clock->taint, &eviction_taint);
}

unsigned row_dangers(const struct row *row)
{
    unsigned set = 0;
    for (unsigned danger = 0; danger < DANGER_COUNT; danger++)
        set |= (unsigned)row->dangers[danger] << danger;
    return set;
}

bool row_wait(struct row *row, enum row_state state, mono_t until, mono_t at_latest)
{
    until = MIN(MIN(until, at_latest), row->hard_end);
    if (until <= row->leaves_at)
        return false;
    row->leaves_at = until;
    if (row->state != ROW_DUE)
        return false;
    row->state = state;
    row->wait_ends = MIN(at_latest, row->hard_end);
    return true;
}

bool pod_is_failing(const struct pod *pod)
{
    return !pod->ready && reason_is_failure(pod->waiting);
}

bool pod_is_starting(const struct pod *pod, const struct snapshot *snapshot, struct moment now)
{
    wall_t since = pod->ready_since.ms && pod->ready_since.ms < pod->created.ms ? pod->ready_since
                                                                                : pod->created;
    if (pod_is_failing(pod) || pod->ready || pod->terminating || pod->phase == PHASE_FINISHED ||
        pod->unschedulable || mono_from_wall(since, now) < now.mono - STARTING_FOR)
        return false;
    struct node **node = snapshot_find_node(snapshot, pod->node);
    return !node || !node_is_down(*node);
}

mono_t pod_started_by(const struct pod *pod, mono_t created_at)
{
    return time_add(created_at, pod_start_up(pod) + START_UP_MARGIN);
}

mono_t pod_replaced_by(const struct pod *pod, mono_t left_at)
{
    // A StatefulSet makes the new pod only once the old one has ended.
    if (pod->workload == WORKLOAD_STATEFUL_SET)
        left_at = time_add(left_at, span_times(MAX(pod->grace_seconds, 0), SECOND));
    return pod_started_by(pod, left_at);
}
