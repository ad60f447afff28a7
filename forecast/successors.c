#include "forecast/successors.h"

static bool needs_successor(const struct row *row)
{
    const struct pod *pod = row->input.pod;
    return pod->workload == WORKLOAD_OTHER && !pod->mirror && !pod->meant_to_end &&
           pod->phase != PHASE_FINISHED && node_is_marked_failed(row->input.node);
}

// From when on a new pod may be its successor, in milliseconds, or INT64_MAX.
static int64_t lost_at(const struct row *row)
{
    const struct node *node = row->input.node;
    int64_t failed =
        node->unready && node->ready_changed.ms ? node->ready_changed.ms + 1 : INT64_MAX;
    return row->input.pod->terminating ? MIN(failed, row->input.pod->deleted.ms) : failed;
}

void successors_find(struct forecast *forecast, const struct snapshot *snapshot)
{
    struct row *end = forecast->rows + forecast->count;
    bool any = false;
    for (struct row *row = forecast->rows; row < end; row++) {
        row->unreplaced = needs_successor(row);
        if (row->unreplaced)
            row->impact->lost_at_ms = MIN(row->impact->lost_at_ms, lost_at(row));
        any |= row->unreplaced;
    }
    for (size_t i = 0; any && i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        struct impact *impact = impact_of(&forecast->impacts, pod);
        impact->successors += !pod->terminating && pod->phase != PHASE_FINISHED &&
                              pod->created.ms >= impact->lost_at_ms;
    }
    for (struct row *row = forecast->rows; any && row < end; row++) {
        if (row->unreplaced && row->impact->successors) {
            row->impact->successors--;
            row->unreplaced = false;
        }
    }
}
