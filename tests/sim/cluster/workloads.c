// The owners of pods and their claims, as the API server serves them.
#include "tests/sim/cluster/server.h"

static const char replica_failure[] =
    ",\"status\":{\"conditions\":[{\"type\":\"ReplicaFailure\",\"status\":"
    "\"True\",\"message\":\"exceeded quota: full\"}]}";

// A pod that has gone is wanted back until another takes its slot.
static int count_wanted(const struct request *request)
{
    int count = 0;
    for (int slot = 0; slot < cluster.slot_count; slot++)
        count +=
            belongs_to(cluster.slots[slot], request->namespace, request->owner, request->number);
    return count;
}

static void serve_replica_set(struct request *request)
{
    const struct true_set *set = &cluster.web.sets[request->number];
    request->set_replicas = set->exists ? set->replicas : 0;
    if (!set->exists) {
        server_refuse(request, NOT_FOUND, 404, "not found", "\"name\":\"web\"");
        return;
    }
    server_reply(request, ACCEPTED, 200, "");
    buffer_printf(&request->reply.body,
                  "{\"metadata\":{\"uid\":\"owner-%d-%d-%d\",\"ownerReferences\":[{\"uid\":"
                  "\"web-%d\",\"controller\":true}]},\"spec\":{\"replicas\":%d,"
                  "\"minReadySeconds\":%d}%s}",
                  SHOP, WEB, request->number, set->generation, set->replicas, cluster.web.min_ready,
                  set->quota_refused ? replica_failure : "");
}

void serve_wake(struct request *request)
{
    struct true_set *set = &cluster.web.sets[request->number];
    bool managed = cluster.web.owner == WEB && request->namespace == SHOP;
    if (managed && !set->exists) {
        server_refuse(request, NOT_FOUND, 404, "not found", "\"name\":\"web\"");
    } else if (!managed || !set->quota_refused) {
        server_refuse(request, FAILED, 422, "the server rejected our request", "");
    } else {
        set->woken = true;
        serve_replica_set(request);
    }
}

void serve_owner(struct request *request)
{
    const struct true_workload *web = &cluster.web;
    bool managed = web->managed && request->namespace == SHOP && request->owner == web->owner;
    bool is_deployment = request->owner == WEB && request->number < 0;
    if (managed && request->owner == WEB && !is_deployment) {
        serve_replica_set(request);
        return;
    }
    int replicas = managed ? web->replicas * web->exists : count_wanted(request);
    request->replicas = managed ? replicas : -1;
    request->quota_refused = web->quota_refused;
    request->generation = web->exists ? web->generation : -1;
    if (managed ? !web->exists : !replicas) {
        server_refuse(request, NOT_FOUND, 404, "not found", "\"name\":\"web\"");
        return;
    }
    struct buffer *out = &request->reply.body;
    server_reply(request, ACCEPTED, 200, "");
    if (is_deployment)
        buffer_printf(out, "{\"metadata\":{\"uid\":\"web-%d", web->generation);
    else
        buffer_printf(out, "{\"metadata\":{\"uid\":\"owner-%d-%d-%d", request->namespace,
                      request->owner, request->number);
    buffer_printf(out,
                  "\"},\"spec\":{\"replicas\":%d,\"selector\":{\"matchLabels\":{\"owner\":\"%d",
                  replicas, request->owner);
    if (request->owner == JOB)
        buffer_printf(out, "-job-%d", request->number);
    buffer_printf(out,
                  "\"}},\"minReadySeconds\":%d,\"ordinals\":{\"start\":%d},\"%s\":{\"type\":\"%s\","
                  "\"rollingUpdate\":{\"maxSurge\":%d,\"maxUnavailable\":%d}}}",
                  web->min_ready, managed, is_deployment ? "strategy" : "updateStrategy",
                  web->recreates ? "Recreate" : "RollingUpdate", web->max_surge,
                  web->max_unavailable);
    if (managed && web->quota_refused)
        buffer_puts(out, replica_failure);
    buffer_puts(out, "}");
}

void serve_claim(struct request *request)
{
    server_reply(request, ACCEPTED, 200, "");
    buffer_printf(&request->reply.body, "{\"spec\":{\"accessModes\":[\"%s\"]}}",
                  cluster.web.claim_is_exclusive ? "ReadWriteOnce" : "ReadWriteMany");
}
