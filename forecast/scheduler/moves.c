#include "forecast/scheduler/moves.h"

#include "eviction/rules/policy.h"

struct move_key {
    uintptr_t pod;
    struct move *move;
};

static int by_address(const void *one, const void *other)
{
    const struct move_key *a = one, *b = other;
    return (a->pod > b->pod) - (a->pod < b->pod);
}

struct move *moves_find(const struct moves *moves, const struct pod *pod)
{
    const struct move_key *key = bsearch(&(struct move_key){(uintptr_t)pod}, moves->by_address,
                                         moves->count, sizeof *key, by_address);
    return key->move;
}

// A pod that is terminating on a live node is about to free its room.
static void admit(struct cluster *cluster, struct resident *resident)
{
    const struct pod *pod = resident->pod;
    size_t node =
        cluster_find_node(cluster, *pod->node ? pod->node : pod->placement->nominated_node);
    resident->membership = tallies_of_pod(&cluster->tallies, pod);
    resident->terminating = pod->terminating;
    if (node != NO_NODE && pod->phase != PHASE_FINISHED &&
        (!pod->terminating || node_has_failed(cluster->snapshot->nodes[node])))
        cluster_bind(cluster, resident, node);
}

void moves_start(struct moves *moves, struct cluster *cluster)
{
    size_t count = cluster->snapshot->pod_count;
    *moves = (struct moves){xcalloc(count, sizeof *moves->items),
                            xcalloc(count, sizeof *moves->by_address), count};
    for (size_t i = 0; i < count; i++) {
        const struct pod *pod = cluster->snapshot->pods[i];
        moves->items[i] =
            (struct move){{pod, .node = NO_NODE}, {pod, .node = NO_NODE, .is_replacement = true}};
        moves->by_address[i] = (struct move_key){(uintptr_t)pod, &moves->items[i]};
        admit(cluster, &moves->items[i].old);
        moves->items[i].replacement.membership = moves->items[i].old.membership;
    }
    qsort(moves->by_address, count, sizeof *moves->by_address, by_address);
}

void moves_free(struct moves *moves)
{
    for (size_t i = 0; i < moves->count; i++)
        move_forget_revision(&moves->items[i]);
    free(moves->items);
    free(moves->by_address);
}

void move_forget_revision(struct move *move)
{
    if (move->revised)
        landing_free(move->revised);
    free(move->revised);
    move->revised = NULL;
}
