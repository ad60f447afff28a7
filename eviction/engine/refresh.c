#include "eviction/engine/refresh.h"

#include "base/backoff.h"
#include "base/intern.h"
#include "eviction/engine/namespaces.h"
#include "eviction/timing.h"
#include "model/kinds.h"

enum { URGENT_IN_FLIGHT = 8, BACKGROUND_IN_FLIGHT = 2, NAMESPACE_READ_TRIES = 3 };
// The part of the request budget that following leaves to removals, their retries and Events.
#define BACKGROUND_RESERVE 0.5

// ---- Following

struct followed_workload *follow(struct engine *engine, const struct cached_pod *cached, mono_t now)
{
    const struct pod *pod = cached->pod;
    if (cached->workload->followed)
        return cached->workload->followed;
    if (!engine->followed_workloads++)
        engine->hooks.watch_all_pods(engine->hooks.context, true);
    struct followed_workload *followed = cached->workload->followed = xcalloc(1, sizeof *followed);
    *followed = (struct followed_workload){
        .workload = cached->workload,
        .namespace = namespace_acquire(engine, pod->namespace),
        .name = intern(pod->owner_name),
        .uid = intern(pod->workload == WORKLOAD_DEPLOYMENT ? "" : pod->owner_uid),
        .kind = pod->workload,
        .deciding_since = NEVER,
        .over_quota_at = LONG_AGO,
        .given_back_until = LONG_AGO,
        .downtime = downtime_from(now),
        .new_since = NEVER,
        .lacks_since = NEVER,
        .read_after = LONG_AGO,
        .read_at = now,
        .listed_at = LONG_AGO,
        .retry_at = LONG_AGO};
    forget_count(followed);
    if (!workload_kinds[pod->workload].resource) {
        followed->owner = xcalloc(1, sizeof *followed->owner);
        followed->owner->workload = pod->workload;
    }
    return followed;
}

void set_need_for_room(struct followed_workload *followed, bool owed, bool claims)
{
    followed->namespace->owed_room += (size_t)(owed - followed->owed_room);
    followed->namespace->claims_room += (size_t)(claims - followed->claims_room);
    followed->owed_room = owed;
    followed->claims_room = claims;
}

static void abort_read(struct engine *engine, struct followed_workload *followed)
{
    if (followed->in_flight)
        engine->hooks.abort_request(engine->hooks.context, followed);
    engine->side_requests -= followed->in_flight;
    followed->in_flight = false;
}

void stop_following(struct engine *engine, struct cached_workload *workload)
{
    struct followed_workload *followed = workload->followed;
    abort_read(engine, followed);
    alarm_clear(&followed->next_request);
    engine->maybe_lone_workloads -= followed->may_be_lone;
    set_need_for_room(followed, false, false);
    namespace_release(engine, followed->namespace);
    intern_release(followed->request_name);
    for (size_t i = 0; i < followed->claim_count; i++)
        intern_release(followed->claims[i].name);
    for (size_t i = 0; i < followed->set_count; i++) {
        intern_release(followed->sets[i].uid);
        free(followed->sets[i].name);
        owner_free(followed->sets[i].object);
    }
    free(followed->claims);
    free(followed->sets);
    owner_free(followed->owner);
    intern_release(followed->name);
    intern_release(followed->uid);
    free(followed);
    workload->followed = NULL;
    if (!--engine->followed_workloads)
        engine->hooks.watch_all_pods(engine->hooks.context, false);
}

// ---- What is wanted

static bool is_deciding(const struct followed_workload *followed)
{
    return followed->deciding_since != NEVER;
}

void list_again(struct engine *engine, struct followed_workload *followed)
{
    if (followed->list == LIST_RUNNING)
        abort_read(engine, followed);
    followed->list = LIST_WANTED;
}

void read_owner_anew(struct followed_workload *followed, mono_t now)
{
    followed->read_wanted = true;
    followed->read_after = now;
}

