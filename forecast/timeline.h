// Takes the rows through their removals, in the order of time: an early replacement, wave,
// workload, budget, force.
#pragma once

#include "forecast/forecast.h"

// `rows` are all of the forecast's, in the order in which they come due. It leaves them in the
// order in which they go. `first_on_node` runs beside the nodes.
void timeline_run(struct forecast *forecast, const struct forecast_input *input, struct row **rows,
                  struct row *const *first_on_node);
