// What the nodes of a YAML tree stand for.
#include "base/text.h"
#include "base/yaml.h"

#include <inttypes.h>

bool yaml_is_null(const struct yaml *node)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL", NULL};
    return !node || (node->plain && text_index(node->text, spellings) >= 0);
}

bool yaml_to_bool(const struct yaml *node, bool *value)
{
    static const char *const spellings[] = {"false", "true", "no", "yes", "off", "on", "n", "y"};
    for (size_t i = 0; node && node->text && i < COUNT(spellings); i++) {
        if (strcasecmp(node->text, spellings[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

struct yaml *yaml_get(const struct yaml *map, const char *key)
{
    struct yaml *value = yaml_member(map, key);
    return yaml_is_null(value) ? NULL : value;
}

const char *yaml_get_text(const struct yaml *map, const char *key)
{
    const struct yaml *value = yaml_get(map, key);
    return value && is_set(value->text) ? value->text : NULL;
}

// Go writes a large number that has been through a float as 2e+09.
static bool is_whole_float(const char *text, int64_t *number)
{
    char *end;
    if (text[strspn(text, "0123456789.-e+")] || !strstr(text, "e+"))
        return false;
    double value = strtod(text, &end);
    return !*end && json_whole_number(value, number);
}

// The type of a scalar. With JSON_INTEGER it sets `number`.
static json_type scalar_type(const struct yaml *node, int64_t *number)
{
    bool truth;
    if (!node->plain)
        return JSON_STRING;
    if (yaml_is_null(node))
        return JSON_NULL;
    if (text_to_int(node->text, number) || is_whole_float(node->text, number))
        return JSON_INTEGER;
    size_t length = strnlen(node->text, sizeof "false");
    if ((length == 4 || length == 5) && yaml_to_bool(node, &truth))
        return truth ? JSON_TRUE : JSON_FALSE;
    return JSON_STRING;
}

static void write_string(struct buffer *out, const char *text)
{
    buffer_add(out, "\"", 1);
    for (const char *at = text;; at++) {
        if ((unsigned char)*at >= ' ' && *at != '"' && *at != '\\')
            continue;
        buffer_add(out, text, (size_t)(at - text));
        if (!*at)
            break;
        buffer_printf(out, "\\u%04x", *at);
        text = at + 1;
    }
    buffer_add(out, "\"", 1);
}

static void write_scalar(struct buffer *out, const struct yaml *node)
{
    int64_t number = 0;
    json_type type = scalar_type(node, &number);
    if (type == JSON_STRING)
        write_string(out, node->text);
    else if (type == JSON_INTEGER)
        buffer_printf(out, "%" PRId64, number);
    else
        buffer_puts(out, type == JSON_NULL ? "null" : type == JSON_TRUE ? "true" : "false");
}

bool yaml_write_json(struct buffer *out, const struct yaml *node, size_t limit)
{
    if (node->kind == YAML_TEXT) {
        write_scalar(out, node);
        return out->length <= limit;
    }
    bool map = node->kind == YAML_MAP;
    buffer_add(out, map ? "{" : "[", 1);
    for (size_t i = 0; i < node->count; i++) {
        if (i)
            buffer_add(out, map && i % 2 ? ":" : ",", 1);
        if (map && i % 2 == 0)
            write_string(out, node->items[i]->text);
        else if (!yaml_write_json(out, node->items[i], limit))
            return false;
    }
    buffer_add(out, map ? "}" : "]", 1);
    return out->length <= limit;
}

json_t *yaml_to_json(const struct yaml *node)
{
    if (!node)
        return json_null();
    AUTO_BUFFER text = {0};
    yaml_write_json(&text, node, SIZE_MAX);
    return json_loadb(text.data, text.length, JSON_DECODE_ANY, NULL);
}
