#include "base/json.h"

#include "base/text.h"

json_t *json_at(const json_t *root, const char *path)
{
    for (;;) {
        size_t length = strcspn(path, ".");
        json_t *child = json_object_getn(root, path, length);
        if (!child || !path[length])
            return child;
        root = child;
        path += length + 1;
    }
}

const char *json_text_at(const json_t *root, const char *path)
{
    const char *text = json_string_value(json_at(root, path));
    return text ? text : "";
}

wall_t json_time_at(const json_t *root, const char *path)
{
    wall_t time;
    return wall_parse(json_text_at(root, path), &time) ? time : (wall_t){0};
}

void replace_json(json_t **slot, json_t *owned)
{
    json_decref(*slot);
    *slot = owned;
}

size_t json_count_values(const char *text, size_t length)
{
    size_t count = 1;
    bool in_string = false, opened = false;
    for (const char *at = text; at < text + length; at++) {
        if (in_string) {
            in_string = *at != '"';
            at += *at == '\\' && at + 1 < text + length;
        } else if ((unsigned char)*at > ' ') {
            count += *at == ',' || (opened && *at != '}' && *at != ']');
            opened = *at == '{' || *at == '[';
            in_string = *at == '"';
        }
    }
    return count;
}

static json_t *load(const char *text, size_t length, size_t flags)
{
    return length < JSON_VALUE_LIMIT || json_count_values(text, length) <= JSON_VALUE_LIMIT
               ? json_loadb(text, length, flags, NULL)
               : NULL;
}

json_t *json_read(const struct buffer *text)
{
    return load(buffer_text(text), text->length, JSON_ALLOW_NUL);
}

json_t *json_read_text(const char *text)
{
    return text ? load(text, strlen(text), 0) : NULL;
}

static int add_bytes(const char *bytes, size_t length, void *out)
{
    buffer_add(out, bytes, length);
    return 0;
}

void json_write(struct buffer *out, const json_t *value)
{
    json_dump_callback(value, add_bytes, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

bool json_whole_number(double value, int64_t *number)
{
    // The largest int64_t rounds up to 2^63 on its way through a float.
    if (!(value >= -0x1p63 && value <= 0x1p63))
        return false;
    *number = value == 0x1p63 ? INT64_MAX : (int64_t)value;
    return (double)*number == value;
}

json_t *json_safe_string(const char *text, size_t limit)
{
    AUTO_FREE char *cut = xstrndup(text, limit);
    AUTO_BUFFER safe = {0};
    text_escape(&safe, cut, "");
    return json_string(buffer_text(&safe));
}
