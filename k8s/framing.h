// Cuts a reply that arrives in chunks into objects, so that memory holds one object, not the reply.
#pragma once

#include "k8s/skim.h"

// etcd stores at most 1.5 MiB by default, and JSON's escapes can make that six times as long.
enum { OBJECT_LIMIT = 64 << 20 };

// A watch: one event a line. `partial` keeps an unfinished line between calls.
bool frame_lines(struct buffer *partial, struct slice chunk, piece_fn *on_line, void *context);

// A list: each object in the top-level array "items". A zeroed struct is ready.
struct list_framer {
    struct buffer item, envelope;
    size_t depth;
    bool in_string, escaped, in_items;
};

bool frame_list(struct list_framer *framer, struct slice chunk, piece_fn *on_item, void *context);

// The list's kind and metadata, or NULL unless the text so far is one whole list.
json_t *frame_list_finish(const struct list_framer *framer);
void frame_list_free(struct list_framer *framer);

bool frame_opens_items(const struct buffer *envelope); // it ends with `"items": [`
