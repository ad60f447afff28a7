#include "workload/step.h"

#include "model/kinds.h"
#include "workload/departures.h"
#include "workload/timing.h"

const char *const awaited_texts[] = {
    [AWAITS_READ] = "its workload to be read",
    [AWAITS_SURPLUS] = "its ReplicaSet to delete a pod that it has too many",
    [AWAITS_SURGE] = "room under maxSurge",
    [AWAITS_PATCH] = "the patch that changes its owner",
    [AWAITS_CREATION] = "its replacement to be created",
    [AWAITS_NODE] = "a node for its replacement",
    [AWAITS_START] = "its replacement to be available",
    [AWAITS_SIBLINGS] = "more of its workload's pods to be available",
};

const char standby_text[] =
    "a sibling has long been running without being Ready, as a standby does";

int64_t new_pods_pending(const struct new_pods *new_pods)
{
    return new_pods->missing + new_pods->unscheduled + new_pods->starting;
}

// What one step has counted.
struct scene {
    const struct workload_view *workload;
    struct counts counts;
    struct new_pods replacements; // of the detached pods
    bool has_replaced_pod; // whose Eviction only the limits hold up, which is no lack of progress
    mono_t now;
};

// One pod in it.
struct subject {
    const struct scene *scene;
    const struct member *member;
    const struct candidate *pod;
    bool has_floor;
    const char *overlap_obstacle;
    int64_t floor;
    int64_t others, lasting_others; // that are available
    bool spares_floor;              // it stands without this pod
    bool has_standby;
    bool on_dead_node; // its node is down, and is no longer taken to be blinking
    span_t patience;   // replaceFirst, where that applies
    mono_t waiting_since;
};

static span_t replace_first_of(const struct candidate *candidate)
{
    return workload_kinds[candidate->pod->workload].overlaps ? candidate->replace_first : 0;
}

// Until when a pod that seems to serve nobody keeps its floor, as it may serve again.
static mono_t blip_ends_at(const struct member *member, const struct candidate *pod)
{
    if (member->node_failed)
        return pod->failure_believed_at;
    if (member->ready)
        return LONG_AGO;
    // Kubernetes sets a node's pods unready, and the node reports them only after its return.
    mono_t returned_at = pod->node_failure.ended_at;
    bool unreported = returned_at != NEVER && member->ready_at <= returned_at;
    mono_t until = unreported ? returned_at + PODS_REPORTED_WITHIN : LONG_AGO;
    if (member->detached || (unreported && member->ready_at > pod->due_at))
        return MAX(until, member->ready_at + UNREADY_BLIP);
    // The watch of nodes can be behind that of pods. After this, a newer read of the node is due.
    bool was_waiting = pod->waiting_since < member->ready_at;
    return was_waiting ? MAX(until, member->ready_at + CHECKED_FOR) : until;
}

bool workload_matters(const struct candidate *candidate, mono_t now)
{
    const struct pod *pod = candidate->pod;
    if (!candidate->due)
        return candidate->early;
    if (candidate->due_to_failure || candidate->at_hard_end)
        return false;
    bool may_serve = pod->ready || now < time_add(candidate->node_failure.ended_at, UNREADY_BLIP);
    return replace_first_of(candidate)
               ? may_serve || candidate->refused || pod_is_detached(pod)
               : may_serve && pod_has_floor(pod, candidate->max_unavailable);
}

static bool quota_has_refused(const struct scene *scene)
{
    return scene->now < scene->workload->over_quota_at + QUOTA_REMEMBERED;
}

static int64_t floor_for(const struct subject *s)
{
    const struct scene *scene = s->scene;
    const struct owner *owner = scene->workload->owner;
    const struct candidate *pod = s->pod;
    // A pod that was to be replaced first keeps its floor when its Deployment is deleted around it.
    if (!pod->for_caller)
        return floor_of(owner, pod->max_unavailable,
                        !s->overlap_obstacle ||
                            (pod->had_deployment && owner->workload != pod->pod->workload));
    // Another tool can accept no danger, so it waits for no pod that needs this one to go first.
    if (s->has_standby && pod->max_unavailable.automatic)
        return 0;
    bool needs_room =
        (quota_has_refused(scene) && scene->now >= scene->workload->room_expected_until) ||
        (scene->replacements.kept_out && pod->needs_own_place);
    return floor_of(owner, pod->max_unavailable, !s->overlap_obstacle && !needs_room);
}

