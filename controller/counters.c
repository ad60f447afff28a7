#include "controller/counters.h"

const char *const limit_names[LIMIT_COUNT] = {"maxEvictionsPerSecond", "maxNodesPerMinute"};
const double lateness_bounds[BUCKETS] = {0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1,
                                         2.5,  5,     15,   60,  300,  900, 3600};
const double taint_duration_bounds[BUCKETS] = {1,   5,   10,  20,  30,   45,   60,
                                               120, 180, 300, 600, 1800, 3600, 21600};
const double recovery_bounds[BUCKETS] = {0.1, 1,   2.5, 5,   10,   20,   30,
                                         60,  120, 300, 600, 1200, 1800, 3600};

void histogram_observe(struct histogram *histogram, const double *bounds, span_t span)
{
    double seconds = span_seconds(MAX(span, 0));
    for (size_t i = 0; i < BUCKETS; i++)
        histogram->buckets[i] += seconds <= bounds[i];
    histogram->count++;
    histogram->sum += seconds;
}

struct overrides *counters_overrides(const struct counters *counters, const char *rule)
{
    for (size_t i = 0; i < counters->override_count; i++) {
        if (streq(counters->overrides[i].rule, rule))
            return &counters->overrides[i];
    }
    return NULL;
}

static bool has_rule(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (streq(policy->rules[i].name, name))
            return true;
    }
    return streq(name, "defaults");
}

void counters_add_override(struct counters *counters, const struct policy *policy, const char *rule,
                           bool node_failed)
{
    struct overrides *overrides = counters_overrides(counters, rule);
    for (size_t i = 0; !overrides && i < counters->override_count; i++) {
        if (!has_rule(policy, counters->overrides[i].rule))
            overrides = &counters->overrides[i];
    }
    if (!overrides)
        overrides = APPEND(counters->overrides, counters->override_count);
    if (!streq(overrides->rule, rule)) {
        free(overrides->rule);
        *overrides = (struct overrides){.rule = xstrdup(rule)};
    }
    ++*(node_failed ? &overrides->failed : &overrides->healthy);
}

void counters_free(struct counters *counters)
{
    for (size_t i = 0; i < counters->override_count; i++)
        free(counters->overrides[i].rule);
    free(counters->overrides);
}
