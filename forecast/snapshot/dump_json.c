// Any number of JSON objects and arrays in a row.
#include "forecast/snapshot/dump_formats.h"
#include "k8s/framing.h"

// Text is kept without its indentation, but with its line ends, so that errors can name a line.
struct piece {
    struct buffer text;
    size_t line;
};

struct framer {
    struct dump_list list;
    struct piece document, item;
    char closers[DUMP_DEPTH_LIMIT];
    size_t depth, line;
    size_t item_depth; // that within the array of items; 0 outside it
    enum { OUTSIDE_STRING, IN_STRING, AFTER_BACKSLASH } state;
};

// YAML can begin with a bracket too, but seldom quotes its first key.
bool dump_is_json(const struct dump_input *input)
{
    const char *text = buffer_text(&input->window);
    text += strspn(text, " \t\r\n");
    return (*text == '{' || *text == '[') && strchr("\"]}", text[strspn(text, "{[ \t\r\n")]);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static bool refuse(struct framer *framer, const char *problem)
{
    return fail(framer->list.file->error, "%zu: not valid JSON: %s; make the dump again",
                framer->line, problem);
}

static struct piece *current(struct framer *framer)
{
    return framer->item_depth ? &framer->item : &framer->document;
}

static void keep(struct framer *framer, const char *from, const char *to)
{
    struct piece *piece = current(framer);
    if (!piece->text.length)
        piece->line = framer->line;
    buffer_add(&piece->text, from, (size_t)(to - from));
}

static bool deliver(struct framer *framer, struct piece *piece,
                    bool (*add)(struct dump_list *, struct slice, size_t))
{
    struct slice text = {piece->text.data, piece->text.length};
    bool ok = !text.length || add(&framer->list, text, piece->line);
    buffer_clear(&piece->text);
    return ok;
}

// Whether the bracket that the document ends with opens its items.
static bool opens_items(const struct framer *framer)
{
    return framer->depth == 1 || (framer->depth == 2 && frame_opens_items(&framer->document.text));
}

static void begin_items(struct framer *framer)
{
    struct buffer *text = &framer->document.text;
    buffer_puts(text, "]}");
    AUTO_JSON head =
        skim((struct slice){text->data, text->length}, SHAPE({"kind"}, {"apiVersion"}));
    text->length -= 2;
    dump_list_describe(&framer->list, json_text_at(head, "kind"), json_text_at(head, "apiVersion"));
    framer->item_depth = framer->depth;
}

static bool on_opener(struct framer *framer, const char *at)
{
    if (framer->depth == DUMP_DEPTH_LIMIT)
        return fail(framer->list.file->error,
                    "%zu: nesting is deeper than the limit of %d; flatten it", framer->line,
                    DUMP_DEPTH_LIMIT);
    framer->closers[framer->depth++] = *at == '{' ? '}' : ']';
    keep(framer, at, at + 1);
    if (*at == '[' && !framer->item_depth && opens_items(framer))
        begin_items(framer);
    return true;
}

static bool on_closer(struct framer *framer, const char *at)
{
    if (framer->closers[framer->depth - 1] != *at)
        return refuse(framer, "its brackets don't match");
    if (framer->depth-- == framer->item_depth) {
        framer->item_depth = 0;
        if (!deliver(framer, &framer->item, dump_add_item))
            return false;
    }
    keep(framer, at, at + 1);
    return framer->depth || deliver(framer, &framer->document, dump_end_document);
}

// A bracket, or a comma between items.
static bool is_punctuation(const struct framer *framer, char c)
{
    return c == '{' || c == '}' || c == '[' || c == ']' ||
           (c == ',' && framer->depth == framer->item_depth);
}

// Goes as far as the next punctuation or white space outside a string.
static const char *take_run(struct framer *framer, const char *at, const char *end)
{
    const char *from = at;
    for (; at < end && *at != '\n'; at++) {
        char c = *at;
        if (framer->state == IN_STRING)
            framer->state = c == '"' ? OUTSIDE_STRING : c == '\\' ? AFTER_BACKSLASH : IN_STRING;
        else if (framer->state == AFTER_BACKSLASH || c == '"')
            framer->state = IN_STRING;
        else if (is_blank(c) || is_punctuation(framer, c))
            break;
    }
    keep(framer, from, at);
    return at;
}

static const char *take_space(struct framer *framer, const char *at, const char *end)
{
    bool line_ends = *at == '\n';
    if (current(framer)->text.length)
        buffer_add(&current(framer)->text, line_ends ? "\n" : " ", 1);
    framer->line += line_ends;
    for (at++; at < end && is_blank(*at);)
        at++;
    return at;
}

static bool on_punctuation(struct framer *framer, const char *at)
{
    if (*at == '{' || *at == '[')
        return on_opener(framer, at);
    if (!framer->depth)
        return refuse(framer, "there is text outside any object");
    return *at == ',' ? deliver(framer, &framer->item, dump_add_item) : on_closer(framer, at);
}

static bool feed(struct framer *framer, const char *at, const char *end)
{
    while (at < end) {
        bool outside = framer->state == OUTSIDE_STRING;
        if (!outside && *at == '\n')
            return refuse(framer, "a string is not closed");
        if (outside && (*at == '\n' || is_blank(*at)))
            at = take_space(framer, at, end);
        else if (!outside || (framer->depth && !is_punctuation(framer, *at)))
            at = take_run(framer, at, end);
        else if (!on_punctuation(framer, at++))
            return false;
    }
    return current(framer)->text.length <= OBJECT_LIMIT ||
           fail(framer->list.file->error, "%zu: an object is larger than the limit of %d MiB",
                current(framer)->line, OBJECT_LIMIT >> 20);
}

bool dump_read_json(struct dump_file *file, struct dump_input *input)
{
    struct framer framer = {{file}, .line = 1};
    bool ok = true;
    for (struct slice text; ok && dump_input_next(input, &text);)
        ok = feed(&framer, text.at, text.at + text.length);
    if (ok && framer.depth)
        ok = fail(file->error,
                  "%zu: the JSON is truncated, as it ends within an object; make or copy the dump "
                  "again",
                  framer.line);
    dump_list_clear(&framer.list);
    buffer_free(&framer.document.text);
    buffer_free(&framer.item.text);
    return ok;
}
