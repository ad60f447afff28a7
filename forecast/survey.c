#include "forecast/survey.h"

#include "forecast/choosing.h"
#include "forecast/gather.h"
#include "forecast/guard_notes.h"
#include "forecast/patch_trial.h"
#include "forecast/predict.h"
#include "forecast/snapshot/dump.h"

#define AUTO_LEDGER __attribute__((cleanup(ledger_contents_free))) struct ledger_contents

static bool is_dry_run(const struct policy *policy, const struct ledger_contents *ledger,
                       const struct query *query)
{
    return policy->dry_run || (ledger->dry_run && !query->policy_path);
}

static const struct policy *choose_policy(struct survey *survey, const struct query *query,
                                          struct ledger_contents *ledger)
{
    const struct snapshot *snapshot = survey->snapshot;
    struct forecast *forecast = &survey->forecast;
    const char *home = json_text_at(snapshot->ledger, "metadata.namespace");
    const char *lack = !ledger_decode(ledger, snapshot->ledger) ? "the ledger is of a newer version"
                       : ledger->damaged                        ? "the ledger is damaged"
                       : snapshot->ledger                       ? NULL
                       : query->dump_count                      ? "the dump has no ledger"
                       : snapshot->ledger_denied                ? "you may not read the ledger"
                                                 : "no controller's ledger was found";
    struct error error;
    AUTO_BUFFER text = {0};
    buffer_puts(&text, ledger->policy ? ledger->policy : "");
    const struct policy *policy =
        query->policy_path ? &query->tried.policy : &survey->installed->policy;
    if (query->policy_path) {
        forecast_note(forecast, "Policy: %s.", query->policy_path);
    } else if (!ledger->policy) {
        forecast_note(forecast, "Policy: the default, as %s; --config tries another.",
                      lack ? lack : "the controller has stopped");
    } else if (policy_file_parse(survey->installed, "policy", &text, &error)) {
        forecast_note(forecast, "Policy and ledger: those of the controller in namespace %s.",
                      home);
    } else {
        policy_file_free(survey->installed);
        forecast_note(forecast,
                      "Policy: the default, as the installed one needs a newer evictd (%s).",
                      error.text);
    }
    if (lack)
        forecast_note(forecast, "Clocks: taints count from timeAdded, or else from now, as %s.",
                      lack);
    if (snapshot->ledger_count > 1)
        forecast_note(
            forecast,
            "There are %zu ledgers; %s has the newest. --controller-namespace picks another.",
            snapshot->ledger_count, home);
    AUTO_JSON status = ledger_read_json(snapshot->ledger, "status");
    bool elects = !status || json_at(status, "leader");
    survey->leaderless = *home && elects && query->leader_has_lapsed &&
                         query->leader_has_lapsed(query->client, home);
    if (survey->leaderless)
        forecast_note(forecast,
                      "No controller is at work, so evictd does none of this until one is. "
                      "`evictd status` says more.");
    if (is_dry_run(policy, ledger, query))
        forecast_note(forecast, "Dry run: evictd only logs these removals.");
    if (policy->paused)
        forecast_note(forecast, "Paused: deadlines run, but evictd removes nothing.");
    return policy;
}

static const struct policy *with_callers(struct survey *survey, const struct query *query,
                                         const struct policy *policy, bool dry_run)
{
    for (size_t i = 0; i < query->edit_count; i++) {
        if (!taint_same(&query->edits[i].taint, &eviction_taint))
            continue;
        struct policy *copy = survey->with_callers = xcalloc(1, sizeof *copy);
        *copy = *policy;
        copy->previews_callers = true;
        copy->dry_run = dry_run;
        return copy;
    }
    return policy;
}

static void note_callers(struct forecast *forecast)
{
    size_t shut = 0;
    for (const struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++)
        shut += row_is_callers(row) && row->budgets[0] && row->budgets[0]->allowed <= 0;
    forecast_note(forecast, "This is a drain by another tool, with the chart's webhook.enabled.");
    if (shut)
        forecast_note(
            forecast,
            "Karpenter and cluster-autoscaler send no Eviction while a budget allows "
            "nothing (%zu pods here), so no replacement starts. With them, a lone replica "
            "does better without a budget.",
            shut);
}

