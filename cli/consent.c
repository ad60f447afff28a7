#include "cli/consent.h"

#include "base/text.h"
#include "cli/phrases.h"
#include "cli/question.h"
#include "model/names.h"

#include <unistd.h>

// An error's text has room for this much of a flag.
enum { FLAG_LIMIT = 700 };

// A drain that is run again may find a pod that it has moved still starting, however slowly. Unless
// the operator lowers the floor, that is no danger: the drain goes on waiting, as it did before.
static unsigned refused_dangers(const struct impact *impact)
{
    return impact->dangers & ~impact->accepted & ~(impact->awaits_moved_pod ? FLOOR_DANGERS : 0);
}

static void add_item(struct buffer *flag, const char *danger, const struct workload_key *key)
{
    buffer_printf(flag, "%s%s", flag->length ? "," : "", danger);
    if (key)
        buffer_printf(flag, ":%s/%s", key->namespace, key->name);
}

// The value of a --accept that would pass alone, and accepts no more than it has to.
static char *passing_flag(const struct forecast *plan, unsigned for_all)
{
    AUTO_BUFFER flag = {0};
    for (size_t i = 0; i < DANGER_COUNT; i++) {
        const char *name = danger_names[dangers_worst_first[i]];
        unsigned bit = 1U << dangers_worst_first[i];
        if (for_all & bit & forecast_dangers(plan))
            add_item(&flag, name, NULL);
        for (const struct impact *each = plan->impacts; each; each = each->hh.next) {
            unsigned needed = (refused_dangers(each) | each->accepted) & ~each->annotated;
            // An owner reference may have any name, and the flag is pasted into a shell.
            if (needed & bit & ~for_all)
                add_item(&flag, name, name_is_subdomain(each->key.name) ? &each->key : NULL);
        }
    }
    return xstrdup(buffer_text(&flag));
}

static bool refuse(const struct targets *targets, const struct forecast *plan, const char *names,
                   struct error *error)
{
    AUTO_FREE char *flag = passing_flag(plan, targets->options->accept.for_all);
    json_object_set_new(targets->summary, "accept", json_string(flag));
    bool fits = strlen(flag) <= FLAG_LIMIT;
    if (!fits)
        text_complain("--accept %s", flag);
    return fail(error, "the plan has dangers (%s), so %s; %s%s or --yes goes on", names,
                targets->options->dry_run ? "a drain would not begin" : "nothing was changed",
                fits ? "--accept " : "the --accept above", fits ? flag : "");
}

static void summarize(json_t *summary, const struct forecast *plan)
{
    unsigned shown = forecast_dangers(plan);
    json_t *accepted = json_array();
    for (size_t i = 0; i < DANGER_COUNT; i++) {
        const char *name = danger_names[dangers_worst_first[i]];
        unsigned bit = 1U << dangers_worst_first[i];
        if (shown & bit)
            json_array_append_new(json_at(summary, "dangers"), json_string(name));
        for (const struct impact *each = plan->impacts; each; each = each->hh.next) {
            if (each->accepted & bit)
                json_array_append_new(
                    accepted, json_sprintf("%s:%s/%s", name, each->key.namespace, each->key.name));
        }
    }
    json_object_set_new(summary, "accepted", accepted);
}

bool get_consent(const struct targets *targets, struct forecast *plan, struct error *error)
{
    const struct options *options = targets->options;
    unsigned refused = 0;
    for (struct impact *each = plan->impacts; each; each = each->hh.next) {
        each->accepted |= options->yes ? each->dangers : 0;
        refused |= refused_dangers(each);
        if (each->dangers & ~each->accepted & ~refused_dangers(each))
            screen_say("%s/%s is being drained already, and goes on waiting for %s. Its other pods "
                       "stay up meanwhile, unless you accept its dangers.",
                       each->key.namespace, each->key.name, each->lowest_stalled->name);
    }
    AUTO_FREE char *names = describe_dangers(refused);
    AUTO_FREE char *question = xasprintf("The plan has dangers: %s. Drain anyway?", names);
    // The question goes to standard error. A script that names its dangers is not asked.
    bool asks = !options->accept.for_all && !options->accept.count && !options->dry_run &&
                isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
    bool agreed = !refused || (asks && user_agrees(question));
    for (struct impact *each = plan->impacts; agreed && each; each = each->hh.next)
        each->accepted |= refused_dangers(each);
    summarize(targets->summary, plan);
    if (agreed)
        return true;
    error->status = STATUS_DANGER;
    return asks ? fail(error, "nothing was changed") : refuse(targets, plan, names, error);
}
