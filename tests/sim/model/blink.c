// A node that blinks releases no pod that the floor was holding, though its pods turn unready.
#include "tests/sim/model/model.h"

#define BLINK MINUTE
// A pod that turns unready waits this long for news of its node.
#define NODE_NEWS_LATE_BY (3 * SECOND)
// The API's times are whole seconds, and a watch takes a moment.
#define TIMES_AGREE_WITHIN (2 * SECOND)

// Whether its node has gone down under the available pod, and may be why it serves nobody.
static bool is_cut_off(const struct true_node *node, const struct true_pod *pod)
{
    if (!node || !node->exists || !node->down_since || node->taints[OUT_OF_SERVICE].on ||
        !is_alive(pod))
        return false;
    // A pod that fails after its node is back has failed by itself.
    if (!is_down(node) && (pod->ready || pod->ready_since > node->returned_at - TIMES_AGREE_WITHIN))
        return false;
    const struct true_pod *before = pod;
    while (before && before->at >= node->down_since)
        before = before->previous;
    return before && before->ready &&
           before->ready_since + cluster.web.min_ready * SECOND < node->down_since;
}

// In the wait after an outage, a failure of any age may be stale.
bool blink_holds(const struct view *view, const struct true_pod *pod, mono_t due_by)
{
    const struct true_node *node = view->nodes[pod->node];
    if (clock_error() || !is_cut_off(node, pod))
        return false;
    return (is_down(node) && sim.now < view->outage_wait_until) ||
           (due_by < node->down_since - TIMES_AGREE_WITHIN &&
            sim.now <= node->down_since + BLINK - TIMES_AGREE_WITHIN);
}

// A new leader can't tell since when a node with only a taint has been down. Nor can it tell
// whether a pod was unready before that, so any unready pod may wait for its node's report.
bool blink_may_hold(const struct true_pod *pod, mono_t at)
{
    const struct true_node *node = cluster.nodes[pod->node];
    mono_t until = 0;
    if (is_down(node))
        until = MAX(time_add(MAX(node->down_since, model.clear_since), BLINK + SECOND),
                    model.outage_wait_ends_by);
    else if (pod->ready)
        return false;
    else if (node->returned_at && pod->ready_since <= node->returned_at + TIMES_AGREE_WITHIN)
        until = MAX(pod->ready_since + BLINK,
                    MAX(node->returned_at, model.faults_end_at) + PODS_REPORTED_WITHIN);
    if (is_managed(pod))
        until = MAX(until, time_add(MAX(pod->ready_since, model.clear_since), NODE_NEWS_LATE_BY));
    return until && at <= time_add(until, SECOND + clock_error());
}

// The latest that the pod came due, under the taints that its sender knows as they are.
static mono_t came_due_by(const struct view *view, const struct true_pod *pod)
{
    const struct true_node *told = view->nodes[pod->node], *node = cluster.nodes[pod->node];
    unsigned due = will_be_due(pod) & will_be_due(view->pods[pod->uid].newest);
    mono_t at = NEVER;
    for (int taint = 0; taint < TAINTS; taint++) {
        if (HAS(due, taint) && told->taints[taint].on &&
            told->taints[taint].id == node->taints[taint].id)
            at = MIN(at, must_go_at(pod, taint));
    }
    return MAX(at, model.reloaded_at);
}

// A detached pod may also go for a replacement of its own.
void blink_check_release(const struct view *view, const struct true_pod *pod, int floor)
{
    int others = 0;
    bool replaced = false;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *other = view->pods[uid].sibling;
        if (uid == pod->uid || !is_told_available(view, other))
            continue;
        others++;
        replaced |=
            model.pods[pod->uid].detachment.sent && other->created >= model.first_detached_at;
    }
    sim.tally->blinks++;
    if (others < floor && !replaced)
        violated("blink", "pod %d goes as its node blinks, and leaves %d under a floor of %d",
                 pod->uid, others, floor);
}

void blink_check(const struct view *view, const struct request *request)
{
    const struct told_pod *told = &view->pods[request->uid];
    const struct true_pod *pod = told->sibling;
    if (request->route != EVICT || !pod || !told->newest || !is_managed(pod) ||
        !blink_holds(view, pod, came_due_by(view, pod)) || may_be_exempt(view, pod) ||
        floor_may_be_overridden(view, pod))
        return;
    blink_check_release(view, pod, told_floor(view, told->newest));
}
