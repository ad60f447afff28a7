// The screen.
#pragma once

#include "base/buffer.h"
#include "base/times.h"

#include <stdio.h>

enum colour { PLAIN, BOLD, DIM, RED, YELLOW, GREEN };

struct screen {
    struct buffer text;
    FILE *sink; // if set, a long text goes there in pieces
    bool terminal, coloured;
    bool wide;    // every row and column, however long
    size_t width; // 0 is no limit
    mono_t now;   // later than the forecast's while --watch counts down
};

struct screen screen_of_stdout(mono_t now);
void screen_flush(struct screen *screen); // to the sink; frees the text

// Whatever the cluster's users put in a name stays text.
void screen_print(struct screen *screen, enum colour colour, const char *format, ...) PRINTF(3, 4);
void screen_newline(struct screen *screen);

// Goes on from the last line, breaks between words, indents what follows, and ends the line.
void screen_paragraph(struct screen *screen, enum colour colour, size_t indent, const char *format,
                      ...) PRINTF(4, 5);

void screen_say(const char *format, ...) PRINTF(1, 2); // one paragraph, on standard output

// Breaks it anywhere, so that no part of a name is lost. It ends the line.
void screen_print_whole(struct screen *screen, enum colour colour, const char *text);

size_t screen_width_of(const char *text);            // as it would be printed
char *screen_shorten(const char *text, size_t most); // with "..." in the middle; the caller frees

const char *plural(size_t count);                        // "s", unless it is 1
struct time_text countdown(mono_t deadline, mono_t now); // "now", "45s", "4m05s"
int64_t seconds_left(mono_t deadline, mono_t now);