void set_deciding(struct engine *engine, struct followed_workload *followed, bool deciding,
                  mono_t now)
{
    if (deciding && !is_deciding(followed)) {
        list_again(engine, followed);
        followed->read_wanted = true;
        followed->recounts = NEEDS_PODS | NEEDS_OWNER;
        followed->recounted_at = now;
        followed->complete = false;
    }
    followed->deciding_since = deciding ? MIN(followed->deciding_since, now) : NEVER;
}

struct replica_set *replica_set_of(struct followed_workload *followed, const struct pod *pod)
{
    for (size_t i = 0; i < followed->set_count; i++) {
        if (followed->sets[i].uid == pod->owner_uid)
            return &followed->sets[i];
    }
    // A tenant may have taken the labels that name it off a detached pod.
    char *name = followed->kind != WORKLOAD_DEPLOYMENT || pod->owner_uid == pod->uid
                     ? NULL
                     : pod_replica_set_name(pod);
    struct replica_set *set = name ? APPEND(followed->sets, followed->set_count) : NULL;
    if (set)
        *set = (struct replica_set){intern(pod->owner_uid), name, NULL, true, LONG_AGO};
    return set;
}

enum claim_access claims_of(struct followed_workload *followed, const struct pod *pod)
{
    enum claim_access worst = CLAIM_SHARED;
    for (const char **name = pod->claims; name && *name; name++) {
        size_t i = 0;
        while (i < followed->claim_count && followed->claims[i].name != *name)
            i++;
        if (i == followed->claim_count)
            *APPEND(followed->claims, followed->claim_count) =
                (struct claim){intern(*name), CLAIM_UNREAD};
        worst = MAX(worst, followed->claims[i].access);
    }
    return worst;
}

mono_t count_holds_until(const struct followed_workload *followed, unsigned needs)
{
    mono_t until = NEVER;
    for (enum reading each = 0; each < READING_COUNT; each++) {
        if (needs & 1U << each)
            until = MIN(until, followed->checked_at[each] + CHECKED_FOR);
    }
    return until;
}

// As of when the watch has shown all of the workload's pods, or LONG_AGO.
static mono_t watched_until(const struct engine *engine, const struct followed_workload *followed)
{
    const struct watch_progress *watch = &engine->pod_watch;
    return followed->complete && followed->listed_version >= watch->missed_version
               ? watch->current_at
               : LONG_AGO;
}

bool confirm_count(struct engine *engine, struct cached_workload *workload, unsigned needs,
                   mono_t now)
{
    struct followed_workload *followed = workload->followed;
    if (!followed || !needs)
        return true;
    // A node does not know which workloads count on its pods, so its failure marks none as dirty.
    if (workload->nodes_gone_down != engine->nodes_gone_down) {
        mark_dirty(engine, workload, now);
        return false;
    }
    if (now < count_holds_until(followed, needs))
        return true;
    // The watch may have shown since the last reconcile that it is current.
    mono_t watched = watched_until(engine, followed);
    if (needs & NEEDS_PODS && watched > followed->checked_at[READING_PODS] &&
        now < watched + CHECKED_FOR) {
        mark_dirty(engine, workload, now);
        return false;
    }
    // All are read again, or on a slow server each would go stale while the next is read.
    unsigned added = needs & ~(unsigned)followed->recounts;
    followed->recounts |= (uint8_t)needs;
    if (added & NEEDS_PODS && followed->list != LIST_RUNNING)
        followed->list = LIST_WANTED;
    if (added & (NEEDS_OWNER | NEEDS_SETS))
        read_owner_anew(followed, now);
    if (added) {
        followed->recounted_at = now;
        mark_dirty(engine, workload, now);
    }
    return false;
}

void forget_count(struct followed_workload *followed)
{
    followed->recounts = 0;
    for (enum reading each = 0; each < READING_COUNT; each++)
        followed->checked_at[each] = LONG_AGO;
}

// ---- Requests

static bool needs_owner(const struct followed_workload *followed)
{
    return workload_kinds[followed->kind].resource &&
           (followed->read_wanted || (!followed->owner && followed->list == LIST_WANTED));
}

