#include "forecast/aftermath.h"

#include "forecast/controllers.h"
#include "forecast/members.h"
#include "model/placement.h"

void aftermath_init(struct aftermath *aftermath, const struct forecast_input *input)
{
    *aftermath =
        (struct aftermath){input, input->without_placement ? NULL : scheduler_new(input->snapshot),
                           quotas_by_namespace(input->snapshot)};
}

static const json_t *job_of(const struct aftermath *aftermath, const struct pod *pod)
{
    return pod->workload == WORKLOAD_JOB ? snapshot_owner(aftermath->input->snapshot, pod) : NULL;
}

// A terminating pod keeps its volume attached, and only one node can have this kind.
static bool pins_volume(const struct aftermath *aftermath, const struct pod *pod)
{
    return (pod->workload == WORKLOAD_DEPLOYMENT || pod->workload == WORKLOAD_REPLICA_SET) &&
           has_exclusive_claim(pod, aftermath->input->snapshot);
}

static void ask_owner(struct aftermath *aftermath, struct row *row)
{
    const struct pod *pod = row->input.pod;
    const json_t *job = job_of(aftermath, pod);
    aftermath->unread_jobs += pod->workload == WORKLOAD_JOB && !job && row->shown;
    row->dangers[DANGER_JOB_FAILS] = job && job_fails(job, pod, row->impact->gone);
    row->dangers[DANGER_STUCK] = node_strands_pods(row->input.node) &&
                                 (owner_awaits_end(pod, job) || pins_volume(aftermath, pod));
}

static void add_own_dangers(struct row *row)
{
    const struct pod *pod = row->input.pod;
    row->dangers[DANGER_LOST] = row->decision.fate == FATE_LOST;
    row->dangers[DANGER_LOOP] |= row->comes_back_due;
    row->dangers[DANGER_DATA_LOSS] = pod->placement && pod->placement->has_disk_empty_dir;
}

// Some owners replace a pod only once it has ended.
static void take_off_node(const struct aftermath *aftermath, const struct row *row)
{
    bool stranded = node_strands_pods(row->input.node) &&
                    !owner_awaits_end(row->input.pod, job_of(aftermath, row->input.pod));
    if (aftermath->scheduler)
        scheduler_remove(aftermath->scheduler, row->input.pod,
                         stranded ? OLD_POD_TERMINATING : OLD_POD_GONE);
}

bool aftermath_is_pinned(const struct aftermath *aftermath, const struct pod *pod)
{
    const json_t *owner = snapshot_owner(aftermath->input->snapshot, pod);
    return streq(json_text_at(owner, "spec.template.spec.nodeName"), pod->node);
}

// Why its owner will create no replacement, or NULL. The caller frees.
static char *creation_obstacle(const struct aftermath *aftermath, const struct row *row)
{
    const struct pod *pod = row->input.pod, *stalled = row->impact->lowest_stalled;
    const char *quota = quota_refusing(aftermath->quotas, pod, false);
    if (quota)
        return xasprintf("quota %s is exceeded", quota);
    if (stalled && pod_ordinal(stalled->name) < pod_ordinal(pod->name) &&
        !streq(json_text_at(snapshot_owner(aftermath->input->snapshot, pod),
                            "spec.podManagementPolicy"),
               "Parallel"))
        return xasprintf("its StatefulSet creates no pod until %s is Ready", stalled->name);
    return NULL;
}

enum need { NEED_NONE, NEED_IF_IT_LEFT, NEED_ROOM };

