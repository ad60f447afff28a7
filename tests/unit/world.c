#include "tests/unit/world.h"

#include "base/intern.h"
#include "config/ledger_format.h"
#include "tests/unit/web.h"

#include <stdio.h>

struct world w;

static int node_number(const char *name)
{
    return (int)strtol(name + 1, NULL, 10);
}

static void follow(void *context, const char *node)
{
    (void)context;
    w.wants_list[node_number(node)] = true;
}

static void unfollow(void *context, const char *node)
{
    (void)context, (void)node;
}

static void count_notice(void *context, const struct notice *notice)
{
    (void)context;
    w.notices[notice->kind] += !notice->repeated;
    w.results[notice->result] += notice->kind == NOTICE_REPLACE_ENDED;
}

static void watch_all_pods(void *context, bool all)
{
    (void)context;
    w.watches_all = all;
}

static void count_drain(void *context, const struct node_notice *notice)
{
    (void)context;
    w.drains[notice->drain]++;
}

static void count_recovery(void *context, const struct recovery_notice *notice)
{
    (void)context;
    ++*(notice->recovered ? &w.recovered : &w.unrecovered);
    w.recovered_after = notice->after;
    w.unrecovered_reason = notice->reason;
}

static void count_downtime(void *context, const struct downtime_notice *notice)
{
    (void)context;
    ++*(notice->ended ? &w.ups : &w.downs);
    w.downtime = *notice;
}

static void ignore_taint(void *context, const struct taint *taint, span_t lasted)
{
    (void)context, (void)taint, (void)lasted;
}

struct moment now(void)
{
    return (struct moment){w.now, moment_at(span_seconds(w.now - T0)).wall};
}

static void abort_request(void *context, void *ticket)
{
    (void)context;
    w.aborted++;
    w.aborted_ticket = ticket;
    for (size_t i = 0; i < w.held_count; i++) {
        if (w.held[i].ticket == ticket)
            w.held[i] = w.held[--w.held_count];
    }
}

static void create_engine(void)
{
    w.engine =
        engine_create((struct engine_hooks){follow, unfollow, NULL, abort_request, watch_all_pods},
                      (struct notice_sink){count_notice, count_drain, count_recovery,
                                           count_downtime, ignore_taint},
                      &w.policy.policy, 1);
    engine_set_own_pod(w.engine, "shop", "own");
}

void start(const char *policy)
{
    w.policy = policy_of(policy);
    w.now = T0;
    w.blocked_answer = OUTCOME_BUDGET;
    w.mark_answer = w.delete_answer = OUTCOME_ACCEPTED;
    bucket_configure(&w.api, 100, 200, T0);
    create_engine();
    engine_set_active(w.engine, true, T0);
}

void set_policy(const char *policy)
{
    static struct policy_file next;
    next = policy_of(policy);
    engine_set_policy(w.engine, &next.policy, w.now);
    policy_file_free(&w.policy);
    w.policy = next;
    engine_set_policy(w.engine, &w.policy.policy, w.now);
}

void stop(void)
{
    engine_free(w.engine);
    policy_file_free(&w.policy);
}

static struct node *node_object(int node)
{
    AUTO_FREE char *name = xasprintf("n%d", node);
    struct node *object = node_with(name, 1, w.taints[node]);
    object->taints_written = moment_at(span_seconds(w.tainted_at[node] - T0)).wall;
    return object;
}

struct pod *pod_object(const struct listed *pod)
{
    AUTO_FREE char *node = xasprintf("n%d", pod->node);
    struct pod *object = pod_with(pod->name, node, pod->metadata, pod->spec);
    object->terminating = pod->terminating;
    object->ready = pod->ready;
    object->version = pod->version + 1;
    if (pod->created)
        object->created = object->scheduled = wall_from_mono(pod->created, now());
    if (pod->ready_since)
        object->ready_since = wall_from_mono(pod->ready_since, now());
    if (pod->deleted)
        object->deleted = wall_from_mono(pod->deleted, now());
    if (pod->detached) {
        object->detachment = xcalloc(1, sizeof *object->detachment);
        *object->detachment = (struct detachment){intern("o"),
                                                  intern("web-h"),
                                                  NULL,
                                                  true,
                                                  wall_from_mono(pod->detached_at, now()),
                                                  pod->record.available,
                                                  pod->record.replicas};
    }
    if (pod->namespace) {
        intern_release(object->namespace);
        object->namespace = intern(pod->namespace);
    }
    return object;
}

