#include "eviction/rules/policy.h"

#include "eviction/rules/tools.h"
#include "model/kinds.h"

// Storage and network agents outlive the pods that need them.
enum { CRITICAL_DRAIN_WAVE = 99, DAEMON_SET_DRAIN_WAVE = 100 };
// That of system-cluster-critical. No class of a user's may have as much.
enum { CRITICAL_PRIORITY = 2000000000 };
#define OWN_DRAIN_UNREADY_FOR (5 * SECOND)
#define OWN_DRAIN_REPLACE_FIRST (2 * MINUTE)
// The cluster autoscaler gives up after two minutes, and tries every ten seconds.
#define BRIEF_HOLD (90 * SECOND)
// EKS, the least patient of the other tools, gives up after 15 minutes.
#define USUAL_HOLD (10 * MINUTE)

const struct taint eviction_taint = {"evictd/eviction", "", EFFECT_NO_SCHEDULE};

const char *const setting_names[SETTING_COUNT] = {SETTING_NAMES};
const char *const taint_keys[TAINT_OTHER] = {"node.kubernetes.io/not-ready",
                                             "node.kubernetes.io/unreachable",
                                             "node.kubernetes.io/out-of-service"};

enum taint_kind taint_kind(const struct taint *taint)
{
    for (enum taint_kind kind = 0; kind < TAINT_OTHER; kind++) {
        if (taint->effect == EFFECT_NO_EXECUTE && streq(taint->key, taint_keys[kind]))
            return kind;
    }
    return TAINT_OTHER;
}

bool node_has_failed(const struct node *node)
{
    for (size_t i = 0; i < node->taint_count; i++) {
        if (taint_kind(&node->taints[i]) != TAINT_OTHER)
            return true;
    }
    return false;
}

bool taint_outage_twin(const struct taint *taint, struct taint *other)
{
    enum taint_kind kind = taint_kind(taint);
    *other = *taint;
    other->key = taint_keys[kind == TAINT_NOT_READY ? TAINT_UNREACHABLE : TAINT_NOT_READY];
    return kind == TAINT_NOT_READY || kind == TAINT_UNREACHABLE;
}

bool taint_is_own_drain(const struct taint *taint)
{
    return taint->effect == EFFECT_NO_SCHEDULE && streq(taint->key, DRAIN_TAINT_KEY);
}

bool policy_evicts_for(const struct policy *policy, const struct taint *taint)
{
    if (taint_same(taint, &eviction_taint))
        return policy->previews_callers;
    if (taint_same(taint, &suspect_taint))
        return false;
    return taint->effect == EFFECT_NO_EXECUTE || taint_is_own_drain(taint) ||
           (taint->effect == EFFECT_NO_SCHEDULE && lines_have(&policy->drain_taints, taint->key));
}

bool policy_drains_node(const struct policy *policy, const struct node *node)
{
    for (size_t i = 0; i < node->taint_count; i++) {
        if (policy_evicts_for(policy, &node->taints[i]))
            return true;
    }
    return false;
}

static bool rule_matches(const struct rule *rule, const struct node *node, const struct pod *pod,
                         const struct taint *taint)
{
    return (!rule->taints.count || lines_have(&rule->taints, taint->key)) &&
           (!rule->namespaces.count || lines_have(&rule->namespaces, pod->namespace)) &&
           (!rule->workloads || rule->workloads & 1U << pod->workload) &&
           (!rule->owner_kinds.count || lines_have(&rule->owner_kinds, pod->owner_kind)) &&
           selector_matches(&rule->pod_annotations, &pod->annotations, NULL) &&
           selector_matches(&rule->pod_labels, &pod->labels, NULL) &&
           selector_matches(&rule->node_labels, &node->labels, NULL);
}

static const struct rule *find_rule(const struct policy *policy, const struct node *node,
                                    const struct pod *pod, const struct taint *taint)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (rule_matches(&policy->rules[i], node, pod, taint))
            return &policy->rules[i];
    }
    return NULL;
}

