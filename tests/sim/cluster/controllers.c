// What Kubernetes does for the managed workload: its controllers, the scheduler, the kubelet and
// the garbage collectors.
#include "tests/sim/cluster/server.h"

static struct true_workload *const web = &cluster.web;

bool quota_has_room(void)
{
    int used = 0;
    for (int slot = 0; web->quota && slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        used += is_managed(pod) && pod->exists && !pod->finished;
    }
    return !web->over_quota && (!web->quota || used < web->quota);
}

// ---- The scheduler and the kubelet

static bool is_schedulable(const struct true_node *node)
{
    bool tainted = false;
    for (int taint = 0; taint < TAINTS; taint++)
        tainted |= node->taints[taint].on;
    return node->exists && !node->unready && !tainted;
}

static bool has_detached_pod(void)
{
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        if (is_alive(cluster.slots[slot]) && cluster.slots[slot]->detached)
            return true;
    }
    return false;
}

int controllers_pick_node(void)
{
    int first = roll(cluster.node_count);
    if (web->no_room || (web->kept_out && has_detached_pod()))
        return NOWHERE;
    if (web->lands_anywhere && one_in(2))
        return first;
    for (int i = 0; i < cluster.node_count; i++) {
        if (is_schedulable(cluster.nodes[(first + i) % cluster.node_count]))
            return (first + i) % cluster.node_count;
    }
    return NOWHERE;
}

static void bind_pod(struct true_pod *pod, int node)
{
    pod->node = node;
    pod->arrived = sim.now;
    pod->kept_out = node == NOWHERE && web->kept_out;
    if (node != NOWHERE && !pod->ready)
        pod->starts_at = web->never_ready ? NEVER : sim.now + roll_span(8 * SECOND);
}

static void add_pod_in(int slot, int set, int node)
{
    struct true_pod *pod = cluster_add_pod(slot, SHOP, node, web->owner);
    pod->replica_set = set;
    pod->ready = sim.now == SIM_START;
    pod->ready_since -= pod->ready ? HOUR : 0;
    bind_pod(pod, node);
}

void controllers_add_pod(int set, int node)
{
    int slot = OWN_SLOT + 1;
    while (slot < cluster.slot_count && cluster.slots[slot]->exists)
        slot++;
    if (slot < SLOTS)
        add_pod_in(slot, set, node);
}

// Most pods serve again as soon as their node is back. Some must start anew, and some never do.
static void cut_off(const struct true_pod *old)
{
    struct true_pod *pod = cluster_edit_pod(old->slot);
    pod->ready = pod->set_unready = false;
    pod->ready_since = sim.now;
    pod->starts_at = one_in(10) ? NEVER : sim.now + (one_in(5) ? roll_span(MINUTE) : 0);
    trace("pod %d is not Ready, like its node", pod->uid);
}

static void run_pod(const struct true_pod *pod)
{
    int node = pod->node == NOWHERE ? controllers_pick_node() : NOWHERE;
    if (node != NOWHERE) {
        bind_pod(cluster_edit_pod(pod->slot), node);
        trace("pod %d is bound to node-%d", pod->uid, node);
    } else if (pod->node != NOWHERE && !cluster.nodes[pod->node]->exists && one_in(100)) {
        cluster_terminate(pod->slot, NULL);
    } else if (!is_alive(pod) || sim.now < cluster.pods_follow_at[pod->node]) {
        return;
    } else if (cluster.nodes[pod->node]->unready) {
        if (pod->ready && one_in(2))
            cut_off(pod);
    } else if (pod->starts_at && sim.now >= pod->starts_at) {
        struct true_pod *started = cluster_edit_pod(pod->slot);
        started->ready = true;
        started->ready_since = sim.now;
        started->starts_at = 0;
        trace("pod %d is Ready", pod->uid);
    }
}

// ---- The workload's controllers

