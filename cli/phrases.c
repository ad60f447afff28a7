#include "cli/phrases.h"

#include "forecast/controllers.h"

#include <ctype.h>

static struct time_text in(mono_t time, mono_t now)
{
    struct time_text out = countdown(time, now), left = out;
    if (time > now)
        snprintf(out.text, sizeof out.text, "in %.40s", left.text);
    return out;
}

static struct time_text at_most(const struct row *row, const char *before, const char *after,
                                mono_t now)
{
    struct time_text out = {""};
    if (row->wait_ends != NEVER && row->wait_ends > now)
        snprintf(out.text, sizeof out.text, "%.16s%.24s%.4s", before,
                 countdown(row->wait_ends, now).text, after);
    return out;
}

char *describe_leaving(const struct row *row, mono_t now)
{
    switch (row->state) {
    case ROW_STAYS:
        return xstrdup("stays");
    case ROW_TERMINATING:
        return xstrdup(row->dangers[DANGER_STUCK] ? "stuck" : "going");
    case ROW_FINISHING:
        return xstrdup("once finished");
    case ROW_UNKNOWN:
    case ROW_PAUSED:
        return xstrdup(row_state_names[row->state]);
    case ROW_DRY_RUN:
        return xasprintf("dry run: %s", in(row->decision.cause.deadline, now).text);
    default:
        break;
    }
    if (row->leaves_at == NEVER)
        return xstrdup(row->state == ROW_WAVE    ? "never (wave)"
                       : row->state == ROW_FLOOR ? "never (must stay up)"
                                                 : "never");
    if (row->needs_accepting)
        return xstrdup("if accepted");
    if (row->force_at != NEVER && !row->preempted)
        return xasprintf("forced %s", in(row->force_at, now).text);
    switch (row->state) {
    case ROW_LIMIT:
        return xasprintf("%s (limit)", in(row->wait_ends, now).text);
    case ROW_WAVE:
        return xasprintf("in wave %d%s", row->decision.cause.effective.wave,
                         at_most(row, " (max ", ")", now).text);
    case ROW_REPLACEMENT:
        return row->replaced_first
                   ? xasprintf("once replaced%s", at_most(row, " (max ", ")", now).text)
                   : xstrdup(in(row->wait_ends, now).text);
    case ROW_UNREADY:
        return xasprintf("%s (unready)", in(row->wait_ends, now).text);
    case ROW_FLOOR:
    case ROW_BUDGET:
        return xstrdup("in its turn");
    case ROW_SCHEDULED:
        if (row->leaves_at > row->wait_ends)
            return xasprintf("in about %s", countdown(row->leaves_at, now).text);
        return xstrdup(in(row->wait_ends, now).text);
    default:
        return xstrdup("now");
    }
}

char *describe_early_replacement(const struct row *row, mono_t now)
{
    return row->replace_at == NEVER ? NULL
           : pod_is_detached(row->input.pod)
               ? xstrdup("its replacement has started")
               : xasprintf("its replacement starts %s", in(row->replace_at, now).text);
}

static char *name_budgets(const struct row *row)
{
    return row->budgets[1] ? xasprintf("%s and %s", row->budgets[0]->name, row->budgets[1]->name)
                           : xstrdup(row->budgets[0]->name);
}

static char *describe_budget_wait(const struct row *row, mono_t now)
{
    AUTO_FREE char *names = name_budgets(row);
    if (row->budget_effect == BUDGET_WAITS && row->force_at == NEVER)
        return xasprintf("waits its turn under budget %s", names);
    return xasprintf("is blocked by budget%s %s%s%s", row->budgets[1] ? "s" : "", names,
                     row->force_at == NEVER ? ", with no time limit" : ", and is forced ",
                     row->force_at == NEVER ? "" : in(row->force_at, now).text);
}

static char *describe_stuck(const struct row *row)
{
    return xasprintf(
        "%s until the dead node confirms the end; once the machine is off, run `evictd "
        "drain %s --powered-off`",
        row->input.pod->workload == WORKLOAD_DEPLOYMENT ||
                row->input.pod->workload == WORKLOAD_REPLICA_SET
            ? "its ReadWriteOnce volume stays attached"
            : "no replacement",
        row->input.pod->node);
}

static char *describe_terminating(const struct row *row)
{
    const struct pod *pod = row->input.pod;
    const char *finalizers = pod->finalizers ? pod->finalizers : "";
    bool dead = node_is_marked_failed(row->input.node);
    AUTO_FREE char *stuck = row->dangers[DANGER_STUCK] ? describe_stuck(row) : NULL;
    return xasprintf("is terminating%s%s%s%s%s%s", dead ? " on the dead node " : "",
                     dead ? pod->node : "", *finalizers ? ", and has the finalizer " : "",
                     finalizers, stuck ? "; it is stuck: " : "", stuck ? stuck : "");
}

