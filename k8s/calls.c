#include "k8s/calls.h"

#include "k8s/admission.h"
#include "k8s/decode.h"

#include <inttypes.h>

struct request *call_send(struct client *client, struct call call, const char *method, char *path,
                          json_t *body)
{
    call.method = method;
    call.path = path;
    call.body = body;
    struct request *request = client_send(client, &call);
    free(path);
    json_decref(body);
    return request;
}

char *node_path(const char *name)
{
    return url_path("/api/v1", NULL, "nodes", name, "");
}

static char *pod_path(const struct pod *pod, const char *suffix)
{
    return url_path("/api/v1", pod->namespace, "pods", pod->name, suffix);
}

// The UID keeps a namesake, such as a StatefulSet's next pod, from being removed instead.
static json_t *delete_options(const struct pod *pod, int64_t grace_seconds)
{
    return json_pack("{ss ss s{ss} so*}", "apiVersion", "v1", "kind", "DeleteOptions",
                     "preconditions", "uid", pod->uid, "gracePeriodSeconds",
                     grace_seconds > 0 ? json_integer(grace_seconds) : NULL);
}

// The version keeps a request that is late from undoing what has happened since.
static json_t *version_of(const struct pod *pod)
{
    return json_pack("{so}", "resourceVersion", json_sprintf("%" PRIu64, pod->version));
}

// Takes `options`.
static struct request *post_eviction(struct client *client, struct call call, const struct pod *pod,
                                     const char *subresource, json_t *options)
{
    return call_send(client, call, "POST", pod_path(pod, subresource),
                     json_pack("{ss ss s{ss ss s{ss}} so}", "apiVersion", "policy/v1", "kind",
                               "Eviction", "metadata", "namespace", pod->namespace, "name",
                               pod->name, "annotations", OWN_EVICTION_ANNOTATION, "true",
                               "deleteOptions", options));
}

struct request *call_evict(struct client *client, struct call call, const struct pod *pod,
                           int64_t grace_seconds, bool at_version)
{
    json_t *options = delete_options(pod, grace_seconds);
    if (at_version)
        json_object_update_new(json_object_get(options, "preconditions"), version_of(pod));
    return post_eviction(client, call, pod, "/eviction", options);
}

// Some webhooks look for a dry run only in the Eviction's own options.
struct request *call_try_eviction(struct client *client, struct call call, const struct pod *pod)
{
    json_t *options = delete_options(pod, 0);
    json_object_set_new(options, "dryRun", json_pack("[s]", "All"));
    call.stores_nothing = true;
    return post_eviction(client, call, pod, "/eviction?dryRun=All", options);
}

struct request *call_test_webhook(struct client *client, struct call call, const char *namespace)
{
    const struct pod pod = {namespace, SELF_TEST_POD};
    call.stores_nothing = true;
    return call_send(client, call, "POST", pod_path(&pod, "/eviction?dryRun=All"),
                     json_pack("{ss ss s{ss ss}}", "apiVersion", "policy/v1", "kind", "Eviction",
                               "metadata", "namespace", namespace, "name", pod.name));
}

struct request *call_delete(struct client *client, struct call call, const struct pod *pod,
                            int64_t grace_seconds)
{
    return call_send(client, call, "DELETE", pod_path(pod, ""), delete_options(pod, grace_seconds));
}

// Takes `metadata` and `status`. The second may be NULL.
static struct request *patch_pod(struct client *client, struct call call, const struct pod *pod,
                                 const char *subresource, json_t *metadata, json_t *status)
{
    call.content_type = "application/strategic-merge-patch+json";
    // A UID can't change, so naming it makes the patch fail on a namesake.
    json_object_set_new(metadata, "uid", json_string(pod->uid));
    return call_send(client, call, "PATCH", pod_path(pod, subresource),
                     json_pack("{so so*}", "metadata", metadata, "status", status));
}

