#include "cli/targets.h"

#include "cli/connection.h"
#include "forecast/choosing.h"
#include "forecast/snapshot/fetch.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static bool find_nodes(struct targets *targets, struct error *error)
{
    struct snapshot *snapshot = &targets->snapshot;
    if (snapshot_list(snapshot, targets->client, KIND_NODE, NULL, error) != READ_OK)
        return false;
    struct survey survey = {snapshot};
    bool ok = choose_nodes(&survey, &targets->query, &(struct policy){0}, error);
    for (size_t i = 0; ok && i < snapshot->node_count; i++) {
        if (survey.chosen[i])
            *APPEND(targets->names, targets->count) = snapshot->nodes[i]->name;
    }
    free(survey.chosen);
    return ok;
}

static bool run(struct targets *targets, struct error *error)
{
    const struct options *options = targets->options;
    AUTO_CONNECTION connection;
    targets->client = &connection.client;
    bool ok = connection_open(&connection, options, error) && find_nodes(targets, error) &&
              (options->command == COMMAND_UNDRAIN ||
               snapshot_fetch_ledger(&targets->snapshot, targets->client,
                                     options->controller_namespace, error)) &&
              targets->command(targets, error);
    targets->client = NULL;
    return ok;
}

// An empty selector, as from an unset variable, would choose every node.
static bool parse_query(struct query *query, struct error *error)
{
    if (!selector_parse(query->selector_text ? query->selector_text : "", &query->selector, error))
        return false;
    return query->node_name_count || query->selector.count ||
           fail(error, "no node is chosen; name one, or choose some with -l LABELS");
}

// With -o json, all that would go to standard output goes to standard error meanwhile.
static bool run_with_summary(struct targets *targets, struct error *error)
{
    const struct options *options = targets->options;
    int output = options->output == OUTPUT_JSON ? dup(STDOUT_FILENO) : -1;
    if (output >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    mono_t began = mono_now();
    AUTO_JSON summary = targets->summary =
        json_pack("{ss ss sn sf s[] s[] sn s[] s[] s[]}", "command",
                  command_names[options->command], "result", "failed", "error", "seconds", 0.0,
                  "dangers", "accepted", "accept", "nodes", "workloads", "pods");
    bool ok = run(targets, error);
    if (output < 0)
        return ok;
    fflush(stdout);
    dup2(output, STDOUT_FILENO);
    close(output);
    if (ok || error->status != STATUS_FAILURE)
        json_object_set_new(summary, "result",
                            json_string(ok ? (options->dry_run ? "dry-run" : "done")
                                        : error->status == STATUS_DANGER      ? "dangers"
                                        : error->status == STATUS_INTERRUPTED ? "interrupted"
                                                                              : "failed"));
    if (!ok && *error->text)
        json_object_set_new(summary, "error", json_safe_string(error->text, sizeof error->text));
    json_object_set_new(summary, "seconds", json_real(span_seconds(mono_now() - began)));
    json_dumpf(summary, stdout, JSON_ENSURE_ASCII | JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    puts("");
    return ok;
}

bool with_targets(const struct options *options,
                  bool (*command)(struct targets *targets, struct error *error),
                  struct error *error)
{
    struct targets targets = {options, command,
                              .query = {.node_names = options->arguments,
                                        .node_name_count = options->argument_count,
                                        .selector_text = options->selector}};
    bool understood = parse_query(&targets.query, error);
    error->status = understood ? STATUS_FAILURE : STATUS_USAGE;
    bool ok = understood && run_with_summary(&targets, error);
    selector_free(&targets.query.selector);
    snapshot_free(&targets.snapshot);
    free(targets.names);
    return ok;
}

static void add_word(struct buffer *out, const char *flag, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=,@";
    if (!word)
        return;
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    buffer_printf(out, " %s%s", flag, quote);
    for (; *word; word++) {
        if (*word == '\'')
            buffer_puts(out, "'\\'");
        buffer_add(out, word, 1);
    }
    buffer_puts(out, quote);
}

char *targets_command(const struct targets *targets, const char *command)
{
    const struct options *options = targets->options;
    const struct kube_flags *kube = &options->kube;
    struct buffer out = {0};
    bool plugin = streq(program_invocation_short_name, "kubectl-evictd");
    buffer_printf(&out, "%sevictd %s", plugin ? "kubectl " : "", command);
    for (size_t i = 0; i < options->argument_count; i++)
        add_word(&out, "", options->arguments[i]);
    add_word(&out, "-l ", options->selector);
    add_word(&out, "--kubeconfig ", kube->kubeconfig);
    add_word(&out, "--context ", kube->context);
    add_word(&out, "--cluster ", kube->cluster);
    add_word(&out, "--user ", kube->user);
    add_word(&out, "--server ", kube->server);
    add_word(&out, "--token ", kube->token ? "TOKEN" : NULL); // The output may go to a log.
    add_word(&out, "--as ", kube->as);
    for (size_t i = 0; i < kube->as_groups.count; i++)
        add_word(&out, "--as-group ", kube->as_groups.items[i]);
    if (strncmp(command, "undrain", strlen("undrain")) != 0)
        add_word(&out, "--controller-namespace ", options->controller_namespace);
    return buffer_take(&out);
}
