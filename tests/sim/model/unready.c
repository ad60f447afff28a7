// A pod that a Service selects is set unready before its Eviction. That counts as its removal, so
// the checks of removal.c and floor.c judge the patch too.
#include "tests/sim/model/model.h"

#define DRAIN_UNREADY_FOR (5 * SECOND)
#define ROUTES_SETTLE_WITHIN (3 * SECOND)
#define DRY_RUNS_FOR (10 * SECOND)
#define OVERTIME (20 * SECOND)
// Any other pod of a budget waits this long after a dry run.
#define BUDGET_CATCHES_UP_WITHIN (5 * SECOND)
// evictd reads a workload this often while a pod of it is due.
#define OWNER_SEEN_WITHIN (11 * SECOND)
// For the lists and reads before a request, and a pause between two patches.
#define SENT_WITHIN (2 * SECOND)

static struct unready_record *record_of(const struct true_pod *pod)
{
    return &model.pods[pod->uid].unready;
}

static span_t unready_for(int taint)
{
    bool drains = callers.on || (taint == DRAIN && cluster.own_drain);
    return MAX(cluster.policy.unready_for * SECOND, drains ? DRAIN_UNREADY_FOR : 0);
}

static span_t shortest_wait(const struct view *view, const struct true_pod *pod)
{
    const struct told_pod *told = &view->pods[pod->uid];
    unsigned due = may_go(view, told->newest, sim.now) | may_go(view, told->applied, sim.now);
    return unready_for(due == ONLY(DRAIN) ? DRAIN : PLAIN);
}

// The watch may have yet to show the patch.
bool is_told_unready(const struct view *view, const struct true_pod *pod)
{
    return pod->set_unready || view->pods[pod->uid].patched_version >= pod->version;
}

// Whatever else happens may make the pod wait for its workload again, and then its wait begins
// anew.
static bool is_undisturbed(const struct true_pod *pod, mono_t since)
{
    mono_t last = MAX(MAX(model.changed_at, model.clear_since), record_of(pod)->interrupted_at);
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        if (other != pod && is_managed(other) && record_of(other)->stirred_at)
            last = MAX(last, record_of(other)->stirred_at);
    }
    return way_is_clear() && last < since - SECOND &&
           cluster.web.changed_at + OWNER_SEEN_WITHIN < since;
}

// A wait is counted from its first patch that lands, and before that from its first dry run.
static mono_t wait_ends_by(const struct true_pod *pod)
{
    return record_of(pod)->began_at + unready_for(DRAIN) + OVERTIME + SENT_WITHIN +
           faults.webhook_takes[SHOP];
}

// ---- What evictd may not do

static void note_healthy_pods(const struct view *view, struct unready_record *record)
{
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = view->pods[uid].sibling;
        if (pod && is_managed(pod) && is_alive(pod) && is_ready_in_api(pod))
            record->told_healthy[pod->slot] = uid;
    }
}

// While it stays due under one leader, which remembers the refusal.
static bool must_stay_ready(const struct view *view, const struct true_pod *pod)
{
    mono_t refused_at = record_of(pod)->refused_at;
    return refused_at > MAX(MAX(model.changed_at, model.faults_end_at), view->took_over_at);
}

void unready_check_patch(const struct view *view, struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    const struct told_pod *told = &view->pods[pod->uid];
    struct unready_record *record = record_of(pod);
    if (!is_managed(pod) || !cluster.web.has_service ||
        !unready_for(callers.on || view->nodes[pod->node]->taints[DRAIN].on ? DRAIN : PLAIN))
        violated("needless", "pod %d is set unready without a Service or unreadyFor", pod->uid);
    else if (!told->dry_run_passed_at || !is_fresh(told->dry_run_passed_at))
        violated("dry-run", "pod %d is set unready without a dry run that has passed", pod->uid);
    else if (must_stay_ready(view, pod))
        violated("flap", "pod %d is set unready again after admission has refused", pod->uid);
    else if (is_undisturbed(pod, record->began_at) && sim.now > wait_ends_by(pod))
        violated("endless", "pod %d is set unready again after its wait has ended", pod->uid);
    note_healthy_pods(view, record);
    floor_note_reliance(view, request, MAX(request->floor, 1));
}

