#include "forecast/stepping.h"

#include "eviction/rules/candidate.h"
#include "eviction/timing.h"
#include "forecast/waits.h"
#include "model/kinds.h"
#include "workload/counts.h"

#include <utlist.h>

struct waiting_row {
    struct candidate candidate;
    struct row *row;
    struct pod given_back; // the pod without its record, once it has been
    struct waiting_row *prev, *next;
};

// ---- Detaching

static bool has_deadline_on(const struct row *row, const struct forecast_input *input,
                            const char *name)
{
    struct node **node = snapshot_find_node(input->snapshot, name);
    struct decide_input there = row->input;
    there.node = *node;
    there.clocks = &input->clocks[node - input->snapshot->nodes];
    return decide(&there, LONG_AGO).verdict == VERDICT_EVICT;
}

// Returns why the replacement won't let the old pod go, or NULL.
static const char *try_replacement(const struct forecast_workloads *workloads, struct row *row)
{
    struct scheduler *scheduler = workloads->aftermath->scheduler;
    if (!scheduler)
        return NULL;
    struct landing landing = aftermath_is_pinned(workloads->aftermath, row->input.pod)
                                 ? (struct landing){.may_return = true}
                                 : scheduler_try(scheduler, row->input.pod);
    const char *lack = landing.may_return ? "its replacement can land on this node again"
                       : !landing.count   ? "no other node has room while the old pod runs"
                       : has_deadline_on(row, workloads->input, landing.nodes[0])
                           ? "its replacement would have a deadline too"
                           : NULL;
    row->replacement->unschedulable = landing.pending_reason;
    row->replacement->kept_out = landing.kept_out;
    row->replacement->landed_on_tainted_node = lack && !landing.pending_reason;
    landing_free(&landing);
    return lack;
}

static void detach(struct forecast_workloads *workloads, struct row *row,
                   struct candidate *candidate, mono_t now)
{
    struct forecast_workload *workload = row->impact->workload;
    const struct pod *pod = row->input.pod;
    row->member->detached = true;
    row->member->ready_at = pod->ready ? row->member->ready_at : now;
    candidate->detached_at = now;
    candidate->available = candidate->step.available;
    candidate->replicas = workload->owner->replicas;
    if (workload->owner->over_quota || quota_refusing(workloads->aftermath->quotas, pod, true)) {
        workload->owner->over_quota = true;
        workload->over_quota_at = now;
        row->not_replaced_first = "a quota refuses its replacement";
        return;
    }
    row->replacement = members_add(workload, now);
    row->not_replaced_first = try_replacement(workloads, row);
    if (row->replacement->unschedulable)
        return;
    const struct pod *failing = row->impact->failing;
    bool fails = pod->ready && failing && failing->owner_uid == pod->owner_uid;
    if (fails || candidate->step.has_standby) {
        row->replacement->node = "a node";
        row->not_replaced_first =
            fails ? "its replacement is likely to fail, as its sibling does" : standby_text;
        return;
    }
    mono_t time_up = !candidate->due && (node_has_failed(row->input.node) ||
                                         !pod_has_floor(pod, candidate->max_unavailable))
                         ? row->leaves_at
                     : pod_has_floor(pod, candidate->max_unavailable)
                         ? row->held_until
                         : MIN(time_add(now, candidate->replace_first), row->held_until);
    span_t min_ready = workload->owner->min_ready;
    if (!row->not_replaced_first && time_add(now, pod_start_up(pod) + min_ready) > time_up)
        row->not_replaced_first = "its replacement will not be Ready in time";
    row->replaced_first = !row->not_replaced_first;
    mono_t ready_at = pod_started_by(pod, now);
    member_start(row->replacement,
                 row->replaced_first ? MIN(ready_at, time_add(time_up, -min_ready)) : ready_at);
    if (!row->replaced_first)
        return;
    aftermath_of_detaching(workloads->aftermath, row);
    workloads->skewed +=
        row->shown && row->landing.count && spreads_over_domains(pod) &&
        spread_key_between(pod, row->input.node,
                           *snapshot_find_node(workloads->input->snapshot, row->landing.nodes[0]));
}

// ---- Waiting and going

static const char *name_awaited(const struct row *row, const struct pod_step *step)
{
    if (step->reason != AWAITS_SIBLINGS)
        return awaited_texts[step->reason];
    if (step->awaited && *step->awaited->name)
        return step->awaited->name;
    // A StatefulSet's pod that is on its way out comes back under the same name.
    const struct forecast_workload *workload = row->impact->workload;
    for (size_t i = 0; workload_kinds[row->input.pod->workload].keeps_names && i < workload->count;
         i++) {
        const struct member *member = workload->members[i];
        if (member != row->member && *member->name &&
            (member->state != MEMBER_ACTIVE || member_is_leaving(member)))
            return member->name;
    }
    return "another pod to be Ready";
}