// The node controller sets not-ready and unreachable with both effects.
static bool apply_edit(const struct taint_edit *edit, struct node *node)
{
    struct taint_edit twin = *edit;
    twin.taint.effect = EFFECT_NO_SCHEDULE;
    if (taint_outage_twin(&edit->taint, &(struct taint){0}))
        taint_edit_apply(&twin, node);
    node->cordoned |= taint_same(&edit->taint, &eviction_taint);
    return taint_edit_apply(edit, node);
}

static void preview(struct survey *survey, const struct query *query)
{
    struct node **nodes = survey->snapshot->nodes;
    struct buffer heading = {0};
    for (size_t i = 0; i < survey->snapshot->node_count; i++)
        nodes[i]->cordoned |= survey->chosen[i] && query->cordon;
    for (size_t e = 0; e < query->edit_count; e++) {
        bool applied = false;
        for (size_t i = 0; i < survey->snapshot->node_count; i++)
            applied |= survey->chosen[i] && apply_edit(&query->edits[e], nodes[i]);
        if (!applied)
            forecast_note(&survey->forecast, "--taint %s changes nothing: no chosen node has it.",
                          query->edits[e].text);
        buffer_printf(&heading, "%s%s", e ? ", " : "Preview of ", query->edits[e].text);
    }
    if (!query->edit_count)
        return;
    buffer_printf(&heading, " on %zu node%s. Nothing is changed.", survey->chosen_count,
                  survey->chosen_count == 1 ? "" : "s");
    survey->forecast.heading = buffer_take(&heading);
}

static struct clocks take_clocks(struct survey *previous, const struct node *node)
{
    struct node **before =
        previous->clocks ? snapshot_find_node(previous->snapshot, node->name) : NULL;
    if (!before || !streq((*before)->uid, node->uid))
        return (struct clocks){0};
    struct clocks *kept = &previous->clocks[before - previous->snapshot->nodes], running = *kept;
    *kept = (struct clocks){0};
    return running;
}

static void start_clocks(struct survey *survey, struct survey *previous,
                         const struct ledger_contents *ledger)
{
    struct moment now = survey->forecast.now = moment_now();
    survey->clocks = xcalloc(survey->snapshot->node_count, sizeof *survey->clocks);
    for (size_t i = 0; i < survey->snapshot->node_count; i++) {
        const struct node *node = survey->snapshot->nodes[i];
        struct clocks *clocks = &survey->clocks[i], ended = {0};
        *clocks = take_clocks(previous, node);
        clocks_update(clocks, node, SEEN_IN_LIST, now, &ended);
        clocks_free(&ended);
        for (size_t j = 0; j < clocks->count; j++)
            ledger_restore(ledger, node, &clocks->items[j], now);
    }
}

// Without its node's taints, nobody can say that a pod stays.
static void doubt_staying_pods(struct forecast *forecast)
{
    for (size_t i = 0; i < forecast->count; i++) {
        if (forecast->rows[i].state == ROW_STAYS)
            forecast->rows[i].state = ROW_UNKNOWN;
    }
}

static void note_empty_namespace(struct survey *survey)
{
    for (size_t i = 0; i < survey->snapshot->pod_count; i++) {
        if (subject_has(&survey->subject, survey->snapshot->pods[i]))
            return;
    }
    if (survey->subject.namespace && survey->chosen_count)
        forecast_note(&survey->forecast, "Namespace %s has no pod on any node; check -n.",
                      survey->subject.namespace);
}

