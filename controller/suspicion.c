#include "controller/suspicion.h"

#include "base/log.h"
#include "controller/report_drain.h"
#include "k8s/calls.h"
#include "k8s/decode.h"
#include "k8s/node_calls.h"

// A kubelet renews its Lease every 10 s, and up to 4% later.
#define RENEWED_WITHIN (10500 * MILLISECOND)
// That leaves room for a slow API server, and is under the least suspectAfter.
#define OVERDUE_AFTER (13 * SECOND)
#define BLIND_FOR (30 * SECOND)
// While a node is overdue or suspect, all of them are looked at this often.
#define ROUND (250 * MILLISECOND)
#define REQUEST_TIMEOUT (5 * SECOND)

static const struct policy *policy_of(const struct suspicion *suspicion)
{
    return &suspicion->reporter->policy->current->policy;
}

// ---- Which nodes

// More than half of the nodes have renewed their Leases at this time or later.
static mono_t majority_heard_at(const struct suspicion *suspicion)
{
    const struct heartbeat *oldest = suspicion->heartbeats.oldest_first, *each;
    size_t nodes = 0, heard = 0;
    for (each = oldest; each; each = each->next)
        nodes += engine_watched_node(suspicion->engine, each->node) != NULL;
    for (each = oldest ? oldest->prev : NULL; each; each = each == oldest ? NULL : each->prev) {
        heard += each->seen_changing && engine_watched_node(suspicion->engine, each->node);
        if (2 * heard > nodes)
            return each->changed_at;
    }
    return LONG_AGO;
}

// The silent node, unless it has been marked already, by evictd or by Kubernetes.
static const struct node *unmarked_node(const struct suspicion *suspicion,
                                        const struct heartbeat *beat)
{
    const struct node *node = engine_watched_node(suspicion->engine, beat->node);
    return node && !node_is_suspect(node) && !node_is_marked_failed(node) ? node : NULL;
}

// Most other nodes must have been heard after this one should have been. Else the fault may lie
// with the control plane or the network, and they are about to fall silent too.
static bool is_to_be_marked(const struct suspicion *suspicion, const struct heartbeat *beat,
                            mono_t majority_at, mono_t now)
{
    const struct policy *policy = policy_of(suspicion);
    mono_t since = MAX(MAX(beat->changed_at, beat->marked_at), suspicion->doubted_at);
    return suspicion->acting && !policy->paused && !policy->dry_run &&
           now >= time_add(since + flaps_wait(&beat->flaps, since), policy->suspect_after) &&
           majority_at > beat->changed_at + RENEWED_WITHIN &&
           !heartbeats_are_in_doubt(&suspicion->heartbeats, now) &&
           !engine_waits_after_outage(suspicion->engine, now);
}

// A new process has to see the Lease change first, since only its own clock counts.
static bool is_to_be_cleared(const struct suspicion *suspicion, const char *node, mono_t now)
{
    const struct policy *policy = policy_of(suspicion);
    const struct heartbeat *beat = heartbeat_of(&suspicion->heartbeats, node);
    if (!policy->suspect_after || policy->dry_run)
        return true;
    // Without the Leases, nothing would ever take the taint off.
    const struct heartbeats *heartbeats = &suspicion->heartbeats;
    if (!beat)
        return heartbeats->listed || heartbeats->leases.failures >= 5;
    if (now - watch_last_alive_at(&heartbeats->leases.watch) > BLIND_FOR)
        return true;
    return beat->seen_changing && now < beat->changed_at + RENEWED_WITHIN;
}

bool suspicion_node_is_overdue(const struct suspicion *suspicion, const char *node, mono_t now)
{
    const struct heartbeat *beat = heartbeat_of(&suspicion->heartbeats, node);
    return beat && now > beat->changed_at + OVERDUE_AFTER &&
           now > suspicion->doubted_at + ROUND * 2;
}

// ---- Requests

static void release(struct node_request *slot)
{
    client_cancel(&slot->request);
    replace_string(&slot->node, NULL);
}

// NULL if none is free, or the node has one already.
static struct node_request *take_slot(struct suspicion *suspicion, const char *node, bool marks)
{
    struct node_request *found = NULL;
    for (size_t i = 0; i < SUSPICION_REQUESTS; i++) {
        if (streq(suspicion->requests[i].node, node))
            return NULL;
        found = suspicion->requests[i].node ? found : &suspicion->requests[i];
    }
    if (found)
        *found = (struct node_request){suspicion, xstrdup(node), .marks = marks};
    return found;
}

static void note_failure(struct node_request *slot, const struct reply *reply)
{
    struct suspicion *suspicion = slot->suspicion;
    suspicion->retry_at = mono_now() + reply_backoff(reply, ++suspicion->failures);
    if (suspicion->failures == 3)
        LOG(LEVEL_WARN, slot->marks ? "node not marked" : "node still marked", "node", slot->node,
            "error", reply_describe(reply).text, "detail",
            slot->marks ? "retrying; suspectAfter needs get on its Lease, and patch on nodes"
                        : "retrying; `kubectl taint node NODE evictd/suspect-` takes it off");
    release(slot);
}