static struct subject subject_of(const struct scene *scene, const struct member *member)
{
    const struct owner *owner = scene->workload->owner;
    const struct counts *counts = &scene->counts;
    const struct candidate *pod = member->candidate;
    struct subject s = {scene,
                        member,
                        pod,
                        pod_has_floor(pod->pod, pod->max_unavailable),
                        .patience = replace_first_of(pod),
                        .waiting_since = member->detached ? pod->detached_at
                                                          : MIN(pod->waiting_since, scene->now)};
    s.on_dead_node = member->node_failed && scene->now >= pod->failure_believed_at;
    if (!owner)
        return s;
    s.overlap_obstacle = overlap_obstacle(pod->pod, owner, pod->exclusive_claim);
    // A caller's own wait does not count, or a slow replacement would pass for a standby.
    s.has_standby = has_standby(scene->workload, counts, member,
                                (pod->for_caller ? pod->due_at : scene->now) -
                                    MAX(STARTING_FOR, 2 * pod_start_up(pod->pod)));
    if (s.has_floor)
        s.floor = MIN(floor_for(&s), pod->accepted_floor);
    mono_t available_at = member_available_at(member, owner);
    bool counted = !member_is_leaving(member), available = available_at <= scene->now;
    // A blocked pod is judged again before its next try, so others' tries need not disturb it.
    int64_t undecided = pod->blocked ? counts->removing : 0;
    s.others = counts->available - (counted && available) + undecided;
    s.lasting_others = counts->lasting + undecided -
                       (counted && available && (member->detached || !member->temporary));
    // A pod that won't be available before its Eviction has landed may go, unless it is the last
    // that is Ready.
    s.spares_floor = s.others >= s.floor || s.on_dead_node ||
                     (available_at != NEVER && counts->ready + undecided > counted &&
                      available_at > scene->now + REQUEST_LANDS_WITHIN);
    return s;
}

// ---- The answers

static int64_t available_once_replaced(const struct subject *s)
{
    const struct scene *scene = s->scene;
    // Siblings that are out with its node may come back, and must not pass for its replacement.
    if (scene->workload->owner &&
        (s->member->node_failed || scene->now < blip_ends_at(s->member, s->pod)))
        return scene->workload->owner->replicas;
    // A detached pod whose replacement has come is counted beside it, so its own count is used.
    // That lacks a temporary pod, which lasts from when it is detached.
    int64_t recorded = scene->counts.recorded;
    return MIN(s->lasting_others + 1, recorded ? recorded + s->member->temporary : INT64_MAX);
}

static struct pod_step answer(const struct subject *s, enum pod_action action,
                              enum step_reason reason, const char *obstacle)
{
    const struct counts *counts = &s->scene->counts;
    const struct owner *owner = s->scene->workload->owner;
    bool waits = reason >= AWAITS_READ && !s->member->detached;
    return (struct pod_step){
        .action = action,
        .reason = reason,
        // A pod that is handed to a Deployment that has gone is collected as garbage.
        .needs = action == POD_DETACH ? NEEDS_OWNER : 0,
        .has_standby = s->has_standby,
        .replaces_first = s->patience && reason != BECAUSE_NOTHING,
        .failure = owner ? owner->failure : NULL,
        .obstacle = s->patience ? obstacle : NULL,
        .awaited = reason == AWAITS_SIBLINGS ? counts->absent
                   : reason >= AWAITS_SURGE  ? s->scene->replacements.worst
                                             : NULL,
        .until = NEVER,
        .waiting_since = waits ? s->waiting_since : NEVER,
        .floor = s->floor,
        .others = s->others,
        .available = available_once_replaced(s),
        .spare = s->has_floor && s->scene->workload->complete
                     ? spare_pods(counts->available, s->floor)
                     : INT32_MAX};
}

static bool time_is_up(const struct subject *s)
{
    return s->scene->now >= time_add(s->waiting_since, s->patience);
}

