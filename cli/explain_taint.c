#include "cli/explain_taint.h"

#include "cli/render.h"

#include <strings.h>

static const char *const source_texts[] = {
    [CLOCK_WATCHED] = "as the watch showed",
    [CLOCK_LEDGER] = "from the controller's ledger",
    [CLOCK_TIME_ADDED] = "from its timeAdded",
    [CLOCK_FIRST_SEEN] = "counted from now, for want of a ledger entry or timeAdded",
};

void describe_toleration(struct buffer *out, const struct pod *pod,
                         const struct toleration *toleration)
{
    const char *op = comparison_names[toleration->op], *effect = effect_names[toleration->effect];
    buffer_printf(out, "#%zu %s %s", (size_t)(toleration - pod->tolerations) + 1,
                  *toleration->key ? toleration->key : "any key (a wildcard)",
                  op ? op : "(unknown operator)");
    if (toleration->op != OP_EXISTS)
        buffer_printf(out, " \"%s\"", toleration->value);
    buffer_printf(out, ", %s", !effect ? "an unknown effect" : *effect ? effect : "any effect");
    if (toleration->timed)
        buffer_printf(out, ", for %llds", (long long)toleration->seconds);
    else
        buffer_puts(out, ", for ever");
}

// Why a toleration that looks as if it should count does not. NULL if it is not even close.
static const char *near_miss(const struct toleration *each, const struct toleration *first,
                             const struct taint *taint)
{
    if (toleration_match(each, taint) == MATCH_YES) {
        if (each == first || (each->timed == first->timed && each->seconds == first->seconds))
            return NULL;
        return *first->key ? "it matches too, but only the first match counts"
                           : "it matches too, but the earlier wildcard comes first";
    }
    if (each == first || (*each->key && strcasecmp(each->key, taint->key) != 0))
        return NULL;
    if (*each->key && !streq(each->key, taint->key))
        return "its key differs in letter case";
    struct toleration any_effect = *each;
    any_effect.effect = EFFECT_ANY;
    if (toleration_match(&any_effect, taint) != MATCH_NO)
        return "its effect differs";
    if (each->effect != EFFECT_ANY && each->effect != taint->effect)
        return "its value and its effect differ";
    return strcasecmp(each->value, taint->value) == 0 && each->op == OP_EQUAL
               ? "its value differs in letter case"
               : "its value differs";
}

static json_t *take_string(struct buffer *text)
{
    json_t *string = json_string(buffer_text(text));
    buffer_free(text);
    return string;
}

static json_t *describe_rule(const struct taint_decision *under_taint)
{
    const span_t *value = under_taint->effective.value;
    struct buffer text = {0};
    buffer_puts(&text, under_taint->effective.rule);
    const char *separator = ": ";
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (i == SETTING_FORCE_AFTER ||
            (value[i] != NEVER &&
             (value[i] || i == SETTING_MAX_TOLERATION || i == SETTING_REPLACE_AFTER))) {
            buffer_printf(&text, "%s%s %s", separator, setting_names[i],
                          span_format(value[i]).text);
            separator = ", ";
        }
    }
    struct max_unavailable most = under_taint->effective.max_unavailable;
    if (most.automatic)
        buffer_puts(&text, ", maxUnavailable auto");
    else if (most.percent < 100)
        buffer_printf(&text, ", maxUnavailable %d%s", MAX(most.count, most.percent),
                      most.percent ? "%" : "");
    if (under_taint->effective.wave)
        buffer_printf(&text, ", wave %d", under_taint->effective.wave);
    buffer_puts(&text, under_taint->effective.skip ? ", action skip" : "");
    return take_string(&text);
}

// Adds ", cut to 1m by rule failover" and the like. The setting may be that of the defaults.
static void add_step(struct buffer *text, const char *step, span_t span, const struct row *row,
                     const struct taint_decision *under_taint, enum setting setting)
{
    const struct policy *policy = row->input.policy;
    bool by_rule = false;
    for (size_t i = 0; i < policy->rule_count; i++) {
        if (policy->rules[i].name == under_taint->effective.rule)
            by_rule = policy->rules[i].settings.set[setting];
    }
    buffer_printf(text, ", %s %s by %s%s (%s)", step, span_format(span).text,
                  by_rule ? "rule " : "the defaults", by_rule ? under_taint->effective.rule : "",
                  setting_names[setting]);
}

// From the pod's own figure to its wait.
static json_t *describe_wait(const struct row *row, const struct taint_decision *under_taint)
{
    const span_t *value = under_taint->effective.value;
    struct buffer text = {0};
    if (!under_taint->toleration) {
        buffer_puts(&text, "0s");
        if (under_taint->wait)
            add_step(&text, "raised to", under_taint->wait, row, under_taint, SETTING_GRACE_PERIOD);
        return take_string(&text);
    }
    span_t own = span_times(MAX(under_taint->toleration->seconds, 0), SECOND);
    span_t raised = MAX(own, value[SETTING_MIN_TOLERATION]);
    span_t cut = MIN(raised, value[SETTING_MAX_TOLERATION]);
    buffer_printf(&text, "%llds", (long long)under_taint->toleration->seconds);
    if (raised > own)
        add_step(&text, "raised to", raised, row, under_taint, SETTING_MIN_TOLERATION);
    if (cut < raised)
        add_step(&text, "cut to", cut, row, under_taint, SETTING_MAX_TOLERATION);
    if (under_taint->wait < cut)
        add_step(&text, "brought forward to", under_taint->wait, row, under_taint, SETTING_LEAD);
    return take_string(&text);
}

