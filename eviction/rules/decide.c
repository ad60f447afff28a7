#include "eviction/rules/decide.h"

#include "model/kinds.h"
#include "workload/timing.h"

const char *const verdict_names[] = {"stay", "evict", "skip"};
const char *const fate_names[FATE_COUNT] = {"reschedules", "stays-gone", "returns", "lost"};
const char *const reason_texts[] = {
    [REASON_NO_TAINT] = "no taint on its node evicts",
    [REASON_TOLERATED] = "tolerated without a time limit",
    [REASON_UNKNOWN_OPERATOR] = "a toleration has an operator that evictd does not know",
    [REASON_RULE_SKIPS] = "the policy skips it",
    [REASON_TERMINATING] = "already terminating",
    [REASON_FINISHED] = "already finished",
    [REASON_MIRROR] = "a mirror pod, which only its kubelet can remove",
    [REASON_NOT_TOLERATED] = "not tolerated",
    [REASON_TIMED] = "tolerated for a time",
    [REASON_FINISHING] = "it asks not to be disrupted, so it is left to finish",
    [REASON_AWAITS_TAINT] = "its node seems to have failed, but has no NoExecute taint for that",
};
const char *const delay_texts[] = {
    [DELAY_NONE] = NULL,
    [DELAY_HOLD] = "held by evictd/hold-until",
    [DELAY_LOOP] = "put off because its owner loops",
    [DELAY_OUTAGE] = "put off because the taint may be stale after a control-plane outage",
    [DELAY_HARD_END] = "brought forward by emptyWithin",
};

// The wait under one taint, whenever it starts.
static struct taint_decision wait_for_taint(const struct decide_input *input,
                                            const struct taint *taint)
{
    struct taint_decision under_taint = {
        // 1. The first match counts. None keeps a pod from someone else's Eviction.
        .toleration =
            taint_same(taint, &eviction_taint) ? NULL : toleration_find(input->pod, taint),
        .effective = policy_settings_for(input->policy, input->node, input->pod, taint),
        .reason = REASON_TOLERATED,
        .wait = NEVER};
    const span_t *value = under_taint.effective.value;
    if (under_taint.toleration &&
        toleration_match(under_taint.toleration, taint) == MATCH_UNKNOWN_OPERATOR) {
        under_taint.reason = REASON_UNKNOWN_OPERATOR; // 2. What can't be judged is kept.
    } else if (under_taint.toleration &&
               (!under_taint.toleration->timed || taint->effect != EFFECT_NO_EXECUTE)) {
        under_taint.reason = REASON_TOLERATED; // 3. No setting touches an unlimited toleration.
    } else if (under_taint.effective.skip) {
        under_taint.reason = REASON_RULE_SKIPS;
    } else if (under_taint.effective.lets_finish) {
        under_taint.reason = REASON_FINISHING;
    } else if (!under_taint.toleration) {
        under_taint.reason = REASON_NOT_TOLERATED; // 4. No match: gracePeriod.
        under_taint.wait = value[SETTING_GRACE_PERIOD];
    } else { // 5. A timed match: clamped, then brought forward by the lead.
        span_t tolerated = span_times(MAX(under_taint.toleration->seconds, 0), SECOND);
        tolerated =
            MIN(MAX(tolerated, value[SETTING_MIN_TOLERATION]), value[SETTING_MAX_TOLERATION]);
        under_taint.wait = MAX(time_add(tolerated, -value[SETTING_LEAD]), 0);
        under_taint.reason = under_taint.wait == NEVER ? REASON_TOLERATED : REASON_TIMED;
    }
    return under_taint;
}

bool taint_decision_ends_stay(const struct taint_decision *under_taint)
{
    return under_taint->deadline != NEVER || under_taint->reason == REASON_FINISHING;
}

static void put_off(struct taint_decision *under_taint, mono_t until, enum delay why)
{
    if (until > under_taint->deadline) {
        under_taint->deadline = until;
        under_taint->delay = why;
    }
}

// Never 0, which would skip the kubelet, and never above the pod's own.
static int64_t grace_seconds(const struct pod *pod, span_t ceiling)
{
    int64_t seconds = MAX(ceiling / SECOND, 1);
    return ceiling != NEVER && seconds < pod->grace_seconds ? seconds : 0;
}

