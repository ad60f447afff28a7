#include "controller/metrics.h"

#include "base/log.h"
#include "base/text.h"
#include "model/kinds.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

// The family that samples are being written for.
struct page {
    struct buffer *out;
    const char *name;
};

static void family(struct page *page, const char *name, const char *type, const char *help)
{
    page->name = name;
    buffer_printf(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

// `labels` is as in log_write.
static void write_sample(struct page *page, const char *suffix, double value,
                         const char *const *labels)
{
    buffer_printf(page->out, "%s%s", page->name, suffix);
    const char *separator = "{";
    for (; labels[0]; labels += 2) {
        if (!labels[1])
            continue;
        buffer_printf(page->out, "%s%s=\"", separator, labels[0]);
        text_escape(page->out, labels[1], "\"\\");
        buffer_puts(page->out, "\"");
        separator = ",";
    }
    buffer_puts(page->out, *separator == ',' ? "} " : " ");
    if (isinf(value))
        buffer_puts(page->out, "+Inf\n");
    else
        buffer_printf(page->out, "%.15g\n", value);
}

#define SAMPLE(page, value, ...)                                                                   \
    write_sample(page, "", (double)(value), (const char *const[]){__VA_ARGS__, NULL})

static void single(struct page *page, const char *name, double value, const char *help)
{
    size_t length = strlen(name);
    family(page, name, streq(name + length - 6, "_total") ? "counter" : "gauge", help);
    SAMPLE(page, value, NULL);
}

// Every pair of workload and fate that can occur, so that increase() sees the first of each.
static void write_by_pod(struct page *page, const char *key, const char *value, const by_pod counts)
{
    for (unsigned workload = 0; workload < WORKLOAD_COUNT; workload++) {
        for (unsigned fate = 0; fate < FATE_COUNT; fate++) {
            bool possible = workload == WORKLOAD_DAEMON_SET
                                ? fate == FATE_STAYS_GONE || fate == FATE_RETURNS
                            : workload == WORKLOAD_NONE ? fate == FATE_LOST
                                                        : fate == FATE_RESCHEDULES;
            if (possible)
                SAMPLE(page, counts[workload][fate], key, value, "workload",
                       workload_names[workload], "fate", fate_names[fate]);
        }
    }
}

// Each of `labels` is a key and a value. One whose value is NULL is left out.
static void write_histogram(struct page *page, const struct histogram *histogram,
                            const double *bounds, const struct label labels[2])
{
    const char *all[] = {labels[0].key, labels[0].value, labels[1].key, labels[1].value, "le", NULL,
                         NULL};
    for (size_t i = 0; i <= BUCKETS; i++) {
        AUTO_FREE char *bound = i < BUCKETS ? xasprintf("%g", bounds[i]) : xstrdup("+Inf");
        all[5] = bound;
        write_sample(page, "_bucket",
                     (double)(i < BUCKETS ? histogram->buckets[i] : histogram->count), all);
    }
    all[5] = NULL;
    write_sample(page, "_sum", histogram->sum, all);
    write_sample(page, "_count", (double)histogram->count, all);
}

#define HISTOGRAM(page, histogram, bounds, ...)                                                    \
    write_histogram(page, histogram, bounds, (const struct label[2]){__VA_ARGS__})

static void write_decisions(struct page *page, const struct counters *counters)
{
    static const char *const methods[METHOD_COUNT] = {"eviction", "delete", "dry-run"};
    family(page, "evictd_evictions_total", "counter", "Pods removed by evictd.");
    for (size_t i = 0; i < METHOD_COUNT; i++)
        write_by_pod(page, "method", methods[i], counters->evictions[i]);
    family(page, "evictd_refusals_total", "counter", "Removal requests that were refused.");
    for (enum outcome i = 0; i < OUTCOME_COUNT; i++) {
        if (outcome_is_refusal(i))
            write_by_pod(page, "reason", outcome_names[i], counters->refusals[i]);
    }
    family(page, "evictd_removal_errors_total", "counter",
           "Removal requests that failed without a refusal.");
    for (enum outcome i = 0; i < OUTCOME_COUNT; i++) {
        if (outcome_is_failure(i))
            SAMPLE(page, counters->errors[i], "reason", outcome_names[i]);
    }
    family(page, "evictd_cancellations_total", "counter", "Deadlines whose cause went away.");
    write_by_pod(page, "", NULL, counters->cancellations);
    family(page, "evictd_pods_removed_by_others_total", "counter",
           "Pods with a deadline that someone else removed.");
    for (size_t i = 0; i < REMOVER_COUNT; i++)
        write_by_pod(page, "by", remover_names[i], counters->by_others[i]);
    family(page, "evictd_loops_total", "counter", "Pods made to wait because their owner loops.");
    write_by_pod(page, "", NULL, counters->loops);
    family(page, "evictd_eviction_lateness_seconds", "histogram", "Time from deadline to removal.");
    HISTOGRAM(page, &counters->lateness, lateness_bounds, {""}, {""});
    family(page, "evictd_taint_duration_seconds", "histogram", "How long evicting taints lasted.");
    for (size_t i = 0; i <= TAINT_OTHER; i++)
        HISTOGRAM(page, &counters->taint_durations[i], taint_duration_bounds,
                  {"taint", i < TAINT_OTHER ? strchr(taint_keys[i], '/') + 1 : "other"}, {""});
}

static void write_draining(struct page *page, const struct counters *counters,
                           const struct policy *policy)
{
    family(page, "evictd_recovery_seconds", "histogram",
           "Time from a pod's removal until its replacement was Ready.");
    for (unsigned workload = 0; workload < WORKLOAD_COUNT; workload++) {
        if (workload_kinds[workload].resource)
            HISTOGRAM(page, &counters->recovery[workload], recovery_bounds,
                      {"workload", workload_names[workload]}, {""});
    }
    family(page, "evictd_downtime_seconds", "histogram",
           "Times in which a followed workload had no available pod.");
    for (unsigned i = 0; i < 2 * WORKLOAD_COUNT; i++) {
        if (workload_kinds[i / 2].resource && !workload_kinds[i / 2].ends)
            HISTOGRAM(page, &counters->downtime[i / 2][i % 2], recovery_bounds,
                      {"workload", workload_names[i / 2]},
                      {"node_state", i % 2 ? "failed" : "healthy"});
    }
    family(page, "evictd_replacements_total", "counter", "Attempts to replace a pod first.");
    for (size_t i = 0; i < RESULT_COUNT; i++)
        SAMPLE(page, counters->replacements[i], "result", replace_result_names[i]);
    family(page, "evictd_held_evictions_total", "counter",
           "Pods whose Eviction by someone else was held.");
    for (size_t i = 0; i < HELD_RESULT_COUNT; i++)
        SAMPLE(page, counters->held_evictions[i], "result", held_result_names[i]);
    family(page, "evictd_overrides_total", "counter",
           "Pods deleted although a budget or a webhook refused their Eviction.");
    for (size_t i = 0; i <= policy->rule_count; i++) {
        const char *rule = i < policy->rule_count ? policy->rules[i].name : "defaults";
        const struct overrides *overrides = counters_overrides(counters, rule);
        SAMPLE(page, overrides ? overrides->healthy : 0, "rule", rule, "node_state", "healthy");
        SAMPLE(page, overrides ? overrides->failed : 0, "rule", rule, "node_state", "failed");
    }
}

static void write_census(struct page *page, const struct engine *engine, mono_t now)
{
    struct census census;
    engine_census(engine, now, (struct census_visitor){0}, &census);
    family(page, "evictd_pods", "gauge",
           "Pods on tainted nodes, and those whose Eviction is held.");
    for (size_t i = 0; i < STATE_COUNT; i++)
        write_by_pod(page, "state", pod_state_names[i], census.pods[i]);
    family(page, "evictd_unrecovered_pods", "gauge",
           "Pods that have left and have no Ready replacement yet.");
    for (size_t i = 0; i < UNRECOVERED_COUNT; i++)
        SAMPLE(page, census.unrecovered[i], "reason", unrecovered_names[i]);
    single(page, "evictd_workloads_down", (double)census.workloads_down,
           "Followed workloads that have no available pod.");
    single(page, "evictd_tainted_nodes", (double)census.tainted_nodes,
           "Nodes with a taint that evicts.");
    single(page, "evictd_suspect_nodes", (double)census.suspect_nodes,
           "Nodes with the taint evictd/suspect.");
    single(page, "evictd_next_deadline_seconds", span_seconds(census.to_next_deadline),
           "Time to the next deadline.");
    single(page, "evictd_oldest_overdue_seconds", span_seconds(census.oldest_overdue),
           "How far past its deadline the oldest due pod is.");
    single(page, "evictd_oldest_blocked_seconds", span_seconds(census.oldest_blocked),
           "How far past its deadline the oldest blocked pod is.");
    family(page, "evictd_limit_active", "gauge", "1 while the limit holds a due pod back.");
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        SAMPLE(page, engine_limited_by(engine, limit), "limit", limit_names[limit]);
}

static void write_settings(struct page *page, const char *rule, const struct settings *settings)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (settings->set[i])
            SAMPLE(page, span_seconds(settings->value[i]), "rule", rule, "setting",
                   setting_names[i]);
    }
}

