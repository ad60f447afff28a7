#include "eviction/workloads.h"

#include "base/intern.h"
#include "eviction/owners.h"
#include "model/kinds.h"

#include <utlist.h>

// Lets the events of other namespaces be dropped before they are decoded.
struct followed_namespace {
    const char *name;
    size_t workloads;
    mono_t room_expected_until;
    UT_hash_handle hh;
};

void workloads_init(struct workloads *workloads)
{
    *workloads = (struct workloads){0};
    alarms_init(&workloads->urgent);
    alarms_init(&workloads->background);
}

void workloads_free(struct workloads *workloads)
{
    heap_free(&workloads->urgent);
    heap_free(&workloads->background);
}

static struct followed_namespace *find_namespace(const struct workloads *workloads,
                                                 const char *name)
{
    struct followed_namespace *namespace;
    HASH_FIND_STR(workloads->namespaces, name, namespace);
    return namespace;
}

bool workloads_have_namespace(const struct workloads *workloads, const char *namespace)
{
    return find_namespace(workloads, namespace);
}

struct followed_workload *workloads_find(const struct workloads *workloads, const struct pod *pod)
{
    if (!workloads->by_key)
        return NULL;
    AUTO_FREE char *key = owner_key(pod);
    struct followed_workload *workload;
    HASH_FIND_STR(workloads->by_key, key, workload);
    return workload;
}

struct followed_workload *workloads_add(struct workloads *workloads, const struct pod *pod,
                                        mono_t now)
{
    struct followed_workload *workload = xcalloc(1, sizeof *workload);
    *workload = (struct followed_workload){
        .key = owner_key(pod),
        .namespace = intern(pod->namespace),
        .name = intern(pod->owner_name),
        .uid = intern(pod->workload == WORKLOAD_DEPLOYMENT ? "" : pod->owner_uid),
        .kind = pod->workload,
        .new_since = NEVER,
        .given_back_until = LONG_AGO,
        .kept_until = LONG_AGO,
        .lacks_since = NEVER,
        .over_quota_at = LONG_AGO,
        .keeps_all_since = NEVER,
        .downtime = downtime_from(now),
        .read_at = now,
        .read_after = LONG_AGO,
        .listed_at = LONG_AGO,
        .checked_at = {LONG_AGO, LONG_AGO, LONG_AGO},
        .retry_at = LONG_AGO};
    if (!workload_kinds[pod->workload].resource) {
        workload->owner = xcalloc(1, sizeof *workload->owner);
        workload->owner->workload = pod->workload;
    }
    HASH_ADD_STR(workloads->by_key, key, workload);
    struct followed_namespace *namespace = find_namespace(workloads, workload->namespace);
    if (!namespace) {
        namespace = xcalloc(1, sizeof *namespace);
        namespace->name = intern(workload->namespace);
        namespace->room_expected_until = LONG_AGO;
        HASH_ADD_STR(workloads->namespaces, name, namespace);
    }
    namespace->workloads++;
    workload->room_expected_until = &namespace->room_expected_until;
    return workload;
}

static void remove_sibling(struct workloads *workloads, struct sibling *sibling)
{
    if (sibling->workload->witness == sibling)
        sibling->workload->witness = NULL;
    HASH_DEL(workloads->siblings, sibling);
    DL_DELETE(sibling->workload->siblings, sibling);
    intern_release(sibling->member.node);
    intern_release(sibling->member.trouble);
    intern_release(sibling->member.owner_uid);
    intern_release(sibling->deployment_uid);
    free(sibling);
}

void workloads_remove(struct workloads *workloads, struct followed_workload *workload)
{
    struct sibling *sibling, *next;
    DL_FOREACH_SAFE(workload->siblings, sibling, next) {
        remove_sibling(workloads, sibling);
    }
    struct followed_namespace *namespace = find_namespace(workloads, workload->namespace);
    if (!--namespace->workloads) {
        HASH_DEL(workloads->namespaces, namespace);
        intern_release(namespace->name);
        free(namespace);
    }
    HASH_DEL(workloads->by_key, workload);
    workloads->unread -= workload->awaited;
    alarm_clear(&workload->step);
    alarm_clear(&workload->next_request);
    for (size_t i = 0; i < workload->claim_count; i++)
        intern_release(workload->claims[i].name);
    for (size_t i = 0; i < workload->set_count; i++) {
        intern_release(workload->sets[i].uid);
        free(workload->sets[i].name);
        owner_free(workload->sets[i].object);
    }
    free(workload->claims);
    free(workload->sets);
    owner_free(workload->owner);
    intern_release(workload->namespace);
    intern_release(workload->name);
    intern_release(workload->uid);
    free(workload->key);
    free(workload);
}

