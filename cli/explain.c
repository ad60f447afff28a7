#include "cli/explain.h"

#include "cli/explain_taint.h"
#include "cli/history_view.h"

enum { LABEL_WIDTH = 14 };

static void print_fact(struct screen *screen, enum colour colour, const char *label,
                       const char *text)
{
    if (!*text)
        return;
    screen_print(screen, DIM, "  %-*s", LABEL_WIDTH - 2, label);
    screen_paragraph(screen, colour, LABEL_WIDTH, "%s", text);
}

static void print_taint(struct screen *screen, const json_t *taint)
{
    static const char *const facts[] = {"rule", "started", "wait",    "clock",
                                        "hold", "hardEnd", "deadline"};
    screen_newline(screen);
    screen_print(screen, BOLD, "Taint %s", json_text_at(taint, "taint"));
    screen_newline(screen);
    const char *toleration = json_text_at(taint, "toleration");
    print_fact(screen, PLAIN, "toleration", *toleration ? toleration : "none matches");
    size_t i;
    const json_t *miss, *misses = json_at(taint, "nearMisses");
    json_array_foreach(misses, i, miss)
        print_fact(screen, YELLOW, "near miss", json_string_value(miss));
    for (i = 0; i < COUNT(facts); i++)
        print_fact(screen, PLAIN, facts[i], json_text_at(taint, facts[i]));
}

static void print_headline(struct screen *screen, const struct row *row)
{
    const struct pod *pod = row->input.pod;
    AUTO_FREE char *state = describe_state(row, screen->now);
    screen_print(screen, BOLD, "%s/%s on %s ", pod->namespace, pod->name, pod->node);
    screen_paragraph(screen, row->state == ROW_STAYS ? GREEN : YELLOW, 2, "%s", state);
}

static void print_budget(struct screen *screen, const struct row *row)
{
    const struct budget *first = row->budgets[0];
    AUTO_FREE char *effect = describe_budget(row, screen->now);
    AUTO_FREE char *budget =
        !first ? xstrdup("none")
        : row->budgets[1]
            ? xasprintf("%s (the Eviction API refuses a pod with several)", effect)
            : xasprintf("%s (%lld disruptions allowed now)", effect, (long long)first->allowed);
    print_fact(screen, row->dangers[DANGER_BLOCKED] ? YELLOW : PLAIN, "budget", budget);
}

static void print_outlook(struct screen *screen, const struct row *row)
{
    const struct pod *pod = row->input.pod;
    AUTO_FREE char *workload = xasprintf(
        "%s%s%s", pod->workload == WORKLOAD_OTHER ? pod->owner_kind : workload_names[pod->workload],
        *pod->owner_name ? " " : "", pod->owner_name);
    AUTO_FREE char *fate =
        xasprintf("%s: %s%s", fate_names[row->decision.fate], row_leaves(row) ? "" : "if it left, ",
                  fate_text(row->decision.fate, pod->workload));
    AUTO_FREE char *landing = describe_landing(row, LANDINGS_SHOWN);
    AUTO_FREE char *replacing =
        row->not_replaced_first
            ? xasprintf("not first: %s", row->not_replaced_first)
            : xstrdup(row->replaced_first ? "first, and evicted once that is Ready" : "");
    print_fact(screen, YELLOW, "note", row->preempted ? PREEMPTED : "");
    print_fact(screen, PLAIN, "workload", workload);
    print_fact(screen, row->dangers[DANGER_LOST] ? RED : PLAIN, "fate", fate);
    AUTO_FREE char *early = describe_early_replacement(row, screen->now);
    print_fact(screen, PLAIN, "replaced", early ? early : replacing);
    print_fact(screen, PLAIN, "", early && row->not_replaced_first ? replacing : "");
    print_fact(screen, row->dangers[DANGER_PENDING] ? RED : PLAIN, "lands on",
               streq(landing, "-") ? "" : landing);
    if (!row->dangers[DANGER_PENDING] && row->landing.pending_reason)
        print_fact(screen, PLAIN, "", row->landing.pending_reason);
    print_budget(screen, row);
    for (size_t i = 0; i < DANGER_COUNT; i++) {
        enum danger danger = dangers_worst_first[i];
        if (!row->dangers[danger])
            continue;
        AUTO_FREE char *why = describe_danger(row, danger, screen->now);
        AUTO_FREE char *text = xasprintf("%s: %s", danger_names[danger], why);
        print_fact(screen, colour_of_dangers(1U << danger), "danger", text);
    }
}

