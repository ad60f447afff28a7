#include "forecast/scheduler/node_index.h"

#include "eviction/rules/match.h"
#include "eviction/rules/policy.h"

struct tainted_nodes {
    struct taint taint;
    struct node_set *nodes;
};

static struct topology *topology_new(size_t node_count)
{
    struct topology *topology = xcalloc(1, sizeof *topology);
    topology->labelled = set_new(node_count);
    topology->domain_of = xcalloc(node_count, sizeof *topology->domain_of);
    topology->occupied = xcalloc(node_count, sizeof *topology->occupied);
    return topology;
}

static void topology_add(struct topology *topology, size_t node, const char *value)
{
    void **slot = table_slot(&topology->by_value, value, strlen(value));
    struct domain *domain = *slot;
    if (!domain) {
        domain = *slot = xcalloc(1, sizeof *domain);
        domain->first = node;
        *APPEND(topology->domains, topology->domain_count) = domain;
    } else {
        if (!domain->nodes)
            domain->nodes = set_new(topology->labelled->word_count * 64);
        set_add(domain->nodes, domain->first);
        set_add(domain->nodes, node);
    }
    topology->domain_of[node] = domain;
    set_add(topology->labelled, node);
}

static void topology_free(void *value)
{
    struct topology *topology = value;
    for (size_t i = 0; i < topology->domain_count; i++)
        free(topology->domains[i]->nodes);
    table_free(&topology->by_value, free);
    free(topology->labelled);
    free(topology->domain_of);
    free(topology->domains);
    free(topology->occupied);
    free(topology);
}

struct topology *node_index_topology(struct node_index *index, const char *key)
{
    const struct snapshot *snapshot = index->snapshot;
    void **slot = table_slot(&index->topologies, key, strlen(key));
    if (*slot)
        return *slot;
    *slot = topology_new(snapshot->node_count);
    for (size_t i = 0; i < snapshot->node_count; i++) {
        const char *value = labels_get(&snapshot->nodes[i]->labels, key);
        if (value)
            topology_add(*slot, i, value);
    }
    return *slot;
}

void set_add_domain(struct node_set *set, const struct domain *domain)
{
    if (domain->nodes)
        set_add_all(set, domain->nodes);
    else
        set_add(set, domain->first);
}

void set_remove_domain(struct node_set *set, const struct domain *domain)
{
    if (domain->nodes)
        set_remove_all(set, domain->nodes);
    else
        set_remove(set, domain->first);
}

size_t topology_count_domains(const struct topology *topology, const struct node_set *set,
                              size_t most)
{
    AUTO_FREE struct node_set *rest = set_copy(set);
    set_keep(rest, topology->labelled);
    size_t count = 0;
    for (size_t node = 0; count < most && (node = set_next(rest, node)) != NO_NODE; count++)
        set_remove_domain(rest, topology->domain_of[node]);
    return count;
}

static void apply(struct node_index *index, struct requirement requirement, struct node_set *set)
{
    const struct topology *topology =
        requirement.on_name ? index->by_name : node_index_topology(index, requirement.key);
    AUTO_FREE struct node_set *named = set_new(index->snapshot->node_count);
    if (requirement.op == OP_EXISTS || requirement.op == OP_DOES_NOT_EXIST) {
        set_add_all(named, topology->labelled);
    } else if (requirement.op == OP_LT || requirement.op == OP_GT) {
        for (size_t i = 0; i < topology->domain_count; i++) {
            const struct node *node = index->snapshot->nodes[topology->domains[i]->first];
            if (selector_matches(&(struct selector){&requirement, 1}, &node->labels, node->name))
                set_add_domain(named, topology->domains[i]);
        }
    } else if (requirement.op != OP_UNKNOWN) {
        for (size_t i = 0; i < requirement.count; i++) {
            const char *value = requirement.values[i];
            const struct domain *domain = table_get(&topology->by_value, value, strlen(value));
            if (domain)
                set_add_domain(named, domain);
        }
    }
    if (requirement.op == OP_NOT_IN || requirement.op == OP_DOES_NOT_EXIST)
        set_remove_all(set, named);
    else
        set_keep(set, named);
}

struct node_set *node_index_select(struct node_index *index, const struct selector *selector)
{
    struct node_set *set = set_copy(index->all);
    for (size_t i = 0; i < selector->count; i++)
        apply(index, selector->items[i], set);
    return set;
}

