#include "base/log.h"
#include "controller/controller.h"

static void on_node(void *context, struct node *node, bool live)
{
    engine_put_node(((struct controller *)context)->engine, node, live, moment_now());
}

static void on_node_gone(void *context, const char *name)
{
    engine_drop_node(((struct controller *)context)->engine, name);
}

static void on_node_list_begin(void *context)
{
    engine_begin_node_list(((struct controller *)context)->engine);
}

static void on_node_list_end(void *context)
{
    struct controller *controller = context;
    engine_end_node_list(controller->engine);
    if (controller->node_access.succeeded)
        LOG(LEVEL_INFO, "nodes listed again", NULL);
    controller->node_access.succeeded = true;
}

static void on_node_list_failure(void *context, const struct reply *reply, unsigned failures)
{
    struct controller *controller = context;
    access_note_failure(controller, &controller->node_access, "can't list nodes", reply, failures);
}

static void look_for_built_in(struct controller *controller, const struct pod *pod)
{
    if (pod->disruption != DISRUPTION_BUILT_IN || controller->built_in_seen)
        return;
    controller->built_in_seen = true;
    AUTO_FREE char *name = xasprintf("%s/%s", pod->namespace, pod->name);
    const char *advice =
        "evictd can act earlier than it but never later, and budgets, holds, pause and limits "
        "don't restrain it; where you can, start kube-controller-manager with "
        "--controllers=*,-taint-eviction-controller";
    LOG(LEVEL_WARN, "built-in controller detected", "pod", name, "reason", "DeletionByTaintManager",
        "detail", advice);
}

static void on_pod_list(void *context, const char *node, struct pod **pods, size_t count)
{
    struct controller *controller = context;
    for (size_t i = 0; i < count; i++)
        look_for_built_in(controller, pods[i]);
    engine_put_pods(controller->engine, node, pods, count, moment_now());
}

static void on_pod(void *context, struct pod *pod, bool gone)
{
    struct controller *controller = context;
    look_for_built_in(controller, pod);
    engine_put_pod(controller->engine, pod, gone, moment_now());
}

static void on_doubt(void *context, const char *node)
{
    engine_doubt_pods(((struct controller *)context)->engine, node);
}

static void follow(void *context, const char *node)
{
    pod_feed_follow(&((struct controller *)context)->pods, node);
}

static void unfollow(void *context, const char *node)
{
    pod_feed_unfollow(&((struct controller *)context)->pods, node);
}

static void relist_nodes(void *context)
{
    node_feed_relist(&((struct controller *)context)->nodes);
}

static void on_regained(void *context, span_t lost_for)
{
    struct controller *controller = context;
    LOG(LEVEL_WARN, "API server regained", "after", span_format(lost_for - lost_for % SECOND).text,
        "detail", "not-ready and unreachable taints may be stale, so removals for them wait 90s");
    engine_api_regained(controller->engine, mono_now());
    // etcd may have been restored, and a watch from a version of the lost future stays silent.
    node_feed_relist(&controller->nodes);
    pod_feed_restart(&controller->pods);
}

void feeds_init(struct controller *controller)
{
    struct client *client = &controller->client;
    client->on_regained = on_regained;
    client->context = controller;
    node_feed_init(&controller->nodes, client,
                   (struct node_feed_hooks){on_node, on_node_gone, on_node_list_begin,
                                            on_node_list_end, on_node_list_failure, controller});
    pod_feed_init(&controller->pods, client,
                  (struct pod_feed_hooks){on_pod_list, on_pod, on_doubt, controller});
    controller->engine =
        engine_create((struct engine_hooks){follow, unfollow, relist_nodes, report_notice,
                                            report_taint_ended, controller},
                      &controller->policy.current->policy, arc4random());
}
