// What a pod asks of the scheduler, from its JSON.
#pragma once

#include "base/json.h"
#include "model/objects.h"

// `pod` is what decode_pod made of the object. NULL if a field has the wrong type.
struct placement *decode_placement(const json_t *object, const struct pod *pod);

// Reads a map of quantities over what `amounts` holds.
void decode_amounts(struct amounts *amounts, const json_t *parent, const char *name, bool *ok);
bool decode_quantity(const json_t *value, const char *resource, double *amount);