struct node_set *node_index_select_any(struct node_index *index, const struct node_terms *terms)
{
    struct node_set *set =
        terms->count ? set_new(index->snapshot->node_count) : set_copy(index->all);
    for (size_t i = 0; i < terms->count; i++) {
        AUTO_FREE struct node_set *matching = node_index_select(index, &terms->items[i].selector);
        if (terms->items[i].selector.count)
            set_add_all(set, matching);
    }
    return set;
}

static void add_taint(struct node_index *index, struct table *known, struct taint taint,
                      size_t node)
{
    uintptr_t key[] = {(uintptr_t)taint.key, (uintptr_t)taint.value, taint.effect};
    void **slot = table_slot(known, key, sizeof key);
    struct tainted_nodes *tainted = *slot;
    if (!tainted) {
        tainted = *slot = xcalloc(1, sizeof *tainted);
        *tainted = (struct tainted_nodes){taint, set_new(index->snapshot->node_count)};
        *APPEND(index->taints, index->taint_count) = tainted;
    }
    set_add(tainted->nodes, node);
}

static struct admission *admission_new(const struct node_index *index, const struct pod *pod)
{
    static const struct taint cordon = {"node.kubernetes.io/unschedulable", "", EFFECT_NO_SCHEDULE};
    size_t node_count = index->snapshot->node_count, keys = 0;
    struct admission *admission = xcalloc(1, sizeof *admission);
    admission->cordoned =
        toleration_find(pod, &cordon) ? set_new(node_count) : set_copy(index->cordoned);
    admission->tainted = set_new(node_count);
    admission->reluctant = set_new(node_count);
    for (size_t i = 0; i < index->taint_count; i++) {
        const struct taint *taint = &index->taints[i]->taint;
        if (toleration_find(pod, taint))
            continue;
        if (taint->effect == EFFECT_PREFER_NO_SCHEDULE)
            set_add_all(admission->reluctant, index->taints[i]->nodes);
        if (taint->effect != EFFECT_NO_SCHEDULE && taint->effect != EFFECT_NO_EXECUTE)
            continue;
        set_add_all(admission->tainted, index->taints[i]->nodes);
        if (!streq(taint->key, admission->taint_key) && !streq(taint->key, cordon.key))
            admission->taint_key = keys++ ? NULL : taint->key;
    }
    return admission;
}

static void admission_free(void *value)
{
    struct admission *admission = value;
    free(admission->cordoned);
    free(admission->tainted);
    free(admission->reluctant);
    free(admission);
}

const struct admission *node_index_admission(struct node_index *index, const struct pod *pod)
{
    AUTO_BUFFER key = {0};
    for (size_t i = 0; i < pod->toleration_count; i++) {
        const struct toleration *each = &pod->tolerations[i];
        uintptr_t parts[] = {(uintptr_t)each->key, (uintptr_t)each->value, each->op, each->effect};
        FINGERPRINT(&key, parts);
    }
    void **slot = table_slot(&index->admissions, buffer_text(&key), key.length);
    if (!*slot)
        *slot = admission_new(index, pod);
    return *slot;
}

void node_index_start(struct node_index *index, const struct snapshot *snapshot)
{
    size_t count = snapshot->node_count;
    *index = (struct node_index){snapshot, set_new(count), set_new(count), topology_new(count),
                                 topology_new(count)};
    struct table known = {0};
    for (size_t i = 0; i < count; i++) {
        const struct node *node = snapshot->nodes[i];
        set_add(index->all, i);
        if (node->cordoned)
            set_add(index->cordoned, i);
        topology_add(index->by_name, i, node->name);
        topology_add(index->whole, i, "");
        for (size_t j = 0; j < node->taint_count; j++) {
            struct taint taint = node->taints[j];
            enum taint_kind kind = taint_kind(&taint);
            add_taint(index, &known, taint, i);
            // The node lifecycle controller gives a dead node both effects.
            taint.effect = EFFECT_NO_SCHEDULE;
            if (kind == TAINT_NOT_READY || kind == TAINT_UNREACHABLE)
                add_taint(index, &known, taint, i);
        }
    }
    table_free(&known, NULL);
}

void node_index_free(struct node_index *index)
{
    for (size_t i = 0; i < index->taint_count; i++) {
        free(index->taints[i]->nodes);
        free(index->taints[i]);
    }
    free(index->taints);
    table_free(&index->topologies, topology_free);
    table_free(&index->admissions, admission_free);
    topology_free(index->by_name);
    topology_free(index->whole);
    free(index->all);
    free(index->cordoned);
}
