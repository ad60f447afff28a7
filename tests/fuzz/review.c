// Any text is refused or gives names that are fit for a URL, and a relay changes none of it.
#include "k8s/admission.h"
#include "model/names.h"
#include "tests/fuzz/fuzz.h"

static void check_response(const struct eviction_review *review)
{
    AUTO_JSON response = eviction_review_response(review, review->user, 1);
    REQUIRE(streq(json_text_at(response, "response.uid"), review->uid));
    REQUIRE(json_integer_value(json_at(response, "response.status.code")) == 429);
}

static void check_relay(const struct eviction_review *review)
{
    AUTO_JSON request = eviction_review_request(review);
    AUTO_BUFFER text = {0};
    struct eviction_review again;
    REQUIRE(request);
    json_write(&text, request);
    REQUIRE(eviction_review_parse(&again, (struct slice){text.data, text.length}));
    REQUIRE(streq(again.uid, review->uid) && streq(again.namespace, review->namespace) &&
            streq(again.name, review->name) && streq(again.pod_uid, review->pod_uid) &&
            streq(again.user, review->user));
    REQUIRE(again.evicts == review->evicts && again.self_test == review->self_test &&
            again.dry_run == review->dry_run);
    eviction_review_free(&again);
}

static void check(const struct buffer *input)
{
    AUTO_FREE char *bytes = exact_copy(buffer_text(input), input->length);
    struct eviction_review review;
    if (eviction_review_parse(&review, (struct slice){bytes, input->length})) {
        REQUIRE(!review.evicts ||
                (name_fits_path(review.namespace) && name_fits_path(review.name)));
        REQUIRE(strlen(review.user) <= NAME_LIMIT);
        check_response(&review);
        check_relay(&review);
    }
    eviction_review_free(&review);
}