static void print_pod(struct screen *screen, const struct row *row, struct moment now)
{
    print_outlook(screen, row);
    for (size_t i = 0; row->state == ROW_UNKNOWN && i < row->input.pod->toleration_count; i++) {
        AUTO_BUFFER text = {0};
        describe_toleration(&text, row->input.pod, &row->input.pod->tolerations[i]);
        print_fact(screen, PLAIN, "toleration", buffer_text(&text));
    }
    size_t i;
    const json_t *taint;
    AUTO_JSON taints = explain_taints(row, now);
    json_array_foreach(taints, i, taint)
        print_taint(screen, taint);
}

static void print_events(struct screen *screen, const json_t *events)
{
    size_t i;
    const json_t *event;
    json_array_foreach(events, i, event) {
        screen_newline(screen);
        screen_print(screen, DIM, "%s ", json_text_at(event, "time"));
        screen_print(screen, streq(json_text_at(event, "type"), "Warning") ? YELLOW : BOLD, "%s",
                     json_text_at(event, "reason"));
        screen_print(screen, DIM, " %s", json_text_at(event, "from"));
        screen_newline(screen);
        screen_print(screen, PLAIN, "  ");
        screen_paragraph(screen, PLAIN, 2, "%s", json_text_at(event, "message"));
    }
}

json_t *explain_history(const struct survey *survey)
{
    const struct subject *subject = &survey->subject;
    AUTO_JSON history = json_read_text(json_text_at(survey->snapshot->ledger, "data.history"));
    AUTO_JSON entries = history_since(history, (wall_t){0}, moment_now().wall);
    AUTO_FREE char *workload = survey->forecast.count
                                   ? pod_format_owner(survey->forecast.rows->input.pod)
                               : subject->kind ? xasprintf("%s/%s", subject->kind, subject->name)
                                               : NULL;
    size_t i;
    json_t *entry, *about = json_array();
    json_array_foreach(entries, i, entry) {
        if (streq(json_text_at(entry, "namespace"), subject->namespace) &&
            (streq(json_text_at(entry, "workload"), workload) ||
             (!subject->kind && streq(json_text_at(entry, "pod"), subject->name))))
            json_array_append(about, entry);
    }
    return about;
}

void render_explained_history(struct screen *screen, const struct survey *survey)
{
    AUTO_JSON entries = explain_history(survey);
    if (!json_array_size(entries))
        return;
    screen_newline(screen);
    screen_paragraph(screen, BOLD, 0, "History (times in UTC)");
    render_history(screen, entries, SIZE_MAX);
}

void render_explanation(struct screen *screen, const struct survey *survey)
{
    const struct forecast *forecast = &survey->forecast;
    const struct subject *subject = &survey->subject;
    if (!forecast->count) {
        screen_print(screen, BOLD, "%s/%s has gone.", subject->namespace, subject->name);
        screen_paragraph(screen, PLAIN, 2, " Its Events tell what happened.");
        print_events(screen, survey->events);
        render_explained_history(screen, survey);
        return;
    }
    if (subject->kind && forecast->rows->impact->hit) {
        render_impact(screen, forecast->rows->impact);
        screen_newline(screen);
    }
    bool in_full = false;
    for (const struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        if (in_full)
            screen_newline(screen);
        // Of a workload's pods that no taint concerns, one stands for all.
        in_full = row == forecast->rows || row->decision.cause.clock || row_dangers(row);
        print_headline(screen, row);
        if (in_full)
            print_pod(screen, row, forecast->now);
    }
    print_events(screen, survey->events);
    render_explained_history(screen, survey);
    render_notes(screen, forecast);
}
