// Labels, and the selectors that test them. Every string is interned.
#pragma once

#include "base/mem.h"

enum SMALL comparison {
    OP_EQUAL,
    OP_EXISTS,
    OP_LT,
    OP_GT,
    OP_IN,
    OP_NOT_IN,
    OP_DOES_NOT_EXIST,
    OP_UNKNOWN,
};
extern const char *const comparison_names[]; // by enum comparison; NULL at OP_UNKNOWN

struct label {
    const char *key, *value;
};

struct labels {
    const struct label *items; // sorted by key, and interned too
    size_t count;
};

struct requirement {
    const char *key;
    enum comparison op;
    bool on_name; // a matchFields entry, which tests the node's name
    const char **values;
    size_t count;
};

// All of the requirements must hold.
struct selector {
    struct requirement *items;
    size_t count;
};

const char *labels_get(const struct labels *labels, const char *key); // NULL if absent
struct labels labels_take(struct label *items, size_t count); // takes the array and its strings
void labels_free(struct labels *labels);

struct requirement *selector_add(struct selector *selector, const char *key, enum comparison op);
void requirement_add_value(struct requirement *requirement, const char *value);
bool selector_matches(const struct selector *selector, const struct labels *labels,
                      const char *name);
void selector_free(struct selector *selector);
