#include "tests/sim/model/model.h"

// After a longer silence, evictd takes what a watch shows for old news.
#define LONGEST_SILENCE (7 * SECOND)
#define SLOW_READ (4 * SECOND)

struct model model;

void model_begin(void)
{
    memset(&model, 0, offsetof(struct model, pods));
    model.clear_since = model.steady_since = model.ledger_damaged_at = NEVER;
}

// Only as many records are cleared as a seed uses.
static void add_records(void)
{
    for (; model.pod_count <= cluster.uids; model.pod_count++) {
        model.pods[model.pod_count] = (struct pod_record){0};
        for (int i = 0; i < REPLICAS; i++)
            model.views[i].pods[model.pod_count] = (struct told_pod){0};
    }
    for (; model.taint_count < cluster.taint_ids; model.taint_count++)
        model.taints[model.taint_count] = (struct taint_record){.starts_by = NEVER};
}

void model_tick(void)
{
    leader_tick();
    outage_tick();
    limits_tick();
    deadlines_pin_starts();
    replacing_tick();
    failover_tick();
    owners_tick();
    annotation_tick();
    quota_tick();
    unready_tick();
    lateness_check();
}

void model_note_change(void)
{
    add_records();
    model.changed_at = sim.now;
    model_tick();
}

void model_note_policy_change(void)
{
    model.reloaded_at = sim.now;
}

void model_note_start(const struct replica *replica)
{
    struct view *view = view_of(replica);
    add_records();
    memset(view, 0, offsetof(struct view, pods) + (size_t)model.pod_count * sizeof *view->pods);
    view->replica = replica;
    view->replicas = -1;
    view->answered_at = sim.now;
}

// evictd forgets the pods of a node without a taint that evicts.
static void note_dropped_pods(struct view *view, int index)
{
    bool evicts = false;
    for (int taint = 0; view->nodes[index] && taint < TAINTS; taint++)
        evicts |= taint_evicts(&view->replica->policy, view->nodes[index], taint);
    if (!evicts)
        view->pods_dropped_at[index] = sim.now;
    view->changed_at = sim.now;
}

void model_note_reload(const struct replica *replica, const struct true_policy *before)
{
    struct view *view = view_of(replica);
    model.changed_at = model.reloaded_at = sim.now;
    model.reloads++;
    for (int i = 0; i < cluster.node_count; i++)
        note_dropped_pods(view, i);
    limits_note_reload(view, before);
}

static void tell_node(struct view *view, const struct true_node *node)
{
    const struct true_node *old = view->nodes[node->index];
    if (old && old->generation != node->generation)
        view->pods_dropped_at[node->index] = sim.now;
    view->nodes[node->index] = node;
    note_dropped_pods(view, node->index);
}

static void note_silence(struct view *view)
{
    if (sim.now - view->answered_at > LONGEST_SILENCE)
        view->blind_until = sim.now;
}

void model_note_node_event(const struct replica *replica, const struct true_node *node)
{
    note_silence(view_of(replica));
    tell_node(view_of(replica), node);
}

static const struct request *find_request(const struct replica *replica, enum route route, int node)
{
    for (const struct request *each = network_requests; each; each = each->next) {
        if (each->replica == replica && !each->cancelled && each->route == route &&
            (each->node == node || each->node < 0))
            return each;
    }
    return NULL;
}

static void tell_sibling(struct view *view, const struct true_pod *pod)
{
    struct told_pod *told = &view->pods[pod->uid];
    if (!told->sibling || pod->version > told->sibling->version)
        told->sibling = pod;
}

static void tell_pod(struct view *view, const struct true_pod *pod, bool applied)
{
    struct told_pod *told = &view->pods[pod->uid];
    tell_sibling(view, pod);
    if (!told->newest || pod->version > told->newest->version)
        told->newest = pod;
    if (pod->terminating || !pod->exists) // if etcd is restored, a new removal begins
        told->quiet_until = 0;
    if (applied && (!told->applied || pod->version > told->applied->version))
        told->applied = pod;
}

static bool was_told_all(const struct view *view, uint64_t version)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = cluster_pod_at(uid, version), *told = view->pods[uid].sibling;
        if (pod && is_managed(pod) && told && told->exists && told->version < pod->version)
            return false;
    }
    return true;
}

