// Which dangers have been accepted, by `--accept` or by the annotation evictd/accept.
#pragma once

#include "base/error.h"

struct forecast;
struct snapshot;

// What `--accept` says. A zeroed struct accepts nothing.
struct acceptance {
    unsigned for_all; // a bit for each enum danger
    struct workload_acceptance {
        unsigned dangers;
        char *namespace, *name;
    } * items;
    size_t count;
};

// Adds each DANGER or DANGER:NAMESPACE/NAME of a list with commas.
bool acceptance_parse(struct acceptance *acceptance, const char *text, struct error *error);
void acceptance_free(struct acceptance *acceptance);

// Sets what each row and each workload has accepted. `flags` may be NULL.
void acceptance_apply(struct forecast *forecast, const struct snapshot *snapshot,
                      const struct acceptance *flags);
