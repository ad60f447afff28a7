#include "config/policy_file.h"

#include "base/text.h"
#include "base/yaml.h"
#include "config/policy_warnings.h"
#include "model/names.h"

#include <math.h>

enum { RULE_LIMIT = 100, PROBLEM_LIMIT = 1000, WAVE_LIMIT = 1000000 };
static const struct yaml_limits limits = {.depth = 16, .aliases = 100, .nodes = 20000};

#define SHORTEST_SUSPECT_AFTER (15 * SECOND)

struct parser {
    struct policy_file *file;
    const char *name;
};

// A value and the way to it, such as "rules[0].match".
struct field {
    const struct yaml *node;
    char path[160];
};

PRINTF(3, 4)
static void problem(struct parser *parser, const struct field *field, const char *format, ...)
{
    AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
    struct policy_file *file = parser->file;
    if (file->problems.count < PROBLEM_LIMIT)
        lines_add(&file->problems, "%s:%u: %s%s%s", parser->name, field->node->line, field->path,
                  *field->path ? ": " : "", what);
}

static struct field member(const struct field *parent, const char *key, const struct yaml *node)
{
    struct field child = {node};
    snprintf(child.path, sizeof child.path, "%.90s%s%.64s", parent->path, *parent->path ? "." : "",
             key);
    return child;
}

static struct field get(const struct field *parent, const char *key)
{
    return member(parent, key, yaml_get(parent->node, key));
}

static struct field element(const struct field *parent, size_t index)
{
    struct field child = {parent->node->items[index]};
    snprintf(child.path, sizeof child.path, "%.130s[%zu]", parent->path, index);
    return child;
}

// False, quietly, for a field that is not there.
static bool expect(struct parser *parser, const struct field *field, enum yaml_kind kind,
                   const char *what)
{
    if (field->node && field->node->kind != kind)
        problem(parser, field, "has the wrong form; write %s", what);
    return field->node && field->node->kind == kind;
}

// Reports repeated keys and, unless `known` is NULL, unknown ones.
static bool expect_map(struct parser *parser, const struct field *field, const char *const *known)
{
    if (!expect(parser, field, YAML_MAP, "a map of key: value lines"))
        return false;
    for (size_t i = 0; i < field->node->count; i += 2) {
        const char *key = field->node->items[i]->text;
        struct field at = member(field, key, field->node->items[i]);
        size_t first = 0;
        while (!streq(field->node->items[first]->text, key))
            first += 2;
        if (first < i) {
            problem(parser, &at, "is set on line %u too; keep one",
                    field->node->items[first]->line);
        } else if (known && text_index(key, known) < 0) {
            AUTO_FREE char *advice = text_suggest(key, known);
            problem(parser, &at, "unknown key; %s", advice);
        }
    }
    return true;
}

static int read_choice(struct parser *parser, struct field field, const char *const *choices)
{
    if (!expect(parser, &field, YAML_TEXT, "one word"))
        return -1;
    int index = text_index(field.node->text, choices);
    if (index < 0) {
        AUTO_FREE char *advice = text_suggest(field.node->text, choices);
        problem(parser, &field, "\"%.64s\" is not known; %s", field.node->text, advice);
    }
    return index;
}

static bool read_switch(struct parser *parser, struct field field)
{
    bool value = false;
    if (field.node && !yaml_to_bool(field.node, &value))
        problem(parser, &field, "is neither true nor false; write one of them");
    return value;
}

static double read_limit(struct parser *parser, struct field field, bool whole)
{
    if (!expect(parser, &field, YAML_TEXT, "a number"))
        return 0;
    char *end;
    double value = strtod(field.node->text, &end);
    if (end != field.node->text && !*end && value >= 0 && value <= 1e9 &&
        (!whole || value == floor(value)))
        return value;
    problem(parser, &field,
            "\"%.64s\" is not a %snumber from 0 to 1000000000; write 0 for no limit",
            field.node->text, whole ? "whole " : "");
    return 0;
}

