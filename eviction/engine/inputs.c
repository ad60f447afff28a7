// Takes in pods and the answers to requests. Each only updates the cache, and marks what is dirty.
#include "eviction/engine/namespaces.h"
#include "eviction/engine/nodes.h"
#include "eviction/engine/recovery.h"
#include "eviction/engine/refresh.h"
#include "eviction/engine/removals.h"
#include "eviction/engine/undo.h"
#include "eviction/engine/unready.h"
#include "eviction/engine/webhook.h"
#include "eviction/timing.h"

#include <utlist.h>

// ---- Pods

static void join_node(struct engine *engine, struct cached_pod *cached, struct cached_node *node,
                      struct sighting seen, struct moment now)
{
    if (!cached->due) {
        cached->due = xcalloc(1, sizeof *cached->due);
        *cached->due = (struct due_pod){cached, .cause.deadline = NEVER, .replaced_at = NEVER,
                                        .waits = NO_WAITS, .dry_run_holds_until = LONG_AGO};
    }
    struct due_pod *due = cached->due;
    due->entry.sequence = node->sequence++;
    due->arrived_after_first_list = node->knowledge == PODS_LISTED;
    pod_clock_update(&due->clock, NULL, cached->pod, seen, now);
    cached->node = node;
    DL_APPEND2(node->pods, cached, prev_on_node, next_on_node);
    // A restored etcd has brought it back, and a request from before its end is still in flight.
    write_abort(engine, write_in_flight(cached, true), now.mono);
}

static void take_version(struct engine *engine, struct cached_pod *cached, struct pod *pod,
                         struct sighting seen, struct moment now)
{
    struct pod *old = cached->pod;
    if (cached->node && pod->node != old->node) // Only a restored etcd moves a pod.
        leave_node(engine, cached, now.mono);
    if (cached->node)
        pod_clock_update(&cached->due->clock, old, pod, seen, now);
    // Neither evictd's patch nor the kubelet's answer to it starts minReadySeconds again.
    if (pod->ready != old->ready ||
        (pod->ready_since.ms != old->ready_since.ms && !pod->set_unready && !old->set_unready))
        cached->ready_at = seen.live ? now.mono : past_api_time(pod->ready_since, now);
    // A bare pod stays in its workload, or a change of its labels would restart its forceAfter.
    bool moves = !pod->terminating &&
                 (pod->owner_uid != old->owner_uid || pod->workload != old->workload) &&
                 cache_find_workload(engine, pod) != cached->workload;
    if (moves && cached->node) {
        cached->due->orphaned_at =
            cached->due->step.has_floor && !*pod->owner_uid && !pod->detachment ? now.mono : 0;
        step_on(engine, cached, ON_START_OVER, now.mono);
    }
    cached->pod = pod;
    pod_free(old);
    if (moves && !write_in_flight(cached, true))
        cache_move_pod(engine, cached, now.mono);
}

// Takes `pod`, as an event or a list of version `as_of` has shown it. The newest version wins.
// `node` is the one to put it on, or NULL.
static struct cached_pod *put_pod(struct engine *engine, struct pod *pod, uint64_t as_of,
                                  struct cached_node *node, struct sighting seen, struct moment now)
{
    struct cached_pod *cached = cache_find_pod(engine, pod->uid);
    // Each confirmation lists a node's pods again, and they must not wait for a reconcile then. A
    // new policy can make the same version come with other annotations.
    bool is_known = cached && cached->node && !seen.live && !cached->deleted &&
                    pod->version == cached->pod->version && !pod->annotations.count;
    engine->last_moment = now;
    if (!cached) {
        const struct cached_workload *workload = node ? NULL : cache_find_workload(engine, pod);
        if (!node && !(workload && workload->followed)) {
            pod_free(pod);
            return NULL;
        }
        cached = cache_add_pod(engine, pod, now.mono);
        cached->created_at = seen.added ? now.mono : past_api_time(pod->created, now);
        cached->ready_at = seen.added ? now.mono : past_api_time(pod->ready_since, now);
    } else if (as_of >= cached->as_of) {
        take_version(engine, cached, pod, seen, now);
    } else {
        pod_free(pod);
    }
    if (as_of >= cached->as_of) {
        cached->as_of = as_of;
        cached->deleted = seen.deleted;
    }
    if (node && !cached->node && !cached->deleted && cached->pod->node == node->node->name)
        join_node(engine, cached, node, seen, now);
    if (cached->due && pod_is_leaving(cached))
        report_note_leaving(&cached->due->report, cached->pod);
    else if (cached->due)
        report_note_alive(&cached->due->report);
    if (cached->node)
        mark_node_dirty(engine, cached->node, now.mono);
    cached->changed |= !is_known;
    mark_dirty(engine, cached->workload, now.mono);
    return cached;
}

