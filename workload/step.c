// The rules read from the top down. The first that fits a pod gives its answer. A pod that they
// release goes on to the rules of unready.c.
#include "workload/step.h"

#include "workload/departures.h"
#include "workload/standing.h"
#include "workload/timing.h"
#include "workload/unready.h"

const char *const awaited_texts[] = {
    [AWAITS_READ] = "its workload to be read",
    [AWAITS_SURPLUS] = "its ReplicaSet to delete a pod that it has too many",
    [AWAITS_SURGE] = "room under maxSurge",
    [AWAITS_PATCH] = "the patch that changes its owner",
    [AWAITS_CREATION] = "its replacement to be created",
    [AWAITS_NODE] = "a node for its replacement",
    [AWAITS_START] = "its replacement to be available",
    [AWAITS_SIBLINGS] = "more of its workload's pods to be available",
    [AWAITS_ADOPTION] = "an owner to adopt it, as it has just lost its own",
    [AWAITS_CLAIMS] = "the replacements in its namespace to be created, as they may need its quota",
    [AWAITS_WAVE] = "the pods of a lower wave to leave its node",
    [AWAITS_ROUTES] = "its Services to stop sending it requests",
    [AWAITS_BUDGET] = "its disruption budget to count a pod that has been set unready",
    [AWAITS_KUBELET] = "its kubelet to report it Ready again, as its node was silent",
};

const char standby_text[] =
    "a sibling has long been running without being Ready, as a standby does";

#define OVER_QUOTA "a quota refuses its replacement"

static struct pod_step step_serving(const struct standing *s);
static struct pod_step step_detached(const struct standing *s);
static struct pod_step step_attached(const struct standing *s);
static struct pod_step step_unready(const struct standing *s);
static struct pod_step detach(const struct standing *s);

static struct pod_step and_give_back(struct pod_step step)
{
    step.give_back = true;
    return step;
}

static struct pod_step step_due(const struct standing *s)
{
    const struct workload_view *workload = s->scene->workload;
    const struct member *member = s->member;
    mono_t now = s->scene->now;

    // 1. A pod whose replacement is no longer wanted goes back, and its owner decides.
    if (is_no_longer_wanted(s) && may_go_back(s) && !s->pod->at_hard_end)
        return keep_until(s, AWAITS_PATCH, NEVER);

    // 2. Nothing else keeps a pod past its deadline for a failed node, or at the hard end of
    // emptyWithin.
    if (s->pod->due_to_failure)
        return member->detached && s->pod->early
                   ? make_step(s, POD_RELEASE, BECAUSE_NOTHING, NULL)
                   : make_step(s, POD_RELEASE, BECAUSE_OBSTACLE, "its node has failed");
    if (s->pod->at_hard_end)
        return make_step(s, POD_RELEASE, BECAUSE_HARD_END, "emptyWithin leaves no more time");

    // 3. A ReplicaSet that gets a pod back deletes one, and must not count on one that is evicted.
    if (now < workload->given_back_until && (workload->has_surplus || !workload->complete))
        return keep_until(s, AWAITS_SURPLUS, workload->given_back_until);

    // 4. Without a floor and replaceFirst, a due pod goes. One that has just lost its owner, and
    // its floor with it, first waits to be adopted.
    mono_t adopted_by = MIN(s->pod->orphaned_at + ADOPTED_WITHIN, s->pod->force_at);
    if (s->pod->orphaned_at && now < adopted_by && member->ready) {
        struct pod_step step = keep_until(s, AWAITS_ADOPTION, adopted_by);
        step.by_floor = true;
        return step;
    }
    if ((!s->has_floor || s->on_dead_node) && !s->patience)
        return make_step(s, POD_RELEASE, BECAUSE_NOTHING, NULL);

    // 5. So does one that is not Ready, unless that is its node's doing or only a blip. If its
    // budget refuses, it is replaced first after all.
    mono_t blip_end = blip_ends_at(member, s->pod);
    if (!member->ready && !member->node_down && now >= blip_end)
        return step_unready(s);

    struct pod_step step = step_serving(s);
    if (now < blip_end)
        step.until = MIN(step.until, blip_end);
    return step;
}

static struct pod_step step_serving(const struct standing *s)
{
    const struct workload_view *workload = s->scene->workload;

    // 6. Not knowing is no reason to evict.
    if (!is_known(s))
        return keep_for(s, AWAITS_READ);
    if (!workload->owner->replicas)
        return make_step(s, POD_RELEASE, BECAUSE_OBSTACLE, "its owner is gone, or wants no pods");

    // 7. Nor is a count that a ReplicaSet is about to lower.
    if (workload->has_surplus)
        return keep_for(s, AWAITS_SURPLUS);
    if (s->member->detached)
        return step_detached(s);
    return s->pod->pod->detachment ? keep_for(s, AWAITS_PATCH) : step_attached(s);
}

