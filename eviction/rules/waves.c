#include "eviction/rules/waves.h"

// A pod that is still there this long after its grace period holds up no wave.
#define STUCK_AFTER_GRACE (30 * SECOND)

// Until when `other` is in the way of a pod of this wave under the taint.
static mono_t in_way_until(const struct wave_neighbour *other, struct decide_input input,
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
    return taint_decision_ends_stay(&decision) && pod->phase != PHASE_FINISHED ? other->ended_at
                                                                               : LONG_AGO;
}

bool moves_ahead_of_wave(const struct decision *decision)
{
    const struct effective_settings *settings = &decision->cause.effective;
    return settings->replaced_ahead_of_wave && settings->value[SETTING_REPLACE_FIRST];
}

struct wave_wait waves_wait(const struct decide_input *input, wave_iterator *iterate,
                            const void *first, mono_t not_before, mono_t now)
{
    struct wave_wait best = {.until = NEVER, .at_latest = NEVER};
    int lowest_wave = policy_lowest_wave(input->policy);
    for (size_t i = 0; i < input->clocks->count && best.until > now; i++) {
        const struct taint_clock *clock = &input->clocks->items[i];
        if (!policy_evicts_for(input->policy, &clock->taint))
            continue;
        struct taint_decision own = decide_taint(input, clock);
        mono_t limit = MIN(own.hard_end, time_add(MAX(own.deadline, not_before),
                                                  own.effective.value[SETTING_FORCE_AFTER]));
        best.at_latest = MIN(best.at_latest, limit);
        if (own.deadline > now) {
            best.until = MIN(best.until, own.deadline);
            continue;
        }
        bool possible = own.effective.wave > lowest_wave;
        struct wave_neighbour other, last = {0};
        const void *waits_for = NULL;
        mono_t ends_at = now;
        for (const void *cursor = possible && now < limit ? first : NULL, *next;
             cursor && !(ends_at == NEVER && last.order == SIZE_MAX); cursor = next) {
            next = iterate(cursor, &other);
            mono_t at = in_way_until(&other, *input, clock, own.effective.wave);
            if (at > ends_at || (at == NEVER && other.order > last.order)) {
                ends_at = at;
                last = other;
                waits_for = cursor;
            }
        }
        if (!best.waits_for || MIN(ends_at, limit) < best.until)
            best = (struct wave_wait){possible, waits_for, MIN(best.until, MIN(ends_at, limit)),
                                      best.at_latest, ends_at == NEVER};
    }
    return best;
}
