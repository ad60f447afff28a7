// Shared, counted strings. Pods of one owner repeat their labels and tolerations, so one copy
// serves.
#pragma once

#include <stddef.h>

const char *intern(const char *text); // NULL gives ""
const char *intern_bytes(const char *bytes, size_t length);
void intern_release(const char *interned); // NULL is allowed
