#include "base/intern.h"

#include "base/mem.h"

#include <stdalign.h>
#include <uthash.h>

struct shared {
    UT_hash_handle hh;
    size_t users;
    alignas(max_align_t) char text[];
};

// One table for the process, like the heap that it stands in for.
static struct shared *table;

const char *intern_bytes(const char *bytes, size_t length)
{
    struct shared *found;
    HASH_FIND(hh, table, bytes, (unsigned)length, found);
    if (!found) {
        found = xcalloc(1, sizeof *found + length + 1);
        memcpy(found->text, bytes, length);
        HASH_ADD_KEYPTR(hh, table, found->text, (unsigned)length, found);
    }
    found->users++;
    return found->text;
}

const char *intern(const char *text)
{
    return text ? intern_bytes(text, strlen(text)) : intern_bytes("", 0);
}

const void *intern_array(void *items, size_t count, size_t size)
{
    const void *shared = count ? intern_bytes(items, count * size) : NULL;
    free(items);
    return shared;
}

void intern_release(const char *interned)
{
    if (!interned)
        return;
    struct shared *entry = CONTAINER(interned, struct shared, text);
    if (--entry->users == 0) {
        HASH_DEL(table, entry);
        free(entry);
    }
}
