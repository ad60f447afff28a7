#include "controller/owner_reads.h"

#include "base/log.h"
#include "k8s/decode.h"
#include "k8s/workloads.h"

static void log_result(struct requests *requests, enum read_result result,
                       const struct reply *reply)
{
    requests->side_failures = result == READ_FAILED ? requests->side_failures + 1 : 0;
    if (requests->side_failures == 3)
        LOG(LEVEL_WARN, "owner read failed", "error", reply_describe(reply).text, "detail",
            "retrying; pods that have a floor, or are replaced first, wait until it works");
    if (result != READ_FORBIDDEN || requests->said_forbidden)
        return;
    requests->said_forbidden = true;
    const char *detail =
        "without get on deployments, replicasets, statefulsets, jobs and persistentvolumeclaims, "
        "pods that have a floor, or are replaced first, wait";
    LOG(LEVEL_WARN, "rights missing", "error", reply_describe(reply).text, "detail", detail);
}

static void on_owner(void *context, const struct reply *reply)
{
    struct pending_request *pending = context;
    struct owner *object;
    enum read_result result = classify_owner(reply, pending->workload, &object);
    log_result(pending->requests, result, reply);
    engine_owner_read(pending->requests->engine, pending->ticket, result, object,
                      reply->retry_after, mono_now());
    pending_finish(pending);
}

static void on_claim(void *context, const struct reply *reply)
{
    struct pending_request *pending = context;
    bool exclusive;
    enum read_result result = classify_claim(reply, &exclusive);
    log_result(pending->requests, result, reply);
    engine_claim_read(pending->requests->engine, pending->ticket, result, exclusive,
                      reply->retry_after, mono_now());
    pending_finish(pending);
}

static void on_woken(void *context, const struct reply *reply)
{
    struct pending_request *pending = context;
    struct requests *requests = pending->requests;
    const char *detail = "without patch on replicasets/status, a replacement that a quota has "
                         "refused can come minutes after there is room";
    if (reply->status == 403 && !requests->said_cannot_wake)
        LOG(LEVEL_WARN, "rights missing", "error", reply_describe(reply).text, "detail", detail);
    requests->said_cannot_wake |= reply->status == 403;
    engine_replica_set_woken(requests->engine, pending->ticket, reply_ok(reply), mono_now());
    pending_finish(pending);
}

static bool on_pod(void *context, const json_t *item)
{
    struct pending_request *pending = context;
    struct pod *pod = decode_pod(item);
    if (pod)
        feeds_prune_annotations(pending->requests->feeds,
                                *APPEND(pending->listed.pods, pending->listed.count) = pod);
    return pod;
}

static void list_pods(struct pending_request *pending, const char *namespace, const char *selector,
                      uint64_t version);

static void on_list_end(void *context, const struct list_result *result)
{
    struct pending_request *pending = context;
    struct requests *requests = pending->requests;
    struct pod_feed *feed = &requests->feeds->pods;
    span_t retry_after = result->reply->retry_after;
    log_result(requests, result->ok ? READ_OK : READ_FAILED, result->reply);
    if (pending->kind == ACTION_LIST_DETACHED && result->ok && !pending->first_format) {
        pending->first_format = true;
        list_pods(pending, NULL, FIRST_DETACHED_LABEL, 0);
        return;
    }
    struct pod_list list = {pending->listed.pods, pending->listed.count, result->version};
    pending->listed.count = 0;
    if (pending->kind == ACTION_LIST_DETACHED) {
        engine_detached_pods_listed(requests->engine, list, retry_after, mono_now());
    } else if (pending->kind == ACTION_LIST_BUDGET_PODS) {
        engine_budget_pods_listed(requests->engine, pending->ticket, list, mono_now());
    } else {
        if (result->ok && !pod_feed_watch_from(feed, result->version))
            list.version = 0;
        engine_siblings_listed(requests->engine, pending->ticket, list, retry_after, moment_now());
        if (!result->ok)
            pod_feed_note_failure(feed, result->reply);
    }
    pending_finish(pending);
}

