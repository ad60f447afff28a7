#include "forecast/scheduler/tallies.h"

#include "k8s/fields.h"

enum sort { SORT_MATCHING, SORT_HOLDING, SORT_OWNED, SORT_CLAIMING, SORT_LISTENING };

struct tally_list {
    struct tally **items;
    size_t count;
};

// A tally of terms is filed under a label that its pods must have, so that a pod is matched against
// few. NULL stands for any namespace, or for a selector that needs no label.
struct filing {
    const char *namespace, *key, *value;
};

static struct tally *tally_at(struct tallies *tallies, const void *key, size_t length)
{
    void **slot = table_slot(&tallies->by_key, key, length);
    if (!*slot)
        *slot = xcalloc(1, sizeof(struct tally));
    return *slot;
}

static struct tally *tally_of(struct tallies *tallies, enum sort sort, const void *one,
                              const void *other, int64_t number)
{
    uint64_t key[] = {sort, (uintptr_t)one, (uintptr_t)other, (uint64_t)number};
    return tally_at(tallies, key, sizeof key);
}

struct tally *tallies_owned_by(struct tallies *tallies, const char *owner_uid)
{
    return tally_of(tallies, SORT_OWNED, owner_uid, NULL, 0);
}

struct tally *tallies_claiming(struct tallies *tallies, const char *namespace, const char *claim)
{
    return tally_of(tallies, SORT_CLAIMING, namespace, claim, 0);
}

struct tally *tallies_listening(struct tallies *tallies, struct host_port port)
{
    return tally_of(tallies, SORT_LISTENING, port.protocol, port.address, port.number);
}

// Of the selector's In requirements, the one under which the fewest are filed. May be NULL.
static const struct requirement *rarest(const struct tallies *tallies, const char *namespace,
                                        const struct selector *selector)
{
    const struct requirement *best = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < selector->count; i++) {
        const struct requirement *each = &selector->items[i];
        size_t filed = 0;
        for (size_t j = 0; j < each->count; j++) {
            struct filing filing = {namespace, each->key, each->values[j]};
            const struct tally_list *list = table_get(&tallies->by_label, &filing, sizeof filing);
            filed += list ? list->count : 0;
        }
        if (each->op == OP_IN && filed < fewest) {
            best = each;
            fewest = filed;
        }
    }
    return best;
}

static void file_in(struct tallies *tallies, struct tally *tally, const char *namespace)
{
    const struct requirement *label = rarest(tallies, namespace, &tally->terms->selector);
    for (size_t i = 0; i < (label ? label->count : 1); i++) {
        struct filing filing = {namespace, label ? label->key : NULL,
                                label ? label->values[i] : NULL};
        void **slot = table_slot(&tallies->by_label, &filing, sizeof filing);
        struct tally_list *list = *slot = *slot ? *slot : xcalloc(1, sizeof *list);
        *APPEND(list->items, list->count) = tally;
    }
}

struct tally *tallies_matching(struct tallies *tallies, const struct pod_term *terms, size_t count)
{
    AUTO_BUFFER key = {0};
    uint64_t sort = SORT_MATCHING;
    FINGERPRINT(&key, sort);
    for (size_t i = 0; i < count; i++)
        pod_term_fingerprint(&terms[i], &key);
    struct tally *tally = tally_at(tallies, key.data, key.length);
    if (tally->terms)
        return tally;
    tally->terms = terms;
    tally->term_count = count;
    if (terms->selects_namespaces)
        file_in(tallies, tally, NULL);
    for (size_t i = 0; i < terms->namespace_count && !terms->selects_namespaces; i++)
        file_in(tallies, tally, terms->namespaces[i]);
    return tally;
}

// The pods that have an affinity term like this one.
static struct tally *holders_of(struct tallies *tallies, const struct pod_term *term)
{
    struct tally *selected = tallies_matching(tallies, term, 1);
    uint64_t key[] = {SORT_HOLDING, (uintptr_t)selected, (uintptr_t)term->topology_key, term->kind,
                      (uint64_t)term->weight};
    struct tally *holders = table_get(&tallies->by_key, key, sizeof key);
    if (!holders) {
        holders = tally_at(tallies, key, sizeof key);
        *APPEND(selected->held, selected->held_count) = (struct held_term){term, holders};
    }
    return holders;
}

// Every namespace has its name as a label, so that much is known of one that was not readable.
static const struct labels *labels_of_namespace(struct tallies *tallies, const char *name)
{
    void **slot = table_slot(&tallies->namespace_labels, &name, sizeof name);
    if (*slot)
        return *slot;
    const json_t *object = snapshot_object(tallies->snapshot, KIND_NAMESPACE, "", name);
    struct labels *labels = *slot = xcalloc(1, sizeof *labels);
    AUTO_JSON metadata = json_pack("{s{ss}}", "labels", NAMESPACE_NAME_LABEL, name);
    json_object_update_missing(json_at(metadata, "labels"), json_at(object, "metadata.labels"));
    *labels = field_labels(metadata, "labels", &(bool){true});
    return labels;
}

static bool term_matches(struct tallies *tallies, const struct pod_term *term,
                         const char *namespace, const struct labels *labels)
{
    if (!term->selects || !selector_matches(&term->selector, labels, NULL))
        return false;
    for (size_t i = 0; i < term->namespace_count; i++) {
        if (term->namespaces[i] == namespace)
            return true;
    }
    return term->selects_namespaces &&
           selector_matches(&term->namespace_selector, labels_of_namespace(tallies, namespace),
                            NULL);
}

