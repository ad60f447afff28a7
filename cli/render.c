#include "cli/render.h"

#include "base/text.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { PIECE = 64 << 10 };

struct screen screen_of_stdout(mono_t now)
{
    bool terminal = isatty(STDOUT_FILENO) && !streq(getenv("TERM"), "dumb");
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct screen){.sink = stdout,
                           .terminal = terminal,
                           .coloured = terminal && !is_set(getenv("NO_COLOR")),
                           .width = size.ws_col,
                           .now = now};
}

void screen_flush(struct screen *screen)
{
    fputs(buffer_text(&screen->text), screen->sink);
    fflush(screen->sink);
    buffer_free(&screen->text);
}

void screen_print(struct screen *screen, enum colour colour, const char *format, ...)
{
    static const char *const codes[] = {"",         "\033[1m",  "\033[2m",
                                        "\033[31m", "\033[33m", "\033[32m"};
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    buffer_puts(&screen->text, screen->coloured ? codes[colour] : "");
    text_escape(&screen->text, text, "");
    buffer_puts(&screen->text, screen->coloured && colour ? "\033[0m" : "");
}

void screen_newline(struct screen *screen)
{
    buffer_puts(&screen->text, "\n");
    if (screen->sink && screen->text.length > PIECE)
        screen_flush(screen);
}

// Of the last line so far, without its colours.
static size_t column_of(const struct screen *screen)
{
    const char *text = buffer_text(&screen->text), *end = memrchr(text, '\n', screen->text.length);
    size_t column = 0;
    for (const char *at = end ? end + 1 : text; *at; at++) {
        if (*at == '\033')
            at += strcspn(at, "mHJK");
        else
            column++;
    }
    return column;
}

void screen_paragraph(struct screen *screen, enum colour colour, size_t indent, const char *format,
                      ...)
{
    AUTO_FREE char *whole = FORMAT_ARGUMENTS(format);
    const char *text = whole;
    while (screen->width && column_of(screen) + strlen(text) > screen->width) {
        size_t room = screen->width - MIN(column_of(screen), screen->width);
        const char *space = memrchr(text, ' ', room + 1);
        if (!space && !(space = strchr(text, ' ')))
            break;
        screen_print(screen, colour, "%.*s", (int)(space - text), text);
        screen_newline(screen);
        screen_print(screen, PLAIN, "%*s", (int)indent, "");
        text = space + 1;
    }
    screen_print(screen, colour, "%s", text);
    screen_newline(screen);
}

void screen_say(const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    struct screen screen = screen_of_stdout(0);
    screen_paragraph(&screen, PLAIN, 2, "%s", text);
    screen_flush(&screen);
}

void screen_print_whole(struct screen *screen, enum colour colour, const char *text)
{
    AUTO_BUFFER escaped = {0};
    text_escape(&escaped, text, "");
    size_t width = screen->width ? screen->width : escaped.length;
    for (size_t at = 0; at < escaped.length; at += width) {
        screen_print(screen, colour, "%.*s", (int)width, escaped.data + at);
        screen_newline(screen);
    }
}

size_t screen_width_of(const char *text)
{
    AUTO_BUFFER safe = {0};
    text_escape(&safe, text, "");
    return safe.length;
}

// Names differ most at their ends. Escapes make a text longer than its bytes, hence the loop.
char *screen_shorten(const char *text, size_t most)
{
    char *shortened = xstrdup(text);
    size_t length = strlen(text);
    for (size_t kept = MIN(length, most); kept && screen_width_of(shortened) > most;) {
        kept--;
        replace_string(&shortened, xasprintf("%.*s...%s", (int)(kept / 2), text,
                                             text + length - (kept - kept / 2)));
    }
    return shortened;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

int64_t seconds_left(mono_t deadline, mono_t now)
{
    span_t left = MAX(time_add(deadline, -now), 0);
    return left / SECOND + (left % SECOND > 0);
}

struct time_text countdown(mono_t deadline, mono_t now)
{
    struct time_text out = {"now"};
    long long left = seconds_left(deadline, now);
    if (left >= 86400)
        snprintf(out.text, sizeof out.text, "%lldd%02lldh", left / 86400, left / 3600 % 24);
    else if (left >= 3600)
        snprintf(out.text, sizeof out.text, "%lldh%02lldm", left / 3600, left / 60 % 60);
    else if (left >= 60)
        snprintf(out.text, sizeof out.text, "%lldm%02llds", left / 60, left % 60);
    else if (left)
        snprintf(out.text, sizeof out.text, "%llds", left);
    return out;
}
