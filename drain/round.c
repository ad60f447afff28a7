#include "drain/round.h"

#include "base/intern.h"
#include "drain/earlier.h"
#include "drain/volumes.h"
#include "eviction/timing.h"
#include "forecast/predict.h"
#include "model/kinds.h"

// A pod that was scheduled this recently, and is not Ready, is still starting.
#define JUST_SCHEDULED (10 * MINUTE)

static struct leaver *find_leaver(const struct progress *progress, const struct pod *pod)
{
    struct leaver *leaver;
    HASH_FIND_PTR(progress->leavers, &pod->uid, leaver);
    return leaver;
}

static struct leaver *add_leaver(struct progress *progress, struct drained_node *node,
                                 const struct pod *pod)
{
    struct leaver *leaver = xcalloc(1, sizeof *leaver);
    *leaver =
        (struct leaver){intern(pod->uid), node,
                        workload_add(&progress->workloads, workload_key_of(pod), SOURCE_SEEN)};
    int64_t unready_since = MAX(pod->created.ms, pod->ready_since.ms);
    if (!pod->ready && !pod->terminating && pod->workload != WORKLOAD_JOB &&
        !node_is_marked_failed(progress->objects[node - progress->nodes]) &&
        (node->tainted_from == UINT64_MAX || unready_since < progress->began.ms - 1000))
        workload_note_unready(leaver->workload, pod->name, node->name);
    HASH_ADD_PTR(progress->leavers, uid, leaver);
    node->leavers_seen++;
    return leaver;
}

void round_forget(struct progress *progress, struct leaver *leaver)
{
    HASH_DEL(progress->leavers, leaver);
    intern_release(leaver->uid);
    free(leaver);
}

// Unlike `decide`, this also tells of a pod that is terminating.
static bool has_deadline(const struct progress *progress, const struct drained_node *node,
                         const struct pod *pod)
{
    size_t index = (size_t)(node - progress->nodes);
    const struct clocks *clocks = &progress->clocks[index];
    struct decide_input input = {&progress->installation.installed.policy,
                                 progress->objects[index],
                                 clocks,
                                 pod,
                                 .took_over_at = LONG_AGO,
                                 .regained_at = LONG_AGO};
    if (pod->mirror || (pod->phase == PHASE_FINISHED && !pod->terminating))
        return false;
    for (size_t i = 0; i < clocks->count; i++) {
        struct taint_decision decision = decide_taint(&input, &clocks->items[i]);
        if (policy_evicts_for(input.policy, &clocks->items[i].taint) &&
            taint_decision_ends_stay(&decision))
            return true;
    }
    return false;
}

void round_note_gone(struct progress *progress, const struct pod *pod)
{
    struct drained_node *node = progress_node(progress, pod->node);
    struct leaver *leaver = find_leaver(progress, pod);
    if (!leaver && node && !progress->returning && has_deadline(progress, node, pod))
        leaver = add_leaver(progress, node, pod);
    if (!leaver)
        return;
    leaver->gone = true;
    leaver->workload->lost_at = mono_now();
}

static const json_t *find_owner(const struct progress *progress, struct workload_key key)
{
    if (!workload_kinds[key.workload].resource)
        return NULL;
    return mirror_find(&progress->mirrors[FOLLOWED_OWNERS + key.workload], key.namespace, key.name);
}

// A ReplicaSet that has outlived its Deployment still replaces its pods.
static const json_t *find_replacer(const struct progress *progress, struct workload_key key)
{
    const json_t *owner = find_owner(progress, key);
    for (const struct mirrored *item =
             progress->mirrors[FOLLOWED_OWNERS + WORKLOAD_REPLICA_SET].items;
         !owner && key.workload == WORKLOAD_DEPLOYMENT && item; item = item->hh.next) {
        AUTO_FREE char *name = deployment_name_of(item->object);
        if (streq(name, key.name) && json_integer_value(json_at(item->object, "spec.replicas")) &&
            streq(json_text_at(item->object, "metadata.namespace"), key.namespace))
            owner = item->object;
    }
    return owner;
}

