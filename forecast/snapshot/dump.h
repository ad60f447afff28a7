// Reads a snapshot from files. docs/dumps.md has the formats.
#pragma once

#include "base/text.h"
#include "forecast/snapshot/snapshot.h"

// Each path is a file, a folder, or - for standard input. `notes` gets what a reader of the plan
// should know.
bool dump_read(struct snapshot *snapshot, const char *const *paths, size_t count,
               struct lines *notes, struct error *error);
