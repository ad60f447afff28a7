#include "tests/sim/sim.h"

#include <stdio.h>

#define CHAOS (2 * MINUTE)
#define PATIENCE (30 * MINUTE) // for the last due pod, once nothing changes any more

void driver_post(struct sim *sim, struct message message, span_t delay)
{
    if (sim->message_count == MESSAGES)
        violated(sim, "requests pile up");
    message.at = sim->now + delay;
    message.order = sim->order++;
    sim->messages[sim->message_count++] = message;
}

static bool faulty(struct sim *sim)
{
    return !sim->calm && roll(sim, 100) < sim->fault_percent;
}

static span_t latency(struct sim *sim)
{
    return MILLISECOND + roll_span(sim, faulty(sim) ? sim->most_lag : 30 * MILLISECOND);
}

// Each watch keeps its own order, but either can fall far behind the other.
void driver_publish(struct sim *sim, const struct true_node *node, const struct true_pod *pod)
{
    mono_t *busy_until = node ? &sim->node_watch_at : &sim->pod_watch_at;
    mono_t at = sim->now + latency(sim);
    *busy_until = MAX(*busy_until, at);
    driver_post(sim,
                (struct message){node ? NODE_EVENT : POD_EVENT, .sent = sim->now,
                                 .node = node ? node->index : pod->node, .node_state = node,
                                 .pod_state = pod},
                *busy_until - sim->now);
}

// Drops the messages of a kind, about one node or (-1) about any.
static void purge(struct sim *sim, enum message_kind kind, int node)
{
    for (int i = sim->message_count; i--;) {
        if (sim->messages[i].kind == kind && (node < 0 || sim->messages[i].node == node))
            sim->messages[i] = sim->messages[--sim->message_count];
    }
}

static bool pending(const struct sim *sim, enum message_kind kind, int node, mono_t sent_before)
{
    for (const struct message *each = sim->messages; each < sim->messages + sim->message_count;
         each++) {
        if (each->kind == kind && each->node == node && each->sent < sent_before)
            return true;
    }
    return false;
}

static int number_in(const char *name)
{
    return (int)strtol(strchr(name, '-') + 1, NULL, 10);
}

static void follow(void *context, const char *name)
{
    struct sim *sim = context;
    if (!pending(sim, POD_LIST, number_in(name), NEVER))
        driver_post(sim, (struct message){POD_LIST, .node = number_in(name)}, latency(sim));
}

static void unfollow(void *context, const char *name)
{
    struct sim *sim = context;
    sim->listed[number_in(name)] = false;
    sim->unfollowed_at[number_in(name)] = sim->now;
    purge(sim, POD_LIST, number_in(name));
}

static void relist_nodes(void *context)
{
    if (!pending(context, NODE_LIST, 0, NEVER))
        driver_post(context, (struct message){NODE_LIST}, latency(context));
}

static void on_notice(void *context, const struct notice *notice)
{
    if (!notice->cause->taint.key || !notice->cause->rule)
        violated(context, "notice %d names no taint or rule", notice->kind);
    trace(context, "notice %d for %s", notice->kind, notice->pod->uid);
}

static void on_taint_ended(void *context, const struct taint *taint, span_t lasted)
{
    if (lasted < 0)
        violated(context, "%s lasted less than no time", taint->key);
}

static void list_nodes(struct sim *sim)
{
    trace(sim, "nodes are listed");
    purge(sim, NODE_EVENT, -1);
    sim->nodes_listed_at = sim->node_watch_at = sim->now;
    engine_begin_node_list(sim->engine);
    for (int i = 0; i < NODES; i++) {
        if (sim->nodes[i]->exists)
            engine_put_node(sim->engine, world_node_object(sim->nodes[i]), false,
                            world_moment(sim));
    }
    engine_end_node_list(sim->engine);
}

static void list_pods(struct sim *sim, int node, const char *name)
{
    struct pod *pods[SLOTS];
    size_t count = 0;
    purge(sim, POD_EVENT, node);
    for (int i = 0; i < SLOTS; i++) {
        if (sim->pods[i]->exists && sim->pods[i]->node == node)
            pods[count++] = world_pod_object(sim->pods[i]);
    }
    sim->listed[node] = true;
    sim->pods_listed_at[node] = sim->now;
    engine_put_pods(sim->engine, name, pods, count, world_moment(sim));
}

static void record_clock(void *context, const struct node *node, struct taint_clock *clock)
{
    struct sim *sim = context;
    ledger_record(&sim->ledger, node, clock, world_moment(sim));
}