static const struct replica_set *first_wanted_set(const struct followed_workload *followed)
{
    for (size_t i = 0; is_deciding(followed) && i < followed->set_count; i++) {
        const struct replica_set *set = &followed->sets[i];
        if (set->wanted && (set->pods || set->has_detached_pod))
            return set;
    }
    return NULL;
}

static const struct claim *first_unread_claim(const struct followed_workload *followed)
{
    for (size_t i = 0; i < followed->claim_count; i++) {
        if (followed->claims[i].access == CLAIM_UNREAD)
            return &followed->claims[i];
    }
    return NULL;
}

bool has_unread_claim(const struct followed_workload *followed)
{
    return first_unread_claim(followed) && !followed->failures;
}

// A ReplicaSet that fails to create a pod backs off. Neither room in a quota wakes it, nor the end
// of a pod that it does not own.
static const struct replica_set *next_set_to_wake(const struct engine *engine,
                                                  const struct followed_workload *followed)
{
    const struct replica_set *next = NULL;
    if (engine->policy->dry_run || followed->lacks_since == NEVER || !followed->owner ||
        !is_set(followed->owner->failure))
        return NULL;
    for (size_t i = 0; i < followed->set_count; i++) {
        if (!next || followed->sets[i].wake_at < next->wake_at)
            next = &followed->sets[i];
    }
    return next;
}

// An owner is read again to see whether it was scaled or deleted, or meets a quota. While it lacks
// a pod that is sooner, and the waits double.
static mono_t read_again_at(const struct engine *engine, const struct followed_workload *followed)
{
    if (!workload_kinds[followed->kind].resource ||
        (!is_deciding(followed) && !followed->departures && !followed->downtime.down))
        return NEVER;
    span_t apart = (span_t)engine->followed_workloads * OWNER_READS_APART;
    mono_t at =
        followed->read_at + (is_deciding(followed) ? MAX(OWNER_READ_WHILE_DUE, MIN(apart, MINUTE))
                                                   : MAX(OWNER_READ_WHILE_STARTING, apart));
    if (followed->lacks_since == NEVER)
        return at;
    span_t waited = followed->read_at - followed->lacks_since;
    return MIN(at, followed->lacks_since + MAX(REPLACEMENT_CREATED_WITHIN, 2 * waited));
}

void note_reads_done(const struct engine *engine, struct followed_workload *followed, mono_t now)
{
    followed->checked_at[READING_PODS] =
        MAX(followed->checked_at[READING_PODS], watched_until(engine, followed));
    if (followed->list == LIST_WANTED || followed->list == LIST_RUNNING || needs_owner(followed) ||
        first_wanted_set(followed) || next_namespace_read(followed, &(struct action){0}))
        return;
    followed->complete |= followed->list == LIST_DONE;
    followed->list = LIST_NONE;
    if (followed->recounts & NEEDS_OWNER)
        followed->checked_at[READING_OWNER] = now;
    if (followed->recounts & NEEDS_BUDGETS)
        followed->checked_at[READING_BUDGETS] = now;
    // A pod can always stay detached, so no time is granted for slow or failed reads in between.
    if (followed->recounts & NEEDS_SETS)
        followed->checked_at[READING_SETS] = followed->owner_came_at;
    followed->recounts = 0;
}

static bool lacks_read(const struct followed_workload *followed)
{
    return needs_owner(followed) || followed->list == LIST_WANTED || first_wanted_set(followed) ||
           first_unread_claim(followed) || next_namespace_read(followed, &(struct action){0});
}

// A pod that has failed, or is not Ready, gives its workload nothing to spare.
static bool looks_lone(const struct cached_workload *workload)
{
    size_t ready = 0;
    for (const struct cached_pod *each = workload->pods; each && ready < 2; each = each->next)
        ready += each->pod->ready && !pod_is_leaving(each);
    return workload->pod_count == 1 || ready == 1;
}

