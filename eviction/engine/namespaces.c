#include "eviction/engine/namespaces.h"

#include "base/intern.h"
#include "eviction/timing.h"

struct followed_namespace *namespace_find(const struct engine *engine, const char *name)
{
    struct followed_namespace *namespace;
    HASH_FIND_STR(engine->namespaces, name, namespace);
    return namespace;
}

bool engine_follows_namespace(const struct engine *engine, const char *name)
{
    return namespace_find(engine, name);
}

struct followed_namespace *namespace_acquire(struct engine *engine, const char *name)
{
    struct followed_namespace *namespace = namespace_find(engine, name);
    if (!namespace) {
        namespace = xcalloc(1, sizeof *namespace);
        *namespace = (struct followed_namespace){
            intern(name), .room_expected_until = LONG_AGO, .over_quota_at = LONG_AGO,
            .services_listed_at = LONG_AGO, .budgets_listed_at = LONG_AGO};
        HASH_ADD_STR(engine->namespaces, name, namespace);
    }
    namespace->workloads++;
    return namespace;
}

static void forget_ready_pods(struct cached_budget *budget)
{
    while (budget->ready_count)
        intern_release(budget->ready_uids[--budget->ready_count]);
    free(budget->ready_uids);
    budget->ready_uids = NULL;
}

static void forget_budgets(struct followed_namespace *namespace)
{
    for (size_t i = 0; i < namespace->budget_count; i++) {
        forget_ready_pods(&namespace->budgets[i]);
        budget_free(namespace->budgets[i].budget);
    }
    free(namespace->budgets);
}

void namespace_release(struct engine *engine, struct followed_namespace *namespace)
{
    if (--namespace->workloads)
        return;
    HASH_DEL(engine->namespaces, namespace);
    intern_release(namespace->name);
    service_list_free(&namespace->services);
    forget_budgets(namespace);
    free(namespace);
}

// The API server refuses the Eviction of a pod that has several.
struct cached_budget *budget_of(const struct followed_namespace *namespace, const struct pod *pod)
{
    for (size_t i = 0; namespace && i < namespace->budget_count; i++) {
        const struct budget *budget = namespace->budgets[i].budget;
        if (budget->selects && selector_matches(&budget->selector, &pod->labels, NULL))
            return &namespace->budgets[i];
    }
    return NULL;
}

void namespace_note_pod(const struct engine *engine, const struct pod *pod, bool deleted)
{
    struct cached_budget *budget = deleted || !pod_is_healthy(pod)
                                       ? budget_of(namespace_find(engine, pod->namespace), pod)
                                       : NULL;
    for (size_t i = 0; budget && i < budget->ready_count; i++) {
        if (budget->ready_uids[i] != pod->uid)
            continue;
        intern_release(pod->uid);
        budget->ready_uids[i] = budget->ready_uids[--budget->ready_count];
    }
}

bool next_namespace_read(const struct followed_workload *followed, struct action *action)
{
    const struct followed_namespace *namespace = followed->namespace;
    mono_t budgets_since = followed->recounted_at - BUDGETS_SHARED_FOR;
    if (followed->deciding_since == NEVER)
        return false;
    // The workload may have been counted before it wanted them, as in a pause.
    if (followed->wants_services &&
        (namespace->services_listed_at == LONG_AGO ||
         (followed->recounts &&
          namespace->services_listed_at < followed->recounted_at - SERVICES_SHARED_FOR))) {
        action->kind = ACTION_LIST_SERVICES;
        return true;
    }
    if (!(followed->recounts & NEEDS_BUDGETS))
        return false;
    if (namespace->budgets_listed_at < budgets_since) {
        action->kind = ACTION_LIST_BUDGETS;
        return true;
    }
    for (const struct cached_pod *each = followed->workload->pods; each; each = each->next) {
        bool is_next = each->node && each->due->step.action == POD_SET_UNREADY;
        const struct cached_budget *budget = is_next ? budget_of(namespace, each->pod) : NULL;
        if (budget && budget->listed_at < budgets_since) {
            action->kind = ACTION_LIST_BUDGET_PODS;
            action->name = budget->budget->name;
            action->selector = &budget->budget->selector;
            return true;
        }
    }
    return false;
}

void namespace_take_services(struct followed_workload *followed, struct service_list list)
{
    struct followed_namespace *namespace = followed->namespace;
    service_list_free(&namespace->services);
    namespace->services = list;
    namespace->services_listed_at = MAX(namespace->services_listed_at, followed->requested_at);
}

static struct cached_budget *find_budget(const struct followed_namespace *namespace,
                                         const char *name)
{
    for (size_t i = 0; i < namespace->budget_count; i++) {
        if (namespace->budgets[i].budget->name == name)
            return &namespace->budgets[i];
    }
    return NULL;
}

void namespace_take_budgets(struct followed_workload *followed, struct budget_list list, bool ok)
{
    struct followed_namespace *namespace = followed->namespace;
    namespace->budgets_listed_at = MAX(namespace->budgets_listed_at, followed->requested_at);
    namespace->budgets_known = ok;
    if (!ok)
        return;
    struct cached_budget *budgets = xcalloc(list.count, sizeof *budgets);
    for (size_t i = 0; i < list.count; i++) {
        struct cached_budget *old = find_budget(namespace, list.items[i]->name);
        budgets[i] =
            old ? *old : (struct cached_budget){.listed_at = LONG_AGO, .spent_until = LONG_AGO};
        budgets[i].budget = list.items[i];
        if (old)
            *old = (struct cached_budget){old->budget};
    }
    forget_budgets(namespace);
    namespace->budgets = budgets;
    namespace->budget_count = list.count;
    free(list.items);
}

void namespace_take_budget_pods(struct followed_workload *followed, struct pod_list list)
{
    struct cached_budget *budget = find_budget(followed->namespace, followed->request_name);
    if (budget) {
        forget_ready_pods(budget);
        budget->listed_at = MAX(budget->listed_at, followed->requested_at);
        budget->pods_known = list.version;
    }
    for (size_t i = 0; i < list.count; i++) {
        // A selector that is too long for a URL lists the whole namespace.
        if (budget && pod_is_healthy(list.pods[i]) &&
            selector_matches(&budget->budget->selector, &list.pods[i]->labels, NULL))
            *APPEND(budget->ready_uids, budget->ready_count) = intern(list.pods[i]->uid);
        pod_free(list.pods[i]);
    }
}