static struct pod_step step_detached(const struct standing *s)
{
    const struct workload_view *workload = s->scene->workload;
    const struct new_pods *new_pods = &s->scene->replacements;
    int64_t waiting = s->scene->counts.detached + member_is_leaving(s->member);

    // 8. It goes once its replacement is available.
    if (is_replaced(s))
        return release_as_replaced(s);

    // 9. It stays, however long, for a replacement that has a node and can become Ready.
    if (s->has_standby && may_make_way(s))
        return release_within_floor(s, BECAUSE_OBSTACLE, standby_text);
    enum step_reason reason = new_pods->starting >= waiting ? AWAITS_START
                              : new_pods->unscheduled       ? AWAITS_NODE
                                                            : AWAITS_CREATION;
    if ((!s->has_floor && !s->on_dead_node) || reason == AWAITS_START)
        return keep_for(s, reason);

    // 10. Waiting won't help a replacement that the workload's own rules keep out, or that needs
    // this pod's share of a quota. A ReplicaSet that has the pod back sees its end at once.
    if (new_pods->kept_out)
        return release_within_floor(s, AWAITS_NODE, "its own rules keep its replacement out");
    if (new_pods->missing && workload->owner->over_quota)
        return (s->spares_floor || workload->room_is_owed) && may_go_back(s)
                   ? and_give_back(keep_for(s, reason))
                   : release_within_floor(s, reason, OVER_QUOTA);

    // 11. For any other lack of room, an autoscaler gets replaceFirst to add a node.
    if (!time_is_up(s))
        return keep_for(s, reason);
    if (new_pods->unscheduled || new_pods->missing)
        return release_within_floor(s, reason, NULL);

    // 12. No pod is on its way, as when a sibling has failed or a rollout took the replacement.
    return new_pods->newest && s->spares_floor ? release_within_floor(s, reason, NULL)
                                               : and_give_back(keep_for(s, reason));
}

static struct pod_step step_attached(const struct standing *s)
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
    if (may_go && pod->has_room_in_domain && s->others && !pod->budget_refused) {
        struct pod_step step = release_within_floor(
            s, BECAUSE_OBSTACLE, "its hard spread would put its replacement elsewhere");
        step.needs |= NEEDS_OPEN_DOMAIN;
        return step;
    }

    // 15. Any other is detached, as maxSurge allows. But the room in a full quota goes first to a
    // workload that is down.
    if (s->scene->workload->room_is_owed && quota_has_refused(s->scene)) {
        struct pod_step step = keep_for(s, AWAITS_CREATION);
        step.until = MIN(step.until, s->scene->now + ROOM_CHECKED_EVERY);
        return step;
    }
    return detach(s);
}

static struct pod_step detach(const struct standing *s)
{
    const struct scene *scene = s->scene;
    bool has_room = has_room_to_surge(s);
    // Restart replaceFirst while a replaced sibling awaits its Eviction, which will make room.
    if (!has_room && scene->has_replaced_pod && !s->pod->last_try_failed) {
        struct standing anew = *s;
        anew.waiting_since = scene->now;
        return keep_for(&anew, AWAITS_SURGE);
    }
    if (!has_room || (!s->has_floor && !s->pod->detach_failed && time_is_up(s)))
        return keep_for(s, AWAITS_SURGE);
    if (!s->pod->detach_failed)
        return make_step(s, POD_DETACH, BECAUSE_NOTHING, NULL);
    // The patch is tried for as long as the pod stays.
    struct pod_step step =
        s->pod->lacks_right ? release_within_floor(s, BECAUSE_OBSTACLE, "evictd may not patch pods")
        : s->pod->detach_refused && (s->has_floor || s->on_dead_node)
            ? release_within_floor(s, AWAITS_PATCH, "admission refuses the patch that detaches it")
        : time_is_up(s) ? release_within_floor(s, AWAITS_PATCH, NULL)
                        : keep_for(s, AWAITS_PATCH);
    if (step.action == POD_WAIT && step.reason != AWAITS_READ)
        step.action = POD_DETACH;
    return step;
}

// For rule 5. The pod's Eviction is tried again and again while it waits for room under maxSurge.
static struct pod_step step_unready(const struct standing *s)
{
    bool may_detach = s->pod->budget_refused && s->patience && !s->pod->pod->detachment &&
                      !s->member->detached && is_known(s) && !s->overlap_obstacle &&
                      !s->scene->workload->has_surplus && s->scene->workload->owner->replicas &&
                      s->scene->now < s->pod->force_at;
    struct pod_step step = may_detach ? detach(s) : (struct pod_step){0};
    step.until = MIN(step.until, s->pod->force_at);
    if (step.action == POD_DETACH && !step.by_floor)
        return step;
    step = make_step(s, POD_RELEASE, step.reason == AWAITS_SURGE ? AWAITS_SURGE : BECAUSE_OBSTACLE,
                     "it is not Ready");
    // Patches that fail for all of replaceFirst give way to one more Eviction.
    if (may_detach && s->pod->detach_failed && !s->pod->awaits_retry)
        step.waits.waiting_since = s->waiting_since;
    return step;
}

