// The true state as evictd gets to see it: JSON objects, and the policy file.
#include "tests/sim/cluster/cluster.h"

#include <inttypes.h>
#include <time.h>

static const char *const taint_names[TAINTS] = {"plain",
                                                "valued",
                                                "node.kubernetes.io/not-ready",
                                                "node.kubernetes.io/unreachable",
                                                "node.kubernetes.io/out-of-service",
                                                "drain"};
const char *const namespace_names[NAMESPACES] = {"evictd", "shop", "batch"};
const char *const tool_annotations[MARKS] = {NULL, "karpenter.sh/do-not-disrupt",
                                             "cluster-autoscaler.kubernetes.io/daemonset-pod"};

const char *taint_name(int taint)
{
    if (taint == DRAIN && cluster.mark)
        return cluster.mark == KARPENTER ? "karpenter.sh/disrupted"
                                         : "ToBeDeletedByClusterAutoscaler";
    return taint == DRAIN && cluster.own_drain ? "evictd/drain" : taint_names[taint];
}

static void add_time(struct buffer *out, const char *key, mono_t at)
{
    char text[32];
    time_t seconds = EPOCH_MS / 1000 + at / SECOND;
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&seconds, &(struct tm){0}));
    buffer_printf(out, "\"%s\":\"%s\"", key, text);
}

static void add_taint_fields(struct buffer *out, int taint)
{
    buffer_printf(out, "\"key\":\"%s\",%s\"effect\":\"%s\"", taint_name(taint),
                  taint == VALUED ? "\"value\":\"x\"," : "",
                  taint == DRAIN ? "NoSchedule" : "NoExecute");
}

const char *render_node(const struct true_node *node)
{
    if (node->json)
        return node->json;
    struct buffer out = {0};
    buffer_printf(&out,
                  "{\"metadata\":{\"name\":\"node-%d\",\"uid\":\"node-%d-%d\","
                  "\"resourceVersion\":\"%" PRIu64 "\",",
                  node->index, node->index, node->generation, node->version);
    buffer_printf(&out, "\"labels\":{\"karpenter.sh/capacity-type\":\"%s\"},",
                  cluster.spot ? "spot" : "on-demand");
    add_time(&out, "creationTimestamp", node->created);
    buffer_puts(&out, ",\"managedFields\":[{");
    add_time(&out, "time", node->taints_written);
    buffer_puts(&out, ",\"fieldsV1\":{\"f:spec\":{\"f:taints\":{}}}}]},\"spec\":{\"taints\":[");
    const char *opening = "{";
    if (has_early_taint(node)) {
        buffer_printf(&out, "{\"key\":\"%s\",\"effect\":\"NoSchedule\",", taint_names[UNREACHABLE]);
        add_time(&out, "timeAdded", node->ready_since);
        buffer_puts(&out, "}");
        opening = ",{";
    }
    for (int taint = 0; taint < TAINTS; taint++) {
        const struct true_taint *state = &node->taints[taint];
        if (!state->on)
            continue;
        buffer_puts(&out, opening);
        opening = ",{";
        add_taint_fields(&out, taint);
        if (state->dated) {
            buffer_puts(&out, ",");
            add_time(&out, "timeAdded", state->since - state->backdated);
        }
        buffer_puts(&out, "}");
    }
    buffer_printf(&out, "]},\"status\":{\"conditions\":[{\"type\":\"Ready\",\"status\":\"%s\",",
                  !node->unready               ? "True"
                  : node->taints[NOT_READY].on ? "False"
                                               : "Unknown");
    add_time(&out, "lastTransitionTime", node->ready_since);
    buffer_puts(&out, "}]}}");
    return node_history[node - node_history].json = buffer_take(&out);
}

