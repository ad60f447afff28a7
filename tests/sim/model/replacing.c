#include "tests/sim/model/model.h"

// While the way is clear, evictd has seen a change of a pod or a node within this time.
#define SEEN_WITHIN (500 * MILLISECOND)
// It reads a workload this often while a pod of it is due.
#define OWNER_SEEN_WITHIN (11 * SECOND)
#define GIVE_BACK_AWAITED_FOR (11 * SECOND)
#define UNREADY_BLIP MINUTE

static span_t replace_first(void)
{
    return cluster.web.owner == WEB ? cluster.policy.replace_first * SECOND : 0;
}

bool is_settled(mono_t since)
{
    return way_is_clear() && time_add(MAX(since, model.clear_since), SEEN_WITHIN) < sim.now;
}

bool removal_may_be_in_doubt(void)
{
    return model.doubt_at && !is_settled(model.doubt_at + IN_DOUBT_FOR);
}

// One that names an older version of the pod will fail.
static bool is_being_detached(const struct replica *replica, const struct true_pod *pod)
{
    for (const struct request *each = network_requests; each; each = each->next) {
        if (each->replica == replica && !each->cancelled && each->route == DETACH &&
            each->version == pod->version)
            return true;
    }
    return false;
}

// A new leader may take the time of the node's return from its Ready condition, a second late.
bool is_past_return(const struct true_node *node)
{
    return !is_down(node) &&
           (!node->returned_at || is_settled(MAX(node->returned_at, model.faults_end_at) +
                                             PODS_REPORTED_WITHIN + SECOND));
}

// A Ready time that a list has shown counts a second late, and one that a new watch shows counts
// from then. That is opened after a fault, or when a pause ends.
bool is_sure_to_be_available(const struct true_pod *pod)
{
    const struct true_node *node = cluster.nodes[pod->node];
    mono_t known_at =
        MAX(pod->ready_since + SECOND, pod->ready_since < SIM_START && !clock_error()
                                           ? 0
                                           : MAX(model.clear_since, model.reloaded_at));
    return is_managed(pod) && is_available(pod) && is_past_return(node) &&
           !may_be_leaving_services(pod) &&
           is_settled(
               MAX(MAX(pod->at, node->at), time_add(known_at, cluster.web.min_ready * SECOND)));
}

// It may replace a pod only if it has not landed where it has a deadline.
static bool is_sure_to_last(const struct true_pod *pod)
{
    return is_sure_to_be_available(pod) &&
           (!will_be_due(pod) || (pod->arrived == SIM_START && !pod->restored && !clock_error()));
}

static bool landed_with_deadline(const struct true_pod *pod)
{
    const struct true_node *node = cluster.nodes[pod->node];
    unsigned due = will_be_due(pod);
    for (int taint = 0; taint < TAINTS; taint++) {
        if (HAS(due, taint) &&
            model.taints[node->taints[taint].id].starts_by >= pod->arrived - SECOND)
            return false;
    }
    return due && !pod->detached && !cluster.pods[pod->uid]->detached && !clock_error() &&
           is_settled(MAX(MAX(node->at, pod->at), model.reloaded_at));
}

// ---- What evictd may not do

// Until a watch has shown it, nobody can count a pod whose answer was lost or whose node is gone.
static void check_surge(const struct view *view, const struct request *request)
{
    int count = 1;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot], *told = view->pods[pod->uid].sibling;
        const struct true_node *node = cluster.nodes[pod->node];
        bool known = is_settled(pod->at) || (model.pods[pod->uid].detachment.answered &&
                                             node->exists && !node->generation);
        count += pod->uid != request->uid && is_alive(pod) && pod->ready && told && told->ready &&
                 is_alive(told) && !is_told_unready(view, told) &&
                 cluster.web.sets[pod->replica_set].generation == view->generation &&
                 !pod->restored && !removal_may_be_in_doubt() &&
                 !is_known_to_be_down(view->nodes[pod->node]) &&
                 ((pod->detached && known) || is_being_detached(view->replica, pod));
    }
    if (!may_overlap())
        violated("overlap", "pod %d is detached though two pods may not overlap", request->uid);
    else if (count > cluster.web.max_surge && !is_known_to_be_down(view->nodes[request->node]))
        violated("surge", "pod %d is detached past maxSurge", request->uid);
}

