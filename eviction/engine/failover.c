#include "eviction/engine/failover.h"

#include "eviction/engine/departures.h"
#include "eviction/engine/downtime.h"
#include "eviction/engine/reads.h"

#include <utlist.h>

void end_failover(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    struct failover *failover = tracked->failover;
    if (!failover)
        return;
    DL_DELETE(failover->workload->failovers, failover);
    step_workload_soon(engine, failover->workload, now);
    free(failover);
    tracked->failover = NULL;
}

static void add_failover(struct engine *engine, struct tracked_pod *tracked, mono_t now)
{
    struct followed_workload *workload = follow_workload(engine, tracked->pod, now);
    struct failover *failover = tracked->failover = xcalloc(1, sizeof *failover);
    *failover = (struct failover){tracked, workload};
    if (!workload->failovers) {
        workload->failing_over_since = now;
        read_owner_anew(workload, now);
    }
    DL_APPEND(workload->failovers, failover);
    note_stop(workload, tracked, moment_from(now, engine->last_moment));
    step_workload_soon(engine, workload, now);
}

struct pod_step review_failover(struct engine *engine, struct tracked_pod *tracked,
                                const struct decision *decision, mono_t now)
{
    const struct pod *pod = tracked->pod;
    if (tracked->failover && tracked->failover->workload != workloads_find(&engine->workloads, pod))
        end_failover(engine, tracked, now);
    if (!tracked->failover)
        add_failover(engine, tracked, now);
    struct failover *failover = tracked->failover;
    struct followed_workload *workload = failover->workload;
    struct member member = member_of(pod, false, moment_from(now, engine->last_moment));
    member.detached |= failover->accepted && failover->patched_version >= pod->version;
    member.node_failed = true;
    enum claim_access claims = member.detached ? CLAIM_SHARED : workload_claims_of(workload, pod);
    struct candidate candidate = {pod,
                                  .claims_unread = claims == CLAIM_UNREAD,
                                  .exclusive_claim = claims == CLAIM_EXCLUSIVE,
                                  .replicas = pod->detachment ? pod->detachment->replicas : 0,
                                  .lacks_right = !engine->may_patch_pods,
                                  .waiting_since = NEVER,
                                  .kept_back_since = NEVER};
    candidate_take_decision(&candidate, decision, tracked->node->node, now);
    member.candidate = &candidate;
    const struct owner *owner = workload_owner_of(workload, pod);
    workload_step(
        &(struct workload_view){pod->workload,
                                workload->read_at >= workload->failing_over_since ? owner : NULL,
                                (struct member *[]){&member}, 1,
                                .given_back_until = workload->given_back_until, .new_since = NEVER},
        now);
    if (!owner || candidate.claims_unread)
        step_workload_soon(engine, workload, now);
    failover->spare = candidate.step.spare;
    return candidate.step;
}

struct detachment begin_failover(struct failover *failover)
{
    const struct owner *owner = failover->workload->owner;
    failover->patched_version = failover->tracked->pod->version;
    failover->accepted = false;
    return (struct detachment){owner->uid, .available = owner->replicas,
                               .replicas = owner->replicas};
}