static void note_progress(struct watch_progress *watch, uint64_t version)
{
    watch->version = MAX(watch->version, version);
    if (watch->awaited_version && watch->version >= watch->awaited_version) {
        watch->current_at = MAX(watch->current_at, watch->awaited_since);
        watch->awaited_version = 0;
    }
}

// A watch that is always a little behind would never get to the newest list, so one is kept.
static void await_version(struct watch_progress *watch, uint64_t version, mono_t began)
{
    if (!watch->awaited_version || began >= watch->awaited_since + CHECKED_FOR) {
        watch->awaited_version = version;
        watch->awaited_since = began;
    }
    note_progress(watch, 0);
}

void engine_put_pod(struct engine *engine, struct pod *pod, struct sighting seen, struct moment now)
{
    struct cached_node *node = cache_find_node(engine, pod->node);
    bool on_node = node && node->knowledge == PODS_LISTED && pod->version > node->listed_version;
    note_progress(&engine->pod_watch, pod->version);
    namespace_note_pod(engine, pod, seen.deleted);
    put_pod(engine, pod, pod->version, on_node ? node : NULL, seen, now);
}

void engine_node_pods_listed(struct engine *engine, const char *name, struct pod_list list,
                             span_t took, struct moment now)
{
    struct cached_node *node = cache_find_node(engine, name);
    if (node && node->knowledge == PODS_IGNORED)
        node = NULL;
    for (size_t i = 0; i < list.count; i++)
        put_pod(engine, list.pods[i], list.version, node, SEEN_IN_LIST, now);
    if (!node)
        return;
    for (struct cached_pod *each = node->pods; each; each = each->next_on_node) {
        if (each->as_of >= list.version)
            continue;
        each->as_of = list.version;
        each->deleted = true;
        report_note_leaving(&each->due->report, NULL);
        mark_changed(engine, each, now.mono);
    }
    for (struct held_eviction *each = node->held_evictions ? engine->held_evictions : NULL; each;
         each = each->hh.next) {
        if (each->node == node)
            mark_changed(engine, each->cached, now.mono);
    }
    engine->unlisted_nodes -= node->knowledge == PODS_WANTED;
    node->knowledge = PODS_LISTED;
    node->listed_version = list.version;
    await_version(&engine->pod_watch, list.version, now.mono - took);
    confirmation_pods_listed(&engine->confirmer, &node->confirmation, took, now.mono);
    mark_node_dirty(engine, node, now.mono);
    step_confirmation(engine, node, now.mono);
}

void engine_siblings_listed(struct engine *engine, void *ticket, struct pod_list list,
                            span_t retry_after, struct moment now)
{
    struct followed_workload *followed = ticket;
    for (size_t i = 0; i < list.count; i++) {
        struct pod *pod = list.pods[i];
        // The rest of a list that has failed may be missing, but each of its pods was real.
        struct cached_pod *cached =
            put_pod(engine, pod, MAX(list.version, pod->version), NULL, SEEN_IN_LIST, now);
        if (cached)
            date_listed_pod(cached);
    }
    followed->list = list.version ? LIST_DONE : LIST_WANTED;
    if (list.version) {
        followed->listed_version = list.version;
        followed->listed_at = followed->requested_at;
        followed->checked_at[READING_PODS] = now.mono;
        await_version(&engine->pod_watch, list.version, followed->requested_at);
    }
    end_read(engine, followed, !list.version, retry_after, now.mono);
}

void engine_invalidate_pods(struct engine *engine, const char *name)
{
    struct cached_node *node = cache_find_node(engine, name);
    if (node)
        confirmation_invalidate_pods(&node->confirmation);
}

void engine_pod_event_missed(struct engine *engine, uint64_t version)
{
    engine->pod_watch.missed_version = version;
}

// Versions may go backwards from here, since etcd may have been restored.
void engine_pod_watch_lost(struct engine *engine, mono_t now)
{
    engine->pod_watch = NO_PROGRESS;
    for (struct cached_pod *each = engine->pods; each; each = each->hh.next)
        each->as_of = 0;
    for (struct cached_node *each = engine->nodes; each; each = each->hh.next) {
        each->listed_version = 0;
        confirmation_invalidate_pods(&each->confirmation);
    }
    for (struct cached_workload *each = engine->workloads; each; each = each->hh.next) {
        if (!each->followed)
            continue;
        list_again(engine, each->followed);
        each->followed->complete = false;
        each->followed->read_wanted = true;
        each->followed->listed_version = 0;
        each->removals_sent = each->undoings_sent = STEPS_OUTDATED;
        mark_dirty(engine, each, now);
    }
}

// ---- Answers

void engine_node_read(struct engine *engine, void *ticket, struct node *read, bool pods_current,
                      span_t retry_after, mono_t now)
{
    struct cached_node *node = ticket;
    if (confirmation_node_read(&engine->confirmer, &node->confirmation, node->node, read,
                               pods_current, retry_after, now))
        engine->hooks.relist_nodes(engine->hooks.context);
    if (retry_after)
        concurrency_note_throttling(&engine->concurrency, requests_in_flight(engine), now);
    step_confirmation(engine, node, now);
}

