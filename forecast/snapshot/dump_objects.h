// Puts the values of a dump, each as JSON text, into a snapshot. An error starts with "LINE: ".
#pragma once

#include "base/table.h"
#include "forecast/snapshot/snapshot.h"

#define DUMP_COMMAND "`kubectl get nodes,pods,pdb -A -o json`"

enum { DUMP_DEPTH_LIMIT = 200 };

// Beside those of enum object_kind.
enum { OTHER_KIND = -1, NO_KIND = -2 };

struct dump {
    struct snapshot *snapshot;
    struct table known; // the objects so far, by kind, namespace and name
};

struct dump_file {
    struct dump *dump;
    int kind_by_path;     // for objects that state none, in a list that states none
    bool holds_anything;  // so it is not empty
    bool holds_essential; // a node, a pod or a budget
    bool holds_other;     // an object of a kind that no forecast reads
    bool holds_kindless;  // what looks like an object, of a kind that can't be told
    bool holds_pod_list;  // a PodList, which collectors write for each namespace
    struct error stray;   // about the first value that is no Kubernetes object; else empty
    struct error *error;
};

// The list that a reader is in. It starts with only `file` set.
struct dump_list {
    struct dump_file *file;
    char *kind, *api_version; // NULL until they are known
    struct waiting_item *waiting;
    size_t waiting_count;
};

// Says what the document has stated before its items. Either may be NULL.
void dump_list_describe(struct dump_list *list, const char *kind, const char *api_version);
bool dump_add_item(struct dump_list *list, struct slice text, size_t line);

// `text` lacks the items that were added. The list is then ready for the next document.
bool dump_end_document(struct dump_list *list, struct slice text, size_t line);
void dump_list_clear(struct dump_list *list);

// Whether a plan that lacks some objects of this kind may call an outage safe.
bool dump_kind_is_essential(int kind);
