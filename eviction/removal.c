#include "eviction/removal.h"

#include "base/backoff.h"
#include "eviction/timing.h"

// A throttled DisruptionTarget patch is tried this often, and then the DELETE goes without it.
enum { THROTTLED_PATCHES = 3 };

static const struct removal_history nothing_tried = {.eviction_outcome = OUTCOME_UNSENT,
                                                     .eviction_answered_at = LONG_AGO,
                                                     .escalates_until = LONG_AGO};

bool removal_is_under_way(enum removal_state state)
{
    return state == REMOVAL_QUEUED || state == REMOVAL_CONFIRMING || state == REMOVAL_RECOUNTING ||
           state == REMOVAL_SENDING || state == REMOVAL_BLOCKED || state == REMOVAL_BACKING_OFF;
}

bool only_prepares_removal(enum action_kind request)
{
    return request == ACTION_DETACH || request == ACTION_DRY_RUN || request == ACTION_SET_UNREADY;
}

// Eviction, patch, DELETE. Each needs the one before it, and after a DELETE it starts again.
enum action_kind removal_next_request(const struct removal *removal, mono_t owner_evicted_at,
                                      mono_t now)
{
    const struct removal_history *history = &removal->history;
    if (only_prepares_removal(removal->goal))
        return removal->goal;
    if (now > history->escalates_until ||
        !force_follows(&removal->waits, owner_evicted_at, history->eviction_outcome,
                       history->eviction_answered_at))
        return ACTION_EVICT;
    return history->patches_left ? ACTION_SET_DISRUPTION : ACTION_DELETE;
}

// When a blocked pod is tried without its owner's turn: once, when forceAfter ends.
static mono_t unblock_at(const struct removal *removal, mono_t owner_evicted_at, mono_t now)
{
    if (removal->goal == ACTION_DRY_RUN) // The goal changes when forceAfter ends.
        return NEVER;
    if (removal_next_request(removal, owner_evicted_at, now) != ACTION_EVICT)
        return now;
    mono_t end = force_waits_end_at(&removal->waits, owner_evicted_at);
    return end > removal->history.eviction_answered_at ? end : NEVER;
}

static bool request_is_still_right(const struct removal *removal, const struct removal_event *event)
{
    const struct removal_request *sent = &event->sent;
    return force_waits_find(&removal->waits, sent->clock_id) &&
           (sent->kind == ACTION_EVICT ||
            sent->kind == removal_next_request(removal, event->owner_evicted_at, sent->sent_at));
}

static void note_answer(struct removal *removal, enum action_kind request, enum outcome outcome,
                        mono_t now)
{
    struct removal_history *history = &removal->history;
    if (outcome == OUTCOME_UNSENT || only_prepares_removal(request))
        return;
    if (request == ACTION_EVICT) {
        *history = (struct removal_history){outcome, now, .patches_left = THROTTLED_PATCHES};
        if (outcome_is_refusal(outcome))
            force_waits_note_refusal(&removal->waits, now);
    } else if (request == ACTION_SET_DISRUPTION) {
        history->patches_left = outcome == OUTCOME_THROTTLED ? history->patches_left - 1 : 0;
    }
    history->escalates_until = request == ACTION_DELETE ? LONG_AGO : now + ESCALATE_WITHIN;
}

// At the hard end, a request that hangs is taken for lost, which leads on to the DELETE.
static mono_t given_up_at(const struct removal *removal, const struct removal_request *sent)
{
    return force_waits_at_hard_end(&removal->waits) && sent->kind != ACTION_DELETE
               ? sent->sent_at + HARD_END_PATIENCE
               : NEVER;
}

static enum removal_state on_due_while_sending(struct removal *removal,
                                               const struct removal_event *event, mono_t now)
{
    if (!request_is_still_right(removal, event))
        return REMOVAL_QUEUED;
    if (now < given_up_at(removal, &event->sent))
        return REMOVAL_SENDING;
    note_answer(removal, event->sent.kind, OUTCOME_NETWORK, now);
    return REMOVAL_QUEUED;
}

