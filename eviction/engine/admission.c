// Answers the Evictions of others.
#include "eviction/engine/holds.h"
#include "eviction/engine/nodes.h"
#include "eviction/engine/review.h"
#include "eviction/engine/transitions.h"
#include "eviction/engine/workload.h"
#include "eviction/timing.h"

// A workload whose reads have failed this often in a row is in doubt, as when a right is lost.
enum { FAILED_READS = 4 };

const struct node *engine_watched_node(const struct engine *engine, const char *name)
{
    const struct tracked_node *node = store_find_node(&engine->store, name);
    return node ? node->node : NULL;
}

void engine_begin_hold(struct engine *engine, const struct pod *pod, uint64_t marked_version,
                       mono_t now)
{
    struct tracked_node *node = store_find_node(&engine->store, pod->node);
    if (!node || !engine->sink.leading || holds_find(engine->holds, pod))
        return;
    begin_hold(engine, node, pod, marked_version, now);
    follow_node(engine, node, now);
    struct tracked_pod *tracked = store_find_pod(&engine->store, pod->uid);
    if (tracked)
        review_pod(engine, tracked, now);
    else if (node->knowledge == PODS_LISTED)
        engine->hooks.follow(engine->hooks.context, node->node->name);
}

static struct hold *hold_of(const struct engine *engine, const struct asked_eviction *asked)
{
    struct hold *hold = holds_find_name(engine->holds, asked->namespace, asked->name);
    return hold && (!is_set(asked->uid) || streq(asked->uid, hold->pod->uid)) ? hold : NULL;
}

bool engine_renew_hold(struct engine *engine, const struct asked_eviction *asked,
                       mono_t *refused_at, mono_t now)
{
    struct hold *hold = hold_of(engine, asked);
    if (!hold)
        return false;
    struct tracked_pod *tracked = store_find_pod(&engine->store, hold->pod->uid);
    *refused_at = hold->refused_at;
    alarm_set(&engine->abandoned_holds, &hold->abandoned, now + ABANDONED_AFTER);
    if (tracked && !hold->asked_again && now >= time_add(hold->allowed_at, EVICTED_WITHIN)) {
        hold->asked_again = true;
        review_pod(engine, tracked, now);
    }
    return true;
}

// By the last step.
static enum admission judge(struct engine *engine, const struct hold *hold,
                            const struct tracked_pod *tracked, const char **doubt, mono_t now)
{
    const struct moving_pod *moving = tracked ? tracked->moving : NULL;
    *doubt = NULL;
    bool released = tracked && (!moving || moving->candidate.step.action == POD_RELEASE);
    if (released && confirm_step(engine, tracked, now))
        return ADMISSION_ALLOW;
    if (now >= hold->ends_at)
        *doubt = "forceAfter has passed";
    else if (hold->reading_since == NEVER)
        return released ? ADMISSION_UNDECIDED : ADMISSION_HOLD;
    else if (now >= hold->reading_since + READS_AWAITED_FOR ||
             (moving && moving->workload && moving->workload->failures >= FAILED_READS))
        *doubt = "its workload can't be read";
    return *doubt ? ADMISSION_ALLOW : ADMISSION_UNDECIDED;
}

// The answer goes to the API server, which gives no word of what comes of it. So from here on the
// pod counts as leaving, and the next Eviction can't take the same spare pod.
static void let_through(struct engine *engine, struct hold *hold, struct tracked_pod *tracked,
                        const char *doubt, mono_t now)
{
    const struct pod_step *step =
        tracked && tracked->moving ? &tracked->moving->candidate.step : NULL;
    hold->allowed_at = MIN(hold->allowed_at, now);
    conclude_hold(engine, hold, doubt ? HOLD_TIMED_OUT : HOLD_REPLACED,
                  doubt ? doubt : "its workload can spare it now");
    if (step && step->action != POD_DETACH)
        report_release(subject_of(engine, tracked), step);
    if (!tracked)
        return;
    tracked->doubtful_until = now + REQUEST_LANDS_WITHIN;
    engine->ledger_revision++;
    note_pod_in_workload(engine, tracked, now);
}

enum admission engine_admit_eviction(struct engine *engine, const struct asked_eviction *asked,
                                     mono_t now)
{
    struct hold *hold = hold_of(engine, asked);
    if (!hold)
        return ADMISSION_ALLOW;
    struct tracked_pod *tracked = store_find_pod(&engine->store, hold->pod->uid);
    const char *doubt;
    enum admission admission = judge(engine, hold, tracked, &doubt, now);
    if (admission == ADMISSION_ALLOW && tracked) { // Another may just have been let through.
        review_pod(engine, tracked, now);
        if (tracked->moving && tracked->moving->workload)
            step_workload(engine, tracked->moving->workload, now);
        if (!(hold = hold_of(engine, asked)))
            return ADMISSION_ALLOW;
        admission = judge(engine, hold, tracked, &doubt, now);
    }
    if (admission == ADMISSION_ALLOW)
        let_through(engine, hold, tracked, doubt, now);
    return admission;
}

char *engine_refuse_eviction(struct engine *engine, const struct asked_eviction *asked, mono_t now)
{
    struct hold *hold = hold_of(engine, asked);
    struct tracked_pod *tracked = store_find_pod(&engine->store, hold->pod->uid);
    struct pod_step step =
        tracked ? tracked->moving->candidate.step : (struct pod_step){.reason = AWAITS_READ};
    if (step.action == POD_RELEASE) // Its count is being read again.
        step = (struct pod_step){.reason = AWAITS_READ};
    else if (step.reason < AWAITS_READ) // Its detachment is on its way.
        step = (struct pod_step){.reason = AWAITS_START};
    char *awaited = describe_wait(&step);
    if (hold->refused_at == LONG_AGO) {
        engine->ledger_revision++;
        report_held_eviction(subject_of_hold(engine, hold), asked->user, awaited,
                             time_add(hold->ends_at, -hold->since));
    }
    hold->refused_at = now;
    return awaited;
}
