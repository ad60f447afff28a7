// Shared, counted strings. Pods of one owner repeat their labels and tolerations, so one copy
// serves.
#pragma once

#include <stddef.h>

const char *intern(const char *text); // NULL gives ""
const char *intern_bytes(const char *bytes, size_t length);
void intern_release(const char *interned); // NULL is allowed

// The same for an array, which it frees. Its padding must be zeroed. An empty one gives NULL.
const void *intern_array(void *items, size_t count, size_t size);
