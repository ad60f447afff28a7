#include "controller/requests.h"

#include "base/log.h"
#include "controller/owner_reads.h"
#include "k8s/decode.h"

#include <utlist.h>

static void on_node_read(void *context, const struct reply *reply)
{
    struct pending_request *pending = context;
    struct requests *requests = pending->requests;
    AUTO_JSON object = reply_skim(reply, node_shape);
    struct node *node = decode_node(object);
    if (node && !node->version) {
        node_free(node);
        node = NULL;
    }
    if (reply->status == 404) // the watch should soon say so too
        requests->missing_nodes++;
    if (!node && reply->status != 404 && requests->read_failures++ == 1)
        LOG(LEVEL_WARN, "node read failed", "node", pending->node, "error",
            reply_describe(reply).text, "detail", "its pods stay until the taint is confirmed");
    if (node)
        requests->read_failures = requests->missing_nodes = 0;
    if (requests->missing_nodes >= 3) {
        requests->missing_nodes = 0;
        feeds_relist_nodes(requests->feeds);
    }
    engine_node_read(requests->engine, pending->ticket, node,
                     pod_feed_is_current(&requests->feeds->pods, pending->node, reply->began),
                     reply->retry_after, mono_now());
    pending_finish(pending);
}

static void on_removal(void *context, const struct reply *reply)
{
    struct pending_request *pending = context;
    struct error detail;
    bool detaches = pending->kind == ACTION_DETACH;
    enum outcome outcome = detaches || pending->kind == ACTION_GIVE_BACK
                               ? classify_owner_change(reply, detaches, &detail)
                               : classify_removal(reply, &detail);
    if (pending->kind == ACTION_SET_UNREADY && reply->status == 409 && outcome == OUTCOME_SERVER)
        outcome = OUTCOME_UNSENT; // The pod has changed.
    engine_outcome(pending->requests->engine, pending->ticket, outcome, detail.text,
                   reply->retry_after, mono_now());
    pending_finish(pending);
}

static void perform(struct requests *requests, const struct action *action, mono_t held_until)
{
    struct client *client = requests->client;
    struct pending_request *pending = pending_add(requests, action);
    // Longer than a webhook may take, so that its failure is seen for what it is.
    struct call call = {.timeout = 40 * SECOND,
                        .not_after = MIN(action->not_after, held_until),
                        .on_reply = on_removal,
                        .context = pending};
    switch (action->kind) {
    case ACTION_READ_NODE:
        pending->request = call_get_node(
            client,
            (struct call){.timeout = 15 * SECOND, .on_reply = on_node_read, .context = pending},
            action->node);
        break;
    case ACTION_READ_OWNER:
    case ACTION_READ_REPLICA_SET:
    case ACTION_READ_CLAIM:
    case ACTION_LIST_SIBLINGS:
    case ACTION_LIST_DETACHED:
    case ACTION_WAKE_REPLICA_SET:
    case ACTION_LIST_SERVICES:
    case ACTION_LIST_BUDGETS:
    case ACTION_LIST_BUDGET_PODS:
        owner_read_start(pending, action);
        break;
    case ACTION_DETACH:
        pending->request =
            call_detach(client, call, action->pod, &action->detachment, action->annotation);
        break;
    case ACTION_ANNOTATE:
        pending->request = call_annotate(client, call, action->pod, action->annotation);
        break;
    case ACTION_DRY_RUN:
        pending->request = call_try_eviction(client, call, action->pod);
        break;
    case ACTION_SET_UNREADY:
    case ACTION_SET_UNREADY_TO_STAY:
        call.timeout = 5 * SECOND;
        pending->request = call_set_unready(client, call, action->pod);
        break;
    case ACTION_CLEAR_DISRUPTION:
        pending->request = call_clear_disruption(client, call, action->pod);
        break;
    case ACTION_GIVE_BACK:
        pending->request = call_give_back(client, call, action->pod, action->may_patch_pods);
        break;
    case ACTION_EVICT:
    case ACTION_EVICT_REDUNDANT:
        pending->request =
            call_evict(client, call, action->pod, action->grace_seconds, action->at_version);
        break;
    case ACTION_SET_DISRUPTION:
        call.timeout = 5 * SECOND;
        pending->request = call_set_disruption(client, call, action->pod);
        break;
    case ACTION_DELETE:
        pending->request = call_delete(client, call, action->pod, action->grace_seconds);
        break;
    }
}

static mono_t next_list_at(const struct requests *requests, mono_t now)
{
    mono_t wanted = pod_feed_next_list_at(&requests->feeds->pods);
    mono_t affordable = bucket_ready_at(&requests->client->rate, 0, now);
    return MAX(wanted, affordable);
}

// Pod lists and removals take turns at the rate limit, so that neither starves the other.
mono_t requests_step(struct requests *requests, mono_t held_until)
{
    for (;;) {
        mono_t now = mono_now(), wake = NEVER;
        struct action action;
        bool may_list = next_list_at(requests, now) <= now;
        if (!(may_list && requests->lists_first) &&
            engine_next(requests->engine, &requests->client->rate, now, &action, &wake)) {
            perform(requests, &action, held_until);
            requests->last_sent_at = now;
            requests->lists_first = true;
        } else if (next_list_at(requests, now) <= now) {
            pod_feed_start_list(&requests->feeds->pods);
            requests->lists_first = false;
        } else {
            mono_t list_at = next_list_at(requests, now);
            return MIN(wake, list_at);
        }
    }
}

// The API server drops a request whose stream is closed, even one that a webhook holds.
void requests_abort(struct requests *requests, void *ticket)
{
    struct pending_request *pending;
    DL_SEARCH_SCALAR(requests->pending, pending, ticket, ticket);
    client_cancel(&pending->request);
    pending_finish(pending);
}

void requests_free(struct requests *requests)
{
    while (requests->pending)
        pending_finish(requests->pending);
}