static void read_duration(struct parser *parser, struct field field, enum setting which,
                          struct settings *out)
{
    if (!expect(parser, &field, YAML_TEXT, "a duration such as 90s"))
        return;
    const char *text = field.node->text;
    bool forever = which == SETTING_FORCE_AFTER || which == SETTING_REPLACE_AFTER ||
                   which == SETTING_EMPTY_WITHIN;
    span_t span = NEVER;
    if (!(forever && strcasecmp(text, "never") == 0) && !span_parse(text, &span)) {
        problem(parser, &field,
                "\"%.64s\" is %s; write it like 90s, 5m or 1h30m, or as a number of seconds%s",
                text, *text == '-' ? "negative" : "not a duration",
                forever ? ", or write never" : "");
    } else if (which == SETTING_TERMINATION_GRACE_PERIOD && !span) {
        problem(parser, &field,
                "0 would delete pods without waiting for their kubelet; write 1s or more");
    } else if (which == SETTING_EMPTY_WITHIN && !span) {
        problem(parser, &field,
                "0 could mean off or at once; write never for off, or a time such as 110s");
    } else {
        out->set[which] = true;
        out->value[which] = span;
    }
}

// Returns 0 for never.
static span_t read_suspect_after(struct parser *parser, struct field field)
{
    span_t span;
    if (!expect(parser, &field, YAML_TEXT, "a duration such as 20s") ||
        strcasecmp(field.node->text, "never") == 0)
        return 0;
    if (span_parse(field.node->text, &span) && span >= SHORTEST_SUSPECT_AFTER)
        return span;
    problem(parser, &field,
            "\"%.64s\" is not a duration of 15s or more; a kubelet renews its Lease every 10s, so "
            "write one like 20s, or never",
            field.node->text);
    return 0;
}

static void read_wave(struct parser *parser, struct field field, struct settings *out)
{
    if (!expect(parser, &field, YAML_TEXT, "a whole number"))
        return;
    int64_t wave;
    out->wave_is_set =
        text_to_int(field.node->text, &wave) && wave >= -WAVE_LIMIT && wave <= WAVE_LIMIT;
    if (out->wave_is_set)
        out->wave = (int)wave;
    else
        problem(parser, &field,
                "\"%.64s\" is not a whole number from -%d to %d; lower waves leave first",
                field.node->text, WAVE_LIMIT, WAVE_LIMIT);
}

static void read_max_unavailable(struct parser *parser, struct field field, struct settings *out)
{
    static const char forms[] = "a count such as 1, a percentage such as 25%, or auto";
    if (!expect(parser, &field, YAML_TEXT, forms))
        return;
    const char *text = field.node->text;
    size_t digits = strspn(text, "0123456789");
    const char *unit = text + digits + strspn(text + digits, " ");
    bool automatic = strcasecmp(text, "auto") == 0, percent = streq(unit, "%");
    int32_t number = digits && digits <= 9 ? (int32_t)strtol(text, NULL, 10) : -1;
    out->max_unavailable_is_set = automatic || (number >= 0 && (percent ? number <= 100 : !*unit));
    if (!out->max_unavailable_is_set)
        problem(parser, &field, "\"%.64s\" is %s; write %s", text,
                percent && number > 100 ? "above 100%" : "not understood", forms);
    else if (automatic)
        out->max_unavailable.automatic = true;
    else
        *(percent ? &out->max_unavailable.percent : &out->max_unavailable.count) = number;
}