static char *describe_floor_wait(const struct floor_wait *wait, const char *bound)
{
    return wait->floor ? xasprintf("waits for %s (%lld of %lld must stay up)%s", wait->awaited,
                                   (long long)wait->floor, (long long)wait->wanted, bound)
                       : xasprintf("waits for %s%s", wait->awaited, bound);
}

char *describe_state(const struct row *row, mono_t now)
{
    struct time_text bound = at_most(row, ", for at most ", "", now);
    switch (row->state) {
    case ROW_STAYS:
        return xasprintf("%s: %s", row->decision.verdict == VERDICT_SKIP ? "is skipped" : "stays",
                         reason_texts[row->decision.cause.reason]);
    case ROW_TERMINATING:
        return describe_terminating(row);
    case ROW_FINISHING:
        return xstrdup("is left to finish, as it asks not to be disrupted");
    case ROW_SCHEDULED:
        return xasprintf("%s %s", row->leaves_at > row->wait_ends ? "is due" : "leaves",
                         in(row->wait_ends, now).text);
    case ROW_DRY_RUN:
        return xasprintf("would be due %s, but this is a dry run",
                         in(row->decision.cause.deadline, now).text);
    case ROW_PAUSED:
        return xstrdup("waits until the pause ends");
    case ROW_LIMIT:
        return xasprintf("waits about %s for the limit %s",
                         countdown(MAX(row->wait_ends, now + 1), now).text, row->limit);
    case ROW_WAVE:
        return xasprintf("waits for %s/%s to leave first (a lower wave)%s",
                         row->waits_for->namespace, row->waits_for->name, bound.text);
    case ROW_REPLACEMENT:
        return xasprintf("waits for its replacement to be Ready%s", bound.text);
    case ROW_FLOOR:
        return describe_floor_wait(&row->floor_wait, bound.text);
    case ROW_UNREADY:
        return xasprintf("has been taken out of its Services, and leaves %s",
                         in(row->wait_ends, now).text);
    case ROW_BUDGET:
        return describe_budget_wait(row, now);
    case ROW_UNKNOWN:
        return xstrdup("may leave or stay: its node's taints can't be read");
    default:
        return xstrdup("leaves now");
    }
}

char *describe_landing(const struct row *row, size_t most)
{
    const struct landing *landing = &row->landing;
    if (row->decision.fate == FATE_RETURNS || (landing->may_return && !landing->count))
        return xstrdup(row->dangers[DANGER_LOOP] ? "the same node: will loop" : "-");
    if (row->later_dangers)
        return xstrdup("-");
    if (row->dangers[DANGER_JOB_FAILS])
        return xstrdup("nowhere: its Job fails");
    if (row->dangers[DANGER_PENDING] || (landing->pending_reason && !row->replaced_first))
        return xstrdup("nowhere: will be Pending");
    if (!landing->count || pod_is_detached(row->input.pod))
        return xstrdup("-");
    struct buffer out = {0};
    buffer_puts(&out, row->input.pod->workload == WORKLOAD_OTHER ? "if replaced: " : "");
    for (size_t i = 0; i < MIN(landing->count, most); i++)
        buffer_printf(&out, "%s%s", i ? ", " : "", landing->nodes[i]);
    if (landing->more)
        buffer_puts(&out, " and more");
    else if (landing->count > most)
        buffer_printf(&out, " and %zu more", landing->count - most);
    if (landing->may_return)
        buffer_puts(&out, ", or back here");
    for (size_t i = 0; i < landing->displaced_count; i++)
        buffer_printf(&out, "%s%s/%s", i ? ", " : "; displaces ", landing->displaced[i]->namespace,
                      landing->displaced[i]->name);
    return buffer_take(&out);
}

char *describe_landing_briefly(const struct row *row)
{
    const struct landing *landing = &row->landing;
    if (row->dangers[DANGER_PENDING] || row->dangers[DANGER_LOOP])
        return xstrdup(row->dangers[DANGER_LOOP] ? "will loop" : "Pending");
    if (!landing->count || row->dangers[DANGER_JOB_FAILS] || row->later_dangers ||
        pod_is_detached(row->input.pod))
        return xstrdup("-");
    return xasprintf("%.*s%s", (int)strcspn(landing->nodes[0], "."), landing->nodes[0],
                     landing->count > 1 ? " +" : "");
}

char *describe_budget(const struct row *row, mono_t now)
{
    if (!row->budgets[0])
        return xstrdup("-");
    AUTO_FREE char *names = name_budgets(row);
    mono_t from = MAX(row->decision.cause.deadline, now);
    bool ends = row->dangers[DANGER_BLOCKED] && row->force_at != NEVER && row->force_at > from;
    return xasprintf("%s: %s%s%s", names, budget_effect_names[row->budget_effect],
                     row->budget_effect == BUDGET_WAITS ? " its turn"
                     : ends                             ? " for "
                                                        : "",
                     ends ? countdown(row->force_at, from).text : "");
}

