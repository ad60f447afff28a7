#include "controller/reviews.h"

#include "eviction/rules/holding.h"
#include "k8s/calls.h"
#include "k8s/decode.h"
#include "workload/timing.h"

#include <utlist.h>

// The API server waits 5 s for an answer. A relay that fails must leave time for the two reads.
#define READ_WITHIN (3 * SECOND)
#define RELAYED_WITHIN (3500 * MILLISECOND)
#define READ_AFTER_RELAY_WITHIN SECOND
// A pod that is about to be let through should not cost its caller a retry. So the answer waits
// for its workload's reads, and for routes that have just begun to settle.
#define DECIDED_WITHIN (ROUTES_SETTLE_WITHIN + 250 * MILLISECOND)
// A caller that comes back this soon after a refusal has to wait a second for the next.
#define HASTY_WITHIN (500 * MILLISECOND)
// Without a leader, Evictions are held for this long, in which a standby takes the Lease.
#define LEADER_AWAITED_FOR (30 * SECOND)
#define LEADERLESS_REMEMBERED MINUTE

// Anyone can send reviews, and each of a pod that is not held costs the API server two reads.
enum { LOOKUPS_PER_SECOND = 200, LOOKUP_BURST = 2000, READS_IN_FLIGHT = 24 };

enum stage { STAGE_NEW, STAGE_RELAYING, STAGE_QUEUED, STAGE_READING, STAGE_DECIDING };

struct review {
    struct reviews *reviews;
    struct eviction_review asked;
    review_answer_fn *on_answer;
    void *context;
    bool relayed;

    enum stage stage;
    mono_t began, read_by;
    mono_t refused_at; // the last time that its pod's Eviction was, or LONG_AGO
    struct request *request;
    struct pod *pod;
    struct review *prev, *next;
};

// Takes `response`.
static void finish(struct review *review, json_t *response)
{
    struct reviews *reviews = review->reviews;
    review->on_answer(review->context, response);
    json_decref(response);
    reviews->reading -= review->stage == STAGE_READING;
    DL_DELETE(reviews->open, review);
    client_cancel(&review->request);
    eviction_review_free(&review->asked);
    pod_free(review->pod);
    free(review);
}

static void allow(struct review *review)
{
    finish(review, eviction_review_response(&review->asked, NULL, 0));
}

static bool came_straight_back(const struct review *review)
{
    return review->began < review->refused_at + HASTY_WITHIN;
}

// client-go obeys retryAfterSeconds ten times before it returns. A caller that evicts one pod after
// the other would spend its whole pass on the first, so only one that needs slowing down gets it.
static void refuse(struct review *review, const char *awaited)
{
    AUTO_FREE char *message = xasprintf("evictd holds this Eviction: it waits for %s", awaited);
    finish(review, eviction_review_response(&review->asked, message, came_straight_back(review)));
}

// ---- Without the leader

static bool awaits_leader(struct reviews *reviews, mono_t now)
{
    if (now > reviews->relay_failed_at + LEADERLESS_REMEMBERED)
        reviews->leaderless_since = now;
    reviews->relay_failed_at = now;
    return now < reviews->leaderless_since + LEADER_AWAITED_FOR;
}

static void refuse_until_leader(struct review *review, mono_t now)
{
    // No engine knows when the pod was last refused, and a caller's pods come in turn.
    struct reviews *reviews = review->reviews;
    AUTO_FREE char *name = xasprintf("%s/%s", review->asked.namespace, review->asked.name);
    if (now > reviews->refused_lately_since + HASTY_WITHIN) {
        table_free(&reviews->refused_lately, NULL);
        reviews->refused_lately_since = now;
    }
    void **refused = table_slot(&reviews->refused_lately, name, strlen(name));
    review->refused_at = *refused ? now : LONG_AGO;
    *refused = reviews;
    if (review->relayed)
        finish(review, NULL);
    else if (awaits_leader(review->reviews, now))
        refuse(review, "an answer from evictd's leader");
    else
        allow(review);
}

// ---- The pod and its node

