#include "base/intern.h"
#include "tests/sim/sim.h"

#include <stdio.h>

#define EPOCH_MS INT64_C(1800000000000)

const struct taint sim_taints[TAINTS] = {
    {"plain", "", EFFECT_NO_EXECUTE},
    {"valued", "x", EFFECT_NO_EXECUTE},
    {"node.kubernetes.io/not-ready", "", EFFECT_NO_EXECUTE},
    {"node.kubernetes.io/unreachable", "", EFFECT_NO_EXECUTE},
    {"node.kubernetes.io/out-of-service", "", EFFECT_NO_EXECUTE},
    {"drain", "", EFFECT_NO_SCHEDULE},
};

static struct true_node *edit_node(struct sim *sim, int index)
{
    struct true_node *node = &sim->node_history[sim->node_states++];
    *node = sim->nodes[index] ? *sim->nodes[index] : (struct true_node){.index = index};
    node->at = sim->now;
    node->version = ++sim->version;
    return sim->nodes[index] = node;
}

static struct true_pod *edit_pod(struct sim *sim, int slot)
{
    struct true_pod *pod = &sim->pod_history[sim->pod_states++];
    *pod = sim->pods[slot] ? *sim->pods[slot] : (struct true_pod){.slot = slot};
    pod->at = sim->now;
    pod->version = ++sim->version;
    return sim->pods[slot] = pod;
}

static void set_taint(struct sim *sim, struct true_node *node, int taint, bool on)
{
    // The API's times are whole seconds, so a taint that is back within one may look unchanged.
    if (on == node->taints[taint].on ||
        (on && node->taints[taint].ended / SECOND == sim->now / SECOND))
        return;
    int twin = taint == NOT_READY ? UNREACHABLE : taint == UNREACHABLE ? NOT_READY : taint;
    node->written = sim->now;
    node->taints[taint].on = on;
    if (on) {
        node->taints[taint].since = node->taints[taint].outage_since = sim->now;
        node->taints[taint].dated = twin != taint || roll(sim, 2);
    } else {
        node->taints[taint].ended = sim->now;
        node->taints[twin].outage_since =
            MIN(node->taints[twin].outage_since, node->taints[taint].outage_since);
    }
    trace(sim, "node-%d %s %s", node->index, on ? "gets" : "loses", sim_taints[taint].key);
}

static void change_node(struct sim *sim, int index)
{
    struct true_node *node = edit_node(sim, index);
    unsigned how = roll(sim, 40);
    if (!node->exists || how == 0) {
        *node = (struct true_node){sim->now, index, node->generation + !node->exists, !node->exists,
                                   node->version};
        trace(sim, "node-%d is %s", index, node->exists ? "created" : "deleted");
    } else if (how < 7) {
        int from = node->taints[NOT_READY].on ? NOT_READY : UNREACHABLE;
        set_taint(sim, node, NOT_READY + UNREACHABLE - from, true);
        set_taint(sim, node, from, false);
    } else if (how < 36) { // the rest are status updates
        int taint = (int)roll(sim, TAINTS);
        set_taint(sim, node, taint,
                  !node->taints[taint].on && (taint < OUT_OF_SERVICE || roll(sim, 2)));
    }
    driver_publish(sim, node, NULL);
}

static void roll_toleration(struct sim *sim, struct true_pod *pod, int index)
{
    static const int64_t seconds[] = {FOREVER, FOREVER, -1, 0, 2, 5, 9, 20, 40, 18446744074};
    int taint = roll(sim, 3) ? (int)roll(sim, TAINTS) : WILDCARD;
    if (index == pod->toleration_count)
        pod->tolerations[pod->toleration_count++].taint = taint;
    pod->tolerations[index].seconds =
        pod->tolerations[index].taint == DRAIN ? FOREVER : seconds[roll(sim, COUNT(seconds))];
    trace(sim, "pod %d tolerates taint %d for %lld", pod->uid, pod->tolerations[index].taint,
          (long long)pod->tolerations[index].seconds);
}

static void terminate(struct sim *sim, struct true_pod *pod, enum disruption disruption)
{
    pod->terminating = true;
    pod->disruption = disruption;
    trace(sim, "pod %d terminates", pod->uid);
    driver_post(sim, (struct message){POD_ENDS, .slot = pod->slot, .uid = pod->uid},
                roll_span(sim, 3 * SECOND));
}

