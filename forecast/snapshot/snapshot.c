#include "forecast/snapshot/snapshot.h"

#include "k8s/decode.h"

static void add_ledger(struct snapshot *snapshot, const json_t *object)
{
    if (!streq(json_text_at(object, "metadata.name"), LEDGER_NAME) ||
        !json_object_size(json_at(object, "data")))
        return;
    snapshot->ledger_count++;
    if (decode_version(object) >= decode_version(snapshot->ledger))
        replace_json(&snapshot->ledger, json_deep_copy(object));
}

static char *key_of(const char *namespace, const char *name)
{
    return xasprintf("%s/%s", namespace, name);
}

static bool add_object(struct snapshot *snapshot, enum object_kind kind, const json_t *object)
{
    const char *name = json_text_at(object, "metadata.name");
    AUTO_FREE char *key =
        key_of(kinds[kind].namespaced ? json_text_at(object, "metadata.namespace") : "", name);
    if (!snapshot->objects[kind])
        snapshot->objects[kind] = json_object();
    return *name && json_object_set_new(snapshot->objects[kind], key, json_deep_copy(object)) == 0;
}

int release_of(const char *version)
{
    version += *version == 'v';
    return strncmp(version, "1.", 2) == 0 && strspn(version + 2, "0123456789") <= 4
               ? (int)MAX(strtol(version + 2, NULL, 10), 0)
               : 0;
}

static void add_class_resources(struct snapshot *snapshot, const json_t *pod)
{
    size_t i;
    const json_t *each,
        *mappings = json_at(pod, "status.extendedResourceClaimStatus.requestMappings");
    json_array_foreach(mappings, i, each) {
        // Only an extended resource has a domain in its name.
        if (strchr(json_text_at(each, "resourceName"), '/'))
            amounts_slot(&snapshot->class_resources, json_text_at(each, "resourceName"));
    }
}

bool snapshot_add(struct snapshot *snapshot, enum object_kind kind, const json_t *object)
{
    void *decoded = NULL;
    snapshot->has[kind] = true;
    switch (kind) {
    case KIND_NODE:
        snapshot->release = MAX(snapshot->release,
                                release_of(json_text_at(object, "status.nodeInfo.kubeletVersion")));
        if ((decoded = decode_placed_node(object)))
            *APPEND(snapshot->nodes, snapshot->node_count) = decoded;
        return decoded;
    case KIND_POD:
        add_class_resources(snapshot, object);
        if ((decoded = decode_placed_pod(object)))
            *APPEND(snapshot->pods, snapshot->pod_count) = decoded;
        return decoded;
    case KIND_BUDGET:
        if ((decoded = decode_budget(object)))
            *APPEND(snapshot->budgets, snapshot->budget_count) = decoded;
        return decoded;
    case KIND_LEDGER:
        add_ledger(snapshot, object);
        return true;
    default:
        return add_object(snapshot, kind, object);
    }
}

bool snapshot_replace(struct snapshot *snapshot, enum object_kind kind, size_t place,
                      const json_t *object)
{
    size_t ledger_count = snapshot->ledger_count;
    if (!snapshot_add(snapshot, kind, object))
        return false;
    if (kind == KIND_NODE) {
        node_free(snapshot->nodes[place]);
        snapshot->nodes[place] = snapshot->nodes[--snapshot->node_count];
    } else if (kind == KIND_POD) {
        pod_free(snapshot->pods[place]);
        snapshot->pods[place] = snapshot->pods[--snapshot->pod_count];
    } else if (kind == KIND_BUDGET) {
        budget_free(snapshot->budgets[place]);
        snapshot->budgets[place] = snapshot->budgets[--snapshot->budget_count];
    } else if (ledger_count) {
        snapshot->ledger_count = ledger_count;
    }
    return true;
}

size_t snapshot_count(const struct snapshot *snapshot, enum object_kind kind)
{
    return kind == KIND_NODE     ? snapshot->node_count
           : kind == KIND_POD    ? snapshot->pod_count
           : kind == KIND_BUDGET ? snapshot->budget_count
           : kind == KIND_LEDGER ? snapshot->ledger_count
                                 : json_object_size(snapshot->objects[kind]);
}

const json_t *snapshot_object(const struct snapshot *snapshot, enum object_kind kind,
                              const char *namespace, const char *name)
{
    AUTO_FREE char *key = key_of(namespace, name);
    return json_object_get(snapshot->objects[kind], key);
}

const json_t *snapshot_owner(const struct snapshot *snapshot, const struct pod *pod)
{
    enum object_kind kind = kind_of_owner(pod->workload);
    return kind == KIND_COUNT ? NULL
                              : snapshot_object(snapshot, kind, pod->namespace, pod->owner_name);
}

bool snapshot_leaves_to_device_class(const struct snapshot *snapshot, const struct node *node,
                                     const char *resource)
{
    return amounts_have(&snapshot->class_resources, resource) &&
           !(node->allocatable && amounts_get(node->allocatable, resource) > 0);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct node *const *)a)->name, (*(struct node *const *)b)->name);
}

void snapshot_sort_nodes(struct snapshot *snapshot)
{
    if (snapshot->node_count)
        qsort(snapshot->nodes, snapshot->node_count, sizeof *snapshot->nodes, by_name);
}

struct node **snapshot_find_node(const struct snapshot *snapshot, const char *name)
{
    const struct node *key = &(struct node){.name = name};
    return snapshot->node_count
               ? bsearch(&key, snapshot->nodes, snapshot->node_count, sizeof key, by_name)
               : NULL;
}

void snapshot_free(struct snapshot *snapshot)
{
    while (snapshot->node_count)
        node_free(snapshot->nodes[--snapshot->node_count]);
    while (snapshot->pod_count)
        pod_free(snapshot->pods[--snapshot->pod_count]);
    while (snapshot->budget_count)
        budget_free(snapshot->budgets[--snapshot->budget_count]);
    free(snapshot->nodes);
    free(snapshot->pods);
    free(snapshot->budgets);
    json_decref(snapshot->ledger);
    json_decref(snapshot->patch_obstacles);
    amounts_free(&snapshot->class_resources);
    for (size_t i = 0; i < KIND_COUNT; i++)
        json_decref(snapshot->objects[i]);
    *snapshot = (struct snapshot){0};
}
