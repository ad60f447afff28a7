#include "forecast/dropped.h"

#include "forecast/controllers.h"
#include "k8s/listing.h"

// Past this many nodes, one paged list of all pods is quicker than a list for each.
enum { LISTS_BY_NODE = 100 };

static bool has_no_execute_taint(const struct node *node)
{
    return !tolerates_all(&(struct pod){0}, node, EFFECT_NO_EXECUTE);
}

// The pods of at least the nodes that have such a taint.
static bool fetch_pods(struct snapshot *snapshot, struct client *client, struct error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->node_count; i++)
        count += has_no_execute_taint(snapshot->nodes[i]);
    if (count > LISTS_BY_NODE)
        return snapshot_list(snapshot, client, KIND_POD, NULL, error) == READ_OK;
    for (size_t i = 0; i < snapshot->node_count; i++) {
        const struct node *node = snapshot->nodes[i];
        AUTO_FREE char *path =
            has_no_execute_taint(node) ? listing_pods_path(NULL, node->name, 0) : NULL;
        if (path && snapshot_fetch(snapshot, client, KIND_POD, path, error) != READ_OK)
            return false;
    }
    return true;
}

// NEVER for a pod that should stay. That includes those which only the built-in controller would
// remove: finished and mirror pods, and a toleration so long that its arithmetic overflows.
static span_t wait_of(const struct pod *pod, const struct node *node)
{
    span_t wait = NEVER;
    if (pod->terminating || pod->mirror || pod->phase == PHASE_FINISHED)
        return NEVER;
    for (size_t i = 0; i < node->taint_count; i++)
        wait = MIN(wait, built_in_wait(pod, &node->taints[i]));
    return wait;
}

static int by_name(const void *one, const void *other)
{
    const struct pod *a = ((const struct dropped_pod *)one)->pod,
                     *b = ((const struct dropped_pod *)other)->pod;
    int order = strcmp(a->namespace, b->namespace);
    return order ? order : strcmp(a->name, b->name);
}

bool dropped_find(struct dropped *dropped, struct client *client, struct error *error)
{
    struct snapshot *snapshot = &dropped->snapshot;
    *dropped = (struct dropped){0};
    if (snapshot_list(snapshot, client, KIND_NODE, NULL, error) != READ_OK ||
        !fetch_pods(snapshot, client, error))
        return false;
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        struct node **node = snapshot_find_node(snapshot, pod->node);
        span_t wait = node ? wait_of(pod, *node) : NEVER;
        if (wait != NEVER)
            *APPEND(dropped->pods, dropped->count) = (struct dropped_pod){pod, wait};
    }
    if (dropped->count)
        qsort(dropped->pods, dropped->count, sizeof *dropped->pods, by_name);
    return true;
}

void dropped_free(struct dropped *dropped)
{
    free(dropped->pods);
    snapshot_free(&dropped->snapshot);
}