// A new pod takes the name of the one before it in its slot.
static void change_pod(struct sim *sim, int slot)
{
    struct true_pod *pod = edit_pod(sim, slot);
    unsigned how = roll(sim, 20);
    if (!pod->exists) {
        *pod = (struct true_pod){sim->now,           sim->now,       .slot = slot,
                                 .uid = ++sim->uids, .exists = true, .version = pod->version};
        pod->node = (int)roll(sim, NODES);
        pod->owner = (int)roll(sim, OWNERS);
        pod->priority = (int)roll(sim, 3);
        pod->grace = 15 * (int)roll(sim, 3);
        pod->mirror = how == 0;
        trace(sim, "pod %d of owner %d arrives on node-%d", pod->uid, pod->owner, pod->node);
        for (int count = (int)roll(sim, TOLERATIONS + 1); pod->toleration_count < count;)
            roll_toleration(sim, pod, pod->toleration_count);
    } else if (how == 0) {
        pod->finished = true;
    } else if (how < 3 && !pod->terminating) {
        terminate(sim, pod, DISRUPTION_NONE);
    } else if (how < 6) {
        pod->hold_until = (sim->now + roll_span(sim, MINUTE)) / SECOND * SECOND;
    } else {
        roll_toleration(sim, pod,
                        (int)roll(sim, (unsigned)MIN(pod->toleration_count + 1, TOLERATIONS)));
    }
    driver_publish(sim, NULL, pod);
}

void world_end_pod(struct sim *sim, int slot, int uid)
{
    if (!sim->pods[slot]->exists || sim->pods[slot]->uid != uid)
        return;
    edit_pod(sim, slot)->exists = false;
    driver_publish(sim, NULL, sim->pods[slot]);
}

static int sometimes(struct sim *sim, unsigned most)
{
    return roll(sim, 3) ? -1 : (int)roll(sim, most + 1);
}

void world_roll_policy(struct sim *sim)
{
    struct true_policy *policy = &sim->policy;
    policy->paused = !roll(sim, 8);
    policy->dry_run = !roll(sim, 10);
    policy->drains = roll(sim, 2);
    policy->has_rule = roll(sim, 2);
    policy->rule_skips = !roll(sim, 4);
    policy->rule_taint = (int)roll(sim, TAINTS + 1);
    int *seconds[] = {&policy->rule_grace, &policy->rule_force, &policy->grace,
                      &policy->least,      &policy->most,       &policy->lead,
                      &policy->max_hold,   &policy->termination};
    for (size_t i = 0; i < COUNT(seconds); i++)
        *seconds[i] = sometimes(sim, 25);
    policy->least = policy->most < 0 ? policy->least : MIN(policy->least, policy->most);
    policy->termination += !policy->termination;
    policy->force = roll(sim, 8) ? (int)roll(sim, 25) : -1;
    policy->per_second = roll(sim, 5) ? 0 : 1;
    policy->per_minute = roll(sim, 5) ? 0 : 1 + (int)roll(sim, 2);
}

static void roll_stance(struct sim *sim)
{
    static const enum outcome stances[] = {
        OUTCOME_REMOVED, OUTCOME_REMOVED,   OUTCOME_BUDGET,  OUTCOME_BUDGET,
        OUTCOME_BUDGET,  OUTCOME_ADMISSION, OUTCOME_WEBHOOK, OUTCOME_NAMESPACE_TERMINATING};
    unsigned owner = roll(sim, OWNERS);
    sim->stance[owner] = stances[roll(sim, COUNT(stances))];
}

void world_create(struct sim *sim)
{
    for (int i = 0; i < NODES; i++)
        change_node(sim, i);
    for (int i = 0; i < SLOTS; i++)
        change_pod(sim, i);
    for (int i = 0; i < OWNERS; i++)
        roll_stance(sim);
    world_roll_policy(sim);
}

void world_change(struct sim *sim)
{
    unsigned what = roll(sim, 10);
    if (what < 4)
        change_node(sim, (int)roll(sim, NODES));
    else if (what < 9)
        change_pod(sim, (int)roll(sim, SLOTS));
    else
        roll_stance(sim);
}

enum outcome world_serve(struct sim *sim, const struct message *request)
{
    const struct true_pod *pod = sim->pods[request->slot];
    if (!pod->exists || pod->uid != request->uid)
        return OUTCOME_GONE;
    if (request->action.kind == ACTION_MARK || pod->terminating)
        return OUTCOME_REMOVED;
    // A budget lets a pod through now and then, and admission sometimes denies a DELETE too.
    enum outcome stance = sim->stance[pod->owner];
    bool evict = request->action.kind == ACTION_EVICT;
    bool relents = stance == OUTCOME_BUDGET && !sim->calm && !roll(sim, 6);
    if (stance != OUTCOME_REMOVED && !relents &&
        (evict || (stance == OUTCOME_ADMISSION && !sim->calm)))
        return stance;
    terminate(sim, edit_pod(sim, request->slot),
              evict ? DISRUPTION_EVICTION_API : DISRUPTION_OTHER);
    driver_publish(sim, NULL, sim->pods[request->slot]);
    return OUTCOME_REMOVED;
}

