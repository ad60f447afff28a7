#include "forecast/members.h"

#include "eviction/rules/candidate.h"
#include "eviction/timing.h"
#include "k8s/workloads.h"
#include "model/kinds.h"

// More than a cluster can run, so a wild count in a dump costs no memory.
enum { MISSING_PODS_LIMIT = 1000 };

struct member *members_add(struct forecast_workload *workload, mono_t created_at)
{
    struct member *member = xcalloc(1, sizeof *member);
    *member = (struct member){.name = "", .node = "", .created_at = created_at};
    return *APPEND(workload->members, workload->count) = member;
}

void member_start(struct member *member, mono_t ready_at)
{
    member->node = "a node";
    member->unschedulable = member->kept_out = false;
    member->ready = true;
    member->ready_at = ready_at;
}

struct workload_status members_step(const struct forecast_workload *workload, mono_t now)
{
    return workload_step(
        &(struct workload_view){workload->owner->workload, workload->owner, workload->members,
                                workload->count, .complete = true, .room_expected_until = LONG_AGO,
                                .read_at = now, .over_quota_at = workload->over_quota_at,
                                .given_back_until = LONG_AGO, .new_since = NEVER},
        now);
}

bool has_exclusive_claim(const struct pod *pod, const struct snapshot *snapshot)
{
    for (const char **name = pod->claims; name && *name; name++) {
        const json_t *claim = snapshot_object(snapshot, KIND_CLAIM, pod->namespace, *name);
        if (!claim || claim_is_exclusive(claim)) // One that was not read may be.
            return true;
    }
    return false;
}

static bool has_say(const struct row *row)
{
    struct candidate candidate = {row->input.pod, .budget_refused = true, .step.waits = NO_WAITS};
    if (row->decision.verdict != VERDICT_EVICT || row->preempted)
        return !row->preempted && row->decision.replace_at != NEVER;
    candidate_take_decision(&candidate, &row->decision, &row->input, row->decision.cause.deadline);
    candidate.at_hard_end = false; // The plan must still show what that does to the floor.
    candidate.due_to_failure = false;
    candidate.unready_for = 0; // A forecast reads no Services.
    return candidate.early || workload_matters(&candidate, row->decision.cause.deadline);
}

struct member member_in(const struct snapshot *snapshot, const struct pod *pod, struct moment now)
{
    struct node **node = snapshot_find_node(snapshot, pod->node);
    struct member member = member_of(pod, now);
    member.node_down = node && node_is_down(*node);
    return member;
}

static void add_pod(struct forecast_workload *workload, const struct pod *pod, struct row *row,
                    const struct snapshot *snapshot, struct moment now)
{
    struct member *member = members_add(workload, now.mono);
    bool leaves = row && row_leaves(row);
    *member = member_in(snapshot, pod, now);
    member->set_unready &= leaves; // Else its kubelet soon sets it Ready again.
    member->landed_on_tainted_node = row && landed_on_tainted_node(&row->input, &row->decision);
    if (!leaves && pod_is_starting(pod, snapshot, now))
        member_start(member, pod_started_by(pod, now.mono));
    if (row)
        row->member = member;
}

// An owner that was not read is taken to want the pods that it has, with the usual strategy.
static struct owner *guess_owner(enum workload kind, int64_t pods)
{
    AUTO_JSON object =
        json_pack("{s{ss} s{sI}}", "metadata", "uid", "?", "spec", "replicas", (json_int_t)pods);
    return decode_owner(object, kind);
}

static void add_owner(struct impact *impact, const struct pod *pod, const struct snapshot *snapshot,
                      mono_t now)
{
    struct forecast_workload *workload = impact->workload;
    enum object_kind kind = kind_with_floor(pod->workload);
    const json_t *object = kind == KIND_COUNT ? NULL : snapshot_owner(snapshot, pod);
    int64_t attached = 0, detached = 0;
    bool stranded = false;
    for (size_t i = 0; i < workload->count; i++) {
        const struct member *member = workload->members[i];
        attached += member->state == MEMBER_ACTIVE && !member->detached;
        detached += member->state == MEMBER_ACTIVE && member->detached;
        stranded |= member->state == MEMBER_TERMINATING && member->node_down;
    }
    struct owner *owner = object ? decode_owner(object, pod->workload) : NULL;
    bool gone = kind != KIND_COUNT && snapshot->has[kind] && !object;
    workload->guessed = !owner && !gone && kind != KIND_COUNT;
    // A ReplicaSet that has outlived its Deployment has a floor of its own.
    if (!owner)
        owner = guess_owner(gone ? WORKLOAD_REPLICA_SET : pod->workload,
                            gone && kind != KIND_DEPLOYMENT ? 0 : MAX(attached, detached));
    workload->owner = owner;
    workload->over_quota_at = owner->over_quota ? now : LONG_AGO;
    if (*owner->failure || (stranded && workload_kinds[pod->workload].awaits_end))
        return;
    for (int64_t i = MIN(owner->replicas - attached, MISSING_PODS_LIMIT); i > 0; i--) {
        member_start(members_add(workload, now), pod_replaced_by(pod, now));
        impact_note_missing(impact, pod_replaced_by(pod, now));
    }
}

static int32_t spare_of(const struct row *row, int64_t available)
{
    const struct pod *pod = row->input.pod;
    const struct owner *owner = row->impact->workload->owner;
    if (!pod->ready || !pod_has_floor(pod, row->decision.max_unavailable))
        return INT32_MAX;
    bool may_overlap = !overlap_obstacle(pod, owner, false);
    return spare_pods(available, floor_of(owner, row->decision.max_unavailable, may_overlap));
}

void members_gather(struct forecast *forecast, const struct forecast_input *input)
{
    const struct snapshot *snapshot = input->snapshot;
    struct row *end = forecast->rows + forecast->count;
    for (struct row *row = forecast->rows; row < end; row++) {
        if (!row->impact->workload && has_say(row))
            row->impact->workload = xcalloc(1, sizeof *row->impact->workload);
    }
    struct row *next = forecast->rows; // They are still in the snapshot's order.
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        struct row *row = next < end && next->input.pod == pod ? next++ : NULL;
        struct forecast_workload *workload = impact_of(&forecast->impacts, pod)->workload;
        if (workload)
            add_pod(workload, pod, row, snapshot, forecast->now);
    }
    for (struct row *row = forecast->rows; row < end; row++) {
        struct forecast_workload *workload = row->impact->workload;
        if (workload && !workload->owner) {
            workload->large = workload->count >= LARGE_WORKLOAD;
            workload->stepped_at = LONG_AGO;
            add_owner(row->impact, row->input.pod, snapshot, forecast->now.mono);
            workload->available = members_step(workload, forecast->now.mono).available;
        }
        if (workload && has_say(row))
            row->rank.spare = spare_of(row, workload->available);
    }
}

void members_free(struct forecast_workload *workload)
{
    for (size_t i = 0; i < workload->count; i++)
        free(workload->members[i]);
    free(workload->members);
    owner_free(workload->owner);
    free(workload);
}
