#include "eviction/pacing/pacer.h"

#include "eviction/timing.h"

#include <math.h>
#include <utlist.h>

enum {
    // Requests sent within the last ORDER_WAIT. Older ones may hang in a webhook, and must not hold
    // up other namespaces. Pods of failed nodes get more, so that there is always room for them.
    RECENT_FOR_FAILED_NODES = 32,
    RECENT_FOR_HEALTHY_NODES = 16,
    RECENT_RETRIES = 8,
    // Requests of any age. With the reads, they stay under the 100 streams that a server may allow.
    IN_FLIGHT_FOR_FAILED_NODES = 64,
    IN_FLIGHT_FOR_HEALTHY_NODES = 48,
    IN_FLIGHT_FOR_RETRIES = 32,
    CROWDED = 32, // from here on, a slow namespace gives up room

    LOOKAHEAD = 32,       // pods that may wait for a confirmation while later ones go
    MOVES_PER_CALL = 500, // so that probes are answered while 50,000 pods change lanes
};

// The part of the request budget that retries leave to other pods.
#define RETRY_RESERVE 0.2

// ---- The order within a lane

static bool is_retry(enum lane lane)
{
    return lane == LANE_TURN || lane == LANE_SIBLING || lane == LANE_EXEMPT_RETRY;
}

static struct pacer_entry *entry_of(const struct heap_item *item)
{
    return item ? CONTAINER(item, struct pacer_entry, item) : NULL;
}

static struct pacer_entry *first_in(const struct pacer *pacer, enum lane lane)
{
    return entry_of(heap_top(&pacer->lanes[lane]));
}

static bool leaves_first(const struct heap_item *one, const struct heap_item *other)
{
    const struct pacer_entry *a = entry_of(one), *b = entry_of(other);
    int order = rank_compare(a->rank, b->rank);
    return order ? order < 0 : a->sequence < b->sequence;
}

// By rank alone, a busy queue would retry only its first few pods, and a flapping taint would take
// every slot of maxNodesPerMinute.
static bool waited_longer(const struct heap_item *one, const struct heap_item *other)
{
    mono_t a = entry_of(one)->served_at, b = entry_of(other)->served_at;
    return a != b ? a < b : leaves_first(one, other);
}

static bool unparks_first(const struct heap_item *one, const struct heap_item *other)
{
    bool a = is_retry(entry_of(one)->lane), b = is_retry(entry_of(other)->lane);
    return a != b ? b : a ? waited_longer(one, other) : leaves_first(one, other);
}

void pacer_init(struct pacer *pacer,
                struct pacer_pod (*facts_of)(void *, const struct pacer_entry *, mono_t),
                void *context)
{
    *pacer = (struct pacer){.facts_of = facts_of, .context = context, .node_limited_since = NEVER};
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        pacer->lanes[lane].before = lane <= LANE_NORMAL ? leaves_first : waited_longer;
}

void pacer_set_rate(struct pacer *pacer, double evictions_per_second, mono_t now)
{
    // The small burst makes up for timers that fire late.
    bucket_configure(&pacer->eviction_rate, evictions_per_second, 1 + evictions_per_second / 20,
                     now);
}

void pacer_free(struct pacer *pacer)
{
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        heap_free(&pacer->lanes[lane]);
    table_free(&pacer->namespaces, free);
}

// ---- Entering and leaving the queue

static enum lane lane_for(const struct pacer_entry *entry, const struct pacer_pod *pod)
{
    if (pod->node_limited && !pod->exempt)
        return LANE_NODE_LIMIT;
    if (pod->exempt && (pod->has_turn || pod->expects_refusal))
        return LANE_EXEMPT_RETRY;
    if (pod->has_turn)
        return LANE_TURN;
    if (pod->expects_refusal)
        return LANE_SIBLING;
    return pod->exempt || entry->has_token ? LANE_UNLIMITED : LANE_NORMAL;
}

// Retries and the pods of failed nodes have windows of their own, so that neither waits for others.
// So have the patch and the DELETE, which must not wait behind Evictions.
struct namespace_windows {
    struct {
        struct window retries, failed, healthy;
    } by_forcing[2];
};

