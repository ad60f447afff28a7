#include "drain/workload.h"

#include "base/intern.h"
#include "base/text.h"
#include "k8s/fields.h"
#include "k8s/workloads.h"
#include "workload/timing.h"

struct drained_workload *workload_find(struct drained_workload *all, struct workload_key key)
{
    struct drained_workload *found;
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the key has no padding.
    HASH_FIND(hh, all, &key, sizeof key, found);
    return found;
}

static void release_key(struct workload_key key)
{
    intern_release(key.namespace);
    intern_release(key.owner_kind);
    intern_release(key.name);
}

struct drained_workload *workload_add(struct drained_workload **all, struct workload_key key,
                                      enum workload_source source)
{
    key = (struct workload_key){intern(key.namespace), intern(key.owner_kind), intern(key.name),
                                key.workload};
    struct drained_workload *workload = workload_find(*all, key);
    if (workload) {
        release_key(key);
        workload->source = MIN(workload->source, source);
        return workload;
    }
    workload = xcalloc(1, sizeof *workload);
    *workload = (struct drained_workload){key, source, .accepted_floor = INT64_MAX,
                                          .lost_at = mono_now(), .down_since = NEVER};
    HASH_ADD(hh, *all, key, sizeof key, workload);
    return workload;
}

void workload_remove(struct drained_workload **all, struct drained_workload *workload)
{
    HASH_DEL(*all, workload);
    release_key(workload->key);
    free(workload->tally.members);
    json_decref(workload->unready_pods);
    free(workload->failure);
    free(workload->job_failure);
    free(workload->said);
    free(workload);
}

void workload_note_unready(struct drained_workload *workload, const char *pod, const char *node)
{
    if (!workload->unready_pods)
        workload->unready_pods = json_object();
    json_object_set_new(workload->unready_pods, pod, json_string(node));
    workload->unready_before =
        MAX(workload->unready_before, json_object_size(workload->unready_pods));
}

static json_t *count_or_nothing(size_t count)
{
    return count ? json_integer((json_int_t)count) : NULL;
}

static size_t count_in(const json_t *entry, const char *key)
{
    return (size_t)field_count(entry, key, 0, &(bool){true});
}

// Only a StatefulSet uses a name again. Those of other nodes would let the record grow without end.
static json_t *unready_names_on(const struct drained_workload *workload, const char *node)
{
    AUTO_JSON names = json_array();
    const char *name;
    json_t *its_node;
    json_object_foreach(workload->unready_pods, name, its_node) {
        if (workload->key.workload == WORKLOAD_STATEFUL_SET &&
            streq(json_string_value(its_node), node))
            json_array_append_new(names, json_string(name));
    }
    return json_array_size(names) ? json_incref(names) : NULL;
}

json_t *workload_encode(const struct drained_workload *workload, const char *node)
{
    const struct workload_key *key = &workload->key;
    return json_pack("{ss ss ss ss sI so* so* so* so*}", "namespace", key->namespace, "workload",
                     workload_names[key->workload], "ownerKind", key->owner_kind, "name", key->name,
                     "ready", (json_int_t)workload->ready_before, "floor",
                     workload->accepted_floor == INT64_MAX ? NULL
                                                           : json_integer(workload->accepted_floor),
                     "pending", count_or_nothing(workload->accepted_pending), "unready",
                     count_or_nothing(workload->unready_before), "unreadyPods",
                     unready_names_on(workload, node));
}

void workload_accept(struct drained_workload *all, const json_t *entry)
{
    for (struct drained_workload *each = all; each; each = each->hh.next) {
        if (!field_equals(entry, "namespace", each->key.namespace) ||
            !field_equals(entry, "workload", workload_names[each->key.workload]) ||
            !field_equals(entry, "ownerKind", each->key.owner_kind) ||
            !field_equals(entry, "name", each->key.name))
            continue;
        if (json_at(entry, "floor"))
            each->accepted_floor = json_integer_value(json_at(entry, "floor"));
        each->accepted_pending = MAX(each->accepted_pending, count_in(entry, "pending"));
        each->unready_before = MAX(each->unready_before, count_in(entry, "unready"));
    }
}

void workload_add_recorded(struct drained_workload **all, const json_t *entry, const char *node)
{
    int kind = text_index(json_text_at(entry, "workload"), workload_names);
    if (kind < 0)
        return;
    struct workload_key key = {json_text_at(entry, "namespace"), json_text_at(entry, "ownerKind"),
                               json_text_at(entry, "name"), (size_t)kind};
    struct drained_workload *workload = workload_add(all, key, SOURCE_RECORD);
    workload->ready_before = MAX(workload->ready_before, count_in(entry, "ready"));
    workload->accepted_pending = MAX(workload->accepted_pending, count_in(entry, "pending"));
    workload->unready_before = MAX(workload->unready_before, count_in(entry, "unready"));
    size_t i;
    const json_t *name, *names = json_at(entry, "unreadyPods");
    json_array_foreach(names, i, name) {
        if (json_is_string(name))
            workload_note_unready(workload, json_string_value(name), node);
    }
}

bool workload_is_replaced(const struct drained_workload *workload)
{
    return workload->key.workload != WORKLOAD_DAEMON_SET && workload->key.workload != WORKLOAD_NONE;
}

void workload_begin_round(struct drained_workload *workload)
{
    free(workload->tally.members);
    workload->tally = (struct pod_tally){0};
}

void workload_count(struct drained_workload *workload, const struct pod *pod, bool leaves,
                    struct moment now)
{
    struct pod_tally *tally = &workload->tally;
    tally->serving += pod_serves(pod);
    if (!leaves && !pod->terminating && pod->phase != PHASE_FINISHED)
        *APPEND(tally->members, tally->member_count) = member_of(pod, now);
}

