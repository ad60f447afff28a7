// What the model leaves out, or could not read, and which placed pods that bears on.
#pragma once

#include "base/text.h"
#include "forecast/snapshot/snapshot.h"

enum caveat {
    CAVEAT_DISPLACED_PENDING,
    CAVEAT_AUTOSCALER,
    CAVEAT_OTHER_SCHEDULER,
    CAVEAT_NO_ALLOCATABLE,
    CAVEAT_UNKNOWN_CLAIM,
    CAVEAT_UNBOUND_CLAIM,
    CAVEAT_ATTACH_LIMIT,
    CAVEAT_DEVICES,
    CAVEAT_DEVICE_CLASS,
    CAVEAT_NODE_FEATURES,
    CAVEAT_GROUP,
    CAVEAT_NEWER_RELEASE,
    CAVEAT_UNKNOWN_QUOTA,
    CAVEAT_UNKNOWN_NAMESPACES,
    CAVEAT_COUNT,
};

// It starts with only `snapshot` set.
struct caveats {
    const struct snapshot *snapshot;
    struct {
        size_t count;
        const struct pod *first;
    } of[CAVEAT_COUNT];
};

void caveats_add(struct caveats *caveats, enum caveat caveat, const struct pod *pod);

// For a pod that was placed. `node` is where its replacement went; NULL if it is Pending.
void caveats_add_placed(struct caveats *caveats, const struct pod *pod, const struct node *node);

void caveats_tell(const struct caveats *caveats, struct lines *notes);
