#include "eviction/engine/workload.h"

#include "eviction/engine/departures.h"
#include "eviction/engine/doubts.h"
#include "eviction/engine/downtime.h"
#include "eviction/engine/give_back.h"
#include "eviction/engine/holds.h"
#include "eviction/engine/reads.h"
#include "eviction/engine/transitions.h"
#include "eviction/timing.h"
#include "model/kinds.h"

#include <utlist.h>

// ---- What the step is told

static bool landed_with_deadline(const struct engine *engine, const struct member *member,
                                 const struct tracked_pod *tracked, mono_t drain_seen_at)
{
    if (!tracked) { // Its node's pods have yet to be listed.
        const struct tracked_node *node = store_find_node(&engine->store, member->node);
        return node && node->evicts && member->created_at > drain_seen_at;
    }
    const struct taint_clock *clock = clocks_find(&tracked->node->clocks, &tracked->cause.taint);
    return tracked->cause.verdict == VERDICT_EVICT && clock &&
           pod_clock_arrived_after(&tracked->clock, clock->start);
}

static enum member_request request_about(const struct sibling *sibling,
                                         const struct tracked_pod *tracked)
{
    const struct removal *removal = tracked ? &tracked->removal : &(struct removal){0};
    if (removal->state == REMOVAL_ACCEPTED)
        return REQUEST_REMOVED;
    // Only a list from after a lost request's time shows that it has had no effect.
    if (sibling->doubtful_until > sibling->workload->listed_at)
        return REQUEST_DOUBTFUL;
    const struct sent_request *aside = tracked && tracked->moving ? tracked->moving->request : NULL;
    return (removal->state == REMOVAL_SENDING && removal->request != ACTION_DETACH) ||
                   (aside && aside->kind == ACTION_EVICT_REDUNDANT)
               ? REQUEST_REMOVING
               : REQUEST_NONE;
}

static bool is_patched_unseen(const struct moving_pod *moving, uint64_t version, mono_t now)
{
    return moving && moving->patch.version >= version &&
           now < moving->patch.sent_at + REQUEST_LANDS_WITHIN;
}

static void update_candidate(const struct engine *engine, struct candidate *candidate,
                             const struct tracked_pod *tracked)
{
    const struct removal *removal = &tracked->removal;
    const struct pod *pod = candidate->pod = tracked->pod;
    candidate->force_at = force_waits_end_at(&removal->waits, owner_evicted_at(tracked));
    bool evicting = removal_is_under_way(removal->state) && !removal->detach;
    candidate->blocked = removal->state == REMOVAL_BLOCKED;
    candidate->stuck = tracked->member.refused || (evicting && removal->failures);
    const struct hold *hold = holds_find(engine->holds, pod);
    candidate->refused = tracked->refused_by_budget || (hold && hold->asked_again);
    candidate->lacks_right = !engine->may_patch_pods;
    if (!pod_is_detached(pod))
        return;
    const struct owner_patch *patch = tracked->moving ? &tracked->moving->patch : NULL;
    candidate->available = pod->detachment->available;
    candidate->replicas = pod->detachment->replicas;
    candidate->detached_at = patch && patch->detaches
                                 ? MIN(tracked->clock.detached_at, patch->sent_at)
                                 : tracked->clock.detached_at;
}

static bool has_open_node_in_domain(const struct engine *engine, const struct tracked_pod *tracked)
{
    const struct pod *pod = tracked->pod;
    for (const struct tracked_node *each = spreads_over_domains(pod) ? engine->store.nodes : NULL;
         each; each = each->hh.next) {
        if (is_open_in_domain(pod, tracked->node->node, each->node))
            return true;
    }
    return false;
}

