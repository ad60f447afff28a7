#include "controller/access.h"

#include "base/log.h"

// Helm changes the policy before the roles, so the rights come a moment after a dry run ends.
#define ROLES_FOLLOW (10 * SECOND)

// Rights that are first used when a node is tainted, which is too late to learn that one is
// missing.
static const struct right {
    const char *verb, *resource;
    bool to_remove;
    bool to_detach; // the chart grants it only where an admission policy can confine it
} rights[] = {{"watch", "nodes"},
              {"get", "nodes"},
              {"list", "pods"},
              {"watch", "pods"},
              {"create", "pods/eviction", true},
              {"delete", "pods", true},
              {"patch", "pods/status", true},
              {"create", "events", true},
              {"patch", "pods", true, true}};

void startup_step_failed(struct startup_step *step, const char *what, const struct reply *reply,
                         unsigned failures, struct error *fatal)
{
    struct error cause = reply_describe(reply);
    bool denied = !step->succeeded && (reply_denied(reply) || reply->status == 404);
    step->was_down |= !denied;
    step->denials = denied ? step->denials + 1 : 0;
    // New rights take a moment to apply, and a server that is still starting denies everything.
    if (step->denials >= (step->was_down ? 12U : 4U))
        fail(fatal, "%s: %.900s%s", what, cause.text,
             reply->status == 404 ? "; check the server's address and --namespace" : "");
    else if (!denied)
        LOG(failures % 16 == 1 ? LEVEL_WARN : LEVEL_DEBUG, what, "error", cause.text, "detail",
            "retrying");
}

static void report_missing(struct access *access, bool fatal)
{
    if (!access->missing.length)
        return;
    AUTO_FREE char *missing = buffer_take(&access->missing);
    AUTO_FREE char *line = xasprintf(
        "forbidden to %s in all namespaces; grant it with RBAC, as the Helm chart's roles do",
        missing);
    if (fatal)
        fail(access->fatal, "%s", line);
    else
        LOG(LEVEL_ERROR, "rights missing", "error", line);
}

static void on_review(void *context, const struct reply *reply)
{
    struct access *access = context;
    const struct right *right = &rights[access->checked];
    struct buffer *missing = &access->missing;
    struct error why;
    enum review_result result = classify_review(reply, &why);
    access->checking = false;
    if (result == REVIEW_UNDECIDED) {
        access->retry_at = mono_now() + reply_backoff(reply, ++access->undecided);
        LOG(access->undecided == 4 ? LEVEL_WARN : LEVEL_DEBUG, "rights not checked", "error",
            why.text, "detail", "retrying");
        return;
    }
    access->undecided = 0;
    access->checked++;
    if (result == REVIEW_DENIED && right->to_detach) {
        engine_lacks_right_to_patch_pods(access->engine);
        LOG(LEVEL_WARN, "nothing is replaced first", "detail",
            "evictd may not patch pods; the Helm chart grants that from Kubernetes 1.30 on");
    } else if (result == REVIEW_DENIED) {
        buffer_printf(missing, "%s%s %s", missing->length ? ", " : "", right->verb,
                      right->resource);
    }
    if (access->checked == COUNT(rights) || right[1].to_remove != right->to_remove)
        report_missing(access, !right->to_remove);
}

mono_t access_step(struct access *access, bool dry_run, mono_t now)
{
    if (access->checking || access->checked == COUNT(rights))
        return NEVER;
    const struct right *right = &rights[access->checked];
    access->not_before = dry_run ? NEVER : MIN(access->not_before, now + ROLES_FOLLOW);
    if (right->to_remove && now < access->not_before)
        return access->not_before;
    if (access->undecided && now < access->retry_at)
        return access->retry_at;
    access->checking = true;
    call_review_access(
        access->client,
        (struct call){
            .timeout = 10 * SECOND, .unmetered = true, .on_reply = on_review, .context = access},
        right->verb, right->resource);
    return NEVER;
}

void access_free(struct access *access)
{
    buffer_free(&access->missing);
}