static void overlay(struct effective_settings *effective, const struct settings *settings)
{
    if (settings->action != RULE_UNSET)
        effective->skip = settings->action == RULE_SKIP;
    if (settings->wave_is_set)
        effective->wave = settings->wave;
    effective->replaced_ahead_of_wave &= !settings->wave_is_set;
    if (settings->max_unavailable_is_set)
        effective->max_unavailable = settings->max_unavailable;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (settings->set[i])
            effective->value[i] = settings->value[i];
    }
}

// `named` holds the settings of a rule that names the taint. Nothing else outranks these.
static void apply_own_drain(struct effective_settings *effective, const struct settings *named,
                            const struct pod *pod)
{
    if (!named->set[SETTING_REPLACE_FIRST])
        effective->value[SETTING_REPLACE_FIRST] = OWN_DRAIN_REPLACE_FIRST;
    if (!named->max_unavailable_is_set)
        effective->max_unavailable = (struct max_unavailable){.automatic = true};
    effective->lets_finish = (pod->workload == WORKLOAD_JOB || pod->meant_to_end) &&
                             pod->asks_to_finish && named->action == RULE_UNSET &&
                             !named->set[SETTING_GRACE_PERIOD];
    if (pod->workload == WORKLOAD_DAEMON_SET && named->action == RULE_UNSET && !effective->skip) {
        effective->skip = true;
        effective->rule = DRAIN_TAINT_KEY;
    }
}

// An operator may take an unready pod for a failure, so there a rule must ask for it by the kind.
static span_t unready_for(const struct policy *policy, const struct rule *rule,
                          const struct pod *pod, const struct taint *taint)
{
    bool usual = workload_kinds[pod->workload].tolerates_unready;
    if (rule && rule->settings.set[SETTING_UNREADY_FOR]) {
        bool names_kind = rule->owner_kinds.count || rule->workloads;
        return usual || names_kind ? rule->settings.value[SETTING_UNREADY_FOR] : 0;
    }
    bool drains = taint_is_own_drain(taint) || taint_same(taint, &eviction_taint) ||
                  taint_same(taint, &suspect_taint);
    return usual ? MAX(policy->defaults.value[SETTING_UNREADY_FOR],
                       drains ? OWN_DRAIN_UNREADY_FOR : 0)
                 : 0;
}

// The caller decides which pods go, when, and in what order. evictd can only hold them for a time.
static struct effective_settings for_caller(struct effective_settings effective,
                                            const struct settings *named,
                                            const struct policy *policy, const struct node *node,
                                            const struct pod *pod)
{
    bool holds = !effective.skip && !policy->paused && !policy->dry_run;
    const char *rule = effective.rule;
    apply_own_drain(&effective, named, pod);
    return (struct effective_settings){
        .rule = pod->workload == WORKLOAD_DAEMON_SET ? eviction_taint.key : rule,
        .skip = pod->workload == WORKLOAD_DAEMON_SET,
        .lets_finish = holds && effective.lets_finish,
        .default_hold = !named->set[SETTING_FORCE_AFTER],
        .max_unavailable =
            holds ? effective.max_unavailable : (struct max_unavailable){.percent = 100},
        .value = {[SETTING_REPLACE_FIRST] = holds ? effective.value[SETTING_REPLACE_FIRST] : 0,
                  [SETTING_FORCE_AFTER] = named->set[SETTING_FORCE_AFTER]
                                              ? named->value[SETTING_FORCE_AFTER]
                                          : node_cannot_wait(node) ? BRIEF_HOLD
                                                                   : USUAL_HOLD,
                  [SETTING_UNREADY_FOR] = holds ? effective.value[SETTING_UNREADY_FOR] : 0,
                  [SETTING_MAX_TOLERATION] = NEVER,
                  [SETTING_TERMINATION_GRACE_PERIOD] = NEVER,
                  [SETTING_REPLACE_AFTER] = NEVER,
                  [SETTING_EMPTY_WITHIN] = NEVER}};
}

