// All checks run in all worlds. A world only makes certain things likely to happen together.
#include "tests/sim/model/model.h"

static span_t seconds_between(int least, int most)
{
    return least * SECOND + roll_span((most - least) * SECOND);
}

// Changes often come in quick succession.
static span_t soon(void)
{
    return roll_span(one_in(3) ? 100 * MILLISECOND : 4 * SECOND);
}

static int any_node(void)
{
    return roll(cluster.node_count);
}

static void toggle_taint(int node, int taint)
{
    if (faults.api == API_UP)
        cluster_set_taint(node, taint, !cluster.nodes[node]->taints[taint].on);
}

// Pods without tolerations, in place of those that are gone. Their owners refuse nothing.
static void fill_slots(int count)
{
    for (int slot = 0; slot < count; slot++) {
        if (cluster.slots[slot] && cluster.slots[slot]->exists)
            continue;
        int node = any_node(), namespace = slot == OWN_SLOT ? OWN_NAMESPACE : SHOP + slot % 2;
        struct true_pod *pod = cluster_add_pod(slot, namespace, node, roll(OWNERS));
        pod->priority = roll(3);
        trace("pod %d has priority %d", pod->uid, pod->priority);
    }
}

static struct replica *pick_replica(void)
{
    bool leader = model.leader && !one_in(4);
    return &deployment.replicas[leader ? model.leader->replica->index : roll(deployment.count)];
}

static void restart(span_t after)
{
    struct replica *replica = pick_replica();
    (one_in(2) ? replica_crash : replica_stop)(replica, after);
}

static span_t blink_length(void)
{
    return seconds_between(0, one_in(4) ? 100 : 10);
}

// A node stops being Ready, mostly for a moment, and perhaps gets the taint for that.
static span_t blink(int index)
{
    if (faults.api != API_UP)
        return soon();
    const struct true_node *node = cluster.nodes[index];
    if (node->unready && !is_failed(node) && one_in(4)) {
        cluster_set_taint(index, UNREACHABLE, true);
    } else if (node->taints[UNREACHABLE].on) {
        cluster_set_taint(index, UNREACHABLE, false);
    } else {
        cluster_set_ready(index, node->unready);
    }
    return blink_length();
}

static bool has_pod_to_drain(int node)
{
    for (int slot = 0; cluster.nodes[node]->taints[DRAIN].on && slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (is_managed(pod) && is_alive(pod) && pod->node == node)
            return true;
    }
    return false;
}

// The node that is to blink now, or -1. Most blinks come in mid-drain, and end at the next change.
static int blinking_node(void)
{
    for (int node = 0; node < 2; node++) {
        if (cluster.nodes[node]->unready ? !one_in(4) : one_in(has_pod_to_drain(node) ? 4 : 20))
            return node;
    }
    return -1;
}

static void toggle_pause(void)
{
    cluster.policy.paused = !cluster.policy.paused;
    replicas_reload();
}

// Anything may happen, but nothing fails.

static void set_up_quiet(void)
{
    cluster_add_nodes(3);
    for (int slot = 0; slot < 8; slot++)
        change_pod(slot);
    for (int i = 0; i < 5; i++)
        change_stance();
    change_policy();
    faults.budgets_relent = faults.admission_denies_deletes = true;
}

static span_t act_quiet(void)
{
    if (one_in(15))
        change_policy();
    else
        change_something();
    return soon();
}

// Anything may happen, and anything may fail.

static void add_faults(void)
{
    faults.percent = 10 * roll(4);
    faults.most_lag = one_in(2) ? 2 * SECOND : 25 * SECOND;
    faults.ledger = one_in(10) ? LEDGER_FORBIDDEN + (unsigned)roll(2) : LEDGER_WORKS;
    faults.ledger_watch_forbidden = one_in(3);
    // The Lease seldom survives long delays, and without it nothing is removed.
    if (faults.most_lag > 2 * SECOND && !one_in(4)) {
        deployment.count = 1;
        deployment.elect = false;
    }
    deployment.qps = one_in(4) ? 4 : 100;
    deployment.burst = 1 + roll(20);
}

static void set_up_chaos(void)
{
    set_up_quiet();
    add_faults();
}

