// Gives a text to the dump readers as a file, for the unit tests and the fuzzers.
#pragma once

#include "forecast/snapshot/dump.h"

#include <sys/mman.h>
#include <unistd.h>

static inline bool dump_read_text(struct snapshot *snapshot, const struct buffer *text,
                                  struct error *error)
{
    int fd = memfd_create("dump", 0);
    if (write(fd, text->data, text->length) != (ssize_t)text->length)
        abort();
    AUTO_FREE char *path = xasprintf("/dev/fd/%d", fd);
    struct lines notes = {0};
    bool ok = dump_read(snapshot, (const char *[]){path}, 1, &notes, error);
    lines_free(&notes);
    close(fd);
    return ok;
}
