#include "forecast/snapshot/dump.h"

#include "base/pasted.h"
#include "forecast/snapshot/dump_formats.h"
#include "forecast/snapshot/dump_paths.h"

#include <ctype.h>
#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

enum { EXAMPLES = 3 };

struct reading {
    struct dump dump;
    struct lines *notes;
    size_t skipped; // damaged files of a folder
    bool has_bundle, has_insights;
    struct error *error;
};

static bool fail_in(struct error *error, const char *name, struct error cause)
{
    return fail(error, "%s:%s%s", name, isdigit((unsigned char)*cause.text) ? "" : " ", cause.text);
}

// Only the last part of a large file is still at hand, and its lines have no numbers.
static void name_pasted_trace(struct error *error, const struct dump_input *input)
{
    unsigned line;
    const struct buffer *text = &input->window;
    struct error first = *error;
    bool may_be_cause = strstr(first.text, "not valid") || strstr(first.text, " has no ");
    const char *trace = may_be_cause ? pasted_trace(buffer_text(text), text->length, &line) : NULL;
    if (trace && input->whole)
        fail(error, "%u: %s", line, trace);
    else if (trace)
        fail(error, "%.700s. Of a line nearby: %s", first.text, trace);
}

static bool read_stream(struct dump_file *file, const char *name, FILE *stream)
{
    struct dump_input input;
    dump_input_open(&input, stream);
    bool ok = (dump_is_json(&input) ? dump_read_json : dump_read_yaml)(file, &input);
    name_pasted_trace(ok ? &file->stray : file->error, &input);
    dump_input_close(&input);
    if (*input.error.text)
        return fail_in(file->error, name, input.error);
    return ok || fail_in(file->error, name, *file->error);
}

static bool read_file(struct dump_file *file, const char *path)
{
    if (streq(path, "-"))
        return read_stream(file, path, stdin);
    file->kind_by_path = dump_path_kind(path);
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail(file->error, "can't read %s: %s; check the path and its permissions", path,
                    strerror(errno));
    bool ok = read_stream(file, path, stream);
    fclose(stream);
    return ok;
}

// A file that the user names must be a dump.
static bool check_named_file(const struct dump_file *file, const char *name)
{
    if (*file->stray.text)
        return fail_in(file->error, name, file->stray);
    return file->holds_anything ||
           fail(file->error, "%s is empty; make it with " DUMP_COMMAND, name);
}