static void step_wall_clock(void)
{
    sim.skew = roll_span(2 * HOUR) - HOUR;
    sim.least_skew = MIN(sim.least_skew, sim.skew);
    sim.most_skew = MAX(sim.most_skew, sim.skew);
    trace("the wall clock steps by %.0f s", span_seconds(sim.skew));
}

static span_t act_chaos(void)
{
    int what = roll(120);
    if (what < 3)
        restart(roll_span(3 * SECOND));
    else if (what == 3)
        replica_freeze(pick_replica(), seconds_between(0, 30));
    else if (what == 4)
        replica_silence(pick_replica());
    else if (what == 5)
        fault_begin_outage(API_DOWN + (unsigned)roll(4), seconds_between(0, 20));
    else if (what == 6)
        server_damage_ledger();
    else if (what == 7 && faults.api == API_UP)
        cluster_restore();
    else if (what < 10 && sim.seed % 4 == 0)
        step_wall_clock();
    else
        return act_quiet();
    return soon();
}

// Some things fail for good.

static void set_up_lasting(void)
{
    set_up_quiet();
    int what = roll(6);
    faults.unreadable[0] = what < 2;
    faults.reads_hang = what == 1;
    faults.deletes_forbidden = what == 2 || what == 3;
    faults.patches_forbidden = what == 3 || what == 4;
    faults.percent = what == 5 ? 10 : 0;
    faults.most_lag = 2 * SECOND;
    faults.lasting = true;
}

// A node's reads begin to fail while its pods are blocked.
static span_t act_lasting(void)
{
    if (faults.unreadable[0] && one_in(20)) {
        faults.unreadable[1] = true;
        trace("node-1 can't be read any more");
    }
    return act_quiet();
}

// Webhooks hold requests for long, while their causes come and go.

static void set_up_webhook(void)
{
    set_up_quiet();
    faults.webhook_takes[SHOP] = seconds_between(1, 25);
}

static span_t act_webhook(void)
{
    if (!one_in(30))
        return act_quiet();
    if (one_in(2))
        restart(0);
    else
        fault_begin_outage(ETCD_FULL, 15 * SECOND);
    return soon();
}

// Many pods come due at once, behind a webhook that hangs or a priority level that rejects.

static void set_up_crowd(void)
{
    cluster_add_nodes(2);
    bool hangs = one_in(2);
    faults.webhook_takes[SHOP] = hangs ? 10 * SECOND : 0;
    faults.seats = hangs ? 0 : 3;
    faults.seat_time = (one_in(2) ? 8 : 50) * MILLISECOND;
    faults.latency = one_in(2) ? MILLISECOND : USUAL_LATENCY;
    if (hangs && one_in(2)) {
        faults.webhook_skips_evictions = true;
        cluster.stances[SHOP][JOB] = BUDGET_REFUSES;
        cluster.policy.force = roll(3);
    }
    trace(hangs ? "a webhook hangs in shop" : "a priority level has 3 seats");
    cluster_add_pod(OWN_SLOT, OWN_NAMESPACE, 1, WEB)->finished = true;
    for (int slot = 1; slot < SLOTS; slot++)
        cluster_add_pod(slot, slot > 2 ? SHOP : BATCH, slot <= 2, JOB);
}

static span_t act_crowd(void)
{
    cluster_set_taint(cluster.nodes[0]->taints[PLAIN].on, PLAIN, true);
    return seconds_between(0, 5);
}

// Budgets block a drain, while evictd restarts more often than forceAfter takes.

static void set_up_blocked(void)
{
    cluster_add_nodes(3);
    fill_slots(8);
    for (int namespace = SHOP; namespace < NAMESPACES; namespace ++) {
        for (int owner = 0; owner < OWNERS; owner++)
            cluster.stances[namespace][owner] = one_in(4) ? ALLOWS : BUDGET_REFUSES;
    }
    cluster.policy.force = 10 + roll(40);
    faults.budgets_relent = one_in(3);
}

static span_t act_blocked(void)
{
    int what = roll(12), node = any_node();
    if (what < 5) {
        restart(roll_span(SECOND));
    } else if (what < 8) {
        cluster_set_taint(node, one_in(2) ? PLAIN : VALUED, true);
    } else if (what == 8) {
        toggle_taint(node, PLAIN);
        toggle_taint(node, VALUED);
    } else if (what == 9) {
        change_stance();
    } else if (what == 10 && (cluster.policy.paused || one_in(4))) {
        toggle_pause();
    }
    return seconds_between(0, 8);
}