// Without this, a plan in which nothing leaves would pass for that of a harmless drain.
static void point_to_dry_run(struct survey *survey, const struct query *query,
                             const struct policy *policy)
{
    if (query->subject || query->edit_count || !(query->node_name_count || query->selector_text))
        return;
    const char *first = NULL;
    size_t untainted = 0;
    for (size_t i = 0; i < survey->snapshot->node_count; i++) {
        const struct node *node = survey->snapshot->nodes[i];
        if (survey->chosen[i] && !policy_drains_node(policy, node) && !untainted++)
            first = node->name;
    }
    if (!first || (!query->node_name_count && untainted < survey->chosen_count))
        return;
    AUTO_FREE char *nodes = untainted > 1 ? xasprintf("%s and %zu more have", first, untainted - 1)
                                          : xasprintf("%s has", first);
    AUTO_FREE char *advice = query->client ? xasprintf("run `evictd drain %s --dry-run`", first)
                                           : xstrdup("add --taint " DRAIN_TAINT_KEY ":NoSchedule");
    replace_string(
        &survey->forecast.heading,
        xasprintf("%s no taint that evicts. To see what a drain would do, %s.", nodes, advice));
}

static bool load_nodes(struct survey *survey, const struct query *query, struct error *error)
{
    return query->client ? gather_nodes(survey, query, error)
                         : dump_read(survey->snapshot, query->dump_paths, query->dump_count,
                                     &survey->forecast.notes, error);
}

bool survey_take(struct survey *survey, struct survey *previous, const struct query *query,
                 struct error *error)
{
    *survey = (struct survey){.snapshot = xcalloc(1, sizeof *survey->snapshot),
                              .installed = xcalloc(1, sizeof *survey->installed)};
    const struct snapshot *snapshot = survey->snapshot;
    subject_parse(&survey->subject, query->subject, query->namespace, snapshot);
    if (!load_nodes(survey, query, error))
        return false;
    bool nodes_unknown = query->client && !snapshot->has[KIND_NODE];
    AUTO_LEDGER ledger = {0};
    const struct policy *policy = choose_policy(survey, query, &ledger);
    bool dry_run = is_dry_run(policy, &ledger, query);
    policy = with_callers(survey, query, policy, dry_run);
    if (!query->subject && !choose_nodes(survey, query, policy, error))
        return false;
    if (query->client && (query->subject || survey->chosen_count) &&
        !gather_pods(survey, query, error))
        return false;
    if (query->subject && !choose_nodes_of_subject(survey, query, error))
        return false;
    if (!survey->chosen_count && survey->events) // The pod has gone.
        return true;
    for (size_t i = 0; query->dump_count && i < snapshot->node_count; i++)
        ledger_assume_current(&ledger, snapshot->nodes[i]);
    preview(survey, query);
    if (query->client && !gather_related(survey, query, policy, error))
        return false;
    if (query->client && !ledger.cannot_detach)
        try_patches(survey, previous, query->client, policy);
    start_clocks(survey, query->edit_count ? &(struct survey){0} : previous, &ledger);
    forecast_make(
        &survey->forecast,
        &(struct forecast_input){snapshot, policy, survey->clocks, survey->chosen, &ledger.waits,
                                 dry_run, .without_placement = nodes_unknown,
                                 query->only_new_outages, ledger.cannot_detach, survey->subject});
    acceptance_apply(&survey->forecast, snapshot, query->accept);
    point_to_dry_run(survey, query, policy);
    if (nodes_unknown)
        doubt_staying_pods(&survey->forecast);
    note_empty_namespace(survey);
    if (policy->previews_callers)
        note_callers(&survey->forecast);
    // The built-in controller ignores the marks of a drain.
    if (!(query->cordon || policy->previews_callers) ||
        forecast_dangers(&survey->forecast) & 1U << DANGER_BUILT_IN)
        forecast_note_guard(&survey->forecast, policy, !query->client);
    return true;
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; survey->clocks && i < survey->snapshot->node_count; i++)
        clocks_free(&survey->clocks[i]);
    free(survey->clocks);
    free(survey->chosen);
    forecast_free(&survey->forecast);
    subject_free(&survey->subject);
    json_decref(survey->events);
    policy_file_free(survey->installed);
    free(survey->installed);
    free(survey->with_callers);
    snapshot_free(survey->snapshot);
    free(survey->snapshot);
    *survey = (struct survey){0};
}
