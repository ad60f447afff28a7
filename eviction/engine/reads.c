#include "eviction/engine/reads.h"

#include "base/backoff.h"
#include "eviction/engine/transitions.h"
#include "eviction/timing.h"
#include "model/kinds.h"

enum { URGENT_IN_FLIGHT = 8, BACKGROUND_IN_FLIGHT = 2 };
// The part of the request budget that following leaves to removals, their retries and Events.
#define BACKGROUND_RESERVE 0.5

void step_workload_soon(struct engine *engine, struct followed_workload *workload, mono_t now)
{
    if (workload)
        alarm_set(&engine->workload_steps, &workload->step, now);
}

struct sibling *put_sibling(struct engine *engine, struct followed_workload *workload,
                            const struct pod *pod, enum sibling_source source, struct moment now)
{
    struct sibling *sibling = workloads_put(&engine->workloads, workload, pod, source, now);
    struct tracked_pod *tracked = workload ? store_find_pod(&engine->store, pod->uid) : NULL;
    // The API's whole seconds could make it look newer than a pod that left after it was seen.
    if (tracked && sibling)
        sibling->member.created_at = MIN(sibling->member.created_at, tracked->clock.first_seen);
    // Its node's feed is behind, and would let it go as a pod that serves nobody.
    if (tracked && source == SIBLING_LISTED && pod->version > tracked->pod->version && pod->ready &&
        !tracked->pod->ready)
        confirmation_invalidate_pods(&tracked->node->confirmation);
    return sibling;
}

void list_siblings_again(struct engine *engine, struct followed_workload *workload, mono_t now)
{
    if (workload->request && workload->request->kind == ACTION_LIST_SIBLINGS)
        abort_request(engine, workload->request, now);
    workload->list = LIST_WANTED;
    step_workload_soon(engine, workload, now);
}

void read_owner_anew(struct followed_workload *workload, mono_t now)
{
    workload->read_wanted = true;
    workload->read_after = now;
}

// ---- The watch

bool engine_follows_namespace(const struct engine *engine, const char *namespace)
{
    return workloads_have_namespace(&engine->workloads, namespace);
}

void engine_put_sibling(struct engine *engine, const struct pod *pod, enum sibling_source source,
                        struct moment now)
{
    struct followed_workload *workload = workloads_find(&engine->workloads, pod);
    const struct sibling *known = workloads_find_sibling(&engine->workloads, pod->uid);
    if (known)
        step_workload_soon(engine, known->workload, now.mono);
    if (put_sibling(engine, workload, pod, source, now))
        step_workload_soon(engine, workload, now.mono);
}

void engine_invalidate_siblings(struct engine *engine, mono_t now)
{
    for (struct followed_workload *each = engine->workloads.by_key; each; each = each->hh.next) {
        list_siblings_again(engine, each, now);
        each->complete = false;
        each->read_wanted = true;
        each->listed_version = 0; // etcd may have been restored
        for (struct sibling *sibling = each->siblings; sibling; sibling = sibling->next)
            sibling->version = 0;
    }
}

// ---- Requests

static bool keeps_all(const struct followed_workload *workload)
{
    return workload->keeps_all_since != NEVER;
}

mono_t count_holds_until(const struct followed_workload *workload, unsigned needs)
{
    mono_t until = NEVER;
    for (enum reading each = 0; each < READING_COUNT; each++) {
        if (needs & 1U << each)
            until = MIN(until, workload->checked_at[each] + CHECKED_FOR);
    }
    return until;
}

bool confirm_count(struct engine *engine, struct followed_workload *workload, unsigned needs,
                   mono_t now)
{
    if (!workload || !needs)
        return true;
    // A node does not know which workloads count on its pods, so its failure brings them no step.
    if (workload->nodes_gone_down != engine->nodes_gone_down) {
        step_workload_soon(engine, workload, now);
        return false;
    }
    if (now < count_holds_until(workload, needs))
        return true;
    // All are read again, or on a slow server each would go stale while the next is read.
    unsigned added = needs & ~(unsigned)workload->recounts;
    workload->recounts |= (uint8_t)needs;
    if (added & NEEDS_PODS && workload->list != LIST_RUNNING)
        workload->list = LIST_WANTED;
    if (added & NEEDS_OWNER)
        read_owner_anew(workload, now);
    for (size_t i = 0; added & NEEDS_SETS && i < workload->set_count; i++)
        workload->sets[i].wanted |= workload->sets[i].has_detached_pod;
    if (added)
        step_workload_soon(engine, workload, now);
    return false;
}