// One Deployment drains slowly from several nodes, of which one may become unreadable.

static void set_up_siblings(void)
{
    cluster_add_nodes(3);
    cluster_add_pod(OWN_SLOT, OWN_NAMESPACE, 0, WEB)->finished = true;
    for (int slot = 1, count = 2 + roll(5); slot <= count; slot++)
        cluster_add_pod(slot, SHOP, slot % 3, WEB);
    for (int node = 0; node < cluster.node_count; node++)
        cluster_set_taint(node, PLAIN, true);
    cluster.stances[SHOP][WEB] = BUDGET_REFUSES;
    faults.budgets_relent = !one_in(3);
    faults.reads_hang = one_in(3);
    cluster.policy.force = 20 + roll(100);
}

static span_t act_siblings(void)
{
    if (!faults.unreadable[0] && one_in(6)) {
        faults.unreadable[0] = true;
        trace("node-0 can't be read any more");
    } else if (one_in(8)) {
        restart(roll_span(SECOND));
    }
    return seconds_between(0, 15);
}

// The budget opens for a moment after a restart, while one of the nodes is slow to list.

static void set_up_slow_list(void)
{
    set_up_siblings();
    faults.budgets_relent = false;
    deployment.elect = false;
    deployment.count = 1;
}

static span_t act_slow_list(void)
{
    enum stance *stance = &cluster.stances[SHOP][WEB];
    bool opens = *stance != ALLOWS && sim.now > SIM_START + 5 * SECOND;
    *stance = opens ? ALLOWS : BUDGET_REFUSES;
    if (!opens)
        return seconds_between(8, 15);
    faults.lists_take[1] = 6 * SECOND;
    restart(0);
    return 3 * SECOND;
}

// Many nodes are tainted under the limits.

static void set_up_limits(void)
{
    cluster_add_nodes(4 + roll(NODES - 3));
    fill_slots(12);
    cluster.policy.per_minute = roll(3);
    cluster.policy.per_second = !cluster.policy.per_minute || one_in(3);
}

static span_t act_limits(void)
{
    static const int taints[] = {PLAIN, PLAIN, DRAIN, DRAIN, UNREACHABLE};
    int what = roll(12);
    if (what == 0) {
        restart(roll_span(SECOND));
    } else if (what == 1) {
        cluster.policy.drains = !cluster.policy.drains;
        replicas_reload();
    } else if (what == 2) {
        fill_slots(12);
    } else {
        for (int count = 1 + roll(3); count--;) {
            int node = any_node();
            toggle_taint(node, taints[roll(COUNT(taints))]);
        }
    }
    return seconds_between(0, 15);
}

// Nodes carry a NoSchedule taint through a drain, and then its key joins drainTaints.

static void set_up_widening(void)
{
    cluster_add_nodes(3);
    fill_slots(6);
    for (int node = 0; node < cluster.node_count; node++) {
        cluster_set_taint(node, DRAIN, true);
        cluster_set_taint(node, PLAIN, true);
    }
    cluster.policy.per_minute = 3;
}

static span_t act_widening(void)
{
    if (cluster.nodes[0]->taints[PLAIN].on && sim.now > SIM_START + 3 * SECOND) {
        for (int node = 0; node < cluster.node_count; node++)
            cluster_set_taint(node, PLAIN, false);
    } else if (!cluster.nodes[0]->taints[PLAIN].on) {
        fill_slots(6);
        cluster.policy.drains = !cluster.policy.drains;
        replicas_reload();
    }
    return seconds_between(4, 10);
}

// A node with a blocked pod is tainted again and again, for good.

static void set_up_flapping(void)
{
    cluster_add_nodes(3);
    cluster_add_pod(OWN_SLOT, OWN_NAMESPACE, FLAPPING_NODE, WEB)->finished = true;
    cluster_add_pod(1, SHOP, FLAPPING_NODE, STATEFUL_SET)->priority = -1;
    fill_slots(6);
    cluster.stances[SHOP][STATEFUL_SET] = BUDGET_REFUSES;
    cluster.policy.force = 20;
    cluster.policy.per_minute = 1;
    faults.flaps = true;
}