struct request *call_set_disruption(struct client *client, struct call call, const struct pod *pod)
{
    return patch_pod(client, call, pod, "/status", json_object(),
                     json_pack("{s[{ss ss ss ss ss}]}", "conditions", "type", "DisruptionTarget",
                               "status", "True", "reason", "DeletionByEvictd", "message",
                               "evictd: deleting because of a taint, after the Eviction failed",
                               "lastTransitionTime", wall_format(moment_now().wall, 0).text));
}

struct request *call_set_unready(struct client *client, struct call call, const struct pod *pod)
{
    return patch_pod(client, call, pod, "/status", version_of(pod),
                     json_pack("{s[{ss ss ss ss ss}]}", "conditions", "type", "Ready", "status",
                               "False", "reason", UNREADY_REASON, "message",
                               "evictd has taken this pod out of its Services",
                               "lastTransitionTime", wall_format(moment_now().wall, 0).text));
}

struct request *call_clear_disruption(struct client *client, struct call call,
                                      const struct pod *pod)
{
    return patch_pod(
        client, call, pod, "/status", version_of(pod),
        json_pack("{s[{ss ss}]}", "conditions", "type", "DisruptionTarget", "$patch", "delete"));
}

struct request *call_get_pod(struct client *client, struct call call, const struct pod *pod)
{
    return call_send(client, call, "GET", pod_path(pod, ""), NULL);
}

struct request *call_try_patch(struct client *client, struct call call, const struct pod *pod,
                               const char *version)
{
    call.stores_nothing = true;
    call.content_type = "application/merge-patch+json";
    return call_send(client, call, "PATCH", pod_path(pod, "?dryRun=All"),
                     json_pack("{s{ss}}", "metadata", "resourceVersion", version));
}

// References merge by UID. With blockOwnerDeletion, OpenShift would ask for a right on the owner.
static json_t *change_of_owner(const char *old_uid, const char *kind, const char *name,
                               const char *uid)
{
    json_t *references = json_pack("[{ss ss ss ss sb}]", "apiVersion", "apps/v1", "kind", kind,
                                   "name", name, "uid", uid, "controller", true);
    if (old_uid)
        json_array_append_new(references, json_pack("{ss ss}", "uid", old_uid, "$patch", "delete"));
    return references;
}

// Adds to a patch's `annotations`, and returns them.
static json_t *with_annotation(json_t *annotations, const struct pod *pod, const char *key)
{
    if (is_set(pod->annotated))
        json_object_set_new(annotations, pod->annotated, json_null());
    if (key)
        json_object_set_new(annotations, key, json_string("true"));
    if (key || pod->annotated)
        json_object_set_new(annotations, ANNOTATED_ANNOTATION,
                            key ? json_string(key) : json_null());
    return annotations;
}

struct request *call_annotate(struct client *client, struct call call, const struct pod *pod,
                              const char *annotation)
{
    json_t *metadata = version_of(pod);
    json_object_set_new(metadata, "annotations", with_annotation(json_object(), pod, annotation));
    return patch_pod(client, call, pod, "", metadata, NULL);
}

struct request *call_detach(struct client *client, struct call call, const struct pod *pod,
                            const struct detachment *detachment, const char *annotation)
{
    AUTO_JSON record =
        json_pack("{ss ss sI sI}", "uid", pod->uid, "since", wall_format(moment_now().wall, 3).text,
                  "available", (json_int_t)detachment->available, "replicas",
                  (json_int_t)detachment->replicas);
    AUTO_BUFFER text = {0};
    json_write(&text, record);
    json_t *metadata = version_of(pod);
    json_object_update_new(metadata,
                           json_pack("{s{ss} s{ss} so}", "labels", DETACHED_LABEL, pod->owner_uid,
                                     "annotations", DETACHED_ANNOTATION, buffer_text(&text),
                                     "ownerReferences",
                                     change_of_owner(pod->owner_uid, "Deployment", pod->owner_name,
                                                     detachment->deployment_uid)));
    with_annotation(json_object_get(metadata, "annotations"), pod, annotation);
    return patch_pod(client, call, pod, "", metadata, NULL);
}

