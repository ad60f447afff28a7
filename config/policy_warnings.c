#include "config/policy_warnings.h"

#include "base/text.h"

#include <strings.h>

#define NODE_PREFIX "node.kubernetes.io/"

struct review {
    const struct policy *policy;
    const char *file_name;
    struct lines warnings;
};

PRINTF(3, 4)
static void warn(struct review *review, const struct yaml *at, const char *format, ...)
{
    AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
    lines_add(&review->warnings, "%s:%u: %s", review->file_name, at->line, what);
}

// An empty list matches everything.
static bool names_cover(const struct lines *wide, const struct lines *narrow)
{
    bool covered = narrow->count;
    for (size_t i = 0; covered && i < narrow->count; i++)
        covered = lines_have(wide, narrow->items[i]);
    return covered || !wide->count;
}

// A rule's selector has one value for each key.
static bool pairs_cover(const struct selector *wide, const struct selector *narrow)
{
    for (size_t i = 0; i < wide->count; i++) {
        bool required = false;
        for (size_t j = 0; !required && j < narrow->count; j++)
            required = streq(wide->items[i].key, narrow->items[j].key) &&
                       streq(wide->items[i].values[0], narrow->items[j].values[0]);
        if (!required)
            return false;
    }
    return true;
}

// Whether `wide` matches every pod and taint that `narrow` does.
static bool rule_covers(const struct rule *wide, const struct rule *narrow)
{
    return (!wide->workloads || (narrow->workloads && !(narrow->workloads & ~wide->workloads))) &&
           names_cover(&wide->taints, &narrow->taints) &&
           names_cover(&wide->namespaces, &narrow->namespaces) &&
           names_cover(&wide->owner_kinds, &narrow->owner_kinds) &&
           pairs_cover(&wide->pod_labels, &narrow->pod_labels) &&
           pairs_cover(&wide->pod_annotations, &narrow->pod_annotations) &&
           pairs_cover(&wide->node_labels, &narrow->node_labels);
}

static void check_shadow(struct review *review, const struct yaml *list, size_t index)
{
    const struct rule *rules = review->policy->rules;
    for (size_t i = 0; i < index; i++) {
        if (!rule_covers(&rules[i], &rules[index]))
            continue;
        warn(review, list->items[index],
             "rules[%zu]: \"%s\" never applies, since \"%s\" on line %u matches the same pods and "
             "the first match counts; %s",
             index, rules[index].name, rules[i].name, list->items[i]->line,
             rule_covers(&rules[index], &rules[i]) ? "merge the two" : "move it above that rule");
        return;
    }
}

// The name, after NODE_PREFIX, of the Kubernetes taint that `key` is a slip of. NULL if none.
static const char *meant_taint(const char *key)
{
    static const char *const names[] = {"not-ready",     "unreachable",         "out-of-service",
                                        "unschedulable", "memory-pressure",     "disk-pressure",
                                        "pid-pressure",  "network-unavailable", NULL};
    const char *slash = strchr(key, '/');
    if (slash)
        return strstr(key, "kubernetes.io/") || strstr(key, "k8s.io/")
                   ? text_nearest(slash + 1, names)
                   : NULL;
    // Any bare word can be somebody's own taint, so only letter case and dashes may differ.
    for (const char *const *name = names; *name; name++) {
        AUTO_BUFFER joined = {0};
        for (const char *letter = *name; *letter; letter++)
            buffer_add(&joined, letter, *letter != '-');
        if (strcasecmp(key, *name) == 0 || strcasecmp(key, joined.data) == 0)
            return *name;
    }
    return NULL;
}

// A list that has the full key too is taken to mean both.
static void check_keys(struct review *review, const struct lines *keys, const struct yaml *list,
                       const char *path)
{
    for (size_t i = 0; i < keys->count; i++) {
        const char *name = meant_taint(keys->items[i]);
        AUTO_FREE char *full = name ? xasprintf(NODE_PREFIX "%s", name) : NULL;
        if (full && !lines_have(keys, full))
            warn(review, list->items[i],
                 "%s[%zu]: \"%s\" does not match the taint that Kubernetes sets; write %s", path, i,
                 keys->items[i], full);
    }
}

// What a rule leaves unset comes from the defaults.
static const struct settings *source_of(const struct review *review, const struct settings *own,
                                        enum setting which)
{
    return own->set[which] ? own : &review->policy->defaults;
}

// Admission adds these tolerations, but none for the NoSchedule taint of the same key.
static bool every_pod_tolerates(const struct policy *policy, const char *key)
{
    return (streq(key, taint_keys[TAINT_NOT_READY]) || streq(key, taint_keys[TAINT_UNREACHABLE])) &&
           !lines_have(&policy->drain_taints, key);
}

static void check_grace_period(struct review *review, const struct rule *rule,
                               const struct yaml *node, const char *path)
{
    const char *tolerated = NULL;
    bool others = false;
    for (size_t i = 0; i < rule->taints.count; i++) {
        if (!every_pod_tolerates(review->policy, rule->taints.items[i]))
            others = true;
        else if (!tolerated)
            tolerated = rule->taints.items[i];
    }
    // With a clamp beside it, gracePeriod is plainly meant for the rule's other taints.
    const bool *set = rule->settings.set;
    bool clamped = set[SETTING_MIN_TOLERATION] || set[SETTING_MAX_TOLERATION];
    if (set[SETTING_GRACE_PERIOD] && tolerated && !(others && clamped))
        warn(review, yaml_get(node, "gracePeriod"),
             "%s.gracePeriod: is for pods without a toleration, but Kubernetes gives every pod one "
             "for %s; set maxToleration to shorten that wait, or minToleration to lengthen it",
             path, tolerated);
}

static void check_lead(struct review *review, const struct settings *own, const struct yaml *node,
                       const char *path)
{
    const struct settings *leading = source_of(review, own, SETTING_LEAD);
    const struct settings *capping = source_of(review, own, SETTING_MAX_TOLERATION);
    span_t lead = leading->value[SETTING_LEAD], most = capping->value[SETTING_MAX_TOLERATION];
    if ((leading != own && capping != own) || own->action == RULE_SKIP ||
        !capping->set[SETTING_MAX_TOLERATION] || !most || lead < most)
        return;
    const char *key = leading == own ? "lead" : "maxToleration";
    warn(
        review, yaml_get(node, key),
        "%s.%s: lead (%s) uses up maxToleration (%s)%s, so a pod with a timed toleration leaves at "
        "once; lower lead or raise maxToleration",
        path, key, span_format(lead).text, span_format(most).text,
        leading == capping ? "" : ", counting defaults");
}

struct lines policy_warnings(const struct policy *policy, const char *file_name,
                             const struct yaml *root)
{
    struct review review = {policy, file_name};
    check_keys(&review, &policy->drain_taints, yaml_get(root, "drainTaints"), "drainTaints");
    check_lead(&review, &policy->defaults, yaml_get(root, "defaults"), "defaults");
    const struct yaml *list = yaml_get(root, "rules");
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = &policy->rules[i];
        const struct yaml *node = list->items[i];
        AUTO_FREE char *path = xasprintf("rules[%zu]", i);
        AUTO_FREE char *taints = xasprintf("%s.match.taints", path);
        check_shadow(&review, list, i);
        check_keys(&review, &rule->taints, yaml_get(yaml_get(node, "match"), "taints"), taints);
        check_grace_period(&review, rule, node, path);
        check_lead(&review, &rule->settings, node, path);
    }
    return review.warnings;
}
