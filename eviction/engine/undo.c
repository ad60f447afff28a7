#include "eviction/engine/undo.h"

#include "eviction/engine/members.h"
#include "eviction/engine/refresh.h"
#include "eviction/engine/webhook.h"
#include "eviction/timing.h"

enum { PATCHES_IN_FLIGHT = 16 };

// A pod that awaits a retry goes on to its next DELETE through an Eviction and a patch of its own.
static bool has_stale_condition(const struct engine *engine, const struct cached_pod *cached)
{
    enum removal_state state = cached->due->removal.state;
    return engine->sink.leading && !engine->policy->dry_run &&
           pod_has_disruption_condition(cached->pod) && state != REMOVAL_ACCEPTED &&
           (!removal_is_under_way(state) || state == REMOVAL_BLOCKED);
}

static mono_t give_back_at(const struct cached_pod *cached)
{
    const struct due_pod *due = cached->due;
    return due->step.give_back && cached->pod->detachment ? due->give_back.at : NEVER;
}

static mono_t set_unready_at(const struct due_pod *due)
{
    return due->step.set_unready ? due->unreadying.at : NEVER;
}

// When the pod's annotation for an autoscaler is to be set or taken off, or NEVER.
static mono_t annotate_at(const struct engine *engine, const struct cached_pod *cached, mono_t now)
{
    const struct pod *pod = cached->pod;
    mono_t until;
    const char *wanted = annotation_for(cached, now, &until);
    if (!engine->sink.leading || pod_is_leaving(cached) ||
        !(pod->annotated || pod_is_detached(pod)))
        return NEVER;
    wanted = pod_is_detached(pod) ? wanted : NULL;
    if (wanted ? !streq(wanted, pod->annotated) : pod->annotated != NULL)
        return cached->due->annotating.at;
    return wanted ? until : NEVER;
}

static bool annotate(struct engine *engine, struct cached_pod *cached, mono_t now,
                     struct action *action)
{
    const struct pod *pod = cached->pod;
    *action = (struct action){
        ACTION_ANNOTATE,
        write_begin(engine, cached, ACTION_ANNOTATE, now),
        pod->node,
        pod,
        .annotation = pod_is_detached(pod) ? annotation_for(cached, now, &(mono_t){0}) : NULL,
        .not_after = now + CONFIRMED_FOR};
    return true;
}

void schedule_undoing(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    struct due_pod *due = cached->due;
    struct pending_write *write = write_in_flight(cached, false);
    bool stale = has_stale_condition(engine, cached);
    // The watch can be quicker than the answer, so that it has worked is told from the pod.
    if (!cached->pod->detachment && !cached->pod->terminating && due->give_back.tries) {
        due->give_back = (struct retry){0};
        report_given_back_pod(subject_of(engine, cached));
    }
    if (!stale)
        due->clearing = (struct retry){NEVER};
    else if (due->clearing.at == NEVER)
        due->clearing.at = now + DELETED_AFTER_CONDITION_WITHIN;
    if (!due->step.set_unready)
        due->unreadying.tries = 0;
    due->left_suspect_services = node_is_suspect(cached->node->node)
                                     ? due->left_suspect_services || cached->pod->set_unready
                                     : due->left_suspect_services && cached->pod->set_unready;
    if (write && write->kind == ACTION_CLEAR_DISRUPTION && !stale)
        write_abort(engine, write, now);
    mono_t at = MIN(MIN(give_back_at(cached), due->clearing.at), set_unready_at(due));
    mono_t annotates_at = annotate_at(engine, cached, now);
    if (annotates_at != due->annotating.at)
        due->annotating.tries = 0;
    at = MIN(at, annotates_at);
    alarm_set(&engine->undoings, &due->undo, write ? NEVER : MAX(at, now));
}

// Where the patch is refused, it takes turns with an Eviction of a pod that nothing needs.
static bool is_to_be_evicted(const struct engine *engine, const struct due_pod *due)
{
    return give_back_has_failed(due) && due->last_patch == REFUSED_GIVE_BACK &&
           due->step.redundant && !engine->policy->paused && !engine->policy->dry_run;
}

