#include "eviction/engine/cache.h"

#include "eviction/timing.h"

#include <inttypes.h>
#include <utlist.h>

struct cached_node *cache_find_node(const struct engine *engine, const char *name)
{
    struct cached_node *node;
    HASH_FIND_STR(engine->nodes, name, node);
    return node;
}

struct cached_pod *cache_find_pod(const struct engine *engine, const char *uid)
{
    struct cached_pod *cached;
    HASH_FIND_STR(engine->pods, uid, cached);
    return cached;
}

static char *workload_key(const struct pod *pod)
{
    if (pod->workload == WORKLOAD_DEPLOYMENT)
        return xasprintf("%s/deployment/%s", pod->namespace, pod->owner_name);
    if (*pod->owner_uid || !pod->labels.count)
        return xasprintf("%s/%s", pod->namespace, *pod->owner_uid ? pod->owner_uid : pod->uid);
    uint64_t sum = 0; // so that the order of the labels does not matter
    for (size_t i = 0; i < pod->labels.count; i++) {
        unsigned key, value;
        HASH_VALUE(pod->labels.items[i].key, (unsigned)strlen(pod->labels.items[i].key), key);
        HASH_VALUE(pod->labels.items[i].value, (unsigned)strlen(pod->labels.items[i].value), value);
        sum += ((uint64_t)key << 32 | 1) * (value | (uint64_t)1 << 32);
    }
    return xasprintf("%s/labels/%" PRIx64, pod->namespace, sum);
}

struct cached_workload *cache_find_workload(const struct engine *engine, const struct pod *pod)
{
    AUTO_FREE char *key = workload_key(pod);
    struct cached_workload *workload;
    HASH_FIND_STR(engine->workloads, key, workload);
    return workload;
}

static void join_workload(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    struct cached_workload *workload = cache_find_workload(engine, cached->pod);
    if (!workload) {
        AUTO_FREE char *key = workload_key(cached->pod);
        workload = xcalloc(1, sizeof *workload + strlen(key) + 1);
        workload->reconciled_at = workload->evicted_at = LONG_AGO;
        stpcpy(workload->key, key);
        HASH_ADD_STR(engine->workloads, key, workload);
    }
    cached->workload = workload;
    DL_APPEND(workload->pods, cached);
    workload->pod_count++;
    mark_changed(engine, cached, now);
}

static void leave_workload(struct cached_pod *cached)
{
    DL_DELETE(cached->workload->pods, cached);
    cached->workload->pod_count--;
}

// The key is interned, so it outlives each version of the pod.
struct cached_pod *cache_add_pod(struct engine *engine, struct pod *pod, mono_t now)
{
    struct cached_pod *cached = xcalloc(1, sizeof *cached);
    cached->pod = pod;
    HASH_ADD_KEYPTR(hh, engine->pods, pod->uid, (unsigned)strlen(pod->uid), cached);
    join_workload(engine, cached, now);
    return cached;
}

void cache_move_pod(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    mark_dirty(engine, cached->workload, now);
    leave_workload(cached);
    join_workload(engine, cached, now);
}

void cache_remove_pod(struct engine *engine, struct cached_pod *cached)
{
    leave_workload(cached);
    HASH_DEL(engine->pods, cached);
    pod_free(cached->pod);
    free(cached);
}

void cache_remove_workload(struct engine *engine, struct cached_workload *workload)
{
    alarm_clear(&workload->reconcile);
    HASH_DEL(engine->workloads, workload);
    free(workload);
}

static void wake_by(struct heap *alarms, struct alarm *alarm, mono_t at)
{
    if (!alarm->item.heap || at < alarm->at)
        alarm_set(alarms, alarm, at);
}

void mark_dirty(struct engine *engine, struct cached_workload *workload, mono_t at)
{
    if (workload->pod_count >= LARGE_WORKLOAD)
        at = MAX(at, workload->reconciled_at + RECONCILE_PAUSE(workload->pod_count));
    wake_by(&engine->dirty_workloads, &workload->reconcile, at);
}

void mark_changed(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    cached->changed = true;
    mark_dirty(engine, cached->workload, now);
}

void mark_node_dirty(struct engine *engine, struct cached_node *node, mono_t now)
{
    wake_by(&engine->dirty_nodes, &node->reconcile, now);
}

bool is_going_back(const struct due_pod *due)
{
    return due->undoing && due->undoing->give_back.tries;
}

bool give_back_has_failed(const struct due_pod *due)
{
    return due->undoing && due->undoing->give_back.tries >= GIVE_BACK_TRIES;
}

bool has_left_suspect_services(const struct due_pod *due)
{
    return due->undoing && due->undoing->left_suspect_services;
}

bool pod_is_leaving(const struct cached_pod *cached)
{
    return cached->deleted || cached->pod->terminating;
}

struct decide_input input_for(const struct engine *engine, const struct cached_pod *cached)
{
    const struct cached_node *node = cached->node;
    const struct due_pod *due = cached->due;
    return (struct decide_input){.policy = engine->policy,
                                 .node = node->node,
                                 .clocks = &node->clocks,
                                 .pod = cached->pod,
                                 .pod_clock = due->clock,
                                 .took_over_at = engine->took_over_at,
                                 .regained_at = engine->regained_at,
                                 .loop_taint = loops_taint_of(&node->loops, &due->loop_delay),
                                 .loop_wait = due->loop_delay.wait,
                                 .all_failed_until = node->failed_at <= engine->all_failed_until
                                                         ? engine->all_failed_until
                                                         : LONG_AGO,
                                 .flaps = node->flaps};
}

struct moment moment_at_time(const struct engine *engine, mono_t now)
{
    return moment_from(now, engine->last_moment);
}

unsigned requests_in_flight(const struct engine *engine)
{
    return engine->pacer.in_flight + engine->confirmer.reads_in_flight + engine->side_requests;
}

bool may_send(const struct engine *engine, const struct bucket *api, double reserve, mono_t now,
              mono_t *wake)
{
    mono_t rate_at = bucket_ready_at(api, reserve, now);
    mono_t room_at = concurrency_allows_at(&engine->concurrency, requests_in_flight(engine));
    mono_t at = MAX(rate_at, room_at);
    if (at > now)
        *wake = MIN(*wake, at);
    return at <= now;
}
