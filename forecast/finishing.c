#include "forecast/finishing.h"

// A shorter wait that is meant for any pod, such as that of a spot node, lets few Jobs finish.
#define TIME_TO_FINISH (5 * MINUTE)

static bool is_rule_for_jobs(const struct policy *policy, const char *name)
{
    for (const struct rule *rule = policy->rules; rule < policy->rules + policy->rule_count;
         rule++) {
        if (streq(rule->name, name))
            return rule->workloads == 1U << WORKLOAD_JOB;
    }
    return false;
}

static bool has_time_to_finish(const struct row *row, mono_t now)
{
    const struct taint_decision *cause = &row->decision.cause;
    return row->input.pod->meant_to_end && row_leaves(row) && !row->preempted &&
           !row_is_callers(row) && !node_is_marked_failed(row->input.node) &&
           cause->reason == REASON_NOT_TOLERATED && cause->deadline > now &&
           (cause->deadline >= time_add(cause->from, TIME_TO_FINISH) ||
            is_rule_for_jobs(row->input.policy, cause->effective.rule));
}

void finishing_defer_dangers(struct forecast *forecast)
{
    static const enum danger of_eviction[] = {DANGER_JOB_FAILS, DANGER_LOST, DANGER_PENDING,
                                              DANGER_DATA_LOSS};
    const struct row *first = NULL;
    size_t count = 0;
    for (struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        // Whatever evictd grants, the built-in controller would not wait.
        if (row->dangers[DANGER_BUILT_IN] || !has_time_to_finish(row, forecast->now.mono))
            continue;
        for (size_t i = 0; i < COUNT(of_eviction); i++) {
            row->later_dangers |= (unsigned)row->dangers[of_eviction[i]] << of_eviction[i];
            row->dangers[of_eviction[i]] = false;
        }
        if (row->shown && row->later_dangers && !count++)
            first = row;
    }
    if (!first)
        return;
    AUTO_BUFFER names = {0};
    for (size_t i = 0; i < COUNT(of_eviction); i++) {
        if (first->later_dangers & 1U << of_eviction[i])
            buffer_printf(&names, "%s%s", names.length ? ", " : "", danger_names[of_eviction[i]]);
    }
    AUTO_FREE char *more = count > 1 ? xasprintf(" The same goes for %zu more.", count - 1) : NULL;
    forecast_note(
        forecast,
        "%s/%s has time to finish. If it still runs when that ends, it is evicted (%s).%s",
        first->input.pod->namespace, first->input.pod->name, buffer_text(&names), more ? more : "");
}