static void read_settings(struct parser *parser, const struct field *field, struct settings *out)
{
    int action =
        read_choice(parser, get(field, "action"), (const char *const[]){"evict", "skip", NULL});
    out->action = (enum rule_action)(action + 1);
    for (enum setting which = 0; which < SETTING_COUNT; which++)
        read_duration(parser, get(field, setting_names[which]), which, out);
    read_wave(parser, get(field, "wave"), out);
    read_max_unavailable(parser, get(field, "maxUnavailable"), out);

    const struct settings *defaults = &parser->file->policy.defaults;
    const struct settings *low = out->set[SETTING_MIN_TOLERATION] ? out : defaults;
    const struct settings *high = out->set[SETTING_MAX_TOLERATION] ? out : defaults;
    span_t least = low->value[SETTING_MIN_TOLERATION], most = high->value[SETTING_MAX_TOLERATION];
    if ((low == out || high == out) && high->set[SETTING_MAX_TOLERATION] && least > most) {
        struct field at = get(field, low == out ? "minToleration" : "maxToleration");
        problem(parser, &at,
                "minToleration (%s) is above maxToleration (%s)%s; lower one or raise the other",
                span_format(least).text, span_format(most).text,
                low == high ? "" : ", counting defaults");
    }
}

// An empty list in a match could mean "all" or "none", and the difference is whose pods go.
static bool expect_list(struct parser *parser, const struct field *field, bool may_be_empty)
{
    if (!expect(parser, field, YAML_LIST, "a list such as [a, b]"))
        return false;
    if (!field->node->count && !may_be_empty)
        problem(parser, field,
                "is empty; name something, or leave the key out to match everything");
    return true;
}

static void read_names(struct parser *parser, struct field field, bool may_be_empty,
                       bool (*valid)(const char *), const char *what, struct lines *out)
{
    if (!expect_list(parser, &field, may_be_empty))
        return;
    for (size_t i = 0; i < field.node->count; i++) {
        struct field each = element(&field, i);
        if (!expect(parser, &each, YAML_TEXT, what))
            continue;
        if (!valid(each.node->text))
            problem(parser, &each, "\"%.64s\" can never match; write %s", each.node->text, what);
        lines_add(out, "%s", each.node->text);
    }
}

static void read_taint_keys(struct parser *parser, struct field field, bool may_be_empty,
                            struct lines *out)
{
    read_names(parser, field, may_be_empty, name_is_label_key,
               "a taint's key alone, without value, effect or wildcard", out);
}

static bool is_annotation_value(const char *text)
{
    return strlen(text) <= ANNOTATION_VALUE_LIMIT;
}

static void read_pairs(struct parser *parser, struct field field, bool (*valid)(const char *),
                       const char *what, struct selector *out)
{
    if (!expect_map(parser, &field, NULL))
        return;
    for (size_t i = 0; i < field.node->count; i += 2) {
        const char *key = field.node->items[i]->text;
        struct field each = member(&field, key, field.node->items[i + 1]);
        if (!expect(parser, &each, YAML_TEXT, "label: value, as in {tier: web}"))
            continue;
        if (yaml_is_null(each.node))
            problem(parser, &each, "has no value; write one, or \"\" for an empty one");
        else if (!name_is_label_key(key) || !valid(each.node->text))
            problem(parser, &each, "can never match; write %s", what);
        requirement_add_value(selector_add(out, key, OP_IN), each.node->text);
    }
}

static void read_labels(struct parser *parser, struct field field, struct selector *out)
{
    read_pairs(parser, field, name_is_label_value, "a label's exact key and value", out);
}

// Commenting out a list's last item must not widen a rule to every pod.
static void refuse_blank(struct parser *parser, const struct field *map, const char *const *keys)
{
    for (size_t i = 0; i < map->node->count; i += 2) {
        const struct yaml *key = map->node->items[i];
        struct field at = member(map, key->text, key);
        if (yaml_is_null(map->node->items[i + 1]) && text_index(key->text, keys) >= 0)
            problem(parser, &at,
                    "is empty; name something, or leave the key out to match everything");
    }
}

