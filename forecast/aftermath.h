// What follows from a pod's going: its owner's answer, its replacement's place, and their dangers.
#pragma once

#include "forecast/forecast.h"
#include "forecast/quotas.h"

struct aftermath {
    const struct forecast_input *input;
    struct scheduler *scheduler; // NULL without placement
    json_t *quotas;              // by namespace
    size_t unread_jobs;          // pods whose forecast would need them
};

void aftermath_init(struct aftermath *aftermath, const struct forecast_input *input);

bool aftermath_is_pinned(const struct aftermath *aftermath,
                         const struct pod *pod); // as in struct row

// Call these in the order of time. Each row ends with its going or its staying.
void aftermath_of_terminating(struct aftermath *aftermath, struct row *row);
void aftermath_of_detaching(struct aftermath *aftermath, struct row *row);
void aftermath_of_going(struct aftermath *aftermath, struct row *row);
void aftermath_of_staying(struct aftermath *aftermath, struct row *row); // what would be if it left

// Revises the landings, adds the notes, and frees what it holds.
void aftermath_finish(struct aftermath *aftermath, struct forecast *forecast,
                      struct row *const *rows);
