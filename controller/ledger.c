#include "controller/ledger.h"

#include "base/log.h"
#include "k8s/calls.h"
#include "k8s/decode.h"

#define BATCH (400 * MILLISECOND)
// Without the ledger a pasted timeAdded is believed, so the first read is worth a few tries.
#define CONSULT_FOR (5 * SECOND)
// A ledger that needs no write is checked this often, to notice that it was deleted or damaged.
#define CHECK_EVERY (10 * SECOND)

struct visit {
    struct ledger_contents contents;
    struct moment now;
};

static struct ledger_version current_version(const struct ledger *ledger)
{
    struct moment now = moment_now();
    return (struct ledger_version){engine_ledger_revision(ledger->engine),
                                   ledger->withdrawn ? UINT64_MAX : ledger->policy->successes,
                                   ledger->history->revision + ledger->status_revision,
                                   now.wall.ms - now.mono / MILLISECOND};
}

// The ledger holds wall times, so a step of the wall clock outdates it too.
static bool is_dirty(const struct ledger *ledger)
{
    struct ledger_version now = current_version(ledger);
    return now.engine != ledger->written.engine || now.policy != ledger->written.policy ||
           now.news != ledger->written.news ||
           llabs(now.wall_offset_ms - ledger->written.wall_offset_ms) > 500;
}

static void mark_dirty(struct ledger *ledger)
{
    ledger->written.engine = UINT64_MAX;
    ledger->dirty_since = LONG_AGO;
}

static void give_up_for_now(struct ledger *ledger, const char *why, span_t wait)
{
    if (!ledger->failing)
        LOG(LEVEL_WARN, "ledger unavailable", "error", why, "detail",
            "going on without it, so a restart may start the taints' clocks again");
    ledger->failing = true;
    ledger->next_at = mono_now() + wait;
    if (ledger->state == LEDGER_CONSULTING)
        ledger->state = LEDGER_UNREAD;
    replace_json(&ledger->record, NULL);
    replace_json(&ledger->data, NULL);
    mark_dirty(ledger);
}

static void on_failure(struct ledger *ledger, const struct reply *reply)
{
    span_t wait = reply_backoff(reply, ++ledger->failures);
    if ((reply->status == 409 || reply->status == 404) && ledger->failures < 3) {
        // Someone else has changed or deleted it, so it is read again.
        replace_json(&ledger->record, NULL);
        return;
    }
    mono_t now = mono_now(), consult_until = ledger->opened_at + CONSULT_FOR;
    if (ledger->state == LEDGER_CONSULTING && reply->status != 403 && now < consult_until) {
        ledger->next_at = MIN(now + wait, consult_until);
        return;
    }
    give_up_for_now(ledger, reply_describe(reply).text, reply_denied(reply) ? 6 * wait : wait);
}

// Takes the record, and keeps of it only what a write must preserve.
static void keep_record(struct ledger *ledger, json_t *record)
{
    json_object_del(record, "data");
    json_object_del(json_at(record, "metadata"), "managedFields");
    replace_json(&ledger->record, record);
}

static json_t *record_in(const struct reply *reply)
{
    AUTO_JSON record = reply_object(reply);
    return *json_text_at(record, "metadata.resourceVersion") ? json_incref(record) : NULL;
}

static void restore_clock(void *context, const struct node *node, struct taint_clock *clock)
{
    const struct visit *visit = context;
    ledger_restore(&visit->contents, node, clock, visit->now);
}

static void restore(struct ledger *ledger, struct visit *visit, const json_t *record)
{
    AUTO_JSON history = ledger_read_json(record, "history");
    engine_visit_clocks(ledger->engine, restore_clock, visit);
    engine_restore_waits(ledger->engine, &visit->contents.waits, visit->now);
    engine_reconsider(ledger->engine, visit->now.mono);
    history_restore(ledger->history, history);
    ledger->state = LEDGER_RESTORED;
    version_watch_start(&ledger->watch);
}

