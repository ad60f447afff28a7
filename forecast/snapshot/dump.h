// Reads a snapshot from files. docs/dumps.md has the formats.
#pragma once

#include "base/text.h"
#include "forecast/snapshot/snapshot.h"

// Each path is a file, a folder, or - for standard input. `notes` gets what a reader of the plan
// should know.
bool dump_read(struct snapshot *snapshot, const char *const *paths, size_t count,
               struct lines *notes, struct error *error);

// The same for one file in memory, without the notes.
bool snapshot_parse_dump(struct snapshot *snapshot, const char *name, const struct buffer *text,
                         struct error *error);
