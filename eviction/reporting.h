// What has been said of a pod, so that nothing is said twice, and who removed it. No decision
// reads it.
#pragma once

#include "eviction/action.h"
#include "eviction/notice.h"

// Why a pod is released, or what it waits for. The fields are as in struct pod_step.
struct grounds {
    enum step_reason reason;
    bool by_floor, replaces_first;
    const char *obstacle;
};

// A zeroed struct has said nothing.
struct pod_report {
    uint32_t said_notices; // a bit for each enum notice_kind that is not to be repeated
    uint8_t said_results;  // a bit for each enum replace_result
    uint32_t said_awaits;  // a bit for each enum step_reason
    const char *refusal;   // of the last Eviction, interned; NULL if it was not refused

    enum SMALL { SENT_NOTHING, SENT_EVICTION, SENT_DELETE } sent; // a request that may have worked
    bool accepted;

    enum SMALL { NOT_LEFT, LEFT_UNSEEN, LEFT_IN_SIGHT } left;
    enum disruption left_with; // the condition of the first version that was seen leaving
};

struct report_subject {
    const struct notice_sink *sink;
    struct pod_report *report;
    const struct pod *pod;
    const struct cause *cause;
};

// Gives a notice that needs no memory of what has been said. It fills in the pod and the cause.
void report_pod(struct report_subject subject, struct notice notice);
// Gives the notice when its cause begins, and not again until that has ended.
void report_once(struct report_subject subject, bool has_cause, struct notice notice);

// The pod has a new cause. `loop_wait` is above 0 if a loop has just put its deadline off.
void report_deadline(struct report_subject subject, mono_t previous, span_t loop_wait, mono_t now);
void report_warnings(struct report_subject subject, const struct taint_decision *decision,
                     const struct pod_clock *clock);
void report_cancellation(struct report_subject subject,
                         const char *why); // before the cause changes
void report_wave(struct report_subject subject, const struct pod *waits_for);
void report_floor(struct report_subject subject, const struct pod_step *step);
void report_release(struct report_subject subject, const struct grounds *step);
void report_given_back_pod(struct report_subject subject);

char *describe_wait(const struct pod_step *step); // it follows "waits for"; the caller frees

struct answer {
    enum action_kind request;
    enum outcome outcome;
    const char *detail;
    bool pod_is_gone;  // so a refusal or a failure is not worth a line
    bool premature;    // nor is a budget's, before it has counted the replacement
    bool by_own_count; // a dry run has passed, but evictd counts too few pods for the budget
    bool escalates;    // a DELETE follows
    unsigned failures; // in a row, with this one
    span_t force_after;
};
void report_answer(struct report_subject subject, const struct answer *answer);

// The part of report_answer that says nothing: it notes whether the request may have worked.
void report_request_sent(struct pod_report *report, enum action_kind request, enum outcome outcome);

// `last` is NULL where the pod vanished between two lists.
void report_note_leaving(struct pod_report *report, const struct pod *last);
void report_note_alive(struct pod_report *report); // as it can be again after etcd was restored

// Says once who removed the pod. Returns true if it has just said so, and the removal counts toward
// a loop: evictd did it, or someone who had refused its Eviction.
bool report_removal(struct report_subject subject);

bool report_has_said_removal(const struct pod_report *report);
bool report_has_said_failure(const struct pod_report *report);
void report_forget_answers(struct pod_report *report);  // the next refusal or failure is news
void report_forget_deadline(struct pod_report *report); // and so is the next deadline
void report_free(struct pod_report *report);