// NULL where the pod needs no room. The patch and the DELETE pass no budget, so they need none in
// their owner's window.
static struct window *window_of(struct pacer *pacer, const struct pacer_entry *entry,
                                const struct pacer_pod *pod, enum window_kind kind)
{
    if (pod->at_hard_end)
        return NULL;
    if (kind == WINDOW_OWNER)
        return pod->forcing ? NULL : pod->owner_window;
    void **slot = table_slot(&pacer->namespaces, pod->namespace, strlen(pod->namespace));
    struct namespace_windows *all = *slot = *slot ? *slot : xcalloc(1, sizeof *all);
    return is_retry(entry->lane)     ? &all->by_forcing[pod->forcing].retries
           : entry->rank.failed_node ? &all->by_forcing[pod->forcing].failed
                                     : &all->by_forcing[pod->forcing].healthy;
}

static struct window *parked_at(const struct pacer *pacer, const struct pacer_entry *entry)
{
    const struct heap *heap = entry->item.heap;
    return heap && heap != &pacer->lanes[entry->lane] ? CONTAINER(heap, struct window, parked)
                                                      : NULL;
}

void pacer_dequeue(struct pacer *pacer, struct pacer_entry *entry)
{
    struct window *window = parked_at(pacer, entry);
    heap_remove(&entry->item);
    if (window && !window->parked.count) {
        heap_free(&window->parked);
        DL_DELETE(pacer->crowded, window);
    }
}

void pacer_enqueue(struct pacer *pacer, struct pacer_entry *entry, mono_t now)
{
    pacer_dequeue(pacer, entry);
    struct pacer_pod pod = pacer->facts_of(pacer->context, entry, now);
    entry->lane = lane_for(entry, &pod);
    if (entry->lane == LANE_NODE_LIMIT) {
        pacer->node_limited_since = MIN(pacer->node_limited_since, now);
        // Only a slot that held up a node that is still waiting puts its own node behind.
        entry->served_at =
            pod.last_slot_at + MINUTE > pacer->node_limited_since ? pod.last_slot_at : LONG_AGO;
    }
    heap_push(&pacer->lanes[entry->lane], &entry->item);
}

// Returns whether a queued pod had to move, because its facts have changed.
static bool move_if_misplaced(struct pacer *pacer, struct pacer_entry *entry, mono_t now)
{
    struct pacer_pod pod = pacer->facts_of(pacer->context, entry, now);
    const struct window *parked = parked_at(pacer, entry);
    bool misplaced = lane_for(entry, &pod) != entry->lane ||
                     (parked && parked != window_of(pacer, entry, &pod, WINDOW_OWNER) &&
                      parked != window_of(pacer, entry, &pod, WINDOW_NAMESPACE));
    if (misplaced)
        pacer_enqueue(pacer, entry, now);
    return misplaced;
}

void pacer_update(struct pacer *pacer, struct pacer_entry *entry, struct pod_rank rank, mono_t now)
{
    bool reranked = rank_compare(rank, entry->rank);
    entry->rank = rank;
    if (entry->item.heap && reranked)
        pacer_enqueue(pacer, entry, now);
    else if (entry->item.heap)
        move_if_misplaced(pacer, entry, now);
}

static void park(struct pacer *pacer, struct pacer_entry *entry, struct window *window)
{
    pacer_dequeue(pacer, entry);
    if (!window->parked.count)
        DL_APPEND(pacer->crowded, window);
    window->parked.before = unparks_first;
    heap_push(&window->parked, &entry->item);
}

// Only a pod that is next in its lane, or each answer would put all parked pods back in the queue.
// Returns whether there was one.
static bool unpark(struct pacer *pacer)
{
    for (const struct window *window = pacer->crowded; window; window = window->next) {
        struct pacer_entry *entry = entry_of(heap_top(&window->parked));
        struct heap *lane = &pacer->lanes[entry->lane];
        if (window_is_full(window) || (lane->count && !lane->before(&entry->item, heap_top(lane))))
            continue;
        pacer_dequeue(pacer, entry);
        heap_push(lane, &entry->item);
        return true;
    }
    return false;
}

// ---- When the first pod of a lane may go. NEVER means after some other change.

static bool needs_token(const struct pacer_entry *entry)
{
    return entry->lane != LANE_UNLIMITED && entry->lane != LANE_EXEMPT_RETRY && !entry->has_token;
}

static mono_t rate_allows_at(struct pacer *pacer, const struct pacer_entry *entry, mono_t now)
{
    mono_t at = needs_token(entry) ? bucket_ready_at(&pacer->eviction_rate, 0, now) : now;
    pacer->limited[LIMIT_EVICTIONS_PER_SECOND] |= at > now;
    return at;
}

