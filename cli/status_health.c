#include "cli/status_health.h"

#include "cli/render.h"
#include "drain/answer.h"
#include "drain/leader.h"
#include "forecast/guard_status.h"
#include "k8s/url.h"

#define NAME_LABEL "app.kubernetes.io/name"
#define INSTANCE_LABEL "app.kubernetes.io/instance"

struct health {
    json_t *report;
    const json_t *status; // as the leader wrote it; NULL unless it is at work
    char *logs, *pods;    // commands
};

// `command` is shown only where the check has failed, and may be NULL.
PRINTF(5, 6)
static void add_check(const struct health *health, const char *name, bool ok, const char *command,
                      const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    json_array_append_new(json_at(health->report, "checks"),
                          json_pack("{ss sb so so?}", "name", name, "ok", ok, "text",
                                    json_safe_string(text, 2000), "command",
                                    command && !ok ? json_safe_string(command, 1000) : NULL));
    if (!ok)
        json_object_set_new(health->report, "healthy", json_false());
}

// The chart gives the ledger and the Deployment the same labels. NULL if there is none to find.
static json_t *find_replicas(struct client *client, const json_t *ledger)
{
    const json_t *labels = json_at(ledger, "metadata.labels");
    const char *name = json_string_value(json_object_get(labels, NAME_LABEL));
    const char *instance = json_string_value(json_object_get(labels, INSTANCE_LABEL));
    if (!name || !instance)
        return NULL;
    AUTO_FREE char *selector = xasprintf(NAME_LABEL "=%s," INSTANCE_LABEL "=%s", name, instance);
    AUTO_FREE char *query = url_escape(selector);
    AUTO_FREE char *scope = url_escape(json_text_at(ledger, "metadata.namespace"));
    AUTO_FREE char *path =
        xasprintf("/apis/apps/v1/namespaces/%s/deployments?labelSelector=%s", scope, query);
    AUTO_ANSWER list = exchange(client, path, NULL);
    const json_t *deployment = json_array_get(json_at(list.body, "items"), 0);
    return deployment
               ? json_pack("{sI sI}", "ready",
                           json_integer_value(json_at(deployment, "status.readyReplicas")),
                           "wanted", json_integer_value(json_at(deployment, "spec.replicas")))
               : NULL;
}

static void check_leader(const struct health *health, enum leader leader, const char *holder,
                         bool runs)
{
    // A Lease's holder is its host's name and a random suffix.
    const char *suffix = holder ? strrchr(holder, '_') : NULL;
    const char *version = json_text_at(health->status, "version");
    int length = suffix ? (int)(suffix - holder) : 300;
    if (leader == LEADER_LIVE && health->status)
        add_check(health, "leader", true, NULL, "%.*s, version %s", length, holder, version);
    else if (leader == LEADER_LIVE)
        add_check(health, "leader", false, health->logs,
                  "%.*s holds the Lease, but has put no status into the ledger. It has only just "
                  "taken over, is older than this command, or can't write the ledger.",
                  length, holder);
    else if (runs)
        add_check(health, "leader", true, NULL,
                  "version %s, without leader election, so no Lease shows that it still runs",
                  version);
    else
        add_check(health, "leader", false, leader == LEADER_UNKNOWN ? NULL : health->pods, "%s",
                  leader == LEADER_LAPSED
                      ? "none: no replica renews the Lease, so evictd removes no pod"
                  : leader == LEADER_NONE
                      ? "none: evictd is not installed, or no replica has ever started"
                      : "unknown, as the Lease can't be read; the chart's reader role allows that");
}

static void check_guard(const struct health *health, enum guard_status guard,
                        const struct installation *installation)
{
    bool dry_run = installation_is_dry_run(installation);
    if (guard == GUARD_STATUS_ACTIVE && !health->status)
        add_check(health, "guard", true, NULL, "ends within a minute, unless a leader renews it");
    else if (guard == GUARD_STATUS_ACTIVE)
        add_check(health, "guard", true, NULL, "active, so the built-in controller deletes no pod");
    else if (guard == GUARD_STATUS_INACTIVE)
        add_check(health, "guard", dry_run, health->logs,
                  "not active, so the built-in controller deletes pods as their tolerations end");
    else
        add_check(health, "guard", true, NULL, "%s",
                  guard == GUARD_STATUS_OFF
                      ? "not installed"
                      : "unknown, as the ServiceAccount evictd-guard can't be listed");
}