bool is_unready_to_go_back(const struct view *view, const struct request *request)
{
    const struct told_pod *told = request->route == SET_UNREADY ? &view->pods[request->uid] : NULL;
    const struct true_pod *pod = told ? told->sibling : NULL;
    if (!pod || !pod->detached || !view->nodes[pod->node])
        return false;
    return callers.on ? !view->nodes[pod->node]->taints[DRAIN].on
                      : !may_go(view, told->newest, sim.now);
}

// Its ReplicaSet will delete it. So a pod that has left its Services is kept out of them until its
// routes have settled. It is no longer its budget's concern, as its workload is whole without it.
void unready_check_going_back(const struct view *view, const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    int available = 0;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *other = view->pods[uid].sibling;
        available +=
            other && uid != pod->uid && is_managed(other) && is_told_available(view, other);
    }
    if (!cluster.web.has_service || !record_of(pod)->first_dry_run_at)
        violated("needless", "pod %d is set unready only to be given back", pod->uid);
    else if (available < MAX(view->replicas, 1))
        violated("last-pod", "pod %d is set unready to go back, though it is needed", pod->uid);
    else if (view->replica->policy.paused || view->replica->policy.dry_run)
        violated("standby", "pod %d is set unready in a pause or a dry run", pod->uid);
}

// A sender answers for its own requests, but it can't know of those of the leader before it.
bool was_knowingly_set_unready(const struct request *request, const struct true_pod *pod)
{
    return pod->set_unready && request->replica && record_of(pod)->set_by == request->replica &&
           record_of(pod)->patch_sent >= view_of(request->replica)->took_over_at;
}

// For a patch. A pod that has failed or been forced since the dry run could not be foreseen.
static bool was_counted_on(const struct request *request, const struct true_pod *pod)
{
    return model.pods[request->uid].unready.told_healthy[pod->slot] == pod->uid &&
           !(is_alive(pod) && was_knowingly_set_unready(request, pod));
}

// For an Eviction, which only the budget's status judges. evictd forgets what that has yet to show
// when it restarts, or when the unready pod stops being due.
static bool is_forgotten(const struct request *request, const struct true_pod *pod)
{
    mono_t changed_at = MAX(cluster.nodes[pod->node]->at, model.reloaded_at);
    return is_alive(pod) && pod->set_unready &&
           (!was_knowingly_set_unready(request, pod) || changed_at >= record_of(pod)->patch_sent);
}

static bool breaks_budget(const struct request *request,
                          bool (*counts_too)(const struct request *, const struct true_pod *))
{
    int healthy = 0;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *pod = cluster.pods[uid];
        healthy += uid != request->uid && is_managed(pod) &&
                   ((is_alive(pod) && is_ready_in_api(pod)) || counts_too(request, pod));
    }
    return healthy < cluster.web.min_available;
}

void unready_check_patch_landing(const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    struct unready_record *record = record_of(pod);
    sim.tally->unready++;
    if (!pod->ready)
        violated("needless", "pod %d is set unready though it is not Ready", pod->uid);
    else if (breaks_budget(request, was_counted_on))
        violated("budget", "pod %d is set unready, and its budget has no room for that", pod->uid);
    floor_check_unready(request);
    record->first_set_at = record->first_set_at ? record->first_set_at : sim.now;
    record->set_at = sim.now;
    record->set_by = request->replica;
    record->patch_sent = request->reply.began;
}

