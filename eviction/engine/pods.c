#include "eviction/engine/pods.h"

#include "eviction/engine/departures.h"
#include "eviction/engine/holds.h"
#include "eviction/engine/review.h"
#include "eviction/engine/stale_marks.h"
#include "eviction/engine/transitions.h"
#include "eviction/engine/workload.h"
#include "eviction/timing.h"

#include <utlist.h>

struct report_subject subject_of_departed(struct engine *engine, struct departed_pod *departed)
{
    return (struct report_subject){.sink = &engine->sink,
                                   .report = &departed->report,
                                   .pod = departed->pod,
                                   .cause = &departed->cause};
}

void finish_departure(struct engine *engine, struct departed_pod *departed)
{
    struct report_subject subject = subject_of_departed(engine, departed);
    if (departed->report.presence != POD_PRESENT || departed->report.accepted)
        report_and_count_removal(engine, subject, departed->arrived_after_first_list);
    bool stays_gone = departed->report.said_removed && departed->cause.fate == FATE_STAYS_GONE;
    report_cancellation(subject, "the taint or the node is gone");
    report_free(&departed->report);
    struct tracked_node *node = store_find_node(&engine->store, departed->pod->node);
    if (node && stays_gone) {
        absences_add(&node->absences, departed->pod, departed->cause);
        absences_review(&node->absences, node->node, &engine->sink);
    } else {
        cause_free(&departed->cause);
        pod_free(departed->pod);
    }
}

void drop_pod(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    // If the pod has left, its request runs on, so that the answer can be logged.
    struct sent_request *request =
        tracked->report.presence != POD_PRESENT ? tracked->request : NULL;
    if (request) {
        request->tracked = NULL;
        request->holder = NULL;
        tracked->request = NULL;
    }
    end_hold(engine, holds_find(engine->holds, tracked->pod), "it was deleted", now);
    alarm_set(&engine->node_reviews, &tracked->node->review, now);
    step_on(engine, tracked, ON_NO_DEADLINE, now);
    note_pod_in_workload(engine, tracked, now);
    leave_workload(engine, tracked, now);
    forget_stale_mark(engine, tracked, now);
    store_remove_pod(&engine->store, tracked);
    struct departed_pod departed = {tracked->pod, tracked->cause, tracked->report,
                                    tracked->arrived_after_first_list};
    free(tracked);
    if (request)
        request->departed = departed;
    else
        finish_departure(engine, &departed);
}

// `last` is NULL where the pod vanished between two lists.
static void note_leaving(struct engine *engine, struct tracked_pod *tracked, const struct pod *last,
                         mono_t now)
{
    if (tracked->report.presence == POD_PRESENT && tracked->cause.verdict == VERDICT_EVICT) {
        if (!engine->policy->dry_run)
            note_drain(engine, tracked);
        follow_departure(engine, tracked, true, now);
    }
    if (holds_find(engine->holds, tracked->pod))
        follow_departure(engine, tracked, true, now);
    // Someone else's Eviction is progress too, and so is one whose answer was lost.
    if (last && last->disruption == DISRUPTION_EVICTION_API && !tracked->report.accepted &&
        tracked->report.presence == POD_PRESENT)
        note_eviction(engine, last, now);
    report_note_leaving(&tracked->report, last);
}

// The DaemonSet controller and the built-in can be faster than the first list of a tainted node.
static void note_early_removal(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    struct pod before = *tracked->pod;
    before.terminating = false;
    struct decision decision = decide_for(engine, tracked, &before, now);
    bool for_taint = decision.fate == FATE_STAYS_GONE || before.disruption == DISRUPTION_BUILT_IN;
    if (decision.verdict == VERDICT_EVICT && for_taint &&
        decision.cause.clock->source == CLOCK_WATCHED)
        keep_decision(tracked, &decision);
}

static struct tracked_pod *put_pod(struct engine *engine, struct tracked_node *node,
                                   struct pod *pod, struct sighting seen, struct moment now)
{
    struct tracked_pod *tracked = store_find_pod(&engine->store, pod->uid);
    engine->last_moment = now;
    if (tracked && tracked->node != node) { // only a restored etcd moves a pod
        drop_pod(engine, tracked, now.mono);
        tracked = NULL;
    }
    if (tracked) {
        store_update_pod(tracked, pod, seen, now);
        tracked->followed &= pod->terminating;
        if (pod->terminating)
            note_leaving(engine, tracked, pod, now.mono);
        else
            report_note_alive(&tracked->report);
    } else {
        tracked = store_add_pod(&engine->store, node, pod, seen, now);
        if (pod->terminating && !tracked->arrived_after_first_list)
            note_early_removal(engine, tracked, now.mono);
        if (pod->terminating)
            report_note_leaving(&tracked->report, pod);
    }
    note_pod_in_workload(engine, tracked, now.mono);
    review_pod(engine, tracked, now.mono);
    alarm_set(&engine->node_reviews, &node->review, now.mono);
    return tracked;
}

void engine_put_pod(struct engine *engine, struct pod *pod, struct sighting seen, struct moment now)
{
    struct tracked_node *node = store_find_node(&engine->store, pod->node);
    if (node && node->knowledge == PODS_LISTED)
        put_pod(engine, node, pod, seen, now);
    else
        pod_free(pod);
}

void engine_drop_pod(struct engine *engine, struct pod *last_version, mono_t now)
{
    struct tracked_pod *tracked = store_find_pod(&engine->store, last_version->uid);
    if (tracked) {
        note_leaving(engine, tracked, last_version, now);
        drop_pod(engine, tracked, now);
    }
    pod_free(last_version);
}

void review_confirmation(struct engine *engine, struct tracked_node *node, mono_t now)
{
    struct confirmation *confirmation = &node->confirmation;
    struct confirmation_review review =
        confirmation_review(&engine->confirmer, confirmation, node->node, now);
    if (review.relist_nodes)
        engine->hooks.relist_nodes(engine->hooks.context);
    while (review.ended && confirmation->waiting)
        step_on(engine, CONTAINER(confirmation->waiting, struct tracked_pod, waiter),
                ON_CONFIRMATION_ENDED, now);
}

void engine_put_pods(struct engine *engine, const char *name, struct pod **pods, size_t count,
                     span_t list_took, struct moment now)
{
    struct tracked_node *node = store_find_node(&engine->store, name);
    if (!node || node->knowledge == PODS_IGNORED) {
        while (count)
            pod_free(pods[--count]);
        return;
    }
    uint32_t round = ++engine->pod_list_round;
    confirmation_pods_listed(&engine->confirmer, &node->confirmation, list_took, now.mono);
    for (size_t i = 0; i < count; i++)
        put_pod(engine, node, pods[i], SEEN_IN_LIST, now)->list_round = round;
    struct tracked_pod *tracked, *next;
    DL_FOREACH_SAFE(node->pods, tracked, next) {
        if (tracked->list_round != round) {
            note_leaving(engine, tracked, NULL, now.mono);
            drop_pod(engine, tracked, now.mono);
        }
    }
    if (node->holds)
        end_holds_of_missing_pods(engine, node, now.mono - list_took, now.mono);
    store_pods_listed(&engine->store, node);
    alarm_set(&engine->node_reviews, &node->review, now.mono);
    review_confirmation(engine, node, now.mono);
}

void engine_invalidate_pods(struct engine *engine, const char *name)
{
    struct tracked_node *node = name ? store_find_node(&engine->store, name) : engine->store.nodes;
    for (; node; node = name ? NULL : node->hh.next)
        confirmation_invalidate_pods(&node->confirmation);
}
