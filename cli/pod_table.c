#include "cli/pod_table.h"

#include "base/intern.h"

enum column {
    POD,
    NODE,
    WORKLOAD,
    OWNER,
    READY,
    LEAVES,
    FATE,
    LANDS_ON,
    BUDGET,
    DANGERS,
    WHY,
    COLUMNS
};
#define SEVERAL_NODES "several nodes"
enum { GAP = 2, NARROWEST = 12, INDENT = 4 };

// The cells are interned, since most repeat.
struct line {
    const char *cells[COLUMNS];
    const struct row *row; // the first of those that it stands for; NULL for the titles
    size_t pods;
};

struct layout {
    struct line *lines;
    size_t count;
    size_t widths[COLUMNS]; // 0 for a column that is left out
    unsigned wrapped;       // a bit for each column that goes on a line below its row
};

static char *describe_why(const struct row *row, mono_t now)
{
    const struct taint_decision *cause = &row->decision.cause;
    struct buffer out = {0};
    if (row->preempted && cause->deadline > row->leaves_at)
        return xstrdup(PREEMPTED);
    if (cause->reason == REASON_TIMED)
        buffer_printf(&out, "tolerates %s for %s", cause->clock->taint.key,
                      span_format(cause->wait).text);
    else if (cause->reason == REASON_NOT_TOLERATED)
        buffer_printf(&out, "doesn't tolerate %s", cause->clock->taint.key);
    else
        buffer_puts(&out, reason_texts[cause->reason]);
    if (cause->delay)
        buffer_printf(&out, ", %s", delay_texts[cause->delay]);
    if (cause->clock && cause->reason != REASON_TOLERATED &&
        !streq(cause->effective.rule, "defaults"))
        buffer_printf(&out, " (rule %s)", cause->effective.rule);
    AUTO_FREE char *early = describe_early_replacement(row, now);
    if (early)
        buffer_printf(&out, "; %s", early);
    if (row->not_replaced_first)
        buffer_printf(&out, "; not replaced first: %s", row->not_replaced_first);
    return buffer_take(&out);
}

static const char *fate_of(const struct row *row)
{
    return !row_leaves(row)                             ? "-"
           : row->later_dangers                         ? "may finish"
           : row->dangers[DANGER_JOB_FAILS]             ? danger_names[DANGER_JOB_FAILS]
           : row->input.pod->workload == WORKLOAD_OTHER ? "up to its owner"
                                                        : fate_names[row->decision.fate];
}

static void set_cell(struct line *line, enum column column, char *owned)
{
    intern_release(line->cells[column]);
    line->cells[column] = intern(is_set(owned) ? owned : "-");
    free(owned);
}

static struct line line_of(const struct row *row, const struct screen *screen)
{
    const struct pod *pod = row->input.pod;
    bool leaves = row_leaves(row);
    char *cells[COLUMNS] = {
        [POD] = xasprintf("%s/%s", pod->namespace, pod->name),
        [NODE] = xstrdup(pod->node),
        [WORKLOAD] = xstrdup(workload_names[pod->workload]),
        [OWNER] = screen->wide ? pod_format_owner(pod) : NULL,
        [READY] = screen->wide ? xstrdup(pod->ready ? "yes" : "no") : NULL,
        [LEAVES] = describe_leaving(row, screen->now),
        [FATE] = xstrdup(fate_of(row)),
        [LANDS_ON] = leaves ? describe_landing(row, screen->wide ? LANDINGS_SHOWN : 2) : NULL,
        [BUDGET] = leaves ? describe_budget(row, screen->now) : NULL,
        [DANGERS] = screen->wide ? describe_dangers(row_dangers(row)) : NULL,
        [WHY] = describe_why(row, screen->now),
    };
    struct line line = {.row = row, .pods = 1};
    for (enum column column = 0; column < COLUMNS; column++)
        set_cell(&line, column, cells[column]);
    return line;
}

static void line_free(struct line *line)
{
    for (enum column column = 0; column < COLUMNS; column++)
        intern_release(line->cells[column]);
}

