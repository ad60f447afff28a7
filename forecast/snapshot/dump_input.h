// The text of one file of a dump, in pieces: as UTF-8, and with the logs that `kubectl cluster-info
// dump` puts between its lists cut down to their line ends, so that line numbers hold.
#pragma once

#include "k8s/skim.h"

#include <iconv.h>
#include <stdio.h>

struct dump_input {
    FILE *file;
    bool utf16, ended;
    bool whole; // the window holds all of it
    iconv_t converter;
    struct buffer undecoded, window;
    size_t used;        // of the window
    char *skip_until;   // the end of the log that is being skipped; else NULL
    struct error error; // empty unless the file failed
};

// Afterwards, the window holds the beginning of the text.
void dump_input_open(struct dump_input *input, FILE *file);

// The piece lasts until the next call. False at the end, and on failure.
bool dump_input_next(struct dump_input *input, struct slice *piece);
void dump_input_close(struct dump_input *input); // leaves the file open
