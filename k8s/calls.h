// The requests that evictd makes about one object. Each fills in the method, path and body of
// `call`.
#pragma once

#include "k8s/client.h"
#include "model/objects.h"
#include "model/outcome.h"

// Takes `path` and `body`. The second may be NULL.
struct request *call_send(struct client *client, struct call call, const char *method, char *path,
                          json_t *body);
char *node_path(const char *name); // the caller frees

// A `grace_seconds` of 0 sends none, which leaves the pod's own. An Eviction `at_version` fails if
// the pod has changed since.
struct request *call_evict(struct client *client, struct call call, const struct pod *pod,
                           int64_t grace_seconds, bool at_version);
struct request *call_try_eviction(struct client *client, struct call call, const struct pod *pod);
struct request *call_delete(struct client *client, struct call call, const struct pod *pod,
                            int64_t grace_seconds);
struct request *call_set_disruption(struct client *client, struct call call, const struct pod *pod);
struct request *call_get_node(struct client *client, struct call call, const char *name);
struct request *call_get_pod(struct client *client, struct call call, const struct pod *pod);
// A dry run of a patch that changes nothing. Its answer is the pod as admission would leave it.
struct request *call_try_patch(struct client *client, struct call call, const struct pod *pod,
                               const char *version);
// An Eviction of no pod, as a dry run. Only evictd's webhook refuses it.
struct request *call_test_webhook(struct client *client, struct call call, const char *namespace);

// Each of these five is refused if the pod has changed since this version of it.
struct request *call_set_unready(struct client *client, struct call call, const struct pod *pod);
struct request *call_clear_disruption(struct client *client, struct call call,
                                      const struct pod *pod);
struct request *call_detach(struct client *client, struct call call, const struct pod *pod,
                            const struct detachment *detachment, const char *annotation);
// Sets an autoscaler's annotation, as the one above does. NULL takes off the one that evictd has
// set.
struct request *call_annotate(struct client *client, struct call call, const struct pod *pod,
                              const char *annotation);
// Without the right to patch pods, as on Kubernetes 1.29, only what release 0.1 detached goes back.
struct request *call_give_back(struct client *client, struct call call, const struct pod *pod,
                               bool may_patch_pods);

struct event_target {
    const char *api_version, *kind; // literals
    const char *namespace;          // NULL or empty for a node
    const char *name, *uid;
};

struct object_event {
    struct event_target target;
    const char *reason, *message;
    bool warning;
    wall_t time;
};
void call_post_event(struct client *client, struct call call, const struct object_event *event);

// Asks whether evictd may use `verb` on a core resource such as "pods/eviction", in every
// namespace.
struct request *call_review_access(struct client *client, struct call call, const char *verb,
                                   const char *resource);

// `detail` gets the server's own words.
enum outcome classify_removal(const struct reply *reply, struct error *detail);
// A mutating webhook can undo a patch that the server accepts.
enum outcome classify_owner_change(const struct reply *reply, bool detaches, struct error *detail);

enum review_result {
    REVIEW_ALLOWED,
    REVIEW_DENIED,
    REVIEW_UNDECIDED, // an authorizer failed, such as a webhook that is down
    REVIEW_FAILED,    // no review came back
};

// `why` is for the last two.
enum review_result classify_review(const struct reply *reply, struct error *why);
