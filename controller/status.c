#include "controller/status.h"

#include "config/ledger_format.h"
#include "controller/report_drain.h"

#define EVERY (2 * SECOND)
#define WITH_THE_HISTORY (350 * MILLISECOND)

// The rest are only counted, so that the ledger stays small.
enum { MOST_LISTED = 20 };

// The more urgent ones come first.
struct short_list {
    json_t *items;
    size_t count, urgent; // also of those that are not listed
};

struct findings {
    const struct history *history;
    json_t *outages; // the history's entries of the workloads that are down
    struct short_list workloads, pods;
    size_t failing_pods;
};

// Counts one more. Returns the object to fill in for it, or NULL if it is not listed.
static json_t *add_to(struct short_list *list, bool urgent)
{
    size_t place = urgent ? list->urgent++ : list->count;
    list->count++;
    if (place >= MOST_LISTED)
        return NULL;
    json_array_insert_new(list->items, place, json_object());
    json_array_remove(list->items, MOST_LISTED);
    return json_array_get(list->items, place);
}

// Those that are down come first. `outage` is the history's entry, or NULL.
static void add_workload(struct findings *found, const char *namespace, const char *workload,
                         bool down, const json_t *outage, const char *cause)
{
    json_t *item = add_to(&found->workloads, down);
    if (item)
        json_object_update_new(
            item, json_pack("{so so ss sO? so}", "namespace", ledger_text(namespace), "workload",
                            ledger_text(workload), "state", down ? "down" : "stuck", "since",
                            json_at(outage, "began"), "cause",
                            ledger_text(cause ? cause : json_text_at(outage, "cause"))));
}

static void on_workload(void *context, const struct workload_sight *sight)
{
    struct findings *found = context;
    AUTO_FREE char *owner = xasprintf("%s/%s", workload_names[sight->workload], sight->name);
    json_t *outage =
        sight->down ? history_find_outage(found->history, sight->namespace, owner) : NULL;
    json_array_append(found->outages, outage);
    AUTO_FREE char *stuck =
        sight->stuck_on ? explain_stuck(sight->stuck_on, sight->pins_volume) : NULL;
    add_workload(found, sight->namespace, owner, sight->down, outage,
                 !stuck && sight->unrecovered ? explain_unrecovered(sight->reason) : stuck);
}

// The caller frees.
static char *explain_wait(const struct pod_sight *sight)
{
    if (sight->awaited)
        return xasprintf("%s waits for %s", sight->for_caller ? "another tool's Eviction" : "it",
                         sight->awaited);
    switch (sight->state) {
    case STATE_BLOCKED:
        return xasprintf("its Eviction is refused%s%s", sight->refusal ? ": " : "",
                         sight->refusal ? sight->refusal : "");
    case STATE_HELD:
        return xasprintf("its annotation evictd/hold-until says %s",
                         sight->pod->hold_until ? sight->pod->hold_until : "so");
    case STATE_LIMITED:
        return xstrdup("it waits its turn under the policy's limits");
    case STATE_PAUSED:
        return xstrdup("it is due, but the policy pauses removals");
    default:
        return xstrdup(sight->failing ? "its Eviction fails, and is being retried"
                                      : "it waits for its workload");
    }
}

static void on_pod(void *context, const struct pod_sight *sight)
{
    struct findings *found = context;
    json_t *item = add_to(&found->pods, sight->failing || sight->state == STATE_BLOCKED);
    found->failing_pods += sight->failing;
    if (!item)
        return;
    const struct pod *pod = sight->pod;
    AUTO_FREE char *cause = explain_wait(sight);
    json_object_update_new(
        item, json_pack("{so so so ss so}", "namespace", ledger_text(pod->namespace), "name",
                        ledger_text(pod->name), "node", ledger_text(pod->node), "state",
                        pod_state_names[sight->state], "cause", ledger_text(cause)));
}

static json_t *status_of(struct status *status, mono_t now)
{
    struct history *history = status->ledger->history;
    AUTO_JSON outages = json_array();
    struct findings found = {history, outages, {json_array()}, {json_array()}};
    engine_census(status->ledger->engine, now, (struct census_visitor){on_workload, on_pod, &found},
                  &(struct census){0});
    AUTO_JSON others = history_other_outages(history, outages);
    size_t i;
    const json_t *outage;
    json_array_foreach(others, i, outage)
        add_workload(&found, json_text_at(outage, "namespace"), json_text_at(outage, "workload"),
                     true, outage, NULL);
    // By then the engine has found those that it can.
    if (now >= status->ledger->opened_at + EVERY)
        outage_reads_offer(&status->outage_reads, others, now);
    history_forget_old_entries(history, now);
    const struct pod_feed *pods = &status->feeds->pods;
    bool cannot_list = pods->nodes && pods->failures >= 2;
    const struct reloader *policy = status->ledger->policy;
    return json_pack("{ss so* ss so* sb sI so sI so sI}", "version", EVICTD_VERSION, "leader",
                     ledger_text(status->leader), "webhook", status->webhook, "policyError",
                     policy->failed ? ledger_text(policy->rejection.text) : NULL, "watching",
                     feeds_are_working(status->feeds, now) && !cannot_list, "failingPods",
                     (json_int_t)found.failing_pods, "workloads", found.workloads.items,
                     "workloadCount", (json_int_t)found.workloads.count, "pods", found.pods.items,
                     "podCount", (json_int_t)found.pods.count);
}

mono_t status_step(struct status *status, mono_t now)
{
    struct history *history = status->ledger->history;
    if (!status->acting) {
        outage_reads_stop(&status->outage_reads);
        return NEVER;
    }
    // The ledger is about to be written for the history, and the two should agree.
    if (history->revision != status->history_revision)
        status->next_at = MIN(status->next_at, now + WITH_THE_HISTORY);
    bool due = now >= status->next_at || !status->ledger->status;
    mono_t wake = NEVER;
    if (due || history->nodes_seen_at_revision != engine_ledger_revision(status->ledger->engine))
        wake = history_follow_nodes(history, status->ledger->engine, now);
    if (due) {
        ledger_set_status(status->ledger, status_of(status, now));
        status->next_at = now + EVERY;
        status->history_revision = history->revision;
    }
    return MIN(wake, status->next_at);
}

void status_free(struct status *status)
{
    outage_reads_stop(&status->outage_reads);
}
