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
        [DRAIN_DONE] = {"node empty", "NodeEmpty", "every pod that had a deadline has gone"},
        [DRAIN_OUTLASTED] = {"node still out of service", "NodeStillOutOfService",
                             "it is Ready, but takes no pods while it has this taint; `evictd "
                             "undrain` takes off one that `evictd drain` has set, and `kubectl "
                             "taint` any other"}};
    bool warning = notice->drain == DRAIN_OUTLASTED;
    AUTO_FREE char *taint = taint_format(notice->taint);
    const char *detail = texts[notice->drain].detail;
    struct history *history = &((struct reporter *)reporter)->history;
    if (notice->drain == DRAIN_UNDER_WAY && taint_kind(notice->taint) == TAINT_OTHER)
        history_note_drain(history, notice->node->name, notice->taint, notice->node->tainted_by,
                           mono_now());
    else if (notice->drain == DRAIN_DONE)
        history_note_empty_node(history, notice->node->name);
    LOG(warning ? LEVEL_WARN : LEVEL_INFO, texts[notice->drain].message, "node", notice->node->name,
        "taint", taint, "detail", detail);
    AUTO_FREE char *message = xasprintf("%s (taint %s)", detail, taint);
    add_event(reporter,
              &(struct event_target){"v1", "Node", NULL, notice->node->name, notice->node->uid},
              texts[notice->drain].reason, warning, message);
}

void report_suspect(struct reporter *reporter, const struct node *node, bool suspect)
{
    const char *detail = suspect ? "its Lease has fallen silent, so it has the taint evictd/suspect"
                                 : "the taint evictd/suspect is off again";
    LOG(suspect ? LEVEL_WARN : LEVEL_INFO, suspect ? "node suspect" : "node no longer suspect",
        "node", node->name, "detail", detail);
    add_event(reporter, &(struct event_target){"v1", "Node", NULL, node->name, node->uid},
              suspect ? "NodeSuspect" : "NodeNoLongerSuspect", suspect, detail);
}

char *explain_stuck(const char *node, bool pins_volume)
{
    return xasprintf("it is stuck: %s, which the dead node can't confirm; once the machine is off, "
                     "run `evictd drain %s --powered-off`",
                     pins_volume ? "its ReadWriteOnce volume stays attached until it has ended"
                                 : "its replacement waits for it to end",
                     node);
}

const char *explain_unrecovered(enum unrecovered reason)
{
    switch (reason) {
    case UNRECOVERED_UNSCHEDULABLE:
        return "its replacement can't be scheduled";
    case UNRECOVERED_STARTING:
        return "its replacement is not Ready";
    case UNRECOVERED_OLD_POD_TERMINATING:
        return "its replacement waits for it to end";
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
    AUTO_FREE char *stuck =
        notice->reason == UNRECOVERED_OLD_POD_TERMINATING && notice->from_failed_node
            ? explain_stuck(notice->from_node, notice->pins_volume)
            : NULL;
    const char *more = kept                                ? notice->finalizers
                       : is_set(notice->message) && !stuck ? notice->message
                                                           : "";
    AUTO_FREE char *detail =
        notice->recovered ? NULL
                          : xasprintf("%s%s%s", stuck ? stuck : explain_unrecovered(notice->reason),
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

// The caller frees.
static char *explain_downtime(const struct downtime_notice *notice)
{
    const struct pod *pod = notice->last;
    if (!pod || !(notice->stuck || notice->tolerates_for_ever))
        return xstrdup(notice->node_failed ? "the last one was on a node that has failed"
                                           : "the last one has left its node, or is not Ready");
    AUTO_FREE char *stuck = explain_stuck(pod->node, notice->workload == WORKLOAD_DEPLOYMENT);
    AUTO_FREE char *for_ever = xasprintf(
        "tolerates that for ever, so nothing replaces it; once the machine is off, delete the pod "
        "and run `evictd drain %s --powered-off`",
        pod->node);
    return xasprintf("the last one, %s, is on a node that has failed, and %s", pod->name,
                     notice->stuck ? stuck : for_ever);
}

void report_workload_down(void *context, const struct downtime_notice *notice)
{
    struct reporter *reporter = context;
    const char *workload = workload_names[notice->workload];
    AUTO_FREE char *owner = xasprintf("%s/%s", workload, notice->owner_name);
    AUTO_FREE char *seconds = xasprintf("%.3f", span_seconds(notice->lasted));
    AUTO_FREE char *why = explain_downtime(notice);
    AUTO_FREE char *detail = xasprintf("it has no available pod: %s", why);
    history_note_outage(&reporter->history, notice, owner, why);
    LOG(notice->ended ? LEVEL_INFO : LEVEL_WARN, notice->ended ? "workload up" : "workload down",
        "namespace", notice->namespace, "owner", owner, "workload", workload, "node_state",
        notice->node_failed ? "failed" : "healthy", "seconds", seconds, "detail",
        notice->ended ? "it has an available pod again" : detail);
    if (notice->ended) {
        histogram_observe(&reporter->counters.downtime[notice->workload][notice->node_failed],
                          recovery_bounds, notice->lasted);
        return;
    }
    AUTO_FREE char *message =
        xasprintf("No pod has been available for %s: %s",
                  span_format(notice->lasted - notice->lasted % SECOND).text, why);
    // The API version of an unknown kind of owner is not kept, so its pod gets the Event.
    const char *api_version = workload_kinds[notice->workload].api_version;
    const struct pod *pod = notice->last;
    if (api_version)
        add_event(reporter,
                  &(struct event_target){api_version, workload, notice->namespace,
                                         notice->owner_name, notice->owner_uid},
                  "WorkloadDown", true, message);
    else if (pod)
        add_event(reporter,
                  &(struct event_target){"v1", "Pod", pod->namespace, pod->name, pod->uid},
                  "WorkloadDown", true, message);
}
