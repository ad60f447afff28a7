#include "cli/progress_frame.h"

#include "cli/progress_phrases.h"

enum { STATE_WIDTH = 8, GAP = 2, NARROWEST_NAME = 12, NARROWEST_DETAIL = 8, INDENT = 4 };
// A detail that needs more lines goes below its row, unless its column has this much room.
enum { ROOM_TO_WRAP = 40 };
// The scheduler's message can fill a screen.
enum { LONGEST_DETAIL = 600 };

// Each is tried in turn, until the table fits.
enum fit {
    FIT_ALL,
    FIT_UNFINISHED, // without the workloads that are done
    FIT_FEWER,      // only the most urgent
};

struct layout {
    struct screen *screen;
    const struct drained_workload **rows;
    size_t count;
    int name_width, count_width;
    enum fit fit;
};

static size_t count_lines(const struct screen *screen)
{
    size_t lines = 0;
    for (const char *at = buffer_text(&screen->text); *at; at++)
        lines += *at == '\n';
    return lines;
}

static char *cut_to(size_t room, const char *text)
{
    char *cut = xstrdup(text);
    room = MAX(room, (size_t)NARROWEST_DETAIL);
    for (size_t kept = MIN(strlen(text), room - 3); kept && screen_width_of(cut) > room; kept--)
        replace_string(&cut, xasprintf("%.*s...", (int)kept, text));
    return cut;
}

static void print_cut(struct screen *screen, enum colour colour, size_t room, const char *text)
{
    AUTO_FREE char *cut = cut_to(room, text);
    screen_print(screen, colour, "%s", cut);
    screen_newline(screen);
}

static void print_node(struct screen *screen, const struct drained_node *node)
{
    bool fits = screen_width_of(node->name) <= screen->width / 2;
    const char *name = fits ? node->name : "";
    if (!fits)
        screen_print_whole(screen, BOLD, node->name);
    AUTO_FREE char *text = describe_node_progress(node);
    screen_print(screen, BOLD, "%s%s ", name, fits ? ":" : " ");
    screen_paragraph(screen, PLAIN, GAP, "%s", text);
}

// If they don't all fit, those that have pods left are shown.
static void print_nodes(struct screen *screen, const struct progress *progress, size_t room)
{
    bool all = progress->node_count <= room;
    size_t shown = 0, left = 0, gone = 0;
    for (size_t i = 0; i < progress->node_count; i++) {
        const struct drained_node *node = &progress->nodes[i];
        if (all || (node->left && shown + 1 < room)) {
            print_node(screen, node);
            shown++;
        } else {
            left += node->left;
            gone += node->gone;
        }
    }
    if (all)
        return;
    AUTO_FREE char *name =
        xasprintf("%zu %snodes", progress->node_count - shown, shown ? "more " : "");
    print_node(screen, &(struct drained_node){name, NODE_DRAINING, left, gone});
}

static enum colour colour_of(const struct drained_workload *workload)
{
    return workload->down_since != NEVER ? RED : workload->stage == WORKLOAD_DONE ? GREEN : YELLOW;
}

static struct time_text fraction(size_t part, size_t whole)
{
    struct time_text out = {"-"};
    if (whole)
        snprintf(out.text, sizeof out.text, "%zu/%zu", part, whole);
    return out;
}

static struct time_text gone_of(const struct drained_workload *workload)
{
    const struct pod_tally *tally = &workload->tally;
    return fraction(tally->gone,
                    tally->gone + tally->waiting + tally->terminating + tally->stranded);
}

static struct time_text ready_of(const struct drained_workload *workload)
{
    return fraction(workload->tally.serving, workload->wanted);
}

static size_t longest_word(const char *text)
{
    size_t longest = 0;
    for (; *text; text += strspn(text, " ")) {
        longest = MAX(longest, strcspn(text, " "));
        text += strcspn(text, " ");
    }
    return longest;
}

static void print_row(const struct layout *table, const struct drained_workload *workload)
{
    struct screen *screen = table->screen;
    AUTO_FREE char *full = name_workload(workload);
    bool fits = screen_width_of(full) <= (size_t)table->name_width;
    if (!fits) // Long names may differ in any one letter.
        screen_print_whole(screen, PLAIN, full);
    AUTO_FREE char *detail = describe_workload_progress(workload, screen->now);
    size_t column =
        (size_t)table->name_width + 2 * (size_t)table->count_width + STATE_WIDTH + 4 * GAP;
    screen_print(screen, PLAIN, "%-*s  ", table->name_width, fits ? full : "");
    screen_print(screen, colour_of(workload), "%-*s", STATE_WIDTH, stage_word(workload));
    screen_print(screen, PLAIN, "  %-*s  %-*s  ", table->count_width, gone_of(workload).text,
                 table->count_width, ready_of(workload).text);
    size_t room = screen->width - MIN(column, screen->width);
    replace_string(&detail, cut_to(LONGEST_DETAIL, detail));
    if (screen_width_of(detail) > room && (room < ROOM_TO_WRAP || longest_word(detail) > room)) {
        column = INDENT;
        screen_newline(screen);
        screen_print(screen, PLAIN, "%*s", INDENT, "");
    }
    screen_paragraph(screen, PLAIN, column, "%s", detail);
}

enum urgency { URGENCY_DOWN, URGENCY_HELD, URGENCY_UNDER_WAY, URGENCY_DONE };

