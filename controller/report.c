#include "controller/report.h"

#include "base/log.h"
#include "eviction/rules/candidate.h"

// What every line about a pod has to say.
struct subject {
    struct reporter *reporter;
    const struct notice *notice;
    char *pod, *taint, *owner; // the last two may be NULL
    struct time_text deadline;
    const char *fate_text;
    span_t left;
};

static void log_line(const struct subject *s, enum log_level level, const char *message,
                     const char *key, const char *value, const char *detail)
{
    const struct pod *pod = s->notice->pod;
    const struct cause *cause = s->notice->cause;
    LOG(level, message, "pod", s->pod, "node", pod->node, "taint", s->taint, "rule",
        cause->origin->rule, "deadline", cause->deadline == NEVER ? NULL : s->deadline.text,
        "owner", s->owner, "workload", workload_names[pod->workload], "fate",
        fate_names[cause->fate], key, value, "detail", detail);
}

PRINTF(4, 5)
static void post_event(const struct subject *s, const char *reason, bool warning,
                       const char *format, ...)
{
    bool removal = streq(reason, "TaintManagerEviction");
    if (s->reporter->policy->current->policy.dry_run && !removal)
        return;
    AUTO_FREE char *what = FORMAT_ARGUMENTS(format);
    const struct pod *pod = s->notice->pod;
    AUTO_FREE char *message =
        xasprintf("%s (taint %s on %s, rule %s, workload %s, fate %s)", what, s->taint, pod->node,
                  s->notice->cause->origin->rule, workload_names[pod->workload],
                  fate_names[s->notice->cause->fate]);
    events_add(s->reporter->events,
               &(struct event_target){"v1", "Pod", pod->namespace, pod->name, pod->uid}, reason,
               warning, removal, message);
}

static void count(const struct subject *s, by_pod counter)
{
    counter[s->notice->pod->workload][s->notice->cause->fate]++;
}

static void tell_deadline(const struct subject *s, const char *message)
{
    const struct cause *cause = s->notice->cause;
    const char *delay = delay_texts[cause->delay];
    AUTO_FREE char *why =
        xasprintf("%s%s%s%s", reason_texts[cause->reason], delay ? ", " : "", delay ? delay : "",
                  s->reporter->policy->current->policy.paused ? ", but removals are paused" : "");
    log_line(s, LEVEL_INFO, message, "in", span_format(s->left).text, why);
    if (s->left > 0)
        post_event(s, "EvictionScheduled", cause->fate == FATE_LOST, "Eviction at %s: %s; %s",
                   s->deadline.text, why, s->fate_text);
}

static void tell_removal(const struct subject *s, const char *message, enum method method)
{
    struct counters *counters = &s->reporter->counters;
    bool lost = s->notice->cause->fate == FATE_LOST;
    count(s, counters->evictions[method]);
    const char *refusal = s->notice->detail;
    AUTO_FREE char *overridden = refusal ? xasprintf("%.600s", refusal) : NULL;
    bool warning = lost || method == METHOD_DELETE;
    log_line(s, warning ? LEVEL_WARN : LEVEL_INFO, message, "overrode", overridden, s->fate_text);
    if (method == METHOD_DRY_RUN)
        return;
    if (method == METHOD_DELETE)
        history_note_forced_delete(&s->reporter->history, s->notice->pod, refusal);
    histogram_observe(&counters->lateness, lateness_bounds, -s->left);
    if (refusal)
        counters_add_override(counters, &s->reporter->policy->current->policy,
                              s->notice->cause->origin->rule,
                              s->notice->cause->origin->node_failed);
    // Alerts written for the built-in match this reason.
    post_event(s, "TaintManagerEviction", warning, "%s%s; %s",
               refusal                   ? "deleted although its Eviction was refused: "
               : method == METHOD_DELETE ? "deleted after the Eviction failed"
                                         : "evicted",
               refusal ? overridden : "", s->fate_text);
}

static void tell_replace_result(const struct subject *s)
{
    const struct notice *notice = s->notice;
    const char *result = replace_result_names[notice->result];
    s->reporter->counters.replacements[notice->result]++;
    if (notice->result == RESULT_READY) {
        log_line(s, LEVEL_INFO, "replaced", "result", result,
                 "its Deployment has enough available pods without it");
    } else if (notice->result == RESULT_UNDONE) {
        log_line(s, LEVEL_INFO, "given back", "result", result, "its ReplicaSet has it again");
    } else {
        AUTO_FREE char *detail = xasprintf("%.600s, so it is evicted as usual", notice->detail);
        log_line(s, notice->result == RESULT_TIMED_OUT ? LEVEL_WARN : LEVEL_INFO, "not replaced",
                 "result", result, detail);
    }
}

