// Shows a drain as it goes: in a frame that is drawn again on a terminal, and else in lines.
#pragma once

#include "drain/state.h"

struct progress_view {
    mono_t began;
    mono_t balanced_at; // while only load balancers are waited for, when that ends; else 0
    bool said_balancers;
    size_t lines_drawn;
    char *warned; // the last warning; its owner frees it
};

// Call it after each round. `warning` may be NULL.
void progress_view_show(struct progress_view *view, struct progress *progress, const char *warning,
                        bool last);