// Returns when time alone will change what evictd's own requests say of the pod.
static mono_t update_member(struct engine *engine, struct sibling *sibling, mono_t now)
{
    struct followed_workload *workload = sibling->workload;
    struct member *member = &sibling->member;
    const struct tracked_pod *tracked = store_find_pod(&engine->store, sibling->uid);
    struct moving_pod *moving = member->candidate ? tracked->moving : NULL;
    if (tracked)
        sibling->doubtful_until = MAX(sibling->doubtful_until, tracked->doubtful_until);
    mono_t inherited = inherited_doubt(engine, sibling->uid);
    sibling->doubtful_until = MAX(sibling->doubtful_until, inherited);
    member->temporary = landed_with_deadline(engine, member, tracked, workload->keeps_all_since);
    member->request = request_about(sibling, tracked);
    // A list from a cache that is behind its node's feed must not hide that it is detached.
    member->detached = sibling->deployment_uid || (tracked && pod_is_detached(tracked->pod) &&
                                                   tracked->pod->version > sibling->version);
    member->detaching = false;
    if (moving) {
        struct candidate *candidate = &moving->candidate;
        bool may_overlap = candidate->early || (candidate->due && candidate->replace_first &&
                                                workload_kinds[workload->kind].overlaps);
        enum claim_access claims =
            may_overlap ? workload_claims_of(workload, tracked->pod) : CLAIM_SHARED;
        update_candidate(engine, candidate, tracked);
        candidate->had_deployment |= workload->had_deployment;
        candidate->claims_unread = claims == CLAIM_UNREAD;
        candidate->exclusive_claim = claims == CLAIM_EXCLUSIVE;
    }
    mono_t changes_at = NEVER;
    if (member->request == REQUEST_DOUBTFUL && member->state == MEMBER_ACTIVE) {
        workload->kept_until = MAX(workload->kept_until, sibling->doubtful_until);
        if (now < sibling->doubtful_until)
            changes_at = sibling->doubtful_until;
        else if (workload->list == LIST_NONE)
            workload->list = LIST_WANTED;
    }
    if (!is_patched_unseen(moving, sibling->version, now))
        return changes_at;
    member->detached |= moving->patch.detaches && moving->patch.accepted;
    member->detaching = moving->patch.detaches && !member->detached &&
                        (member->request == REQUEST_NONE || member->request == REQUEST_DOUBTFUL);
    return MIN(changes_at, moving->patch.sent_at + REQUEST_LANDS_WITHIN);
}

// Counts the pods of each ReplicaSet, with those that are on their way back to it.
static void count_sets(struct followed_workload *workload, mono_t now)
{
    int64_t all_ready = 0;
    for (struct replica_set *set = workload->sets; set < workload->sets + workload->set_count;
         set++) {
        set->pods = set->ready = 0;
        set->has_detached_pod = false;
    }
    for (struct sibling *each = workload->siblings; each && workload->set_count;
         each = each->next) {
        const struct member *member = &each->member;
        const struct moving_pod *moving =
            member->candidate ? CONTAINER(member->candidate, struct moving_pod, candidate) : NULL;
        bool returns = is_patched_unseen(moving, each->version, now) && !moving->patch.detaches;
        struct replica_set *set = workload_find_set(workload, member->owner_uid);
        if (!set || member->state != MEMBER_ACTIVE || each->foreign)
            continue;
        bool belongs = member->request != REQUEST_REMOVED && (returns || !member->detached);
        set->has_detached_pod |= member->detached;
        set->pods += belongs;
        set->ready += belongs && member->ready;
        all_ready += belongs && member->ready;
    }
    for (struct moving_pod *each = workload->moving; each && workload->owner; each = each->next) {
        const struct member *member = &each->sibling->member;
        const struct replica_set *set = workload_find_set(workload, member->owner_uid);
        bool returns =
            is_patched_unseen(each, each->sibling->version, now) && !each->patch.detaches;
        // A pod that has lost the name of its ReplicaSet is left to be adopted by it.
        each->candidate.set = set ? (struct set_count){set->object ? set->object->replicas : 0,
                                                       set->ready - (returns && member->ready)}
                                  : (struct set_count){workload->owner->replicas, all_ready};
    }
}

static bool has_surplus(const struct followed_workload *workload)
{
    bool found = false;
    for (struct replica_set *set = workload->sets; set < workload->sets + workload->set_count;
         set++)
        found |= set->object && workload->owner && workload->owner->uid &&
                 set->object->controller_uid == workload->owner->uid &&
                 set->pods > MIN(set->object->replicas, workload->owner->replicas);
    return found;
}

