// A workload's owner and pods in a forecast, with the replacements that it will get.
#pragma once

#include "base/alarm.h"
#include "forecast/forecast.h"
#include "workload/step.h"

struct forecast_workload {
    struct owner *owner;
    bool guessed; // its owner was not read
    struct member **members;
    size_t count;
    int64_t available; // now
    mono_t over_quota_at;

    // For forecast/stepping.c.
    struct waiting_row *waiting; // in the order of asking
    size_t released;             // and still there, as their budgets have yet to answer
    bool large;                  // so it is stepped as seldom as the controller reconciles it
    mono_t stepped_at;
    struct alarm alarm;
};

// Gives a workload to each impact that has a say in a removal, and each of its rows a member and
// its place in the order.
void members_gather(struct forecast *forecast, const struct forecast_input *input);
void members_free(struct forecast_workload *workload);

struct workload_status members_step(const struct forecast_workload *workload, mono_t now);

struct member member_in(const struct snapshot *snapshot, const struct pod *pod, struct moment now);
bool has_exclusive_claim(const struct pod *pod, const struct snapshot *snapshot);

// A new pod with no node yet.
struct member *members_add(struct forecast_workload *workload, mono_t created_at);
void member_start(struct member *member, mono_t ready_at);