struct effective_settings policy_settings_for(const struct policy *policy, const struct node *node,
                                              const struct pod *pod, const struct taint *taint)
{
    struct effective_settings effective = {.rule = "defaults",
                                           .max_unavailable.percent = 100,
                                           .value = {[SETTING_MAX_TOLERATION] = NEVER,
                                                     [SETTING_TERMINATION_GRACE_PERIOD] = NEVER,
                                                     [SETTING_FORCE_AFTER] = 5 * MINUTE,
                                                     [SETTING_REPLACE_AFTER] = NEVER,
                                                     [SETTING_EMPTY_WITHIN] = NEVER}};
    overlay(&effective, &policy->defaults);
    if (taint->effect != EFFECT_NO_EXECUTE && pod->workload == WORKLOAD_DAEMON_SET) {
        effective.wave = DAEMON_SET_DRAIN_WAVE;
    } else if (taint->effect != EFFECT_NO_EXECUTE && pod->priority >= CRITICAL_PRIORITY) {
        effective.wave = CRITICAL_DRAIN_WAVE;
        effective.replaced_ahead_of_wave = workload_kinds[pod->workload].overlaps;
    }
    // The machine is off, so its pods have nothing to finish.
    if (taint_kind(taint) == TAINT_OUT_OF_SERVICE)
        effective.value[SETTING_GRACE_PERIOD] = effective.value[SETTING_MIN_TOLERATION] =
            effective.value[SETTING_MAX_HOLD] = 0;
    const struct rule *rule = find_rule(policy, node, pod, taint);
    if (rule) {
        effective.rule = rule->name;
        overlay(&effective, &rule->settings);
    }
    effective.value[SETTING_UNREADY_FOR] = unready_for(policy, rule, pod, taint);
    static const struct settings nothing = {0};
    const struct settings *named = rule && rule->taints.count ? &rule->settings : &nothing;
    if (taint_same(taint, &eviction_taint))
        return for_caller(effective, named, policy, node, pod);
    if (taint_is_own_drain(taint))
        apply_own_drain(&effective, named, pod);
    if (named->set[SETTING_FORCE_AFTER])
        return effective;
    // A drain is voluntary. On a failed node, a budget would strand a dead pod for ever.
    if (taint->effect != EFFECT_NO_EXECUTE)
        effective.value[SETTING_FORCE_AFTER] = NEVER;
    else if (taint_kind(taint) != TAINT_OTHER)
        effective.value[SETTING_FORCE_AFTER] = 0;
    return effective;
}

struct hold_limits hold_limits_of(const struct effective_settings *settings,
                                  const struct node *node)
{
    bool flat = node_cannot_wait(node);
    return (struct hold_limits){settings->value[SETTING_FORCE_AFTER],
                                settings->default_hold ? BRIEF_HOLD : NEVER, flat,
                                flat && settings->default_hold};
}

bool policy_sets_suspect_unready(const struct policy *policy, const struct node *node,
                                 const struct pod *pod)
{
    const struct taint unreachable = {taint_keys[TAINT_UNREACHABLE], "", EFFECT_NO_EXECUTE};
    return policy->suspect_after && !policy->paused && !policy->dry_run &&
           !policy_settings_for(policy, node, pod, &unreachable).skip &&
           unready_for(policy, find_rule(policy, node, pod, &unreachable), pod, &suspect_taint);
}

int policy_lowest_wave(const struct policy *policy)
{
    int lowest = MIN(policy->defaults.wave, (int)CRITICAL_DRAIN_WAVE);
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (policy->rules[i].settings.wave_is_set)
            lowest = MIN(lowest, policy->rules[i].settings.wave);
    }
    return lowest;
}

bool policy_reads_annotation(const struct policy *policy, const char *key)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct selector *annotations = &policy->rules[i].pod_annotations;
        for (size_t j = 0; j < annotations->count; j++) {
            if (!key || streq(annotations->items[j].key, key))
                return true;
        }
    }
    return false;
}

void policy_free(struct policy *policy)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        struct rule *rule = &policy->rules[i];
        free(rule->name);
        lines_free(&rule->taints);
        lines_free(&rule->namespaces);
        lines_free(&rule->owner_kinds);
        selector_free(&rule->pod_labels);
        selector_free(&rule->pod_annotations);
        selector_free(&rule->node_labels);
    }
    free(policy->rules);
    lines_free(&policy->drain_taints);
    *policy = (struct policy){0};
}
