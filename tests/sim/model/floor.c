// Each removal is judged when it takes effect. Its sender may count on the pods that a fresh list
// and the events since showed as available, but never on one that an evictd has removed since.
#include "tests/sim/model/model.h"

bool may_overlap(void)
{
    const struct true_workload *web = &cluster.web;
    return web->owner == WEB && !web->recreates && web->max_surge &&
           !(web->has_claim && web->claim_is_exclusive);
}

int floor_under(const struct true_policy *policy, int taint, int replicas)
{
    int setting = taint == DRAIN && cluster.own_drain ? AUTOMATIC : policy->max_unavailable;
    if (setting != AUTOMATIC)
        return setting ? MAX(replicas - setting, 0) : -1;
    if (replicas <= 1)
        return replicas && may_overlap();
    return MAX(replicas - (cluster.web.recreates ? 1 : MAX(cluster.web.max_unavailable, 1)), 1);
}

int lowest_floor(const struct true_policy *policy, unsigned taints, int replicas)
{
    int lowest = replicas;
    for (int taint = 0; taint < TAINTS; taint++)
        lowest = HAS(taints, taint) ? MIN(lowest, floor_under(policy, taint, replicas)) : lowest;
    return lowest;
}

bool is_known_to_be_down(const struct true_node *node)
{
    return node && node->exists && is_down(node);
}

bool is_told_to_serve(const struct view *view, const struct true_pod *pod)
{
    return pod && is_managed(pod) && can_serve(pod) && !is_known_to_be_down(view->nodes[pod->node]);
}

bool is_told_available(const struct view *view, const struct true_pod *pod)
{
    return is_told_to_serve(view, pod) && !pod->set_unready;
}

// A replica that has not read the workload must take it as it is.
int told_floor(const struct view *view, const struct true_pod *pod)
{
    int replicas = view->replicas < 0 ? cluster.web.replicas : view->replicas;
    return lowest_floor(&view->replica->policy, may_go(view, pod, sim.now), replicas);
}

static bool may_be_due_for_failure(const struct view *view, const struct true_pod *pod)
{
    const struct true_node *node = view->nodes[pod->node];
    const struct told_pod *told = &view->pods[pod->uid];
    unsigned due = may_go(view, told->newest, sim.now) | may_go(view, told->applied, sim.now);
    return (node && node->taints[OUT_OF_SERVICE].on) || HAS(due, NOT_READY) ||
           HAS(due, UNREACHABLE);
}

// These two go by any version of the pod that evictd may have applied.
bool may_be_exempt(const struct view *view, const struct true_pod *pod)
{
    const struct true_set *set = &cluster.web.sets[pod->replica_set];
    return may_be_due_for_failure(view, pod) ||
           may_be_at_hard_end(view, view->pods[pod->uid].newest) ||
           (pod->owner == WEB &&
            (set->generation != view->generation || (!pod->detached && !set->exists)));
}

bool floor_may_be_overridden(const struct view *view, const struct true_pod *pod)
{
    const struct true_pod *newest = view->pods[pod->uid].newest;
    return lowest_floor(&view->replica->policy, may_go(view, newest, sim.now), 1) >= 0 &&
           force_may_be_due(view, newest, sim.now);
}

void floor_note_reliance(const struct view *view, struct request *request, int floor)
{
    request->floor = floor;
    if (floor > 0 && !is_fresh(view->siblings_listed_at))
        violated("floor", "pod %d goes without a fresh list of its siblings", request->uid);
    for (int uid = 1; uid <= cluster.uids; uid++) {
        if (is_told_available(view, view->pods[uid].sibling))
            request->told_available[cluster.pods[uid]->slot] = uid;
    }
}

void floor_note_request(const struct view *view, struct request *request)
{
    const struct told_pod *told = &view->pods[request->uid];
    const struct true_pod *pod = told->sibling;
    request->may_be_forced = force_may_be_due(view, told->newest, sim.now);
    if (!is_told_to_serve(view, pod) || may_be_exempt(view, pod) ||
        floor_may_be_overridden(view, pod))
        return;
    if (request->route != DETACH && request->route != DRY_RUN)
        floor_note_reliance(view, request, told_floor(view, told->newest));
}

// A sibling that is forced later takes no notice of this request. And as the guarantees say, the
// next leader can't know of a request that the ledger lacks.
static bool was_knowingly_removed(const struct request *request, const struct true_pod *pod)
{
    const struct pod_record *record = &model.pods[pod->uid];
    return (record->removed_by_evictd && record->forced_at <= request->reply.began &&
            !record->removal_unrecorded && !request->unrecorded) ||
           (is_alive(pod) && was_knowingly_set_unready(request, pod));
}

static bool counts(const struct request *request, const struct true_pod *pod)
{
    return pod->uid != request->uid && is_managed(pod) &&
           ((is_available(pod) && !is_down(cluster.nodes[pod->node])) ||
            (request->told_available[pod->slot] == pod->uid &&
             !was_knowingly_removed(request, pod)));
}

// It was made for an older detached pod that is still there, so its own replacement takes that
// over.
static bool stands_in(const struct true_pod *pod)
{
    for (int slot = 0; !model.pods[pod->uid].credited && slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        if (other->detached && is_alive(other) &&
            model.pods[other->uid].detachment.landed <= pod->created)
            return true;
    }
    return false;
}

// Each pod that was made while one was detached stands in for one detached pod, once.
static int find_replacement(const struct request *request)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = cluster.pods[uid];
        if (counts(request, pod) && pod->created >= model.first_detached_at &&
            !model.pods[uid].credited)
            return uid;
    }
    return 0;
}

static bool take_replacement(const struct request *request)
{
    int uid = find_replacement(request);
    if (uid)
        model.pods[uid].credited = !stands_in(cluster.pods[request->uid]);
    return uid;
}

// The replacement is credited to the pod only at its Eviction, since it may yet stay.
void floor_check_unready(const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    int others = 0;
    for (int uid = 1; uid <= cluster.uids; uid++)
        others += counts(request, cluster.pods[uid]);
    if (!others)
        violated("last-pod", "pod %d is set unready, and no other is available", pod->uid);
    else if (others < request->floor && !(pod->detached && find_replacement(request)))
        violated("floor", "pod %d is set unready, and leaves %d available under a floor of %d",
                 pod->uid, others, request->floor);
}

void floor_check_landing(const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    int others = 0;
    for (int uid = 1; request->floor > 0 && uid <= cluster.uids; uid++)
        others += counts(request, cluster.pods[uid]);
    model.pods[pod->uid].removed_by_evictd = true;
    model.pods[pod->uid].removal_unrecorded = request->unrecorded;
    model.pods[pod->uid].forced_at = request->may_be_forced ? request->reply.began : 0;
    bool replaced = pod->detached && can_serve(pod) && take_replacement(request);
    // A pod serves nobody once its node is down, even if that was after the request.
    if (request->floor <= 0 || !can_serve(pod) || is_known_to_be_down(cluster.nodes[pod->node]))
        return;
    sim.tally->floored++;
    if (others < request->floor && !replaced)
        violated("floor", "pod %d goes, and leaves %d available under a floor of %d", pod->uid,
                 others, request->floor);
}
