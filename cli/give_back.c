#include "cli/give_back.h"

#include "base/text.h"
#include "cli/render.h"
#include "drain/answer.h"
#include "forecast/needed.h"
#include "forecast/snapshot/fetch.h"
#include "k8s/calls.h"

// A patch names the pod's version, so it fails if the pod has just changed.
enum { LAST_ROUND = 6 };
#define ROUND (500 * MILLISECOND)
#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_free))) struct snapshot

static bool fetch(struct client *client, struct snapshot *snapshot, size_t *count,
                  struct error *error)
{
    static const char *const labels[] = {DETACHED_LABEL, FIRST_DETACHED_LABEL};
    for (size_t i = 0; i < COUNT(labels); i++) {
        AUTO_FREE char *label = url_escape(labels[i]);
        AUTO_FREE char *path = xasprintf("/api/v1/pods?labelSelector=%s&limit=500", label);
        if (snapshot_fetch(snapshot, client, KIND_POD, path, error) != READ_OK)
            return false;
    }
    *count = 0;
    for (size_t i = 0; i < snapshot->pod_count; i++)
        *count += pod_awaits_give_back(snapshot->pods[i]);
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
    if (pod_has_disruption_condition(pod)) // The guard does not protect such a pod.
        call_clear_disruption(client, call_for(&answer), pod);
    else
        call_give_back(client, call_for(&answer), pod, true);
    wait_for(&answer);
    *why = answer.description;
    return answer.status / 100 == 2;
}

// All that decides whether the detached pods are needed.
static bool fetch_surroundings(struct client *client, const struct snapshot *detached,
                               struct snapshot *snapshot, struct error *error)
{
    static const enum object_kind namespaced[] = {KIND_DEPLOYMENT, KIND_REPLICA_SET, KIND_POD};
    AUTO_JSON seen = json_object();
    if (snapshot_list(snapshot, client, KIND_NODE, NULL, error) != READ_OK)
        return false;
    for (size_t i = 0; i < detached->pod_count; i++) {
        const char *namespace = detached->pods[i]->namespace;
        for (size_t k = 0; k < COUNT(namespaced) && !json_object_get(seen, namespace); k++) {
            if (snapshot_list(snapshot, client, namespaced[k], namespace, error) != READ_OK)
                return false;
        }
        json_object_set_new(seen, namespace, json_true());
    }
    return true;
}

struct round {
    bool last;
    size_t changed, failed;
    struct lines needed; // a line for each such pod
};

// A Deployment gets one pod back in a round, since that changes what it can spare.
static void run_round(struct client *client, const struct snapshot *snapshot, struct round *round,
                      size_t *given_back)
{
    AUTO_JSON served = json_object();
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        if (!pod_awaits_give_back(pod))
            continue;
        AUTO_FREE char *key = xasprintf("%s/%s", pod->namespace, pod->owner_name);
        const char *need = why_pod_is_needed(snapshot, pod, moment_now());
        struct error why;
        if (need && pod->annotated) { // It would keep an autoscaler from draining the node.
            struct answer answer;
            call_annotate(client, call_for(&answer), pod, NULL);
            wait_for(&answer);
            *(answer.status / 100 == 2 ? &round->changed : &round->failed) += 1;
        } else if (need) {
            lines_add(&round->needed, "%s/%s is needed, and stays detached: %s.", pod->namespace,
                      pod->name, need);
        } else if (pod_is_detached(pod) && json_object_get(served, key)) {
            continue;
        } else if (take_next_step(client, pod, &why)) {
            json_object_set_new(served, key, json_true());
            *given_back += !pod_has_disruption_condition(pod);
            round->changed++;
        } else {
            round->failed++;
            if (round->last)
                text_complain("evictd: %s/%s: %s", pod->namespace, pod->name, why.text);
        }
    }
}

static void say_needed(const struct lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        screen_say("%s", lines->items[i]);
    if (lines->count)
        screen_say(
            "A detached pod goes on serving, and goes with its Deployment. Run this again later, "
            "or delete the pod once it has been replaced.");
}

bool give_back_detached_pods(struct client *client, size_t *given_back, struct error *error)
{
    size_t fewest = SIZE_MAX;
    for (unsigned idle_rounds = 1;; idle_rounds++) {
        AUTO_SNAPSHOT detached = {0};
        AUTO_SNAPSHOT snapshot = {0};
        size_t count;
        if (!fetch(client, &detached, &count, error) ||
            (count && !fetch_surroundings(client, &detached, &snapshot, error)))
            return false;
        if (count < fewest) {
            fewest = count;
            idle_rounds = 1;
        }
        struct round round = {.last = idle_rounds == LAST_ROUND};
        run_round(client, &snapshot, &round, given_back);
        bool done = !round.changed && !round.failed;
        if (done || round.last)
            say_needed(&round.needed);
        lines_free(&round.needed);
        if (done)
            return true;
        if (round.last)
            return fail(error, "some pods are still detached; mend the cause and run it again");
        if (!round.changed)
            ev_sleep(span_seconds(ROUND));
    }
}
