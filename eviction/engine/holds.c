#include "eviction/engine/holds.h"

#include "base/backoff.h"
#include "base/intern.h"
#include "eviction/engine/transitions.h"
#include "eviction/rules/holding.h"
#include "eviction/timing.h"

// After this many failed patches, a pod is only held to its floor. A refusal counts for several.
enum { FAILED_PATCHES = 6, REFUSAL_COUNTS = 3 };

static struct effective_settings settings_of(const struct engine *engine, const struct hold *hold,
                                             const struct pod *pod)
{
    return policy_settings_for(engine->policy, hold->node->node, pod, &eviction_taint);
}

static void take_policy(const struct engine *engine, struct hold *hold, const struct pod *pod)
{
    struct effective_settings settings = settings_of(engine, hold, pod);
    cause_free(&hold->cause);
    hold->cause = (struct cause){taint_copy(&eviction_taint), intern(settings.rule), NEVER};
    hold->ends_at = time_add(hold->since, settings.value[SETTING_FORCE_AFTER]);
}

static struct stamp *inherited_stamp(const struct engine *engine, const struct pod *pod)
{
    const struct stamps *waits = &engine->inherited_waits;
    struct stamp *stamp =
        waits->count ? stamps_find(waits, id_of_taint(pod->uid, &eviction_taint)) : NULL;
    return stamp && stamp->time.ms ? stamp : NULL;
}

void begin_hold(struct engine *engine, struct tracked_node *node, const struct pod *pod,
                uint64_t marked_version, mono_t now)
{
    end_hold(engine, holds_find_name(engine->holds, pod->namespace, pod->name),
             "another pod has taken its name", now);
    struct hold *hold = holds_add(&engine->holds, pod);
    struct stamp *stamp = inherited_stamp(engine, pod);
    hold->node = node;
    hold->marked_version = marked_version;
    hold->since = hold->reading_since = now;
    if (stamp) {
        hold->since = hold->refused_at =
            MIN(mono_from_wall(stamp->time, engine->inherited_at), now);
        stamp->time.ms = 0;
    }
    node->holds++;
    take_policy(engine, hold, pod);
    // Leaders that follow each other quickly must not keep it for ever.
    alarm_set(&engine->abandoned_holds, &hold->abandoned,
              MIN(now, hold->ends_at) + ABANDONED_AFTER);
}

struct report_subject subject_of_hold(const struct engine *engine, const struct hold *hold)
{
    return (struct report_subject){&engine->sink, .pod = hold->pod, .cause = &hold->cause};
}

void conclude_hold(struct engine *engine, struct hold *hold, enum hold_result result,
                   const char *why)
{
    if (hold->ended || hold->refused_at == LONG_AGO)
        return;
    hold->ended = true;
    report_hold_ended(subject_of_hold(engine, hold), result, why);
}

void end_hold(struct engine *engine, struct hold *hold, const char *why, mono_t now)
{
    if (!hold)
        return;
    struct tracked_pod *tracked = store_find_pod(&engine->store, hold->pod->uid);
    conclude_hold(engine, hold, HOLD_ABANDONED, why);
    if (hold->request)
        abort_request(engine, hold->request, now);
    if (tracked)
        alarm_set(&engine->reviews, &tracked->review, now);
    alarm_set(&engine->node_reviews, &hold->node->review, now);
    hold->node->holds--;
    engine->ledger_revision += hold->refused_at != LONG_AGO;
    holds_remove(&engine->holds, hold);
}

void end_holds(struct engine *engine, const struct tracked_node *node, mono_t now)
{
    struct hold *each, *next;
    HASH_ITER(hh, engine->holds, each, next) {
        if (!node || each->node == node)
            end_hold(engine, each, "its node is gone", now);
    }
}

void end_holds_of_missing_pods(struct engine *engine, const struct tracked_node *node,
                               mono_t list_began, mono_t now)
{
    struct hold *each, *next;
    HASH_ITER(hh, engine->holds, each, next) {
        if (each->node == node && each->since <= list_began &&
            !store_find_pod(&engine->store, each->pod->uid))
            end_hold(engine, each, "it was deleted", now);
    }
}

