#include "forecast/scheduler/scheduler.h"

#include "forecast/scheduler/caveats.h"
#include "forecast/scheduler/moves.h"
#include "forecast/scheduler/preemption.h"
#include "forecast/scheduler/scores.h"

// Each round lets one more link of a chain of pod affinities find its place.
enum { RETRY_ROUNDS = 4 };

// The scheduler retries Pending pods whenever a pod comes or goes. Past this many replacements that
// would cost too much, and they are retried only at the end.
enum { SMALL_PLAN = 100 };

struct move_list {
    struct move **items;
    size_t count;
};

struct scheduler {
    struct cluster cluster;
    struct moves moves;
    struct move_list replaced, displaced;
    size_t next_displaced; // those before it have been placed again
};

// Its own node is chosen last: a pod that returns there is evicted again.
static size_t choose(struct attempt *attempt, size_t home, size_t *cursor, struct landing *landing)
{
    struct ranking ranking;
    landing->may_return = home != NO_NODE && set_has(attempt->feasible, home);
    if (landing->may_return)
        set_remove(attempt->feasible, home);
    rank_nodes(&ranking, attempt, cursor, LANDINGS_SHOWN);
    landing->count = MIN(ranking.count, LANDINGS_SHOWN);
    landing->more = ranking.count > LANDINGS_SHOWN;
    for (size_t i = 0; i < landing->count; i++)
        landing->nodes[i] = attempt->cluster->snapshot->nodes[ranking.items[i].node]->name;
    return ranking.count ? ranking.items[0].node : landing->may_return ? home : NO_NODE;
}

static void set_state(struct scheduler *scheduler, struct move *move, enum move_state state)
{
    if (move->state == MOVE_NONE) {
        move->order = scheduler->replaced.count;
        *APPEND(scheduler->replaced.items, scheduler->replaced.count) = move;
    }
    move->state = state;
}

static void displace(struct scheduler *scheduler, struct resident *victim, const struct pod *by)
{
    struct move *move = moves_find(&scheduler->moves, victim->pod);
    cluster_unbind(&scheduler->cluster, victim);
    // A DaemonSet's pod has no other node to go to, and an unknown owner promises nothing.
    bool recreated = move->state == MOVE_NONE && victim->pod->workload <= WORKLOAD_JOB;
    if (recreated) {
        set_state(scheduler, move, MOVE_DISPLACED);
        move->omitted = moves_find(&scheduler->moves, by)->omitted;
    }
    if (recreated || victim->is_replacement)
        *APPEND(scheduler->displaced.items, scheduler->displaced.count) = move;
}

static struct landing schedule(struct scheduler *scheduler, struct resident *resident, bool bind)
{
    struct cluster *cluster = &scheduler->cluster;
    struct attempt attempt = attempt_filter(cluster, resident);
    struct landing landing = {0};
    struct preemption preemption = {0};
    size_t home = cluster_find_node(cluster, resident->pod->node), cursor = cluster->cursor;
    size_t node = choose(&attempt, home, &cursor, &landing);
    if (node == NO_NODE) {
        preemption = preemption_find(&attempt, &cursor);
        node = preemption.node;
        if (node == NO_NODE)
            landing.pending_reason = attempt_describe(&attempt);
        else if (node == home)
            landing.may_return = true;
        else
            landing.nodes[landing.count++] = cluster->snapshot->nodes[node]->name;
    }
    landing.kept_out = node == NO_NODE && attempt_is_kept_out(&attempt);
    attempt_free(&attempt);
    for (size_t i = 0; i < preemption.victim_count; i++) {
        // Had the scheduler seen both replacements at once, it would have preempted neither.
        if (!preemption.victims[i]->is_replacement)
            *APPEND(landing.displaced, landing.displaced_count) = preemption.victims[i]->pod;
        if (bind)
            displace(scheduler, preemption.victims[i], resident->pod);
    }
    free(preemption.victims);
    if (bind && node != NO_NODE) {
        cluster_bind(cluster, resident, node);
        cluster->cursor = cursor;
    }
    return landing;
}

static void place_anew(struct scheduler *scheduler, struct move *move)
{
    struct landing landing = schedule(scheduler, &move->replacement, true);
    for (size_t i = 0; move->revised && i < move->revised->displaced_count; i++)
        *APPEND(landing.displaced, landing.displaced_count) = move->revised->displaced[i];
    move_forget_revision(move);
    move->revised = xcalloc(1, sizeof *move->revised);
    *move->revised = landing;
}

// A victim's replacement takes room too. Each victim has a lower priority, so this ends.
static void place_displaced(struct scheduler *scheduler)
{
    while (scheduler->next_displaced < scheduler->displaced.count)
        place_anew(scheduler, scheduler->displaced.items[scheduler->next_displaced++]);
}

static int in_queue_order(const void *one, const void *other)
{
    const struct move *a = *(struct move *const *)one, *b = *(struct move *const *)other;
    int64_t p = a->old.pod->priority, q = b->old.pod->priority;
    return p != q ? (p < q) - (p > q) : (a->order > b->order) - (a->order < b->order);
}