static void place(const struct aftermath *aftermath, struct row *row, enum need need)
{
    const struct pod *pod = row->input.pod;
    if (!aftermath->scheduler || !row_is_replaced(row))
        return;
    // A detached pod's replacement is in the snapshot already, and a Job that fails makes none.
    if (pod_is_detached(pod) || row->dangers[DANGER_JOB_FAILS]) {
        row->dangers[DANGER_PENDING] =
            need != NEED_NONE && pod_is_detached(pod) && row->impact->unschedulable;
        need = NEED_NONE;
    }
    scheduler_omit(aftermath->scheduler, pod, !row->shown);
    char *obstacle = creation_obstacle(aftermath, row);
    row->pinned = aftermath_is_pinned(aftermath, pod);
    if (obstacle || row->pinned)
        row->landing = (struct landing){.pending_reason = obstacle, .may_return = !obstacle};
    else if (need == NEED_ROOM)
        row->landing = scheduler_place(aftermath->scheduler, pod);
    else if (row->shown)
        row->landing = scheduler_try(aftermath->scheduler, pod);
    row->landing.may_return &= need != NEED_NONE;
    row->dangers[DANGER_PENDING] |= need != NEED_NONE && row->landing.pending_reason;
    row->dangers[DANGER_LOOP] = row->landing.may_return;
    if (need == NEED_ROOM && row->landing.pending_reason)
        impact_note_stalled(row->impact, pod);
}

// Most owners have replaced a terminating pod already.
void aftermath_of_terminating(struct aftermath *aftermath, struct row *row)
{
    const struct pod *pod = row->input.pod;
    if (pod->phase == PHASE_FINISHED || !owner_awaits_end(pod, job_of(aftermath, pod)) ||
        !policy_drains_node(row->input.policy, row->input.node)) {
        place(aftermath, row, NEED_NONE);
        row->dangers[DANGER_STUCK] =
            pod->phase != PHASE_FINISHED && node_strands_pods(row->input.node) &&
            (row->unreplaced || (row->impact->unready && pins_volume(aftermath, pod)));
        return;
    }
    ask_owner(aftermath, row);
    row->impact->gone++;
    take_off_node(aftermath, row);
    place(aftermath, row, NEED_ROOM);
    row->dangers[DANGER_LOOP] = false;
}

void aftermath_of_detaching(struct aftermath *aftermath, struct row *row)
{
    place(aftermath, row, NEED_ROOM);
}

void aftermath_of_going(struct aftermath *aftermath, struct row *row)
{
    ask_owner(aftermath, row);
    row->impact->gone++;
    take_off_node(aftermath, row);
    if (!row->replaced_first)
        place(aftermath, row, NEED_ROOM);
    add_own_dangers(row);
}

void aftermath_of_staying(struct aftermath *aftermath, struct row *row)
{
    bool due = row_leaves(row);
    if (due)
        ask_owner(aftermath, row);
    if (!row->replaced_first && !row->input.pod->terminating)
        place(aftermath, row, due ? NEED_IF_IT_LEFT : NEED_NONE);
    if (due)
        add_own_dangers(row);
}

// A later pod may have preempted a replacement, or have let a Pending one in.
static void revise(struct scheduler *scheduler, struct row *row)
{
    if (!scheduler_revise(scheduler, row->input.pod, &row->landing))
        return;
    row->placed_late = row->dangers[DANGER_PENDING];
    row->dangers[DANGER_PENDING] = row->landing.pending_reason;
    row->dangers[DANGER_LOOP] = row->landing.may_return && row_leaves(row);
    if (row->replaced_first && row->landing.pending_reason) {
        row->replaced_first = false;
        row->not_replaced_first = "its replacement is preempted";
    }
}

void aftermath_finish(struct aftermath *aftermath, struct forecast *forecast,
                      struct row *const *rows)
{
    if (aftermath->unread_jobs)
        forecast_note(forecast,
                      "Jobs were not read, so it is unknown whether their pods (%zu here) use up a "
                      "backoffLimit.",
                      aftermath->unread_jobs);
    json_decref(aftermath->quotas);
    if (!aftermath->scheduler)
        return;
    scheduler_settle(aftermath->scheduler);
    for (size_t i = 0; i < forecast->count; i++)
        revise(aftermath->scheduler, rows[i]);
    scheduler_notes(aftermath->scheduler, &forecast->notes);
    scheduler_free(aftermath->scheduler);
}