char *describe_dangers(unsigned set)
{
    AUTO_BUFFER out = {0};
    for (size_t i = 0; i < DANGER_COUNT; i++) {
        if (set & 1U << dangers_worst_first[i])
            buffer_printf(&out, "%s%s", out.length ? ", " : "",
                          danger_names[dangers_worst_first[i]]);
    }
    for (size_t i = 0; i < out.length; i++)
        out.data[i] = (char)toupper(out.data[i]);
    return xstrdup(buffer_text(&out));
}

char *describe_danger(const struct row *row, enum danger danger, mono_t now)
{
    static const char *const texts[DANGER_COUNT] = {
        [DANGER_LOST] = "no owner, so never recreated",
        [DANGER_PENDING] = "its replacement has found no node",
        [DANGER_LOOP] = "the replacement can land on the tainted node",
        [DANGER_BLOCKED] = "a disruption budget refuses",
        [DANGER_DOWNTIME] = "the workload is left with no Ready pod",
        [DANGER_FORCED] =
            "it leaves a healthy node though its budget or its workload can't spare it",
        [DANGER_DEGRADED] =
            "the workload has fewer Ready pods than must stay up, or loses its majority",
        [DANGER_STAYS] = "it is not moved, and so ends with the machine",
        [DANGER_DATA_LOSS] = "an emptyDir on disk is deleted",
        [DANGER_JOB_FAILS] = "the Job's backoffLimit or podFailurePolicy allows no other try"};
    if (danger == DANGER_STUCK)
        return describe_stuck(row);
    if (danger == DANGER_DOWNTIME && row->decision.cause.reason == REASON_TOLERATED)
        return xstrdup("the workload has no Ready pod, and this one tolerates its node's failure "
                       "for ever");
    if (danger == DANGER_PENDING && row->landing.pending_reason)
        return xstrdup(row->landing.pending_reason);
    if (danger == DANGER_BLOCKED && row->budget_effect != BUDGET_BLOCKS)
        return xstrdup("its replacement won't be Ready, and it must stay up until then");
    if (danger == DANGER_BUILT_IN)
        return xasprintf("the built-in controller deletes it %s, whatever its budget, unless the "
                         "guard is active or "
                         "that controller is off",
                         in(built_in_deletes_at(row), now).text);
    return xstrdup(texts[danger]);
}

enum colour colour_of_dangers(unsigned set)
{
    unsigned grave = 1U << DANGER_DOWNTIME | 1U << DANGER_DEGRADED | 1U << DANGER_LOST |
                     1U << DANGER_JOB_FAILS | 1U << DANGER_STUCK | 1U << DANGER_PENDING |
                     1U << DANGER_DATA_LOSS | 1U << DANGER_STAYS;
    return set & grave ? RED : set ? YELLOW : PLAIN;
}

static void add_accepted(struct buffer *line, const struct impact *impact, unsigned set,
                         const char *means)
{
    AUTO_FREE char *names = describe_dangers(set == impact->dangers ? 0 : set);
    if (set)
        buffer_printf(line, " (%s%saccepted by %s)", names, *names ? " " : "", means);
}

void render_impact(struct screen *screen, const struct impact *impact)
{
    AUTO_BUFFER line = {0};
    size_t unready = impact->leaving - impact->ready_leaving;
    buffer_printf(&line, "%s/%s: ", impact->key.namespace, impact->key.name);
    if (impact->ready_leaving)
        buffer_printf(&line, "%zu of %zu Ready pod%s leave%s", impact->ready_leaving, impact->ready,
                      plural(impact->ready), impact->ready_leaving == 1 ? "s" : "");
    else
        buffer_printf(&line, "%zu Ready pod%s", impact->ready, plural(impact->ready));
    if (unready)
        buffer_printf(&line, ", and %zu not Ready leave%s", unready, unready == 1 ? "s" : "");
    if (impact->displaced)
        buffer_printf(&line, ", %zu displaced by other pods", impact->displaced);
    if (impact->replace_at != NEVER && impact->replace_at > screen->now)
        buffer_printf(&line, ", a replacement starts %s", in(impact->replace_at, screen->now).text);
    else if (impact->replace_at != NEVER || impact->first_up_at == LONG_AGO)
        buffer_puts(&line, ", replaced first");
    if (impact->accepted_floor != INT64_MAX)
        buffer_printf(&line, ", only if it may go down to %lld Ready",
                      (long long)impact->accepted_floor);
    AUTO_FREE char *dangers = describe_dangers(impact->dangers);
    buffer_printf(&line, "%s%s", *dangers ? ": " : "", dangers);
    add_accepted(&line, impact, impact->annotated, "the annotation evictd/accept");
    add_accepted(&line, impact, impact->accepted & ~impact->annotated, "--accept");
    unsigned open = impact->dangers & ~impact->accepted;
    screen_paragraph(screen, impact->accepted && !open ? YELLOW : colour_of_dangers(open), 2, "%s",
                     buffer_text(&line));
}

void render_notes(struct screen *screen, const struct forecast *forecast)
{
    screen_newline(screen);
    for (size_t i = 0; i < forecast->notes.count; i++)
        screen_paragraph(screen, DIM, 2, "%s", forecast->notes.items[i]);
}