static span_t act_flapping(void)
{
    cluster_set_taint(1 + roll(2), VALUED, true);
    return seconds_between(0, 20);
}

static span_t flap(void)
{
    toggle_taint(FLAPPING_NODE, PLAIN);
    return cluster.nodes[FLAPPING_NODE]->taints[PLAIN].on ? 8 * SECOND : SECOND;
}

// Nodes fail, then the control plane or evictd is out for long, and then evictd restarts.

static void set_up_outage(void)
{
    cluster_add_nodes(2);
    fill_slots(4);
    for (int slot = 0; slot < cluster.slot_count; slot++)
        cluster_tolerate(cluster.slots[slot], 0, WILDCARD, 20 + roll(60));
    cluster_set_taint(0, UNREACHABLE, true);
}

static span_t act_outage(void)
{
    if (sim.now < SIM_START + 12 * SECOND) {
        toggle_taint(1, NOT_READY);
        return 12 * SECOND;
    }
    if (sim.now > SIM_START + 25 * SECOND) {
        if (faults.api == API_UP || one_in(8))
            restart(roll_span(SECOND));
        return seconds_between(5, 60);
    }
    span_t length = seconds_between(50, 130);
    if (one_in(4)) {
        for (int i = 0; i < deployment.count; i++)
            replica_crash(&deployment.replicas[i], length);
    } else {
        fault_begin_outage(one_in(2) ? ETCD_FULL : API_DOWN + (unsigned)roll(3), length);
    }
    return one_in(4) ? 15 * SECOND : length + seconds_between(1, 40);
}

// Deadlines run through handovers and freezes, with a ledger that is deleted or can't be read.

static void set_up_handover(void)
{
    cluster_add_nodes(3);
    fill_slots(6);
    for (int slot = 0; slot < cluster.slot_count; slot++)
        cluster_tolerate(cluster.slots[slot], 0, WILDCARD, 30 + roll(60));
    cluster.pastes = one_in(2);
    deployment.elect = !one_in(3);
    deployment.count = 1 + deployment.elect;
}

static span_t act_handover(void)
{
    int what = roll(12), node = any_node();
    if (what < 2) {
        faults.ledger_reads_to_fail = one_in(3) ? 1 + roll(3) : 0;
        restart(roll_span(SECOND));
    } else if (what < 4) {
        replica_freeze(&deployment.replicas[roll(deployment.count)], seconds_between(5, 40));
    } else if (what == 4 && one_in(2)) {
        server_damage_ledger();
    } else if (what < 9) {
        cluster_set_taint(node, one_in(2) ? PLAIN : VALUED, true);
    }
    return seconds_between(0, 15);
}

// Taints are lifted and put back while evictd is down, or while its watch is.

static void set_up_unwatched(void)
{
    cluster_add_nodes(2);
    fill_slots(4);
    for (int slot = 0; slot < cluster.slot_count; slot++)
        cluster_tolerate(cluster.slots[slot], 0, WILDCARD, 15 + roll(20));
}

static span_t act_unwatched(void)
{
    int what = roll(12), node = any_node();
    if (what == 0) {
        restart(seconds_between(3, 15));
    } else if (what == 1) {
        replica_silence(pick_replica());
        cluster_restore(); // so that the watch can't go on where it was
    } else {
        toggle_taint(node, PLAIN);
        return seconds_between(0, cluster.nodes[node]->taints[PLAIN].on ? 6 : 2);
    }
    return 0;
}

// etcd is restored while pods are terminating.

static void set_up_restore(void)
{
    set_up_quiet();
    faults.pods_linger = true;
}

static span_t act_restore(void)
{
    if (!one_in(10))
        return act_quiet();
    cluster_restore();
    return soon();
}

// A workload's pods are replaced first or held to its floor, while it, its nodes and evictd change.

