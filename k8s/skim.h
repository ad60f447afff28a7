// Reads chosen fields of a JSON text and steps over the rest. Most of a pod or node is of no use to
// evictd; stepping over it is far cheaper than a tree, and nothing odd in it can stop the decoding.
#pragma once

#include "base/json.h"

struct slice {
    const char *at;
    size_t length;
};

// The members to keep; the list ends with a NULL key. A member without `inside` is kept whole.
// A shape applies to each element of an array. Shapes never recurse, which bounds the stack.
struct shape {
    const char *key;
    const struct shape *inside;
};

#define SHAPE(...) ((const struct shape[]){__VA_ARGS__, {NULL}})

// Keeps an object whole too, but is quicker for a map of short strings.
extern const struct shape every_member[];

// What jansson would give, less the members outside `shape`. NULL if the text is cut short, if its
// brackets don't balance, if a kept value is not JSON, or if they pass JSON_VALUE_LIMIT.
json_t *skim(struct slice text, const struct shape *shape);

// Returns false to stop.
typedef bool piece_fn(void *context, struct slice piece);

// Gives each element of an array, or of an object's "items", in a text that skim has accepted.
bool skim_items(struct slice text, piece_fn *on_item, void *context);

// Just past the string whose first character is at `from`, or NULL if it doesn't end before `end`.
const char *skim_string_end(const char *from, const char *end);
