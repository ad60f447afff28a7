// The Evictions of other tools. The checks of removal.c see to it that evictd sends none itself.
#include "tests/sim/model/model.h"

// A hold lasts the first where the machine can't wait or waiting can't help. Any other lasts the
// second, from a sibling's last move.
#define BRIEF_HOLD (90 * SECOND)
#define LONGEST_HOLD (10 * MINUTE)
// Waiting is in vain only once the trouble has lasted this long.
#define TROUBLE_PASSES_WITHIN (35 * SECOND)
#define OWNER_SEEN_WITHIN (11 * SECOND)
#define STANDS_BY_AFTER (5 * MINUTE)
#define ABANDONED_AFTER (6 * MINUTE)
// For a review's two reads, and a pause of a hasty caller.
#define ANSWERED_WITHIN (4 * SECOND)

static bool machine_can_wait(void)
{
    return !cluster.spot && cluster.mark != AUTOSCALER;
}

// A new leader does not know when the last Eviction came.
static bool was_asked_for(const struct true_pod *pod)
{
    mono_t asked_at = model.pods[pod->uid].asked_at;
    span_t more = model.steady_since <= asked_at ? 0
                  : machine_can_wait()           ? LONGEST_HOLD
                                                 : BRIEF_HOLD;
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
mono_t held_steadily_since(const struct true_pod *pod)
{
    const struct true_node *node = cluster.nodes[pod->node];
    return !node->exists || !node->taints[DRAIN].on
               ? NEVER
               : MAX(MAX(model.steady_since, model.reloaded_at), node->taints[DRAIN].since);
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

// A hold's own time does not count, but a new leader may not know when the hold began.
static mono_t hold_began_by(const struct true_pod *pod)
{
    const struct tool *caller = &callers.slots[pod->slot];
    bool known = caller->uid == pod->uid && caller->hold.since >= held_steadily_since(pod);
    return known ? caller->hold.since : sim.now;
}

// One whose Eviction this leader has let through is about to go.
static bool may_stand_by(const struct view *view, const struct true_pod *pod)
{
    const struct tool *caller = &callers.slots[pod->slot];
    bool let_through =
        caller->uid == pod->uid && caller->lands_at && caller->asked_at > held_steadily_since(pod);
    return !is_pending(pod) && !is_known_to_be_down(view->nodes[pod->node]) && !let_through;
}

// By the contract, another tool may evict the only Ready pod if a sibling seems to be its standby.
static bool has_standby(const struct view *view, const struct true_pod *leader)
{
    const struct true_pod *told = view->pods[leader->uid].sibling;
    if (!is_told_to_serve(view, told ? told : leader))
        return false;
    mono_t unready_by = hold_began_by(leader) - STANDS_BY_AFTER + clock_error();
    bool found = false;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = view->pods[uid].sibling;
        if (!pod || uid == leader->uid || !is_managed(pod) || !is_alive(pod))
            continue;
        if (pod->ready)
            return false;
        found |= may_stand_by(view, pod) && pod->replica_set == leader->replica_set &&
                 pod->ready_since <= unready_by;
    }
    return found;
}

static int floor_for_caller(const struct view *view, const struct true_pod *pod)
{
    int replicas = view->replicas < 0 ? cluster.web.replicas : view->replicas;
    int floor = floor_under(&(struct true_policy){.max_unavailable = AUTOMATIC}, PLAIN, replicas);
    // A pod that can't be replaced first has the floor of one that may not overlap.
    if (model.pods[pod->uid].detachment.failed || view->saw_quota ||
        has_been_told_of_kept_out(view))
        floor = MIN(floor, replicas - 1);
    return has_standby(view, pod) ? 0 : floor;
}

void held_check_preparation(const struct view *view, struct request *request)
{
    const struct true_pod *pod = view->pods[request->uid].sibling;
    check_was_asked(view, request);
    if (request->route == SET_UNREADY && is_told_to_serve(view, pod) && !may_be_exempt(view, pod))
        request->floor = floor_for_caller(view, pod);
}

static bool has_landed_under_mark(const struct true_pod *pod)
{
    const struct true_taint *mark = &cluster.nodes[pod->node]->taints[DRAIN];
    return mark->on && pod->arrived >= mark->since - SECOND - clock_error();
}

static bool waiting_may_be_in_vain(const struct view *view, const struct true_pod *pod)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *other = view->pods[uid].sibling;
        if (other && uid != pod->uid && is_managed(other) && other->exists &&
            (other->kept_out || has_landed_under_mark(other) ||
             is_known_to_be_down(view->nodes[other->node]) ||
             !is_past_return(cluster.nodes[other->node]) ||
             (!other->ready &&
              sim.now >= other->ready_since + LONGEST_HOLD - SECOND - clock_error())))
            return true;
    }
    return view->saw_quota || model.pods[pod->uid].detachment.failed;
}