static void set_up_workload(int owner)
{
    int replicas = one_in(3) ? 1 : 2 + roll(MOST_REPLICAS - 1);
    cluster_add_nodes(4);
    cluster_edit_node(NOWHERE);
    cluster.web = (struct true_workload){
        .managed = true,
        .exists = true,
        .owner = owner,
        .recreates = owner == WEB && one_in(15),
        .has_claim = one_in(4),
        .claim_is_exclusive = one_in(6),
        .replicas = replicas,
        .max_surge = one_in(15) ? 0 : 1 + roll(2),
        .max_unavailable = roll(3),
        // A Ready time from a list needs a wall clock that agrees with the kubelet's.
        .min_ready = sim.seed % 4 && one_in(3) ? 1 + roll(15) : 0,
        .min_available = one_in(2) ? 0 : replicas - roll(2),
        .sets = {{true, 0, replicas}}};
    cluster.web.max_unavailable += !cluster.web.max_surge;
    change_pod(OWN_SLOT);
    for (int i = 0; i < replicas; i++)
        controllers_add_pod(0, roll(2));
    cluster.policy.max_unavailable = one_in(3) ? 0 : one_in(3) ? 1 + roll(2) : AUTOMATIC;
    cluster.policy.drains = true;
    cluster.policy.replace_first = 10 + roll(40);
    // The model has one replaceFirst for all taints, so the others get that of evictd/drain.
    cluster.own_drain = sim.seed % 5 == 0;
    if (cluster.own_drain)
        cluster.policy.replace_first = 120;
    cluster.policy.force = 10 + roll(20);
    cluster.policy.per_second = one_in(4);
    cluster.policy.per_minute = one_in(6);
    // With a grace period, a replacement on a tainted node has the time to become Ready.
    cluster.web.lands_anywhere = one_in(4);
    if (cluster.web.lands_anywhere)
        cluster.policy.grace = 5 + roll(15);
    faults.budgets_relent = true;
    faults.owners_stay = one_in(40);
    faults.patches_forbidden = one_in(40);
    faults.give_backs_refused = one_in(15);
    cluster.web.quota = one_in(8) ? replicas + roll(2) : 0;
    faults.webhook_takes[SHOP] = one_in(8) ? seconds_between(1, 10) : 0;
    trace("web is of kind %d, with %d replicas, maxSurge %d, maxUnavailable %d, minReadySeconds %d "
          "and a budget for %d, under a quota of %d",
          owner, replicas, cluster.web.max_surge, cluster.web.max_unavailable,
          cluster.web.min_ready, cluster.web.min_available, cluster.web.quota);
}

static void set_up_replacing(void)
{
    set_up_workload(WEB);
}

static void set_up_stateful(void)
{
    set_up_workload(STATEFUL_SET);
    if (one_in(2))
        add_faults();
}

// A pod that is detached now is no longer due, and has no ReplicaSet to go back to.
static void abandon_deployment(void)
{
    cluster.web.exists = false;
    cluster.web.changed_at = sim.now;
    trace("web is deleted");
    for (int node = 0; node < cluster.node_count; node++) {
        for (int taint = 0; taint < TAINTS; taint++) {
            if (cluster.nodes[node]->exists && cluster.nodes[node]->taints[taint].on)
                toggle_taint(node, taint);
        }
    }
}

static span_t act_replacing(void)
{
    int what = roll(30), node = any_node();
    if (what < 12) {
        toggle_taint(node, node % 2 ? PLAIN : DRAIN);
    } else if (what < 18 && faults.api == API_UP) {
        change_workload();
    } else if (what < 21) {
        restart(roll_span(one_in(2) ? SECOND : 20 * SECOND));
    } else if (what == 21 || (what < 26 && cluster.policy.paused)) {
        toggle_pause();
    } else if (what == 26) {
        blink(node);
    } else {
        return act_quiet();
    }
    return soon();
}

// The same, and anything may fail.

static void set_up_detached(void)
{
    set_up_replacing();
    add_faults();
    faults.pods_linger = one_in(3);
}

static span_t act_detached(void)
{
    if (faults.pods_linger && faults.api == API_UP && one_in(20))
        cluster_restore();
    return one_in(3) ? act_chaos() : act_replacing();
}

static span_t act_stateful(void)
{
    return faults.most_lag ? act_detached() : act_replacing();
}

// Pods tolerate the taint of a node that blinks, as they do by default.
static void outlast_blinks(void)
{
    cluster.policy.has_rule = !one_in(4);
    cluster.policy.rule_taint = UNREACHABLE;
    cluster.policy.rule_grace = 20 + roll(100);
}

// Two nodes drain for long, with little else going on, so that every wait runs to its end.

