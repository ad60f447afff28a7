#include "config/ledger_format.h"

#include "base/text.h"

#include <inttypes.h>

#define LATEST_MS INT64_C(253402300800000) // the year 10000

// A ConfigMap holds 1 MiB. The rest is for the keys and the single times.
enum { ROOM = (1 << 20) - 1024 };

static void sort(struct ledger_contents *contents)
{
    if (contents->count)
        qsort(contents->lines, contents->count, sizeof *contents->lines, compare_ids);
}

static bool read_time(const char *text, wall_t *time)
{
    return text && text_to_int(text, &time->ms) && time->ms > 0 && time->ms < LATEST_MS;
}

static bool read_id(const char *text, uint64_t *id)
{
    if (!text || strlen(text) != 16 || strspn(text, "0123456789abcdef") != 16)
        return false;
    *id = strtoull(text, NULL, 16);
    return true;
}

static bool read_line(char *text, struct ledger_line *line)
{
    char *rest, *id = strtok_r(text, " \r", &rest), *start = strtok_r(NULL, " \r", &rest);
    char *mark = strtok_r(NULL, " \r", &rest), *outage = strtok_r(NULL, " \r", &rest);
    struct ledger_entry *entry = &line->entry;
    if (!mark || !read_id(id, &line->taint) || !strchr("am", *mark))
        return false;
    entry->fingerprint.is_time_added = *mark == 'a';
    return read_time(start, &entry->start) && text_to_int(mark + 1, &entry->fingerprint.seconds) &&
           read_time(outage ? outage : start, &entry->outage_start);
}

static wall_t decode_time(const json_t *data, const char *key)
{
    wall_t time;
    return read_time(json_text_at(data, key), &time) ? time : (wall_t){0};
}

static struct stamps decode_stamps(const json_t *data, const char *key)
{
    struct stamps stamps = {0};
    AUTO_FREE char *lines = xstrdup(json_text_at(data, key));
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        char *fields, *id = strtok_r(line, " \r", &fields), *time = strtok_r(NULL, " \r", &fields);
        struct stamp stamp;
        if (read_id(id, &stamp.id) && read_time(time, &stamp.time))
            stamps_add(&stamps, stamp.id, stamp.time);
    }
    stamps_sort(&stamps);
    return stamps;
}

// 0 if it can't be read.
static int64_t version_of(const json_t *data)
{
    int64_t version;
    return text_to_int(json_text_at(data, "version"), &version) ? version : 0;
}

bool ledger_decode(struct ledger_contents *contents, const json_t *config_map)
{
    *contents = (struct ledger_contents){0};
    const json_t *data = json_at(config_map, "data");
    int64_t version = version_of(data);
    if (!json_object_size(data))
        return true;
    contents->damaged = version < 1;
    if (contents->damaged || version > LEDGER_VERSION)
        return contents->damaged;
    contents->waits = (struct saved_waits){.regained_at = decode_time(data, "regainedAt"),
                                           .took_over_at = decode_time(data, "tookOverAt"),
                                           .written_at = decode_time(data, "writtenAt"),
                                           .force_waits = decode_stamps(data, "forceWaits"),
                                           .node_slots = decode_stamps(data, "nodeSlots"),
                                           .draining = decode_stamps(data, "draining"),
                                           .removals = decode_stamps(data, "removals")};
    contents->policy = xstrdup(json_string_value(json_object_get(data, "policy.yaml")));
    contents->dry_run = streq(json_text_at(data, "dryRun"), "true");
    contents->cannot_detach = streq(json_text_at(data, "detaches"), "false");
    AUTO_FREE char *starts = xstrdup(json_text_at(data, "starts"));
    for (char *rest = starts, *text; (text = strsep(&rest, "\n"));) {
        struct ledger_line line = {0};
        if (read_line(text, &line))
            *APPEND(contents->lines, contents->count) = line;
    }
    sort(contents);
    return true;
}

json_t *ledger_read_json(const json_t *config_map, const char *key)
{
    const json_t *data = json_at(config_map, "data");
    int64_t version = version_of(data);
    return version >= 1 && version <= LEDGER_VERSION ? json_read_text(json_text_at(data, key))
                                                     : NULL;
}

json_t *ledger_text(const char *text)
{
    return text ? json_safe_string(text, 400) : NULL;
}

static void encode_time(json_t *data, const char *key, wall_t time)
{
    if (time.ms)
        json_object_set_new(data, key, json_sprintf("%" PRId64, time.ms));
}

