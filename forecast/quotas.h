// Whether a namespace's resource quotas let a pod's replacement be created.
#pragma once

#include "forecast/snapshot/snapshot.h"

// An array of quotas for each namespace that has any. The caller releases it.
json_t *quotas_by_namespace(const struct snapshot *snapshot);

// The name of a quota that refuses the replacement, beside the old pod or once that has gone. NULL
// if none does.
const char *quota_refusing(const json_t *quotas, const struct pod *pod, bool beside);
