// `evictd run`: the loop, the signals and the HTTP servers around the controller.
#include "base/log.h"
#include "cli/commands.h"
#include "controller/metrics.h"
#include "controller/webhook.h"
#include "model/names.h"

#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { PROBE_CONNECTIONS = 256 };
#define PROBE_IDLE_LIMIT (10 * SECOND)

struct runner {
    struct reloader policy;
    struct kube_config config;
    struct client client;
    struct http_server http;
    struct webhook webhook;
    struct controller controller;
    ev_prepare before_sleep;
    ev_io alarm;
    uint64_t ignored_events; // at the last step
    mono_t alarm_at;
    struct buffer metrics;
    unsigned metrics_turn; // of the loop, when they were written
    ev_signal signals[3];
};

// A timerfd rings on time, where libev's timers round up to a millisecond.
static void set_alarm(struct runner *runner, mono_t at)
{
    if (at == runner->alarm_at)
        return;
    runner->alarm_at = at;
    at = MAX(at, 1); // 0 would switch it off
    timerfd_settime(runner->alarm.fd, TFD_TIMER_ABSTIME,
                    &(struct itimerspec){.it_value = {at / SECOND, at % SECOND}}, NULL);
}

// Waking costs more than skipping an event, so those of a busy cluster are read in batches. That
// stops while a reply or a deadline is near. A new taint may be seen this much later.
static void batch_ignored_events(struct ev_loop *loop, struct runner *runner, mono_t wake)
{
    const span_t batch = 10 * MILLISECOND;
    uint64_t ignored = runner->controller.feeds.pods.ignored_events +
                       runner->controller.suspicion.heartbeats.events;
    bool batches = ignored != runner->ignored_events && wake > mono_now() + 2 * batch &&
                   client_only_watches(runner->controller.client);
    runner->ignored_events = ignored;
    ev_set_io_collect_interval(loop, batches ? span_seconds(batch) : 0);
}

static void step(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)events;
    struct runner *runner = CONTAINER(watcher, struct runner, before_sleep);
    mono_t reload_at = reloader_step(&runner->policy, mono_now());
    mono_t webhook_at =
        runner->webhook.controller ? webhook_step(&runner->webhook, mono_now()) : NEVER;
    mono_t wake = controller_step(&runner->controller);
    wake = MIN(wake, webhook_at);
    set_alarm(runner, MIN(reload_at, wake));
    batch_ignored_events(loop, runner, wake);
    if (runner->controller.phase == CONTROLLER_STOPPED)
        ev_break(loop, EVBREAK_ALL);
}

// The step follows, and sets the alarm again, which also clears it.
static void on_alarm(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    CONTAINER(watcher, struct runner, alarm)->alarm_at = INT64_MIN;
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)events;
    struct runner *runner = watcher->data;
    if (watcher->signum == SIGHUP)
        reloader_force(&runner->policy);
    else if (runner->controller.phase == CONTROLLER_RUNNING)
        controller_stop(&runner->controller);
    else
        ev_break(loop, EVBREAK_ALL);
}

static void on_policy_change(void *context)
{
    controller_policy_changed(context);
}

// Scrapes that come together share a page, so that a crowd of them can't hold up a probe.
static void respond_with_metrics(struct runner *runner, struct http_request *request)
{
    unsigned turn = ev_iteration(EV_DEFAULT);
    if (turn != runner->metrics_turn || !runner->metrics.length) {
        runner->metrics_turn = turn;
        buffer_clear(&runner->metrics);
        metrics_write(&runner->controller, &runner->metrics);
    }
    struct buffer body = {0};
    buffer_add(&body, runner->metrics.data, runner->metrics.length);
    http_respond(request, 200, "text/plain; version=0.0.4; charset=utf-8", &body);
}

