#include "k8s/decode_owner.h"

#include "base/intern.h"
#include "k8s/fields.h"
#include "model/names.h"

#define INVALID "(invalid)"

const json_t *controlling_owner(const json_t *metadata, bool *ok)
{
    size_t i;
    const json_t *each, *owner = NULL,
                        *owners = field_typed(metadata, "ownerReferences", JSON_ARRAY, ok);
    json_array_foreach(owners, i, each) {
        if (json_is_true(field_typed(each, "controller", JSON_TRUE, ok)))
            owner = each;
    }
    return owner;
}

// No object of these kinds can have another name, so such a reference is to none of them.
static bool refers_to(const json_t *owner, const char *group, const char *kind)
{
    const char *api = json_text_at(owner, "apiVersion");
    bool in_group = strncmp(api, group, strlen(group)) == 0 ||
                    (streq(group, "apps/") && strncmp(api, "extensions/", 11) == 0);
    return in_group && field_equals(owner, "kind", kind) &&
           name_fits_path(json_text_at(owner, "name"));
}

static enum workload classify(const json_t *owner)
{
    return refers_to(owner, "apps/", "ReplicaSet")    ? WORKLOAD_REPLICA_SET
           : refers_to(owner, "apps/", "StatefulSet") ? WORKLOAD_STATEFUL_SET
           : refers_to(owner, "apps/", "DaemonSet")   ? WORKLOAD_DAEMON_SET
           : refers_to(owner, "batch/", "Job")        ? WORKLOAD_JOB
           : owner                                    ? WORKLOAD_OTHER
                                                      : WORKLOAD_NONE;
}

char *deployment_name_in(const char *replica_set, const char *template_hash)
{
    const char *dash = strrchr(replica_set, '-');
    AUTO_FREE char *name = dash && streq(dash + 1, template_hash)
                               ? xstrndup(replica_set, (size_t)(dash - replica_set))
                               : NULL;
    return name && name_fits_path(name) ? xstrdup(name) : NULL;
}

static const char *uid_or_null(const char *text)
{
    return text && name_is_uid(text) ? intern(text) : NULL;
}

// Returns the name of the Deployment that the pod was detached from, if that is known.
static const char *decode_detachment(struct pod *pod, const json_t *record, const json_t *owner)
{
    const char *label = labels_get(&pod->labels, DETACHED_LABEL);
    const char *removed_hash = labels_get(&pod->labels, FIRST_DETACHED_LABEL);
    // A copy of a detached pod, such as one from a backup, has another UID and is not evictd's.
    bool recorded = *pod->uid && field_equals(record, "uid", pod->uid);
    // The owner alone tells, since a tenant may have taken the record off.
    bool detached = refers_to(owner, "apps/", "Deployment") &&
                    name_is_uid(json_text_at(owner, "uid")) &&
                    (recorded || label || labels_get(&pod->labels, TEMPLATE_HASH_LABEL));
    bool first_format = recorded && !detached && is_set(removed_hash) &&
                        name_fits_path(json_text_at(record, "deployment"));
    if (!detached && !first_format && !(recorded && label))
        return NULL;
    pod->detachment = xcalloc(1, sizeof *pod->detachment);
    *pod->detachment =
        (struct detachment){.deployment_uid = detached ? intern(json_text_at(owner, "uid")) : NULL,
                            .replica_set_uid = uid_or_null(
                                first_format ? json_text_at(record, "replicaSetUid") : label),
                            .removed_hash = first_format ? intern(removed_hash) : NULL,
                            .owned = owner,
                            .since = json_time_at(record, "since"),
                            .available = field_count(record, "available", INT32_MAX, &(bool){true}),
                            .replicas = field_count(record, "replicas", 1, &(bool){true})};
    return detached                 ? json_text_at(owner, "name")
           : first_format && !owner ? json_text_at(record, "deployment")
                                    : NULL;
}

// An owner of a kind that evictd does not know may have any name that fits a path.
static const char *checked_name(const json_t *owner)
{
    const char *name = json_text_at(owner, "name");
    return strlen(name) <= NAME_LIMIT ? name : INVALID;
}

// The deletion of a Deployment can orphan its detached pod, which has no owner until its ReplicaSet
// adopts it. Meanwhile it must not pass for a bare pod. The caller frees.
static char *deployment_of_orphan(const struct pod *pod, const json_t *metadata)
{
    const char *prefix = json_text_at(metadata, "generateName");
    if (!pod->detachment || pod->detachment->owned || !pod->detachment->replica_set_uid || !*prefix)
        return NULL;
    AUTO_FREE char *replica_set = xstrndup(prefix, strlen(prefix) - 1);
    return deployment_name_in(replica_set, labels_get(&pod->labels, TEMPLATE_HASH_LABEL));
}

void decode_pod_owner(struct pod *pod, const json_t *metadata, bool *ok)
{
    const json_t *owner = controlling_owner(metadata, ok);
    const char *text = json_string_value(
        json_object_get(json_object_get(metadata, "annotations"), DETACHED_ANNOTATION));
    AUTO_JSON record = json_read_text(text);
    const char *detached_from = decode_detachment(pod, record, owner);
    AUTO_FREE char *orphaned_by = detached_from ? NULL : deployment_of_orphan(pod, metadata);
    if (detached_from || orphaned_by) {
        const char *uid = pod->detachment->replica_set_uid;
        pod->workload = WORKLOAD_DEPLOYMENT;
        pod->owner_kind = intern("ReplicaSet");
        pod->owner_uid = intern(uid ? uid : pod->uid);
        pod->owner_name = intern(detached_from ? detached_from : orphaned_by);
        return;
    }
    const char *kind = json_text_at(owner, "kind"), *uid = json_text_at(owner, "uid");
    field_typed(owner, "kind", JSON_STRING, ok);
    pod->workload = classify(owner);
    AUTO_FREE char *deployment =
        pod->workload == WORKLOAD_REPLICA_SET
            ? deployment_name_in(checked_name(owner), labels_get(&pod->labels, TEMPLATE_HASH_LABEL))
            : NULL;
    if (deployment)
        pod->workload = WORKLOAD_DEPLOYMENT;
    pod->owner_kind = intern(strlen(kind) <= NAME_LIMIT ? kind : INVALID);
    pod->owner_uid = strlen(uid) <= NAME_LIMIT ? field_string(owner, "uid", ok) : intern(pod->uid);
    pod->owner_name = intern(deployment ? deployment : checked_name(owner));
}