// Returns whether a taint has just come due, which needs its own confirmation and Eviction.
static bool take_due_taints(struct removal *removal, const struct removal_event *event, mono_t now)
{
    bool begins = !removal_is_under_way(removal->state);
    bool new_taint = force_waits_update(&removal->waits, event->due);
    if (new_taint) {
        removal->due_since =
            begins && removal->state != REMOVAL_WAITING_FOR_WORKLOAD ? event->due_since : now;
        removal->history = nothing_tried;
    }
    if (new_taint && force_waits_at_hard_end(&removal->waits))
        removal->not_before = now;
    if (begins)
        removal->failures = 0;
    if (removal->state != REMOVAL_SENDING) // A request stays what it was when it was sent.
        removal->by_floor = event->by_floor;
    if (event->by_floor)
        force_waits_note_refusal(&removal->waits, now);
    return new_taint;
}

static enum removal_state on_workload_waits(struct removal *removal,
                                            const struct removal_event *event, mono_t now)
{
    take_due_taints(removal, event, now);
    // The watch may show the patch before its answer comes.
    if (removal->state == REMOVAL_SENDING && only_prepares_removal(event->sent.kind))
        return REMOVAL_SENDING;
    removal->history = nothing_tried;
    return REMOVAL_WAITING_FOR_WORKLOAD;
}

static enum removal_state on_due(struct removal *removal, const struct removal_event *event,
                                 mono_t now)
{
    bool new_taint = take_due_taints(removal, event, now);
    // A dry run is another try of an Eviction that was refused, and so waits for its turn.
    bool new_step = removal->goal != event->goal && event->goal != ACTION_DRY_RUN;
    removal->goal = event->goal;
    switch (removal->state) {
    case REMOVAL_CONFIRMING:
    case REMOVAL_RECOUNTING:
    case REMOVAL_REPORTED:
        return removal->state;
    case REMOVAL_SENDING:
        return on_due_while_sending(removal, event, now);
    case REMOVAL_BLOCKED:
        return new_taint || new_step || now >= unblock_at(removal, event->owner_evicted_at, now)
                   ? REMOVAL_QUEUED
                   : REMOVAL_BLOCKED;
    case REMOVAL_STAYING:
    case REMOVAL_SCHEDULED:
    case REMOVAL_SUSPENDED:
    case REMOVAL_WAITING_FOR_WAVE:
    case REMOVAL_WAITING_FOR_WORKLOAD:
    case REMOVAL_QUEUED:
    case REMOVAL_BACKING_OFF: // a new taint does not cut the back-off short
    case REMOVAL_ACCEPTED:    // it is still there, so it starts again
    case REMOVAL_TERMINATING: // a restored etcd shows it alive
        return now < removal->not_before ? REMOVAL_BACKING_OFF : REMOVAL_QUEUED;
    }
    abort();
}

static enum removal_state back_off(struct removal *removal, const struct removal_event *event,
                                   mono_t now)
{
    removal->not_before = now + backoff(event->random, ++removal->failures, event->retry_after);
    return REMOVAL_BACKING_OFF;
}

// After any answer but a budget's refusal, a reconcile says which request is next.
static enum removal_state on_dry_run_answer(struct removal *removal,
                                            const struct removal_event *event, mono_t now)
{
    if (event->outcome == OUTCOME_UNSENT || event->outcome == OUTCOME_THROTTLED)
        return back_off(removal, event, now);
    if (event->outcome != OUTCOME_BUDGET)
        return REMOVAL_QUEUED;
    force_waits_note_refusal(&removal->waits, now);
    removal->failures = 0;
    return REMOVAL_BLOCKED;
}