static span_t loop_wait(const struct decide_input *input, const struct taint *taint)
{
    return input->loop_taint && taint_same(input->loop_taint, taint) ? input->loop_wait : 0;
}

static mono_t hard_end(const struct decide_input *input, const struct taint_decision *under_taint,
                       mono_t start)
{
    const span_t *value = under_taint->effective.value;
    if (!taint_decision_ends_stay(under_taint) || value[SETTING_EMPTY_WITHIN] == NEVER)
        return NEVER;
    int64_t cut = grace_seconds(input->pod, value[SETTING_TERMINATION_GRACE_PERIOD]);
    span_t grace = span_times(cut ? cut : MAX(input->pod->grace_seconds, 0), SECOND);
    span_t wait = value[SETTING_EMPTY_WITHIN] -
                  MIN(time_add(grace, HARD_END_LEAD), value[SETTING_EMPTY_WITHIN]);
    // A pod that comes later still waits for its loop, or it would be evicted without pause.
    mono_t end = time_add(start, wait);
    return end >= under_taint->from
               ? end
               : time_add(under_taint->from, loop_wait(input, &under_taint->clock->taint));
}

// After a control-plane outage, not-ready and unreachable may be stale. Returns `at`, or later.
static mono_t after_outage(const struct decide_input *input, mono_t at)
{
    if (input->regained_at != LONG_AGO)
        at = MAX(at, input->regained_at + OUTAGE_WAIT);
    return at < input->took_over_at - OUTAGE_NOTICED ? input->took_over_at + OUTAGE_WAIT : at;
}

// A node that goes down under a due pod may only be blinking.
mono_t failure_believed_at(const struct decide_input *input, mono_t due_at)
{
    mono_t began_at = input->clocks->failure.began_at;
    if (node_is_suspect(input->node) && !node_is_reported_down(input->node))
        return NEVER; // A suspicion releases no pod.
    if (began_at > due_at)
        return after_outage(input, began_at + UNREADY_BLIP);
    return input->regained_at == LONG_AGO ? LONG_AGO : input->regained_at + OUTAGE_WAIT;
}

static mono_t replace_at(const struct decide_input *input, const struct taint_decision *under_taint,
                         mono_t start, bool outage)
{
    span_t after = under_taint->effective.value[SETTING_REPLACE_AFTER];
    if (after == NEVER || under_taint->deadline == NEVER ||
        !workload_kinds[input->pod->workload].overlaps)
        return NEVER;
    // No wait takes back a replacement that has begun.
    if (pod_is_detached(input->pod))
        return start;
    // The replacement of a pod that has landed under the taint could land there too, without end.
    if (pod_clock_arrived_after(&input->pod_clock, start))
        return NEVER;
    mono_t at = time_add(time_add(start, after), flaps_wait(&input->flaps, start));
    if (outage && input->all_failed_until != LONG_AGO)
        at = MAX(at, time_add(input->all_failed_until, OUTAGE_WAIT));
    return outage ? after_outage(input, at) : at;
}

struct taint_decision decide_taint(const struct decide_input *input,
                                   const struct taint_clock *clock)
{
    struct taint_decision under_taint = wait_for_taint(input, &clock->taint);
    under_taint.clock = clock;

    // 6. not-ready and unreachable are one outage, for a pod that has a deadline under both.
    struct taint twin;
    bool outage = taint_outage_twin(&clock->taint, &twin);
    bool carried =
        outage && clock->outage_start < clock->start && wait_for_taint(input, &twin).wait != NEVER;

    // 7. The wait starts at the later of the taint's start and the pod's arrival.
    mono_t start = carried ? clock->outage_start : clock->start;
    under_taint.from = MAX(start, input->pod_clock.arrival);
    under_taint.deadline = time_add(under_taint.from, under_taint.wait);

    // 8. A hold and a loop each put the deadline off.
    put_off(&under_taint,
            MIN(input->pod_clock.hold_until,
                time_add(under_taint.deadline, under_taint.effective.value[SETTING_MAX_HOLD])),
            DELAY_HOLD);
    put_off(&under_taint, time_add(under_taint.deadline, loop_wait(input, &clock->taint)),
            DELAY_LOOP);

    // 9. emptyWithin outranks all of that.
    under_taint.hard_end = hard_end(input, &under_taint, start);
    if (under_taint.hard_end < under_taint.deadline) {
        under_taint.deadline = under_taint.hard_end;
        under_taint.delay = DELAY_HARD_END;
    }

    // 10. Even that waits after an outage.
    if (outage)
        put_off(&under_taint, after_outage(input, under_taint.deadline), DELAY_OUTAGE);
    under_taint.hard_end = MAX(under_taint.hard_end, under_taint.deadline);

    // 11. replaceAfter moves no deadline.
    under_taint.replace_at = replace_at(input, &under_taint, start, outage);
    return under_taint;
}

