#include "eviction/rules/clocks.h"

#include "eviction/rules/failures.h"
#include "eviction/rules/policy.h"

static struct taint_fingerprint fingerprint_of(const struct node *node, const struct taint *taint)
{
    bool added = taint->added.ms;
    return (struct taint_fingerprint){added,
                                      (added ? taint->added : node->taints_written).ms / 1000};
}

static bool same_fingerprint(struct taint_fingerprint a, struct taint_fingerprint b)
{
    return a.is_time_added == b.is_time_added && a.seconds == b.seconds;
}

struct taint_clock *clocks_find(const struct clocks *clocks, const struct taint *taint)
{
    for (size_t i = 0; i < clocks->count; i++) {
        if (taint_same(&clocks->items[i].taint, taint))
            return &clocks->items[i];
    }
    return NULL;
}

struct taint_clock *clocks_find_id(const struct clocks *clocks, uint64_t id)
{
    for (size_t i = 0; i < clocks->count; i++) {
        if (clocks->items[i].id == id)
            return &clocks->items[i];
    }
    return NULL;
}

static void start_clock(struct clocks *clocks, const struct node *node, const struct taint *taint,
                        struct sighting seen, struct moment now)
{
    struct taint_clock *clock = APPEND(clocks->items, clocks->count);
    clock->taint = taint_copy(taint);
    clock->id = ++clocks->last_id;
    clock->fingerprint = clock->first_fingerprint = fingerprint_of(node, taint);
    clock->source = seen.live         ? CLOCK_WATCHED
                    : taint->added.ms ? CLOCK_TIME_ADDED
                                      : CLOCK_FIRST_SEEN;
    clock->start = now.mono;
    // A watch that was away shows a taint late, and another replica may have seen it in time.
    clock->earliest_start =
        seen.live ? MAX(now.mono - seen.lag, mono_from_wall(node->taints_written, now)) : LONG_AGO;
    if (clock->source == CLOCK_TIME_ADDED) {
        // However old its timeAdded, it was not there when the node was last seen.
        mono_t earliest = clocks->seen ? clocks->seen_at : LONG_AGO;
        clock->start = MIN(MAX(mono_from_wall(taint->added, now), earliest), now.mono);
    }
    clock->outage_start = clock->start;
}

// A list can't show that there was no gap, unless both taints were seen together.
static void carry_outage(struct clocks *clocks, size_t survivors, struct taint_clock *ended,
                         bool live)
{
    struct taint twin;
    struct taint_clock *heir =
        taint_outage_twin(&ended->taint, &twin) ? clocks_find(clocks, &twin) : NULL;
    if (!heir || (!live && heir >= clocks->items + survivors))
        return;
    heir->outage_start = MIN(heir->outage_start, ended->outage_start);
    heir->draining |= ended->draining;
    ended->replaced = true;
}

// A node's taints seldom change their order, so each search begins where the last one ended.
static const struct taint *find_taint_from(const struct node *node, const struct taint *taint,
                                           size_t *next)
{
    for (size_t i = 0; i < node->taint_count; i++) {
        size_t place = (*next + i) % node->taint_count;
        if (taint_same(&node->taints[place], taint)) {
            *next = place + 1;
            return &node->taints[place];
        }
    }
    return NULL;
}

// The earliest sign of the failure, but never from before the node was last seen without one.
static mono_t failure_began_at(const struct clocks *clocks, const struct node *node,
                               struct moment now)
{
    mono_t at = node->unready ? past_api_time(node->ready_changed, now) : now.mono;
    for (size_t i = 0; i < clocks->count; i++) {
        struct taint of_any_effect = clocks->items[i].taint;
        of_any_effect.effect = EFFECT_NO_EXECUTE;
        if (taint_kind(&of_any_effect) != TAINT_OTHER ||
            taint_same(&clocks->items[i].taint, &suspect_taint))
            at = MIN(at, clocks->items[i].outage_start);
    }
    return clocks->seen ? MAX(at, clocks->seen_at) : at;
}

// Returns whether the node has gone down or has returned.
static bool update_failure(struct clocks *clocks, const struct node *node, struct sighting seen,
                           struct moment now)
{
    struct node_failure before = clocks->seen ? clocks->failure : NO_NODE_FAILURE, after = before;
    bool down = node_is_down(node), was_down = before.ended_at == NEVER;
    if (down && !was_down)
        after = (struct node_failure){seen.live ? now.mono : failure_began_at(clocks, node, now),
                                      NEVER};
    else if (!down && was_down && seen.live)
        after.ended_at = now.mono;
    else if (!down && was_down) // It may have been back unseen, and down again.
        after = (struct node_failure){MAX(before.began_at, past_time(node->ready_changed, now)),
                                      now.mono};
    else if (!down && node->ready_changed.ms > clocks->ready_changed.ms) // It was down unseen.
        after = (struct node_failure){past_time(node->ready_changed, now),
                                      past_api_time(node->ready_changed, now)};
    clocks->failure = after;
    clocks->ready_changed = node->ready_changed;
    return after.began_at != before.began_at || after.ended_at != before.ended_at;
}

