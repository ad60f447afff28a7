#include "tests/sim/cluster/server.h"

#include <assert.h>

struct cluster cluster;
struct true_node node_history[HISTORY];
struct true_pod pod_history[HISTORY];

void cluster_begin(void)
{
    cluster = (struct cluster){.version = 1};
    cluster.policy =
        (struct true_policy){.rule_grace = -1, -1, -1, -1, -1, -1, -1, -1, .termination = -1};
}

struct true_node *cluster_edit_node(int index)
{
    assert(cluster.node_states < HISTORY);
    struct true_node *node = &node_history[cluster.node_states++];
    *node = cluster.nodes[index] ? *cluster.nodes[index] : (struct true_node){.index = index};
    node->at = sim.now;
    node->version = ++cluster.version;
    node->json = NULL;
    watches_wake(WATCH_NODES);
    return cluster.nodes[index] = node;
}

void cluster_add_nodes(int count)
{
    while (count--) {
        struct true_node *node = cluster_edit_node(cluster.node_count++);
        node->exists = true;
        node->created = node->ready_since = sim.now - HOUR;
    }
}

// The node lifecycle controller sets the pods unready one by one. A kubelet that is back reports
// them within 10 s.
static void set_ready(struct true_node *node, bool ready)
{
    if (node->unready != ready)
        return;
    node->unready = !ready;
    node->ready_since = sim.now;
    if (cluster.early_taints)
        node->taints_written = sim.now;
    if (cluster.web.managed)
        cluster.pods_follow_at[node->index] = sim.now + roll_span(one_in(2) ? SECOND : 10 * SECOND);
    trace("node-%d is %s", node->index, ready ? "Ready" : "not Ready");
}

static void note_health(struct true_node *node, bool was_down)
{
    if (is_down(node) != was_down)
        *(was_down ? &node->returned_at : &node->down_since) = sim.now;
}

void cluster_set_ready(int index, bool ready)
{
    struct true_node *node = cluster_edit_node(index);
    bool was_down = is_down(node);
    if (node->exists)
        set_ready(node, ready);
    note_health(node, was_down);
}

static void set_taint(struct true_node *node, int taint, bool on)
{
    struct true_taint *state = &node->taints[taint];
    // The API's times are whole seconds, so a taint that is back within one may look unchanged.
    if (!node->exists || on == state->on || (on && state->ended / SECOND == sim.now / SECOND))
        return;
    bool was_down = is_down(node);
    node->taints_written = sim.now;
    state->on = on;
    if (on) {
        state->id = cluster.taint_ids++;
        state->since = state->outage_since = sim.now;
        state->dated = is_outage_taint(taint) || one_in(2);
        state->backdated = cluster.pastes && state->dated && !is_outage_taint(taint) ? HOUR : 0;
    } else {
        state->ended = sim.now;
    }
    if (!on && is_outage_taint(taint)) {
        struct true_taint *twin = &node->taints[outage_twin(taint)];
        twin->outage_since = MIN(twin->outage_since, state->outage_since);
    }
    trace("node-%d %s %s%s", node->index, on ? "gets" : "loses", taint_name(taint),
          on && state->dated ? ", with timeAdded" : "");
    if (is_outage_taint(taint))
        set_ready(node, !on && !node->taints[outage_twin(taint)].on);
    note_health(node, was_down);
}

void cluster_set_taint(int index, int taint, bool on)
{
    set_taint(cluster_edit_node(index), taint, on);
}

void cluster_swap_outage_taints(int index)
{
    int from = cluster.nodes[index]->taints[NOT_READY].on ? NOT_READY : UNREACHABLE;
    struct true_node *node = cluster_edit_node(index);
    set_taint(node, outage_twin(from), true);
    set_taint(one_in(2) ? node : cluster_edit_node(index), from, false);
}

