#include "eviction/engine/writes.h"

#include "eviction/timing.h"

#include <utlist.h>

bool is_removal_step(enum action_kind kind)
{
    return only_prepares_removal(kind) || kind == ACTION_EVICT || kind == ACTION_SET_DISRUPTION ||
           kind == ACTION_DELETE;
}

static bool removes(enum action_kind kind)
{
    return kind == ACTION_EVICT || kind == ACTION_DELETE || kind == ACTION_EVICT_REDUNDANT;
}

static bool sets_unready(enum action_kind kind)
{
    return kind == ACTION_SET_UNREADY || kind == ACTION_SET_UNREADY_TO_STAY;
}

static bool changes_owner(enum action_kind kind)
{
    return kind == ACTION_DETACH || kind == ACTION_GIVE_BACK;
}

static struct pending_write *add_record(struct engine *engine, struct cached_pod *cached,
                                        enum action_kind kind, mono_t now)
{
    struct pending_write *write = xcalloc(1, sizeof *write);
    *write = (struct pending_write){cached, kind, .version = cached->pod->version, .sent_at = now,
                                    .expires_at = now + REQUEST_LANDS_WITHIN};
    LL_PREPEND(cached->writes, write);
    DL_APPEND2(engine->writes, write, prev_of_all, next_of_all);
    return write;
}

static void drop_record(struct engine *engine, struct pending_write *write)
{
    DL_DELETE2(engine->writes, write, prev_of_all, next_of_all);
    LL_DELETE(write->cached->writes, write);
    free(write);
}

// The newest record of a kind expires last, so it says all that the older ones did.
static void keep_record(struct engine *engine, struct pending_write *write, bool accepted)
{
    write->state = accepted ? WRITE_ACCEPTED : WRITE_UNKNOWN;
    for (struct pending_write *each = write->next, *next; each; each = next) {
        next = each->next;
        if (each->kind == write->kind && each->state != WRITE_IN_FLIGHT)
            drop_record(engine, each);
    }
}

struct pending_write *write_begin(struct engine *engine, struct cached_pod *cached,
                                  enum action_kind kind, mono_t now)
{
    engine->side_requests += !is_removal_step(kind);
    ++*(is_removal_step(kind) ? &cached->workload->removals_sent
                              : &cached->workload->undoings_sent);
    mark_dirty(engine, cached->workload, now);
    return add_record(engine, cached, kind, now);
}

void write_end(struct engine *engine, struct pending_write *write, enum outcome outcome, mono_t now)
{
    struct followed_workload *followed = write->cached->workload->followed;
    bool may_have_worked = outcome_may_have_worked(outcome), accepted = outcome == OUTCOME_ACCEPTED;
    engine->ledger_revision +=
        write->slow || (removes(write->kind) && may_have_worked && !accepted);
    if (is_removal_step(write->kind))
        pacer_finish(&engine->pacer, &write->paced, outcome, now);
    else
        engine->side_requests--;
    if (followed && write->kind == ACTION_GIVE_BACK)
        followed->given_back_until = now + SURPLUS_DELETED_WITHIN;
    if (removes(write->kind))
        write->expires_at = now + REQUEST_LANDS_WITHIN;
    mark_changed(engine, write->cached, now);
    if ((may_have_worked && (removes(write->kind) || changes_owner(write->kind))) ||
        (accepted && sets_unready(write->kind)))
        keep_record(engine, write, accepted);
    else
        drop_record(engine, write);
}

void write_abort(struct engine *engine, struct pending_write *write, mono_t now)
{
    if (!write)
        return;
    struct cached_node *node = write->cached->node;
    struct due_pod *due = write->cached->due;
    engine->hooks.abort_request(engine->hooks.context, write);
    if (is_removal_step(write->kind)) {
        report_request_sent(&due->report, write->kind, OUTCOME_ABORTED);
        pacer_return_token(&engine->pacer, &due->entry, OUTCOME_ABORTED, now);
    }
    // It may have left a DisruptionTarget condition, on a node that is no longer tainted.
    if (is_removal_step(write->kind) && node) {
        node->list_after = MAX(node->list_after, now + DELETED_AFTER_CONDITION_WITHIN);
        mark_node_dirty(engine, node, now);
    }
    write_end(engine, write, OUTCOME_ABORTED, now);
}

void write_expect_eviction(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    keep_record(engine, add_record(engine, cached, ACTION_EVICT, now), false);
    cached->workload->removals_sent++;
    engine->ledger_revision++;
    mark_changed(engine, cached, now);
}

struct pending_write *write_in_flight(const struct cached_pod *cached, bool removal_step)
{
    struct pending_write *write = cached->writes;
    while (write &&
           (write->state != WRITE_IN_FLIGHT || is_removal_step(write->kind) != removal_step))
        write = write->next;
    return write;
}

// Only a list from after a lost request's time shows that it has had no effect.
static bool is_in_doubt(const struct cached_pod *cached, mono_t expires_at, mono_t now)
{
    const struct followed_workload *followed = cached->workload->followed;
    return expires_at > (followed ? followed->listed_at : now);
}

static bool is_unseen(const struct pending_write *write, mono_t now)
{
    return write->version >= write->cached->pod->version && now < write->expires_at;
}

