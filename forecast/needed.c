#include "forecast/needed.h"

#include "eviction/rules/clocks.h"
#include "forecast/members.h"
#include "k8s/workloads.h"

static struct owner *find_owner(const struct snapshot *snapshot, enum workload kind,
                                const char *namespace, const char *name)
{
    const json_t *object =
        name ? snapshot_object(snapshot, kind_with_floor(kind), namespace, name) : NULL;
    return object ? decode_owner(object, kind) : NULL;
}

static struct node_failure last_failure(const struct snapshot *snapshot, const struct pod *pod,
                                        struct moment now)
{
    struct node **node = snapshot_find_node(snapshot, pod->node);
    struct clocks clocks = {.failure = NO_NODE_FAILURE}, ended = {0};
    if (node)
        clocks_update(&clocks, *node, SEEN_IN_LIST, now, &ended);
    struct node_failure failure = clocks.failure;
    clocks_free(&clocks);
    return failure;
}

const char *why_pod_is_needed(const struct snapshot *snapshot, const struct pod *pod,
                              struct moment now)
{
    if (!pod_is_detached(pod))
        return NULL;
    AUTO_FREE char *set_name = pod_replica_set_name(pod);
    struct owner *deployment =
        find_owner(snapshot, WORKLOAD_DEPLOYMENT, pod->namespace, pod->owner_name);
    struct owner *set = find_owner(snapshot, WORKLOAD_REPLICA_SET, pod->namespace, set_name);
    const struct owner *owner = deployment && !deployment->terminating ? deployment : set;
    struct member member = member_in(snapshot, pod, now);
    struct give_back_input input = {&member, last_failure(snapshot, pod, now),
                                    owner ? owner->replicas : 0,
                                    .set.wanted = set ? set->replicas : 0};
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *other = snapshot->pods[i];
        if (other->namespace != pod->namespace || other->workload != WORKLOAD_DEPLOYMENT ||
            other->owner_name != pod->owner_name || pod_is_detached(other))
            continue;
        struct member sibling = member_in(snapshot, other, now);
        input.available += member_available_at(&sibling, owner) <= now.mono;
        input.set.ready += set && other->owner_uid == set->uid && sibling.state == MEMBER_ACTIVE &&
                           pod_is_healthy(other);
    }
    owner_free(deployment);
    owner_free(set);
    mono_t at = may_go_back_at(&input);
    return at <= now.mono     ? NULL
           : member.node_down ? "its node is down, so its ReplicaSet might delete its replacement"
           : at != NEVER      ? "its node has just returned, and has yet to report it"
           : !pod_is_healthy(pod)
               ? "it is not Ready, and its ReplicaSet might delete its replacement"
               : "its ReplicaSet would delete a Ready pod that its Deployment needs";
}