// The floor holds a pod as a budget does, until forceAfter ends.
static struct pod_step hold_by_floor(const struct subject *s, enum step_reason reason,
                                     const char *obstacle)
{
    mono_t force_at = s->pod->force_at;
    // What it waited for before it was detached takes no time from a replacement that may start.
    if (s->member->detached && reason != AWAITS_NODE && reason != AWAITS_CREATION)
        force_at =
            MAX(force_at, time_add(time_add(s->waiting_since, s->patience), s->pod->force_after));
    bool forced = s->scene->now >= force_at;
    struct pod_step step = answer(s, forced ? POD_RELEASE : POD_HOLD, reason, obstacle);
    step.by_floor = true;
    step.until = forced ? NEVER : force_at;
    return step;
}

// Without a floor, replaceFirst is a plain timer. With one, forceAfter begins when it ends.
static struct pod_step hold(const struct subject *s, enum step_reason reason)
{
    if (time_is_up(s))
        return s->has_floor && !s->on_dead_node ? hold_by_floor(s, reason, NULL)
                                                : answer(s, POD_RELEASE, reason, NULL);
    struct pod_step step = answer(s, POD_HOLD, reason, NULL);
    step.until = time_add(s->waiting_since, s->patience);
    return step;
}

static struct pod_step release_after(const struct subject *s, uint8_t needs,
                                     enum step_reason reason, const char *obstacle)
{
    struct pod_step step = answer(s, POD_RELEASE, reason, obstacle);
    step.needs = s->on_dead_node ? 0 : needs;
    return step;
}

// The pod goes with no replacement, if the floor allows.
static struct pod_step release_within_floor(const struct subject *s, enum step_reason reason,
                                            const char *obstacle)
{
    if (!s->spares_floor)
        return hold_by_floor(s, reason == BECAUSE_OBSTACLE ? AWAITS_SIBLINGS : reason, obstacle);
    if (s->has_floor && !s->on_dead_node && s->scene->workload->unreadable)
        return hold_by_floor(s, AWAITS_READ, obstacle);
    return release_after(s, s->has_floor ? NEEDS_PODS | NEEDS_OWNER : 0, reason, obstacle);
}

// Whether it may go ahead of a replacement that needs it gone. Without a floor, nothing says so.
static bool may_make_way(const struct subject *s)
{
    return s->on_dead_node || (s->has_floor && s->spares_floor);
}

static mono_t goes_back_at(const struct subject *s)
{
    const struct workload_view *workload = s->scene->workload;
    if (!s->member->detached)
        return LONG_AGO;
    if (!workload->owner || (!workload->complete && workload->owner->replicas))
        return NEVER;
    return may_go_back_at(&(struct give_back_input){s->member, s->pod->node_failure,
                                                    workload->owner->replicas,
                                                    s->scene->counts.owned, s->pod->set});
}

static bool may_go_back(const struct subject *s)
{
    return !s->pod->give_back_failed && goes_back_at(s) <= s->scene->now;
}

static struct pod_step and_give_back(struct pod_step step)
{
    step.give_back = true;
    return step;
}

#define OVER_QUOTA "a quota refuses its replacement"

// ---- A detached pod

static span_t overlap_of(const struct subject *s)
{
    mono_t first = MIN(s->scene->counts.first_detached_at, s->pod->detached_at);
    return s->member->detached ? MAX(s->pod->overlap, s->pod->detached_at - first) : 0;
}

// A sibling may have left for this pod's replacement, and then the sibling's is the one to wait
// for.
static int64_t pending_replacements(const struct subject *s)
{
    const struct scene *scene = s->scene;
    struct new_pods new_pods = count_new_pods(scene->workload, &scene->counts,
                                              s->pod->detached_at - overlap_of(s), scene->now);
    return new_pods_pending(&new_pods);
}

// Nothing says which new pod is whose, so pods are counted. That needs little memory, and holds
// through a restart and a rollout.
static bool is_replaced(const struct subject *s)
{
    const struct new_pods *new_pods = &s->scene->replacements;
    int64_t waiting = s->scene->counts.detached + member_is_leaving(s->member);
    if (s->lasting_others >= s->scene->workload->owner->replicas)
        return true;
    // An old pod that has recovered meanwhile is no replacement.
    return s->lasting_others >= s->pod->available && new_pods->newest &&
           new_pods->newest->created_at >= s->pod->detached_at &&
           (s->others >= s->floor || pending_replacements(s) < waiting);
}

static struct pod_step step_detached(const struct subject *s)
{
    const struct workload_view *workload = s->scene->workload;
    const struct new_pods *new_pods = &s->scene->replacements;
    int64_t waiting = s->scene->counts.detached + member_is_leaving(s->member);

