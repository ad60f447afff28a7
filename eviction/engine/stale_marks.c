#include "eviction/engine/stale_marks.h"

#include "eviction/engine/transitions.h"
#include "eviction/timing.h"

static bool has_stale_mark(const struct engine *engine, const struct tracked_pod *tracked)
{
    enum removal_state state = tracked->removal.state;
    // A blocked pod goes on to its next DELETE through an Eviction and a patch of its own.
    return engine->sink.leading && !engine->policy->dry_run &&
           pod_was_marked_for_removal(tracked->pod) && state != REMOVAL_ACCEPTED &&
           (!removal_is_under_way(state) || state == REMOVAL_BLOCKED);
}

void forget_stale_mark(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    struct stale_mark *mark = tracked->stale_mark;
    if (!mark)
        return;
    if (mark->request)
        abort_request(engine, mark->request, now);
    alarm_clear(&mark->clearing);
    free(mark);
    tracked->stale_mark = NULL;
}

void review_stale_mark(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    if (!has_stale_mark(engine, tracked)) {
        forget_stale_mark(engine, tracked, now);
    } else if (!tracked->stale_mark) {
        struct stale_mark *mark = tracked->stale_mark = xcalloc(1, sizeof *mark);
        mark->tracked = tracked;
        alarm_set(&engine->stale_marks, &mark->clearing, now + DELETED_AFTER_MARK_WITHIN);
    }
}

bool next_stale_mark_request(struct engine *engine, const struct bucket *api, mono_t now,
                             struct action *action, mono_t *wake)
{
    struct alarm *alarm = alarms_due(&engine->stale_marks, now, wake);
    if (!alarm || engine->side_requests >= PATCHES_IN_FLIGHT ||
        !may_send(engine, api, 0, now, wake))
        return false;
    struct stale_mark *mark = CONTAINER(alarm, struct stale_mark, clearing);
    const struct pod *pod = mark->tracked->pod;
    if (!has_stale_mark(engine, mark->tracked)) { // Its next try has begun.
        forget_stale_mark(engine, mark->tracked, now);
        *wake = now;
        return false;
    }
    alarm_clear(alarm);
    add_request(engine, ACTION_CLEAR_DISRUPTION, &mark->request)->stale_mark = mark;
    *action = (struct action){ACTION_CLEAR_DISRUPTION, mark->request, pod->node, pod,
                              .not_after = now + CONFIRMED_FOR};
    return true;
}

// Only the pod shows that it has worked.
void note_stale_mark_answer(struct engine *engine, struct sent_request *request, span_t retry_after,
                            mono_t now)
{
    struct stale_mark *mark = request->stale_mark;
    remove_request(engine, request, OUTCOME_UNSENT, now);
    span_t wait = span_doubled(SECOND, mark->tries++, MINUTE);
    alarm_set(&engine->stale_marks, &mark->clearing, now + MAX(wait, retry_after));
}
