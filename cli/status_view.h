// `status` for people.
#pragma once

#include "base/json.h"
#include "cli/render.h"

// `report` is what `status -o json` prints. `since` is the length of its history.
void render_status(struct screen *screen, const json_t *report, span_t since);