static void set_up_draining(void)
{
    set_up_workload(one_in(4) ? STATEFUL_SET : WEB);
    cluster.policy.max_unavailable = one_in(4) ? 0 : AUTOMATIC;
    faults.budgets_relent = false;
    outlast_blinks();
}

static span_t act_draining(void)
{
    int what = roll(10), node = blinking_node();
    if (sim.seed % 3 == 0 && one_in(node >= 0 && cluster.nodes[node]->unready ? 2 : 20))
        fault_begin_outage(API_DOWN, seconds_between(55, 75));
    if (faults.api != API_UP)
        return seconds_between(0, 30);
    if (node >= 0)
        return blink(node);
    if (what < 3)
        toggle_taint(roll(2), DRAIN);
    else if (what == 3)
        restart(roll_span(SECOND));
    else
        change_workload();
    return seconds_between(0, 30);
}

// Nodes fail and come back, long before their pods' deadlines.

static void set_up_failover(void)
{
    (one_in(3) ? set_up_detached : set_up_replacing)();
    cluster.policy.replace_after = 1 + roll(10);
    cluster.policy.grace = 20 + roll(60);
}

static span_t act_failover(void)
{
    int what = roll(20);
    if (what < 8)
        toggle_taint(one_in(3) ? any_node() : roll(2), UNREACHABLE);
    else if (what > 8)
        return faults.most_lag ? act_detached() : act_replacing();
    for (int node = 0; what == 8 && faults.api == API_UP && node < cluster.node_count; node++) {
        if (cluster.nodes[node]->exists && !is_failed(cluster.nodes[node]))
            toggle_taint(node, UNREACHABLE);
    }
    return seconds_between(0, 15);
}

// A failed node has its NoSchedule taint at once, and its NoExecute taint late or never.

static void set_up_early_failure(void)
{
    set_up_failover();
    cluster.early_taints = true;
    cluster.policy.has_rule = cluster.policy.rule_skips = one_in(8);
    cluster.policy.rule_taint = UNREACHABLE;
}

static span_t act_early_failure(void)
{
    int what = roll(12);
    if (what < 8)
        blink(roll(2));
    else if (what == 8 || cluster.policy.paused)
        toggle_pause();
    else if (what == 9)
        restart(roll_span(SECOND));
    else if (faults.api == API_UP)
        change_workload();
    return seconds_between(0, 20);
}

// Other tools mark nodes and evict their pods, and may give up at any time.

static void set_up_callers(void)
{
    static const int retries[] = {0, 1, 5, 10, 20};
    set_up_workload(one_in(3) ? STATEFUL_SET : WEB);
    if (one_in(4))
        add_faults();
    cluster.policy.drains = cluster.own_drain = false;
    callers = (struct callers){true, retries[roll(COUNT(retries))] * SECOND,
                               SIM_START + seconds_between(30, 300)};
    cluster.mark = (enum mark)roll(MARKS);
    cluster.spot = one_in(3);
    cluster.teams_annotate = cluster.mark && one_in(6);
}

// Now and then the callers give up just after they have begun, and leave their marks behind.
static void toggle_mark(int node)
{
    if (sim.now > callers.give_up_at && !one_in(4))
        return;
    toggle_taint(node, DRAIN);
    if (has_pod_to_drain(node) && one_in(12))
        callers.give_up_at = MIN(callers.give_up_at, sim.now + SECOND);
}

static span_t act_callers(void)
{
    // No taint may evict here, so a node that blinks gets none.
    int what = roll(20), node = blinking_node();
    if (node >= 0 && faults.api == API_UP) {
        cluster_set_ready(node, cluster.nodes[node]->unready);
        return blink_length();
    }
    if (what < 7)
        toggle_mark(roll(2));
    else if (what < 9)
        restart(roll_span(one_in(2) ? SECOND : 20 * SECOND));
    else if (what == 9 || cluster.policy.paused)
        toggle_pause();
    else if (what == 10)
        replica_freeze(pick_replica(), seconds_between(1, 20));
    else
        change_workload();
    return seconds_between(0, 30);
}

// New pods seldom turn Ready, and little else happens, so that each hold runs to its end.