void review_hold(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    const struct pod *pod = tracked->pod;
    const struct node *node = tracked->node->node;
    struct hold *hold = holds_find(engine->holds, pod);
    if (!hold && (!engine->inherited_waits.count || !engine->sink.leading))
        return;
    const char *why =
        pod->terminating                                    ? "it was deleted"
        : engine->policy->paused || engine->policy->dry_run ? "evictd is paused, or in a dry run"
        : !pod_could_be_held(engine->policy, node, pod)     ? "it is no longer one to hold"
        : !node_is_marked_for(node, pod) && (!hold || node->version >= hold->marked_version)
            ? "its node's mark is gone"
            : NULL;
    if (why)
        end_hold(engine, hold, why, now);
    else if (hold)
        take_policy(engine, hold, pod);
    else if (inherited_stamp(engine, pod))
        begin_hold(engine, tracked->node, pod, node->version, now);
}

struct decision decision_of_hold(const struct engine *engine, const struct hold *hold,
                                 const struct tracked_pod *tracked)
{
    struct effective_settings settings = settings_of(engine, hold, tracked->pod);
    // No replacement can start, so a lone replica would wait in vain.
    if (hold->cannot_detach && !pod_is_detached(tracked->pod)) {
        settings.value[SETTING_REPLACE_FIRST] = 0;
        settings.max_unavailable.count = MAX(settings.max_unavailable.count, 1);
    }
    return (struct decision){.cause = {.effective = settings, .deadline = hold->since},
                             .max_unavailable = settings.max_unavailable,
                             .failure_deadline = NEVER,
                             .replace_at = NEVER};
}

void act_on_held_step(struct engine *engine, const struct moving_pod *moving, mono_t now)
{
    const struct pod_step *step = &moving->candidate.step;
    struct hold *hold = holds_find(engine->holds, moving->tracked->pod);
    if (!hold)
        return;
    bool reading = step->action == POD_HOLD && step->reason == AWAITS_READ;
    hold->reading_since = reading ? MIN(hold->reading_since, now) : NEVER;
    // A pod that is due under a taint as well is detached by its own removal.
    bool detaches = step->action == POD_DETACH && moving->candidate.for_caller && !hold->request;
    alarm_set(&engine->held_detachments, &hold->detach,
              detaches ? MAX(hold->retry_at, now) : NEVER);
}

void note_held_patch_answer(struct engine *engine, struct hold *hold, enum outcome outcome,
                            span_t retry_after, mono_t now)
{
    bool refused = outcome == OUTCOME_FORBIDDEN || outcome == OUTCOME_ADMISSION;
    hold->failures =
        outcome == OUTCOME_ACCEPTED ? 0 : hold->failures + (refused ? REFUSAL_COUNTS : 1);
    hold->cannot_detach = hold->failures >= FAILED_PATCHES || (refused && !engine->may_patch_pods);
    hold->retry_at = now + backoff(&engine->random, hold->failures, retry_after);
}

void save_holds(const struct engine *engine, struct stamps *saved, struct moment now)
{
    for (const struct hold *each = engine->holds; each; each = each->hh.next) {
        if (each->refused_at != LONG_AGO)
            stamps_add(saved, id_of_taint(each->pod->uid, &eviction_taint),
                       wall_from_mono(each->since, now));
    }
}

void count_holds(const struct engine *engine, struct census *census)
{
    for (const struct hold *each = engine->holds; each; each = each->hh.next) {
        const struct tracked_pod *tracked = store_find_pod(&engine->store, each->pod->uid);
        if (!tracked || !tracked->moving || each->node->evicts || each->ended)
            continue;
        const struct pod_step *step = &tracked->moving->candidate.step;
        if (step->action != POD_RELEASE || pod_is_detached(tracked->pod))
            census->pods[step->by_floor ? STATE_FLOOR : STATE_REPLACING][tracked->pod->workload]
                        [FATE_RESCHEDULES]++;
    }
}
