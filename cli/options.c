#include "cli/options.h"

#include "base/text.h"
#include "controller/guard.h"
#include "forecast/dangers.h"
#include "model/names.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>

const char *const command_names[] = {"run",     "status",  "plan",      "explain",      "drain",
                                     "wait",    "undrain", "hand-back", "check-config", "health",
                                     "version", "help",    NULL};

static const struct {
    const char *arguments, *summary;
    size_t fewest, most;
    const char *examples;
} commands[] = {
    {"", "Run the controller", 0, 0, "  evictd run --config policy.yaml --dry-run\n"},
    {"", "Show whether evictd works, what it is doing, and what happened lately", 0, 0,
     "  evictd status\n"
     "  evictd status --since 72h -o json\n"},
    {" [NODE...]", "Show who leaves, when, and what becomes of them", 0, SIZE_MAX,
     "  evictd plan node-3 --taint maintenance=true:NoExecute\n"
     "  evictd plan -l pool=spot --watch\n"
     "  kubectl get nodes,pods,pdb -A -o json | evictd plan -f -\n"},
    {" POD", "Show why a pod leaves or stays, or why it went", 1, 1,
     "  evictd explain -n shop web-7d9c-x2x\n"
     "  evictd explain -n shop deploy/web\n"},
    {" NODE...", "Show the plan, then empty nodes and wait for their workloads", 0, SIZE_MAX,
     "  evictd drain node-3 --dry-run\n"
     "  evictd drain node-3 --accept pending,downtime:monitoring/grafana\n"
     "  evictd drain -l topology.kubernetes.io/zone=b --yes --timeout 20m\n"},
    {" NODE...", "Wait until tainted nodes are empty and their workloads Ready", 0, SIZE_MAX,
     "  evictd wait node-3 --timeout 10m && ssh node-3 reboot\n"},
    {" NODE...", "Lift the taint and the cordon that drain set", 0, SIZE_MAX,
     "  evictd undrain node-3 --wait --timeout 15m\n"},
    {"", "Give held and detached pods back to Kubernetes' own controllers", 0, 0,
     "  evictd hand-back --yes\n"},
    {" FILE", "Check a policy file, or the policy in Helm values", 1, 1,
     "  evictd check-config values.yaml\n"},
    {" URL", "Wait up to 30 s for a running evictd to answer 200", 1, 1,
     "  evictd health http://localhost:8080/readyz\n"},
    {"", "Print the version", 0, 0},
    {" [COMMAND]", "Print help", 0, 1},
};

enum flag_kind {
    TEXT,
    TEXTS,
    SWITCH,
    SPAN,
    TIMEOUT,
    NUMBER,
    LOG_FORMAT,
    OUTPUT,
    DANGERS,
    ACCEPTANCE,
    LEVEL
};
enum {
    RUN = 1 << COMMAND_RUN,
    STATUS = 1 << COMMAND_STATUS,
    PLAN = 1 << COMMAND_PLAN,
    LOOK = PLAN | 1 << COMMAND_EXPLAIN,
    HAND_BACK = 1 << COMMAND_HAND_BACK,
    DRAIN = 1 << COMMAND_DRAIN,
    UNDRAIN = 1 << COMMAND_UNDRAIN,
    ON_NODES = DRAIN | 1 << COMMAND_WAIT | UNDRAIN,
    CLIENTS =
        STATUS | LOOK | ON_NODES | HAND_BACK, // the commands that use the operator's credentials
    ALL = 0xffff
};

#define AT(field) offsetof(struct options, field)

