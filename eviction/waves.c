#include "eviction/waves.h"

#include "eviction/timing.h"

// Until when `other` holds up a pod of this wave under the taint. NEVER is until it has left.
static mono_t holds_until(const struct tracked_pod *other, struct decide_input input,
                          const struct taint_clock *clock, int wave)
{
    const struct pod *pod = input.pod = other->pod;
    input.pod_clock = other->clock;
    struct taint_decision decision = decide_taint(&input, clock);
    if (decision.effective.wave >= wave || pod->mirror)
        return LONG_AGO;
    if (pod->terminating)
        return time_add(other->clock.left_at + STUCK_AFTER_GRACE,
                        span_times(MAX(pod->grace_seconds, 0), SECOND));
    bool leaves = taint_decision_ends_stay(&decision) && pod->phase != PHASE_FINISHED;
    // In a dry run nothing leaves, so a pod that was reported counts as gone.
    return leaves && other->removal.state != REMOVAL_REPORTED ? NEVER : LONG_AGO;
}

static struct wave_wait wait_under_taint(const struct tracked_pod *tracked,
                                         const struct decide_input *input,
                                         const struct force_wait *due, mono_t not_before,
                                         mono_t now)
{
    const struct taint_clock *clock = clocks_find_id(input->clocks, due->clock_id);
    int wave = policy_settings_for(input->policy, input->node, input->pod, &clock->taint).wave;
    mono_t limit = time_add(MAX(due->due_at, not_before), due->force_after);
    struct wave_wait wait = {.possible = wave > policy_lowest_wave(input->policy)};
    for (const struct tracked_pod *other = tracked->node->pods;
         wait.possible && now < limit && other && !wait.waits_for; other = other->next) {
        wait.until = MIN(limit, holds_until(other, *input, clock, wave));
        if (now < wait.until)
            wait.waits_for = other->pod;
    }
    return wait;
}

struct wave_wait waves_wait(const struct tracked_pod *tracked, const struct decide_input *input,
                            const struct force_waits *due, mono_t not_before, mono_t now)
{
    struct wave_wait all = {.until = NEVER};
    for (size_t i = 0; i < due->count; i++) {
        struct wave_wait one = wait_under_taint(tracked, input, &due->items[i], not_before, now);
        if (!one.waits_for)
            return (struct wave_wait){.possible = one.possible, .until = NEVER};
        all = (struct wave_wait){true, one.waits_for, MIN(all.until, one.until)};
    }
    return all;
}