static void read_match(struct parser *parser, struct field field, struct rule *rule)
{
    static const char *const keys[] = {"taints",    "namespaces",     "workloads",  "ownerKinds",
                                       "podLabels", "podAnnotations", "nodeLabels", NULL};
    if (!expect_map(parser, &field, keys))
        return;
    refuse_blank(parser, &field, keys);
    read_taint_keys(parser, get(&field, "taints"), false, &rule->taints);
    read_names(parser, get(&field, "namespaces"), false, name_is_namespace,
               "a namespace's exact name", &rule->namespaces);
    read_labels(parser, get(&field, "podLabels"), &rule->pod_labels);
    read_pairs(parser, get(&field, "podAnnotations"), is_annotation_value,
               "an annotation's exact key, and its value of at most 256 bytes",
               &rule->pod_annotations);
    read_names(parser, get(&field, "ownerKinds"), false, name_is_kind,
               "a kind alone, such as StrimziPodSet", &rule->owner_kinds);
    read_labels(parser, get(&field, "nodeLabels"), &rule->node_labels);
    struct field workloads = get(&field, "workloads");
    if (!expect_list(parser, &workloads, false))
        return;
    for (size_t i = 0; i < workloads.node->count; i++) {
        int workload = read_choice(parser, element(&workloads, i), workload_names);
        rule->workloads |= workload < 0 ? 0 : 1U << workload;
    }
}

static void read_rule(struct parser *parser, struct field field, size_t index)
{
    static const char *const keys[] = {"name",           "match",       "action", "wave",
                                       "maxUnavailable", SETTING_NAMES, NULL};
    if (!expect_map(parser, &field, keys))
        return;
    struct policy *policy = &parser->file->policy;
    struct rule *rule = APPEND(policy->rules, policy->rule_count);
    struct field name = get(&field, "name");
    bool named = expect(parser, &name, YAML_TEXT, "a short name");
    rule->name = named ? xstrdup(name.node->text) : xasprintf("rules[%zu]", index);
    AUTO_BUFFER shown = {0};
    text_escape(&shown, rule->name, "");
    if (!shown.length || !streq(shown.data, rule->name) || shown.length > 63)
        problem(parser, &name, "can't be a metric label; write 1 to 63 bytes of printable text");
    bool taken = streq(rule->name, "defaults");
    for (const struct rule *other = policy->rules; other < rule; other++)
        taken |= streq(other->name, rule->name);
    if (taken)
        problem(parser, named ? &name : &field, "the name \"%.64s\" is taken; choose another",
                rule->name);
    refuse_blank(parser, &field, (const char *const[]){"match", NULL});
    read_match(parser, get(&field, "match"), rule);
    read_settings(parser, &field, &rule->settings);
}

static const char *const policy_keys[] = {"dryRun",
                                          "paused",
                                          "builtinIsOff",
                                          "maxEvictionsPerSecond",
                                          "maxNodesPerMinute",
                                          "drainTaints",
                                          "suspectAfter",
                                          "defaults",
                                          "rules",
                                          NULL};

static void read_policy(struct parser *parser, const struct field *root)
{
    struct policy *policy = &parser->file->policy;
    if (!expect_map(parser, root, policy_keys))
        return;
    policy->dry_run = read_switch(parser, get(root, "dryRun"));
    policy->paused = read_switch(parser, get(root, "paused"));
    policy->builtin_is_off = read_switch(parser, get(root, "builtinIsOff"));
    policy->max_evictions_per_second =
        read_limit(parser, get(root, "maxEvictionsPerSecond"), false);
    policy->max_nodes_per_minute =
        (unsigned)read_limit(parser, get(root, "maxNodesPerMinute"), true);
    policy->suspect_after = read_suspect_after(parser, get(root, "suspectAfter"));
    read_taint_keys(parser, get(root, "drainTaints"), true, &policy->drain_taints);
    struct field defaults = get(root, "defaults"), rules = get(root, "rules");
    if (expect_map(parser, &defaults,
                   (const char *const[]){"action", "wave", "maxUnavailable", SETTING_NAMES, NULL}))
        read_settings(parser, &defaults, &policy->defaults);
    if (!expect(parser, &rules, YAML_LIST, "a list, with a dash before each rule"))
        return;
    if (rules.node->count > RULE_LIMIT)
        problem(parser, &rules, "more than the limit of %d rules; merge some", RULE_LIMIT);
    for (size_t i = 0; i < MIN(rules.node->count, (size_t)RULE_LIMIT); i++)
        read_rule(parser, element(&rules, i), i);
}

