#include "eviction/engine/departures.h"

#include "base/intern.h"
#include "eviction/engine/downtime.h"
#include "eviction/engine/reads.h"
#include "eviction/timing.h"
#include "model/kinds.h"

#include <utlist.h>

struct followed_departure {
    struct departure departure;
    const char *uid, *node;
    uint64_t version;
    mono_t unseen_until; // LONG_AGO if it was seen leaving. Else it may have recovered by then.
    enum unrecovered reason;
    bool warned;
};

static struct followed_departure *followed(const struct departure *departure)
{
    return CONTAINER(departure, struct followed_departure, departure);
}

struct followed_workload *follow_workload(struct engine *engine, const struct pod *pod, mono_t now)
{
    struct followed_workload *workload = workloads_find(&engine->workloads, pod);
    if (!engine->workloads.by_key)
        engine->hooks.watch_all_pods(engine->hooks.context, true);
    return workload ? workload : workloads_add(&engine->workloads, pod, now);
}

void follow_departure(struct engine *engine, struct tracked_pod *tracked, bool seen_leaving,
                      mono_t now)
{
    const struct pod *pod = tracked->pod;
    const struct workload_kind *kind = &workload_kinds[pod->workload];
    if (!engine->sink.leading || tracked->followed || !kind->resource ||
        tracked->clock.left_at < now - FOLLOWED_FOR)
        return;
    tracked->followed = true;
    struct followed_workload *workload = follow_workload(engine, pod, now);
    step_workload_soon(engine, workload, now);
    workload_note_set(workload, pod);
    note_stop(workload, tracked, moment_from(now, engine->last_moment));
    if (!seen_leaving)
        list_siblings_again(engine, workload, now);
    // A StatefulSet's pod that leaves again before it was Ready is still the same outage.
    for (struct departure *each = workload->departures; kind->keeps_names && each;
         each = each->next) {
        if (each->name == pod->name)
            return;
    }
    mono_t left_at = MIN(tracked->clock.left_at, now);
    mono_t since = pod_is_detached(pod) ? tracked->clock.detached_at
                   : pod->terminating   ? left_at
                                        : now - VANISHED_WITHIN;
    workload->new_since = MIN(workload->new_since, since - CLOCKS_AGREE_WITHIN);
    workload->lacks_since = now;
    struct followed_departure *added = xcalloc(1, sizeof *added);
    *added = (struct followed_departure){{intern(pod->name), left_at},
                                         intern(pod->uid),
                                         intern(pod->node),
                                         pod->version,
                                         seen_leaving ? LONG_AGO : now};
    DL_APPEND(workload->departures, &added->departure);
}

void engine_sibling_listed(struct engine *engine, void *ticket, const struct pod *pod,
                           struct moment now)
{
    // Two owners can have the same selector.
    struct followed_workload *workload = ((struct sent_request *)ticket)->workload;
    struct sibling *sibling = workloads_find(&engine->workloads, pod) == workload
                                  ? put_sibling(engine, workload, pod, SIBLING_LISTED, now)
                                  : NULL;
    // An earlier time would cut minReadySeconds short.
    if (!sibling || !sibling->member.ready || !workload->owner || workload->owner->min_ready)
        return;
    // Its times are whole seconds. Within one, its version shows whether it was Ready before a pod
    // left. That pod may have changed again since, so its version proves no more.
    mono_t *ready_at = &sibling->member.ready_at;
    const struct departure *later = workload->departures;
    while (later &&
           (sibling->version >= followed(later)->version || later->left_at <= *ready_at - SECOND))
        later = later->next;
    if (later)
        *ready_at = MIN(*ready_at, later->left_at - 1);
}

static void remove_departure(struct followed_workload *workload, struct departure *departure)
{
    DL_DELETE(workload->departures, departure);
    intern_release(departure->name);
    intern_release(followed(departure)->uid);
    intern_release(followed(departure)->node);
    free(followed(departure));
}

