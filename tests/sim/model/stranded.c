// A pod that can't be given back is evicted once its workload is available without it. That is the
// one Eviction that needs no taint, so the checks of deadlines and limits don't apply to it.
#include "tests/sim/model/model.h"

// Three patches must have failed, and the last of them been refused.
enum { FAILED_GIVE_BACKS = 3 };

void stranded_note_give_back(struct view *view, const struct request *request)
{
    struct told_pod *told = &view->pods[request->uid];
    told->failed_give_backs += request->answer != ABORTED;
    told->give_back_refused = request->answer == REFUSED || request->answer == FORBIDDEN;
}

bool is_stranded(const struct view *view, const struct request *request)
{
    const struct told_pod *told = &view->pods[request->uid];
    if (request->route != EVICT || told->failed_give_backs < FAILED_GIVE_BACKS ||
        !told->give_back_refused || !told->sibling || !told->sibling->detached)
        return false;
    int available = 0;
    for (int uid = 1; uid <= cluster.uids; uid++) {
        const struct true_pod *other = view->pods[uid].sibling;
        available += is_told_available(view, other) && !other->detached;
    }
    return wants_no_pods(view, told->sibling) ||
           (is_fresh(view->siblings_listed_at) && view->replicas > 0 &&
            available >= view->replicas);
}

void stranded_check(const struct view *view, const struct request *request)
{
    const struct true_policy *policy = &view->replica->policy;
    if (!view->leading || policy->paused || policy->dry_run)
        violated("standby", "pod %d is removed by a standby, in a pause or in a dry run",
                 request->uid);
    // If the pod is due as well, nothing tells this from the Eviction that begins its node's drain.
    if (may_go(view, view->pods[request->uid].newest, sim.now))
        limits_note_drain(view, request);
}
