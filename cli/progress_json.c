#include "cli/progress_json.h"

#include "cli/progress_phrases.h"
#include "drain/round.h"

static json_t *node_json(const struct drained_node *node)
{
    static const char *const states[] = {[NODE_UNTAINTED] = "untainted",
                                         [NODE_DRAINING] = "draining",
                                         [NODE_LIFTED] = "undrained",
                                         [NODE_DELETED] = "deleted"};
    json_t *volumes = json_array(), *value;
    const char *name;
    json_object_foreach(node->volumes, name, value)
        json_array_append_new(volumes, json_string(name));
    bool empty = node->stage == NODE_DRAINING && !node->left;
    return json_pack("{ss ss sI sI so}", "name", node->name, "state",
                     empty ? "empty" : states[node->stage], "podsGone", (json_int_t)node->gone,
                     "podsLeft", (json_int_t)node->left, "attachedVolumes", volumes);
}

static json_t *workload_json(const struct drained_workload *workload, mono_t now)
{
    AUTO_FREE char *detail = describe_workload_progress(workload, now);
    return json_pack("{ss ss ss ss sI sI sf ss? sb so}", "namespace", workload->key.namespace,
                     "name", workload->key.name, "workload", workload_names[workload->key.workload],
                     "state", stage_word(workload), "ready", (json_int_t)workload->tally.serving,
                     "wanted", (json_int_t)workload->wanted, "downtimeSeconds",
                     span_seconds(workload_downtime(workload, now)), "notWaitedFor",
                     excuse_word(workload), "failed", workload->job_failure != NULL, "detail",
                     json_safe_string(detail, 1000));
}

void summarize_progress(json_t *summary, const struct progress *progress)
{
    const struct forecast *forecast = &progress->forecast;
    for (const struct drained_workload *each = progress->workloads; each; each = each->hh.next)
        json_array_append_new(json_at(summary, "workloads"),
                              workload_json(each, forecast->now.mono));
    if (progress->returning)
        return;
    for (size_t i = 0; i < progress->node_count; i++)
        json_array_append_new(json_at(summary, "nodes"), node_json(&progress->nodes[i]));
    for (const struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        const struct pod *pod = row->input.pod;
        AUTO_FREE char *detail = describe_state(row, forecast->now.mono);
        if (round_pod_leaves(progress, pod) || round_pod_stays(progress, pod))
            json_array_append_new(json_at(summary, "pods"),
                                  json_pack("{ss ss ss ss so}", "namespace", pod->namespace, "name",
                                            pod->name, "node", pod->node, "state",
                                            row_state_names[row->state], "detail",
                                            json_safe_string(detail, 1000)));
    }
}
