#include "drain/earlier.h"

#include "drain/record.h"
#include "eviction/timing.h"
#include "k8s/decode.h"
#include "k8s/decode_selector.h"
#include "model/kinds.h"

// NEVER if it is unknown.
static mono_t start_of(const struct taint_clock *clock, struct moment now)
{
    if (clock->source == CLOCK_FIRST_SEEN)
        return NEVER;
    mono_t added = clock->taint.added.ms ? mono_from_wall(clock->taint.added, now) : NEVER;
    return MIN(clock->outage_start, added);
}

// An old taint beside the drain's, such as that of a dedicated node, is no part of the drain.
static bool is_part(const struct progress *progress, const struct clocks *clocks,
                    const struct taint_clock *clock, struct moment now)
{
    bool beside_drain = false;
    for (size_t i = 0; i < clocks->count; i++)
        beside_drain |= &clocks->items[i] != clock && taint_is_own_drain(&clocks->items[i].taint);
    return policy_evicts_for(&progress->installation.installed.policy, &clock->taint) &&
           !(beside_drain && start_of(clock, now) < now.mono - FOLLOWED_FOR);
}

void earlier_find_start(struct progress *progress, struct moment now)
{
    mono_t first = NEVER;
    for (const struct clocks *clocks = progress->clocks;
         clocks < progress->clocks + progress->node_count; clocks++) {
        for (size_t i = 0; i < clocks->count; i++) {
            if (!is_part(progress, clocks, &clocks->items[i], now))
                continue;
            mono_t start = start_of(&clocks->items[i], now);
            if (start == NEVER)
                return;
            first = MIN(first, start);
        }
    }
    if (first == NEVER)
        return;
    wall_t began = wall_from_mono(first, now);
    if (!progress->began.ms || began.ms < progress->began.ms)
        progress->began = began;
}

// Returns whether the record accounts for every taint that may have cost a pod.
static bool add_recorded(struct progress *progress, size_t index, struct moment now)
{
    const struct drained_node *node = &progress->nodes[index];
    const struct clocks *clocks = &progress->clocks[index];
    const json_t *object = mirror_find(&progress->mirrors[FOLLOWED_NODES], "", node->name);
    AUTO_JSON entries = decode_recorded_workloads(object);
    size_t i;
    const json_t *entry;
    json_array_foreach(entries, i, entry)
        workload_add_recorded(&progress->workloads, entry, node->name);
    bool accounted = true;
    for (i = 0; i < clocks->count; i++) {
        bool own = taint_is_own_drain(&clocks->items[i].taint);
        if (!is_part(progress, clocks, &clocks->items[i], now) || (own && node->tainted_from))
            continue;
        progress->joined_late = true;
        accounted &= entries && own && !record_began_late(object);
    }
    return accounted;
}

static void guess_owners(struct progress *progress, enum workload workload,
                         const struct node *const *nodes, size_t count)
{
    const char *kind =
        workload_names[workload == WORKLOAD_DEPLOYMENT ? WORKLOAD_REPLICA_SET : workload];
    for (const struct mirrored *item = progress->mirrors[FOLLOWED_OWNERS + workload].items; item;
         item = item->hh.next) {
        const json_t *owner = item->object;
        struct selector selector =
            decode_label_map(json_at(owner, "spec.template.spec"), "nodeSelector", &(bool){true});
        bool fits = false;
        for (size_t i = 0; !fits && json_is_object(owner) && i < count; i++)
            fits = selector_matches(&selector, &nodes[i]->labels, NULL);
        selector_free(&selector);
        if (!fits)
            continue;
        AUTO_FREE char *alias = workload == WORKLOAD_REPLICA_SET ? deployment_name_of(owner) : NULL;
        struct workload_key key = {json_text_at(owner, "metadata.namespace"), kind,
                                   alias ? alias : json_text_at(owner, "metadata.name"),
                                   alias ? WORKLOAD_DEPLOYMENT : workload};
        workload_add(&progress->workloads, key, SOURCE_GUESS);
    }
}

void earlier_losses_add(struct progress *progress, struct moment now)
{
    AUTO_FREE const struct node **unaccounted = NULL;
    size_t count = 0;
    for (size_t i = 0; i < progress->node_count; i++) {
        if (!add_recorded(progress, i, now))
            *APPEND(unaccounted, count) = progress->objects[i];
    }
    if (!count)
        return;
    for (unsigned workload = 0; workload < WORKLOAD_COUNT; workload++) {
        if (workload_kinds[workload].resource)
            guess_owners(progress, (enum workload)workload, unaccounted, count);
    }
    for (const struct mirrored *item = progress->mirrors[FOLLOWED_PODS].items; item;
         item = item->hh.next) {
        const struct pod *pod = item->object;
        if (pod->workload == WORKLOAD_OTHER && !pod->ready && !pod->mirror)
            workload_add(&progress->workloads, workload_key_of(pod), SOURCE_GUESS);
    }
}
