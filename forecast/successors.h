// Whether an owner of an unknown kind has replaced its pods on failed nodes.
#pragma once

#include "forecast/forecast.h"

// Sets each row's `unreplaced`. Nothing says how many pods such an owner wants, so a pod counts as
// replaced once the owner has made another since the failure.
void successors_find(struct forecast *forecast, const struct snapshot *snapshot);