static void note_wait(struct row *row, const struct candidate *candidate, mono_t now)
{
    const struct pod_step *step = &candidate->step;
    if (step->by_floor)
        row->held_at = MIN(row->held_at, now);
    if (row->state != ROW_DUE)
        return;
    row->state = step->by_floor ? ROW_FLOOR : ROW_REPLACEMENT;
    row->floor_wait = (struct floor_wait){name_awaited(row, step), step->floor,
                                          row->impact->workload->owner->replicas};
    row->wait_ends = row->held_until;
}

static void release(struct forecast_workloads *workloads, struct waiting_row *waiting, mono_t now)
{
    struct row *row = waiting->row;
    const struct candidate *candidate = &waiting->candidate;
    const struct pod_step *step = &candidate->step;
    struct forecast_workload *workload = row->impact->workload;
    if (step->has_standby && step->reason != BECAUSE_REPLACED) {
        row->replaced_first = false;
        row->impact->has_standby = true;
    }
    bool replaced = step->reason == BECAUSE_REPLACED || (row->replaced_first && !step->by_floor);
    bool has_floor = pod_has_floor(row->input.pod, candidate->max_unavailable);
    bool breaks_floor = member_available_at(row->member, workload->owner) <= now && !replaced &&
                        step->others < step->floor;
    if (breaks_floor || row->needs_accepting)
        row->dangers[step->others ? DANGER_DEGRADED : DANGER_DOWNTIME] = true;
    // The record must say that this was accepted, or the Deployment would seem to have gone since.
    if (workload->owner->workload != row->input.pod->workload && !step->others && !step->floor)
        row->impact->accepted_floor = 0;
    if (step->by_floor) {
        row->force_at = now;
        row->dangers[DANGER_FORCED] = true;
    }
    if (!row->replaced_first && !row->not_replaced_first && step->replaces_first)
        row->not_replaced_first =
            step->obstacle && !(step->reason == BECAUSE_HARD_END && row_is_callers(row))
                ? step->obstacle
                : "no replacement comes in time";
    if (row->state == ROW_REPLACEMENT && !row->replaced_first)
        row->wait_ends = now;
    else if (row->state == ROW_REPLACEMENT && !has_floor)
        row->wait_ends =
            MIN(time_add(candidate->detached_at, candidate->replace_first), row->held_until);
    else if (row->state == ROW_FLOOR)
        row->wait_ends = MIN(candidate->force_at, row->held_until);
    row->member->request = REQUEST_REMOVING;
    row->member->candidate = NULL;
    workload->released++;
    DL_DELETE(workload->waiting, waiting);
    free(waiting);
    workloads->on_released(row, now);
}

// Returns whether the pod's step has changed anything.
static bool act(struct forecast_workloads *workloads, struct waiting_row *waiting,
                mono_t changes_at, mono_t now)
{
    struct candidate *candidate = &waiting->candidate;
    const struct pod_step *step = &candidate->step;
    struct row *row = waiting->row;
    row->floor = step->floor;
    // Its budget refuses until it has been detached too.
    bool in_vain = step->reason == AWAITS_SURGE && step->obstacle &&
                   (changes_at != NEVER || row->impact->workload->released);
    if (step->give_back && candidate->pod != &waiting->given_back) {
        waiting->given_back = *candidate->pod;
        waiting->given_back.detachment = NULL;
        candidate->pod = &waiting->given_back;
        row->member->detached = false;
    } else if ((step->action == POD_RELEASE && !in_vain) || step->give_back) {
        release(workloads, waiting, now);
    } else if (step->action == POD_DETACH && !candidate->detach_failed && !row->replacement) {
        detach(workloads, row, candidate, now);
    } else {
        bool begins = step->by_floor && row->held_at == NEVER;
        note_wait(row, candidate, now);
        return begins;
    }
    return true;
}

// Nothing will change any more. Returns whether a lower floor lets a pod go.
static bool lower_floor(struct forecast_workload *workload)
{
    int64_t lowered = 0, most = workload->large ? (int64_t)workload->count / LARGE_WORKLOAD : 1;
    for (struct waiting_row *each = workload->waiting; each && lowered < most; each = each->next) {
        const struct pod_step *step = &each->candidate.step;
        if ((step->reason == AWAITS_START && !step->has_standby) || step->reason == AWAITS_SURGE ||
            step->others >= step->floor)
            continue;
        each->row->needs_accepting = true;
        each->row->impact->accepted_floor = MAX(step->others - lowered, 0);
        lowered++;
    }
    for (struct waiting_row *each = workload->waiting; each && !lowered; each = each->next)
        each->row->dangers[DANGER_BLOCKED] = true;
    return lowered;
}

