#include "eviction/engine/members.h"

#include "eviction/engine/holds.h"
#include "eviction/engine/refresh.h"
#include "eviction/engine/unready.h"
#include "eviction/rules/candidate.h"
#include "eviction/timing.h"
#include "model/kinds.h"

struct stepped_pod member_of_cached(const struct engine *engine, struct cached_pod *cached,
                                    mono_t now)
{
    const struct followed_workload *followed = cached->workload->followed;
    const struct cached_node *node =
        cached->node ? cached->node : cache_find_node(engine, cached->pod->node);
    struct stepped_pod pod = {cached, member_of(cached->pod, moment_at_time(engine, now)),
                              .writes = writes_effects(engine, cached, now)};
    struct member *member = &pod.member;
    const struct pending_write *patch = pod.writes.detachment;
    member->created_at = cached->created_at;
    member->ready_at = cached->ready_at;
    member->matched_as_replacement = cached->matched_as_replacement;
    member->node_down = node && node->clocks.failure.ended_at == NEVER;
    member->request = pod.writes.removal;
    member->set_unready |= pod.writes.unready;
    if (member->request == REQUEST_NONE && !member->set_unready && is_leaving_services(cached, now))
        member->request = REQUEST_REMOVING;
    member->detached |= patch && patch->state == WRITE_ACCEPTED;
    member->detaching = patch && !member->detached &&
                        (member->request == REQUEST_NONE || member->request == REQUEST_DOUBTFUL);
    // Its workload's last list lacked it, though its node's feed may have yet to show it gone.
    if (cached->deleted || (followed && cached->as_of < followed->listed_version))
        member->state = MEMBER_GONE;
    // Its node's pods have yet to be listed, so it has no deadline yet.
    member->landed_on_tainted_node = !cached->node && node && node->evicts && followed &&
                                     cached->created_at > followed->deciding_since;
    return pod;
}

bool has_open_node_in_domain(const struct engine *engine, const struct cached_pod *cached)
{
    for (const struct cached_node *each = spreads_over_domains(cached->pod) ? engine->nodes : NULL;
         each; each = each->hh.next) {
        if (is_open_in_domain(cached->pod, cached->node->node, each->node))
            return true;
    }
    return false;
}

void propose(const struct engine *engine, struct stepped_pod *pod, const struct decision *decision,
             mono_t now)
{
    const struct cached_pod *cached = pod->cached;
    const struct due_pod *due = cached->due;
    const struct removal *removal = &due->removal;
    const struct detachment *record = cached->pod->detachment;
    const struct pending_write *patch = pod->writes.detachment;
    bool sets_unready =
        policy_sets_suspect_unready(engine->policy, cached->node->node, cached->pod);
    // A pod that is Ready again has a kubelet that works, so once is enough.
    bool suspect = sets_unready && node_is_suspect(cached->node->node) &&
                   pod_is_healthy(cached->pod) && !pod->writes.unready &&
                   !has_left_suspect_services(due);
    if (!engine->sink.leading || (!decision && !record && !patch && !suspect))
        return;
    struct candidate *candidate = pod->member.candidate = &pod->candidate;
    *candidate = (struct candidate){
        cached->pod,
        .for_caller = is_for_caller(cached),
        .force_at = force_waits_end_at(&removal->waits, cached->workload->evicted_at),
        .on_suspect_node = suspect,
        .unready_to_go_back = sets_unready || (due->waits.unready_until != NEVER &&
                                               !engine->policy->paused && !engine->policy->dry_run),
        .orphaned_at = due->orphaned_at,
        .detached_at = patch ? patch->sent_at : due->clock.detached_at,
        .available = patch    ? patch->available
                     : record ? record->available
                              : 0,
        .replicas = patch    ? patch->replicas
                    : record ? record->replicas
                             : 0,
        .awaits_retry = removal->state == REMOVAL_BLOCKED,
        .last_try_failed = due->refused || (removal_is_under_way(removal->state) &&
                                            removal->goal != ACTION_DETACH && removal->failures),
        .budget_refused = due->budget_refused,
        .detach_failed = due->detach_failures,
        .detach_refused = due->detach_refused,
        .give_back_failed = give_back_has_failed(due),
        .lacks_right = !engine->may_patch_pods,
        .step.waits = due->waits};
    struct decide_input input = input_for(engine, cached);
    candidate_take_decision(candidate, decision, &input, now);
    candidate->has_room_in_domain =
        candidate->due && !pod->member.detached && has_open_node_in_domain(engine, cached);
    candidate->awaits_wave = pod->awaits_wave;
    propose_unready(engine, cached, candidate, now);
    pod->matters = patch || workload_matters(candidate, now);
}