static void note_detach_answer(struct engine *engine, struct cached_pod *cached,
                               enum outcome outcome, mono_t now)
{
    struct due_pod *due = cached->due;
    // A cluster's policy may forbid only the annotation, so the next patch goes without it.
    if (outcome == OUTCOME_ADMISSION && cached->held && annotation_for(cached, now, &(mono_t){0})) {
        cached->held->annotation_refused = true;
        return;
    }
    bool accepted = outcome == OUTCOME_ACCEPTED;
    bool refused = outcome == OUTCOME_FORBIDDEN || outcome == OUTCOME_ADMISSION;
    engine->ledger_revision += accepted && !engine->may_patch_pods;
    engine->may_patch_pods |= accepted;
    due->detach_failures =
        accepted
            ? 0
            : (uint8_t)MIN(due->detach_failures + (refused ? REFUSAL_COUNTS : 1), FAILED_PATCHES);
    due->detach_refused = outcome == OUTCOME_ADMISSION;
    // Once another tool has evicted the pod, it has no cause left that a report could name.
    if (accepted && !(pod_is_leaving(cached) && cause_verdict(&due->cause) == VERDICT_STAY))
        report_pod(subject_of(engine, cached), (struct notice){NOTICE_DETACHED});
}

static void note_removal_answer(struct engine *engine, struct cached_pod *cached,
                                struct answer *answer, span_t retry_after, mono_t now)
{
    struct due_pod *due = cached->due;
    struct removal *removal = &due->removal;
    if (answer->request == ACTION_DRY_RUN)
        judge_dry_run(engine, cached, answer, now);
    enum outcome outcome = answer->outcome;
    answer->premature = outcome == OUTCOME_BUDGET && due->replaced_at <= now &&
                        now < due->replaced_at + BUDGET_COUNTS_WITHIN &&
                        !force_waits_at_hard_end(&removal->waits);
    answer->force_after = force_waits_shortest(&removal->waits);
    due->budget_refused |= outcome == OUTCOME_BUDGET;
    if (answer->request == ACTION_DETACH)
        note_detach_answer(engine, cached, outcome, now);
    bool refused = answer->request == ACTION_EVICT || answer->request == ACTION_DELETE
                       ? outcome_is_refusal(outcome)
                       : answer->request == ACTION_DRY_RUN && outcome == OUTCOME_BUDGET;
    if (refused && !answer->premature) {
        cached->workload->turns.refused += !due->refused;
        due->refused = true;
    }
    struct removal_event event = {.kind = ON_ANSWER,
                                  .sent.kind = answer->request,
                                  .outcome = outcome,
                                  .premature = answer->premature,
                                  .retry_after = answer->premature ? 0 : retry_after};
    answer->escalates = step_removal(engine, cached, event, now).escalates;
    answer->failures = removal->failures;
    note_answer_for_unready(engine, cached, answer, now);
    // Only a pod that goes on to be forced keeps its token.
    if (removal->state == REMOVAL_BLOCKED || removal->state == REMOVAL_BACKING_OFF ||
        (removal->state == REMOVAL_QUEUED && removal->goal == ACTION_DETACH))
        pacer_return_token(&engine->pacer, &due->entry, outcome, now);
}

void engine_outcome(struct engine *engine, void *ticket, enum outcome outcome, const char *detail,
                    span_t retry_after, mono_t now)
{
    struct pending_write *write = ticket;
    struct cached_pod *cached = write->cached;
    struct due_pod *due = cached->due;
    if (!is_removal_step(write->kind)) {
        note_undoing_answer(engine, write, outcome, detail, retry_after, now);
        return;
    }
    struct answer answer = {write->kind, outcome, detail,
                            .pod_is_gone = due->removal.state != REMOVAL_SENDING};
    turns_end(&cached->workload->turns, cached, write->sent_at);
    write_end(engine, write, outcome, now);
    if (outcome == OUTCOME_THROTTLED)
        concurrency_note_throttling(&engine->concurrency, requests_in_flight(engine), now);
    if (answer.request == ACTION_EVICT && outcome == OUTCOME_ACCEPTED)
        note_eviction(engine, cached, now);
    if (!answer.pod_is_gone)
        note_removal_answer(engine, cached, &answer, retry_after, now);
    answer.pod_is_gone |= pod_is_leaving(cached);
    report_answer(subject_of(engine, cached), &answer);
    // Who removed a DaemonSet's pod is known only once the watch has shown it going.
    if (due->removal.state == REMOVAL_ACCEPTED && due->cause.fate != FATE_STAYS_GONE)
        report_removed(engine, cached);
}
