// Watches the version of one object, which spares the reads that would find it unchanged.
// It stops in silence if the watch is forbidden, since those reads do as well.
#pragma once

#include "k8s/watch.h"

struct version_watch {
    struct watch watch;
    uint64_t seen;          // 0 unless the object is known to exist
    uint64_t restarts_then; // a watch that opens again does not show a deletion in between
};

// The names must outlive it. Step its `watch`.
void version_watch_init(struct version_watch *source, struct client *client, const char *resource,
                        const char *namespace, const char *name);
void version_watch_start(struct version_watch *source);
void version_watch_stop(struct version_watch *source);

// Whether the object had this version when the watch last worked, which was after `since`.
bool version_watch_shows(const struct version_watch *source, uint64_t version, mono_t since);
