#include "drain/progress.h"

#include "drain/answer.h"
#include "drain/round.h"
#include "forecast/syntax.h"
#include "k8s/decode.h"

enum { TRIES_AT_START = 3 };

// A taint that has come back with another timeAdded was lifted meanwhile.
static void note_drain_taint(struct drained_node *node, const struct node *object)
{
    const struct taint *taint = NULL;
    for (size_t i = 0; i < object->taint_count; i++)
        taint = taint_is_own_drain(&object->taints[i]) ? &object->taints[i] : taint;
    bool expected =
        node->had_drain_taint || (node->tainted_from && object->version >= node->tainted_from);
    if ((expected && !taint) ||
        (taint && node->drained_since.ms && taint->added.ms != node->drained_since.ms) ||
        (node->cordoned_from && object->version >= node->cordoned_from && !object->cordoned))
        node->stage = NODE_LIFTED;
    if (!taint)
        return;
    node->tainted_from = 0;
    node->had_drain_taint = true;
    node->drained_since = taint->added;
}

static void update_clocks(struct progress *progress, size_t index, bool live)
{
    static const struct taint_edit drain = {{DRAIN_TAINT_KEY, "", EFFECT_NO_SCHEDULE}};
    struct node *object = progress->objects[index];
    struct drained_node *node = &progress->nodes[index];
    note_drain_taint(node, object);
    if (object->version < node->tainted_from)
        taint_edit_apply(&drain, object);
    struct clocks ended = {0};
    clocks_update(&progress->clocks[index], object, live ? SEEN_LIVE : SEEN_IN_LIST, moment_now(),
                  &ended);
    for (size_t i = 0; i < ended.count; i++)
        node->lost_taint |=
            policy_evicts_for(&progress->installation.installed.policy, &ended.items[i].taint);
    clocks_free(&ended);
}

static void on_node(void *context, const void *before, const void *after, bool live)
{
    struct progress *progress = context;
    struct drained_node *node =
        progress_node(progress, json_text_at(after ? after : before, "metadata.name"));
    if (node && !after)
        node->stage = NODE_DELETED;
    if (!node || !after)
        return;
    size_t index = (size_t)(node - progress->nodes);
    if (node->stage == NODE_DELETED) // Its kubelet has registered it again.
        node->stage = NODE_UNTAINTED;
    node_free(progress->objects[index]);
    progress->objects[index] = decode_node(after);
    update_clocks(progress, index, live);
}

static void on_pod(void *context, const void *one, const void *other, bool live)
{
    struct progress *progress = context;
    const struct pod *before = one, *after = other;
    progress->has_gap |= !live && progress->mirrors[FOLLOWED_PODS].listed;
    if (before && (!after || !streq(before->uid, after->uid)))
        round_note_gone(progress, before);
    struct drained_workload *workload =
        workload_find(progress->workloads, workload_key_of(after ? after : before));
    // A list shows changes in no order, so a gap in it proves nothing.
    if (workload && live)
        workload_note_change(workload, before, after, mono_now());
}

static void on_ledger(void *context, const void *before, const void *after, bool live)
{
    (void)before, (void)live;
    installation_note_ledger(&((struct progress *)context)->installation, after);
}

static void on_lease(void *context, const void *before, const void *after, bool live)
{
    (void)before, (void)live;
    installation_note_lease(&((struct progress *)context)->installation, after, mono_now());
}

mono_t progress_step(struct progress *progress, mono_t now)
{
    mono_t wake = probe_step(&progress->probe, now);
    for (size_t i = 0; i < FOLLOWED_COUNT; i++) {
        mono_t at = mirror_step(&progress->mirrors[i], now);
        wake = MIN(wake, at);
    }
    return wake;
}

uint64_t progress_changes(const struct progress *progress)
{
    uint64_t changes = 0;
    for (size_t i = 0; i < FOLLOWED_COUNT; i++)
        changes += progress->mirrors[i].changes;
    return changes;
}

