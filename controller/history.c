#include "controller/history.h"

#include "base/clock.h"
#include "base/text.h"
#include "config/ledger_format.h"

#define KEPT_FOR (HOUR * 24 * 7)
#define NODES_AT_MOST_EVERY (200 * MILLISECOND)

// A tool that drains asks for its next pod within this time.
#define NEXT_EVICTION_WITHIN (10 * SECOND)

// Each kind has its own room, in bytes, so that the outages of one zone push out no drain.
enum { ROOM_FOR_A_KIND = 24 << 10 };
static const char *const kinds[] = {"drain", "failure", "outage", "forced", NULL};

static json_t *time_json(mono_t at)
{
    return json_string(wall_format(wall_from_mono(at, moment_now()), 3).text);
}

static json_t *taint_json(const struct taint *taint)
{
    AUTO_FREE char *text = taint_format(taint);
    return ledger_text(text);
}

static bool is_kind(const json_t *entry, const char *kind)
{
    return streq(json_text_at(entry, "kind"), kind);
}

static bool has_ended(const json_t *entry)
{
    return json_at(entry, "ended") || json_at(entry, "lastSeen") || is_kind(entry, "forced");
}

// The caller frees.
static char *make_key(const char *kind, const char *node, const char *namespace,
                      const char *workload)
{
    return xasprintf("%s %s %s %s", kind, node, namespace, workload);
}

static char *key_of(const json_t *entry)
{
    return make_key(json_text_at(entry, "kind"), json_text_at(entry, "node"),
                    json_text_at(entry, "namespace"), json_text_at(entry, "workload"));
}

// Takes `entry`. If one of the same subject has not ended, gives that one instead.
static json_t *add(struct history *history, json_t *entry)
{
    AUTO_JSON taken = entry;
    AUTO_FREE char *key = key_of(entry);
    json_t *open = has_ended(entry) ? NULL : json_object_get(history->open, key);
    if (open)
        return open;
    if (!history->entries) {
        history->entries = json_array();
        history->open = json_object();
        history->dropped_until = json_object();
    }
    json_array_append(history->entries, taken);
    if (!has_ended(entry))
        json_object_set(history->open, key, entry);
    history->revision++;
    return entry;
}

// Takes `value`. `entry` may be NULL.
static void set(struct history *history, json_t *entry, const char *member, json_t *value)
{
    AUTO_JSON taken = value;
    if (!entry || json_equal(json_at(entry, member), taken))
        return;
    json_object_set(entry, member, taken);
    history->revision++;
    AUTO_FREE char *key = key_of(entry);
    if (has_ended(entry))
        json_object_del(history->open, key);
}

// ---- Nodes

static json_t *open_on_node(const struct history *history, const char *kind, const char *node)
{
    AUTO_JSON name = ledger_text(node);
    AUTO_FREE char *key = make_key(kind, json_string_value(name), "", "");
    return json_object_get(history->open, key);
}

static bool is_of_taint(const json_t *drain, const struct taint *taint)
{
    AUTO_JSON text = taint_json(taint);
    return json_equal(json_at(drain, "taint"), text);
}

void history_note_drain(struct history *history, const char *node, const struct taint *taint,
                        const char *by, mono_t began_at)
{
    if (!open_on_node(history, "drain", node))
        add(history,
            json_pack("{ss so so so so*}", "kind", "drain", "began", time_json(began_at), "node",
                      ledger_text(node), "taint", taint_json(taint), "by", ledger_text(by)));
}

// A taint that keeps a node for certain pods stays for good, so its drain ends with the last pod.
void history_note_empty_node(struct history *history, const char *node)
{
    static const struct taint own = {DRAIN_TAINT_KEY, "", EFFECT_NO_SCHEDULE};
    json_t *drain = open_on_node(history, "drain", node);
    if (!drain || json_at(drain, "emptied") || is_of_taint(drain, &eviction_taint))
        return;
    set(history, drain, "emptied", time_json(mono_now()));
    if (!is_of_taint(drain, &own))
        set(history, drain, "ended", time_json(mono_now()));
}

