#include "k8s/workloads.h"

#include "base/intern.h"
#include "base/text.h"
#include "k8s/calls.h"
#include "k8s/decode_owner.h"
#include "k8s/decode_selector.h"
#include "k8s/fields.h"
#include "model/kinds.h"

// A server cuts the connection of a request whose head is too large.
enum { SELECTOR_LIMIT = 2000 };

// clang-format off
const struct shape owner_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"}, {"uid"}, {"deletionTimestamp"}, {"finalizers"},
                       {"annotations", SHAPE({OVERLAP_ANNOTATION}, {ACCEPT_ANNOTATION})},
                       {"ownerReferences", SHAPE({"kind"}, {"uid"}, {"controller"})})},
    {"spec", SHAPE({"replicas"}, {"selector"}, {"strategy"}, {"updateStrategy"}, {"ordinals"},
                   {"minReadySeconds"}, {"parallelism"}, {"completions"}, {"suspend"},
                   {"podManagementPolicy"},
                   {"template", SHAPE({"spec", SHAPE({"nodeSelector"}, {"nodeName"})})})},
    {"status", SHAPE({"succeeded"}, {"conditions", SHAPE({"type"}, {"status"}, {"message"})})},
    {NULL}};
static const struct shape claim_shape[] = {{"spec", SHAPE({"accessModes"})}, {NULL}};
// clang-format on

struct request *call_get_owner(struct client *client, struct call call, enum workload workload,
                               const char *namespace, const char *name)
{
    AUTO_FREE char *api = xasprintf("/apis/%s", workload_kinds[workload].api_version);
    char *path = url_path(api, namespace, workload_kinds[workload].resource, name, "");
    return call_send(client, call, "GET", path, NULL);
}

struct request *call_get_claim(struct client *client, struct call call, const char *namespace,
                               const char *name)
{
    char *path = url_path("/api/v1", namespace, "persistentvolumeclaims", name, "");
    return call_send(client, call, "GET", path, NULL);
}

// Any change of a ReplicaSet makes its controller try at once. This one leaves no trace, since the
// controller removes the condition when it succeeds.
struct request *call_wake_replica_set(struct client *client, struct call call,
                                      const char *namespace, const char *name)
{
    json_t *patch = json_pack("[{ss ss ss} {ss ss ss}]", "op", "test", "path",
                              "/status/conditions/0/type", "value", "ReplicaFailure", "op",
                              "replace", "path", "/status/conditions/0/lastTransitionTime", "value",
                              wall_format(moment_now().wall, 0).text);
    call.content_type = "application/json-patch+json";
    char *path = url_path("/apis/apps/v1", namespace, "replicasets", name, "/status");
    return call_send(client, call, "PATCH", path, patch);
}

char *selector_format(const struct selector *selector)
{
    AUTO_BUFFER out = {0};
    for (size_t i = 0; selector && i < selector->count; i++) {
        const struct requirement *each = &selector->items[i];
        buffer_printf(&out, "%s%s%s", i ? "," : "", each->op == OP_DOES_NOT_EXIST ? "!" : "",
                      each->key);
        bool equals = each->op == OP_IN && each->count == 1;
        if (each->count)
            buffer_puts(&out, equals ? "=" : each->op == OP_IN ? " in (" : " notin (");
        for (size_t j = 0; j < each->count; j++)
            buffer_printf(&out, "%s%s", j ? "," : "", each->values[j]);
        buffer_puts(&out, each->count && !equals ? ")" : "");
    }
    return xstrdup(out.length <= SELECTOR_LIMIT ? buffer_text(&out) : "");
}

// A count or a percentage of the replicas, in hundredths of a pod.
static int64_t decode_bound(const json_t *update, const char *key, int64_t percent,
                            int64_t replicas, bool *ok)
{
    const json_t *value = json_object_get(update, key);
    const char *text = json_string_value(value);
    if (value && !text && !json_is_null(value))
        return 100 * field_count(update, key, 0, ok);
    AUTO_FREE char *number = text ? xstrndup(text, strcspn(text, "%")) : NULL;
    *ok &= !number || text_to_int(number, &percent);
    return MIN(MAX(percent, 0), INT32_MAX) * replicas;
}

// As for the controllers, maxSurge rounds up and maxUnavailable down.
static void decode_strategy(struct owner *owner, const struct workload_kind *kind,
                            const json_t *spec, bool *ok)
{
    const json_t *strategy = field_typed(spec, kind->strategy, JSON_OBJECT, ok);
    const json_t *update = field_typed(strategy, "rollingUpdate", JSON_OBJECT, ok);
    owner->recreates = field_equals(strategy, "type", "Recreate");
    if (owner->recreates)
        return;
    owner->max_surge =
        (decode_bound(update, "maxSurge", kind->usual_bound, owner->replicas, ok) + 99) / 100;
    owner->max_unavailable =
        decode_bound(update, "maxUnavailable", kind->usual_bound, owner->replicas, ok) / 100;
}

