// The command `drain`.
#include "cli/commands.h"
#include "cli/consent.h"
#include "cli/powered_off.h"
#include "cli/table.h"
#include "cli/wait.h"
#include "drain/answer.h"
#include "drain/leader.h"
#include "drain/node_edit.h"
#include "drain/round.h"

static bool check_controller(const struct targets *targets, struct error *error)
{
    __attribute__((cleanup(installation_free))) struct installation found = {0};
    installation_note_ledger(&found, targets->snapshot.ledger);
    const char *home = targets->snapshot.controller_namespace;
    enum leader leader = leader_find(targets->client, home, NULL);
    if (leader == LEADER_LAPSED)
        return fail(
            error,
            "no controller holds evictd's Lease, so nothing would move, and nothing was "
            "changed; see why with `kubectl get pods %s%s -l app.kubernetes.io/name=evictd`",
            home ? "-n " : "-A", home ? home : "");
    if (leader == LEADER_NONE && !found.ledger.policy && !targets->snapshot.ledger_denied)
        return fail(error,
                    "no evictd controller runs in %s%s, so nothing would move, and nothing was "
                    "changed; install it with `helm install evictd charts/evictd -n evictd "
                    "--create-namespace`, or see why its pods don't start",
                    home ? "namespace " : "this cluster", home ? home : "");
    if (installation_is_dry_run(&found))
        return fail(error, "the controller is in a dry run, so nothing would move, and nothing "
                           "was changed; switch dryRun off");
    if (leader != LEADER_LIVE)
        text_complain("evictd: can't tell whether the controller runs, as %s",
                      leader == LEADER_NONE ? "it holds no Lease" : "its Lease can't be read");
    return true;
}

// So that a missing right or an admission policy does not stop it halfway through the nodes.
static bool check_rights(const struct targets *targets, struct error *error)
{
    AUTO_JSON none = json_array();
    for (size_t i = 0; i < targets->count; i++) {
        if (!node_edit_apply(&(struct node_edit){EDIT_TRY_DRAIN, targets->names[i], none},
                             targets->client, error))
            return fail_within(error, "nothing was changed");
    }
    return true;
}

// The caller frees the survey, even after a failure.
static bool show_plan(const struct targets *targets, struct survey *survey, struct error *error)
{
    struct taint_edit edits[] = {
        {{DRAIN_TAINT_KEY, "", EFFECT_NO_SCHEDULE}, DRAIN_TAINT_KEY ":NoSchedule"},
        {{taint_keys[TAINT_OUT_OF_SERVICE], "nodeshutdown", EFFECT_NO_EXECUTE},
         "out-of-service:NoExecute"}};
    // The plan is for the nodes that will be drained, though labels may have changed since.
    struct query query = {targets->client,
                          .controller_namespace = targets->options->controller_namespace,
                          .node_names = (char **)targets->names,
                          .node_name_count = targets->count,
                          .edits = edits,
                          .edit_count = 1U + targets->options->powered_off,
                          .cordon = true,
                          .only_new_outages = true,
                          .accept = &targets->options->accept};
    if (!survey_take(survey, &(struct survey){0}, &query, error))
        return false;
    replace_string(&survey->forecast.heading,
                   targets->count == 1 ? xasprintf("Plan to drain %s.", targets->names[0])
                                       : xasprintf("Plan to drain %zu nodes.", targets->count));
    struct screen screen = screen_of_stdout(survey->forecast.now.mono);
    render_table(&screen, &survey->forecast);
    screen_newline(&screen);
    screen_flush(&screen);
    return true;
}

// What is accepted with the plan, as entries of the nodes' records.
static json_t *concessions_of(const struct forecast *plan)
{
    json_t *entries = json_array();
    for (const struct impact *each = plan->impacts; each; each = each->hh.next) {
        // Only what was shown can be accepted.
        bool lowers = each->dangers & FLOOR_DANGERS && !(each->dangers & ~each->accepted);
        struct drained_workload workload = {
            each->key, .accepted_floor = lowers ? each->accepted_floor : INT64_MAX,
            .accepted_pending = each->pending, .unready_before = lowers && each->has_standby};
        if (workload.accepted_floor != INT64_MAX || workload.accepted_pending)
            json_array_append_new(entries, workload_encode(&workload, NULL));
    }
    return entries;
}