static mono_t room_in_flight_at(const struct pacer *pacer, const struct pacer_entry *entry,
                                mono_t now)
{
    struct pod_rank rank = entry->rank;
    // Its own pod goes last, as evictd then stops and would miss the other answers. But later tries
    // may go on for ever, so they neither hold up its own pod nor wait behind it.
    bool awaits_first_tries = rank.group == GROUP_OWN_POD && !entry->tried_before;
    unsigned recent = 0, recent_retries = 0, retries = 0;
    mono_t ages_at = NEVER;
    for (const struct pacer_request *each = pacer->requests; each; each = each->next) {
        if (awaits_first_tries && each->first_try)
            return NEVER;
        retries += each->retry;
        if (now >= each->sent_at + ORDER_WAIT)
            continue;
        recent++;
        recent_retries += each->retry;
        ages_at = MIN(ages_at, each->sent_at + ORDER_WAIT);
    }
    bool retry = is_retry(entry->lane);
    if (pacer->in_flight >=
            (rank.failed_node ? IN_FLIGHT_FOR_FAILED_NODES : IN_FLIGHT_FOR_HEALTHY_NODES) ||
        (retry && retries >= IN_FLIGHT_FOR_RETRIES))
        return NEVER;
    bool full = (retry && recent_retries >= RECENT_RETRIES) ||
                recent >= (rank.failed_node ? RECENT_FOR_FAILED_NODES
                                            : RECENT_FOR_HEALTHY_NODES + recent_retries);
    return full ? ages_at : now;
}

static struct window *full_window(struct pacer *pacer, const struct pacer_entry *entry, mono_t now)
{
    struct pacer_pod pod = pacer->facts_of(pacer->context, entry, now);
    for (enum window_kind kind = 0; kind < WINDOW_KINDS; kind++) {
        struct window *window = window_of(pacer, entry, &pod, kind);
        if (window && window_is_full(window))
            return window;
    }
    return NULL;
}

// DaemonSet pods and evictd's own stay while a failed node waits for its first slot.
static bool yields_to_failed_node(const struct pacer *pacer, const struct pacer_entry *entry)
{
    const struct pacer_entry *waiting = first_in(pacer, LANE_NODE_LIMIT);
    return entry->lane == LANE_NORMAL && rank_is_last(entry->rank) && waiting &&
           waiting->rank.failed_node && !rank_is_last(waiting->rank) &&
           waiting->served_at == LONG_AGO;
}

static mono_t order_allows_at(const struct pacer *pacer, const struct pacer_entry *entry,
                              const struct pacer_input *input, mono_t now)
{
    if (yields_to_failed_node(pacer, entry))
        return NEVER;
    // It may pass pods that wait for a confirmation only if the limits leave enough for them too.
    double room = fmin(LOOKAHEAD, bucket_level(input->api, now));
    if (needs_token(entry))
        room = fmin(room, bucket_level(&pacer->eviction_rate, now));
    bool waits =
        input->pods_ahead && (rank_is_last(entry->rank) || (double)input->pods_ahead + 1 > room);
    return waits ? input->ahead_until : now;
}

static mono_t may_go_at(struct pacer *pacer, const struct pacer_entry *entry,
                        const struct pacer_input *input, mono_t now)
{
    const mono_t times[] = {
        rate_allows_at(pacer, entry, now), room_in_flight_at(pacer, entry, now),
        input->concurrency_allows_at, order_allows_at(pacer, entry, input, now),
        bucket_ready_at(input->api, is_retry(entry->lane) ? RETRY_RESERVE : 0, now)};
    mono_t latest = now;
    for (size_t i = 0; i < COUNT(times); i++)
        latest = MAX(latest, times[i]);
    return latest;
}

void pacer_begin_pass(struct pacer *pacer, enum lane order[SERVED_LANES])
{
    memset(pacer->limited, 0, sizeof pacer->limited);
    // Once all is done, the windows start afresh, and those of namespaces that have gone are freed.
    size_t queued = 0;
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        queued += pacer->lanes[lane].count;
    if (!queued && !pacer->in_flight && !pacer->crowded)
        table_free(&pacer->namespaces, free);
    order[0] = LANE_UNLIMITED;
    order[1] = LANE_NORMAL;
    for (unsigned i = 0; i < RETRY_LANES; i++)
        order[LANE_TURN + i] = (enum lane)(LANE_TURN + (pacer->first_retry_lane + i) % RETRY_LANES);
}