const json_t *true_condition(const json_t *object, const char *type)
{
    const json_t *condition = field_condition(json_at(object, "status"), type);
    return field_equals(condition, "status", "True") ? condition : NULL;
}

static int64_t pods_wanted_by_job(const json_t *job, bool *ok)
{
    static const char *const ends[] = {"Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"};
    const json_t *spec = json_at(job, "spec");
    for (size_t i = 0; i < COUNT(ends); i++) {
        if (true_condition(job, ends[i]))
            return 0;
    }
    int64_t succeeded = field_count(json_at(job, "status"), "succeeded", 0, ok);
    int64_t parallelism = field_count(spec, "parallelism", 1, ok);
    // Without a number of completions, the first success ends the starting of pods.
    int64_t completions = field_count(spec, "completions", succeeded ? 0 : parallelism, ok);
    return json_is_true(json_object_get(spec, "suspend"))
               ? 0
               : MIN(parallelism, MAX(completions - succeeded, 0));
}

static bool orphans_its_pods(const json_t *metadata)
{
    size_t i;
    const json_t *each, *finalizers = json_object_get(metadata, "finalizers");
    json_array_foreach(finalizers, i, each) {
        if (streq(json_string_value(each), "orphan"))
            return true;
    }
    return false;
}

struct owner *decode_owner(const json_t *object, enum workload workload)
{
    bool ok = true;
    const struct workload_kind *kind = &workload_kinds[workload];
    const json_t *metadata = field_typed(object, "metadata", JSON_OBJECT, &ok);
    const json_t *spec = field_typed(object, "spec", JSON_OBJECT, &ok);
    const char *failure = json_text_at(true_condition(object, "ReplicaFailure"), "message");
    struct owner *owner = xcalloc(1, sizeof *owner);
    owner->workload = workload;
    owner->uid = field_string(metadata, "uid", &ok);
    owner->controller_uid = field_string(controlling_owner(metadata, &ok), "uid", &ok);
    owner->terminating = field_typed(metadata, "deletionTimestamp", JSON_STRING, &ok);
    owner->forbids_overlap =
        annotation_says(json_object_get(metadata, "annotations"), OVERLAP_ANNOTATION, false);
    owner->selector = decode_label_selector(field_typed(spec, "selector", JSON_OBJECT, &ok), &ok);
    owner->failure = intern_bytes(failure, strnlen(failure, MESSAGE_LIMIT));
    owner->over_quota = strstr(failure, "exceeded quota");
    // A Deployment's orphans are counted by their ReplicaSets. Any other owner's still count for
    // it.
    bool keeps_pods = workload != WORKLOAD_DEPLOYMENT && orphans_its_pods(metadata);
    owner->replicas = owner->terminating && !keeps_pods ? 0
                      : kind->ends                      ? pods_wanted_by_job(object, &ok)
                                                        : field_count(spec, "replicas", 1, &ok);
    owner->first_ordinal =
        field_count(field_typed(spec, "ordinals", JSON_OBJECT, &ok), "start", 0, &ok);
    owner->min_ready = field_count(spec, "minReadySeconds", 0, &ok) * SECOND;
    if (kind->strategy)
        decode_strategy(owner, kind, spec, &ok);
    if (ok && spec && *owner->uid)
        return owner;
    owner_free(owner);
    return NULL;
}

// A proxy's 404 names no object, and must not pass for the API server's.
static enum read_result classify_failure(const struct reply *reply)
{
    AUTO_JSON status = reply->status == 404 ? json_read(&reply->body) : NULL;
    return *json_text_at(status, "details.name") ? READ_NOT_FOUND
           : reply->status == 403                ? READ_FORBIDDEN
                                                 : READ_FAILED;
}

enum read_result classify_owner(const struct reply *reply, enum workload workload,
                                struct owner **object)
{
    AUTO_JSON read = reply_skim(reply, owner_shape);
    *object = read ? decode_owner(read, workload) : NULL;
    return *object ? READ_OK : classify_failure(reply);
}

bool claim_is_exclusive(const json_t *claim)
{
    size_t i;
    const json_t *each, *modes = json_at(claim, "spec.accessModes");
    json_array_foreach(modes, i, each) {
        if (!streq(json_string_value(each), "ReadWriteMany") &&
            !streq(json_string_value(each), "ReadOnlyMany"))
            return true;
    }
    return false;
}

enum read_result classify_claim(const struct reply *reply, bool *exclusive)
{
    AUTO_JSON claim = reply_skim(reply, claim_shape);
    *exclusive = claim_is_exclusive(claim);
    return json_array_size(json_at(claim, "spec.accessModes")) ? READ_OK : classify_failure(reply);
}