// It counts on another pod, so nothing may have been sent for its workload since its step.
static bool set_unready(struct engine *engine, struct cached_pod *cached, mono_t now,
                        struct action *action)
{
    struct cached_workload *workload = cached->workload;
    if (cached->changed || workload->removals_sent || workload->undoings_sent) {
        mark_dirty(engine, workload, now);
        return false;
    }
    if (!confirm_count(engine, workload, NEEDS_PODS, now))
        return false;
    *action = (struct action){ACTION_SET_UNREADY_TO_STAY,
                              write_begin(engine, cached, ACTION_SET_UNREADY_TO_STAY, now),
                              cached->pod->node, cached->pod,
                              .not_after = count_holds_until(workload->followed, NEEDS_PODS)};
    return true;
}

// Returns false if the pod's workload has to be reconciled, or read, first.
static bool undo(struct engine *engine, struct cached_pod *cached, mono_t now,
                 struct action *action)
{
    struct due_pod *due = cached->due;
    struct cached_workload *workload = cached->workload;
    if (!cached->changed && annotate_at(engine, cached, now) <= now && give_back_at(cached) > now)
        return annotate(engine, cached, now, action);
    if (set_unready_at(due) <= now)
        return set_unready(engine, cached, now, action);
    bool clears = due->clearing.at <= now && has_stale_condition(engine, cached);
    // Taking only the record off a pod that is back costs nothing.
    bool gives_back = !clears && pod_is_detached(cached->pod);
    unsigned needs = gives_back ? NEEDS_PODS | NEEDS_OWNER | NEEDS_SETS : 0;
    if (cached->changed || (!clears && give_back_at(cached) > now) ||
        (gives_back && (workload->removals_sent || workload->undoings_sent > due->step.margin))) {
        mark_dirty(engine, workload, now);
        return false;
    }
    if (!confirm_count(engine, workload, needs, now))
        return false;
    enum action_kind kind = clears                          ? ACTION_CLEAR_DISRUPTION
                            : is_to_be_evicted(engine, due) ? ACTION_EVICT_REDUNDANT
                                                            : ACTION_GIVE_BACK;
    *action = (struct action){
        kind,
        write_begin(engine, cached, kind, now),
        cached->pod->node,
        cached->pod,
        .may_patch_pods = engine->may_patch_pods,
        .not_after = MIN(now + CONFIRMED_FOR, count_holds_until(workload->followed, needs))};
    (clears ? &due->clearing : &due->give_back)->tries++;
    if (kind == ACTION_EVICT_REDUNDANT)
        report_replacing(subject_of(engine, cached), NOTICE_EVICTING_REDUNDANT, RESULT_READY, NULL);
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
    struct detached_search *search = &engine->search;
    mono_t search_at = search->in_flight ? NEVER : search->at;
    if (search_at > now) {
        *wake = MIN(*wake, search_at);
    } else if (may_send(engine, api, 0, now, wake)) {
        search->at = now < search->until ? search->until : NEVER;
        search->in_flight = true;
        engine->side_requests++;
        *action = (struct action){ACTION_LIST_DETACHED, search};
        return true;
    }
    struct alarm *alarm = alarms_due(&engine->undoings, now, wake);
    if (!alarm || !may_send(engine, api, 0, now, wake))
        return false;
    alarm_clear(alarm);
    *wake = now;
    return undo(engine, CONTAINER(alarm, struct due_pod, undo)->cached, now, action);
}

