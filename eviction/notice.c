#include "eviction/notice.h"

#include "base/intern.h"

const char *const remover_names[REMOVER_COUNT] = {[REMOVER_DAEMON_SET] = "daemonset-controller",
                                                  [REMOVER_BUILT_IN] = "built-in",
                                                  [REMOVER_OTHER] = "other"};

const char *const replace_result_names[RESULT_COUNT] = {[RESULT_READY] = "ready",
                                                        [RESULT_TIMED_OUT] = "timed-out",
                                                        [RESULT_UNDONE] = "undone",
                                                        [RESULT_NOT_POSSIBLE] = "not-possible"};
const char *const held_result_names[HELD_RESULT_COUNT] = {
    [HELD_REPLACED] = "replaced", [HELD_TIMED_OUT] = "timed-out", [HELD_ABANDONED] = "abandoned"};
const char *const unrecovered_names[UNRECOVERED_COUNT] = {
    [UNRECOVERED_NOT_CREATED] = "not-created",
    [UNRECOVERED_UNSCHEDULABLE] = "unschedulable",
    [UNRECOVERED_STARTING] = "starting",
    [UNRECOVERED_OLD_POD_TERMINATING] = "old-pod-terminating"};

void cause_set_origin(struct cause *cause, const struct taint *taint, const char *rule,
                      bool node_failed)
{
    const struct origin *old = cause->origin;
    if (old && old->node_failed == node_failed &&
        (taint ? taint_same(&old->taint, taint) && streq(old->rule, rule) : !old->taint.key))
        return;
    struct origin *origin = xcalloc(1, sizeof *origin);
    origin->node_failed = node_failed;
    if (taint) {
        origin->taint.key = intern(taint->key);
        origin->taint.value = intern(taint->value);
        origin->taint.effect = taint->effect;
        origin->rule = intern(rule);
    }
    cause_free(cause);
    cause->origin = intern_array(origin, 1, sizeof *origin);
}

void cause_update(struct cause *cause, const struct decision *decision, bool node_failed)
{
    const struct taint_decision *earliest = &decision->cause;
    cause_set_origin(cause, earliest->clock ? &earliest->clock->taint : NULL,
                     earliest->effective.rule, node_failed);
    *cause = (struct cause){cause->origin, earliest->deadline, decision->fate, earliest->reason,
                            earliest->delay};
}

enum verdict cause_verdict(const struct cause *cause)
{
    return verdict_of(cause->deadline, cause->reason);
}

void cause_free(struct cause *cause)
{
    if (!cause->origin)
        return;
    intern_release(cause->origin->taint.key);
    intern_release(cause->origin->taint.value);
    intern_release(cause->origin->rule);
    intern_release((const char *)cause->origin);
}

void notice_send(const struct notice_sink *sink, const struct notice *notice)
{
    if (sink->leading || notice->kind == NOTICE_EVICTED || notice->kind == NOTICE_FORCED)
        sink->on_notice(sink->context, notice);
}
