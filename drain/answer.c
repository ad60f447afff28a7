#include "drain/answer.h"

static void on_reply(void *context, const struct reply *reply)
{
    *(struct answer *)context = (struct answer){true, reply->status, reply->retry_after,
                                                classify_self_test(reply), reply_describe(reply)};
}

static void on_reply_with_body(void *context, const struct reply *reply)
{
    struct answer *answer = context;
    struct slice text = {buffer_text(&reply->body), reply->body.length};
    const struct shape *shape =
        SHAPE({"metadata", SHAPE({"resourceVersion"}, {"labels", every_member},
                                 {"annotations", every_member}, {"managedFields"})},
              {"spec"}, {"status", SHAPE({"conditions"})}, {"items", SHAPE({"spec"})});
    on_reply(answer, reply);
    answer->body = reply_ok(reply) ? skim(text, shape) : NULL;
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

struct answer exchange(struct client *client, const char *path, const json_t *patch)
{
    struct answer answer;
    struct call call = call_for(&answer);
    call.method = patch ? "PATCH" : NULL;
    call.path = path;
    call.body = patch;
    call.content_type = patch ? "application/merge-patch+json" : NULL;
    call.on_reply = on_reply_with_body;
    client_send(client, &call);
    wait_for(&answer);
    return answer;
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
