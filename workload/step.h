// Which of a workload's pods may go now, and whether it is whole again. It is a pure function of
// what the cluster shows, shared by `run`, `plan` and `drain`.
//
// Each pod's answer holds if its request is the next to be sent, or is within the answer's margin.
// After that, take the step again.
#pragma once

#include "workload/view.h"

extern const char *const awaited_texts[]; // by enum step_reason; each follows "waits for"
extern const char standby_text[];         // why a pod with a standby is not replaced first

// Sets the `step` of each candidate, and the state of each departure.
struct workload_status workload_step(const struct workload_view *workload, mono_t now);

// If not, the pod's step is the same whatever is known of its workload.
bool workload_matters(const struct candidate *candidate, mono_t now);