static void count_unknown_owner(struct followed_workload *workload, mono_t now)
{
    int64_t active = 0, terminating = 0;
    for (const struct sibling *each = workload->siblings; each; each = each->next) {
        active += each->member.state == MEMBER_ACTIVE;
        terminating += each->member.state == MEMBER_TERMINATING;
    }
    workload->owner->replicas = unknown_owner_wants(&workload->history, active, terminating, now);
}

// ---- The step

// Scarce room goes to the workloads with the fewest pods to spare, so the others let them be read.
static bool yields_to_unread(const struct engine *engine, const struct followed_workload *workload,
                             mono_t now)
{
    if ((!engine->workloads.unread && !engine->store.unlisted_nodes) ||
        now >= time_add(workload->keeps_all_since, OTHERS_READ_WITHIN))
        return false;
    bool has_spare = false;
    for (const struct moving_pod *each = workload->moving; each; each = each->next) {
        // It has begun to move. And a detached pod that is overdue would go for want of a read.
        if ((removal_is_under_way(each->tracked->removal.state) && each->tracked->pod->ready) ||
            each->sibling->member.detached)
            return false;
        has_spare |= each->candidate.due && each->candidate.step.spare > 0 &&
                     each->candidate.step.spare != INT32_MAX;
    }
    return has_spare;
}

static struct workload_status step_pods_of(const struct followed_workload *workload,
                                           const struct owner *owner, struct workload_view view,
                                           mono_t now)
{
    AUTO_FREE struct member **members = NULL;
    for (struct sibling *each = workload->siblings; each; each = each->next) {
        if (sibling_owner(each) == owner)
            *APPEND(members, view.count) = &each->member;
    }
    view.members = members;
    view.owner = owner;
    view.departures = owner == workload->owner ? workload->departures : NULL;
    return workload_step(&view, now);
}

// Pods that only bear the Deployment's name are stepped apart from its own.
static struct workload_status step_each_owner(const struct followed_workload *workload,
                                              struct workload_view view, mono_t now)
{
    struct workload_status status = step_pods_of(workload, workload->owner, view, now);
    const struct owner *last = workload->owner;
    for (const struct moving_pod *each = workload->moving; each; each = each->next) {
        const struct owner *owner = sibling_owner(each->sibling);
        if (owner == workload->owner || owner == last)
            continue;
        mono_t changes_at = step_pods_of(workload, last = owner, view, now).changes_at;
        status.changes_at = MIN(status.changes_at, changes_at);
    }
    return status;
}

// Returns when time alone changes the pod's step.
static mono_t act_on_step(struct engine *engine, struct moving_pod *moving, mono_t now)
{
    const struct pod_step *step = &moving->candidate.step;
    struct followed_workload *workload = moving->workload;
    moving->candidate.waiting_since = step->waiting_since;
    moving->candidate.kept_back_since = step->kept_back_since;
    moving->candidate.overlap = step->overlap;
    if (step->reason == BECAUSE_REPLACED)
        moving->replaced_at = MIN(moving->replaced_at, now);
    else if (step->action == POD_HOLD)
        moving->replaced_at = NEVER;
    bool recounted = moving->tracked->removal.state == REMOVAL_RECOUNTING &&
                     confirm_step(engine, moving->tracked, now);
    if (recounted || step->action != moving->told.action ||
        step->by_floor != moving->told.by_floor ||
        (step->action != POD_HOLD && step->spare != moving->told.spare))
        alarm_set(&engine->reviews, &moving->tracked->review, now);
    if (step->by_floor && step->action != POD_RELEASE)
        report_floor(subject_of(engine, moving->tracked), step);
    if (workload && (step->reason == AWAITS_START || step->reason == BECAUSE_REPLACED))
        *workload->room_expected_until = now + QUOTA_FREED_WITHIN;
    schedule_give_back(engine, moving, now);
    act_on_held_step(engine, moving, now);
    return step->until;
}

