#include "workload/standing.h"

#include "model/kinds.h"
#include "workload/timing.h"

span_t replace_first_of(const struct candidate *candidate)
{
    return workload_kinds[candidate->pod->workload].overlaps ? candidate->replace_first : 0;
}

mono_t blip_ends_at(const struct member *member, const struct candidate *pod)
{
    if (member->node_down)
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
    bool was_waiting = pod->step.waits.waiting_since < member->ready_at;
    return was_waiting ? MAX(until, member->ready_at + CHECKED_FOR) : until;
}

bool quota_has_refused(const struct scene *scene)
{
    return scene->now < scene->workload->over_quota_at + QUOTA_REMEMBERED;
}

static int64_t floor_for(const struct standing *s)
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

struct standing standing_of(const struct scene *scene, const struct member *member)
{
    const struct owner *owner = scene->workload->owner;
    const struct counts *counts = &scene->counts;
    const struct candidate *pod = member->candidate;
    struct standing s = {scene,
                         member,
                         pod,
                         pod_has_floor(pod->pod, pod->max_unavailable),
                         .patience = replace_first_of(pod),
                         .waiting_since = member->detached
                                              ? pod->detached_at
                                              : MIN(pod->step.waits.waiting_since, scene->now)};
    s.replacing_since = member->detached ? MIN(MIN(counts->first_detached_at, pod->detached_at),
                                               pod->step.waits.replacing_since)
                                         : NEVER;
    s.on_dead_node = member->node_down && scene->now >= pod->failure_believed_at;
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
    // A pod that awaits a retry is stepped again before it, so others' tries need not disturb it.
    int64_t undecided = pod->awaits_retry ? counts->removing : 0;
    s.others = counts->available - (counted && available) + undecided;
    s.lasting_others =
        counts->lasting + undecided -
        (counted && available && (member->detached || !member->landed_on_tainted_node));
    // A pod that won't be available before its Eviction has landed may go, unless it is the last
    // that is Ready.
    s.spares_floor = s.others >= s.floor || s.on_dead_node ||
                     (available_at != NEVER && counts->ready + undecided > counted &&
                      available_at > scene->now + REQUEST_LANDS_WITHIN);
    return s;
}

bool is_known(const struct standing *s)
{
    return s->scene->workload->owner && s->scene->workload->complete &&
           (s->member->detached || !s->pod->claims_unread);
}

bool is_no_longer_wanted(const struct standing *s)
{
    const struct owner *owner = s->scene->workload->owner;
    return s->member->detached && owner &&
           (owner->workload != WORKLOAD_DEPLOYMENT || owner->replicas < MAX(s->pod->replicas, 1));
}

// A sibling may have left for this pod's replacement, and then the sibling's is the one to wait
// for.
static int64_t pending_replacements(const struct standing *s)
{
    const struct scene *scene = s->scene;
    struct new_pods new_pods =
        s->replacing_since == scene->counts.first_detached_at
            ? scene->replacements
            : count_new_pods(scene->workload, &scene->counts, s->replacing_since, scene->now);
    return new_pods_pending(&new_pods);
}

// Nothing says which new pod is whose, so pods are counted. That needs little memory, and holds
// through a restart and a rollout.
bool is_replaced(const struct standing *s)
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

bool time_is_up(const struct standing *s)
{
    return s->scene->now >= time_add(s->waiting_since, s->patience);
}

bool has_room_to_surge(const struct standing *s)
{
    // A pod that waits for its wave on one node must not hold up the drain of another.
    const struct counts *counts = &s->scene->counts;
    int64_t surge = counts->surge - (s->pod->awaits_wave ? 0 : counts->surge_ahead);
    return s->member->node_down ||
           surge - s->member->detaching < s->scene->workload->owner->max_surge;
}

bool may_make_way(const struct standing *s)
{
    return s->on_dead_node || (s->has_floor && s->spares_floor);
}

mono_t goes_back_at(const struct standing *s)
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

bool may_go_back(const struct standing *s)
{
    return !s->pod->give_back_failed && goes_back_at(s) <= s->scene->now;
}

// A pod that serves nobody and has been replaced takes no room under maxSurge. Its budget may need
// the others to be replaced too.
static void note_replaced_pods(struct scene *scene)
{
    const struct workload_view *workload = scene->workload;
    for (size_t i = 0; workload->owner && workload->complete && i < workload->count; i++) {
        const struct member *member = workload->members[i];
        if (member->state != MEMBER_ACTIVE || !member->detached || !member->candidate ||
            member->node_down || member->request == REQUEST_REMOVED)
            continue;
        struct standing s = standing_of(scene, member);
        bool replaced = is_replaced(&s);
        // Its record may count siblings that were expected back, and must not keep them waiting.
        bool has_successor =
            replaced || (scene->replacements.newest && !new_pods_pending(&scene->replacements));
        scene->counts.surge -= has_successor && !member->ready && member->candidate->budget_refused;
        scene->has_replaced_pod |=
            replaced && member->candidate->due && !member->candidate->last_try_failed;
    }
}

struct scene scene_of(const struct workload_view *workload, mono_t now)
{
    struct scene scene = {workload, count_members(workload, now), .now = now};
    scene.replacements =
        count_new_pods(workload, &scene.counts, scene.counts.first_detached_at, now);
    note_replaced_pods(&scene);
    return scene;
}

// ---- The answers