static void join(struct tally_list *list, struct tally *tally)
{
    *APPEND(list->items, list->count) = tally;
}

static void join_filed(struct tallies *tallies, struct tally_list *joined, struct filing filing,
                       const char *namespace, const struct labels *labels)
{
    const struct tally_list *filed = table_get(&tallies->by_label, &filing, sizeof filing);
    for (size_t i = 0; filed && i < filed->count; i++) {
        struct tally *tally = filed->items[i];
        bool matches = tally->last_asked != tallies->asked;
        tally->last_asked = tallies->asked;
        for (size_t j = 0; matches && j < tally->term_count; j++)
            matches = term_matches(tallies, &tally->terms[j], namespace, labels);
        if (matches)
            join(joined, tally);
    }
}

static void join_once(struct tallies *tallies, struct tally_list *joined, struct tally *tally)
{
    if (tally->last_asked != tallies->asked)
        join(joined, tally);
    tally->last_asked = tallies->asked;
}

static const struct membership *share_membership(struct tallies *tallies, struct tally_list *list)
{
    size_t size = list->count * sizeof *list->items;
    const void *bytes = list->count ? (const void *)list->items : "";
    void **slot = table_slot(&tallies->memberships, bytes, size);
    if (!*slot) {
        struct membership *membership = *slot = xcalloc(1, sizeof *membership + size);
        membership->count = list->count;
        memcpy(membership->tallies, bytes, size);
        for (size_t i = 0; i < list->count; i++) {
            const struct budget *budget = list->items[i]->budget;
            if (budget && (!membership->budgeted || budget->allowed < membership->allowed)) {
                membership->budgeted = list->items[i];
                membership->allowed = budget->allowed;
            }
        }
    }
    free(list->items);
    return *slot;
}

const struct membership *tallies_of_pod(struct tallies *tallies, const struct pod *pod)
{
    const struct labels *labels = &pod->labels;
    const struct placement *placement = pod->placement;
    struct tally_list joined = {0};
    tallies->asked++;
    for (size_t i = 0; i <= labels->count; i++) {
        struct label label = i < labels->count ? labels->items[i] : (struct label){0};
        const char *scopes[] = {pod->namespace, NULL};
        for (size_t j = 0; j < COUNT(scopes); j++)
            join_filed(tallies, &joined, (struct filing){scopes[j], label.key, label.value},
                       pod->namespace, labels);
    }
    for (size_t i = 0; i < placement->term_count; i++) {
        if (placement->terms[i].kind < TERM_SPREAD)
            join_once(tallies, &joined, holders_of(tallies, &placement->terms[i]));
    }
    for (size_t i = 0; i < placement->port_count; i++) {
        struct host_port port = placement->ports[i];
        join_once(tallies, &joined, tallies_listening(tallies, port));
        port.address = NULL;
        join_once(tallies, &joined, tallies_listening(tallies, port));
    }
    for (const char **claim = pod->claims; claim && *claim; claim++)
        join_once(tallies, &joined, tallies_claiming(tallies, pod->namespace, *claim));
    // An owner selects by labels, which a detached pod keeps.
    if (*pod->owner_uid && labels->count)
        join(&joined, tallies_owned_by(tallies, pod->owner_uid));
    return share_membership(tallies, &joined);
}

size_t affinity_term_count(const struct placement *placement)
{
    size_t count = 0;
    while (count < placement->term_count && placement->terms[count].kind == TERM_AFFINITY)
        count++;
    return count;
}

void tallies_start(struct tallies *tallies, const struct snapshot *snapshot)
{
    *tallies = (struct tallies){snapshot};
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct placement *placement = snapshot->pods[i]->placement;
        for (size_t j = 0; j < placement->term_count; j++)
            tallies_matching(tallies, &placement->terms[j], 1);
        if (affinity_term_count(placement) > 1)
            tallies_matching(tallies, placement->terms, affinity_term_count(placement));
    }
    tallies->budget_terms = xcalloc(snapshot->budget_count, sizeof *tallies->budget_terms);
    for (size_t i = 0; i < snapshot->budget_count; i++) {
        struct budget *budget = snapshot->budgets[i];
        // Preemption takes an empty selector to match no pod.
        tallies->budget_terms[i] = (struct pod_term){.selects = budget->selector.count > 0,
                                                     .selector = budget->selector,
                                                     .namespaces = &budget->namespace,
                                                     .namespace_count = 1};
        struct tally *tally = tallies_matching(tallies, &tallies->budget_terms[i], 1);
        if (!tally->budget || budget->allowed < tally->budget->allowed)
            tally->budget = budget;
    }
}

static void list_free(void *list)
{
    free(((struct tally_list *)list)->items);
    free(list);
}

static void namespace_labels_free(void *labels)
{
    labels_free(labels);
    free(labels);
}

void tallies_free(struct tallies *tallies)
{
    table_free(&tallies->by_key, tally_free);
    table_free(&tallies->by_label, list_free);
    table_free(&tallies->memberships, free);
    table_free(&tallies->namespace_labels, namespace_labels_free);
    free(tallies->budget_terms);
}