static struct true_pod *append_pod(struct true_pod state)
{
    assert(cluster.pod_states < HISTORY && state.uid < PODS);
    struct true_pod *pod = &pod_history[cluster.pod_states++];
    *pod = state;
    pod->at = sim.now;
    pod->version = ++cluster.version;
    pod->previous = cluster.pods[pod->uid];
    pod->json = NULL;
    watches_wake(WATCH_PODS);
    return cluster.slots[pod->slot] = cluster.pods[pod->uid] = pod;
}

struct true_pod *cluster_add_pod(int slot, int namespace, int node, int owner)
{
    cluster.slot_count = MAX(cluster.slot_count, slot + 1);
    int replica_set = owner == WEB && !cluster.web.managed ? roll(2) : 0;
    trace("pod %d arrives as %s/pod-%d on node-%d, with owner %d.%d", cluster.uids + 1,
          namespace_names[namespace], slot, node, owner, replica_set);
    return append_pod((struct true_pod){.arrived = sim.now,
                                        .created = sim.now,
                                        .ready_since = sim.now,
                                        .slot = slot,
                                        .uid = ++cluster.uids,
                                        .node = node,
                                        .namespace = namespace,
                                        .owner = owner,
                                        .replica_set = replica_set,
                                        .grace = 30,
                                        .exists = true});
}

struct true_pod *cluster_edit_pod(int slot)
{
    return append_pod(*cluster.slots[slot]);
}

void cluster_tolerate(struct true_pod *pod, int index, int taint, int64_t seconds)
{
    pod->toleration_count = MAX(pod->toleration_count, index + 1);
    pod->tolerations[index].taint = taint;
    pod->tolerations[index].seconds = taint == DRAIN ? FOREVER : seconds;
    trace("pod %d tolerates %s for %lld", pod->uid, taint == WILDCARD ? "all" : taint_name(taint),
          (long long)pod->tolerations[index].seconds);
}

void cluster_terminate(int slot, const char *disruption)
{
    struct true_pod *pod = cluster_edit_pod(slot);
    pod->terminating = true;
    pod->deleted_at = sim.now;
    pod->disruption = disruption ? disruption : pod->disruption;
    cluster.ends_at[slot] = sim.now + roll_span(faults.pods_linger ? MINUTE : 3 * SECOND);
    trace("pod %d terminates", pod->uid);
}

// As etcd's manual advises, the restore raises the revision and marks all before it as compacted.
void cluster_restore(void)
{
    trace("etcd is restored");
    for (int slot = 0; slot < cluster.slot_count; slot++) {
        if (!cluster.slots[slot]->terminating)
            continue;
        struct true_pod *pod = cluster_edit_pod(slot);
        pod->exists = pod->restored = true;
        pod->terminating = false;
        pod->disruption = NULL;
        trace("pod %d is back", pod->uid);
    }
    cluster.compacted = ++cluster.version;
    watches_expire();
}

const struct true_pod *cluster_pod_at(int uid, uint64_t version)
{
    const struct true_pod *pod = cluster.pods[uid];
    while (pod && pod->version > version)
        pod = pod->previous;
    return pod;
}

// The other half is for what goes on after the changes.
bool cluster_has_room(void)
{
    return cluster.node_states < HISTORY / 2 && cluster.pod_states < HISTORY / 2 &&
           cluster.uids < PODS / 2;
}

void cluster_tick(void)
{
    for (int slot = 0; slot < cluster.slot_count && faults.api == API_UP; slot++) {
        const struct true_pod *pod = cluster.slots[slot];
        if (pod->exists && pod->terminating && sim.now >= cluster.ends_at[slot])
            cluster_edit_pod(slot)->exists = false;
    }
}

void cluster_end(void)
{
    for (int i = 0; i < cluster.node_states; i++)
        free(node_history[i].json);
    for (int i = 0; i < cluster.pod_states; i++)
        free(pod_history[i].json);
    for (int i = 0; i < cluster.record_count; i++)
        free(cluster.records[i]);
}