static void write_policy(struct page *page, const struct reloader *reloader)
{
    const struct policy *policy = &reloader->current->policy;
    single(page, "evictd_paused", policy->paused, "1 while removals are paused.");
    single(page, "evictd_dry_run", policy->dry_run, "1 in a dry run.");
    family(page, "evictd_limit", "gauge", "The policy's limits; 0 is none.");
    SAMPLE(page, policy->max_evictions_per_second, "limit",
           limit_names[LIMIT_EVICTIONS_PER_SECOND]);
    SAMPLE(page, policy->max_nodes_per_minute, "limit", limit_names[LIMIT_NODES_PER_MINUTE]);
    family(page, "evictd_policy_rule_info", "gauge", "The policy's rules.");
    for (size_t i = 0; i <= policy->rule_count; i++) {
        const struct rule *rule = i < policy->rule_count ? &policy->rules[i] : NULL;
        enum rule_action action =
            rule && rule->settings.action ? rule->settings.action : policy->defaults.action;
        SAMPLE(page, 1, "rule", rule ? rule->name : "defaults", "action",
               action == RULE_SKIP ? "skip" : "evict");
    }
    family(page, "evictd_policy_setting_seconds", "gauge", "The durations that the policy sets.");
    write_settings(page, "defaults", &policy->defaults);
    for (size_t i = 0; i < policy->rule_count; i++)
        write_settings(page, policy->rules[i].name, &policy->rules[i].settings);
    single(page, "evictd_policy_drain_taints", (double)policy->drain_taints.count,
           "Keys in drainTaints.");
    family(page, "evictd_config_reloads_total", "counter", "Reloads of the policy file.");
    SAMPLE(page, reloader->successes, "result", "success");
    SAMPLE(page, reloader->failures, "result", "failure");
    single(page, "evictd_config_last_reload_successful", !reloader->failed,
           "0 while the policy file is bad.");
}

