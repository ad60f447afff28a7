#include "eviction/pacing/windows.h"

enum { NARROWEST_WINDOW = 2, FIRST_WINDOW = 4, WIDEST_WINDOW = 16 };

static int size_of(const struct window *window)
{
    return FIRST_WINDOW + window->growth;
}

bool window_is_full(const struct window *window)
{
    return window->in_flight >= size_of(window);
}

void window_grow(struct window *window)
{
    window->growth += size_of(window) < WIDEST_WINDOW;
}

void window_shrink(struct window *window)
{
    window->growth = MAX(size_of(window) / 2, (int)NARROWEST_WINDOW) - FIRST_WINDOW;
}
