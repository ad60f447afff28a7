// Amounts of resources, as kube-scheduler counts them: cpu in thousandths, the rest in units.
#pragma once

#include "base/table.h"

// A value is a whole number. A double holds it exactly up to 8Pi, and no sum of them overflows.
struct amount {
    const char *resource; // interned
    double value;
};

struct amounts {
    struct amount *items;
    size_t count;
    struct table places; // by resource; only where there are many
};

// Reads a quantity such as "250m", "1.5Gi" or "1e3", and rounds it up. False if it is negative.
bool quantity_parse(const char *text, const char *resource, double *value);

double amounts_get(const struct amounts *amounts, const char *resource); // 0 if absent
double *amounts_slot(struct amounts *amounts, const char *resource);     // adds a 0 if absent
bool amounts_have(const struct amounts *amounts, const char *resource);
void amounts_add(struct amounts *sum, const struct amounts *more);
void amounts_add_shared(struct amounts *sum, const struct amounts *more); // only what `sum` has
void amounts_raise(struct amounts *most, const struct amounts *other);    // to the greater of each
void amounts_free(struct amounts *amounts);