static void add_owner(struct buffer *out, const struct true_pod *pod)
{
    static const char *const kinds[OWNERS] = {NULL, "Job", "DaemonSet", "StatefulSet",
                                              "ReplicaSet"};
    if (pod->detached)
        buffer_printf(out,
                      ",\"ownerReferences\":[{\"apiVersion\":\"apps/v1\",\"kind\":\"Deployment\","
                      "\"name\":\"web\",\"uid\":\"web-%d\",\"controller\":true}]",
                      cluster.web.sets[pod->replica_set].generation);
    if (pod->owner == NO_OWNER || pod->detached)
        return;
    int number = pod->owner == JOB ? pod->uid : pod->replica_set;
    buffer_printf(out,
                  ",\"ownerReferences\":[{\"apiVersion\":\"%s/v1\",\"kind\":\"%s\","
                  "\"name\":\"web-%d\",\"uid\":\"owner-%d-%d-%d\",\"controller\":true}]",
                  pod->owner == JOB ? "batch" : "apps", kinds[pod->owner], number, pod->namespace,
                  pod->owner, number);
}

// Bare pods with the same labels would take turns like siblings, so each has one of its own.
static void add_labels(struct buffer *out, const struct true_pod *pod)
{
    buffer_printf(out, ",\"labels\":{\"pod\":\"%d\",\"wave\":\"w%d\"", pod->uid, pod->wave);
    buffer_printf(out, ",\"owner\":\"%d", pod->owner);
    if (pod->owner == JOB)
        buffer_printf(out, "-job-%d", pod->uid);
    buffer_puts(out, "\"");
    if (is_managed(pod))
        buffer_puts(out, ",\"app\":\"web\"");
    if (pod->owner == WEB)
        buffer_printf(out, ",\"pod-template-hash\":\"%d\"", pod->replica_set);
    if (pod->record)
        buffer_printf(out, ",\"pod-template-hash.evictd/detached\":\"owner-%d-%d-%d\"",
                      pod->namespace, pod->owner, pod->replica_set);
    buffer_puts(out, "}");
}

static void add_metadata(struct buffer *out, const struct true_pod *pod)
{
    buffer_printf(out,
                  "\"name\":\"pod-%d\",\"namespace\":\"%s\",\"uid\":\"uid-%d\","
                  "\"resourceVersion\":\"%" PRIu64 "\",\"annotations\":{\"%s\":\"\"",
                  pod->slot, namespace_names[pod->namespace], pod->uid, pod->version,
                  pod->mirror ? "kubernetes.io/config.mirror" : "other");
    if (pod->hold_until) {
        buffer_puts(out, ",");
        add_time(out, "evictd/hold-until", pod->hold_until);
    }
    if (pod->record)
        buffer_printf(out, ",\"evictd/detached\":%s", pod->record);
    if (pod->annotated)
        buffer_printf(out, ",\"%s\":\"true\",\"evictd/annotated\":\"%s\"",
                      tool_annotations[pod->annotated], tool_annotations[pod->annotated]);
    else if (cluster.teams_annotate && is_managed(pod))
        buffer_printf(out, ",\"%s\":\"false\"", tool_annotations[cluster.mark]);
    buffer_puts(out, "},");
    add_time(out, "creationTimestamp", pod->created);
    add_labels(out, pod);
    if (pod->terminating) {
        buffer_puts(out, ",");
        add_time(out, "deletionTimestamp", pod->deleted_at + pod->grace * SECOND);
    }
    add_owner(out, pod);
}

static void add_tolerations(struct buffer *out, const struct true_pod *pod)
{
    for (int i = 0; i < pod->toleration_count; i++) {
        buffer_puts(out, i ? ",{" : "{");
        if (pod->tolerations[i].taint == WILDCARD)
            buffer_puts(out, "\"operator\":\"Exists\",\"effect\":\"NoExecute\"");
        else
            add_taint_fields(out, pod->tolerations[i].taint);
        if (pod->tolerations[i].seconds != FOREVER)
            buffer_printf(out, ",\"tolerationSeconds\":%" PRId64, pod->tolerations[i].seconds);
        buffer_puts(out, "}");
    }
}

