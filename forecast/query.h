// What the flags of a command ask of a forecast.
#pragma once

#include "config/policy_file.h"
#include "forecast/acceptance.h"
#include "forecast/syntax.h"
#include "k8s/client.h"

struct query {
    struct client *client; // NULL with a dump
    const char **dump_paths;
    size_t dump_count;       // 0 with a client
    const char *policy_path; // of `tried`; NULL for the installed policy
    const char *controller_namespace;
    const char *namespace; // NULL is all
    const char *subject;   // explain's argument
    char **node_names;
    size_t node_name_count;
    const char *selector_text; // NULL without a selector
    struct selector selector;
    struct taint_edit *edits;
    size_t edit_count;
    bool cordon;                     // previewed with the edits
    bool only_new_outages;           // a workload that is down already is no danger
    bool untainted_too;              // where no node is named or selected
    const struct acceptance *accept; // may be NULL
    struct policy_file tried;
    bool (*leader_has_lapsed)(struct client *client, const char *namespace); // may be NULL
};
