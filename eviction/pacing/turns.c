#include "eviction/pacing/turns.h"

#include "eviction/timing.h"

#include <utlist.h>

static void schedule_turn(struct heap *alarms, struct retry_turns *turns)
{
    mono_t at = turns->turn ? turns->turn_ends_at : turns->turn_at;
    alarm_set(alarms, &turns->alarm, turns->waiting ? at : NEVER);
}

static span_t round_length(const struct retry_turns *turns)
{
    return span_doubled(FIRST_ROUND, turns->rounds, LONGEST_ROUND);
}

static void start_over(struct retry_turns *turns)
{
    turns->rounds = 0;
    turns->dry_since = 0;
}

void turns_wait(struct heap *alarms, struct retry_turns *turns, struct turn_taker *pod, mono_t now)
{
    if (!turns->waiting && !turns->turn)
        turns->turn_at = MAX(turns->turn_at, now + round_length(turns));
    DL_APPEND(turns->waiting, pod);
    schedule_turn(alarms, turns);
}

void turns_stop_waiting(struct heap *alarms, struct retry_turns *turns, struct turn_taker *pod)
{
    DL_DELETE(turns->waiting, pod);
    schedule_turn(alarms, turns);
}

void turns_note_refusal(struct retry_turns *turns, struct turn_taker *pod)
{
    turns->refused += !pod->refused;
    pod->refused = true;
}

// The budget may have room for the next pod too.
void turns_note_eviction(struct heap *alarms, struct retry_turns *turns, mono_t now)
{
    start_over(turns);
    turns->turn_at = now;
    schedule_turn(alarms, turns);
}

void turns_leave(struct heap *alarms, struct retry_turns *turns, struct turn_taker *pod)
{
    turns->refused -= pod->refused;
    pod->refused = false;
    if (turns->turn == pod)
        turns->turn = NULL;
    if (!turns->refused)
        start_over(turns);
    schedule_turn(alarms, turns);
}

struct turn_taker *turns_give_next(struct heap *alarms, mono_t now, mono_t *wake)
{
    struct alarm *alarm = alarms_due(alarms, now, wake);
    if (!alarm)
        return NULL;
    struct retry_turns *turns = CONTAINER(alarm, struct retry_turns, alarm);
    turns->turn_ends_at = NEVER;
    return turns->turn = turns->waiting;
}

void turns_limit(struct heap *alarms, struct retry_turns *turns, const struct turn_taker *pod,
                 mono_t until)
{
    if (turns->turn != pod)
        return;
    turns->turn_ends_at = until;
    schedule_turn(alarms, turns);
}

void turns_end(struct heap *alarms, struct retry_turns *turns, const struct turn_taker *pod,
               mono_t sent_at)
{
    if (turns->turn != pod)
        return;
    turns->turn = NULL;
    turns->rounds++;
    turns->turn_at = sent_at + round_length(turns);
    schedule_turn(alarms, turns);
}