static void note_detachment(const struct view *view, const struct true_pod *pod)
{
    struct pod_record *record = &model.pods[pod->uid];
    int before = 1, least = MOST_REPLICAS;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        const struct pod_record *its = &model.pods[other->uid];
        before += other != pod && is_sure_to_last(other) && !other->detached && !its->ever_tried &&
                  other->replica_set == pod->replica_set;
        if (other != pod && other->exists && its->detachment.sent)
            least = MIN(least, its->detachment.available_before);
    }
    sim.tally->detachments++;
    record->detachment.sent = sim.now;
    record->detachment.replicas = MAX(record->detachment.replicas * pod->detached, view->replicas);
    record->detachment.available_before = pod->detached ? 1 : MIN(before, least);
}

// No wait can end before replaceFirst has passed since the deadline.
static bool time_may_be_up(const struct view *view, const struct true_pod *pod)
{
    const struct pod_record *record = &model.pods[pod->uid];
    if (pod->detached)
        return sim.now >=
               record->detachment.landed_sent + replace_first() - clock_error() - MILLISECOND;
    return may_go(view, pod, sim.now - replace_first()) ||
           (record->detachment.due_since &&
            sim.now + SEEN_WITHIN >= record->detachment.due_since + replace_first());
}

// Of the other pods, as evictd has been told of them.
struct told_others {
    int serving, starting, detached;
    bool kept_out;
};

static struct told_others count_told_others(const struct view *view, const struct true_pod *old)
{
    struct told_others others = {0};
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = view->pods[uid].sibling;
        if (!pod || uid == old->uid || !is_managed(pod) || !is_alive(pod))
            continue;
        bool is_new = pod->created > model.pods[old->uid].detachment.landed;
        others.serving += is_told_available(view, pod) && !(is_new && landed_with_deadline(pod));
        others.starting += is_new && !is_pending(pod) && !pod->ready && !pod->detached &&
                           !model.pods[uid].ever_tried && pod->replica_set == old->replica_set;
        others.detached += model.pods[uid].detachment.sent != 0;
        others.kept_out |= pod->kept_out;
    }
    return others;
}

static void check_eviction(const struct view *view, const struct true_pod *pod)
{
    const struct pod_record *record = &model.pods[pod->uid];
    const struct true_pod *newest = view->pods[pod->uid].newest;
    // Near a deadline, it may be due under a taint that has a floor, one that has none, or both.
    bool may_have_floor = false, may_have_none = false;
    span_t force = NEVER;
    for (int taint = 0; taint < TAINTS; taint++) {
        if (!HAS(may_go(view, newest, sim.now), taint))
            continue;
        *(floor_under(&view->replica->policy, taint, 1) < 0 ? &may_have_none : &may_have_floor) =
            true;
        force = MIN(force, force_after(&view->replica->policy, taint));
    }
    // For a replacement that starts, forceAfter begins only when replaceFirst has ended.
    bool forced = floor_may_be_overridden(view, pod);
    if (forced && (!pod->detached || sim.now >= time_add(record->detachment.landed_sent +
                                                             replace_first() - MILLISECOND,
                                                         force)))
        return;
    bool time_is_up = time_may_be_up(view, pod) || time_may_be_up(view, cluster.pods[pod->uid]);
    bool blips = pod->detached && sim.now < pod->ready_since + UNREADY_BLIP - clock_error();
    // A pod of a dead node has no floor to keep it. blink.c sees that the node is dead.
    bool down = is_known_to_be_down(view->nodes[pod->node]);
    bool may_make_way = may_have_floor || down;
    if (!may_overlap() || !is_alive(pod) || !view->replicas || may_be_exempt(view, pod) ||
        (!pod->ready && !blips && !down) || (time_is_up && (may_have_none || down)))
        return;
    if (!pod->detached && !(cluster.pods[pod->uid]->detached && record->detachment.answered)) {
        // Waiting does not change the mind of a quota, or of admission.
        if (!(may_make_way && (view->saw_quota || record->detachment.refused)) &&
            !(time_is_up && record->detachment.failed))
            violated("replace-first", "pod %d is evicted without being detached", pod->uid);
        return;
    }
    struct told_others others = count_told_others(view, pod);
    sim.tally->replaced++;
    if (others.serving >= MIN(record->detachment.available_before, view->replicas))
        return;
    // A pod that can't go back gives its share of a quota to its replacement.
    if (!forced && !(may_make_way && (time_is_up || others.kept_out || view->quota_refuses)))
        violated("replace-first", "pod %d is evicted before its replacement is available",
                 pod->uid);
    else if (others.starting > others.detached && !clock_error())
        violated("replace-first", "pod %d does not stay for a replacement that starts", pod->uid);
}