static void check_policy(const struct health *health, const struct installation *installation)
{
    const struct policy *policy = &installation->installed.policy;
    const char *error = json_text_at(health->status, "policyError");
    if (*error)
        add_check(health, "policy", false, "evictd check-config values.yaml",
                  "rejected, so the last good one stays, and a new replica can't start: %s", error);
    else if (installation->has_policy)
        add_check(health, "policy", true, NULL, "loaded, with %zu rule%s", policy->rule_count,
                  plural(policy->rule_count));
    else
        add_check(health, "policy", true, NULL, "loaded, but too new for this command to read");
}

static void check_removals(const struct health *health, const struct installation *installation)
{
    json_int_t failing = json_integer_value(json_at(health->status, "failingPods"));
    if (installation_is_dry_run(installation))
        add_check(health, "removals", false, NULL,
                  "none, as this is a dry run. Set policy.dryRun to false to end it.");
    else if (installation->installed.policy.paused)
        add_check(health, "removals", false, NULL,
                  "paused, while deadlines run on. Set policy.paused to false to go on.");
    else if (!json_is_true(json_at(health->status, "watching")))
        add_check(health, "removals", false, health->logs,
                  "none, as the leader can't list or watch nodes and pods");
    else if (failing)
        add_check(health, "removals", false, health->logs, "failing, for %lld pod%s", failing,
                  plural((size_t)failing));
    else
        add_check(health, "removals", true, NULL, "on");
}

static void check_webhook(const struct health *health, bool dry_run)
{
    const char *state = json_text_at(health->status, "webhook");
    if (streq(state, "inactive"))
        add_check(health, "webhook", dry_run, health->logs,
                  "not active, so other tools' Evictions are not held");
    else
        add_check(health, "webhook", true, NULL, "%s", state);
}

json_t *check_health(json_t *report, struct client *client, const char *namespace,
                     const json_t *ledger, const struct installation *installation)
{
    AUTO_FREE char *holder = NULL;
    enum leader leader = leader_find(client, namespace, &holder);
    AUTO_JSON replicas = find_replicas(client, ledger);
    json_int_t ready = json_integer_value(json_at(replicas, "ready"));
    AUTO_JSON status = ledger_read_json(ledger, "status");
    bool runs =
        status && (json_at(status, "leader")
                       ? leader == LEADER_LIVE && streq(json_text_at(status, "leader"), holder)
                       : leader != LEADER_LIVE && (ready || !replicas));
    const char *name =
        json_string_value(json_object_get(json_at(ledger, "metadata.labels"), NAME_LABEL));
    AUTO_FREE char *which = xasprintf("%s%s -l " NAME_LABEL "=%s", namespace ? "-n " : "-A",
                                      namespace ? namespace : "", name ? name : "evictd");
    AUTO_FREE char *logs = xasprintf("kubectl %s %s", namespace ? "logs" : "get pods", which);
    AUTO_FREE char *pods = xasprintf("kubectl get pods %s", which);
    struct health health = {report, runs ? status : NULL, logs, pods};
    enum guard_status guard = guard_status_fetch(client, namespace);
    json_object_update_new(report,
                           json_pack("{sb ss? so? sO? ss sO? sb sb sO? s[]}", "healthy", true,
                                     "namespace", namespace, "leader",
                                     leader == LEADER_LIVE ? json_safe_string(holder, 300) : NULL,
                                     "replicas", replicas, "guard", guard_status_names[guard],
                                     "webhook", json_at(health.status, "webhook"), "paused",
                                     installation->installed.policy.paused, "dryRun",
                                     installation_is_dry_run(installation), "policyError",
                                     json_at(health.status, "policyError"), "checks"));
    check_leader(&health, leader, holder, runs);
    if (replicas)
        add_check(&health, "replicas", ready, pods, "%lld of %lld Ready", ready,
                  json_integer_value(json_at(replicas, "wanted")));
    check_guard(&health, guard, installation);
    if (runs) {
        check_webhook(&health, installation_is_dry_run(installation));
        check_policy(&health, installation);
        check_removals(&health, installation);
    }
    return runs ? json_incref(status) : NULL;
}