// Takes the lines out of `room`, and leaves out those that don't fit.
static void encode_stamps(json_t *data, const char *key, struct stamps *stamps, int64_t *room)
{
    enum { LONGEST_LINE = 16 + 1 + 20 + 1 };
    AUTO_BUFFER lines = {0};
    stamps_sort(stamps);
    for (size_t i = 0; i < stamps->count && (int64_t)lines.length + LONGEST_LINE <= *room; i++)
        buffer_printf(&lines, "%016" PRIx64 " %" PRId64 "\n", stamps->items[i].id,
                      stamps->items[i].time.ms);
    *room -= (int64_t)lines.length;
    if (lines.length)
        json_object_set_new(data, key, json_string(buffer_text(&lines)));
}

static void encode_json(json_t *data, const char *key, const json_t *value, int64_t *room)
{
    AUTO_BUFFER text = {0};
    if (value)
        json_write(&text, value);
    if (!value || (int64_t)text.length > *room)
        return;
    *room -= (int64_t)text.length;
    json_object_set_new(data, key, json_string(buffer_text(&text)));
}

json_t *ledger_encode(struct ledger_contents *contents)
{
    AUTO_BUFFER starts = {0};
    sort(contents);
    for (size_t i = 0; i < MIN(contents->count, (size_t)LEDGER_CAPACITY); i++) {
        const struct ledger_entry *entry = &contents->lines[i].entry;
        buffer_printf(&starts, "%016" PRIx64 " %" PRId64 " %c%" PRId64, contents->lines[i].taint,
                      entry->start.ms, entry->fingerprint.is_time_added ? 'a' : 'm',
                      entry->fingerprint.seconds);
        if (entry->outage_start.ms != entry->start.ms)
            buffer_printf(&starts, " %" PRId64, entry->outage_start.ms);
        buffer_puts(&starts, "\n");
    }
    json_t *data = json_pack("{so ss* ss ss* ss}", "version", json_sprintf("%d", LEDGER_VERSION),
                             "detaches", contents->cannot_detach ? "false" : NULL, "dryRun",
                             contents->dry_run ? "true" : "false", "policy.yaml", contents->policy,
                             "starts", buffer_text(&starts));
    struct saved_waits *waits = &contents->waits;
    int64_t room =
        ROOM - (int64_t)(starts.length + (contents->policy ? strlen(contents->policy) : 0));
    encode_time(data, "regainedAt", waits->regained_at);
    encode_time(data, "tookOverAt", waits->took_over_at);
    encode_time(data, "writtenAt", waits->written_at);
    // The loss of the first two lets a pod go early. That of the others only makes it wait longer.
    encode_stamps(data, "removals", &waits->removals, &room);
    encode_stamps(data, "nodeSlots", &waits->node_slots, &room);
    encode_stamps(data, "draining", &waits->draining, &room);
    encode_stamps(data, "forceWaits", &waits->force_waits, &room);
    // No removal depends on these two, so they get only the room that is left.
    encode_json(data, "status", contents->status, &room);
    encode_json(data, "history", contents->history, &room);
    return data;
}

void ledger_record(struct ledger_contents *contents, const struct node *node,
                   const struct taint_clock *clock, struct moment now)
{
    *APPEND(contents->lines, contents->count) =
        (struct ledger_line){id_of_taint(node->uid, &clock->taint), clock_record(clock, now)};
}

const struct ledger_line *ledger_find_line(const struct ledger_contents *contents,
                                           const struct node *node, const struct taint *taint)
{
    if (!contents->count)
        return NULL;
    struct ledger_line key = {id_of_taint(node->uid, taint)};
    return bsearch(&key, contents->lines, contents->count, sizeof key, compare_ids);
}

void ledger_restore(const struct ledger_contents *contents, const struct node *node,
                    struct taint_clock *clock, struct moment now)
{
    const struct ledger_line *line = ledger_find_line(contents, node, &clock->taint);
    if (line)
        clock_adopt(clock, &line->entry, now);
}

void ledger_assume_current(const struct ledger_contents *contents, struct node *node)
{
    if (node->taints_written.ms)
        return;
    for (size_t i = 0; i < node->taint_count; i++) {
        const struct taint *taint = &node->taints[i];
        const struct ledger_line *line =
            taint->effect == EFFECT_UNKNOWN ? NULL : ledger_find_line(contents, node, taint);
        int64_t seconds =
            line && !line->entry.fingerprint.is_time_added ? line->entry.fingerprint.seconds : 0;
        if (seconds > 0 && seconds < LATEST_MS / 1000)
            node->taints_written.ms = MAX(node->taints_written.ms, seconds * 1000);
    }
}

void ledger_contents_free(struct ledger_contents *contents)
{
    free(contents->lines);
    free(contents->policy);
    json_decref(contents->status);
    json_decref(contents->history);
    saved_waits_free(&contents->waits);
    *contents = (struct ledger_contents){0};
}
