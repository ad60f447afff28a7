#include "forecast/timeline.h"

#include "eviction/rules/waves.h"
#include "forecast/budgets.h"
#include "forecast/stepping.h"
#include "forecast/waits.h"

struct timeline {
    const struct forecast_input *input;
    struct row *const *first_on_node;
    struct moment now;
    struct heap visits;
    struct budgets *budgets;
    struct aftermath aftermath;
    struct forecast_workloads workloads;
    struct row **done;
    size_t done_count;
};

static bool is_visited_first(const struct heap_item *one, const struct heap_item *other)
{
    const struct row *a = CONTAINER(one, struct row, visit),
                     *b = CONTAINER(other, struct row, visit);
    return a->leaves_at != b->leaves_at ? a->leaves_at < b->leaves_at : a->order < b->order;
}

static void visit_by(struct row *row, mono_t at)
{
    struct heap *heap = row->visit.heap;
    heap_remove(&row->visit);
    row->leaves_at = MIN(row->leaves_at, at);
    heap_push(heap, &row->visit);
}

static void on_allowed(struct row *row)
{
    visit_by(row, row->allowed_at);
}

static void on_released(struct row *row, mono_t at)
{
    row->released = true;
    row->step = moves_ahead_of_wave(&row->decision) ? STEP_WAVE : STEP_ASK_BUDGET;
    if (row->visit.heap)
        visit_by(row, at);
    row->leaves_at = at;
}

static struct row *first_on_node_of(const struct timeline *timeline, const struct row *row)
{
    return timeline->first_on_node[row->input.clocks - timeline->input->clocks];
}

static void finish(struct timeline *timeline, struct row *row)
{
    row->step = STEP_DONE;
    row->order = timeline->done_count;
    row->dangers[DANGER_BLOCKED] |= row_leaves(row) && row->budget_effect == BUDGET_BLOCKS;
    if (row->state == ROW_BUDGET)
        row->wait_ends = row->force_at;
    timeline->done[timeline->done_count++] = row;
}

static void go(struct timeline *timeline, struct row *row)
{
    if (row->leaves_at < row->allowed_at) {
        row->force_at = row->leaves_at;
        row->dangers[DANGER_FORCED] = !node_has_failed(row->input.node);
    } else if (row->force_at == NEVER) {
        row->impact->evicted_at = row->leaves_at;
    }
    row->step = STEP_DONE;
    aftermath_of_going(&timeline->aftermath, row);
    budgets_note_gone(timeline->budgets, row);
    workloads_note_gone(&timeline->workloads, row);
    finish(timeline, row);
    for (struct row *other = first_on_node_of(timeline, row); other; other = other->next_on_node) {
        if (other->held_by == row && other->step == STEP_WAVE)
            visit_by(other, row->leaves_at);
    }
}

static void stay(struct timeline *timeline, struct row *row)
{
    if (!row->input.pod->terminating)
        budgets_look(timeline->budgets, row);
    aftermath_of_staying(&timeline->aftermath, row);
    finish(timeline, row);
}

// Takes the row one step on. It is visited again unless it is done.
static void visit(struct timeline *timeline, struct row *row)
{
    mono_t now = row->leaves_at;
    switch (now == NEVER ? STEP_DONE : row->step) {
    case STEP_REPLACE_EARLY:
        row->leaves_at = row->due_at;
        row->step = STEP_WAVE;
        workloads_replace_early(&timeline->workloads, row, now);
        break;
    case STEP_WAVE:
        if (row->released || !moves_ahead_of_wave(&row->decision))
            wait_for_wave(row, first_on_node_of(timeline, row));
        row->step = row->held_by ? STEP_WAVE : row->released ? STEP_ASK_BUDGET : STEP_WORKLOAD;
        break;
    case STEP_WORKLOAD:
        row->step = STEP_AWAIT_WORKLOAD;
        budgets_look(timeline->budgets, row);
        workloads_ask(&timeline->workloads, row);
        break;
    case STEP_ASK_BUDGET:
        budgets_ask(timeline->budgets, row);
        row->step = STEP_AWAIT_BUDGET;
        break;
    case STEP_AWAIT_BUDGET:
        if (row->allowed_at > now && !row->preempted)
            row_wait(row, ROW_BUDGET, row->allowed_at,
                     MAX(force_time(row, MIN(row->asked_at, row->held_at), timeline->input->saved,
                                    timeline->now),
                         now));
        if (row->leaves_at == now)
            go(timeline, row);
        break;
    case STEP_AWAIT_WORKLOAD:
    case STEP_DONE:
        stay(timeline, row);
        break;
    }
}

void timeline_run(struct forecast *forecast, const struct forecast_input *input, struct row **rows,
                  struct row *const *first_on_node)
{
    struct timeline timeline = {
        input,
        first_on_node,
        forecast->now,
        {is_visited_first},
        budgets_new(input->snapshot, forecast->now, on_allowed),
        .workloads = {input, forecast->now, &timeline.aftermath, on_released},
        .done = rows};
    aftermath_init(&timeline.aftermath, input);
    alarms_init(&timeline.workloads.alarms);
    for (size_t i = 0; i < forecast->count; i++) {
        mono_t replace_at = MAX(rows[i]->decision.replace_at, forecast->now.mono);
        rows[i]->due_at = rows[i]->leaves_at;
        rows[i]->step = replace_at < rows[i]->leaves_at ? STEP_REPLACE_EARLY : STEP_WAVE;
        rows[i]->leaves_at = MIN(rows[i]->leaves_at, replace_at);
        heap_push(&timeline.visits, &rows[i]->visit);
        if (rows[i]->input.pod->terminating)
            aftermath_of_terminating(&timeline.aftermath, rows[i]);
    }
    for (struct heap_item *item; (item = heap_top(&timeline.visits));) {
        struct row *row = CONTAINER(item, struct row, visit);
        if (workloads_advance(&timeline.workloads, row->leaves_at))
            continue;
        heap_remove(item);
        visit(&timeline, row);
        if (row->step != STEP_DONE)
            heap_push(&timeline.visits, item);
    }
    aftermath_finish(&timeline.aftermath, forecast, rows);
    workloads_finish(&timeline.workloads, forecast);
    budgets_free(timeline.budgets);
    heap_free(&timeline.visits);
}