// A Job serves nobody. Whoever deleted a workload, or scaled it to 0, meant it to stop.
void workload_time_downtime(struct drained_workload *workload, mono_t now)
{
    bool serves = workload->wanted && workload->key.workload != WORKLOAD_JOB;
    workload->downtime = serves ? workload_downtime(workload, now) : 0;
    workload->down_since = serves && !workload->tally.serving ? now : NEVER;
}

// An unready pod whose namesake has become available excuses no other pod's replacement.
static int64_t count_still_unready(const struct drained_workload *workload,
                                   const struct owner *owner, mono_t now)
{
    int64_t count = (int64_t)workload->unready_before;
    for (size_t i = 0; i < workload->tally.member_count; i++) {
        const struct member *member = &workload->tally.members[i];
        count -= json_object_get(workload->unready_pods, member->name) &&
                 member_available_at(member, owner) <= now;
    }
    return count;
}

// A Job that has ended may be deleted at once, so what it last said is kept.
static void note_end(struct drained_workload *workload, const json_t *owner)
{
    const json_t *failed = true_condition(owner, "Failed");
    failed = failed ? failed : true_condition(owner, "FailureTarget");
    if (failed)
        replace_string(&workload->job_failure, xstrdup(json_text_at(failed, "message")));
    if (workload->wanted)
        workload->why_unwanted = NULL;
    else if (!owner || json_at(owner, "metadata.deletionTimestamp"))
        workload->why_unwanted =
            workload->why_unwanted ? workload->why_unwanted : "it has been deleted";
    else if (workload->key.workload != WORKLOAD_JOB ||
             !json_integer_value(json_at(owner, "spec.parallelism")))
        workload->why_unwanted = "it is scaled to 0";
    else
        workload->why_unwanted = json_is_true(json_at(owner, "spec.suspend"))
                                     ? "the Job is suspended"
                                     : "the Job has finished";
}

// Returns whether it has all the pods that it can be expected to get.
static bool step_staying_pods(struct drained_workload *workload, const json_t *object,
                              mono_t new_since, mono_t now)
{
    struct pod_tally *tally = &workload->tally;
    enum workload kind = (enum workload)workload->key.workload;
    struct owner *read = object ? decode_owner(object, kind) : NULL;
    bool unknown = !read && (object || kind == WORKLOAD_OTHER);
    if (tally->unreplaced)
        workload->most_pods = MAX(workload->most_pods, tally->member_count + tally->unreplaced);
    size_t had = MAX(workload->ready_before, workload->most_pods);
    workload->wanted = read ? (size_t)read->replicas : unknown ? MAX(had, 1) : 0;
    note_end(workload, object);
    replace_string(&workload->failure, read && *read->failure ? xstrdup(read->failure) : NULL);
    bool guessed = workload->source == SOURCE_GUESS;
    bool given_up = unknown && !tally->unreplaced &&
                    (guessed || now >= workload->lost_at + SUCCESSOR_CREATED_WITHIN);
    struct owner owner = {kind,
                          .replicas = (int64_t)(given_up ? tally->member_count : workload->wanted),
                          .min_ready = read ? read->min_ready : 0};
    owner_free(read);
    AUTO_FREE struct member **members = xcalloc(tally->member_count, sizeof *members);
    for (size_t i = 0; i < tally->member_count; i++)
        members[i] = &tally->members[i];
    tally->status =
        workload_step(&(struct workload_view){kind, &owner, members, tally->member_count,
                                              .complete = true, .new_since = new_since},
                      now);
    // An old pod that was Ready when the drain began is waited for.
    int64_t least =
        guessed || given_up ? 0 : (int64_t)MAX(workload->ready_before, !workload->unready_before);
    const struct new_pods *new_pods = &tally->status.new_pods;
    int64_t pending = (int64_t)workload->accepted_pending;
    int64_t unready = count_still_unready(workload, &owner, now);
    least = MIN(least, owner.replicas);
    bool whole = tally->status.recovered && tally->status.staying >= least;
    // A pod on a dead node may be left behind only once another has been made for it.
    workload->excused = !whole && !(tally->stranded && new_pods->missing) &&
                        new_pods_pending(new_pods) <= pending + unready &&
                        tally->status.staying >= least - pending && (pending || unready);
    return whole || workload->excused;
}

void workload_conclude(struct drained_workload *workload, const json_t *owner, wall_t drain_began,
                       struct moment now)
{
    const struct pod_tally *tally = &workload->tally;
    if (!workload->counted) {
        if (!workload->ready_before) // else the record has told
            workload->ready_before = tally->serving;
        workload->down_at_first = !tally->serving;
        workload->counted = true;
    }
    // Creation times come from another clock.
    mono_t new_since = drain_began.ms ? mono_from_wall(drain_began, now) - SECOND + 1 : LONG_AGO;
    bool recovered = step_staying_pods(workload, owner, new_since, now.mono);
    workload->stage = tally->waiting       ? WORKLOAD_WAITING
                      : tally->terminating ? WORKLOAD_STOPPING
                      : recovered          ? WORKLOAD_DONE
                                           : WORKLOAD_STARTING;
}

size_t workload_ready(const struct drained_workload *workload)
{
    return (size_t)workload->tally.status.staying;
}

void workload_note_change(struct drained_workload *workload, const struct pod *before,
                          const struct pod *after, mono_t now)
{
    if (!workload->counted)
        return;
    size_t *serving = &workload->tally.serving;
    *serving += pod_serves(after);
    *serving -= *serving && pod_serves(before);
    workload_time_downtime(workload, now);
}

span_t workload_downtime(const struct drained_workload *workload, mono_t now)
{
    return workload->downtime + (workload->down_since == NEVER ? 0 : now - workload->down_since);
}
