#include "cli/progress_view.h"

#include "cli/progress_frame.h"
#include "cli/progress_phrases.h"

#include <sys/ioctl.h>
#include <unistd.h>

// Takes `now_true`. Returns whether it differs from what was last said.
static bool is_news(char **said, char *now_true)
{
    bool news = !streq(*said, now_true);
    replace_string(said, now_true);
    return news;
}

static void print_line(const struct progress_view *view, struct screen *screen, const char *subject,
                       const char *text)
{
    screen_print(screen, PLAIN, "%6s  %s: %s", describe_span(screen->now - view->began).text,
                 subject, text);
    screen_newline(screen);
}

// All that a line tells, less its countdown.
static char *essence_of(const struct drained_workload *workload)
{
    const struct pod_tally *tally = &workload->tally;
    AUTO_FREE char *replacements = describe_replacements(workload);
    const char *finalizers = tally->ending ? tally->ending->input.pod->finalizers : NULL;
    const char *awaited =
        tally->next && tally->next->state == ROW_FLOOR ? tally->next->floor_wait.awaited : NULL;
    return xasprintf("%s %zu %zu %zu %zu %d %s %s %s", stage_word(workload), tally->waiting,
                     tally->terminating, tally->serving, workload->wanted,
                     tally->next ? (int)tally->next->state : -1, replacements,
                     finalizers ? finalizers : "", awaited ? awaited : "");
}

static void print_changes(struct progress_view *view, struct screen *screen,
                          struct progress *progress, const char *warning)
{
    for (struct drained_workload *each = progress->workloads; each; each = each->hh.next) {
        if (!is_news(&each->said, essence_of(each)))
            continue;
        AUTO_FREE char *name = name_workload(each);
        AUTO_FREE char *detail = describe_workload_progress(each, screen->now);
        AUTO_FREE char *text = each->wanted ? xasprintf("%s, %zu/%zu Ready: %s", stage_word(each),
                                                        each->tally.serving, each->wanted, detail)
                                            : xasprintf("%s: %s", stage_word(each), detail);
        print_line(view, screen, name, text);
    }
    for (size_t i = 0; !progress->returning && i < progress->node_count; i++) {
        struct drained_node *node = &progress->nodes[i];
        if (is_news(&node->said, describe_node_progress(node)))
            print_line(view, screen, node->name, node->said);
    }
    if (is_news(&view->warned, xstrdup(warning)))
        print_line(view, screen, "warning", warning ? warning : "over");
}

// Wrapping is off meanwhile, since a line that wrapped would not be counted.
static void redraw(struct progress_view *view, struct screen *screen, const char *frame)
{
    buffer_puts(&screen->text, "\r\033[?7l");
    if (view->lines_drawn)
        buffer_printf(&screen->text, "\033[%zuA", view->lines_drawn);
    view->lines_drawn = 0;
    for (const char *end; (end = strchr(frame, '\n')); frame = end + 1, view->lines_drawn++)
        buffer_printf(&screen->text, "%.*s\033[K\n", (int)(end - frame), frame);
    buffer_puts(&screen->text, "\033[J\033[?7h");
}

void progress_view_show(struct progress_view *view, struct progress *progress, const char *warning,
                        bool last)
{
    struct screen screen = screen_of_stdout(progress->forecast.now.mono);
    AUTO_FREE char *balancers =
        view->balanced_at
            ? xasprintf("waiting %s for load balancers to drop the empty node%s (--balancer-delay)",
                        countdown(view->balanced_at, screen.now).text, plural(progress->node_count))
            : NULL;
    if (screen.terminal) {
        struct winsize size = {0};
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        // The cursor takes the last line, and erasing from the last column would take a letter.
        struct frame frame = {.width = MAX(size.ws_col ? size.ws_col : 80U, 2U) - 1,
                              .height = MAX(size.ws_row ? size.ws_row : 24U, 2U) - 1,
                              .coloured = screen.coloured,
                              .warning = warning,
                              .elapsed = last ? NEVER : screen.now - view->began};
        frame.height -= balancers && frame.height > 1;
        AUTO_FREE char *rows = frame_render(&frame, progress);
        AUTO_FREE char *text =
            balancers ? xasprintf("%s%.*s\n", rows, (int)frame.width, balancers) : xstrdup(rows);
        redraw(view, &screen, text);
    } else {
        print_changes(view, &screen, progress, warning);
        if (balancers && !view->said_balancers)
            print_line(view, &screen, "drain", balancers);
        view->said_balancers = balancers;
    }
    screen_flush(&screen);
}