// True if one of them found a node.
static bool retry_pending(struct scheduler *scheduler)
{
    AUTO_FREE struct move **queue = xcalloc(scheduler->replaced.count, sizeof *queue);
    size_t count = 0;
    for (size_t i = 0; i < scheduler->replaced.count; i++) {
        if (scheduler->replaced.items[i]->replacement.node == NO_NODE)
            queue[count++] = scheduler->replaced.items[i];
    }
    qsort(queue, count, sizeof *queue, in_queue_order);
    bool moved = false;
    for (size_t i = 0; i < count; i++) {
        place_anew(scheduler, queue[i]);
        moved |= queue[i]->replacement.node != NO_NODE;
        place_displaced(scheduler);
    }
    return moved;
}

// The scheduler has yet to look at it, and will do so before it sees any replacement.
static bool is_queued(const struct pod *pod)
{
    return !*pod->node && !*pod->placement->nominated_node && pod->phase == PHASE_PENDING &&
           !pod->terminating && !pod->unschedulable && !pod->placement->gated;
}

struct scheduler *scheduler_new(const struct snapshot *snapshot)
{
    struct scheduler *scheduler = xcalloc(1, sizeof *scheduler);
    cluster_start(&scheduler->cluster, snapshot);
    moves_start(&scheduler->moves, &scheduler->cluster);
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        if (!is_queued(snapshot->pods[i]))
            continue;
        struct attempt attempt =
            attempt_filter(&scheduler->cluster, &scheduler->moves.items[i].old);
        size_t node = choose(&attempt, NO_NODE, &scheduler->cluster.cursor, &(struct landing){0});
        attempt_free(&attempt);
        if (node != NO_NODE)
            cluster_bind(&scheduler->cluster, &scheduler->moves.items[i].old, node);
    }
    return scheduler;
}

void scheduler_free(struct scheduler *scheduler)
{
    cluster_free(&scheduler->cluster);
    moves_free(&scheduler->moves);
    free(scheduler->replaced.items);
    free(scheduler->displaced.items);
    free(scheduler);
}

void scheduler_remove(struct scheduler *scheduler, const struct pod *pod, enum old_pod becomes)
{
    struct resident *old = &moves_find(&scheduler->moves, pod)->old;
    size_t node = old->node;
    if (node == NO_NODE)
        return;
    cluster_unbind(&scheduler->cluster, old);
    old->terminating = true;
    if (becomes == OLD_POD_TERMINATING)
        cluster_bind(&scheduler->cluster, old, node);
}

// A StatefulSet makes a replacement only once the old pod has gone.
struct landing scheduler_try(struct scheduler *scheduler, const struct pod *pod)
{
    struct move *move = moves_find(&scheduler->moves, pod);
    size_t node = pod->workload == WORKLOAD_STATEFUL_SET ? move->old.node : NO_NODE;
    if (node != NO_NODE)
        cluster_unbind(&scheduler->cluster, &move->old);
    struct landing landing = schedule(scheduler, &move->replacement, false);
    if (node != NO_NODE)
        cluster_bind(&scheduler->cluster, &move->old, node);
    return landing;
}

struct landing scheduler_place(struct scheduler *scheduler, const struct pod *pod)
{
    struct move *move = moves_find(&scheduler->moves, pod);
    if (pod->workload == WORKLOAD_STATEFUL_SET)
        cluster_unbind(&scheduler->cluster, &move->old);
    cluster_unbind(&scheduler->cluster, &move->replacement); // it may have been preempted before
    move_forget_revision(move);
    set_state(scheduler, move, MOVE_PLACED);
    move->overlaps = move->old.node != NO_NODE && !move->old.terminating;
    struct landing landing = schedule(scheduler, &move->replacement, true);
    place_displaced(scheduler);
    if (scheduler->replaced.count <= SMALL_PLAN && !landing.pending_reason)
        retry_pending(scheduler);
    return landing;
}

void scheduler_settle(struct scheduler *scheduler)
{
    size_t rounds = 0;
    while (rounds < RETRY_ROUNDS && retry_pending(scheduler))
        rounds++;
}

bool scheduler_revise(struct scheduler *scheduler, const struct pod *pod, struct landing *landing)
{
    struct move *move = moves_find(&scheduler->moves, pod);
    if (move->state != MOVE_PLACED || !move->revised)
        return false;
    // Those whom it preempted before it lost its own place have gone all the same.
    for (size_t i = 0; i < landing->displaced_count; i++)
        *APPEND(move->revised->displaced, move->revised->displaced_count) = landing->displaced[i];
    landing_free(landing);
    *landing = *move->revised;
    *move->revised = (struct landing){0};
    move_forget_revision(move);
    return true;
}

void scheduler_omit(struct scheduler *scheduler, const struct pod *pod, bool omitted)
{
    moves_find(&scheduler->moves, pod)->omitted = omitted;
}

void scheduler_notes(const struct scheduler *scheduler, struct lines *notes)
{
    const struct snapshot *snapshot = scheduler->cluster.snapshot;
    struct caveats caveats = {snapshot};
    for (size_t i = 0; i < scheduler->replaced.count; i++) {
        const struct move *move = scheduler->replaced.items[i];
        size_t node = move->replacement.node;
        if (move->omitted)
            continue;
        if (move->state == MOVE_PLACED)
            caveats_add_placed(&caveats, move->old.pod,
                               node == NO_NODE ? NULL : snapshot->nodes[node]);
        else if (node == NO_NODE)
            caveats_add(&caveats, CAVEAT_DISPLACED_PENDING, move->old.pod);
        if (move->overlaps && !snapshot->has[KIND_QUOTA])
            caveats_add(&caveats, CAVEAT_UNKNOWN_QUOTA, move->old.pod);
    }
    caveats_tell(&caveats, notes);
}