// One that has been asked about, tried or set unready may be on its way out.
static bool has_lasting_sibling(const struct true_pod *pod)
{
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        const struct pod_record *record = &model.pods[other->uid];
        if (other != pod && is_sure_to_be_available(other) && !record->ever_tried &&
            !record->asked_at)
            return true;
    }
    return false;
}

// An operator may wait for a real Eviction behind a budget that it keeps closed. So once that
// has refused this process's dry runs for 10 s in a row, one Eviction may follow each of them.
static bool budget_has_long_refused(const struct true_pod *pod)
{
    return !callers.on && record_of(pod)->may_follow_dry_run;
}

// These are the contract's reasons for which a pod goes as it is.
static bool may_go_as_it_is(const struct view *view, const struct true_pod *pod)
{
    const struct unready_record *record = record_of(pod);
    const struct true_node *node = cluster.nodes[pod->node];
    mono_t first = MIN(record->first_dry_run_at ? record->first_dry_run_at : NEVER, sim.now);
    return !pod->ready || !is_alive(pod) || !node->exists || is_down(node) ||
           !is_settled(node->at) || !has_lasting_sibling(pod) || record->may_stay_ready ||
           budget_has_long_refused(pod) || model.services_unread || !view->replicas ||
           !is_settled(model.reloaded_at) ||
           sim.now >= first + shortest_wait(view, pod) + OVERTIME - clock_error();
}

bool unready_check_release(const struct view *view, const struct true_pod *pod)
{
    const struct unready_record *record = record_of(pod);
    span_t wait = shortest_wait(view, pod);
    if (!cluster.web.has_service || !wait || may_go_as_it_is(view, pod))
        return false;
    // A new leader has only the condition's timestamp, which is by the wall clock.
    mono_t now = sim.now + (record->patch_sent < view->took_over_at ? clock_error() : 0);
    mono_t set_at = pod->set_unready ? pod->unready_at : record->set_at;
    sim.tally->routed++;
    if (!is_told_unready(view, pod))
        violated("routes", "pod %d goes while it is in its Services", pod->uid);
    else if (now < record->first_set_at + wait)
        violated("routes", "pod %d goes before it has been unready for unreadyFor", pod->uid);
    else if (now < set_at + MIN(wait, ROUTES_SETTLE_WITHIN))
        violated("routes", "pod %d goes before its routes have settled", pod->uid);
    return true;
}

void unready_check_eviction(const struct view *view, struct request *request)
{
    const struct told_pod *told = &view->pods[request->uid];
    const struct true_pod *pod = told->sibling;
    if (!pod || !told->newest || !is_managed(pod) || may_be_exempt(view, pod))
        return;
    request->has_time = pod->ready && !is_known_to_be_down(view->nodes[pod->node]) &&
                        !force_may_be_due(view, told->newest, sim.now);
    // Until the watch has shown the patch, evictd has no version of the pod to name.
    request->must_be_unready =
        request->has_time && unready_check_release(view, pod) && pod->set_unready;
}

void unready_check_eviction_landing(const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    if (!is_managed(pod) || !is_ready_in_api(pod))
        return;
    if (request->must_be_unready)
        violated("routes", "pod %d is evicted just after its kubelet has set it Ready", pod->uid);
    else if (request->has_time && breaks_budget(request, is_forgotten))
        violated("budget", "pod %d spends what its budget has given to an unready pod", pod->uid);
}

// ---- The traffic

void unready_note_request(const struct request *request)
{
    if (request->uid > 0)
        record_of(cluster.pods[request->uid])->stirred_at = sim.now;
}