static enum removal_state on_answer(struct removal *removal, const struct removal_event *event,
                                    mono_t now, struct removal_effects *effects)
{
    enum outcome outcome = event->outcome;
    enum action_kind request = event->sent.kind;
    if (request == ACTION_DRY_RUN && !event->premature)
        return on_dry_run_answer(removal, event, now);
    if (request == ACTION_SET_UNREADY)
        removal->not_before = now + SET_UNREADY_APART;
    if (only_prepares_removal(request) && outcome == OUTCOME_ACCEPTED)
        return REMOVAL_WAITING_FOR_WORKLOAD;
    if (only_prepares_removal(request) || event->premature)
        return back_off(removal, event, now);
    note_answer(removal, request, outcome, now);
    if (outcome == OUTCOME_ACCEPTED && request != ACTION_SET_DISRUPTION) {
        removal->not_before = now + TERMINATING_WITHIN;
        return REMOVAL_ACCEPTED;
    }
    if (outcome != OUTCOME_UNSENT && outcome != OUTCOME_THROTTLED) {
        // A dry run that has become its goal meanwhile is only another try of the Eviction.
        enum action_kind next = removal_next_request(removal, event->owner_evicted_at, now);
        effects->escalates = next != ACTION_EVICT && next != ACTION_DRY_RUN;
        if (effects->escalates || request == ACTION_SET_DISRUPTION)
            return REMOVAL_QUEUED;
    }
    if (outcome_is_refusal(outcome)) {
        removal->failures = 0;
        return REMOVAL_BLOCKED;
    }
    effects->relist_pods = outcome == OUTCOME_GONE && removal->failures;
    return back_off(removal, event, now);
}

static enum removal_state next_state(struct removal *removal, const struct removal_event *event,
                                     mono_t now, struct removal_effects *effects)
{
    enum removal_state state = removal->state;
    switch (event->kind) {
    case ON_NO_DEADLINE:
        return REMOVAL_STAYING;
    case ON_DEADLINE_AHEAD:
        return REMOVAL_SCHEDULED;
    case ON_SUSPENDED:
        return state == REMOVAL_REPORTED ? state : REMOVAL_SUSPENDED;
    case ON_LOWER_WAVE:
        return state == REMOVAL_REPORTED ? state : REMOVAL_WAITING_FOR_WAVE;
    case ON_WORKLOAD_WAITS:
        return on_workload_waits(removal, event, now);
    case ON_DUE:
        return on_due(removal, event, now);
    case ON_TERMINATING: // Only the answer to a request in flight tells who removed the pod.
        return state == REMOVAL_SENDING ? state : REMOVAL_TERMINATING;
    case ON_UNCONFIRMED:
        return REMOVAL_CONFIRMING;
    case ON_STALE_COUNT:
        return REMOVAL_RECOUNTING;
    case ON_DRY_RUN:
        return REMOVAL_REPORTED;
    case ON_SEND:
        return REMOVAL_SENDING;
    case ON_CONFIRMATION_ENDED:
    case ON_OWNER_TURN:
        return REMOVAL_QUEUED;
    case ON_ANSWER:
        return on_answer(removal, event, now, effects);
    case ON_START_OVER:
        return removal_is_under_way(state) || state == REMOVAL_WAITING_FOR_WORKLOAD ||
                       state == REMOVAL_REPORTED
                   ? REMOVAL_SUSPENDED
                   : state;
    }
    abort();
}

struct removal_effects removal_step(struct removal *removal, const struct removal_event *event,
                                    mono_t now)
{
    struct removal_effects effects = {.wake_at = NEVER};
    bool awaits_answer = removal->state == REMOVAL_SENDING && event->kind != ON_ANSWER;
    removal->state = next_state(removal, event, now, &effects);
    effects.abort_request = awaits_answer && removal->state != REMOVAL_SENDING;
    if (!removal_is_under_way(removal->state) && removal->state != REMOVAL_WAITING_FOR_WORKLOAD)
        force_waits_free(&removal->waits);
    if (removal->state == REMOVAL_BLOCKED)
        effects.wake_at = unblock_at(removal, event->owner_evicted_at, now);
    else if (removal->state == REMOVAL_BACKING_OFF || removal->state == REMOVAL_ACCEPTED)
        effects.wake_at = removal->not_before;
    else if (removal->state == REMOVAL_SENDING)
        effects.wake_at = given_up_at(removal, &event->sent);
    return effects;
}
