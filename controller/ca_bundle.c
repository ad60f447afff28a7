#include "controller/ca_bundle.h"

#include "base/base64.h"
#include "base/log.h"
#include "controller/tls.h"
#include "k8s/calls.h"

#define ADMISSION_API "/apis/admissionregistration.k8s.io/v1"
#define CONFIGURATIONS "validatingwebhookconfigurations"
// Every API server has a new bundle by then, so the next certificate can be served.
#define TAKES_EFFECT (10 * SECOND)
// The clocks of the API servers may differ by this much.
#define VALID_SINCE HOUR

// Replicas that have gone leave theirs behind. One that is pushed out while in use is put back.
enum { MOST_CERTIFICATES = 32 };

static const struct shape configuration_shape[] = {{"metadata", SHAPE({"resourceVersion"})},
                                                   {"webhooks", SHAPE({"name"}, {"clientConfig"})},
                                                   {NULL}};

// The name that the API server checks.
static char *host_of(const json_t *client_config)
{
    const json_t *service = json_at(client_config, "service");
    if (service)
        return xasprintf("%s.%s.svc", json_text_at(service, "name"),
                         json_text_at(service, "namespace"));
    CURLU *url = curl_url();
    curl_url_set(url, CURLUPART_URL, json_text_at(client_config, "url"), 0);
    AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
    curl_url_cleanup(url);
    return *host ? url_without_brackets(host) : NULL;
}

static void on_configuration(void *context, const json_t *configuration)
{
    struct ca_bundle *bundle = context;
    const json_t *webhook = json_array_get(json_at(configuration, "webhooks"), 0);
    replace_string(&bundle->version,
                   xstrdup(json_text_at(configuration, "metadata.resourceVersion")));
    replace_string(&bundle->webhook, xstrdup(json_text_at(webhook, "name")));
    replace_string(&bundle->host, host_of(json_at(webhook, "clientConfig")));
    buffer_clear(&bundle->bundle);
    base64_decode(&bundle->bundle, json_text_at(webhook, "clientConfig.caBundle"));
    if (!bundle->failures)
        bundle->retry_at = LONG_AGO;
    if (!bundle->host)
        LOG(LEVEL_WARN, "webhook not configured", "name", bundle->name, "detail",
            "there is no such ValidatingWebhookConfiguration; set the chart's webhook.enabled");
}

static void on_list(void *context, const struct list_result *result, bool whole)
{
    struct ca_bundle *bundle = context;
    if (!whole && bundle->watch.failures % 16 == 4)
        LOG(LEVEL_WARN, "webhook not configured", "name", bundle->name, "error",
            reply_describe(result->reply).text, "detail", "retrying");
}

// After a patch that worked, or lost to another replica's, the watch brings the next version.
static void on_patched(void *context, const struct reply *reply)
{
    struct ca_bundle *bundle = context;
    bool failed = !reply_ok(reply) && reply->status != 409;
    bundle->request = NULL;
    bundle->failures = failed ? bundle->failures + 1 : 0;
    if (failed)
        bundle->retry_at = mono_now() + reply_backoff(reply, bundle->failures);
    if (bundle->failures % 16 == 4)
        LOG(LEVEL_WARN, "certificate not published", "error", reply_describe(reply).text, "detail",
            "retrying; Evictions that reach this replica may not be held");
}

static bool lacks(const struct buffer *bundle, const struct certificate *certificate)
{
    return certificate->chain.length && !strstr(buffer_text(bundle), certificate->chain.data);
}

static void publish(struct ca_bundle *bundle, wall_t time, mono_t now)
{
    AUTO_BUFFER text = {0};
    bundle_prune(&text, &bundle->bundle, MOST_CERTIFICATES - 2, time);
    const struct certificate *own[] = {&bundle->serving, &bundle->next};
    for (size_t i = 0; i < COUNT(own); i++) {
        if (lacks(&text, own[i]))
            buffer_puts(&text, own[i]->chain.data);
    }
    AUTO_FREE char *encoded = base64_encode(&text);
    char *path = url_path(ADMISSION_API, NULL, CONFIGURATIONS, bundle->name, "");
    json_t *patch =
        json_pack("{s{ss} s[{ss s{ss}}]}", "metadata", "resourceVersion", bundle->version,
                  "webhooks", "name", bundle->webhook, "clientConfig", "caBundle", encoded);
    struct call call = {.content_type = "application/strategic-merge-patch+json",
                        .timeout = 10 * SECOND,
                        .unmetered = true,
                        .on_reply = on_patched,
                        .context = bundle};
    bundle->retry_at = now + 2 * SECOND;
    bundle->request = call_send(bundle->client, call, "PATCH", path, patch);
}