struct pacer_entry *pacer_next_node(struct pacer *pacer, mono_t opens_at, mono_t now, mono_t *wake)
{
    struct pacer_entry *entry = first_in(pacer, LANE_NODE_LIMIT);
    if (!entry) {
        pacer->node_limited_since = NEVER;
        return NULL;
    }
    if (move_if_misplaced(pacer, entry, now)) {
        *wake = now;
        return NULL;
    }
    if (opens_at > now) {
        pacer->limited[LIMIT_NODES_PER_MINUTE] = true;
        *wake = MIN(*wake, opens_at);
        return NULL;
    }
    // Behind a long queue, the slot would be over before the node could use it.
    const struct pacer_entry *ahead = first_in(pacer, LANE_NORMAL);
    return ahead && leaves_first(&ahead->item, &entry->item) ? NULL : entry;
}

struct pacer_entry *pacer_next(struct pacer *pacer, enum lane lane, const struct pacer_input *input,
                               mono_t now, mono_t *wake)
{
    for (size_t moves = 0; moves < MOVES_PER_CALL; moves++) {
        // A pod that moves may get into a lane that this pass has served already.
        while (unpark(pacer))
            *wake = now;
        struct pacer_entry *entry = first_in(pacer, lane);
        if (!entry)
            return NULL;
        if (move_if_misplaced(pacer, entry, now)) {
            *wake = now;
            continue;
        }
        struct window *full = full_window(pacer, entry, now);
        // While answers are quick, a full window has room again at once, which keeps the order.
        mono_t at = MAX(may_go_at(pacer, entry, input, now),
                        full ? pacer->requests->sent_at + ORDER_WAIT : now);
        if (at > now) {
            *wake = MIN(*wake, at);
            return NULL;
        }
        if (!full)
            return entry;
        park(pacer, entry, full);
        *wake = now;
    }
    return NULL;
}

// ---- Requests

void pacer_take_token(struct pacer *pacer, struct pacer_entry *entry, mono_t now)
{
    if (!needs_token(entry))
        return;
    bucket_add(&pacer->eviction_rate, -1, now);
    entry->has_token = true;
}

void pacer_return_token(struct pacer *pacer, struct pacer_entry *entry, enum outcome outcome,
                        mono_t now)
{
    // A request that was aborted, or whose answer was lost, may have removed its pod. So may one
    // that got a 5xx, but pods that always get one must not use up the rate.
    if (outcome != OUTCOME_NETWORK && outcome != OUTCOME_ABORTED)
        bucket_add(&pacer->eviction_rate, entry->has_token, now);
    entry->has_token = false;
    entry->tried_before = true;
}

void pacer_send(struct pacer *pacer, struct pacer_entry *entry, struct pacer_request *request,
                mono_t now)
{
    *request = (struct pacer_request){
        .sent_at = now, .retry = is_retry(entry->lane), .first_try = !entry->tried_before};
    struct pacer_pod pod = pacer->facts_of(pacer->context, entry, now);
    for (enum window_kind kind = 0; kind < WINDOW_KINDS; kind++) {
        if ((request->windows[kind] = window_of(pacer, entry, &pod, kind)))
            request->windows[kind]->in_flight++;
    }
    if (request->retry)
        pacer->first_retry_lane = (unsigned)(entry->lane - LANE_TURN) + 1;
    DL_APPEND(pacer->requests, request);
    pacer->in_flight++;
    entry->served_at = now;
}

void pacer_finish(struct pacer *pacer, struct pacer_request *request, enum outcome outcome,
                  mono_t now)
{
    struct window *owner = request->windows[WINDOW_OWNER];
    struct window *namespace = request->windows[WINDOW_NAMESPACE];
    bool slow = now - request->sent_at > SLOW_ANSWER || outcome == OUTCOME_THROTTLED;
    if (owner) {
        owner->in_flight--;
        if (slow || outcome == OUTCOME_ACCEPTED)
            (slow ? window_shrink : window_grow)(owner);
    }
    if (namespace) {
        namespace->in_flight--;
        // A slow webhook is no reason to send it fewer pods, while other namespaces have room.
        (slow && pacer->in_flight >= CROWDED ? window_shrink : window_grow)(namespace);
    }
    DL_DELETE(pacer->requests, request);
    pacer->in_flight--;
}

bool pacer_waits_for_node_limit(const struct pacer_entry *entry)
{
    return entry->item.heap && entry->lane == LANE_NODE_LIMIT;
}

bool pacer_holds_back(const struct pacer *pacer, const struct pacer_entry *entry)
{
    bool behind_nodes = pacer_waits_for_node_limit(entry) || yields_to_failed_node(pacer, entry);
    return entry->item.heap && (pacer->limited[LIMIT_EVICTIONS_PER_SECOND] ||
                                (behind_nodes && pacer->limited[LIMIT_NODES_PER_MINUTE]));
}
