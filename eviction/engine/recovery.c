#include "eviction/engine/recovery.h"

#include "base/intern.h"
#include "eviction/engine/refresh.h"
#include "eviction/timing.h"
#include "model/kinds.h"

#include <utlist.h>

struct followed_departure {
    struct departure departure;
    const char *uid, *node;
    uint64_t version;
    mono_t unseen_until; // LONG_AGO if it was seen leaving. Else it may have recovered by then.
    enum unrecovered reason;
    bool pins_volume, warned;
};

static struct followed_departure *whole(const struct departure *departure)
{
    return CONTAINER(departure, struct followed_departure, departure);
}

// The pod has stopped serving, and may have been its workload's last.
static void note_stop(const struct engine *engine, const struct cached_pod *cached, mono_t now)
{
    const struct pod *pod = cached->pod;
    bool failed = node_is_reported_down(cached->node->node);
    mono_t at = MIN(cached->due->clock.left_at, now);
    // A suspect node had missed a heartbeat this long before it was marked.
    span_t silent_for = node_is_suspect(cached->node->node)
                            ? MAX(engine->policy->suspect_after - KUBELET_RENEWS_EVERY, 0)
                            : 0;
    if (failed)
        at = MIN(at, cached->node->clocks.failure.began_at - silent_for);
    // A pod stops being Ready as it terminates, and that time is only to the second.
    if (!pod->ready && pod->ready_since.ms)
        at = MIN(at, past_api_time(pod->ready_since, moment_at_time(engine, now)));
    downtime_note_stop(&cached->workload->followed->downtime, at, failed);
}

void follow_departure(struct engine *engine, struct cached_pod *cached, bool seen_leaving,
                      mono_t now)
{
    const struct pod *pod = cached->pod;
    const struct pod_clock *clock = &cached->due->clock;
    const struct workload_kind *kind = &workload_kinds[pod->workload];
    if (!engine->sink.leading || cached->due->departure_followed || !kind->resource ||
        clock->left_at < now - FOLLOWED_FOR)
        return;
    cached->due->departure_followed = true;
    struct followed_workload *followed = follow(engine, cached, now);
    replica_set_of(followed, pod); // It may have to be woken.
    note_stop(engine, cached, now);
    if (!seen_leaving)
        list_again(engine, followed);
    // A StatefulSet's pod that leaves again before it was Ready is still the same outage.
    for (struct departure *each = followed->departures; kind->keeps_names && each;
         each = each->next) {
        if (each->name == pod->name)
            return;
    }
    mono_t left_at = MIN(clock->left_at, now);
    mono_t since = pod_is_detached(pod) ? clock->detached_at
                   : pod->terminating   ? left_at
                                        : now - VANISHED_WITHIN;
    // The replacements of the siblings that are still detached count as new pods too.
    for (const struct cached_pod *each = followed->new_since == NEVER ? cached->workload->pods
                                                                      : NULL;
         each; each = each->next) {
        if (each->due && pod_is_detached(each->pod))
            since = MIN(since, each->due->clock.detached_at);
    }
    followed->new_since = MIN(followed->new_since, since - CLOCKS_AGREE_WITHIN);
    followed->lacks_since = now;
    struct followed_departure *added = xcalloc(1, sizeof *added);
    *added = (struct followed_departure){{intern(pod->name), left_at, pod_is_detached(pod)},
                                         intern(pod->uid),
                                         intern(pod->node),
                                         pod->version,
                                         seen_leaving ? LONG_AGO : now};
    DL_APPEND(followed->departures, &added->departure);
}

static bool is_on_failed_node(const struct cached_pod *cached)
{
    const struct pod *pod = cached->pod;
    return cached->node && !cached->deleted && pod->phase == PHASE_RUNNING && !pod->mirror &&
           !pod->meant_to_end && workload_kinds[pod->workload].has_floor &&
           node_is_reported_down(cached->node->node);
}

void follow_failure(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    bool failed = engine->sink.leading && is_on_failed_node(cached);
    if (failed && !cached->due->failure_followed) {
        follow(engine, cached, now);
        note_stop(engine, cached, now);
    }
    cached->due->failure_followed = failed;
}

