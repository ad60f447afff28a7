#include "forecast/quotas.h"

#include "k8s/decode_placement.h"
#include "k8s/fields.h"

json_t *quotas_by_namespace(const struct snapshot *snapshot)
{
    const char *key;
    json_t *quota, *quotas = json_object();
    json_object_foreach(snapshot->objects[KIND_QUOTA], key, quota) {
        size_t length = strcspn(key, "/");
        if (!json_object_getn(quotas, key, length))
            json_object_setn_new_nocheck(quotas, key, length, json_array());
        json_array_append(json_object_getn(quotas, key, length), quota);
    }
    return quotas;
}

// `expression` may be NULL. A scope that is not known here is taken to leave the pod out.
static bool is_in_scope(const char *scope, const json_t *expression, const struct pod *pod)
{
    const struct placement *placement = pod->placement;
    bool best_effort =
        !amounts_have(&placement->requests, "cpu") && !amounts_have(&placement->requests, "memory");
    if (!streq(scope, "PriorityClass"))
        return streq(scope, "NotTerminating") ||
               streq(scope, best_effort ? "BestEffort" : "NotBestEffort");
    size_t i;
    const json_t *value, *values = json_at(expression, "values");
    bool listed = !json_array_size(values) && *placement->priority_class;
    json_array_foreach(values, i, value)
        listed |= streq(json_string_value(value), placement->priority_class);
    return listed != (field_equals(expression, "operator", "NotIn") ||
                      field_equals(expression, "operator", "DoesNotExist"));
}

static bool covers(const json_t *quota, const struct pod *pod)
{
    size_t i;
    bool covered = true;
    const json_t *each, *scopes = json_at(quota, "spec.scopes"),
                        *expressions = json_at(quota, "spec.scopeSelector.matchExpressions");
    json_array_foreach(scopes, i, each)
        covered &= is_in_scope(json_string_value(each), NULL, pod);
    json_array_foreach(expressions, i, each)
        covered &= is_in_scope(json_text_at(each, "scopeName"), each, pod);
    return covered;
}

static bool refuses(const json_t *quota, const struct placement *placement, bool beside)
{
    const char *key;
    json_t *value, *limits = json_at(quota, "status.hard");
    json_object_foreach(limits, key, value) {
        bool is_limit = strncmp(key, "limits.", 7) == 0;
        bool prefixed = is_limit || strncmp(key, "requests.", 9) == 0 || streq(key, "count/pods");
        const char *resource = prefixed ? key + strcspn(key, "./") + 1 : key;
        double need = amounts_get(is_limit ? &placement->limits : &placement->requests, resource);
        double hard, used;
        if (need > 0 && decode_quantity(value, resource, &hard) &&
            decode_quantity(json_object_get(json_at(quota, "status.used"), key), resource, &used) &&
            MAX(used + (beside ? need : 0), need) > hard)
            return true;
    }
    return false;
}

const char *quota_refusing(const json_t *quotas, const struct pod *pod, bool beside)
{
    size_t i;
    const json_t *quota, *all = json_object_get(quotas, pod->namespace);
    json_array_foreach(all, i, quota) {
        if (pod->placement && covers(quota, pod) && refuses(quota, pod->placement, beside))
            return json_text_at(quota, "metadata.name");
    }
    return NULL;
}