void replacing_check(const struct view *view, const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    if (request->route == DETACH) {
        check_surge(view, request);
        note_detachment(view, pod);
    } else if ((request->route == EVICT || (request->route == SET_UNREADY && !callers.on)) &&
               is_managed(pod) && view->pods[pod->uid].sibling) {
        check_eviction(view, view->pods[pod->uid].sibling);
    }
}

void model_note_owner_change(const struct request *request)
{
    struct pod_record *record = &model.pods[request->uid];
    if (request->route != DETACH) {
        model.given_back_at = sim.now;
        return;
    }
    model.first_detached_at = model.first_detached_at ? model.first_detached_at : sim.now;
    quota_note_detachment(cluster.pods[request->uid]);
    record->detachment.landed_sent = request->reply.began;
    record->detachment.landed = sim.now;
    record->detachment.answered = false;
}

void replacing_note_end(const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    struct pod_record *record = &model.pods[request->uid];
    bool decided = is_refusal(request->answer) || request->answer == THROTTLED ||
                   request->answer == FORBIDDEN || request->answer == UNSENT;
    if (is_managed(pod) && request->route != DRY_RUN && request->route != SET_UNREADY && !decided &&
        !pod->terminating &&
        !(request->route == DETACH && request->answer == ACCEPTED && pod->detached))
        model.doubt_at = sim.now;
    if (request->route != DETACH)
        return;
    record->detachment.answered |=
        request->answer == ACCEPTED && record->detachment.landed_sent == request->reply.began;
    record->detachment.refused |= request->answer == ACCEPTED && !request->changed_owner;
    record->detachment.failed |= request->answer != ACCEPTED || !record->detachment.answered;
}

// ---- What evictd must do

// Of the other pods, in truth.
struct others {
    int available, lasting, attached, detached, unready_on_nodes, pending;
    bool kept_out, unsettled;
};

static struct others count_others(const struct true_pod *pod)
{
    struct others others = {0};
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        const struct pod_record *record = &model.pods[other->uid];
        if (!is_managed(other))
            continue;
        others.unsettled |= !is_settled(MAX(other->at, cluster.nodes[other->node]->at)) ||
                            (is_alive(other) && other->replica_set != cluster.web.newest_set);
        if (other == pod || !is_alive(other))
            continue;
        others.unsettled |= record->in_flight && (!record->turned_down || webhook_is_slow());
        others.available += is_sure_to_be_available(other);
        others.lasting += is_sure_to_last(other);
        others.attached += !other->detached;
        others.detached += other->detached;
        others.unready_on_nodes += !is_pending(other) && !is_sure_to_last(other);
        bool is_new = other->created > model.pods[pod->uid].detachment.landed;
        others.pending += is_pending(other) && is_new;
        others.kept_out |= other->kept_out && is_new;
    }
    return others;
}

static bool is_due_for_failure(const struct true_pod *pod, mono_t at)
{
    unsigned due = will_be_due(pod);
    for (int taint = NOT_READY; taint <= UNREACHABLE; taint++) {
        if (HAS(due, taint) && must_go_at(pod, taint) <= at)
            return true;
    }
    return cluster.nodes[pod->node]->taints[OUT_OF_SERVICE].on;
}