// Rows are alike if only their pods' names, their nodes and their landing nodes differ.
static char *likeness_of(const struct line *line)
{
    const struct row *row = line->row;
    const char *const *cells = line->cells;
    return xasprintf("%p %p %p %p %p %u %p", (void *)row->impact, (const void *)cells[LEAVES],
                     (const void *)cells[FATE], (const void *)cells[BUDGET],
                     (const void *)cells[WHY], row_dangers(row),
                     (const void *)row->landing.displaced);
}

static void fold(struct line *into, struct line *line)
{
    const struct pod *pod = into->row->input.pod;
    set_cell(into, POD,
             xasprintf("%s/%s (%zu pods)", pod->namespace, pod->owner_name, ++into->pods));
    if (into->cells[NODE] != line->cells[NODE])
        set_cell(into, NODE, xstrdup("several"));
    if (into->cells[LANDS_ON] != line->cells[LANDS_ON])
        set_cell(into, LANDS_ON, xstrdup(SEVERAL_NODES));
    line_free(line);
}

static void fill(struct layout *table, const struct forecast *forecast, const struct screen *screen)
{
    static const char *const titles[COLUMNS] = {"POD",    "NODE",    "WORKLOAD", "OWNER",
                                                "READY",  "LEAVES",  "FATE",     "LANDS ON",
                                                "BUDGET", "DANGERS", "WHY"};
    AUTO_JSON places = json_object(); // of the lines, by likeness
    struct line *first = APPEND(table->lines, table->count);
    for (enum column column = 0; column < COLUMNS; column++)
        first->cells[column] = intern(titles[column]);
    for (size_t i = 0; i < forecast->count; i++) {
        struct line line = line_of(&forecast->rows[i], screen);
        AUTO_FREE char *likeness = screen->wide ? NULL : likeness_of(&line);
        const json_t *place = json_object_get(places, likeness);
        if (place) {
            fold(&table->lines[json_integer_value(place)], &line);
            continue;
        }
        if (likeness)
            json_object_set_new(places, likeness, json_integer((json_int_t)table->count));
        *APPEND(table->lines, table->count) = line;
    }
}

static size_t total_width(const struct layout *table)
{
    size_t total = 0;
    for (enum column column = 0; column < COLUMNS; column++)
        total += table->widths[column] ? table->widths[column] + GAP : 0;
    return total - GAP;
}

static void measure(struct layout *table, const struct screen *screen)
{
    for (enum column column = 0; column < COLUMNS; column++) {
        bool empty = true;
        table->widths[column] = 0;
        for (size_t i = 0; i < table->count; i++) {
            const char *cell = table->lines[i].cells[column];
            size_t width = screen_width_of(cell);
            table->widths[column] = MAX(table->widths[column], width);
            empty &= !i || streq(cell, "-");
        }
        if (empty && !screen->wide)
            table->widths[column] = 0;
    }
}

static void abbreviate(struct line *line)
{
    const struct row *row = line->row;
    const char *node = line->cells[NODE], *leaves = line->cells[LEAVES],
               *bound = strstr(leaves, " (max ");
    set_cell(line, NODE, xstrndup(node, strcspn(node, ".")));
    if (bound)
        set_cell(line, LEAVES, xstrndup(leaves, (size_t)(bound - leaves)));
    if (row_leaves(row) && !streq(line->cells[LANDS_ON], SEVERAL_NODES))
        set_cell(line, LANDS_ON, describe_landing_briefly(row));
    if (row_leaves(row) && row->budgets[0])
        set_cell(line, BUDGET, xstrdup(budget_effect_names[row->budget_effect]));
}

