// What can go wrong when a pod leaves.
#pragma once

#include "base/error.h"
#include "base/json.h"

enum danger {
    DANGER_LOST,
    DANGER_PENDING,
    DANGER_LOOP,
    DANGER_BLOCKED,
    DANGER_DOWNTIME,
    DANGER_FORCED,
    DANGER_DATA_LOSS,
    DANGER_JOB_FAILS,
    DANGER_STUCK,
    DANGER_BUILT_IN,
    DANGER_DEGRADED,
    DANGER_STAYS,
    DANGER_COUNT,
};
extern const char *const danger_names[]; // ends with NULL
extern const enum danger dangers_worst_first[DANGER_COUNT];

#define ALL_DANGERS ((1U << DANGER_COUNT) - 1)
// To accept one of these lowers the workload's floor.
#define FLOOR_DANGERS (1U << DANGER_DOWNTIME | 1U << DANGER_DEGRADED)

unsigned dangers_named(const char *name); // one bit, all for "any", or 0 for any other word
json_t *dangers_json(unsigned set);       // an array of their names

// Adds a bit to `set` for each name of "a,b", or all for "any".
bool dangers_parse(const char *text, unsigned *set, struct error *error);