void show_pod(struct listed *pod)
{
    bool added = pod->created && !pod->version;
    pod->version = ++web.version;
    if (pod->watch_is_late)
        return;
    engine_put_pod(w.engine, pod_object(pod), (struct sighting){true, added, pod->gone}, now());
}

static void begin_to_remove(struct listed *pod)
{
    pod->deleted = w.now;
    pod->gone = !w.stop_takes;
    pod->terminating = w.stop_takes;
    pod->ends_at = w.stop_takes ? w.now + w.stop_takes : 0;
}

void remove_pod(struct listed *pod)
{
    begin_to_remove(pod);
    show_pod(pod);
}

static void record_clock(void *context, const struct node *node, struct taint_clock *clock)
{
    ledger_record(context, node, clock, now());
}

static void restore_clock(void *context, const struct node *node, struct taint_clock *clock)
{
    ledger_restore(context, node, clock, now());
}

void list_nodes(bool whole)
{
    for (int node = 0; node < NODES; node++) {
        if (w.taints[node])
            engine_put_node(w.engine, node_object(node), SEEN_IN_LIST, now());
    }
    engine_end_node_list(w.engine, whole, w.now);
}

static json_t *stored_ledger;

void restart_before_reading_the_ledger(void)
{
    struct ledger_contents ledger = {0};
    engine_visit_clocks(w.engine, record_clock, &ledger);
    engine_save_waits(w.engine, &ledger.waits, now());
    stored_ledger = json_pack("{so}", "data", ledger_encode(&ledger));
    ledger_contents_free(&ledger);
    engine_free(w.engine);

    create_engine();
    list_nodes(true);
}

void read_ledger(void)
{
    struct ledger_contents ledger = {0};
    cr_assert(ledger_decode(&ledger, stored_ledger));
    json_decref(stored_ledger);
    engine_visit_clocks(w.engine, restore_clock, &ledger);
    engine_restore_waits(w.engine, &ledger.waits, now());
    ledger_contents_free(&ledger);
}

void restart(void)
{
    restart_before_reading_the_ledger();
    read_ledger();
    engine_set_active(w.engine, true, w.now);
}

void taint(int node, const char *taints)
{
    w.taints[node] = taints;
    w.tainted_at[node] = w.now;
    engine_put_node(w.engine, node_object(node), SEEN_LIVE, now());
}

struct listed *add_pod(const char *name, int node, const char *metadata, const char *spec)
{
    struct listed *pod = &w.pods[w.pod_count++];
    *pod = (struct listed){.metadata = metadata, .spec = spec, .node = node};
    snprintf(pod->name, sizeof pod->name, "%s", name);
    return pod;
}

void add_pods(char letter, int count, int nodes, const char *metadata)
{
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *name = xasprintf("%c%d", letter, i);
        add_pod(name, i % nodes, metadata, "");
    }
}

static bool serve_lists(void)
{
    bool any = false;
    for (int node = 0; node < NODES; node++) {
        struct pod *pods[128];
        size_t count = 0;
        if (!w.wants_list[node])
            continue;
        for (const struct listed *pod = w.pods; pod < w.pods + w.pod_count; pod++) {
            if (pod->node == node && !pod->gone)
                pods[count++] = pod_object(pod);
        }
        AUTO_FREE char *name = xasprintf("n%d", node);
        w.wants_list[node] = false;
        engine_node_pods_listed(w.engine, name, (struct pod_list){pods, count, ++web.version + 1},
                                0, now());
        any = true;
    }
    return any;
}

static void answer(void *ticket, enum action_kind kind, struct listed *pod)
{
    enum outcome outcome = kind == ACTION_SET_DISRUPTION ? w.mark_answer
                           : kind == ACTION_DELETE       ? w.delete_answer
                           : *pod->name == 'b'           ? w.blocked_answer
                                                         : OUTCOME_ACCEPTED;
    bool removed = outcome == OUTCOME_ACCEPTED && kind != ACTION_SET_DISRUPTION;
    if (removed)
        begin_to_remove(pod);
    bool watch_first = w.sent_count % 2; // the watch and the answer come in either order
    w.aborted_ticket = NULL;
    if (removed && watch_first)
        show_pod(pod);
    if (w.aborted_ticket != ticket)
        engine_outcome(w.engine, ticket, outcome, "", 0, w.now);
    if (removed && !watch_first)
        show_pod(pod);
}

