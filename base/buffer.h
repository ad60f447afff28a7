// A growing byte string. A zeroed struct is empty; the bytes are always followed by a NUL.
#pragma once

#include "base/error.h"

struct buffer {
    char *data;
    size_t length, capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free))) struct buffer

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
const char *buffer_text(const struct buffer *buffer); // never NULL
char *buffer_take(struct buffer *buffer);             // the caller frees; the buffer is empty after

// Replaces the contents with a file, or with standard input for "-".
bool buffer_read_file(struct buffer *buffer, const char *path, size_t limit, struct error *error);
