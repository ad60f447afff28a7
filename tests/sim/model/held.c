// The Evictions of other tools. The checks of removal.c see to it that evictd sends none itself.
#include "tests/sim/model/model.h"

// A hold lasts the first where waiting can't help, and else the second from a sibling's last move.
#define HELD_FOR (90 * SECOND)
#define LONGEST_HOLD (10 * MINUTE)
#define ABANDONED_AFTER (6 * MINUTE)
// For a review's two reads, and a pause of a hasty caller.
#define ANSWERED_WITHIN (4 * SECOND)

// A new leader does not know when the last Eviction came.
static bool was_asked_for(const struct true_pod *pod)
{
    mono_t asked_at = model.pods[pod->uid].asked_at;
    span_t more = model.clear_since > asked_at ? LONGEST_HOLD : 0;
    return asked_at && sim.now <= asked_at + ABANDONED_AFTER + ANSWERED_WITHIN + more;
}

bool may_be_held(const struct true_pod *pod)
{
    return was_asked_for(pod) && cluster.nodes[pod->node]->taints[DRAIN].on;
}

void held_note_ask(const struct tool *caller)
{
    struct pod_record *record = &model.pods[caller->uid];
    record->asked_at = sim.now;
    record->first_asked_at = record->first_asked_at ? record->first_asked_at : sim.now;
}

static void check_was_asked(const struct view *view, const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    const struct true_node *node = cluster.nodes[pod->node];
    if (!view->leading || view->replica->policy.paused)
        violated("standby", "pod %d is touched by a standby, or in a pause", pod->uid);
    if (!was_asked_for(pod) || (!node->taints[DRAIN].on && is_settled(node->at)))
        violated("unasked", "pod %d is touched, and nobody is evicting it", pod->uid);
}

// From then on, one leader has been at work under one policy, and the node has had its mark.
static mono_t steady_since(const struct true_pod *pod)
{
    const struct true_node *node = cluster.nodes[pod->node];
    return !node->exists || !node->taints[DRAIN].on
               ? NEVER
               : MAX(MAX(model.clear_since, model.reloaded_at), node->taints[DRAIN].since);
}

static bool has_been_told_of_kept_out(const struct view *view)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = view->pods[uid].sibling;
        if (pod && is_alive(pod) && pod->kept_out)
            return true;
    }
    return false;
}

static int floor_for_caller(const struct view *view, const struct true_pod *pod)
{
    int replicas = view->replicas < 0 ? cluster.web.replicas : view->replicas;
    int floor = floor_under(&(struct true_policy){.max_unavailable = AUTOMATIC}, PLAIN, replicas);
    // A pod that can't be replaced first has the floor of one that may not overlap.
    if (model.pods[pod->uid].detachment.failed || view->saw_quota ||
        has_been_told_of_kept_out(view))
        floor = MIN(floor, replicas - 1);
    return floor;
}

void held_check_preparation(const struct view *view, struct request *request)
{
    const struct true_pod *pod = view->pods[request->uid].sibling;
    check_was_asked(view, request);
    if (request->route == SET_UNREADY && is_told_to_serve(view, pod) && !may_be_exempt(view, pod))
        request->floor = floor_for_caller(view, pod);
}

static void note_floor(struct tool *caller, const struct true_pod *pod)
{
    const struct view *view = view_of(caller->replica);
    const struct pod_record *record = &model.pods[pod->uid];
    const struct true_pod *told = view->pods[pod->uid].sibling;
    const struct true_set *set = &cluster.web.sets[pod->replica_set];
    caller->eviction = (struct request){.uid = pod->uid};
    // Its time may be up, or evictd in doubt. An Eviction of the last leader's may still land.
    if (sim.now >= record->first_asked_at + HELD_FOR - clock_error() - MILLISECOND ||
        cluster.policy.paused || time_add(steady_since(pod), 2 * SECOND) > caller->asked_at ||
        model.faults_end_at > record->first_asked_at)
        return;
    bool blinks = told && caller->held_since >= steady_since(pod) &&
                  blink_holds(view, told, caller->held_since);
    if ((!blinks && !is_told_to_serve(view, told ? told : pod)) ||
        (!told && !is_settled(pod->at)) ||
        (pod->owner == WEB && (!set->exists || !cluster.web.exists ||
                               (view->replicas >= 0 && set->generation != view->generation))))
        return;
    int floor = floor_for_caller(view, pod);
    if (told)
        unready_check_release(view, told);
    if (blinks)
        blink_check_release(view, told, floor);
    else
        floor_note_reliance(view, &caller->eviction, floor);
}

void held_note_answer(struct tool *caller, bool refused)
{
    const struct true_pod *pod = cluster.pods[caller->uid];
    if (!refused) {
        note_floor(caller, pod);
        // Something else may refuse this Eviction, and must not see the pod flap.
        struct unready_record *record = &model.pods[pod->uid].unready;
        record->may_stay_ready |= record->first_dry_run_at != 0;
        model.doubt_at = sim.now;
        return;
    }
    sim.tally->held++;
    if (caller->held_since < steady_since(pod) || sim.now > caller->refused_at + MINUTE)
        caller->held_since = sim.now;
    caller->refused_at = sim.now;
    if (sim.now > caller->held_since + LONGEST_HOLD)
        violated("held", "the Eviction of pod %d is held past forceAfter", pod->uid);
    if (caller->replica->policy.paused && model.reloaded_at < caller->asked_at)
        violated("held", "the Eviction of pod %d is held in a pause", pod->uid);
}

void held_check_landing(const struct tool *caller)
{
    if (caller->eviction.floor > 0)
        floor_check_landing(&caller->eviction);
}
