#include "controller/feeds.h"

#include "base/intern.h"
#include "base/log.h"
#include "k8s/decode.h"

// A watch that works shows it every 5 s, and a silent one is opened again after 12 s.
#define WATCH_STALE (20 * SECOND)

static bool on_node(void *context, const json_t *object, const struct event *event)
{
    struct engine *engine = ((struct feeds *)context)->engine;
    if (event && event->type == EVENT_DELETED) {
        const char *name = json_text_at(object, "metadata.name");
        if (*name)
            engine_drop_node(engine, name, mono_now());
        return *name;
    }
    struct node *node = decode_node(object);
    if (!node || !node->version || !*node->uid) {
        node_free(node);
        return false;
    }
    struct sighting seen =
        event ? (struct sighting){.live = true, .lag = event->lag} : SEEN_IN_LIST;
    engine_put_node(engine, node, seen, moment_now());
    return true;
}

static void on_node_list(void *context, const struct list_result *result, bool whole)
{
    struct feeds *feeds = context;
    engine_end_node_list(feeds->engine, whole, mono_now());
    if (!whole) {
        startup_step_failed(&feeds->node_list, "can't list nodes", result->reply,
                            feeds->nodes.failures, feeds->fatal);
        return;
    }
    if (result->undecodable)
        LOG(LEVEL_WARN, "undecodable node", "error", UNDECODABLE, "detail",
            "its pods are left alone until the next list");
    if (feeds->node_list.succeeded)
        LOG(LEVEL_INFO, "nodes listed again", NULL);
    feeds->node_list.succeeded = true;
}

// The guard passes a pod that someone's Eviction has given the condition already. The built-in
// controller then writes its own reason over that one, though it has not caused the removal.
static void look_for_built_in(struct feeds *feeds, const struct pod *pod)
{
    if (pod->disruption != DISRUPTION_BUILT_IN || feeds->built_in_seen ||
        feeds->guard->state == GUARD_ACTIVE)
        return;
    feeds->built_in_seen = true;
    AUTO_FREE char *name = xasprintf("%s/%s", pod->namespace, pod->name);
    const char *advice =
        "it deleted this pod, whatever evictd's budgets, holds, pause and limits; the guard "
        "restrains it while evictd_guard_active is 1 (the chart's guard.enabled), or start "
        "kube-controller-manager with --controllers=*,-taint-eviction-controller";
    LOG(LEVEL_WARN, "built-in controller detected", "pod", name, "reason", "DeletionByTaintManager",
        "detail", advice);
}

void feeds_prune_annotations(const struct feeds *feeds, struct pod *pod)
{
    struct label *kept = NULL;
    size_t count = 0;
    for (size_t i = 0; i < pod->annotations.count; i++) {
        const struct label *each = &pod->annotations.items[i];
        if (policy_reads_annotation(feeds->policy, each->key))
            *APPEND(kept, count) = (struct label){intern(each->key), intern(each->value)};
    }
    labels_free(&pod->annotations);
    pod->annotations = labels_take(kept, count);
}

static void on_pod_list(void *context, const char *node, struct pod_list list, span_t took)
{
    struct feeds *feeds = context;
    for (size_t i = 0; i < list.count; i++) {
        look_for_built_in(feeds, list.pods[i]);
        feeds_prune_annotations(feeds, list.pods[i]);
    }
    engine_node_pods_listed(feeds->engine, node, list, took, moment_now());
}

static void on_pod(void *context, struct pod_change change)
{
    struct feeds *feeds = context;
    look_for_built_in(feeds, change.pod);
    feeds_prune_annotations(feeds, change.pod);
    engine_put_pod(feeds->engine, change.pod,
                   (struct sighting){true, change.added, change.deleted, change.lag}, moment_now());
}

static void on_invalid(void *context, const char *node)
{
    engine_invalidate_pods(((struct feeds *)context)->engine, node);
}

static bool wants_namespace(void *context, const char *namespace)
{
    return engine_follows_namespace(((struct feeds *)context)->engine, namespace);
}

static void on_restart(void *context)
{
    engine_pod_watch_lost(((struct feeds *)context)->engine, mono_now());
}

static void on_missed(void *context, uint64_t version)
{
    engine_pod_event_missed(((struct feeds *)context)->engine, version);
}

static bool reads_new_annotation(const struct policy *old, const struct policy *policy)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct selector *annotations = &policy->rules[i].pod_annotations;
        for (size_t j = 0; j < annotations->count; j++) {
            if (!policy_reads_annotation(old, annotations->items[j].key))
                return true;
        }
    }
    return false;
}

void feeds_set_policy(struct feeds *feeds, const struct policy *policy)
{
    feeds->pods.shape = policy_reads_annotation(policy, NULL) ? annotated_pod_shape : pod_shape;
    // No pod may go before it has been listed with the annotation that may protect it.
    if (feeds->policy && reads_new_annotation(feeds->policy, policy))
        pod_feed_restart(&feeds->pods);
    feeds->policy = policy;
}

void feeds_init(struct feeds *feeds, struct client *client, struct engine *engine,
                struct error *fatal)
{
    *feeds = (struct feeds){.engine = engine, .fatal = fatal};
    feeds->nodes = (struct reflector){client,  "/api/v1",    "nodes", .shape = node_shape,
                                      on_node, on_node_list, feeds,   true};
    reflector_start(&feeds->nodes);
    pod_feed_init(&feeds->pods, client,
                  (struct pod_feed_hooks){on_pod_list, on_pod, on_invalid, wants_namespace,
                                          on_restart, on_missed, feeds});
}

mono_t feeds_step(struct feeds *feeds, mono_t now)
{
    mono_t pods_at = pod_feed_step(&feeds->pods, now);
    mono_t nodes_at = reflector_step(&feeds->nodes, now);
    return MIN(pods_at, nodes_at);
}

void feeds_relist_nodes(struct feeds *feeds)
{
    reflector_relist(&feeds->nodes, 2 * SECOND);
}

bool feeds_are_synced(const struct feeds *feeds)
{
    return feeds->node_list.succeeded && !feeds->pods.never_listed;
}

bool feeds_are_working(const struct feeds *feeds, mono_t now)
{
    const struct pod_feed *pods = &feeds->pods;
    return feeds->node_list.succeeded &&
           now - watch_last_alive_at(&feeds->nodes.watch) < WATCH_STALE &&
           (!pods->nodes || now - watch_last_alive_at(&pods->watch) < WATCH_STALE);
}

void feeds_free(struct feeds *feeds)
{
    pod_feed_free(&feeds->pods);
    reflector_free(&feeds->nodes);
}
