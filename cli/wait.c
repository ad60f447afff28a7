#include "cli/wait.h"

#include "cli/commands.h"
#include "cli/progress_json.h"
#include "cli/progress_summary.h"
#include "drain/answer.h"
#include "drain/node_edit.h"
#include "drain/record.h"
#include "drain/round.h"

#include <signal.h>

#define SHORTEST_ROUND (100 * MILLISECOND)
// The scheduler can still bind a pod just after the taint.
#define LATE_ARRIVALS SECOND
// The scheduler takes a moment to see that a node is back.
#define SCHEDULED_WITHIN (2 * SECOND)
// A controller puts a taint in its ledger within a second, and a ledger may be read every 10 s.
#define TAKEN_UP_WITHIN (15 * SECOND)

bool waiting_start(struct waiting *waiting, const struct targets *targets, struct error *error)
{
    *waiting = (struct waiting){targets, .began = mono_now()};
    waiting->view.began = waiting->began;
    return progress_start(&waiting->progress, targets->client, targets->names, targets->count,
                          targets->snapshot.controller_namespace, error);
}

// A second one ends the process, as when the server hangs.
static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)events;
    ((struct waiting *)watcher->data)->interrupted = true;
    ev_signal_stop(loop, watcher);
}

void waiting_catch_signals(struct waiting *waiting)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        ev_signal_init(&waiting->signals[i], on_signal, numbers[i]);
        waiting->signals[i].data = waiting;
        ev_signal_start(EV_DEFAULT, &waiting->signals[i]);
    }
}

static bool is_drain(const struct waiting *waiting)
{
    return waiting->targets->options->command == COMMAND_DRAIN;
}

void waiting_advise(const struct waiting *waiting, const char *resume)
{
    const struct progress *progress = &waiting->progress;
    bool own = is_drain(waiting);
    for (size_t i = 0; i < progress->node_count; i++)
        own = own || find_drain_taint(mirror_find(&progress->mirrors[FOLLOWED_NODES], "",
                                                  progress->nodes[i].name));
    AUTO_FREE char *again = targets_command(waiting->targets, resume);
    AUTO_FREE char *undo = targets_command(waiting->targets, "undrain");
    text_complain("  To resume: %s", again);
    text_complain("  To undo:   %s", own ? undo : "lift the taint with kubectl taint");
}

static bool is_taken_up(const struct progress *progress, size_t index)
{
    const struct node *node = progress->objects[index];
    for (size_t i = 0; i < node->taint_count; i++) {
        if (ledger_find_line(&progress->installation.ledger, node, &node->taints[i]))
            return true;
    }
    return progress->nodes[index].stage != NODE_DRAINING || !progress->nodes[index].left;
}

// Why the drain may be making no progress, or NULL.
static const char *find_warning(const struct waiting *waiting, mono_t now)
{
    const struct progress *progress = &waiting->progress;
    const struct mirror *ledgers = &progress->mirrors[FOLLOWED_LEDGERS];
    mono_t lapses_at = progress->installation.lapses_at;
    for (size_t i = 0; progress->returning && i < progress->node_count; i++) {
        const struct node *node = progress->objects[i];
        if (node_is_out_of_service(node) && !node->unready &&
            now > waiting->began + SCHEDULED_WITHIN)
            return "a node is Ready, but still has the taint out-of-service; take it off with "
                   "kubectl taint";
    }
    if (progress_trouble(progress) || progress->returning)
        return progress_trouble(progress);
    if (*waiting->edit_error.text)
        return waiting->edit_error.text;
    if (lapses_at && now > lapses_at && !*progress->mirrors[FOLLOWED_LEASES].trouble.text)
        return "no controller renews evictd's Lease, so nothing moves until one runs";
    bool overdue = ledgers->listed && now > waiting->began + TAKEN_UP_WITHIN;
    for (size_t i = 0; overdue && i < progress->node_count; i++) {
        if (!is_taken_up(progress, i))
            return "no controller has taken up the taint; check that evictd runs, and is as new "
                   "as this command";
    }
    if (progress->mirrors[FOLLOWED_BUDGETS].denied && !progress->mirrors[FOLLOWED_BUDGETS].listed)
        return "you may not read budgets, so a pod that one holds is shown as leaving";
    return NULL;
}

// A pod that arrived as the taint was set must be in the record too.
static void record_late_arrivals(struct waiting *waiting)
{
    for (size_t i = 0; i < waiting->progress.node_count; i++) {
        struct drained_node *node = &waiting->progress.nodes[i];
        if (node->recorded == node->leavers_seen)
            continue;
        node->recorded = node->leavers_seen;
        AUTO_JSON workloads = round_workloads_on(&waiting->progress, node);
        node_edit_apply(&(struct node_edit){EDIT_RECORD, node->name, workloads},
                        waiting->targets->client, &(struct error){0});
    }
}