bool workload_lets_go(const struct true_pod *pod, mono_t at)
{
    const struct true_workload *web = &cluster.web;
    const struct pod_record *record = &model.pods[pod->uid];
    if (sim.now < model.given_back_at + GIVE_BACK_AWAITED_FOR)
        return false;
    // evictd may have read a smaller count than the present one.
    bool owner_is_known = is_settled(web->changed_at + OWNER_SEEN_WITHIN);
    if (pod->detached && (is_unwanted(pod) || !owner_is_known))
        return false;
    bool down = is_down(cluster.nodes[pod->node]);
    if (is_due_for_failure(pod, at))
        return true;
    if (unready_may_hold(pod))
        return false;
    if (blink_may_hold(pod, at) && (!may_overlap() || !down))
        return false;
    if (down && !may_overlap())
        return true;
    if (!pod->ready && !down && !model.doubt_at)
        return !pod->detached ||
               at > MAX(pod->ready_since, model.clear_since) + UNREADY_BLIP + SECOND;
    struct others others = count_others(pod);
    if (!owner_is_known || others.unsettled ||
        !is_settled(MAX(model.doubt_at, model.faults_end_at) + IN_DOUBT_FOR) ||
        others.attached + !pod->detached >
            MIN(web->replicas,
                web->owner == WEB ? web->sets[web->newest_set].replicas : web->replicas))
        return false;
    // The rule of any of its taints may be the one that applies.
    int floor = -1;
    bool may_have_none = false;
    for (int taint = 0; taint < TAINTS; taint++) {
        if (!HAS(will_be_due(pod), taint))
            continue;
        int its = floor_under(&cluster.policy, taint, web->replicas);
        floor = MAX(floor, its);
        may_have_none |= its < 0;
    }
    bool floor_stands = others.available >= floor;
    // Until the collector comes, the ReplicaSet of a deleted Deployment has a floor of its own.
    if (!pod->detached && !web->exists)
        return false;
    if (!pod->detached)
        return may_overlap() ? (down || others.detached < web->max_surge) && !faults.owners_stay
                             : floor_stands;
    if (others.lasting >= web->replicas)
        return true;
    bool time_is_up =
        at > MAX(record->detachment.landed, model.faults_end_at) + replace_first() + clock_error();
    if (floor < 0 || (may_have_none && !time_is_up))
        return time_is_up;
    return floor_stands && pod->ready && !others.unready_on_nodes && !clock_error() &&
           (others.kept_out || (time_is_up && others.pending && !web->quota_refused));
}

// The other owners' pods are never Ready, so nothing else holds them. They have a floor or are
// replaced first only under the policy of a world with a managed workload.
static bool may_wait_for_blink(const struct true_pod *pod)
{
    return cluster.web.managed && pod->owner != NO_OWNER && pod->owner != DAEMON_SET &&
           !is_due_for_failure(pod, sim.now) && blink_may_hold(pod, sim.now);
}

// The floor's hold counts as a refusal, and may begin as soon as the pod is due.
void replacing_after_step(const struct view *view)
{
    bool has_floor = view->replica->policy.max_unavailable || cluster.own_drain;
    for (int slot = 0; has_floor && view->leading && slot < cluster.slot_count; slot++) {
        if (is_managed(cluster.slots[slot]) || may_wait_for_blink(cluster.slots[slot]))
            force_note_refusal(view, cluster.slots[slot]->uid);
    }
}

void replacing_tick(void)
{
    for (int slot = 0; cluster.web.managed && slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        struct pod_record *record = &model.pods[pod->uid];
        if (!is_managed(pod) && pod->exists && may_wait_for_blink(pod))
            record->blinked_at = sim.now;
        if (!is_managed(pod) || !pod->exists)
            continue;
        if ((will_be_due(pod) || may_be_held(pod)) && !cluster.policy.paused &&
            !cluster.policy.dry_run)
            record->detachment.had_cause_at = sim.now;
        const struct view *leader = model.leader;
        unsigned due =
            leader ? may_go(leader, leader->pods[pod->uid].newest, sim.now + SEEN_WITHIN) : 0;
        if (!due)
            record->detachment.due_since = 0;
        else if (!record->detachment.due_since)
            record->detachment.due_since = sim.now;
        record->detachment.free_since = will_be_due(pod) && workload_lets_go(pod, sim.now)
                                            ? MIN(record->detachment.free_since, sim.now)
                                            : NEVER;
    }
}

// The owner, its pods, its ReplicaSet and its claim are read first.
mono_t after_replacement(const struct true_pod *pod, mono_t due_at)
{
    if (!is_managed(pod))
        return model.pods[pod->uid].blinked_at
                   ? MAX(due_at, model.pods[pod->uid].blinked_at + SEEN_WITHIN)
                   : due_at;
    mono_t from = MAX(MAX(due_at, model.reloaded_at), model.pods[pod->uid].detachment.free_since);
    return time_add(from, 10 * USUAL_LATENCY);
}