static void renew(struct ca_bundle *bundle, const char *own_ip, wall_t time)
{
    int64_t lifetime = bundle->lifetime / MILLISECOND;
    bundle->renew_at.ms = time.ms + lifetime / 2;
    bundle->published_at = NEVER;
    certificate_free(&bundle->next);
    if (!certificate_make(&bundle->next, (const char *[]){bundle->host, own_ip, NULL},
                          (wall_t){time.ms - VALID_SINCE / MILLISECOND},
                          (wall_t){time.ms + lifetime}))
        LOG(LEVEL_ERROR, "certificate not made", "host", bundle->host);
}

static void serve_next(struct ca_bundle *bundle)
{
    certificate_free(&bundle->serving);
    bundle->serving = bundle->next;
    bundle->next = (struct certificate){0};
    tls_serve(&bundle->serving);
    LOG(LEVEL_INFO, "certificate made", "host", bundle->host, "expires",
        wall_format(bundle->serving.until, 0).text);
}

void ca_bundle_init(struct ca_bundle *bundle, const char *namespace)
{
    bundle->name = xasprintf("evictd-webhook-%s", namespace);
    bundle->published_at = NEVER;
    bundle->retry_at = LONG_AGO;
    bundle->watch = (struct reflector){bundle->client,
                                       ADMISSION_API,
                                       CONFIGURATIONS,
                                       NULL,
                                       bundle->name,
                                       configuration_shape,
                                       .on_list = on_list,
                                       bundle,
                                       .on_only_object = on_configuration};
    reflector_start(&bundle->watch);
}

mono_t ca_bundle_step(struct ca_bundle *bundle, const char *own_ip, mono_t now)
{
    mono_t wake = reflector_step(&bundle->watch, now);
    if (!bundle->host)
        return wake;
    wall_t time = client_server_time(bundle->client);
    bool moved =
        !streq(bundle->host, bundle->certified_host) || !streq(own_ip, bundle->certified_ip);
    if (moved || time.ms >= bundle->renew_at.ms) {
        replace_string(&bundle->certified_host, xstrdup(bundle->host));
        replace_string(&bundle->certified_ip, xstrdup(own_ip));
        renew(bundle, own_ip, time);
    }
    // A certificate that no longer works is not worth keeping until the next is known.
    bool works = !moved && time.ms + 1000 < bundle->serving.until.ms;
    bool has_next = bundle->next.chain.length;
    bundle->published_at = lacks(&bundle->bundle, has_next ? &bundle->next : &bundle->serving)
                               ? NEVER
                               : MIN(bundle->published_at, now);
    mono_t next_at = time_add(bundle->published_at, MIN(TAKES_EFFECT, bundle->lifetime / 4));
    if (has_next && (!works || now >= next_at))
        serve_next(bundle);
    else if (has_next)
        wake = MIN(wake, next_at);
    if (!bundle->request &&
        (lacks(&bundle->bundle, &bundle->serving) || lacks(&bundle->bundle, &bundle->next))) {
        if (now >= bundle->retry_at)
            publish(bundle, time, now);
        else
            wake = MIN(wake, bundle->retry_at);
    }
    // The wall clock can jump, as when the machine has been suspended.
    return MIN(wake, now + MIN(MAX(bundle->renew_at.ms - time.ms, 1) * MILLISECOND, MINUTE));
}

void ca_bundle_free(struct ca_bundle *bundle)
{
    reflector_free(&bundle->watch);
    client_cancel(&bundle->request);
    certificate_free(&bundle->serving);
    certificate_free(&bundle->next);
    buffer_free(&bundle->bundle);
    char *strings[] = {bundle->name,    bundle->webhook,        bundle->host,
                       bundle->version, bundle->certified_host, bundle->certified_ip};
    for (size_t i = 0; i < COUNT(strings); i++)
        free(strings[i]);
}
