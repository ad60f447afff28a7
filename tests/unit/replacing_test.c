// replaceFirst, through its whole life.
#include "tests/unit/web.h"

TestSuite(replacing, .fini = stop);

static void drain(int replicas)
{
    start("defaults: {replaceFirst: 2m}");
    deploy(replicas, "");
    taint(0, TAINT("a"));
}

static void expect_settled(size_t replicas)
{
    run_until(span_seconds(w.now - T0) + 100);
    cr_expect_eq(stray_pods(), 0);
    cr_expect_eq(web_pods(), replicas);
}

Test(replacing, a_lone_replica_goes_when_its_replacement_is_ready)
{
    drain(1);
    expect_settled(1);
    cr_expect_eq(first_sent(ACTION_DETACH, "w0"), 0);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 5000);
    cr_expect(web.fewest_ready == 1 && w.results[RESULT_READY] == 1);
    cr_expect(w.recovered == 1 && w.recovered_after == 0 && !w.watches_all);
}

Test(replacing, a_replica_set_that_is_read_late_is_no_downtime)
{
    drain(1);
    web.set_is_unreadable = true;
    run_until(10);
    web.set_is_unreadable = false;
    expect_settled(1);
    cr_expect(web.fewest_ready == 1 && !w.downs && w.results[RESULT_READY] == 1);
}

Test(replacing, an_old_departure_does_not_cut_min_ready_seconds_short)
{
    drain(2);
    web.max_surge = 2;
    web.min_ready = 30 * SECOND;
    struct listed *leaving = &w.pods[0];
    for (int i = 0; i < 2; i++)
        w.pods[i].ready_since = AT(-100);
    run_until(1);
    leaving->terminating = true;
    leaving->deleted = w.now;
    show_pod(leaving);
    run_until(8);
    show_pod(leaving); // so its version is later than those of the new pods
    restart();
    run_until(60);
    cr_expect_geq(first_sent(ACTION_EVICT, "w1"), 35000);
    cr_expect_leq(first_sent(ACTION_EVICT, "w1"), 37000);
}

// The floor of 1 can spare only one of w0 and h.
static void leave_an_eviction_unanswered(void)
{
    start("defaults: {maxUnavailable: 1}");
    deploy(1, "");
    web.replicas = 2;
    web.is_behind = true;
    w.hold_for = 30 * SECOND;
    add_pod("h", 1, WEB_POD, "")->ready = true;
    taint(1, TAINT("a"));
    run_until(0.1);
    uint64_t revision = engine_ledger_revision(w.engine);
    run_until(1);
    cr_assert(count_sent(ACTION_EVICT, "h") == 1 && engine_ledger_revision(w.engine) > revision);
    w.taints[1] = "";
}

static void expect_its_sibling_to_wait_for_it(void)
{
    taint(0, TAINT("a"));
    run_until(60);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), first_sent(ACTION_EVICT, "h") + 45000);
}

Test(replacing, a_new_leader_does_not_count_on_a_pod_whose_eviction_had_no_answer)
{
    leave_an_eviction_unanswered();
    restart();
    run_until(2);
    restart();
    expect_its_sibling_to_wait_for_it();
}

Test(replacing, nor_does_one_that_reads_the_ledger_late)
{
    leave_an_eviction_unanswered();
    restart_before_reading_the_ledger();
    engine_set_active(w.engine, true, w.now);
    run_until(7);
    read_ledger();
    expect_its_sibling_to_wait_for_it();
}

Test(replacing, max_surge_holds_for_pods_whose_evictions_had_no_answer)
{
    start("{}");
    deploy(0, "");
    web.replicas = 2;
    web.is_behind = web.detachments_hang = true;
    w.hold_for = 30 * SECOND;
    add_pod("h0", 0, WEB_POD, "")->ready = true;
    add_pod("h1", 0, WEB_POD, "")->ready = true;
    taint(0, TAINT("a"));
    run_until(1);
    set_policy("defaults: {replaceFirst: 2m}");
    run_until(10);
    cr_expect(w.aborted == 2 && count_sent(ACTION_DETACH, NULL) == 1);
}

Test(replacing, a_pod_that_only_a_list_of_siblings_showed_ready_does_not_go_as_unready)
{
    start("defaults: {replaceFirst: 60s}");
    deploy(1, "");
    w.pods[0].ready = false;
    w.blocked_answer = OUTCOME_ADMISSION;
    struct listed *pod = add_pod("b", 0, WEB_POD, "");
    taint(0, TAINT("a"));
    run_until(4);
    size_t tries = count_sent(ACTION_EVICT, "b");
    pod->watch_is_late = pod->ready = true;
    show_pod(pod);
    engine_pod_watch_lost(w.engine, w.now);
    run_until(6);
    cr_assert(tries);
    run_until(10);
    cr_expect_eq(count_sent(ACTION_EVICT, "b"), tries);
}

