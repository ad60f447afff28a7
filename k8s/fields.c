#include "k8s/fields.h"

#include "base/intern.h"

json_t *field_typed(const json_t *parent, const char *key, json_type type, bool *ok)
{
    json_t *value = json_object_get(parent, key);
    if (parent && !json_is_object(parent))
        *ok = false;
    if (!value || json_is_null(value))
        return NULL;
    if (json_typeof(value) == type || (type == JSON_TRUE && json_is_false(value)))
        return value;
    *ok = false;
    return NULL;
}

const char *field_scalar(const json_t *value, bool *ok)
{
    if (json_is_object(value) || json_is_array(value))
        *ok = false;
    if (json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value))
        return intern(json_string_value(value));
    // Written as JSON, a string with a NUL in it can't pass for its own beginning.
    AUTO_BUFFER text = {0};
    if (value && !json_is_null(value))
        json_write(&text, value);
    return intern(buffer_text(&text));
}

const char *field_string(const json_t *parent, const char *key, bool *ok)
{
    *ok &= !parent || json_is_object(parent);
    return field_scalar(json_object_get(parent, key), ok);
}

bool field_equals(const json_t *parent, const char *key, const char *expected)
{
    const json_t *value = json_object_get(parent, key);
    return json_string_length(value) == strlen(expected) &&
           streq(json_string_value(value), expected);
}

unsigned field_choice(const json_t *parent, const char *key, const char *const *names, bool *ok)
{
    const json_t *value = field_typed(parent, key, JSON_STRING, ok);
    unsigned index = 0;
    while (json_string_length(value) && names[index] && !field_equals(parent, key, names[index]))
        index++;
    return index;
}

int64_t field_integer(const json_t *parent, const char *key, int64_t absent, bool *ok)
{
    const json_t *value = field_typed(parent, key, JSON_INTEGER, ok);
    return value ? json_integer_value(value) : absent;
}

int64_t field_count(const json_t *parent, const char *key, int64_t absent, bool *ok)
{
    int64_t count = field_integer(parent, key, absent, ok);
    return MIN(MAX(count, 0), INT32_MAX);
}

wall_t field_time(const json_t *parent, const char *key, bool *ok)
{
    return field_typed(parent, key, JSON_STRING, ok) ? json_time_at(parent, key) : (wall_t){0};
}

struct labels field_labels(const json_t *parent, const char *name, bool *ok)
{
    struct label *items = NULL;
    size_t count = 0;
    json_t *map = field_typed(parent, name, JSON_OBJECT, ok), *value;
    const char *key;
    json_object_foreach(map, key, value)
        *APPEND(items, count) = (struct label){intern(key), field_scalar(value, ok)};
    return labels_take(items, count);
}

// A YAML dump can lose the quotes.
bool annotation_says(const json_t *annotations, const char *key, bool truth)
{
    const json_t *value = json_object_get(annotations, key);
    return json_is_string(value) ? !strcasecmp(json_string_value(value), truth ? "true" : "false")
                                 : value == json_boolean(truth);
}

const json_t *field_condition(const json_t *status, const char *type)
{
    size_t i;
    const json_t *each, *conditions = json_object_get(status, "conditions");
    json_array_foreach(conditions, i, each) {
        if (field_equals(each, "type", type))
            return each;
    }
    return NULL;
}