static const char *numbered(const char *prefix, int number)
{
    char text[32];
    snprintf(text, sizeof text, "%s-%d", prefix, number);
    return intern(text);
}

static wall_t whole_seconds(mono_t time)
{
    return (wall_t){EPOCH_MS + time / SECOND * 1000};
}

struct moment world_moment(const struct sim *sim)
{
    mono_t wall = sim->now + sim->skew;
    return (struct moment){sim->now, {EPOCH_MS + wall / MILLISECOND}, wall % MILLISECOND};
}

struct node *world_node_object(const struct true_node *state)
{
    struct node *node = xcalloc(1, sizeof *node);
    *node = (struct node){numbered("node", state->index),
                          numbered("uid", state->generation * NODES + state->index), state->version,
                          .taints_written = whole_seconds(state->written)};
    for (int i = 0; i < TAINTS; i++) {
        if (!state->taints[i].on)
            continue;
        struct taint *taint = APPEND(node->taints, node->taint_count);
        *taint = taint_copy(&sim_taints[i]);
        if (state->taints[i].dated)
            taint->added = whole_seconds(state->taints[i].since);
    }
    return node;
}

struct pod *world_pod_object(const struct true_pod *state)
{
    struct pod *pod = xcalloc(1, sizeof *pod);
    *pod = (struct pod){
        .namespace = intern("default"),
        .name = numbered("pod", state->slot),
        .uid = numbered("uid", state->uid),
        .node = numbered("node", state->node),
        .owner_uid = state->owner == NO_OWNER ? intern("") : numbered("owner", state->owner),
        .owner_name = intern("owner"),
        .hold_until = state->hold_until
                          ? intern(wall_format(whole_seconds(state->hold_until), 0).text)
                          : NULL,
        .version = state->version,
        .scheduled = whole_seconds(state->arrived),
        .grace_seconds = state->grace,
        .priority = state->priority,
        .workload = state->owner == NO_OWNER     ? WORKLOAD_NONE
                    : state->owner == DAEMON_SET ? WORKLOAD_DAEMON_SET
                                                 : WORKLOAD_DEPLOYMENT,
        .phase = state->finished ? PHASE_FINISHED : PHASE_RUNNING,
        .disruption = state->disruption,
        .terminating = state->terminating,
        .mirror = state->mirror};
    for (int i = 0; i < state->toleration_count; i++) {
        int taint = state->tolerations[i].taint;
        int64_t seconds = state->tolerations[i].seconds;
        bool any = taint == WILDCARD;
        *APPEND(pod->tolerations, pod->toleration_count) =
            (struct toleration){intern(any ? "" : sim_taints[taint].key),
                                intern(any ? "" : sim_taints[taint].value),
                                any ? OP_EXISTS : OP_EQUAL,
                                any ? EFFECT_NO_EXECUTE : sim_taints[taint].effect,
                                seconds != FOREVER,
                                seconds};
    }
    return pod;
}

static void set(struct settings *settings, enum setting which, int seconds)
{
    settings->set[which] = seconds >= 0;
    settings->value[which] = seconds * SECOND;
}

void world_policy_object(const struct true_policy *from, struct policy *policy)
{
    policy_free(policy);
    *policy =
        (struct policy){from->dry_run, from->paused, from->per_second, (unsigned)from->per_minute};
    const int defaults[SETTING_COUNT] = {from->grace,       from->least, from->most,    from->lead,
                                         from->termination, from->force, from->max_hold};
    for (enum setting which = 0; which < SETTING_COUNT; which++)
        set(&policy->defaults, which, defaults[which]);
    if (from->drains)
        *APPEND(policy->drain_taints.items, policy->drain_taints.count) =
            xstrdup(sim_taints[DRAIN].key);
    if (!from->has_rule)
        return;
    struct rule *rule = APPEND(policy->rules, policy->rule_count);
    rule->name = xstrdup("rule");
    rule->settings.action = from->rule_skips ? RULE_SKIP : RULE_UNSET;
    set(&rule->settings, SETTING_GRACE_PERIOD, from->rule_grace);
    set(&rule->settings, SETTING_FORCE_AFTER, from->rule_force);
    if (from->rule_taint != WILDCARD)
        *APPEND(rule->taints.items, rule->taints.count) = xstrdup(sim_taints[from->rule_taint].key);
}