// A watch that has got to the version of any list of pods, and has skipped no change of the managed
// workload on its way, shows that workload as well as a list of its own would have.
static void note_watch_progress(struct view *view)
{
    size_t count = view->siblings_listed_at ? MIN(view->list_count, COUNT(view->lists)) : 0;
    for (const struct told_list *list = view->lists; list < view->lists + count; list++) {
        if (list->version <= view->watched_version && list->began > view->siblings_listed_at &&
            was_told_all(view, list->version))
            view->siblings_listed_at = list->began;
    }
}

static void note_list_version(struct view *view, const struct request *list)
{
    view->lists[view->list_count++ % COUNT(view->lists)] =
        (struct told_list){list->served_version, list->reply.began};
    note_watch_progress(view);
}

void model_note_pod_event(const struct replica *replica, const struct true_pod *pod)
{
    note_silence(view_of(replica));
    const struct true_pod *known = view_of(replica)->pods[pod->uid].applied;
    if (!known || known->node != pod->node || (!known->exists && pod->restored))
        model.pods[pod->uid].shown_at = sim.now;
    tell_pod(view_of(replica), pod, !find_request(replica, LIST_PODS, pod->node));
    view_of(replica)->watched_version = pod->version;
    note_watch_progress(view_of(replica));
}

void model_note_watch_open(const struct request *watch)
{
    if (watch->route != WATCH_LEDGER)
        view_of(watch->replica)->blind_until = sim.now;
}

static void note_node_list(struct view *view, const struct request *list)
{
    // Reads that were ahead of the lost watch have failed, and back off.
    if (view->nodes_listed && !way_is_clear())
        model_note_fault(0);
    view->nodes_listed = true;
    view->blind_until = sim.now;
    for (int i = 0; i < cluster.node_count; i++) {
        deadlines_note_list(view, list->nodes[i]);
        tell_node(view, list->nodes[i]);
    }
}

static void note_pod_list(struct view *view, const struct request *list)
{
    view->pods_listed_at[list->node] = sim.now;
    note_list_version(view, list);
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = cluster_pod_at(uid, list->served_version);
        if (pod && pod->node == list->node)
            tell_pod(view, pod, true);
    }
}

static void note_sibling_list(struct view *view, const struct request *list)
{
    if (list->namespace == SHOP && (list->owner == cluster.web.owner || list->owner < 0))
        view->siblings_listed_at = sim.now;
    note_list_version(view, list);
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = cluster_pod_at(uid, list->served_version);
        if (!pod || !is_selected(list, pod))
            continue;
        // A pod that the list lacks may only have lost a label.
        if (pod->exists)
            tell_pod(view, pod, false);
        else
            tell_sibling(view, pod);
    }
}

static void note_owner_read(struct view *view, const struct request *read)
{
    view->owner_read_at = sim.now;
    view->replicas = read->replicas;
    view->generation = read->generation;
    view->quota_refuses = read->quota_refused;
    view->saw_quota |= read->quota_refused;
}

static void note_node_read(struct view *view, const struct request *request)
{
    // A freeze can hold an answer for so long that the read has to be made again.
    if (sim.now - request->reply.began > SLOW_READ)
        model_note_fault(0);
    const struct true_node *watched = view->nodes[request->node];
    if (watched && watched->taints_written > request->nodes[request->node]->taints_written)
        model.read_overtaken_at[request->node] = sim.now;
    const struct request *watch = find_request(request->replica, WATCH_PODS, request->node);
    if (request->reply.began >= view->reads[request->node].began)
        view->reads[request->node] =
            (struct node_read){request->nodes[request->node], request->reply.began, sim.now,
                               watch && watch->stage == STREAMING ? watch->reply.began : NEVER};
}

// No taint evicts in the world that has callers.
static bool is_for_caller(const struct request *request)
{
    return callers.on && only_prepares(request->route);
}

