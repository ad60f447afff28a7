// Reads a request as the API server would.
#include "tests/sim/cluster/server.h"

#include <stdio.h>

const char *const route_names[ROUTES] = {"livez",
                                         "access review",
                                         "Event",
                                         "node list",
                                         "node watch",
                                         "node read",
                                         "pod list",
                                         "pod watch",
                                         "sibling list",
                                         "list of detached pods",
                                         "pod read",
                                         "owner read",
                                         "claim read",
                                         "list of Services",
                                         "list of budgets",
                                         "list of a budget's pods",
                                         "dry run",
                                         "unready patch",
                                         "Eviction",
                                         "status patch",
                                         "DELETE",
                                         "detachment",
                                         "give-back",
                                         "clearing of the condition",
                                         "unready patch before a give-back",
                                         "annotation",
                                         "waking of a ReplicaSet",
                                         "Lease read",
                                         "Lease write",
                                         "ledger read",
                                         "ledger write",
                                         "ledger watch"};

// The number after `prefix`, or -1.
static int64_t number_after(const char *text, const char *prefix)
{
    const char *at = text ? strstr(text, prefix) : NULL;
    return at ? strtoll(at + strlen(prefix), NULL, 10) : -1;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const json_t *member(const json_t *object, const char *outer, const char *inner)
{
    return json_object_get(json_object_get(object, outer), inner);
}

static int namespace_in(const char *path)
{
    const char *at = strstr(path, "/namespaces/");
    for (int i = 0; at && i < NAMESPACES; i++) {
        if (starts_with(at + strlen("/namespaces/"), namespace_names[i]))
            return i;
    }
    return -1;
}

static bool has_text(const json_t *object, const char *key, const char *format, int number)
{
    char text[64];
    snprintf(text, sizeof text, "%s%d", format, number);
    return streq(json_string_value(json_object_get(object, key)), text);
}

// A tool's annotation comes and goes together with evictd's note that it has set it.
static void read_annotation(struct request *request, const json_t *metadata)
{
    const json_t *note = member(metadata, "annotations", "evictd/annotated");
    for (enum mark tool = KARPENTER; tool < MARKS; tool++) {
        const json_t *value = member(metadata, "annotations", tool_annotations[tool]);
        if (streq(json_string_value(value), "true") &&
            streq(json_string_value(note), tool_annotations[tool]))
            request->annotates = tool;
        else if (json_is_null(value) && json_is_null(note))
            request->drops_annotation = true;
        else if (value)
            violated("record", "a patch leaves pod %d with half an annotation", request->uid);
    }
}

// The owner, the label and the annotation change together, and nothing else does.
static enum route route_owner_patch(struct request *request, const struct true_pod *pod,
                                    const json_t *metadata)
{
    const json_t *label = member(metadata, "labels", "pod-template-hash.evictd/detached");
    const json_t *record = member(metadata, "annotations", "evictd/detached");
    const json_t *references = json_object_get(metadata, "ownerReferences");
    const json_t *new = json_array_get(references, 0), *old = json_array_get(references, 1);
    bool detaches = json_is_string(label);
    const json_t *set = detaches ? old : new, *deployment = detaches ? new : old;
    char set_uid[32];
    snprintf(set_uid, sizeof set_uid, "owner-%d-%d-", pod->namespace, pod->owner);
    if (!has_text(set, "uid", set_uid, pod->replica_set) ||
        !has_text(deployment, "uid", "web-", cluster.web.sets[pod->replica_set].generation) ||
        !json_is_true(json_object_get(new, "controller")) || !json_object_get(old, "$patch") ||
        (!detaches && !has_text(set, "name", "web-", pod->replica_set)))
        violated("record", "a patch gives pod %d a wrong owner", pod->uid);
    if (json_object_size(json_object_get(metadata, "labels")) != 1 ||
        (detaches ? !json_is_string(record) : !json_is_null(label) || !json_is_null(record)))
        violated("record", "a patch leaves pod %d with wrong labels or half a record", pod->uid);
    if (detaches)
        request->content = json_dumps(record, JSON_ENCODE_ANY);
    return detaches ? DETACH : GIVE_BACK;
}

// It may set the Ready condition to False and nothing else, and only in a version that it names.
static enum route route_status_patch(const struct request *request, const json_t *body)
{
    const json_t *conditions = member(body, "status", "conditions");
    const json_t *first = json_array_get(conditions, 0);
    bool of_readiness = streq(json_string_value(json_object_get(first, "type")), "Ready");
    if (json_array_size(conditions) != 1 || json_object_size(json_object_get(body, "status")) != 1)
        violated("record", "a patch changes more than one condition of pod %d", request->uid);
    if (!of_readiness)
        return request->version ? CLEAR_DISRUPTION : PATCH_POD;
    if (!streq(json_string_value(json_object_get(first, "status")), "False"))
        violated("never-ready", "a patch sets pod %d Ready", request->uid);
    if (!request->version ||
        !streq(json_string_value(json_object_get(first, "reason")), "UnreadyByEvictd"))
        violated("record", "pod %d is set unready without its version or reason", request->uid);
    return SET_UNREADY;
}

static enum route route_removal(struct request *request, const char *path, const json_t *body)
{
    bool evicts = strstr(path, "/eviction"), patches = !evicts && json_object_get(body, "metadata");
    const json_t *options = evicts ? json_object_get(body, "deleteOptions") : body;
    const json_t *uid = member(options, patches ? "metadata" : "preconditions", "uid");
    const json_t *grace = json_object_get(options, "gracePeriodSeconds");
    request->slot = (int)number_after(path, "/pods/pod-");
    request->uid = (int)number_after(json_string_value(uid), "uid-");
    request->grace = grace ? MAX(json_integer_value(grace), 0) : -1;
    request->namespace = namespace_in(path);
    const struct true_pod *pod =
        request->uid > 0 && request->uid <= cluster.uids ? cluster.pods[request->uid] : NULL;
    if (!pod || pod->slot != request->slot || pod->namespace != request->namespace) {
        violated("uid", "%s lacks the pod's UID", path);
        return LIVEZ;
    }
    request->node = pod->node;
    const char *version = json_string_value(
        member(options, patches ? "metadata" : "preconditions", "resourceVersion"));
    request->version = (uint64_t)MAX(number_after(version, ""), 0);
    const json_t *metadata = json_object_get(body, "metadata");
    if (patches)
        read_annotation(request, metadata);
    if (patches && !strstr(path, "/status") && !json_object_get(metadata, "labels"))
        return ANNOTATE;
    if (patches && !strstr(path, "/status"))
        return route_owner_patch(request, pod, metadata);
    if (patches)
        return route_status_patch(request, body);
    return !evicts ? DELETE_POD : strstr(path, "dryRun=All") ? DRY_RUN : EVICT;
}

static void read_update(struct request *request, const json_t *body, const char *key)
{
    int64_t version =
        number_after(json_string_value(member(body, "metadata", "resourceVersion")), "");
    request->version = (uint64_t)MAX(version, 0);
    request->content = json_dumps(json_object_get(body, key), JSON_COMPACT);
    request->names_holder = json_string_length(member(body, "spec", "holderIdentity"));
}

// Returns whether it is a watch.
static bool read_query(struct request *request, const char *path)
{
    int64_t version = number_after(path, "resourceVersion=");
    request->cached = version >= 0;
    request->version = (uint64_t)MAX(version, 0);
    request->node = (int)number_after(path, "spec.nodeName%3Dnode-");
    if (!strstr(path, "watch=true"))
        return false;
    request->closes_at = sim.now + number_after(path, "timeoutSeconds=") * SECOND;
    return true;
}

static enum route route_collection(struct request *request, const char *path, bool pods)
{
    if (read_query(request, path))
        return pods ? WATCH_PODS : WATCH_NODES;
    return pods ? LIST_PODS : LIST_NODES;
}

static enum route route_labelled_pods(struct request *request, const char *path)
{
    route_collection(request, path, true);
    request->first_format = strstr(path, "labelSelector=evictd%2Fdetached");
    if (starts_with(path, "/api/v1/pods?") && strstr(path, "evictd%2Fdetached"))
        return LIST_DETACHED;
    request->namespace = namespace_in(path);
    if (strstr(path, "labelSelector=app%3Dweb"))
        return LIST_BUDGET_PODS;
    request->owner = (int)number_after(path, "labelSelector=owner%3D");
    request->number = (int)number_after(path, "-job-");
    if (request->namespace < 0)
        violated("route", "%s has no namespace", path);
    return LIST_SIBLINGS;
}

static bool route_owner(struct request *request, const char *path)
{
    if (starts_with(path, "/apis/batch/v1/") && strstr(path, "/jobs/web-"))
        request->owner = JOB;
    else if (starts_with(path, "/apis/apps/v1/") && strstr(path, "/statefulsets/web-"))
        request->owner = STATEFUL_SET;
    else if (starts_with(path, "/apis/apps/v1/") &&
             (strstr(path, "/deployments/web") || strstr(path, "/replicasets/web-")))
        request->owner = WEB;
    else
        return false;
    request->namespace = namespace_in(path);
    request->number = (int)number_after(path, "/web-");
    return true;
}

static bool is_operation(const json_t *operation, const char *op, const char *path)
{
    return streq(json_string_value(json_object_get(operation, "op")), op) &&
           streq(json_string_value(json_object_get(operation, "path")), path);
}

// It may change only the time of a ReplicaFailure condition.
static enum route route_wake(const char *path, const json_t *body)
{
    const json_t *test = json_array_get(body, 0);
    if (!strstr(path, "/replicasets/") || !strstr(path, "/status") || json_array_size(body) != 2 ||
        !is_operation(test, "test", "/status/conditions/0/type") ||
        !streq(json_string_value(json_object_get(test, "value")), "ReplicaFailure") ||
        !is_operation(json_array_get(body, 1), "replace",
                      "/status/conditions/0/lastTransitionTime"))
        violated("record", "a patch of %s does more than wake a ReplicaSet", path);
    return WAKE_SET;
}

static enum route find_route(struct request *request, const char *path, const json_t *body)
{
    if (streq(path, "/livez"))
        return LIVEZ;
    if (starts_with(path, "/apis/coordination.k8s.io/v1/namespaces/evictd/leases/evictd")) {
        if (body)
            read_update(request, body, "spec");
        return body ? WRITE_LEASE : READ_LEASE;
    }
    if (starts_with(path, "/api/v1/namespaces/evictd/configmaps/evictd-ledger")) {
        if (body)
            read_update(request, body, "data");
        return body ? WRITE_LEDGER : READ_LEDGER;
    }
    if (starts_with(path, "/api/v1/namespaces/evictd/configmaps?") && read_query(request, path))
        return WATCH_LEDGER;
    if (starts_with(path, "/api/v1/nodes/")) {
        request->node = (int)number_after(path, "/node-");
        return READ_NODE;
    }
    if (strstr(path, "/pods?") && strstr(path, "labelSelector="))
        return route_labelled_pods(request, path);
    if (strstr(path, "/pods?fieldSelector=metadata.name")) {
        read_query(request, path);
        request->slot = (int)number_after(path, "%3Dpod-");
        return FIND_POD;
    }
    if (route_owner(request, path))
        return body ? route_wake(path, body) : READ_OWNER;
    if (strstr(path, "/persistentvolumeclaims/")) {
        request->namespace = namespace_in(path);
        return READ_CLAIM;
    }
    if (starts_with(path, "/api/v1/namespaces/") && strstr(path, "/services?")) {
        request->namespace = namespace_in(path);
        return LIST_SERVICES;
    }
    if (starts_with(path, "/apis/policy/v1/namespaces/") &&
        strstr(path, "/poddisruptionbudgets?")) {
        request->namespace = namespace_in(path);
        return LIST_BUDGETS;
    }
    if (starts_with(path, "/api/v1/nodes?") || starts_with(path, "/api/v1/pods?"))
        return route_collection(request, path, starts_with(path, "/api/v1/pods?"));
    if (strstr(path, "/pods/") && body)
        return route_removal(request, path, body);
    if (strstr(path, "/events"))
        return POST_EVENT;
    if (strstr(path, "/selfsubjectaccessreviews"))
        return REVIEW_ACCESS;
    violated("route", "the simulated server has no route for %s", path);
    return LIVEZ;
}

void route_request(struct request *request, const struct call *call)
{
    request->node = request->namespace = request->slot = request->uid = -1;
    request->owner = request->number = request->replicas = request->set_replicas = -1;
    request->route = find_route(request, call->path, call->body);
}