static const char *describe_drain(const struct node_edit *edit)
{
    if (edit->deleted)
        return "has been deleted";
    if (edit->was_tainted)
        return "is being drained already, and is cordoned";
    return edit->was_cordoned && !edit->cordon_was_ours ? "was cordoned already, and is now tainted"
                                                        : "is cordoned and tainted";
}

static bool mark_node(struct waiting *waiting, size_t index, const char *user, struct error *error)
{
    struct drained_node *node = &waiting->progress.nodes[index];
    AUTO_JSON workloads = round_workloads_on(&waiting->progress, node);
    struct node_edit edit = {EDIT_DRAIN, node->name, workloads, user,
                             .needs_cordon = waiting->targets->count > 1};
    if (!node_edit_apply(&edit, waiting->targets->client, error))
        return false;
    if (edit.undrained)
        return fail(error, "%s was uncordoned before it could be tainted", node->name);
    node->cordoned_from = edit.version;
    node->tainted_from = MIN(node->tainted_from, edit.version);
    node->recorded = node->leavers_seen;
    screen_say("%s %s.", node->name, describe_drain(&edit));
    if (!waiting->targets->options->powered_off)
        return true;
    edit = (struct node_edit){EDIT_FENCE, node->name};
    if (!node_edit_apply(&edit, waiting->targets->client, error))
        return false;
    if (edit.is_ready)
        return fail(error, "%s is Ready again, so its machine is not off", node->name);
    if (!edit.deleted)
        screen_say("%s has the taint out-of-service.", node->name);
    return true;
}

// No pod moves until every node is cordoned, or its replacement might land on the next one.
static bool mark_nodes(struct waiting *waiting, const json_t *concessions, struct error *error)
{
    const struct targets *targets = waiting->targets;
    progress_expect_drain(&waiting->progress);
    round_run(&waiting->progress);
    size_t i;
    const json_t *entry;
    json_array_foreach(concessions, i, entry)
        workload_accept(waiting->progress.workloads, entry);
    AUTO_FREE char *user = ask_own_name(targets->client);
    waiting_catch_signals(waiting);
    size_t cordoned = targets->count == 1, marked = 0;
    while (cordoned < targets->count && !waiting->interrupted &&
           node_edit_apply(&(struct node_edit){EDIT_CORDON, targets->names[cordoned]},
                           targets->client, error))
        cordoned++;
    while (cordoned == targets->count && marked < targets->count && !waiting->interrupted &&
           mark_node(waiting, marked, user, error))
        marked++;
    if (marked == targets->count)
        return true;
    text_complain("Stopped with %zu of %zu nodes tainted; the others may be cordoned.", marked,
                  targets->count);
    waiting_advise(waiting, "drain");
    if (waiting->interrupted)
        error->status = STATUS_INTERRUPTED;
    return false;
}

bool command_drain(struct targets *targets, struct error *error)
{
    bool powered_off = targets->options->powered_off;
    if ((powered_off && !check_nodes_are_silent(targets, error)) ||
        !check_controller(targets, error) || !check_rights(targets, error))
        return false;
    struct survey plan;
    bool accepted = show_plan(targets, &plan, error) &&
                    (!powered_off || confirm_powered_off(targets, &plan.forecast, error)) &&
                    get_consent(targets, &plan.forecast, error);
    AUTO_JSON concessions = accepted ? concessions_of(&plan.forecast) : NULL;
    survey_free(&plan);
    if (!accepted)
        return false;
    AUTO_WAITING waiting;
    if (!waiting_start(&waiting, targets, error))
        return fail_within(error, "nothing was changed");
    if (targets->options->dry_run) {
        screen_say("A drain would begin. This is a dry run, so nothing was changed.");
        return true;
    }
    return mark_nodes(&waiting, concessions, error) && waiting_follow(&waiting, error);
}
