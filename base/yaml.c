#include "base/yaml.h"

#include "base/pasted.h"
#include "base/table.h"

#include <yaml.h>

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const struct yaml_stream *stream; // NULL if the text is read whole
    const struct yaml *root;          // of the document being read
    struct yaml_limits limits;
    unsigned aliases;
    struct table anchors; // the nodes that have one, by its name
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
    if (parser->error == YAML_MEMORY_ERROR)
        return fail(reader->error, "%u: out of memory", line_now(reader));
    if (parser->error == YAML_READER_ERROR) {
        // The bad byte follows what is decoded, which runs ahead of what is parsed.
        line = parser->mark.line + 1;
        for (const yaml_char_t *at = parser->buffer.pointer; at < parser->buffer.last; at++)
            line += *at == '\n';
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

// A dump has tens of millions of nodes. So the text shares its node's block, which is not from
// calloc: that passes by glibc's cache of small blocks, and slows as the heap grows.
static struct yaml *create(enum yaml_kind kind, unsigned line, size_t text_size)
{
    struct yaml *node = xreallocarray(NULL, 1, sizeof *node + text_size);
    *node = (struct yaml){.kind = kind, .line = line, .users = 1, .weight = 1};
    return node;
}

static void adopt(struct yaml *parent, struct yaml *child)
{
    *APPEND(parent->items, parent->count) = child;
    parent->weight += child->weight;
    parent->depth = MAX(parent->depth, child->depth + 1);
}

struct yaml *yaml_member(const struct yaml *map, const char *key)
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
    AUTO_YAML sources = create(YAML_LIST, map->line, 0);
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
            if (!yaml_member(map, source->items[j]->text)) {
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
    struct yaml *node = table_get(&reader->anchors, name, strlen(name));
    if (!node)
        fail(reader->error, "%u: *%s has no anchor; put &%s on an earlier value", line_now(reader),
             name, name);
    else if (++reader->aliases > reader->limits.aliases)
        fail(reader->error, "%u: more than the limit of %u aliases; write the values out",
             line_now(reader), reader->limits.aliases);
    else
        return share(node);
    return NULL;
}

static void remember(struct reader *reader, const char *name, struct yaml *node)
{
    void **slot = table_slot(&reader->anchors, name, strlen(name));
    yaml_release(*slot);
    *slot = share(node);
}

static void forget(void *node)
{
    yaml_release(node);
}

static struct yaml *read_node(struct reader *reader, unsigned depth);

static bool too_deep(struct reader *reader)
{
    return fail(reader->error, "%u: nesting is deeper than the limit of %u; flatten it",
                line_now(reader), reader->limits.depth);
}

static bool check_spaces(struct reader *reader, const struct yaml *node)
{
    const char *trace = node->plain ? pasted_trace_in_scalar(node->text) : NULL;
    return !trace || fail(reader->error, "%u: %s", node->line, trace);
}

static bool holds_items(const struct yaml *root, const struct yaml *node, unsigned depth)
{
    return node->kind == YAML_LIST &&
           (depth == 0 || (depth == 1 && root->kind == YAML_MAP && root->count % 2 &&
                           streq(root->items[root->count - 1]->text, "items")));
}

static bool read_children(struct reader *reader, struct yaml *node, unsigned depth)
{
    if (depth == 0)
        reader->root = node;
    bool streamed = reader->stream && holds_items(reader->root, node, depth);
    if (depth >= reader->limits.depth)
        return too_deep(reader);
    while (advance(reader)) {
        yaml_event_type_t type = reader->event.type;
        if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT)
            return node->kind == YAML_LIST || merge(reader, node);
        struct yaml *child = read_node(reader, depth + 1);
        if (!child)
            return false;
        if (streamed) {
            AUTO_YAML item = child;
            if (!reader->stream->on_item(reader->stream->context, reader->root, item))
                return false;
            continue;
        }
        adopt(node, child);
        // The values of a dump are other people's text, and may hold any character.
        bool is_key = node->kind == YAML_MAP && node->count % 2;
        if ((is_key || !reader->stream) && !check_spaces(reader, child))
            return false;
        if (is_key && child->kind != YAML_TEXT)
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
    struct yaml *node;
    AUTO_FREE char *anchor = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        size_t length = event->data.scalar.length;
        node = create(YAML_TEXT, line_now(reader), length + 1);
        anchor = xstrdup((const char *)event->data.scalar.anchor);
        node->plain = event->data.scalar.plain_implicit;
        node->text = memcpy(node + 1, event->data.scalar.value, length);
        node->text[length] = '\0';
        // A NUL would cut the text short, and so make it equal to another.
        for (char *at = node->text; (at += strlen(at)) < node->text + length;)
            *at = '?';
    } else {
        node = create(event->type == YAML_SEQUENCE_START_EVENT ? YAML_LIST : YAML_MAP,
                      line_now(reader), 0);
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
        if (!root || !check_spaces(reader, root))
            return false;
        if (yaml_is_null(root))
            continue;
        if (!reader->stream)
            adopt(documents, share(root));
        else if (!reader->stream->on_document(reader->stream->context, root))
            return false;
    }
    return false;
}

static void close_reader(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    table_free(&reader->anchors, forget);
}

struct yaml *yaml_parse(const struct buffer *text, struct yaml_limits limits, struct error *error)
{
    struct reader reader = {.limits = limits, .error = error};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)buffer_text(text),
                                 text->length);
    AUTO_YAML documents = create(YAML_LIST, 1, 0);
    bool ok = read_documents(&reader, documents);
    unsigned line;
    const char *trace = ok ? NULL : pasted_trace(buffer_text(text), text->length, &line);
    if (trace && reader.parser.error)
        fail(error, "%u: %s", line, trace);
    close_reader(&reader);
    return ok ? share(documents) : NULL;
}

bool yaml_parse_stream(const struct yaml_stream *stream, struct yaml_limits limits,
                       struct error *error)
{
    struct reader reader = {.stream = stream, .limits = limits, .error = error};
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input(&reader.parser, stream->read, stream->context);
    bool ok = read_documents(&reader, NULL);
    close_reader(&reader);
    return ok;
}

void yaml_release(struct yaml *node)
{
    if (!node || --node->users)
        return;
    for (size_t i = 0; i < node->count; i++)
        yaml_release(node->items[i]);
    free(node->items);
    free(node);
}

void yaml_release_indirect(struct yaml **node)
{
    yaml_release(*node);
}
