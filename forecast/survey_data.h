// What a survey holds. survey.h has its functions.
#pragma once

#include "forecast/forecast.h"
#include "forecast/query.h"
#include "forecast/subject.h"

// A zeroed struct has seen nothing.
struct survey {
    struct snapshot *snapshot;
    struct clocks *clocks; // these two run beside the snapshot's nodes
    bool *chosen;
    size_t chosen_count;
    struct policy_file *installed;
    struct policy *with_callers; // a shallow copy, to preview another tool's drain; or NULL
    bool leaderless;             // the controller's Lease has lapsed
    struct subject subject;
    json_t *events; // of explain's pod, oldest first, where it has gone or its node can't be read
    struct forecast forecast;
};
