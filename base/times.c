#include "base/times.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

int64_t time_add(int64_t time, span_t span)
{
    int64_t sum;
    if (time == NEVER || span == NEVER)
        return NEVER;
    if (__builtin_add_overflow(time, span, &sum))
        return span > 0 ? NEVER : LONG_AGO;
    return MAX(sum, LONG_AGO);
}

span_t span_times(int64_t count, span_t unit)
{
    span_t product;
    if (__builtin_mul_overflow(count, unit, &product))
        return count > 0 ? NEVER : LONG_AGO;
    return MAX(product, LONG_AGO);
}

double span_seconds(span_t span)
{
    return span == NEVER ? INFINITY : (double)span / (double)SECOND;
}

mono_t mono_from_wall(wall_t wall, struct moment now)
{
    return time_add(now.mono - now.beyond, span_times(wall.ms - now.wall.ms, MILLISECOND));
}

wall_t wall_from_mono(mono_t mono, struct moment now)
{
    span_t ahead = time_add(mono, now.beyond - now.mono);
    return (wall_t){now.wall.ms + ahead / MILLISECOND + (ahead % MILLISECOND > 0)};
}

span_t span_doubled(span_t first, unsigned doublings, span_t most)
{
    return MIN(span_times(INT64_C(1) << MIN(doublings, 32U), first), most);
}

static span_t take_unit(const char **text)
{
    static const struct {
        const char *name;
        span_t span;
    } units[] = {{"ns", 1},           {"us", 1000},  {"µs", 1000},  {"μs", 1000},
                 {"ms", MILLISECOND}, {"s", SECOND}, {"m", MINUTE}, {"h", HOUR}};
    for (size_t i = 0; i < COUNT(units); i++) {
        size_t length = strlen(units[i].name);
        if (strncmp(*text, units[i].name, length) == 0) {
            *text += length;
            return units[i].span;
        }
    }
    return 0;
}

bool span_parse(const char *text, span_t *span)
{
    text += *text == '+';
    const char *first = text;
    span_t total = 0;
    do {
        const char *number = text;
        int64_t whole = 0, fraction = 0, scale = 1;
        for (; isdigit((unsigned char)*text); text++)
            whole = time_add(span_times(whole, 10), *text - '0');
        bool point = *text == '.';
        for (text += point; point && isdigit((unsigned char)*text); text++) {
            if (scale < SECOND) {
                fraction = fraction * 10 + (*text - '0');
                scale *= 10;
            }
        }
        if (text == number + point)
            return false;
        span_t unit = number == first && !*text ? SECOND : take_unit(&text);
        if (!unit)
            return false;
        total = time_add(total, span_times(whole, unit));
        total = time_add(total, llround((double)fraction / (double)scale * (double)unit));
    } while (*text);
    *span = total;
    return total != NEVER;
}

struct time_text span_format(span_t span)
{
    struct time_text out = {"never"};
    if (span == NEVER)
        return out;
    int64_t ms = MAX(span, 0) / MILLISECOND;
    char hours[20] = "", minutes[8] = "", seconds[16] = "";
    if (ms >= 3600000)
        snprintf(hours, sizeof hours, "%dh", (int)(ms / 3600000));
    if (ms / 60000 % 60)
        snprintf(minutes, sizeof minutes, "%dm", (int)(ms / 60000 % 60));
    if (ms > 0 && ms < 1000)
        snprintf(seconds, sizeof seconds, "%dms", (int)ms);
    else if (ms % 60000 || ms == 0)
        snprintf(seconds, sizeof seconds, "%gs", (double)(ms % 60000) / 1000);
    snprintf(out.text, sizeof out.text, "%s%s%s", hours, minutes, seconds);
    return out;
}

// In `shape`, 0 stands for a digit; letters match in either case.
static bool has_shape(const char *text, const char *shape)
{
    for (; *shape; text++, shape++) {
        if (*shape == '0' ? !isdigit((unsigned char)*text)
                          : toupper((unsigned char)*text) != *shape)
            return false;
    }
    return true;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + (text[1] - '0');
}

bool wall_parse(const char *text, wall_t *wall)
{
    if (!has_shape(text, "0000-00-00T00:00:00"))
        return false;
    struct tm given = {.tm_year = two_digits(text) * 100 + two_digits(text + 2) - 1900,
                       .tm_mon = two_digits(text + 5) - 1,
                       .tm_mday = two_digits(text + 8),
                       .tm_hour = two_digits(text + 11),
                       .tm_min = two_digits(text + 14),
                       .tm_sec = two_digits(text + 17)};
    struct tm normal = given;
    int64_t ms = (int64_t)timegm(&normal) * 1000;
    if (normal.tm_mon != given.tm_mon || normal.tm_mday != given.tm_mday ||
        normal.tm_hour != given.tm_hour || normal.tm_min != given.tm_min)
        return false;
    text += 19;
    if (has_shape(text, ".0")) {
        text++;
        for (int scale = 100; isdigit((unsigned char)*text); text++, scale /= 10)
            ms += (*text - '0') * scale;
    }
    if ((has_shape(text, "+00:00") || has_shape(text, "-00:00")) && !text[6])
        ms += (*text == '+' ? -60000 : 60000) * (two_digits(text + 1) * 60 + two_digits(text + 4));
    else if (!has_shape(text, "Z") || text[1])
        return false;
    wall->ms = ms;
    return true;
}

struct time_text wall_format(wall_t wall, int fraction_digits)
{
    struct time_text out = {""};
    int ms = (int)((wall.ms % 1000 + 1000) % 1000);
    time_t seconds = (time_t)((wall.ms - ms) / 1000);
    struct tm parts;
    size_t used = strftime(out.text, 32, "%4Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    char fraction[16];
    snprintf(fraction, sizeof fraction, ".%03d000", ms);
    snprintf(out.text + used, sizeof out.text - used, "%.*sZ",
             fraction_digits ? MIN(fraction_digits, 6) + 1 : 0, fraction);
    return out;
}

mono_t past_time(wall_t time, struct moment now)
{
    return time.ms ? MIN(mono_from_wall(time, now), now.mono) : LONG_AGO;
}

mono_t past_api_time(wall_t time, struct moment now)
{
    return time.ms ? MIN(time_add(mono_from_wall(time, now), SECOND), now.mono) : now.mono;
}

struct moment moment_from(mono_t mono, struct moment known)
{
    span_t since = mono - known.mono + known.beyond;
    return (struct moment){mono, {known.wall.ms + since / MILLISECOND}, since % MILLISECOND};
}
