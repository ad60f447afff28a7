// How far the drain of some nodes has come. progress.h and round.h keep it up to date.
#pragma once

#include "drain/installation.h"
#include "drain/mirrored_kinds.h"
#include "drain/workload.h"
#include "forecast/forecast.h"
#include "k8s/probe.h"

enum node_stage {
    NODE_UNTAINTED,
    NODE_DRAINING,
    NODE_LIFTED, // it was undrained, or another taint went while pods were still to leave
    NODE_DELETED,
};

struct drained_node {
    const char *name;
    enum node_stage stage;
    size_t left, gone, staying;
    size_t stranded; // pods that are terminating on a dead node, which are not `left`
    json_t *volumes; // that are attached and unused, by name
    bool lost_taint; // since the last round
    // Before this version the node is taken to have the drain taint, which `drain` is setting.
    uint64_t tainted_from;
    uint64_t cordoned_from; // by `drain`; 0 until then
    uint64_t excluded_at;   // its version when `drain` last saw to its label; 0 until then
    mono_t excluded_since;  // at the latest; only with `excluded_at`
    bool had_drain_taint;
    wall_t drained_since;          // that taint's timeAdded
    size_t leavers_seen, recorded; // `drain` records the workloads again when the first grows
    char *said;                    // for the view: what it last printed
};

// A pod that has, or had, a deadline.
struct leaver {
    const char *uid; // interned
    struct drained_node *node;
    struct drained_workload *workload;
    bool gone;
    UT_hash_handle hh;
};

struct progress {
    struct mirror mirrors[FOLLOWED_COUNT];
    struct probe probe;
    struct installation installation;

    // These run side by side, by name. A node that is deleted keeps its last object.
    struct drained_node *nodes;
    struct node **objects;
    struct clocks *clocks;
    size_t node_count;

    struct drained_workload *workloads;
    struct leaver *leavers;
    wall_t began;     // no later than the first taint that evicts; 0 if unknown
    bool joined_late; // a node was draining already
    bool returning;   // `undrain` has put the nodes back, so no pod leaves
    bool has_gap;     // the pods had to be listed again

    uint64_t rounds;
    struct forecast forecast; // of the last round; good until the loop runs again
};

struct drained_node *progress_node(const struct progress *progress, const char *name); // or NULL