// The snapshot borrows its nodes, pods and budgets.
static void make_forecast(struct progress *progress, struct moment now)
{
    struct snapshot snapshot = {.nodes = progress->objects, .node_count = progress->node_count};
    for (struct mirrored *item = progress->mirrors[FOLLOWED_BUDGETS].items; item;
         item = item->hh.next)
        *APPEND(snapshot.budgets, snapshot.budget_count) = item->object;
    for (struct mirrored *item = progress->mirrors[FOLLOWED_PODS].items; item;
         item = item->hh.next) {
        struct pod *pod = *APPEND(snapshot.pods, snapshot.pod_count) = item->object;
        enum object_kind kind = kind_with_floor(pod->workload);
        const json_t *owner = kind != KIND_COUNT && progress_node(progress, pod->node)
                                  ? find_owner(progress, workload_key_of(pod))
                                  : NULL;
        if (json_is_object(owner))
            snapshot_add(&snapshot, kind, owner);
    }
    AUTO_FREE bool *chosen = xcalloc(progress->node_count, sizeof *chosen);
    const struct installation *installation = &progress->installation;
    for (size_t i = 0; i < progress->node_count; i++) {
        chosen[i] = true;
        for (size_t j = 0; j < progress->clocks[i].count; j++)
            ledger_restore(&installation->ledger, progress->objects[i],
                           &progress->clocks[i].items[j], now);
    }
    forecast_free(&progress->forecast);
    progress->forecast.now = now;
    forecast_make(&progress->forecast,
                  &(struct forecast_input){.snapshot = &snapshot,
                                           .policy = &installation->installed.policy,
                                           .clocks = progress->clocks,
                                           .chosen = chosen,
                                           .saved = &installation->ledger.waits,
                                           .dry_run = installation_is_dry_run(installation),
                                           .without_placement = true,
                                           .cannot_detach = installation->ledger.cannot_detach});
    free(snapshot.pods);
    free(snapshot.budgets);
    for (size_t i = 0; i < KIND_COUNT; i++)
        json_decref(snapshot.objects[i]);
}

bool round_pod_leaves(const struct progress *progress, const struct pod *pod)
{
    return find_leaver(progress, pod);
}

bool round_pod_stays(const struct progress *progress, const struct pod *pod)
{
    return !find_leaver(progress, pod) && !pod->terminating && pod->phase != PHASE_FINISHED;
}

static void count_row(struct progress *progress, const struct row *row)
{
    const struct pod *pod = row->input.pod;
    struct drained_node *node = progress_node(progress, pod->node);
    struct leaver *leaver = find_leaver(progress, pod);
    bool leaves = row_leaves(row) || row->state == ROW_FINISHING ||
                  (pod->terminating && (leaver || has_deadline(progress, node, pod)));
    if (leaver && !leaves) {
        if ((node->lost_taint || node->stage == NODE_UNTAINTED) && pod->phase != PHASE_FINISHED)
            node->stage = NODE_LIFTED;
        round_forget(progress, leaver);
    }
    node->staying += !leaves && round_pod_stays(progress, pod);
    if (!leaves)
        return;
    struct pod_tally *tally = &(leaver ? leaver : add_leaver(progress, node, pod))->workload->tally;
    bool stranded = pod->terminating && node_is_marked_failed(row->input.node);
    ++*(stranded ? &node->stranded : &node->left);
    tally->stranded += stranded;
    tally->unreplaced += row->unreplaced;
    tally->terminating += pod->terminating && !stranded;
    if (pod->terminating && (!tally->ending || pod->finalizers || row->unreplaced))
        tally->ending = row;
    tally->waiting += !pod->terminating;
    if (!pod->terminating && (!tally->next || row->state == ROW_UNREADY))
        tally->next = row;
}

// A pod that had to wait for its node has waited for one of these.
static void note_arrival(struct progress *progress, const struct row *row, struct moment now)
{
    const struct pod *pod = row->input.pod;
    if (row_is_replaced(row) && !pod->ready && !pod->terminating && pod->phase != PHASE_FINISHED &&
        pod->scheduled.ms > pod->created.ms + 1000 &&
        mono_from_wall(pod->scheduled, now) > now.mono - JUST_SCHEDULED)
        workload_add(&progress->workloads, workload_key_of(pod), SOURCE_RECORD);
}

static void begin_round(struct progress *progress)
{
    for (size_t i = 0; i < progress->node_count; i++) {
        struct drained_node *node = &progress->nodes[i];
        node->left = node->gone = node->staying = node->stranded = 0;
        bool drains =
            policy_drains_node(&progress->installation.installed.policy, progress->objects[i]);
        if (node->stage == NODE_UNTAINTED || node->stage == NODE_DRAINING)
            node->stage = drains ? NODE_DRAINING : NODE_UNTAINTED;
    }
    for (struct drained_workload *each = progress->workloads; each; each = each->hh.next)
        workload_begin_round(each);
    for (struct leaver *leaver = progress->leavers; leaver; leaver = leaver->hh.next) {
        leaver->node->gone += leaver->gone;
        leaver->workload->tally.gone += leaver->gone;
    }
}