// If its ReplicaSet has gone, the garbage collector deletes the pod. If that is unknown, the pod is
// left for it to adopt, and still goes with the Deployment. NULL if the owner is right already.
static json_t *former_owner(const struct pod *pod)
{
    const struct detachment *detachment = pod->detachment;
    AUTO_FREE char *name = pod_replica_set_name(pod);
    if (pod->workload != WORKLOAD_DEPLOYMENT || (detachment->owned && !pod_is_detached(pod)))
        return NULL;
    if (name && detachment->replica_set_uid &&
        !streq(detachment->replica_set_uid, detachment->deployment_uid))
        return change_of_owner(detachment->deployment_uid, "ReplicaSet", name,
                               detachment->replica_set_uid);
    return pod_is_detached(pod)
               ? json_pack("[{ss sb}]", "uid", detachment->deployment_uid, "controller", false)
               : NULL;
}

struct request *call_give_back(struct client *client, struct call call, const struct pod *pod,
                               bool may_patch_pods)
{
    const char *hash = pod->detachment->removed_hash;
    bool through_status = hash && !may_patch_pods;
    json_t *metadata = version_of(pod);
    json_object_update_new(
        metadata,
        json_pack("{so s{sn} so*}", "labels",
                  hash ? json_pack("{sn ss}", FIRST_DETACHED_LABEL, TEMPLATE_HASH_LABEL, hash)
                       : json_pack("{sn}", DETACHED_LABEL),
                  "annotations", DETACHED_ANNOTATION, "ownerReferences",
                  through_status ? NULL : former_owner(pod)));
    with_annotation(json_object_get(metadata, "annotations"), pod, NULL);
    return patch_pod(client, call, pod, through_status ? "/status" : "", metadata, NULL);
}

struct request *call_get_node(struct client *client, struct call call, const char *name)
{
    return call_send(client, call, "GET", node_path(name), NULL);
}

void call_post_event(struct client *client, struct call call, const struct object_event *event)
{
    const struct event_target *target = &event->target;
    const char *namespace = is_set(target->namespace) ? target->namespace : "default";
    // A name has at most 253 characters, and no part of it may end with a dash or be empty.
    int length = (int)strnlen(target->name, 220);
    while (length && strchr(".-", target->name[length - 1]))
        length--;
    AUTO_FREE char *name = xasprintf("%.*s.%" PRIx64 "%08x", length, target->name,
                                     (uint64_t)event->time.ms, (unsigned)random_bits());
    struct time_text time = wall_format(event->time, 0);
    call_send(client, call, "POST", url_path("/api/v1", namespace, "events", NULL, ""),
              json_pack("{ss ss s{ss} s{ss ss ss* ss ss*} ss so ss s{ss} ss ss ss si}",
                        "apiVersion", "v1", "kind", "Event", "metadata", "name", name,
                        "involvedObject", "apiVersion", target->api_version, "kind", target->kind,
                        "namespace", is_set(target->namespace) ? target->namespace : NULL, "name",
                        target->name, "uid", is_set(target->uid) ? target->uid : NULL, "reason",
                        event->reason, "message", json_safe_string(event->message, 1000), "type",
                        event->warning ? "Warning" : "Normal", "source", "component", "evictd",
                        "reportingComponent", "evictd", "firstTimestamp", time.text,
                        "lastTimestamp", time.text, "count", 1));
}

