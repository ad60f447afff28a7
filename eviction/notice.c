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

struct cause cause_of(const struct decision *decision)
{
    const struct taint_decision *earliest = &decision->cause;
    struct cause cause = {.deadline = earliest->deadline,
                          .verdict = decision->verdict,
                          .fate = decision->fate,
                          .reason = earliest->reason,
                          .delay = earliest->delay};
    if (earliest->clock) {
        cause.taint = taint_copy(&earliest->clock->taint);
        cause.rule = intern(earliest->effective.rule);
    }
    return cause;
}

void cause_free(struct cause *cause)
{
    taint_free(&cause->taint);
    intern_release(cause->rule);
    cause->rule = NULL;
}

void notice_send(const struct notice_sink *sink, const struct notice *notice)
{
    if (sink->leading || notice->kind == NOTICE_EVICTED || notice->kind == NOTICE_FORCED)
        sink->on_notice(sink->context, notice);
}
