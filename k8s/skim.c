#include "k8s/skim.h"

const struct shape every_member[] = {{NULL}};

struct cursor {
    const char *at, *end;
    size_t values; // that have been kept
};

const char *skim_string_end(const char *from, const char *end)
{
    for (const char *at = from; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *run = at;
        while (run > from && run[-1] == '\\')
            run--;
        if ((at - run) % 2 == 0)
            return at + 1;
    }
    return NULL;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static char peek(struct cursor *cursor)
{
    while (cursor->at < cursor->end && is_space(*cursor->at))
        cursor->at++;
    return cursor->at < cursor->end ? *cursor->at : '\0';
}

static bool take(struct cursor *cursor, char c)
{
    bool found = peek(cursor) == c;
    cursor->at += found;
    return found;
}

static bool skip_value(struct cursor *cursor)
{
    char first = peek(cursor);
    const char *at = cursor->at, *end = cursor->end;
    if (first != '"' && first != '{' && first != '[') {
        while (at < end && *at != ',' && *at != '}' && *at != ']' && *at != '"' && !is_space(*at))
            at++;
    } else {
        size_t depth = 0;
        do {
            if (at == end)
                return false;
            char c = *at++;
            if (c == '"' && !(at = skim_string_end(at, end)))
                return false;
            depth += c == '{' || c == '[';
            depth -= c == '}' || c == ']';
        } while (depth);
    }
    bool moved = at > cursor->at;
    cursor->at = at;
    return moved;
}

static json_t *whole_value(const char *from, const char *to)
{
    // A short ASCII string without escapes is the common case, and needs no parser.
    const char *at = from + 1;
    while (at < to && *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    if (*from == '"' && at + 1 == to)
        return json_stringn_nocheck(from + 1, (size_t)(at - from - 1));
    json_int_t number = 0; // and so is a small count
    for (at = from; at < to && to - from < 10 && *at >= '0' && *at <= '9'; at++)
        number = number * 10 + (*at - '0');
    if (at == to && (*from != '0' || to - from == 1))
        return json_integer(number);
    return json_loadb(from, (size_t)(to - from), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

// `from` and `to` include the quotes.
static const struct shape *find_member(const struct shape *shape, const char *from, const char *to)
{
    struct slice key = {from + 1, (size_t)(to - from - 2)};
    AUTO_JSON unescaped = memchr(key.at, '\\', key.length) ? whole_value(from, to) : NULL;
    if (unescaped)
        key = (struct slice){json_string_value(unescaped), json_string_length(unescaped)};
    for (; shape->key; shape++) {
        if (*shape->key == *key.at && strlen(shape->key) == key.length &&
            memcmp(shape->key, key.at, key.length) == 0)
            return shape;
    }
    return NULL;
}

static json_t *read_value(struct cursor *cursor, const struct shape *shape, bool in_array);

static bool read_member(struct cursor *cursor, const struct shape *shape, json_t *object)
{
    if (peek(cursor) != '"')
        return false;
    const char *key = cursor->at;
    if (!skip_value(cursor))
        return false;
    if (shape == every_member) {
        AUTO_JSON name = whole_value(key, cursor->at);
        return name && take(cursor, ':') &&
               json_object_set_new_nocheck(object, json_string_value(name),
                                           read_value(cursor, NULL, false)) == 0;
    }
    const struct shape *member = find_member(shape, key, cursor->at);
    if (!take(cursor, ':'))
        return false;
    if (!member)
        return skip_value(cursor);
    json_t *value = read_value(cursor, member->inside, false);
    return json_object_set_new_nocheck(object, member->key, value) == 0;
}

static json_t *read_value(struct cursor *cursor, const struct shape *shape, bool in_array)
{
    char first = peek(cursor);
    bool object = first == '{';
    if (++cursor->values > JSON_VALUE_LIMIT)
        return NULL;
    if (!shape || (!object && (first != '[' || in_array))) {
        const char *from = cursor->at;
        if (!skip_value(cursor))
            return NULL;
        if (object || first == '[')
            cursor->values += json_count_values(from, (size_t)(cursor->at - from)) - 1;
        return cursor->values <= JSON_VALUE_LIMIT ? whole_value(from, cursor->at) : NULL;
    }
    AUTO_JSON out = object ? json_object() : json_array();
    char closing = object ? '}' : ']';
    cursor->at++;
    if (take(cursor, closing))
        return json_incref(out);
    do {
        if (object ? !read_member(cursor, shape, out)
                   : json_array_append_new(out, read_value(cursor, shape, true)) != 0)
            return NULL;
    } while (take(cursor, ','));
    return take(cursor, closing) ? json_incref(out) : NULL;
}

json_t *skim(struct slice text, const struct shape *shape)
{
    struct cursor cursor = {text.at, text.at + text.length};
    AUTO_JSON value = read_value(&cursor, shape, false);
    peek(&cursor);
    return cursor.at == cursor.end ? json_incref(value) : NULL;
}

static bool find_items(struct cursor *cursor)
{
    if (!take(cursor, '{'))
        return true;
    do {
        bool quoted = peek(cursor) == '"';
        const char *key = cursor->at;
        if (!quoted || !skip_value(cursor))
            return false;
        bool found = find_member(SHAPE({"items"}), key, cursor->at);
        if (!take(cursor, ':') || found)
            return found;
    } while (skip_value(cursor) && take(cursor, ','));
    return false;
}

bool skim_items(struct slice text, piece_fn *on_item, void *context)
{
    struct cursor cursor = {text.at, text.at + text.length};
    if (!find_items(&cursor) || !take(&cursor, '[') || take(&cursor, ']'))
        return true;
    do {
        peek(&cursor);
        const char *from = cursor.at;
        skip_value(&cursor);
        if (!on_item(context, (struct slice){from, (size_t)(cursor.at - from)}))
            return false;
    } while (take(&cursor, ','));
    return true;
}
