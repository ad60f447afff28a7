// The members of an API object, for the decoders. A member of the wrong type clears *ok.
#pragma once

#include "base/json.h"
#include "model/objects.h"

// Of a message from the cluster, this much is kept.
enum { MESSAGE_LIMIT = 600 };

// A member of the given type. Absent and null give NULL; any other type clears *ok.
json_t *field_typed(const json_t *parent, const char *key, json_type type, bool *ok);

// Interns a scalar. Numbers and booleans count, because YAML dumps can lose their quotes.
const char *field_scalar(const json_t *value, bool *ok);
const char *field_string(const json_t *parent, const char *key, bool *ok);
bool field_equals(const json_t *parent, const char *key, const char *expected);

// The place of the member in `names`, which is that of their closing NULL if it is none of them.
unsigned field_choice(const json_t *parent, const char *key, const char *const *names, bool *ok);
int64_t field_integer(const json_t *parent, const char *key, int64_t absent, bool *ok);
// The same, kept from 0 to INT32_MAX. The API has an int32 there, and sums of them stay in range.
int64_t field_count(const json_t *parent, const char *key, int64_t absent, bool *ok);

// Go can write years that RFC 3339 lacks. Such a time counts as unset, which errs on the late side.
wall_t field_time(const json_t *parent, const char *key, bool *ok);
struct labels field_labels(const json_t *parent, const char *name, bool *ok);

#define OVERLAP_ANNOTATION "evictd/overlap"
#define ACCEPT_ANNOTATION "evictd/accept"
#define SAFE_TO_EVICT_ANNOTATION "cluster-autoscaler.kubernetes.io/safe-to-evict"
bool annotation_says(const json_t *annotations, const char *key, bool truth);

// The condition of that type in an object's status, or NULL.
const json_t *field_condition(const json_t *status, const char *type);
