#include "controller/controller.h"

#include "base/log.h"
#include "controller/report_drain.h"

// On SIGTERM: time for answers, the ledger and Events; then for the Lease's release.
#define FLUSH_WITHIN (700 * MILLISECOND)
#define STOP_WITHIN (3 * SECOND)
// A Service goes on sending to a pod for a moment after it has begun to terminate. When evictd's
// own node is drained, that is the very moment of the other pods' Evictions.
#define WEBHOOK_LINGERS (5 * SECOND)

static void set_acting(struct controller *controller, bool acting, mono_t now)
{
    if (acting != controller->acting)
        engine_set_active(controller->engine, acting, now);
    controller->acting = acting;
}

// It leads while it holds the Lease, and acts once it has also consulted the ledger.
static mono_t leadership_step(struct controller *controller, mono_t now)
{
    if (!controller->feeds.node_list.succeeded)
        return NEVER;
    bool elect = controller->options.leader_elect;
    struct lease *lease = &controller->lease;
    // Argo CD manages no Lease, so the chart has none. An uninstall removes it with the policy.
    mono_t wake = elect ? lease_step(lease, controller->policy_watch.reference, now) : NEVER;
    bool leading = !lease->releasing && (!elect || now < lease->held_until);
    bool first_seen =
        !controller->lease_access.succeeded && lease->record && !lease->request && !lease->failures;
    controller->lease_access.succeeded |= first_seen;
    if (leading && !controller->leading) {
        LOG(LEVEL_INFO, "leading", "identity", elect ? lease->identity : NULL);
        ledger_open(&controller->ledger);
    } else if (!leading && (controller->leading || first_seen) && !lease->releasing) {
        bool lapsed = streq(lease_holder(lease), lease->identity);
        LOG(controller->leading ? LEVEL_WARN : LEVEL_INFO, "standing by", "leader",
            lapsed ? NULL : lease_holder(lease), "detail",
            lapsed ? "the Lease was not renewed in time" : NULL);
    }
    if (!leading && controller->leading)
        ledger_close(&controller->ledger);
    controller->leading = leading;
    set_acting(controller, leading && controller->ledger.state != LEDGER_CONSULTING, now);
    return wake;
}

static mono_t stop_step(struct controller *controller, mono_t now)
{
    mono_t flushed_by = controller->stopping_since + FLUSH_WITHIN,
           stopped_by = controller->stopping_since + STOP_WITHIN;
    if (controller->phase == CONTROLLER_FLUSHING) {
        bool busy = engine_in_flight(controller->engine) || ledger_is_busy(&controller->ledger);
        if (busy && now < flushed_by)
            return flushed_by;
        lease_release(&controller->lease);
        controller->phase = CONTROLLER_RELEASING;
        return now;
    }
    if (controller->options.webhook && now < controller->stopping_since + WEBHOOK_LINGERS)
        return controller->stopping_since + WEBHOOK_LINGERS;
    if (now >= stopped_by ||
        (controller->lease.released && !events_are_pending(&controller->events)))
        controller->phase = CONTROLLER_STOPPED;
    return stopped_by;
}

static enum guard_duty guard_duty(const struct controller *controller, mono_t now)
{
    if (!controller->acting)
        return DUTY_NONE;
    if (controller->policy->current->policy.dry_run)
        return DUTY_END;
    return feeds_are_working(&controller->feeds, now) ? DUTY_RENEW : DUTY_NONE;
}

static void wake_by(mono_t *wake, mono_t at)
{
    *wake = MIN(*wake, at);
}

