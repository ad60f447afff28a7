#include "tests/unit/web.h"

#include "base/intern.h"

struct web web;

static bool is_alive(const struct listed *pod)
{
    return *pod->name == 'w' && !pod->gone && !pod->terminating;
}

static struct listed *add_web_pod(int node)
{
    AUTO_FREE char *name = xasprintf("w%zu", w.pod_count);
    return add_pod(name, node, WEB_POD, web.spec);
}

void deploy(int replicas, const char *spec)
{
    web = (struct web){.exists = true,
                       .replicas = replicas,
                       .max_surge = 1,
                       .lands_on = SPARE,
                       .spec = spec,
                       .starts_in = 5 * SECOND,
                       .fewest_ready = replicas};
    for (int i = 0; i < replicas; i++)
        add_web_pod(0)->ready = true;
}

size_t web_pods(void)
{
    size_t count = 0;
    for (const struct listed *pod = w.pods; pod < w.pods + w.pod_count; pod++)
        count += is_alive(pod) && !pod->detached;
    return count;
}

size_t stray_pods(void)
{
    size_t count = 0;
    for (const struct listed *pod = w.pods; pod < w.pods + w.pod_count; pod++)
        count += is_alive(pod) && pod->detached;
    return count;
}

static void list_pods(const struct action *action)
{
    struct pod_list list = {.version = ++web.version + 1};
    for (const struct listed *pod = w.pods; pod < w.pods + w.pod_count; pod++) {
        if (!pod->gone && (action->kind != ACTION_LIST_DETACHED || pod->detached))
            *APPEND(list.pods, list.count) = pod_object(pod);
    }
    if (action->kind == ACTION_LIST_DETACHED)
        engine_detached_pods_listed(w.engine, list, 0, w.now);
    else
        engine_siblings_listed(w.engine, action->ticket, list, 0, now());
    free(list.pods);
}

void web_serve_read(const struct action *action)
{
    if (action->kind == ACTION_LIST_SERVICES) {
        engine_namespace_listed(w.engine, action->ticket, READ_OK, (struct service_list){0},
                                (struct budget_list){0}, 0, w.now);
        return;
    }
    web.reads += action->kind != ACTION_LIST_DETACHED;
    web.lists += action->kind == ACTION_LIST_SIBLINGS;
    if (action->kind == ACTION_LIST_DETACHED || action->kind == ACTION_LIST_SIBLINGS) {
        list_pods(action);
        return;
    }
    bool is_set = action->kind == ACTION_READ_REPLICA_SET;
    enum read_result result = web.unreadable || (is_set && web.set_is_unreadable) ? READ_FAILED
                              : web.forbidden                                     ? READ_FORBIDDEN
                              : web.exists                                        ? READ_OK
                                                                                  : READ_NOT_FOUND;
    if (action->kind == ACTION_READ_CLAIM) {
        engine_claim_read(w.engine, action->ticket, result, web.exclusive_claim, 0, w.now);
        return;
    }
    struct owner *object = result == READ_OK ? xcalloc(1, sizeof *object) : NULL;
    if (object)
        *object = (struct owner){.workload = action->workload,
                                 .uid = intern(is_set ? "web-h" : "o"),
                                 .controller_uid = intern(is_set ? "o" : ""),
                                 .failure = intern(""),
                                 .replicas = web.replicas,
                                 .max_surge = web.max_surge,
                                 .min_ready = web.min_ready};
    engine_owner_read(w.engine, action->ticket, result, object, 0, w.now);
}

bool web_serve_patch(const struct action *action, struct listed *pod)
{
    if ((action->kind == ACTION_DETACH && web.detachments_hang) ||
        (action->kind == ACTION_GIVE_BACK && pod == web.give_back_hangs))
        return true;
    bool detaches = action->kind == ACTION_DETACH;
    if (!detaches && action->kind != ACTION_GIVE_BACK)
        return false;
    pod->detached = detaches;
    pod->record = action->detachment;
    pod->detached_at = w.now;
    bool watch_first = w.sent_count % 2;
    w.aborted_ticket = NULL;
    if (watch_first)
        show_pod(pod);
    if (w.aborted_ticket != action->ticket)
        engine_outcome(w.engine, action->ticket, OUTCOME_ACCEPTED, "", 0, w.now);
    if (!watch_first)
        show_pod(pod);
    return true;
}

static void note_extremes(void)
{
    int64_t ready = 0;
    for (const struct listed *pod = w.pods; pod < w.pods + w.pod_count; pod++)
        ready += is_alive(pod) && pod->ready;
    web.fewest_ready = MIN(web.fewest_ready, ready);
    web.most_detached = MAX(web.most_detached, (int64_t)stray_pods());
}

bool web_reconcile(void)
{
    note_extremes();
    if (web.is_behind)
        return false;
    // The garbage collector takes a deleted Deployment's detached pods too.
    int64_t surplus = web.exists ? (int64_t)web_pods() - web.replicas : (int64_t)w.pod_count;
    if (surplus < 0 && !web.over_quota && (!web.most_pods || (int64_t)web_pods() < web.most_pods)) {
        struct listed *pod = add_web_pod(web.lands_on);
        pod->created = w.now;
        pod->ready_at = web.starts_in ? w.now + web.starts_in : 0;
        show_pod(pod);
        return true;
    }
    for (struct listed *pod = w.pods + w.pod_count; surplus > 0 && pod-- > w.pods;) {
        if (is_alive(pod) && !(pod->detached && web.exists)) { // the newest first
            pod->ready_at = 0;
            remove_pod(pod);
            return true;
        }
    }
    return false;
}