// The workload's owner, a ReplicaSet that no Deployment of that name owns, or one that wants no
// pods.
static const struct owner *owner_of(struct followed_workload *followed, const struct pod *pod)
{
    static const struct owner nobody = {WORKLOAD_NONE};
    const struct owner *owner = followed->owner;
    if (owner && !selector_matches(&owner->selector, &pod->labels, NULL))
        return &nobody;
    // ReplicaSets are read only for a removal's sake.
    if (!owner || followed->kind != WORKLOAD_DEPLOYMENT || followed->deciding_since == NEVER)
        return owner;
    // A Deployment that is being deleted may orphan its ReplicaSets, which then keep their pods.
    const char *uid = owner->terminating ? NULL : owner->uid;
    if (uid && pod_is_detached(pod) && pod->detachment->deployment_uid == uid)
        return owner;
    const struct replica_set *set = replica_set_of(followed, pod);
    if (!set)
        return &nobody;
    return set->object && uid && set->object->controller_uid == uid ? owner : set->object;
}

static bool is_ready_for_set(const struct member *member)
{
    return member->ready && !member->set_unready;
}

// Counts the pods of each ReplicaSet, with those that are on their way back to it. Returns whether
// one has too many.
static bool count_sets(const struct members *members, struct followed_workload *followed)
{
    const struct owner *owner = followed->owner;
    struct stepped_pod *end = members->pods + members->count;
    int64_t all_ready = 0;
    for (size_t i = 0; i < followed->set_count; i++) {
        followed->sets[i].pods = followed->sets[i].ready = 0;
        followed->sets[i].has_detached_pod = false;
    }
    for (const struct stepped_pod *pod = members->pods; pod < end; pod++) {
        const struct member *member = &pod->member;
        struct replica_set *set =
            member->state == MEMBER_ACTIVE ? replica_set_of(followed, pod->cached->pod) : NULL;
        if (!set || (owner && !selector_matches(&owner->selector, &pod->cached->pod->labels, NULL)))
            continue;
        bool belongs =
            member->request != REQUEST_REMOVED && (pod->writes.returning || !member->detached);
        set->has_detached_pod |= member->detached;
        set->pods += belongs;
        set->ready += belongs && is_ready_for_set(member);
        all_ready += belongs && is_ready_for_set(member);
    }
    for (struct stepped_pod *pod = members->pods; owner && pod < end; pod++) {
        if (!pod->member.detached)
            continue;
        const struct replica_set *set = replica_set_of(followed, pod->cached->pod);
        // A pod that has lost the name of its ReplicaSet is left to be adopted by it.
        pod->candidate.set = set ? (struct set_count){set->object ? set->object->replicas : 0,
                                                      set->ready - (pod->writes.returning &&
                                                                    is_ready_for_set(&pod->member))}
                                 : (struct set_count){owner->replicas, all_ready};
    }
    bool has_surplus = false;
    for (const struct replica_set *set = followed->sets; set < followed->sets + followed->set_count;
         set++)
        has_surplus |= set->object && owner && owner->uid &&
                       set->object->controller_uid == owner->uid &&
                       set->pods > MIN(set->object->replicas, owner->replicas);
    return has_surplus;
}

// Only the pods that an unknown owner had show how many it wants, so it is followed until its
// successors have had their time. Returns when time alone changes that number.
static mono_t count_unknown_owner(struct members *members, struct followed_workload *followed,
                                  mono_t now)
{
    int64_t active = 0, terminating = 0;
    for (const struct stepped_pod *pod = members->pods; pod < members->pods + members->count;
         pod++) {
        const struct cached_pod *cached = pod->cached;
        const struct recorded_workload *recorded =
            pod->matters ? node_recorded_workload(cached->node->node, cached->pod) : NULL;
        if (recorded && !followed->history.had)
            followed->history.had = recorded->ready;
        active += pod->member.state == MEMBER_ACTIVE;
        terminating += pod->member.state == MEMBER_TERMINATING;
        if (pod->member.state != MEMBER_TERMINATING || !cached->due)
            continue;
        span_t grace = MIN(span_times(MAX(cached->pod->grace_seconds, 0), SECOND), FOLLOWED_FOR);
        members->followed_until = MAX(members->followed_until, cached->due->clock.left_at + grace +
                                                                   SUCCESSOR_CREATED_WITHIN);
    }
    followed->owner->replicas = unknown_owner_wants(&followed->history, active, terminating, now);
    members->followed_until = MAX(members->followed_until, followed->history.gives_up_at);
    return followed->history.gives_up_at ? followed->history.gives_up_at : NEVER;
}

