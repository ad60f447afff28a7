// What a web page or a chat leaves in text that is pasted from it.
#pragma once

#include "base/mem.h"

// These give the cause and the fix, or NULL.

// A Markdown fence, or a space that YAML and JSON take for a letter where they need a real one.
const char *pasted_trace(const char *text, size_t length, unsigned *line);

// The same for an unquoted YAML scalar. A space within a word is taken to be meant.
const char *pasted_trace_in_scalar(const char *text);