static void stop_following(struct engine *engine, struct followed_workload *workload)
{
    if (workload->request)
        abort_request(engine, workload->request, 0);
    forget_departures(workload);
    workloads_remove(&engine->workloads, workload);
    if (!engine->workloads.by_key)
        engine->hooks.watch_all_pods(engine->hooks.context, false);
}

void stop_following_workloads(struct engine *engine)
{
    struct followed_workload *workload, *next;
    HASH_ITER(hh, engine->workloads.by_key, workload, next)
        stop_following(engine, workload);
}

static bool needs_all_pods(const struct followed_workload *workload)
{
    const struct moving_pod *each = workload->moving;
    while (each && !each->candidate.due && !each->candidate.early &&
           !each->sibling->member.detached)
        each = each->next;
    return each;
}

void step_workload(struct engine *engine, struct followed_workload *workload, mono_t now)
{
    mono_t wake = NEVER;
    bool in_doubt = false;
    workload->nodes_gone_down = engine->nodes_gone_down;
    for (struct sibling *each = workload->siblings; each; each = each->next) {
        const struct tracked_node *node = store_find_node(&engine->store, each->member.node);
        each->member.node_failed = node && node->clocks.failure.ended_at == NEVER;
        mono_t at = workload->moving ? update_member(engine, each, now) : NEVER;
        wake = MIN(wake, at);
        in_doubt |=
            each->member.state == MEMBER_ACTIVE &&
            (each->member.request == REQUEST_REMOVING || each->member.request == REQUEST_DOUBTFUL);
    }
    count_sets(workload, now);
    bool surplus = has_surplus(workload);
    note_workload_checked(workload, now);
    if (!workload_kinds[workload->kind].resource && workload->complete) {
        count_unknown_owner(workload, now);
        wake = MIN(wake, workload->history.gives_up_at ? workload->history.gives_up_at : NEVER);
    }
    struct workload_view view = {.kind = workload->kind,
                                 .complete = workload->complete,
                                 .unreadable = workload->failures && workload->recounts,
                                 .read_at = workload->read_at,
                                 .room_expected_until = *workload->room_expected_until,
                                 .over_quota_at = workload->over_quota_at,
                                 .given_back_until = workload->given_back_until,
                                 .has_surplus = surplus,
                                 .has_removal_in_doubt = in_doubt,
                                 .new_since = workload->new_since};
    struct workload_status status = step_each_owner(workload, view, now);
    if (view.complete && yields_to_unread(engine, workload, now)) {
        view.complete = false;
        step_each_owner(workload, view, now);
        wake = MIN(wake, now + ORDER_WAIT / 5);
    }
    for (struct moving_pod *each = workload->moving; each; each = each->next) {
        mono_t until = act_on_step(engine, each, now);
        wake = MIN(wake, until);
    }
    bool lacks = surplus || status.new_pods.missing;
    mono_t reports_at = report_departures(engine, workload, &lacks, now);
    workload->lacks_since = lacks ? MIN(workload->lacks_since, now) : NEVER;

    mono_t kept_until = report_downtime(engine, workload, status.available_since, now);
    kept_until = MAX(kept_until, MAX(workload->kept_until, workload->given_back_until));
    if (!workload->moving && !workload->departures && now >= kept_until) {
        stop_following(engine, workload);
        return;
    }
    workload_keep_all(&engine->workloads, workload, needs_all_pods(workload), now);
    wake =
        MIN(MIN(wake, reports_at), MIN(status.changes_at, now < kept_until ? kept_until : NEVER));
    alarm_set(&engine->workload_steps, &workload->step, wake);
    schedule_reads(engine, workload);
}

// ---- One pod

void note_pod_in_workload(struct engine *engine, const struct tracked_pod *tracked, mono_t now)
{
    struct followed_workload *workload = workloads_find(&engine->workloads, tracked->pod);
    struct sibling *sibling = put_sibling(engine, workload, tracked->pod, SIBLING_TRACKED,
                                          moment_from(now, engine->last_moment));
    if (!sibling)
        return;
    sibling->doubtful_until = MAX(sibling->doubtful_until, tracked->doubtful_until);
    if (tracked->report.presence == POD_VANISHED ||
        (tracked->report.presence != POD_PRESENT && !tracked->pod->terminating))
        sibling->member.state = MEMBER_GONE;
    step_workload_soon(engine, workload, now);
}