// Takes in what has been read of the workload. Returns when time alone changes the view.
static mono_t fill_view(const struct engine *engine, struct members *members,
                        struct workload_view *view, mono_t now)
{
    struct followed_workload *followed = members->workload->followed;
    mono_t wake = NEVER, given_back_until = followed->given_back_until;
    followed->wants_services = false;
    for (struct stepped_pod *pod = members->pods; pod < members->pods + members->count; pod++) {
        struct candidate *candidate = pod->member.candidate;
        const struct pending_write *undoing = write_in_flight(pod->cached, false);
        bool active = pod->member.state == MEMBER_ACTIVE;
        pod->owner = owner_of(followed, pod->cached->pod);
        pod->candidate.had_deployment |= followed->had_deployment;
        if (pod->matters && (candidate->early || (candidate->due && candidate->replace_first)) &&
            workload_kinds[followed->kind].overlaps) {
            enum claim_access claims = claims_of(followed, pod->cached->pod);
            candidate->claims_unread = claims == CLAIM_UNREAD;
            candidate->exclusive_claim = claims == CLAIM_EXCLUSIVE;
        }
        if (pod->member.node_down && pod->member.state != MEMBER_GONE &&
            followed->kind == WORKLOAD_DEPLOYMENT)
            pod->pins_volume = claims_of(followed, pod->cached->pod) == CLAIM_EXCLUSIVE;
        followed->wants_services |= pod->matters && may_be_set_unready(candidate);
        if (undoing && undoing->kind == ACTION_GIVE_BACK)
            given_back_until = MAX(given_back_until, undoing->sent_at + GIVE_BACK_AWAITED_FOR);
        view->has_removal_in_doubt |= active && (pod->member.request == REQUEST_REMOVING ||
                                                 pod->member.request == REQUEST_DOUBTFUL);
        if (active && pod->writes.expires_at <= now && followed->list == LIST_NONE &&
            followed->deciding_since != NEVER)
            followed->list = LIST_WANTED;
    }
    members->has_surplus = followed->deciding_since != NEVER && count_sets(members, followed);
    members->followed_until = given_back_until;
    note_reads_done(engine, followed, now);
    if (!workload_kinds[followed->kind].resource && followed->complete)
        wake = count_unknown_owner(members, followed, now);
    view->complete = followed->complete;
    view->unreadable = followed->failures && (followed->recounts || !followed->complete);
    view->read_at = followed->read_at;
    view->room_expected_until = followed->namespace->room_expected_until;
    view->room_is_owed = followed->namespace->owed_room > followed->owed_room;
    view->room_is_claimed = followed->namespace->claims_room > followed->claims_room;
    view->over_quota_at = followed->over_quota_at;
    view->given_back_until = given_back_until;
    view->has_surplus = members->has_surplus;
    view->new_since = followed->new_since;
    return wake;
}

static struct workload_status step_pods_of(const struct members *members, const struct owner *owner,
                                           struct workload_view view, mono_t now)
{
    AUTO_FREE struct member **own = xcalloc(members->count, sizeof *own);
    for (size_t i = 0; i < members->count; i++) {
        if (members->pods[i].owner == owner)
            own[view.count++] = &members->pods[i].member;
    }
    view.members = own;
    view.owner = owner;
    return workload_step(&view, now);
}

mono_t step_members(struct engine *engine, struct members *members, mono_t now)
{
    const struct stepped_pod *end = members->pods + members->count, *deciding = members->pods;
    while (deciding < end && !deciding->matters)
        deciding++;
    struct followed_workload *followed =
        deciding < end ? follow(engine, deciding->cached, now) : members->workload->followed;
    struct workload_view view = {.given_back_until = LONG_AGO, .new_since = NEVER};
    if (!followed) {
        members->status = step_pods_of(members, NULL, view, now);
        return NEVER;
    }
    set_deciding(engine, followed, deciding < end, now);
    view.kind = followed->kind;
    mono_t wake = fill_view(engine, members, &view, now);
    // Pods that only bear the Deployment's name are stepped apart from its own.
    const struct owner *last = followed->owner;
    for (const struct stepped_pod *pod = members->pods; pod < end; pod++) {
        if (!pod->member.candidate || pod->owner == followed->owner || pod->owner == last)
            continue;
        mono_t changes_at = step_pods_of(members, last = pod->owner, view, now).changes_at;
        wake = MIN(wake, changes_at);
    }
    view.departures = followed->departures;
    members->status = step_pods_of(members, followed->owner, view, now);
    return MIN(wake, members->status.changes_at);
}
