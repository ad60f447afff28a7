#include "eviction/handover.h"

#include "eviction/timing.h"

static const struct taint_clock *clock_of(const struct tracked_pod *tracked,
                                          const struct force_wait *wait)
{
    return clocks_find_id(&tracked->node->clocks, wait->clock_id);
}

void handover_save_force_waits(struct stamps *saved, const struct store *store,
                               const struct stamps *inherited, struct moment now)
{
    for (const struct tracked_pod *tracked = store->pods; tracked; tracked = tracked->hh.next) {
        const struct force_waits *waits = &tracked->removal.waits;
        for (size_t i = 0; i < waits->count; i++) {
            const struct force_wait *wait = &waits->items[i];
            const struct taint_clock *clock = clock_of(tracked, wait);
            if (!clock || !force_wait_is_running(wait))
                continue;
            mono_t began = force_wait_began_at(wait, tracked->member.owner->evicted_at);
            stamps_add(saved, id_of_taint(tracked->pod->uid, &clock->taint),
                       wall_from_mono(began, now));
        }
    }
    for (size_t i = 0; i < inherited->count; i++) {
        if (inherited->items[i].time.ms)
            stamps_add(saved, inherited->items[i].id, inherited->items[i].time);
    }
}

static uint64_t id_of_owner(const struct pod *pod)
{
    AUTO_FREE char *key = owner_key(pod);
    return id_of_uid(key);
}

void handover_note_eviction(struct stamps *inherited, const struct pod *pod, wall_t at)
{
    if (inherited->count && *pod->owner_uid)
        stamps_put(inherited, id_of_owner(pod), at);
}

void handover_resume_force_waits(struct stamps *inherited, const struct tracked_pod *tracked,
                                 struct force_waits *due, struct moment at, mono_t now)
{
    for (size_t i = 0; inherited->count && i < due->count; i++) {
        struct force_wait *wait = &due->items[i];
        const struct taint_clock *clock = clock_of(tracked, wait);
        struct stamp *stamp = stamps_find(inherited, id_of_taint(tracked->pod->uid, &clock->taint));
        if (!stamp || !stamp->time.ms)
            continue;
        mono_t began = MIN(mono_from_wall(stamp->time, at), at.mono);
        stamp->time.ms = 0;
        if (!force_wait_is_under(clock, began))
            continue;
        const struct stamp *eviction = stamps_find(inherited, id_of_owner(tracked->pod));
        if (eviction)
            began = MAX(began, MIN(mono_from_wall(eviction->time, at), now));
        wait->refused_at = MAX(began, wait->due_at);
    }
}

void handover_save_node_limit(struct saved_waits *saved, const struct store *store,
                              const struct node_limit *limit, struct moment now)
{
    for (size_t i = 0; i < limit->count; i++) {
        const struct node_slot *slot = &limit->slots[i];
        if (slot->used && slot->at > now.mono - MINUTE)
            stamps_add(&saved->node_slots, slot->node_id, wall_from_mono(slot->at, now));
    }
    for (const struct tracked_node *node = store->nodes; node; node = node->hh.next) {
        for (size_t i = 0; i < node->clocks.count; i++) {
            const struct taint_clock *clock = &node->clocks.items[i];
            if (clock->draining)
                stamps_add(&saved->draining, id_of_taint(node->node->uid, &clock->taint),
                           wall_from_mono(clock->start, now));
        }
    }
}

static bool is_same_time(mono_t a, mono_t b)
{
    return llabs(a - b) <= SAME_TIME_WITHIN;
}

// A standby may have watched the taint appear long before the last leader first saw it.
static bool is_same_taint(const struct taint_clock *clock, mono_t saved_start)
{
    return is_same_time(saved_start, clock->start) ||
           (clock->source == CLOCK_WATCHED && saved_start > clock->start);
}

// A leader that takes over from itself reads its own slots.
static bool is_counted(const struct node_limit *limit, struct node_slot slot)
{
    for (size_t i = 0; i < limit->count; i++) {
        if (limit->slots[i].node_id == slot.node_id && is_same_time(limit->slots[i].at, slot.at))
            return true;
    }
    return false;
}

void handover_restore_node_limit(const struct saved_waits *saved, struct store *store,
                                 struct node_limit *limit, struct moment now)
{
    struct node_limit fresh = {0};
    for (size_t i = 0; i < saved->node_slots.count; i++) {
        const struct stamp *stamp = &saved->node_slots.items[i];
        struct node_slot slot = {stamp->id, MIN(mono_from_wall(stamp->time, now), now.mono), true};
        if (!is_counted(limit, slot))
            *APPEND(fresh.slots, fresh.count) = slot;
    }
    // Another leader has given out slots, and knew nothing of those that this one had yet to use.
    for (struct tracked_node *node = fresh.count ? store->nodes : NULL; node;
         node = node->hh.next) {
        if (node->slot_unused)
            node_limit_give_back(limit, id_of_uid(node->node->uid));
        node->slot_unused = false;
    }
    for (size_t i = 0; i < fresh.count; i++)
        node_limit_add(limit, fresh.slots[i]);
    node_limit_clear(&fresh);
    for (struct tracked_node *node = store->nodes; node; node = node->hh.next) {
        const struct stamp *slot = stamps_find(&saved->node_slots, id_of_uid(node->node->uid));
        if (slot)
            node->last_slot_at =
                MAX(node->last_slot_at, MIN(mono_from_wall(slot->time, now), now.mono));
        for (size_t i = 0; i < node->clocks.count; i++) {
            struct taint_clock *clock = &node->clocks.items[i];
            const struct stamp *stamp =
                stamps_find(&saved->draining, id_of_taint(node->node->uid, &clock->taint));
            clock->draining |= stamp && is_same_taint(clock, mono_from_wall(stamp->time, now));
        }
    }
}
