#include "eviction/engine/downtime.h"

#include "eviction/engine/reads.h"
#include "eviction/timing.h"
#include "model/kinds.h"

// NEVER unless it has failed.
static mono_t failed_at(const struct tracked_node *node)
{
    mono_t at = NEVER;
    for (size_t i = 0; i < node->clocks.count; i++) {
        if (taint_kind(&node->clocks.items[i].taint) != TAINT_OTHER)
            at = MIN(at, node->clocks.items[i].outage_start);
    }
    return at;
}

void note_stop(struct followed_workload *workload, const struct tracked_pod *tracked,
               struct moment now)
{
    const struct pod *pod = tracked->pod;
    mono_t failure = failed_at(tracked->node);
    mono_t at = MIN(MIN(tracked->clock.left_at, now.mono), failure);
    // A pod stops being Ready as it terminates, and that time is only to the second.
    if (!pod->ready && pod->ready_since.ms)
        at = MIN(at, past_api_time(pod->ready_since, now));
    downtime_note_stop(&workload->downtime, at, failure != NEVER);
}

// One that is not about to leave is the best, as a list must find the next.
static void choose_witness(const struct engine *engine, struct followed_workload *workload,
                           mono_t now)
{
    workload->witness = NULL;
    for (const struct sibling *each = workload->siblings; each; each = each->next) {
        if (member_available_at(&each->member, workload->owner) > now ||
            sibling_owner(each) != workload->owner)
            continue;
        workload->witness = each;
        if (!store_find_pod(&engine->store, each->uid))
            return;
    }
}

// An older pod that is not Ready may have served for longer than the one that left.
static void note_unready_pods(struct followed_workload *workload)
{
    mono_t stopped_at = workload->downtime.stopped_at;
    for (const struct sibling *each = workload->siblings; each; each = each->next) {
        const struct member *member = &each->member;
        if (member->state == MEMBER_ACTIVE && !member->ready && !member->node_failed &&
            member->created_at < stopped_at && member->ready_at > stopped_at)
            downtime_note_stop(&workload->downtime, member->ready_at, false);
    }
}

// A pod whose ReplicaSet has yet to be read serves all the same.
static mono_t with_unread_pods(const struct followed_workload *workload, mono_t available_since)
{
    for (const struct sibling *each = workload->siblings; each; each = each->next) {
        if (!sibling_owner(each))
            available_since =
                MIN(available_since, member_available_at(&each->member, workload->owner));
    }
    return available_since;
}

static void notify(const struct engine *engine, const struct followed_workload *workload,
                   bool ended, mono_t at)
{
    engine->sink.on_downtime(engine->sink.context,
                             &(struct downtime_notice){ended, workload->kind, workload->namespace,
                                                       workload->name, workload->owner->uid,
                                                       workload->downtime.node_failed,
                                                       MAX(at - workload->downtime.stopped_at, 0)});
}

mono_t report_downtime(struct engine *engine, struct followed_workload *workload,
                       mono_t available_since, mono_t now)
{
    struct downtime *downtime = &workload->downtime;
    if (!workload_kinds[workload->kind].resource || workload_kinds[workload->kind].ends)
        return LONG_AGO;
    choose_witness(engine, workload, now);
    note_unready_pods(workload);
    available_since = with_unread_pods(workload, available_since);
    bool suspected = downtime->suspected_at != NEVER;
    bool is_read = workload->owner && workload->read_at >= downtime->suspected_at;
    bool wants_pods = workload->owner && workload->owner->replicas;
    // An owner that is gone has no selector, so a list would take its whole namespace.
    bool checked = is_read && (!wants_pods || workload->complete ||
                               workload->listed_at >= downtime->suspected_at);
    unsigned news = downtime_step(downtime, available_since, checked, wants_pods, now);
    if (news & DOWNTIME_BEGAN)
        notify(engine, workload, false, MIN(available_since, now));
    if (news & DOWNTIME_ENDED)
        notify(engine, workload, true, available_since);
    if (downtime->suspected_at == NEVER)
        return LONG_AGO;
    if (!suspected)
        read_owner_anew(workload, now);
    if (is_read && !checked && workload->list == LIST_NONE)
        workload->list = LIST_WANTED;
    return downtime->suspected_at + (downtime->down ? FOLLOWED_FOR : DOWNTIME_CHECKED_WITHIN);
}
