#include "workload/unready.h"

#include "workload/timing.h"

static struct pod_step but_wait(struct pod_step release, enum step_reason reason, mono_t until)
{
    release.action = POD_WAIT;
    release.reason = reason;
    release.by_floor = false;
    release.awaited = NULL;
    release.until = MIN(release.until, until);
    return release;
}

static bool was_unready(const struct candidate *pod)
{
    return pod->step.waits.unready_until != NEVER && pod->step.waits.was_unready;
}

// When the pod will have been unready for unreadyFor, or NEVER if that has not begun. The time that
// its first patch takes, or spends failing, does not count.
static mono_t unready_until(const struct standing *s)
{
    const struct candidate *pod = s->pod;
    if (s->member->set_unready && !was_unready(pod))
        return time_add(pod->unready_at, pod->unready_for);
    return pod->step.waits.unready_until == NEVER && pod->passed_dry_run
               ? time_add(s->scene->now, pod->unready_for)
               : pod->step.waits.unready_until;
}

static bool is_to_be_unready(const struct standing *s, const struct pod_step *release)
{
    const struct candidate *pod = s->pod;
    bool has_begun = s->member->set_unready || pod->step.waits.unready_until != NEVER;
    return pod->has_service && s->others && !pod->stays_ready && !release->by_floor &&
           is_known(s) && !s->scene->workload->unreadable &&
           (has_begun || s->scene->now < pod->force_at);
}

struct pod_step before_eviction(const struct standing *s, struct pod_step release)
{
    const struct candidate *pod = s->pod;
    const struct member *member = s->member;
    mono_t now = s->scene->now;
    if (release.action != POD_RELEASE)
        return release;

    // A. A pod whose replacement has started ahead of its wave still leaves with that wave.
    if (pod->awaits_wave)
        return but_wait(release, AWAITS_WAVE, NEVER);

    // B. Nothing keeps a pod that serves nobody, or has no time left. But one that is unready only
    // on suspicion would slip past its budget, so it waits for Kubernetes or its kubelet to decide.
    if (!member->ready || pod->due_to_failure || pod->at_hard_end)
        return release;
    if (pod->unready_on_suspicion && now < pod->unready_at + UNREADY_BLIP)
        return but_wait(release, AWAITS_KUBELET, pod->unready_at + UNREADY_BLIP);
    if (member->node_down)
        return release;
    // A new leader can find replaceFirst over before it has tried to read anything.
    const struct workload_view *workload = s->scene->workload;
    bool lacks_read = !workload->owner || !workload->complete || pod->services_unread;
    if (pod->unready_for && lacks_read && !workload->unreadable && !release.by_floor)
        return but_wait(release, AWAITS_READ, NEVER);

    // C. It is unready for unreadyFor. Each time that the kubelet sets it Ready, it is set unready
    // again and the routes settle anew, but not for ever.
    if (is_to_be_unready(s, &release)) {
        mono_t until = release.waits.unready_until = unready_until(s);
        release.waits.was_unready = member->set_unready || was_unready(pod);
        mono_t ends_at = time_add(until, UNREADY_OVERTIME);
        if (now < ends_at && !member->set_unready) {
            release.action = POD_SET_UNREADY;
            release.needs |= NEEDS_PODS | NEEDS_BUDGETS;
            release.margin = (int32_t)MIN(release.margin, s->others - 1);
            release.until = MIN(release.until, until == NEVER ? pod->force_at : ends_at);
            return release;
        }
        mono_t settled_at = pod->unready_at + MIN(pod->unready_for, ROUTES_SETTLE_WITHIN);
        mono_t goes_at = MIN(MAX(until, settled_at), ends_at);
        if (now < goes_at)
            return but_wait(release, AWAITS_ROUTES, goes_at);
    }

    // D. A pod that goes while it is Ready must not spend what its budget has given to another.
    if (member->set_unready)
        return release;
    release.needs |= NEEDS_UNSPENT_BUDGET;
    return now < pod->budget_spent_until ? but_wait(release, AWAITS_BUDGET, pod->budget_spent_until)
                                         : release;
}

struct pod_step before_staying(const struct standing *s, struct pod_step step)
{
    const struct candidate *pod = s->pod;
    const struct member *member = s->member;
    mono_t now = s->scene->now;
    if (!member->ready || !pod->has_service || pod->stays_ready || !is_known(s) || !s->others ||
        step.action == POD_RELEASE)
        return step;

    // E. A pod on a suspect node leaves its Services once another can take its requests.
    step.set_unready = pod->on_suspect_node;

    // F. A ReplicaSet that gets back a pod that it does not need deletes one at once. It takes an
    // unready one first, so that should be this pod, after its routes have settled.
    if (!step.redundant || pod->due || !(pod->unready_to_go_back || member->set_unready))
        return step;
    mono_t until = step.waits.unready_until =
        MIN(pod->step.waits.unready_until, now + ROUTES_SETTLE_WITHIN);
    mono_t back_at = time_add(until, UNREADY_OVERTIME);
    if (member->set_unready)
        back_at = MIN(back_at, pod->unready_at + ROUTES_SETTLE_WITHIN);
    if (now < back_at) {
        step.give_back = false;
        step.set_unready = !member->set_unready;
        step.until = MIN(step.until, back_at);
    }
    return step;
}