static void tell_detachment(const struct subject *s)
{
    AUTO_FREE char *detail =
        xasprintf("its ReplicaSet starts a replacement, and it is evicted once that is available%s",
                  spreads_over_domains(s->notice->pod)
                      ? "; its hard spread counts it meanwhile, and may be left skewed"
                      : "");
    log_line(s, LEVEL_INFO, "detached", "", NULL, detail);
}

static void tell_refusal(const struct subject *s)
{
    const struct notice *notice = s->notice;
    count(s, s->reporter->counters.refusals[notice->outcome]);
    if (notice->repeated)
        return;
    AUTO_FREE char *detail =
        notice->span == NEVER ? xasprintf("%.600s; retried until it is allowed", notice->detail)
                              : xasprintf("%.600s; retried, and deleted after %s without progress",
                                          notice->detail, span_format(notice->span).text);
    log_line(s, LEVEL_WARN, "blocked", "reason", outcome_names[notice->outcome], detail);
    post_event(s, "EvictionBlocked", true, "Eviction refused: %s", detail);
}

static void tell_held_eviction(const struct subject *s)
{
    const struct notice *notice = s->notice;
    AUTO_FREE char *detail = xasprintf("it waits for %.700s%s%s", notice->detail,
                                       notice->span == NEVER ? "" : ", for at most ",
                                       notice->span == NEVER ? "" : span_format(notice->span).text);
    history_note_drain(&s->reporter->history, notice->pod->node, &eviction_taint, notice->user,
                       mono_now());
    log_line(s, LEVEL_INFO, "eviction held", "user", notice->user, detail);
    post_event(s, "EvictionHeld", false, "Eviction by %s held: %s", notice->user, detail);
}

static void tell_held_eviction_ended(const struct subject *s)
{
    enum held_result result = s->notice->held_result;
    s->reporter->counters.held_evictions[result]++;
    log_line(s, result == HELD_TIMED_OUT ? LEVEL_WARN : LEVEL_INFO,
             result == HELD_ABANDONED ? "eviction abandoned" : "eviction let through", "result",
             held_result_names[result], s->notice->detail);
    if (result == HELD_TIMED_OUT)
        post_event(s, "EvictionHoldTimedOut", true, "Eviction let through: %s", s->notice->detail);
}

static void tell_loop(const struct subject *s)
{
    const struct notice *notice = s->notice;
    const struct taint *taint = &notice->cause->origin->taint;
    const struct toleration *toleration = toleration_find(notice->pod, taint);
    AUTO_FREE char *fix =
        toleration
            ? xasprintf(
                  "remove its toleration of %s, or that toleration's tolerationSeconds (%lld)",
                  *toleration->key ? toleration->key : "every key", (long long)toleration->seconds)
            : xasprintf("add a toleration of %s, or stop setting nodeName", taint->key);
    AUTO_FREE char *detail =
        xasprintf("%.253s keeps putting pods back on this node, so this one waits %s; %s",
                  notice->pod->owner_name, span_format(notice->span).text, fix);
    count(s, s->reporter->counters.loops);
    log_line(s, LEVEL_WARN, "loop", "wait", span_format(notice->span).text, detail);
    post_event(s, "EvictionLoop", true, "%s", detail);
}