// ---- Siblings

struct sibling *workloads_find_sibling(const struct workloads *workloads, const char *uid)
{
    struct sibling *sibling;
    HASH_FIND_STR(workloads->siblings, uid, sibling);
    return sibling;
}

static struct sibling *add_sibling(struct workloads *workloads, struct followed_workload *workload,
                                   const struct pod *pod, struct member member)
{
    struct sibling *sibling =
        xcalloc(1, sizeof *sibling + strlen(pod->uid) + 1 + strlen(pod->name) + 1);
    char *name = stpcpy(sibling->uid, pod->uid) + 1;
    stpcpy(name, pod->name);
    sibling->member = member;
    sibling->member.name = name;
    sibling->member.node = sibling->member.owner_uid = sibling->member.trouble = NULL;
    sibling->doubtful_until = LONG_AGO;
    sibling->workload = workload;
    HASH_ADD_STR(workloads->siblings, uid, sibling);
    DL_APPEND(workload->siblings, sibling);
    return sibling;
}

static void replace_interned(const char **slot, const char *text)
{
    const char *old = *slot;
    *slot = text ? intern(text) : NULL;
    intern_release(old);
}

struct replica_set *workload_find_set(const struct followed_workload *workload, const char *uid)
{
    for (size_t i = 0; i < workload->set_count; i++) {
        if (workload->sets[i].uid == uid)
            return &workload->sets[i];
    }
    return NULL;
}

void workload_note_set(struct followed_workload *workload, const struct pod *pod)
{
    if (workload->kind != WORKLOAD_DEPLOYMENT || workload_find_set(workload, pod->owner_uid))
        return;
    // A tenant may have taken the labels that name it off a detached pod.
    char *name = pod->owner_uid == pod->uid ? NULL : pod_replica_set_name(pod);
    if (name)
        *APPEND(workload->sets, workload->set_count) =
            (struct replica_set){intern(pod->owner_uid), name, .wanted = true, .wake_at = LONG_AGO};
}

static void note_owner(struct sibling *sibling, const struct pod *pod)
{
    struct followed_workload *workload = sibling->workload;
    const struct owner *owner = workload->owner;
    sibling->foreign = owner && !selector_matches(&owner->selector, &pod->labels, NULL);
    replace_interned(&sibling->member.owner_uid, pod->owner_uid);
    replace_interned(&sibling->deployment_uid,
                     pod_is_detached(pod) ? pod->detachment->deployment_uid : NULL);
    if (workload->keeps_all_since != NEVER)
        workload_note_set(workload, pod);
}

struct sibling *workloads_put(struct workloads *workloads, struct followed_workload *workload,
                              const struct pod *pod, enum sibling_source source, struct moment now)
{
    struct sibling *sibling = workloads_find_sibling(workloads, pod->uid);
    bool watched = source == SIBLING_ADDED || source == SIBLING_MODIFIED;
    if (sibling && sibling->workload != workload) { // Its owner has changed.
        if (pod->version < sibling->version)
            return NULL;
        sibling->member.state = MEMBER_GONE;
        if (!workload || sibling->member.candidate)
            return NULL;
        remove_sibling(workloads, sibling);
        sibling = NULL;
    }
    if (!workload || (!sibling && source != SIBLING_LISTED && source != SIBLING_TRACKED &&
                      pod->version <= workload->listed_version))
        return NULL;
    // Its node's feed is behind the list, which lacked it.
    bool unlisted = !sibling && source == SIBLING_TRACKED && workload->complete &&
                    pod->version <= workload->listed_version;
    if (!sibling) {
        struct member member = member_of(pod, source == SIBLING_ADDED, now);
        bool keeps_all = workload->keeps_all_since != NEVER || workload->list == LIST_RUNNING;
        bool is_new = member.created_at >= workload->new_since && source != SIBLING_DELETED &&
                      member.state != MEMBER_TERMINATING;
        bool may_witness = !workload->witness && source != SIBLING_TRACKED && pod->ready;
        if (!keeps_all && !is_new && !may_witness &&
            !(source == SIBLING_TRACKED && workload->moving))
            return NULL;
        sibling = add_sibling(workloads, workload, pod, member);
    }
    if (source == SIBLING_LISTED)
        sibling->list_round = workload->list_round;
    if (pod->version < sibling->version)
        return sibling;
    if (pod->version > sibling->version || !sibling->member.node)
        member_update(&sibling->member, pod, watched, now);
    if (source == SIBLING_DELETED || unlisted)
        sibling->member.state = MEMBER_GONE;
    sibling->version = unlisted ? workload->listed_version : pod->version;
    replace_interned(&sibling->member.node, pod->node);
    replace_interned(&sibling->member.trouble,
                     pod->unschedulable ? pod->unschedulable : pod->waiting);
    note_owner(sibling, pod);
    return sibling;
}

