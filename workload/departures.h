// Pairs each pod that has left with its replacement. Only workload/ uses it.
#pragma once

#include "workload/counts.h"

void match_departures(const struct workload_view *workload, const struct counts *counts);