static void join_workload(struct engine *engine, struct moving_pod *moving, mono_t now)
{
    const struct pod *pod = moving->tracked->pod;
    struct followed_workload *workload = moving->workload = follow_workload(engine, pod, now);
    struct moment moment = moment_from(now, engine->last_moment);
    bool first = !workload->moving;
    DL_APPEND(workload->moving, moving);
    moving->sibling = put_sibling(engine, workload, pod, SIBLING_TRACKED, moment);
    if (!moving->sibling) { // The watch has shown it with another owner.
        struct sibling *other = workloads_find_sibling(&engine->workloads, pod->uid);
        other->version = 0;
        moving->sibling = put_sibling(engine, workload, pod, SIBLING_TRACKED, moment);
    }
    moving->sibling->member.candidate = &moving->candidate;
    for (const struct sent_request *each = engine->requests; first && each; each = each->next) {
        if (each->tracked)
            note_pod_in_workload(engine, each->tracked, now);
    }
}

// Until when its workload must be remembered without it.
static mono_t matters_until(const struct tracked_pod *tracked, mono_t now)
{
    if (tracked->report.presence == POD_PRESENT)
        return tracked->doubtful_until;
    if (workload_kinds[tracked->pod->workload].resource)
        return LONG_AGO;
    // Only the pods that an unknown owner had show how many it wants.
    return now + MIN(span_times(MAX(tracked->pod->grace_seconds, 0), SECOND), FOLLOWED_FOR) +
           SUCCESSOR_CREATED_WITHIN;
}

void leave_workload(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    struct moving_pod *moving = tracked->moving;
    if (!moving)
        return;
    stop_giving_back(engine, moving, now);
    if (moving->workload) {
        moving->sibling->member.candidate = NULL;
        moving->workload->kept_until =
            MAX(moving->workload->kept_until, matters_until(tracked, now));
        DL_DELETE(moving->workload->moving, moving);
        step_workload_soon(engine, moving->workload, now);
    }
    free(moving);
    tracked->moving = NULL;
}

// Nothing that is known of its workload matters, so the pod is all that the step needs.
static void step_alone(const struct engine *engine, struct candidate *candidate,
                       const struct tracked_pod *tracked, mono_t now)
{
    struct member member = member_of(tracked->pod, false, moment_from(now, engine->last_moment));
    member.node_failed = node_is_down(tracked->node->node);
    member.candidate = candidate;
    workload_step(&(struct workload_view){tracked->pod->workload,
                                          .members = (struct member *[]){&member}, .count = 1,
                                          .given_back_until = LONG_AGO, .new_since = NEVER},
                  now);
}

// A pod that would go whatever its workload is like may have become Ready, which its node's feed
// has yet to show. Or a sibling is being given back.
bool needs_workload_review(const struct engine *engine, const struct tracked_pod *tracked,
                           mono_t now)
{
    const struct pod *pod = tracked->pod;
    const struct moving_pod *moving = tracked->moving;
    if (moving) // Or the other nodes of its spread's domain may have been closed.
        return moving->candidate.has_room_in_domain && moving->candidate.due &&
               moving->told.action == POD_RELEASE && !has_open_node_in_domain(engine, tracked);
    const struct followed_workload *workload = workloads_find(&engine->workloads, pod);
    if (!workload)
        return false;
    const struct sibling *sibling = workloads_find_sibling(&engine->workloads, pod->uid);
    return now < workload->given_back_until ||
           (sibling && sibling->version > pod->version && sibling->member.ready && !pod->ready);
}

static bool same_settings(const struct candidate *a, const struct candidate *b)
{
    return a->due == b->due && a->early == b->early && a->replace_first == b->replace_first &&
           a->max_unavailable.count == b->max_unavailable.count &&
           a->max_unavailable.percent == b->max_unavailable.percent &&
           a->max_unavailable.automatic == b->max_unavailable.automatic &&
           a->accepted_floor == b->accepted_floor && a->at_hard_end == b->at_hard_end &&
           a->for_caller == b->for_caller && a->due_to_failure == b->due_to_failure &&
           a->failure_believed_at == b->failure_believed_at &&
           a->node_failure.ended_at == b->node_failure.ended_at &&
           a->has_room_in_domain == b->has_room_in_domain;
}

