// The controller's history, as `status` and `explain` show it.
#pragma once

#include "base/json.h"
#include "cli/render.h"

// The entries that lasted into the time after `since`, oldest first, each with its `seconds` and
// `text`. `history` is the ledger's, and may be NULL.
json_t *history_since(const json_t *history, wall_t since, wall_t now);

// The last `most`, one to a line.
void render_history(struct screen *screen, const json_t *entries, size_t most);

struct time_text age_text(wall_t then, wall_t now); // "45s", "4m05s"
