// Whatever time or duration is read can be written and read back.
#include "base/times.h"
#include "tests/fuzz/fuzz.h"

static void check(const struct buffer *input)
{
    AUTO_FREE char *text = xstrdup(input->data);
    span_t span, span_again;
    if (span_parse(text, &span)) {
        REQUIRE(span >= 0 && span_parse(span_format(span).text, &span_again));
        REQUIRE(span_again == span - span % MILLISECOND);
    }
    wall_t wall, wall_again;
    if (wall_parse(text, &wall) && text[0] > '0' &&
        text[0] < '9') { // a zone can't push it past year 9999
        REQUIRE(wall_parse(wall_format(wall, 3).text, &wall_again));
        REQUIRE(wall_again.ms == wall.ms);
    }
}
