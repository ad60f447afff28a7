#include "base/log.h"
#include "controller/controller.h"

// Rights that are first used when a node is tainted, which is too late to learn that one is
// missing.
static const struct right {
    const char *verb, *resource;
    bool to_remove;
} rights[] = {{"watch", "nodes"},
              {"get", "nodes"},
              {"list", "pods"},
              {"watch", "pods"},
              {"create", "pods/eviction", true},
              {"delete", "pods", true},
              {"patch", "pods/status", true},
              {"create", "events", true}};

void access_note_failure(struct controller *controller, struct denial *denial, const char *what,
                         const struct reply *reply, unsigned failures)
{
    struct error cause = reply_describe(reply);
    bool denied = !denial->succeeded && (reply_denied(reply) || reply->status == 404);
    denial->was_down |= !denied;
    denial->count = denied ? denial->count + 1 : 0;
    // New rights take a moment to apply, and a server that is still starting denies everything.
    if (denial->count >= (denial->was_down ? 12U : 4U))
        fail(controller->fatal, "%s: %.900s%s", what, cause.text,
             reply->status == 404 ? "; check the server's address and --namespace" : "");
    else if (!denied)
        LOG(failures % 16 == 1 ? LEVEL_WARN : LEVEL_DEBUG, what, "error", cause.text, "detail",
            "retrying");
}

static void conclude(struct controller *controller, bool fatal)
{
    if (!controller->missing_rights.length)
        return;
    AUTO_FREE char *missing = buffer_take(&controller->missing_rights);
    AUTO_FREE char *line = xasprintf(
        "forbidden to %s in all namespaces; grant it with RBAC, as the Helm chart's roles do",
        missing);
    if (fatal)
        fail(controller->fatal, "%s", line);
    else
        LOG(LEVEL_ERROR, "rights missing", "error", line);
}

static void on_review(void *context, const struct reply *reply)
{
    struct controller *controller = context;
    const struct right *right = &rights[controller->rights_checked++];
    struct buffer *missing = &controller->missing_rights;
    AUTO_JSON review = reply_ok(reply) ? json_read(&reply->body) : NULL;
    controller->checking_rights = false;
    if (json_is_false(json_at(review, "status.allowed")))
        buffer_printf(missing, "%s%s %s", missing->length ? ", " : "", right->verb,
                      right->resource);
    if (controller->rights_checked == COUNT(rights) || right[1].to_remove != right->to_remove)
        conclude(controller, !right->to_remove);
}

void access_step(struct controller *controller)
{
    if (!controller->node_access.succeeded || controller->checking_rights ||
        controller->rights_checked == COUNT(rights))
        return;
    const struct right *right = &rights[controller->rights_checked];
    if (right->to_remove && controller->policy.current->policy.dry_run)
        return;
    controller->checking_rights = true;
    call_review_access(&controller->client,
                       (struct call){.timeout = 10 * SECOND,
                                     .unmetered = true,
                                     .on_reply = on_review,
                                     .context = controller},
                       right->verb, right->resource);
}
