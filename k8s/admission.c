#include "k8s/admission.h"

#include "k8s/fields.h"
#include "model/names.h"

#define REVIEW_VERSION "admission.k8s.io/v1"

// clang-format off
static const struct shape review_shape[] = {
    {"apiVersion"}, {"kind"},
    {"request", SHAPE({"uid"}, {"namespace"}, {"name"}, {"operation"}, {"subResource"}, {"dryRun"},
        {"resource", SHAPE({"resource"})}, {"userInfo", SHAPE({"username"})},
        {"object", SHAPE({"metadata", SHAPE({"annotations", SHAPE({OWN_EVICTION_ANNOTATION})})},
                         {"deleteOptions", SHAPE({"dryRun"}, {"preconditions", SHAPE({"uid"})})})})},
    {NULL}};
// clang-format on

// Text with a NUL in it must not pass for its first part.
static char *copy_text(const json_t *request, const char *path)
{
    const char *text = json_text_at(request, path);
    size_t length = json_string_length(json_at(request, path));
    return xstrdup(length <= NAME_LIMIT && strlen(text) == length ? text : "?");
}

bool eviction_review_parse(struct eviction_review *review, struct slice text)
{
    AUTO_JSON root = skim(text, review_shape);
    const json_t *request = json_at(root, "request");
    *review = (struct eviction_review){
        copy_text(request, "uid"), copy_text(request, "namespace"), copy_text(request, "name"),
        copy_text(request, "object.deleteOptions.preconditions.uid"),
        copy_text(request, "userInfo.username"),
        // `kubectl drain --dry-run=server` says so only in the Eviction.
        .dry_run = json_is_true(json_at(request, "dryRun")) ||
                   json_array_size(json_at(request, "object.deleteOptions.dryRun"))};
    bool is_eviction = field_equals(request, "operation", "CREATE") &&
                       field_equals(request, "subResource", "eviction") &&
                       streq(json_text_at(request, "resource.resource"), "pods") &&
                       name_is_namespace(review->namespace);
    review->self_test = is_eviction && streq(review->name, SELF_TEST_POD);
    review->evicts =
        is_eviction && name_is_subdomain(review->name) &&
        !json_object_get(json_at(request, "object.metadata.annotations"), OWN_EVICTION_ANNOTATION);
    return field_equals(root, "apiVersion", REVIEW_VERSION) &&
           field_equals(root, "kind", "AdmissionReview") && *review->uid;
}

json_t *eviction_review_request(const struct eviction_review *review)
{
    return json_pack("{ss ss s{ss ss ss ss ss sb s{ss} s{ss} s{s{s{ss}}}}}", "apiVersion",
                     REVIEW_VERSION, "kind", "AdmissionReview", "request", "uid", review->uid,
                     "namespace", review->namespace, "name", review->name, "operation", "CREATE",
                     "subResource", review->evicts || review->self_test ? "eviction" : "", "dryRun",
                     review->dry_run, "resource", "resource", "pods", "userInfo", "username",
                     review->user, "object", "deleteOptions", "preconditions", "uid",
                     review->pod_uid);
}

void eviction_review_free(struct eviction_review *review)
{
    free(review->uid);
    free(review->namespace);
    free(review->name);
    free(review->pod_uid);
    free(review->user);
}

json_t *eviction_review_response(const struct eviction_review *review, const char *refusal,
                                 int retry_after_seconds)
{
    json_t *details = refusal && retry_after_seconds
                          ? json_pack("{si}", "retryAfterSeconds", retry_after_seconds)
                          : NULL;
    json_t *status = refusal
                         ? json_pack("{si ss so so*}", "code", 429, "reason", "TooManyRequests",
                                     "message", json_safe_string(refusal, 1000), "details", details)
                         : NULL;
    return json_pack("{ss ss s{ss sb so*}}", "apiVersion", REVIEW_VERSION, "kind",
                     "AdmissionReview", "response", "uid", review->uid, "allowed", !refusal,
                     "status", status);
}

void eviction_review_warn(json_t *response, const struct eviction_review *review, const char *text)
{
    AUTO_FREE char *warning = xasprintf("evictd: pod %s is not moved: %s", review->name, text);
    json_object_set_new(json_at(response, "response"), "warnings",
                        json_pack("[o]", json_safe_string(warning, 1000)));
}