static void write_watches(struct page *page, const struct controller *controller, mono_t now)
{
    const struct pod_feed *pods = &controller->feeds.pods;
    const struct watch *watches[] = {&controller->feeds.nodes.watch, &pods->watch,
                                     &controller->policy_watch.object.watch};
    size_t count = controller->options.config_map ? 3 : 2;
    family(page, "evictd_watch_up", "gauge", "1 while the watch is open.");
    for (size_t i = 0; i < count; i++)
        SAMPLE(page, watch_is_open(watches[i]), "resource", watches[i]->resource);
    family(page, "evictd_watch_stale_seconds", "gauge",
           "Time since a needed watch was last known to work.");
    for (size_t i = 0; i < count; i++) {
        bool needed = watches[i] != &pods->watch || pods->nodes || pods->watches_all;
        SAMPLE(page, needed ? span_seconds(now - watch_last_alive_at(watches[i])) : 0, "resource",
               watches[i]->resource);
    }
    family(page, "evictd_watch_restarts_total", "counter", "Watches that ended.");
    for (size_t i = 0; i < count; i++)
        SAMPLE(page, watches[i]->restarts, "resource", watches[i]->resource);
}

static void write_health(struct page *page, const struct controller *controller)
{
    single(page, "evictd_guard_active", controller->guard.test.state == GUARD_ACTIVE,
           "1 while the guard refuses the self-test.");
    single(page, "evictd_webhook_active", controller->webhook_active,
           "1 while the Eviction webhook refuses the self-test.");
    single(page, "evictd_connection_resets_total", (double)controller->probe.resets,
           "Silent connections replaced.");
    single(page, "evictd_ledger_healthy", !controller->ledger.failing,
           "0 while the ledger can't be read or written.");
    single(page, "evictd_builtin_controller_detected", controller->feeds.built_in_seen,
           "1 once the built-in controller was seen to delete a pod.");
    single(page, "evictd_events_dropped_total", (double)controller->events.dropped,
           "Events given up.");
    single(page, "evictd_log_lines_dropped_total", (double)log_dropped(), "Log lines given up.");
    family(page, "evictd_build_info", "gauge", "The version.");
    SAMPLE(page, 1, "version", EVICTD_VERSION);
    family(page, "leader_election_master_status", "gauge", "1 on the leader.");
    SAMPLE(page, controller->leading, "name", LEASE_NAME);
    family(page, "rest_client_requests_total", "counter", "Requests to the API server.");
    for (size_t i = 0; i < controller->client->count_count; i++) {
        const struct request_count *each = &controller->client->counts[i];
        char code[24] = "<error>";
        if (each->status)
            snprintf(code, sizeof code, "%ld", each->status);
        SAMPLE(page, each->count, "code", code, "host", controller->client->endpoint.host, "method",
               each->method);
    }
}

