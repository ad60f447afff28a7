// One list, page by page, handed over an item at a time.
#pragma once

#include "k8s/client.h"

struct list_result {
    const struct reply *reply; // the last page's
    bool ok;
    uint64_t version;   // 0 unless it is ok
    size_t undecodable; // items that were left out
};

#define UNDECODABLE ("it is malformed, or past " JSON_VALUE_LIMIT_TEXT)
struct error list_describe(const struct list_result *result); // why it is of no use

struct listing {
    struct client *client;
    const struct shape *shape;
    bool (*on_item)(void *context, const json_t *item); // false if it can't be decoded
    void (*on_end)(void *context, const struct list_result *result);
    void *context;

    char *path;
    struct request *request; // NULL when idle
    struct list_framer framer;
    size_t undecodable;
};

// Set the first five fields, then start. `path` has a query already.
void listing_start(struct listing *listing, const char *path);
void listing_stop(struct listing *listing); // without a callback; frees what it holds

// The path of a consistent, paged list. `namespace` may be NULL, and so may `field` with its value.
char *listing_path(const char *api, const char *namespace, const char *resource, const char *field,
                   const char *value);

// The path of one node's pods from the API server's cache, no older than `version` (0 is any).
char *listing_pods_path(const char *namespace, const char *node, uint64_t version);

char *listing_pod_path(const char *namespace, const char *name); // one pod, of any version

// The same for the pods that a label selector picks. `namespace` may be NULL.
char *listing_labelled_pods_path(const char *namespace, const char *selector, uint64_t version);