static void restore_clock(void *context, const struct node *node, struct taint_clock *clock)
{
    struct sim *sim = context;
    ledger_restore(&sim->ledger, node, clock, world_moment(sim));
}

static void set_active(struct sim *sim, bool active)
{
    trace(sim, active ? "evictd leads" : "evictd stands by");
    if (active) {
        AUTO_JSON stored = json_pack("{so}", "data", ledger_encode(&sim->ledger));
        ledger_contents_free(&sim->ledger);
        ledger_decode(&sim->ledger, stored);
        engine_visit_clocks(sim->engine, restore_clock, sim);
    }
    sim->active = active;
    model_restart_waits(sim);
    engine_set_active(sim->engine, active, sim->now);
}

static void load_policy(struct sim *sim)
{
    const struct policy *old = &sim->policies[sim->policy_in_use];
    struct policy *policy = &sim->policies[sim->policy_in_use ^= 1];
    world_policy_object(&sim->policy, policy);
    trace(sim, "a policy is loaded: paused %d, dry run %d", policy->paused, policy->dry_run);
    if (old->paused != policy->paused || old->dry_run != policy->dry_run)
        model_restart_waits(sim);
    engine_set_policy(sim->engine, policy, sim->now);
}

// Requests that were sent still arrive, but nobody gets their answers.
static void restart(struct sim *sim)
{
    if (sim->engine)
        engine_free(sim->engine);
    purge(sim, ANSWER, -1);
    purge(sim, POD_LIST, -1);
    for (int i = 0; i < sim->message_count; i++)
        sim->messages[i].action.ticket = NULL;
    memset(sim->listed, 0, sizeof sim->listed);
    memset(sim->confirmations, 0, sizeof sim->confirmations);
    memset(sim->attempts, 0, sizeof sim->attempts);
    sim->engine = engine_create(
        (struct engine_hooks){follow, unfollow, relist_nodes, on_notice, on_taint_ended, sim},
        &sim->policies[sim->policy_in_use], sim->seed);
    engine_set_own_pod(sim->engine, "default", "pod-0");
    load_policy(sim);
    list_nodes(sim);
    set_active(sim, true);
}

static void serve(struct sim *sim, struct message request)
{
    static const enum outcome faults[] = {
        OUTCOME_THROTTLED, OUTCOME_SERVER, OUTCOME_NETWORK,
        OUTCOME_NETWORK,   OUTCOME_GONE,   OUTCOME_REMOVED}; // the last two are lies
    bool fault = faulty(sim), read = request.action.kind == ACTION_READ_NODE;
    request.outcome = faults[roll(sim, COUNT(faults))];
    if (read)
        request.node_state =
            fault || !sim->nodes[request.node]->exists ? NULL : sim->nodes[request.node];
    else if (!fault)
        request.outcome = world_serve(sim, &request);
    else if (request.outcome == OUTCOME_NETWORK && roll(sim, 2))
        world_serve(sim, &request); // only the answer is lost
    if (fault && request.outcome == OUTCOME_THROTTLED)
        request.retry_after = roll_span(sim, 8 * SECOND);
    request.kind = ANSWER;
    if (request.action.ticket)
        driver_post(sim, request, latency(sim));
}

static void deliver(struct sim *sim, const struct message *message)
{
    char name[16];
    snprintf(name, sizeof name, "node-%d", message->node);
    const struct true_node *node = message->node_state;
    switch (message->kind) {
    case NODE_EVENT:
        trace(sim, "the watch shows %s at version %d", name, (int)node->version);
        if (node->exists)
            engine_put_node(sim->engine, world_node_object(node), true, world_moment(sim));
        else
            engine_drop_node(sim->engine, name);
        break;
    case POD_EVENT:
        if (sim->listed[message->node])
            engine_put_pod(sim->engine, world_pod_object(message->pod_state),
                           !message->pod_state->exists, world_moment(sim));
        break;
    case NODE_LIST:
        list_nodes(sim);
        break;
    case POD_LIST:
        list_pods(sim, message->node, name);
        break;
    case POD_ENDS:
        world_end_pod(sim, message->slot, message->uid);
        break;
    case REQUEST:
        serve(sim, *message);
        break;
    case ANSWER:
        trace(sim, "action %d on %s, pod %d, ends with %d", message->action.kind, name,
              message->uid, message->outcome);
        model_note_answer(sim, message);
        if (message->action.kind == ACTION_READ_NODE)
            engine_node_read(sim->engine, message->action.ticket,
                             node ? world_node_object(node) : NULL,
                             !pending(sim, POD_EVENT, message->node, message->sent),
                             message->retry_after, sim->now);
        else
            engine_outcome(sim->engine, message->action.ticket, message->outcome, "",
                           message->retry_after, sim->now);
        break;
    }
}

