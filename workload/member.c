#include "workload/member.h"

#include "model/kinds.h"
#include "workload/timing.h"

struct member member_of(const struct pod *pod, bool watched, struct moment now)
{
    struct member member = {.name = pod->name,
                            .node = pod->node,
                            .owner_uid = pod->owner_uid,
                            .trouble = pod->unschedulable ? pod->unschedulable : pod->waiting,
                            .created_at = watched ? now.mono : past_api_time(pod->created, now),
                            .ready_since.ms = -1};
    member_update(&member, pod, watched, now);
    return member;
}

void member_update(struct member *member, const struct pod *pod, bool watched, struct moment now)
{
    if (member->ready != pod->ready || member->ready_since.ms != pod->ready_since.ms)
        member->ready_at = watched ? now.mono : past_api_time(pod->ready_since, now);
    member->ready_since = pod->ready_since;
    member->ready = pod->ready;
    member->state = pod->succeeded && workload_kinds[pod->workload].ends ? MEMBER_SUCCEEDED
                    : pod->phase == PHASE_FINISHED                       ? MEMBER_GONE
                    : pod->terminating                                   ? MEMBER_TERMINATING
                                                                         : MEMBER_ACTIVE;
    member->detached = pod_is_detached(pod);
    member->unschedulable = pod->unschedulable;
    member->kept_out = pod->kept_out;
}

span_t pod_start_up(const struct pod *pod)
{
    span_t took = span_times(pod->ready_since.ms - pod->scheduled.ms, MILLISECOND);
    return pod->ready && took >= 0 && took <= LONGEST_START_UP ? took : USUAL_START_UP;
}

mono_t member_available_at(const struct member *member, const struct owner *owner)
{
    return member->state == MEMBER_ACTIVE && member->ready && !member->node_failed
               ? time_add(member->ready_at, owner ? owner->min_ready : 0)
               : NEVER;
}