static void write_process(struct page *page, wall_t started)
{
    single(page, "process_cpu_seconds_total", (double)clock() / CLOCKS_PER_SEC, "CPU time used.");
    single(page, "process_start_time_seconds", (double)started.ms / 1000,
           "Start time, since 1970.");
    AUTO_BUFFER statm = {0};
    struct error ignored;
    if (buffer_read_file(&statm, "/proc/self/statm", 4096, &ignored)) {
        char *rest;
        double size = strtod(buffer_text(&statm), &rest), resident = strtod(rest, NULL);
        single(page, "process_virtual_memory_bytes", size * getpagesize(), "Virtual memory.");
        single(page, "process_resident_memory_bytes", resident * getpagesize(), "Resident memory.");
    }
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        single(page, "process_max_fds", (double)limit.rlim_cur, "The limit on open files.");
    DIR *fds = opendir("/proc/self/fd");
    if (!fds)
        return;
    int open_fds = -3; // ".", ".." and the folder itself
    while (readdir(fds))
        open_fds++;
    closedir(fds);
    single(page, "process_open_fds", open_fds, "Open files.");
}

void metrics_write(const struct controller *controller, struct buffer *out)
{
    struct page page = {out};
    mono_t now = mono_now();
    write_decisions(&page, &controller->reporter.counters);
    write_draining(&page, &controller->reporter.counters, &controller->policy->current->policy);
    write_census(&page, controller->engine, now);
    write_policy(&page, controller->policy);
    write_watches(&page, controller, now);
    write_health(&page, controller);
    write_process(&page, controller->started);
}