// A lone replica's replacement has landed beside it.
static bool waiting_is_in_vain(const struct true_pod *pod)
{
    int others = 0, landed = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        bool counts = other != pod && is_managed(other) && other->exists;
        others += counts;
        landed += counts && is_alive(other) && other->node == pod->node && !other->detached &&
                  other->arrived > model.pods[pod->uid].detachment.landed &&
                  other->arrived > time_add(held_steadily_since(pod), SECOND) &&
                  is_settled(other->at);
    }
    return pod->detached && cluster.web.replicas == 1 && others == 1 && landed == 1 &&
           is_settled(MAX(cluster.web.changed_at, model.changed_at) + OWNER_SEEN_WITHIN +
                      TROUBLE_PASSES_WITHIN) &&
           !clock_error();
}

// When the first Eviction came that the pods of its node may have to share their time with.
static mono_t node_first_asked_at(const struct true_pod *pod)
{
    mono_t first = NEVER, marked_at = cluster.nodes[pod->node]->taints[DRAIN].since;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *other = cluster.pods[uid];
        const struct pod_record *record = &model.pods[uid];
        if (other->node == pod->node && record->asked_at &&
            (other->exists || other->at >= marked_at || model.mishaps_end_at > record->asked_at))
            first = MIN(first, record->first_asked_at);
    }
    return first;
}

static mono_t hold_may_end_at(const struct view *view, const struct true_pod *pod)
{
    mono_t first = model.pods[pod->uid].first_asked_at;
    if (!machine_can_wait())
        return node_first_asked_at(pod) + BRIEF_HOLD;
    if (waiting_may_be_in_vain(view, pod))
        return first + BRIEF_HOLD;
    // Between a slow caller's tries, evictd keeps only the time of the first refusal.
    bool knows_of_move = callers.retry_after < ABANDONED_AFTER &&
                         model.evicted_by_caller_at > held_steadily_since(pod) &&
                         is_settled(model.evicted_by_caller_at + SECOND);
    return MAX(first, knows_of_move ? model.evicted_by_caller_at : 0) + LONGEST_HOLD;
}

static mono_t last_move_at(void)
{
    mono_t last = 0;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = cluster.pods[uid];
        if (is_managed(pod) && pod->disruption)
            last = MAX(last, pod->deleted_at);
    }
    return last;
}

static mono_t hold_must_end_at(const struct tool *caller, const struct true_pod *pod)
{
    if (!machine_can_wait())
        return model.holds[pod->node].since + BRIEF_HOLD;
    if (waiting_is_in_vain(pod))
        return caller->hold.since + BRIEF_HOLD;
    return MAX(caller->hold.since, last_move_at() + ANSWERED_WITHIN) + LONGEST_HOLD;
}

// A caller that was stopped begins anew. One that is always slow keeps its first refusal.
static void note_refusal(struct hold *hold, const struct true_pod *pod)
{
    if (hold->since < held_steadily_since(pod) ||
        sim.now > hold->refused_at + callers.retry_after + MINUTE)
        hold->since = sim.now;
    hold->refused_at = sim.now;
}

static void note_floor(struct tool *caller, const struct true_pod *pod)
{
    const struct view *view = view_of(caller->replica);
    const struct pod_record *record = &model.pods[pod->uid];
    const struct true_pod *told = view->pods[pod->uid].sibling;
    const struct true_set *set = &cluster.web.sets[pod->replica_set];
    caller->eviction = (struct request){.uid = pod->uid};
    // Its time may be up, or evictd in doubt. An Eviction of the last leader's may still land.
    if (sim.now >= hold_may_end_at(view, pod) - clock_error() - MILLISECOND ||
        cluster.policy.paused ||
        time_add(held_steadily_since(pod), 2 * SECOND) > caller->asked_at ||
        model.mishaps_end_at > record->first_asked_at)
        return;
    bool blinks = told && caller->hold.since >= held_steadily_since(pod) &&
                  blink_holds(view, told, caller->hold.since);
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
    note_refusal(&caller->hold, pod);
    note_refusal(&model.holds[pod->node], pod);
    if (sim.now > hold_must_end_at(caller, pod))
        violated("held", "the Eviction of pod %d is held past forceAfter", pod->uid);
    if (caller->replica->policy.paused && model.reloaded_at < caller->asked_at)
        violated("held", "the Eviction of pod %d is held in a pause", pod->uid);
}

void held_check_landing(const struct tool *caller)
{
    if (caller->eviction.floor > 0) {
        floor_check_landing(&caller->eviction);
        model.evicted_by_caller_at = caller->asked_at;
    }
}