static const struct flag {
    const char *name;
    char letter;
    unsigned commands;
    enum flag_kind kind;
    size_t offset;
    const char *value, *help;
} flags[] = {
    {"taint", 0, LOOK, TEXTS, AT(taints), "KEY=VALUE:EFFECT",
     "preview a taint; repeatable; a trailing - removes"},
    {"selector", 'l', PLAN | ON_NODES, TEXT, AT(selector), "LABELS", "choose nodes by label"},
    {"namespace", 'n', LOOK, TEXT, AT(namespace), "NAME", "the namespace of the pods"},
    {"all-namespaces", 'A', PLAN, SWITCH, AT(all_namespaces), "",
     "pods of every namespace (the default)"},
    {"since", 0, STATUS, TIMEOUT, AT(since), "TIME", "how far back the history goes (24h)"},
    {"output", 'o', STATUS | LOOK, OUTPUT, AT(output), "table|wide|json", "output format (table)"},
    {"watch", 'w', PLAN, SWITCH, AT(watch), "", "keep the plan up to date until interrupted"},
    {"filename", 'f', LOOK, TEXTS, AT(files), "PATH",
     "read a dump: a file, a folder or -; repeatable"},
    {"fail-on", 0, PLAN, DANGERS, AT(fail_on), "DANGER,...|any",
     "exit 3 if the plan has one of these"},
    {"config", 0, LOOK, TEXT, AT(config), "FILE", "try this policy instead of the installed one"},
    {"controller-namespace", 0, STATUS | LOOK | ON_NODES, TEXT, AT(controller_namespace), "NAME",
     "where evictd is installed (searched for)"},
    {"config", 0, RUN, TEXT, AT(config), "FILE", "the policy; reloaded when it changes"},
    {"config-map", 0, RUN, TEXT, AT(config_map), "NAME",
     "the policy, watched in a ConfigMap's policy.yaml"},
    {"guard", 0, RUN, SWITCH, AT(guard), "", "keep the chart's admission policy in force"},
    {"namespace", 'n', RUN, TEXT, AT(namespace), "NAME",
     "for the Lease and ledger (the context's)"},
    {"dry-run", 0, RUN, SWITCH, AT(dry_run), "", "decide, log and count, but remove nothing"},
    {"http-address", 0, RUN, TEXT, AT(http_address), "ADDRESS",
     "for /metrics and the probes (:8080)"},
    {"webhook-address", 0, RUN, TEXT, AT(webhook_address), "ADDRESS",
     "serve the Eviction webhook, as on :10250 (off)"},
    {"webhook-cert-lifetime", 0, RUN, SPAN, AT(certificate_lifetime), "TIME",
     "of its certificate; renewed half way (24h)"},
    {"leader-elect", 0, RUN, SWITCH, AT(leader_elect), "",
     "act only with the Lease (on; =false for off)"},
    {"leader-elect-lease-duration", 0, RUN, SPAN, AT(lease.duration), "TIME",
     "a standby's wait for a silent leader (15s)"},
    {"leader-elect-renew-deadline", 0, RUN, SPAN, AT(lease.renew_deadline), "TIME",
     "how long a leader acts without renewing (10s)"},
    {"leader-elect-retry-period", 0, RUN, SPAN, AT(lease.retry_period), "TIME",
     "time between renewals (2s)"},
    {"kube-api-qps", 0, RUN, NUMBER, AT(qps), "N",
     "API requests a second; 0 leaves the pace to the server (0)"},
    {"kube-api-burst", 0, RUN, NUMBER, AT(burst), "N", "API requests at once (200)"},
    {"logging-format", 0, RUN, LOG_FORMAT, AT(json_logs), "text|json", "log format (text)"},
    {"yes", 'y', HAND_BACK, SWITCH, AT(yes), "", "don't ask first"},
    {"yes", 'y', DRAIN, SWITCH, AT(yes), "", "accept every danger that the plan shows"},
    {"accept", 0, DRAIN, ACCEPTANCE, AT(accept), "DANGER[:NAMESPACE/NAME]",
     "go on past it; repeatable, or with commas"},
    {"dry-run", 0, DRAIN, SWITCH, AT(dry_run), "",
     "show the plan and check it, but change nothing"},
    {"powered-off", 0, DRAIN, SWITCH, AT(powered_off), "",
     "the machine is off: free its pods and volumes"},
    {"balancer-delay", 0, DRAIN, TIMEOUT, AT(balancer_delay), "TIME",
     "time for load balancers to drop a node (30s)"},
    {"wait", 0, UNDRAIN, SWITCH, AT(wait), "", "wait for the workloads that waited for the nodes"},
    {"output", 'o', ON_NODES, OUTPUT, AT(output), "table|json",
     "json prints one summary, and progress on stderr"},
    {"timeout", 0, ON_NODES, TIMEOUT, AT(timeout), "TIME", "exit 1 after this long (none)"},
    {"kubeconfig", 0, ALL, TEXT, AT(kube.kubeconfig), "FILE",
     "credentials (found as kubectl finds them)"},
    {"context", 0, ALL, TEXT, AT(kube.context), "NAME", "the kubeconfig's context to use"},
    {"cluster", 0, CLIENTS, TEXT, AT(kube.cluster), "NAME", "the kubeconfig's cluster to use"},
    {"user", 0, CLIENTS, TEXT, AT(kube.user), "NAME", "the kubeconfig's user to use"},
    {"server", 's', CLIENTS, TEXT, AT(kube.server), "URL", "the API server's address"},
    {"token", 0, CLIENTS, TEXT, AT(kube.token), "TOKEN", "a bearer token"},
    {"as", 0, CLIENTS, TEXT, AT(kube.as), "USER", "impersonate this user"},
    {"as-group", 0, CLIENTS, TEXTS, AT(kube.as_groups), "GROUP",
     "impersonate this group; repeatable"},
    {"request-timeout", 0, CLIENTS, TIMEOUT, AT(kube.request_timeout), "TIME",
     "give up on a request after this long"},
    {"v", 'v', ALL, LEVEL, AT(verbose), "", "also log each API request"},
    {"help", 'h', ALL, SWITCH, AT(help), "", "print help"},
};