    // 8. It goes once its replacement is available.
    if (is_replaced(s))
        return workload->unreadable && !s->on_dead_node
                   ? hold(s, AWAITS_READ)
                   : release_after(s, NEEDS_PODS, BECAUSE_REPLACED, NULL);

    // 9. It stays, however long, for a replacement that has a node and can become Ready.
    if (s->has_standby && may_make_way(s))
        return release_within_floor(s, BECAUSE_OBSTACLE, standby_text);
    enum step_reason reason = new_pods->starting >= waiting ? AWAITS_START
                              : new_pods->unscheduled       ? AWAITS_NODE
                                                            : AWAITS_CREATION;
    if ((!s->has_floor && !s->on_dead_node) || reason == AWAITS_START)
        return hold(s, reason);

    // 10. Waiting won't help a replacement that the workload's own rules keep out, or that needs
    // this pod's share of a quota. A ReplicaSet that has the pod back sees its end at once.
    if (new_pods->kept_out)
        return release_within_floor(s, AWAITS_NODE, "its own rules keep its replacement out");
    if (new_pods->missing && workload->owner->over_quota)
        return s->spares_floor && may_go_back(s) ? and_give_back(hold(s, reason))
                                                 : release_within_floor(s, reason, OVER_QUOTA);

    // 11. For any other lack of room, an autoscaler gets replaceFirst to add a node.
    if (!time_is_up(s))
        return hold(s, reason);
    if (new_pods->unscheduled || new_pods->missing)
        return release_within_floor(s, reason, NULL);

    // 12. No pod is on its way, as when a sibling has failed or a rollout took the replacement.
    return new_pods->newest && s->spares_floor ? release_within_floor(s, reason, NULL)
                                               : and_give_back(hold(s, reason));
}

// ---- An attached pod

static bool has_room_to_surge(const struct subject *s)
{
    return s->member->node_failed ||
           s->scene->counts.surge - s->member->detaching < s->scene->workload->owner->max_surge;
}

static struct pod_step detach(const struct subject *s)
{
    const struct scene *scene = s->scene;
    bool has_room = has_room_to_surge(s);
    // A pod's own Eviction holds up its replaced siblings, so their next try is no news.
    if (!has_room && scene->has_replaced_pod && !s->pod->stuck) {
        struct subject anew = *s;
        anew.waiting_since = scene->now;
        return hold(&anew, AWAITS_SURGE);
    }
    if (!has_room || (!s->has_floor && !s->pod->detach_failed && time_is_up(s)))
        return hold(s, AWAITS_SURGE);
    if (!s->pod->detach_failed)
        return answer(s, POD_DETACH, BECAUSE_NOTHING, NULL);
    // The patch is tried for as long as the pod stays.
    struct pod_step step =
        s->pod->lacks_right ? release_within_floor(s, BECAUSE_OBSTACLE, "evictd may not patch pods")
        : s->pod->detach_refused && (s->has_floor || s->on_dead_node)
            ? release_within_floor(s, AWAITS_PATCH, "admission refuses the patch that detaches it")
        : time_is_up(s) ? release_within_floor(s, AWAITS_PATCH, NULL)
                        : hold(s, AWAITS_PATCH);
    if (step.action == POD_HOLD && step.reason != AWAITS_READ) {
        step.action = POD_DETACH;
        step.needs = NEEDS_OWNER;
    }
    return step;
}

static struct pod_step step_attached(const struct subject *s)
{
    const struct candidate *pod = s->pod;

    // 13. A pod that can't be replaced first goes when the floor allows.
    if (s->overlap_obstacle || !s->patience)
        return release_within_floor(s, BECAUSE_OBSTACLE, s->overlap_obstacle);

    // 14. So does one whose replacement would only stand by, or needs its share of a quota or, if
    // its budget allows, of a hard spread.
    bool may_go = may_make_way(s);
    if (may_go && (s->has_standby || quota_has_refused(s->scene)))
        return release_within_floor(s, BECAUSE_OBSTACLE,
                                    s->has_standby ? standby_text : OVER_QUOTA);
    if (may_go && pod->has_room_in_domain && s->others && !pod->refused)
        return release_within_floor(s, BECAUSE_OBSTACLE,
                                    "its hard spread would put its replacement elsewhere");

    // 15. Any other is detached, as maxSurge allows.
    return detach(s);
}

