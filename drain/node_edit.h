// Changes one node for `drain` or `undrain`, and loses nothing that someone else writes meanwhile.
#pragma once

#include "k8s/client.h"

enum edit_kind {
    EDIT_TRY_DRAIN, // as a dry run
    EDIT_CORDON,
    EDIT_DRAIN,   // cordons too
    EDIT_FENCE,   // sets out-of-service, unless the node is Ready
    EDIT_RECORD,  // adds workloads to the record of a drain under way
    EDIT_EXCLUDE, // from load balancers
    EDIT_UNDRAIN,
};

struct node_edit {
    enum edit_kind kind;
    const char *node;
    const json_t *workloads;
    const char *by;                 // the user who drains it; may be NULL
    bool needs_cordon, needs_taint; // else someone has undrained it, and it is left as it is

    // What it found.
    bool deleted, undrained, was_tainted, was_cordoned, cordon_was_ours;
    bool is_ready, was_fenced, fence_was_ours;
    uint64_t version;    // of the node afterwards
    span_t excluded_for; // by then, as a least value
};

// A node that has been deleted is no failure.
bool node_edit_apply(struct node_edit *edit, struct client *client, struct error *error);
