#include "base/mem.h"

#include <stdio.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("evictd: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    return FORMAT_ARGUMENTS(format);
}

void *grow_by_one(void *array, size_t count, size_t size)
{
    // The capacity is the next power of two, so it needs no field of its own.
    if ((count & (count - 1)) == 0)
        array = xreallocarray(array, count ? count * 2 : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

void free_indirect(void *address)
{
    free(*(void **)address);
}

void replace_string(char **slot, char *owned)
{
    free(*slot);
    *slot = owned;
}