// 16. Before its deadline, replaceAfter detaches a pod, Ready or not. Nothing releases it.
static struct pod_step step_early(const struct standing *s)
{
    const struct workload_view *workload = s->scene->workload;
    struct pod_step step = make_step(s, POD_LEAVE, BECAUSE_NOTHING, NULL);
    if (s->member->detached || s->pod->pod->detachment || !is_known(s))
        return step;
    step.obstacle = s->pod->lacks_right ? "evictd may not patch pods" : s->overlap_obstacle;
    if (s->scene->now < workload->given_back_until)
        step.until = workload->given_back_until;
    else if (!step.obstacle && workload->owner->replicas && !workload->has_surplus &&
             has_room_to_surge(s))
        step = make_step(s, POD_DETACH, BECAUSE_NOTHING, NULL);
    step.spare = spare_pods(workload->owner->replicas, 1);
    return step;
}

static struct pod_step step_pod(const struct scene *scene, const struct member *member)
{
    struct standing s = standing_of(scene, member);
    const struct candidate *pod = member->candidate;
    const struct owner *owner = scene->workload->owner;
    struct pod_step step = pod->due     ? before_eviction(&s, step_due(&s))
                           : pod->early ? step_early(&s)
                                        : make_step(&s, POD_LEAVE, BECAUSE_NOTHING, NULL);

    // 17. A pod that has no more cause goes back once that costs its workload nothing, and one that
    // is back loses its record. Neither happens beside its own Eviction.
    step.give_back |= !(pod->due || pod->early) || !member->detached || is_no_longer_wanted(&s);
    step.give_back &= (pod->pod->detachment || member->detached) &&
                      (step.action < POD_SET_UNREADY || pod->awaits_retry);
    mono_t back_at = step.give_back ? goes_back_at(&s) : LONG_AGO;
    if (back_at > scene->now) {
        step.give_back = false;
        step.until = MIN(step.until, back_at);
    }
    step.redundant = step.give_back && member->detached && scene->counts.owned >= owner->replicas;

    step = before_staying(&s, step);

    // 18. Its ReplicaSet would count a pod whose Eviction is on its way, and delete another. That
    // wait has a limit, which runs on while the workload is read, and between two Evictions.
    bool still_waits =
        !is_known(&s) || (step.give_back && scene->workload->given_back_until <= scene->now);
    step.waits.kept_back_since =
        member->detached && still_waits ? pod->step.waits.kept_back_since : NEVER;
    if (step.give_back && member->detached && scene->workload->has_removal_in_doubt &&
        owner->replicas) {
        step.waits.kept_back_since = MIN(pod->step.waits.kept_back_since, scene->now);
        step.give_back = scene->now >= step.waits.kept_back_since + REQUEST_LANDS_WITHIN;
        if (!step.give_back)
            step.until = MIN(step.until, step.waits.kept_back_since + REQUEST_LANDS_WITHIN);
    }

    // 19. A pod that is handed to a Deployment that has gone is collected as garbage, so the
    // Deployment must have been read lately.
    if (step.action == POD_DETACH) {
        step.needs = NEEDS_OWNER;
        if (!member->node_down)
            step.margin =
                (int32_t)MIN(MAX(owner->max_surge - scene->counts.surge - 1, 0), INT32_MAX);
    }
    if (step.give_back && member->detached && !step.redundant)
        step.margin = (int32_t)MIN(step.margin, pod->set.wanted - pod->set.ready - 1);
    return step;
}

bool workload_matters(const struct candidate *candidate, mono_t now)
{
    const struct pod *pod = candidate->pod;
    if (pod_is_detached(pod) || candidate->on_suspect_node || candidate->unready_on_suspicion)
        return true;
    if (!candidate->due)
        return candidate->early;
    if (candidate->due_to_failure || candidate->at_hard_end)
        return false;
    if (candidate->unready_for && pod->ready)
        return true;
    bool may_serve = pod->ready || candidate->step.waits.waiting_since != NEVER ||
                     now < time_add(candidate->node_failure.ended_at, UNREADY_BLIP);
    return replace_first_of(candidate)
               ? may_serve || candidate->budget_refused
               : may_serve && pod_has_floor(pod, candidate->max_unavailable);
}

struct workload_status workload_step(const struct workload_view *workload, mono_t now)
{
    struct scene scene = scene_of(workload, now);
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