void model_note_request(struct request *request)
{
    struct view *view = view_of(request->replica);
    leader_note_request(view, request);
    if (is_unready_to_go_back(view, request)) {
        request->route = UNREADY_TO_GO_BACK;
        unready_check_going_back(view, request);
    }
    if (is_return(request->route))
        owners_check(view, request);
    annotation_check(view, request);
    if (request->route == GIVE_BACK)
        sets_check_give_back(view, request);
    if (request->route == DETACH)
        sets_check_detachment(view, request);
    if (request->route == WAKE_SET)
        quota_check_wake(view, request);
    if (is_removal(request->route) && view->pods[request->uid].sibling)
        view->pods[request->uid].touched_version = view->pods[request->uid].sibling->version;
    request->stranded = is_stranded(view, request);
    if (request->stranded) {
        request->confirmed_until = sim.now + READ_FRESH_FOR;
        stranded_check(view, request);
    } else if (is_for_caller(request)) {
        request->confirmed_until = NEVER;
        held_check_preparation(view, request);
        replacing_check(view, request);
    } else if (is_removal(request->route)) {
        sim.tally->evictions += request->route == EVICT;
        sim.tally->deletes += request->route == DELETE_POD;
        deadlines_pin_starts();
        replacing_tick();
        lateness_check();
        removal_check(view, request);
        force_check(view, request);
        limits_check(view, request);
        order_check(view, request);
        waves_check(view, request);
        replacing_check(view, request);
        failover_check(view, request);
        blink_check(view, request);
        floor_note_request(view, request);
    }
    if (request->route == SET_UNREADY)
        unready_check_patch(view, request);
    else if (request->route == EVICT && !request->stranded)
        unready_check_eviction(view, request);
    unready_note_request(request);
    limits_note_request(view, request);
    lateness_note_request(request);
}

void model_note_departure(const struct request *request)
{
    if (is_removal(request->route) || is_return(request->route))
        removal_check_departure(view_of(request->replica), request);
}

static void note_removal_end(struct view *view, const struct request *request)
{
    struct told_pod *told = &view->pods[request->uid];
    sim.tally->refusals += is_refusal(request->answer);
    sim.tally->aborts += request->answer == ABORTED;
    sim.tally->unsent += request->answer == UNSENT;
    if (request->reply.retry_after && request->answer == THROTTLED && !request->pod_seen_leaving) {
        told->throttled_at = request->reply.began;
        told->quiet_until = sim.now + request->reply.retry_after;
    } else if (request->reply.began > told->throttled_at) { // the hard end has cut the wait short
        told->quiet_until = 0;
    }
    force_note_end(view, request);
    limits_note_end(view, request);
    lateness_note_end(request);
    replacing_note_end(request);
}

void model_note_end(const struct request *request)
{
    struct view *view = view_of(request->replica);
    bool accepted = request->answer == ACCEPTED;
    if (request->answer == THROTTLED && !faults.seats)
        model_note_fault(request->reply.retry_after);
    // A freeze can put off the failure of a watch or a read until its fault is long over.
    bool lost = request->answer == LOST ||
                (request->answer == ABORTED && sim.now - request->reply.began > SLOW_READ);
    bool opens_watch = (request->route == WATCH_NODES || request->route == WATCH_PODS) &&
                       request->opened_at == NEVER;
    if ((opens_watch && lost) || (request->route == READ_NODE && request->answer == LOST &&
                                  sim.now - request->reply.began > SLOW_READ))
        model_note_fault(0);
    if (request->route == LIST_PODS || request->route == READ_NODE)
        limits_note_request(view, request);
    note_silence(view);
    outage_note_end(view, request);
    leader_note_end(view, request);
    unready_note_end(view, request);
    if (is_removal(request->route))
        note_removal_end(view, request);
    else if (request->route == GIVE_BACK)
        stranded_note_give_back(view, request);
    else if (request->route == LIST_NODES && accepted)
        note_node_list(view, request);
    else if (request->route == LIST_PODS && accepted)
        note_pod_list(view, request);
    else if (request->route == READ_NODE && accepted)
        note_node_read(view, request);
    else if (request->route == LIST_SIBLINGS && accepted)
        note_sibling_list(view, request);
    else if (request->route == READ_OWNER && request->replicas >= 0 &&
             (accepted || request->answer == NOT_FOUND))
        note_owner_read(view, request);
    else if (request->route == READ_OWNER && request->set_replicas >= 0 &&
             (accepted || request->answer == NOT_FOUND))
        view->sets[request->number] = (struct told_set){request->set_replicas, sim.now};
}

void model_after_step(const struct replica *replica)
{
    const struct view *view = view_of(replica);
    replacing_after_step(view);
    if (view->consulted && (replica->policy.paused || replica->policy.dry_run))
        force_note_pause();
    // A process that is stopping waits a moment for its answers.
    for (struct request *each = network_requests; each; each = each->next) {
        if (each->replica == replica && !each->cancelled && is_removal(each->route) &&
            !is_for_caller(each) && !each->stranded && !replica->stopping)
            removal_check_running(view, each);
    }
}
