#include "forecast/snapshot/dump_input.h"

#include <errno.h>

#define LOG_START "\n==== START "
#define LOG_SUBJECT "logs for container "
#define SIGN_OFF "\nCluster info dumped to " // the last line from older releases of kubectl

// No marker is longer than the margin, so one that starts before the margin is whole.
enum { CHUNK = 64 << 10, MARGIN = 1024 };

static void drop_front(struct buffer *buffer, size_t length)
{
    if (!length)
        return;
    buffer->length -= length;
    memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

static void decode_utf16(struct dump_input *input)
{
    char text[2 * CHUNK], *in = input->undecoded.data, *out = text;
    size_t left = input->undecoded.length, room = sizeof text;
    if (left && iconv(input->converter, &in, &left, &out, &room) == (size_t)-1 &&
        (errno == EILSEQ || input->ended))
        fail(&input->error, "its UTF-16 is damaged or truncated; make the dump again");
    buffer_add(&input->window, text, (size_t)(out - text));
    drop_front(&input->undecoded, input->undecoded.length - left);
}

static void fill(struct dump_input *input)
{
    char bytes[CHUNK];
    size_t got = fread(bytes, 1, sizeof bytes, input->file);
    input->ended = got < sizeof bytes;
    if (ferror(input->file))
        fail(&input->error, "can't read it: %s; check the path", strerror(errno));
    drop_front(&input->window, input->used);
    input->used = 0;
    buffer_add(input->utf16 ? &input->undecoded : &input->window, bytes, got);
    if (input->utf16)
        decode_utf16(input);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

void dump_input_open(struct dump_input *input, FILE *file)
{
    *input = (struct dump_input){.file = file};
    fill(input);
    input->whole = input->ended;
    const char *text = buffer_text(&input->window);
    if (starts_with(text, "\xef\xbb\xbf")) {
        drop_front(&input->window, 3);
    } else if (starts_with(text, "\x1f\x8b") || starts_with(text, "PK\3\4") ||
               (input->window.length > 262 && starts_with(text + 257, "ustar") &&
                strlen(text) < 257)) {
        fail(&input->error, "this is an archive; unpack it, and give -f what it holds");
    } else if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff")) {
        input->converter = iconv_open("UTF-8", "UTF-16");
        input->utf16 = (intptr_t)input->converter != -1;
        if (!input->utf16) {
            fail(&input->error, "this system can't convert UTF-16; save the file as UTF-8");
            return;
        }
        input->undecoded = input->window;
        input->window = (struct buffer){0};
        decode_utf16(input);
    }
}

// The length of the text before the next marker, or `length` if none starts within that.
static size_t find_marker(struct dump_input *input, const char *text, size_t length)
{
    for (const char *at = text; (at = memchr(at, '\n', length - (size_t)(at - text))); at++) {
        if (at[1] == '=' && starts_with(at, LOG_START LOG_SUBJECT)) {
            // The end names the same container, so a log may itself hold a dump.
            const char *subject = at + strlen(LOG_START);
            int size = (int)MIN(strcspn(subject, "\r\n"), (size_t)MARGIN / 2);
            input->skip_until = xasprintf("==== END %.*s", size, subject);
        } else if (at[1] == 'C' && starts_with(at, SIGN_OFF)) {
            input->skip_until = xstrdup("\n");
        } else {
            continue;
        }
        return (size_t)(at + 1 - text);
    }
    return length;
}

// Takes up to `length` bytes of a log, or to its end, and gives only their line ends.
static struct slice skip_log(struct dump_input *input, char *text, size_t length)
{
    size_t size = strlen(input->skip_until), lines = 0;
    const char *end = memmem(text, input->window.length - input->used, input->skip_until, size);
    if (end) {
        length = (size_t)(end - text) + size;
        replace_string(&input->skip_until, NULL);
    }
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    input->used += length;
    return (struct slice){memset(text, '\n', lines), lines};
}

bool dump_input_next(struct dump_input *input, struct slice *piece)
{
    while (!*input->error.text) {
        size_t left = input->window.length - input->used;
        if (!input->ended && left <= MARGIN) {
            fill(input);
            continue;
        }
        if (!left)
            return input->skip_until && *input->skip_until != '\n' &&
                   fail(&input->error, "the dump is truncated within a pod's log; make it again");
        char *text = input->window.data + input->used;
        size_t length = input->ended ? left : left - MARGIN;
        if (input->skip_until) {
            *piece = skip_log(input, text, length);
        } else {
            *piece = (struct slice){text, find_marker(input, text, length)};
            input->used += piece->length;
        }
        if (piece->length)
            return true;
    }
    return false;
}

void dump_input_close(struct dump_input *input)
{
    if (input->utf16)
        iconv_close(input->converter);
    buffer_free(&input->undecoded);
    buffer_free(&input->window);
    free(input->skip_until);
}
