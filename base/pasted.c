#include "base/pasted.h"

#include <ctype.h>

#define FENCE "this is a Markdown fence; remove it, and the other one"
#define RETYPE ", which is not an ordinary space; retype it, or quote a value that is to have one"

static const struct odd_space {
    const char *bytes, *trace;
} odd_spaces[] = {
    {"\u00a0", "this line has a no-break space (U+00A0)" RETYPE},
    {"\u202f", "this line has a narrow no-break space (U+202F)" RETYPE},
    {"\u2007", "this line has a no-break figure space (U+2007)" RETYPE},
    {"\u2002", "this line has an en space (U+2002)" RETYPE},
    {"\u2003", "this line has an em space (U+2003)" RETYPE},
    {"\u2009", "this line has a thin space (U+2009)" RETYPE},
    {"\u200b", "this line has a zero-width space (U+200B)" RETYPE},
    {"\u3000", "this line has an ideographic space (U+3000)" RETYPE},
};

static bool starts_with(const char *at, const char *end, const char *prefix)
{
    return (size_t)(end - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

static const struct odd_space *odd_space_at(const char *at, const char *end)
{
    for (size_t i = 0; (unsigned char)*at > 127 && i < COUNT(odd_spaces); i++) {
        if (starts_with(at, end, odd_spaces[i].bytes))
            return &odd_spaces[i];
    }
    return NULL;
}

const char *pasted_trace(const char *text, size_t length, unsigned *line)
{
    const char *end = text + length;
    char before = '\n'; // the last character that is no space
    bool in_comment = false;
    *line = 1;
    if (starts_with(text, end, "\ufeff"))
        text += strlen("\ufeff");
    for (const char *at = text; at < end; at++) {
        const struct odd_space *space = odd_space_at(at, end);
        if (before == '\n' && (starts_with(at, end, "```") || starts_with(at, end, "~~~")))
            return FENCE;
        if (space && !in_comment && before && strchr("\n:-,[{}]", before))
            return space->trace;
        in_comment = *at != '\n' && (in_comment || *at == '#');
        *line += *at == '\n';
        if (*at != ' ' && *at != '\t')
            before = *at;
    }
    return NULL;
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c > 127;
}

const char *pasted_trace_in_scalar(const char *text)
{
    const char *end = text + strlen(text);
    for (const char *at = text; at < end; at++) {
        const struct odd_space *space = odd_space_at(at, end);
        const char *after = space ? at + strlen(space->bytes) : NULL;
        if (space &&
            (at == text || !is_in_word(at[-1]) || !is_in_word(*after) || odd_space_at(after, end)))
            return space->trace;
    }
    return NULL;
}
