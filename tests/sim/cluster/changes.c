#include "tests/sim/process/replica.h"

void change_node(int index)
{
    const struct true_node *old = cluster.nodes[index];
    int how = roll(40);
    if (!old->exists || how == 0) {
        struct true_node *node = cluster_edit_node(index);
        *node = (struct true_node){.at = sim.now,
                                   .created = sim.now,
                                   .ready_since = sim.now,
                                   .version = node->version,
                                   .index = index,
                                   .generation = old->generation + !old->exists,
                                   .exists = !old->exists};
        trace("node-%d is %s", index, node->exists ? "created" : "deleted");
    } else if (how < 7) {
        cluster_swap_outage_taints(index);
    } else if (how < 36) {
        int taint = roll(TAINTS);
        cluster_set_taint(index, taint,
                          !old->taints[taint].on && (taint < OUT_OF_SERVICE || one_in(2)));
    } else {
        cluster_edit_node(index); // a status update
    }
}

// On a live pod, a toleration can be added or its seconds changed.
static void roll_toleration(struct true_pod *pod, int index)
{
    static const int64_t seconds[] = {FOREVER, FOREVER, -1, 0, 2, 5, 9, 20, 40, 18446744074};
    int taint = index < pod->toleration_count ? pod->tolerations[index].taint
                : one_in(3)                   ? WILDCARD
                                              : roll(TAINTS);
    cluster_tolerate(pod, index, taint, seconds[roll(COUNT(seconds))]);
}

static void add_pod(int slot)
{
    static const int owners[] = {NO_OWNER, JOB, DAEMON_SET, STATEFUL_SET, WEB, WEB, WEB};
    int namespace = slot == OWN_SLOT ? OWN_NAMESPACE : slot % 3 ? SHOP : BATCH;
    int node = roll(cluster.node_count);
    int owner = owners[roll(COUNT(owners))];
    if (cluster.web.owner == STATEFUL_SET && slot != OWN_SLOT && slot <= MOST_REPLICAS)
        return;                                                              // the name is its own
    if (cluster.web.managed && (owner == WEB || owner == cluster.web.owner)) // it adds those itself
        owner = JOB;
    struct true_pod *pod = cluster_add_pod(slot, namespace, node, owner);
    if (cluster.policy.waves) {
        pod->wave = roll(WAVES);
        trace("pod %d has wave %d", pod->uid, pod->wave);
    }
    pod->priority = roll(3);
    pod->grace = 15 * roll(3);
    pod->mirror = one_in(20);
    trace("pod %d has priority %d%s", pod->uid, pod->priority, pod->mirror ? ", a mirror" : "");
    for (int count = roll(TOLERATIONS + 1); pod->toleration_count < count;)
        roll_toleration(pod, pod->toleration_count);
}

void change_pod(int slot)
{
    const struct true_pod *old = cluster.slots[slot];
    int how = roll(20);
    if (!old || !old->exists) {
        add_pod(slot);
    } else if (how == 0) {
        cluster_edit_pod(slot)->finished = true;
        trace("pod %d finishes", old->uid);
    } else if (how < 3 && !old->terminating) {
        cluster_terminate(slot, NULL);
    } else if (how < 6) {
        mono_t until = (sim.now + roll_span(MINUTE)) / SECOND * SECOND;
        cluster_edit_pod(slot)->hold_until = until;
        trace("pod %d is held until %.0f", old->uid, span_seconds(until - SIM_START));
    } else {
        int index = roll(MIN(old->toleration_count + 1, TOLERATIONS));
        roll_toleration(cluster_edit_pod(slot), index);
    }
}

static void make_unready(const struct true_pod *old)
{
    if (!is_managed(old) || !is_alive(old) || !old->ready)
        return;
    struct true_pod *pod = cluster_edit_pod(old->slot);
    pod->ready = pod->set_unready = false;
    pod->ready_since = sim.now;
    pod->starts_at = one_in(5) ? NEVER : sim.now + roll_span(20 * SECOND);
    trace("pod %d is not Ready", pod->uid);
}