static enum urgency urgency_of(const struct drained_workload *workload)
{
    if (workload->stage == WORKLOAD_DONE)
        return URGENCY_DONE;
    if (workload->down_since != NEVER)
        return URGENCY_DOWN;
    return workload_is_moving(workload) || workload->stage == WORKLOAD_STOPPING ? URGENCY_UNDER_WAY
                                                                                : URGENCY_HELD;
}

static size_t lines_of_row(const struct layout *table, const struct drained_workload *workload)
{
    struct screen draft = {.width = table->screen->width, .now = table->screen->now};
    struct layout trial = *table;
    trial.screen = &draft;
    print_row(&trial, workload);
    size_t lines = count_lines(&draft);
    buffer_free(&draft.text);
    return lines;
}

static void print_most_urgent(const struct layout *table, size_t room)
{
    size_t shown = 0, busy = 0, done = 0;
    for (enum urgency urgency = 0; urgency <= URGENCY_DONE; urgency++) {
        for (size_t i = 0; i < table->count; i++) {
            if (urgency_of(table->rows[i]) != urgency)
                continue;
            if (table->fit == FIT_FEWER && shown < room)
                shown += lines_of_row(table, table->rows[i]);
            if (table->fit == FIT_UNFINISHED ? urgency < URGENCY_DONE : shown < room)
                print_row(table, table->rows[i]);
            else
                ++*(table->rows[i]->stage == WORKLOAD_DONE ? &done : &busy);
        }
    }
    AUTO_FREE char *rest =
        xasprintf("and %zu more: %zu under way, %zu done", busy + done, busy, done);
    print_cut(table->screen, DIM, table->screen->width, rest);
}

static void print_table(const struct layout *table, size_t room)
{
    screen_print(table->screen, BOLD, "%-*s  %-*s  %-*s  %-*s  DETAIL", table->name_width,
                 "WORKLOAD", STATE_WIDTH, "STATE", table->count_width, "GONE", table->count_width,
                 "READY");
    screen_newline(table->screen);
    bool all = table->fit == FIT_ALL;
    if (!all)
        print_most_urgent(table, room - 1);
    for (size_t i = 0; all && i < table->count; i++)
        print_row(table, table->rows[i]);
}

static void print_workloads(struct screen *screen, const struct progress *progress, size_t room)
{
    struct screen draft = {
        .coloured = screen->coloured, .width = screen->width, .now = screen->now};
    struct layout table = {&draft};
    size_t name_width = strlen("WORKLOAD"), count_width = strlen("READY"), unfinished = 0;
    for (const struct drained_workload *each = progress->workloads; each; each = each->hh.next) {
        *APPEND(table.rows, table.count) = each;
        unfinished += each->stage != WORKLOAD_DONE;
        size_t width = strlen(each->key.namespace) + 1 + strlen(each->key.name);
        name_width = MAX(name_width,
                         width <= MAX(screen->width * 4 / 10, (size_t)NARROWEST_NAME) ? width : 0);
        count_width =
            MAX(count_width, MAX(strlen(gone_of(each).text), strlen(ready_of(each).text)));
    }
    table.name_width = (int)name_width;
    table.count_width = (int)count_width;
    for (table.fit = FIT_ALL; table.count; table.fit++) {
        size_t rows = table.fit == FIT_UNFINISHED ? unfinished : table.count;
        // With nothing unfinished, some rows say more than none.
        if ((!rows || rows >= room) && table.fit != FIT_FEWER)
            continue;
        buffer_clear(&draft.text);
        print_table(&table, room);
        if (count_lines(&draft) <= room || table.fit == FIT_FEWER)
            break;
    }
    buffer_puts(&screen->text, buffer_text(&draft.text));
    buffer_free(&draft.text);
    free(table.rows);
}

static void print_footer(struct screen *screen, const struct frame *frame)
{
    if (frame->warning)
        screen_paragraph(screen, RED, GAP, "Warning: %.200s", frame->warning);
    if (frame->elapsed == NEVER)
        return;
    AUTO_FREE char *text = xasprintf(
        "%s so far. Ctrl-C stops only the waiting.",
        frame->elapsed < SECOND ? "0s" : countdown(frame->elapsed / SECOND * SECOND, 0).text);
    print_cut(screen, DIM, screen->width, text);
}

char *frame_render(const struct frame *frame, const struct progress *progress)
{
    struct screen screen = {
        .coloured = frame->coloured, .width = frame->width, .now = progress->forecast.now.mono};
    struct screen footer = screen;
    print_footer(&footer, frame);
    screen_newline(&screen);
    size_t room = frame->height - MIN(count_lines(&footer) + 1, frame->height);
    size_t rows = HASH_COUNT(progress->workloads) + 1;
    if (!progress->returning)
        print_nodes(&screen, progress, MAX(MAX(room / 4, room - MIN(rows, room)), 1U));
    print_workloads(&screen, progress, MAX(room - MIN(count_lines(&screen) - 1, room), 2U));
    buffer_puts(&screen.text, buffer_text(&footer.text));
    buffer_free(&footer.text);
    // Even the least may be too much for a tiny terminal.
    char *text = buffer_take(&screen.text), *end = text;
    for (size_t line = 0; line < frame->height && *end; line++)
        end = strchr(end, '\n') + 1;
    *end = '\0';
    return text;
}
