#include "forecast/impact.h"

#include "model/kinds.h"
#include "model/placement.h"

struct workload_key workload_key_of(const struct pod *pod)
{
    return (struct workload_key){pod->namespace, pod->owner_kind,
                                 pod->workload == WORKLOAD_NONE ? pod->name : pod->owner_name,
                                 pod->workload};
}

struct impact *impact_of(struct impact **impacts, const struct pod *pod)
{
    struct workload_key key = workload_key_of(pod);
    struct impact *impact;
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the key has no padding.
    HASH_FIND(hh, *impacts, &key, sizeof key, impact);
    if (impact)
        return impact;
    impact = xcalloc(1, sizeof *impact);
    *impact = (struct impact){.key = key,
                              .last_down_at = LONG_AGO,
                              .first_up_at = NEVER,
                              .replace_at = NEVER,
                              .lost_at_ms = INT64_MAX,
                              .evicted_at = LONG_AGO,
                              .accepted_floor = INT64_MAX};
    HASH_ADD(hh, *impacts, key, sizeof impact->key, impact);
    return impact;
}

bool pod_serves(const struct pod *pod)
{
    return pod && pod->ready && !pod->terminating && pod->phase != PHASE_FINISHED;
}

void impact_note_stalled(struct impact *impact, const struct pod *pod)
{
    if (pod->workload == WORKLOAD_STATEFUL_SET &&
        (!impact->lowest_stalled ||
         pod_ordinal(pod->name) < pod_ordinal(impact->lowest_stalled->name)))
        impact->lowest_stalled = pod;
}

static void add_coming(struct impact *impact, mono_t ready_at)
{
    impact->first_up_at = MIN(impact->first_up_at, ready_at);
    if (impact->key.workload == WORKLOAD_STATEFUL_SET)
        *APPEND(impact->coming_at, impact->coming_count) = ready_at;
}

// Other owners don't wait for the old pod's end, and a StatefulSet makes none behind a stalled pod.
void impact_note_missing(struct impact *impact, mono_t ready_at)
{
    if (impact->key.workload != WORKLOAD_STATEFUL_SET || impact->lowest_stalled)
        return;
    impact->missing++;
    add_coming(impact, ready_at);
}

void impacts_count_pods(struct impact **impacts, const struct snapshot *snapshot,
                        const struct policy *policy, struct moment now)
{
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        struct impact *impact = impact_of(impacts, pod);
        impact->ready += pod_serves(pod);
        impact->unready += !pod->ready && !pod->terminating && pod->phase != PHASE_FINISHED;
        struct node **own = pod_serves(pod) ? snapshot_find_node(snapshot, pod->node) : NULL;
        impact->reachable += pod_serves(pod) && !(own && node_is_reported_down(*own));
        impact->unschedulable += pod->unschedulable && !pod->terminating;
        struct node **node = pod->ready ? NULL : snapshot_find_node(snapshot, pod->node);
        bool starting = pod_is_starting(pod, snapshot, now);
        // One that fails on a node that is being emptied may fail because of that node.
        if (!pod->ready && !pod->terminating && !starting &&
            !(node && policy_drains_node(policy, *node))) {
            impact_note_stalled(impact, pod);
            impact->failing = pod_is_failing(pod) ? pod : impact->failing;
        }
        // On a tainted node it may have to leave again.
        if (starting && (!node || taints_admit(pod, *node)))
            add_coming(impact, pod_started_by(pod, now.mono));
    }
}

static void add_down(struct impact *impact, mono_t at)
{
    impact->ready_down++;
    impact->last_down_at = MAX(impact->last_down_at, at);
}

// Nobody knows where or when its own replacement runs, so none is counted on.
static void add_displaced(struct impact *impact, const struct pod *pod, mono_t at)
{
    impact->displaced++;
    impact->hit = true;
    if (pod_serves(pod))
        add_down(impact, at);
    if (pod->workload == WORKLOAD_NONE)
        impact->dangers |= 1U << DANGER_LOST;
    if (pod->placement && pod->placement->has_disk_empty_dir)
        impact->dangers |= 1U << DANGER_DATA_LOSS;
}

// Whether a StatefulSet of three or more has a majority before this pod goes down, and none after.
static bool loses_majority(struct impact *impact, mono_t down_at, mono_t back_at)
{
    size_t replicas = impact->ready + impact->unready + impact->missing, up = impact->ready;
    for (size_t i = 0; i < impact->coming_count; i++)
        up += impact->coming_at[i] <= down_at;
    for (size_t i = 0; i < impact->back_count; i++)
        up -= impact->back_at[i] > down_at;
    *APPEND(impact->back_at, impact->back_count) = back_at;
    return replicas >= 3 && MAX(impact->ready, up) > replicas / 2 && up - 1 <= replicas / 2;
}

