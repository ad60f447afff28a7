#include "forecast/subject.h"

#include <strings.h>

// The kind that kubectl takes the word for, or NULL.
static const char *kind_named(const char *word)
{
    static const char *const spellings[][2] = {{"Pod", "po"},        {"Deployment", "deploy"},
                                               {"ReplicaSet", "rs"}, {"StatefulSet", "sts"},
                                               {"DaemonSet", "ds"},  {"Job", "job"}};
    AUTO_FREE char *bare = xstrndup(word, strcspn(word, ".")); // as in deployment.apps
    for (size_t i = 0; i < COUNT(spellings); i++) {
        AUTO_FREE char *plural = xasprintf("%ss", spellings[i][0]);
        if (strcasecmp(bare, spellings[i][0]) == 0 || strcasecmp(bare, spellings[i][1]) == 0 ||
            strcasecmp(bare, plural) == 0)
            return spellings[i][0];
    }
    return NULL;
}

static bool has_pod(const struct snapshot *snapshot, const char *namespace, const char *name)
{
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        if (streq(snapshot->pods[i]->namespace, namespace) && streq(snapshot->pods[i]->name, name))
            return true;
    }
    return false;
}

void subject_parse(struct subject *subject, const char *text, const char *namespace,
                   const struct snapshot *snapshot)
{
    const char *slash = text ? strchr(text, '/') : NULL, *name = slash ? slash + 1 : text;
    AUTO_FREE char *scope = slash ? xstrndup(text, (size_t)(slash - text)) : NULL;
    const char *kind = scope && !has_pod(snapshot, scope, name) ? kind_named(scope) : NULL;
    subject_free(subject);
    *subject = (struct subject){xstrdup(scope && !kind ? scope : namespace), xstrdup(name),
                                streq(kind, "Pod") ? NULL : kind};
}

bool subject_has(const struct subject *subject, const struct pod *pod)
{
    if (subject->namespace && !streq(pod->namespace, subject->namespace))
        return false;
    if (subject->kind)
        return streq(workload_names[pod->workload], subject->kind) &&
               streq(pod->owner_name, subject->name);
    return !subject->name || streq(pod->name, subject->name);
}

void subject_free(struct subject *subject)
{
    free(subject->namespace);
    free(subject->name);
    *subject = (struct subject){0};
}
