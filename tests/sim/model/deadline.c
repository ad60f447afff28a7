#include "tests/sim/model/model.h"

// A watch shows a change within this while the way is clear, even if it is just being opened.
#define SHOWN_WITHIN (3 * USUAL_LATENCY)
// For this long after a silence, evictd can't tell the watch's old events from new ones.
#define CATCHING_UP (6 * SECOND)

bool rule_applies(const struct true_policy *policy, int taint)
{
    return policy->has_rule && (policy->rule_taint == WILDCARD || policy->rule_taint == taint);
}

bool taint_evicts(const struct true_policy *policy, const struct true_node *node, int taint)
{
    return node->exists && node->taints[taint].on && (taint != DRAIN || policy->drains);
}

// A wait that the policy's defaults ask for. They delay nothing on a machine that is off.
static int by_default(int seconds, int taint)
{
    return taint == OUT_OF_SERVICE ? 0 : MAX(seconds, 0);
}

// Seconds, or -1 if the taint lets the pod stay.
static int64_t wait_under(const struct true_policy *policy, const struct true_pod *pod, int taint)
{
    bool ruled = rule_applies(policy, taint);
    if (!pod->exists || pod->terminating || pod->finished || pod->mirror ||
        (ruled && policy->rule_skips))
        return -1;
    if (taint == DRAIN && cluster.own_drain && pod->owner == DAEMON_SET &&
        !(ruled && policy->rule_taint == DRAIN))
        return -1;
    for (int i = 0; i < pod->toleration_count; i++) {
        int tolerated = pod->tolerations[i].taint;
        int64_t seconds = pod->tolerations[i].seconds;
        if (tolerated != taint && (tolerated != WILDCARD || taint == DRAIN))
            continue;
        if (seconds == FOREVER || (seconds > 1000000 && policy->most < 0))
            return -1;
        seconds = MAX(seconds, by_default(policy->least, taint));
        if (policy->most >= 0)
            seconds = MIN(seconds, policy->most);
        return MAX(seconds - MAX(policy->lead, 0), 0);
    }
    return ruled && policy->rule_grace >= 0 ? policy->rule_grace : by_default(policy->grace, taint);
}

span_t force_after(const struct true_policy *policy, int taint)
{
    bool ruled = rule_applies(policy, taint) && policy->rule_force >= 0;
    if (ruled && (policy->rule_taint == taint || taint == PLAIN || taint == VALUED))
        return policy->rule_force * SECOND;
    if (taint == PLAIN || taint == VALUED)
        return policy->force >= 0 ? policy->force * SECOND : 5 * MINUTE;
    return taint == DRAIN ? NEVER : 0;
}

static mono_t after_hold(const struct true_policy *policy, int taint, mono_t hold_until,
                         mono_t deadline)
{
    return MAX(deadline, MIN(hold_until, deadline + by_default(policy->max_hold, taint) * SECOND));
}

// From the taint's start until the pod's hard end, or NEVER.
static span_t hard_end_after(const struct true_policy *policy, const struct true_pod *pod)
{
    int grace = policy->termination < 0 ? pod->grace : MIN(pod->grace, policy->termination);
    return policy->empty_within ? MAX((policy->empty_within - grace) * SECOND - HARD_END_LEAD, 0)
                                : NEVER;
}

enum event_of_pod { AT_DEADLINE, AT_HARD_END, AT_REPLACE_AFTER };

