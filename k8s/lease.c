#include "k8s/lease.h"

#include <inttypes.h>
#include <unistd.h>

#define WEBHOOK_ANNOTATION "evictd/webhook-address"

const char *lease_holder(const struct lease *lease)
{
    return json_text_at(lease->record, "spec.holderIdentity");
}

static bool is_ours(const struct lease *lease)
{
    return streq(lease_holder(lease), lease->identity);
}

const char *lease_webhook_address(const struct lease *lease)
{
    return *lease_holder(lease) && !is_ours(lease)
               ? json_text_at(json_at(lease->record, "metadata.annotations"), WEBHOOK_ANNOTATION)
               : "";
}

static void announce_webhook(const struct lease *lease, json_t *metadata)
{
    json_object_del(json_at(metadata, "annotations"), WEBHOOK_ANNOTATION);
    AUTO_JSON own = json_pack("{s{ss}}", "annotations", WEBHOOK_ANNOTATION, lease->webhook_address);
    if (own)
        json_object_update_recursive(metadata, own);
}

static mono_t expires_at(const struct lease *lease)
{
    if (!*lease_holder(lease) || is_ours(lease))
        return LONG_AGO;
    json_int_t seconds = json_integer_value(json_at(lease->record, "spec.leaseDurationSeconds"));
    return time_add(lease->observed_at,
                    seconds > 0 ? span_times(seconds, SECOND) : lease->timing.duration);
}

// Keeps the record if the reply holds one.
static bool observe(struct lease *lease, const struct reply *reply)
{
    AUTO_JSON record = reply_object(reply);
    if (!*json_text_at(record, "metadata.resourceVersion"))
        return false;
    if (!json_equal(json_at(record, "spec"), json_at(lease->record, "spec"))) {
        lease->observed_at = mono_now();
        if (lease->record) // A standby writes nothing, so it learns here that writes work.
            health_note_write(&lease->client->health, lease->observed_at);
    }
    json_object_del(json_at(record, "metadata"), "managedFields");
    replace_json(&lease->record, json_incref(record));
    if (!is_ours(lease))
        lease->held_until = LONG_AGO;
    return true;
}

static void retry(struct lease *lease, const struct reply *reply)
{
    span_t wait = reply_backoff(NULL, ++lease->failures);
    lease->next_at = mono_now() + MAX(MIN(wait, lease->timing.retry_period), reply->retry_after);
    if (reply->status != 409)
        lease->on_failure(lease->context, reply, lease->failures);
}

static void on_written(void *context, const struct reply *reply)
{
    struct lease *lease = context;
    lease->request = NULL;
    lease->record_is_ours = observe(lease, reply) && is_ours(lease);
    if (lease->releasing && reply_ok(reply)) {
        lease->released = !lease->record_is_ours;
    } else if (lease->record_is_ours) {
        lease->failures = 0;
        lease->held_until = reply->began + lease->timing.renew_deadline;
        lease->next_at = reply->began + lease->timing.retry_period;
    } else {
        retry(lease, reply);
    }
}

static void send_call(struct lease *lease, const json_t *body,
                      void (*on_reply)(void *, const struct reply *))
{
    lease->request =
        client_send(lease->client, &(struct call){.method = body ? "PUT" : "GET",
                                                  .path = lease->path,
                                                  .body = body,
                                                  .timeout = lease->timing.renew_deadline / 2,
                                                  .unmetered = true,
                                                  .on_reply = on_reply,
                                                  .context = lease});
}

// PUT also creates a Lease, and unlike POST it lets RBAC grant that for one name.
static void write_record(struct lease *lease, bool exists)
{
    AUTO_JSON record = exists ? json_deep_copy(lease->record)
                              : json_pack("{ss ss s{ss}}", "apiVersion", "coordination.k8s.io/v1",
                                          "kind", "Lease", "metadata", "name", LEASE_NAME);
    // One that has vanished may have lost its owner unseen. It gets one again only at its renewal,
    // so that standbys still see it held.
    if (lease->owner && (exists || !lease->record))
        json_object_set_new(json_at(record, "metadata"), "ownerReferences",
                            json_pack("[O]", lease->owner));
    announce_webhook(lease, json_at(record, "metadata"));
    struct time_text now = wall_format(moment_now().wall, 6);
    const char *acquired = json_text_at(lease->record, "spec.acquireTime");
    json_int_t transitions = json_integer_value(json_at(lease->record, "spec.leaseTransitions"));
    json_int_t seconds = lease->releasing ? 1 : (lease->timing.duration + SECOND - 1) / SECOND;
    bool changes_hands = !is_ours(lease) && *acquired && transitions < INT32_MAX;
    json_object_set_new(record, "spec",
                        json_pack("{ss sI ss ss sI}", "holderIdentity",
                                  lease->releasing ? "" : lease->identity, "leaseDurationSeconds",
                                  seconds, "acquireTime",
                                  is_ours(lease) && *acquired ? acquired : now.text, "renewTime",
                                  now.text, "leaseTransitions", transitions + changes_hands));
    send_call(lease, record, on_written);
}

static void on_read(void *context, const struct reply *reply)
{
    struct lease *lease = context;
    mono_t now = mono_now();
    lease->request = NULL;
    // A deleted Lease frees nothing: its holder leads on until its own deadline.
    bool exists = reply->status != 404;
    if (exists && !observe(lease, reply)) {
        retry(lease, reply);
    } else if (lease->releasing && (!exists || !is_ours(lease))) {
        lease->released = true;
    } else if (now >= expires_at(lease)) {
        write_record(lease, exists);
    } else {
        lease->failures = 0;
        lease->next_at = MIN(now + jitter(lease->timing.retry_period), expires_at(lease));
    }
}

void lease_init(struct lease *lease, const char *namespace)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    lease->path = url_path("/apis/coordination.k8s.io/v1", namespace, "leases", LEASE_NAME, "");
    lease->identity = xasprintf("%s_%016" PRIx64, host, random_bits());
    lease->held_until = LONG_AGO;
}

mono_t lease_step(struct lease *lease, json_t *owner, mono_t now)
{
    replace_json(&lease->owner, json_incref(owner));
    if (!lease->request && !lease->released && now >= lease->next_at) {
        if (lease->record_is_ours)
            write_record(lease, true);
        else
            send_call(lease, NULL, on_read);
    }
    mono_t wake = lease->request || lease->released ? NEVER : lease->next_at;
    return now < lease->held_until ? MIN(wake, lease->held_until) : wake;
}

void lease_release(struct lease *lease)
{
    lease->releasing = true;
    lease->released = !lease->request && !is_ours(lease);
    lease->held_until = lease->next_at = LONG_AGO;
}

void lease_free(struct lease *lease)
{
    client_cancel(&lease->request);
    json_decref(lease->record);
    json_decref(lease->owner);
    free(lease->path);
    free(lease->identity);
}
