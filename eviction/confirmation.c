#include "eviction/confirmation.h"

#include "base/backoff.h"
#include "eviction/timing.h"

#include <utlist.h>

enum {
    READS_IN_FLIGHT = 24,
    // When very many pods come due at once, their lists would be stale before their turn.
    LISTS_AHEAD_PER_SECOND = 10,
    // The first reads that differ from the watch may come from a server that is behind.
    FAILURES_BEFORE_RELIST = 2,
};

void confirmer_init(struct confirmer *confirmer, uint64_t *random)
{
    *confirmer = (struct confirmer){.random = random};
    alarms_init(&confirmer->alarms);
    bucket_configure(&confirmer->lists_ahead, LISTS_AHEAD_PER_SECOND, 2 * LISTS_AHEAD_PER_SECOND,
                     0);
}

void confirmer_free(struct confirmer *confirmer)
{
    heap_free(&confirmer->alarms);
}

static bool watch_is_behind(const struct confirmation *confirmation, const struct node *watched)
{
    return confirmation->read && confirmation->read->version > watched->version;
}

static bool pods_are_known(const struct confirmation *confirmation, bool retry, mono_t at)
{
    return confirmation->pods_current &&
           confirmation->listed_at >= at - (retry ? LISTED_FOR_RETRIES : CONFIRMED_FOR);
}

mono_t confirmation_ends_at(const struct confirmation *confirmation)
{
    return confirmation->read_at + CONFIRMED_FOR;
}

bool confirmation_holds(const struct confirmation *confirmation, const struct node *watched,
                        struct confirmation_need need, mono_t now)
{
    return confirmation->read && now < confirmation_ends_at(confirmation) &&
           confirmation->read_began >= need.since &&
           pods_are_known(confirmation, need.retry, confirmation->read_began) &&
           !watch_is_behind(confirmation, watched) &&
           node_find_taint(confirmation->read, need.taint);
}

void confirmation_send(struct confirmer *confirmer, struct confirmation *confirmation,
                       enum confirmation_request request, mono_t now)
{
    confirmation->request = request;
    confirmation->requested_at = now;
    if (!confirmation->unconfirmed_since)
        confirmation->unconfirmed_since = now;
    confirmer->reads_in_flight += request == CONFIRM_READ_NODE;
    DL_APPEND(confirmer->in_flight, confirmation);
}

static void end_request(struct confirmer *confirmer, struct confirmation *confirmation)
{
    confirmer->reads_in_flight -= confirmation->request == CONFIRM_READ_NODE;
    confirmation->request = CONFIRM_NOTHING;
    DL_DELETE(confirmer->in_flight, confirmation);
}

enum confirmation_request confirmation_begin(struct confirmer *confirmer,
                                             struct confirmation *confirmation,
                                             const struct node *watched, bool retry, mono_t now)
{
    if (confirmation->request != CONFIRM_NOTHING || watch_is_behind(confirmation, watched) ||
        now < confirmation->retry_at)
        return CONFIRM_NOTHING;
    confirmation_send(
        confirmer, confirmation,
        pods_are_known(confirmation, retry, now) ? CONFIRM_READ_NODE : CONFIRM_LIST_PODS, now);
    return confirmation->request;
}

bool confirmer_can_read(const struct confirmer *confirmer)
{
    return confirmer->reads_in_flight < READS_IN_FLIGHT;
}

bool confirmation_lists_ahead(struct confirmer *confirmer, struct confirmation *confirmation,
                              mono_t deadline, mono_t now)
{
    if (now < time_add(deadline, -LIST_AHEAD) || now >= deadline ||
        now - MAX(confirmation->listed_at, confirmation->listed_ahead_at) <= LIST_AHEAD_EVERY ||
        bucket_ready_at(&confirmer->lists_ahead, 0, now) > now)
        return false;
    bucket_add(&confirmer->lists_ahead, -1, now);
    confirmation->listed_ahead_at = now;
    return true;
}

mono_t confirmation_holds_turn_until(const struct confirmation *confirmation, mono_t now)
{
    mono_t since = confirmation->unconfirmed_since ? confirmation->unconfirmed_since : now;
    return MIN(now + TURN_WAIT, since + UNCONFIRMED_TOO_LONG);
}

