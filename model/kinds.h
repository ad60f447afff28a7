// What differs between the kinds of workload.
#pragma once

#include "model/objects.h"

struct workload_kind {
    const char *api_version, *resource; // NULL where evictd reads no owner
    const char *strategy;               // the member of `spec` that bounds a rollout, or NULL
    int usual_bound;                    // in percent, where the strategy names none
    bool has_floor;
    bool tolerates_unready; // its controller takes an unready pod for no failure
    bool overlaps;          // evictd can start a pod's replacement beside it
    bool keeps_names;       // a replacement has the old pod's name
    bool awaits_end;        // a replacement may be made only once the old pod has ended
    bool ends;              // a pod that succeeds has done its work
};
extern const struct workload_kind workload_kinds[WORKLOAD_COUNT];