Test(replacing, an_unknown_owners_count_outlasts_the_pod_that_left)
{
    static const char owned[] = "ownerReferences: [{apiVersion: a/v1, kind: Database, name: db, "
                                "uid: db, controller: true}]";
    start("defaults: {maxUnavailable: 1}");
    add_pod("p", 0, owned, "")->ready = true;
    add_pod("q", 1, owned, "")->ready = true;
    taint(0, TAINT("a"));
    run_until(10);
    cr_assert_eq(count_sent(ACTION_EVICT, "p"), 1);
    taint(1, TAINT("a"));
    run_until(100);
    cr_expect_geq(first_sent(ACTION_EVICT, "q"), 30000);
    cr_expect(!w.watches_all);
}

Test(replacing, a_late_feed_does_not_bring_back_a_pod_that_a_list_lacked)
{
    start("defaults: {maxUnavailable: 1}");
    deploy(2, "");
    web.is_behind = true;
    w.pods[1].node = 1;
    w.pods[1].spec = "tolerations: [" TOLERATE("a", 600) "]";
    taint(1, TAINT("a"));
    run_until(1);
    w.pods[1].watch_is_late = true;
    remove_pod(&w.pods[1]);
    taint(0, TAINT("a"));
    run_until(2);
    taint(1, TAINT("b"));
    w.unreadable[1] = true;
    run_until(20);
    cr_expect_eq(count_sent(ACTION_EVICT, "w0"), 0);
}

Test(replacing, one_pods_quick_way_back_does_not_end_the_wait_for_anothers)
{
    start("rules: [{match: {taints: [a]}, replaceFirst: 2m}]");
    deploy(3, "");
    web.max_surge = 2;
    web.starts_in = 0;
    web.give_back_hangs = &w.pods[0];
    w.pods[2].node = 1;
    taint(0, TAINT("a"));
    run_until(1);
    cr_assert_eq(stray_pods(), 2);
    taint(0, "");
    run_until(1.5);
    taint(1, TAINT("b"));
    run_until(20);
    cr_expect_eq(first_sent(ACTION_EVICT, "w2"), 11000);
}

Test(replacing, the_ledger_hears_of_an_eviction_that_is_let_through)
{
    start("{}");
    deploy(1, "");
    struct asked_eviction asked = {"shop", "w0", "", "kured"};
    struct pod *pod = pod_object(&w.pods[0]);
    taint(0, "{key: leaving, effect: NoSchedule}");
    engine_hold_eviction(w.engine, pod, 1, now());
    pod_free(pod);
    run_until(1);
    cr_assert_eq(engine_admit_eviction(w.engine, &asked, w.now), ADMISSION_HOLD);
    run_until(10);
    cr_assert_eq(engine_admit_eviction(w.engine, &asked, w.now), ADMISSION_UNDECIDED,
                 "the pods were listed over 3 s ago");
    run_until(10.1);
    uint64_t revision = engine_ledger_revision(w.engine);
    cr_assert_eq(engine_admit_eviction(w.engine, &asked, w.now), ADMISSION_ALLOW);
    cr_expect_gt(engine_ledger_revision(w.engine), revision);
}

// Returns the webhook's answer to one Eviction of the first pod.
static enum admission ask(void)
{
    struct asked_eviction asked = {"shop", "w0", "", "descheduler"};
    struct pod *pod = pod_object(&w.pods[0]);
    if (!engine_renew_held_eviction(w.engine, &asked, &(mono_t){0}, w.now))
        engine_hold_eviction(w.engine, pod, 1, now());
    pod_free(pod);
    run_until(span_seconds(w.now - AT(0)) + 0.1);
    enum admission answer = engine_admit_eviction(w.engine, &asked, w.now);
    if (answer != ADMISSION_ALLOW)
        free(engine_refuse_eviction(w.engine, &asked, w.now));
    return answer;
}

static void hold_first_eviction(void)
{
    start("{}");
    deploy(1, "");
    web.starts_in = 0;
    taint(0, "{key: leaving, effect: NoSchedule}");
    cr_assert_eq(ask(), ADMISSION_HOLD);
}

