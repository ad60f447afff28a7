// What has happened since the start, for /metrics.
#pragma once

#include "eviction/engine/engine.h"

enum { BUCKETS = 14 };

struct histogram {
    uint64_t buckets[BUCKETS], count;
    double sum;
};

typedef uint64_t by_pod[WORKLOAD_COUNT][FATE_COUNT];

enum method { METHOD_EVICTION, METHOD_DELETE, METHOD_DRY_RUN, METHOD_COUNT };

// Forced deletes that overrode a refusal.
struct overrides {
    char *rule;
    uint64_t healthy, failed;
};

struct counters {
    by_pod evictions[METHOD_COUNT], refusals[OUTCOME_COUNT], by_others[REMOVER_COUNT],
        cancellations, loops;
    uint64_t errors[OUTCOME_COUNT], replacements[RESULT_COUNT], held_evictions[HELD_RESULT_COUNT];
    struct overrides *overrides;
    size_t override_count;
    struct histogram lateness, taint_durations[TAINT_OTHER + 1], recovery[WORKLOAD_COUNT];
    struct histogram downtime[WORKLOAD_COUNT][2]; // by whether the node had failed
};

extern const char *const limit_names[LIMIT_COUNT];
extern const double lateness_bounds[BUCKETS], taint_duration_bounds[BUCKETS],
    recovery_bounds[BUCKETS];

void histogram_observe(struct histogram *histogram, const double *bounds, span_t span);

// It forgets the counts of rules that `policy` no longer has, which bounds them.
void counters_add_override(struct counters *counters, const struct policy *policy, const char *rule,
                           bool node_failed);
struct overrides *counters_overrides(const struct counters *counters, const char *rule); // or NULL
void counters_free(struct counters *counters);
