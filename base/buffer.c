#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    if (buffer->capacity - buffer->length <= length) {
        buffer->capacity = MAX(buffer->capacity * 2, buffer->length + length + 64);
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    }
    if (length)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    buffer_puts(buffer, text);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->length = 0;
    if (buffer->data)
        buffer->data[0] = '\0';
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->data ? buffer->data : xstrdup("");
    *buffer = (struct buffer){0};
    return text;
}

bool buffer_read_file(struct buffer *buffer, const char *path, size_t limit, struct error *error)
{
    int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "can't read %s: %s; check the path and its permissions", path,
                    strerror(errno));
    buffer_clear(buffer);
    char chunk[16384];
    ssize_t got = 0;
    while (buffer->length <= limit && (got = read(fd, chunk, sizeof chunk)) > 0)
        buffer_add(buffer, chunk, (size_t)got);
    int cause = errno;
    close(fd);
    if (got < 0)
        return fail(error, "can't read %s: %s; check the path", path, strerror(cause));
    if (buffer->length > limit)
        return fail(error, "%s is larger than the limit of %zu %s; make it smaller", path,
                    limit >> (limit >> 20 ? 20 : 10), limit >> 20 ? "MiB" : "KiB");
    return true;
}