// ---- Any pod

static bool is_known(const struct subject *s)
{
    return s->scene->workload->owner && s->scene->workload->complete &&
           (s->member->detached || !s->pod->claims_unread);
}

// Its Eviction is tried on while it waits for room under maxSurge.
static struct pod_step step_unready(const struct subject *s)
{
    bool may_detach = s->pod->refused && s->patience && !s->pod->pod->detachment &&
                      !s->member->detached && is_known(s) && !s->overlap_obstacle &&
                      !s->scene->workload->has_surplus && s->scene->workload->owner->replicas &&
                      s->scene->now < s->pod->force_at;
    struct pod_step step = may_detach ? detach(s) : (struct pod_step){0};
    step.until = MIN(step.until, s->pod->force_at);
    if (step.action == POD_DETACH && !step.by_floor)
        return step;
    step = answer(s, POD_RELEASE, step.reason == AWAITS_SURGE ? AWAITS_SURGE : BECAUSE_OBSTACLE,
                  "it is not Ready");
    // Patches that fail for all of replaceFirst give way to one more Eviction.
    if (may_detach && s->pod->detach_failed && !s->pod->blocked)
        step.waiting_since = s->waiting_since;
    return step;
}

// Its Deployment has been scaled down, deleted or orphaned.
static bool is_unwanted(const struct subject *s)
{
    const struct owner *owner = s->scene->workload->owner;
    return s->member->detached && owner &&
           (owner->workload != WORKLOAD_DEPLOYMENT || owner->replicas < MAX(s->pod->replicas, 1));
}

static struct pod_step wait_until(const struct subject *s, enum step_reason reason, mono_t until)
{
    struct pod_step step = answer(s, POD_HOLD, reason, NULL);
    step.until = until;
    step.waiting_since = s->pod->waiting_since;
    return step;
}

static struct pod_step step_due(const struct subject *s)
{
    const struct workload_view *workload = s->scene->workload;
    const struct member *member = s->member;
    mono_t now = s->scene->now;

    // 1. A pod whose replacement is no longer wanted goes back, and its owner decides.
    if (is_unwanted(s) && may_go_back(s) && !s->pod->at_hard_end)
        return wait_until(s, AWAITS_PATCH, NEVER);

    // 2. Nothing else holds a pod past its deadline for a failed node, or at the hard end of
    // emptyWithin.
    if (s->pod->due_to_failure)
        return member->detached && s->pod->early
                   ? answer(s, POD_RELEASE, BECAUSE_NOTHING, NULL)
                   : answer(s, POD_RELEASE, BECAUSE_OBSTACLE, "its node has failed");
    if (s->pod->at_hard_end)
        return answer(s, POD_RELEASE, BECAUSE_HARD_END, "emptyWithin leaves no more time");

    // 3. A ReplicaSet that gets a pod back deletes one, and must not count on one that is evicted.
    if (now < workload->given_back_until && (workload->has_surplus || !workload->complete))
        return wait_until(s, AWAITS_SURPLUS, workload->given_back_until);

    // 4. Without a floor and replaceFirst, a due pod goes.
    if ((!s->has_floor || s->on_dead_node) && !s->patience)
        return answer(s, POD_RELEASE, BECAUSE_NOTHING, NULL);

    // 5. So does one that is not Ready, unless that is its node's doing or only a blip. If its
    // budget refuses, it is replaced first after all.
    mono_t blip_end = blip_ends_at(member, s->pod);
    if (!member->ready && !member->node_failed && now >= blip_end)
        return step_unready(s);

    // 6. Not knowing is no reason to evict. 7. Nor is a count that a ReplicaSet is about to lower.
    struct pod_step step =
        !is_known(s) ? hold(s, AWAITS_READ)
        : !workload->owner->replicas
            ? answer(s, POD_RELEASE, BECAUSE_OBSTACLE, "its owner is gone, or wants no pods")
        : workload->has_surplus   ? hold(s, AWAITS_SURPLUS)
        : member->detached        ? step_detached(s)
        : s->pod->pod->detachment ? hold(s, AWAITS_PATCH)
                                  : step_attached(s);
    if (now < blip_end)
        step.until = MIN(step.until, blip_end);
    return step;
}

