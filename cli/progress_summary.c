#include "cli/progress_summary.h"

#include "base/text.h"
#include "cli/progress_phrases.h"
#include "drain/round.h"

enum { INDENT = 4 };

static const char *why_it_stays(const struct row *row)
{
    const struct taint_decision *cause = &row->decision.cause;
    if (cause->reason == REASON_RULE_SKIPS && streq(cause->effective.rule, DRAIN_TAINT_KEY))
        return "a drain leaves DaemonSet pods";
    return reason_texts[cause->reason];
}

// A workload's pods that stay for one reason share a line.
static void print_staying(struct screen *screen, const struct progress *progress)
{
    AUTO_JSON groups = json_object();
    for (size_t i = 0; i < progress->forecast.count; i++) {
        const struct row *row = &progress->forecast.rows[i];
        const struct pod *pod = row->input.pod;
        if (!round_pod_stays(progress, pod) || row->decision.cause.reason == REASON_NO_TAINT)
            continue;
        AUTO_FREE char *key = xasprintf("%s/%s/%s/%d", pod->namespace, pod->owner_kind,
                                        workload_key_of(pod).name, row->decision.cause.reason);
        if (!json_object_get(groups, key))
            json_object_set_new_nocheck(groups, key, json_array());
        json_array_append_new(json_object_get(groups, key), json_integer((json_int_t)i));
    }
    if (json_object_size(groups))
        screen_paragraph(screen, BOLD, INDENT, "These pods stay:");
    const char *key;
    json_t *group;
    json_object_foreach(groups, key, group) {
        const struct row *row =
            &progress->forecast.rows[json_integer_value(json_array_get(group, 0))];
        size_t others = json_array_size(group) - 1;
        AUTO_FREE char *more = others ? xasprintf(" and %zu more like it", others) : xstrdup("");
        screen_paragraph(screen, PLAIN, INDENT, "  %s/%s%s: %s", row->input.pod->namespace,
                         row->input.pod->name, more, why_it_stays(row));
    }
}

// A line for each workload that the summary names.
struct remarks {
    struct lines unreplaced, excused, failed, down;
};

static void add_remarks(struct remarks *remarks, const struct drained_workload *workload, bool done,
                        mono_t now)
{
    AUTO_FREE char *name = name_workload(workload), *state = describe_replacements(workload);
    const char *failure = workload->job_failure;
    bool missing =
        workload->key.workload == WORKLOAD_OTHER && workload_ready(workload) < workload->wanted;
    if (done && excuse_word(workload))
        lines_add(&remarks->excused, "%s, %s: %s", name,
                  workload->accepted_pending ? "accepted as pending" : "which was not Ready before",
                  state);
    else if (done && !failure && (missing || !workload_is_replaced(workload) || !workload->wanted))
        lines_add(&remarks->unreplaced, "%s: %s", name, state);
    if (failure)
        lines_add(&remarks->failed, "%s%s%.300s", name, *failure ? ": " : "", failure);
    span_t downtime = workload_downtime(workload, now);
    if (downtime)
        lines_add(&remarks->down, "%s: %s%s%s", name, describe_span(downtime).text,
                  workload->down_since != NEVER ? " so far" : "",
                  workload->down_at_first ? ", and it was down when this command began" : "");
}

// Frees the lines, and returns how many there were.
static size_t print_list(struct screen *screen, enum colour colour, const char *heading,
                         struct lines lines)
{
    if (lines.count)
        screen_paragraph(screen, colour, INDENT, "%s", heading);
    for (size_t i = 0; i < lines.count; i++)
        screen_paragraph(screen, PLAIN, INDENT, "  %s", lines.items[i]);
    size_t count = lines.count;
    lines_free(&lines);
    return count;
}

void print_summary(const struct progress *progress, bool done, span_t took)
{
    struct screen screen = screen_of_stdout(progress->forecast.now.mono);
    screen_newline(&screen);
    if (!progress->returning)
        print_staying(&screen, progress);
    struct remarks remarks = {0};
    for (const struct drained_workload *each = progress->workloads; each; each = each->hh.next)
        add_remarks(&remarks, each, done, screen.now);
    size_t unreplaced = print_list(&screen, YELLOW, "Not replaced:", remarks.unreplaced);
    size_t excused = print_list(&screen, YELLOW, "Not waited for:", remarks.excused);
    size_t failed = print_list(&screen, RED, "These Jobs have failed:", remarks.failed);
    size_t down = print_list(&screen, RED, "Downtime, with no Ready pod:", remarks.down);
    size_t all = HASH_COUNT(progress->workloads), lacking = unreplaced + excused + failed, gone = 0;
    for (size_t i = 0; i < progress->node_count; i++)
        gone += progress->nodes[i].gone;
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "Done in %s: ", describe_span(took).text);
    if (progress->returning)
        buffer_printf(&text, "%zu node%s back", progress->node_count, plural(progress->node_count));
    else
        buffer_printf(&text, "%zu pod%s gone", gone, plural(gone));
    if (all > lacking)
        buffer_printf(&text, ", %zu workload%s Ready again", all - lacking, plural(all - lacking));
    if (failed)
        buffer_printf(&text, ", %zu Job%s failed", failed, plural(failed));
    if (down)
        buffer_printf(&text, ". %zu had downtime.", down);
    else
        buffer_puts(&text, progress->joined_late || progress->has_gap
                               ? ". No downtime while this command watched."
                               : ". No downtime.");
    if (done)
        screen_paragraph(&screen, down || failed ? YELLOW : GREEN, INDENT, "%s", text.data);
    screen_flush(&screen);
}

void complain_of_what_is_left(const struct progress *progress)
{
    const struct forecast *forecast = &progress->forecast;
    for (const struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        const struct pod *pod = row->input.pod;
        if (progress->returning && pod_awaits_give_back(pod))
            text_complain("  %s/%s on %s stays detached until its Deployment can spare a pod",
                          pod->namespace, pod->name, pod->node);
        if (!round_pod_leaves(progress, pod))
            continue;
        AUTO_FREE char *state = describe_state(row, forecast->now.mono);
        text_complain("  %s/%s on %s %s", pod->namespace, pod->name, pod->node, state);
    }
    for (size_t i = 0; i < progress->node_count; i++) {
        AUTO_FREE char *volumes = describe_attached_volumes(&progress->nodes[i]);
        if (progress->returning ? node_is_marked_failed(progress->objects[i]) : volumes != NULL)
            text_complain("  %s: %s", progress->nodes[i].name,
                          !progress->returning            ? volumes
                          : progress->objects[i]->unready ? "it is not Ready"
                          : node_is_out_of_service(progress->objects[i])
                              ? "it is Ready, but still has the taint out-of-service"
                              : "it is Ready, but still has the taint of its failure");
    }
    for (const struct drained_workload *each = progress->workloads; each; each = each->hh.next) {
        AUTO_FREE char *name = name_workload(each), *why = describe_replacements(each);
        if (each->stage != WORKLOAD_DONE && *why)
            text_complain("  %s has %zu of %zu pods Ready elsewhere: %s", name,
                          workload_ready(each), each->wanted, why);
    }
}
