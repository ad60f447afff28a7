#include "cli/history_view.h"

enum { TIME_WIDTH = sizeof "2030-01-31 18:00:00" - 1 };

struct time_text age_text(wall_t then, wall_t now)
{
    int64_t seconds = (now.ms - then.ms + 500) / 1000;
    return seconds > 0 ? countdown(span_times(seconds, SECOND), 0) : (struct time_text){"under 1s"};
}

static void describe_drain(struct buffer *text, const json_t *entry, wall_t began)
{
    const char *by = json_text_at(entry, "by"), *taint = json_text_at(entry, "taint");
    wall_t emptied = json_time_at(entry, "emptied"), ended = json_time_at(entry, "ended");
    bool by_other_tool = streq(taint, "evictd/eviction:NoSchedule");
    buffer_printf(text, "%s: drain begun%s%s", json_text_at(entry, "node"), *by ? " by " : "", by);
    if (by_other_tool)
        buffer_puts(text, " with another tool");
    else if (!streq(taint, "evictd/drain:NoSchedule"))
        buffer_printf(text, " with the taint %s", taint);
    if (emptied.ms)
        buffer_printf(text, "; empty after %s", age_text(began, emptied).text);
    if (ended.ms && (!emptied.ms || ended.ms > emptied.ms + 10))
        buffer_printf(text, "; ended after %s", age_text(began, ended).text);
    else if (!ended.ms)
        buffer_puts(text, emptied.ms ? "; still drained" : "; under way");
}

static void describe(struct buffer *text, const json_t *entry, wall_t until)
{
    const char *kind = json_text_at(entry, "kind"), *namespace = json_text_at(entry, "namespace");
    const char *node = json_text_at(entry, "node"), *cause = json_text_at(entry, "cause");
    wall_t began = json_time_at(entry, "began"), ended = json_time_at(entry, "ended"),
           last_seen = json_time_at(entry, "lastSeen");
    struct time_text lasted = age_text(began, until);
    const char *was = ended.ms || last_seen.ms ? "was" : "has been";
    if (streq(kind, "drain")) {
        describe_drain(text, entry, began);
    } else if (streq(kind, "failure")) {
        const char *state = strrchr(json_text_at(entry, "taint"), '/');
        buffer_printf(text, "%s: %s %s for %s", node, was, state ? state + 1 : "down", lasted.text);
    } else if (streq(kind, "outage")) {
        const char *name = strchr(json_text_at(entry, "workload"), '/');
        buffer_printf(text, "%s/%s: %s down for %s%s%s", namespace, name ? name + 1 : "", was,
                      json_at(entry, "atMost") ? "at most " : "", lasted.text,
                      last_seen.ms ? ", and then evictd lost sight of it" : "");
    } else {
        buffer_printf(text, "%s/%s: deleted by force from %s%s%s", namespace,
                      json_text_at(entry, "pod"), node,
                      *cause ? ", although its Eviction was refused: " : "", cause);
    }
}

static int by_start(const void *one, const void *other)
{
    return strcmp(json_text_at(*(json_t *const *)one, "began"),
                  json_text_at(*(json_t *const *)other, "began"));
}

json_t *history_since(const json_t *history, wall_t since, wall_t now)
{
    AUTO_FREE json_t **chosen = NULL;
    size_t i, count = 0;
    json_t *entry;
    json_array_foreach(json_at(history, "entries"), i, entry) {
        wall_t began = json_time_at(entry, "began"), until = json_time_at(entry, "ended");
        bool forced = streq(json_text_at(entry, "kind"), "forced");
        until = forced ? began : until.ms ? until : json_time_at(entry, "lastSeen");
        until = until.ms ? until : now;
        if (!began.ms || until.ms < since.ms)
            continue;
        AUTO_BUFFER text = {0};
        describe(&text, entry, until);
        json_t *copy = *APPEND(chosen, count) = json_copy(entry);
        json_object_set_new(copy, "seconds", json_real((double)MAX(until.ms - began.ms, 0) / 1000));
        json_object_set_new(copy, "text", json_safe_string(buffer_text(&text), 2000));
    }
    if (count)
        qsort(chosen, count, sizeof(json_t *), by_start);
    json_t *entries = json_array();
    for (i = 0; i < count; i++)
        json_array_append_new(entries, chosen[i]);
    return entries;
}

void render_history(struct screen *screen, const json_t *entries, size_t most)
{
    size_t count = json_array_size(entries);
    for (size_t i = count - MIN(count, most); i < count; i++) {
        const json_t *entry = json_array_get(entries, i);
        struct time_text began = wall_format(json_time_at(entry, "began"), 0);
        screen_print(screen, DIM, "  %.10s %.8s  ", began.text, began.text + 11);
        screen_paragraph(screen, streq(json_text_at(entry, "kind"), "drain") ? PLAIN : YELLOW,
                         TIME_WIDTH + 4, "%s", json_text_at(entry, "text"));
    }
}