// What evictd watched happen counts exactly. What it learned from a timestamp may be off by that
// one's resolution and by the wall clock's error.
static mono_t may_go_at(const struct view *view, const struct true_pod *pod, int taint,
                        enum event_of_pod event)
{
    const struct true_policy *policy = &view->replica->policy;
    const struct true_node *node = view->nodes[pod->node];
    int64_t wait = taint_evicts(policy, node, taint) ? wait_under(policy, pod, taint) : -1;
    if (wait < 0)
        return NEVER;
    const struct true_taint *state = &node->taints[taint];
    bool carried = is_outage_taint(taint) && wait_under(policy, pod, outage_twin(taint)) >= 0;
    mono_t since = carried ? state->outage_since : state->since;
    if (since <= view->blind_until)
        since -=
            SECOND + clock_error() + (model.taints[state->id].trusts_stamp ? state->backdated : 0);
    else if (model.taints[state->id].trusts_stamp) // the ledger passes on another leader's start
        since -= SECOND + clock_error();
    bool stamped =
        pod->arrived <= MAX(view->pods_listed_at[pod->node], view->blind_until + CATCHING_UP);
    mono_t arrived = pod->arrived - (stamped ? clock_error() : 0);
    mono_t end = MAX(time_add(since, hard_end_after(policy, pod)), arrived);
    mono_t deadline = after_hold(policy, taint, pod->hold_until - clock_error(),
                                 MAX(since, arrived) + wait * SECOND);
    if (event == AT_REPLACE_AFTER)
        return policy->replace_after ? since + policy->replace_after * SECOND : NEVER;
    return event == AT_HARD_END ? end : MIN(deadline, end);
}

// The taints under which the pod may be due at that time, by what the replica has been told.
unsigned may_go(const struct view *view, const struct true_pod *pod, mono_t at)
{
    unsigned taints = 0;
    for (int taint = 0; pod && view->nodes[pod->node] && taint < TAINTS; taint++)
        taints |= may_go_at(view, pod, taint, AT_DEADLINE) <= at ? ONLY(taint) : 0;
    return taints;
}

// replaceAfter does not wait for the NoExecute taint, if that would give the pod a deadline.
mono_t early_replacement_at(const struct true_policy *policy, const struct true_node *node,
                            const struct true_pod *pod)
{
    return has_early_taint(node) && policy->replace_after &&
                   wait_under(policy, pod, UNREACHABLE) >= 0
               ? node->ready_since + policy->replace_after * SECOND
               : NEVER;
}

// As may_go, but for a request: replaceAfter allows a detachment before the deadline.
unsigned may_request(const struct view *view, enum route route, const struct true_pod *pod,
                     mono_t at)
{
    unsigned taints = may_go(view, pod, at);
    for (int taint = 0; route == DETACH && pod && view->nodes[pod->node] && taint < TAINTS; taint++)
        taints |= may_go_at(view, pod, taint, AT_REPLACE_AFTER) <= at ? ONLY(taint) : 0;
    // The early taint's start may be known only from its timestamp.
    if (route == DETACH && pod && view->nodes[pod->node] &&
        early_replacement_at(&view->replica->policy, view->nodes[pod->node], pod) <=
            at + SECOND + clock_error())
        taints |= ONLY(UNREACHABLE);
    return taints;
}

bool may_be_at_hard_end(const struct view *view, const struct true_pod *pod)
{
    if (!view->replica->policy.empty_within || !pod || !view->nodes[pod->node])
        return false;
    for (int taint = 0; taint < TAINTS; taint++) {
        if (may_go_at(view, pod, taint, AT_HARD_END) <= sim.now)
            return true;
    }
    return false;
}

unsigned will_be_due(const struct true_pod *pod)
{
    unsigned taints = 0;
    for (int taint = 0; taint < TAINTS; taint++) {
        if (taint_evicts(&cluster.policy, cluster.nodes[pod->node], taint) &&
            wait_under(&cluster.policy, pod, taint) >= 0)
            taints |= ONLY(taint);
    }
    return taints;
}

static span_t longest_loop_wait(const struct true_pod *pod)
{
    int removed = model.removed[pod->node][pod->namespace][pod->owner];
    if (!has_siblings(pod) || removed < 3 || (pod->arrived == SIM_START && !pod->restored))
        return 0;
    return MIN(5 * SECOND << MIN(removed - 3, 6), 5 * MINUTE);
}

