#include "base/log.h"
#include "controller/commands.h"
#include "controller/controller.h"
#include "k8s/names.h"

#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

// On SIGTERM: time for answers, the ledger and Events; then for the Lease's release.
#define FLUSH_WITHIN (700 * MILLISECOND)
#define STOP_WITHIN (3 * SECOND)

struct runner {
    struct controller controller;
    ev_prepare before_sleep;
    ev_io alarm;
    mono_t alarm_at;
    ev_signal signals[3];
};

static void set_acting(struct controller *controller, bool acting, mono_t now)
{
    if (acting != controller->acting)
        engine_set_active(controller->engine, acting, now);
    controller->acting = acting;
}

// It leads while it holds the Lease, and acts once it has also consulted the ledger.
static mono_t leadership_step(struct controller *controller, mono_t now)
{
    if (!controller->node_access.succeeded)
        return NEVER;
    bool elect = controller->options->leader_elect;
    struct lease *lease = &controller->lease;
    mono_t wake = elect ? lease_step(lease, now) : NEVER;
    bool leading = !elect || (now < lease->held_until && !lease->releasing);
    bool news =
        !controller->lease_access.succeeded && lease->record && !lease->request && !lease->failures;
    controller->lease_access.succeeded |= news;
    if (leading && !controller->leading) {
        LOG(LEVEL_INFO, "leading", "identity", elect ? lease->identity : NULL);
        ledger_open(&controller->ledger);
    } else if (!leading && (controller->leading || news) && !lease->releasing) {
        bool lapsed = streq(lease_holder(lease), lease->identity);
        LOG(controller->leading ? LEVEL_WARN : LEVEL_INFO, "standing by", "leader",
            lapsed ? NULL : lease_holder(lease), "detail",
            lapsed ? "the Lease was not renewed in time" : NULL);
    }
    if (!leading && controller->leading)
        ledger_close(&controller->ledger);
    controller->leading = leading;
    set_acting(controller,
               leading && controller->ledger.consulted && controller->stopping_since == NEVER, now);
    return wake;
}

static mono_t stop_step(struct controller *controller, mono_t now)
{
    if (controller->stopping_since == NEVER)
        return NEVER;
    struct lease *lease = &controller->lease;
    mono_t flushed_by = controller->stopping_since + FLUSH_WITHIN,
           end = controller->stopping_since + STOP_WITHIN;
    bool busy = engine_in_flight(controller->engine) || ledger_is_busy(&controller->ledger);
    if (busy && now < flushed_by)
        return flushed_by;
    if (!lease->releasing) {
        lease_release(lease);
        return now;
    }
    if (now >= end || (lease->released && !events_are_pending(&controller->events)))
        ev_break(EV_DEFAULT, EVBREAK_ALL);
    return end;
}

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

// Level-triggered: after any event, each part does what is due and says when it next has work.
static void step(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)loop, (void)events;
    struct runner *runner = CONTAINER(watcher, struct runner, before_sleep);
    struct controller *controller = &runner->controller;
    mono_t now = mono_now(), wakes[10];
    bool stopping = controller->stopping_since != NEVER;
    size_t count = 0;
    controller->ledger.withdrawn = stopping && !controller->config.in_cluster;
    wakes[count++] = reloader_step(&controller->policy, now);
    wakes[count++] = probe_step(&controller->probe, now);
    wakes[count++] = leadership_step(controller, now);
    wakes[count++] = stopping ? NEVER : removals_step(controller);
    now = mono_now();
    wakes[count++] = pod_feed_step(&controller->pods, now);
    wakes[count++] = node_feed_step(&controller->nodes, now);
    wakes[count++] = ledger_step(&controller->ledger, now, stopping);
    wakes[count++] =
        events_step(&controller->events, stopping ? LONG_AGO : controller->last_action_at, now);
    wakes[count++] = stop_step(controller, now);
    access_step(controller);
    report_limits(controller, now);
    if (!controller->ready && controller->node_access.succeeded && !controller->pods.never_listed) {
        controller->ready = true;
        LOG(LEVEL_INFO, "synced", NULL);
    }
    if (*controller->fatal->text && !stopping)
        wakes[count++] = controller->stopping_since = now;

    mono_t wake = NEVER;
    while (count--)
        wake = MIN(wake, wakes[count]);
    set_alarm(runner, wake);
}

