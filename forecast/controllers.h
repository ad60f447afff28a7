// What Kubernetes' own controllers do about a pod on a tainted node.
#pragma once

#include "forecast/row.h"

// The built-in controller's wait under one taint, or NEVER.
span_t built_in_wait(const struct pod *pod, const struct taint *taint);
mono_t built_in_deletes_at(const struct row *row); // or NEVER

// Sets the fate and `preempted` of a DaemonSet's pod by the template's tolerations, as its
// controller does. Without the DaemonSet it goes by the pod's, and returns false.
bool daemon_set_decide(struct row *row, const struct snapshot *snapshot);

// Whether the Job fails when it loses this pod. `earlier` of its pods have left before it.
bool job_fails(const json_t *job, const struct pod *pod, size_t earlier);

// Whether its owner makes no replacement until the old pod has really ended. `job` may be NULL.
bool owner_awaits_end(const struct pod *pod, const json_t *job);
