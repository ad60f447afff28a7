#include "tests/sim/model/model.h"

#define LIST_FRESH_FOR (3 * SECOND)
#define LIST_FRESH_FOR_RETRIES MINUTE
#define LIST_NEEDS_NO_WATCH_FOR SECOND

enum { MOST_IN_FLIGHT = 64 };

static bool may_act(const struct view *view)
{
    const struct true_policy *policy = &view->replica->policy;
    return view->leading && !policy->paused && !policy->dry_run;
}

static bool holds_lease(const struct view *view)
{
    return !deployment.elect ||
           (sim.now <= view->held_until && server_lease_holder() == view->replica);
}

// The pod watch can be late unnoticed, so a recent list bounds how old evictd's pods can be.
static bool pods_are_fresh(const struct view *view, const struct request *request)
{
    const struct node_read *read = &view->reads[request->node];
    mono_t listed_at = view->pods_listed_at[request->node];
    bool retry = model.pods[request->uid].ever_tried;
    return read->began - listed_at <= LIST_NEEDS_NO_WATCH_FOR ||
           (read->began - listed_at <= (retry ? LIST_FRESH_FOR_RETRIES : LIST_FRESH_FOR) &&
            read->pods_watched_since <= listed_at + LIST_NEEDS_NO_WATCH_FOR);
}

// The taints that were due before the read began, and that it showed.
static unsigned confirmed_taints(const struct view *view, enum route route,
                                 const struct true_pod *pod)
{
    const struct node_read *read = &view->reads[pod->node];
    unsigned taints = may_request(view, route, pod, read->began);
    unsigned shown = route == DETACH && has_early_taint(read->state) ? ONLY(UNREACHABLE) : 0;
    for (int taint = 0; taint < TAINTS; taint++)
        shown |= read->state->taints[taint].on ? ONLY(taint) : 0;
    return taints & shown;
}

static void check_cause(const struct view *view, const struct request *request)
{
    const struct node_read *read = &view->reads[request->node];
    const struct true_node *node = view->nodes[request->node];
    const struct true_pod *pod = view->pods[request->uid].newest;
    if (!may_request(view, request->route, pod, sim.now))
        violated("early", "pod %d is removed before it is due", request->uid);
    else if (!read->state || sim.now > read->answered + READ_FRESH_FOR)
        violated("confirm", "pod %d is removed without a fresh read of its node", request->uid);
    else if (node->version < read->state->version)
        violated("confirm", "pod %d is removed while the node watch is behind", request->uid);
    else if (!confirmed_taints(view, request->route, pod))
        violated("confirm",
                 "pod %d is removed on a read from before it was due, or without its taint",
                 request->uid);
    else if (!pods_are_fresh(view, request))
        violated("confirm", "pod %d is removed without a fresh list of pods", request->uid);
    else if (!(may_request(view, request->route, pod, sim.now) &
               outage_lets_go(view, request->uid)))
        violated("outage", "pod %d is removed during the wait after an outage", request->uid);
}

bool has_policy_grace(const struct view *view, const struct request *request)
{
    int own = cluster.pods[request->uid]->grace, ceiling = view->replica->policy.termination;
    int64_t grace = request->grace < 0 ? own : request->grace;
    return request->grace != 0 && grace == (ceiling < 0 ? own : MIN(own, ceiling));
}

static void check_grace(const struct view *view, const struct request *request)
{
    if (request->route != PATCH_POD && !only_prepares(request->route) &&
        !has_policy_grace(view, request))
        violated("grace", "pod %d gets a grace period of %d", request->uid, (int)request->grace);
}

static void check_in_flight(const struct request *request)
{
    int count = 1;
    for (const struct request *each = network_requests; each; each = each->next)
        count += each->replica == request->replica && !each->cancelled && is_removal(each->route);
    if (count > MOST_IN_FLIGHT)
        violated("rest", "%d removals are in flight", count);
}

void removal_check(const struct view *view, struct request *request)
{
    const struct told_pod *told = &view->pods[request->uid];
    if (!may_act(view) || view->replica->stopping)
        violated("standby", "pod %d is removed by a standby, in a pause or in a dry run",
                 request->uid);
    // The hard end cuts a back-off short.
    if (sim.now < told->quiet_until && !may_be_at_hard_end(view, told->newest) &&
        view->pods_dropped_at[request->node] < told->throttled_at)
        violated("retry-after", "pod %d is tried again before Retry-After", request->uid);
    check_cause(view, request);
    check_grace(view, request);
    check_in_flight(request);
    request->confirmed_until = view->reads[request->node].answered + READ_FRESH_FOR;
}

void removal_check_departure(const struct view *view, const struct request *request)
{
    if (!holds_lease(view))
        violated("standby", "a request for pod %d leaves without the Lease", request->uid);
    if (is_removal(request->route) && sim.now > request->confirmed_until)
        violated("confirm", "a request for pod %d leaves after its read went stale", request->uid);
}

// evictd may have applied any version of the pod from `applied` on. Once the pod is seen leaving,
// the request does no harm, and its answer tells who removed the pod. A detachment that is seen to
// have landed can't land again.
void removal_check_running(const struct view *view, struct request *request)
{
    const struct told_pod *told = &view->pods[request->uid];
    for (const struct true_pod *pod = told->newest; pod; pod = pod->previous) {
        request->pod_seen_leaving |= pod->terminating || !pod->exists;
        if (request->pod_seen_leaving ||
            (request->route == DETACH && pod->detached && pod->version > request->version))
            return;
        if (may_act(view) &&
            may_request(view, request->route, pod, sim.now) & outage_lets_go(view, pod->uid) &&
            (request->route == EVICT || only_prepares(request->route) ||
             force_may_be_due(view, pod, sim.now)))
            return;
        if (pod == told->applied)
            break;
    }
    violated("abort", "the %s of pod %d goes on without a cause", route_names[request->route],
             request->uid);
}
