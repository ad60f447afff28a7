// Each answer to an Eviction, a patch or a DELETE, by name.
#pragma once

#include <stdbool.h>

enum outcome {
    OUTCOME_ACCEPTED,
    OUTCOME_GONE, // not found, or another pod has its name

    // Its confirmation or the Lease ran out while evictd was connecting, or the pod had changed
    // since the version that it names.
    OUTCOME_UNSENT,
    OUTCOME_ABORTED, // evictd closed the request

    // Refusals: someone said no, and forceAfter runs.
    OUTCOME_BUDGET,
    OUTCOME_MULTIPLE_BUDGETS,
    OUTCOME_ADMISSION,
    OUTCOME_WEBHOOK,
    OUTCOME_NAMESPACE_TERMINATING, // or it has vanished

    // Failures: nobody decided anything.
    OUTCOME_THROTTLED,
    OUTCOME_FORBIDDEN,
    OUTCOME_SERVER,
    OUTCOME_NETWORK,
    OUTCOME_COUNT,
};

// Each answer to the read of one object.
enum read_result { READ_OK, READ_NOT_FOUND, READ_FORBIDDEN, READ_FAILED };

extern const char *const outcome_names[OUTCOME_COUNT];

bool outcome_is_refusal(enum outcome outcome);
bool outcome_is_failure(enum outcome outcome);
bool outcome_may_have_worked(enum outcome outcome);
