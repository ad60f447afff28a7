#include "base/yaml.h"

#include "base/text.h"

#include <uthash.h>
#include <yaml.h>

struct anchor {
    char *name;
    struct yaml *node;
    UT_hash_handle hh;
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const struct buffer *text;
    struct yaml_limits limits;
    unsigned aliases;
    struct anchor *anchors;
    struct error *error;
};

static unsigned line_now(const struct reader *reader)
{
    return (unsigned)reader->event.start_mark.line + 1;
}

static bool syntax_error(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    size_t line = parser->problem_mark.line + 1;
    const char *fix = "check the indentation (spaces, not tabs), quotes and brackets";
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < MIN(parser->problem_offset, reader->text->length); i++)
            line += reader->text->data[i] == '\n';
        fix = "save the file as UTF-8, or as UTF-16 with a byte order mark";
    }
    return fail(reader->error, "%zu: not valid YAML: %s; %s", line,
                parser->problem ? parser->problem : "unreadable", fix);
}

static bool advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || syntax_error(reader);
}

static struct yaml *share(struct yaml *node)
{
    node->users++;
    return node;
}

static struct yaml *create(enum yaml_kind kind, unsigned line)
{
    struct yaml *node = xcalloc(1, sizeof *node);
    *node = (struct yaml){.kind = kind, .line = line, .users = 1, .weight = 1};
    return node;
}

static void adopt(struct yaml *parent, struct yaml *child)
{
    *APPEND(parent->items, parent->count) = child;
    parent->weight += child->weight;
    parent->depth = MAX(parent->depth, child->depth + 1);
}

static struct yaml *lookup(const struct yaml *map, const char *key)
{
    for (size_t i = 0; map && map->kind == YAML_MAP && i + 1 < map->count; i += 2) {
        if (streq(map->items[i]->text, key))
            return map->items[i + 1];
    }
    return NULL;
}

// Replaces each `<<` by the keys that it brings and that the map does not set itself.
static bool merge(struct reader *reader, struct yaml *map)
{
    AUTO_YAML sources = create(YAML_LIST, map->line);
    size_t kept = 0;
    for (size_t i = 0; i + 1 < map->count; i += 2) {
        struct yaml *key = map->items[i], *value = map->items[i + 1];
        if (!key->plain || !streq(key->text, "<<")) {
            map->items[kept++] = key;
            map->items[kept++] = value;
            continue;
        }
        for (size_t j = 0; j < (value->kind == YAML_LIST ? value->count : 1); j++)
            adopt(sources, share(value->kind == YAML_LIST ? value->items[j] : value));
        yaml_release(key);
        yaml_release(value);
    }
    map->count = kept;
    for (size_t i = 0; i < sources->count; i++) {
        const struct yaml *source = sources->items[i];
        if (source->kind != YAML_MAP || source->count + map->count > 2000)
            return fail(reader->error, "%u: << merges only maps, of at most 1000 keys", map->line);
        for (size_t j = 0; j + 1 < source->count; j += 2) {
            if (!lookup(map, source->items[j]->text)) {
                *APPEND(map->items, map->count) = share(source->items[j]);
                *APPEND(map->items, map->count) = share(source->items[j + 1]);
            }
        }
    }
    return true;
}

static struct yaml *read_alias(struct reader *reader)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    struct anchor *anchor;
    HASH_FIND_STR(reader->anchors, name, anchor);
    if (!anchor)
        fail(reader->error, "%u: *%s has no anchor; put &%s on an earlier value", line_now(reader),
             name, name);
    else if (++reader->aliases > reader->limits.aliases)
        fail(reader->error, "%u: more than the limit of %u aliases; write the values out",
             line_now(reader), reader->limits.aliases);
    else
        return share(anchor->node);
    return NULL;
}

static void remember(struct reader *reader, const char *name, struct yaml *node)
{
    struct anchor *anchor;
    HASH_FIND_STR(reader->anchors, name, anchor);
    if (!anchor) {
        anchor = xcalloc(1, sizeof *anchor);
        anchor->name = xstrdup(name);
        HASH_ADD_STR(reader->anchors, name, anchor);
    }
    yaml_release(anchor->node);
    anchor->node = share(node);
}

static struct yaml *read_node(struct reader *reader, unsigned depth);

static bool too_deep(struct reader *reader)
{
    return fail(reader->error, "%u: nesting is deeper than the limit of %u; flatten it",
                line_now(reader), reader->limits.depth);
}

