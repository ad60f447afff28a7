#include "forecast/dangers.h"

#include "base/text.h"

const char *const danger_names[] = {"lost",     "pending",   "loop",      "blocked", "downtime",
                                    "forced",   "data-loss", "job-fails", "stuck",   "built-in",
                                    "degraded", "stays",     NULL};

const enum danger dangers_worst_first[DANGER_COUNT] = {
    DANGER_DOWNTIME,  DANGER_DEGRADED, DANGER_LOST,    DANGER_STAYS,
    DANGER_JOB_FAILS, DANGER_STUCK,    DANGER_PENDING, DANGER_DATA_LOSS,
    DANGER_FORCED,    DANGER_BUILT_IN, DANGER_BLOCKED, DANGER_LOOP};

unsigned dangers_named(const char *name)
{
    int danger = text_index(name, danger_names);
    return danger >= 0 ? 1U << danger : streq(name, "any") ? ALL_DANGERS : 0;
}

bool dangers_parse(const char *text, unsigned *set, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        name += strspn(name, " ");
        if (!dangers_named(name)) {
            AUTO_FREE char *advice = text_suggest(name, danger_names);
            return fail(error, "there is no danger \"%s\"; %s", name, advice);
        }
        *set |= dangers_named(name);
    }
    return true;
}

json_t *dangers_json(unsigned set)
{
    json_t *names = json_array();
    for (size_t i = 0; i < DANGER_COUNT; i++) {
        if (set & 1U << i)
            json_array_append_new(names, json_string(danger_names[i]));
    }
    return names;
}