Test(replacing, a_caller_that_asks_once_an_hour_gets_through_the_second_time)
{
    hold_first_eviction();
    run_until(3600);
    cr_expect_eq(count_sent(ACTION_GIVE_BACK, "w0"), 1);
    cr_expect_eq(ask(), ADMISSION_ALLOW);
}

Test(replacing, its_first_refusal_is_forgotten_with_the_mark)
{
    hold_first_eviction();
    run_until(1800);
    taint(0, "");
    taint(0, "{key: leaving, effect: NoSchedule}");
    run_until(3600);
    cr_expect_eq(ask(), ADMISSION_HOLD);
}

Test(replacing, a_drain_that_was_stopped_is_held_anew)
{
    hold_first_eviction();
    run_until(5.1);
    cr_assert_eq(ask(), ADMISSION_HOLD);
    run_until(3600);
    cr_expect_eq(ask(), ADMISSION_HOLD);
}

Test(replacing, a_hold_ends_after_ten_minutes)
{
    hold_first_eviction();
    for (int at = 20; at < 600; at += 20) {
        run_until(at);
        cr_assert_eq(ask(), ADMISSION_HOLD, "at %d s", at);
    }
    run_until(600);
    cr_expect_eq(ask(), ADMISSION_ALLOW);
}

Test(replacing, max_surge_pods_at_a_time)
{
    drain(5);
    web.max_surge = 2;
    expect_settled(5);
    cr_expect(web.fewest_ready == 5 && web.most_detached == 2 && w.results[RESULT_READY] == 5);
    cr_expect_eq(w.sent[w.sent_count - 1].at, AT(15));
    cr_expect_eq(w.recovered, 5);
}

Test(replacing, slow_starters_do_not_time_out_while_they_wait_for_room)
{
    drain(3);
    web.starts_in = 110 * SECOND;
    run_until(400);
    cr_expect(web.fewest_ready == 3 && w.results[RESULT_READY] == 3);
}

Test(replacing, without_a_ready_replacement_all_go_when_the_time_is_up)
{
    drain(3);
    web.starts_in = 0;
    run_until(121);
    cr_expect_eq(first_sent(ACTION_EVICT, NULL), 120000);
    cr_expect(count_sent(ACTION_EVICT, NULL) == 3 && w.results[RESULT_TIMED_OUT] == 3);
}

static void deploy_with_a_deadline_on_the_spare(void)
{
    start("defaults: {replaceFirst: 2m}");
    deploy(1, "tolerations: [" TOLERATE("b", 999) "]");
    taint(SPARE, TAINT("b"));
}

Test(replacing, a_replacement_that_has_a_deadline_does_not_count)
{
    deploy_with_a_deadline_on_the_spare();
    run_until(3);
    taint(0, TAINT("a"));
    run_until(50);
    taint(SPARE, "");
    run_until(200);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 50000);
}

Test(replacing, an_unready_sibling_holds_nothing_up)
{
    drain(2);
    w.pods[1].ready = false;
    w.pods[1].node = 1;
    run_until(10);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 5000);
}

static void expect_not_possible(void)
{
    run_until(1);
    cr_expect_eq(first_sent(ACTION_DETACH, NULL), -1);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 0);
    cr_expect_eq(w.results[RESULT_NOT_POSSIBLE], 1);
}

Test(replacing, not_with_no_surge)
{
    drain(1);
    web.max_surge = 0;
    expect_not_possible();
}

Test(replacing, a_forbidden_read_is_tried_again)
{
    drain(1);
    web.forbidden = true;
    run_until(12);
    cr_expect_eq(w.sent_count, 0);
    web.forbidden = false;
    expect_settled(1);
    cr_expect(w.pods[0].gone && web.fewest_ready == 1);
}

Test(replacing, not_with_an_exclusive_claim)
{
    drain(1);
    w.pods[0].spec = "volumes: [{persistentVolumeClaim: {claimName: data}}]";
    web.exclusive_claim = true;
    expect_not_possible();
}

Test(replacing, not_on_a_failed_node)
{
    drain(1);
    taint(0, TAINT(UNREACHABLE));
    expect_not_possible();
}

Test(replacing, a_dry_run_detaches_nothing)
{
    drain(1);
    set_policy("{dryRun: true, defaults: {replaceFirst: 2m}}");
    run_until(10);
    cr_expect(!w.sent_count && w.notices[NOTICE_WOULD_EVICT] == 1);
}

// Each of these happens 2 s after the detachment: with evictd running, and while it is down.
static void lift_taint(void)
{
    taint(0, "");
}