// Returns whether anything has changed. A large workload acts on all that one step allows.
static bool act_on_step(struct forecast_workloads *workloads, struct forecast_workload *workload,
                        mono_t changes_at, mono_t now, mono_t *wake)
{
    struct waiting_row *each, *next;
    int64_t requests = 0;
    bool changed = false;
    DL_FOREACH_SAFE(workload->waiting, each, next) {
        const struct pod_step *step = &each->candidate.step;
        bool waits = step->action == POD_WAIT && !step->give_back;
        if (requests > (waits ? 0 : step->margin))
            continue;
        *wake = MIN(*wake, step->until);
        if (!act(workloads, each, changes_at, now))
            continue;
        changed = true;
        requests += !waits;
        if (!workload->large)
            break;
    }
    return changed;
}

// A large workload's alarm is a nanosecond late, so that one step serves all pods of that moment.
static void set_alarm(struct forecast_workloads *workloads, struct forecast_workload *workload,
                      mono_t at)
{
    if (workload->large)
        at = time_add(MAX(at, workload->stepped_at + RECONCILE_PAUSE(workload->count)), 1);
    alarm_set(&workloads->alarms, &workload->alarm, workload->waiting ? at : NEVER);
}

static void step_rows(struct forecast_workloads *workloads, struct forecast_workload *workload,
                      mono_t now)
{
    mono_t wake = NEVER;
    for (bool changed = true; changed && workload->waiting;) {
        wake = NEVER;
        for (struct waiting_row *each = workload->waiting; each; each = each->next) {
            const struct row *row = each->row;
            struct candidate *candidate = &each->candidate;
            candidate->at_hard_end = row->held_until <= now;
            candidate->due_to_failure |= row->decision.failure_deadline <= now;
            candidate->accepted_floor = MIN(candidate->accepted_floor, row->impact->accepted_floor);
            if (row->held_at != NEVER)
                candidate->force_at =
                    force_time(row, row->held_at, workloads->input->saved, workloads->now);
            wake = MIN(wake, row->held_until);
        }
        mono_t changes_at = members_step(workload, now).changes_at;
        changed = act_on_step(workloads, workload, changes_at, now, &wake);
        wake = MIN(wake, changes_at);
        if (!changed && wake == NEVER && !workload->released)
            changed = lower_floor(workload);
    }
    workload->stepped_at = now;
    set_alarm(workloads, workload, wake);
}

static void note_change(struct forecast_workloads *workloads, struct forecast_workload *workload,
                        mono_t now)
{
    (workload->large ? set_alarm : step_rows)(workloads, workload, now);
}

static bool has_open_node_in_domain(const struct row *row, const struct snapshot *snapshot)
{
    for (size_t i = spreads_over_domains(row->input.pod) ? snapshot->node_count : 0; i--;) {
        if (is_open_in_domain(row->input.pod, row->input.node, snapshot->nodes[i]))
            return true;
    }
    return false;
}

// Why admission would not let the pod be detached, or NULL.
static const char *patch_obstacle(const struct pod *pod, const struct forecast_input *input)
{
    return json_string_value(json_object_get(input->snapshot->patch_obstacles, pod->owner_uid));
}

static struct candidate candidate_of(const struct row *row, const struct forecast_input *input,
                                     mono_t now)
{
    const struct pod *pod = row->input.pod;
    bool early = row->replace_at != NEVER && !pod_is_detached(pod);
    int64_t replicas = row->impact->workload->owner->replicas;
    struct candidate candidate = {
        pod,
        .force_at = NEVER,
        .exclusive_claim = has_exclusive_claim(pod, input->snapshot),
        .has_room_in_domain = has_open_node_in_domain(row, input->snapshot),
        .detached_at = early ? row->replace_at : row->input.pod_clock.detached_at,
        .available = replicas,
        .replicas = replicas,
        .set.wanted = replicas,
        .budget_refused = !row->budgets[1] && (row->budget_effect == BUDGET_WAITS ||
                                               row->budget_effect == BUDGET_BLOCKS),
        .detach_failed = input->cannot_detach || patch_obstacle(pod, input),
        .detach_refused = patch_obstacle(pod, input),
        .lacks_right = input->cannot_detach,
        .step.waits = NO_WAITS};
    candidate_take_decision(&candidate, &row->decision, &row->input, now);
    candidate.for_caller = row_is_callers(row);
    return candidate;
}

