#include "workload/member.h"

#include "model/kinds.h"
#include "workload/timing.h"

struct member member_of(const struct pod *pod, struct moment now)
{
    return (struct member){
        .name = pod->name,
        .node = pod->node,
        .owner_uid = pod->owner_uid,
        .trouble = pod->unschedulable ? pod->unschedulable : pod->waiting,
        .created_at = past_api_time(pod->created, now),
        .ready_at = past_api_time(pod->ready_since, now),
        .runs_unready_since =
            pod->runs_unready_since.ms ? past_api_time(pod->runs_unready_since, now) : NEVER,
        .state = pod->succeeded && workload_kinds[pod->workload].ends ? MEMBER_SUCCEEDED
                 : pod->phase == PHASE_FINISHED                       ? MEMBER_GONE
                 : pod->terminating                                   ? MEMBER_TERMINATING
                                                                      : MEMBER_ACTIVE,
        .ready = pod->ready,
        .set_unready = pod->set_unready,
        .detached = pod_is_detached(pod),
        .unschedulable = pod->unschedulable,
        .kept_out = pod->kept_out};
}

span_t pod_start_up(const struct pod *pod)
{
    span_t took = span_times(pod->ready_since.ms - pod->scheduled.ms, MILLISECOND);
    return pod->ready && took >= 0 && took <= LONGEST_START_UP ? took : USUAL_START_UP;
}

mono_t member_available_at(const struct member *member, const struct owner *owner)
{
    return member->state == MEMBER_ACTIVE && member->ready && !member->node_down
               ? time_add(member->ready_at, owner ? owner->min_ready : 0)
               : NEVER;
}
