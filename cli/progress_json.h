// The summary of `drain`, `wait` and `undrain` under -o json. docs/draining.md has its fields.
#pragma once

#include "drain/state.h"

void summarize_progress(json_t *summary, const struct progress *progress);
