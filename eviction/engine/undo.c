#include "eviction/engine/undo.h"

#include "eviction/engine/refresh.h"
#include "eviction/engine/search.h"
#include "eviction/engine/unready.h"
#include "eviction/engine/webhook.h"
#include "eviction/timing.h"

enum { PATCHES_IN_FLIGHT = 16 };

// ---- What is wanted

// A pod that awaits a retry goes on to its next DELETE through an Eviction and a patch of its own.
static bool has_stale_condition(const struct engine *engine, const struct cached_pod *cached)
{
    enum removal_state state = cached->due->removal.state;
    return engine->sink.leading && !engine->policy->dry_run &&
           pod_has_disruption_condition(cached->pod) && state != REMOVAL_ACCEPTED &&
           (!removal_is_under_way(state) || state == REMOVAL_BLOCKED);
}

static const char *wanted_annotation(const struct cached_pod *cached, mono_t now, mono_t *until)
{
    return pod_is_detached(cached->pod) ? annotation_for(cached, now, until) : NULL;
}

static mono_t next_try_at(const struct retry *retry)
{
    return retry->wanted ? retry->at : NEVER;
}

mono_t schedule_undoing(struct engine *engine, struct cached_pod *cached,
                        const struct pod_step *step, mono_t now)
{
    const struct pod *pod = cached->pod;
    mono_t annotated_until = NEVER;
    const char *annotation = wanted_annotation(cached, now, &annotated_until);
    bool annotates = engine->sink.leading && !pod_is_leaving(cached) &&
                     (annotation ? !streq(annotation, pod->annotated) : pod->annotated != NULL);
    bool gives_back = step->give_back && pod->detachment;
    bool clears = has_stale_condition(engine, cached);
    bool suspect = node_is_suspect(cached->node->node);
    mono_t wake = annotation ? annotated_until : NEVER;
    struct undoing *undoing = cached->due->undoing;
    if (!undoing) {
        if (!annotates && !gives_back && !clears && !step->set_unready &&
            !(suspect && pod->set_unready))
            return wake;
        undoing = cached->due->undoing = xcalloc(1, sizeof *undoing);
        undoing->cached = cached;
    }
    // The watch can be quicker than the answer, so that it has worked is told from the pod.
    if (!pod->detachment && !pod->terminating && undoing->give_back.tries) {
        undoing->give_back = (struct retry){0};
        report_given_back_pod(subject_of(engine, cached));
    }
    // A patch names the pod's version, so one that has failed may work for the next version.
    if (undoing->tried_version != pod->version && !give_back_has_failed(cached->due))
        undoing->give_back.at = LONG_AGO;
    undoing->give_back.wanted = gives_back;
    undoing->redundant = step->redundant;
    if (clears != undoing->clearing.wanted)
        undoing->clearing = (struct retry){clears, now + DELETED_AFTER_CONDITION_WITHIN};
    if (step->set_unready != undoing->unreadying.wanted)
        undoing->unreadying = (struct retry){step->set_unready, undoing->unreadying.at};
    if (annotates != undoing->annotating.wanted)
        undoing->annotating = (struct retry){annotates, undoing->annotating.at};
    undoing->left_suspect_services = suspect ? undoing->left_suspect_services || pod->set_unready
                                             : undoing->left_suspect_services && pod->set_unready;
    struct pending_write *write = write_in_flight(cached, false);
    if (write && write->kind == ACTION_CLEAR_DISRUPTION && !clears)
        write_abort(engine, write, now);
    mono_t at = MIN(MIN(next_try_at(&undoing->give_back), next_try_at(&undoing->clearing)),
                    MIN(next_try_at(&undoing->unreadying), next_try_at(&undoing->annotating)));
    alarm_set(&engine->undoings, &undoing->alarm, write ? NEVER : MAX(at, now));
    return wake;
}

void stop_undoing(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    write_abort(engine, write_in_flight(cached, false), now);
    if (cached->due->undoing)
        alarm_clear(&cached->due->undoing->alarm);
}

// ---- Requests

// Where the patch is refused, it takes turns with an Eviction of a pod that nothing needs.
static bool is_to_be_evicted(const struct engine *engine, const struct undoing *undoing)
{
    return give_back_has_failed(undoing->cached->due) && undoing->give_back_refused &&
           undoing->redundant && !engine->policy->paused && !engine->policy->dry_run;
}

static enum action_kind next_write(const struct engine *engine, const struct undoing *undoing,
                                   mono_t now)
{
    if (next_try_at(&undoing->annotating) <= now && next_try_at(&undoing->give_back) > now)
        return ACTION_ANNOTATE;
    if (next_try_at(&undoing->unreadying) <= now)
        return ACTION_SET_UNREADY_TO_STAY;
    if (next_try_at(&undoing->clearing) <= now)
        return ACTION_CLEAR_DISRUPTION;
    return is_to_be_evicted(engine, undoing) ? ACTION_EVICT_REDUNDANT : ACTION_GIVE_BACK;
}

