#include "k8s/reply.h"

#include "base/backoff.h"
#include "base/clock.h"

json_t *reply_object(const struct reply *reply)
{
    return reply_ok(reply) ? json_read(&reply->body) : NULL;
}

json_t *reply_skim(const struct reply *reply, const struct shape *shape)
{
    struct slice text = {buffer_text(&reply->body), reply->body.length};
    return reply_ok(reply) ? skim(text, shape) : NULL;
}

bool reply_denied(const struct reply *reply)
{
    return reply->misconfigured || reply->status == 401 || reply->status == 403;
}

const json_t *status_cause(const json_t *status, const char *reason)
{
    size_t i;
    const json_t *cause, *causes = json_at(status, "details.causes");
    json_array_foreach(causes, i, cause) {
        if (streq(json_text_at(cause, "reason"), reason))
            return cause;
    }
    return NULL;
}

bool reply_version_too_large(const struct reply *reply)
{
    AUTO_JSON status = reply->status == 504 ? json_read(&reply->body) : NULL;
    return status_cause(status, "ResourceVersionTooLarge");
}

// `message` is the authorizer's: User "NAME" cannot VERB resource...
static const char *how_to_get_right(const char *message, enum caller caller)
{
    if (strstr(message, "User \"system:anonymous\" cannot "))
        return "the request had no credentials, so check the kubeconfig's user";
    if (strstr(message, "\" cannot impersonate "))
        return "grant it with RBAC, or do without impersonation";
    if (caller == CALLER_CONTROLLER)
        return "grant it with RBAC, as the Helm chart's roles do";
    if (strstr(message, "\" cannot get ") || strstr(message, "\" cannot list ") ||
        strstr(message, "\" cannot watch "))
        return "ask an administrator for this right, or for the chart's reader role (the "
               "ClusterRole whose name ends in -reader)";
    return "ask an administrator for this right, or choose a user who has it with --context or "
           "--user";
}

struct error reply_describe(const struct reply *reply)
{
    struct error out;
    AUTO_JSON status = json_read(&reply->body);
    const char *message = json_text_at(status, "message");
    if (!reply->status)
        fail(&out, "%s", reply->failure);
    else if (reply->status == 401)
        fail(&out,
             "the API server refused the credentials (401 Unauthorized); renew the token or "
             "certificate%s",
             reply->caller == CALLER_COMMAND ? ", or log in again" : " in the kubeconfig");
    else if (reply->status == 403 && strstr(message, "cannot "))
        fail(&out, "%.700s; %s", message, how_to_get_right(message, reply->caller));
    else if (reply_ok(reply))
        fail(&out, "the reply is not what a Kubernetes API server sends; check the server address");
    else
        fail(&out, "HTTP %ld%s%.700s", reply->status, *message ? ": " : "", message);
    return out;
}

span_t reply_backoff(const struct reply *reply, unsigned failures)
{
    uint64_t random = random_bits();
    return backoff(&random, failures, reply ? reply->retry_after : 0);
}
