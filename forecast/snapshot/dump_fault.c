#include "forecast/snapshot/dump_fault.h"

#include "forecast/snapshot/snapshot.h"

// The search for a field gives up, and names the part that holds it, after decoding this much.
enum { SEARCH_BYTES = 64 << 20 };

bool dump_fail_syntax(struct error *error, struct slice text, size_t line)
{
    if (json_count_values(text.at, text.length) > JSON_VALUE_LIMIT)
        return fail(error,
                    "%zu: an object is past " JSON_VALUE_LIMIT_TEXT
                    ", which is more than an API server stores; remove it from the dump",
                    line);
    json_error_t cause = {.line = 1};
    AUTO_JSON value = json_loadb(text.at, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &cause);
    return fail(error, "%zu: not valid JSON: %s; make the dump again",
                line + (size_t)MAX(cause.line - 1, 0), value ? "unreadable" : cause.text);
}

// The decoders say only that an object is bad. The field is the one whose removal mends it.
struct search {
    enum object_kind kind;
    const json_t *object;
    size_t tries;
    struct buffer path, value;
};

static bool is_mended(struct search *search)
{
    struct snapshot scratch = {0};
    bool ok = snapshot_add(&scratch, search->kind, search->object);
    snapshot_free(&scratch);
    search->tries--;
    return ok;
}

// A member that is required gets a harmless value instead.
static void take_out(json_t *object, const char *key)
{
    if (streq(key, "metadata"))
        json_object_set_new(object, key, json_pack("{ss}", "name", "x"));
    else if (streq(key, "spec"))
        json_object_set_new(object, key, json_object());
    else if (streq(key, "name") || streq(key, "key"))
        json_object_set_new(object, key, json_string("x"));
    else
        json_object_del(object, key);
}

// Takes members out until the object is mended, then puts the last one back and returns it.
static json_t *find_bad_member(struct search *search, json_t *value)
{
    for (size_t i = json_array_size(value); i-- && search->tries;) {
        AUTO_JSON element = json_incref(json_array_get(value, i));
        json_array_remove(value, i);
        if (is_mended(search)) {
            buffer_printf(&search->path, "[%zu]", i);
            json_array_append(value, element);
            return json_array_get(value, i);
        }
    }
    AUTO_JSON members = json_is_object(value) ? json_copy(value) : NULL;
    const char *key;
    json_t *member;
    json_object_foreach(members, key, member) {
        if (!search->tries)
            break;
        take_out(value, key);
        if (is_mended(search)) {
            buffer_printf(&search->path, "%s%.100s", search->path.length ? "." : "", key);
            json_object_set(value, key, member);
            return member;
        }
    }
    return NULL;
}

bool dump_fail_field(struct error *error, enum object_kind kind, json_t *object, size_t size,
                     size_t line)
{
    const char *namespace = json_text_at(object, "metadata.namespace"),
               *name = json_text_at(object, "metadata.name");
    if (!*name && !json_is_number(json_at(object, "metadata.name")))
        return fail(error, "%zu: a %s has no metadata.name; make the dump again", line,
                    kinds[kind].name);
    AUTO_FREE char *subject =
        xasprintf("%s \"%.63s%s%.253s\"", kinds[kind].name, namespace, *namespace ? "/" : "", name);
    struct search search = {kind, object, SEARCH_BYTES / size + 8};
    for (json_t *value = object; (value = find_bad_member(&search, value));) {
        buffer_clear(&search.value);
        json_write(&search.value, value);
    }
    if (search.path.length)
        fail(error, "%zu: the %s has a bad %s: %.80s%s; correct it, or make the dump again", line,
             subject, search.path.data, buffer_text(&search.value),
             search.value.length > 80 ? "..." : "");
    else
        fail(error, "%zu: the %s %s; make the dump again", line, subject,
             json_at(object, "spec") ? "is incomplete" : "has no spec");
    buffer_free(&search.path);
    buffer_free(&search.value);
    return false;
}
