#include "eviction/engine/holds.h"

#include "eviction/timing.h"

// A node has fewer pods than this, but they can come and go under a mark that stays.
enum { REMEMBERED_PER_NODE = 256 };

void hold_begin(struct held_eviction *held, mono_t now)
{
    struct cached_node *node = held->node;
    for (size_t i = 0; i < node->left_hold_count; i++) {
        if (node->left_holds[i].pod_id == id_of_uid(held->cached->pod->uid))
            held->since = held->refused_at = MIN(held->since, node->left_holds[i].since);
    }
    // Karpenter asks for the critical pods only when the others have gone.
    if (!node->held_evictions && now > node->last_held_at + NEXT_PODS_ASKED_WITHIN)
        node->first_held_at = NEVER;
    node->first_held_at = MIN(node->first_held_at, held->since);
}

mono_t hold_restarted_at(const struct held_eviction *held)
{
    return held->limits.flat ? held->since : MAX(held->since, held->cached->workload->evicted_at);
}

mono_t hold_ends_at(const struct held_eviction *held)
{
    const struct hold_limits *limits = &held->limits;
    mono_t since = limits->shared ? held->node->first_held_at : hold_restarted_at(held);
    return MIN(time_add(since, limits->longest),
               held->in_vain ? time_add(held->since, limits->in_vain) : NEVER);
}

// A tool that has tried again is no slow one. It was stopped, and its next drain is a new one.
void hold_remember(const struct held_eviction *held)
{
    struct cached_node *node = held->node;
    if (held->refused_at != LONG_AGO && held->refused_at < held->since + FIRST_RETRY_WITHIN &&
        node->left_hold_count < REMEMBERED_PER_NODE)
        *APPEND(node->left_holds, node->left_hold_count) =
            (struct left_hold){id_of_uid(held->cached->pod->uid), held->since};
}

void forget_holds(struct cached_node *node)
{
    free(node->left_holds);
    node->left_holds = NULL;
    node->left_hold_count = 0;
    node->last_held_at = LONG_AGO;
}

bool waiting_is_in_vain(const struct pod_step *step, mono_t now)
{
    const struct member *awaited = step->awaited;
    if (step->action == POD_RELEASE || step->reason < AWAITS_READ || step->reason >= AWAITS_WAVE)
        return false;
    if (!awaited)
        return is_set(step->failure) || step->reason == AWAITS_PATCH;
    // A replacement that has no node may get one from an autoscaler.
    return awaited->landed_on_tainted_node || awaited->kept_out || awaited->node_down ||
           (!awaited->unschedulable && reason_is_failure(awaited->trouble)) ||
           (step->reason == AWAITS_SIBLINGS && !awaited->ready &&
            MAX(awaited->created_at, awaited->ready_at) < now - 2 * STARTING_FOR);
}
