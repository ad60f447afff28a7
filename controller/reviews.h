// Answers the AdmissionReviews of Evictions. Only the leader decides, one review after the other,
// so two at once can't both take a workload's last spare pod. A standby relays to it.
//
// A review names a pod and nothing more is taken from it: the pod and its node are read.
#pragma once

#include "base/table.h"
#include "config/reload.h"
#include "controller/feeds.h"
#include "k8s/admission.h"

#define RELAYED_PATH "/relayed"
#define SELF_TEST_REFUSAL "evictd's webhook is active"

// It comes once. `response` is NULL for no answer, which the API server takes as "allow".
typedef void review_answer_fn(void *context, const json_t *response);

struct reviews {
    struct client *client;
    struct engine *engine;
    const struct reloader *policy;
    const struct feeds *feeds;
    const char *own_namespace, *own_pod; // the second may be NULL

    struct client *leader; // whoever serves the reviews sets it; NULL while none is known
    bool decides;
    struct review *open; // the oldest first
    unsigned reading;
    struct table refused_lately; // by name, while there is no leader
    mono_t refused_lately_since;
    struct bucket lookups;
    mono_t leaderless_since, relay_failed_at;
};

// Set the first six fields, then init.
void reviews_init(struct reviews *reviews);

// It takes `asked`. A review that was `relayed` is not passed on again.
void reviews_add(struct reviews *reviews, struct eviction_review asked, bool relayed,
                 review_answer_fn *on_answer, void *context);
mono_t reviews_step(struct reviews *reviews, bool decides, mono_t now);
void reviews_free(struct reviews *reviews); // leaves each open one without an answer
