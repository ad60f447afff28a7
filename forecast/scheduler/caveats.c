#include "forecast/scheduler/caveats.h"

#include "forecast/scheduler/tallies.h"
#include "forecast/scheduler/volumes.h"

enum { NEWEST_MODELLED_RELEASE = 36 };

static const char *const texts[CAVEAT_COUNT] = {
    [CAVEAT_DISPLACED_PENDING] = "Displaced by preemption, with no room for a replacement",
    [CAVEAT_AUTOSCALER] = "A node autoscaler is not modelled; if there is one, it may add room",
    [CAVEAT_OTHER_SCHEDULER] =
        "Another scheduler is not modelled; the default one stands in for it",
    [CAVEAT_NO_ALLOCATABLE] = "A node that reports no allocatable resources is taken to have room",
    [CAVEAT_UNKNOWN_CLAIM] = "A claim or volume is missing or not readable, so its zone is unknown",
    [CAVEAT_UNBOUND_CLAIM] = "Where a new volume can be provisioned is not modelled",
    [CAVEAT_ATTACH_LIMIT] = "A node's limit on attached volumes is not modelled",
    [CAVEAT_DEVICES] = "Claims for devices are not modelled, and may leave a replacement Pending",
    [CAVEAT_DEVICE_CLASS] =
        "A DeviceClass is not modelled, so every node is taken to have its devices",
    [CAVEAT_NODE_FEATURES] =
        "The features that nodes declare are not modelled, and may rule a node out",
    [CAVEAT_GROUP] = "Scheduling groups are not modelled, so each pod is placed by itself",
    [CAVEAT_NEWER_RELEASE] =
        "This release's scheduler is not modelled; that of 1.36 stands in for it",
    [CAVEAT_UNKNOWN_QUOTA] =
        "Resource quotas were not read; one may refuse a replacement that starts first",
    [CAVEAT_UNKNOWN_NAMESPACES] =
        "Namespaces were not read, so a namespaceSelector in pod affinity sees only their names",
};

void caveats_add(struct caveats *caveats, enum caveat caveat, const struct pod *pod)
{
    if (!caveats->of[caveat].count++)
        caveats->of[caveat].first = pod;
}

static bool needs_namespace_labels(const struct placement *placement)
{
    for (size_t i = 0; i < placement->term_count; i++) {
        const struct selector *selector = &placement->terms[i].namespace_selector;
        for (size_t j = 0; j < selector->count; j++) {
            if (!streq(selector->items[j].key, NAMESPACE_NAME_LABEL))
                return true;
        }
    }
    return false;
}

// What could only refuse a node does not bear on a pod that is Pending already.
void caveats_add_placed(struct caveats *caveats, const struct pod *pod, const struct node *node)
{
    const struct placement *placement = pod->placement;
    bool bears[CAVEAT_COUNT] = {
        [CAVEAT_AUTOSCALER] = !node,
        [CAVEAT_OTHER_SCHEDULER] = *placement->scheduler,
        [CAVEAT_NO_ALLOCATABLE] = node && !node->allocatable,
        [CAVEAT_UNBOUND_CLAIM] = node && placement->has_ephemeral_claim,
        [CAVEAT_DEVICES] = node && placement->claims_devices,
        [CAVEAT_NODE_FEATURES] = node && placement->needs_node_feature,
        [CAVEAT_GROUP] = placement->in_group,
        [CAVEAT_NEWER_RELEASE] = caveats->snapshot->release > NEWEST_MODELLED_RELEASE,
        [CAVEAT_UNKNOWN_NAMESPACES] =
            !caveats->snapshot->has[KIND_NAMESPACE] && needs_namespace_labels(placement)};
    for (size_t i = 0; node && i < placement->requests.count; i++)
        bears[CAVEAT_DEVICE_CLASS] |=
            placement->requests.items[i].value > 0 &&
            snapshot_leaves_to_device_class(caveats->snapshot, node,
                                            placement->requests.items[i].resource);
    for (const char **name = pod->claims; node && name && *name; name++) {
        struct claim claim = claim_find(caveats->snapshot, pod->namespace, *name);
        bears[CAVEAT_UNKNOWN_CLAIM] |= claim.state == CLAIM_IS_UNKNOWN;
        bears[CAVEAT_UNBOUND_CLAIM] |=
            claim.state == CLAIM_IS_UNBOUND || claim.state == CLAIM_IS_DELETING;
        bears[CAVEAT_ATTACH_LIMIT] |= json_is_object(json_at(claim.volume, "spec.csi"));
    }
    for (enum caveat caveat = 0; caveat < CAVEAT_COUNT; caveat++) {
        if (bears[caveat])
            caveats_add(caveats, caveat, pod);
    }
}

void caveats_tell(const struct caveats *caveats, struct lines *notes)
{
    for (size_t i = 0; i < CAVEAT_COUNT; i++) {
        const struct pod *pod = caveats->of[i].first;
        if (caveats->of[i].count > 1)
            lines_add(notes, "%s: %s/%s and %zu more.", texts[i], pod->namespace, pod->name,
                      caveats->of[i].count - 1);
        else if (pod)
            lines_add(notes, "%s: %s/%s.", texts[i], pod->namespace, pod->name);
    }
}
