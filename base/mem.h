// Allocation. Running out of memory aborts: a controller with half its state must not act.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
// For an enum that each of 50,000 pods holds: one byte rather than four.
#define SMALL __attribute__((packed))
#define CONTAINER(pointer, type, member)                                                           \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

// Frees the variable when it leaves scope.
#define AUTO_FREE __attribute__((cleanup(free_indirect)))
// Adds one zeroed element to an array that only this macro has grown, and yields its address.
#define APPEND(array, count)                                                                       \
    ((array) = grow_by_one((array), (count), sizeof *(array)), &(array)[(count)++])
// In a function like printf, yields the text that its arguments make. The caller frees.
#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = xvasprintf(format, arguments);                                           \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *old, size_t count, size_t size);
char *xstrdup(const char *text); // NULL stays NULL
char *xstrndup(const char *text, size_t length);
char *xasprintf(const char *format, ...) PRINTF(1, 2);
char *xvasprintf(const char *format, va_list args) PRINTF(1, 0);
void *grow_by_one(void *array, size_t count, size_t size);
void free_indirect(void *address);

// Frees *slot and stores `owned` there.
void replace_string(char **slot, char *owned);

static inline bool streq(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static inline bool is_set(const char *text)
{
    return text && *text;
}
