// Other tools, which evict the managed pods of each node that has the mark DRAIN.
//
// A review goes to the leader if there is one, as a standby would relay it there.
#include "tests/sim/model/model.h"

struct callers callers;

static void on_answer(void *context, const json_t *response)
{
    struct tool *caller = context;
    bool refused = json_is_false(json_at(response, "response.allowed"));
    trace("the Eviction of pod %d is %s", caller->uid, refused ? "held" : "let through");
    held_note_answer(caller, refused);
    caller->in_review = false;
    caller->lands_at = refused ? 0 : sim.now + roll_span(one_in(3) ? SECOND : MILLISECOND);
    caller->next_at = sim.now + (callers.retry_after ? callers.retry_after : 1);
}

static void ask(struct tool *caller, const struct true_pod *pod)
{
    AUTO_FREE char *review = xasprintf(
        "{\"apiVersion\":\"admission.k8s.io/v1\",\"kind\":\"AdmissionReview\",\"request\":{"
        "\"uid\":\"1\",\"namespace\":\"%s\",\"name\":\"pod-%d\",\"operation\":\"CREATE\","
        "\"subResource\":\"eviction\",\"resource\":{\"resource\":\"pods\"}}}",
        namespace_names[pod->namespace], pod->slot);
    if (caller->uid != pod->uid)
        *caller = (struct tool){.uid = pod->uid};
    caller->replica =
        &deployment.replicas[model.leader ? model.leader->replica->index : roll(deployment.count)];
    caller->asked_at = sim.now;
    caller->in_review = true;
    trace("a caller asks to evict pod %d", pod->uid);
    held_note_ask(caller);
    if (!replica_review(caller->replica, review, on_answer, caller))
        on_answer(caller, NULL);
}

static bool land(struct tool *caller)
{
    const struct true_pod *pod = cluster.pods[caller->uid];
    caller->lands_at = 0;
    if (!pod->exists || pod->terminating || !budget_allows(pod))
        return false;
    held_check_landing(caller);
    cluster_terminate(pod->slot, "EvictionByEvictionAPI");
    return true;
}

static bool is_to_be_evicted(const struct true_pod *pod)
{
    const struct true_taint *mark = &cluster.nodes[pod->node]->taints[DRAIN];
    return is_managed(pod) && is_alive(pod) && mark->on &&
           sim.now >= mark->since + pod->slot % 2 * callers.stagger &&
           !(callers.list_once && pod->arrived > mark->since);
}

bool callers_tick(void)
{
    bool changed = false;
    for (int slot = 0; callers.on && faults.api == API_UP && slot < cluster.slot_count; slot++) {
        struct tool *caller = &callers.slots[slot];
        const struct true_pod *pod = cluster.slots[slot];
        if (caller->lands_at && sim.now >= caller->lands_at)
            changed |= land(caller);
        else if (!caller->in_review && !caller->lands_at && sim.now >= caller->next_at &&
                 sim.now < callers.give_up_at && is_to_be_evicted(pod))
            ask(caller, pod);
    }
    return changed;
}
