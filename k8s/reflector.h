// A paged, consistent list, then a watch from its version, and a new list whenever that is lost.
#pragma once

#include "k8s/listing.h"
#include "k8s/watch.h"

struct reflector {
    struct client *client;
    const char *api, *resource;
    const char *namespace, *name; // either may be NULL, for all
    const struct shape *shape;

    // `event` is NULL in a list. Returns false if the object, which may be NULL, can't be decoded.
    bool (*on_object)(void *context, const json_t *object, const struct event *event);
    // If it is `whole`, the objects that it lacked have gone. If not, another list follows.
    void (*on_list)(void *context, const struct list_result *result, bool whole);
    void *context;
    bool skips_undecodable; // else an object that can't be read spoils its list
    // For one named object, set this instead of `on_object`. It gets NULL while there is none.
    void (*on_only_object)(void *context, const json_t *object);

    struct listing listing;
    struct watch watch;
    mono_t list_at, listed_at; // the next list, or NEVER; the last
    uint64_t lists;            // that have begun
    bool found;                // the last list held an object
    unsigned failures;
};

// Set the first eleven fields, then start. The strings are borrowed.
void reflector_start(struct reflector *reflector);

// For when the watch may have missed events. The list begins at least `apart` after the last.
void reflector_relist(struct reflector *reflector, span_t apart);
mono_t reflector_step(struct reflector *reflector, mono_t now); // NEVER unless it was started
void reflector_free(struct reflector *reflector);
