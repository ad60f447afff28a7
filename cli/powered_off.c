#include "cli/powered_off.h"

#include "cli/question.h"
#include "cli/render.h"
#include "drain/answer.h"
#include "drain/leader.h"
#include "drain/record.h"
#include "k8s/calls.h"
#include "k8s/node_calls.h"

#include <unistd.h>

// A kubelet's own setting, for a Lease that names none.
#define USUAL_LEASE (40 * SECOND)

// The kubelet's clock may be wrong, so the server's time of the last write counts too.
static wall_t last_renewal(const json_t *lease)
{
    wall_t latest = json_time_at(lease, "spec.renewTime");
    size_t i;
    const json_t *each, *managers = json_at(lease, "metadata.managedFields");
    json_array_foreach(managers, i, each) {
        if (streq(json_text_at(each, "manager"), "kubelet"))
            latest.ms = MAX(latest.ms, json_time_at(each, "time").ms);
    }
    return latest;
}

static bool check_node(struct client *client, const char *name, struct error *error)
{
    AUTO_FREE char *path = node_path(name), *lease_path = node_lease_path(name);
    AUTO_ANSWER node = exchange(client, path, NULL);
    if (!node.body)
        return fail(error, "can't read node %s: %.700s", name, node.description.text);
    if (node_is_ready(node.body))
        return fail(error, "%s is Ready, so its machine is not off", name);
    AUTO_ANSWER lease = exchange(client, lease_path, NULL);
    if (!lease.body)
        return lease.status == 404 ||
               fail(error, "can't tell whether the kubelet of %s is silent: %.700s", name,
                    lease.description.text);
    span_t lasts = lease_lasts(lease.body) ? lease_lasts(lease.body) : USUAL_LEASE;
    int64_t age = (client_server_time(client).ms - last_renewal(lease.body).ms) / 1000;
    return span_times(age, SECOND) >= lasts ||
           fail(error,
                "the kubelet of %s renewed its Lease %s ago, so its machine may be running; if "
                "it is off, try again once that is %s",
                name, span_format(MAX(age, 0) * SECOND).text, span_format(lasts).text);
}

bool check_nodes_are_silent(const struct targets *targets, struct error *error)
{
    for (size_t i = 0; i < targets->count; i++) {
        if (!check_node(targets->client, targets->names[i], error))
            return fail_within(error, "nothing was changed");
    }
    return true;
}

static void show_what_is_freed(const struct forecast *plan)
{
    size_t count = 0;
    for (const struct row *row = plan->rows; row < plan->rows + plan->count; row++) {
        const struct pod *pod = row->input.pod;
        if (!row_leaves(row) && !pod->terminating)
            continue;
        if (!count++)
            screen_say("These pods are deleted without their kubelet's word that they have ended:");
        AUTO_BUFFER claims = {0};
        for (const char **claim = pod->claims; claim && *claim; claim++)
            buffer_printf(&claims, "%s%s", claims.length ? ", " : ", which frees the claim ",
                          *claim);
        screen_say("  %s/%s on %s%s", pod->namespace, pod->name, pod->node, buffer_text(&claims));
    }
    screen_say(count ? "Their volumes are detached without an unmount. If a machine still runs, "
                       "its data can be corrupted."
                     : "No pod has to be freed.");
}

bool confirm_powered_off(const struct targets *targets, const struct forecast *plan,
                         struct error *error)
{
    show_what_is_freed(plan);
    bool asks = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
    if ((asks || targets->options->yes) && targets->options->dry_run)
        return true;
    // A machine may have come back while the plan was made, or while the question stood.
    if (targets->options->yes ||
        (asks &&
         user_agrees(targets->count == 1 ? "Is the machine off?" : "Are the machines off?")))
        return check_nodes_are_silent(targets, error);
    error->status = STATUS_DANGER;
    return fail(error, "nothing was changed%s",
                asks ? "" : ", as there is no terminal to ask on; add --yes");
}
