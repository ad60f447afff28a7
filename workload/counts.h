// Counts a workload's pods afresh. Only workload/ uses it.
#pragma once

#include "workload/view.h"

// Pods that evictd may have removed are left out.
struct counts {
    int64_t ready, available;
    int64_t lasting;  // the available ones that have not landed on a tainted node
    int64_t staying;  // those that are neither due nor detached
    int64_t owned;    // the available ones that are not detached
    int64_t removing; // available ones whose removal is in flight, and may yet be refused
    int64_t attached, detached;
    int64_t surge;               // the detached ones of live nodes, and those that may be by now
    int64_t surge_ahead;         // those of them that wait for their wave
    int64_t recorded;            // the most that a Ready, detached pod has recorded, or 0
    mono_t first_detached_at;    // or NEVER
    const struct member *absent; // one that is not available, or NULL
    mono_t available_since, changes_at; // as in struct workload_status
};

struct counts count_members(const struct workload_view *workload, mono_t now);
struct new_pods count_new_pods(const struct workload_view *workload, const struct counts *counts,
                               mono_t since, mono_t now);

// Whether `member` is the only Ready pod, and another from its template has been running without
// being Ready since `since`. That is how the standby of an elected leader looks.
bool has_standby(const struct workload_view *workload, const struct counts *counts,
                 const struct member *member, mono_t since);

bool member_is_leaving(const struct member *member);
