#include "base/intern.h"
#include "base/log.h"
#include "controller/controller.h"
#include "k8s/decode.h"

#include <utlist.h>

// An action whose answer the engine waits for.
struct errand {
    struct controller *controller;
    void *ticket;
    const char *node;
    struct errand *prev, *next;
};

static void finish(struct errand *errand)
{
    DL_DELETE(errand->controller->errands, errand);
    intern_release(errand->node);
    free(errand);
}

static void on_node_read(void *context, const struct reply *reply)
{
    struct errand *errand = context;
    struct controller *controller = errand->controller;
    AUTO_JSON object =
        reply_ok(reply)
            ? skim((struct slice){buffer_text(&reply->body), reply->body.length}, node_shape)
            : NULL;
    struct node *node = decode_node(object);
    if (node && !node->version) {
        node_free(node);
        node = NULL;
    }
    if (reply->status == 404) // the watch should soon say so too
        controller->missing_nodes++;
    if (!node && reply->status != 404 && controller->read_failures++ == 1)
        LOG(LEVEL_WARN, "node read failed", "node", errand->node, "error",
            reply_describe(reply).text, "detail", "its pods stay until the taint is confirmed");
    if (node)
        controller->read_failures = controller->missing_nodes = 0;
    if (controller->missing_nodes >= 3) {
        controller->missing_nodes = 0;
        node_feed_relist(&controller->nodes);
    }
    engine_node_read(controller->engine, errand->ticket, node,
                     pod_feed_is_current(&controller->pods, errand->node, reply->began),
                     reply->retry_after, mono_now());
    finish(errand);
}

static void on_removal(void *context, const struct reply *reply)
{
    struct errand *errand = context;
    struct error detail;
    enum outcome outcome = classify_removal(reply, &detail);
    engine_outcome(errand->controller->engine, errand->ticket, outcome, detail.text,
                   reply->retry_after, mono_now());
    finish(errand);
}

static void perform(struct controller *controller, const struct action *action)
{
    struct client *client = &controller->client;
    struct errand *errand = xcalloc(1, sizeof *errand);
    *errand = (struct errand){controller, action->ticket, intern(action->node)};
    DL_APPEND(controller->errands, errand);
    mono_t held_until = controller->options->leader_elect ? controller->lease.held_until : NEVER;
    // Longer than a webhook may take, so that its failure is seen for what it is.
    struct call call = {.timeout = 40 * SECOND,
                        .not_after = MIN(action->not_after, held_until),
                        .on_reply = on_removal,
                        .context = errand};
    switch (action->kind) {
    case ACTION_READ_NODE:
        call_get_node(
            client,
            (struct call){.timeout = 15 * SECOND, .on_reply = on_node_read, .context = errand},
            action->node);
        break;
    case ACTION_EVICT:
        call_evict(client, call, action->pod, action->grace_seconds);
        break;
    case ACTION_MARK:
        call.timeout = 5 * SECOND;
        call_mark_disrupted(client, call, action->pod);
        break;
    case ACTION_DELETE:
        call_delete(client, call, action->pod, action->grace_seconds);
        break;
    }
}

static mono_t next_list_at(const struct controller *controller, mono_t now)
{
    mono_t wanted = pod_feed_next_list_at(&controller->pods);
    mono_t affordable = bucket_ready_at(&controller->client.rate, 0, now);
    return MAX(wanted, affordable);
}

// Pod lists and removals take turns at the rate limit, so that neither starves the other.
mono_t removals_step(struct controller *controller)
{
    for (;;) {
        mono_t now = mono_now(), wake = NEVER;
        struct action action;
        bool may_list = next_list_at(controller, now) <= now;
        if (!(may_list && controller->lists_first) &&
            engine_next(controller->engine, &controller->client.rate, now, &action, &wake)) {
            perform(controller, &action);
            controller->last_action_at = now;
            controller->lists_first = true;
        } else if (next_list_at(controller, now) <= now) {
            pod_feed_start_list(&controller->pods);
            controller->lists_first = false;
        } else {
            mono_t list_at = next_list_at(controller, now);
            return MIN(wake, list_at);
        }
    }
}

void removals_free(struct controller *controller)
{
    while (controller->errands)
        finish(controller->errands);
}
