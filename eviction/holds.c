#include "eviction/holds.h"

#include "base/intern.h"

struct hold *holds_add(struct hold **holds, const struct pod *pod)
{
    struct hold *hold = xcalloc(1, sizeof *hold);
    hold->pod = xcalloc(1, sizeof *hold->pod);
    *hold->pod =
        (struct pod){intern(pod->namespace),  intern(pod->name),        intern(pod->uid),
                     intern(pod->node),       intern(pod->owner_uid),   intern(pod->owner_name),
                     intern(pod->owner_kind), .workload = pod->workload};
    hold->key = (struct hold_key){pod->namespace, pod->name};
    hold->refused_at = hold->retry_at = LONG_AGO;
    hold->allowed_at = NEVER;
    HASH_ADD(hh, *holds, key, sizeof hold->key, hold);
    return hold;
}

static struct hold *find(struct hold *holds, const char *namespace, const char *name)
{
    struct hold_key key;
    memset(&key, 0, sizeof key);
    key.namespace = namespace;
    key.name = name;
    struct hold *hold;
    HASH_FIND(hh, holds, &key, sizeof key, hold);
    return hold;
}

struct hold *holds_find_name(struct hold *holds, const char *namespace, const char *name)
{
    struct hold_key key = {intern(namespace), intern(name)};
    struct hold *hold = find(holds, key.namespace, key.name);
    intern_release(key.namespace);
    intern_release(key.name);
    return hold;
}

struct hold *holds_find(struct hold *holds, const struct pod *pod)
{
    struct hold *hold = find(holds, pod->namespace, pod->name);
    return hold && hold->pod->uid == pod->uid ? hold : NULL;
}

void holds_remove(struct hold **holds, struct hold *hold)
{
    HASH_DEL(*holds, hold);
    alarm_clear(&hold->abandoned);
    alarm_clear(&hold->detach);
    cause_free(&hold->cause);
    pod_free(hold->pod);
    free(hold);
}