// The engine still has all that the ledger held, so the next write mends it.
static void check_contents(struct ledger *ledger, const json_t *record, bool damaged)
{
    if (!damaged && (!ledger->data || json_equal(ledger->data, json_at(record, "data"))))
        return;
    if (!ledger->failing)
        LOG(LEVEL_WARN, "ledger lost", "error",
            *json_text_at(record, "metadata.resourceVersion")
                ? "the ConfigMap " LEDGER_NAME " was damaged or changed by someone else"
                : "the ConfigMap " LEDGER_NAME " was deleted",
            "detail", "writing it again");
    ledger->failing = true;
    replace_json(&ledger->data, NULL);
    mark_dirty(ledger);
}

static void on_read(void *context, const struct reply *reply)
{
    struct ledger *ledger = context;
    struct visit visit = {.now = moment_now()};
    AUTO_JSON record = reply->status == 404
                           ? json_pack("{ss ss s{ss}}", "apiVersion", "v1", "kind", "ConfigMap",
                                       "metadata", "name", LEDGER_NAME)
                           : record_in(reply);
    ledger->request = NULL;
    if (!record) {
        on_failure(ledger, reply);
    } else if (!ledger_decode(&visit.contents, record)) {
        give_up_for_now(ledger,
                        "its version is newer than this evictd's, so it is left alone; "
                        "upgrade evictd, or delete the ConfigMap " LEDGER_NAME,
                        2 * CHECK_EVERY);
    } else {
        if (ledger->state != LEDGER_RESTORED)
            restore(ledger, &visit, record);
        check_contents(ledger, record, visit.contents.damaged);
        keep_record(ledger, json_incref(record));
    }
    ledger_contents_free(&visit.contents);
}

static void on_written(void *context, const struct reply *reply)
{
    struct ledger *ledger = context;
    json_t *record = record_in(reply);
    ledger->request = NULL;
    if (!record) {
        mark_dirty(ledger);
        on_failure(ledger, reply);
        return;
    }
    if (ledger->failing)
        LOG(LEVEL_INFO, "ledger available again", NULL);
    replace_json(&ledger->data, json_incref(json_object_get(record, "data")));
    keep_record(ledger, record);
    ledger->written = ledger->writing;
    ledger->failing = false;
    ledger->failures = 0;
}

static void record_clock(void *context, const struct node *node, struct taint_clock *clock)
{
    struct visit *visit = context;
    ledger_record(&visit->contents, node, clock, visit->now);
}

static void write_record(struct ledger *ledger)
{
    struct visit visit = {.now = moment_now()};
    engine_visit_clocks(ledger->engine, record_clock, &visit);
    engine_save_waits(ledger->engine, &visit.contents.waits, visit.now);
    bool overfull = visit.contents.count > LEDGER_CAPACITY;
    if (overfull && !ledger->overfull)
        LOG(LEVEL_WARN, "ledger full", "detail",
            "the taints past its capacity start again after a restart");
    ledger->overfull = overfull;
    visit.contents.policy = ledger->withdrawn ? NULL : xstrdup(ledger->policy->current->compact);
    visit.contents.cannot_detach = !engine_may_patch_pods(ledger->engine);
    visit.contents.dry_run = ledger->policy->force_dry_run && !ledger->withdrawn;
    visit.contents.status = ledger->withdrawn ? NULL : json_incref(ledger->status);
    visit.contents.history = history_encode(ledger->history);
    AUTO_JSON body = json_copy(ledger->record);
    json_object_set_new(body, "data", ledger_encode(&visit.contents));
    ledger_contents_free(&visit.contents);
    ledger->writing = current_version(ledger);
    ledger->dirty_since = NEVER;
    if (json_equal(ledger->data, json_at(body, "data"))) {
        ledger->written = ledger->writing;
        return;
    }

    // Apply creates it under a right limited to its name. Both ways fail on a newer ledger.
    bool exists = *json_text_at(body, "metadata.resourceVersion");
    char *path = xasprintf("%s?fieldManager=evictd", ledger->path);
    struct call call = {
        .timeout = 10 * SECOND, .unmetered = true, .on_reply = on_written, .context = ledger};
    call.content_type = exists ? NULL : "application/apply-patch+yaml";
    ledger->checked_at = visit.now.mono;
    ledger->request =
        call_send(ledger->client, call, exists ? "PUT" : "PATCH", path, json_incref(body));
}