static bool is_needed(const struct mirror *mirror)
{
    return !mirror->kind->optional || (mirror->kind->needed_if_allowed && !mirror->denied);
}

const char *progress_trouble(const struct progress *progress)
{
    const char *trouble = progress->probe.struggling ? "the API server does not answer" : NULL;
    for (size_t i = 0; i < FOLLOWED_COUNT; i++) {
        const struct mirror *mirror = &progress->mirrors[i];
        if (!is_needed(mirror) || mirror_is_current(mirror))
            continue;
        if (*mirror->trouble.text)
            return mirror->trouble.text;
        trouble = trouble ? trouble : "a watch has ended, and is being opened again";
    }
    return trouble;
}

static bool await_watches(struct progress *progress, struct error *error)
{
    for (;;) {
        mono_t wake = progress_step(progress, mono_now());
        bool settled = true;
        for (size_t i = 0; i < FOLLOWED_COUNT; i++) {
            const struct mirror *mirror = &progress->mirrors[i];
            bool failed = *mirror->trouble.text &&
                          (mirror->denied || MAX(mirror->source.failures,
                                                 mirror->source.watch.failures) >= TRIES_AT_START);
            if (failed && is_needed(mirror))
                return fail(error, "%s", mirror->trouble.text);
            settled &= failed || mirror_is_current(mirror);
        }
        if (settled)
            return true;
        serve_loop(wake - mono_now());
    }
}

bool progress_start(struct progress *progress, struct client *client, const char *const *names,
                    size_t count, const char *controller_namespace, struct error *error)
{
    static void (*const hooks[FOLLOWED_COUNT])(void *, const void *, const void *,
                                               bool) = {[FOLLOWED_NODES] = on_node,
                                                        [FOLLOWED_PODS] = on_pod,
                                                        [FOLLOWED_LEDGERS] = on_ledger,
                                                        [FOLLOWED_LEASES] = on_lease};
    *progress = (struct progress){.probe = {client},
                                  .nodes = xcalloc(count, sizeof *progress->nodes),
                                  .objects = xcalloc(count, sizeof *progress->objects),
                                  .clocks = xcalloc(count, sizeof *progress->clocks),
                                  .node_count = count};
    for (size_t i = 0; i < count; i++)
        progress->nodes[i].name = names[i];
    for (size_t i = 0; i < FOLLOWED_COUNT; i++) {
        const struct mirror_kind *kind = &followed_kinds[i];
        progress->mirrors[i] =
            (struct mirror){kind, kind->name ? controller_namespace : NULL, hooks[i], progress};
        mirror_start(&progress->mirrors[i], client);
    }
    if (!await_watches(progress, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!progress->objects[i])
            return fail(error, "node %s has just been deleted", names[i]);
    }
    return true;
}

void progress_expect_drain(struct progress *progress)
{
    for (size_t i = 0; i < progress->node_count; i++) {
        if (progress->nodes[i].had_drain_taint)
            continue;
        progress->nodes[i].tainted_from = UINT64_MAX;
        update_clocks(progress, i, true);
    }
}

void progress_expect_return(struct progress *progress)
{
    progress->returning = true;
    while (progress->leavers)
        round_forget(progress, progress->leavers);
    for (struct drained_workload *each = progress->workloads; each; each = each->hh.next)
        each->accepted_pending = 0;
}

void progress_free(struct progress *progress)
{
    client_cancel(&progress->probe.request);
    forecast_free(&progress->forecast);
    for (size_t i = 0; i < FOLLOWED_COUNT; i++)
        mirror_free(&progress->mirrors[i]);
    while (progress->leavers)
        round_forget(progress, progress->leavers);
    while (progress->workloads)
        workload_remove(&progress->workloads, progress->workloads);
    for (size_t i = 0; i < progress->node_count; i++) {
        free(progress->nodes[i].said);
        json_decref(progress->nodes[i].volumes);
        node_free(progress->objects[i]);
        clocks_free(&progress->clocks[i]);
    }
    free(progress->nodes);
    free(progress->objects);
    free(progress->clocks);
    installation_free(&progress->installation);
}
