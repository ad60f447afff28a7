// Whose pods a forecast shows: those of a namespace, of a workload, or one pod.
#pragma once

#include "forecast/snapshot/snapshot.h"

// A zeroed struct is every pod.
struct subject {
    char *namespace;  // NULL is any
    char *name;       // of a pod or a workload; NULL is any
    const char *kind; // of the workload; NULL for a pod
};

// `text` is POD, pod/POD, NAMESPACE/POD, or a workload such as deploy/NAME. It and `namespace` may
// be NULL. Where a namespace is named like a kind, a pod that `snapshot` has in it comes first.
void subject_parse(struct subject *subject, const char *text, const char *namespace,
                   const struct snapshot *snapshot);
bool subject_has(const struct subject *subject, const struct pod *pod);
void subject_free(struct subject *subject);
