#include "base/error.h"

#include <stdio.h>

bool fail(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

bool fail_within(struct error *error, const char *format, ...)
{
    AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
    struct error inner = *error;
    return fail(error, "%s: %s", context, inner.text);
}
