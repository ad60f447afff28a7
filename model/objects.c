#include "model/objects.h"

#include "base/intern.h"
#include "base/text.h"

const char *const effect_names[] = {"", "NoSchedule", "PreferNoSchedule", "NoExecute", NULL};
const char *const workload_names[] = {"Deployment", "ReplicaSet", "StatefulSet", "Job",
                                      "DaemonSet",  "Other",      "None",        NULL};

const struct taint suspect_taint = {"evictd/suspect", "", EFFECT_NO_SCHEDULE};

struct taint taint_copy(const struct taint *taint)
{
    return (struct taint){intern(taint->key), intern(taint->value), taint->effect, taint->added};
}

bool taint_same(const struct taint *a, const struct taint *b)
{
    return a->effect == b->effect && streq(a->key, b->key) && streq(a->value, b->value);
}

char *taint_format(const struct taint *taint)
{
    const char *effect = effect_names[taint->effect];
    return xasprintf("%s%s%s:%s", taint->key, *taint->value ? "=" : "", taint->value,
                     effect ? effect : "Unknown");
}

void taint_free(struct taint *taint)
{
    intern_release(taint->key);
    intern_release(taint->value);
    *taint = (struct taint){0};
}

const struct taint *node_find_taint(const struct node *node, const struct taint *taint)
{
    for (size_t i = 0; i < node->taint_count; i++) {
        if (taint_same(&node->taints[i], taint))
            return &node->taints[i];
    }
    return NULL;
}

bool pod_has_disruption_condition(const struct pod *pod)
{
    return !pod->terminating && pod->phase != PHASE_FINISHED &&
           (pod->disruption == DISRUPTION_EVICTION_API || pod->disruption == DISRUPTION_EVICTD);
}

struct pod *pod_share(struct pod *pod)
{
    pod->sharers++;
    return pod;
}

bool pod_is_detached(const struct pod *pod)
{
    return pod->detachment && pod->detachment->deployment_uid;
}

bool reason_is_failure(const char *waiting)
{
    return waiting &&
           (strstr(waiting, "BackOff") || strstr(waiting, "Err") || strstr(waiting, "Invalid"));
}

bool pod_is_healthy(const struct pod *pod)
{
    return pod->ready && !pod->set_unready && !pod->terminating;
}

bool service_selects(const struct service *service, const struct pod *pod)
{
    return service->namespace == pod->namespace && service->selector.count &&
           selector_matches(&service->selector, &pod->labels, NULL);
}

bool pod_awaits_give_back(const struct pod *pod)
{
    return pod->detachment && !pod->terminating;
}

char *pod_replica_set_name(const struct pod *pod)
{
    const char *removed = pod->detachment ? pod->detachment->removed_hash : NULL;
    const char *hash = removed ? removed : labels_get(&pod->labels, TEMPLATE_HASH_LABEL);
    return is_set(hash) ? xasprintf("%s-%s", pod->owner_name, hash) : NULL;
}

const struct recorded_workload *node_recorded_workload(const struct node *node,
                                                       const struct pod *pod)
{
    for (size_t i = 0; node->drain && i < node->drain->count; i++) {
        const struct recorded_workload *each = &node->drain->items[i];
        if (streq(each->name, pod->owner_name) && streq(each->namespace, pod->namespace) &&
            streq(each->workload, workload_names[pod->workload]))
            return each;
    }
    return NULL;
}

int64_t pod_ordinal(const char *name)
{
    const char *dash = strrchr(name, '-');
    int64_t ordinal;
    return dash && text_to_int(dash + 1, &ordinal) ? ordinal : -1;
}

char *pod_format_owner(const struct pod *pod)
{
    if (pod->workload == WORKLOAD_NONE)
        return NULL;
    return xasprintf("%s/%s", pod->workload == WORKLOAD_DEPLOYMENT ? "Deployment" : pod->owner_kind,
                     pod->owner_name);
}

void owner_free(struct owner *owner)
{
    if (!owner)
        return;
    intern_release(owner->uid);
    intern_release(owner->controller_uid);
    selector_free(&owner->selector);
    intern_release(owner->failure);
    free(owner);
}

void node_free(struct node *node)
{
    if (!node)
        return;
    intern_release(node->name);
    intern_release(node->uid);
    intern_release(node->tainted_by);
    labels_free(&node->labels);
    for (size_t i = 0; i < node->taint_count; i++)
        taint_free(&node->taints[i]);
    free(node->taints);
    if (node->allocatable)
        amounts_free(node->allocatable);
    free(node->allocatable);
    for (size_t i = 0; node->drain && i < node->drain->count; i++) {
        intern_release(node->drain->items[i].namespace);
        intern_release(node->drain->items[i].workload);
        intern_release(node->drain->items[i].name);
    }
    free(node->drain ? node->drain->items : NULL);
    free(node->drain);
    free(node);
}

void pod_free(struct pod *pod)
{
    if (!pod || pod->sharers--)
        return;
    const char *strings[] = {pod->namespace,     pod->name,       pod->uid,        pod->node,
                             pod->owner_uid,     pod->owner_name, pod->owner_kind, pod->hold_until,
                             pod->unschedulable, pod->waiting,    pod->finalizers};
    for (size_t i = 0; i < COUNT(strings); i++)
        intern_release(strings[i]);
    labels_free(&pod->labels);
    labels_free(&pod->annotations);
    for (const char **claim = pod->claims; claim && *claim; claim++)
        intern_release(*claim);
    free(pod->claims);
    if (pod->detachment) {
        intern_release(pod->detachment->deployment_uid);
        intern_release(pod->detachment->replica_set_uid);
        intern_release(pod->detachment->removed_hash);
    }
    free(pod->detachment);
    for (size_t i = 0; i < pod->toleration_count; i++) {
        intern_release(pod->tolerations[i].key);
        intern_release(pod->tolerations[i].value);
    }
    intern_release((const char *)pod->tolerations);
    placement_release(pod->placement);
    free(pod);
}

void budget_free(struct budget *budget)
{
    if (!budget)
        return;
    intern_release(budget->namespace);
    intern_release(budget->name);
    selector_free(&budget->selector);
    free(budget);
}

void service_free(struct service *service)
{
    if (!service)
        return;
    intern_release(service->namespace);
    selector_free(&service->selector);
    free(service);
}

void budget_list_free(struct budget_list *list)
{
    while (list->count)
        budget_free(list->items[--list->count]);
    free(list->items);
    list->items = NULL;
}

void service_list_free(struct service_list *list)
{
    while (list->count)
        service_free(list->items[--list->count]);
    free(list->items);
    list->items = NULL;
}
