#include "forecast/patch_trial.h"

#include "forecast/members.h"
#include "k8s/calls.h"
#include "k8s/workloads.h"
#include "model/kinds.h"

// Each trial takes two requests, and the plan of a zone must not take minutes.
enum { TRIALS_AT_ONCE = 16, MOST_TRIALS = 500, TRIES = 3 };

struct trials {
    struct client *client;
    json_t *obstacles;
    size_t running, unanswered;
    bool forbidden;
};

struct trial {
    struct trials *trials;
    const struct pod *pod;
    json_t *before;
    unsigned tries;
};

static void read_pod(struct trial *trial);

static void end_trial(struct trial *trial, const struct reply *reply, bool answered)
{
    trial->trials->forbidden |= !answered && reply->status == 403;
    trial->trials->unanswered += !answered && reply->status != 404;
    trial->trials->running--;
    json_decref(trial->before);
}

// NULL if the two are the same in all that the chart's policy compares.
static json_t *describe_change(const json_t *before, const json_t *after)
{
    static const char *const parts[][2] = {{"metadata.labels", "labels"},
                                           {"metadata.annotations", "annotations"},
                                           {"metadata.finalizers", "finalizers"},
                                           {"metadata.ownerReferences", "owners"},
                                           {"spec", "spec"}};
    for (size_t i = 0; i < COUNT(parts); i++) {
        const json_t *old = json_at(before, parts[i][0]), *new = json_at(after, parts[i][0]);
        if ((old || new) && !json_equal(old, new))
            return json_sprintf("a mutating admission webhook or policy changes its %s at any "
                                "patch, which evictd may not do",
                                parts[i][1]);
    }
    return NULL;
}

static void on_patched(void *context, const struct reply *reply)
{
    struct trial *trial = context;
    if (reply->status == 409 && ++trial->tries < TRIES) {
        read_pod(trial);
        return;
    }
    struct error detail;
    enum outcome outcome = classify_removal(reply, &detail);
    AUTO_JSON after = reply_object(reply);
    bool refused = outcome == OUTCOME_ADMISSION || outcome == OUTCOME_WEBHOOK;
    AUTO_FREE char *refusal = xasprintf("admission refuses any patch of it: %s", detail.text);
    json_t *obstacle = refused ? json_safe_string(refusal, 300)
                       : after ? describe_change(trial->before, after)
                               : NULL;
    if (refused || after)
        json_object_set_new(trial->trials->obstacles, trial->pod->owner_uid,
                            obstacle ? obstacle : json_null());
    end_trial(trial, reply, refused || after);
}

static void on_read(void *context, const struct reply *reply)
{
    struct trial *trial = context;
    replace_json(&trial->before, reply_object(reply));
    if (!trial->before) {
        end_trial(trial, reply, false);
        return;
    }
    call_try_patch(trial->trials->client,
                   (struct call){.timeout = 15 * SECOND, .on_reply = on_patched, .context = trial},
                   trial->pod, json_text_at(trial->before, "metadata.resourceVersion"));
}

static void read_pod(struct trial *trial)
{
    call_get_pod(trial->trials->client,
                 (struct call){.timeout = 15 * SECOND, .on_reply = on_read, .context = trial},
                 trial->pod);
}

static bool may_overlap(const struct snapshot *snapshot, const struct pod *pod)
{
    const json_t *object = snapshot_owner(snapshot, pod);
    struct owner *owner = object ? decode_owner(object, pod->workload) : NULL;
    bool may = owner && !overlap_obstacle(pod, owner, has_exclusive_claim(pod, snapshot));
    owner_free(owner);
    return may;
}

static bool may_be_detached(const struct survey *survey, const struct policy *policy,
                            const struct pod *pod)
{
    struct node **node = snapshot_find_node(survey->snapshot, pod->node);
    if (!node || !survey->chosen[node - survey->snapshot->nodes] ||
        !workload_kinds[pod->workload].overlaps || pod->terminating || pod->detachment ||
        pod->phase == PHASE_FINISHED || !subject_has(&survey->subject, pod))
        return false;
    for (const struct taint *taint = (*node)->taints;
         taint < (*node)->taints + (*node)->taint_count; taint++) {
        if (!policy_evicts_for(policy, taint))
            continue;
        struct effective_settings settings = policy_settings_for(policy, *node, pod, taint);
        if (!settings.skip && (settings.value[SETTING_REPLACE_FIRST] ||
                               settings.value[SETTING_REPLACE_AFTER] != NEVER))
            return may_overlap(survey->snapshot, pod);
    }
    return false;
}

// The oldest pod of each ReplicaSet, which is the likeliest to be older than a webhook.
static struct trial *choose_pods(const struct survey *survey, const struct policy *policy,
                                 struct trials *trials, size_t *count)
{
    struct trial *chosen = NULL;
    AUTO_JSON places = json_object();
    for (size_t i = 0; i < survey->snapshot->pod_count; i++) {
        const struct pod *pod = survey->snapshot->pods[i];
        if (!may_be_detached(survey, policy, pod) ||
            json_object_get(trials->obstacles, pod->owner_uid))
            continue;
        const json_t *place = json_object_get(places, pod->owner_uid);
        struct trial *earlier = place && chosen ? &chosen[json_integer_value(place)] : NULL;
        if (!earlier) {
            json_object_set_new(places, pod->owner_uid, json_integer((json_int_t)*count));
            *APPEND(chosen, *count) = (struct trial){trials, pod};
        } else if (pod->created.ms < earlier->pod->created.ms) {
            earlier->pod = pod;
        }
    }
    return chosen;
}

void try_patches(struct survey *survey, const struct survey *previous, struct client *client,
                 const struct policy *policy)
{
    json_t *known = previous->snapshot ? previous->snapshot->patch_obstacles : NULL;
    struct trials trials = {client, known ? json_incref(known) : json_object()};
    survey->snapshot->patch_obstacles = trials.obstacles;
    size_t count = 0, started = 0;
    AUTO_FREE struct trial *chosen = choose_pods(survey, policy, &trials, &count);
    for (;;) {
        // The first goes alone, so that a missing right costs one request.
        size_t at_once = started > trials.running ? TRIALS_AT_ONCE : 1;
        while (started < MIN(count, (size_t)MOST_TRIALS) && trials.running < at_once &&
               !trials.forbidden && trials.unanswered < TRIALS_AT_ONCE) {
            trials.running++;
            read_pod(&chosen[started++]);
        }
        if (!trials.running)
            break;
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    }
    size_t untried = count - started + trials.unanswered;
    if (untried)
        forecast_note(&survey->forecast,
                      "For some Deployments (%zu here) it is unknown whether admission lets evictd "
                      "replace their pods first, as %s.",
                      untried,
                      trials.forbidden    ? "you may not try a dry run of a patch of their pods"
                      : trials.unanswered ? "a dry run of a patch failed"
                                          : "a plan tries only the first 500");
}
