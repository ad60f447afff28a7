#include "eviction/engine/holds.h"

#include "eviction/timing.h"

// A kubelet tries a failed pull again after 10 s, and then after 20 s.
#define TROUBLE_PASSES_WITHIN (35 * SECOND)

// A node has fewer pods than this, but they can come and go under a mark that stays.
enum { REMEMBERED_PER_NODE = 256 };

bool is_for_caller(const struct cached_pod *cached)
{
    return cached->held && cached->held->moves_pod;
}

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
               MAX(time_add(held->since, limits->in_vain),
                   time_add(held->in_vain_since, TROUBLE_PASSES_WITHIN)));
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

bool waiting_is_in_vain(const struct held_eviction *held, const struct pod_step *step, mono_t now)
{
    const struct member *awaited = step->awaited;
    const struct followed_workload *followed = held->cached->workload->followed;
    if (held->lets_finish)
        return reason_is_failure(held->cached->pod->waiting) ||
               node_is_reported_down(held->node->node);
    if (step->action == POD_RELEASE || step->reason < AWAITS_READ || step->reason >= AWAITS_WAVE)
        return false;
    bool awaits_turn = followed && followed->owner && followed->owner->over_quota &&
                       now < followed->namespace->room_expected_until;
    if (!awaited)
        return (is_set(step->failure) && !awaits_turn) || step->reason == AWAITS_PATCH;
    // A replacement that has no node may get one from an autoscaler.
    return awaited->landed_on_tainted_node || awaited->kept_out || awaited->node_down ||
           (!awaited->unschedulable && reason_is_failure(awaited->trouble)) ||
           (step->reason == AWAITS_SIBLINGS && !awaited->ready &&
            MAX(awaited->created_at, awaited->ready_at) < now - 2 * STARTING_FOR);
}

static bool awaits_first_turn(const struct cached_pod *cached, mono_t now)
{
    const struct kept_step *step = &cached->due->step;
    if (!is_for_caller(cached))
        return step->why.reason == AWAITS_SIBLINGS;
    return cached->held->allowed_at == NEVER && now < cached->held->asked_at + CALLER_BACK_WITHIN &&
           (step->why.reason == AWAITS_SIBLINGS || step->action == POD_RELEASE);
}

bool hold_gives_way(const struct held_eviction *held, mono_t now)
{
    const struct cached_pod *cached = held->cached;
    // A pod that is not Ready, or has a replacement, takes nothing from its siblings.
    if (now < time_add(held->allowed_at, REFUSED_TURN_LASTS) || !pod_is_healthy(cached->pod) ||
        pod_is_detached(cached->pod))
        return false;
    if (hold_ends_at(held) <= time_add(held->allowed_at, TOO_SHORT_TO_GIVE_WAY))
        return false;
    for (const struct cached_pod *each = cached->workload->pods; each; each = each->next) {
        if (each != cached && each->node && awaits_first_turn(each, now))
            return true;
    }
    return false;
}

struct report_subject subject_of(const struct engine *engine, const struct cached_pod *cached)
{
    struct due_pod *due = cached->due;
    return (struct report_subject){&engine->sink, &due->report, cached->pod,
                                   cached->held && cause_verdict(&due->cause) == VERDICT_STAY
                                       ? &cached->held->cause
                                       : &due->cause};
}
