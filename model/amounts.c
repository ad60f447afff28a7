#include "model/amounts.h"

#include "base/intern.h"
#include "base/text.h"

#include <math.h>

// Kubernetes caps a quantity at this many units.
#define QUANTITY_LIMIT 0x1p63L
enum { EXPONENT_LIMIT = 1000, DIGIT_LIMIT = 100, INDEXED_FROM = 16 };

static bool apply_suffix(const char *suffix, long double *digits, int64_t *exponent)
{
    static const char *const decimal[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E", NULL};
    static const char *const binary[] = {"Ki", "Mi", "Gi", "Ti", "Pi", "Ei", NULL};
    int64_t power = text_index(suffix, decimal);
    if (power >= 0) {
        *exponent += 3 * power - 9;
    } else if ((power = text_index(suffix, binary)) >= 0) {
        *digits = ldexpl(*digits, 10 * (int)power + 10);
    } else if ((*suffix == 'e' || *suffix == 'E') &&
               text_to_int(suffix + 1 + (suffix[1] == '+'), &power)) {
        *exponent += MAX(MIN(power, EXPONENT_LIMIT), -EXPONENT_LIMIT);
    } else {
        return false;
    }
    return true;
}

// The digits are read as a whole number and scaled once, so that "0.1" cpu is not rounded up to
// 101.
bool quantity_parse(const char *text, const char *resource, double *value)
{
    long double digits = 0;
    int64_t exponent = streq(resource, "cpu") ? 3 : 0, count = 0;
    bool fraction = false;
    for (text += *text == '+'; (*text >= '0' && *text <= '9') || (*text == '.' && !fraction);
         text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        if (++count > DIGIT_LIMIT)
            return false;
        digits = digits * 10 + (*text - '0');
        exponent -= fraction;
    }
    if (!count || !apply_suffix(text, &digits, &exponent))
        return false;
    long double scale = 1;
    for (int64_t i = llabs(exponent); i > 0; i--)
        scale *= 10;
    *value = (double)MIN(ceill(exponent < 0 ? digits / scale : digits * scale), QUANTITY_LIMIT);
    return true;
}

static struct amount *find(const struct amounts *amounts, const char *resource)
{
    if (amounts->count >= INDEXED_FROM) {
        const size_t *place = table_get(&amounts->places, resource, strlen(resource));
        return place ? &amounts->items[*place] : NULL;
    }
    for (size_t i = 0; i < amounts->count; i++) {
        if (streq(amounts->items[i].resource, resource))
            return &amounts->items[i];
    }
    return NULL;
}

double amounts_get(const struct amounts *amounts, const char *resource)
{
    const struct amount *amount = find(amounts, resource);
    return amount ? amount->value : 0;
}

bool amounts_have(const struct amounts *amounts, const char *resource)
{
    return find(amounts, resource);
}

static void index_new(struct amounts *amounts)
{
    for (size_t i = amounts->count == INDEXED_FROM ? 0 : amounts->count - 1;
         amounts->count >= INDEXED_FROM && i < amounts->count; i++) {
        const char *resource = amounts->items[i].resource;
        size_t *place = *table_slot(&amounts->places, resource, strlen(resource)) =
            xcalloc(1, sizeof *place);
        *place = i;
    }
}

double *amounts_slot(struct amounts *amounts, const char *resource)
{
    struct amount *amount = find(amounts, resource);
    if (!amount) {
        amount = APPEND(amounts->items, amounts->count);
        amount->resource = intern(resource);
        index_new(amounts);
    }
    return &amount->value;
}

void amounts_add(struct amounts *sum, const struct amounts *more)
{
    for (size_t i = 0; i < more->count; i++)
        *amounts_slot(sum, more->items[i].resource) += more->items[i].value;
}

void amounts_add_shared(struct amounts *sum, const struct amounts *more)
{
    for (size_t i = 0; i < sum->count; i++)
        sum->items[i].value += amounts_get(more, sum->items[i].resource);
}

void amounts_raise(struct amounts *most, const struct amounts *other)
{
    for (size_t i = 0; i < other->count; i++) {
        double *value = amounts_slot(most, other->items[i].resource);
        *value = MAX(*value, other->items[i].value);
    }
}

void amounts_free(struct amounts *amounts)
{
    for (size_t i = 0; i < amounts->count; i++)
        intern_release(amounts->items[i].resource);
    free(amounts->items);
    table_free(&amounts->places, free);
    *amounts = (struct amounts){0};
}