void forget_count(struct followed_workload *workload)
{
    workload->recounts = 0;
    for (enum reading each = 0; each < READING_COUNT; each++)
        workload->checked_at[each] = LONG_AGO;
}

static struct replica_set *first_wanted_set(const struct followed_workload *workload)
{
    for (size_t i = 0; keeps_all(workload) && i < workload->set_count; i++) {
        const struct replica_set *set = &workload->sets[i];
        if (set->wanted && (set->pods || set->has_detached_pod))
            return &workload->sets[i];
    }
    return NULL;
}

static struct claim *first_unread_claim(const struct followed_workload *workload)
{
    for (size_t i = 0; keeps_all(workload) && i < workload->claim_count; i++) {
        if (workload->claims[i].access == CLAIM_UNREAD)
            return &workload->claims[i];
    }
    return NULL;
}

// A ReplicaSet that fails to create a pod backs off. Neither room in a quota wakes it, nor the end
// of a pod that it does not own.
static struct replica_set *next_set_to_wake(const struct engine *engine,
                                            const struct followed_workload *workload)
{
    struct replica_set *next = NULL;
    if (engine->policy->dry_run || workload->lacks_since == NEVER || !workload->owner ||
        !is_set(workload->owner->failure))
        return NULL;
    for (size_t i = 0; i < workload->set_count; i++) {
        if (!next || workload->sets[i].wake_at < next->wake_at)
            next = &workload->sets[i];
    }
    return next;
}

static bool needs_owner(const struct followed_workload *workload)
{
    return workload_kinds[workload->kind].resource &&
           (workload->read_wanted || (!workload->owner && workload->list == LIST_WANTED));
}

static bool lacks_something(const struct followed_workload *workload)
{
    return needs_owner(workload) || workload->list == LIST_WANTED || first_wanted_set(workload) ||
           first_unread_claim(workload);
}

// An owner is read again to see whether it was scaled or deleted, or meets a quota. While it lacks
// a pod that is sooner, and the waits double.
static mono_t read_again_at(const struct workloads *workloads,
                            const struct followed_workload *workload)
{
    if (!workload_kinds[workload->kind].resource ||
        (!keeps_all(workload) && !workload->departures && !workload->downtime.down))
        return NEVER;
    mono_t at = workload->read_at +
                (keeps_all(workload) ? OWNER_READ_WHILE_DUE : OWNER_READ_WHILE_STARTING);
    span_t apart = HASH_COUNT(workloads->by_key) * OWNER_READS_APART;
    at = MAX(at, workload->read_at + (keeps_all(workload) ? MIN(apart, MINUTE) : apart));
    if (workload->lacks_since == NEVER)
        return at;
    span_t waited = workload->read_at - workload->lacks_since;
    return MIN(at, workload->lacks_since + MAX(REPLACEMENT_CREATED_WITHIN, 2 * waited));
}

void schedule_reads(struct engine *engine, struct followed_workload *workload)
{
    struct workloads *workloads = &engine->workloads;
    const struct replica_set *sleeper = next_set_to_wake(engine, workload);
    bool lacks = lacks_something(workload);
    bool awaited = keeps_all(workload) && !workload->failures &&
                   (!workload->complete || first_unread_claim(workload));
    workloads->unread = workloads->unread - workload->awaited + awaited;
    workload->awaited = awaited;
    // Workloads are read one after the other, so that the first can begin at once.
    mono_t at = !lacks ? MIN(read_again_at(workloads, workload), sleeper ? sleeper->wake_at : NEVER)
                : keeps_all(workload) ? workload->keeps_all_since
                                      : LONG_AGO;
    alarm_set(lacks && keeps_all(workload) ? &workloads->urgent : &workloads->background,
              &workload->next_request, workload->request ? NEVER : MAX(at, workload->retry_at));
}

