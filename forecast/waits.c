#include "forecast/waits.h"

#include "eviction/force.h"
#include "eviction/pacing/node_limit.h"
#include "eviction/rules/waves.h"
#include "eviction/timing.h"
#include "forecast/impact.h"

static bool is_limited(const struct row *row)
{
    return !row->decision.exempt && !row->preempted;
}

static bool has_begun(const struct row *row, const struct saved_waits *saved, struct moment now)
{
    const struct taint_clock *clock = row->decision.cause.clock;
    const struct stamp *stamp =
        stamps_find(&saved->draining, id_of_taint(row->input.node->uid, &clock->taint));
    return stamp && mono_from_wall(stamp->time, now) + SAME_TIME_WITHIN >= clock->start;
}

void wait_for_node_limit(struct row *const *rows, size_t count, const struct saved_waits *saved,
                         struct moment now)
{
    unsigned per_minute = count ? rows[0]->input.policy->max_nodes_per_minute : 0;
    struct node_limit limit = {0};
    AUTO_JSON begins_at = json_object(); // by node
    for (size_t i = 0; i < saved->node_slots.count; i++)
        node_limit_add(
            &limit, (struct node_slot){.at = mono_from_wall(saved->node_slots.items[i].time, now)});
    for (size_t i = 0; per_minute && i < count; i++) {
        struct row *row = rows[i];
        if (!is_limited(row) || has_begun(row, saved, now))
            continue;
        const json_t *known = json_object_get(begins_at, row->input.node->name);
        mono_t at = known ? json_integer_value(known)
                          : node_limit_opens_at(&limit, per_minute, row->leaves_at);
        if (!known) {
            node_limit_add(&limit, (struct node_slot){.at = at});
            json_object_set_new_nocheck(begins_at, row->input.node->name, json_integer(at));
        }
        if (row_wait(row, ROW_LIMIT, at, at))
            row->limit = "maxNodesPerMinute";
    }
    node_limit_clear(&limit);
}

void wait_for_rate_limit(struct row *const *rows, size_t count)
{
    double rate = count ? rows[0]->input.policy->max_evictions_per_second : 0;
    span_t gap = rate > 0 ? (span_t)MIN((double)SECOND / rate, (double)(1000 * HOUR)) : 0;
    mono_t free_at = LONG_AGO;
    for (size_t i = 0; gap && i < count; i++) {
        struct row *row = rows[i];
        if (!is_limited(row))
            continue;
        mono_t at = MAX(free_at, row->leaves_at);
        free_at = time_add(at, gap);
        // Times are shown in whole seconds.
        if (at - row->leaves_at >= SECOND && row_wait(row, ROW_LIMIT, at, at))
            row->limit = "maxEvictionsPerSecond";
    }
}

static const void *next_on_node(const void *cursor, struct wave_neighbour *neighbour)
{
    const struct row *row = cursor;
    span_t grace = span_times(MAX(row->input.pod->grace_seconds, 0), SECOND);
    bool timed = row->step == STEP_DONE && row->state != ROW_FINISHING;
    *neighbour =
        (struct wave_neighbour){row->input.pod, row->input.pod_clock,
                                timed ? time_add(row->leaves_at, grace) : NEVER, row->order};
    return row->next_on_node;
}

void wait_for_wave(struct row *row, const struct row *first_on_node)
{
    row->held_by = NULL;
    if (row->preempted)
        return;
    // The wait counts from the deadline, unless the node is still to begin.
    mono_t from = row->state == ROW_LIMIT ? row->wait_ends : LONG_AGO, before = row->leaves_at;
    struct wave_wait wait = waves_wait(&row->input, next_on_node, first_on_node, from, before);
    const struct row *last = wait.waits_for;
    if (last && row_wait(row, ROW_WAVE, wait.until, wait.at_latest))
        row->waits_for = last->input.pod;
    if (wait.open_ended && row->leaves_at > before)
        row->held_by = last;
}

mono_t force_time(const struct row *row, mono_t refused_at, const struct saved_waits *saved,
                  struct moment now)
{
    const struct clocks *clocks = row->input.clocks;
    mono_t at = row->hard_end;
    for (const struct taint_clock *clock = clocks->items; clock < clocks->items + clocks->count;
         clock++) {
        // Another tool's Eviction is let through at its time, but no budget is overridden.
        if (!policy_evicts_for(row->input.policy, &clock->taint) ||
            taint_same(&clock->taint, &eviction_taint))
            continue;
        struct taint_decision decision = decide_taint(&row->input, clock);
        span_t wait = decision.effective.value[SETTING_FORCE_AFTER];
        const struct stamps *waits = &saved->force_waits;
        const struct stamp *stamp =
            waits->count ? stamps_find(waits, id_of_taint(row->input.pod->uid, &clock->taint))
                         : NULL;
        mono_t stamped = stamp ? mono_from_wall(stamp->time, now) : LONG_AGO;
        bool running = stamp && force_wait_is_under(clock, stamped);
        mono_t began = MAX(running ? stamped : refused_at, decision.deadline);
        at = MIN(at, time_add(wait ? MAX(began, row->impact->evicted_at) : began, wait));
    }
    return at;
}
