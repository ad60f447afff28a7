#include "eviction/rules/failures.h"

#include "eviction/rules/policy.h"

enum { FLAPS_BEFORE_WAIT = 3 };
#define FIRST_FLAP_WAIT (5 * SECOND)
#define LONGEST_FLAP_WAIT (5 * MINUTE)
#define FLAPS_REMEMBERED (10 * MINUTE)

static const struct taint *taint_with_key(const struct node *node, const char *key)
{
    for (size_t i = 0; i < node->taint_count; i++) {
        if (streq(node->taints[i].key, key))
            return &node->taints[i];
    }
    return NULL;
}

bool node_is_marked_failed(const struct node *node)
{
    return node_has_failed(node) || taint_with_key(node, taint_keys[TAINT_UNREACHABLE]);
}

bool node_is_reported_down(const struct node *node)
{
    return node->unready || node_is_marked_failed(node) ||
           taint_with_key(node, taint_keys[TAINT_NOT_READY]);
}

bool node_is_suspect(const struct node *node)
{
    return node_find_taint(node, &suspect_taint);
}

bool node_is_down(const struct node *node)
{
    return node_is_reported_down(node) || node_is_suspect(node);
}

bool taint_foretells_failure(const struct taint *taint, struct taint *failure)
{
    *failure = (struct taint){taint_same(taint, &suspect_taint) ? taint_keys[TAINT_UNREACHABLE]
                                                                : taint->key,
                              "", EFFECT_NO_EXECUTE};
    return taint->effect == EFFECT_NO_SCHEDULE && taint_outage_twin(failure, &(struct taint){0});
}

bool node_has_early_failure_taint(const struct node *node)
{
    for (size_t i = 0; i < node->taint_count; i++) {
        if (taint_foretells_failure(&node->taints[i], &(struct taint){0}))
            return true;
    }
    return false;
}

const struct taint *node_gravest_failure_taint(const struct node *node)
{
    const char *keys[] = {taint_keys[TAINT_OUT_OF_SERVICE], taint_keys[TAINT_UNREACHABLE],
                          node->starting ? NULL : taint_keys[TAINT_NOT_READY], suspect_taint.key};
    const struct taint *found = NULL;
    for (size_t i = 0; !found && i < COUNT(keys); i++)
        found = taint_with_key(node, keys[i]);
    return found;
}

bool node_is_out_of_service(const struct node *node)
{
    for (size_t i = 0; i < node->taint_count; i++) {
        if (taint_kind(&node->taints[i]) == TAINT_OUT_OF_SERVICE)
            return true;
    }
    return false;
}

// Under out-of-service, the pod garbage collector ends terminating pods.
bool node_strands_pods(const struct node *node)
{
    return node_is_marked_failed(node) && !taint_with_key(node, taint_keys[TAINT_OUT_OF_SERVICE]);
}

void node_counts_add(struct node_counts *counts, const struct node *node, int one_or_minus_one)
{
    bool failed = node_is_marked_failed(node);
    counts->suspect += node_is_suspect(node) * one_or_minus_one;
    if (taint_with_key(node, "node-role.kubernetes.io/control-plane"))
        *(failed ? &counts->failed_control_plane : &counts->healthy_control_plane) +=
            one_or_minus_one;
    else
        *(failed ? &counts->failed_workers : &counts->healthy_workers) += one_or_minus_one;
}

// A control plane that has lost its workers still reaches its own nodes, which take no workloads.
bool all_nodes_have_failed(const struct node_counts *counts)
{
    return !counts->healthy_workers && (counts->failed_workers || (counts->failed_control_plane &&
                                                                   !counts->healthy_control_plane));
}

static unsigned recent_flaps(const struct flaps *flaps, mono_t began_at)
{
    return began_at - flaps->ended_at < FLAPS_REMEMBERED ? flaps->count : 0;
}

void flaps_note_end(struct flaps *flaps, mono_t began_at, mono_t now)
{
    *flaps = (struct flaps){recent_flaps(flaps, began_at) + flaps->replaced, .ended_at = now};
}

span_t flaps_wait(const struct flaps *flaps, mono_t began_at)
{
    unsigned count = recent_flaps(flaps, began_at);
    return count < FLAPS_BEFORE_WAIT
               ? 0
               : span_doubled(FIRST_FLAP_WAIT, count - FLAPS_BEFORE_WAIT, LONGEST_FLAP_WAIT);
}
