#include "eviction/pacing/turns.h"

#include "eviction/timing.h"

static span_t round_length(const struct retry_turns *turns)
{
    return span_doubled(FIRST_ROUND, turns->rounds, LONGEST_ROUND);
}

static void start_over(struct retry_turns *turns)
{
    turns->rounds = 0;
    turns->dry_since = 0;
}

mono_t turns_next_at(const struct retry_turns *turns)
{
    return !turns->waiting ? NEVER : turns->turn ? turns->turn_ends_at : turns->turn_at;
}

void turns_wait(struct retry_turns *turns, mono_t now)
{
    if (!turns->waiting++ && !turns->turn)
        turns->turn_at = MAX(turns->turn_at, now + round_length(turns));
}

// The budget may have room for the next pod too.
void turns_note_eviction(struct retry_turns *turns, mono_t now)
{
    start_over(turns);
    turns->turn_at = now;
}

void turns_leave(struct retry_turns *turns, const void *pod, bool was_refused)
{
    turns->refused -= was_refused;
    if (turns->turn == pod)
        turns->turn = NULL;
    if (!turns->refused)
        start_over(turns);
}

void turns_end(struct retry_turns *turns, const void *pod, mono_t sent_at)
{
    if (turns->turn != pod)
        return;
    turns->turn = NULL;
    turns->rounds++;
    turns->turn_at = sent_at + round_length(turns);
}
