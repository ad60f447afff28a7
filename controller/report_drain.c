#include "controller/report_drain.h"

#include "base/log.h"
#include "model/kinds.h"

#include <stdio.h>

static void add_event(struct reporter *reporter, const struct event_target *target,
                      const char *reason, bool warning, const char *message)
{
    if (!reporter->policy->current->policy.dry_run)
        events_add(reporter->events, target, reason, warning, false, message);
}

void report_node(void *reporter, const struct node_notice *notice)
{
    static const struct {
        const char *message, *reason, *detail;
    } texts[] = {
        [DRAIN_NONE] = {"node untainted", "NodeUntainted", "no taint on it evicts any more"},
        [DRAIN_UNDER_WAY] = {"node draining", "NodeDraining", "its pods have begun to leave"},
        [DRAIN_DONE] = {"node empty", "NodeEmpty", "every pod that had a deadline has gone"}};
    AUTO_FREE char *taint = taint_format(notice->taint);
    const char *detail = texts[notice->drain].detail;
    LOG(LEVEL_INFO, texts[notice->drain].message, "node", notice->node->name, "taint", taint,
        "detail", detail);
    AUTO_FREE char *message = xasprintf("%s (taint %s)", detail, taint);
    add_event(reporter,
              &(struct event_target){"v1", "Node", NULL, notice->node->name, notice->node->uid},
              texts[notice->drain].reason, false, message);
}

static const char *explain(const struct recovery_notice *notice)
{
    switch (notice->reason) {
    case UNRECOVERED_UNSCHEDULABLE:
        return "its replacement can't be scheduled";
    case UNRECOVERED_STARTING:
        return "its replacement is not Ready";
    case UNRECOVERED_OLD_POD_TERMINATING:
        return notice->from_failed_node
                   ? "its replacement waits for it to end, which its node can't confirm; fence the "
                     "machine, then set the taint node.kubernetes.io/out-of-service on the node"
                   : "its replacement waits for it to end";
    default:
        return "no replacement has been created";
    }
}

void report_recovery(void *context, const struct recovery_notice *notice)
{
    struct reporter *reporter = context;
    const char *workload = workload_names[notice->workload];
    AUTO_FREE char *pod = xasprintf("%s/%s", notice->namespace, notice->pod);
    AUTO_FREE char *owner = xasprintf("%s/%s", workload, notice->owner_name);
    AUTO_FREE char *replacement =
        notice->replacement ? xasprintf("%s/%s", notice->namespace, notice->replacement) : NULL;
    bool kept = notice->reason == UNRECOVERED_OLD_POD_TERMINATING && notice->finalizers;
    const char *more = kept ? notice->finalizers : is_set(notice->message) ? notice->message : "";
    AUTO_FREE char *detail = notice->recovered ? NULL
                                               : xasprintf("%s%s%s", explain(notice),
                                                           kept    ? "; it has the finalizer "
                                                           : *more ? ": "
                                                                   : "",
                                                           more);
    char seconds[32];
    snprintf(seconds, sizeof seconds, "%.3f", span_seconds(notice->after));
    LOG(notice->recovered ? LEVEL_INFO : LEVEL_WARN,
        notice->recovered ? "recovered" : "unrecovered", "pod", pod, "replacement", replacement,
        "node", is_set(notice->node) ? notice->node : NULL, "from", notice->from_node, "seconds",
        seconds, "owner", owner, "workload", workload, "fate", fate_names[FATE_RESCHEDULES],
        "reason", notice->recovered ? NULL : unrecovered_names[notice->reason], "detail", detail);
    if (notice->recovered) {
        histogram_observe(&reporter->counters.recovery[notice->workload], recovery_bounds,
                          notice->after);
        return;
    }
    AUTO_FREE char *message =
        xasprintf("Pod %s left %s %s ago: %s", notice->pod, notice->from_node,
                  span_format(notice->after - notice->after % SECOND).text, detail);
    add_event(reporter,
              &(struct event_target){workload_kinds[notice->workload].api_version, workload,
                                     notice->namespace, notice->owner_name, notice->owner_uid},
              "ReplacementNotReady", true, message);
}

void report_workload_down(void *context, const struct downtime_notice *notice)
{
    struct reporter *reporter = context;
    const char *workload = workload_names[notice->workload];
    AUTO_FREE char *owner = xasprintf("%s/%s", workload, notice->owner_name);
    AUTO_FREE char *seconds = xasprintf("%.3f", span_seconds(notice->lasted));
    LOG(notice->ended ? LEVEL_INFO : LEVEL_WARN, notice->ended ? "workload up" : "workload down",
        "namespace", notice->namespace, "owner", owner, "workload", workload, "node_state",
        notice->node_failed ? "failed" : "healthy", "seconds", seconds, "detail",
        notice->ended ? "it has an available pod again" : "it has no available pod");
    if (notice->ended) {
        histogram_observe(&reporter->counters.downtime[notice->workload][notice->node_failed],
                          recovery_bounds, notice->lasted);
        return;
    }
    AUTO_FREE char *message = xasprintf("No pod has been available for %s: the last one %s",
                                        span_format(notice->lasted - notice->lasted % SECOND).text,
                                        notice->node_failed ? "was on a node that has failed"
                                                            : "has left its node, or is not Ready");
    add_event(reporter,
              &(struct event_target){workload_kinds[notice->workload].api_version, workload,
                                     notice->namespace, notice->owner_name, notice->owner_uid},
              "WorkloadDown", true, message);
}