static void start_one_pod(void)
{
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (is_managed(pod) && is_alive(pod) && !pod->ready && !is_pending(pod)) {
            cluster_edit_pod(slot)->starts_at = sim.now;
            return;
        }
    }
}

static void set_up_long_hold(void)
{
    set_up_callers();
    callers.retry_after = one_in(3) ? 7 * MINUTE : seconds_between(10, 20);
    callers.give_up_at = SIM_START + 15 * MINUTE;
    callers.stagger = seconds_between(0, 40);
    cluster.web.never_ready = true;
    cluster.web.lands_anywhere = callers.list_once = one_in(2);
}

static span_t act_long_hold(void)
{
    int node = roll(2);
    if (!cluster.nodes[node]->taints[DRAIN].on)
        toggle_taint(node, DRAIN);
    else if (one_in(40))
        restart(roll_span(SECOND));
    else if (one_in(6) && faults.api == API_UP)
        start_one_pod();
    return seconds_between(0, 120);
}

// Pods of several waves share nodes, and the lower ones are blocked or slow to end.

static void set_up_waves(void)
{
    cluster.policy.waves = true;
    set_up_quiet();
    cluster.policy.drains = true;
    if (one_in(3))
        cluster.policy.per_minute = 3;
    faults.pods_linger = one_in(2);
    if (one_in(3))
        add_faults();
}

static span_t act_waves(void)
{
    int what = roll(20), node = any_node();
    if (what < 3)
        toggle_taint(node, one_in(2) ? PLAIN : DRAIN);
    else if (what == 3)
        restart(roll_span(SECOND));
    else
        return faults.most_lag ? act_chaos() : act_quiet();
    return soon();
}

// emptyWithin ends the wait for budgets, webhooks, limits, waves and replacements.

static void set_up_hard_end(void)
{
    (one_in(2) ? set_up_waves : set_up_replacing)();
    cluster.policy.empty_within = 20 + roll(40);
    faults.webhook_takes[SHOP] = one_in(4) ? seconds_between(1, 25) : 0;
}

static span_t act_hard_end(void)
{
    return cluster.web.managed ? act_replacing() : act_waves();
}

// A Service selects the workload's pods, so each is set unready before its Eviction.

static void add_service(void)
{
    static const int waits[] = {0, 2, 5, 5, 12, 25};
    struct true_workload *web = &cluster.web;
    web->has_service = !one_in(12);
    // Under the shorter period, the routes never settle.
    web->sync_period = one_in(6) ? 2 * SECOND : 10 * SECOND;
    web->budget_lag = roll_span(SECOND);
    cluster.policy.unready_for = waits[roll(COUNT(waits))];
    faults.unready_patches_refused = one_in(20);
    faults.dry_runs_skip_admission = one_in(2);
    if (one_in(10))
        cluster.stances[SHOP][web->owner] = ADMISSION_DENIES;
    trace("web has %s Service, its kubelets sync every %.0f s, and unreadyFor is %d s",
          web->has_service ? "a" : "no", span_seconds(web->sync_period),
          cluster.policy.unready_for);
}

static void set_up_services(void)
{
    set_up_draining();
    add_service();
}

// Long calm stretches let a wait run to its end.
static span_t act_services(void)
{
    return act_draining() + (one_in(3) ? MINUTE : 0);
}

static void set_up_services_in_chaos(void)
{
    (one_in(3) ? set_up_stateful : one_in(2) ? set_up_detached : set_up_replacing)();
    cluster.policy.empty_within = one_in(6) ? 20 + roll(40) : 0;
    add_service();
}

static void set_up_services_with_callers(void)
{
    set_up_callers();
    add_service();
}

// The pods of one node are set unready, just as those of another go Ready under the same budget.

static void set_up_shared_budget(void)
{
    set_up_workload(STATEFUL_SET);
    add_service();
    cluster.own_drain = true;
    cluster.policy.replace_first = 120;
    cluster.policy.max_unavailable = cluster.policy.unready_for = 0;
    cluster.web.min_available = cluster.web.replicas - 1;
}

static span_t act_shared_budget(void)
{
    if (cluster.nodes[0]->taints[DRAIN].on == cluster.nodes[1]->taints[PLAIN].on) {
        toggle_taint(0, DRAIN);
        return roll_span(SECOND);
    }
    toggle_taint(1, PLAIN);
    return seconds_between(0, 20);
}

