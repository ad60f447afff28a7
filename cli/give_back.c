#include "cli/give_back.h"

#include "base/text.h"
#include "drain/answer.h"
#include "forecast/snapshot/fetch.h"
#include "k8s/calls.h"

// A patch names the pod's version, so it fails if the pod has just changed.
enum { LAST_ROUND = 6 };
#define ROUND (500 * MILLISECOND)
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_free))) struct snapshot

static bool has_record(const struct pod *pod)
{
    return pod->detachment && !pod->terminating;
}

static bool fetch(struct client *client, struct snapshot *snapshot, size_t *count,
                  struct error *error)
{
    static const char *const labels[] = {DETACHED_LABEL, FIRST_DETACHED_LABEL};
    for (size_t i = 0; i < COUNT(labels); i++) {
        AUTO_FREE char *label = url_escape(labels[i]);
        AUTO_FREE char *path = xasprintf("/api/v1/pods?labelSelector=%s&limit=500", label);
        if (!snapshot_fetch(snapshot, client, KIND_POD, path, error))
            return false;
    }
    *count = 0;
    for (size_t i = 0; i < snapshot->pod_count; i++)
        *count += has_record(snapshot->pods[i]);
    return true;
}

bool count_detached_pods(struct client *client, size_t *count, struct error *error)
{
    AUTO_SNAPSHOT snapshot = {0};
    return fetch(client, &snapshot, count, error);
}

// Returns whether it has changed the pod. If not, `why` says why.
static bool take_next_step(struct client *client, const struct pod *pod, struct error *why)
{
    struct answer answer;
    if (pod_was_marked_for_removal(pod)) // The guard does not protect such a pod.
        call_clear_disruption(client, call_for(&answer), pod);
    else
        call_give_back(client, call_for(&answer), pod, true);
    wait_for(&answer);
    *why = answer.description;
    return answer.status / 100 == 2;
}

bool give_back_detached_pods(struct client *client, struct error *error)
{
    for (unsigned round = 1;; round++) {
        AUTO_SNAPSHOT snapshot = {0};
        size_t count;
        if (!fetch(client, &snapshot, &count, error))
            return false;
        if (!count)
            return true;
        bool changed = false;
        for (size_t i = 0; i < snapshot.pod_count; i++) {
            const struct pod *pod = snapshot.pods[i];
            struct error why;
            if (!has_record(pod))
                continue;
            if (take_next_step(client, pod, &why))
                changed = true;
            else if (round == LAST_ROUND)
                text_complain("evictd: %s/%s: %s", pod->namespace, pod->name, why.text);
        }
        if (round == LAST_ROUND)
            return fail(error, "some pods are still detached; mend the cause and run it again");
        if (!changed)
            ev_sleep(span_seconds(ROUND));
    }
}
