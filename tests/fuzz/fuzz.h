// What the libFuzzer targets share.
#pragma once

#include "k8s/skim.h"

#include <stdio.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, __LINE__, #condition);          \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static void check(const struct buffer *input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER input = {0};
    buffer_add(&input, data, size);
    check(&input);
    return 0;
}

// A copy without the buffer's spare room, so that ASan sees a read past the end. The caller frees.
static inline char *exact_copy(const char *bytes, size_t length)
{
    return memcpy(xcalloc(length, 1), bytes, length);
}

// jansson's view of the text. jansson lets a NUL follow a number, which JSON does not.
static inline json_t *full_parse(const char *bytes, size_t length)
{
    return memchr(bytes, '\0', length) ? NULL : json_loadb(bytes, length, JSON_ALLOW_NUL, NULL);
}