void schedule_reads(struct engine *engine, struct followed_workload *followed)
{
    const struct replica_set *sleeper = next_set_to_wake(engine, followed);
    bool lacks = lacks_read(followed);
    bool urgent = lacks && is_deciding(followed);
    engine->maybe_lone_workloads -= followed->may_be_lone;
    followed->may_be_lone = is_deciding(followed) && (lacks || followed->list == LIST_RUNNING) &&
                            !followed->failures && looks_lone(followed->workload);
    engine->maybe_lone_workloads += followed->may_be_lone;
    // Workloads are read one after the other, so that the first can begin at once.
    mono_t at = urgent  ? followed->deciding_since - followed->may_be_lone * ROOM_YIELDED_FOR
                : lacks ? LONG_AGO
                        : MIN(read_again_at(engine, followed), sleeper ? sleeper->wake_at : NEVER);
    alarm_set(urgent ? &engine->urgent_reads : &engine->background_reads, &followed->next_request,
              followed->in_flight ? NEVER : MAX(at, followed->retry_at));
}

// The list comes late, since it is the first to go stale.
static struct action next_read(const struct engine *engine, struct followed_workload *followed,
                               mono_t now)
{
    const struct replica_set *set = first_wanted_set(followed);
    const struct replica_set *sleeper = next_set_to_wake(engine, followed);
    const struct claim *claim = first_unread_claim(followed);
    struct action action = {ACTION_READ_OWNER, followed, .workload = followed->kind,
                            .namespace = followed->namespace->name, .name = followed->name};
    if (needs_owner(followed) || next_namespace_read(followed, &action))
        return action;
    if (set) {
        action.kind = ACTION_READ_REPLICA_SET;
        action.workload = WORKLOAD_REPLICA_SET;
        action.name = set->name;
    } else if (followed->list == LIST_WANTED) {
        action.kind = ACTION_LIST_SIBLINGS;
        action.selector = &followed->owner->selector;
        followed->list = LIST_RUNNING;
    } else if (claim) {
        action.kind = ACTION_READ_CLAIM;
        action.name = claim->name;
    } else if (sleeper && now < read_again_at(engine, followed)) {
        action.kind = ACTION_WAKE_REPLICA_SET;
        action.name = sleeper->name;
    }
    return action;
}

bool next_workload_read(struct engine *engine, const struct bucket *api, bool urgent, mono_t now,
                        struct action *action, mono_t *wake)
{
    if (engine->side_requests >= (urgent ? URGENT_IN_FLIGHT : BACKGROUND_IN_FLIGHT))
        return false;
    struct alarm *alarm =
        alarms_due(urgent ? &engine->urgent_reads : &engine->background_reads, now, wake);
    if (!alarm || !may_send(engine, api, urgent ? 0 : BACKGROUND_RESERVE, now, wake))
        return false;
    struct followed_workload *followed = CONTAINER(alarm, struct followed_workload, next_request);
    alarm_clear(alarm);
    if (urgent && !lacks_read(followed)) { // Another workload has read their namespace.
        mark_dirty(engine, followed->workload, *wake = now);
        return false;
    }
    *action = next_read(engine, followed, now);
    engine->side_requests++;
    followed->in_flight = true;
    followed->request = action->kind;
    // Another workload's list of budgets may free the name meanwhile.
    intern_release(followed->request_name);
    followed->request_name = intern(action->name);
    followed->requested_at = now;
    return true;
}

// ---- Answers