// 16. Before its deadline, replaceAfter detaches a pod, Ready or not. Nothing releases it.
static struct pod_step step_early(const struct subject *s)
{
    const struct workload_view *workload = s->scene->workload;
    struct pod_step step = answer(s, POD_LEAVE, BECAUSE_NOTHING, NULL);
    if (s->member->detached || s->pod->pod->detachment || !is_known(s))
        return step;
    step.obstacle = s->pod->lacks_right ? "evictd may not patch pods" : s->overlap_obstacle;
    if (s->scene->now < workload->given_back_until)
        step.until = workload->given_back_until;
    else if (!step.obstacle && workload->owner->replicas && !workload->has_surplus &&
             has_room_to_surge(s))
        step = answer(s, POD_DETACH, BECAUSE_NOTHING, NULL);
    step.spare = spare_pods(workload->owner->replicas, 1);
    return step;
}

static struct pod_step step_pod(const struct scene *scene, const struct member *member)
{
    struct subject s = subject_of(scene, member);
    const struct candidate *pod = member->candidate;
    const struct owner *owner = scene->workload->owner;
    struct pod_step step = pod->due     ? step_due(&s)
                           : pod->early ? step_early(&s)
                                        : answer(&s, POD_LEAVE, BECAUSE_NOTHING, NULL);

    step.overlap = overlap_of(&s);

    // 17. A pod that has no more cause goes back once that costs its workload nothing, and one that
    // is back loses its record. Neither happens beside its own Eviction.
    step.give_back |= !(pod->due || pod->early) || !member->detached || is_unwanted(&s);
    step.give_back &=
        (pod->pod->detachment || member->detached) && (step.action != POD_RELEASE || pod->blocked);
    mono_t back_at = step.give_back ? goes_back_at(&s) : LONG_AGO;
    if (back_at > scene->now) {
        step.give_back = false;
        step.until = MIN(step.until, back_at);
    }
    step.redundant = step.give_back && member->detached && scene->counts.owned >= owner->replicas;

    // 18. Its ReplicaSet would count a pod whose Eviction is on its way, and delete another. That
    // wait has a limit, which runs on while the workload is read.
    step.kept_back_since = member->detached && !is_known(&s) ? pod->kept_back_since : NEVER;
    if (step.give_back && member->detached && scene->workload->has_removal_in_doubt &&
        owner->replicas) {
        step.kept_back_since = MIN(pod->kept_back_since, scene->now);
        step.give_back = scene->now >= step.kept_back_since + REQUEST_LANDS_WITHIN;
        if (!step.give_back)
            step.until = MIN(step.until, step.kept_back_since + REQUEST_LANDS_WITHIN);
    }
    return step;
}

// A pod that serves nobody and has been replaced takes no room under maxSurge. Its budget may need
// the others to be replaced too.
static void note_replaced_pods(struct scene *scene)
{
    const struct workload_view *workload = scene->workload;
    for (size_t i = 0; workload->owner && workload->complete && i < workload->count; i++) {
        const struct member *member = workload->members[i];
        if (member->state != MEMBER_ACTIVE || !member->detached || !member->candidate ||
            member->node_failed || member->request == REQUEST_REMOVED)
            continue;
        struct subject s = subject_of(scene, member);
        if (!is_replaced(&s))
            continue;
        scene->counts.surge -= !member->ready && member->candidate->refused;
        scene->has_replaced_pod |= member->candidate->due && !member->candidate->stuck;
    }
}

struct workload_status workload_step(const struct workload_view *workload, mono_t now)
{
    struct scene scene = {workload, count_members(workload, now), .now = now};
    scene.replacements =
        count_new_pods(workload, &scene.counts, scene.counts.first_detached_at, now);
    note_replaced_pods(&scene);
    for (size_t i = 0; i < workload->count; i++) {
        struct member *member = workload->members[i];
        if (member->candidate)
            member->candidate->step = step_pod(&scene, member);
    }
    match_departures(workload, &scene.counts);
    struct new_pods new_pods = count_new_pods(workload, &scene.counts, workload->new_since, now);
    // A pod that was not available before any left is not waited for.
    bool recovered =
        workload->owner && workload->complete &&
        (scene.counts.staying >= workload->owner->replicas || !new_pods_pending(&new_pods));
    return (struct workload_status){
        scene.counts.available,       scene.counts.staying,   new_pods, recovered,
        scene.counts.available_since, scene.counts.changes_at};
}
