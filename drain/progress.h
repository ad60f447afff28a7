// Follows the cluster while some nodes drain.
#pragma once

#include "drain/state.h"

// Lists and begins to watch. `names` are sorted, and outlive it. Free it even after a failure.
bool progress_start(struct progress *progress, struct client *client, const char *const *names,
                    size_t count, const char *controller_namespace, struct error *error);
mono_t progress_step(struct progress *progress, mono_t now);
uint64_t progress_changes(const struct progress *progress);

// Why what it knows may be out of date, or NULL while every watch that it needs is open.
const char *progress_trouble(const struct progress *progress);

// Pods can go before the watch of nodes shows the taint, so `drain` announces it.
void progress_expect_drain(struct progress *progress);

// From now on it follows the workloads that waited for the nodes to be put back.
void progress_expect_return(struct progress *progress);

void progress_free(struct progress *progress);