// A slow answer may be an old one. But if the server is slow every time, pods must still go.
static bool is_timely(bool slow, bool *last_was_slow)
{
    bool timely = !slow || *last_was_slow;
    *last_was_slow = slow;
    return timely;
}

void confirmation_pods_listed(struct confirmer *confirmer, struct confirmation *confirmation,
                              span_t took, mono_t now)
{
    confirmation->listed_at = now;
    confirmation->pods_current = is_timely(took > SLOW_LIST, &confirmation->list_was_slow);
    if (confirmation->request == CONFIRM_LIST_PODS)
        end_request(confirmer, confirmation);
}

void confirmation_invalidate_pods(struct confirmation *confirmation)
{
    confirmation->pods_current = false;
}

static void replace_read(struct confirmation *confirmation, struct node *read)
{
    node_free(confirmation->read);
    confirmation->read = read;
}

static void retry_later(struct confirmer *confirmer, struct confirmation *confirmation,
                        span_t retry_after, mono_t now)
{
    replace_read(confirmation, NULL);
    confirmation->retry_at =
        now + backoff(confirmer->random, ++confirmation->failures, retry_after);
}

// A read that is no newer than the watch must show every taint that the watch does.
static bool agrees(const struct node *watched, const struct node *read)
{
    bool same = streq(read->uid, watched->uid);
    for (size_t i = 0; same && read->version <= watched->version && i < watched->taint_count; i++)
        same = node_find_taint(read, &watched->taints[i]);
    return same;
}

bool confirmation_node_read(struct confirmer *confirmer, struct confirmation *confirmation,
                            const struct node *watched, struct node *read, bool pods_current,
                            span_t retry_after, mono_t now)
{
    span_t took = now - confirmation->requested_at;
    bool timely = is_timely(took > SLOW_READ, &confirmation->read_was_slow) && took <= USELESS_READ;
    end_request(confirmer, confirmation);
    if (!read || !timely || !agrees(watched, read)) {
        bool relist = read && timely && confirmation->failures >= FAILURES_BEFORE_RELIST;
        node_free(read);
        retry_later(confirmer, confirmation, retry_after, now);
        return relist;
    }
    labels_free(&read->labels); // only the taints are needed
    replace_read(confirmation, read);
    confirmation->read_began = confirmation->requested_at;
    confirmation->read_at = now;
    confirmation->pods_current &= pods_current;
    if (!watch_is_behind(confirmation, watched)) {
        confirmation->failures = 0;
        confirmation->unconfirmed_since = 0;
    }
    return false;
}

struct confirmation_step confirmation_step(struct confirmer *confirmer,
                                           struct confirmation *confirmation,
                                           const struct node *watched, mono_t now)
{
    mono_t stalled_at = confirmation->read_at + CATCH_UP_WITHIN;
    bool stalled = watch_is_behind(confirmation, watched) && now >= stalled_at;
    if (stalled)
        retry_later(confirmer, confirmation, 0, now);
    mono_t wake = watch_is_behind(confirmation, watched) ? stalled_at
                  : now < confirmation->retry_at         ? confirmation->retry_at
                                                         : NEVER;
    alarm_set(&confirmer->alarms, &confirmation->alarm, wake);
    return (struct confirmation_step){.relist_nodes = stalled,
                                      .ended = wake == NEVER &&
                                               confirmation->request == CONFIRM_NOTHING};
}

size_t confirmer_pods_ahead(const struct confirmer *confirmer, mono_t now, mono_t *until)
{
    size_t count = 0;
    *until = NEVER;
    // From the newest back, since thousands of older lists can be waiting to start.
    for (const struct confirmation *each = confirmer->in_flight ? confirmer->in_flight->prev : NULL;
         each && now < each->requested_at + ORDER_WAIT;
         each = each == confirmer->in_flight ? NULL : each->prev) {
        count += each->waiting;
        *until = each->requested_at + ORDER_WAIT;
    }
    return count;
}

void confirmation_reset(struct confirmer *confirmer, struct confirmation *confirmation)
{
    if (confirmation->request != CONFIRM_NOTHING)
        end_request(confirmer, confirmation);
    confirmation->failures = 0;
    confirmation->unconfirmed_since = 0;
    confirmation->list_was_slow = false;
    confirmation->retry_at = LONG_AGO;
    confirmation->pods_current = false;
    alarm_clear(&confirmation->alarm);
    replace_read(confirmation, NULL);
}
