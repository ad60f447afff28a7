#include "controller/events.h"

#include "base/intern.h"
#include "base/log.h"

#include <utlist.h>

enum { CAPACITY = 4096, AT_ONCE = 4, AT_ONCE_WHEN_FILLING = 24, TRIES = 5 };
// The part of the request budget that is left to removals. Retries of blocked pods leave 0.2 and
// may never end, so an Event that has waited long gets past them now and then.
#define RESERVE 0.25
#define OVERDUE_RESERVE 0.1
#define QUIET_FOR (100 * MILLISECOND)
#define LONGEST_WAIT (10 * SECOND)

struct queued_event {
    struct events *events;
    struct object_event event;
    mono_t queued_at;
    bool removal;
    unsigned tries;
    struct queued_event *prev, *next;
};

static struct queued_event **queue_of(struct events *events, const struct queued_event *queued)
{
    return queued->removal ? &events->removals : &events->ordinary;
}

static void destroy(struct queued_event **list, struct queued_event *queued)
{
    DL_DELETE(*list, queued);
    intern_release(queued->event.target.namespace);
    intern_release(queued->event.target.name);
    intern_release(queued->event.target.uid);
    intern_release(queued->event.message);
    free(queued);
}

void events_add(struct events *events, const struct event_target *target, const char *reason,
                bool warning, bool removal, const char *message)
{
    if (events->waiting >= CAPACITY) {
        events->dropped++;
        if (!removal || !events->ordinary)
            return;
        destroy(&events->ordinary, events->ordinary);
        events->waiting--;
    }
    struct moment now = moment_now();
    struct queued_event *queued = xcalloc(1, sizeof *queued);
    *queued = (struct queued_event){events,
                                    {{target->api_version, target->kind, intern(target->namespace),
                                      intern(target->name), intern(target->uid)},
                                     reason,
                                     intern(message),
                                     warning,
                                     now.wall},
                                    now.mono,
                                    removal};
    DL_APPEND(*queue_of(events, queued), queued);
    events->waiting++;
}

static void on_reply(void *context, const struct reply *reply)
{
    struct queued_event *queued = context;
    struct events *events = queued->events;
    bool transient = status_is_transient(reply->status);
    events->in_flight--;
    events->failures = transient ? events->failures + 1 : 0;
    if (transient)
        events->pause_until = mono_now() + reply_backoff(reply, events->failures);
    if (transient && ++queued->tries < TRIES) {
        DL_DELETE(events->sending, queued);
        DL_PREPEND(*queue_of(events, queued), queued);
        events->waiting++;
        return;
    }
    if (!reply_ok(reply)) {
        events->dropped++;
        LOG(events->warned ? LEVEL_DEBUG : LEVEL_WARN, "Event dropped", "error",
            reply_describe(reply).text);
    }
    events->warned = !reply_ok(reply);
    destroy(&events->sending, queued);
}

// A removal's message starts as the built-in's does. Added only here, the rest is shared in the
// queue.
static void post(struct events *events, struct queued_event *queued)
{
    struct object_event event = queued->event;
    AUTO_FREE char *prefixed = xasprintf("Marking for deletion Pod %s/%s: %s",
                                         event.target.namespace, event.target.name, event.message);
    event.message = queued->removal ? prefixed : event.message;
    call_post_event(events->client,
                    (struct call){.timeout = 15 * SECOND, .on_reply = on_reply, .context = queued},
                    &event);
}

mono_t events_step(struct events *events, mono_t last_removal_at, mono_t now)
{
    bool filling = events->waiting > CAPACITY / 2;
    while (events->waiting && events->in_flight < (filling ? AT_ONCE_WHEN_FILLING : AT_ONCE)) {
        struct queued_event *queued = events->removals;
        if (!queued || (events->ordinary && events->ordinary->queued_at < queued->queued_at &&
                        events->waiting < CAPACITY / 4))
            queued = events->ordinary;
        // Wait for a pause in the removals, unless that would cost the Event.
        mono_t quiet_at =
            filling ? now : MIN(last_removal_at + QUIET_FOR, queued->queued_at + LONGEST_WAIT);
        const struct bucket *rate = &events->client->rate;
        mono_t spare = bucket_ready_at(rate, RESERVE, now),
               scarce = bucket_ready_at(rate, OVERDUE_RESERVE, now);
        mono_t overdue = MAX(queued->queued_at + LONGEST_WAIT, events->sent_at + QUIET_FOR);
        mono_t affordable = MIN(spare, MAX(scarce, overdue));
        mono_t at = MAX(MAX(quiet_at, affordable), events->pause_until);
        if (at > now)
            return at;
        DL_DELETE(*queue_of(events, queued), queued);
        DL_APPEND(events->sending, queued);
        events->waiting--;
        events->in_flight++;
        events->sent_at = now;
        post(events, queued);
    }
    return NEVER;
}

bool events_are_pending(const struct events *events)
{
    return events->waiting || events->in_flight;
}

void events_free(struct events *events)
{
    struct queued_event **lists[] = {&events->removals, &events->ordinary, &events->sending};
    for (size_t i = 0; i < COUNT(lists); i++) {
        while (*lists[i])
            destroy(lists[i], *lists[i]);
    }
}
