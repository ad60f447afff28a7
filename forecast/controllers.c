#include "forecast/controllers.h"

#include "base/text.h"
#include "k8s/decode.h"
#include "k8s/fields.h"

#define INDEX_FAILURES_ANNOTATION "batch.kubernetes.io/job-index-failure-count"
enum { DEFAULT_BACKOFF_LIMIT = 6, EXIT_ON_SIGKILL = 137, EXIT_ON_SIGTERM = 143 };

span_t built_in_wait(const struct pod *pod, const struct taint *taint)
{
    const struct toleration *toleration = toleration_find(pod, taint);
    if (taint->effect != EFFECT_NO_EXECUTE)
        return NEVER;
    if (!toleration)
        return 0;
    return toleration->timed && toleration_match(toleration, taint) == MATCH_YES
               ? span_times(MAX(toleration->seconds, 0), SECOND)
               : NEVER;
}

mono_t built_in_deletes_at(const struct row *row)
{
    const struct pod *pod = row->input.pod;
    mono_t at = NEVER;
    if (pod->terminating || pod->mirror || pod->phase == PHASE_FINISHED)
        return NEVER;
    for (size_t i = 0; i < row->input.clocks->count; i++) {
        const struct taint_clock *clock = &row->input.clocks->items[i];
        const struct toleration *toleration = toleration_find(pod, &clock->taint);
        span_t wait = built_in_wait(pod, &clock->taint), wrapped;
        // Its arithmetic overflows on a toleration of centuries. A negative result means never.
        if (clock->taint.effect == EFFECT_NO_EXECUTE && toleration && toleration->timed &&
            toleration->seconds > 0 &&
            __builtin_mul_overflow(toleration->seconds, SECOND, &wrapped))
            wait = wrapped < 0 ? NEVER : wrapped;
        at = MIN(at, time_add(MAX(clock->start, row->input.pod_clock.arrival), wait));
    }
    return at;
}

// A pod with the template's tolerations, after those that the controller gives every pod.
static struct pod *pod_of_template(const json_t *spec)
{
    static const char *const added[][2] = {
        {"not-ready", "NoExecute"},           {"unreachable", "NoExecute"},
        {"disk-pressure", "NoSchedule"},      {"memory-pressure", "NoSchedule"},
        {"pid-pressure", "NoSchedule"},       {"unschedulable", "NoSchedule"},
        {"network-unavailable", "NoSchedule"}}; // only with hostNetwork
    json_t *tolerations = json_array();
    for (size_t i = 0; i < COUNT(added) - !json_is_true(json_at(spec, "hostNetwork")); i++)
        json_array_append_new(tolerations,
                              json_pack("{ss+ ss ss}", "key", "node.kubernetes.io/", added[i][0],
                                        "operator", "Exists", "effect", added[i][1]));
    json_array_extend(tolerations, json_at(spec, "tolerations"));
    AUTO_JSON pod = json_pack("{s{ss} s{so}}", "metadata", "name", "template", "spec",
                              "tolerations", tolerations);
    return decode_pod(pod);
}

bool daemon_set_decide(struct row *row, const struct snapshot *snapshot)
{
    const struct pod *pod = row->input.pod;
    const json_t *set = snapshot_owner(snapshot, pod);
    struct pod *template = set ? pod_of_template(json_at(set, "spec.template.spec")) : NULL;
    const struct pod *judged = template ? template : pod;
    bool known = template;
    row->decision.fate = taints_admit(judged, row->input.node) ? FATE_RETURNS : FATE_STAYS_GONE;
    row->preempted = !pod->terminating && pod->phase != PHASE_FINISHED &&
                     !tolerates_all(judged, row->input.node, EFFECT_NO_EXECUTE);
    struct pod successor = *pod;
    struct decide_input input = row->input;
    successor.tolerations = judged->tolerations;
    successor.toleration_count = judged->toleration_count;
    input.pod = &successor;
    row->comes_back_due =
        row->decision.fate == FATE_RETURNS && decide(&input, LONG_AGO).verdict == VERDICT_EVICT;
    pod_free(template);
    return known;
}

static bool matches_exit_code(const json_t *on_exit_codes, int code)
{
    size_t i;
    bool listed = false;
    const json_t *value, *values = json_at(on_exit_codes, "values");
    json_array_foreach(values, i, value)
        listed |= json_integer_value(value) == code;
    return on_exit_codes && listed == field_equals(on_exit_codes, "operator", "In");
}

static bool matches_disruption(const json_t *rule)
{
    size_t i;
    const json_t *each, *conditions = json_at(rule, "onPodConditions");
    json_array_foreach(conditions, i, each) {
        if (field_equals(each, "type", "DisruptionTarget") &&
            (!*json_text_at(each, "status") || field_equals(each, "status", "True")))
            return true;
    }
    return false;
}

// The action of the first rule that matches an evicted pod that exits with this code.
static const char *action_on_eviction(const json_t *job, int code)
{
    size_t i;
    const json_t *rule, *rules = json_at(job, "spec.podFailurePolicy.rules");
    json_array_foreach(rules, i, rule) {
        if (matches_disruption(rule) || matches_exit_code(json_at(rule, "onExitCodes"), code))
            return json_text_at(rule, "action");
    }
    return "Count";
}

static bool uses_up_backoff_limit(const json_t *job, const struct pod *pod, size_t earlier)
{
    bool ok = true;
    const json_t *spec = json_at(job, "spec");
    int64_t per_index = field_integer(spec, "backoffLimitPerIndex", -1, &ok), of_index = 0;
    const char *counted = labels_get(&pod->annotations, INDEX_FAILURES_ANNOTATION);
    if (counted)
        text_to_int(counted, &of_index);
    int64_t limit =
        field_integer(spec, "backoffLimit", per_index < 0 ? DEFAULT_BACKOFF_LIMIT : INT32_MAX, &ok);
    int64_t failed = field_integer(json_at(job, "status"), "failed", 0, &ok);
    return time_add(failed, (int64_t)earlier) >= limit || (per_index >= 0 && of_index >= per_index);
}

bool job_fails(const json_t *job, const struct pod *pod, size_t earlier)
{
    static const int codes[] = {EXIT_ON_SIGTERM, EXIT_ON_SIGKILL};
    for (size_t i = 0; i < COUNT(codes); i++) {
        const char *action = action_on_eviction(job, codes[i]);
        if (streq(action, "Count") ? uses_up_backoff_limit(job, pod, earlier)
                                   : !streq(action, "Ignore"))
            return true;
    }
    return false;
}

bool owner_awaits_end(const struct pod *pod, const json_t *job)
{
    const json_t *spec = json_at(job, "spec");
    return pod->workload == WORKLOAD_STATEFUL_SET ||
           field_equals(spec, "podReplacementPolicy", "Failed") ||
           json_is_object(json_at(spec, "podFailurePolicy"));
}