// The list comes last, since it is the first to go stale.
static struct action next_read(const struct engine *engine, struct followed_workload *workload,
                               mono_t now)
{
    const struct replica_set *set = first_wanted_set(workload);
    const struct replica_set *sleeper = next_set_to_wake(engine, workload);
    const struct claim *claim = first_unread_claim(workload);
    struct action action = {.kind = ACTION_READ_OWNER,
                            .workload = workload->kind,
                            .namespace = workload->namespace,
                            .name = workload->name};
    if (needs_owner(workload))
        return action;
    if (set) {
        action.kind = ACTION_READ_REPLICA_SET;
        action.workload = WORKLOAD_REPLICA_SET;
        action.name = set->name;
    } else if (workload->list == LIST_WANTED) {
        action.kind = ACTION_LIST_SIBLINGS;
        action.selector = &workload->owner->selector;
        workload->list = LIST_RUNNING;
        workload->list_round++;
    } else if (claim) {
        action.kind = ACTION_READ_CLAIM;
        action.name = claim->name;
    } else if (sleeper && now < read_again_at(&engine->workloads, workload)) {
        action.kind = ACTION_WAKE_REPLICA_SET;
        action.name = sleeper->name;
    }
    return action;
}

bool next_workload_read(struct engine *engine, const struct bucket *api, bool urgent, mono_t now,
                        struct action *action, mono_t *wake)
{
    struct workloads *workloads = &engine->workloads;
    if (engine->side_requests >= (urgent ? URGENT_IN_FLIGHT : BACKGROUND_IN_FLIGHT))
        return false;
    struct alarm *alarm =
        alarms_due(urgent ? &workloads->urgent : &workloads->background, now, wake);
    if (!alarm || !may_send(engine, api, urgent ? 0 : BACKGROUND_RESERVE, now, wake))
        return false;
    struct followed_workload *workload = CONTAINER(alarm, struct followed_workload, next_request);
    *action = next_read(engine, workload, now);
    action->ticket = add_request(engine, action->kind, &workload->request);
    workload->request->workload = workload;
    workload->request->name = action->name;
    workload->requested_at = now;
    schedule_reads(engine, workload);
    return true;
}

// ---- Answers

static void end_read(struct engine *engine, struct sent_request *request, bool failed,
                     span_t retry_after, mono_t now)
{
    struct followed_workload *workload = request->workload;
    remove_request(engine, request, OUTCOME_UNSENT, now);
    workload->failures = failed ? workload->failures + 1 : 0;
    // Where no pod waits for the answer, a missing right must not become a steady load.
    span_t least = !keeps_all(workload)
                       ? span_doubled(SECOND / 4, workload->failures, OWNER_READ_WHILE_STARTING)
                       : 0;
    workload->retry_at =
        failed ? now + backoff(&engine->random, workload->failures, MAX(retry_after, least))
               : LONG_AGO;
    step_workload_soon(engine, workload, now);
}

void note_workload_checked(struct followed_workload *workload, mono_t now)
{
    if (workload->list == LIST_WANTED || workload->list == LIST_RUNNING || needs_owner(workload) ||
        first_wanted_set(workload))
        return;
    workload->complete |= workload->list == LIST_DONE;
    workload->list = LIST_NONE;
    if (workload->recounts & NEEDS_OWNER)
        workload->checked_at[READING_OWNER] = now;
    // A pod can always stay detached, so no time is granted for slow or failed reads in between.
    if (workload->recounts & NEEDS_SETS)
        workload->checked_at[READING_SETS] = workload->owner_came_at;
    workload->recounts = 0;
}

// One that has gone, or whose name another has taken, wants no pods.
static struct owner *owner_or_nobody(struct owner *object, const char *uid)
{
    if (object && (!*uid || object->uid == uid))
        return object;
    owner_free(object);
    object = xcalloc(1, sizeof *object);
    object->workload = WORKLOAD_NONE;
    return object;
}