static bool takes_value(const struct flag *flag)
{
    return flag->kind != SWITCH && flag->kind != LEVEL;
}

static bool set(struct options *options, const struct flag *flag, const char *value,
                struct error *error)
{
    static const char *const truths[] = {"false", "true", "0", "1", "False", "True", NULL};
    void *field = (char *)options + flag->offset;
    const char *expected = flag->value;
    char *end;
    int64_t level = 1;
    switch (flag->kind) {
    case TEXT:
        *(const char **)field = value;
        return true;
    case TEXTS:
        *APPEND(((struct texts *)field)->items, ((struct texts *)field)->count) = value;
        return true;
    case DANGERS:
        return dangers_parse(value, field, error) || fail_within(error, "--%s", flag->name);
    case ACCEPTANCE:
        return acceptance_parse(field, value, error) || fail_within(error, "--%s", flag->name);
    case TIMEOUT:
        if (span_parse(value, field))
            return true;
        expected = "a duration such as 30s";
        break;
    case OUTPUT:
        *(enum output *)field = streq(value, "json")   ? OUTPUT_JSON
                                : streq(value, "wide") ? OUTPUT_WIDE
                                                       : OUTPUT_TABLE;
        if (text_index(value, (const char *const[]){"table", "text", "wide", "json", NULL}) >= 0)
            return true;
        break;
    case SWITCH:
        *(bool *)field = !value || text_index(value, truths) % 2 == 1;
        if (!value || text_index(value, truths) >= 0)
            return true;
        expected = "true or false";
        break;
    case LEVEL:
        if (!value || text_to_int(value, &level)) {
            *(bool *)field = level > 0;
            return true;
        }
        expected = "a number";
        break;
    case SPAN:
        if (span_parse(value, field) && *(span_t *)field >= 10 * MILLISECOND &&
            *(span_t *)field <= 24 * HOUR)
            return true;
        expected = "a duration such as 15s";
        break;
    case NUMBER:
        *(double *)field = strtod(value, &end);
        if (end != value && !*end && isfinite(*(double *)field))
            return true;
        expected = "a number";
        break;
    case LOG_FORMAT:
        *(bool *)field = streq(value, "json");
        if (streq(value, "json") || streq(value, "text") || streq(value, "table"))
            return true;
        break;
    }
    return fail(error, "--%s can't be \"%s\"; use %s", flag->name, value, expected);
}