static const struct world worlds[] = {
    {"chaos", 16, 2 * MINUTE, set_up_chaos, act_chaos},
    {"quiet", 6, 2 * MINUTE, set_up_quiet, act_quiet},
    {"lasting", 4, 2 * MINUTE, set_up_lasting, act_lasting},
    {"webhook", 3, MINUTE, set_up_webhook, act_webhook},
    {"crowd", 2, 8 * SECOND, set_up_crowd, act_crowd},
    {"blocked", 3, 2 * MINUTE, set_up_blocked, act_blocked},
    {"siblings", 2, MINUTE, set_up_siblings, act_siblings},
    {"slow-list", 1, 20 * SECOND, set_up_slow_list, act_slow_list},
    {"limits", 3, 2 * MINUTE, set_up_limits, act_limits},
    {"widening", 1, 30 * SECOND, set_up_widening, act_widening},
    {"flapping", 1, 30 * SECOND, set_up_flapping, act_flapping, flap},
    {"outage", 2, 4 * MINUTE, set_up_outage, act_outage},
    {"handover", 3, 2 * MINUTE, set_up_handover, act_handover},
    {"unwatched", 2, 30 * SECOND, set_up_unwatched, act_unwatched},
    {"restore", 1, MINUTE, set_up_restore, act_restore},
    {"replacing", 4, 2 * MINUTE, set_up_replacing, act_replacing},
    {"detached", 4, 2 * MINUTE, set_up_detached, act_detached},
    {"stateful", 2, 2 * MINUTE, set_up_stateful, act_stateful},
    {"draining", 3, 3 * MINUTE, set_up_draining, act_draining},
    {"failover", 3, 2 * MINUTE, set_up_failover, act_failover},
    {"early-failure", 1, 2 * MINUTE, set_up_early_failure, act_early_failure},
    {"callers", 4, 3 * MINUTE, set_up_callers, act_callers},
    {"long-hold", 1, 15 * MINUTE, set_up_long_hold, act_long_hold},
    {"waves", 3, 2 * MINUTE, set_up_waves, act_waves},
    {"hard-end", 3, 2 * MINUTE, set_up_hard_end, act_hard_end},
    {"services", 4, 4 * MINUTE, set_up_services, act_services},
    {"services-chaos", 4, 2 * MINUTE, set_up_services_in_chaos, act_stateful},
    {"services-callers", 2, 3 * MINUTE, set_up_services_with_callers, act_callers},
    {"shared-budget", 1, 30 * SECOND, set_up_shared_budget, act_shared_budget},
};

const struct world *world_for_seed(uint64_t seed)
{
    unsigned total = 0;
    for (size_t i = 0; i < COUNT(worlds); i++)
        total += worlds[i].weight;
    const struct world *world = worlds;
    for (uint64_t share = seed % total; share >= world->weight; world++)
        share -= world->weight;
    return world;
}

void world_begin(void)
{
    faults = (struct faults){.latency = one_in(4) ? MILLISECOND : USUAL_LATENCY};
    deployment.elect = one_in(3);
    deployment.count = 1 + (deployment.elect && !one_in(3));
    deployment.qps = 100;
    deployment.burst = 200;
    memset(&callers, 0, sizeof callers);
    cluster_begin();
    sim.world->set_up();
    server_begin();
    replicas_begin();
    model_note_change();
}

static void scale_to_zero(void)
{
    cluster.web.replicas = 0;
    cluster.web.changed_at = sim.now;
    trace("web is scaled to 0");
}

void world_calm_down(void)
{
    if (!faults.lasting)
        faults.percent = 0;
    faults.budgets_relent = faults.admission_denies_deletes = false;
    cluster.web.over_quota = cluster.web.never_ready = cluster.web.lands_anywhere = false;
    cluster.web.no_room = cluster.web.kept_out = false;
    cluster.web.quota = 0;
    if (cluster.web.owner == WEB && faults.api == API_UP && one_in(4))
        abandon_deployment();
    else if (cluster.web.managed && faults.api == API_UP && one_in(4))
        scale_to_zero();
    if (cluster.policy.paused || cluster.policy.dry_run) {
        cluster.policy.paused = cluster.policy.dry_run = false;
        replicas_reload();
    }
}
