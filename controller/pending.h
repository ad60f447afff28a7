// An action whose answer the engine waits for.
#pragma once

#include "controller/feeds.h"

struct requests {
    struct client *client;
    struct engine *engine;
    struct feeds *feeds;

    struct pending_request *pending;
    bool lists_first;                      // whose turn it is at the rate limit
    unsigned read_failures, missing_nodes; // node reads in a row
    unsigned side_failures;                // other reads in a row
    bool said_forbidden, said_cannot_wake, said_cannot_list;
    mono_t last_sent_at;
};

struct pending_request {
    struct requests *requests;
    void *ticket;
    enum action_kind kind;
    enum workload workload; // of an owner that is read
    const char *node;
    bool first_format;       // of the detached pods that are being listed
    struct request *request; // of a call
    struct listing listing;  // of a list
    struct pod_list listed;  // so far
    struct service_list services;
    struct budget_list budgets;
    struct pending_request *prev, *next;
};

struct pending_request *pending_add(struct requests *requests, const struct action *action);
void pending_finish(struct pending_request *pending);
