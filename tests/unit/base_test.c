#include "base/bucket.h"
#include "base/heap.h"
#include "base/text.h"
#include "tests/unit/support.h"

Test(times, durations)
{
    static const struct {
        const char *text;
        span_t span;
    } good[] = {{"0", 0},
                {"90", 90 * SECOND},
                {"1.5", 1500 * MILLISECOND},
                {"90s", 90 * SECOND},
                {"1h30m", 90 * MINUTE},
                {".5m", 30 * SECOND},
                {"1m0.25s", 60250 * MILLISECOND},
                {"250ms", 250 * MILLISECOND},
                {"+3s", 3 * SECOND},
                {"010", 10 * SECOND}};
    static const char *const bad[] = {"",     "s",    ".",   "-1s", "1d",          "5 m",
                                      "1m30", "1:30", "1e3", "5S",  "99999999999h"};
    span_t span;
    for (size_t i = 0; i < COUNT(good); i++)
        cr_expect(span_parse(good[i].text, &span) && span == good[i].span, "%s", good[i].text);
    for (size_t i = 0; i < COUNT(bad); i++)
        cr_expect(!span_parse(bad[i], &span), "%s", bad[i]);
    cr_expect_str_eq(span_format(HOUR + 2500 * MILLISECOND).text, "1h2.5s");
    cr_expect_str_eq(span_format(0).text, "0s");
}

Test(times, rfc3339)
{
    static const char *const same[] = {"2030-01-01T00:00:00.250Z", "2030-01-01t05:30:00.2509+05:30",
                                       "2029-12-31T23:00:00.25-01:00"};
    static const char *const bad[] = {"2030-02-30T00:00:00Z", "2030-01-01T00:00:00", "2030-01-01",
                                      "2030-01-01T24:00:00Z", "2030-01-01T00:00:00Zx"};
    wall_t wall;
    for (size_t i = 0; i < COUNT(same); i++)
        cr_expect(wall_parse(same[i], &wall) && wall.ms == 1893456000250, "%s", same[i]);
    cr_expect_str_eq(wall_format(wall, 6).text, "2030-01-01T00:00:00.250000Z");
    cr_expect_str_eq(wall_format(wall, 0).text, "2030-01-01T00:00:00Z");
    for (size_t i = 0; i < COUNT(bad); i++)
        cr_expect(!wall_parse(bad[i], &wall), "%s", bad[i]);
}

Test(times, arithmetic_saturates)
{
    cr_expect_eq(span_times(18446744074, SECOND), NEVER);
    cr_expect_eq(time_add(NEVER - 1, HOUR), NEVER);
    cr_expect_eq(time_add(NEVER, -HOUR), NEVER);
    cr_expect_eq(mono_from_wall((wall_t){253402300799000}, moment_at(0)), NEVER);
}

Test(times, a_deadline_reads_the_same_whenever_it_is_printed)
{
    for (span_t passed = 0; passed < 9 * MILLISECOND; passed += 123457) {
        struct moment now = {T0 + passed, {1000 + passed / MILLISECOND}, passed % MILLISECOND};
        cr_expect_eq(wall_from_mono(T0 + 4300000, now).ms, 1005);
    }
}

Test(text, escapes_what_could_forge_a_line_or_move_the_cursor)
{
    AUTO_BUFFER out = {0};
    text_escape(&out, "a\n\033[2J\xc2\x9b\xff\"é", "\"");
    cr_expect_str_eq(buffer_text(&out), "a\\n\\u001b[2J\\u009b\\xff\\\"é");
}

Test(text, nearest_name)
{
    cr_expect_str_eq(text_nearest("PerferNoSchedule", effect_names + 1), "PreferNoSchedule");
    cr_expect_str_eq(text_nearest("noexecute", effect_names + 1), "NoExecute");
    cr_expect_null(text_nearest("banana", effect_names + 1));
}

struct number {
    struct heap_item item;
    unsigned value;
};

static bool smaller(const struct heap_item *a, const struct heap_item *b)
{
    return CONTAINER(a, struct number, item)->value < CONTAINER(b, struct number, item)->value;
}

Test(heap, keeps_order_through_removals)
{
    struct number numbers[101] = {0};
    struct heap heap = {smaller};
    for (unsigned i = 0; i < COUNT(numbers); i++) {
        numbers[i].value = i * 37 % 101;
        heap_push(&heap, &numbers[i].item);
    }
    for (size_t i = 0; i < COUNT(numbers); i++) {
        if (numbers[i].value % 2)
            heap_remove(&numbers[i].item);
    }
    for (unsigned expected = 0; expected <= 100; expected += 2) {
        cr_assert_eq(CONTAINER(heap_top(&heap), struct number, item)->value, expected);
        heap_remove(heap_top(&heap));
    }
    cr_expect_null(heap_top(&heap));
    heap_free(&heap);
}

Test(bucket, refills_and_keeps_a_reserve)
{
    struct bucket bucket = {0};
    cr_expect_eq(bucket_ready_at(&bucket, 0.5, T0), T0);
    bucket_configure(&bucket, 10, 21, T0);
    bucket_add(&bucket, -21, T0);
    cr_expect_eq(bucket_ready_at(&bucket, 0, T0) / MILLISECOND, AT(0.1) / MILLISECOND);
    cr_expect_eq(bucket_ready_at(&bucket, 0.5, T0) / MILLISECOND, AT(1.1) / MILLISECOND);
    cr_expect_eq(bucket_level(&bucket, AT(60)), 21);
}