void forget_departures(struct followed_workload *workload)
{
    struct departure *each, *next;
    DL_FOREACH_SAFE(workload->departures, each, next) {
        remove_departure(workload, each);
    }
}

static enum unrecovered reason_of(const struct engine *engine,
                                  const struct followed_workload *workload,
                                  const struct followed_departure *pod)
{
    return pod->reason == UNRECOVERED_NOT_CREATED && workload_kinds[workload->kind].awaits_end &&
                   store_find_pod(&engine->store, pod->uid)
               ? UNRECOVERED_OLD_POD_TERMINATING
               : pod->reason;
}

static void notify(const struct engine *engine, const struct followed_workload *workload,
                   const struct followed_departure *pod, mono_t at)
{
    const struct member *replacement = pod->departure.replacement;
    const struct owner *owner = workload->owner;
    const struct tracked_node *from = store_find_node(&engine->store, pod->node);
    const struct tracked_pod *old = store_find_pod(&engine->store, pod->uid);
    engine->sink.on_recovery(
        engine->sink.context,
        &(struct recovery_notice){.recovered = pod->departure.state == DEPARTURE_RECOVERED,
                                  .namespace = workload->namespace,
                                  .workload = workload->kind,
                                  .owner_name = workload->name,
                                  .owner_uid = owner ? owner->uid : workload->uid,
                                  .pod = pod->departure.name,
                                  .from_node = pod->node,
                                  .from_failed_node = from && node_has_failed(from->node),
                                  .replacement = replacement ? replacement->name : NULL,
                                  .node = replacement ? replacement->node : NULL,
                                  .after = MAX(at - pod->departure.left_at, 0),
                                  .reason = reason_of(engine, workload, pod),
                                  .finalizers = old ? old->pod->finalizers : NULL,
                                  .message = replacement ? replacement->trouble
                                             : owner     ? owner->failure
                                                         : NULL});
}

// Until a list shows otherwise, the pod may have recovered unseen.
static bool is_verified(const struct followed_workload *workload,
                        const struct followed_departure *pod)
{
    return workload->listed_at >= pod->unseen_until;
}

mono_t report_departures(struct engine *engine, struct followed_workload *workload, bool *lacks_pod,
                         mono_t now)
{
    mono_t wake = NEVER;
    struct departure *each, *next;
    DL_FOREACH_SAFE(workload->departures, each, next) {
        struct followed_departure *pod = followed(each);
        struct member *replacement = each->replacement;
        mono_t warns_at = each->left_at + UNRECOVERED_WARNING_AFTER;
        if (each->state == DEPARTURE_RECOVERED) {
            mono_t at = replacement->ready ? replacement->ready_at : now;
            replacement->spent = true;
            if (at >= pod->unseen_until) // Else the last leader has logged it.
                notify(engine, workload, pod, at);
        }
        if (each->state != DEPARTURE_LACKING || now >= each->left_at + FOLLOWED_FOR) {
            remove_departure(workload, each);
            continue;
        }
        *lacks_pod |= !replacement;
        pod->reason = !replacement                 ? UNRECOVERED_NOT_CREATED
                      : replacement->unschedulable ? UNRECOVERED_UNSCHEDULABLE
                                                   : UNRECOVERED_STARTING;
        if (!pod->warned && now >= warns_at && is_verified(workload, pod) &&
            (workload->list == LIST_NONE || workload->complete)) {
            notify(engine, workload, pod, now);
            pod->warned = true;
        }
        wake = MIN(wake, now < warns_at ? warns_at : each->left_at + FOLLOWED_FOR);
    }
    return wake;
}

void count_departures(const struct engine *engine, uint64_t unrecovered[UNRECOVERED_COUNT])
{
    for (const struct followed_workload *workload = engine->workloads.by_key; workload;
         workload = workload->hh.next) {
        for (const struct departure *each = workload->departures; each; each = each->next)
            unrecovered[reason_of(engine, workload, followed(each))] +=
                is_verified(workload, followed(each));
    }
}