void workloads_replace_early(struct forecast_workloads *workloads, struct row *row, mono_t now)
{
    if (pod_is_detached(row->input.pod)) {
        row->replace_at = row->input.pod_clock.detached_at;
        return;
    }
    struct candidate candidate = candidate_of(row, workloads->input, now);
    row->member->candidate = &candidate;
    // A pod of a dead node takes no room under maxSurge, so its siblings have no say.
    struct forecast_workload alone = {row->impact->workload->owner, .members = &row->member, 1};
    members_step(row->member->node_down ? &alone : row->impact->workload, now);
    row->member->candidate = NULL;
    row->not_replaced_first = candidate.step.obstacle
                                  ? candidate.step.obstacle
                                  : patch_obstacle(row->input.pod, workloads->input);
    if (candidate.step.action != POD_DETACH || row->not_replaced_first)
        return;
    row->replace_at = now;
    detach(workloads, row, &candidate, now);
}

void workloads_ask(struct forecast_workloads *workloads, struct row *row)
{
    const struct pod *pod = row->input.pod;
    struct forecast_workload *workload = row->impact->workload;
    mono_t now = row->leaves_at;
    if (!workload) {
        workloads->on_released(row, now);
        return;
    }
    if (row_is_callers(row) && row->impact->failing) {
        span_t in_vain = hold_limits_of(&row->decision.cause.effective, row->input.node).in_vain;
        row->held_until = MIN(row->held_until, MAX(time_add(workloads->now.mono, in_vain), now));
    }
    struct waiting_row *waiting = xcalloc(1, sizeof *waiting);
    struct candidate *candidate = row->member->candidate = &waiting->candidate;
    *waiting = (struct waiting_row){candidate_of(row, workloads->input, now), row};
    candidate->due = true; // The DaemonSet controller may not wait for the deadline.
    if (pod_is_detached(pod)) {
        candidate->available = pod->detachment->available;
        candidate->replicas = pod->detachment->replicas;
        row->replaced_first = !row->impact->unschedulable && !*workload->owner->failure;
        row->not_replaced_first = row->replaced_first ? NULL : "its replacement has found no room";
        if (row->replaced_first)
            aftermath_of_detaching(workloads->aftermath, row);
    }
    if (candidate->detach_refused && !pod_is_detached(pod) && !row->not_replaced_first)
        row->not_replaced_first = patch_obstacle(pod, workloads->input);
    workloads->guessed += workload->guessed && row->shown;
    row->leaves_at = NEVER;
    DL_APPEND(workload->waiting, waiting);
    note_change(workloads, workload, now);
}

// The pod in the snapshot that waits for this one's place, or NULL.
static struct member *find_kept_out(const struct forecast_workload *workload)
{
    for (size_t i = 0; i < workload->count; i++) {
        if (workload->members[i]->kept_out && workload->members[i]->state == MEMBER_ACTIVE)
            return workload->members[i];
    }
    return NULL;
}

void workloads_note_gone(struct forecast_workloads *workloads, struct row *row)
{
    struct forecast_workload *workload = row->impact->workload;
    if (!workload)
        return;
    struct member *replacement = row->replacement;
    if (!replacement && !row->replaced_first)
        replacement = pod_is_detached(row->input.pod) ? find_kept_out(workload) : NULL;
    bool comes = !row->dangers[DANGER_STUCK] && !row->pinned &&
                 (!row->dangers[DANGER_PENDING] || (replacement && !row->replacement));
    if (!replacement && !row->replaced_first)
        replacement = members_add(workload, row->leaves_at);
    if (replacement && !replacement->ready && comes)
        member_start(replacement, pod_replaced_by(row->input.pod, row->leaves_at));
    row->member->state = MEMBER_GONE;
    workload->released--;
    note_change(workloads, workload, row->leaves_at);
}

bool workloads_advance(struct forecast_workloads *workloads, mono_t before)
{
    mono_t next = NEVER;
    struct alarm *alarm = alarms_due(&workloads->alarms, before, &next);
    if (!alarm)
        return false;
    struct forecast_workload *workload = CONTAINER(alarm, struct forecast_workload, alarm);
    step_rows(workloads, workload, alarm->at - workload->large);
    return true;
}

void workloads_finish(struct forecast_workloads *workloads, struct forecast *forecast)
{
    if (workloads->guessed)
        forecast_note(forecast,
                      "The owners of some pods (%zu here) were not read. Each is taken to want the "
                      "pods that it has, and to have the default strategy.",
                      workloads->guessed);
    if (workloads->skewed)
        forecast_note(forecast,
                      "Some pods (%zu here) are replaced first in another domain of their hard "
                      "topology spread, which may be left skewed.",
                      workloads->skewed);
    for (struct impact *impact = forecast->impacts; impact; impact = impact->hh.next) {
        struct waiting_row *each, *next;
        if (!impact->workload)
            continue;
        DL_FOREACH_SAFE(impact->workload->waiting, each, next) {
            free(each);
        }
        members_free(impact->workload);
        impact->workload = NULL;
    }
    heap_free(&workloads->alarms);
}
