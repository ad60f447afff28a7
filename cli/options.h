// The command line.
#pragma once

#include "forecast/acceptance.h"
#include "k8s/lease.h"

enum command {
    COMMAND_RUN,
    COMMAND_STATUS,
    COMMAND_PLAN,
    COMMAND_EXPLAIN,
    COMMAND_DRAIN,
    COMMAND_WAIT,
    COMMAND_UNDRAIN,
    COMMAND_HAND_BACK,
    COMMAND_CHECK_CONFIG,
    COMMAND_HEALTH,
    COMMAND_VERSION,
    COMMAND_HELP,
};
extern const char *const command_names[]; // ends with NULL

enum output { OUTPUT_TABLE, OUTPUT_WIDE, OUTPUT_JSON };

// Strings point into argv, and are NULL where a flag without a default is absent.
struct options {
    enum command command;
    bool help;
    char **arguments;
    size_t argument_count;
    struct kube_flags kube;
    const char *config, *namespace;
    bool verbose;

    const char *http_address, *webhook_address, *config_map;
    span_t certificate_lifetime;
    bool leader_elect, dry_run, guard, json_logs;
    struct lease_timing lease;
    double qps, burst;

    struct texts taints, files;
    const char *selector, *controller_namespace;
    unsigned fail_on; // a bit for each enum danger
    enum output output;
    bool watch, all_namespaces;
    span_t since;

    bool yes, wait, powered_off;
    struct acceptance accept;
    span_t balancer_delay;
    span_t timeout; // 0 is none
};

// Free the options afterwards, also after a failure.
bool options_parse(struct options *options, int argc, char **argv, struct error *error);
void options_free(struct options *options);
void options_print_help(enum command command);
