#include "forecast/choosing.h"

#include "base/text.h"
#include "forecast/snapshot/fetch.h"

static bool no_such_node(const struct snapshot *snapshot, const char *name, struct error *error)
{
    AUTO_FREE const char **names = xcalloc(snapshot->node_count + 1, sizeof *names);
    for (size_t i = 0; i < snapshot->node_count; i++)
        names[i] = snapshot->nodes[i]->name;
    const char *nearest = text_nearest(name, names);
    if (nearest)
        return fail(error, "there is no node \"%s\"; did you mean %s?", name, nearest);
    return fail(error, "there is no node \"%s\"; see `kubectl get nodes`", name);
}

static bool choose_node(struct survey *survey, const char *name, struct error *error)
{
    struct node **node = snapshot_find_node(survey->snapshot, name);
    if (!node)
        return no_such_node(survey->snapshot, name, error);
    survey->chosen[node - survey->snapshot->nodes] = true;
    return true;
}

bool choose_nodes(struct survey *survey, const struct query *query, const struct policy *policy,
                  struct error *error)
{
    const struct snapshot *snapshot = survey->snapshot;
    survey->chosen = xcalloc(snapshot->node_count, sizeof *survey->chosen);
    for (size_t i = 0; i < query->node_name_count; i++) {
        const char *name = query->node_names[i];
        if (!choose_node(survey, name + (strncmp(name, "node/", 5) == 0 ? 5 : 0), error))
            return false;
    }
    // Unasked, a table of every pod in the cluster would bury the few that matter.
    bool only_tainted = !query->node_name_count && !query->selector_text && !query->edit_count &&
                        !query->untainted_too;
    for (size_t i = 0; i < snapshot->node_count; i++) {
        const struct node *node = snapshot->nodes[i];
        survey->chosen[i] = (survey->chosen[i] || !query->node_name_count) &&
                            selector_matches(&query->selector, &node->labels, NULL) &&
                            (!only_tainted || policy_drains_node(policy, node) ||
                             node_is_marked_failed(node) || node_is_suspect(node));
        survey->chosen_count += survey->chosen[i];
    }
    if (only_tainted)
        survey->forecast.heading = xasprintf(
            "%zu of %zu nodes have a taint that evicts.%s", survey->chosen_count,
            snapshot->node_count,
            survey->chosen_count ? ""
                                 : " To preview one: evictd plan NODE --taint KEY=VALUE:NoExecute");
    return survey->chosen_count || !query->selector_text ||
           fail(error, "no node matches -l %s; see `kubectl get nodes --show-labels`",
                query->selector_text);
}

// A pod that has gone is told of by its Events.
static bool look_for_events(struct survey *survey, const struct query *query, struct error *error)
{
    const struct subject *subject = &survey->subject;
    struct error unread = {""};
    if (query->client && !subject->kind)
        survey->events =
            fetch_pod_events(query->client, subject->namespace, subject->name, &unread);
    if (json_array_size(survey->events))
        return true;
    return fail(
        error, "there is no pod %s%s%s\"%s\" in %s%s%s; check its name and -n%s%.600s",
        subject->kind ? "of " : "", subject->kind ? subject->kind : "", subject->kind ? " " : "",
        subject->name, subject->namespace ? "namespace " : "the dump",
        subject->namespace ? subject->namespace : "",
        survey->events ? ", and no Event tells of one" : "", *unread.text ? "; " : "", unread.text);
}

// A node that can't be read stands there without taints.
static void add_unread_nodes(struct survey *survey, const struct query *query)
{
    struct snapshot *snapshot = survey->snapshot;
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        if (!subject_has(&survey->subject, pod) || snapshot_find_node(snapshot, pod->node))
            continue;
        AUTO_JSON node = json_pack("{s{ss}}", "metadata", "name", pod->node);
        snapshot_add(snapshot, KIND_NODE, node);
        snapshot_sort_nodes(snapshot);
    }
    if (!survey->subject.kind && snapshot->node_count)
        look_for_events(survey, query, &(struct error){0});
}

bool choose_nodes_of_subject(struct survey *survey, const struct query *query, struct error *error)
{
    const struct snapshot *snapshot = survey->snapshot;
    const struct subject *subject = &survey->subject;
    subject_parse(&survey->subject, query->subject, query->namespace, snapshot);
    if (query->client && !snapshot->has[KIND_NODE])
        add_unread_nodes(survey, query);
    survey->chosen = xcalloc(snapshot->node_count, sizeof *survey->chosen);
    const struct pod *found = NULL;
    size_t unbound = 0;
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        if (!subject_has(subject, pod))
            continue;
        if (found && !streq(found->namespace, pod->namespace))
            return fail(error, "several namespaces have a %s \"%s\"; choose one with -n",
                        subject->kind ? subject->kind : "pod", subject->name);
        found = pod;
        unbound += !*pod->node;
        if (*pod->node && !choose_node(survey, pod->node, error))
            return false;
    }
    if (!found)
        return look_for_events(survey, query, error);
    for (size_t i = 0; i < survey->snapshot->node_count; i++)
        survey->chosen_count += survey->chosen[i];
    if (unbound)
        forecast_note(&survey->forecast, "Pods that are on no node (%zu here) are left out.",
                      unbound);
    return survey->chosen_count ||
           fail(error,
                "pod \"%s\" is on no node, so no taint evicts it; `kubectl describe pod` says why",
                found->name);
}
