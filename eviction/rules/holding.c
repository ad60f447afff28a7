#include "eviction/rules/holding.h"

#include "eviction/rules/failures.h"
#include "eviction/rules/match.h"
#include "model/kinds.h"

bool node_is_marked_for(const struct node *node, const struct pod *pod)
{
    return node->cordoned || !tolerates_all(pod, node, EFFECT_NO_SCHEDULE);
}

bool pod_could_be_held(const struct policy *policy, const struct node *node, const struct pod *pod)
{
    if (pod->terminating || pod->phase == PHASE_FINISHED || pod->mirror ||
        node_is_out_of_service(node))
        return false;
    struct effective_settings settings = policy_settings_for(policy, node, pod, &eviction_taint);
    return settings.value[SETTING_FORCE_AFTER] &&
           (pod_has_floor(pod, settings.max_unavailable) || settings.lets_finish ||
            settings.value[SETTING_UNREADY_FOR] ||
            (settings.value[SETTING_REPLACE_FIRST] && workload_kinds[pod->workload].overlaps));
}

const struct toleration *toleration_of_mark(const struct node *node, const struct pod *pod)
{
    static const struct taint cordon = {"node.kubernetes.io/unschedulable", "", EFFECT_NO_SCHEDULE};
    const struct toleration *found = node->cordoned ? toleration_find(pod, &cordon) : NULL;
    for (size_t i = 0; !found && i < node->taint_count; i++) {
        if (node->taints[i].effect == EFFECT_NO_SCHEDULE)
            found = toleration_find(pod, &node->taints[i]);
    }
    return found;
}
