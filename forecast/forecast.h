// What will happen to the pods of a snapshot.
#pragma once

#include "base/text.h"
#include "eviction/rules/stamps.h"
#include "forecast/guard_status.h"
#include "forecast/impact.h"
#include "forecast/subject.h"

struct forecast_input {
    const struct snapshot *snapshot;
    const struct policy *policy;
    const struct clocks *clocks; // these two run beside the snapshot's nodes
    const bool *chosen;
    const struct saved_waits *saved;
    bool dry_run;           // by the controller's flag or by the policy
    bool without_placement; // every replacement is taken to find room
    bool only_new_outages;  // as in struct query
    bool cannot_detach;     // the controller may not patch pods

    struct subject shown; // of the pods on the chosen nodes, those that get a row
};

struct forecast {
    struct moment now;
    enum guard_status guard;
    struct row *rows; // those that leave first, in their order
    size_t count;
    struct impact *impacts; // worst first, by hh.next; those that are not `hit` too
    char *heading;
    struct lines notes; // what the forecast rests on
};

unsigned forecast_dangers(const struct forecast *forecast); // a bit for each
unsigned forecast_unaccepted_dangers(const struct forecast *forecast);
#define forecast_note(forecast, ...) lines_add(&(forecast)->notes, __VA_ARGS__)
void forecast_free(struct forecast *forecast);