struct node_visit {
    struct history *history;
    json_t *unseen; // the open entries that no node has shown to last
};

static void cross_off(json_t *by_key, const json_t *entry)
{
    AUTO_FREE char *key = key_of(entry);
    json_object_del(by_key, key);
}

static void on_node(void *context, const struct node_sight *sight)
{
    struct node_visit *visit = context;
    struct history *history = visit->history;
    const struct node *node = sight->node;
    if (sight->failure) {
        json_t *entry = open_on_node(history, "failure", node->name);
        if (!entry)
            entry = add(history,
                        json_pack("{ss so so}", "kind", "failure", "began",
                                  time_json(sight->failed_at), "node", ledger_text(node->name)));
        // A suspicion can outlast the failure, and out-of-service is an operator's answer to it.
        if (!json_at(entry, "taint") || (!taint_same(sight->failure, &suspect_taint) &&
                                         taint_kind(sight->failure) != TAINT_OUT_OF_SERVICE))
            set(history, entry, "taint", ledger_text(sight->failure->key));
        cross_off(visit->unseen, entry);
    }
    json_t *drain = open_on_node(history, "drain", node->name);
    AUTO_JSON by = ledger_text(node->tainted_by);
    // `evictd drain` takes over from a taint, from another tool, or from another user.
    if (drain && sight->drain && taint_is_own_drain(sight->drain) &&
        (!is_of_taint(drain, sight->drain) ||
         (node->drain && by && !json_equal(by, json_at(drain, "by")))))
        set(history, drain, "ended", time_json(mono_now()));
    if (sight->drain && (sight->has_pods_to_leave || taint_is_own_drain(sight->drain)))
        history_note_drain(history, node->name, sight->drain, node->tainted_by, sight->drained_at);
    drain = open_on_node(history, "drain", node->name);
    bool by_other_tool = is_of_taint(drain, &eviction_taint);
    if (by_other_tool && mono_now() > time_add(sight->held_until, NEXT_EVICTION_WITHIN))
        set(history, drain, "ended", time_json(sight->held_until));
    else if (drain && (sight->drain || by_other_tool))
        cross_off(visit->unseen, drain);
    if (drain && sight->is_empty)
        history_note_empty_node(history, node->name);
}

mono_t history_follow_nodes(struct history *history, const struct engine *engine, mono_t now)
{
    if (now < history->nodes_seen_at + NODES_AT_MOST_EVERY)
        return history->nodes_seen_at + NODES_AT_MOST_EVERY;
    history->nodes_seen_at = now;
    history->nodes_seen_at_revision = engine_ledger_revision(engine);
    AUTO_JSON unseen = json_copy(history->open);
    engine_sight_nodes(engine, on_node, &(struct node_visit){history, unseen});
    const char *key;
    json_t *entry;
    json_object_foreach(unseen, key, entry) {
        if (json_at(entry, "node") && !has_ended(entry))
            set(history, entry, "ended", time_json(now));
    }
    return NEVER;
}

// ---- Workloads

void history_note_outage(struct history *history, const struct downtime_notice *notice,
                         const char *owner, const char *cause)
{
    mono_t now = mono_now();
    json_t *entry =
        add(history, json_pack("{ss so so so so*}", "kind", "outage", "namespace",
                               ledger_text(notice->namespace), "workload", ledger_text(owner),
                               "began", time_json(notice->began_at), "cause", ledger_text(cause)));
    if (notice->ended)
        set(history, entry, "ended", time_json(MIN(notice->began_at + notice->lasted, now)));
}

json_t *history_find_outage(const struct history *history, const char *namespace, const char *owner)
{
    AUTO_JSON scope = ledger_text(namespace);
    AUTO_JSON workload = ledger_text(owner);
    AUTO_FREE char *key =
        make_key("outage", "", json_string_value(scope), json_string_value(workload));
    return json_object_get(history->open, key);
}

