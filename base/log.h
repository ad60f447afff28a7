// The log: text or JSON lines on standard error. Writing never blocks the loop.
#pragma once

#include "base/mem.h"

enum log_level { LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARN, LEVEL_ERROR };

void log_configure(enum log_level lowest, bool json);
bool log_wants(enum log_level level);
bool log_is_json(void);
uint64_t log_dropped(void);
void log_close(void); // gives a slow reader one more second

// `fields` holds keys and values in turn, and ends with a NULL key. A NULL value is left out.
void log_write(enum log_level level, const char *message, const char *const *fields);

#define LOG(level, message, ...) log_write(level, message, (const char *const[]){__VA_ARGS__, NULL})