// Only a flag of the command that was given can be what was meant.
static bool unknown_flag(const char *word, unsigned wanted, struct error *error)
{
    const char *names[COUNT(flags) + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(flags); i++) {
        if (flags[i].commands & wanted)
            names[count++] = flags[i].name;
    }
    AUTO_FREE char *typed = xstrndup(word, strcspn(word, "=")); // the value may be a credential
    const char *nearest =
        strlen(typed) > 3 ? text_nearest(typed + strspn(typed, "-"), names) : NULL;
    if (nearest)
        return fail(error, "unknown flag %s; did you mean --%s? See evictd --help", typed, nearest);
    return fail(error, "unknown flag %s; see evictd --help", typed);
}

// A bit for the first word that is a command, or ALL.
static unsigned command_among(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int command = text_index(argv[i], command_names);
        if (command >= 0)
            return 1U << command;
    }
    return ALL;
}

static const struct flag *find_flag(const char *name, int letter, unsigned wanted)
{
    for (size_t i = 0; i < COUNT(flags); i++) {
        if ((name ? streq(flags[i].name, name) : flags[i].letter == letter) &&
            flags[i].commands & wanted)
            return &flags[i];
    }
    return NULL;
}

// Sets the flags. `refused_by` gets, for each command, a given flag that it does not take.
static bool read_flags(struct options *options, int argc, char **argv, const char **refused_by,
                       struct error *error)
{
    struct option longs[COUNT(flags) + 1] = {0};
    for (size_t i = 0; i < COUNT(flags); i++)
        longs[i] = (struct option){flags[i].name,
                                   takes_value(&flags[i]) ? required_argument : optional_argument};
    optind = opterr = 0;
    for (int index, letter;
         (letter = getopt_long(argc, argv, ":l:n:o:f:s:v::Awyh", longs, &index)) != -1;) {
        const char *word = argv[optind - 1 - (optarg && optarg == argv[optind - 1])];
        if (letter == ':')
            return fail(error, "%s needs a value; see evictd --help", word);
        if (letter == '?')
            return unknown_flag(optopt ? (char[]){'-', (char)optopt, '\0'} : word,
                                command_among(argc, argv), error);
        const struct flag *flag = find_flag(letter ? NULL : longs[index].name, letter, ALL);
        // An abbreviation would stop working as soon as a later flag began the same way.
        if (!letter && strcspn(word + 2, "=") != strlen(flag->name))
            return unknown_flag(word, command_among(argc, argv), error);
        if (!set(options, flag, letter && optarg && *optarg == '=' ? optarg + 1 : optarg, error))
            return false;
        for (unsigned command = 0; command < COUNT(commands); command++) {
            if (!find_flag(flag->name, 0, 1U << command))
                refused_by[command] = flag->name;
        }
    }
    return true;
}

static bool find_command(const char *word, enum command *command, struct error *error)
{
    int index = text_index(word, command_names);
    if (index < 0) {
        AUTO_FREE char *advice = text_suggest(word, command_names);
        return fail(error, "unknown command \"%s\"; %s", word, advice);
    }
    *command = (enum command)index;
    return true;
}

static bool check_run_flags(const struct options *options, struct error *error)
{
    const struct lease_timing *lease = &options->lease;
    if (lease->duration <= lease->renew_deadline ||
        lease->renew_deadline <= lease->retry_period * 6 / 5)
        return fail(error,
                    "two replicas could lead at once; make --leader-elect-lease-duration longer "
                    "than the renew deadline, and that longer than 1.2 retry periods");
    if (options->guard && options->leader_elect && lease->duration > GUARD_LONGEST_LEASE)
        return fail(error,
                    "the guard would expire during a failover; with --guard, make "
                    "--leader-elect-lease-duration %s or less",
                    span_format(GUARD_LONGEST_LEASE).text);
    if (options->certificate_lifetime < 10 * SECOND)
        return fail(error, "--webhook-cert-lifetime leaves no time to renew; make it 10s or more");
    if (options->config && options->config_map)
        return fail(error, "the policy has one source; leave out --config or --config-map");
    if (options->config_map && !name_is_subdomain(options->config_map))
        return fail(error,
                    "\"%.300s\" is not a ConfigMap's name; give --config-map the name alone, and "
                    "--namespace its namespace",
                    options->config_map);
    if (options->qps > 0 && options->qps < 1)
        return fail(error, "--kube-api-qps is so low that each node read would go stale before its "
                           "removal; make it 1 or more");
    return options->qps <= 0 || options->burst >= 1 ||
           fail(error, "--kube-api-burst allows no request; make it 1 or more");
}

