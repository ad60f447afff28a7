#include "eviction/reporting.h"

#include "base/intern.h"

// The watch usually shows within this many tries that the pod is gone.
enum { GONE_TOO_OFTEN = 4 };

void report_pod(struct report_subject subject, struct notice notice)
{
    notice.pod = subject.pod;
    notice.cause = subject.cause;
    notice_send(subject.sink, &notice);
}

#define BIT(kind) (UINT32_C(1) << (kind))

void report_once(struct report_subject subject, bool has_cause, struct notice notice)
{
    uint32_t *said = &subject.report->said_notices, bit = BIT(notice.kind);
    if (has_cause && !(*said & bit))
        report_pod(subject, notice);
    *said = has_cause && subject.sink->leading ? *said | bit : *said & ~bit;
}

static void keep_refusal(struct pod_report *report, const char *detail)
{
    const char *old = report->refusal;
    report->refusal = detail ? intern(detail) : NULL;
    intern_release(old);
}

void report_free(struct pod_report *report)
{
    keep_refusal(report, NULL);
    *report = (struct pod_report){0};
}

void report_deadline(struct report_subject subject, mono_t previous, span_t loop_wait, mono_t now)
{
    uint32_t *said = &subject.report->said_notices;
    mono_t deadline = subject.cause->deadline;
    if (deadline == NEVER || !subject.sink->leading)
        return;
    if (*said & BIT(NOTICE_SCHEDULED) && MAX(previous, now) != MAX(deadline, now) && !loop_wait)
        report_pod(subject, (struct notice){.kind = NOTICE_MOVED});
    report_once(subject, true, (struct notice){NOTICE_SCHEDULED});
    if (loop_wait)
        report_pod(subject, (struct notice){.kind = NOTICE_LOOP, .span = loop_wait});
    if (deadline > now)
        *said &= ~BIT(NOTICE_WOULD_EVICT);
}

void report_warnings(struct report_subject subject, const struct taint_decision *decision,
                     const struct pod_clock *clock)
{
    bool unknown = decision->reason == REASON_UNKNOWN_OPERATOR;
    bool unreadable = decision->deadline != NEVER && decision->effective.value[SETTING_MAX_HOLD] &&
                      subject.pod->hold_until && clock->hold_until == LONG_AGO;
    bool skipped = decision->reason == REASON_RULE_SKIPS ||
                   (decision->reason == REASON_FINISHING && decision->deadline == NEVER);
    report_once(subject, unknown, (struct notice){NOTICE_UNKNOWN_OPERATOR});
    report_once(subject, unreadable, (struct notice){NOTICE_UNREADABLE_HOLD});
    report_once(subject, skipped, (struct notice){NOTICE_SKIPPED});
}

void report_cancellation(struct report_subject subject, const char *why)
{
    struct pod_report *report = subject.report;
    uint32_t fates = BIT(NOTICE_SCHEDULED) | BIT(NOTICE_WOULD_EVICT) | BIT(NOTICE_EVICTED);
    if ((report->said_notices & fates) == BIT(NOTICE_SCHEDULED))
        report_pod(subject, (struct notice){.kind = NOTICE_CANCELLED, .detail = why});
    report->sent = SENT_NOTHING;
    report->said_notices &= ~(fates | BIT(NOTICE_WAITING_FOR_WAVE) | BIT(NOTICE_UNREADY));
    report->said_results = 0;
    report->said_awaits = 0;
    keep_refusal(report, NULL);
}

void report_wave(struct report_subject subject, const struct pod *waits_for)
{
    AUTO_FREE char *name = xasprintf("%s/%s", waits_for->namespace, waits_for->name);
    report_once(subject, true, (struct notice){NOTICE_WAITING_FOR_WAVE, .detail = name});
}

char *describe_wait(const struct pod_step *step)
{
    const struct member *awaited = step->awaited;
    const char *trouble = awaited                      ? awaited->trouble
                          : step->reason < AWAITS_WAVE ? step->failure
                                                       : NULL;
    return xasprintf("%s%s%s%s%s", awaited_texts[step->reason], awaited ? "; pod " : "",
                     awaited ? awaited->name : "", is_set(trouble) ? ": " : "",
                     is_set(trouble) ? trouble
                     : awaited       ? " is not available"
                                     : "");
}

void report_floor(struct report_subject subject, const struct pod_step *step)
{
    if (step->reason == AWAITS_READ || subject.report->said_awaits & 1U << step->reason)
        return;
    subject.report->said_awaits |= 1U << step->reason;
    AUTO_FREE char *awaited = describe_wait(step);
    AUTO_FREE char *detail = step->floor
                                 ? xasprintf("its workload's floor is %lld, so it waits for %s",
                                             (long long)step->floor, awaited)
                                 : xasprintf("it waits for %s", awaited);
    report_pod(subject, (struct notice){.kind = NOTICE_WAITS_FOR_FLOOR,
                                        .detail = detail,
                                        .late = step->reason != AWAITS_SIBLINGS});
}

void report_release(struct report_subject subject, const struct grounds *step)
{
    enum replace_result result = step->reason == BECAUSE_REPLACED ? RESULT_READY
                                 : step->obstacle && step->reason != BECAUSE_HARD_END
                                     ? RESULT_NOT_POSSIBLE
                                     : RESULT_TIMED_OUT;
    if (subject.report->said_results & 1U << result)
        return;
    subject.report->said_results |= (uint8_t)(1U << result);
    AUTO_FREE char *awaited = step->reason >= AWAITS_READ ? xasprintf("it waited in vain for %s",
                                                                      awaited_texts[step->reason])
                                                          : NULL;
    if (step->by_floor)
        report_pod(subject, (struct notice){.kind = NOTICE_FLOOR_OVERRIDDEN, .detail = awaited});
    if (step->replaces_first)
        report_pod(subject, (struct notice){NOTICE_REPLACE_ENDED, .result = result,
                                            .detail = step->obstacle ? step->obstacle : awaited});
}