// A taint that only foretells a failure gives no deadline, but `replace_at` is as under the
// NoExecute one. The result has no clock for any other taint.
static struct taint_decision decide_early_failure(const struct decide_input *input,
                                                  const struct taint_clock *clock)
{
    struct taint_clock failure = *clock;
    if (!taint_foretells_failure(&clock->taint, &failure.taint))
        return (struct taint_decision){.deadline = NEVER, .hard_end = NEVER, .replace_at = NEVER};
    struct taint_decision under_taint = decide_taint(input, &failure);
    return (struct taint_decision){
        clock,
        .effective = under_taint.effective,
        .reason = under_taint.reason == REASON_TOLERATED ? REASON_TOLERATED : REASON_AWAITS_TAINT,
        .wait = NEVER,
        .deadline = NEVER,
        .hard_end = NEVER,
        .replace_at = under_taint.replace_at};
}

static enum fate fate_of(const struct pod *pod, const struct node *node)
{
    if (pod->workload == WORKLOAD_NONE)
        return FATE_LOST;
    if (pod->workload != WORKLOAD_DAEMON_SET)
        return FATE_RESCHEDULES;
    return taints_admit(pod, node) ? FATE_RETURNS : FATE_STAYS_GONE;
}

// Of the reasons for which a taint lets a pod stay, the one to name.
static int specificity(enum reason reason)
{
    switch (reason) {
    case REASON_NO_TAINT:
        return 0;
    case REASON_TOLERATED:
        return 1;
    case REASON_UNKNOWN_OPERATOR:
        return 2;
    case REASON_RULE_SKIPS:
        return 3;
    default: // a wait so long that it never ends
        return 4;
    }
}

// Kubernetes sets a failure's NoExecute taint on one node in 10 s, and on none when most of a zone
// has failed. So replaceAfter does not wait for it.
static void add_early_failures(struct decision *decision, const struct decide_input *input)
{
    for (size_t i = 0; i < input->clocks->count; i++) {
        struct taint_decision early = decide_early_failure(input, &input->clocks->items[i]);
        if (!early.clock)
            continue;
        // The cause names the taint that is read again before the replacement starts.
        if (decision->cause.deadline == NEVER && decision->cause.reason != REASON_RULE_SKIPS &&
            decision->cause.reason != REASON_FINISHING &&
            (early.replace_at < decision->replace_at || !decision->cause.clock ||
             (decision->cause.reason == REASON_TOLERATED && early.reason != REASON_TOLERATED)))
            decision->cause = early;
        decision->replace_at = MIN(decision->replace_at, early.replace_at);
    }
}

enum verdict verdict_of(mono_t deadline, enum reason reason)
{
    bool skips = reason == REASON_RULE_SKIPS || reason == REASON_TERMINATING ||
                 reason == REASON_FINISHED || reason == REASON_MIRROR;
    return deadline != NEVER ? VERDICT_EVICT : skips ? VERDICT_SKIP : VERDICT_STAY;
}

struct decision decide(const struct decide_input *input, mono_t now)
{
    const struct pod *pod = input->pod;
    struct decision decision = {.fate = fate_of(pod, input->node),
                                .cause = {.reason = REASON_NO_TAINT, .deadline = NEVER},
                                .force_after = NEVER,
                                .failure_deadline = NEVER,
                                .replace_at = NEVER,
                                .changes_at = NEVER};

