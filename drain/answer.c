#include "drain/answer.h"

static void on_reply(void *context, const struct reply *reply)
{
    *(struct answer *)context = (struct answer){true, reply->status, reply->retry_after,
                                                classify_self_test(reply), reply_describe(reply)};
}

static void on_reply_with_body(void *context, const struct reply *reply)
{
    struct answer *answer = context;
    const struct shape *shape =
        SHAPE({"metadata", SHAPE({"resourceVersion"}, {"labels", every_member},
                                 {"annotations", every_member}, {"managedFields"})},
              {"spec"}, {"status", SHAPE({"conditions"}, {"userInfo"})},
              {"items", SHAPE({"spec"}, {"status"})});
    on_reply(answer, reply);
    answer->body = reply_skim(reply, shape);
}

struct call call_for(struct answer *answer)
{
    *answer = (struct answer){0};
    return (struct call){.timeout = 40 * SECOND, .on_reply = on_reply, .context = answer};
}

void wait_for(const struct answer *answer)
{
    while (!answer->done)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
}

static struct answer send_and_wait(struct client *client, const char *method, const char *path,
                                   const json_t *body)
{
    struct answer answer;
    struct call call = call_for(&answer);
    call.method = method;
    call.path = path;
    call.body = body;
    call.content_type = streq(method, "PATCH") ? "application/merge-patch+json" : NULL;
    call.stores_nothing = streq(method, "POST");
    call.on_reply = on_reply_with_body;
    client_send(client, &call);
    wait_for(&answer);
    return answer;
}

struct answer exchange(struct client *client, const char *path, const json_t *patch)
{
    return send_and_wait(client, patch ? "PATCH" : NULL, path, patch);
}

char *ask_own_name(struct client *client)
{
    AUTO_JSON review =
        json_pack("{ss ss}", "apiVersion", "authentication.k8s.io/v1", "kind", "SelfSubjectReview");
    AUTO_ANSWER answer =
        send_and_wait(client, "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review);
    return xstrdup(json_string_value(json_at(answer.body, "status.userInfo.username")));
}

void answer_free(struct answer *answer)
{
    json_decref(answer->body);
}

static void do_nothing(void *context)
{
    (void)context;
}

void serve_loop(span_t span)
{
    struct timer timer;
    timer_init(&timer, do_nothing, NULL);
    timer_after(&timer, MAX(span, 0));
    ev_run(EV_DEFAULT, EVRUN_ONCE);
    timer_stop(&timer);
}

void serve_loop_for(span_t span)
{
    for (mono_t until = mono_now() + span; mono_now() < until;)
        serve_loop(until - mono_now());
}