static void note_unready_answer(struct engine *engine, struct pending_write *write,
                                enum outcome outcome, const char *detail, mono_t now)
{
    struct cached_pod *cached = write->cached;
    struct retry *retry = &cached->due->unreadying;
    write_end(engine, write, outcome, now);
    retry->at = now + span_doubled(SET_UNREADY_APART, retry->tries++, LONGEST_GIVE_BACK_WAIT);
    if (pod_is_leaving(cached))
        return;
    if (outcome == OUTCOME_ACCEPTED) {
        if (!cached->pod->set_unready)
            cached->due->clock.unready_at = now;
        report_unready(subject_of(engine, cached));
    } else if (outcome_is_refusal(outcome) || outcome == OUTCOME_FORBIDDEN) {
        cached->due->stays_ready = STAYS_READY;
        report_stays_ready(subject_of(engine, cached), detail);
    }
}

// Only the pod shows that the write has worked.
void note_undoing_answer(struct engine *engine, struct pending_write *write, enum outcome outcome,
                         const char *detail, span_t retry_after, mono_t now)
{
    struct cached_pod *cached = write->cached;
    struct due_pod *due = cached->due;
    if (write->kind == ACTION_ANNOTATE) {
        write_end(engine, write, outcome, now);
        due->annotating.at =
            now + span_doubled(SECOND, due->annotating.tries++, LONGEST_GIVE_BACK_WAIT);
        return;
    }
    if (write->kind == ACTION_SET_UNREADY_TO_STAY) {
        note_unready_answer(engine, write, outcome, detail, now);
        return;
    }
    bool clears = write->kind == ACTION_CLEAR_DISRUPTION, patches = write->kind == ACTION_GIVE_BACK;
    struct retry *retry = clears ? &due->clearing : &due->give_back;
    // A patch names the pod's version, so one that has failed may work for the next version.
    bool outdated = patches && write->version != cached->pod->version && !give_back_has_failed(due);
    write_end(engine, write, outcome, now);
    if (!retry->tries) // The watch has shown it already.
        return;
    span_t wait = span_doubled(SECOND, retry->tries - 1, clears ? MINUTE : LONGEST_GIVE_BACK_WAIT);
    retry->at = now + MAX(outdated ? 0 : wait, retry_after);
    if (clears)
        return;
    bool refused = patches && (outcome_is_refusal(outcome) || outcome == OUTCOME_FORBIDDEN);
    due->last_patch = refused ? REFUSED_GIVE_BACK : REFUSED_NOTHING;
    if (outcome != OUTCOME_ACCEPTED && retry->tries == GIVE_BACK_TRIES)
        report_replacing(subject_of(engine, cached), NOTICE_RETURN_FAILED, RESULT_UNDONE, detail);
}

// ---- Finding the detached pods

void search_again(struct engine *engine, mono_t now)
{
    if (!engine->sink.leading)
        return;
    engine->search.at = MIN(engine->search.at, now + SEARCH_AGAIN_AFTER);
    engine->search.until = MAX(engine->search.until, now + SEARCH_AGAIN_AFTER);
}

void restart_search(struct engine *engine, mono_t now)
{
    if (engine->search.in_flight)
        engine->hooks.abort_request(engine->hooks.context, &engine->search);
    engine->side_requests -= engine->search.in_flight;
    engine->search =
        (struct detached_search){engine->sink.leading ? now : NEVER, now + REQUEST_LANDS_WITHIN};
}

void engine_detached_pods_listed(struct engine *engine, struct pod_list list, span_t retry_after,
                                 mono_t now)
{
    struct detached_search *search = &engine->search;
    for (size_t i = 0; i < list.count; i++) {
        struct cached_node *node = cache_find_node(engine, list.pods[i]->node);
        if (pod_awaits_give_back(list.pods[i]) && !node) {
            search_again(engine, now);
        } else if (pod_awaits_give_back(list.pods[i])) {
            node->list_after = MAX(node->list_after, now);
            mark_node_dirty(engine, node, now);
        }
        pod_free(list.pods[i]);
    }
    search->in_flight = false;
    engine->side_requests--;
    span_t wait = span_doubled(SECOND, search->failures, MINUTE);
    search->failures = list.version ? 0 : search->failures + 1;
    if (!list.version)
        search->at = now + MAX(wait, retry_after);
}
