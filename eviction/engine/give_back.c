#include "eviction/engine/give_back.h"

#include "eviction/engine/reads.h"
#include "eviction/engine/transitions.h"
#include "eviction/timing.h"

// The watch can be quicker than the answer, so that it has worked is told from the pod.
static void report_given_back(struct engine *engine, struct moving_pod *moving)
{
    const struct pod *pod = moving->tracked->pod;
    if (!moving->giving_back || pod->detachment)
        return;
    moving->giving_back = moving->candidate.give_back_failed = false;
    moving->give_back_tries = 0;
    report_given_back_pod(subject_of(engine, moving->tracked));
}

void schedule_give_back(struct engine *engine, struct moving_pod *moving, mono_t now)
{
    report_given_back(engine, moving);
    // A patch names the pod's version, so one that has failed may work for the next version.
    if (moving->give_back_version != moving->tracked->pod->version && moving->give_back_tries < 3)
        moving->give_back_at = LONG_AGO;
    alarm_set(&engine->give_backs, &moving->give_back,
              moving->candidate.step.give_back && moving->tracked->pod->detachment &&
                      !moving->request
                  ? MAX(moving->give_back_at, now)
                  : NEVER);
}

// A ReplicaSet needs a moment after each patch, and another pod's may still be on its way.
static void await_surplus(struct followed_workload *workload, mono_t now)
{
    mono_t until = now + SURPLUS_DELETED_WITHIN;
    for (const struct moving_pod *each = workload->moving; each; each = each->next) {
        if (each->request)
            until = MAX(until, each->patch.sent_at + GIVE_BACK_AWAITED_FOR);
    }
    workload->given_back_until = until;
}

void stop_giving_back(struct engine *engine, struct moving_pod *moving, mono_t now)
{
    report_given_back(engine, moving);
    if (moving->request)
        abort_request(engine, moving->request, now);
    if (moving->workload && moving->workload->given_back_until > now)
        await_surplus(moving->workload, now);
    alarm_clear(&moving->give_back);
}

// Taking only the record off a pod that is back costs nothing.
static unsigned needs_of(const struct moving_pod *moving)
{
    return moving->sibling && moving->sibling->member.detached
               ? NEEDS_PODS | NEEDS_OWNER | NEEDS_SETS
               : 0;
}

// Where the patch is refused, it takes turns with an Eviction of a pod that nothing needs.
static bool is_to_be_evicted(const struct engine *engine, const struct moving_pod *moving)
{
    return moving->candidate.give_back_failed && moving->give_back_refused &&
           moving->candidate.step.redundant && !engine->policy->paused && !engine->policy->dry_run;
}

static struct action give_back(struct engine *engine, struct moving_pod *moving, mono_t now)
{
    const struct pod *pod = moving->tracked->pod;
    struct followed_workload *workload = moving->workload;
    struct action action = {
        .kind = is_to_be_evicted(engine, moving) ? ACTION_EVICT_REDUNDANT : ACTION_GIVE_BACK,
        .node = pod->node,
        .pod = pod,
        .may_patch_pods = engine->may_patch_pods,
        .not_after = MIN(now + CONFIRMED_FOR, count_holds_until(workload, needs_of(moving)))};
    add_request(engine, action.kind, &moving->request)->moving = moving;
    action.ticket = moving->request;
    step_workload_soon(engine, workload, now);
    if (action.kind == ACTION_EVICT_REDUNDANT) {
        report_replacing(subject_of(engine, moving->tracked), NOTICE_EVICTING_REDUNDANT,
                         RESULT_READY, NULL);
        return action;
    }
    moving->give_back_version = pod->version;
    moving->giving_back = true;
    moving->patch = (struct owner_patch){.version = pod->version, .sent_at = now};
    if (workload)
        workload->given_back_until = now + GIVE_BACK_AWAITED_FOR;
    // Someone else has changed its owner, perhaps because its Deployment has gone.
    if (workload && !pod_is_detached(pod))
        forget_count(workload);
    return action;
}

