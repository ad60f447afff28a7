// Answers the Evictions of other tools.
#include "eviction/engine/holds.h"
#include "eviction/engine/nodes.h"
#include "eviction/engine/removals.h"
#include "eviction/engine/webhook.h"
#include "eviction/engine/writes.h"
#include "eviction/timing.h"

// A workload whose reads have failed this often in a row is in doubt, as when a right is lost.
enum { FAILED_READS = 4 };

const struct node *engine_watched_node(const struct engine *engine, const char *name)
{
    const struct cached_node *node = cache_find_node(engine, name);
    return node ? node->node : NULL;
}

void engine_hold_eviction(struct engine *engine, struct pod *pod, uint64_t marked_version,
                          struct moment now)
{
    struct cached_node *node = cache_find_node(engine, pod->node);
    struct cached_pod *cached = cache_find_pod(engine, pod->uid);
    if (!node || !engine->sink.leading || (cached && cached->held))
        return;
    if (!cached) {
        cached = cache_add_pod(engine, pod_share(pod), now.mono);
        cached->as_of = pod->version;
        cached->created_at = past_api_time(pod->created, now);
        cached->ready_at = past_api_time(pod->ready_since, now);
    }
    hold_eviction(engine, cached, node, marked_version, now.mono);
    watch_node(engine, node, true, now.mono);
    if (!cached->node && node->knowledge == PODS_LISTED)
        engine->hooks.watch_node(engine->hooks.context, node->node->name);
}

static struct held_eviction *held_for(const struct engine *engine,
                                      const struct asked_eviction *asked)
{
    struct held_eviction *held = find_held_eviction(engine, asked->namespace, asked->name);
    return held && (!is_set(asked->uid) || streq(asked->uid, held->cached->pod->uid)) ? held : NULL;
}

bool engine_renew_held_eviction(struct engine *engine, const struct asked_eviction *asked,
                                mono_t *refused_at, mono_t now)
{
    struct held_eviction *held = held_for(engine, asked);
    if (!held)
        return false;
    *refused_at = held->refused_at;
    held->abandoned_at = now + ABANDONED_AFTER;
    bool slow = now >= held->asked_at + CALLER_BACK_WITHIN;
    if (slow || held->is_slow)
        mark_changed(engine, held->cached, now);
    held->is_slow = slow;
    held->asked_at = now;
    if (!held->asked_again && now >= time_add(held->allowed_at, EVICTED_WITHIN)) {
        held->asked_again = true;
        mark_changed(engine, held->cached, now);
    }
    return true;
}

// The answer goes to the API server, which gives no word of what comes of it. So from here on the
// pod counts as leaving, and the next Eviction can't take the same spare pod.
static enum admission let_through(struct engine *engine, struct held_eviction *held,
                                  const char *doubt, mono_t now)
{
    struct cached_pod *cached = held->cached;
    held->timed_out = doubt;
    held->allowed_at = MIN(held->allowed_at, now);
    conclude_held_eviction(engine, held, doubt ? HELD_TIMED_OUT : HELD_REPLACED,
                           doubt ? doubt : "its workload can spare it now");
    if (cached->node && cached->due->step.action != POD_DETACH)
        report_release(subject_of(engine, cached), &cached->due->step.why);
    // If something else refuses this Eviction, it must not see the pod flap.
    if (cached->node && cached->due->waits.unready_until != NEVER)
        cached->due->stays_ready = STAYS_READY;
    else if (cached->node && cached->due->stays_ready == STAYS_READY_FOR_ONE_TRY)
        cached->due->stays_ready = MAY_BE_UNREADY;
    write_expect_eviction(engine, cached, now);
    return ADMISSION_ALLOW;
}

// Its dry run may yet show that the pod stays Ready, or its routes are about to settle. A caller
// that always comes just after the kubelet's sync would otherwise never find them settled.
static bool may_go_soon(const struct cached_pod *cached, mono_t now)
{
    const struct due_pod *due = cached->due;
    return cached->node && (due->step.action == POD_SET_UNREADY
                                ? due->removal.state != REMOVAL_BLOCKED
                                : due->step.why.reason == AWAITS_ROUTES &&
                                      due->waits.unready_until <= now + ROUTES_SETTLE_WITHIN);
}

enum admission engine_admit_eviction(struct engine *engine, const struct asked_eviction *asked,
                                     mono_t now)
{
    struct held_eviction *held = held_for(engine, asked);
    if (!held)
        return ADMISSION_ALLOW;
    struct cached_pod *cached = held->cached;
    const struct followed_workload *followed = cached->workload->followed;
    bool released = cached->node && cached->due->step.action == POD_RELEASE;
    if (released && now < hold_ends_at(held) && hold_gives_way(held, now))
        return ADMISSION_HOLD;
    if (released && may_send_now(engine, cached, now))
        return let_through(engine, held, NULL, now);
    if (now >= hold_ends_at(held))
        return let_through(engine, held,
                           held->warning ? held->warning
                           : held->in_vain_since != NEVER
                               ? "forceAfter has passed, and waiting longer would not help"
                               : "forceAfter has passed",
                           now);
    if (held->lets_finish)
        return ADMISSION_HOLD;
    if (held->reading_since == NEVER)
        return released || cached->changed || may_go_soon(cached, now) ? ADMISSION_UNDECIDED
                                                                       : ADMISSION_HOLD;
    if (now >= held->reading_since + READS_AWAITED_FOR ||
        (followed && followed->failures >= FAILED_READS))
        return let_through(engine, held, "its workload can't be read", now);
    return ADMISSION_UNDECIDED;
}

const char *engine_eviction_warning(const struct engine *engine, const struct asked_eviction *asked)
{
    const struct held_eviction *held = held_for(engine, asked);
    return held ? held->warning : NULL;
}

char *engine_refuse_eviction(struct engine *engine, const struct asked_eviction *asked, mono_t now)
{
    struct held_eviction *held = held_for(engine, asked);
    const char *awaited = held->awaited ? held->awaited : awaited_texts[AWAITS_READ];
    if (held->cached->node && held->cached->due->removal.state == REMOVAL_BLOCKED)
        awaited = "its disruption budget to allow it";
    if (hold_gives_way(held, now))
        awaited = "other pods of its workload to go first, as something else refused its Eviction";
    if (held->lets_finish)
        awaited = "the pod to finish, as it asks not to be disrupted";
    if (held->refused_at == LONG_AGO) {
        engine->ledger_revision++;
        report_pod(subject_of_held(engine, held),
                   (struct notice){NOTICE_EVICTION_HELD, .user = asked->user, .detail = awaited,
                                   .span = time_add(hold_ends_at(held), -held->since)});
    }
    held->refused_at = now;
    return xstrdup(awaited);
}
