// Takes each workload through its steps in a forecast, as the controller will.
#pragma once

#include "forecast/aftermath.h"
#include "forecast/members.h"

// Set the first four fields, and init the alarms.
struct forecast_workloads {
    const struct forecast_input *input;
    struct moment now;
    struct aftermath *aftermath;
    void (*on_released)(struct row *row, mono_t at);
    struct heap alarms;
    size_t guessed, skewed; // pods that are shown
};

void workloads_replace_early(struct forecast_workloads *workloads, struct row *row, mono_t now);

// The pod asks to go at its `leaves_at`, which is NEVER from then until it is released.
void workloads_ask(struct forecast_workloads *workloads, struct row *row);
void workloads_note_gone(struct forecast_workloads *workloads, struct row *row);

// Steps the workload whose time comes next, if that is by `before`. Returns whether it did.
bool workloads_advance(struct forecast_workloads *workloads, mono_t before);

// Adds the notes, and frees what it holds.
void workloads_finish(struct forecast_workloads *workloads, struct forecast *forecast);