bool next_give_back_request(struct engine *engine, const struct bucket *api, mono_t now,
                            struct action *action, mono_t *wake)
{
    if (engine->side_requests >= PATCHES_IN_FLIGHT)
        return false;
    struct detached_search *search = &engine->search;
    mono_t search_at = search->request ? NEVER : search->at;
    if (search_at > now) {
        *wake = MIN(*wake, search_at);
    } else if (may_send(engine, api, 0, now, wake)) {
        search->at = now < search->until ? search->until : NEVER;
        *action =
            (struct action){.kind = ACTION_LIST_DETACHED,
                            .ticket = add_request(engine, ACTION_LIST_DETACHED, &search->request)};
        return true;
    }
    struct alarm *alarm = alarms_due(&engine->give_backs, now, wake);
    if (!alarm || !may_send(engine, api, 0, now, wake))
        return false;
    struct moving_pod *moving = CONTAINER(alarm, struct moving_pod, give_back);
    alarm_clear(alarm);
    if (!confirm_count(engine, moving->workload, needs_of(moving), now)) {
        *wake = now;
        return false;
    }
    *action = give_back(engine, moving, now);
    return true;
}

void note_give_back_answer(struct engine *engine, struct sent_request *request,
                           enum outcome outcome, const char *detail, span_t retry_after, mono_t now)
{
    struct moving_pod *moving = request->moving;
    bool patched = request->kind == ACTION_GIVE_BACK;
    remove_request(engine, request, outcome, now);
    moving->give_back_refused =
        patched && (outcome_is_refusal(outcome) || outcome == OUTCOME_FORBIDDEN);
    if (!patched && outcome_may_have_worked(outcome))
        moving->tracked->doubtful_until = now + REQUEST_LANDS_WITHIN;
    span_t wait = span_doubled(SECOND, moving->give_back_tries++, LONGEST_GIVE_BACK_WAIT);
    moving->give_back_at = now + MAX(wait, retry_after);
    // One failure may only mean that the pod has changed.
    if (outcome != OUTCOME_ACCEPTED && moving->give_back_tries > 2 &&
        !moving->candidate.give_back_failed) {
        moving->candidate.give_back_failed = true;
        report_replacing(subject_of(engine, moving->tracked), NOTICE_RETURN_FAILED, RESULT_UNDONE,
                         detail);
    }
    if (!outcome_may_have_worked(outcome))
        moving->patch.sent_at = LONG_AGO;
    if (moving->workload && patched)
        await_surplus(moving->workload, now);
    step_workload_soon(engine, moving->workload, now);
    schedule_give_back(engine, moving, now);
}

void search_again(struct engine *engine, mono_t now)
{
    if (!engine->sink.leading)
        return;
    engine->search.at = MIN(engine->search.at, now + SEARCH_AGAIN_AFTER);
    engine->search.until = MAX(engine->search.until, now + SEARCH_AGAIN_AFTER);
}

void engine_detached_pod_listed(struct engine *engine, const struct pod *pod, mono_t now)
{
    if (!pod->detachment || pod->terminating)
        return;
    struct tracked_node *node = store_find_node(&engine->store, pod->node);
    if (!node) {
        search_again(engine, now);
        return;
    }
    node->list_after = MAX(node->list_after, now);
    alarm_set(&engine->node_reviews, &node->review, now);
}

void engine_detached_pods_listed(struct engine *engine, void *ticket, bool ok, span_t retry_after,
                                 mono_t now)
{
    struct detached_search *search = &engine->search;
    remove_request(engine, ticket, OUTCOME_UNSENT, now);
    span_t wait = span_doubled(SECOND, search->failures, MINUTE);
    search->failures = ok ? 0 : search->failures + 1;
    if (!ok)
        search->at = now + MAX(wait, retry_after);
}
