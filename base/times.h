// Time types and their spellings. Deadlines live on the monotonic clock, so that a step of the wall
// clock can't move them; wall time has its own type so that the two can't be mixed by accident.
#pragma once

#include "base/mem.h"

typedef int64_t span_t; // nanoseconds
typedef int64_t mono_t; // nanoseconds on the monotonic clock; may be negative
typedef struct {
    int64_t ms; // since 1970; 0 is "not set"
} wall_t;

// Both clocks, read together.
struct moment {
    mono_t mono;
    wall_t wall;
    span_t beyond; // how far into its millisecond the wall clock is
};

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define NEVER INT64_MAX
#define LONG_AGO (INT64_MIN / 2)

// Arithmetic saturates, and NEVER absorbs.
int64_t time_add(int64_t time, span_t span);
span_t span_times(int64_t count, span_t unit);
double span_seconds(span_t span); // NEVER is infinity
mono_t mono_from_wall(wall_t wall, struct moment now);
wall_t wall_from_mono(mono_t mono,
                      struct moment now); // rounds up, so a stored start is never early
struct moment moment_from(mono_t mono, struct moment known); // both clocks, if neither has stepped

// A clock that was ahead may have written it, so it is now at the latest. LONG_AGO, if it is unset.
mono_t past_time(wall_t time, struct moment now);

// The API's times are cut to whole seconds, so a second more is never early. Now, if it is unset.
mono_t past_api_time(wall_t time, struct moment now);

// `first`, doubled `doublings` times, up to `most`.
span_t span_doubled(span_t first, unsigned doublings, span_t most);

struct time_text {
    char text[48];
};

// Go's syntax ("1h30m", "1.5s") or a bare number of seconds. Negative spans are refused.
bool span_parse(const char *text, span_t *span);
struct time_text span_format(span_t span);                      // "1h30m", "250ms", "never"
bool wall_parse(const char *text, wall_t *wall);                // RFC 3339
struct time_text wall_format(wall_t wall, int fraction_digits); // 0, 3 or 6
