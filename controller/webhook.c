#include "controller/webhook.h"

#include "base/log.h"
#include "controller/tls.h"

#define TEST_EVERY (10 * SECOND)
#define RETRY_EVERY SECOND
#define LISTEN_EVERY (5 * SECOND)
// One lost request says nothing, and a standby needs time to take the Lease.
#define PATIENCE (30 * SECOND)
// The API server has a new bundle by then. A replica whose certificate can't be published is still
// a controller, so it becomes ready all the same.
#define TRUSTED_WITHIN SECOND
#define READY_WITHIN (20 * SECOND)
// The API server closes a connection that it has not used for 90 s. If evictd did so first, a
// review could be sent just then, and fail.
#define IDLE_LIMIT (2 * MINUTE)

enum { CONNECTIONS = 512, RELAY_CONNECTIONS = 128, BODY_LIMIT = 64 << 10 };

// ---- The server

static void on_answer(void *context, const json_t *response)
{
    struct buffer body = {0};
    if (!response) {
        http_respond_text(context, 503, "this replica can't answer now");
        return;
    }
    json_write(&body, response);
    http_respond(context, 200, "application/json", &body);
}

static void on_request(void *context, struct http_request *request)
{
    struct webhook *webhook = context;
    struct eviction_review review;
    if (!streq(request->method, "POST")) {
        http_respond_text(request, 405, "only POST");
    } else if (eviction_review_parse(
                   &review, (struct slice){buffer_text(&request->body), request->body.length})) {
        reviews_add(&webhook->controller->reviews, review, streq(request->path, RELAYED_PATH),
                    on_answer, request);
    } else {
        eviction_review_free(&review);
        http_respond_text(request, 400, "the body is no AdmissionReview of admission.k8s.io/v1");
    }
}

// ---- The way to the leader

// The address from which it reaches the API server is its pod's.
static void find_own_address(struct webhook *webhook)
{
    const char *ip = *webhook->http.ip ? webhook->http.ip : webhook->controller->client->local_ip;
    if (webhook->ip || !*ip || !webhook->http.daemon)
        return;
    webhook->ip = xstrdup(ip);
    webhook->address = xasprintf(strchr(ip, ':') ? "[%s]:%s" : "%s:%s", ip, webhook->http.port);
    webhook->controller->lease.webhook_address = webhook->address;
}

// Only a holder of one of the bundle's keys gets a review, whatever the Lease says.
static struct client *find_leader(struct webhook *webhook)
{
    struct kube_config *config = &webhook->leader_config;
    struct endpoint *endpoint = &webhook->leader.endpoint;
    const char *address = lease_webhook_address(&webhook->controller->lease);
    const struct buffer *bundle = &webhook->bundle.bundle;
    if (!*address || address[strspn(address, "0123456789abcdef.:[]")] || !bundle->length)
        return NULL;
    if (!streq(buffer_text(&config->ca.bytes), bundle->data)) {
        buffer_clear(&config->ca.bytes);
        buffer_puts(&config->ca.bytes, bundle->data);
    }
    if (!streq(config->server + strlen("https://"), address)) {
        replace_string(&config->server, xasprintf("https://%s", address));
        endpoint_free(endpoint);
        endpoint_init(endpoint, config, &(struct error){0});
    }
    return endpoint->route ? &webhook->leader : NULL;
}

// ---- The self-test

static void on_tested(void *context, const struct reply *reply)
{
    struct webhook *webhook = context;
    struct controller *controller = webhook->controller;
    AUTO_JSON status = json_read(&reply->body);
    webhook->test = NULL;
    if (strstr(json_text_at(status, "message"), SELF_TEST_REFUSAL)) {
        if (!controller->webhook_active)
            LOG(LEVEL_INFO, "webhook active", NULL);
        controller->webhook_active = true;
        webhook->test_at = reply->began + TEST_EVERY;
        webhook->inactive_at = mono_now() + PATIENCE;
        fail(&webhook->why, "the self-test got no answer");
    } else if (reply->status == 404) {
        fail(&webhook->why, "the self-test was not refused; the API server can't reach the webhook "
                            "or trust it, or a standby can't reach the leader");
    } else {
        fail(&webhook->why, "the self-test failed: %.900s", reply_describe(reply).text);
    }
}