void controllers_begin_rollout(void)
{
    if (web->newest_set + 1 < SETS)
        web->sets[++web->newest_set] = (struct true_set){true, web->generation};
    trace("web's newest ReplicaSet is %d", web->newest_set);
}

// The oldest goes first. `unhealthy` takes from each only as many as it lacks available pods.
static void scale_down_old_sets(int most, bool unhealthy)
{
    for (int set = 0; set < web->newest_set && most > 0; set++) {
        int replicas = web->sets[set].replicas;
        int fewer = MIN(most, MAX(replicas - (unhealthy ? replica_set_count(set, true) : 0), 0));
        replica_set_scale(set, replicas - fewer);
        most -= fewer;
    }
}

// The arithmetic of Kubernetes' rolling update, to which a detached pod is not available.
static void roll_out(void)
{
    const struct true_set *newest = &web->sets[web->newest_set];
    int old = 0, available = 0, least = MAX(web->replicas - web->max_unavailable, 0);
    for (int set = 0; set <= web->newest_set; set++) {
        struct true_set *each = &web->sets[set];
        old += each != newest ? each->replicas : 0;
        available += each->replicas ? MIN(replica_set_count(set, true), each->replicas) : 0;
        if (each != newest && each->exists && !each->replicas && !replica_set_count(set, false) &&
            one_in(40))
            each->exists = false;
    }
    int room = web->replicas + (web->recreates ? 0 : web->max_surge) - old;
    replica_set_scale(web->newest_set,
                      MIN(MAX(newest->replicas, web->recreates && old ? 0 : room), web->replicas));
    int spare = old + MIN(replica_set_count(web->newest_set, true), newest->replicas) - least;
    if (web->recreates) {
        scale_down_old_sets(old, false);
    } else if (spare > 0) {
        scale_down_old_sets(spare, true);
        scale_down_old_sets(available - least, false);
    }
}

static bool has_owner(const struct true_pod *pod)
{
    const struct true_set *set = &web->sets[pod->replica_set];
    return pod->detached ? web->exists && set->generation == web->generation : set->exists;
}

static void run_deployment(void)
{
    for (int set = 0; set <= web->newest_set; set++) {
        struct true_set *each = &web->sets[set];
        each->exists &= web->exists && each->generation == web->generation;
        each->replicas *= each->exists;
    }
    replica_sets_tick();
    web->quota_refused = false;
    for (int set = 0; set <= web->newest_set; set++)
        web->quota_refused |= web->sets[set].exists && web->sets[set].quota_refused;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (is_managed(pod) && pod->exists && !pod->terminating && !has_owner(pod))
            cluster_terminate(slot, NULL);
    }
    if (web->sets[web->newest_set].exists)
        roll_out();
}

// A pod comes back under its name, once the old one has gone.
static void run_stateful_set(void)
{
    for (int slot = 1; slot <= MOST_REPLICAS && slot <= cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        bool wanted = slot <= web->replicas;
        if (pod && pod->exists && !pod->terminating && (!wanted || pod->finished))
            cluster_terminate(slot, NULL);
        else if (wanted && !(pod && pod->exists) && quota_has_room())
            add_pod_in(slot, 0, controllers_pick_node());
    }
}

bool controllers_tick(void)
{
    uint64_t version = cluster.version;
    if (!web->managed || faults.api != API_UP)
        return false;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (is_managed(pod) && pod->exists && !pod->terminating)
            run_pod(pod);
    }
    if (sim.now >= web->stalled_until)
        (web->owner == WEB ? run_deployment : run_stateful_set)();
    return cluster.version != version;
}

bool controllers_are_idle(void)
{
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        bool starts =
            cluster.nodes[pod->node]->unready
                ? pod->ready
                : (pod->starts_at && pod->starts_at != NEVER) || (pod->ready && !is_available(pod));
        if (is_managed(pod) && pod->exists &&
            (sim.now < pod->at + SECOND || pod->terminating || (is_alive(pod) && starts)))
            return false;
    }
    return sim.now >= web->stalled_until + SECOND;
}