// A bundle holds much else, so only damage to its nodes, pods or budgets ends the reading.
static bool read_found_file(struct reading *reading, const FTSENT *entry)
{
    const char *path = entry->fts_path;
    int failed = dump_path_failed_kind(entry->fts_name);
    if (failed != NO_KIND && entry->fts_statp->st_size > (off_t)sizeof "null")
        lines_add(reading->notes, "The bundle may lack some %s: see %s.", kinds[failed].resource,
                  path);
    struct error error;
    struct dump_file file = {&reading->dump, NO_KIND, .error = &error};
    bool ok = read_file(&file, path);
    reading->has_insights = reading->has_insights || dump_path_is_in_insights(path);
    bool essential =
        file.holds_essential || (dump_kind_is_essential(file.kind_by_path) && !file.holds_other);
    if (essential && !ok)
        return fail(reading->error, "%s", error.text);
    if (essential && *file.stray.text)
        return fail_in(reading->error, path, file.stray);
    if (essential && !file.holds_anything)
        lines_add(reading->notes, "%s is empty, so the dump may lack some %s.", path,
                  kinds[file.kind_by_path].resource);
    if (ok && file.holds_kindless)
        ok = fail_in(&error, path, file.stray);
    if (!ok && reading->skipped++ < EXAMPLES)
        lines_add(reading->notes, "A file is skipped, wholly or in part: %s.", error.text);
    return true;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool read_folder(struct reading *reading, const char *path)
{
    AUTO_FREE char *root = xstrdup(path);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        return fail(reading->error, "can't read %s: %s", path, strerror(errno));
    reading->has_bundle = true;
    bool ok = true;
    for (const FTSENT *entry; ok && (entry = fts_read(walk));) {
        int type = entry->fts_info;
        if (type == FTS_DNR || type == FTS_ERR || (type == FTS_NS && entry->fts_errno == EACCES))
            ok = fail(reading->error, "can't read %s: %s; check its permissions", entry->fts_path,
                      strerror(entry->fts_errno));
        else if ((type == FTS_F || type == FTS_SLNONE) && dump_path_is_read(entry->fts_name))
            ok = read_found_file(reading, entry);
    }
    fts_close(walk);
    return ok;
}

static bool read_path(struct reading *reading, const char *path)
{
    struct stat status;
    if (!streq(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_folder(reading, path);
    struct dump_file file = {&reading->dump, NO_KIND, .error = reading->error};
    bool ok = read_file(&file, path) && check_named_file(&file, path);
    reading->has_bundle |= file.holds_pod_list;
    return ok;
}

// "a, b, c and 2 more", from the keys of a set. The caller frees.
static char *list_some(json_t *names)
{
    struct buffer out = {0};
    size_t count = 0;
    for (void *at = json_object_iter(names); at && count < EXAMPLES;
         at = json_object_iter_next(names, at))
        buffer_printf(&out, "%s%.253s", count++ ? ", " : "", json_object_iter_key(at));
    if (json_object_size(names) > count)
        buffer_printf(&out, " and %zu more", json_object_size(names) - count);
    return buffer_take(&out);
}

static void note_gaps(const struct reading *reading)
{
    const struct snapshot *snapshot = reading->dump.snapshot;
    AUTO_JSON absent = json_object();
    AUTO_JSON namespaces = json_object();
    size_t homeless = 0;
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        json_object_set_new_nocheck(namespaces, pod->namespace, json_null());
        if (*pod->node && !snapshot_find_node(snapshot, pod->node)) {
            json_object_set_new_nocheck(absent, pod->node, json_null());
            homeless++;
        }
    }
    AUTO_FREE char *node_names = list_some(absent), *namespace_names = list_some(namespaces);
    if (reading->skipped > EXAMPLES)
        lines_add(reading->notes, "%zu files are skipped in all.", reading->skipped);
    if (reading->has_insights)
        lines_add(reading->notes,
                  "An OpenShift Insights archive holds only some pods, mostly unhealthy "
                  "ones, so this plan misses the others and the room that they take.");
    if (!snapshot->pod_count) {
        lines_add(reading->notes, "The dump has no pods; make it with " DUMP_COMMAND ".");
        return;
    }
    if (homeless)
        lines_add(reading->notes, "%zu pod%s left out, as the dump lacks %s node%s: %s.", homeless,
                  homeless == 1 ? " is" : "s are", homeless == 1 ? "its" : "their",
                  json_object_size(absent) == 1 ? "" : "s", node_names);
    if (reading->has_bundle && !reading->has_insights)
        lines_add(reading->notes, "A bundle may leave namespaces out. This one has pods in %s.",
                  namespace_names);
    if (!snapshot->has[KIND_BUDGET])
        lines_add(reading->notes,
                  "The dump has no PodDisruptionBudgets, so none delays a pod here.");
}

// An API server accepts no such taint, so the file has been edited.
static void note_odd_taints(const struct reading *reading)
{
    const struct snapshot *snapshot = reading->dump.snapshot;
    AUTO_JSON odd = json_object();
    for (size_t i = 0; i < snapshot->node_count; i++) {
        const struct node *node = snapshot->nodes[i];
        for (size_t j = 0; j < node->taint_count; j++) {
            if (node->taints[j].effect == EFFECT_UNKNOWN || node->taints[j].effect == EFFECT_ANY)
                json_object_set_new_nocheck(odd, node->name, json_null());
        }
    }
    AUTO_FREE char *names = list_some(odd);
    if (*names)
        lines_add(reading->notes,
                  "A taint on %s is ignored: its effect must be NoExecute, NoSchedule or "
                  "PreferNoSchedule.",
                  names);
}

bool dump_read(struct snapshot *snapshot, const char *const *paths, size_t count,
               struct lines *notes, struct error *error)
{
    struct reading reading = {{snapshot}, notes, .error = error};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_path(&reading, paths[i]);
    table_free(&reading.dump.known, free);
    if (!ok)
        return false;
    snapshot_sort_nodes(snapshot);
    if (!snapshot->node_count)
        return fail(error,
                    "%s has no nodes; add them with another -f, or make it with " DUMP_COMMAND,
                    count == 1 ? paths[0] : "the dump");
    note_gaps(&reading);
    note_odd_taints(&reading);
    return true;
}
