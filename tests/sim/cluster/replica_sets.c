// The ReplicaSet controller. It looks at a ReplicaSet only when something has woken it.
#include "tests/sim/cluster/server.h"

#define FIRST_BACK_OFF (160 * MILLISECOND) // the five before it pass within one tick
#define LONGEST_BACK_OFF (1000 * SECOND)
#define EXPECTATIONS_LAST (5 * MINUTE)

static struct true_workload *const web = &cluster.web;

static bool is_member(const struct true_pod *pod, int set)
{
    return is_managed(pod) && is_alive(pod) && !pod->detached && pod->replica_set == set;
}

int replica_set_count(int set, bool available)
{
    int count = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++)
        count += is_member(cluster.slots[slot], set) &&
                 (!available || is_available(cluster.slots[slot]));
    return count;
}

// ---- Which pod goes

// These are found by their labels, so detached pods count.
static int count_neighbours(const struct true_pod *pod)
{
    int count = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *other = cluster.slots[slot];
        count += is_managed(other) && is_alive(other) && other->node == pod->node;
    }
    return count;
}

// Ages are compared by their logarithms, and where those are equal by UID, which is arbitrary.
static bool is_younger(const struct true_pod *a, mono_t a_since, const struct true_pod *b,
                       mono_t b_since)
{
    int a_rank = __builtin_clzll((uint64_t)(sim.now - a_since) | 1);
    int b_rank = __builtin_clzll((uint64_t)(sim.now - b_since) | 1);
    return a_rank != b_rank ? a_rank > b_rank : a->uid * 37 % 101 < b->uid * 37 % 101;
}

// No pod here has a deletion cost or restarts, and only one without a node is Pending.
static bool goes_before(const struct true_pod *a, const struct true_pod *b)
{
    if (is_pending(a) != is_pending(b))
        return is_pending(a);
    if (is_ready_in_api(a) != is_ready_in_api(b))
        return is_ready_in_api(b);
    if (count_neighbours(a) != count_neighbours(b))
        return count_neighbours(a) > count_neighbours(b);
    if (a->ready && a->ready_since / SECOND != b->ready_since / SECOND)
        return is_younger(a, a->ready_since, b, b->ready_since);
    return is_younger(a, a->created, b, b->created);
}

static void choose_victim(int set)
{
    const struct true_pod *worst = NULL;
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (is_member(pod, set) && !web->victims[slot] && (!worst || goes_before(pod, worst)))
            worst = pod;
    }
    if (!worst)
        return;
    web->victims[worst->slot] = worst->uid;
    trace("ReplicaSet %d chooses to delete pod %d", set, worst->uid);
}

// A DELETE lands a tick after the choice. The controller does not see it if the pod has another
// owner by then, and waits until its expectation runs out.
static void delete_victims(void)
{
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        bool chosen = web->victims[slot] == pod->uid;
        web->victims[slot] = 0;
        if (!chosen || !pod->exists || pod->terminating)
            continue;
        cluster_terminate(slot, NULL);
        if (!pod->detached)
            continue;
        struct true_set *set = &web->sets[pod->replica_set];
        set->retry_at = set->expects_until = sim.now + EXPECTATIONS_LAST;
        trace("ReplicaSet %d waits for a deletion that it will not see", pod->replica_set);
    }
}

// ---- When it looks

static void wake_for_pod_events(void)
{
    for (; web->pod_states_seen < cluster.pod_states; web->pod_states_seen++) {
        const struct true_pod *pod = &pod_history[web->pod_states_seen];
        if (is_managed(pod) && (!pod->detached || !pod->previous->detached))
            web->sets[pod->replica_set].woken = true;
    }
}

// Returns whether the quota let it create all that it lacks.
static bool keep_count(int number)
{
    int surplus = replica_set_count(number, false) - web->sets[number].replicas;
    for (; surplus > 0; surplus--)
        choose_victim(number);
    for (; surplus < 0 && quota_has_room(); surplus++)
        controllers_add_pod(number, controllers_pick_node());
    return !surplus;
}

static void sync_set(int number)
{
    struct true_set *set = &web->sets[number];
    bool expects = sim.now < set->expects_until, refused = !expects && !keep_count(number);
    if (refused != set->quota_refused)
        trace("ReplicaSet %d %s ReplicaFailure", number, refused ? "gets" : "loses");
    set->woken = false;
    set->quota_refused = refused;
    set->back_off = refused ? MIN(MAX(2 * set->back_off, FIRST_BACK_OFF), LONGEST_BACK_OFF) : 0;
    // The queue keeps the earlier of two times.
    if (set->retry_at <= sim.now || (refused && sim.now + set->back_off < set->retry_at))
        set->retry_at = refused ? sim.now + set->back_off : NEVER;
}

void replica_sets_tick(void)
{
    delete_victims();
    wake_for_pod_events();
    for (int number = 0; number <= web->newest_set; number++) {
        const struct true_set *set = &web->sets[number];
        if (set->exists && (set->woken || sim.now >= set->retry_at))
            sync_set(number);
    }
}

void replica_set_scale(int number, int replicas)
{
    struct true_set *set = &web->sets[number];
    if (set->replicas == replicas)
        return;
    set->replicas = replicas;
    set->scaled_at = sim.now;
    set->woken = true;
    trace("ReplicaSet %d is scaled to %d", number, replicas);
}