static bool read_children(struct reader *reader, struct yaml *node, unsigned depth)
{
    if (depth >= reader->limits.depth)
        return too_deep(reader);
    while (advance(reader)) {
        yaml_event_type_t type = reader->event.type;
        if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT)
            return node->kind == YAML_LIST || merge(reader, node);
        struct yaml *child = read_node(reader, depth + 1);
        if (!child)
            return false;
        adopt(node, child);
        if (node->kind == YAML_MAP && node->count % 2 && child->kind != YAML_TEXT)
            return fail(reader->error, "%u: a key is a list or a map; make it text", child->line);
        if (depth + node->depth > reader->limits.depth)
            return too_deep(reader);
        if (node->weight > reader->limits.nodes)
            return fail(reader->error,
                        "%u: more than the limit of %zu values, with aliases expanded; use fewer",
                        line_now(reader), reader->limits.nodes);
    }
    return false;
}

static struct yaml *read_node(struct reader *reader, unsigned depth)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reader);
    struct yaml *node = create(YAML_TEXT, line_now(reader));
    AUTO_FREE char *anchor = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = xstrdup((const char *)event->data.scalar.anchor);
        node->plain = event->data.scalar.plain_implicit;
        node->text = xcalloc(event->data.scalar.length + 1, 1);
        // A NUL would cut the text short, and so make it equal to another.
        for (size_t i = 0; i < event->data.scalar.length; i++)
            node->text[i] = (char)(event->data.scalar.value[i] ? event->data.scalar.value[i] : '?');
    } else {
        node->kind = event->type == YAML_SEQUENCE_START_EVENT ? YAML_LIST : YAML_MAP;
        anchor =
            xstrdup((const char *)(node->kind == YAML_LIST ? event->data.sequence_start.anchor
                                                           : event->data.mapping_start.anchor));
        if (!read_children(reader, node, depth)) {
            yaml_release(node);
            return NULL;
        }
    }
    if (anchor)
        remember(reader, anchor, node);
    return node;
}

static bool read_documents(struct reader *reader, struct yaml *documents)
{
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        AUTO_YAML root = advance(reader) ? read_node(reader, 0) : NULL;
        if (!root)
            return false;
        if (!yaml_is_null(root))
            adopt(documents, share(root));
    }
    return false;
}

struct yaml *yaml_parse(const struct buffer *text, struct yaml_limits limits, struct error *error)
{
    struct reader reader = {.text = text, .limits = limits, .error = error};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)buffer_text(text),
                                 text->length);
    AUTO_YAML documents = create(YAML_LIST, 1);
    bool ok = read_documents(&reader, documents);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    struct anchor *anchor, *next;
    HASH_ITER(hh, reader.anchors, anchor, next) {
        HASH_DEL(reader.anchors, anchor);
        yaml_release(anchor->node);
        free(anchor->name);
        free(anchor);
    }
    return ok ? share(documents) : NULL;
}

void yaml_release(struct yaml *node)
{
    if (!node || --node->users)
        return;
    for (size_t i = 0; i < node->count; i++)
        yaml_release(node->items[i]);
    free(node->items);
    free(node->text);
    free(node);
}

void yaml_release_indirect(struct yaml **node)
{
    yaml_release(*node);
}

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
    struct yaml *value = lookup(map, key);
    return yaml_is_null(value) ? NULL : value;
}

const char *yaml_get_text(const struct yaml *map, const char *key)
{
    const struct yaml *value = yaml_get(map, key);
    return value && is_set(value->text) ? value->text : NULL;
}

json_t *yaml_to_json(const struct yaml *node)
{
    int64_t number;
    bool truth;
    if (yaml_is_null(node))
        return json_null();
    if (node->plain && text_to_int(node->text, &number))
        return json_integer(number);
    if (node->plain && strlen(node->text) >= 4 && yaml_to_bool(node, &truth))
        return json_boolean(truth);
    if (node->kind == YAML_TEXT)
        return json_string_nocheck(node->text);
    json_t *out = node->kind == YAML_LIST ? json_array() : json_object();
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == YAML_LIST)
            json_array_append_new(out, yaml_to_json(node->items[i]));
        else if (i % 2)
            json_object_set_new_nocheck(out, node->items[i - 1]->text,
                                        yaml_to_json(node->items[i]));
    }
    return out;
}