static void pause_removals(void)
{
    set_policy("{paused: true, defaults: {replaceFirst: 2m}}");
}

static void scale_to_zero(void)
{
    web.replicas = 0;
}

static void delete_deployment(void)
{
    web.exists = false;
}

static void delete_and_lift(void)
{
    delete_deployment();
    lift_taint();
}

static void kill_node(void)
{
    taint(0, TAINT("a") "," TAINT(UNREACHABLE));
}

static void interrupt(void (*change)(void), bool down, size_t replicas, bool stays)
{
    drain(1);
    web.starts_in = MINUTE;
    run_until(2);
    cr_assert(w.pods[0].detached);
    change();
    if (down)
        restart();
    run_until(15);
    cr_expect_eq(stray_pods(), 0);
    cr_expect_eq(w.pods[0].gone, !stays);
    expect_settled(replicas);
}

#define INTERRUPTED(change, replicas, stays)                                                       \
    Test(replacing, change)                                                                        \
    {                                                                                              \
        interrupt(change, false, replicas, stays);                                                 \
    }                                                                                              \
    Test(replacing, change##_while_down)                                                           \
    {                                                                                              \
        interrupt(change, true, replicas, stays);                                                  \
    }

INTERRUPTED(lift_taint, 1, true)
INTERRUPTED(pause_removals, 1, true)
INTERRUPTED(scale_to_zero, 0, false)
INTERRUPTED(delete_deployment, 0, false)
INTERRUPTED(delete_and_lift, 0, false)
INTERRUPTED(kill_node, 1, false)

Test(replacing, a_restart_neither_evicts_early_nor_starts_the_time_again)
{
    drain(1);
    web.starts_in = 0;
    for (int second = 10; second < 130; second += 25) {
        run_until(second);
        restart();
    }
    run_until(130);
    cr_expect_eq(count_sent(ACTION_DETACH, NULL), 1);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 120000);
}

// The API gives the same time for a pod that came just before the taint and one just after it.
static void restart_with_pods_as_old_as_the_taint(int64_t replicas)
{
    start("defaults: {replaceFirst: 2m}");
    run_until(1);
    deploy(2, "");
    w.pods[0].created = w.pods[1].created = w.now;
    run_until(1.5);
    taint(0, TAINT("a"));
    run_until(3);
    cr_assert_eq(count_sent(ACTION_DETACH, NULL), 1);
    web.replicas = replicas;
    restart();
    run_until(30);
    cr_expect(w.pods[0].gone && w.pods[1].gone);
    cr_expect_eq(web.fewest_ready, replicas);
}

Test(replacing, a_pod_as_old_as_the_taint_counts_after_a_restart)
{
    restart_with_pods_as_old_as_the_taint(2);
}

Test(replacing, a_pod_as_old_as_the_taint_counts_after_a_restart_and_a_scale_down)
{
    restart_with_pods_as_old_as_the_taint(1);
}

Test(replacing, a_replacement_that_has_a_deadline_does_not_count_after_a_restart)
{
    deploy_with_a_deadline_on_the_spare();
    run_until(1);
    taint(0, TAINT("a"));
    run_until(3);
    restart();
    run_until(200);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 121000);
}

Test(replacing, a_taint_that_comes_back_detaches_again)
{
    drain(1);
    run_until(2);
    taint(0, "");
    run_until(3);
    taint(0, TAINT("a"));
    expect_settled(1);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 8000);
    cr_expect(web.fewest_ready == 1 && w.results[RESULT_UNDONE] == 1);
}

Test(replacing, a_node_that_registers_again_gets_its_pod_back)
{
    start("defaults: {replaceFirst: 2m}");
    deploy(1, "");
    web.starts_in = 0;
    run_until(100);
    taint(0, TAINT("a"));
    run_until(102);
    engine_drop_node(w.engine, "n0", w.now);
    run_until(130);
    taint(0, "");
    expect_settled(1);
    cr_expect(!w.pods[0].gone);
}

Test(replacing, a_new_leader_looks_every_ten_seconds_for_the_pod_of_a_deleted_node)
{
    drain(1);
    web.starts_in = 0;
    run_until(2);
    engine_drop_node(w.engine, "n0", w.now);
    run_until(15);
    taint(0, "");
    run_until(23);
    cr_expect_eq(first_sent(ACTION_GIVE_BACK, "w0"), 22000);
}

