// A ReplicaSet that a quota has refused backs off, and the end of a detached pod does not wake it.
// So evictd must.
#include "tests/sim/model/model.h"

#define CREATED_WITHIN (5 * SECOND)
// After a dry run, the waking begins with the next read of the Deployment.
#define READ_EVERY (10 * SECOND)

static struct quota_record *const record = &model.quota;

// In a rollout, another ReplicaSet's pod may be the replacement.
static void count_new_pods(void)
{
    while (record->pods_counted < cluster.uids)
        record->lacks -= is_managed(cluster.pods[++record->pods_counted]) && record->lacks;
}

void quota_note_detachment(const struct true_pod *pod)
{
    count_new_pods();
    record->lacks++;
    record->detached_uid = pod->uid;
}

static bool lacks_pods(int number)
{
    const struct true_set *set = &cluster.web.sets[number];
    int count = 0;
    for (int each = 0; each <= cluster.web.newest_set; each++)
        count += replica_set_count(each, false);
    return set->exists && replica_set_count(number, false) < set->replicas &&
           count < cluster.web.replicas;
}

// A new leader follows only the pods that are still there, and finds them by their nodes.
static bool is_followed(const struct true_pod *pod)
{
    const struct true_node *node = cluster.nodes[pod->node];
    return pod->detached && !pod->finished && node->exists && !node->generation &&
           (is_alive(pod) || (model.pods[pod->uid].removed_by_evictd &&
                              pod->deleted_at > MAX(model.clear_since, model.reloaded_at)));
}

static bool could_be_woken(int number)
{
    return quota_has_room() && cluster.web.sets[number].quota_refused &&
           sim.now >= cluster.web.stalled_until && way_is_clear() && !cluster.policy.paused &&
           sim.now > record->dry_run_at + READ_EVERY && deployment.qps >= 100;
}

void quota_tick(void)
{
    count_new_pods();
    if (cluster.policy.dry_run)
        record->dry_run_at = sim.now;
    const struct true_pod *pod = cluster.pods[record->detached_uid];
    if (record->lacks && !lacks_pods(pod->replica_set))
        record->lacks = 0;
    if (!record->lacks || !could_be_woken(pod->replica_set) || !is_followed(pod))
        record->obstructed_at = sim.now;
    if (sim.now > record->obstructed_at + CREATED_WITHIN)
        violated("quota", "the quota has room, and pod %d gets no replacement",
                 record->detached_uid);
}

void quota_check_wake(const struct view *view, const struct request *request)
{
    sim.tally->wakes++;
    if (!view->leading || view->replica->policy.dry_run)
        violated("standby", "ReplicaSet %d is woken by a standby, or in a dry run",
                 request->number);
    if (!view->saw_quota)
        violated("quota", "ReplicaSet %d is woken though no quota has refused", request->number);
}