void date_listed_pod(struct cached_pod *cached)
{
    const struct followed_workload *followed = cached->workload->followed;
    // An earlier time would cut minReadySeconds short.
    if (!followed || !cached->pod->ready || !followed->owner || followed->owner->min_ready)
        return;
    // The API's times are whole seconds. Within one, the versions show which came first. The pod
    // that left may have changed again since, so its version proves no more.
    const struct departure *later = followed->departures;
    while (later && (cached->pod->version >= whole(later)->version ||
                     later->left_at <= cached->ready_at - SECOND))
        later = later->next;
    if (!later)
        return;
    cached->ready_at = MIN(cached->ready_at, later->left_at - 1);
    // Unless a replacement was started earlier, it is an old sibling and replaces nobody.
    cached->matched_as_replacement |= followed->new_since >= later->left_at - CLOCKS_AGREE_WITHIN;
}

static void remove_departure(struct followed_workload *followed, struct departure *departure)
{
    DL_DELETE(followed->departures, departure);
    intern_release(departure->name);
    intern_release(whole(departure)->uid);
    intern_release(whole(departure)->node);
    free(whole(departure));
}

void forget_departures(struct followed_workload *followed)
{
    while (followed->departures)
        remove_departure(followed, followed->departures);
}

// ---- Replacements

static const struct pod *find_old_pod(const struct engine *engine,
                                      const struct followed_departure *pod)
{
    const struct cached_pod *cached = cache_find_pod(engine, pod->uid);
    return cached && cached->node ? cached->pod : NULL;
}

static enum unrecovered reason_of(const struct engine *engine,
                                  const struct followed_workload *followed,
                                  const struct followed_departure *pod)
{
    bool awaits_end = pod->reason == UNRECOVERED_NOT_CREATED
                          ? workload_kinds[followed->kind].awaits_end
                          : pod->reason == UNRECOVERED_STARTING && pod->pins_volume;
    return awaits_end && find_old_pod(engine, pod) ? UNRECOVERED_OLD_POD_TERMINATING : pod->reason;
}

static void notify_recovery(const struct engine *engine, const struct followed_workload *followed,
                            const struct followed_departure *pod, mono_t at)
{
    const struct member *replacement = pod->departure.replacement;
    const struct owner *owner = followed->owner;
    const struct cached_node *from = cache_find_node(engine, pod->node);
    const struct pod *old = find_old_pod(engine, pod);
    engine->sink.on_recovery(
        engine->sink.context,
        &(struct recovery_notice){.recovered = pod->departure.state == DEPARTURE_RECOVERED,
                                  .namespace = followed->namespace->name,
                                  .workload = followed->kind,
                                  .owner_name = followed->name,
                                  .owner_uid = owner ? owner->uid : followed->uid,
                                  .pod = pod->departure.name,
                                  .from_node = pod->node,
                                  .from_failed_node = from && node_strands_pods(from->node),
                                  .pins_volume = pod->pins_volume,
                                  .replacement = replacement ? replacement->name : NULL,
                                  .node = replacement ? replacement->node : NULL,
                                  .after = MAX(at - pod->departure.left_at, 0),
                                  .reason = reason_of(engine, followed, pod),
                                  .finalizers = old ? old->finalizers : NULL,
                                  .message = replacement ? replacement->trouble
                                             : owner     ? owner->failure
                                                         : NULL});
}

// Until a list shows otherwise, the pod may have recovered unseen.
static bool is_verified(const struct followed_workload *followed,
                        const struct followed_departure *pod)
{
    return followed->listed_at >= pod->unseen_until;
}

