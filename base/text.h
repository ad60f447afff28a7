// Text for people: other people's strings made safe, and the nearest name to a misspelling.
#pragma once

#include "base/buffer.h"

// Strings that belong to someone else.
struct texts {
    const char **items;
    size_t count;
};

// Lines that it owns. A zeroed struct has none.
struct lines {
    char **items;
    size_t count;
};

void lines_add(struct lines *lines, const char *format, ...) PRINTF(2, 3);
bool lines_have(const struct lines *lines, const char *line);
void lines_free(struct lines *lines);

// Appends valid UTF-8 with no control or direction characters. Each byte of `also` is
// backslash-escaped too.
void text_escape(struct buffer *out, const char *text, const char *also);

// The candidate that `word` is probably a slip of, or NULL. The list ends with NULL.
const char *text_nearest(const char *word, const char *const *candidates);

// "did you mean X?" or "use one of X, Y". The caller frees.
char *text_suggest(const char *word, const char *const *candidates);

// The place of `word` in a NULL-terminated list, or -1.
int text_index(const char *word, const char *const *candidates);

// A whole decimal number with nothing around it.
bool text_to_int(const char *text, int64_t *number);

// Prints one safe line to standard error.
void text_complain(const char *format, ...) PRINTF(1, 2);