static void pump(struct sim *sim)
{
    struct action action;
    for (int rounds = 0; rounds < 1000; rounds++) {
        if (!engine_next(sim->engine, &sim->api, sim->now, &action, &sim->wake)) {
            if (sim->wake > sim->now)
                return;
            continue;
        }
        struct message request = {REQUEST, .sent = sim->now, .node = number_in(action.node),
                                  .action = action};
        if (action.pod) {
            request.slot = number_in(action.pod->name);
            request.uid = number_in(action.pod->uid);
        }
        trace(sim, "action %d on %s, pod %d", action.kind, action.node, request.uid);
        if (action.pod)
            model_check_removal(sim, &request);
        bucket_add(&sim->api, -1, sim->now);
        driver_post(sim, request, latency(sim));
    }
    violated(sim, "the engine never comes to rest");
}

static void run_until(struct sim *sim, mono_t end)
{
    for (pump(sim);; pump(sim)) {
        struct message *first = NULL;
        for (struct message *each = sim->messages; each < sim->messages + sim->message_count;
             each++) {
            if (!first || each->at < first->at ||
                (each->at == first->at && each->order < first->order))
                first = each;
        }
        sim->now = MIN(MIN(sim->wake, end), first ? first->at : NEVER);
        if (sim->now == end)
            return;
        if (first && first->at == sim->now) {
            struct message message = *first;
            *first = sim->messages[--sim->message_count];
            deliver(sim, &message);
        }
    }
}

static void upset(struct sim *sim)
{
    unsigned what = roll(sim, 60);
    if (what < 4) {
        world_roll_policy(sim);
        load_policy(sim);
    } else if (what == 4) {
        trace(sim, "evictd crashes");
        sim->tally->crashes++;
        restart(sim);
    } else if (what == 5 || (what < 20 && !sim->active)) {
        set_active(sim, !sim->active);
    } else if (what == 6) {
        list_nodes(sim);
    } else if (what == 7 && sim->seed % 4 == 0) {
        sim->skew = roll_span(sim, 2 * HOUR) - HOUR;
        sim->least_skew = MIN(sim->least_skew, sim->skew);
        sim->most_skew = MAX(sim->most_skew, sim->skew);
        trace(sim, "the wall clock steps");
    } else if (what == 8 && sim->seed % 4 == 1) {
        trace(sim, "the API server is regained");
        engine_api_regained(sim->engine, sim->now);
    } else {
        world_change(sim);
    }
    if (sim->active && roll(sim, 3) == 0) { // so the ledger is often behind
        ledger_contents_free(&sim->ledger);
        engine_visit_clocks(sim->engine, record_clock, sim);
    }
}

void driver_run(struct sim *sim)
{
    mono_t start = sim->now = 2 * HOUR;
    sim->fault_percent = 10 * roll(sim, 4);
    sim->most_lag = roll(sim, 2) ? 2 * SECOND : 25 * SECOND;
    bucket_configure(&sim->api, roll(sim, 4) ? 100 : 4, 1 + roll(sim, 20), sim->now);
    world_create(sim);
    restart(sim);
    while (sim->now < start + CHAOS && sim->node_states < HISTORY / 2 &&
           sim->pod_states < HISTORY / 2) {
        run_until(sim,
                  sim->now + 1 + roll_span(sim, roll(sim, 3) ? 4 * SECOND : 100 * MILLISECOND));
        upset(sim);
    }

    trace(sim, "all is calm");
    sim->calm = true;
    if (sim->policy.paused || sim->policy.dry_run) {
        sim->policy.paused = sim->policy.dry_run = false;
        load_policy(sim);
    }
    if (!sim->active)
        set_active(sim, true);
    const struct true_pod *due;
    do {
        run_until(sim, sim->now + MINUTE);
        if ((due = model_find_due(sim)) && sim->now > start + PATIENCE)
            violated(sim, "pod %d is due and forgotten", due->uid);
    } while (due);
    engine_free(sim->engine);
    policy_free(&sim->policies[0]);
    policy_free(&sim->policies[1]);
    ledger_contents_free(&sim->ledger);
}