static void queue_other_pods(int count)
{
    set_policy("{maxEvictionsPerSecond: 1, defaults: {replaceFirst: 2m}}");
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *name = xasprintf("p%d", i);
        add_pod(name, 1 + i / 100, "", "");
    }
    taint(1, TAINT(UNREACHABLE));
    taint(2, TAINT(UNREACHABLE));
}

Test(replacing, a_long_queue_does_not_time_out_the_pods_that_wait_for_room)
{
    drain(3);
    run_until(4);
    queue_other_pods(200);
    run_until(300);
    cr_expect(web.fewest_ready == 3 && w.results[RESULT_READY] == 3);
}

Test(replacing, a_replacement_that_stops_being_ready_keeps_the_old_pod)
{
    drain(1);
    run_until(4);
    queue_other_pods(15);
    run_until(7);
    struct listed *replacement = &w.pods[1];
    replacement->ready = false;
    show_pod(replacement);
    replacement->ready_at = AT(50);
    run_until(60);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 50000);
    cr_expect_eq(w.results[RESULT_READY], 1);
}

// The ReplicaSet has chosen w1 as its surplus, and its DELETE lands late.
Test(replacing, a_surplus_that_is_being_deleted_is_no_replacement)
{
    start("defaults: {replaceFirst: 2m}");
    deploy(2, "");
    w.pods[1].node = 1;
    web.replicas = 1;
    web.is_behind = true;
    taint(0, TAINT("a"));
    run_until(30);
    cr_expect_eq(w.sent_count, 0);
    remove_pod(&w.pods[1]);
    web.is_behind = false;
    expect_settled(1);
    cr_expect(w.pods[0].gone && web.fewest_ready == 1);
}

Test(replacing, a_replacement_that_the_watch_missed_is_new)
{
    drain(1);
    web.over_quota = true;
    web.starts_in = 0;
    run_until(2);
    web.over_quota = w.watches_all = false;
    run_until(3);
    w.watches_all = true;
    engine_pod_watch_lost(w.engine, w.now);
    run_until(200);
    cr_expect(w.unrecovered == 1 && w.unrecovered_reason == UNRECOVERED_STARTING);
}

Test(replacing, another_pods_replacement_is_no_recovery_for_one_that_timed_out)
{
    drain(2);
    w.pods[1].node = 1;
    web.starts_in = 0;
    run_until(2);
    web.starts_in = 5 * SECOND;
    remove_pod(&w.pods[1]);
    run_until(200);
    cr_expect(!w.recovered && w.unrecovered == 1);
}

Test(replacing, the_deployment_is_read_afresh_before_a_pod_is_detached)
{
    drain(2);
    w.pods[0].ready = false;
    w.pods[1].spec = "tolerations: [" TOLERATE("a", 50) "]";
    web.over_quota = true;
    run_until(49);
    web.max_surge = 0;
    run_until(51);
    cr_expect_eq(first_sent(ACTION_DETACH, NULL), -1);
}

Test(replacing, a_queued_pod_stays_when_the_node_of_its_only_sibling_goes_down)
{
    start("{maxEvictionsPerSecond: 1, defaults: {maxUnavailable: 2}}");
    deploy(3, "");
    web.starts_in = 0;
    w.pods[2].node = 1;
    taint(0, TAINT("a"));
    run_until(0.7);
    taint(1, "{key: node.kubernetes.io/unreachable, effect: NoSchedule}");
    run_until(10);
    cr_expect_eq(count_sent(ACTION_EVICT, NULL), 1);
}

Test(replacing, a_deployment_that_was_gone_is_read_again_for_the_next_pod)
{
    drain(1);
    web.starts_in = 0;
    run_until(1);
    web.exists = false;
    run_until(7);
    cr_assert(w.pods[0].gone);
    web.exists = true;
    web.starts_in = SECOND / 2;
    web.lands_on = 5;
    run_until(8);
    web.lands_on = SPARE;
    taint(5, TAINT("a"));
    run_until(60);
    cr_expect(w.results[RESULT_READY] == 1 && count_sent(ACTION_DETACH, NULL) == 2);
}

Test(replacing, a_node_that_found_no_room_must_still_pass_the_node_limit)
{
    drain(3);
    w.pods[1].node = 1;
    w.pods[2].node = 2;
    web.starts_in = 10 * SECOND;
    run_until(1);
    taint(1, TAINT("a"));
    taint(2, TAINT("a"));
    run_until(2);
    set_policy("{maxNodesPerMinute: 1, defaults: {replaceFirst: 2m}}");
    run_until(100);
    cr_expect_eq(first_sent(ACTION_DETACH, "w1"), 10000);
    cr_expect_eq(first_sent(ACTION_DETACH, "w2"), 70000);
}

