#include "model/labels.h"

#include "base/intern.h"
#include "base/text.h"

const char *const comparison_names[] = {"Equal", "Exists", "Lt",           "Gt",
                                        "In",    "NotIn",  "DoesNotExist", NULL};

static int by_key(const void *one, const void *other)
{
    return strcmp(((const struct label *)one)->key, ((const struct label *)other)->key);
}

const char *labels_get(const struct labels *labels, const char *key)
{
    const struct label *found = labels->count ? bsearch(&(struct label){key}, labels->items,
                                                        labels->count, sizeof *found, by_key)
                                              : NULL;
    return found ? found->value : NULL;
}

struct labels labels_take(struct label *items, size_t count)
{
    if (count)
        qsort(items, count, sizeof *items, by_key);
    return (struct labels){intern_array(items, count, sizeof *items), count};
}

void labels_free(struct labels *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        intern_release(labels->items[i].key);
        intern_release(labels->items[i].value);
    }
    intern_release((const char *)labels->items);
    *labels = (struct labels){0};
}

struct requirement *selector_add(struct selector *selector, const char *key, enum comparison op)
{
    struct requirement *requirement = APPEND(selector->items, selector->count);
    *requirement = (struct requirement){.key = intern(key), .op = op};
    return requirement;
}

void requirement_add_value(struct requirement *requirement, const char *value)
{
    *APPEND(requirement->values, requirement->count) = intern(value);
}

static bool requirement_holds(const struct requirement *requirement, const char *value)
{
    bool listed = false;
    for (size_t i = 0; i < requirement->count; i++)
        listed |= streq(requirement->values[i], value);
    int64_t have, bound;
    switch (requirement->op) {
    case OP_EQUAL:
    case OP_IN:
        return listed;
    case OP_NOT_IN:
        return !listed;
    case OP_EXISTS:
        return value;
    case OP_DOES_NOT_EXIST:
        return !value;
    case OP_LT:
    case OP_GT:
        return value && requirement->count == 1 && text_to_int(value, &have) &&
               text_to_int(requirement->values[0], &bound) &&
               (requirement->op == OP_LT ? have < bound : have > bound);
    default:
        return false;
    }
}

bool selector_matches(const struct selector *selector, const struct labels *labels,
                      const char *name)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct requirement *each = &selector->items[i];
        if (!requirement_holds(each, each->on_name ? name : labels_get(labels, each->key)))
            return false;
    }
    return true;
}

void selector_free(struct selector *selector)
{
    for (size_t i = 0; i < selector->count; i++) {
        struct requirement *each = &selector->items[i];
        intern_release(each->key);
        for (size_t j = 0; j < each->count; j++)
            intern_release(each->values[j]);
        free(each->values);
    }
    free(selector->items);
    *selector = (struct selector){0};
}
