#include "workload/floor.h"

#include "model/kinds.h"
#include "workload/timing.h"

struct max_unavailable max_unavailable_either(struct max_unavailable a, struct max_unavailable b)
{
    return (struct max_unavailable){MAX(a.count, b.count), MAX(a.percent, b.percent),
                                    a.automatic || b.automatic};
}

bool pod_has_floor(const struct pod *pod, struct max_unavailable setting)
{
    return workload_kinds[pod->workload].has_floor && !pod->meant_to_end && setting.percent < 100;
}

const char *overlap_obstacle(const struct pod *pod, const struct owner *owner, bool exclusive_claim)
{
    return !workload_kinds[owner->workload].overlaps ? "no Deployment owns it"
           : pod->forbids_overlap                    ? "it is annotated evictd/overlap: \"false\""
           : owner->forbids_overlap   ? "its Deployment is annotated evictd/overlap: \"false\""
           : pod->writes_block_volume ? "it writes to an inline block volume"
           : owner->recreates         ? "its Deployment's strategy is Recreate"
           : !owner->max_surge        ? "its Deployment has maxSurge: 0"
           : exclusive_claim          ? "it has a ReadWriteOnce or ReadWriteOncePod claim"
                                      : NULL;
}

int64_t floor_of(const struct owner *owner, struct max_unavailable setting, bool may_overlap)
{
    int64_t wanted = owner->replicas;
    int64_t allowed = MAX(setting.count, wanted * setting.percent / 100);
    // The last pod goes only if there is no other way to move it.
    int64_t all_but_last = wanted == 1 && !may_overlap ? 1 : wanted - 1;
    if (setting.automatic)
        allowed = MAX(allowed, MIN(MAX(owner->max_unavailable, 1), all_but_last));
    return MAX(wanted - allowed, 0);
}

int32_t spare_pods(int64_t available, int64_t floor)
{
    return (int32_t)MIN(MAX(available - floor, 0), INT32_MAX - 1);
}

int64_t unknown_owner_wants(struct unknown_owner *owner, int64_t active, int64_t terminating,
                            mono_t now)
{
    // Such an owner may make the successor only once the old pod has ended.
    int64_t present = active + terminating;
    if (!owner->had || (owner->gives_up_at && now >= owner->gives_up_at))
        owner->had = present;
    owner->had = MAX(owner->had, active);
    if (present >= owner->had)
        owner->gives_up_at = 0;
    else if (!owner->gives_up_at)
        owner->gives_up_at = now + SUCCESSOR_CREATED_WITHIN;
    return owner->had;
}