// Scalars keep their spelling, so that reading this back gives the same policy.
static void write_compact(struct buffer *out, const struct yaml *node)
{
    if (node->kind == YAML_TEXT) {
        if (node->plain && *node->text && name_is_label_value(node->text)) {
            buffer_puts(out, node->text);
            return;
        }
        AUTO_JSON quoted = json_string(node->text);
        json_write(out, quoted);
        return;
    }
    bool map = node->kind == YAML_MAP;
    buffer_puts(out, map ? "{" : "[");
    for (size_t i = 0; i < node->count; i++) {
        buffer_puts(out, map && i % 2 ? ": " : i ? ", " : "");
        if (map && i % 2 && yaml_is_null(node->items[i]))
            buffer_puts(out, "null");
        else
            write_compact(out, node->items[i]);
    }
    buffer_puts(out, map ? "}" : "]");
}

// The chart's other values are Helm's to check. But a key of the policy that stands beside them has
// lost its indentation, and would have no effect.
static struct field find_policy_in_values(struct parser *parser, const struct field *root)
{
    expect_map(parser, root, NULL);
    for (size_t i = 0; i < root->node->count; i += 2) {
        struct field at = member(root, root->node->items[i]->text, root->node->items[i]);
        if (text_index(at.node->text, policy_keys) >= 0)
            problem(parser, &at, "stands beside the key policy; indent it under that key");
        else if (!streq(at.node->text, "policy") && strlen(at.node->text) <= strlen("policies") &&
                 text_nearest(at.node->text, (const char *const[]){"policy", NULL}))
            problem(parser, &at, "unknown key; did you mean policy?");
    }
    return get(root, "policy");
}

static bool parse(struct policy_file *file, const char *name, const struct buffer *text,
                  bool may_be_values, struct error *error)
{
    *file = (struct policy_file){0};
    struct parser parser = {file, name};
    AUTO_YAML documents = yaml_parse(text, limits, error);
    file->blank = documents && !documents->count;
    struct field root = {documents && documents->count ? documents->items[0] : NULL};
    if (may_be_values && root.node && root.node->kind == YAML_MAP &&
        (yaml_member(root.node, "policy") || yaml_member(root.node, "image")))
        root = find_policy_in_values(&parser, &root);
    if (!documents)
        lines_add(&file->problems, "%s:%s", name, error->text);
    else if (documents->count > 1)
        problem(&parser, &(struct field){documents->items[1]},
                "a second YAML document; keep one policy in the file");
    else
        read_policy(&parser, &root);
    if (file->problems.count > 1)
        return fail(error, "%.900s (and %zu more: run evictd check-config)",
                    file->problems.items[0], file->problems.count - 1);
    if (file->problems.count)
        return fail(error, "%s", file->problems.items[0]);
    struct buffer compact = {0};
    write_compact(&compact, root.node ? root.node : &(struct yaml){YAML_MAP});
    file->compact = buffer_take(&compact);
    if (root.node)
        file->warnings = policy_warnings(&file->policy, name, root.node);
    return true;
}

bool policy_file_parse(struct policy_file *file, const char *name, const struct buffer *text,
                       struct error *error)
{
    return parse(file, name, text, false, error);
}

bool policy_file_load(struct policy_file *file, const char *path, struct error *error)
{
    *file = (struct policy_file){0};
    AUTO_BUFFER text = {0};
    return buffer_read_file(&text, path, POLICY_SIZE_LIMIT, error) &&
           parse(file, path, &text, true, error);
}

void policy_file_free(struct policy_file *file)
{
    policy_free(&file->policy);
    lines_free(&file->problems);
    lines_free(&file->warnings);
    free(file->compact);
    *file = (struct policy_file){0};
}