static mono_t test_step(struct webhook *webhook, mono_t now)
{
    struct controller *controller = webhook->controller;
    // A dry run holds nothing, and has no right to send the test.
    if (controller->policy->current->policy.dry_run || !webhook->ready) {
        client_cancel(&webhook->test);
        controller->webhook_active = false;
        webhook->inactive_at = now + PATIENCE;
        return NEVER;
    }
    if (now >= webhook->inactive_at) {
        LOG(LEVEL_WARN, "webhook inactive", "error", webhook->why.text, "detail",
            "other tools' Evictions are not held");
        controller->webhook_active = false;
        webhook->inactive_at = NEVER;
    }
    if (!webhook->test && now >= webhook->test_at) {
        webhook->test_at = now + (webhook->inactive_at == NEVER ? TEST_EVERY : RETRY_EVERY);
        webhook->test = call_test_webhook(controller->client,
                                          (struct call){.timeout = TEST_EVERY,
                                                        .unmetered = true,
                                                        .on_reply = on_tested,
                                                        .context = webhook},
                                          controller->options.namespace);
    }
    return webhook->test ? webhook->inactive_at : MIN(webhook->test_at, webhook->inactive_at);
}

// ---- Its life

bool webhook_listen(struct webhook *webhook, const char *address, struct error *error)
{
    webhook->http =
        (struct http_server){"--webhook-address", on_request, webhook,       CONNECTIONS,
                             BODY_LIMIT,          IDLE_LIMIT, .secure = true};
    webhook->listen_address = address;
    struct error why = {0};
    if (http_start(&webhook->http, address, &why))
        return true;
    if (!webhook->http.cannot_bind)
        return fail(error, "%s", why.text);
    LOG(LEVEL_ERROR, "webhook not listening", "error", why.text, "detail",
        ("retrying; evictd goes on, but no Eviction of another tool is held if it reaches this "
         "replica, or while this replica leads"));
    return true;
}

static mono_t listen_step(struct webhook *webhook, mono_t now)
{
    if (!webhook->http.daemon && now >= webhook->listen_at) {
        webhook->listen_at = now + LISTEN_EVERY;
        if (http_start(&webhook->http, webhook->listen_address, &(struct error){0}))
            LOG(LEVEL_INFO, "webhook listening", "address", webhook->http.address);
    }
    return webhook->http.daemon ? NEVER : webhook->listen_at;
}

void webhook_start(struct webhook *webhook, struct controller *controller, span_t lifetime)
{
    webhook->controller = controller;
    webhook->started_at = mono_now();
    webhook->test_at = LONG_AGO;
    webhook->bundle = (struct ca_bundle){controller->client, lifetime};
    ca_bundle_init(&webhook->bundle, controller->options.namespace);
    webhook->leader_config = (struct kube_config){
        .source = xstrdup("the Lease"), .server = xstrdup("https://leader"), .direct = true};
    client_init(&webhook->leader, &webhook->leader_config, &(struct error){0});
    curl_multi_setopt(webhook->leader.transport.multi, CURLMOPT_MAX_HOST_CONNECTIONS,
                      (long)RELAY_CONNECTIONS);
    fail(&webhook->why, "the self-test got no answer");
    if (webhook->http.daemon)
        LOG(LEVEL_INFO, "webhook listening", "address", webhook->http.address);
}

mono_t webhook_step(struct webhook *webhook, mono_t now)
{
    struct controller *controller = webhook->controller;
    mono_t listen_at = listen_step(webhook, now);
    find_own_address(webhook);
    mono_t wake = ca_bundle_step(&webhook->bundle, webhook->ip, now);
    mono_t ready_at = MIN(time_add(webhook->bundle.published_at, TRUSTED_WITHIN),
                          webhook->started_at + READY_WITHIN);
    webhook->ready |= now >= ready_at;
    webhook->http.closing = controller->phase != CONTROLLER_RUNNING;
    controller->reviews.leader = find_leader(webhook);
    mono_t test_at = test_step(webhook, now);
    return MIN(MIN(wake, listen_at), webhook->ready ? test_at : ready_at);
}

void webhook_free(struct webhook *webhook)
{
    http_stop(&webhook->http);
    if (!webhook->controller)
        return;
    tls_serve(NULL);
    client_cancel(&webhook->test);
    ca_bundle_free(&webhook->bundle);
    client_free(&webhook->leader);
    kube_config_free(&webhook->leader_config);
    free(webhook->ip);
    free(webhook->address);
}
