#include "forecast/gather.h"

#include "forecast/snapshot/fetch.h"

bool gather_nodes(struct survey *survey, const struct query *query, struct error *error)
{
    struct snapshot *snapshot = survey->snapshot;
    enum read_result result = snapshot_list(snapshot, query->client, KIND_NODE, NULL, error);
    if (result == READ_FORBIDDEN && query->subject)
        forecast_note(&survey->forecast,
                      "You may not list nodes, so their taints and room are unknown. The chart's "
                      "reader role allows it.");
    else if (result != READ_OK)
        return false;
    return snapshot_fetch_ledger(snapshot, query->client, query->controller_namespace, error);
}

// In the whole cluster or, where that is forbidden, in the namespace that was asked for.
static enum read_result list(struct survey *survey, const struct query *query,
                             enum object_kind kind, bool *narrowed, struct error *error)
{
    const char *namespace = survey->subject.namespace;
    enum read_result result = snapshot_list(survey->snapshot, query->client, kind, NULL, error);
    *narrowed = result == READ_FORBIDDEN && namespace && kinds[kind].namespaced;
    return *narrowed ? snapshot_list(survey->snapshot, query->client, kind, namespace, error)
                     : result;
}

// Room on a node depends on all its pods, and a workload's Ready pods may be anywhere.
bool gather_pods(struct survey *survey, const struct query *query, struct error *error)
{
    bool narrowed;
    if (list(survey, query, KIND_POD, &narrowed, error) != READ_OK)
        return false;
    if (narrowed && survey->snapshot->has[KIND_NODE])
        forecast_note(&survey->forecast,
                      "You may list only the pods of namespace %s, so nodes may have less room "
                      "than this counts on.",
                      survey->subject.namespace);
    return true;
}

static bool needs(const struct pod *pod, enum object_kind kind)
{
    switch (kind) {
    case KIND_NODE:
    case KIND_POD:
    case KIND_LEDGER:
        return false;
    case KIND_CLAIM:
    case KIND_VOLUME:
        return pod->claims;
    case KIND_DEPLOYMENT:
    case KIND_REPLICA_SET:
    case KIND_STATEFUL_SET:
    case KIND_DAEMON_SET:
    case KIND_JOB:
        return kind_of_owner(pod->workload) == kind;
    default:
        return true;
    }
}

bool gather_related(struct survey *survey, const struct query *query, const struct policy *policy,
                    struct error *error)
{
    const struct snapshot *snapshot = survey->snapshot;
    bool needed[KIND_COUNT] = {0}, narrowed;
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        struct node **node = snapshot_find_node(snapshot, snapshot->pods[i]->node);
        if (!node ||
            (!survey->chosen[node - snapshot->nodes] && !policy_drains_node(policy, *node)))
            continue;
        for (enum object_kind kind = 0; kind < KIND_COUNT; kind++)
            needed[kind] |= needs(snapshot->pods[i], kind);
    }
    for (enum object_kind kind = 0; kind < KIND_COUNT; kind++) {
        enum read_result result =
            needed[kind] ? list(survey, query, kind, &narrowed, error) : READ_OK;
        if (result == READ_FAILED)
            return false;
        // The other kinds get a note from whatever misses them.
        if (result != READ_OK && kind == KIND_BUDGET)
            forecast_note(&survey->forecast, "Budgets are left out: %s", error->text);
    }
    snapshot_fetch_release(survey->snapshot, query->client);
    survey->forecast.guard = guard_status_fetch(query->client, snapshot->controller_namespace);
    // It has less than a minute left.
    if (survey->leaderless && survey->forecast.guard == GUARD_STATUS_ACTIVE)
        survey->forecast.guard = GUARD_STATUS_INACTIVE;
    return true;
}