static void report(const struct subject *s)
{
    const struct notice *notice = s->notice;
    struct counters *counters = &s->reporter->counters;
    switch (notice->kind) {
    case NOTICE_SCHEDULED:
        tell_deadline(s, "scheduled");
        break;
    case NOTICE_MOVED:
        tell_deadline(s, "moved");
        break;
    case NOTICE_CANCELLED:
        count(s, counters->cancellations);
        post_event(s, "EvictionCancelled", false, "Eviction cancelled: %s", notice->detail);
        log_line(s, LEVEL_INFO, "cancelled", "", NULL, notice->detail);
        break;
    case NOTICE_REFUSED:
        tell_refusal(s);
        break;
    case NOTICE_FAILED:
        counters->errors[notice->outcome]++;
        log_line(s, notice->repeated ? LEVEL_DEBUG : LEVEL_WARN, "removal failed", "reason",
                 outcome_names[notice->outcome], notice->detail);
        break;
    case NOTICE_EVICTED:
        tell_removal(s, "evicted", METHOD_EVICTION);
        break;
    case NOTICE_FORCED:
        tell_removal(s, "forced", METHOD_DELETE);
        break;
    case NOTICE_WOULD_EVICT:
        tell_removal(s, "would evict", METHOD_DRY_RUN);
        break;
    case NOTICE_REMOVED_BY_OTHERS:
        count(s, counters->by_others[notice->by]);
        log_line(s, LEVEL_INFO, "removed by others", "by", remover_names[notice->by], s->fate_text);
        break;
    case NOTICE_LOOP:
        tell_loop(s);
        break;
    case NOTICE_DAEMON_SET_MAY_RETURN:
        log_line(s, LEVEL_INFO, "taint lifted", "", NULL,
                 "its DaemonSet can now put a pod back on this node");
        break;
    case NOTICE_SKIPPED:
        log_line(s, LEVEL_INFO, "skipped", "", NULL, reason_texts[notice->cause->reason]);
        break;
    case NOTICE_WAITING_FOR_WAVE:
        log_line(s, LEVEL_INFO, "waiting for wave", "after", notice->detail,
                 "pods of a lower wave leave its node first");
        break;
    case NOTICE_DETACHED:
        tell_detachment(s);
        break;
    case NOTICE_UNREADY:
        log_line(s, LEVEL_INFO, "unready", "", NULL,
                 "evictd has taken it out of its Services, and it goes on answering");
        break;
    case NOTICE_STAYS_READY:
        log_line(s, LEVEL_WARN, "not set unready", "error", notice->detail,
                 "it stays in its Services for as long as it runs");
        break;
    case NOTICE_REPLACE_ENDED:
        tell_replace_result(s);
        break;
    case NOTICE_RETURN_FAILED:
        log_line(s, LEVEL_WARN, "not given back", "error", notice->detail,
                 "it stays detached from its ReplicaSet; retrying");
        break;
    case NOTICE_EVICTING_REDUNDANT:
        log_line(s, LEVEL_WARN, "not given back", "", NULL,
                 "the patch is refused and the pod has been replaced, so it is evicted");
        break;
    case NOTICE_WAITS_FOR_FLOOR:
        log_line(s, notice->late ? LEVEL_WARN : LEVEL_INFO, "held by floor", "", NULL,
                 notice->detail);
        if (notice->late)
            post_event(s, "ReplacementNotReady", true, "Not evicted: %s", notice->detail);
        break;
    case NOTICE_FLOOR_OVERRIDDEN:
        log_line(s, LEVEL_WARN, "floor overridden", "", NULL, notice->detail);
        break;
    case NOTICE_EVICTION_HELD:
        tell_held_eviction(s);
        break;
    case NOTICE_LANDED_AGAIN:
        log_line(s, LEVEL_WARN, "replacement on the same node", "", NULL, notice->detail);
        post_event(s, "ReplacementOnSameNode", true, "Not moved: %s", notice->detail);
        break;
    case NOTICE_HELD_EVICTION_ENDED:
        tell_held_eviction_ended(s);
        break;
    case NOTICE_UNKNOWN_OPERATOR:
        log_line(s, LEVEL_WARN, "kept", "", NULL,
                 "a toleration has an operator that evictd does not know; upgrade evictd");
        break;
    case NOTICE_UNREADABLE_HOLD:
        log_line(s, LEVEL_WARN, "hold ignored", "", NULL,
                 "evictd/hold-until is not an RFC 3339 time; write it like 2030-01-31T18:00:00Z");
        break;
    }
}

void reporter_init(struct reporter *reporter, const struct reloader *policy, struct events *events)
{
    *reporter = (struct reporter){.policy = policy, .events = events};
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        reporter->limited_at[i] = LONG_AGO;
}

void report_notice(void *reporter, const struct notice *notice)
{
    const struct cause *cause = notice->cause;
    struct moment now = moment_now();
    AUTO_FREE char *pod = xasprintf("%s/%s", notice->pod->namespace, notice->pod->name);
    AUTO_FREE char *taint = cause->origin->taint.key ? taint_format(&cause->origin->taint) : NULL;
    AUTO_FREE char *owner = pod_format_owner(notice->pod);
    report(&(struct subject){
        reporter, notice, pod, taint, owner, wall_format(wall_from_mono(cause->deadline, now), 3),
        fate_text(cause->fate, notice->pod->workload), time_add(cause->deadline, -now.mono)});
}

void report_taint_ended(void *reporter, const struct taint *taint, span_t lasted)
{
    struct counters *counters = &((struct reporter *)reporter)->counters;
    histogram_observe(&counters->taint_durations[taint_kind(taint)], taint_duration_bounds, lasted);
}

void report_limits(struct reporter *reporter, const struct engine *engine, mono_t now)
{
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        if (!engine_limited_by(engine, limit))
            continue;
        if (now - reporter->limited_at[limit] > 2 * MINUTE)
            LOG(LEVEL_WARN, "limit reached", "limit", limit_names[limit], "detail",
                "due pods wait their turn");
        reporter->limited_at[limit] = now;
    }
}