static void on_patched(void *context, const struct reply *reply)
{
    struct node_request *slot = context;
    struct suspicion *suspicion = slot->suspicion;
    slot->request = NULL;
    if (!reply_ok(reply)) {
        note_failure(slot, reply);
        return;
    }
    mono_t now = mono_now();
    struct heartbeat *beat = heartbeat_of(&suspicion->heartbeats, slot->node);
    const struct node *node = engine_watched_node(suspicion->engine, slot->node);
    suspicion->failures = 0;
    suspicion->next_round_at = MIN(suspicion->next_round_at, now + ROUND / 10);
    slot->shown_by = now + SECOND;
    if (node)
        report_suspect(suspicion->reporter, node, slot->marks);
    if (beat && slot->marks) {
        beat->marked_at = now;
    } else if (beat) {
        beat->flaps.replaced = true;
        flaps_note_end(&beat->flaps, now, now);
    }
}

static struct call patch_call(struct node_request *slot)
{
    return (struct call){.timeout = REQUEST_TIMEOUT,
                         .not_after = MIN(slot->suspicion->held_until, mono_now() + SECOND),
                         .on_reply = on_patched,
                         .context = slot};
}

static void on_lease_read(void *context, const struct reply *reply)
{
    struct node_request *slot = context;
    struct suspicion *suspicion = slot->suspicion;
    AUTO_JSON lease = reply_object(reply);
    uint64_t version = decode_version(lease);
    mono_t now = mono_now();
    slot->request = NULL;
    if (!version) {
        note_failure(slot, reply);
        return;
    }
    const struct heartbeat *beat = heartbeat_of(&suspicion->heartbeats, slot->node);
    if (beat)
        heartbeats_note(&suspicion->heartbeats, slot->node, version, false, now);
    const struct node *node = beat ? unmarked_node(suspicion, beat) : NULL;
    if (node && is_to_be_marked(suspicion, beat, majority_heard_at(suspicion), now))
        slot->request = call_add_suspect_taint(suspicion->client, patch_call(slot), node);
    else
        release(slot);
}

// ---- A round

static void clear_if_due(void *context, const struct node *node)
{
    struct suspicion *suspicion = context;
    struct node_request *slot = is_to_be_cleared(suspicion, node->name, mono_now())
                                    ? take_slot(suspicion, node->name, false)
                                    : NULL;
    if (slot)
        slot->request = call_remove_suspect_taint(suspicion->client, patch_call(slot), node);
}

static void free_answered_slots(struct suspicion *suspicion, mono_t now)
{
    for (struct node_request *slot = suspicion->requests;
         slot < suspicion->requests + SUSPICION_REQUESTS; slot++) {
        const struct node *node =
            slot->node ? engine_watched_node(suspicion->engine, slot->node) : NULL;
        bool shown = !node || node_is_suspect(node) == slot->marks || now >= slot->shown_by;
        if (!suspicion->acting || (!slot->request && shown))
            release(slot);
    }
}

// When kubelets can report again after a fault that silenced most, each needs its time to do so.
static void mark_silent_nodes(struct suspicion *suspicion, mono_t now)
{
    mono_t majority_at = majority_heard_at(suspicion);
    if (majority_at < now - OVERDUE_AFTER || heartbeats_are_in_doubt(&suspicion->heartbeats, now))
        suspicion->doubted_at = now;
    for (const struct heartbeat *beat = suspicion->heartbeats.oldest_first;
         beat && beat->changed_at < now - RENEWED_WITHIN && now >= suspicion->retry_at;
         beat = beat->next) {
        struct node_request *slot =
            unmarked_node(suspicion, beat) && is_to_be_marked(suspicion, beat, majority_at, now)
                ? take_slot(suspicion, beat->node, true)
                : NULL;
        struct call call = {.timeout = REQUEST_TIMEOUT, .on_reply = on_lease_read, .context = slot};
        if (slot)
            slot->request =
                call_send(suspicion->client, call, "GET", node_lease_path(beat->node), NULL);
    }
}

mono_t suspicion_step(struct suspicion *suspicion, mono_t now)
{
    span_t after = policy_of(suspicion)->suspect_after;
    mono_t wake = heartbeats_step(&suspicion->heartbeats, suspicion->client, after, now);
    const struct heartbeat *oldest = suspicion->heartbeats.oldest_first;
    mono_t silent_at = oldest ? time_add(oldest->changed_at, OVERDUE_AFTER) : NEVER;
    bool clears = suspicion->acting && engine_suspect_nodes(suspicion->engine);
    free_answered_slots(suspicion, now);
    if (now < silent_at && !clears)
        return MIN(wake, silent_at);
    if (now >= suspicion->next_round_at) {
        suspicion->next_round_at = now + ROUND;
        if (clears && now >= suspicion->retry_at)
            engine_visit_suspect_nodes(suspicion->engine, clear_if_due, suspicion);
        if (now >= silent_at)
            mark_silent_nodes(suspicion, now);
    }
    return MIN(wake, suspicion->next_round_at);
}

void suspicion_free(struct suspicion *suspicion)
{
    for (size_t i = 0; i < SUSPICION_REQUESTS; i++)
        release(&suspicion->requests[i]);
    heartbeats_free(&suspicion->heartbeats);
}