bool options_parse(struct options *options, int argc, char **argv, struct error *error)
{
    *options = (struct options){.command = COMMAND_HELP,
                                .http_address = ":8080",
                                .certificate_lifetime = 24 * HOUR,
                                .balancer_delay = 30 * SECOND,
                                .since = 24 * HOUR,
                                .leader_elect = true,
                                .lease = {15 * SECOND, 10 * SECOND, 2 * SECOND},
                                .burst = 200};
    if (argc == 2 && streq(argv[1], "--version")) {
        options->command = COMMAND_VERSION;
        return true;
    }
    const char *refused_by[COUNT(commands)] = {0};
    if (!read_flags(options, argc, argv, refused_by, error))
        return false;
    if (optind == argc)
        return options->help || fail(error, "no command given; see evictd --help");
    if (!find_command(argv[optind], &options->command, error))
        return false;
    options->arguments = argv + optind + 1;
    options->argument_count = (size_t)(argc - optind - 1);
    options->help |= options->command == COMMAND_HELP;
    if (options->command == COMMAND_HELP && options->argument_count)
        return find_command(options->arguments[0], &options->command, error);
    if (options->help)
        return true;

    const char *name = command_names[options->command];
    size_t most = commands[options->command].most;
    if (refused_by[options->command])
        return fail(error, "%s has no flag --%s; see evictd %s --help", name,
                    refused_by[options->command], name);
    if (options->argument_count > most)
        return fail(error,
                    "unexpected argument \"%s\"; use evictd %s%s, and = to give a switch a value",
                    options->arguments[most], name, commands[options->command].arguments);
    if (options->argument_count < commands[options->command].fewest)
        return fail(error, "an argument is missing; use evictd %s%s", name,
                    commands[options->command].arguments);
    if (options->command == COMMAND_UNDRAIN && options->timeout && !options->wait)
        return fail(error, "undrain has nothing to time; add --wait, or leave out --timeout");
    return check_run_flags(options, error);
}

void options_free(struct options *options)
{
    acceptance_free(&options->accept);
    free(options->taints.items);
    free(options->files.items);
    free(options->kube.as_groups.items);
}

void options_print_help(enum command command)
{
    if (command == COMMAND_HELP) {
        puts("evictd removes pods from tainted Kubernetes nodes, on time and within their "
             "budgets.\n\n"
             "Usage: evictd COMMAND [FLAGS]\n\nCommands:");
        for (size_t i = 0; i < COUNT(commands); i++) {
            AUTO_FREE char *usage = xasprintf("%s%s", command_names[i], commands[i].arguments);
            printf("  %-20s %s\n", usage, commands[i].summary);
        }
    } else {
        printf("%s.\n\nUsage: evictd %s%s [FLAGS]\n", commands[command].summary,
               command_names[command], commands[command].arguments);
    }
    if (commands[command].examples)
        printf("\nExamples:\n%s", commands[command].examples);
    puts("\nFlags:");
    for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++) {
        if (!(flag->commands & 1U << command))
            continue;
        AUTO_FREE char *usage =
            flag->letter ? xasprintf("-%c, --%s %s", flag->letter, flag->name, flag->value)
                         : xasprintf("    --%s %s", flag->name, flag->value);
        printf("  %-39s %s\n", usage, flag->help);
    }
    if (command == COMMAND_HELP)
        puts("\nevictd COMMAND --help lists a command's own flags.");
}
