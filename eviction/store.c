#include "eviction/store.h"

#include <utlist.h>

struct tracked_node *store_find_node(const struct store *store, const char *name)
{
    struct tracked_node *node;
    HASH_FIND_STR(store->nodes, name, node);
    return node;
}

// The keys are interned, so they outlive each version of their object.
struct tracked_node *store_add_node(struct store *store, const char *interned_name)
{
    struct tracked_node *node = xcalloc(1, sizeof *node);
    node->last_slot_at = node->waves_began_at = LONG_AGO;
    HASH_ADD_KEYPTR(hh, store->nodes, interned_name, (unsigned)strlen(interned_name), node);
    return node;
}

static bool same_labels(const struct labels *a, const struct labels *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same =
            streq(a->items[i].key, b->items[i].key) && streq(a->items[i].value, b->items[i].value);
    return same;
}

static bool same_floors(const struct drain_record *a, const struct drain_record *b)
{
    bool same = a && b ? a->count == b->count : a == b;
    for (size_t i = 0; same && a && i < a->count; i++)
        same = a->items[i].name == b->items[i].name && a->items[i].floor == b->items[i].floor;
    return same;
}

bool store_update_node(struct store *store, struct tracked_node *node, struct node *fresh,
                       struct sighting seen, struct moment now, struct clocks *ended)
{
    bool changed = !node->node || !same_labels(&node->node->labels, &fresh->labels) ||
                   !same_floors(node->node->drain, fresh->drain);
    if (node->node)
        node_counts_add(&store->node_counts, node->node, -1);
    node_counts_add(&store->node_counts, fresh, 1);
    node_free(node->node);
    node->node = fresh;
    return clocks_update(&node->clocks, fresh, seen, now, ended) || changed;
}

static void set_knowledge(struct store *store, struct tracked_node *node,
                          enum pod_knowledge knowledge)
{
    store->unlisted_nodes -= node->knowledge == PODS_WANTED;
    store->unlisted_nodes += knowledge == PODS_WANTED;
    node->knowledge = knowledge;
}

void store_want_pods(struct store *store, struct tracked_node *node, bool wanted)
{
    set_knowledge(store, node, wanted ? PODS_WANTED : PODS_IGNORED);
    node->sequence = store->sequence++;
}

void store_pods_listed(struct store *store, struct tracked_node *node)
{
    set_knowledge(store, node, PODS_LISTED);
}

void store_remove_node(struct store *store, struct tracked_node *node)
{
    HASH_DEL(store->nodes, node);
    node_counts_add(&store->node_counts, node->node, -1);
    alarm_clear(&node->review);
    taint_free(&node->drain_taint);
    loops_end(&node->loops, NULL);
    absences_free(&node->absences);
    clocks_free(&node->clocks);
    node_free(node->node);
    free(node);
}

struct tracked_pod *store_find_pod(const struct store *store, const char *uid)
{
    struct tracked_pod *tracked;
    HASH_FIND_STR(store->pods, uid, tracked);
    return tracked;
}

struct tracked_pod *store_add_pod(struct store *store, struct tracked_node *node, struct pod *pod,
                                  struct sighting seen, struct moment now)
{
    struct tracked_pod *tracked = xcalloc(1, sizeof *tracked);
    *tracked = (struct tracked_pod){.node = node,
                                    .sequence = store->sequence++,
                                    .arrived_after_first_list = node->knowledge == PODS_LISTED,
                                    .doubtful_until = LONG_AGO,
                                    .cause.deadline = NEVER};
    HASH_ADD_KEYPTR(hh, store->pods, pod->uid, (unsigned)strlen(pod->uid), tracked);
    DL_APPEND(node->pods, tracked);
    store_update_pod(tracked, pod, seen, now);
    return tracked;
}

void store_update_pod(struct tracked_pod *tracked, struct pod *pod, struct sighting seen,
                      struct moment now)
{
    pod_clock_update(&tracked->clock, tracked->pod, pod, seen, now);
    pod_free(tracked->pod);
    tracked->pod = pod;
}

void store_remove_pod(struct store *store, struct tracked_pod *tracked)
{
    HASH_DEL(store->pods, tracked);
    DL_DELETE(tracked->node->pods, tracked);
    alarm_clear(&tracked->review);
}