static struct retry *retry_of(struct undoing *undoing, enum action_kind kind)
{
    return kind == ACTION_ANNOTATE              ? &undoing->annotating
           : kind == ACTION_SET_UNREADY_TO_STAY ? &undoing->unreadying
           : kind == ACTION_CLEAR_DISRUPTION    ? &undoing->clearing
                                                : &undoing->give_back;
}

// Returns false if the pod's workload has to be reconciled, or read, first.
static bool undo(struct engine *engine, struct undoing *undoing, mono_t now, struct action *action)
{
    struct cached_pod *cached = undoing->cached;
    struct cached_workload *workload = cached->workload;
    enum action_kind kind = next_write(engine, undoing, now);
    struct retry *retry = retry_of(undoing, kind);
    // Taking only the record off a pod that is back costs nothing.
    bool gives_back = retry == &undoing->give_back && pod_is_detached(cached->pod);
    unsigned needs = gives_back                           ? NEEDS_PODS | NEEDS_OWNER | NEEDS_SETS
                     : kind == ACTION_SET_UNREADY_TO_STAY ? NEEDS_PODS
                                                          : 0;
    // A write that counts on other pods needs a step that knows what has been sent for them.
    int64_t margin = gives_back ? cached->due->step.margin : 0;
    if (cached->changed ||
        (needs && (workload->removals_sent || workload->undoings_sent > margin))) {
        mark_dirty(engine, workload, now);
        return false;
    }
    if (!confirm_count(engine, workload, needs, now))
        return false;
    *action = (struct action){
        kind,
        write_begin(engine, cached, kind, now),
        cached->pod->node,
        cached->pod,
        .annotation = wanted_annotation(cached, now, &(mono_t){0}),
        .may_patch_pods = engine->may_patch_pods,
        .not_after = MIN(now + CONFIRMED_FOR, count_holds_until(workload->followed, needs))};
    retry->tries++;
    if (retry == &undoing->give_back)
        undoing->tried_version = cached->pod->version;
    if (kind == ACTION_EVICT_REDUNDANT)
        report_pod(subject_of(engine, cached), (struct notice){NOTICE_EVICTING_REDUNDANT});
    // Someone else has changed its owner, perhaps because its Deployment has gone.
    if (kind == ACTION_GIVE_BACK && !gives_back && workload->followed)
        forget_count(workload->followed);
    return true;
}

bool next_undoing(struct engine *engine, const struct bucket *api, mono_t now,
                  struct action *action, mono_t *wake)
{
    if (engine->side_requests >= PATCHES_IN_FLIGHT)
        return false;
    if (next_search(engine, api, now, action, wake))
        return true;
    struct alarm *alarm = alarms_due(&engine->undoings, now, wake);
    if (!alarm || !may_send(engine, api, 0, now, wake))
        return false;
    alarm_clear(alarm);
    *wake = now;
    return undo(engine, CONTAINER(alarm, struct undoing, alarm), now, action);
}

// Only the pod shows that the write has worked.
void note_undoing_answer(struct engine *engine, struct pending_write *write, enum outcome outcome,
                         const char *detail, span_t retry_after, mono_t now)
{
    struct cached_pod *cached = write->cached;
    struct undoing *undoing = cached->due->undoing;
    enum action_kind kind = write->kind;
    struct retry *retry = retry_of(undoing, kind);
    write_end(engine, write, outcome, now);
    span_t wait = span_doubled(kind == ACTION_SET_UNREADY_TO_STAY ? SET_UNREADY_APART : SECOND,
                               MAX(retry->tries, 1U) - 1,
                               kind == ACTION_CLEAR_DISRUPTION ? MINUTE : LONGEST_GIVE_BACK_WAIT);
    retry->at = now + MAX(wait, retry_after);
    if (kind == ACTION_SET_UNREADY_TO_STAY)
        note_unready_patch(engine, cached, outcome, detail, now);
    if (retry != &undoing->give_back)
        return;
    if (retry_after) // The server asks for that wait, whatever has become of the pod.
        undoing->tried_version = cached->pod->version;
    undoing->give_back_refused =
        kind == ACTION_GIVE_BACK && (outcome_is_refusal(outcome) || outcome == OUTCOME_FORBIDDEN);
    if (outcome != OUTCOME_ACCEPTED && retry->tries == GIVE_BACK_TRIES)
        report_pod(subject_of(engine, cached),
                   (struct notice){NOTICE_RETURN_FAILED, .detail = detail});
}