    // 12. Some pods are left alone.
    if (pod->terminating || pod->phase == PHASE_FINISHED || pod->mirror) {
        decision.verdict = VERDICT_SKIP;
        decision.cause.reason = pod->terminating ? REASON_TERMINATING
                                : pod->mirror    ? REASON_MIRROR
                                                 : REASON_FINISHED;
        return decision;
    }

    // 13. The earliest deadline counts. Without one, the most specific reason does.
    span_t grace_ceiling = NEVER;
    for (size_t i = 0; i < input->clocks->count; i++) {
        if (!policy_evicts_for(input->policy, &input->clocks->items[i].taint))
            continue;
        struct taint_decision under_taint = decide_taint(input, &input->clocks->items[i]);

        // 14. Of the taints that are due, the shortest waits and the lowest floor count.
        if (MAX(under_taint.deadline, now) < MAX(decision.cause.deadline, now)) {
            decision.force_after = decision.unready_for = NEVER;
            decision.max_unavailable = (struct max_unavailable){0};
            decision.exempt = false;
        }
        if (under_taint.deadline != NEVER &&
            under_taint.deadline <= MAX(decision.cause.deadline, now)) {
            decision.force_after =
                MIN(decision.force_after, under_taint.effective.value[SETTING_FORCE_AFTER]);
            if (under_taint.hard_end != NEVER)
                decision.force_after =
                    MIN(decision.force_after,
                        MAX(under_taint.hard_end - MAX(under_taint.deadline, now), 0));
            decision.unready_for =
                MIN(decision.unready_for, under_taint.effective.value[SETTING_UNREADY_FOR]);
            decision.max_unavailable = max_unavailable_either(
                decision.max_unavailable, under_taint.effective.max_unavailable);
            decision.exempt |= taint_kind(&under_taint.clock->taint) == TAINT_OUT_OF_SERVICE ||
                               taint_same(&under_taint.clock->taint, &eviction_taint);
        }
        if (taint_kind(&under_taint.clock->taint) != TAINT_OTHER)
            decision.failure_deadline = MIN(decision.failure_deadline, under_taint.deadline);
        decision.replace_at = MIN(decision.replace_at, under_taint.replace_at);
        if (under_taint.deadline > now)
            decision.changes_at = MIN(decision.changes_at, under_taint.deadline);
        if (under_taint.hard_end > now) {
            decision.changes_at = MIN(decision.changes_at, under_taint.hard_end);
        } else {
            decision.at_hard_end = true;
            grace_ceiling =
                MIN(grace_ceiling, under_taint.effective.value[SETTING_TERMINATION_GRACE_PERIOD]);
        }
        if (under_taint.deadline < decision.cause.deadline ||
            (decision.cause.deadline == NEVER &&
             specificity(under_taint.reason) > specificity(decision.cause.reason)))
            decision.cause = under_taint;
    }

    // 15. A failure's first taint starts replaceAfter.
    add_early_failures(&decision, input);
    if (decision.replace_at >= decision.cause.deadline)
        decision.replace_at = NEVER;
    if (decision.replace_at > now)
        decision.changes_at = MIN(decision.changes_at, decision.replace_at);
    decision.verdict = verdict_of(decision.cause.deadline, decision.cause.reason);
    if (decision.verdict == VERDICT_EVICT) {
        decision.exempt |= decision.at_hard_end;
        decision.grace_seconds = grace_seconds(
            pod,
            MIN(grace_ceiling, decision.cause.effective.value[SETTING_TERMINATION_GRACE_PERIOD]));
    }
    return decision;
}

const char *fate_text(enum fate fate, enum workload workload)
{
    switch (fate) {
    case FATE_STAYS_GONE:
        return "it runs on no other node, and is back when the taint goes or a toleration is added";
    case FATE_RETURNS:
        return "its DaemonSet will put it back on the same node";
    case FATE_LOST:
        return "it has no owner, so nothing recreates it";
    default:
        break;
    }
    switch (workload) {
    case WORKLOAD_STATEFUL_SET:
        return "it is recreated elsewhere once it is really gone, which a dead node can't confirm";
    case WORKLOAD_JOB:
        return "its Job starts another only within its backoffLimit, and else fails";
    case WORKLOAD_OTHER:
        return "whether it is replaced is up to its owner";
    default:
        return "it is recreated elsewhere";
    }
}
