#include "eviction/engine/webhook.h"

#include "base/intern.h"
#include "eviction/engine/members.h"
#include "eviction/rules/holding.h"
#include "eviction/rules/tools.h"
#include "eviction/timing.h"

struct held_eviction *find_held_eviction(const struct engine *engine, const char *namespace,
                                         const char *name)
{
    struct held_key key;
    memset(&key, 0, sizeof key);
    key.namespace = intern(namespace);
    key.name = intern(name);
    struct held_eviction *held;
    HASH_FIND(hh, engine->held_evictions, &key, sizeof key, held);
    intern_release(key.namespace);
    intern_release(key.name);
    return held;
}

struct report_subject subject_of_held(const struct engine *engine, const struct held_eviction *held)
{
    return (struct report_subject){&engine->sink, .pod = held->cached->pod, .cause = &held->cause};
}

static struct effective_settings settings_of(const struct engine *engine,
                                             const struct held_eviction *held)
{
    return policy_settings_for(engine->policy, held->node->node, held->cached->pod,
                               &eviction_taint);
}

static void take_policy(const struct engine *engine, struct held_eviction *held)
{
    struct effective_settings settings = settings_of(engine, held);
    cause_set_origin(&held->cause, &eviction_taint, settings.rule, false);
    held->limits = hold_limits_of(&settings, held->node->node);
    held->lets_finish = settings.lets_finish;
}

static struct stamp *inherited_stamp(const struct engine *engine, const struct pod *pod)
{
    const struct stamps *waits = &engine->inherited_waits;
    struct stamp *stamp =
        waits->count ? stamps_find(waits, id_of_taint(pod->uid, &eviction_taint)) : NULL;
    return stamp && stamp->time.ms ? stamp : NULL;
}

void conclude_held_eviction(struct engine *engine, struct held_eviction *held,
                            enum held_result result, const char *why)
{
    if (held->ended || held->refused_at == LONG_AGO)
        return;
    held->ended = true;
    report_pod(subject_of_held(engine, held),
               (struct notice){NOTICE_HELD_EVICTION_ENDED, .held_result = result, .detail = why});
}

static void end(struct engine *engine, struct held_eviction *held, const char *why, mono_t now)
{
    conclude_held_eviction(engine, held, HELD_ABANDONED, why);
    mark_changed(engine, held->cached, now);
    mark_node_dirty(engine, held->node, now);
    held->node->held_evictions--;
    // A drain that comes after the mark has gone is a new one, and has its own time.
    if (node_is_marked_for(held->node->node, held->cached->pod))
        held->node->last_held_at = now;
    held->cached->held = NULL;
    engine->ledger_revision += held->refused_at != LONG_AGO;
    HASH_DEL(engine->held_evictions, held);
    cause_free(&held->cause);
    free(held->awaited);
    free(held->warning);
    free(held);
}

void hold_eviction(struct engine *engine, struct cached_pod *cached, struct cached_node *node,
                   uint64_t marked_version, mono_t now)
{
    const struct pod *pod = cached->pod;
    struct held_eviction *held = find_held_eviction(engine, pod->namespace, pod->name);
    if (held)
        end(engine, held, "another pod has taken its name", now);
    held = cached->held = xcalloc(1, sizeof *held);
    *held = (struct held_eviction){{pod->namespace, pod->name},
                                   cached,
                                   node,
                                   marked_version,
                                   .cause.deadline = NEVER,
                                   .since = now,
                                   .asked_at = now,
                                   .refused_at = LONG_AGO,
                                   .allowed_at = NEVER,
                                   .in_vain_since = NEVER,
                                   .reading_since = now};
    HASH_ADD(hh, engine->held_evictions, key, sizeof held->key, held);
    struct stamp *stamp = inherited_stamp(engine, pod);
    if (stamp) {
        held->since = held->refused_at =
            MIN(mono_from_wall(stamp->time, engine->inherited_at), now);
        stamp->time.ms = 0;
    }
    hold_begin(held, now);
    node->held_evictions++;
    take_policy(engine, held);
    // Leaders that follow each other quickly must not keep it for ever.
    held->abandoned_at = (stamp ? MIN(now, hold_ends_at(held)) : now) + ABANDONED_AFTER;
    mark_changed(engine, cached, now);
}

void end_held_evictions(struct engine *engine, const struct cached_node *node, mono_t now)
{
    struct held_eviction *each, *next;
    HASH_ITER(hh, engine->held_evictions, each, next) {
        if (!node || each->node == node)
            end(engine, each, "its node is gone", now);
    }
}