// Returns whether a pod has no replacement.
static bool report_departures(struct engine *engine, struct followed_workload *followed, mono_t now,
                              mono_t *wake)
{
    bool lacks_pod = false;
    struct departure *each, *next;
    DL_FOREACH_SAFE(followed->departures, each, next) {
        struct followed_departure *pod = whole(each);
        const struct member *replacement = each->replacement;
        mono_t warns_at = each->left_at + UNRECOVERED_WARNING_AFTER;
        if (each->state == DEPARTURE_RECOVERED) {
            mono_t at = replacement->ready ? replacement->ready_at : now;
            CONTAINER(replacement, struct stepped_pod, member)->cached->matched_as_replacement =
                true;
            if (at >= pod->unseen_until) // Else the last leader has logged it.
                notify_recovery(engine, followed, pod, at);
        }
        if (each->state != DEPARTURE_LACKING || now >= each->left_at + FOLLOWED_FOR) {
            remove_departure(followed, each);
            continue;
        }
        const struct pod *old = find_old_pod(engine, pod);
        const struct cached_node *from = old ? cache_find_node(engine, pod->node) : NULL;
        pod->pins_volume = from && node_strands_pods(from->node) &&
                           followed->kind == WORKLOAD_DEPLOYMENT &&
                           claims_of(followed, old) == CLAIM_EXCLUSIVE;
        lacks_pod |= !replacement;
        pod->reason = !replacement                 ? UNRECOVERED_NOT_CREATED
                      : replacement->unschedulable ? UNRECOVERED_UNSCHEDULABLE
                                                   : UNRECOVERED_STARTING;
        if (!pod->warned && now >= warns_at && is_verified(followed, pod) &&
            (followed->list == LIST_NONE || followed->complete)) {
            notify_recovery(engine, followed, pod, now);
            pod->warned = true;
        }
        *wake = MIN(*wake, now < warns_at ? warns_at : each->left_at + FOLLOWED_FOR);
    }
    return lacks_pod;
}

void count_departures(const struct engine *engine, const struct followed_workload *followed,
                      struct census_visitor visitor, struct census *census)
{
    struct workload_sight sight = {followed->kind, followed->namespace->name, followed->name,
                                   followed->downtime.down};
    census->workloads_down += followed->downtime.down;
    for (const struct departure *each = followed->departures; each; each = each->next) {
        const struct followed_departure *pod = whole(each);
        enum unrecovered reason = reason_of(engine, followed, pod);
        if (!is_verified(followed, pod))
            continue;
        census->unrecovered[reason]++;
        if (sight.stuck_on)
            continue;
        const struct cached_node *from = cache_find_node(engine, pod->node);
        bool stuck =
            reason == UNRECOVERED_OLD_POD_TERMINATING && from && node_strands_pods(from->node);
        sight.unrecovered = true;
        sight.reason = reason;
        sight.stuck_on = stuck ? pod->node : NULL;
        sight.pins_volume = pod->pins_volume;
    }
    // Its last pod has yet to leave, and will be no better off then.
    for (const struct cached_pod *each = followed->workload->pods;
         each && sight.down && !sight.stuck_on && workload_kinds[followed->kind].awaits_end;
         each = each->next) {
        if (is_on_failed_node(each) && node_strands_pods(each->node->node))
            sight.stuck_on = each->pod->node;
    }
    if (visitor.on_workload && (sight.down || sight.stuck_on))
        visitor.on_workload(visitor.context, &sight);
}

// ---- Downtime

// Since when the workload has had an available pod, or NEVER.
static mono_t available_since(const struct engine *engine, const struct members *members,
                              mono_t now)
{
    struct followed_workload *followed = members->workload->followed;
    bool wants_pods = !followed->owner || followed->owner->replicas;
    mono_t since = members->status.available_since, stopped_at = followed->downtime.stopped_at;
    for (const struct stepped_pod *pod = members->pods; pod < members->pods + members->count;
         pod++) {
        const struct member *member = &pod->member;
        // A pod of a failed node has stopped serving long before it leaves.
        if (wants_pods && pod->matters && node_is_reported_down(pod->cached->node->node))
            note_stop(engine, pod->cached, now);
        // An older pod that is not Ready may have served for longer than the one that left.
        if (member->state == MEMBER_ACTIVE && !member->ready && !member->node_down &&
            member->created_at < stopped_at && member->ready_at > stopped_at)
            downtime_note_stop(&followed->downtime, member->ready_at, false);
        if (!pod->owner) // Its ReplicaSet has yet to be read, but it serves all the same.
            since = MIN(since, member_available_at(member, followed->owner));
    }
    return since;
}