// Shortens long phrases, moves columns to a line below each row, and then shortens names, until the
// table fits.
static void fit(struct layout *table, const struct screen *screen)
{
    static const enum column first_to_go[] = {WORKLOAD, WHY, NODE, FATE};
    measure(table, screen);
    if (screen->wide || !screen->width)
        return;
    size_t spare = table->widths[WORKLOAD] + table->widths[WHY] + 2 * GAP;
    if (total_width(table) > screen->width + spare) {
        for (size_t i = 1; i < table->count; i++)
            abbreviate(&table->lines[i]);
        measure(table, screen);
    }
    for (size_t i = 0; i < COUNT(first_to_go) && total_width(table) > screen->width; i++) {
        if (first_to_go[i] != WORKLOAD)
            table->wrapped |= 1U << first_to_go[i];
        table->widths[first_to_go[i]] = 0;
    }
    size_t *pod = &table->widths[POD], *lands_on = &table->widths[LANDS_ON];
    while (total_width(table) > screen->width && MAX(*pod, *lands_on) > NARROWEST)
        --*(*pod >= *lands_on ? pod : lands_on);
}

static enum colour colour_of(const struct row *row, enum column column)
{
    if (!row || !row_leaves(row))
        return row ? DIM : BOLD;
    unsigned dangers = row_dangers(row);
    switch (column) {
    case LEAVES:
        return BOLD;
    case FATE:
        return dangers & (1U << DANGER_LOST | 1U << DANGER_JOB_FAILS)             ? RED
               : row_is_replaced(row) && row_recovers(row) && !row->later_dangers ? GREEN
                                                                                  : YELLOW;
    case LANDS_ON:
        return colour_of_dangers(dangers & (1U << DANGER_PENDING | 1U << DANGER_LOOP));
    case BUDGET:
        return row->budget_effect == BUDGET_NONE || row->budget_effect == BUDGET_ALLOWS ? PLAIN
                                                                                        : YELLOW;
    case DANGERS:
        return colour_of_dangers(dangers);
    default:
        return PLAIN;
    }
}

// How many lines have each name, once it has been shortened.
static json_t *count_short_names(const struct layout *table)
{
    json_t *counts = json_object();
    for (size_t i = 0; i < table->count; i++) {
        AUTO_FREE char *name = screen_shorten(table->lines[i].cells[POD], table->widths[POD]);
        if (!streq(name, table->lines[i].cells[POD]))
            json_object_set_new_nocheck(
                counts, name, json_integer(json_integer_value(json_object_get(counts, name)) + 1));
    }
    return counts;
}

static void print_wrapped(struct screen *screen, const struct line *line, unsigned columns)
{
    AUTO_BUFFER text = {0};
    for (enum column column = 0; line->row && column < COLUMNS; column++) {
        const char *cell = line->cells[column];
        if (columns & 1U << column && !streq(cell, "-"))
            buffer_printf(&text, "%s%s%s%s", text.length ? "; " : "", column == NODE ? "on " : "",
                          cell, column == NODE && streq(cell, "several") ? " nodes" : "");
    }
    if (!text.length)
        return;
    screen_print(screen, PLAIN, "%*s", INDENT, "");
    screen_paragraph(screen, DIM, INDENT, "%s", text.data);
}

void render_pod_table(struct screen *screen, const struct forecast *forecast)
{
    struct layout table = {0};
    fill(&table, forecast, screen);
    fit(&table, screen);
    AUTO_JSON short_names = count_short_names(&table);
    for (struct line *line = table.lines; line < table.lines + table.count; line++) {
        size_t padding = 0;
        for (enum column column = 0; column < COLUMNS; column++) {
            if (!table.widths[column])
                continue;
            AUTO_FREE char *cell = screen_shorten(line->cells[column], table.widths[column]);
            if (column == POD && json_integer_value(json_object_get(short_names, cell)) > 1) {
                screen_print_whole(screen, colour_of(line->row, POD), line->cells[POD]);
                *cell = '\0';
            }
            screen_print(screen, PLAIN, "%*s", (int)padding, "");
            screen_print(screen, colour_of(line->row, column), "%s", cell);
            padding = table.widths[column] - screen_width_of(cell) + GAP;
        }
        screen_newline(screen);
        print_wrapped(screen, line, table.wrapped);
        line_free(line);
    }
    free(table.lines);
}
