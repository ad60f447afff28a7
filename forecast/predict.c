#include "forecast/predict.h"

#include "forecast/controllers.h"
#include "forecast/finishing.h"
#include "forecast/members.h"
#include "forecast/successors.h"
#include "forecast/timeline.h"
#include "forecast/waits.h"

static mono_t earliest_hard_end(const struct decide_input *input)
{
    mono_t end = NEVER;
    for (size_t i = 0; i < input->clocks->count; i++) {
        if (policy_evicts_for(input->policy, &input->clocks->items[i].taint))
            end = MIN(end, decide_taint(input, &input->clocks->items[i]).hard_end);
    }
    return end;
}

static void decide_row(struct row *row, const struct forecast_input *input, size_t node,
                       const struct pod *pod, bool all_failed, struct moment now)
{
    row->input = (struct decide_input){input->policy,
                                       input->snapshot->nodes[node],
                                       &input->clocks[node],
                                       pod,
                                       .took_over_at = saved_took_over_at(input->saved, now),
                                       .regained_at = past_time(input->saved->regained_at, now),
                                       .all_failed_until = all_failed ? NEVER : LONG_AGO};
    pod_clock_update(&row->input.pod_clock, NULL, pod, SEEN_IN_LIST, now);
    row->decision = decide(&row->input, now.mono);
    row->rank = rank_pod(pod, row->input.node, false, INT32_MAX);
    row->shown = input->chosen[node] && subject_has(&input->shown, pod);
    row->force_at = row->held_at = row->replace_at = NEVER;
    row->held_until = row->hard_end = earliest_hard_end(&row->input);
    if (row_is_callers(row))
        row->held_until = MIN(row->hard_end, time_add(now.mono, row->decision.force_after));
}

static void start_waiting(struct row *row, mono_t now)
{
    row->leaves_at = row->preempted ? now : MAX(row->decision.cause.deadline, now);
    row->state = row->input.pod->terminating ? ROW_TERMINATING
                 : !row_leaves(row)
                     ? (row->decision.cause.reason == REASON_FINISHING ? ROW_FINISHING : ROW_STAYS)
                 : row->leaves_at > now ? ROW_SCHEDULED
                                        : ROW_DUE;
    row->wait_ends = row->state == ROW_SCHEDULED ? row->leaves_at : NEVER;
    if (row->state != ROW_DUE || !row->input.pod->set_unready || node_is_down(row->input.node))
        return;
    mono_t until = time_add(row->input.pod_clock.unready_at, row->decision.unready_for);
    row->state = ROW_UNREADY;
    row->leaves_at = row->wait_ends = MAX(MIN(until, row->hard_end), now);
}

// Pods that leave other nodes take room and disruptions too, so they get rows for a while.
static void add_rows(struct forecast *forecast, const struct forecast_input *input,
                     struct row **first_on_node)
{
    const struct snapshot *snapshot = input->snapshot;
    size_t unread_daemon_sets = 0;
    struct node_counts nodes = {0};
    for (size_t i = 0; i < snapshot->node_count; i++)
        node_counts_add(&nodes, snapshot->nodes[i], 1);
    bool all_failed = all_nodes_have_failed(&nodes);
    forecast->rows = xcalloc(snapshot->pod_count, sizeof *forecast->rows);
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        struct node **found = snapshot_find_node(snapshot, pod->node);
        size_t node = found ? (size_t)(found - snapshot->nodes) : 0;
        if (!found || (!input->chosen[node] && !policy_drains_node(input->policy, *found)))
            continue;
        struct row *row = &forecast->rows[forecast->count++];
        decide_row(row, input, node, pod, all_failed, forecast->now);
        if (pod->workload == WORKLOAD_DAEMON_SET && !daemon_set_decide(row, snapshot))
            unread_daemon_sets += row->shown && row->decision.cause.clock;
        start_waiting(row, forecast->now.mono);
        row->impact = impact_of(&forecast->impacts, pod);
        row->next_on_node = first_on_node[node];
        first_on_node[node] = row;
    }
    if (unread_daemon_sets)
        forecast_note(forecast,
                      "DaemonSets were not read, so their pods (%zu here) go by their own "
                      "tolerations. The DaemonSet controller goes by the template's.",
                      unread_daemon_sets);
}

#define ORDER_BY(a, b)                                                                             \
    do {                                                                                           \
        if ((a) != (b))                                                                            \
            return (a) < (b) ? -1 : 1;                                                             \
    } while (0)