// The step follows, and sets the alarm again, which also quiets it.
static void on_alarm(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    CONTAINER(watcher, struct runner, alarm)->alarm_at = INT64_MIN;
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)events;
    struct controller *controller = watcher->data;
    if (watcher->signum == SIGHUP)
        reloader_force(&controller->policy);
    else if (controller->stopping_since == NEVER)
        controller->stopping_since = mono_now();
    else
        ev_break(loop, EVBREAK_ALL);
}

static void on_policy_change(void *context)
{
    struct controller *controller = context;
    engine_set_policy(controller->engine, &controller->policy.current->policy, mono_now());
}

static void on_lease_failure(void *context, const struct reply *reply, unsigned failures)
{
    struct controller *controller = context;
    access_note_failure(controller, &controller->lease_access, "can't use the Lease", reply,
                        failures);
}

static void wire(struct controller *controller)
{
    const struct options *options = controller->options;
    struct client *client = &controller->client;
    bucket_configure(&client->rate, options->qps, options->burst, mono_now());
    feeds_init(controller);
    engine_set_own_pod(controller->engine, controller->namespace,
                       getenv(getenv("POD_NAME") ? "POD_NAME" : "HOSTNAME"));
    controller->probe.client = controller->events.client = client;
    controller->lease =
        (struct lease){client, options->lease, "evictd", on_lease_failure, controller};
    lease_init(&controller->lease, controller->namespace);
    controller->ledger = (struct ledger){client, controller->engine, &controller->policy};
    ledger_init(&controller->ledger, controller->namespace);
}

static void unwire(struct controller *controller)
{
    ledger_free(&controller->ledger);
    lease_free(&controller->lease);
    engine_free(controller->engine);
    pod_feed_free(&controller->pods);
    node_feed_free(&controller->nodes);
    buffer_free(&controller->missing_rights);
}

static void run_loop(struct runner *runner)
{
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    struct controller *controller = &runner->controller;
    struct ev_loop *loop = EV_DEFAULT;
    for (size_t i = 0; i < COUNT(signals); i++) {
        ev_signal_init(&runner->signals[i], on_signal, signals[i]);
        runner->signals[i].data = controller;
        ev_signal_start(loop, &runner->signals[i]);
    }
    LOG(LEVEL_INFO, "listening", "address", controller->http.address, "version", EVICTD_VERSION,
        "server", controller->client.endpoint.host, "namespace", controller->namespace);
    reloader_log(&controller->policy);
    ev_io_init(&runner->alarm, on_alarm, timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC), EV_READ);
    ev_io_start(loop, &runner->alarm);
    ev_prepare_init(&runner->before_sleep, step);
    ev_prepare_start(loop, &runner->before_sleep);
    ev_run(loop, 0);
    ev_io_stop(loop, &runner->alarm);
    close(runner->alarm.fd);
    if (!*controller->fatal->text)
        LOG(LEVEL_INFO, "stopped", NULL);
}

static bool choose_namespace(struct controller *controller, struct error *error)
{
    const char *given = controller->options->namespace, *found = controller->config.namespace;
    controller->namespace = is_set(given) ? given : is_set(found) ? found : "default";
    return name_is_namespace(controller->namespace) ||
           fail(error, "\"%s\" is not a namespace's name; correct --namespace",
                controller->namespace);
}

bool command_run(const struct options *options, struct error *error)
{
    struct error fatal = {""};
    AUTO_FREE struct runner *runner = xcalloc(1, sizeof *runner);
    struct controller *controller = &runner->controller;
    *controller = (struct controller){
        .options = options,
        .policy = {options->config, options->dry_run, on_policy_change, controller},
        .http = {metrics_write, &controller->ready, controller},
        .limited_at = {LONG_AGO, LONG_AGO},
        .started = moment_now().wall,
        .stopping_since = NEVER,
        .fatal = &fatal};
    bool configured =
        reloader_start(&controller->policy, error) &&
        kube_config_load(&controller->config, options->kubeconfig, options->context, error) &&
        choose_namespace(controller, error);
    bool ok = configured && client_init(&controller->client, &controller->config, error) &&
              http_start(&controller->http, options->http_address, error);
    if (ok) {
        wire(controller);
        run_loop(runner);
        unwire(controller);
        *error = fatal;
    }
    http_stop(&controller->http);
    if (configured)
        client_free(&controller->client);
    removals_free(controller);
    events_free(&controller->events);
    kube_config_free(&controller->config);
    reloader_free(&controller->policy);
    return ok && !*fatal.text;
}
