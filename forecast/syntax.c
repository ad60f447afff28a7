#include "forecast/syntax.h"

#include "base/intern.h"
#include "base/text.h"
#include "model/names.h"

bool taint_edit_parse(const char *text, struct taint_edit *edit, struct error *error)
{
    size_t length = strlen(text);
    *edit = (struct taint_edit){.text = text, .remove = length && text[length - 1] == '-'};
    AUTO_FREE char *key = xstrndup(text, length - edit->remove);
    char *effect = key, *value = key;
    strsep(&effect, ":");
    strsep(&value, "=");
    edit->taint = (struct taint){intern(key), intern(value)};
    if (!name_is_label_key(key) || (value && !name_is_label_value(value)))
        return fail(error,
                    "--taint %.300s has an invalid key or value; write key=value:Effect, as in "
                    "maintenance=true:NoExecute",
                    text);
    if (!effect)
        return edit->remove || fail(error,
                                    "--taint %s has no effect; add :NoExecute, :NoSchedule or "
                                    ":PreferNoSchedule",
                                    text);
    int index = text_index(effect, effect_names + 1);
    if (index < 0) {
        AUTO_FREE char *advice = text_suggest(effect, effect_names + 1);
        return fail(error, "--taint has the unknown effect \"%.64s\"; %s", effect, advice);
    }
    edit->taint.effect = (enum effect)(index + 1);
    return true;
}

bool taint_edit_apply(const struct taint_edit *edit, struct node *node)
{
    const struct taint *given = &edit->taint;
    if (!edit->remove && node_find_taint(node, given))
        return true;
    size_t kept = 0, before = node->taint_count;
    for (size_t i = 0; i < before; i++) {
        struct taint *each = &node->taints[i];
        if (streq(each->key, given->key) &&
            (given->effect == EFFECT_ANY || each->effect == given->effect))
            taint_free(each);
        else
            node->taints[kept++] = *each;
    }
    node->taint_count = (uint32_t)kept;
    if (!edit->remove)
        *APPEND(node->taints, node->taint_count) = taint_copy(given);
    return !edit->remove || kept < before;
}

// Passes over `token`, and the spaces around it, if it comes next.
static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " ");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    *at += strspn(*at, " ");
    return true;
}

static char *take_word(const char **at)
{
    const char *start = *at;
    *at += strcspn(start, " ,()=!<>");
    return xstrndup(start, (size_t)(*at - start));
}

static bool take_requirement(const char **at, struct selector *selector)
{
    static const struct {
        const char *token;
        enum comparison op;
        bool list;
    } operators[] = {{"==", OP_IN}, {"=", OP_IN},        {"!=", OP_NOT_IN},         {">", OP_GT},
                     {"<", OP_LT},  {"in", OP_IN, true}, {"notin", OP_NOT_IN, true}};
    bool negated = take(at, "!");
    AUTO_FREE char *key = take_word(at);
    size_t i = 0;
    while (!negated && i < COUNT(operators) && !take(at, operators[i].token))
        i++;
    if (negated || i == COUNT(operators)) {
        selector_add(selector, key, negated ? OP_DOES_NOT_EXIST : OP_EXISTS);
        return name_is_label_key(key);
    }
    struct requirement *requirement = selector_add(selector, key, operators[i].op);
    bool ok = name_is_label_key(key) && (!operators[i].list || take(at, "("));
    do {
        AUTO_FREE char *value = take_word(at);
        ok &= name_is_label_value(value);
        requirement_add_value(requirement, value);
    } while (operators[i].list && take(at, ","));
    return ok && (!operators[i].list || take(at, ")"));
}

bool selector_parse(const char *text, struct selector *selector, struct error *error)
{
    const char *at = text;
    bool ok = true;
    *selector = (struct selector){0};
    for (bool more = *at; ok && more; more = take(&at, ","))
        ok = take_requirement(&at, selector);
    return (ok && !*at) || fail(error,
                                "-l %.300s is not a label selector; write it like pool=spot, "
                                "pool!=spot, 'pool in (a,b)', pool or '!pool'",
                                text);
}