// Takes each empty node out of its load balancers. That reads the node, and so shows an undrain
// that the watch has yet to. `again` does it for the nodes that have been done, too.
static void exclude_empty_nodes(struct waiting *waiting, bool again)
{
    *waiting->edit_error.text = '\0';
    for (size_t i = 0; i < waiting->progress.node_count && !waiting->interrupted; i++) {
        struct drained_node *node = &waiting->progress.nodes[i];
        struct node_edit edit = {EDIT_EXCLUDE, node->name, .needs_cordon = true,
                                 .needs_taint = true};
        if (node->left || node->stage != NODE_DRAINING || (node->excluded_at && !again))
            continue;
        bool ok = node_edit_apply(&edit, waiting->targets->client, &waiting->edit_error);
        mono_t since = mono_now() - edit.excluded_for;
        node->excluded_since = node->excluded_at ? MIN(node->excluded_since, since) : since;
        node->excluded_at = ok && !edit.deleted ? edit.version : 0;
        if (edit.undrained)
            node->stage = NODE_LIFTED;
    }
}

// When the load balancers have had their time to drop every node.
static mono_t balancers_done_at(struct waiting *waiting)
{
    const struct options *options = waiting->targets->options;
    span_t delay = options->powered_off ? 0 : options->balancer_delay;
    mono_t at = LONG_AGO;
    for (size_t i = 0; is_drain(waiting) && i < waiting->progress.node_count; i++) {
        const struct drained_node *node = &waiting->progress.nodes[i];
        if (node->stage != NODE_DELETED && node->excluded_at)
            at = MAX(at, time_add(node->excluded_since, delay));
    }
    if (at <= mono_now() || waiting->balancers != BALANCERS_UNASKED)
        return waiting->balancers == BALANCERS_NONE ? LONG_AGO : at;
    struct error why;
    waiting->balancers = find_balancers(waiting->targets->client, &why);
    if (waiting->balancers == BALANCERS_UNKNOWN)
        text_complain("evictd: can't tell whether the cluster has a load balancer, so it is taken "
                      "to have one: %s",
                      why.text);
    return waiting->balancers == BALANCERS_NONE ? LONG_AGO : at;
}

// Whether the watch of nodes has caught up with those reads.
static bool are_nodes_confirmed(const struct progress *progress)
{
    for (size_t i = 0; i < progress->node_count; i++) {
        const struct drained_node *node = &progress->nodes[i];
        if (node->stage != NODE_DELETED &&
            (!node->excluded_at || progress->objects[i]->version < node->excluded_at))
            return false;
    }
    return true;
}

static const struct drained_node *find_lifted(const struct progress *progress)
{
    for (size_t i = 0; !progress->returning && i < progress->node_count; i++) {
        if (progress->nodes[i].stage == NODE_LIFTED)
            return &progress->nodes[i];
    }
    return NULL;
}

// A big cluster gets fewer rounds than a small one. Without a change, there is one each second.
static void await_round(struct waiting *waiting, mono_t last_began, mono_t until)
{
    struct progress *progress = &waiting->progress;
    mono_t now = mono_now();
    mono_t earliest = now + MAX(SHORTEST_ROUND, 5 * (now - last_began));
    mono_t tick = MAX(now + SECOND - (now - waiting->began) % SECOND, earliest);
    uint64_t changes = progress_changes(progress);
    bool troubled = progress_trouble(progress);
    if (is_drain(waiting))
        record_late_arrivals(waiting);
    for (; !waiting->interrupted; now = mono_now()) {
        mono_t wake = progress_step(progress, now);
        bool changed =
            changes != progress_changes(progress) || (troubled && !progress_trouble(progress));
        mono_t due = MIN(changed ? earliest : tick, until);
        if (now >= due)
            return;
        serve_loop(MIN(wake, due) - now);
    }
}