void writes_confirm(struct engine *engine, struct cached_pod *cached, mono_t now)
{
    bool dates_detachment = cached->due && pod_is_detached(cached->pod);
    for (struct pending_write *write = cached->writes, *next; write; write = next) {
        next = write->next;
        if (write->kind == ACTION_DETACH && dates_detachment) {
            cached->due->clock.detached_at = MIN(cached->due->clock.detached_at, write->sent_at);
            dates_detachment = false;
        }
        bool open = !pod_is_leaving(cached) &&
                    (removes(write->kind) ? is_in_doubt(cached, write->expires_at, now)
                                          : is_unseen(write, now));
        if (write->state != WRITE_IN_FLIGHT && !open)
            drop_record(engine, write);
    }
}

void writes_free(struct engine *engine)
{
    while (engine->writes)
        drop_record(engine, engine->writes);
}

static mono_t time_of(const struct engine *engine, const struct stamp *inherited)
{
    return mono_from_wall(inherited->time, engine->inherited_at);
}

struct write_effects writes_effects(const struct engine *engine, const struct cached_pod *cached,
                                    mono_t now)
{
    struct write_effects effects = {.expires_at = NEVER};
    mono_t doubtful_until = LONG_AGO;
    for (const struct pending_write *write = cached->writes; write; write = write->next) {
        if (changes_owner(write->kind) && is_unseen(write, now)) {
            effects.returning |= write->kind == ACTION_GIVE_BACK;
            if (write->kind == ACTION_DETACH && !effects.detachment)
                effects.detachment = write;
            effects.expires_at = MIN(effects.expires_at, write->expires_at);
        } else if (removes(write->kind) && write->state != WRITE_IN_FLIGHT) {
            doubtful_until = MAX(doubtful_until, write->expires_at);
        } else if (sets_unready(write->kind) && write->state != WRITE_IN_FLIGHT) {
            effects.unready = is_unseen(write, now);
        } else if (removes(write->kind) ||
                   (is_removal_step(write->kind) && write->kind != ACTION_DETACH)) {
            effects.removal = REQUEST_REMOVING;
        }
    }
    const struct stamps *inherited = &engine->inherited_doubts;
    const struct stamp *stamp =
        inherited->count ? stamps_find(inherited, id_of_uid(cached->pod->uid)) : NULL;
    if (stamp)
        doubtful_until = MAX(doubtful_until, time_of(engine, stamp));
    if (!pod_is_leaving(cached) && is_in_doubt(cached, doubtful_until, now)) {
        effects.removal = REQUEST_DOUBTFUL;
        effects.expires_at = MIN(effects.expires_at, doubtful_until);
    }
    if (cached->due && cached->due->removal.state == REMOVAL_ACCEPTED)
        effects.removal = REQUEST_REMOVED;
    return effects;
}

// ---- The ledger

// A bare pod, or one of a failed node, counts for no floor.
static bool removes_pod_that_counts(const struct pending_write *write)
{
    const struct cached_pod *cached = write->cached;
    return removes(write->kind) && !pod_is_leaving(cached) && *cached->pod->owner_uid &&
           !(cached->node && node_has_failed(cached->node->node));
}

void writes_note_slow(struct engine *engine, mono_t now, mono_t *wake)
{
    // Most removals are answered at once, and a write of the ledger for each would be a steady
    // load.
    for (struct pacer_request *each = engine->pacer.requests; each; each = each->next) {
        struct pending_write *write = CONTAINER(each, struct pending_write, paced);
        if (write->slow || !removes_pod_that_counts(write))
            continue;
        write->slow = now >= write->sent_at + SLOW_ANSWER;
        engine->ledger_revision += write->slow;
        if (!write->slow)
            *wake = MIN(*wake, write->sent_at + SLOW_ANSWER);
    }
}

static void save(struct stamps *saved, uint64_t id, mono_t until, struct moment now)
{
    if (until > now.mono)
        stamps_put(saved, id, wall_from_mono(until, now));
}

void writes_save(const struct engine *engine, struct stamps *saved, struct moment now)
{
    for (const struct pending_write *write = engine->writes; write; write = write->next_of_all) {
        if (removes_pod_that_counts(write) && (write->slow || write->state != WRITE_IN_FLIGHT))
            save(saved, id_of_uid(write->cached->pod->uid), write->expires_at, now);
    }
    const struct stamps *inherited = &engine->inherited_doubts;
    for (size_t i = 0; i < inherited->count; i++)
        save(saved, inherited->items[i].id, time_of(engine, &inherited->items[i]), now);
}

void writes_inherit(struct engine *engine, const struct stamps *saved, struct moment now)
{
    // The last leader's clock may have been ahead.
    wall_t latest = wall_from_mono(now.mono + REQUEST_LANDS_WITHIN, now);
    stamps_free(&engine->inherited_doubts);
    for (size_t i = 0; i < saved->count; i++) {
        const struct stamp *each = &saved->items[i];
        if (each->time.ms > now.wall.ms)
            stamps_add(&engine->inherited_doubts, each->id,
                       (wall_t){MIN(each->time.ms, latest.ms)});
    }
}
