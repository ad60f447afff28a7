#include "eviction/engine/doubts.h"

#include "eviction/engine/reads.h"
#include "eviction/timing.h"

// A bare pod, or one of a failed node, counts for no floor.
static bool may_count(const struct tracked_pod *tracked)
{
    return !tracked->pod->terminating && *tracked->pod->owner_uid &&
           !node_has_failed(tracked->node->node);
}

static bool removes_pod_that_may_count(const struct sent_request *request)
{
    return (request->kind == ACTION_EVICT || request->kind == ACTION_DELETE) && request->tracked &&
           may_count(request->tracked);
}

static mono_t time_of(const struct engine *engine, const struct stamp *inherited)
{
    return mono_from_wall(inherited->time, engine->inherited_at);
}

void step_doubts(struct engine *engine, mono_t now, mono_t *wake)
{
    // Most removals are answered at once, and a write for each would be a steady load.
    for (struct sent_request *each = engine->requests; each; each = each->next) {
        if (each->slow || !removes_pod_that_may_count(each))
            continue;
        mono_t slow_at = each->paced.sent_at + SLOW_ANSWER;
        each->slow = now >= slow_at;
        engine->ledger_revision += each->slow;
        if (!each->slow)
            *wake = MIN(*wake, slow_at);
    }
    if (engine->inherited_doubts.count && now >= engine->inherited_at.mono + REQUEST_LANDS_WITHIN)
        stamps_free(&engine->inherited_doubts);
}

static void save(struct stamps *saved, uint64_t id, mono_t until, struct moment now)
{
    if (until > now.mono)
        stamps_put(saved, id, wall_from_mono(until, now));
}

void save_doubts(const struct engine *engine, struct stamps *saved, struct moment now)
{
    for (const struct sent_request *each = engine->requests; each; each = each->next) {
        if (removes_pod_that_may_count(each) && each->slow)
            save(saved, id_of_uid(each->tracked->pod->uid),
                 each->paced.sent_at + REQUEST_LANDS_WITHIN, now);
    }
    for (const struct tracked_pod *each = engine->store.pods; each; each = each->hh.next) {
        if (each->doubtful_until > now.mono && may_count(each))
            save(saved, id_of_uid(each->pod->uid), each->doubtful_until, now);
    }
    // These include pods whose node has lost its taint.
    for (const struct sibling *each = engine->workloads.siblings; each; each = each->hh.next) {
        if (each->doubtful_until > now.mono && each->member.state == MEMBER_ACTIVE &&
            !each->member.node_failed)
            save(saved, id_of_uid(each->uid), each->doubtful_until, now);
    }
    const struct stamps *inherited = &engine->inherited_doubts;
    for (size_t i = 0; i < inherited->count; i++)
        save(saved, inherited->items[i].id, time_of(engine, &inherited->items[i]), now);
}

void inherit_doubts(struct engine *engine, const struct stamps *saved, struct moment now)
{
    // The last leader's clock may have been ahead.
    wall_t latest = wall_from_mono(now.mono + REQUEST_LANDS_WITHIN, now);
    stamps_free(&engine->inherited_doubts);
    for (size_t i = 0; i < saved->count; i++) {
        const struct stamp *each = &saved->items[i];
        if (each->time.ms > now.wall.ms)
            stamps_add(&engine->inherited_doubts, each->id,
                       (wall_t){MIN(each->time.ms, latest.ms)});
    }
    for (struct followed_workload *each = engine->workloads.by_key; each; each = each->hh.next)
        step_workload_soon(engine, each, now.mono);
}

mono_t inherited_doubt(const struct engine *engine, const char *uid)
{
    const struct stamps *inherited = &engine->inherited_doubts;
    const struct stamp *stamp = inherited->count ? stamps_find(inherited, id_of_uid(uid)) : NULL;
    return stamp ? time_of(engine, stamp) : LONG_AGO;
}