void impact_add(struct impact **impacts, struct row *row, mono_t now)
{
    struct impact *impact = row->impact;
    const struct pod *pod = row->input.pod;
    bool leaves = row_leaves(row), goes = leaves && row->leaves_at != NEVER;
    bool failed = node_has_failed(row->input.node);
    impact->leaving += leaves;
    impact->ready_leaving += leaves && pod_serves(pod);
    if (pod_serves(pod) && (goes || failed))
        add_down(impact, failed ? now : row->leaves_at);
    if (pod_serves(pod) && (goes || failed) && pod->workload == WORKLOAD_STATEFUL_SET)
        row->dangers[DANGER_DEGRADED] |= loses_majority(
            impact, failed ? now : row->leaves_at,
            goes && row_recovers(row) ? pod_replaced_by(pod, row->leaves_at) : NEVER);
    impact->replace_at = MIN(impact->replace_at, row->replace_at);
    if (row->replaced_first && failed)
        impact->first_up_at =
            MIN(impact->first_up_at,
                pod_started_by(pod, MAX(MIN(row->replace_at, row->leaves_at), now)));
    else if (row->replaced_first)
        impact->first_up_at = LONG_AGO;
    // The floor waits for the replacement, whoever makes it.
    else if (goes && (row_recovers(row) || (row->floor && !row->dangers[DANGER_PENDING])) &&
             !row->placed_late && !row->pinned)
        impact->first_up_at = MIN(impact->first_up_at, pod_replaced_by(pod, row->leaves_at));
    for (size_t i = 0; goes && row->shown && i < row->landing.displaced_count; i++) {
        const struct pod *victim = row->landing.displaced[i];
        add_displaced(impact_of(impacts, victim), victim, row->leaves_at);
    }
}

// A Job serves nobody, a DaemonSet's pod serves its own node, and a pod without an owner is `lost`.
static bool has_downtime(const struct impact *impact)
{
    size_t workload = impact->key.workload;
    return workload != WORKLOAD_JOB && workload != WORKLOAD_DAEMON_SET &&
           workload != WORKLOAD_NONE && impact->ready && impact->ready_down >= impact->ready &&
           impact->first_up_at > impact->last_down_at;
}

// Kubernetes sets the pods of a failed node unready, so none of them counts as serving.
static bool is_down_with_node(const struct row *row)
{
    const struct pod *pod = row->input.pod;
    return !row->impact->reachable && node_is_reported_down(row->input.node) &&
           workload_kinds[pod->workload].has_floor && !pod->meant_to_end && !pod->mirror &&
           pod->phase == PHASE_RUNNING && (!pod->terminating || row->dangers[DANGER_STUCK]);
}

static bool awaits_moved_pod(const struct row *row)
{
    const struct pod *stalled = row->impact->lowest_stalled;
    const struct node *node = row->input.node;
    if (!row->needs_accepting || !stalled || row->impact->failing || stalled->ready ||
        !*stalled->node || !node_recorded_workload(node, row->input.pod))
        return false;
    const struct taint_clock *clock = row->decision.cause.clock;
    return clock && taint_is_own_drain(&clock->taint) &&
           stalled->created.ms >= clock->taint.added.ms;
}

void impact_conclude(struct row *row, bool only_new_outages)
{
    row->dangers[DANGER_DOWNTIME] |= !only_new_outages && is_down_with_node(row);
    row->dangers[DANGER_DOWNTIME] |= (row_leaves(row) || node_has_failed(row->input.node)) &&
                                     pod_serves(row->input.pod) && has_downtime(row->impact);
    row->dangers[DANGER_DEGRADED] &= !row->dangers[DANGER_DOWNTIME];
    if (!row->shown)
        return;
    row->impact->dangers |= row_dangers(row);
    row->impact->awaits_moved_pod |= awaits_moved_pod(row);
    row->impact->pending += row->dangers[DANGER_PENDING];
    row->impact->hit |= row_leaves(row) || row_dangers(row);
}

static int worst_first(const struct impact *a, const struct impact *b)
{
    for (size_t i = 0; i < DANGER_COUNT; i++) {
        unsigned bit = 1U << dangers_worst_first[i];
        if ((a->dangers ^ b->dangers) & bit)
            return a->dangers & bit ? -1 : 1;
    }
    // Then the one that loses the larger share of its Ready pods.
    size_t share_a = a->ready_leaving * MAX(b->ready, 1U),
           share_b = b->ready_leaving * MAX(a->ready, 1U);
    if (share_a != share_b)
        return share_a > share_b ? -1 : 1;
    int order = strcmp(a->key.namespace, b->key.namespace);
    return order ? order : strcmp(a->key.name, b->key.name);
}

void impacts_finish(struct impact **impacts)
{
    for (struct impact *impact = *impacts; impact; impact = impact->hh.next) {
        if (impact->displaced && has_downtime(impact))
            impact->dangers |= 1U << DANGER_DOWNTIME;
    }
    HASH_SORT(*impacts, worst_first);
}

void impacts_free(struct impact **impacts)
{
    struct impact *impact = *impacts;
    HASH_CLEAR(hh, *impacts);
    while (impact) {
        struct impact *next = impact->hh.next;
        free(impact->back_at);
        free(impact->coming_at);
        free(impact);
        impact = next;
    }
}