static bool give_up(struct waiting *waiting, const char *warning, struct error *error)
{
    const struct drained_node *lifted = find_lifted(&waiting->progress);
    bool returning = waiting->progress.returning, awaits_balancers = waiting->view.balanced_at;
    const char *goes_on = returning ? "The nodes are back" : "The drain goes on";
    json_object_set_new(waiting->targets->summary, "result",
                        json_string(lifted ? "undrained" : "timeout"));
    if (lifted)
        return fail(
            error, "the taint or the cordon of %s was lifted%s, so it may not be switched off",
            lifted->name, lifted->left || lifted->staying ? " before its pods had left" : "");
    if (waiting->interrupted) {
        text_complain("Interrupted. %s.", goes_on);
        error->status = STATUS_INTERRUPTED;
    } else {
        text_complain("evictd: timed out after %s. %s, and this is left:",
                      span_format(waiting->targets->options->timeout).text, goes_on);
        complain_of_what_is_left(&waiting->progress);
        if (awaits_balancers)
            text_complain("  Load balancers may still send requests to the empty nodes.");
        if (warning)
            text_complain("  Warning: %s", warning);
    }
    if (!returning)
        waiting_advise(waiting, awaits_balancers ? "drain" : "wait");
    return false;
}

bool waiting_follow(struct waiting *waiting, struct error *error)
{
    struct progress *progress = &waiting->progress;
    span_t timeout = waiting->targets->options->timeout;
    mono_t until = timeout ? time_add(waiting->began, timeout) : NEVER;
    span_t settling = is_drain(waiting)     ? LATE_ARRIVALS
                      : progress->returning ? SCHEDULED_WITHIN
                                            : 0;
    mono_t not_before = MIN(mono_now() + settling, until);
    for (bool confirming = false;;) {
        if (is_drain(waiting) && mono_now() >= not_before)
            exclude_empty_nodes(waiting, confirming);
        mono_t balanced_at = balancers_done_at(waiting);
        mono_t now = mono_now();
        round_run(progress);
        const char *warning = find_warning(waiting, now);
        bool lifted = find_lifted(progress);
        bool over =
            !lifted && round_is_last(progress) && !progress_trouble(progress) && now >= not_before;
        waiting->view.balanced_at = over && now < balanced_at ? balanced_at : 0;
        over &= now >= balanced_at;
        bool done = over && (!is_drain(waiting) || (confirming && are_nodes_confirmed(progress)));
        bool confirms_next = over && !done && !confirming;
        confirming = over;
        if (confirms_next)
            continue;
        bool ends = done || lifted || waiting->interrupted || now >= until;
        progress_view_show(&waiting->view, progress, warning, ends);
        if (ends) {
            print_summary(progress, done, now - waiting->began);
            summarize_progress(waiting->targets->summary, progress);
            return done || give_up(waiting, warning, error);
        }
        mono_t next = now < not_before ? not_before : now < balanced_at ? balanced_at : NEVER;
        await_round(waiting, now, MIN(next, until));
    }
}

void waiting_free(struct waiting *waiting)
{
    for (size_t i = 0; i < COUNT(waiting->signals); i++)
        ev_signal_stop(EV_DEFAULT, &waiting->signals[i]);
    free(waiting->view.warned);
    progress_free(&waiting->progress);
}

// Only the policy can tell whether another NoSchedule taint evicts.
static bool check_policy(const struct waiting *waiting, struct error *error)
{
    const struct progress *progress = &waiting->progress;
    if (progress->installation.has_policy)
        return true;
    bool hidden = waiting->targets->snapshot.ledger_denied || progress->installation.ledger.policy;
    for (size_t i = 0; hidden && i < progress->node_count; i++) {
        const struct node *node = progress->objects[i];
        for (const struct taint *taint = node->taints; taint < node->taints + node->taint_count;
             taint++) {
            if (taint->effect == EFFECT_NO_SCHEDULE && !taint_is_own_drain(taint) &&
                !policy_drains_node(&progress->installation.installed.policy, node))
                return fail(error,
                            "can't tell whether the taint %s of %s evicts, as the policy can't be "
                            "read; that takes the right to list the ConfigMap " LEDGER_NAME
                            ", and a command as new as the controller",
                            taint->key, node->name);
        }
    }
    text_complain("evictd: no controller's policy could be read, so the default is assumed");
    return true;
}

static bool check_emptying(struct waiting *waiting, struct error *error)
{
    round_run(&waiting->progress);
    const struct pod *pod = round_find_unmoved_pod(&waiting->progress);
    return !pod || fail(error, "nothing is emptying %s, where %s/%s still runs; use `evictd drain`",
                        pod->node, pod->namespace, pod->name);
}

bool command_wait(struct targets *targets, struct error *error)
{
    AUTO_WAITING waiting;
    if (!waiting_start(&waiting, targets, error) || !check_policy(&waiting, error) ||
        !check_emptying(&waiting, error))
        return false;
    waiting_catch_signals(&waiting);
    return waiting_follow(&waiting, error);
}
