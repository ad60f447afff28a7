#include "k8s/framing.h"

// Hands over `rest`, after what `partial` has kept. A piece within one chunk is not copied.
static bool deliver(struct buffer *partial, struct slice rest, piece_fn *on_piece, void *context)
{
    if (!partial->length)
        return on_piece(context, rest);
    buffer_add(partial, rest.at, rest.length);
    bool more = on_piece(context, (struct slice){partial->data, partial->length});
    if (partial->capacity > 64 << 10)
        buffer_free(partial);
    buffer_clear(partial);
    return more;
}

bool frame_lines(struct buffer *partial, struct slice chunk, piece_fn *on_line, void *context)
{
    const char *at = chunk.at, *end = at + chunk.length;
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
        struct slice rest = {at, (size_t)(newline - at)};
        if (rest.length + partial->length && !deliver(partial, rest, on_line, context))
            return false;
    }
    if (at < end)
        buffer_add(partial, at, (size_t)(end - at));
    return partial->length <= OBJECT_LIMIT;
}

bool frame_opens_items(const struct buffer *envelope)
{
    size_t length = envelope->length - 1;
    while (length && strchr(": \t\r\n", envelope->data[length - 1]))
        length--;
    return length >= 8 && memcmp(envelope->data + length - 7, "\"items\"", 7) == 0 &&
           envelope->data[length - 8] != '\\';
}

static const char *continue_string(struct list_framer *framer, const char *at, const char *end)
{
    at += framer->escaped;
    const char *after = skim_string_end(at, end), *run = end;
    while (!after && run > at && run[-1] == '\\')
        run--;
    framer->escaped = (end - run) % 2;
    framer->in_string = !after;
    return after ? after : end;
}

bool frame_list(struct list_framer *framer, struct slice chunk, piece_fn *on_item, void *context)
{
    const char *at = chunk.at, *end = at + chunk.length;
    const char *from = at; // the first byte that is not yet in the item or the envelope
    while (at < end) {
        if (framer->in_string) {
            at = continue_string(framer, at, end);
            continue;
        }
        char c = *at++;
        bool opens = c == '{' || c == '[', closes = c == '}' || c == ']';
        bool between_items = framer->in_items && framer->depth == 2;
        if (between_items && c != '{' && c != ']' && (!c || !strchr(", \t\r\n", c)))
            return false;
        if (closes && framer->depth == 0)
            return false;
        framer->in_string = c == '"';
        framer->depth += opens;
        framer->depth -= closes;
        if (between_items) {
            from = at - 1;
            framer->in_items = !closes;
        } else if (c == '[' && framer->depth == 2) {
            buffer_add(&framer->envelope, from, (size_t)(at - from));
            from = at;
            framer->in_items = frame_opens_items(&framer->envelope);
        } else if (closes && framer->in_items && framer->depth == 2) {
            if (!deliver(&framer->item, (struct slice){from, (size_t)(at - from)}, on_item,
                         context))
                return false;
        }
    }
    if (!framer->in_items || framer->depth > 2)
        buffer_add(framer->in_items ? &framer->item : &framer->envelope, from,
                   (size_t)(end - from));
    return framer->item.length <= OBJECT_LIMIT && framer->envelope.length <= OBJECT_LIMIT;
}

json_t *frame_list_finish(const struct list_framer *framer)
{
    AUTO_JSON list = json_read(&framer->envelope);
    const json_t *items = json_object_get(list, "items");
    bool framed = json_is_null(items) || (json_is_array(items) && json_array_size(items) == 0);
    return framed ? json_incref(list) : NULL;
}

void frame_list_free(struct list_framer *framer)
{
    buffer_free(&framer->item);
    buffer_free(&framer->envelope);
    *framer = (struct list_framer){0};
}