static int64_t available_once_replaced(const struct standing *s)
{
    const struct scene *scene = s->scene;
    // Siblings that are out with its node may come back, and must not pass for its replacement.
    if (scene->workload->owner &&
        (s->member->node_down || scene->now < blip_ends_at(s->member, s->pod)))
        return scene->workload->owner->replicas;
    // A detached pod whose replacement has come is counted beside it, so its own count is used.
    // That count lacks a pod that landed on a tainted node, which counts only once it is detached.
    int64_t recorded = scene->counts.recorded;
    return MIN(s->lasting_others + 1,
               recorded ? recorded + s->member->landed_on_tainted_node : INT64_MAX);
}

struct pod_step make_step(const struct standing *s, enum pod_action action, enum step_reason reason,
                          const char *obstacle)
{
    const struct counts *counts = &s->scene->counts;
    const struct owner *owner = s->scene->workload->owner;
    bool waits = reason >= AWAITS_READ && !s->member->detached;
    return (struct pod_step){
        .action = action,
        .reason = reason,
        .margin = INT32_MAX,
        .has_standby = s->has_standby,
        .replaces_first = s->patience && reason != BECAUSE_NOTHING,
        .failure = owner ? owner->failure : NULL,
        .obstacle = s->patience ? obstacle : NULL,
        .awaited = reason == AWAITS_SIBLINGS ? counts->absent
                   : reason >= AWAITS_SURGE  ? s->scene->replacements.worst
                                             : NULL,
        .until = NEVER,
        .waits = {waits ? s->waiting_since : NEVER, NEVER, s->replacing_since, NEVER},
        .floor = s->floor,
        .others = s->others,
        .available = available_once_replaced(s),
        .spare = s->has_floor && s->scene->workload->complete
                     ? spare_pods(counts->available, s->floor)
                     : INT32_MAX};
}

// The floor keeps a pod as a budget does, until forceAfter ends.
static struct pod_step keep_for_floor(const struct standing *s, enum step_reason reason,
                                      const char *obstacle)
{
    mono_t force_at = s->pod->force_at;
    // What it waited for before it was detached takes no time from a replacement that may start.
    if (s->member->detached && reason != AWAITS_NODE && reason != AWAITS_CREATION)
        force_at =
            MAX(force_at, time_add(time_add(s->waiting_since, s->patience), s->pod->force_after));
    bool forced = s->scene->now >= force_at;
    struct pod_step step = make_step(s, forced ? POD_RELEASE : POD_WAIT, reason, obstacle);
    step.by_floor = true;
    step.until = forced ? NEVER : force_at;
    return step;
}

// Without a floor, replaceFirst is a plain timer. With one, forceAfter begins when it ends.
struct pod_step keep_for(const struct standing *s, enum step_reason reason)
{
    if (time_is_up(s))
        return s->has_floor && !s->on_dead_node ? keep_for_floor(s, reason, NULL)
                                                : make_step(s, POD_RELEASE, reason, NULL);
    struct pod_step step = make_step(s, POD_WAIT, reason, NULL);
    step.until = time_add(s->waiting_since, s->patience);
    return step;
}

struct pod_step keep_until(const struct standing *s, enum step_reason reason, mono_t until)
{
    struct pod_step step = make_step(s, POD_WAIT, reason, NULL);
    step.until = until;
    step.waits.waiting_since = s->pod->step.waits.waiting_since;
    return step;
}

static struct pod_step release_after(const struct standing *s, uint8_t needs, int64_t margin,
                                     enum step_reason reason, const char *obstacle)
{
    struct pod_step step = make_step(s, POD_RELEASE, reason, obstacle);
    if (needs && !s->on_dead_node) {
        step.needs = needs;
        step.margin = (int32_t)MAX(margin, 0);
    }
    return step;
}

struct pod_step release_as_replaced(const struct standing *s)
{
    if (s->scene->workload->unreadable && !s->on_dead_node)
        return keep_for(s, AWAITS_READ);
    int64_t margin = MAX(s->lasting_others - s->scene->workload->owner->replicas,
                         MIN(s->lasting_others - s->pod->available, s->others - s->floor));
    struct pod_step step = release_after(s, NEEDS_PODS, margin, BECAUSE_REPLACED, NULL);
    // It needs no room, so it goes after the pods that do. Its Eviction lets the next sibling be
    // detached, so the workloads that have the most rounds of maxSurge ahead of them go first.
    const struct counts *counts = &s->scene->counts;
    int64_t surge = MAX(s->scene->workload->owner->max_surge, 1);
    int64_t rounds = (MAX(counts->owned - counts->staying, 0) + surge - 1) / surge;
    if (step.spare != INT32_MAX)
        step.spare = (int32_t)(INT32_MAX - 1 - MIN(rounds, INT16_MAX));
    return step;
}

struct pod_step release_within_floor(const struct standing *s, enum step_reason reason,
                                     const char *obstacle)
{
    if (!s->spares_floor)
        return keep_for_floor(s, reason == BECAUSE_OBSTACLE ? AWAITS_SIBLINGS : reason, obstacle);
    if (s->has_floor && !s->on_dead_node && s->scene->workload->unreadable)
        return keep_for_floor(s, AWAITS_READ, obstacle);
    // Under a full quota, another's replacement would take the room that this pod's own needs.
    mono_t now = s->scene->now;
    if (s->scene->workload->room_is_claimed && !s->others && s->member->ready &&
        !s->member->node_down && !s->member->detached &&
        now < s->pod->due_at + CLAIMS_SETTLED_WITHIN)
        return keep_until(s, AWAITS_CLAIMS, now + ROOM_CHECKED_EVERY);
    return release_after(s, s->has_floor ? NEEDS_PODS | NEEDS_OWNER : 0, s->others - s->floor,
                         reason, obstacle);
}