// An older version of a pod that has ended may still come: from a list that runs, or from a watch
// that is behind a node's list. It must not bring the pod back.
static bool is_of_use(const struct followed_workload *workload, const struct sibling *sibling)
{
    const struct member *member = &sibling->member;
    bool ended = member->state == MEMBER_TERMINATING || member->state == MEMBER_GONE;
    if (member->candidate || workload->list == LIST_RUNNING)
        return true;
    if (workload->keeps_all_since != NEVER)
        return member->state != MEMBER_GONE || sibling->version > workload->listed_version;
    bool may_witness = workload->witness ? workload->witness == sibling
                                         : member_available_at(member, workload->owner) != NEVER;
    return !ended &&
           (may_witness || workload->moving || member->created_at >= workload->new_since ||
            sibling->doubtful_until > workload->listed_at);
}

void workload_keep_all(struct workloads *workloads, struct followed_workload *workload, bool all,
                       mono_t now)
{
    if (all && workload->keeps_all_since == NEVER) {
        workload->keeps_all_since = now;
        workload->read_wanted = true;
        workload->recounts = NEEDS_PODS | NEEDS_OWNER;
        workload->list = LIST_WANTED;
        workload->complete = false;
    }
    if (all && workload->list == LIST_RUNNING)
        return;
    if (!all) {
        workload->keeps_all_since = NEVER;
        workload->complete = false;
    }
    struct sibling *sibling, *next;
    DL_FOREACH_SAFE(workload->siblings, sibling, next) {
        if (!is_of_use(workload, sibling))
            remove_sibling(workloads, sibling);
    }
}

const struct owner *sibling_owner(const struct sibling *sibling)
{
    static const struct owner nobody = {WORKLOAD_NONE};
    const struct followed_workload *workload = sibling->workload;
    const struct owner *owner = workload->owner;
    if (sibling->foreign)
        return &nobody;
    // ReplicaSets are read only for a removal's sake.
    if (!owner || workload->kind != WORKLOAD_DEPLOYMENT ||
        (workload->keeps_all_since == NEVER && !sibling->deployment_uid))
        return owner;
    // A Deployment that is being deleted may orphan its ReplicaSets, which then keep their pods.
    const char *uid = owner->terminating ? NULL : owner->uid;
    if (uid && sibling->deployment_uid == uid)
        return owner;
    const struct replica_set *set = workload_find_set(workload, sibling->member.owner_uid);
    if (!set)
        return sibling->deployment_uid ? &nobody : NULL;
    return set->object && uid && set->object->controller_uid == uid ? owner : set->object;
}

enum claim_access workload_claims_of(struct followed_workload *workload, const struct pod *pod)
{
    enum claim_access worst = CLAIM_SHARED;
    for (const char **name = pod->claims; name && *name; name++) {
        size_t i = 0;
        while (i < workload->claim_count && workload->claims[i].name != *name)
            i++;
        if (i == workload->claim_count)
            *APPEND(workload->claims, workload->claim_count) =
                (struct claim){intern(*name), CLAIM_UNREAD};
        worst = MAX(worst, workload->claims[i].access);
    }
    return worst;
}
