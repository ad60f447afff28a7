#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/asn1.h>
#include <stdio.h>

void lines_add(struct lines *lines, const char *format, ...)
{
    *APPEND(lines->items, lines->count) = FORMAT_ARGUMENTS(format);
}

bool lines_have(const struct lines *lines, const char *line)
{
    for (size_t i = 0; i < lines->count; i++) {
        if (streq(lines->items[i], line))
            return true;
    }
    return false;
}

void lines_free(struct lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        free(lines->items[i]);
    free(lines->items);
}

static bool is_unprintable(unsigned long c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || c == 0xfeff || c == 0xfffe || c == 0xffff;
}

void text_escape(struct buffer *out, const char *text, const char *also)
{
    for (size_t left = strlen(text); left;) {
        unsigned long c = (unsigned char)*text;
        int used = c < 0x80 ? 1 : UTF8_getc((const unsigned char *)text, (int)MIN(left, 4U), &c);
        if (used <= 0) {
            buffer_printf(out, "\\x%02x", (unsigned char)*text);
            used = 1;
        } else if (c == '\n') {
            buffer_puts(out, "\\n");
        } else if (is_unprintable(c)) {
            buffer_printf(out, "\\u%04lx", c);
        } else {
            if (c < 0x80 && strchr(also, (int)c))
                buffer_puts(out, "\\");
            buffer_add(out, text, (size_t)used);
        }
        text += used;
        left -= (size_t)used;
    }
}

enum { LONGEST_NAME = 63 };

// Edits between two words, ignoring case; swapping two neighbours is one edit.
static size_t distance(const char *a, size_t rows, const char *b, size_t columns)
{
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *text_nearest(const char *word, const char *const *candidates)
{
    size_t length = strnlen(word, LONGEST_NAME), most = (length + 1) / 3, best = most + 1;
    const char *nearest = NULL;
    for (; *candidates; candidates++) {
        size_t edits = distance(word, length, *candidates, strnlen(*candidates, LONGEST_NAME));
        if (length >= 4 && (strcasestr(*candidates, word) || strcasestr(word, *candidates)))
            edits = MIN(edits, most);
        if (edits < best) {
            best = edits;
            nearest = *candidates;
        }
    }
    return nearest;
}

char *text_suggest(const char *word, const char *const *candidates)
{
    const char *nearest = text_nearest(word, candidates);
    if (nearest)
        return xasprintf("did you mean %s?", nearest);
    struct buffer out = {0};
    for (size_t i = 0; candidates[i]; i++)
        buffer_printf(&out, "%s%s", i ? ", " : "use one of ", candidates[i]);
    return buffer_take(&out);
}

int text_index(const char *word, const char *const *candidates)
{
    for (int i = 0; candidates[i]; i++) {
        if (streq(word, candidates[i]))
            return i;
    }
    return -1;
}

bool text_to_int(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return !errno && end != text && !*end && !isspace((unsigned char)*text);
}

void text_complain(const char *format, ...)
{
    AUTO_FREE char *line = FORMAT_ARGUMENTS(format);
    AUTO_BUFFER safe = {0};
    text_escape(&safe, line, "");
    fprintf(stderr, "%s\n", buffer_text(&safe));
}
