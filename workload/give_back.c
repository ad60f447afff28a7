#include "workload/give_back.h"

#include "workload/timing.h"

mono_t may_go_back_at(const struct give_back_input *input)
{
    const struct member *member = input->member;
    if (!input->wanted)
        return LONG_AGO;
    // A ReplicaSet would keep a dead pod that still looks Ready, and delete its replacement.
    if (member->node_down)
        return NEVER;
    if (input->available >= input->wanted)
        return LONG_AGO;
    // Else the pod that is deleted must be one that is not Ready, which a ReplicaSet takes first.
    if (!member->ready || member->set_unready || input->set.ready >= input->set.wanted)
        return NEVER;
    // The API's times are whole seconds, so one may look up to a second newer than it is.
    return member->ready_at > time_add(input->node_failure.began_at, 1100 * MILLISECOND)
               ? LONG_AGO
               : time_add(input->node_failure.ended_at, PODS_REPORTED_WITHIN);
}
