#include "eviction/pacing/windows.h"

enum { NARROWEST_WINDOW = 2, FIRST_WINDOW = 4, WIDEST_WINDOW = 16 };

struct window *window_acquire(struct window *window)
{
    if (!window->users++)
        window->size = FIRST_WINDOW;
    return window;
}

struct window *namespace_window_acquire(struct namespace_window **table, const char *key)
{
    struct namespace_window *found;
    HASH_FIND_STR(*table, key, found);
    if (!found) {
        found = xcalloc(1, sizeof *found + strlen(key) + 1);
        stpcpy(found->key, key);
        HASH_ADD_STR(*table, key, found);
    }
    return window_acquire(&found->window);
}

void window_release(struct window *window, struct namespace_window **table)
{
    if (--window->users)
        return;
    heap_free(&window->parked);
    *window = (struct window){0};
    if (!table)
        return;
    struct namespace_window *named = CONTAINER(window, struct namespace_window, window);
    HASH_DEL(*table, named);
    free(named);
}

bool window_is_full(const struct window *window)
{
    return window->in_flight >= window->size;
}

void window_grow(struct window *window)
{
    window->size = MIN(window->size + 1, (unsigned)WIDEST_WINDOW);
}

void window_shrink(struct window *window)
{
    window->size = MAX(window->size / 2, (unsigned)NARROWEST_WINDOW);
}
