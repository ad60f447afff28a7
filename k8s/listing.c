#include "k8s/listing.h"

#include "k8s/decode.h"

#include <inttypes.h>

struct error list_describe(const struct list_result *result)
{
    struct error error = reply_describe(result->reply);
    if (result->ok)
        fail(&error, "an object can't be decoded: %s", UNDECODABLE);
    return error;
}

static bool on_piece(void *context, struct slice piece)
{
    struct listing *listing = context;
    AUTO_JSON item = skim(piece, listing->shape);
    if (!item || !listing->on_item(listing->context, item))
        listing->undecodable++;
    return true;
}

static bool on_chunk(void *context, struct slice chunk)
{
    struct listing *listing = context;
    return frame_list(&listing->framer, chunk, on_piece, listing);
}

static void request_page(struct listing *listing, const char *token);

static void on_page(void *context, const struct reply *reply)
{
    struct listing *listing = context;
    AUTO_JSON page = reply_ok(reply) ? frame_list_finish(&listing->framer) : NULL;
    const char *token = json_text_at(page, "metadata.continue");
    listing->request = NULL;
    frame_list_free(&listing->framer);
    if (*token) {
        request_page(listing, token);
        return;
    }
    uint64_t version = decode_version(page);
    struct list_result result = {reply, version > 0, version, listing->undecodable};
    listing_stop(listing);
    listing->on_end(listing->context, &result);
}

static void request_page(struct listing *listing, const char *token)
{
    AUTO_FREE char *escaped = url_escape(token);
    AUTO_FREE char *path = xasprintf("%s%s%s", listing->path, *token ? "&continue=" : "", escaped);
    listing->request = client_send(listing->client, &(struct call){.path = path,
                                                                   .timeout = MINUTE,
                                                                   .on_chunk = on_chunk,
                                                                   .on_reply = on_page,
                                                                   .context = listing});
}

void listing_start(struct listing *listing, const char *path)
{
    listing_stop(listing);
    listing->path = xstrdup(path);
    request_page(listing, "");
}

void listing_stop(struct listing *listing)
{
    client_cancel(&listing->request);
    frame_list_free(&listing->framer);
    replace_string(&listing->path, NULL);
    listing->undecodable = 0;
}

char *listing_path(const char *api, const char *namespace, const char *resource, const char *field,
                   const char *value)
{
    AUTO_FREE char *escaped = url_escape(field ? value : "");
    AUTO_FREE char *query = field ? xasprintf("?fieldSelector=%s%%3D%s&limit=500", field, escaped)
                                  : xstrdup("?limit=500");
    return url_path(api, namespace, resource, NULL, query);
}

// `filter` is a query parameter up to its `value`.
static char *cached_pods_path(const char *namespace, const char *filter, const char *value,
                              uint64_t version)
{
    AUTO_FREE char *escaped = url_escape(value);
    AUTO_FREE char *query = xasprintf("?%s%s&resourceVersion=%" PRIu64 "%s", filter, escaped,
                                      version, version ? "&resourceVersionMatch=NotOlderThan" : "");
    return url_path("/api/v1", namespace, "pods", NULL, query);
}

char *listing_pods_path(const char *namespace, const char *node, uint64_t version)
{
    return cached_pods_path(namespace, "fieldSelector=spec.nodeName%3D", node, version);
}

char *listing_pod_path(const char *namespace, const char *name)
{
    return cached_pods_path(namespace, "fieldSelector=metadata.name%3D", name, 0);
}

char *listing_labelled_pods_path(const char *namespace, const char *selector, uint64_t version)
{
    return cached_pods_path(namespace, "labelSelector=", selector, version);
}