static void read_record(struct ledger *ledger, mono_t now)
{
    ledger->checked_at = now;
    ledger->request = client_send(ledger->client, &(struct call){.path = ledger->path,
                                                                 .timeout = 4 * SECOND,
                                                                 .unmetered = true,
                                                                 .on_reply = on_read,
                                                                 .context = ledger});
}

// While pods wait on a failed node, the check is a write. That tells the next leader when the
// control plane last worked, and tells this one when etcd refuses writes.
static void check(struct ledger *ledger, mono_t now)
{
    if (engine_has_pods_on_failed_nodes(ledger->engine)) {
        write_record(ledger);
    } else if (version_watch_shows(&ledger->watch, decode_version(ledger->record),
                                   now - CHECK_EVERY)) {
        ledger->checked_at = now;
        return;
    }
    if (!ledger->request)
        read_record(ledger, now);
}

static mono_t step_requests(struct ledger *ledger, mono_t now, bool hurry)
{
    bool dirty = is_dirty(ledger);
    ledger->dirty_since = dirty ? MIN(ledger->dirty_since, now) : NEVER;
    if (ledger->request)
        return NEVER;
    mono_t due = !ledger->record ? LONG_AGO
                 : !dirty        ? ledger->checked_at + CHECK_EVERY
                 : hurry         ? LONG_AGO
                                 : ledger->dirty_since + BATCH;
    due = MAX(due, ledger->next_at);
    if (now < due)
        return due;
    if (!ledger->record)
        read_record(ledger, now);
    else if (dirty)
        write_record(ledger);
    else
        check(ledger, now);
    return ledger->request ? NEVER : ledger->checked_at + CHECK_EVERY;
}

void ledger_set_status(struct ledger *ledger, json_t *status)
{
    ledger->status_revision += !json_equal(status, ledger->status);
    replace_json(&ledger->status, status);
}

mono_t ledger_step(struct ledger *ledger, mono_t now, bool hurry)
{
    if (ledger->state == LEDGER_CLOSED)
        return NEVER;
    mono_t wake = watch_step(&ledger->watch.watch, now), due = step_requests(ledger, now, hurry);
    return MIN(wake, due);
}

void ledger_init(struct ledger *ledger, const char *namespace)
{
    ledger->path = url_path("/api/v1", namespace, "configmaps", LEDGER_NAME, "");
    version_watch_init(&ledger->watch, ledger->client, "configmaps", namespace, LEDGER_NAME);
}

void ledger_open(struct ledger *ledger)
{
    ledger->state = LEDGER_CONSULTING;
    ledger->opened_at = mono_now();
    ledger->next_at = LONG_AGO;
    ledger->failures = 0;
    mark_dirty(ledger);
}

void ledger_close(struct ledger *ledger)
{
    ledger->state = LEDGER_CLOSED;
    ledger->failing = false;
    client_cancel(&ledger->request);
    version_watch_stop(&ledger->watch);
    ledger_set_status(ledger, NULL);
    history_clear(ledger->history);
    replace_json(&ledger->record, NULL);
    replace_json(&ledger->data, NULL);
}

bool ledger_is_busy(const struct ledger *ledger)
{
    return ledger->state == LEDGER_RESTORED && !ledger->failing && is_dirty(ledger);
}

void ledger_free(struct ledger *ledger)
{
    ledger_close(ledger);
    free(ledger->path);
}
