#include "forecast/snapshot/dump_paths.h"

#include <fnmatch.h>
#include <sys/stat.h>

// A compressed file is opened only so that it is not left out unnoticed. macOS adds the ._ files.
bool dump_path_is_read(const char *name)
{
    return fnmatch("!(._*).@(json|yaml|yml)?(.gz)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static int kind_called(const char *word)
{
    static const char *const in_troubleshoot[KIND_COUNT] = {[KIND_BUDGET] =
                                                                "pod-disruption-budgets",
                                                            [KIND_CLAIM] = "pvcs",
                                                            [KIND_VOLUME] = "pvs",
                                                            [KIND_QUOTA] = "resource-quota"};
    for (int i = 0; i < KIND_COUNT; i++) {
        if (streq(word, kinds[i].resource) || streq(word, in_troubleshoot[i]))
            return i;
    }
    return NO_KIND;
}

static int known_or_other(const char *word)
{
    return kind_called(word) == NO_KIND ? OTHER_KIND : kind_called(word);
}

// Cuts the last part off a path, and returns it.
static char *pop(char *path, int separator)
{
    char *last = strrchr(path, separator);
    if (!last)
        return path + strlen(path);
    *last = '\0';
    return last + 1;
}

static char *full_path(const char *path)
{
    char *full = realpath(path, NULL);
    return full ? full : xasprintf("/%s", path);
}

// What follows the folder `config` of an OpenShift Insights archive, or NULL.
static const char *within_insights(const char *full)
{
    for (const char *at = full; (at = strstr(at, "/config/")); at++) {
        AUTO_FREE char *nodes = xasprintf("%.*s/config/node", (int)(at - full), full);
        struct stat status;
        if (stat(nodes, &status) == 0 && S_ISDIR(status.st_mode))
            return at + strlen("/config/");
    }
    return NULL;
}

static int kind_in_insights(const char *within)
{
    return !within                                         ? NO_KIND
           : fnmatch("node/*", within, FNM_PATHNAME) == 0  ? KIND_NODE
           : fnmatch("pod/*/*", within, FNM_PATHNAME) == 0 ? KIND_POD
           : fnmatch("pdbs/*", within, 0) == 0             ? KIND_BUDGET
                                                           : NO_KIND;
}

bool dump_path_is_in_insights(const char *path)
{
    AUTO_FREE char *full = full_path(path);
    return kind_in_insights(within_insights(full)) != NO_KIND;
}

int dump_path_kind(const char *path)
{
    AUTO_FREE char *rest = full_path(path);
    const char *within = within_insights(rest);
    if (kind_in_insights(within) != NO_KIND)
        return kind_in_insights(within);
    char *stem = pop(rest, '/');
    const char *parent = pop(rest, '/'), *grandparent = pop(rest, '/');
    if (streq(pop(stem, '.'), "gz"))
        pop(stem, '.');
    // troubleshoot has RESOURCE/NAMESPACE.json, and a namespace may have a resource's name.
    if (streq(grandparent, "cluster-resources"))
        return known_or_other(parent);
    if (streq(parent, "cluster-resources"))
        return known_or_other(stem);
    // must-gather has pods/NAME/NAME.yaml.
    if (streq(grandparent, "pods") && streq(parent, stem))
        return KIND_POD;
    int kind = kind_called(stem) != NO_KIND ? kind_called(stem) : kind_called(parent);
    // An Insights archive has much else that states no kind.
    return kind == NO_KIND && within ? OTHER_KIND : kind;
}

int dump_path_failed_kind(const char *name)
{
    AUTO_FREE char *resource = xstrdup(name);
    int kind = streq(pop(resource, '-'), "errors.json") ? kind_called(resource) : NO_KIND;
    return dump_kind_is_essential(kind) ? kind : NO_KIND;
}
