#include "k8s/health.h"

#include "base/json.h"

#define OUTAGE MINUTE
// A refusal this soon after a good write may have begun right after it.
#define BEGAN_WITHIN (30 * SECOND)
// Failed writes are tried again within this time, so the refusals lasted at most this much longer.
#define ENDED_WITHIN (10 * SECOND)
// A process that has never written can't tell how long writes had been refused before it started.
#define OUTAGE_AT_START (10 * SECOND)
// Each call starts the 90 s wait again, so this keeps it running.
#define TELL_EVERY (30 * SECOND)
// If the last refusal is older than this, the kubelets have long since reported again.
#define FORGOTTEN_AFTER (150 * SECOND)

void health_init(struct api_health *health, mono_t now)
{
    *health =
        (struct api_health){.answered_at = now, .written_at = LONG_AGO, .refusing_since = NEVER};
}

// A webhook's failure is a 500 too, so the status alone does not tell.
static bool is_refused_by_etcd(const struct reply *reply)
{
    AUTO_JSON status = reply->status >= 500 ? json_read(&reply->body) : NULL;
    const char *message = json_text_at(status, "message");
    return !strstr(message, "webhook") &&
           (strstr(message, "etcdserver") || strstr(message, "rpc error") ||
            strstr(message, "database space"));
}

static void note_refusal(struct api_health *health, mono_t now)
{
    if (health->refusing_since == NEVER) {
        health->refusing_since = health->written_at == LONG_AGO ? now - OUTAGE + OUTAGE_AT_START
                                 : now - health->written_at <= BEGAN_WITHIN ? health->written_at
                                                                            : now;
        health->told_at = LONG_AGO;
    }
    health->refused_at = now;
    // Early, since the next write may be the one that works, and may be an Eviction.
    if (now + ENDED_WITHIN - health->refusing_since <= OUTAGE || now < health->told_at + TELL_EVERY)
        return;
    bool first = health->told_at == LONG_AGO;
    health->told_at = now;
    if (health->on_writes_refused)
        health->on_writes_refused(health->context, first);
}

// Returns for how long writes had been refused.
static span_t end_refusals(struct api_health *health, mono_t now)
{
    bool recent = health->refusing_since != NEVER && now - health->refused_at < FORGOTTEN_AFTER;
    span_t lasted =
        recent ? MIN(now, health->refused_at + ENDED_WITHIN) - health->refusing_since : 0;
    health->refusing_since = NEVER;
    health->written_at = now;
    return lasted;
}

static void tell_if_outage(const struct api_health *health, span_t lost_for)
{
    if (lost_for > OUTAGE && health->on_regained)
        health->on_regained(health->context, lost_for);
}

void health_note_write(struct api_health *health, mono_t now)
{
    tell_if_outage(health, end_refusals(health, now));
}

void health_note_reply(struct api_health *health, bool stores, const struct reply *reply,
                       mono_t now)
{
    if (stores && is_refused_by_etcd(reply))
        note_refusal(health, now);
    if (status_is_transient(reply->status))
        return;
    span_t silent_for = now - health->answered_at;
    span_t refused_for = stores && reply_ok(reply) ? end_refusals(health, now) : 0;
    health->answered_at = now;
    tell_if_outage(health, MAX(silent_for, refused_for));
}
