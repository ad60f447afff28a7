#include "cli/progress_phrases.h"

char *name_workload(const struct drained_workload *workload)
{
    return xasprintf("%s/%s", workload->key.namespace, workload->key.name);
}

bool workload_is_moving(const struct drained_workload *workload)
{
    const struct pod_tally *tally = &workload->tally;
    return tally->next && tally->next->state == ROW_REPLACEMENT && tally->status.new_pods.worst &&
           !tally->status.new_pods.worst->unschedulable;
}

const char *excuse_word(const struct drained_workload *workload)
{
    return workload->stage != WORKLOAD_DONE || !workload->excused ? NULL
           : workload->accepted_pending                           ? "pending"
                                                                  : "unready";
}

const char *stage_word(const struct drained_workload *workload)
{
    switch (excuse_word(workload) ? WORKLOAD_STARTING : workload->stage) {
    case WORKLOAD_WAITING:
        return workload->tally.next && workload->tally.next->state == ROW_UNREADY ? "unready"
               : workload_is_moving(workload)                                     ? "moving"
                                                                                  : "waiting";
    case WORKLOAD_STOPPING:
        return "stopping";
    case WORKLOAD_STARTING:
        return workload->tally.status.new_pods.worst && *workload->tally.status.new_pods.worst->node
                   ? "starting"
                   : "pending";
    default:
        if (!workload_is_replaced(workload) || !workload->wanted || !workload_ready(workload))
            return "gone";
        return workload->tally.status.new_pods.newest ? "moved" : "ready";
    }
}

char *describe_attached_volumes(const struct drained_node *node)
{
    size_t count = json_object_size(node->volumes);
    const char *first = json_object_iter_key(json_object_iter(node->volumes));
    return count > 1 ? xasprintf("volume %s and %zu more are still attached", first, count - 1)
           : count   ? xasprintf("volume %s is still attached", first)
                     : NULL;
}

char *describe_node_progress(const struct drained_node *node)
{
    struct buffer out = {0};
    size_t all = node->gone + node->left + node->stranded;
    AUTO_FREE char *volumes = describe_attached_volumes(node);
    if (node->stage != NODE_DRAINING)
        buffer_puts(&out, node->stage == NODE_DELETED  ? "deleted; "
                          : node->stage == NODE_LIFTED ? "its taint was lifted; "
                                                       : "no taint evicts; ");
    if (all)
        buffer_printf(&out, "%zu of %zu pod%s gone", node->gone, all, plural(all));
    else
        buffer_puts(&out, "no pod has to leave");
    if (node->staying)
        buffer_printf(&out, ", %zu stay%s", node->staying, node->staying == 1 ? "s" : "");
    if (node->stranded)
        buffer_printf(&out, ", %zu terminating on the dead node", node->stranded);
    if (volumes)
        buffer_printf(&out, "; %s", volumes);
    if (node->stage == NODE_DELETED && node->left)
        buffer_puts(&out, "; Kubernetes removes its pods in about a minute");
    return buffer_take(&out);
}

static char *describe_end(const struct drained_workload *workload)
{
    const struct pod_tally *tally = &workload->tally;
    if (workload->key.workload == WORKLOAD_NONE)
        return xstrdup("nothing recreates it");
    if (workload->key.workload == WORKLOAD_DAEMON_SET)
        return xstrdup("its DaemonSet's pod stays gone");
    if (workload->job_failure)
        return xasprintf("the Job has failed%s%.300s", *workload->job_failure ? ": " : "",
                         workload->job_failure);
    if (!workload->wanted)
        return xstrdup(workload->why_unwanted);
    if (workload->key.workload == WORKLOAD_OTHER && workload_ready(workload) < workload->wanted)
        return xasprintf("its %s has made no replacement", workload->key.owner_kind);
    return tally->status.new_pods.newest
               ? xasprintf("Ready on %s", tally->status.new_pods.newest->node)
               : xstrdup("Ready");
}

char *describe_replacements(const struct drained_workload *workload)
{
    const struct pod_tally *tally = &workload->tally;
    const struct member *pod = tally->status.new_pods.worst;
    if (workload->stage == WORKLOAD_DONE && !workload->excused)
        return describe_end(workload);
    if (!workload_is_replaced(workload))
        return xstrdup("");
    int64_t count = tally->status.new_pods.starting + tally->status.new_pods.unscheduled;
    if (pod && pod->unschedulable)
        return xasprintf("a new pod is unschedulable: %s", pod->trouble);
    if (pod && pod->trouble)
        return xasprintf("a new pod is in %s on %s", pod->trouble, pod->node);
    if (pod && count > 1)
        return xasprintf("%lld new pods are starting", (long long)count);
    if (pod && pod->ready)
        return xasprintf("a new pod is Ready on %s, and waits out minReadySeconds", pod->node);
    if (pod)
        return *pod->node ? xasprintf("a new pod is starting on %s", pod->node)
                          : xstrdup("a new pod waits for the scheduler");
    if (workload->failure)
        return xasprintf("no new pod can be created: %s", workload->failure);
    if (workload->stage >= WORKLOAD_STARTING)
        return xstrdup(tally->status.new_pods.missing ? "no new pod has been created"
                                                      : "fewer pods are Ready than before");
    return tally->status.new_pods.newest
               ? xasprintf("a new pod is Ready on %s", tally->status.new_pods.newest->node)
               : xstrdup("");
}

char *describe_workload_progress(const struct drained_workload *workload, mono_t now)
{
    const struct pod_tally *tally = &workload->tally;
    struct buffer out = {0};
    AUTO_FREE char *replacements = describe_replacements(workload);
    if (workload_is_moving(workload)) {
        buffer_printf(&out, "%s%s", replacements,
                      tally->next->input.pod->ready ? "; the old one serves meanwhile" : "");
        return buffer_take(&out);
    }
    if (tally->next) {
        AUTO_FREE char *state = describe_state(tally->next, now);
        if (tally->next->state == ROW_REPLACEMENT && tally->status.new_pods.newest &&
            workload_ready(workload) >= workload->wanted)
            return xasprintf("%s; the old one goes next", replacements);
        if ((tally->next->state == ROW_REPLACEMENT || tally->next->state == ROW_FLOOR) &&
            (tally->status.new_pods.worst || workload->failure))
            return xasprintf("%s; the old pod %s", replacements, state);
        buffer_puts(&out, state);
    } else if (tally->ending && workload->stage != WORKLOAD_DONE) {
        AUTO_FREE char *state = describe_state(tally->ending, now);
        size_t count = tally->terminating + tally->stranded;
        if (count > 1)
            buffer_printf(&out, "%zu old pods are left; one %s", count, state);
        else
            buffer_printf(&out, "the old pod %s", state);
    }
    buffer_printf(&out, "%s%s", out.length && *replacements ? "; " : "", replacements);
    if (workload->source == SOURCE_GUESS && workload->stage != WORKLOAD_DONE)
        buffer_puts(&out, " (it may have lost a pod before this command began)");
    return buffer_take(&out);
}

struct time_text describe_span(span_t span)
{
    struct time_text out;
    if (span >= 10 * SECOND)
        return countdown(span / SECOND * SECOND, 0);
    snprintf(out.text, sizeof out.text, "%.1fs", span_seconds(span));
    return out;
}