mono_t controller_step(struct controller *controller)
{
    if (*controller->fatal.text)
        controller_stop(controller);
    bool stopping = controller->phase != CONTROLLER_RUNNING;
    mono_t now = mono_now(), wake = probe_step(&controller->probe, now);
    controller->ledger.withdrawn = stopping && !controller->options.in_cluster;
    wake_by(&wake, leadership_step(controller, now));
    mono_t held_until = controller->options.leader_elect ? controller->lease.held_until : NEVER;
    if (!stopping)
        wake_by(&wake, requests_step(&controller->requests, held_until));
    now = mono_now();
    wake_by(&wake, reviews_step(&controller->reviews, controller->acting && !stopping, now));
    // One that is still open may wait for a reconcile, which it can't ask for itself.
    if (!stopping && controller->reviews.open && engine_is_dirty(controller->engine, now))
        wake_by(&wake, now);
    wake_by(&wake, reflector_step(&controller->policy_watch.object, now));
    controller->policy_access.succeeded |= controller->policy_watch.object.watch.version != 0;
    // Without nodes it is not ready and takes no Lease, so nothing happens before the first policy.
    if (!controller->policy->awaited)
        wake_by(&wake, feeds_step(&controller->feeds, now));
    controller->suspicion.acting = controller->acting && !stopping;
    controller->suspicion.held_until = held_until;
    if (controller->feeds.node_list.succeeded)
        wake_by(&wake, suspicion_step(&controller->suspicion, mono_now()));
    bool dry_run = controller->policy->current->policy.dry_run;
    // A replica that stops leaves the guard standing, for the next leader.
    if (controller->options.guard && controller->feeds.node_list.succeeded && !stopping)
        wake_by(&wake, guard_step(&controller->guard, guard_duty(controller, now), dry_run,
                                  held_until, now));
    controller->status.acting = controller->acting;
    controller->status.leader =
        controller->options.leader_elect ? controller->lease.identity : NULL;
    controller->status.webhook = !controller->options.webhook ? "off"
                                 : controller->webhook_active ? "active"
                                                              : "inactive";
    wake_by(&wake, status_step(&controller->status, now));
    wake_by(&wake, ledger_step(&controller->ledger, now, stopping));
    wake_by(&wake, events_step(&controller->events,
                               stopping ? LONG_AGO : controller->requests.last_sent_at, now));
    if (stopping)
        wake_by(&wake, stop_step(controller, now));
    if (controller->feeds.node_list.succeeded)
        wake_by(&wake, access_step(&controller->access, dry_run, now));
    report_limits(&controller->reporter, controller->engine, now);
    if (!controller->ready && feeds_are_synced(&controller->feeds)) {
        controller->ready = true;
        LOG(LEVEL_INFO, "synced", NULL);
    }
    return wake;
}

static void follow_pods(void *context, const char *node)
{
    pod_feed_follow(&((struct controller *)context)->feeds.pods, node);
}

static void unfollow_pods(void *context, const char *node)
{
    pod_feed_unfollow(&((struct controller *)context)->feeds.pods, node);
}

static void relist_nodes(void *context)
{
    feeds_relist_nodes(&((struct controller *)context)->feeds);
}

static void abort_request(void *context, void *ticket)
{
    requests_abort(&((struct controller *)context)->requests, ticket);
}

static void watch_all_pods(void *context, bool all)
{
    pod_feed_watch_all(&((struct controller *)context)->feeds.pods, all);
}

static bool node_is_overdue(void *context, const char *node, mono_t now)
{
    return suspicion_node_is_overdue(&((struct controller *)context)->suspicion, node, now);
}

static void on_regained(void *context, span_t lost_for)
{
    struct controller *controller = context;
    LOG(LEVEL_WARN, "API server regained", "after", span_format(lost_for - lost_for % SECOND).text,
        "detail", "not-ready and unreachable taints may be stale, so removals for them wait 90s");
    engine_start_outage_wait(controller->engine, mono_now());
    // etcd may have been restored, and a watch from a version that it has not reached stays silent.
    feeds_relist_nodes(&controller->feeds);
    pod_feed_restart(&controller->feeds.pods);
    reflector_relist(&controller->policy_watch.object, 0);
}

