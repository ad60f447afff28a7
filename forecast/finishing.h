// A run-once pod that is given time to finish is in no danger until that time ends.
#pragma once

#include "forecast/forecast.h"

// Moves the dangers of each such row to its `later_dangers`, and adds a note.
void finishing_defer_dangers(struct forecast *forecast);
