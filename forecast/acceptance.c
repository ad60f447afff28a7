#include "forecast/acceptance.h"

#include "base/text.h"
#include "forecast/forecast.h"
#include "k8s/fields.h"
#include "model/names.h"

static bool add_for_workload(struct acceptance *acceptance, unsigned dangers, const char *workload,
                             struct error *error)
{
    const char *slash = strchr(workload, '/');
    AUTO_FREE char *namespace = xstrndup(workload, strcspn(workload, "/"));
    if (!slash || !name_is_namespace(namespace) || !slash[1] || strchr(slash + 1, '/'))
        return fail(error,
                    "\"%.300s\" names no workload; write DANGER:NAMESPACE/NAME, as in "
                    "downtime:monitoring/grafana",
                    workload);
    *APPEND(acceptance->items, acceptance->count) =
        (struct workload_acceptance){dangers, xstrdup(namespace), xstrdup(slash + 1)};
    return true;
}

bool acceptance_parse(struct acceptance *acceptance, const char *text, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        unsigned dangers = 0;
        if (!dangers_parse(strsep(&item, ":"), &dangers, error))
            return false;
        if (!item)
            acceptance->for_all |= dangers;
        else if (!add_for_workload(acceptance, dangers, item, error))
            return false;
    }
    return true;
}

void acceptance_free(struct acceptance *acceptance)
{
    for (size_t i = 0; i < acceptance->count; i++) {
        free(acceptance->items[i].namespace);
        free(acceptance->items[i].name);
    }
    free(acceptance->items);
}

static unsigned accepted_by_flags(const struct acceptance *flags, struct workload_key key)
{
    unsigned dangers = flags->for_all;
    for (size_t i = 0; i < flags->count; i++) {
        if (streq(flags->items[i].namespace, key.namespace) &&
            streq(flags->items[i].name, key.name))
            dangers |= flags->items[i].dangers;
    }
    return dangers;
}

// A word that is no danger accepts nothing, and the first such word is noted.
static unsigned read_annotation(const char *text, const struct pod *pod, char **note)
{
    unsigned dangers = 0;
    AUTO_FREE char *copy = text ? xstrdup(text) : NULL;
    for (char *rest = copy, *name; (name = strsep(&rest, ", \t\r\n"));) {
        dangers |= dangers_named(name);
        if (!*name || dangers_named(name) || *note)
            continue;
        AUTO_FREE char *advice = text_suggest(name, danger_names);
        *note = xasprintf("The annotation " ACCEPT_ANNOTATION
                          " of %s/%s has \"%.64s\", which is no danger; %s",
                          pod->namespace, workload_key_of(pod).name, name, advice);
    }
    return dangers;
}

static unsigned accepted_by_annotations(const struct snapshot *snapshot, const struct pod *pod,
                                        char **note)
{
    const json_t *annotations = json_at(snapshot_owner(snapshot, pod), "metadata.annotations");
    unsigned dangers = read_annotation(labels_get(&pod->annotations, ACCEPT_ANNOTATION), pod, note);
    return dangers |
           read_annotation(json_string_value(json_object_get(annotations, ACCEPT_ANNOTATION)), pod,
                           note);
}

void acceptance_apply(struct forecast *forecast, const struct snapshot *snapshot,
                      const struct acceptance *flags)
{
    AUTO_FREE char *note = NULL;
    for (struct impact *impact = forecast->impacts; impact; impact = impact->hh.next)
        impact->annotated = impact->dangers;
    // A workload has accepted a danger only if each pod that has the danger has.
    for (struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        if (row_dangers(row))
            row->accepted =
                row_dangers(row) & accepted_by_annotations(snapshot, row->input.pod, &note);
        row->impact->annotated &= row->accepted | ~row_dangers(row);
        for (size_t i = 0; i < row->landing.displaced_count; i++) {
            const struct pod *victim = row->landing.displaced[i];
            impact_of(&forecast->impacts, victim)->annotated &=
                accepted_by_annotations(snapshot, victim, &note);
        }
    }
    for (struct impact *impact = forecast->impacts; impact; impact = impact->hh.next) {
        impact->accepted = impact->annotated;
        if (flags && impact->dangers)
            impact->accepted |= impact->dangers & accepted_by_flags(flags, impact->key);
    }
    if (note)
        forecast_note(forecast, "%s", note);
}
