#include "model/placement.h"

#include "base/intern.h"
#include "base/table.h"

// One table for the process, as with interned strings.
static struct table shared;

// Interned strings are equal if their addresses are.
static void selector_fingerprint(const struct selector *selector, struct buffer *out)
{
    FINGERPRINT(out, selector->count);
    for (size_t i = 0; i < selector->count; i++) {
        const struct requirement *each = &selector->items[i];
        FINGERPRINT(out, each->key);
        FINGERPRINT(out, each->op);
        FINGERPRINT(out, each->on_name);
        FINGERPRINT(out, each->count);
        for (size_t j = 0; j < each->count; j++)
            FINGERPRINT(out, each->values[j]);
    }
}

static void node_terms_fingerprint(const struct node_terms *terms, struct buffer *out)
{
    FINGERPRINT(out, terms->count);
    for (size_t i = 0; i < terms->count; i++) {
        selector_fingerprint(&terms->items[i].selector, out);
        FINGERPRINT(out, terms->items[i].weight);
    }
}

void pod_term_fingerprint(const struct pod_term *term, struct buffer *out)
{
    FINGERPRINT(out, term->selects);
    FINGERPRINT(out, term->selects_namespaces);
    selector_fingerprint(&term->selector, out);
    selector_fingerprint(&term->namespace_selector, out);
    FINGERPRINT(out, term->namespace_count);
    for (size_t i = 0; i < term->namespace_count; i++)
        FINGERPRINT(out, term->namespaces[i]);
}

static void placement_fingerprint(const struct placement *placement, struct buffer *out)
{
    selector_fingerprint(&placement->node_selector, out);
    node_terms_fingerprint(&placement->required_nodes, out);
    node_terms_fingerprint(&placement->preferred_nodes, out);
    FINGERPRINT(out, placement->term_count);
    for (size_t i = 0; i < placement->term_count; i++) {
        const struct pod_term *term = &placement->terms[i];
        int64_t numbers[] = {term->max_skew, term->min_domains, term->weight};
        unsigned char choices[] = {term->kind, term->honors_affinity, term->honors_taints};
        pod_term_fingerprint(term, out);
        FINGERPRINT(out, term->topology_key);
        FINGERPRINT(out, numbers);
        FINGERPRINT(out, choices);
    }
    FINGERPRINT(out, placement->port_count);
    for (size_t i = 0; i < placement->port_count; i++)
        FINGERPRINT(out, placement->ports[i]);
    for (size_t i = 0; i < placement->requests.count; i++)
        FINGERPRINT(out, placement->requests.items[i]);
    FINGERPRINT(out, placement->limits.count);
    for (size_t i = 0; i < placement->limits.count; i++)
        FINGERPRINT(out, placement->limits.items[i]);
    FINGERPRINT(out, placement->priority_class);
    bool flags[] = {placement->never_preempts,
                    placement->gated,
                    placement->claims_devices,
                    placement->has_ephemeral_claim,
                    placement->has_disk_empty_dir,
                    placement->needs_node_feature,
                    placement->in_group};
    FINGERPRINT(out, placement->scored_cpu);
    FINGERPRINT(out, placement->scored_memory);
    FINGERPRINT(out, placement->scheduler);
    FINGERPRINT(out, placement->nominated_node);
    FINGERPRINT(out, flags);
}

bool placement_selects(const struct placement *placement, const struct labels *labels,
                       const char *name)
{
    bool any = !placement->required_nodes.count;
    for (size_t i = 0; !any && i < placement->required_nodes.count; i++) {
        const struct selector *term = &placement->required_nodes.items[i].selector;
        any = term->count && selector_matches(term, labels, name);
    }
    return any && selector_matches(&placement->node_selector, labels, name);
}

void node_terms_free(struct node_terms *terms)
{
    for (size_t i = 0; i < terms->count; i++)
        selector_free(&terms->items[i].selector);
    free(terms->items);
    *terms = (struct node_terms){0};
}

static void placement_free(struct placement *placement)
{
    selector_free(&placement->node_selector);
    node_terms_free(&placement->required_nodes);
    node_terms_free(&placement->preferred_nodes);
    for (size_t i = 0; i < placement->term_count; i++) {
        struct pod_term *term = &placement->terms[i];
        intern_release(term->topology_key);
        selector_free(&term->selector);
        selector_free(&term->namespace_selector);
        for (size_t j = 0; j < term->namespace_count; j++)
            intern_release(term->namespaces[j]);
        free(term->namespaces);
    }
    free(placement->terms);
    for (size_t i = 0; i < placement->port_count; i++) {
        intern_release(placement->ports[i].protocol);
        intern_release(placement->ports[i].address);
    }
    free(placement->ports);
    amounts_free(&placement->requests);
    amounts_free(&placement->limits);
    intern_release(placement->priority_class);
    intern_release(placement->scheduler);
    intern_release(placement->nominated_node);
    free(placement);
}

struct placement *placement_share(struct placement *placement)
{
    AUTO_BUFFER key = {0};
    placement_fingerprint(placement, &key);
    void **slot = table_slot(&shared, key.data, key.length);
    if (*slot)
        placement_free(placement);
    else
        *slot = placement;
    placement = *slot;
    placement->slot = slot;
    placement->users++;
    return placement;
}

void placement_release(struct placement *placement)
{
    if (!placement || --placement->users)
        return;
    table_remove(&shared, placement->slot);
    placement_free(placement);
}
