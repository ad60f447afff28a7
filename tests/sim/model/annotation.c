// An autoscaler leaves a pod that has its annotation out of the room that it needs. After a
// restart, Karpenter never asks for such a pod again.
#include "tests/sim/model/model.h"

#define CALLER_BACK_WITHIN (30 * SECOND)
// A list of the node's pods and the patch, which may conflict and be sent again.
#define TAKEN_OFF_WITHIN (5 * SECOND)

// The leader has refused its Eviction, and expects another.
static bool is_being_asked_for(const struct true_pod *pod)
{
    const struct tool *caller = &callers.slots[pod->slot];
    return caller->uid == pod->uid && way_is_clear() &&
           caller->hold.refused_at > time_add(held_steadily_since(pod), 5 * SECOND) &&
           sim.now < caller->hold.refused_at + CALLER_BACK_WITHIN - 5 * SECOND;
}

// Admission may have refused a detachment only for its annotation, so the next goes without.
static bool may_be_forbidden(const struct true_pod *pod)
{
    return model.pods[pod->uid].detachment.refused;
}

void annotation_check(const struct view *view, const struct request *request)
{
    if (request->route != DETACH && request->route != GIVE_BACK && request->route != ANNOTATE)
        return;
    const struct true_pod *pod = cluster_pod_at(request->uid, request->version);
    if (!pod)
        return;
    const struct true_node *node = view->nodes[pod->node];
    bool stays = request->annotates || (pod->annotated && !request->drops_annotation);
    if (cluster.teams_annotate && (request->annotates || request->drops_annotation))
        violated("annotation", "a patch changes the annotation that pod %d's team set", pod->uid);
    else if (request->annotates &&
             (request->annotates != cluster.mark || !node || !node->taints[DRAIN].on))
        violated("annotation", "pod %d gets an annotation without that tool's taint", pod->uid);
    else if (request->route == GIVE_BACK && stays)
        violated("annotation", "pod %d is given back with its annotation", pod->uid);
    else if (request->route != GIVE_BACK && !stays && cluster.mark && !cluster.teams_annotate &&
             is_being_asked_for(pod) && !may_be_forbidden(pod))
        violated("annotation", "pod %d is held and detached, and asks for room", pod->uid);
}

// A new leader gives the tool its time anew.
void annotation_tick(void)
{
    for (int slot = 0; cluster.mark && slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (!pod->annotated || !is_alive(pod) || !way_is_clear() || deployment.qps < 100)
            continue;
        const struct true_taint *mark = &cluster.nodes[pod->node]->taints[DRAIN];
        mono_t from = MAX(model.pods[pod->uid].asked_at, model.clear_since) + CALLER_BACK_WITHIN;
        if (!mark->on)
            from = MIN(from, MAX(mark->ended, model.clear_since));
        from =
            MAX(from, pod->at) + (model.pods[pod->uid].detachment.answered ? 0 : LOOKS_AGAIN_AFTER);
        if (sim.now > from + TAKEN_OFF_WITHIN)
            violated("annotation", "pod %d keeps its annotation, though nobody asks", pod->uid);
    }
}
