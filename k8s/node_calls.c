#include "k8s/node_calls.h"

#include "k8s/calls.h"

#include <inttypes.h>

char *node_lease_path(const char *node)
{
    return url_path(LEASE_API, NODE_LEASE_NAMESPACE, "leases", node, "");
}

// Takes `operations`.
static struct request *patch_node(struct client *client, struct call call, const struct node *node,
                                  json_t *operations)
{
    call.content_type = "application/json-patch+json";
    return call_send(client, call, "PATCH", node_path(node->name), operations);
}

struct request *call_add_suspect_taint(struct client *client, struct call call,
                                       const struct node *node)
{
    json_t *taint = json_pack("{ss ss ss}", "key", suspect_taint.key, "effect", "NoSchedule",
                              "timeAdded", wall_format(client_server_time(client), 0).text);
    bool first = !node->taint_count;
    return patch_node(client, call, node,
                      json_pack("[{ss ss so} {ss ss so}]", "op", "replace", "path",
                                "/metadata/resourceVersion", "value",
                                json_sprintf("%" PRIu64, node->version), "op", "add", "path",
                                first ? "/spec/taints" : "/spec/taints/-", "value",
                                first ? json_pack("[o]", taint) : taint));
}

struct request *call_remove_suspect_taint(struct client *client, struct call call,
                                          const struct node *node)
{
    ptrdiff_t index = node_find_taint(node, &suspect_taint) - node->taints;
    return patch_node(client, call, node,
                      json_pack("[{ss so ss} {ss so}]", "op", "test", "path",
                                json_sprintf("/spec/taints/%td/key", index), "value",
                                suspect_taint.key, "op", "remove", "path",
                                json_sprintf("/spec/taints/%td", index)));
}
