#include "tests/sim/model/model.h"

// After a fault: the longest back-off, and a few requests.
#define RECOVERY (7 * SECOND)
// The Lease's duration, twice the retry period, and the first lists.
#define TAKEOVER_WITHIN (20 * SECOND)
#define LEDGER_RETRIED_FOR (4 * SECOND)
#define LEDGER_WRITTEN_WITHIN SECOND
#define LEDGER_REPAIRED_WITHIN (30 * SECOND)
// A shorter freeze can't be told from a quiet watch, so what happened in it may be counted late.
#define FREEZE_NOTICED (8 * SECOND)

static mono_t leader_missed_since;

bool way_is_clear(void)
{
    return model.clear_since != NEVER;
}

void model_note_fault(span_t lasts)
{
    model.faults_end_at = MAX(model.faults_end_at, sim.now + lasts + RECOVERY);
    model.mishaps_end_at = model.faults_end_at;
    model.clear_since = model.steady_since = NEVER;
}

// Each watch ends within 10 minutes, so the way is never clear for the whole of a long hold.
void model_note_watch_end(void)
{
    model.faults_end_at = MAX(model.faults_end_at, sim.now + RECOVERY);
    model.clear_since = NEVER;
}

void model_note_freeze(const struct replica *replica, span_t length)
{
    struct view *view = view_of(replica);
    view->blind_until = sim.now + length;
    // A leader that keeps its Lease goes on with requests that have timed out.
    if (view == model.leader && (!deployment.elect || length < RENEW_DEADLINE))
        model_note_fault(length);
    else if (view == model.leader || length < FREEZE_NOTICED)
        model_note_fault(MIN(length, FREEZE_NOTICED));
}

static void stand_down(struct view *view)
{
    view->leading = view->consulted = false;
    if (view != model.leader)
        return;
    model.leader = NULL;
    model.clear_since = model.steady_since = NEVER;
}

void model_note_exit(const struct replica *replica)
{
    stand_down(view_of(replica));
    for (struct request *each = network_requests; each; each = each->next)
        each->unrecorded |=
            each->replica == replica && sim.now < each->reply.began + LEDGER_WRITTEN_WITHIN;
}

// A process notices that it has the Lease, or has lost it, only when it runs.
void model_before_step(const struct replica *replica)
{
    struct view *view = view_of(replica);
    bool leading = view->nodes_listed && (!deployment.elect || sim.now < view->held_until);
    if (!leading) {
        stand_down(view);
    } else if (!view->leading) {
        view->leading = true;
        view->took_over_at = sim.now;
        model.leader = view;
        model.clear_since = model.steady_since = NEVER;
        sim.tally->takeovers++;
    }
}

// From here on the leader is bound by all that an earlier one knew at `covered`, and by no more.
static void consult(struct view *view, mono_t covered)
{
    if (!view->leading || view->consulted || view != model.leader)
        return;
    // The ledger holds wall times.
    covered = clock_error() ? 0 : covered;
    trace("    model: the ledger covers %.3f", span_seconds(MAX(covered - SIM_START, 0)));
    view->consulted = true;
    model.ledger_covers = covered;
    deadlines_take_over(covered);
    force_take_over(covered);
    limits_take_over(covered);
    outage_take_over(view, covered);
    lateness_restart();
    model.consulted_at = sim.now;
}

void leader_note_request(struct view *view, struct request *request)
{
    if (is_removal(request->route) && view->leading && !view->consulted &&
        sim.now < view->took_over_at + LEDGER_RETRIED_FOR)
        violated("ledger-read", "pod %d is removed before the ledger has been read", request->uid);
    if (is_removal(request->route) || request->route == WRITE_LEDGER)
        consult(view, 0);
    if (request->route != WRITE_LEDGER)
        return;
    request->ledger_covers = view == model.leader ? sim.now : 0;
    deadlines_note_ledger_write(view);
}

void model_note_ledger_read(struct request *request)
{
    request->ledger_covers = model.ledger_covers;
}

void model_note_ledger_written(const struct request *request)
{
    bool by_leader = model.leader && request->replica == model.leader->replica &&
                     request->reply.began >= model.leader->took_over_at;
    if (faults.ledger == LEDGER_NEWER)
        violated("ledger-newer", "a ledger of a newer version is overwritten");
    model.ledger_covers = by_leader ? request->ledger_covers : 0;
    model.ledger_written_at = sim.now;
    model.ledger_damaged_at = NEVER;
}

void model_note_ledger_damaged(void)
{
    model.ledger_covers = 0;
    model.ledger_damaged_at = MIN(model.ledger_damaged_at, sim.now);
}

void leader_note_end(struct view *view, const struct request *request)
{
    enum answer answer = request->answer;
    if (request->route == WRITE_LEASE && answer == ACCEPTED)
        view->held_until = request->names_holder ? request->reply.began + RENEW_DEADLINE : 0;
    bool in_time = sim.now < view->took_over_at + LEDGER_RETRIED_FOR;
    if (request->route == READ_LEDGER &&
        (answer == ACCEPTED || answer == NOT_FOUND || answer == FORBIDDEN))
        consult(view, in_time && answer == ACCEPTED ? request->ledger_covers : 0);
}

static bool can_act(const struct replica *replica)
{
    return replica->running && !replica->stopping && sim.now >= replica->frozen_until;
}

static void check_takeover(bool led)
{
    bool candidate = false;
    for (int i = 0; i < deployment.count; i++) {
        const struct replica *replica = &deployment.replicas[i];
        candidate |= can_act(replica) &&
                     sim.now > MAX(replica->started_at, replica->frozen_until) + TAKEOVER_WITHIN;
    }
    if (led || sim.now < model.faults_end_at || sim.now < SIM_START + TAKEOVER_WITHIN)
        leader_missed_since = sim.now;
    // A leader that dies before it has read the ledger leaves the Lease held anew.
    leader_missed_since = MAX(leader_missed_since, server_lease_written_at());
    if (candidate && sim.now > leader_missed_since + TAKEOVER_WITHIN)
        violated("takeover", "no replica leads");
}

void leader_tick(void)
{
    bool led = model.leader && model.leader->consulted && can_act(model.leader->replica);
    check_takeover(led);
    bool steady = led && sim.now >= model.mishaps_end_at && !clock_error();
    model.steady_since = steady ? MIN(model.steady_since, sim.now) : NEVER;
    if (!led || sim.now < model.faults_end_at || clock_error()) {
        model.clear_since = NEVER;
        return;
    }
    model.clear_since = MIN(model.clear_since, sim.now);
    if (model.ledger_damaged_at != NEVER) {
        if (sim.now > MAX(model.ledger_damaged_at, model.clear_since) + LEDGER_REPAIRED_WITHIN)
            violated("ledger-repair", "a deleted or damaged ledger is not written again");
    } else if (faults.ledger == LEDGER_WORKS &&
               sim.now - LEDGER_WRITTEN_WITHIN >= model.clear_since) {
        model.ledger_covers = MAX(model.ledger_covers, sim.now - LEDGER_WRITTEN_WITHIN);
    }
}