void change_workload(void)
{
    struct true_workload *web = &cluster.web;
    int what = roll(14);
    bool has_sets = web->owner == WEB && web->newest_set + 1 < SETS;
    if (what < 3) {
        web->replicas = one_in(8) ? 0 : 1 + roll(4);
        web->changed_at = sim.now;
        trace("web is scaled to %d", web->replicas);
    } else if (has_sets && (what == 3 || (!web->exists && one_in(4)))) {
        web->exists = !web->exists;
        web->generation += web->exists;
        if (web->exists)
            controllers_begin_rollout();
        web->changed_at = sim.now;
        trace("web is %s", web->exists ? "created" : "deleted");
    } else if (what == 4) {
        web->stalled_until = sim.now + roll_span(15 * SECOND);
        trace("web's controllers stall until %.3f", span_seconds(web->stalled_until - SIM_START));
    } else if (what < 9) {
        int how = roll(8);
        web->over_quota = how == 0;
        web->never_ready = how == 1;
        web->lands_anywhere = how == 2;
        web->no_room = how == 3;
        web->kept_out = how == 4;
        web->quota = how == 5 ? MAX(web->replicas + roll(2), 1) : 0;
        trace("web's new pods fare in way %d, with a quota of %d", how, web->quota);
    } else if (what < 11 && has_sets && web->exists) {
        web->changed_at = sim.now;
        controllers_begin_rollout();
    } else {
        make_unready(cluster.slots[roll(cluster.slot_count)]);
    }
}

void change_stance(void)
{
    static const enum stance stances[] = {ALLOWS,           ALLOWS,         BUDGET_REFUSES,
                                          BUDGET_REFUSES,   BUDGET_REFUSES, BUDGETS_OVERLAP,
                                          ADMISSION_DENIES, WEBHOOK_IS_DOWN};
    const struct true_pod *pod = cluster.slots[roll(cluster.slot_count)];
    enum stance stance = stances[roll(COUNT(stances))];
    cluster.stances[pod->namespace][pod->owner] = stance;
    trace("owner %d in %s takes stance %d", pod->owner, namespace_names[pod->namespace], stance);
}

void change_namespace(void)
{
    enum namespace_phase phase = (enum namespace_phase)roll(3);
    cluster.phases[BATCH] = phase;
    trace("%s enters phase %d", namespace_names[BATCH], phase);
}

static int sometimes(int most)
{
    return one_in(3) ? roll(most + 1) : -1;
}

void change_policy(void)
{
    struct true_policy *policy = &cluster.policy;
    policy->paused = one_in(8);
    policy->dry_run = one_in(10);
    policy->drains = one_in(2) || cluster.own_drain;
    policy->has_rule = one_in(2);
    policy->rule_skips = one_in(4);
    policy->rule_taint = roll(TAINTS + 1);
    int *seconds[] = {&policy->rule_grace, &policy->rule_force, &policy->grace,
                      &policy->least,      &policy->most,       &policy->lead,
                      &policy->max_hold,   &policy->termination};
    for (size_t i = 0; i < COUNT(seconds); i++)
        *seconds[i] = sometimes(25);
    policy->least = policy->most < 0 ? policy->least : MIN(policy->least, policy->most);
    policy->termination += !policy->termination;
    policy->force = one_in(8) ? -1 : roll(25);
    policy->per_second = one_in(5);
    policy->per_minute = one_in(5) ? 1 + roll(2) : 0;
    replicas_reload();
}

void change_something(void)
{
    int what = roll(50);
    if (faults.api != API_UP)
        return; // nobody else can write either
    if (what < 20)
        change_node(roll(cluster.node_count));
    else if (what < 45)
        change_pod(roll(cluster.slot_count));
    else if (what < 49)
        change_stance();
    else
        change_namespace();
}