// The wait must be running already when writes work again, as the first may be an Eviction.
static void on_writes_refused(void *context, bool first)
{
    struct controller *controller = context;
    if (first)
        LOG(LEVEL_WARN, "API server refuses writes", "detail",
            "etcd may be full, and kubelets can't report; removals for not-ready and unreachable "
            "taints wait until 90s after it ends");
    engine_start_outage_wait(controller->engine, mono_now());
}

static void on_lease_failure(void *context, const struct reply *reply, unsigned failures)
{
    struct controller *controller = context;
    startup_step_failed(&controller->lease_access, "can't use the Lease", reply, failures,
                        &controller->fatal);
}

static void on_policy_failure(void *context, const struct reply *reply, unsigned failures)
{
    struct controller *controller = context;
    startup_step_failed(&controller->policy_access, "can't read the policy's ConfigMap", reply,
                        failures, &controller->fatal);
}

void controller_init(struct controller *controller, struct controller_options options,
                     struct client *client, struct reloader *policy)
{
    struct engine_hooks hooks = {follow_pods,    unfollow_pods, relist_nodes,   abort_request,
                                 watch_all_pods, controller,    node_is_overdue};
    struct notice_sink sink = {report_notice,        report_node,        report_recovery,
                               report_workload_down, report_taint_ended, &controller->reporter};
    struct engine *engine = engine_create(hooks, sink, &policy->current->policy, random_bits());
    engine_set_own_pod(engine, options.namespace, options.pod_name);
    *controller =
        (struct controller){.options = options,
                            .client = client,
                            .policy = policy,
                            .engine = engine,
                            .policy_watch = {client, policy, on_policy_failure, controller},
                            .requests = {client, engine, &controller->feeds},
                            .probe = {client},
                            .lease = {client, options.lease, on_lease_failure, controller},
                            .ledger = {client, engine, policy, &controller->reporter.history},
                            .access = {client, &controller->fatal, engine},
                            .guard = {client, options.namespace},
                            .suspicion = {client, engine, &controller->reporter},
                            .events = {client},
                            .status = {&controller->ledger,
                                       &controller->feeds,
                                       {client, &controller->reporter.history}},
                            .reviews = {client, engine, policy, &controller->feeds,
                                        options.namespace, options.pod_name},
                            .started = moment_now().wall};
    client->health.on_regained = on_regained;
    client->health.on_writes_refused = on_writes_refused;
    client->health.context = controller;
    policy_watch_init(&controller->policy_watch, options.namespace, options.config_map);
    reviews_init(&controller->reviews);
    guard_init(&controller->guard, options.pod_name);
    feeds_init(&controller->feeds, client, engine, &controller->fatal);
    controller->feeds.guard = &controller->guard.test;
    feeds_set_policy(&controller->feeds, &policy->current->policy);
    lease_init(&controller->lease, options.namespace);
    ledger_init(&controller->ledger, options.namespace);
    reporter_init(&controller->reporter, policy, &controller->events);
}

void controller_policy_changed(struct controller *controller)
{
    feeds_set_policy(&controller->feeds, &controller->policy->current->policy);
    engine_set_policy(controller->engine, &controller->policy->current->policy, mono_now());
}

void controller_stop(struct controller *controller)
{
    if (controller->phase != CONTROLLER_RUNNING)
        return;
    controller->phase = CONTROLLER_FLUSHING;
    controller->stopping_since = mono_now();
}

void controller_free(struct controller *controller)
{
    status_free(&controller->status);
    reviews_free(&controller->reviews);
    suspicion_free(&controller->suspicion);
    guard_free(&controller->guard);
    policy_watch_free(&controller->policy_watch);
    lease_free(&controller->lease);
    engine_free(controller->engine);
    ledger_free(&controller->ledger); // with the history, to which the engine may just have added
    feeds_free(&controller->feeds);
    requests_free(&controller->requests);
    access_free(&controller->access);
    counters_free(&controller->reporter.counters);
    events_free(&controller->events);
}