static void serve(const struct action *action)
{
    bucket_add(&w.api, -1, w.now);
    if (action->kind == ACTION_READ_NODE) {
        int node = node_number(action->node);
        engine_node_read(w.engine, action->ticket, w.unreadable[node] ? NULL : node_object(node),
                         true, 0, w.now);
        return;
    }
    if (!action->pod) {
        web_serve_read(action);
        return;
    }
    struct listed *pod = w.pods;
    while (!streq(pod->name, action->pod->name))
        pod++;
    cr_assert_lt(w.sent_count, LOG);
    struct sent *sent = &w.sent[w.sent_count++];
    *sent = (struct sent){action->kind, "", w.now};
    memcpy(sent->pod, pod->name, sizeof sent->pod);
    if (web_serve_patch(action, pod))
        return;
    span_t hold = action->kind == ACTION_DELETE                       ? w.hold_deletes_for
                  : action->kind == ACTION_EVICT && *pod->name == 'h' ? w.hold_for
                                                                      : 0;
    if (w.seats && w.held_count >= w.seats) {
        w.throttled++;
        engine_outcome(w.engine, action->ticket, OUTCOME_THROTTLED, "", SECOND, w.now);
    } else if (hold) {
        cr_assert_lt(w.held_count, COUNT(w.held));
        w.held[w.held_count++] = (struct held){action->ticket, action->kind, pod, w.now + hold};
    } else {
        answer(action->ticket, action->kind, pod);
    }
}

static struct held *next_held(void)
{
    struct held *next = NULL;
    for (struct held *each = w.held; each < w.held + w.held_count; each++) {
        if (!next || each->until < next->until)
            next = each;
    }
    return next;
}

static void end_and_start_pods(void)
{
    for (struct listed *pod = w.pods; pod < w.pods + w.pod_count; pod++) {
        bool ends = pod->ends_at && pod->ends_at <= w.now;
        bool starts = pod->ready_at && pod->ready_at <= w.now;
        pod->gone |= ends;
        pod->ready |= starts;
        pod->ready_since = starts ? w.now : pod->ready_since;
        if (ends || starts) {
            pod->ends_at = ends ? 0 : pod->ends_at;
            pod->ready_at = 0;
            show_pod(pod);
        }
    }
}

void run_until(double seconds)
{
    for (mono_t wake = w.now; wake <= AT(seconds);) {
        struct action action;
        struct held *held;
        w.now = wake;
        while ((held = next_held()) && held->until <= w.now) {
            struct held over = *held;
            *held = w.held[--w.held_count];
            answer(over.ticket, over.kind, over.pod);
        }
        end_and_start_pods();
        serve_lists();
        while (engine_next(w.engine, &w.api, w.now, &action, &wake))
            serve(&action);
        if (web_reconcile() || serve_lists())
            wake = w.now;
        for (const struct listed *pod = w.pods; pod < w.pods + w.pod_count; pod++) {
            wake = MIN(wake, pod->ends_at ? pod->ends_at : NEVER);
            wake = MIN(wake, pod->ready_at ? pod->ready_at : NEVER);
        }
        if ((held = next_held()))
            wake = MIN(wake, held->until);
    }
    w.now = AT(seconds);
}

size_t count_sent(enum action_kind kind, const char *pod)
{
    size_t count = 0;
    for (const struct sent *each = w.sent; each < w.sent + w.sent_count; each++)
        count += each->kind == kind && (!pod || streq(each->pod, pod));
    return count;
}

int64_t first_sent(enum action_kind kind, const char *pod)
{
    for (const struct sent *each = w.sent; each < w.sent + w.sent_count; each++) {
        if (each->kind == kind && (!pod || streq(each->pod, pod)))
            return (each->at - T0) / MILLISECOND;
    }
    return -1;
}