// For a taint under which the pod will be due. An arrival that was listed counts a second late.
// One that a watch showed counts from then, since evictd does not trust the scheduler's clock.
static mono_t latest_at(const struct true_pod *pod, int taint, bool hard_end)
{
    mono_t start = model.taints[cluster.nodes[pod->node]->taints[taint].id].starts_by;
    if (start == NEVER)
        return NEVER;
    mono_t arrived = MAX(pod->arrived + SECOND, model.pods[pod->uid].shown_at);
    mono_t deadline = MAX(start, arrived) + wait_under(&cluster.policy, pod, taint) * SECOND;
    deadline =
        after_hold(&cluster.policy, taint, pod->hold_until, deadline) + longest_loop_wait(pod);
    mono_t end = MAX(time_add(start, hard_end_after(&cluster.policy, pod)),
                     arrived + longest_loop_wait(pod));
    deadline = hard_end ? end : MIN(deadline, end);
    return is_outage_taint(taint) ? MAX(deadline, model.outage_wait_ends_by) : deadline;
}

mono_t must_go_at(const struct true_pod *pod, int taint)
{
    return latest_at(pod, taint, false);
}

mono_t must_end_at(const struct true_pod *pod, int taint)
{
    return latest_at(pod, taint, true);
}

void deadlines_pin_starts(void)
{
    for (int i = 0; way_is_clear() && i < cluster.node_count; i++) {
        for (int taint = 0; taint < TAINTS; taint++) {
            const struct true_taint *state = &cluster.nodes[i]->taints[taint];
            mono_t shown_by = MAX(state->since, model.clear_since) + SHOWN_WITHIN;
            if (state->on && shown_by <= sim.now && model.taints[state->id].starts_by == NEVER)
                model.taints[state->id].starts_by = shown_by;
        }
    }
}

void deadlines_unpin(const struct true_taint *taint)
{
    model.taints[taint->id].starts_by = NEVER;
    model.taints[taint->id].drains_since = 0;
}

// Without timeAdded, a list can't tell a taint from one that has replaced it.
void deadlines_note_list(const struct view *view, const struct true_node *node)
{
    const struct true_node *old = view->nodes[node->index];
    for (int taint = 0; old && taint < TAINTS; taint++) {
        const struct true_taint *state = &node->taints[taint];
        if (state->on && !state->dated && old->taints_written != node->taints_written)
            deadlines_unpin(state);
        if (state->on && model.taints[state->id].starts_by == NEVER)
            model.taints[state->id].trusts_stamp = true;
    }
}

void deadlines_note_ledger_write(const struct view *view)
{
    for (int i = 0; i < cluster.node_count; i++) {
        if (view->nodes[i] && view->nodes[i]->taints_written != cluster.nodes[i]->taints_written)
            model.written_unseen_at[i] = sim.now;
    }
}

void deadlines_take_over(mono_t covered)
{
    for (int i = 0; i < cluster.node_count; i++) {
        const struct true_node *node = cluster.nodes[i];
        for (int taint = 0; taint < TAINTS; taint++) {
            const struct true_taint *state = &node->taints[taint];
            bool voided = !state->dated && (node->taints_written + SHOWN_WITHIN > covered ||
                                            model.written_unseen_at[i] >= covered);
            bool left_out =
                taint == DRAIN && (!cluster.policy.drains || model.reloaded_at > covered);
            // A replica that watched it appear refuses an entry that came from a pasted timeAdded.
            bool refused = state->backdated && model.taints[state->id].trusts_stamp;
            if (state->on && (voided || left_out || refused))
                deadlines_unpin(state);
        }
    }
    for (struct taint_record *each = model.taints; each < model.taints + model.taint_count;
         each++) {
        if (each->starts_by > covered)
            *each = (struct taint_record){NEVER, true, each->may_drain_at};
    }
}
