#include "k8s/guard_calls.h"

#include "k8s/calls.h"

#define UNTIL_ANNOTATION "evictd/guard-until"
#define ACTIVE_ANNOTATION "evictd/guard-active"
#define REFUSAL "evictd's guard"
#define HAND_BACK_KEY "evictd/hand-back"

const struct shape guard_parameter_shape[] = {
    {"metadata", SHAPE({"name"}, {"namespace"},
                       {"annotations", SHAPE({UNTIL_ANNOTATION}, {ACTIVE_ANNOTATION})})},
    {NULL}};

struct guard_record decode_guard_record(const json_t *parameter)
{
    const json_t *annotations = json_at(parameter, "metadata.annotations");
    return (struct guard_record){json_time_at(annotations, UNTIL_ANNOTATION),
                                 streq(json_text_at(annotations, ACTIVE_ANNOTATION), "true")};
}

struct request *call_write_guard_record(struct client *client, struct call call,
                                        const char *namespace, struct guard_record record)
{
    struct time_text until = wall_format(record.until, 0);
    call.content_type = "application/merge-patch+json";
    // A patch that changes nothing works on a full etcd too, so it says nothing of writes.
    call.stores_nothing = !record.until.ms;
    return call_send(client, call, "PATCH",
                     url_path("/api/v1", namespace, "serviceaccounts", GUARD_PARAMETER, ""),
                     json_pack("{s{s{ss? ss}}}", "metadata", "annotations", UNTIL_ANNOTATION,
                               record.until.ms ? until.text : NULL, ACTIVE_ANNOTATION,
                               record.active ? "true" : "false"));
}

bool pod_suits_self_test(const struct pod *pod)
{
    return pod->disruption == DISRUPTION_NONE && !pod->terminating;
}

struct request *call_self_test(struct client *client, struct call call, const char *namespace,
                               const char *pod)
{
    call.content_type = "application/strategic-merge-patch+json";
    call.stores_nothing = true;
    return call_send(
        client, call, "PATCH", url_path("/api/v1", namespace, "pods", pod, "/status?dryRun=All"),
        json_pack("{s{s[{ss ss ss ss ss}]}}", "status", "conditions", "type", "DisruptionTarget",
                  "status", "True", "reason", "DeletionByTaintManager", "message",
                  "evictd: a dry run that tests the guard", "lastTransitionTime",
                  wall_format(client_server_time(client), 0).text));
}

enum self_test_result classify_self_test(const struct reply *reply)
{
    if (reply_ok(reply))
        return SELF_TEST_PASSED;
    AUTO_JSON status = json_read(&reply->body);
    if (strstr(json_text_at(status, "message"), "denied request: " REFUSAL))
        return SELF_TEST_REFUSED;
    return reply->status == 404 ? SELF_TEST_NO_POD : SELF_TEST_FAILED;
}

// On a live pod, a toleration can only be added or have its seconds changed. No taint has this key.
static json_t *toleration_change(const struct pod *pod)
{
    for (size_t i = 0; i < pod->toleration_count; i++) {
        if (streq(pod->tolerations[i].key, HAND_BACK_KEY))
            return json_pack("{ss so sI}", "op", "add", "path",
                             json_sprintf("/spec/tolerations/%zu/tolerationSeconds", i), "value",
                             (json_int_t)time_add(pod->tolerations[i].seconds, 1));
    }
    json_t *added = json_pack("{ss ss ss si}", "key", HAND_BACK_KEY, "operator", "Exists", "effect",
                              "NoExecute", "tolerationSeconds", 0);
    return pod->toleration_count
               ? json_pack("{ss ss so}", "op", "add", "path", "/spec/tolerations/-", "value", added)
               : json_pack("{ss ss s[o]}", "op", "add", "path", "/spec/tolerations", "value",
                           added);
}

struct request *call_hand_back(struct client *client, struct call call, const struct pod *pod)
{
    // A UID can't change, so naming it makes the patch fail on a namesake.
    call.content_type = "application/json-patch+json";
    return call_send(client, call, "PATCH",
                     url_path("/api/v1", pod->namespace, "pods", pod->name, ""),
                     json_pack("[{ss ss ss} o]", "op", "replace", "path", "/metadata/uid", "value",
                               pod->uid, toleration_change(pod)));
}