Test(replacing, a_detachment_that_the_watch_has_yet_to_show_takes_room)
{
    drain(2);
    w.pods[0].watch_is_late = true;
    w.pods[1].node = 1;
    web.starts_in = 0;
    taint(1, TAINT("a"));
    run_until(1);
    taint(0, "");
    run_until(3);
    w.pods[0].watch_is_late = false;
    show_pod(&w.pods[0]);
    run_until(4);
    cr_expect_eq(first_sent(ACTION_DETACH, "w1"), 3000);
    cr_expect_eq(web.most_detached, 1);
}

Test(replacing, a_detached_pod_that_a_restored_etcd_brings_back_is_found)
{
    drain(1);
    run_until(10);
    taint(0, "");
    run_until(100);
    cr_assert(w.pods[0].gone && w.pods[0].detached);
    w.pods[0].gone = false;
    list_nodes(true);
    expect_settled(1);
}

Test(replacing, a_detachment_that_only_its_nodes_list_has_shown_takes_room)
{
    drain(2);
    w.pods[0].watch_is_late = true;
    w.pods[1].node = 1;
    web.starts_in = 0;
    taint(1, TAINT("a"));
    run_until(1);
    engine_put_pod(w.engine, pod_object(&w.pods[0]), SEEN_IN_LIST, now());
    taint(0, "");
    run_until(3);
    engine_put_pod(w.engine, pod_object(&w.pods[0]), SEEN_IN_LIST, now());
    run_until(4);
    cr_expect_eq(first_sent(ACTION_DETACH, "w1"), 3000);
}

Test(replacing, pods_that_a_stalled_watch_has_missed_take_room)
{
    drain(1);
    web.max_surge = 2;
    web.starts_in = 0;
    run_until(1);
    web.replicas = 3;
    for (int i = 0; i < 2; i++) {
        struct listed *pod = add_pod(i ? "wa" : "wb", 1, WEB_POD, "");
        pod->ready = pod->watch_is_late = true;
        show_pod(pod);
    }
    taint(1, TAINT("a"));
    run_until(10);
    cr_expect_eq(web.most_detached, 2);
    cr_expect_eq(count_sent(ACTION_EVICT, "wa") + count_sent(ACTION_EVICT, "wb"), 0);
}

Test(replacing, a_replacement_with_a_deadline_does_not_count_while_its_detachment_may_fail)
{
    start("defaults: {replaceFirst: 2m}");
    deploy(1, "tolerations: [" TOLERATE("b", 10) "]");
    web.max_surge = 2;
    taint(SPARE, TAINT("b"));
    run_until(3);
    taint(0, TAINT("a"));
    run_until(4);
    web.detachments_hang = true;
    run_until(30);
    cr_expect_eq(count_sent(ACTION_DETACH, "w1"), 1);
    cr_expect_eq(count_sent(ACTION_EVICT, "w0"), 0);
}

Test(replacing, a_detachment_after_a_refused_eviction_waits_for_the_rate)
{
    start("{maxEvictionsPerSecond: 1, defaults: {replaceFirst: 2m}}");
    deploy(1, "");
    web.replicas = web.max_surge = 2;
    web.over_quota = true;
    w.hold_for = MINUTE;
    add_pod("h", 0, WEB_POD, "");
    taint(0, TAINT("a"));
    run_until(10);
    cr_assert_eq(w.held_count, 1);
    w.held_count = 0;
    engine_outcome(w.engine, w.held[0].ticket, OUTCOME_BUDGET, "", 0, w.now);
    show_pod(add_pod("p", 0, "", ""));
    run_until(20);
    int64_t detached = first_sent(ACTION_DETACH, "h"), evicted = first_sent(ACTION_EVICT, "p");
    cr_expect(MIN(detached, evicted) == 10000 && MAX(detached, evicted) == 10950);
}

Test(replacing, reads_that_failed_before_a_pod_was_due_do_not_shorten_its_time)
{
    start("defaults: {replaceFirst: 30s}");
    deploy(2, "");
    web.unreadable = web.over_quota = true;
    w.pods[0].ready = false;
    w.pods[1].node = 1;
    taint(0, TAINT("a"));
    run_until(40);
    taint(1, TAINT("a"));
    run_until(100);
    cr_expect_eq(first_sent(ACTION_EVICT, "w1"), 70000);
}
