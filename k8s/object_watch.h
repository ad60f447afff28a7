// Lists and watches one object by its name. RBAC can limit both to that name.
#pragma once

#include "k8s/listing.h"
#include "k8s/watch.h"

struct object_watch {
    struct client *client;
    const char *api, *resource;
    const char *namespace, *name; // the first may be NULL; without the second, it does nothing
    const struct shape *shape;
    void (*on_object)(void *context, const json_t *object); // NULL if there is none
    void (*on_failure)(void *context, const struct reply *reply, unsigned failures); // of a list
    void *context;

    struct listing listing;
    struct watch watch;
    json_t *listed; // the running list's item
    mono_t list_at; // or NEVER
    unsigned failures;
};

// Set the first nine fields, then init. The strings are borrowed.
void object_watch_init(struct object_watch *source);
void object_watch_relist(struct object_watch *source); // for when the watch may have missed events
mono_t object_watch_step(struct object_watch *source, mono_t now);
void object_watch_free(struct object_watch *source);
