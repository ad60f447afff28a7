#include "k8s/calls.h"
#include "k8s/decode.h"
#include "k8s/watch.h"
#include "tests/unit/support.h"

static struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

Test(outcome, each_reply_by_name)
{
    static const struct {
        long status;
        const char *body;
        enum outcome outcome;
    } replies[] = {
        {201, "", OUTCOME_ACCEPTED},
        {404, "{details: {kind: pods}}", OUTCOME_GONE},
        {404, "{details: {kind: namespaces}}", OUTCOME_NAMESPACE_TERMINATING},
        {404, "{details: {kind: poddisruptionbudgets}}", OUTCOME_SERVER},
        {404, "", OUTCOME_SERVER},
        {409, "{message: 'Precondition failed: UID in precondition: a, UID in object meta: b'}",
         OUTCOME_GONE},
        {409, "{message: 'the object has been modified'}", OUTCOME_SERVER},
        {429, "{details: {causes: [{reason: DisruptionBudget}]}}", OUTCOME_BUDGET},
        {429, "", OUTCOME_THROTTLED},
        {429, "{message: 'admission webhook \"w\" denied the request: later'}", OUTCOME_ADMISSION},
        {500, "{message: 'This pod has more than one PodDisruptionBudget'}",
         OUTCOME_MULTIPLE_BUDGETS},
        {500, "{message: 'Internal error occurred: failed calling webhook \"w\"'}",
         OUTCOME_WEBHOOK},
        {500, "{message: 'etcdserver: request timed out'}", OUTCOME_SERVER},
        {403, "{details: {causes: [{reason: NamespaceTerminating}]}}",
         OUTCOME_NAMESPACE_TERMINATING},
        {403, "{message: 'User \"u\" cannot create resource \"pods/eviction\"'}",
         OUTCOME_FORBIDDEN},
        {403, "", OUTCOME_SERVER},
        {422, "{message: 'ValidatingAdmissionPolicy p denied request: no'}", OUTCOME_ADMISSION},
        {401, "", OUTCOME_FORBIDDEN},
        {0, "", OUTCOME_NETWORK},
    };
    for (size_t i = 0; i < COUNT(replies); i++) {
        struct reply reply = {replies[i].status, .failure = "lost"};
        struct error detail;
        AUTO_JSON body = *replies[i].body ? json_of("%s", replies[i].body) : NULL;
        if (body)
            json_write(&reply.body, body);
        cr_expect_eq(classify_removal(&reply, &detail), replies[i].outcome, "reply %zu", i);
        buffer_free(&reply.body);
    }
}

Test(decode, a_toleration_that_cannot_be_read_spoils_the_pod)
{
    static const char *const specs[] = {"tolerations: x",
                                        "tolerations: [x]",
                                        "tolerations: [null]",
                                        "tolerations: [{key: [a]}]",
                                        "tolerations: [{tolerationSeconds: '3'}]",
                                        "tolerations: [{tolerationSeconds: 1.5}]"};
    for (size_t i = 0; i < COUNT(specs); i++)
        cr_expect_null(pod_with("p", "n", "", specs[i]), "%s", specs[i]);
}

Test(decode, workloads)
{
    static const struct {
        const char *metadata;
        enum workload workload;
    } owners[] = {
        {"labels: {pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: "
         "ReplicaSet, name: web-5d8, controller: true}]",
         WORKLOAD_DEPLOYMENT},
        {"labels: {pod-template-hash: 5d8}, " OWNER("ReplicaSet", "o"), WORKLOAD_REPLICA_SET},
        {OWNER("StatefulSet", "o"), WORKLOAD_STATEFUL_SET},
        {"ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j, controller: true}]",
         WORKLOAD_JOB},
        {"ownerReferences: [{apiVersion: example.com/v1, kind: Job, controller: true}]",
         WORKLOAD_OTHER},
        {"ownerReferences: [{apiVersion: v1, kind: ConfigMap}]", WORKLOAD_NONE},
    };
    for (size_t i = 0; i < COUNT(owners); i++) {
        struct pod *pod = pod_with("p", "n", owners[i].metadata, "");
        cr_expect_eq(pod->workload, owners[i].workload, "owner %zu", i);
        pod_free(pod);
    }
}

Test(skim, steps_over_what_jansson_refuses)
{
    AUTO_BUFFER text = {0};
    buffer_puts(&text, "{\"a\\u0000\":1e999,\"deep\":");
    for (int i = 0; i < 20000; i++)
        buffer_puts(&text, i < 10000 ? "[" : "]");
    buffer_puts(&text, ",\"k\\u0065pt\":\"x\\u0000\"}");
    AUTO_JSON kept = skim(slice_of(text.data), SHAPE({"kept"}));
    cr_expect_eq(json_string_length(json_at(kept, "kept")), 2);
    cr_expect_null(skim((struct slice){text.data, text.length - 1}, SHAPE({"kept"})));
}

Test(watch, the_prefilter_is_not_fooled_by_lookalikes)
{
    struct event event;
    cr_assert(event_peek(
        slice_of("{\"type\":\"ADDED\",\"object\":{\"metadata\":{\"resourceVersion\":\"7\","
                 "\"labels\":{\"nodeName\":\"x\"},\"annotations\":{\"a\":\"\\\"spec\\\":{\\\\\"}},"
                 "\"spec\":{\"nodeSelector\":{\"nodeName\":\"y\"},\"nodeName\":\"n\"}}}"),
        &event));
    cr_expect_str_eq(event.node, "n");
    cr_expect_eq(event.version, 7);
    cr_expect(!event_peek(slice_of("{\"type\":\"ADDED\",\"object\":{}}"), &event));
    cr_expect(!event_peek(slice_of("<html>"), &event));
}

Test(watch, after_a_slow_list_the_first_events_count_as_old)
{
    struct watch watch = {0};
    mono_t now = mono_now();
    watch_start(&watch, 7);
    watch_catch_up_from(&watch, now - SECOND);
    cr_expect_geq(watch.running_at, watch.caught_up_at);
    watch_start(&watch, 7);
    watch_catch_up_from(&watch, now - 25 * SECOND);
    cr_expect_lt(watch.running_at, watch.caught_up_at);
    cr_expect_eq(watch.gap_began, now - 25 * SECOND);
}

static bool count_piece(void *context, struct slice piece)
{
    (void)piece;
    return ++*(int *)context;
}

Test(framing, a_list_counts_only_when_whole)
{
    const char *list = "{\"items\":[{\"a\":\"]}\\\"\"},{}],\"metadata\":{}}";
    for (size_t length = 0; length <= strlen(list); length++) {
        struct list_framer framer = {0};
        int items = 0;
        for (size_t i = 0; i < length; i++)
            cr_assert(frame_list(&framer, (struct slice){list + i, 1}, count_piece, &items));
        AUTO_JSON envelope = frame_list_finish(&framer);
        cr_expect_eq(envelope && items == 2, length == strlen(list), "cut at %zu", length);
        frame_list_free(&framer);
    }
}
