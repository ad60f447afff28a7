#include "cli/status_view.h"

#include "base/clock.h"
#include "cli/history_view.h"

// So that it fits on one screen. With -o wide there is no limit.
enum { MOST_OF_A_KIND = 4, MOST_OF_THE_HISTORY = 10, LABEL_WIDTH = 12 };

static void print_item(struct screen *screen, enum colour colour, const char *label,
                       const char *text, const char *command)
{
    screen_print(screen, colour, "  %-*s", LABEL_WIDTH - 2, label);
    screen_paragraph(screen, PLAIN, LABEL_WIDTH, "%s", text);
    if (!*command)
        return;
    screen_print(screen, DIM, "%*s$ %s", LABEL_WIDTH, "", command);
    screen_newline(screen);
}

static void print_heading(struct screen *screen, const char *text)
{
    screen_newline(screen);
    screen_paragraph(screen, BOLD, 0, "%s", text);
}

static void print_rest(struct screen *screen, long long count, const char *what)
{
    if (count > 0)
        screen_paragraph(screen, DIM, 2, "  There %s %lld more %s%s%s.", count == 1 ? "is" : "are",
                         count, what, plural((size_t)count),
                         screen->wide ? "" : "; -o wide shows more");
}

static void print_health(struct screen *screen, const json_t *report)
{
    bool healthy = json_is_true(json_at(report, "healthy"));
    screen_paragraph(screen, healthy ? GREEN : RED, 0,
                     healthy ? "evictd is working." : "evictd is not doing its job.");
    size_t i;
    const json_t *check;
    json_array_foreach(json_at(report, "checks"), i, check)
        print_item(screen, json_is_true(json_at(check, "ok")) ? DIM : RED,
                   json_text_at(check, "name"), json_text_at(check, "text"),
                   json_text_at(check, "command"));
}

// `what` is "node", "workload" or "pod".
static void print_troubles(struct screen *screen, const json_t *items, json_int_t total,
                           const char *what)
{
    size_t shown = MIN(json_array_size(items), screen->wide ? SIZE_MAX : MOST_OF_A_KIND);
    for (size_t i = 0; i < shown; i++) {
        const json_t *item = json_array_get(items, i);
        const char *namespace = json_text_at(item, "namespace"),
                   *state = json_text_at(item, "state");
        const char *owned = strchr(json_text_at(item, "workload"), '/');
        AUTO_BUFFER text = {0};
        buffer_printf(&text, "%s%s%s", namespace, *namespace ? "/" : "",
                      owned ? owned + 1 : json_text_at(item, "name"));
        if (json_at(item, "node"))
            buffer_printf(&text, " on %s", json_text_at(item, "node"));
        wall_t since;
        if (wall_parse(json_text_at(item, "since"), &since))
            buffer_printf(&text, ", for %s", age_text(since, moment_now().wall).text);
        buffer_printf(&text, ": %s", json_text_at(item, "cause"));
        bool grave = streq(what, "workload") || streq(state, "failed");
        print_item(screen, grave ? RED : YELLOW, streq(what, "pod") ? "held" : state,
                   buffer_text(&text), json_text_at(item, "command"));
    }
    print_rest(screen, total - (json_int_t)shown, what);
}

static void print_present(struct screen *screen, const json_t *report)
{
    const json_t *nodes = json_at(report, "nodes");
    json_int_t workloads = json_integer_value(json_at(report, "workloadCount"));
    json_int_t pods = json_integer_value(json_at(report, "podCount"));
    print_heading(screen, "Now");
    print_troubles(screen, nodes, (json_int_t)json_array_size(nodes), "node");
    print_troubles(screen, json_at(report, "workloads"), workloads, "workload");
    print_troubles(screen, json_at(report, "pods"), pods, "pod");
    if (!json_array_size(nodes))
        screen_paragraph(screen, PLAIN, 2, "  No node is draining, suspect or failed.");
    if (!json_is_integer(json_at(report, "podCount")))
        screen_paragraph(
            screen, PLAIN, 2,
            "  Only a leader can tell which workloads are down and which pods are held.");
    else if (!workloads && !pods)
        screen_paragraph(screen, PLAIN, 2, "  No workload is down or stuck, and no pod is held.");
}

static void print_past(struct screen *screen, const json_t *report, span_t since)
{
    const json_t *entries = json_at(report, "history");
    size_t count = json_array_size(entries);
    size_t shown = screen->wide ? count : MIN(count, (size_t)MOST_OF_THE_HISTORY);
    AUTO_FREE char *heading = xasprintf("The last %s (times in UTC)", span_format(since).text);
    print_heading(screen, heading);
    if (!count)
        screen_paragraph(screen, PLAIN, 2,
                         "  No drain, failure, outage or forced delete is on record.");
    render_history(screen, entries, shown);
    if (count && !json_is_integer(json_at(report, "podCount")))
        screen_paragraph(
            screen, DIM, 2,
            "  No leader keeps this up to date, so what seems to go on may have ended.");
    print_rest(screen, (long long)(count - shown), "line");
    const char *kind;
    json_t *until;
    json_object_foreach(json_at(report, "droppedUntil"), kind, until) {
        if (!json_is_string(until) ||
            strcmp(json_string_value(until), json_text_at(report, "since")) < 0)
            continue;
        screen_paragraph(
            screen, DIM, 2,
            "  The record was full, so it lacks some entries of the kind \"%s\" up to %s.", kind,
            json_string_value(until));
    }
}

void render_status(struct screen *screen, const json_t *report, span_t since)
{
    print_health(screen, report);
    print_present(screen, report);
    print_past(screen, report, since);
}