mono_t update_held_eviction(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    const struct pod *pod = cached->pod;
    struct held_eviction *held = cached->held;
    if (!held && (!cached->node || !engine->sink.leading || !inherited_stamp(engine, pod)))
        return NEVER;
    struct cached_node *node = held ? held->node : cached->node;
    const char *why =
        pod_is_leaving(cached) || cached->as_of < node->listed_version ? "it was deleted"
        : pod->phase == PHASE_FINISHED                                 ? "it has finished"
        : held && now >= held->abandoned_at                            ? "nobody has asked for 6m"
        : engine->policy->paused || engine->policy->dry_run   ? "evictd is paused, or in a dry run"
        : !pod_could_be_held(engine->policy, node->node, pod) ? "it is no longer one to hold"
        : !node_is_marked_for(node->node, pod) &&
                (!held || node->node->version >= held->marked_version)
            ? "its node's mark is gone"
            : NULL;
    if (held && now >= held->abandoned_at)
        hold_remember(held);
    if (held && why)
        end(engine, held, why, now);
    else if (held)
        take_policy(engine, held);
    else if (!why)
        hold_eviction(engine, cached, node, node->node->version, now);
    return cached->held ? cached->held->abandoned_at : NEVER;
}

struct decision decision_for_caller(const struct engine *engine, const struct cached_pod *cached)
{
    struct effective_settings settings = settings_of(engine, cached->held);
    unsigned failures = cached->due->detach_failures;
    // No replacement can start, so a lone replica would wait in vain.
    if (failures >= (engine->may_patch_pods ? FAILED_PATCHES : REFUSAL_COUNTS) &&
        !pod_is_detached(cached->pod)) {
        settings.value[SETTING_REPLACE_FIRST] = 0;
        settings.max_unavailable.count = MAX(settings.max_unavailable.count, 1);
    }
    return (struct decision){.cause = {.effective = settings, .deadline = cached->held->since},
                             .unready_for = settings.value[SETTING_UNREADY_FOR],
                             .max_unavailable = settings.max_unavailable,
                             .failure_deadline = NEVER,
                             .replace_at = NEVER};
}

// NULL unless the pod that it waits for has landed on the node that is being drained.
static char *describe_landing(const struct held_eviction *held, const struct member *awaited)
{
    if (!awaited || !awaited->landed_on_tainted_node ||
        !streq(awaited->node, held->node->node->name))
        return NULL;
    const struct toleration *toleration = toleration_of_mark(
        held->node->node, CONTAINER(awaited, struct stepped_pod, member)->cached->pod);
    return xasprintf(
        "its replacement %s has landed on %s again, %s%s", awaited->name, awaited->node,
        toleration ? "by its toleration of " : "as it names that node or raced its mark",
        !toleration        ? ""
        : *toleration->key ? toleration->key
                           : "every taint");
}

void note_held_step(const struct engine *engine, struct held_eviction *held,
                    const struct pod_step *step, mono_t now)
{
    char *landing = describe_landing(held, step->awaited);
    if (landing && !held->warning)
        report_pod(subject_of_held(engine, held),
                   (struct notice){NOTICE_LANDED_AGAIN, .detail = landing});
    replace_string(&held->warning, landing);
    held->in_vain_since =
        waiting_is_in_vain(held, step, now) ? MIN(held->in_vain_since, now) : NEVER;
    bool reading =
        step->action == POD_WAIT && (step->reason == AWAITS_READ || step->reason == AWAITS_CLAIMS);
    held->reading_since = reading ? MIN(held->reading_since, now) : NEVER;
    // A pod that may go waits only for a fresh count, and one to detach for its replacement.
    struct pod_step next = {.reason = step->action == POD_RELEASE       ? AWAITS_READ
                                      : step->action == POD_SET_UNREADY ? AWAITS_ROUTES
                                                                        : AWAITS_START};
    bool says_why = step->action < POD_SET_UNREADY && step->reason >= AWAITS_READ;
    replace_string(&held->awaited, landing ? xasprintf("a replacement elsewhere, but %s", landing)
                                           : describe_wait(says_why ? step : &next));
}

const char *annotation_for(const struct cached_pod *cached, mono_t now, mono_t *until)
{
    const struct pod *pod = cached->pod;
    const char *key = node_autoscaler_annotation(cached->node->node);
    bool teams =
        streq(key, DO_NOT_DISRUPT_ANNOTATION) ? pod->has_do_not_disrupt : pod->has_daemon_set_pod;
    const struct held_eviction *held = cached->held;
    // A new leader leaves it on for a while, though it has yet to be asked.
    *until = (held ? held->asked_at : cached->due->clock.first_seen) + CALLER_BACK_WITHIN;
    bool wanted = held ? !held->annotation_refused : streq(pod->annotated, key);
    return wanted && !teams && now < *until ? key : NULL;
}

void save_held_evictions(const struct engine *engine, struct stamps *saved, struct moment now)
{
    for (const struct held_eviction *each = engine->held_evictions; each; each = each->hh.next) {
        if (each->refused_at != LONG_AGO)
            stamps_add(saved, id_of_taint(each->cached->pod->uid, &eviction_taint),
                       wall_from_mono(hold_restarted_at(each), now));
    }
}