static int by_key(const struct drained_workload *a, const struct drained_workload *b)
{
    int order = strcmp(a->key.namespace, b->key.namespace);
    return order ? order : strcmp(a->key.name, b->key.name);
}

void round_run(struct progress *progress)
{
    struct moment now = moment_now();
    begin_round(progress);
    make_forecast(progress, now);
    earlier_find_start(progress, now);
    if (!progress->rounds++)
        earlier_losses_add(progress, now);
    for (size_t i = 0; i < progress->forecast.count; i++) {
        if (progress->returning)
            note_arrival(progress, &progress->forecast.rows[i], now);
        else
            count_row(progress, &progress->forecast.rows[i]);
    }
    volumes_find_attached(progress);
    for (size_t i = 0; i < progress->node_count; i++)
        progress->nodes[i].lost_taint = false;
    for (struct mirrored *item = progress->mirrors[FOLLOWED_PODS].items; item;
         item = item->hh.next) {
        const struct pod *pod = item->object;
        struct drained_workload *workload =
            workload_find(progress->workloads, workload_key_of(pod));
        if (workload)
            workload_count(workload, pod, find_leaver(progress, pod), now);
    }
    struct drained_workload *workload, *next;
    HASH_ITER(hh, progress->workloads, workload, next) {
        bool first = !workload->counted;
        workload_conclude(workload, find_replacer(progress, workload->key), progress->began, now);
        // Halfway through a list, a replacement may be missing that is Ready.
        if (!progress->mirrors[FOLLOWED_PODS].source.listing.request)
            workload_time_downtime(workload, now.mono);
        if (first && workload->source == SOURCE_GUESS && workload->stage == WORKLOAD_DONE)
            workload_remove(&progress->workloads, workload);
    }
    HASH_SORT(progress->workloads, by_key);
}

bool round_is_last(const struct progress *progress)
{
    for (const struct drained_workload *each = progress->workloads; each; each = each->hh.next) {
        if (each->stage != WORKLOAD_DONE)
            return false;
    }
    for (size_t i = 0; progress->returning && i < progress->forecast.count; i++) {
        if (pod_awaits_give_back(progress->forecast.rows[i].input.pod))
            return false;
    }
    for (size_t i = 0; i < progress->node_count; i++) {
        if (progress->returning ? progress->nodes[i].stage != NODE_DELETED &&
                                      node_is_marked_failed(progress->objects[i])
                                : json_object_size(progress->nodes[i].volumes) != 0)
            return false;
    }
    return true;
}

// An old taint, such as that of a dedicated node, empties nothing.
static bool is_being_emptied(const struct progress *progress, size_t index)
{
    const struct clocks *clocks = &progress->clocks[index];
    bool emptied = progress->nodes[index].had_drain_taint || progress->nodes[index].leavers_seen;
    for (size_t i = 0; i < clocks->count; i++)
        emptied |=
            policy_evicts_for(&progress->installation.installed.policy, &clocks->items[i].taint) &&
            clocks->items[i].start > progress->forecast.now.mono - FOLLOWED_FOR;
    return emptied;
}

const struct pod *round_find_unmoved_pod(const struct progress *progress)
{
    static const struct taint_clock drain = {{DRAIN_TAINT_KEY, "", EFFECT_NO_SCHEDULE}};
    for (size_t i = 0; i < progress->forecast.count; i++) {
        const struct row *row = &progress->forecast.rows[i];
        const struct pod *pod = row->input.pod;
        struct taint_decision under_drain = decide_taint(&row->input, &drain);
        if (round_pod_stays(progress, pod) && !pod->mirror &&
            taint_decision_ends_stay(&under_drain) &&
            !is_being_emptied(progress,
                              (size_t)(progress_node(progress, pod->node) - progress->nodes)))
            return pod;
    }
    return NULL;
}

json_t *round_workloads_on(const struct progress *progress, const struct drained_node *node)
{
    AUTO_FREE const struct drained_workload **found = NULL;
    size_t count = 0;
    json_t *entries = json_array();
    for (const struct leaver *leaver = progress->leavers; leaver; leaver = leaver->hh.next) {
        bool wanted = leaver->node == node && workload_is_replaced(leaver->workload);
        for (size_t i = 0; wanted && i < count; i++)
            wanted = found[i] != leaver->workload;
        if (!wanted)
            continue;
        *APPEND(found, count) = leaver->workload;
        json_array_append_new(entries, workload_encode(leaver->workload, node->name));
    }
    return entries;
}