static json_t *describe_hold(const struct row *row, const struct taint_decision *under_taint)
{
    mono_t asked = row->input.pod_clock.hold_until;
    mono_t unheld = time_add(under_taint->from, under_taint->wait);
    span_t most = under_taint->effective.value[SETTING_MAX_HOLD];
    struct buffer text = {0};
    buffer_printf(&text, "evictd/hold-until is %s", row->input.pod->hold_until);
    if (asked == LONG_AGO)
        buffer_puts(&text, ", ignored as it is no RFC 3339 time");
    else if (!most)
        buffer_puts(&text, ", ignored as the policy gives this pod no maxHold");
    else if (asked <= unheld)
        buffer_puts(&text, ", which is before the deadline and changes nothing");
    else if (asked > time_add(unheld, most))
        add_step(&text, "cut to", most, row, under_taint, SETTING_MAX_HOLD);
    if (under_taint->delay == DELAY_HARD_END)
        buffer_puts(&text, "; emptyWithin outranks it");
    return take_string(&text);
}

static void add_timing(json_t *out, const struct row *row, const struct taint_clock *clock,
                       struct moment now)
{
    struct taint_decision under_taint = decide_taint(&row->input, clock);
    json_object_set_new(out, "rule", describe_rule(&under_taint));
    json_object_set_new(out, "started",
                        json_sprintf("%s, %s",
                                     wall_format(wall_from_mono(clock->start, now), 0).text,
                                     source_texts[clock->source]));
    if (under_taint.deadline == NEVER) {
        json_object_set_new(out, "deadline",
                            json_sprintf("none: %s", reason_texts[under_taint.reason]));
        return;
    }
    json_object_set_new(out, "wait", describe_wait(row, &under_taint));
    if (row->input.pod->hold_until)
        json_object_set_new(out, "hold", describe_hold(row, &under_taint));
    if (under_taint.hard_end != NEVER)
        json_object_set_new(
            out, "hardEnd",
            json_sprintf("%s: emptyWithin %s from the taint's start, less the termination grace "
                         "period and %s",
                         wall_format(wall_from_mono(under_taint.hard_end, now), 0).text,
                         span_format(under_taint.effective.value[SETTING_EMPTY_WITHIN]).text,
                         span_format(HARD_END_LEAD).text));
    const char *from = under_taint.from > clock->start   ? "the pod's arrival"
                       : under_taint.from < clock->start ? "the start of the node's outage"
                                                         : "the taint's start";
    json_object_set_new(
        out, "clock",
        json_sprintf("%s, so it waits %s from %s%s%s", reason_texts[under_taint.reason],
                     span_format(under_taint.wait).text, from, under_taint.delay ? "; then " : "",
                     under_taint.delay ? delay_texts[under_taint.delay] : ""));
    json_object_set_new(out, "deadline",
                        json_sprintf("%s (%s%s)",
                                     wall_format(wall_from_mono(under_taint.deadline, now), 0).text,
                                     under_taint.deadline > now.mono ? "in " : "",
                                     countdown(under_taint.deadline, now.mono).text));
}

static json_t *explain_taint(const struct row *row, const struct taint *taint, struct moment now)
{
    const struct pod *pod = row->input.pod;
    const struct toleration *first = toleration_find(pod, taint);
    AUTO_FREE char *name = taint_format(taint);
    struct buffer text = {0};
    if (first)
        describe_toleration(&text, pod, first);
    json_t *misses = json_array();
    json_t *out = json_pack("{ss so so}", "taint", name, "toleration",
                            first ? take_string(&text) : json_null(), "nearMisses", misses);
    for (size_t i = 0; i < pod->toleration_count; i++) {
        const char *why = near_miss(&pod->tolerations[i], first, taint);
        if (!why)
            continue;
        describe_toleration(&text, pod, &pod->tolerations[i]);
        buffer_printf(&text, ": %s", why);
        json_array_append_new(misses, take_string(&text));
    }
    if (!policy_evicts_for(row->input.policy, taint))
        json_object_set_new(out, "deadline",
                            json_string("none: a taint with this effect evicts no pod"));
    else if (row->decision.cause.clock)
        add_timing(out, row, clocks_find(row->input.clocks, taint), now);
    return out;
}

json_t *explain_taints(const struct row *row, struct moment now)
{
    json_t *taints = json_array();
    for (size_t i = 0; i < row->input.node->taint_count; i++)
        json_array_append_new(taints, explain_taint(row, &row->input.node->taints[i], now));
    return taints;
}
