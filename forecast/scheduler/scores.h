// kube-scheduler's default scores, which choose among the feasible nodes.
#pragma once

#include "forecast/scheduler/filters.h"

// In a large cluster the scheduler, too, scores only some of the feasible nodes.
enum { SAMPLE_SIZE = 100 };

struct ranking {
    struct ranked_node {
        size_t node;
        double score;
    } items[SAMPLE_SIZE];
    size_t count;
};

// Scores a sample of the feasible nodes, from *cursor on, and puts the best `wanted` first.
void rank_nodes(struct ranking *ranking, const struct attempt *attempt, size_t *cursor,
                size_t wanted);
