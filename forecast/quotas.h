// Whether a namespace's resource quotas let a pod's replacement be created.
#pragma once

#include "base/table.h"
#include "forecast/snapshot/snapshot.h"

// A zeroed struct has none.
struct quotas {
    struct table by_namespace;
};

// The snapshot must outlive it.
void quotas_index(struct quotas *quotas, const struct snapshot *snapshot);
void quotas_free(struct quotas *quotas);

// The name of a quota that refuses the replacement, beside the old pod or once that has gone. NULL
// if none does.
const char *quota_refusing(const struct quotas *quotas, const struct pod *pod, bool beside);
