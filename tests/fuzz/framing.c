// Framing gives the same pieces however the stream is cut, and the pre-filter agrees with jansson.
#include "k8s/framing.h"
#include "k8s/decode.h"
#include "k8s/watch.h"
#include "tests/fuzz/fuzz.h"

static bool collect(void *context, struct slice piece)
{
    return json_array_append_new(context, json_stringn_nocheck(piece.at, piece.length)) == 0;
}

// The pieces, or NULL if the stream is refused.
static json_t *cut(const struct buffer *input, size_t step, bool list)
{
    AUTO_JSON pieces = json_array();
    struct list_framer framer = {0};
    bool ok = true;
    for (size_t at = 0; ok && at < input->length; at += step) {
        size_t length = MIN(step, input->length - at);
        AUTO_FREE char *bytes = exact_copy(input->data + at, length);
        struct slice chunk = {bytes, length};
        ok = list ? frame_list(&framer, chunk, collect, pieces)
                  : frame_lines(&framer.item, chunk, collect, pieces);
    }
    AUTO_JSON envelope = list && ok ? frame_list_finish(&framer) : NULL;
    frame_list_free(&framer);
    return ok && (envelope || !list) ? json_incref(pieces) : NULL;
}

static void check_event(const json_t *line)
{
    size_t length = json_string_length(line);
    AUTO_FREE char *bytes = exact_copy(json_string_value(line), length);
    struct event event;
    bool readable = event_peek((struct slice){bytes, length}, &event);
    AUTO_JSON full = full_parse(bytes, length);
    const json_t *object = json_at(full, "object");
    const char *type = json_text_at(full, "type");
    if (full && readable) {
        REQUIRE(streq(event.node, json_text_at(object, "spec.nodeName")));
        REQUIRE(event.version == decode_version(object));
        REQUIRE((event.type == EVENT_DELETED) == streq(type, "DELETED"));
    }
    size_t name_length = json_string_length(json_at(object, "spec.nodeName"));
    if (streq(type, "MODIFIED") && decode_version(object) && name_length && name_length <= 253)
        REQUIRE(readable);
}

// A list that is accepted has lost no item, which would make its pods or nodes look deleted.
static void check_items(const struct buffer *input, const json_t *pieces)
{
    AUTO_JSON full =
        json_loadb(input->data, input->length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    if (!full || !pieces || memchr(input->data, '\0', input->length))
        return;
    REQUIRE(json_array_size(pieces) == json_array_size(json_at(full, "items")));
    size_t i;
    const json_t *piece;
    json_array_foreach(pieces, i, piece) {
        AUTO_JSON item = full_parse(json_string_value(piece), json_string_length(piece));
        REQUIRE(json_equal(item, json_array_get(json_at(full, "items"), i)));
    }
}

static void check(const struct buffer *input)
{
    for (int list = 0; list < 2; list++) {
        AUTO_JSON whole = cut(input, input->length, list);
        AUTO_JSON chopped = cut(input, input->length % 7 + 1, list);
        REQUIRE(whole ? json_equal(whole, chopped) : !chopped);
        if (list)
            check_items(input, whole);
        for (size_t i = 0; !list && i < json_array_size(whole); i++)
            check_event(json_array_get(whole, i));
    }
}