void end_read(struct engine *engine, struct followed_workload *followed, bool failed,
              span_t retry_after, mono_t now)
{
    engine->side_requests--;
    followed->in_flight = false;
    followed->failures = failed ? followed->failures + 1 : 0;
    // Where no pod waits for the answer, a missing right must not become a steady load.
    span_t least = is_deciding(followed)
                       ? 0
                       : span_doubled(SECOND / 4, followed->failures, OWNER_READ_WHILE_STARTING);
    followed->retry_at =
        failed ? now + backoff(&engine->random, followed->failures, MAX(retry_after, least))
               : LONG_AGO;
    followed->workload->removals_sent = followed->workload->undoings_sent = STEPS_OUTDATED;
    mark_dirty(engine, followed->workload, now);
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

static void take_owner(struct followed_workload *followed, struct owner *owner, mono_t now)
{
    const struct owner *old = followed->owner;
    bool anew = old && (old->uid != owner->uid || old->terminating != owner->terminating);
    bool scaled = old && old->replicas != owner->replicas;
    // Only a list tells a replacement that is missing from one that is no longer wanted.
    bool in_doubt =
        !is_deciding(followed) && owner->replicas &&
        (scaled || (followed->lacks_since != NEVER && followed->listed_at < followed->lacks_since));
    if (anew || in_doubt)
        followed->list = LIST_WANTED;
    followed->complete &= !anew;
    // Outside a rollout, the one ReplicaSet wants what its Deployment does.
    for (struct replica_set *set = followed->sets; set < followed->sets + followed->set_count;
         set++)
        set->wanted |= !set->object || followed->set_count > 1 ||
                       set->object->controller_uid != owner->uid ||
                       set->object->replicas != owner->replicas ||
                       (set->has_detached_pod && followed->recounts & NEEDS_SETS);
    followed->had_deployment |= owner->workload == WORKLOAD_DEPLOYMENT;
    if (owner->over_quota)
        followed->over_quota_at = followed->namespace->over_quota_at = now;
    owner_free(followed->owner);
    followed->owner = owner;
    followed->read_at = followed->requested_at;
    followed->owner_came_at = now;
    followed->read_wanted = followed->read_at < followed->read_after;
}

static struct replica_set *requested_set(const struct followed_workload *followed)
{
    struct replica_set *set = followed->sets;
    while (!streq(set->name, followed->request_name))
        set++;
    return set;
}

void engine_owner_read(struct engine *engine, void *ticket, enum read_result result,
                       struct owner *object, span_t retry_after, mono_t now)
{
    struct followed_workload *followed = ticket;
    bool failed = result != READ_OK && result != READ_NOT_FOUND;
    if (!failed && followed->request == ACTION_READ_OWNER) {
        take_owner(followed, owner_or_nobody(object, followed->uid), now);
    } else if (!failed) {
        struct replica_set *set = requested_set(followed);
        owner_free(set->object);
        set->object = owner_or_nobody(object, set->uid);
        set->wanted = false;
    }
    end_read(engine, followed, failed, retry_after, now);
}

// A claim that is missing keeps the replacement from starting, and so the old pod stays.
void engine_claim_read(struct engine *engine, void *ticket, enum read_result result, bool exclusive,
                       span_t retry_after, mono_t now)
{
    struct followed_workload *followed = ticket;
    bool failed = result != READ_OK && result != READ_NOT_FOUND;
    for (size_t i = 0; !failed && i < followed->claim_count; i++) {
        if (followed->claims[i].name == followed->request_name)
            followed->claims[i].access = exclusive ? CLAIM_EXCLUSIVE : CLAIM_SHARED;
    }
    end_read(engine, followed, failed, retry_after, now);
}

void engine_namespace_listed(struct engine *engine, void *ticket, enum read_result result,
                             struct service_list services, struct budget_list budgets,
                             span_t retry_after, mono_t now)
{
    struct followed_workload *followed = ticket;
    // A pod can go without being set unready, so a list for that is not tried for long.
    bool done = result != READ_FAILED || followed->failures + 1 >= NAMESPACE_READ_TRIES;
    if (done && followed->request == ACTION_LIST_SERVICES)
        namespace_take_services(followed, services);
    else if (done)
        namespace_take_budgets(followed, budgets, result == READ_OK);
    end_read(engine, followed, !done, retry_after, now);
}

void engine_budget_pods_listed(struct engine *engine, void *ticket, struct pod_list list,
                               mono_t now)
{
    namespace_take_budget_pods(ticket, list);
    end_read(engine, ticket, false, 0, now);
}

void engine_replica_set_woken(struct engine *engine, void *ticket, bool ok, mono_t now)
{
    requested_set(ticket)->wake_at = now + (ok ? WAKE_EVERY : WAKE_AGAIN_AFTER);
    end_read(engine, ticket, false, 0, now);
}