void history_note_forced_delete(struct history *history, const struct pod *pod, const char *refusal)
{
    AUTO_FREE char *owner = pod_format_owner(pod);
    add(history, json_pack("{ss so so so so* so so*}", "kind", "forced", "began",
                           time_json(mono_now()), "namespace", ledger_text(pod->namespace), "pod",
                           ledger_text(pod->name), "workload", ledger_text(owner), "node",
                           ledger_text(pod->node), "cause", ledger_text(refusal)));
}

json_t *history_other_outages(struct history *history, const json_t *known)
{
    AUTO_JSON unknown = json_copy(history->open);
    size_t i;
    const char *key;
    json_t *entry, *others = json_array();
    json_array_foreach(known, i, entry)
        cross_off(unknown, entry);
    json_object_foreach(unknown, key, entry) {
        if (is_kind(entry, "outage"))
            json_array_append(others, entry);
    }
    return others;
}

void history_end_outage(struct history *history, json_t *entry, enum outage_end end)
{
    AUTO_FREE char *key = key_of(entry);
    if (json_object_get(history->open, key) != entry)
        return;
    if (end == ENDED_EARLIER)
        set(history, entry, "atMost", json_true());
    set(history, entry, end == ENDED_UNSEEN ? "lastSeen" : "ended", time_json(mono_now()));
}

// ---- Storing

void history_forget_old_entries(struct history *history, mono_t now)
{
    AUTO_JSON oldest = time_json(now - KEPT_FOR);
    for (size_t i = json_array_size(history->entries); i--;) {
        const json_t *entry = json_array_get(history->entries, i);
        const char *last = json_text_at(entry, json_at(entry, "ended") ? "ended" : "began");
        if (has_ended(entry) && strcmp(last, json_string_value(oldest)) < 0) {
            json_array_remove(history->entries, i);
            history->revision++;
        }
    }
}

// What does not fit is forgotten, unless it has yet to end: its subject would begin it again.
json_t *history_encode(struct history *history)
{
    size_t used[COUNT(kinds)] = {0};
    json_t *stored = json_array();
    for (size_t i = json_array_size(history->entries); i--;) {
        json_t *entry = json_array_get(history->entries, i);
        const char *kind = json_text_at(entry, "kind"), *began = json_text_at(entry, "began");
        size_t *bytes = &used[text_index(kind, kinds)];
        if (*bytes <= ROOM_FOR_A_KIND)
            *bytes += json_dumpb(entry, NULL, 0, JSON_COMPACT | JSON_ENSURE_ASCII);
        if (*bytes <= ROOM_FOR_A_KIND) {
            json_array_insert(stored, 0, entry);
            continue;
        }
        if (strcmp(began, json_text_at(history->dropped_until, kind)) > 0)
            json_object_set(history->dropped_until, kind, json_at(entry, "began"));
        if (has_ended(entry))
            json_array_remove(history->entries, i);
    }
    return json_pack("{so so*}", "entries", stored, "droppedUntil",
                     json_deep_copy(history->dropped_until));
}

// What this replica has noted meanwhile comes after what was stored.
void history_restore(struct history *history, const json_t *stored)
{
    AUTO_JSON noted = json_incref(history->entries);
    history_clear(history);
    size_t i;
    json_t *entry;
    json_array_foreach(json_at(stored, "entries"), i, entry) {
        if (text_index(json_text_at(entry, "kind"), kinds) >= 0 &&
            wall_parse(json_text_at(entry, "began"), &(wall_t){0}))
            add(history, json_deep_copy(entry));
    }
    json_array_foreach(noted, i, entry)
        add(history, json_incref(entry));
    json_object_update(history->dropped_until, json_at(stored, "droppedUntil"));
}

void history_clear(struct history *history)
{
    json_decref(history->entries);
    json_decref(history->open);
    json_decref(history->dropped_until);
    *history = (struct history){.revision = history->revision + 1, .nodes_seen_at = LONG_AGO};
}