static void list_pods(struct pending_request *pending, const char *namespace, const char *selector,
                      uint64_t version)
{
    AUTO_FREE char *path = listing_labelled_pods_path(namespace, selector, version);
    pending->listing =
        (struct listing){pending->requests->client, pending->requests->feeds->pods.shape, on_pod,
                         on_list_end, pending};
    listing_start(&pending->listing, path);
}

static bool on_service(void *context, const json_t *item)
{
    struct service_list *list = &((struct pending_request *)context)->services;
    struct service *service = decode_service(item);
    if (service)
        *APPEND(list->items, list->count) = service;
    return service;
}

static bool on_budget(void *context, const json_t *item)
{
    struct budget_list *list = &((struct pending_request *)context)->budgets;
    struct budget *budget = decode_budget(item);
    if (budget)
        *APPEND(list->items, list->count) = budget;
    return budget;
}

static void on_namespace_list_end(void *context, const struct list_result *list)
{
    struct pending_request *pending = context;
    struct requests *requests = pending->requests;
    enum read_result result = list->ok && !list->undecodable ? READ_OK
                              : list->reply->status == 403   ? READ_FORBIDDEN
                                                             : READ_FAILED;
    if (result != READ_OK && !requests->said_cannot_list)
        LOG(LEVEL_WARN, result == READ_FORBIDDEN ? "rights missing" : "list failed", "error",
            list_describe(list).text, "detail",
            ("without a list of services and poddisruptionbudgets, a pod is evicted without being "
             "taken out of its Services first"));
    requests->said_cannot_list |= result != READ_OK;
    if (result != READ_OK) {
        service_list_free(&pending->services);
        budget_list_free(&pending->budgets);
    }
    engine_namespace_listed(requests->engine, pending->ticket, result, pending->services,
                            pending->budgets, list->reply->retry_after, mono_now());
    pending->services = (struct service_list){0};
    pending->budgets = (struct budget_list){0};
    pending_finish(pending);
}

static void list_in_namespace(struct pending_request *pending, const char *namespace)
{
    bool services = pending->kind == ACTION_LIST_SERVICES;
    AUTO_FREE char *path = listing_path(services ? "/api/v1" : "/apis/policy/v1", namespace,
                                        services ? "services" : "poddisruptionbudgets", NULL, NULL);
    pending->listing =
        (struct listing){pending->requests->client, services ? service_shape : budget_shape,
                         services ? on_service : on_budget, on_namespace_list_end, pending};
    listing_start(&pending->listing, path);
}

void owner_read_start(struct pending_request *pending, const struct action *action)
{
    struct client *client = pending->requests->client;
    struct call call = {.timeout = 15 * SECOND, .on_reply = on_owner, .context = pending};
    if (action->kind == ACTION_LIST_DETACHED) {
        list_pods(pending, NULL, DETACHED_LABEL, 0);
    } else if (action->kind == ACTION_LIST_SERVICES || action->kind == ACTION_LIST_BUDGETS) {
        list_in_namespace(pending, action->namespace);
    } else if (action->kind == ACTION_LIST_SIBLINGS || action->kind == ACTION_LIST_BUDGET_PODS) {
        AUTO_FREE char *selector = selector_format(action->selector);
        list_pods(pending, action->namespace, selector, pending->requests->feeds->pods.newest);
    } else if (action->kind == ACTION_WAKE_REPLICA_SET) {
        call.on_reply = on_woken;
        call.timeout = 3 * SECOND; // The workload's reads wait behind it.
        pending->request = call_wake_replica_set(client, call, action->namespace, action->name);
    } else if (action->kind == ACTION_READ_CLAIM) {
        call.on_reply = on_claim;
        pending->request = call_get_claim(client, call, action->namespace, action->name);
    } else {
        pending->workload = action->workload;
        pending->request =
            call_get_owner(client, call, action->workload, action->namespace, action->name);
    }
}