static void on_request(void *context, struct http_request *request)
{
    struct runner *runner = context;
    const struct controller *controller = &runner->controller;
    const char *path = request->path;
    if (!streq(request->method, "GET") && !streq(request->method, "HEAD")) {
        http_respond_text(request, 405, "only GET and HEAD");
    } else if (streq(path, "/metrics")) {
        respond_with_metrics(runner, request);
    } else if (streq(path, "/readyz") && !controller->ready) {
        http_respond_text(request, 503, "not synced yet");
    } else if (streq(path, "/readyz") && controller->options.webhook && !runner->webhook.ready) {
        http_respond_text(request, 503, "the webhook's certificate is not published yet");
    } else if (streq(path, "/healthz") || streq(path, "/readyz")) {
        http_respond_text(request, 200, "ok");
    } else {
        http_respond_text(request, 404, "try /metrics, /healthz or /readyz");
    }
}

static void run_loop(struct runner *runner)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    struct ev_loop *loop = EV_DEFAULT;
    for (size_t i = 0; i < COUNT(signals); i++) {
        ev_signal_init(&runner->signals[i], on_signal, signals[i]);
        runner->signals[i].data = runner;
        ev_signal_start(loop, &runner->signals[i]);
    }
    LOG(LEVEL_INFO, "listening", "address", runner->http.address, "version", EVICTD_VERSION,
        "server", runner->client.endpoint.host, "namespace", runner->controller.options.namespace);
    reloader_log(&runner->policy);
    ev_io_init(&runner->alarm, on_alarm, timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC), EV_READ);
    ev_io_start(loop, &runner->alarm);
    ev_prepare_init(&runner->before_sleep, step);
    ev_prepare_start(loop, &runner->before_sleep);
    ev_run(loop, 0);
    ev_io_stop(loop, &runner->alarm);
    close(runner->alarm.fd);
}

static const char *own_namespace(const struct options *options, const struct kube_config *config)
{
    return is_set(options->namespace)  ? options->namespace
           : is_set(config->namespace) ? config->namespace
                                       : "default";
}

static bool check_namespace(const char *namespace, struct error *error)
{
    return name_is_namespace(namespace) ||
           fail(error, "\"%s\" is not a namespace's name; correct --namespace", namespace);
}

static bool run_controller(struct runner *runner, const struct options *options,
                           struct error *error)
{
    bucket_configure(&runner->client.rate, options->qps, options->burst, mono_now());
    controller_init(&runner->controller,
                    (struct controller_options){
                        .namespace = own_namespace(options, &runner->config),
                        .pod_name = getenv(getenv("POD_NAME") ? "POD_NAME" : "HOSTNAME"),
                        .in_cluster = runner->config.origin == FROM_SERVICE_ACCOUNT,
                        .leader_elect = options->leader_elect,
                        .lease = options->lease,
                        .config_map = options->config_map,
                        .guard = options->guard,
                        .webhook = options->webhook_address},
                    &runner->client, &runner->policy);
    if (options->webhook_address)
        webhook_start(&runner->webhook, &runner->controller, options->certificate_lifetime);
    run_loop(runner);
    *error = runner->controller.fatal;
    if (!*error->text)
        LOG(LEVEL_INFO, "stopped", NULL);
    controller_free(&runner->controller);
    return !*error->text;
}

bool command_run(const struct options *options, struct error *error)
{
    AUTO_FREE struct runner *runner = xcalloc(1, sizeof *runner);
    struct controller *controller = &runner->controller;
    runner->policy = (struct reloader){options->config, options->dry_run, on_policy_change,
                                       controller, .awaited = options->config_map};
    runner->http = (struct http_server){"--http-address", on_request, runner, PROBE_CONNECTIONS,
                                        .idle_limit = PROBE_IDLE_LIMIT};
    bool configured = reloader_start(&runner->policy, error) &&
                      kube_config_load(&runner->config, &options->kube, error) &&
                      check_namespace(own_namespace(options, &runner->config), error);
    bool ok = configured && client_init(&runner->client, &runner->config, error) &&
              http_start(&runner->http, options->http_address, error) &&
              (!options->webhook_address ||
               webhook_listen(&runner->webhook, options->webhook_address, error)) &&
              run_controller(runner, options, error);
    webhook_free(&runner->webhook);
    buffer_free(&runner->metrics);
    http_stop(&runner->http);
    if (configured)
        client_free(&runner->client);
    kube_config_free(&runner->config);
    reloader_free(&runner->policy);
    return ok;
}
