// A policy is refused with a reason, or else `plan` reads the same one back from the ledger.
#include "config/policy_file.h"
#include "tests/fuzz/fuzz.h"

static void compare(const struct settings *a, const struct settings *b)
{
    REQUIRE(a->action == b->action && a->wave_is_set == b->wave_is_set && a->wave == b->wave);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        REQUIRE(a->set[i] == b->set[i] && a->value[i] == b->value[i] && a->value[i] >= 0);
}

static void check(const struct buffer *input)
{
    struct policy_file file, again = {0};
    struct error error;
    bool ok = policy_file_parse(&file, "policy", input, &error);
    REQUIRE(ok == !file.problems.count);
    if (ok) {
        const struct policy *a = &file.policy, *b = &again.policy;
        REQUIRE(policy_file_parse(&again, "again",
                                  &(struct buffer){file.compact, strlen(file.compact)}, &error));
        REQUIRE(a->paused == b->paused && a->dry_run == b->dry_run &&
                a->rule_count == b->rule_count && file.warnings.count == again.warnings.count);
        compare(&a->defaults, &b->defaults);
        for (size_t i = 0; i < a->rule_count; i++) {
            REQUIRE(streq(a->rules[i].name, b->rules[i].name));
            compare(&a->rules[i].settings, &b->rules[i].settings);
        }
    }
    policy_file_free(&file);
    policy_file_free(&again);
}
