#include "cli/json_output.h"

#include "cli/explain.h"
#include "cli/explain_taint.h"

static json_t *budget_json(const struct row *row)
{
    if (!row->budgets[0])
        return json_null();
    return json_pack("{s[ss*] ss}", "names", row->budgets[0]->name,
                     row->budgets[1] ? row->budgets[1]->name : NULL, "effect",
                     budget_effect_names[row->budget_effect]);
}

static json_t *time_json(mono_t time, struct moment now)
{
    return time == NEVER ? json_null()
                         : json_string(wall_format(wall_from_mono(time, now), 3).text);
}

static json_t *text_json(const char *text)
{
    return text ? json_safe_string(text, 1000) : json_null();
}

static void add_landing(json_t *item, const struct landing *landing)
{
    json_t *nodes = json_array(), *displaced = json_array();
    for (size_t i = 0; i < landing->count; i++)
        json_array_append_new(nodes, json_string(landing->nodes[i]));
    for (size_t i = 0; i < landing->displaced_count; i++) {
        const struct pod *victim = landing->displaced[i];
        json_array_append_new(displaced, json_sprintf("%s/%s", victim->namespace, victim->name));
    }
    json_object_set_new(item, "landsOn", nodes);
    json_object_set_new(item, "pendingReason", text_json(landing->pending_reason));
    json_object_set_new(item, "displaces", displaced);
}

static void add_state(json_t *item, const struct row *row, struct moment now)
{
    AUTO_FREE char *text = describe_state(row, now.mono);
    json_object_set_new(item, "state", json_string(row_state_names[row->state]));
    json_object_set_new(item, "stateText", text_json(text));
    json_object_set_new(item, "waitEnds", time_json(row->wait_ends, now));
    json_object_set_new(item, "forceAt", time_json(row->force_at, now));
    json_object_set_new(item, "replacementStarts", time_json(row->replace_at, now));
    json_object_set_new(item, "replacedFirst", json_boolean(row->replaced_first));
}

static json_t *row_json(const struct row *row, struct moment now)
{
    const struct pod *pod = row->input.pod;
    const struct taint_decision *cause = &row->decision.cause;
    bool leaves = row->decision.verdict == VERDICT_EVICT;
    AUTO_FREE char *taint = cause->clock ? taint_format(&cause->clock->taint) : NULL;
    AUTO_FREE char *owner = pod_format_owner(pod);
    json_t *item = json_pack(
        "{ss ss ss ss ss? sb ss ss so? so ss? ss? ss so so sb}", "namespace", pod->namespace,
        "name", pod->name, "node", pod->node, "workload", workload_names[pod->workload], "owner",
        owner, "ready", pod->ready, "fate", fate_names[row->decision.fate], "verdict",
        row->state == ROW_UNKNOWN ? "unknown" : verdict_names[row->decision.verdict], "secondsLeft",
        leaves ? json_integer(seconds_left(cause->deadline, now.mono)) : NULL, "deadline",
        time_json(cause->deadline, now), "taint", taint, "rule", cause->effective.rule, "reason",
        row->state == ROW_UNKNOWN ? "its node can't be read" : reason_texts[cause->reason],
        "budget", budget_json(row), "dangers", dangers_json(row_dangers(row)),
        "daemonSetDeletesFirst", row->preempted);
    json_object_set_new(item, "accepted", dangers_json(row->accepted));
    json_object_set_new(item, "laterDangers", dangers_json(row->later_dangers));
    add_landing(item, &row->landing);
    add_state(item, row, now);
    return item;
}

static void print_value(struct screen *screen, const json_t *value, size_t flags,
                        const char *indent)
{
    AUTO_FREE char *text = json_dumps(value, flags);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        buffer_printf(&screen->text, "%s%s", indent, line);
        if (rest)
            screen_newline(screen);
    }
}

// The items are written one by one, since a tree of 150,000 would not fit in memory.
void render_json(struct screen *screen, const struct survey *survey, bool explained, bool one_line)
{
    const struct forecast *forecast = &survey->forecast;
    size_t flags = JSON_ENSURE_ASCII | (one_line ? JSON_COMPACT : JSON_INDENT(2));
    const char *line_end = one_line ? "" : "\n";
    buffer_puts(&screen->text, one_line ? "{\"items\":[" : "{\n  \"items\": [");
    for (size_t i = 0; i < forecast->count; i++) {
        AUTO_JSON item = row_json(&forecast->rows[i], forecast->now);
        if (explained)
            json_object_set_new(item, "taints", explain_taints(&forecast->rows[i], forecast->now));
        buffer_printf(&screen->text, "%s%s", i ? "," : "", line_end);
        print_value(screen, item, flags, one_line ? "" : "    ");
    }
    json_t *notes = json_array();
    for (size_t i = 0; i < forecast->notes.count; i++)
        json_array_append_new(notes, text_json(forecast->notes.items[i]));
    AUTO_JSON rest =
        json_pack("{so ss sO* so*}", "notes", notes, "guard", guard_status_names[forecast->guard],
                  "events", survey->events, "history", explained ? explain_history(survey) : NULL);
    AUTO_FREE char *members = json_dumps(rest, flags | JSON_EMBED | JSON_REAL_PRECISION(12));
    buffer_printf(&screen->text, "%s],%s}\n", forecast->count && !one_line ? "\n  " : "", members);
}
