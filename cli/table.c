#include "cli/table.h"

#include "cli/pod_table.h"

enum { NAMES_SHOWN = 5, REASONS_SHOWN = 5 };

static void print_impacts(struct screen *screen, const struct forecast *forecast)
{
    bool any = false;
    for (const struct impact *impact = forecast->impacts; impact; impact = impact->hh.next) {
        if (impact->hit)
            render_impact(screen, impact);
        any |= impact->hit;
    }
    if (any)
        screen_newline(screen);
}

// The pods that have a danger for the same reason.
struct sufferers {
    char *reason;
    struct buffer names;
    size_t count;
};

static void print_danger(struct screen *screen, const struct forecast *forecast, enum danger danger)
{
    struct sufferers groups[REASONS_SHOWN + 1] = {[REASONS_SHOWN] = {xstrdup("other reasons")}};
    for (const struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        if (!row->dangers[danger])
            continue;
        AUTO_FREE char *reason = describe_danger(row, danger, screen->now);
        struct sufferers *group = groups;
        while (group < groups + REASONS_SHOWN && group->reason && !streq(group->reason, reason))
            group++;
        if (!group->reason)
            group->reason = xstrdup(reason);
        if (group->count++ < NAMES_SHOWN)
            buffer_printf(&group->names, "%s%s/%s", group->count > 1 ? ", " : "",
                          row->input.pod->namespace, row->input.pod->name);
    }
    for (struct sufferers *group = groups; group < groups + COUNT(groups); group++) {
        if (group->count) {
            screen_print(screen, colour_of_dangers(1U << danger), "%zu %s ", group->count,
                         danger == DANGER_PENDING ? "will be Pending"
                         : danger == DANGER_LOOP  ? "will loop"
                                                  : danger_names[danger]);
            screen_paragraph(screen, PLAIN, 2, "(%s): %s%s", group->reason,
                             buffer_text(&group->names),
                             group->count > NAMES_SHOWN ? " and more" : "");
        }
        free(group->reason);
        buffer_free(&group->names);
    }
}

static void print_totals(struct screen *screen, const struct forecast *forecast)
{
    size_t leaving = 0, going = 0, finishing = 0, held = 0, unsure = 0, failing = 0, timed = 0,
           fates[FATE_COUNT] = {0};
    for (const struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        going += row->input.pod->terminating;
        finishing += row->state == ROW_FINISHING;
        if (!row_leaves(row))
            continue;
        leaving += row->leaves_at != NEVER;
        ++*(row->leaves_at == NEVER                      ? &held
            : row->later_dangers                         ? &timed
            : row->dangers[DANGER_JOB_FAILS]             ? &failing
            : row->input.pod->workload == WORKLOAD_OTHER ? &unsure
                                                         : &fates[row->decision.fate]);
    }
    screen_print(screen, BOLD, "%zu of %zu pod%s will leave", leaving, forecast->count,
                 plural(forecast->count));
    AUTO_BUFFER rest = {0};
    for (size_t i = 0; i < FATE_COUNT; i++) {
        if (fates[i])
            buffer_printf(&rest, "%s %zu %s", rest.length ? "," : ":", fates[i], fate_names[i]);
    }
    if (failing)
        buffer_printf(&rest, "%s %zu job-fails", rest.length ? "," : ":", failing);
    if (timed)
        buffer_printf(&rest, "%s %zu may finish first", rest.length ? "," : ":", timed);
    if (unsure)
        buffer_printf(&rest, "%s %zu up to the owner", rest.length ? "," : ":", unsure);
    buffer_puts(&rest, ".");
    if (held)
        buffer_printf(&rest, " %zu due, but held with no time limit.", held);
    if (finishing)
        buffer_printf(&rest, " %zu left to finish.", finishing);
    if (going)
        buffer_printf(&rest, " %zu still terminating.", going);
    screen_paragraph(screen, PLAIN, 2, "%s", buffer_text(&rest));
    if (fates[FATE_STAYS_GONE])
        screen_paragraph(screen, PLAIN, 2, "stays-gone: %s.",
                         fate_text(FATE_STAYS_GONE, WORKLOAD_DAEMON_SET));
}

void render_table(struct screen *screen, const struct forecast *forecast)
{
    if (forecast->heading) {
        screen_paragraph(screen, PLAIN, 2, "%s", forecast->heading);
        screen_newline(screen);
    }
    print_impacts(screen, forecast);
    if (forecast->count) {
        render_pod_table(screen, forecast);
        screen_newline(screen);
    }
    // The lines of the workloads have told of downtime.
    for (enum danger danger = 0; danger < DANGER_COUNT; danger++) {
        if (danger != DANGER_DOWNTIME)
            print_danger(screen, forecast, danger);
    }
    print_totals(screen, forecast);
    render_notes(screen, forecast);
}