static void notify_downtime(const struct engine *engine, const struct members *members, bool ended,
                            mono_t at)
{
    const struct followed_workload *followed = members->workload->followed;
    struct downtime_notice notice = {ended,
                                     followed->kind,
                                     followed->namespace->name,
                                     followed->name,
                                     followed->owner->uid,
                                     followed->downtime.node_failed,
                                     MAX(at - followed->downtime.stopped_at, 0),
                                     MIN(followed->downtime.stopped_at, at)};
    for (const struct stepped_pod *pod = members->pods; pod < members->pods + members->count;
         pod++) {
        const struct cached_pod *cached = pod->cached;
        if (!is_on_failed_node(cached))
            continue;
        bool stuck = node_strands_pods(cached->node->node) &&
                     (workload_kinds[followed->kind].awaits_end || pod->pins_volume);
        bool for_ever = cached->due->cause.reason == REASON_TOLERATED;
        notice.last = cached->pod;
        notice.stuck = stuck && !for_ever;
        notice.tolerates_for_ever = for_ever;
    }
    engine->sink.on_downtime(engine->sink.context, &notice);
}

static bool has_pod_on_failed_node(const struct members *members)
{
    for (size_t i = 0; i < members->count; i++) {
        if (is_on_failed_node(members->pods[i].cached))
            return true;
    }
    return false;
}

static bool has_pod_on_suspect_node(const struct members *members)
{
    for (const struct stepped_pod *pod = members->pods; pod < members->pods + members->count;
         pod++) {
        const struct cached_node *node = pod->cached->node;
        if (node && pod->member.state == MEMBER_ACTIVE && node_is_suspect(node->node) &&
            !node_is_reported_down(node->node))
            return true;
    }
    return false;
}

static mono_t report_downtime(struct engine *engine, const struct members *members, mono_t now)
{
    struct followed_workload *followed = members->workload->followed;
    const struct workload_kind *kind = &workload_kinds[followed->kind];
    struct downtime *downtime = &followed->downtime;
    // An owner that evictd can't read may not want a pod that has left, but it did one that died.
    bool failed = has_pod_on_failed_node(members);
    if (kind->resource ? kind->ends : !failed && !downtime->down)
        return LONG_AGO;
    // Whether that pod has served meanwhile shows only when its node returns, or has failed.
    if (!downtime->down && has_pod_on_suspect_node(members))
        return NEVER;
    mono_t since = available_since(engine, members, now);
    bool suspected = downtime->suspected_at != NEVER;
    bool is_read =
        !kind->resource || (followed->owner && followed->read_at >= downtime->suspected_at);
    bool wants_pods = followed->owner && (followed->owner->replicas || (!kind->resource && failed));
    // An owner that is gone has no selector, so a list would take its whole namespace.
    bool checked = is_read && (!wants_pods || followed->complete) && !has_unread_claim(followed);
    unsigned news = downtime_step(downtime, since, checked, wants_pods, now);
    if (news & DOWNTIME_BEGAN)
        notify_downtime(engine, members, false, MIN(since, now));
    if (news & DOWNTIME_ENDED)
        notify_downtime(engine, members, true, since);
    if (downtime->suspected_at == NEVER)
        return LONG_AGO;
    if (!suspected)
        read_owner_anew(followed, now);
    if (is_read && wants_pods && !followed->complete && followed->list == LIST_NONE)
        followed->list = LIST_WANTED;
    return downtime->down && failed
               ? NEVER
               : downtime->suspected_at + (downtime->down ? FOLLOWED_FOR : DOWNTIME_CHECKED_WITHIN);
}

mono_t track_recovery(struct engine *engine, const struct members *members, mono_t now,
                      mono_t *wake)
{
    struct followed_workload *followed = members->workload->followed;
    bool lacks = report_departures(engine, followed, now, wake) || members->has_surplus ||
                 members->status.new_pods.missing;
    followed->lacks_since = lacks ? MIN(followed->lacks_since, now) : NEVER;
    mono_t until = report_downtime(engine, members, now);
    return followed->departures ? NEVER : until;
}