struct request *call_review_access(struct client *client, struct call call, const char *verb,
                                   const char *resource)
{
    const char *slash = strchrnul(resource, '/');
    call.stores_nothing = true;
    return call_send(
        client, call, "POST", xstrdup("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"),
        json_pack("{ss ss s{s{ss ss% ss}}}", "apiVersion", "authorization.k8s.io/v1", "kind",
                  "SelfSubjectAccessReview", "spec", "resourceAttributes", "verb", verb, "resource",
                  resource, (size_t)(slash - resource), "subresource", *slash ? slash + 1 : ""));
}

enum review_result classify_review(const struct reply *reply, struct error *why)
{
    AUTO_JSON review = reply_object(reply);
    const json_t *allowed = json_at(review, "status.allowed");
    const char *problem = json_text_at(review, "status.evaluationError");
    *why = reply_describe(reply);
    if (!json_is_boolean(allowed))
        return REVIEW_FAILED;
    if (json_is_true(allowed))
        return REVIEW_ALLOWED;
    if (!*problem)
        return REVIEW_DENIED;
    fail(why, "the API server could not evaluate an access review: %.700s", problem);
    return REVIEW_UNDECIDED;
}

enum outcome classify_removal(const struct reply *reply, struct error *detail)
{
    *detail = (struct error){""};
    if (reply_ok(reply))
        return OUTCOME_ACCEPTED;
    *detail = reply_describe(reply);
    if (!reply->status)
        return reply->unsent ? OUTCOME_UNSENT : OUTCOME_NETWORK;
    AUTO_JSON status = json_read(&reply->body);
    const char *message = json_text_at(status, "message"),
               *kind = json_text_at(status, "details.kind");
    const json_t *budget = status_cause(status, "DisruptionBudget");
    // A webhook picks its own status code, so its words come first.
    if (strstr(message, "denied the request") || strstr(message, "denied request"))
        return OUTCOME_ADMISSION;
    if (strstr(message, "failed calling webhook"))
        return OUTCOME_WEBHOOK;
    if (budget) {
        fail(detail, "%s", json_text_at(budget, "message"));
        return OUTCOME_BUDGET;
    }
    if (status_cause(status, "NamespaceTerminating"))
        return OUTCOME_NAMESPACE_TERMINATING;
    if (strstr(message, "more than one PodDisruptionBudget"))
        return OUTCOME_MULTIPLE_BUDGETS;
    switch (reply->status) {
    case 429:
        return OUTCOME_THROTTLED;
    case 404:
        // A namespace can vanish around its pods. Only a DELETE works then.
        return streq(kind, "pods")         ? OUTCOME_GONE
               : streq(kind, "namespaces") ? OUTCOME_NAMESPACE_TERMINATING
                                           : OUTCOME_SERVER;
    case 409:
        return strstr(message, "UID")               ? OUTCOME_GONE
               : strstr(message, "ResourceVersion") ? OUTCOME_UNSENT
                                                    : OUTCOME_SERVER;
    case 401:
        return OUTCOME_FORBIDDEN;
    case 400:
    case 403:
    case 422:
        if (strstr(message, " cannot ") && strstr(message, " resource \""))
            return OUTCOME_FORBIDDEN;
        if (streq(kind, "poddisruptionbudget"))
            return OUTCOME_BUDGET;
        // Without a Status it came from a proxy, not from admission.
        return *message ? OUTCOME_ADMISSION : OUTCOME_SERVER;
    default:
        return OUTCOME_SERVER;
    }
}

enum outcome classify_owner_change(const struct reply *reply, bool detaches, struct error *detail)
{
    enum outcome outcome = classify_removal(reply, detail);
    if (outcome != OUTCOME_ACCEPTED)
        return outcome;
    AUTO_JSON object = reply_skim(reply, pod_shape);
    struct pod *pod = decode_pod(object);
    if (!pod || (detaches ? !pod_is_detached(pod) : pod->detachment != NULL)) {
        outcome = pod ? OUTCOME_ADMISSION : OUTCOME_SERVER;
        fail(detail, "the API server's answer does not show the change of owner");
    }
    pod_free(pod);
    return outcome;
}
