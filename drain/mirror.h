// A copy of one kind of object, kept up to date by a list and a watch.
#pragma once

#include "k8s/reflector.h"

#include <uthash.h>

struct mirror_kind {
    const char *api, *resource;
    const char *name; // of the only objects that are wanted; NULL for all
    const struct shape *shape;
    void *(*decode)(const json_t *object); // NULL if it can't be read
    void (*free)(void *object);
    bool optional;          // if its watch is refused, it is listed now and then
    bool needed_if_allowed; // but any other trouble with it leaves the outcome in doubt
};

struct mirrored {
    char *key; // "namespace/name"
    void *object;
    uint64_t list; // the last that held it
    UT_hash_handle hh;
};

struct mirror {
    const struct mirror_kind *kind;
    const char *namespace; // NULL is all
    // May be NULL. So may `before` or `after`. `live` is false for what a list has shown.
    void (*on_change)(void *context, const void *before, const void *after, bool live);
    void *context;

    struct mirrored *items;
    uint64_t changes;
    bool listed;
    struct error trouble; // empty while all is well
    bool denied;          // the trouble lies with the credentials or the rights

    struct reflector source;
};

// Set the first four fields, then start.
void mirror_start(struct mirror *mirror, struct client *client);
mono_t mirror_step(struct mirror *mirror, mono_t now);
bool mirror_is_current(const struct mirror *mirror);
const void *mirror_find(const struct mirror *mirror, const char *namespace, const char *name);
void mirror_free(struct mirror *mirror);
