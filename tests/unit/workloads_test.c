#include "base/text.h"
#include "drain/workload.h"
#include "k8s/decode.h"
#include "k8s/workloads.h"
#include "tests/unit/support.h"

static struct owner *owner_of(const char *kind, const char *rest)
{
    AUTO_JSON object = json_of("{kind: %s, metadata: {uid: u}, %s}", kind, rest);
    struct owner *owner =
        decode_owner(object, streq(kind, "Job") ? WORKLOAD_JOB : WORKLOAD_DEPLOYMENT);
    cr_assert(owner, "%s", rest);
    return owner;
}

Test(workloads, how_many_pods_an_owner_wants_and_may_surge)
{
    static const struct {
        const char *kind, *rest;
        int64_t replicas, max_surge;
    } cases[] = {
        {"Deployment", "spec: {replicas: 5, strategy: {rollingUpdate: {maxSurge: 25%}}}", 5, 2},
        {"Deployment", "spec: {replicas: 1, strategy: {rollingUpdate: {maxSurge: 1%}}}", 1, 1},
        {"Deployment", "spec: {replicas: 9, strategy: {rollingUpdate: {maxSurge: 0%}}}", 9, 0},
        {"Deployment", "spec: {replicas: 2, strategy: {rollingUpdate: {maxSurge: 3}}}", 2, 3},
        {"Deployment", "spec: {replicas: 2, strategy: {type: Recreate}}", 2, 0},
        {"Job", "spec: {parallelism: 4, completions: 5}, status: {succeeded: 3}", 2, -1},
        {"Job", "spec: {parallelism: 4}, status: {succeeded: 1}", 0, -1},
        {"Job", "spec: {parallelism: 4, suspend: true}", 0, -1},
        {"Job", "spec: {parallelism: 1}, status: {conditions: [{type: Failed, status: 'True'}]}", 0,
         -1},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct owner *owner = owner_of(cases[i].kind, cases[i].rest);
        cr_expect_eq(owner->replicas, cases[i].replicas, "%s", cases[i].rest);
        cr_expect(cases[i].max_surge < 0 || owner->max_surge == cases[i].max_surge, "%s",
                  cases[i].rest);
        owner_free(owner);
    }
}

Test(workloads, a_selector_becomes_a_parameter)
{
    struct owner *owner = owner_of(
        "Deployment",
        "spec: {selector: {matchLabels: {app: web}, matchExpressions: [{key: a, operator: In, "
        "values: [x, z]}, {key: b, operator: NotIn, values: [x]}, {key: c, operator: Exists}, "
        "{key: d, operator: DoesNotExist}]}}");
    AUTO_FREE char *parameter = selector_format(&owner->selector);
    cr_expect_str_eq(parameter, "app=web,a in (x,z),b notin (x),c,!d");
    owner_free(owner);
}

Test(workloads, only_the_api_servers_404_means_gone)
{
    struct reply reply = {.status = 404};
    struct owner *owner;
    cr_expect_eq(classify_owner(&reply, WORKLOAD_DEPLOYMENT, &owner), READ_FAILED);
    buffer_puts(&reply.body, "{\"details\": {\"name\": \"web\"}}");
    cr_expect_eq(classify_owner(&reply, WORKLOAD_DEPLOYMENT, &owner), READ_NOT_FOUND);
    buffer_free(&reply.body);
}

Test(workloads, a_rollouts_max_unavailable_rounds_down)
{
    struct owner *owner =
        owner_of("Deployment", "spec: {replicas: 7, minReadySeconds: 20, strategy: {rollingUpdate: "
                               "{maxSurge: 0, maxUnavailable: 25%}}}");
    cr_expect(owner->max_unavailable == 1 && owner->min_ready == 20 * SECOND);
    owner_free(owner);
}

#define FIRST_RECORD(name)                                                                         \
    "labels: {evictd/detached: h}, annotations: {evictd/detached: '{\"uid\": \"uid-p\", "          \
    "\"deployment\": \"" name "\"}'}"

Test(workloads, a_pod_that_release_0_1_detached_keeps_its_deployment_but_a_copy_of_it_has_none)
{
    struct pod *pod = pod_with("p", "n", FIRST_RECORD("web"), "");
    struct pod *copy = pod_with("copy", "n", FIRST_RECORD("web"), "");
    cr_expect(pod->detachment && !pod_is_detached(pod) && pod->workload == WORKLOAD_DEPLOYMENT);
    cr_expect_str_eq(pod->detachment->removed_hash, "h");
    cr_expect_str_eq(pod->owner_name, "web");
    cr_expect(!copy->detachment && copy->workload == WORKLOAD_NONE);
    pod_free(pod);
    pod_free(copy);
}

Test(workloads, a_pod_that_its_deployment_controls_is_detached_even_without_the_record)
{
    struct pod *pod =
        pod_with("p", "n", "labels: {pod-template-hash: h}, " OWNER("Deployment", "d"), "");
    cr_expect(pod_is_detached(pod) && pod->workload == WORKLOAD_DEPLOYMENT);
    cr_expect_str_eq(pod->detachment->deployment_uid, "d");
    pod_free(pod);
}

Test(workloads, a_name_that_no_object_can_have_is_not_kept)
{
    AUTO_FREE char *metadata =
        xasprintf("ownerReferences: [{apiVersion: apps/v1, kind: "
                  "StatefulSet, name: a%0100000d, uid: u, controller: true}]",
                  0);
    struct pod *huge = pod_with("p", "n", metadata, "");
    struct pod *forged = pod_with("p", "n", FIRST_RECORD("../../nodes"), "");
    cr_expect(huge->workload == WORKLOAD_OTHER && streq(huge->owner_name, "(invalid)"));
    cr_expect(!forged->detachment && forged->workload == WORKLOAD_NONE);
    pod_free(huge);
    pod_free(forged);
}

Test(workloads, a_floor_is_accepted_for_a_deployment_and_not_for_a_replica_set_of_its_name)
{
    struct drained_workload *all = NULL;
    struct drained_workload *deployment = workload_add(
        &all, (struct workload_key){"shop", "ReplicaSet", "web", WORKLOAD_DEPLOYMENT}, SOURCE_SEEN);
    struct drained_workload *set =
        workload_add(&all, (struct workload_key){"shop", "ReplicaSet", "web", WORKLOAD_REPLICA_SET},
                     SOURCE_SEEN);
    AUTO_JSON entry = json_of(
        "{namespace: shop, workload: Deployment, ownerKind: ReplicaSet, name: web, floor: 0}");
    workload_accept(all, entry);
    cr_expect_eq(deployment->accepted_floor, 0);
    cr_expect_eq(set->accepted_floor, INT64_MAX);
    workload_remove(&all, deployment);
    workload_remove(&all, set);
}