static void note_dry_run(struct view *view, const struct request *request)
{
    const struct true_pod *pod = cluster.pods[request->uid];
    struct unready_record *record = record_of(pod);
    // The budget may still count a pod as unready that its kubelet has just set Ready again.
    bool passed = request->answer == ACCEPTED || (request->by_budget && record->first_dry_run_at);
    view->pods[pod->uid].dry_run_passed_at = passed ? sim.now : 0;
    bool closed = request->by_budget && request->answer == REFUSED;
    if (request->answer == ACCEPTED || (closed && !view->dry_runs_refused_since))
        view->dry_runs_refused_since = closed ? sim.now : 0;
    record->may_follow_dry_run = closed && sim.now >= view->dry_runs_refused_since + DRY_RUNS_FOR;
    if (!passed)
        return;
    model.dry_run_at = sim.now;
    memset(record->told_healthy, 0, sizeof record->told_healthy);
    note_healthy_pods(view, record);
    record->first_dry_run_at = record->first_dry_run_at ? record->first_dry_run_at : sim.now;
    // evictd's own count of the budget may have refused the last one, which no request shows.
    if (!record->patched_since_dry_run || !is_undisturbed(pod, record->began_at))
        record->began_at = sim.now;
    record->patched_since_dry_run = false;
}

void unready_note_end(struct view *view, const struct request *request)
{
    enum answer answer = request->answer;
    bool lists = request->route == LIST_SERVICES || request->route == LIST_BUDGETS ||
                 request->route == LIST_BUDGET_PODS;
    model.services_unread |= lists && answer != ACCEPTED && answer != ABORTED;
    if (request->uid <= 0)
        return;
    const struct true_pod *pod = cluster.pods[request->uid];
    struct unready_record *record = record_of(pod);
    bool denied = is_refusal(answer) && !request->by_budget;
    record->stirred_at = sim.now;
    if (is_refusal(answer) || request->route == DETACH || request->route == GIVE_BACK)
        record->interrupted_at = sim.now;
    if (request->route == EVICT && is_refusal(answer))
        record->may_follow_dry_run = false;
    if (request->route == DRY_RUN) {
        note_dry_run(view, request);
        record->may_stay_ready |= answer != ACCEPTED && answer != ABORTED && !request->by_budget;
    } else if (request->route == SET_UNREADY) {
        // A false answer leaves the pod Ready, and evictd can't tell.
        bool landed = record->patch_sent == request->reply.began;
        record->may_stay_ready |= denied || answer == FORBIDDEN || (answer == ACCEPTED && !landed);
        record->patched_since_dry_run = true;
        record->refused_at = denied ? sim.now : record->refused_at;
        if (answer == ACCEPTED)
            view->pods[pod->uid].patched_version = request->version;
    } else if (request->route == EVICT && denied && record->first_dry_run_at) {
        record->may_stay_ready = true;
        record->refused_at = request->must_be_unready ? sim.now : record->refused_at;
    }
}

// ---- What evictd must do

bool may_be_leaving_services(const struct true_pod *pod)
{
    return is_alive(pod) &&
           (pod->set_unready || (record_of(pod)->began_at && sim.now <= wait_ends_by(pod)) ||
            // A new leader begins the wait of a pod that it finds unready.
            (record_of(pod)->set_at && sim.now <= pod->at + unready_for(DRAIN) + OVERTIME &&
             pod->previous->set_unready && record_of(pod)->began_at < model.clear_since));
}

bool unready_may_hold(const struct true_pod *pod)
{
    return may_be_leaving_services(pod) || (cluster.web.min_available && model.dry_run_at &&
                                            sim.now <= model.dry_run_at + BUDGET_CATCHES_UP_WITHIN);
}

void unready_tick(void)
{
    for (int slot = 0; cluster.web.has_service && slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        const struct unready_record *record = record_of(pod);
        if (!is_alive(pod) || !pod->set_unready || callers.on || deployment.qps < 100 ||
            webhook_is_slow() || !is_undisturbed(pod, record->began_at))
            continue;
        mono_t goes_at =
            MAX(record->began_at + unready_for(DRAIN), pod->unready_at + ROUTES_SETTLE_WITHIN);
        if (sim.now > goes_at + SENT_WITHIN)
            violated("unready-late", "pod %d is unready for longer than it needs to be", pod->uid);
    }
}