static int in_leaving_order(const void *one, const void *other)
{
    const struct row *a = *(struct row *const *)one, *b = *(struct row *const *)other;
    const struct pod *p = a->input.pod, *q = b->input.pod;
    ORDER_BY(a->leaves_at, b->leaves_at);
    ORDER_BY(row_leaves(b), row_leaves(a));
    ORDER_BY(a->decision.verdict == VERDICT_SKIP, b->decision.verdict == VERDICT_SKIP);
    ORDER_BY(a->decision.cause.effective.wave, b->decision.cause.effective.wave);
    ORDER_BY(rank_compare(a->rank, b->rank), 0);
    ORDER_BY(a->decision.cause.deadline, b->decision.cause.deadline);
    ORDER_BY(strcmp(p->node, q->node), 0);
    ORDER_BY(strcmp(p->namespace, q->namespace), 0);
    return strcmp(p->name, q->name);
}

static int by_order(const void *one, const void *other)
{
    ORDER_BY(((const struct row *)one)->order, ((const struct row *)other)->order);
    return 0;
}

static void put_in_order(struct row **rows, size_t count, const struct forecast_input *input,
                         struct moment now)
{
    qsort(rows, count, sizeof *rows, in_leaving_order);
    size_t leaving = 0;
    while (leaving < count && row_leaves(rows[leaving]))
        leaving++;
    wait_for_node_limit(rows, leaving, input->saved, now);
    qsort(rows, leaving, sizeof *rows, in_leaving_order);
    wait_for_rate_limit(rows, leaving);
    for (size_t i = 0; i < count; i++)
        rows[i]->order = i;
}

static bool stays_through_drain(const struct row *row)
{
    const struct pod *pod = row->input.pod;
    bool drained = false;
    for (size_t i = 0; i < row->input.node->taint_count; i++)
        drained |= taint_is_own_drain(&row->input.node->taints[i]);
    return drained && row->state == ROW_STAYS && pod->workload != WORKLOAD_DAEMON_SET &&
           !pod->mirror && pod->phase != PHASE_FINISHED;
}

static void conclude(struct row *row, const struct forecast *forecast,
                     const struct forecast_input *input)
{
    bool by_evictd = row_leaves(row) && !row->preempted && !row_is_callers(row);
    bool paused = by_evictd && input->policy->paused;
    bool kept = paused || (by_evictd && input->dry_run);
    if (kept) {
        row->state = paused ? ROW_PAUSED : ROW_DRY_RUN;
        row->wait_ends = row->replace_at = NEVER;
    }
    // Times are shown in whole seconds.
    mono_t built_in_at = time_add(MAX(built_in_deletes_at(row), forecast->now.mono), SECOND);
    row->dangers[DANGER_BUILT_IN] =
        forecast->guard != GUARD_STATUS_ACTIVE && !input->policy->builtin_is_off &&
        built_in_at <= (kept ? NEVER : row->leaves_at) && built_in_at != NEVER;
    row->dangers[DANGER_STAYS] = stays_through_drain(row);
    if (paused) // Nobody knows when the pause will end.
        row->force_at = NEVER;
}

static void keep_shown_rows(struct forecast *forecast)
{
    size_t kept = 0;
    for (struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        row->next_on_node = NULL;
        row->held_by = NULL;
        row->member = row->replacement = NULL;
        if (row->shown)
            forecast->rows[kept++] = *row;
        else
            landing_free(&row->landing);
    }
    forecast->count = kept;
    qsort(forecast->rows, kept, sizeof *forecast->rows, by_order);
}

void forecast_make(struct forecast *forecast, const struct forecast_input *input)
{
    AUTO_FREE struct row **first_on_node =
        xcalloc(input->snapshot->node_count, sizeof *first_on_node);
    add_rows(forecast, input, first_on_node);
    impacts_count_pods(&forecast->impacts, input->snapshot, input->policy, forecast->now);
    AUTO_FREE struct row **rows = xcalloc(forecast->count, sizeof *rows);
    for (size_t i = 0; i < forecast->count; i++)
        rows[i] = &forecast->rows[i];
    successors_find(forecast, input->snapshot);
    members_gather(forecast, input);
    put_in_order(rows, forecast->count, input, forecast->now);
    timeline_run(forecast, input, rows, first_on_node);
    for (size_t i = 0; i < forecast->count; i++)
        impact_add(&forecast->impacts, rows[i], forecast->now.mono);
    for (size_t i = 0; i < forecast->count; i++)
        conclude(&forecast->rows[i], forecast, input);
    finishing_defer_dangers(forecast);
    for (size_t i = 0; i < forecast->count; i++)
        impact_conclude(&forecast->rows[i], input->only_new_outages);
    impacts_finish(&forecast->impacts);
    keep_shown_rows(forecast);
}