static struct pod_step review_moving_pod(struct engine *engine, struct tracked_pod *tracked,
                                         const struct decision *decision, bool for_caller,
                                         mono_t now)
{
    const struct pod *pod = tracked->pod;
    struct moving_pod *moving = tracked->moving;
    struct followed_workload *workload = workloads_find(&engine->workloads, pod);
    if (moving && moving->workload != workload && moving->workload) {
        leave_workload(engine, tracked, now);
        moving = NULL;
    }
    struct candidate fresh =
        moving ? moving->candidate
               : (struct candidate){.waiting_since = NEVER, .kept_back_since = NEVER};
    update_candidate(engine, &fresh, tracked);
    struct decide_input input = input_for(engine, tracked);
    candidate_take_decision(&fresh, decision, &input, now);
    fresh.for_caller = for_caller;
    fresh.has_room_in_domain = fresh.due && has_open_node_in_domain(engine, tracked);
    bool matters =
        workload_matters(&fresh, now) ||
        (decision && workload && (moving || needs_workload_review(engine, tracked, now)));
    bool has_record = pod->detachment || is_patched_unseen(moving, pod->version, now);
    if (!engine->sink.leading || (!matters && !has_record)) {
        leave_workload(engine, tracked, now);
        step_alone(engine, &fresh, tracked, now);
        if (fresh.due)
            report_release(subject_of(engine, tracked), &fresh.step);
        return fresh.step;
    }

    bool changed = !moving || !same_settings(&fresh, &moving->candidate);
    if (!moving) {
        moving = tracked->moving = xcalloc(1, sizeof *moving);
        *moving = (struct moving_pod){.tracked = tracked,
                                      .replaced_at = NEVER,
                                      .patch.sent_at = LONG_AGO,
                                      .give_back_at = LONG_AGO};
    }
    if (!moving->workload && (matters || pod->workload == WORKLOAD_DEPLOYMENT)) {
        join_workload(engine, moving, now);
        changed = true;
    }
    workload = moving->workload;
    moving->candidate = fresh;
    if (!workload) {
        step_alone(engine, &moving->candidate, tracked, now);
        act_on_step(engine, moving, now);
        return moving->told = moving->candidate.step;
    }
    if (changed && decision) {
        const struct recorded_workload *recorded = node_recorded_workload(tracked->node->node, pod);
        if (recorded && !workload->history.had)
            workload->history.had = recorded->ready;
        if (workload->keeps_all_since == NEVER) {
            list_siblings_again(engine, workload, now);
            workload_keep_all(&engine->workloads, workload, true, now);
        }
        if (fresh.early && node_has_failed(tracked->node->node))
            note_stop(workload, tracked, moment_from(now, engine->last_moment));
    }
    if (changed)
        step_workload(engine, workload, now);
    return moving->told = moving->candidate.step;
}

struct pod_step review_in_workload(struct engine *engine, struct tracked_pod *tracked,
                                   const struct decision *decision, mono_t now)
{
    const struct hold *hold = holds_find(engine->holds, tracked->pod);
    if (!hold || (decision && decision->cause.deadline <= now))
        return review_moving_pod(engine, tracked, decision, false, now);
    struct decision held = decision_of_hold(engine, hold, tracked);
    return review_moving_pod(engine, tracked, &held, true, now);
}

mono_t step_holds_until(const struct tracked_pod *tracked)
{
    const struct moving_pod *moving = tracked->moving;
    return moving ? count_holds_until(moving->workload, moving->candidate.step.needs) : NEVER;
}

bool confirm_step(struct engine *engine, const struct tracked_pod *tracked, mono_t now)
{
    const struct moving_pod *moving = tracked->moving;
    return !moving || confirm_count(engine, moving->workload, moving->candidate.step.needs, now);
}