bool clocks_update(struct clocks *clocks, const struct node *node, struct sighting seen,
                   struct moment now, struct clocks *ended)
{
    bool rewritten = false;
    size_t survivors = 0, next = 0;
    AUTO_FREE bool *has_clock = xcalloc(node->taint_count, sizeof *has_clock);
    for (size_t i = 0; i < clocks->count; i++) {
        struct taint_clock clock = clocks->items[i];
        const struct taint *taint = find_taint_from(node, &clock.taint, &next);
        bool same = taint && same_fingerprint(clock.fingerprint, fingerprint_of(node, taint));
        if (!taint || (!same && !seen.live)) {
            *APPEND(ended->items, ended->count) = clock;
            continue;
        }
        rewritten |= !same;
        has_clock[taint - node->taints] = true;
        clock.fingerprint = fingerprint_of(node, taint);
        clocks->items[survivors++] = clock;
    }
    clocks->count = survivors;
    for (size_t i = 0; i < node->taint_count; i++) {
        const struct taint *taint = &node->taints[i];
        bool may_evict = taint->effect == EFFECT_NO_EXECUTE || taint->effect == EFFECT_NO_SCHEDULE;
        if (may_evict && !has_clock[i])
            start_clock(clocks, node, taint, seen, now);
    }
    for (size_t i = 0; i < ended->count; i++)
        carry_outage(clocks, survivors, &ended->items[i], seen.live);
    rewritten |= update_failure(clocks, node, seen, now);
    clocks->seen = true;
    clocks->seen_at = now.mono;
    return rewritten || ended->count || clocks->count > survivors;
}

void clocks_free(struct clocks *clocks)
{
    for (size_t i = 0; i < clocks->count; i++)
        taint_free(&clocks->items[i].taint);
    free(clocks->items);
    *clocks = (struct clocks){0};
}

struct ledger_entry clock_record(const struct taint_clock *clock, struct moment now)
{
    return (struct ledger_entry){wall_from_mono(clock->start, now),
                                 wall_from_mono(clock->outage_start, now), clock->fingerprint};
}

void clock_adopt(struct taint_clock *clock, const struct ledger_entry *entry, struct moment now)
{
    // An entry with the first fingerprint is good too: since then this process has watched.
    if (!same_fingerprint(entry->fingerprint, clock->fingerprint) &&
        !same_fingerprint(entry->fingerprint, clock->first_fingerprint))
        return;
    mono_t start = past_time(entry->start, now);
    if (start < clock->earliest_start || (clock->source == CLOCK_WATCHED && start >= clock->start))
        return;
    clock->source = CLOCK_LEDGER;
    clock->start = start;
    clock->outage_start = MIN(mono_from_wall(entry->outage_start, now), start);
}

void pod_clock_update(struct pod_clock *clock, const struct pod *previous, const struct pod *pod,
                      struct sighting seen, struct moment now)
{
    if (!previous)
        *clock = (struct pod_clock){.first_seen = now.mono,
                                    .arrival = now.mono,
                                    .hold_until = LONG_AGO,
                                    .watched = seen.live && !seen.lag};
    // As with taints, what the watch showed is proof against a skewed clock.
    if (!clock->watched && pod->scheduled.ms &&
        (!previous || previous->scheduled.ms != pod->scheduled.ms))
        clock->arrival = MIN(past_api_time(pod->scheduled, now), clock->first_seen);
    // After a restore of etcd, a list may show that it has been deleted anew.
    if (!pod->terminating)
        clock->left_at = NEVER;
    else if (!previous || !previous->terminating ||
             (!seen.live && pod->deleted.ms > previous->deleted.ms))
        clock->left_at = seen.live && !seen.lag ? now.mono : past_api_time(pod->deleted, now);
    if (pod_is_detached(pod) && !(previous && pod_is_detached(previous) &&
                                  previous->detachment->since.ms == pod->detachment->since.ms))
        clock->detached_at = (seen.live && !seen.lag) || !pod->detachment->since.ms
                                 ? now.mono
                                 : past_time(pod->detachment->since, now);
    if (pod->set_unready &&
        !(previous && previous->set_unready && previous->unready_since.ms == pod->unready_since.ms))
        clock->unready_at =
            seen.live && !seen.lag ? now.mono : past_api_time(pod->unready_since, now);
    if (!previous || !streq(previous->hold_until, pod->hold_until)) {
        wall_t until;
        bool readable = pod->hold_until && wall_parse(pod->hold_until, &until);
        clock->hold_until = readable ? MAX(mono_from_wall(until, now), LONG_AGO + 1) : LONG_AGO;
    }
}

bool pod_clock_arrived_after(const struct pod_clock *clock, mono_t time)
{
    // A listed arrival is up to a second late. Two conversions of one wall time also differ a
    // little, since the wall clock and the monotonic one are not read at the same instant.
    span_t doubt = clock->watched ? 0 : SECOND + 10 * MILLISECOND;
    return clock->arrival > time_add(time, doubt);
}