static void take_owner(struct followed_workload *workload, struct owner *owner, mono_t now)
{
    const struct owner *old = workload->owner;
    bool anew = old && (old->uid != owner->uid || old->terminating != owner->terminating);
    bool scaled = old && old->replicas != owner->replicas;
    // Only a list tells a replacement that is missing from one that is no longer wanted.
    bool in_doubt =
        !keeps_all(workload) && owner->replicas &&
        (scaled || (workload->lacks_since != NEVER && workload->listed_at < workload->lacks_since));
    if (anew || in_doubt)
        workload->list = LIST_WANTED;
    workload->complete &= !anew;
    // Outside a rollout, the one ReplicaSet wants what its Deployment does.
    for (struct replica_set *set = workload->sets; set < workload->sets + workload->set_count;
         set++)
        set->wanted |= !set->object || workload->set_count > 1 ||
                       set->object->controller_uid != owner->uid ||
                       set->object->replicas != owner->replicas ||
                       (set->has_detached_pod && workload->recounts & NEEDS_SETS);
    workload->had_deployment |= owner->workload == WORKLOAD_DEPLOYMENT;
    if (owner->over_quota)
        workload->over_quota_at = now;
    owner_free(workload->owner);
    workload->owner = owner;
    workload->read_at = workload->requested_at;
    workload->owner_came_at = now;
    workload->read_wanted = workload->read_at < workload->read_after;
}

void engine_owner_read(struct engine *engine, void *ticket, enum read_result result,
                       struct owner *object, span_t retry_after, mono_t now)
{
    struct sent_request *request = ticket;
    struct followed_workload *workload = request->workload;
    bool failed = result != READ_OK && result != READ_NOT_FOUND;
    if (!failed && request->kind == ACTION_READ_OWNER)
        take_owner(workload, owner_or_nobody(object, workload->uid), now);
    for (size_t i = 0; !failed && i < workload->set_count; i++) {
        struct replica_set *set = &workload->sets[i];
        if (set->name != request->name)
            continue;
        owner_free(set->object);
        set->object = owner_or_nobody(object, set->uid);
        set->wanted = false;
    }
    end_read(engine, request, failed, retry_after, now);
}

// A claim that is missing keeps the replacement from starting, and so the old pod stays.
void engine_claim_read(struct engine *engine, void *ticket, enum read_result result, bool exclusive,
                       span_t retry_after, mono_t now)
{
    struct sent_request *request = ticket;
    struct followed_workload *workload = request->workload;
    bool failed = result != READ_OK && result != READ_NOT_FOUND;
    for (size_t i = 0; !failed && i < workload->claim_count; i++) {
        if (workload->claims[i].name == request->name)
            workload->claims[i].access = exclusive ? CLAIM_EXCLUSIVE : CLAIM_SHARED;
    }
    end_read(engine, request, failed, retry_after, now);
}

void engine_replica_set_woken(struct engine *engine, void *ticket, bool ok, mono_t now)
{
    struct sent_request *request = ticket;
    struct followed_workload *workload = request->workload;
    for (size_t i = 0; i < workload->set_count; i++) {
        if (workload->sets[i].name == request->name)
            workload->sets[i].wake_at = now + (ok ? WAKE_EVERY : WAKE_AGAIN_AFTER);
    }
    remove_request(engine, request, OUTCOME_UNSENT, now);
    schedule_reads(engine, workload);
}

void engine_siblings_listed(struct engine *engine, void *ticket, uint64_t version,
                            span_t retry_after, mono_t now)
{
    struct followed_workload *workload = ((struct sent_request *)ticket)->workload;
    workload->list = version ? LIST_DONE : LIST_WANTED;
    if (version) {
        workload->listed_version = version;
        workload->listed_at = workload->requested_at;
        workload->checked_at[READING_PODS] = now;
    }
    for (struct sibling *each = workload->siblings; version && each; each = each->next) {
        if (each->list_round == workload->list_round || each->version > version)
            continue;
        each->member.state = MEMBER_GONE;
        each->version = version;
    }
    end_read(engine, ticket, !version, retry_after, now);
}
