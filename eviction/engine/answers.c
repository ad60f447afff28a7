// Takes the answers to requests.
#include "eviction/engine/give_back.h"
#include "eviction/engine/holds.h"
#include "eviction/engine/pods.h"
#include "eviction/engine/review.h"
#include "eviction/engine/stale_marks.h"
#include "eviction/engine/transitions.h"
#include "eviction/engine/workload.h"
#include "eviction/timing.h"

void engine_node_read(struct engine *engine, void *ticket, struct node *read, bool pods_current,
                      span_t retry_after, mono_t now)
{
    struct tracked_node *node = ((struct sent_request *)ticket)->node;
    remove_request(engine, ticket, OUTCOME_UNSENT, now);
    if (confirmation_node_read(&engine->confirmer, &node->confirmation, node->node, read,
                               pods_current, retry_after, now))
        engine->hooks.relist_nodes(engine->hooks.context);
    if (retry_after)
        concurrency_note_throttling(&engine->concurrency, requests_in_flight(engine), now);
    review_confirmation(engine, node, now);
}

static void note_detach_answer(struct engine *engine, struct tracked_pod *tracked,
                               enum outcome outcome, mono_t now)
{
    struct moving_pod *moving = tracked->moving;
    bool accepted = outcome == OUTCOME_ACCEPTED;
    engine->ledger_revision += accepted && !engine->may_patch_pods;
    engine->may_patch_pods |= accepted;
    if (accepted)
        report_replacing(subject_of(engine, tracked), NOTICE_DETACHED, RESULT_READY, NULL);
    if (!moving)
        return;
    moving->patch.accepted = accepted;
    moving->candidate.detach_failed = !accepted;
    moving->candidate.detach_refused = outcome == OUTCOME_ADMISSION;
    if (!outcome_may_have_worked(outcome) && !moving->patch.follows_lost_one)
        moving->patch.sent_at = LONG_AGO;
    if (moving->workload)
        step_workload(engine, moving->workload, now);
}

static void answer_pod(struct engine *engine, struct tracked_pod *tracked, struct answer *answer,
                       span_t retry_after, mono_t now)
{
    enum outcome outcome = answer->outcome;
    const struct moving_pod *moving = tracked->moving;
    answer->premature = outcome == OUTCOME_BUDGET && moving && moving->replaced_at <= now &&
                        now < moving->replaced_at + BUDGET_COUNTS_WITHIN &&
                        !force_waits_at_hard_end(&tracked->removal.waits);
    tracked->refused_by_budget |= outcome == OUTCOME_BUDGET;
    if (answer->request == ACTION_DETACH)
        note_detach_answer(engine, tracked, outcome, now);
    answer->force_after = force_waits_shortest(&tracked->removal.waits);
    owners_end_turn(&engine->owners, &tracked->member, tracked->removal.sent_at);
    if (answer->request == ACTION_EVICT && outcome == OUTCOME_ACCEPTED)
        note_eviction(engine, tracked->pod, now);
    if ((answer->request == ACTION_EVICT || answer->request == ACTION_DELETE) &&
        outcome_is_refusal(outcome) && !answer->premature)
        owners_note_refusal(&tracked->member);
    struct removal_event event = {.kind = ON_ANSWER,
                                  .outcome = outcome,
                                  .premature = answer->premature,
                                  .retry_after = answer->premature ? 0 : retry_after};
    answer->escalates = step_removal(engine, tracked, event, now).escalates;
    answer->failures = tracked->removal.failures;
    report_answer(subject_of(engine, tracked), answer);
    enum removal_state state = tracked->removal.state;
    // Only a pod that goes on to be forced keeps its token.
    if (state == REMOVAL_BLOCKED || state == REMOVAL_BACKING_OFF ||
        (state == REMOVAL_QUEUED && tracked->removal.detach))
        pacer_return_token(&engine->pacer, &tracked->entry, outcome, now);
    // Who removed a DaemonSet's pod is known only once the watch has shown it going.
    if (state == REMOVAL_ACCEPTED && tracked->cause.fate != FATE_STAYS_GONE)
        finish_removal(engine, tracked);
    review_pod(engine, tracked, now);
}

static void answer_held_pod(struct engine *engine, struct hold *hold, struct answer *answer,
                            span_t retry_after, mono_t now)
{
    struct tracked_pod *tracked = store_find_pod(&engine->store, hold->pod->uid);
    answer->request = ACTION_DETACH;
    note_held_patch_answer(engine, hold, answer->outcome, retry_after, now);
    note_detach_answer(engine, tracked, answer->outcome, now);
    report_answer(subject_of(engine, tracked), answer);
    review_pod(engine, tracked, now);
}

static void answer_departed_pod(struct engine *engine, struct departed_pod *departed,
                                struct answer *answer, mono_t now)
{
    if (answer->request == ACTION_EVICT && answer->outcome == OUTCOME_ACCEPTED)
        note_eviction(engine, departed->pod, now);
    answer->pod_is_gone = true;
    report_answer(subject_of_departed(engine, departed), answer);
    finish_departure(engine, departed);
}

void engine_outcome(struct engine *engine, void *ticket, enum outcome outcome, const char *detail,
                    span_t retry_after, mono_t now)
{
    struct sent_request request = *(struct sent_request *)ticket;
    if (request.moving) {
        note_give_back_answer(engine, ticket, outcome, detail, retry_after, now);
        return;
    }
    if (request.stale_mark) {
        note_stale_mark_answer(engine, ticket, retry_after, now);
        return;
    }
    struct answer answer = {.request = request.kind, .outcome = outcome, .detail = detail};
    remove_request(engine, ticket, outcome, now);
    if (outcome == OUTCOME_THROTTLED)
        concurrency_note_throttling(&engine->concurrency, requests_in_flight(engine), now);
    if (request.hold)
        answer_held_pod(engine, request.hold, &answer, retry_after, now);
    else if (request.tracked)
        answer_pod(engine, request.tracked, &answer, retry_after, now);
    else
        answer_departed_pod(engine, &request.departed, &answer, now);
}
