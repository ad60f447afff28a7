// Whether the operator lets a drain go on past the dangers of its plan.
#pragma once

#include "cli/targets.h"

// Asks on a terminal, unless the flags have answered. If it succeeds, each workload's `accepted`
// has all that was agreed to.
bool get_consent(const struct targets *targets, struct forecast *plan, struct error *error);
