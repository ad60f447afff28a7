// An error is one line that names the cause and the fix. It gains context on the way up.
#pragma once

#include "base/mem.h"

struct error {
    char text[1024];
    bool usage; // the command line is at fault
};

// Both return false, so that a function can `return fail(...)`.
bool fail(struct error *error, const char *format, ...) PRINTF(2, 3);
bool fail_within(struct error *error, const char *format, ...) PRINTF(2, 3); // adds a prefix
