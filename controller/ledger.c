#include "controller/ledger.h"

#include "base/log.h"

#define BATCH (400 * MILLISECOND)

struct visit {
    struct ledger_contents contents;
    struct moment now;
};

static struct ledger_version current_version(const struct ledger *ledger)
{
    struct moment now = moment_now();
    return (struct ledger_version){engine_clock_revision(ledger->engine),
                                   ledger->withdrawn ? UINT64_MAX : ledger->policy->successes,
                                   now.wall.ms - now.mono / MILLISECOND};
}

// The ledger holds wall times, so a step of the wall clock outdates it too.
static bool is_dirty(const struct ledger *ledger)
{
    struct ledger_version now = current_version(ledger);
    return now.clocks != ledger->written.clocks || now.policy != ledger->written.policy ||
           llabs(now.wall_offset_ms - ledger->written.wall_offset_ms) > 500;
}

static void forget_record(struct ledger *ledger)
{
    json_decref(ledger->record);
    ledger->record = NULL;
}

static void give_up_for_now(struct ledger *ledger, const char *why, span_t wait)
{
    if (!ledger->failing)
        LOG(LEVEL_WARN, "ledger unavailable", "error", why, "detail",
            "going on without it, so a restart may start the taints' clocks again");
    ledger->failing = true;
    ledger->next_at = mono_now() + wait;
    forget_record(ledger);
}

static void on_failure(struct ledger *ledger, const struct reply *reply)
{
    span_t wait = reply_backoff(reply, ++ledger->failures);
    if ((reply->status == 409 || reply->status == 404) && ledger->failures < 3) {
        forget_record(ledger); // someone else has changed or deleted it: read it again
        return;
    }
    give_up_for_now(ledger, reply_describe(reply).text, reply_denied(reply) ? 6 * wait : wait);
}

// Takes the record, and keeps of it only what a write must preserve.
static void keep_record(struct ledger *ledger, json_t *record)
{
    json_object_del(record, "data");
    json_object_del(json_at(record, "metadata"), "managedFields");
    json_decref(ledger->record);
    ledger->record = record;
}

static json_t *record_in(const struct reply *reply)
{
    AUTO_JSON record = reply_ok(reply) ? json_read(&reply->body) : NULL;
    return *json_text_at(record, "metadata.resourceVersion") ? json_incref(record) : NULL;
}

static void restore_clock(void *context, const struct node *node, struct taint_clock *clock)
{
    const struct visit *visit = context;
    ledger_restore(&visit->contents, node, clock, visit->now);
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
    ledger->consulted = true;
    if (!record) {
        on_failure(ledger, reply);
    } else if (!ledger_decode(&visit.contents, record)) {
        give_up_for_now(ledger,
                        "its version is newer than this evictd's, or unknown, so it is left alone; "
                        "upgrade evictd, or delete the ConfigMap " LEDGER_NAME,
                        MINUTE);
    } else {
        if (!ledger->restored) {
            engine_visit_clocks(ledger->engine, restore_clock, &visit);
            engine_reconsider(ledger->engine, visit.now.mono);
        }
        ledger->restored = true;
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
        ledger->dirty_since = LONG_AGO;
        on_failure(ledger, reply);
        return;
    }
    if (ledger->failing)
        LOG(LEVEL_INFO, "ledger available again", NULL);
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
    bool overfull = visit.contents.count > LEDGER_CAPACITY;
    if (overfull && !ledger->overfull)
        LOG(LEVEL_WARN, "ledger full", "detail",
            "the taints past its capacity start again after a restart");
    ledger->overfull = overfull;
    visit.contents.policy = ledger->withdrawn ? NULL : xstrdup(ledger->policy->current->compact);
    visit.contents.dry_run = ledger->policy->force_dry_run && !ledger->withdrawn;
    AUTO_JSON body = json_copy(ledger->record);
    json_object_set_new(body, "data", ledger_encode(&visit.contents));
    ledger_contents_free(&visit.contents);

    // Apply creates it under a right limited to its name. Both ways fail on a newer ledger.
    bool exists = *json_text_at(body, "metadata.resourceVersion");
    AUTO_FREE char *path = xasprintf("%s?fieldManager=evictd", ledger->path);
    ledger->writing = current_version(ledger);
    ledger->dirty_since = NEVER;
    ledger->request =
        client_send(ledger->client,
                    &(struct call){.method = exists ? "PUT" : "PATCH",
                                   .path = path,
                                   .body = body,
                                   .content_type = exists ? NULL : "application/apply-patch+yaml",
                                   .timeout = 10 * SECOND,
                                   .unmetered = true,
                                   .on_reply = on_written,
                                   .context = ledger});
}

mono_t ledger_step(struct ledger *ledger, mono_t now, bool hurry)
{
    bool dirty = ledger->open && is_dirty(ledger);
    ledger->dirty_since = dirty ? MIN(ledger->dirty_since, now) : NEVER;
    if (!dirty || ledger->request)
        return NEVER;
    mono_t due = ledger->record && !hurry ? MAX(ledger->next_at, ledger->dirty_since + BATCH)
                                          : ledger->next_at;
    if (now < due)
        return due;
    if (ledger->record)
        write_record(ledger);
    else
        ledger->request = client_send(ledger->client, &(struct call){.path = ledger->path,
                                                                     .timeout = 4 * SECOND,
                                                                     .unmetered = true,
                                                                     .on_reply = on_read,
                                                                     .context = ledger});
    return NEVER;
}

void ledger_init(struct ledger *ledger, const char *namespace)
{
    AUTO_FREE char *scope = url_escape(namespace);
    ledger->path = xasprintf("/api/v1/namespaces/%s/configmaps/" LEDGER_NAME, scope);
}

void ledger_open(struct ledger *ledger)
{
    ledger->open = true;
    ledger->written.clocks = UINT64_MAX;
    ledger->next_at = LONG_AGO;
    ledger->dirty_since = NEVER;
}

void ledger_close(struct ledger *ledger)
{
    ledger->open = ledger->consulted = ledger->restored = ledger->failing = false;
    client_cancel(&ledger->request);
    forget_record(ledger);
}

bool ledger_is_busy(const struct ledger *ledger)
{
    return ledger->open && !ledger->failing && is_dirty(ledger);
}

void ledger_free(struct ledger *ledger)
{
    ledger_close(ledger);
    free(ledger->path);
}