const char *render_pod(const struct true_pod *pod)
{
    if (pod->json)
        return pod->json;
    struct buffer out = {0};
    buffer_puts(&out, "{\"metadata\":{");
    add_metadata(&out, pod);
    buffer_puts(&out, "},\"spec\":{");
    if (!is_pending(pod))
        buffer_printf(&out, "\"nodeName\":\"node-%d\",", pod->node);
    buffer_printf(&out, "\"priority\":%d,\"terminationGracePeriodSeconds\":%d,\"tolerations\":[",
                  pod->priority, pod->grace);
    add_tolerations(&out, pod);
    if (is_managed(pod) && cluster.web.has_claim)
        buffer_puts(&out, "],\"volumes\":[{\"persistentVolumeClaim\":{\"claimName\":\"data\"}}");
    buffer_printf(&out,
                  "]},\"status\":{\"phase\":\"%s\",\"conditions\":[{\"type\":\"PodScheduled\","
                  "\"status\":\"%s\",\"message\":\"%s\",",
                  pod->finished ? "Succeeded" : "Running", is_pending(pod) ? "False" : "True",
                  pod->kept_out ? "1 node(s) didn't match pod anti-affinity rules" : "");
    add_time(&out, "lastTransitionTime", pod->arrived);
    if (pod->set_unready) {
        buffer_puts(&out,
                    "},{\"type\":\"Ready\",\"status\":\"False\",\"reason\":\"UnreadyByEvictd\",");
        add_time(&out, "lastTransitionTime", pod->unready_at);
    }
    buffer_printf(&out, "},{\"type\":\"%s\",\"status\":\"%s\",",
                  pod->set_unready ? "ContainersReady" : "Ready",
                  pod->ready && !pod->finished ? "True" : "False");
    add_time(&out, "lastTransitionTime", pod->ready_since);
    if (pod->disruption)
        buffer_printf(&out,
                      "},{\"type\":\"DisruptionTarget\",\"status\":\"True\",\"reason\":\"%s\"",
                      pod->disruption);
    buffer_puts(&out, "}]}}");
    return pod_history[pod - pod_history].json = buffer_take(&out);
}

static void add_seconds(struct buffer *out, const char *key, int seconds)
{
    if (seconds >= 0)
        buffer_printf(out, ", %s: %ds", key, seconds);
}

void render_policy(struct buffer *out, const struct true_policy *policy)
{
    buffer_printf(out,
                  "{paused: %s, dryRun: %s, maxEvictionsPerSecond: %d, maxNodesPerMinute: %d, "
                  "drainTaints: [%s], defaults: {action: evict",
                  policy->paused ? "true" : "false", policy->dry_run ? "true" : "false",
                  policy->per_second, policy->per_minute,
                  policy->drains && !cluster.own_drain ? taint_name(DRAIN) : "");
    add_seconds(out, "gracePeriod", policy->grace);
    add_seconds(out, "minToleration", policy->least);
    add_seconds(out, "maxToleration", policy->most);
    add_seconds(out, "lead", policy->lead);
    add_seconds(out, "terminationGracePeriod", policy->termination);
    add_seconds(out, "forceAfter", policy->force);
    add_seconds(out, "maxHold", policy->max_hold);
    add_seconds(out, "emptyWithin", policy->empty_within ? policy->empty_within : -1);
    add_seconds(out, "unreadyFor", policy->unready_for ? policy->unready_for : -1);
    add_seconds(out, "replaceFirst", policy->replace_first);
    add_seconds(out, "replaceAfter", policy->replace_after ? policy->replace_after : -1);
    if (policy->max_unavailable == AUTOMATIC)
        buffer_puts(out, ", maxUnavailable: auto");
    else if (policy->max_unavailable)
        buffer_printf(out, ", maxUnavailable: %d", policy->max_unavailable);
    buffer_puts(out, "}, rules: [");
    if (policy->has_rule) {
        buffer_printf(out, "{name: rule, action: %s", policy->rule_skips ? "skip" : "evict");
        if (policy->rule_taint != WILDCARD)
            buffer_printf(out, ", match: {taints: [%s]}", taint_name(policy->rule_taint));
        add_seconds(out, "gracePeriod", policy->rule_grace);
        add_seconds(out, "forceAfter", policy->rule_force);
        buffer_puts(out, "}, ");
    }
    for (int wave = 1; policy->waves && wave < WAVES; wave++)
        buffer_printf(out, "{name: w%d, match: {podLabels: {wave: w%d}}, wave: %d}, ", wave, wave,
                      wave);
    buffer_puts(out, "]}");
}