// A Deployment's pods are named NAME-HASH-RANDOM, and all before the random part is cut to 58.
static bool is_own_pod(const struct reviews *reviews, const struct pod *pod)
{
    const char *own = reviews->own_pod;
    if (!own || !streq(pod->namespace, reviews->own_namespace))
        return false;
    AUTO_FREE char *prefix = xasprintf("%s-", pod->owner_name);
    size_t length = MIN(strlen(prefix), 58U);
    return streq(pod->name, own) ||
           (pod->workload == WORKLOAD_DEPLOYMENT && strncmp(own, prefix, length) == 0 &&
            strchr(own + length, '-') == strrchr(own + length, '-'));
}

static struct asked_eviction asked_of(const struct review *review)
{
    const struct eviction_review *asked = &review->asked;
    return (struct asked_eviction){asked->namespace, asked->name, asked->pod_uid, asked->user};
}

static void begin_hold(struct review *review, const struct node *marked)
{
    struct reviews *reviews = review->reviews;
    if (!reviews->decides) {
        refuse_until_leader(review, mono_now());
        return;
    }
    engine_hold_eviction(reviews->engine, review->pod, marked->version, moment_now());
    reviews->reading--;
    review->stage = STAGE_DECIDING;
}

static void on_node(void *context, const struct reply *reply)
{
    struct review *review = context;
    AUTO_JSON object = reply_skim(reply, node_shape);
    struct node *node = decode_node(object);
    review->request = NULL;
    if (node && node_is_marked_for(node, review->pod))
        begin_hold(review, node);
    else
        allow(review);
    node_free(node);
}

static void on_pod(void *context, const struct reply *reply)
{
    struct review *review = context;
    struct reviews *reviews = review->reviews;
    AUTO_JSON list = reply_skim(reply, SHAPE({"items", reviews->feeds->pods.shape}));
    const struct pod *pod = review->pod = decode_pod(json_array_get(json_at(list, "items"), 0));
    const struct node *node = pod ? engine_watched_node(reviews->engine, pod->node) : NULL;
    review->request = NULL;
    if (!node || (*review->asked.pod_uid && !streq(review->asked.pod_uid, pod->uid)) ||
        is_own_pod(reviews, pod) ||
        !pod_could_be_held(&reviews->policy->current->policy, node, pod))
        allow(review);
    else if (node_is_marked_for(node, pod))
        begin_hold(review, node);
    else // The Eviction follows the mark at once, and the watch may be behind.
        review->request = call_get_node(
            reviews->client,
            (struct call){.unmetered = true, .on_reply = on_node, .context = review}, pod->node);
}

// The cache is fresh enough, since a pod never changes its node.
static void read_pod(struct review *review)
{
    AUTO_FREE char *path = listing_pod_path(review->asked.namespace, review->asked.name);
    review->stage = STAGE_READING;
    review->reviews->reading++;
    review->request = client_send(
        review->reviews->client,
        &(struct call){.path = path, .unmetered = true, .on_reply = on_pod, .context = review});
}

static void look_up(struct review *review, span_t within, mono_t now)
{
    struct bucket *lookups = &review->reviews->lookups;
    if (bucket_ready_at(lookups, 0, now) > now) {
        finish(review, NULL);
        return;
    }
    bucket_add(lookups, -1, now);
    review->stage = STAGE_QUEUED;
    review->read_by = now + within;
}

// ---- The leader, or the way to it

static void go_on_alone(struct review *review, mono_t now)
{
    if (review->asked.self_test || !awaits_leader(review->reviews, now))
        allow(review);
    else
        look_up(review, MAX(review->began + READ_WITHIN - now, READ_AFTER_RELAY_WITHIN), now);
}

static void on_relayed(void *context, const struct reply *reply)
{
    struct review *review = context;
    json_t *response = reply_object(reply);
    review->request = NULL;
    if (response) {
        review->reviews->relay_failed_at = LONG_AGO;
        finish(review, response);
    } else {
        go_on_alone(review, mono_now());
    }
}

