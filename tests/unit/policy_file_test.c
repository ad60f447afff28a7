#include "tests/unit/support.h"

static struct error refusal(const char *text)
{
    struct policy_file file;
    struct error error = {""};
    AUTO_BUFFER buffer = {0};
    buffer_puts(&buffer, text);
    cr_expect(!policy_file_parse(&file, "p", &buffer, &error), "%.200s", text);
    policy_file_free(&file);
    return error;
}

Test(policy_file, errors_give_line_key_and_fix)
{
    static const char *const examples[][2] = {
        {"\ndefaults:\n  gracePeriode: 1s",
         "p:3: defaults.gracePeriode: unknown key; did you mean gracePeriod?"},
        {"paused: true\npaused: false", "p:2: paused: is set on line 1 too"},
        {"paused: maybe", "p:1: paused: is neither true nor false"},
        {"defaults: {lead: 5 min}",
         "p:1: defaults.lead: \"5 min\" is not a duration; write it like"},
        {"defaults: {lead: -1s}", "p:1: defaults.lead: \"-1s\" is negative"},
        {"defaults: {lead: never}", "p:1: defaults.lead: \"never\" is not a duration"},
        {"defaults: {terminationGracePeriod: 0}",
         "p:1: defaults.terminationGracePeriod: 0 would delete"},
        {"defaults: {maxToleration: 1}\nrules: [{minToleration: 2}]",
         "p:2: rules[0].minToleration: minToleration (2s) is above"},
        {"rules: [{match: {taints: ['a=b:NoExecute']}}]",
         "p:1: rules[0].match.taints[0]: \"a=b:NoExecute\" can never match"},
        {"rules: [{match: {namespaces: []}}]", "p:1: rules[0].match.namespaces: is empty"},
        {"rules:\n- match:\n    namespaces:\n    # - test",
         "p:3: rules[0].match.namespaces: is empty"},
        {"rules:\n- match:\n  lead: 1", "p:2: rules[0].match: is empty"},
        {"rules: [{match: {workloads: [daemonset]}}]", "did you mean DaemonSet?"},
        {"rules: [{name: a}, {name: a}]", "p:1: rules[1].name: the name \"a\" is taken"},
        {"defaults: {maxUnavailable: 101%}", "defaults.maxUnavailable: \"101%\" is above 100%"},
        {"defaults: {maxUnavailable: -1}", "\"-1\" is not understood; write a count"},
        {"defaults: {maxUnavailable: 0.5}", "\"0.5\" is not understood; write a count"},
        {"maxNodesPerMinute: 1.5", "is not a whole number"},
        {"maxEvictionsPerSecond: nan", "is not a number"},
        {"{}\n---\n{}", "p:3: a second YAML document"},
        {"defaults:\n\tlead: 1", "p:2: not valid YAML"},
        {"a: [[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]", "p:1: nesting is deeper than the limit of 16"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        struct error error = refusal(examples[i][0]);
        cr_expect(strstr(error.text, examples[i][1]), "%s", error.text);
    }
}

Test(policy_file, aliases_cannot_multiply_without_limit)
{
    AUTO_BUFFER text = {0};
    buffer_puts(&text, "a0: &a0 [x, x, x, x]\n");
    for (int i = 1; i < 14; i++)
        buffer_printf(&text, "a%d: &a%d [*a%d, *a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1,
                      i - 1);
    cr_expect(strstr(refusal(text.data).text, "limit of 20000 values"));
}

Test(policy_file, spellings_give_the_same_policy)
{
    static const char *const spellings[] = {
        "paused: true\nrules: [{lead: 90}, {lead: 90}]",
        "\xef\xbb\xbf---\r\npaused: yes\r\nrules:\r\n- lead: '1m30s' # why\r\n- lead: 1.5m\r\n",
        "paused: True\ndefaults:\nrules:\n- &first {lead: 90s}\n- {<<: *first, name: second}",
        "{\"paused\": true, \"rules\": [{\"lead\": 90.0}, {\"lead\": \"90\"}]}",
    };
    for (size_t i = 0; i < COUNT(spellings); i++) {
        struct policy_file file = policy_of(spellings[i]);
        cr_assert(file.policy.paused && file.policy.rule_count == 2, "spelling %zu", i);
        for (size_t rule = 0; rule < 2; rule++)
            cr_expect_eq(file.policy.rules[rule].settings.value[SETTING_LEAD], 90 * SECOND,
                         "spelling %zu", i);
        policy_file_free(&file);
    }
}

Test(policy_file, spellings_of_the_drain_keys_give_the_same_policy)
{
    static const char *const spellings[] = {
        "rules: [{match: {ownerKinds: [Job], podAnnotations: {a.io/b: true}}, replaceFirst: 2m, "
        "wave: -2, emptyWithin: 110s}]",
        "rules:\r\n- match:\r\n    ownerKinds:\r\n    - 'Job'\r\n    podAnnotations:\r\n"
        "      a.io/b: \"true\"\r\n  replaceFirst: 120\r\n  wave: '-2'\r\n  emptyWithin: 1m50s\r\n",
    };
    for (size_t i = 0; i < COUNT(spellings); i++) {
        struct policy_file file = policy_of(spellings[i]);
        const struct rule *rule = file.policy.rules;
        cr_expect_eq(rule->settings.value[SETTING_REPLACE_FIRST], 2 * MINUTE);
        cr_expect_eq(rule->settings.value[SETTING_EMPTY_WITHIN], 110 * SECOND);
        cr_expect(rule->settings.wave_is_set && rule->settings.wave == -2);
        cr_expect_str_eq(rule->owner_kinds.items[0], "Job");
        cr_expect_str_eq(rule->pod_annotations.items[0].key, "a.io/b");
        cr_expect_str_eq(rule->pod_annotations.items[0].values[0], "true");
        policy_file_free(&file);
    }
}

Test(policy_file, spellings_of_max_unavailable)
{
    static const struct {
        const char *text;
        struct max_unavailable value;
    } spellings[] = {{"2", {.count = 2}},           {"'2'", {.count = 2}},
                     {"25%", {.percent = 25}},      {"\"25 %\"", {.percent = 25}},
                     {"auto", {.automatic = true}}, {"Auto", {.automatic = true}}};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        AUTO_FREE char *text = xasprintf("defaults: {maxUnavailable: %s}", spellings[i].text);
        struct policy_file file = policy_of(text);
        struct max_unavailable got = file.policy.defaults.max_unavailable;
        cr_expect(file.policy.defaults.max_unavailable_is_set &&
                      got.count == spellings[i].value.count &&
                      got.percent == spellings[i].value.percent &&
                      got.automatic == spellings[i].value.automatic,
                  "%s", text);
        policy_file_free(&file);
    }
}