void report_given_back_pod(struct report_subject subject)
{
    subject.report->said_results = 0;
    report_pod(subject, (struct notice){NOTICE_REPLACE_ENDED, .result = RESULT_UNDONE});
}

void report_request_sent(struct pod_report *report, enum action_kind request, enum outcome outcome)
{
    if (request != ACTION_EVICT && request != ACTION_DELETE)
        return;
    if (outcome == OUTCOME_ACCEPTED ||
        (outcome_may_have_worked(outcome) && report->sent != SENT_DELETE))
        report->sent = request == ACTION_DELETE ? SENT_DELETE : SENT_EVICTION;
    report->accepted |= outcome == OUTCOME_ACCEPTED;
}

void report_answer(struct report_subject subject, const struct answer *answer)
{
    struct pod_report *report = subject.report;
    enum outcome outcome = answer->outcome;
    struct notice notice = {.outcome = outcome, .detail = answer->detail};
    report_request_sent(report, answer->request, outcome);
    // A namespace that takes no Eviction has refused nothing that a DELETE overrides.
    if (answer->request == ACTION_EVICT &&
        (outcome_is_refusal(outcome) || outcome_is_failure(outcome)))
        keep_refusal(report, outcome_is_refusal(outcome) && outcome != OUTCOME_NAMESPACE_TERMINATING
                                 ? answer->detail
                                 : NULL);
    if (answer->request == ACTION_SET_DISRUPTION || answer->pod_is_gone || answer->premature)
        return;
    // The real Eviction follows any other answer to these, and its own answer is reported.
    if ((answer->request == ACTION_DRY_RUN && outcome != OUTCOME_BUDGET) ||
        (answer->request == ACTION_SET_UNREADY &&
         (outcome_is_refusal(outcome) || outcome == OUTCOME_FORBIDDEN)))
        return;
    if (outcome_is_refusal(outcome) && answer->request != ACTION_DETACH) {
        // A refusal that leads to a DELETE is counted, but the pod is not called blocked.
        notice.kind = NOTICE_REFUSED;
        notice.span = answer->force_after;
        notice.repeated = report->said_notices & BIT(NOTICE_REFUSED) || answer->escalates;
        report->said_notices |= answer->escalates ? 0 : BIT(NOTICE_REFUSED);
        report_pod(subject, notice);
    } else if (outcome_is_failure(outcome) || outcome_is_refusal(outcome) ||
               (outcome == OUTCOME_GONE && answer->failures >= GONE_TOO_OFTEN)) {
        notice.kind = NOTICE_FAILED;
        notice.repeated = report->said_notices & BIT(NOTICE_FAILED);
        report->said_notices |= BIT(NOTICE_FAILED);
        report_pod(subject, notice);
    }
}

void report_note_leaving(struct pod_report *report, const struct pod *last)
{
    if (report->left)
        return;
    report->left = last ? LEFT_IN_SIGHT : LEFT_UNSEEN;
    report->left_with = last ? last->disruption : DISRUPTION_NONE;
}

void report_note_alive(struct pod_report *report)
{
    if (report->left)
        report_free(report);
}

// The Eviction API answers 201 for a pod that is terminating already, and the DaemonSet controller
// often gets there first. Only the condition on the first terminating version tells who did it.
static bool was_removed_by_evictd(const struct pod_report *report, enum fate fate)
{
    if (report->sent == SENT_NOTHING || report->left != LEFT_IN_SIGHT)
        return report->sent != SENT_NOTHING;
    if (report->left_with == DISRUPTION_BUILT_IN)
        return false;
    return report->sent == SENT_DELETE || report->left_with == DISRUPTION_EVICTION_API ||
           (report->accepted && fate != FATE_STAYS_GONE);
}

static enum remover other_remover(const struct pod_report *report, enum fate fate)
{
    if (report->left_with == DISRUPTION_NONE && fate == FATE_STAYS_GONE)
        return REMOVER_DAEMON_SET;
    return report->left_with == DISRUPTION_BUILT_IN ? REMOVER_BUILT_IN : REMOVER_OTHER;
}

bool report_removal(struct report_subject subject)
{
    struct pod_report *report = subject.report;
    enum fate fate = subject.cause->fate;
    if (report_has_said_removal(report) || subject.cause->deadline == NEVER)
        return false;
    report->said_notices |= BIT(NOTICE_EVICTED);
    bool by_evictd = was_removed_by_evictd(report, fate);
    bool counts = by_evictd || report->refusal;
    if (!by_evictd)
        report_pod(subject, (struct notice){.kind = NOTICE_REMOVED_BY_OTHERS,
                                            .by = other_remover(report, fate)});
    else if (report->sent == SENT_DELETE)
        report_pod(subject, (struct notice){.kind = NOTICE_FORCED, .detail = report->refusal});
    else
        report_pod(subject, (struct notice){.kind = NOTICE_EVICTED});
    keep_refusal(report, NULL);
    return counts;
}

bool report_has_said_removal(const struct pod_report *report)
{
    return report->said_notices & BIT(NOTICE_EVICTED);
}

bool report_has_said_failure(const struct pod_report *report)
{
    return report->said_notices & BIT(NOTICE_FAILED);
}

void report_forget_answers(struct pod_report *report)
{
    report->said_notices &= ~(BIT(NOTICE_REFUSED) | BIT(NOTICE_FAILED));
}

void report_forget_deadline(struct pod_report *report)
{
    report->said_notices &= ~(BIT(NOTICE_SCHEDULED) | BIT(NOTICE_WOULD_EVICT));
}