static void relay(struct review *review)
{
    AUTO_JSON body = eviction_review_request(&review->asked);
    review->stage = STAGE_RELAYING;
    review->request = client_send(review->reviews->leader, &(struct call){.method = "POST",
                                                                          .path = RELAYED_PATH,
                                                                          .body = body,
                                                                          .timeout = RELAYED_WITHIN,
                                                                          .on_reply = on_relayed,
                                                                          .context = review});
}

static void begin(struct review *review, mono_t now)
{
    struct reviews *reviews = review->reviews;
    const struct policy *policy = &reviews->policy->current->policy;
    const struct eviction_review *asked = &review->asked;
    struct asked_eviction eviction = asked_of(review);
    if (!asked->self_test &&
        (!asked->evicts || asked->dry_run || policy->paused || policy->dry_run))
        allow(review);
    else if (!reviews->decides && review->relayed)
        finish(review, NULL);
    else if (!reviews->decides && reviews->leader)
        relay(review);
    else if (!reviews->decides)
        go_on_alone(review, now);
    else if (asked->self_test)
        finish(review, eviction_review_response(asked, SELF_TEST_REFUSAL, 0));
    else if (engine_renew_held_eviction(reviews->engine, &eviction, &review->refused_at, now))
        review->stage = STAGE_DECIDING;
    else
        look_up(review, READ_WITHIN, now);
}

// Returns when to look again, if it is still open.
static mono_t decide_review(struct review *review, mono_t now)
{
    struct reviews *reviews = review->reviews;
    if (!reviews->decides) {
        refuse_until_leader(review, now);
        return NEVER;
    }
    struct asked_eviction eviction = asked_of(review);
    enum admission admission = engine_admit_eviction(reviews->engine, &eviction, now);
    mono_t refuse_at = admission == ADMISSION_UNDECIDED ? review->began + DECIDED_WITHIN
                       : came_straight_back(review)     ? review->began + SECOND
                                                        : now;
    if (admission == ADMISSION_ALLOW) {
        const char *warning = engine_eviction_warning(reviews->engine, &eviction);
        json_t *response = eviction_review_response(&review->asked, NULL, 0);
        if (warning)
            eviction_review_warn(response, &review->asked, warning);
        finish(review, response);
    } else if (now >= refuse_at) {
        AUTO_FREE char *awaited = engine_refuse_eviction(reviews->engine, &eviction, now);
        refuse(review, awaited);
    } else {
        return refuse_at;
    }
    return now; // The engine may have something to send.
}

static mono_t step_review(struct review *review, mono_t now)
{
    switch (review->stage) {
    case STAGE_NEW:
        begin(review, now);
        return now;
    case STAGE_RELAYING:
        return NEVER;
    case STAGE_QUEUED:
    case STAGE_READING:
        if (now >= review->read_by) {
            allow(review);
            return NEVER;
        }
        if (review->stage == STAGE_QUEUED && review->reviews->reading < READS_IN_FLIGHT)
            read_pod(review);
        return review->read_by;
    case STAGE_DECIDING:
        return decide_review(review, now);
    }
    abort();
}

void reviews_init(struct reviews *reviews)
{
    reviews->relay_failed_at = LONG_AGO;
    bucket_configure(&reviews->lookups, LOOKUPS_PER_SECOND, LOOKUP_BURST, mono_now());
}

void reviews_add(struct reviews *reviews, struct eviction_review asked, bool relayed,
                 review_answer_fn *on_answer, void *context)
{
    struct review *review = xcalloc(1, sizeof *review);
    *review = (struct review){
        reviews, asked, on_answer, context, relayed, .began = mono_now(), .refused_at = LONG_AGO};
    DL_APPEND(reviews->open, review);
}

mono_t reviews_step(struct reviews *reviews, bool decides, mono_t now)
{
    mono_t wake = NEVER;
    reviews->decides = decides;
    if (decides)
        reviews->relay_failed_at = LONG_AGO;
    struct review *review, *next;
    DL_FOREACH_SAFE(reviews->open, review, next) {
        mono_t at = step_review(review, now);
        wake = MIN(wake, at);
    }
    return wake;
}

void reviews_free(struct reviews *reviews)
{
    while (reviews->open)
        finish(reviews->open, NULL);
    table_free(&reviews->refused_lately, NULL);
}
