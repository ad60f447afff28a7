// The AdmissionReview of an Eviction, and its answer.
#pragma once

#include "k8s/skim.h"

// evictd's own Evictions have this annotation.
#define OWN_EVICTION_ANNOTATION "evictd/own"

// Anyone can send one, so nothing in it is trusted. Its names are fit for a URL.
struct eviction_review {
    char *uid; // of the review
    char *namespace, *name;
    char *pod_uid; // of its precondition; empty without one
    char *user;
    bool evicts; // it is the Eviction of a name that a pod can have, and not evictd's own
    bool self_test;
    bool dry_run;
};

// No pod can have this name.
#define SELF_TEST_POD "evictd:self-test"

// False if the text is no AdmissionReview. Free the review in either case.
bool eviction_review_parse(struct eviction_review *review, struct slice text);
json_t *eviction_review_request(const struct eviction_review *review); // parses to the same
void eviction_review_free(struct eviction_review *review);

// With a NULL `refusal`, the Eviction is allowed. Else it gets 429, the only code that every caller
// retries.
json_t *eviction_review_response(const struct eviction_review *review, const char *refusal,
                                 int retry_after_seconds);

// Adds a warning to the response, which kubectl prints.
void eviction_review_warn(json_t *response, const struct eviction_review *review, const char *text);
