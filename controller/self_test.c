#include "controller/self_test.h"

#include "base/log.h"
#include "k8s/decode.h"

#define TEST_EVERY (10 * SECOND)
#define RETRY_EVERY (3 * SECOND)
// The API server's copy of the parameter follows a write well within this time.
#define TAKES_EFFECT (300 * MILLISECOND)
// One lost request says nothing about the guard, and a new leader needs time to set the expiry.
#define PATIENCE (30 * SECOND)

static void set_inactive(struct self_test *test)
{
    if (test->state != GUARD_INACTIVE)
        LOG(LEVEL_WARN, "guard inactive", "error", test->why.text, "detail",
            "the built-in controller may delete pods whatever evictd decides");
    test->state = GUARD_INACTIVE;
    test->inactive_at = NEVER;
}

static void set_pod(struct self_test *test, const char *namespace, const char *pod)
{
    replace_string(&test->namespace, xstrdup(namespace));
    replace_string(&test->pod, xstrdup(pod));
}

static void on_result(void *context, const struct reply *reply)
{
    struct self_test *test = context;
    mono_t now = mono_now();
    test->request = NULL;
    switch (classify_self_test(reply)) {
    case SELF_TEST_REFUSED:
        if (test->state != GUARD_ACTIVE)
            LOG(LEVEL_INFO, "guard active", NULL);
        test->state = GUARD_ACTIVE;
        test->next_at = reply->began + TEST_EVERY;
        test->inactive_at = now + PATIENCE;
        fail(&test->why, "the self-test got no answer");
        break;
    case SELF_TEST_PASSED:
        fail(&test->why, "the self-test was not refused; the admission policy, its binding or the "
                         "ServiceAccount " GUARD_PARAMETER " is missing, or no leader renews it");
        // Another's pod may have become a DisruptionTarget, which passes. The next test tells.
        if (!test->own_pod)
            set_pod(test, NULL, NULL);
        else if (test->state == GUARD_ACTIVE)
            set_inactive(test);
        break;
    case SELF_TEST_NO_POD:
        test->own_pod = false;
        set_pod(test, NULL, NULL);
        self_test_soon(test);
        break;
    case SELF_TEST_FAILED:
        fail(&test->why, "the self-test failed: %.900s", reply_describe(reply).text);
        test->next_at = MAX(test->next_at, now + reply->retry_after);
        break;
    }
}

static void on_pods(void *context, const struct reply *reply)
{
    struct self_test *test = context;
    AUTO_JSON list = reply_skim(reply, SHAPE({"items", pod_shape}));
    const json_t *items = json_at(list, "items");
    test->request = NULL;
    for (size_t i = 0; i < json_array_size(items) && !test->pod; i++) {
        struct pod *pod = decode_pod(json_array_get(items, i));
        if (pod && pod_suits_self_test(pod))
            set_pod(test, pod->namespace, pod->name);
        pod_free(pod);
    }
    if (test->pod)
        test->next_at = LONG_AGO;
    else
        fail(&test->why, "the self-test has no pod to try; set POD_NAME to that of a running pod "
                         "in evictd's namespace");
}

void self_test_init(struct self_test *test, const char *namespace, const char *pod)
{
    test->own_pod = is_set(pod);
    if (test->own_pod)
        set_pod(test, namespace, pod);
    test->next_at = LONG_AGO;
    test->inactive_at = NEVER;
    fail(&test->why, "the self-test got no answer");
}

// A dry run has no right to send the test.
static void end(struct self_test *test)
{
    if (test->state != GUARD_ENDED)
        LOG(LEVEL_INFO, "guard ended", "detail",
            "a dry run lets the built-in controller through; `evictd hand-back` makes it look "
            "again at the pods that the guard was holding");
    client_cancel(&test->request);
    test->state = GUARD_ENDED;
    test->inactive_at = NEVER;
}

mono_t self_test_step(struct self_test *test, bool dry_run, mono_t now)
{
    if (dry_run) {
        end(test);
        return NEVER;
    }
    if (test->state == GUARD_ENDED)
        test->state = GUARD_STARTING;
    if (test->state == GUARD_STARTING)
        test->inactive_at = MIN(test->inactive_at, now + PATIENCE);
    if (now >= test->inactive_at)
        set_inactive(test);
    if (!test->request && now >= test->next_at) {
        struct call call = {.timeout = TEST_EVERY, .unmetered = true, .context = test};
        test->next_at = now + RETRY_EVERY;
        call.on_reply = test->pod ? on_result : on_pods;
        call.path = "/api/v1/pods?limit=20";
        test->request = test->pod ? call_self_test(test->client, call, test->namespace, test->pod)
                                  : client_send(test->client, &call);
    }
    return test->request ? test->inactive_at : MIN(test->next_at, test->inactive_at);
}

void self_test_soon(struct self_test *test)
{
    test->next_at = MIN(test->next_at, mono_now() + TAKES_EFFECT);
}

void self_test_free(struct self_test *test)
{
    client_cancel(&test->request);
    set_pod(test, NULL, NULL);
}
