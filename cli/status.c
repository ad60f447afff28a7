// The command `status`. It only reads, and no pods: the leader puts what it knows into the ledger.
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/history_view.h"
#include "cli/status_health.h"
#include "cli/status_view.h"
#include "eviction/rules/failures.h"
#include "forecast/snapshot/fetch.h"

// The history's drains and failures that have not ended, by kind and node.
static json_t *index_open_entries(const json_t *history)
{
    size_t i;
    json_t *entry, *index = json_pack("{s{} s{}}", "drain", "failure");
    json_array_foreach(json_at(history, "entries"), i, entry) {
        if (!json_at(entry, "ended"))
            json_object_set(json_object_get(index, json_text_at(entry, "kind")),
                            json_text_at(entry, "node"), entry);
    }
    return index;
}

static json_t *node_json(const struct node *node, const char *state, const json_t *entry,
                         const char *cause, const char *command, const char *flags)
{
    AUTO_FREE char *line = xasprintf("%s %s%s", command, node->name, flags);
    return json_pack("{so ss sO? so so}", "name", json_safe_string(node->name, 300), "state", state,
                     "since", json_at(entry, "began"), "cause", json_safe_string(cause, 1000),
                     "command", json_safe_string(line, 1000));
}

static json_t *failed_node_json(const struct node *node, const struct taint *taint,
                                const json_t *entry)
{
    if (taint_same(taint, &suspect_taint))
        return node_json(node, "suspect", entry, "its kubelet has stopped renewing its Lease",
                         "kubectl describe node", "");
    if (taint_kind(taint) == TAINT_OUT_OF_SERVICE)
        return node_json(node, "failed", entry,
                         "it is out of service, and takes no pods until that taint is taken off",
                         node->drain ? "evictd undrain" : "kubectl describe node", "");
    return node_json(node, "failed", entry,
                     streq(taint->key, taint_keys[TAINT_UNREACHABLE])
                         ? "Kubernetes can't reach its kubelet"
                         : "its kubelet reports that it is not ready",
                     "evictd plan", "");
}

// NULL unless `drain` or a taint is emptying it, or another tool is.
static json_t *draining_node_json(const struct node *node, const json_t *entry)
{
    bool own = false;
    for (size_t i = 0; i < node->taint_count; i++)
        own |= taint_is_own_drain(&node->taints[i]);
    // The entry may be out of date.
    if (!own && !(entry && (node->cordoned || node->taint_count)))
        return NULL;
    const char *by = !own ? json_text_at(entry, "by") : node->tainted_by ? node->tainted_by : "";
    const char *taint = json_text_at(entry, "taint");
    bool held = !own && streq(taint, "evictd/eviction:NoSchedule");
    bool empty = json_at(entry, "emptied");
    AUTO_FREE char *cause =
        own || held ? xasprintf("%s was run%s%s", own ? "`evictd drain`" : "another tool",
                                *by ? " by " : "", by)
                    : xasprintf("it has the taint %s%s%s", taint, *by ? ", set by " : "", by);
    return node_json(node, empty ? "drained" : "draining", entry, cause,
                     held    ? "evictd plan"
                     : empty ? "evictd undrain"
                             : "evictd wait",
                     held ? " --taint evictd/eviction:NoSchedule" : "");
}

// Those that have failed come first.
static json_t *nodes_json(const struct snapshot *snapshot, const json_t *history)
{
    AUTO_JSON open = index_open_entries(history);
    AUTO_JSON draining = json_array();
    json_t *nodes = json_array();
    for (size_t i = 0; i < snapshot->node_count; i++) {
        const struct node *node = snapshot->nodes[i];
        const struct taint *failure = node_gravest_failure_taint(node);
        const json_t *entry =
            json_object_get(json_at(open, failure ? "failure" : "drain"), node->name);
        json_array_append_new(failure ? nodes : draining,
                              failure ? failed_node_json(node, failure, entry)
                                      : draining_node_json(node, entry));
    }
    json_array_extend(nodes, draining);
    return nodes;
}

// The caller frees. A workload that is down may have no pod to explain, but its Events tell why.
static char *command_for(const json_t *item)
{
    const char *namespace = json_text_at(item, "namespace"),
               *workload = json_text_at(item, "workload");
    if (!*workload)
        return xasprintf("evictd explain -n %s %s", namespace, json_text_at(item, "name"));
    return strncmp(workload, "Other/", 6) == 0
               ? xasprintf("kubectl get pods -n %s -o wide", namespace)
               : xasprintf("kubectl describe -n %s %s", namespace, workload);
}

static json_t *with_commands(const json_t *items)
{
    size_t i;
    json_t *item, *copies = json_array();
    json_array_foreach(items, i, item) {
        AUTO_FREE char *command = command_for(item);
        json_t *copy = json_copy(item);
        json_object_set_new(copy, "command", json_safe_string(command, 1000));
        json_array_append_new(copies, copy);
    }
    return copies;
}

static json_t *report_of(struct client *client, const struct options *options,
                         const struct snapshot *snapshot)
{
    __attribute__((cleanup(installation_free))) struct installation installation = {0};
    installation_note_ledger(&installation, snapshot->ledger);
    json_t *report = json_object();
    AUTO_JSON status = check_health(report, client, snapshot->controller_namespace,
                                    snapshot->ledger, &installation);
    AUTO_JSON history = ledger_read_json(snapshot->ledger, "history");
    wall_t now = moment_now().wall, since = {MAX(now.ms - options->since / MILLISECOND, 0)};
    json_object_update_new(
        report,
        json_pack("{so so sO? so sO? ss so sO?}", "nodes", nodes_json(snapshot, history),
                  "workloads", with_commands(json_at(status, "workloads")), "workloadCount",
                  json_at(status, "workloadCount"), "pods", with_commands(json_at(status, "pods")),
                  "podCount", json_at(status, "podCount"), "since", wall_format(since, 3).text,
                  "history", history_since(history, since, now), "droppedUntil",
                  json_at(history, "droppedUntil")));
    return report;
}

bool command_status(const struct options *options, struct error *error)
{
    AUTO_CONNECTION connection;
    if (!connection_open(&connection, options, error))
        return false;
    struct client *client = &connection.client;
    __attribute__((cleanup(snapshot_free))) struct snapshot snapshot = {0};
    if (snapshot_list(&snapshot, client, KIND_NODE, NULL, error) != READ_OK ||
        !snapshot_fetch_ledger(&snapshot, client, options->controller_namespace, error))
        return false;
    if (!snapshot.ledger && snapshot.ledger_denied)
        return fail(error,
                    "can't read the ConfigMap " LEDGER_NAME "; the chart's reader role allows "
                    "that, and --controller-namespace says where it is");
    AUTO_JSON report = report_of(client, options, &snapshot);
    struct screen screen = screen_of_stdout(mono_now());
    screen.wide = options->output == OUTPUT_WIDE;
    if (options->output == OUTPUT_JSON) {
        AUTO_FREE char *text =
            json_dumps(report, JSON_ENSURE_ASCII | JSON_INDENT(2) | JSON_REAL_PRECISION(12));
        buffer_printf(&screen.text, "%s\n", text);
    } else {
        render_status(&screen, report, options->since);
    }
    screen_flush(&screen);
    *error = (struct error){0};
    return json_is_true(json_at(report, "healthy"));
}
