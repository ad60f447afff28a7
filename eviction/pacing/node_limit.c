#include "eviction/pacing/node_limit.h"

static void remove_slots(struct node_limit *limit, size_t first, size_t count)
{
    limit->count -= count;
    if (count)
        memmove(limit->slots + first, limit->slots + first + count,
                (limit->count - first) * sizeof *limit->slots);
}

mono_t node_limit_opens_at(struct node_limit *limit, unsigned per_minute, mono_t now)
{
    size_t over = 0;
    while (over < limit->count && limit->slots[over].at <= now - MINUTE)
        over++;
    remove_slots(limit, 0, over);
    return !per_minute || limit->count < per_minute
               ? now
               : limit->slots[limit->count - per_minute].at + MINUTE;
}

void node_limit_add(struct node_limit *limit, struct node_slot slot)
{
    struct node_slot *place = APPEND(limit->slots, limit->count);
    for (; place > limit->slots && place[-1].at > slot.at; place--)
        *place = place[-1];
    *place = slot;
}

void node_limit_give_back(struct node_limit *limit, uint64_t node_id)
{
    for (size_t i = limit->count; i--;) {
        if (limit->slots[i].node_id == node_id && !limit->slots[i].used)
            remove_slots(limit, i, 1);
    }
}

void node_limit_use(struct node_limit *limit, uint64_t node_id, mono_t now)
{
    node_limit_give_back(limit, node_id);
    node_limit_add(limit, (struct node_slot){.node_id = node_id, .at = now, .used = true});
}

void node_limit_clear(struct node_limit *limit)
{
    free(limit->slots);
    *limit = (struct node_limit){0};
}
