// The commands `plan` and `explain`. They only read.
#include "base/text.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/explain.h"
#include "cli/json_output.h"
#include "cli/table.h"
#include "drain/leader.h"
#include "forecast/survey.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static bool parse_query(struct query *query, const struct options *options, struct error *error)
{
    if (options->watch && options->files.count)
        return fail(error,
                    "--watch follows a cluster, and a dump never changes; leave out --watch or -f");
    if (options->watch && options->fail_on)
        return fail(error,
                    "--watch never ends, so --fail-on could set no exit status; leave one out");
    for (size_t i = 0; i < options->taints.count; i++) {
        if (!taint_edit_parse(options->taints.items[i], APPEND(query->edits, query->edit_count),
                              error))
            return false;
    }
    return selector_parse(options->selector ? options->selector : "", &query->selector, error);
}

static void show(const struct survey *survey, const struct query *query,
                 const struct options *options, mono_t now, const char *trouble)
{
    struct screen screen = screen_of_stdout(now);
    screen.wide = options->output == OUTPUT_WIDE;
    if (options->watch && options->output != OUTPUT_JSON)
        buffer_puts(&screen.text, screen.terminal ? "\033[H\033[2J" : "\n");
    if (options->output == OUTPUT_JSON)
        render_json(&screen, survey, query->subject, options->watch);
    else if (query->subject)
        render_explanation(&screen, survey);
    else
        render_table(&screen, &survey->forecast);
    screen_flush(&screen);
    if (*trouble)
        text_complain("evictd: this plan is out of date: %s", trouble);
}

// A workload that is down may have no pod to explain, and yet has a history.
static void show_history_alone(const struct survey *survey)
{
    struct screen screen = screen_of_stdout(0);
    render_explained_history(&screen, survey);
    screen_flush(&screen);
}

static void on_interrupt(int number)
{
    (void)number;
    _exit(0); // the way to end --watch, and nothing is half done
}

// The countdown ticks each second. A big cluster is read less often than a small one.
_Noreturn static void follow(struct survey *survey, const struct query *query,
                             const struct options *options)
{
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    struct error trouble = {""};
    for (mono_t read_at = mono_now();;
         show(survey, query, options, query->edit_count ? survey->forecast.now.mono : mono_now(),
              trouble.text)) {
        sleep(1);
        mono_t began = mono_now();
        if (began < read_at)
            continue;
        struct survey fresh;
        bool ok = survey_take(&fresh, survey, query, &trouble);
        survey_free(ok ? survey : &fresh);
        if (ok) {
            *survey = fresh;
            *trouble.text = '\0';
        }
        read_at = began + MIN(5 * (mono_now() - began), MINUTE);
    }
}

static bool run_query(const struct query *query, const struct options *options, struct error *error)
{
    struct survey survey;
    bool ok = survey_take(&survey, &(struct survey){0}, query, error);
    if (ok)
        show(&survey, query, options, survey.forecast.now.mono, "");
    else if (query->subject && options->output != OUTPUT_JSON)
        show_history_alone(&survey);
    if (ok && options->watch)
        follow(&survey, query, options);
    unsigned found = forecast_unaccepted_dangers(&survey.forecast) & options->fail_on;
    if (ok && found) {
        AUTO_FREE char *names = describe_dangers(found);
        error->status = STATUS_DANGER;
        ok = fail(error, "the plan has what --fail-on names: %s", names);
    }
    survey_free(&survey);
    return ok;
}

static bool leader_has_lapsed(struct client *client, const char *namespace)
{
    return leader_find(client, namespace, NULL) == LEADER_LAPSED;
}

static bool run_on_cluster(struct query query, const struct options *options, struct error *error)
{
    AUTO_CONNECTION connection;
    if (!connection_open(&connection, options, error))
        return false;
    query.client = &connection.client;
    query.leader_has_lapsed = leader_has_lapsed;
    if (query.subject && !query.namespace)
        query.namespace = connection.config.namespace ? connection.config.namespace : "default";
    return run_query(&query, options, error);
}

bool command_plan(const struct options *options, struct error *error)
{
    struct query query = {.dump_paths = options->files.items,
                          .dump_count = options->files.count,
                          .policy_path = options->config,
                          .controller_namespace = options->controller_namespace,
                          .node_names = options->arguments,
                          .node_name_count = options->argument_count,
                          .selector_text = options->selector,
                          .untainted_too = (options->output == OUTPUT_JSON)};
    if (is_set(options->namespace) && !options->all_namespaces)
        query.namespace = options->namespace;
    if (options->command == COMMAND_EXPLAIN)
        query.subject = options->arguments[0];

    bool understood = parse_query(&query, options, error);
    error->status = understood ? STATUS_FAILURE : STATUS_USAGE;
    bool ok = understood &&
              (!options->config || policy_file_load(&query.tried, options->config, error)) &&
              (options->files.count ? run_query(&query, options, error)
                                    : run_on_cluster(query, options, error));
    for (size_t i = 0; i < query.edit_count; i++)
        taint_free(&query.edits[i].taint);
    free(query.edits);
    selector_free(&query.selector);
    policy_file_free(&query.tried);
    return ok;
}
