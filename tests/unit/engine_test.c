// Order and pacing.
#include "tests/unit/world.h"

TestSuite(engine, .fini = stop);

Test(engine, order)
{
    static const char *const order[] = {"failed", "low", "high", "daemon", "own"};
    start("{}");
    add_pod("own", 0, "", "priority: -9");
    add_pod("daemon", 1, OWNER("DaemonSet", "d"), "priority: -9");
    add_pod("high", 0, "", "priority: 5");
    add_pod("low", 0, "", "priority: 1");
    add_pod("failed", 1, "", "priority: 9");
    taint(0, TAINT("a"));
    taint(1, TAINT(UNREACHABLE));
    run_until(1);
    cr_assert_eq(w.sent_count, COUNT(order));
    for (size_t i = 0; i < COUNT(order); i++)
        cr_expect_str_eq(w.sent[i].pod, order[i]);
}

Test(engine, five_thousand_blocked_pods_delay_no_other_and_take_turns)
{
    start("defaults: {forceAfter: never}");
    add_pods('b', 5000, 100, OWNER("ReplicaSet", "o"));
    add_pod("free", 100, OWNER("ReplicaSet", "other"), "priority: 9");
    for (int node = 0; node < 100; node++)
        taint(node, TAINT("a"));
    run_until(10);
    taint(100, TAINT("a"));
    run_until(70);
    cr_expect_eq(first_sent(ACTION_EVICT, "free"), 10000);
    cr_expect_eq(w.notices[NOTICE_REFUSED], 5000);
    size_t before = w.sent_count;
    run_until(110);
    cr_expect_eq(w.sent_count - before, 10, "one request every 4 s");
    cr_expect_str_neq(w.sent[before].pod, w.sent[before + 1].pod);
}

Test(engine, force_waits_from_the_owners_last_eviction)
{
    start("defaults: {forceAfter: 10s}");
    add_pod("b", 0, OWNER("ReplicaSet", "o"), "");
    add_pod("later", 0, OWNER("ReplicaSet", "o"), "tolerations: [" TOLERATE("a", 7) "]");
    taint(0, TAINT("a"));
    run_until(60);
    cr_expect_eq(first_sent(ACTION_SET_DISRUPTION, "b"), 17000);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 17000);
    cr_expect_eq(w.notices[NOTICE_FORCED], 1);
}

Test(engine, failures_never_force)
{
    start("defaults: {forceAfter: 1s}");
    add_pod("b", 0, "", "");
    w.blocked_answer = OUTCOME_SERVER;
    taint(0, TAINT("a"));
    run_until(600);
    cr_expect_eq(first_sent(ACTION_DELETE, NULL), -1);
    cr_expect_geq(w.sent[w.sent_count - 1].at, AT(595), "it never gives up");
    cr_expect_eq(w.notices[NOTICE_FAILED], 1);
}

Test(engine, limits_slow_removals_but_not_out_of_service)
{
    start("{maxEvictionsPerSecond: 2, maxNodesPerMinute: 2}");
    add_pods('p', 8, 4, "");
    for (int node = 0; node < 4; node++)
        taint(node, node == 3 ? TAINT(OUT_OF_SERVICE) : TAINT("a"));
    run_until(1);
    cr_expect_eq(first_sent(ACTION_EVICT, "p7"), 0);
    cr_expect_eq(w.sent_count, 2 + 3);
    run_until(59);
    cr_expect_eq(w.sent_count, 2 + 4);
    cr_expect(engine_limited_by(w.engine, LIMIT_NODES_PER_MINUTE));
    run_until(62);
    cr_expect_eq(w.sent_count, 8);
}

Test(engine, a_retry_on_an_out_of_service_node_waits_for_no_rate)
{
    start("{maxEvictionsPerSecond: 1, rules: [{name: r, match: {taints: [" OUT_OF_SERVICE
          "]}, forceAfter: 1h}]}");
    add_pod("b0", 0, OWNER("ReplicaSet", "a"), "");
    add_pod("b1", 1, OWNER("ReplicaSet", "b"), "");
    taint(0, TAINT("a"));
    taint(1, TAINT(OUT_OF_SERVICE));
    run_until(10);
    for (int i = 0; i < 100; i++) {
        AUTO_FREE char *name = xasprintf("p%d", i);
        add_pod(name, 2, "", "");
    }
    taint(2, TAINT("a"));
    size_t before = count_sent(ACTION_EVICT, "b1");
    run_until(60);
    cr_expect_geq(count_sent(ACTION_EVICT, "b1") - before, 10);
}

Test(engine, loops_are_damped_until_the_taint_ends)
{
    static const int waits[] = {0, 0, 0, 5, 10, 20, 40, 80, 160, 300, 300, 0};
    start("{}");
    taint(0, TAINT("a"));
    for (int i = 0; i < (int)COUNT(waits); i++) {
        AUTO_FREE char *name = xasprintf("p%d", i);
        if (i == COUNT(waits) - 1) {
            taint(0, "");
            taint(0, TAINT("a"));
        }
        run_until(1000 * i);
        struct listed *pod =
            add_pod(name, 0, OWNER("DaemonSet", "d"), "tolerations: [" TOLERATE("a", 0) "]");
        show_pod(pod);
        run_until(1000 * i + 999);
        cr_expect_eq(first_sent(ACTION_EVICT, name), (1000 * i + waits[i]) * 1000, "pod %d", i);
    }
    cr_expect_eq(w.notices[NOTICE_LOOP], 8);
}

Test(engine, outage_taints_wait_after_the_api_server_is_regained)
{
    start("{}");
    add_pod("failed", 0, "", "tolerations: [" TOLERATE(UNREACHABLE, 20) "]");
    add_pod("other", 1, "", "tolerations: [" TOLERATE("a", 20) "]");
    taint(0, TAINT(UNREACHABLE));
    taint(1, TAINT("a"));
    run_until(10);
    engine_start_outage_wait(w.engine, w.now);
    run_until(200);
    cr_expect_eq(first_sent(ACTION_EVICT, "other"), 20000);
    cr_expect_eq(first_sent(ACTION_EVICT, "failed"), 100000);
}

Test(engine, a_toleration_raised_behind_a_stalled_watch_counts)
{
    start("{}");
    struct listed *pod = add_pod("p", 0, "", "tolerations: [" TOLERATE("a", 5) "]");
    taint(0, TAINT("a"));
    run_until(1);
    pod->spec = "tolerations: [" TOLERATE("a", 10) "]";
    run_until(20);
    cr_expect_eq(first_sent(ACTION_EVICT, "p"), 10000);
}

Test(engine, an_unsent_eviction_does_not_count_as_tried)
{
    start("{}");
    add_pod("b", 0, "", "");
    w.blocked_answer = OUTCOME_UNSENT;
    taint(0, TAINT(UNREACHABLE));
    run_until(20);
    cr_expect_gt(w.sent_count, 3);
    cr_expect_eq(first_sent(ACTION_DELETE, NULL), -1);
}

Test(engine, retries_that_use_up_the_rate_limit_do_not_starve_force)
{
    start("{drainTaints: [drain], defaults: {forceAfter: 30s}}");
    bucket_configure(&w.api, 5, 10, T0);
    add_pods('b', 100, 100, "");
    add_pod("b-forced", 100, "", "");
    for (int node = 0; node <= 100; node++)
        taint(node, node < 100 ? "{key: drain, effect: NoSchedule}" : TAINT("a"));
    run_until(120);
    cr_expect_geq(first_sent(ACTION_DELETE, "b-forced"), 30000);
}

Test(engine, a_dry_run_lets_no_node_past_the_limit_for_good)
{
    start("{dryRun: true, maxNodesPerMinute: 1}");
    add_pods('p', 3, 3, "");
    for (int node = 0; node < 3; node++)
        taint(node, TAINT("a"));
    run_until(600);
    cr_expect(w.notices[NOTICE_WOULD_EVICT] == 3 && !w.sent_count);
    set_policy("maxNodesPerMinute: 1");
    run_until(659);
    cr_expect_eq(w.sent_count, 1);
}

Test(engine, invalidated_pods_wait_for_a_list)
{
    start("maxEvictionsPerSecond: 1");
    add_pod("first", 0, "", "");
    struct listed *second = add_pod("second", 0, "", "");
    taint(0, TAINT("a"));
    run_until(0.5);
    second->spec = "tolerations: [{key: a}]";
    engine_invalidate_pods(w.engine, "n0");
    run_until(9);
    cr_expect_eq(w.sent_count, 1);
}

Test(engine, a_node_that_cannot_be_read_keeps_no_turn)
{
    start("defaults: {forceAfter: never}");
    for (int i = 0; i < 50; i++) {
        AUTO_FREE char *name = xasprintf("b%d", i);
        add_pod(name, 0, OWNER("ReplicaSet", "o"), "");
    }
    add_pod("b-good", 1, OWNER("ReplicaSet", "o"), "");
    taint(0, TAINT("a"));
    taint(1, TAINT("a"));
    run_until(20);
    w.unreadable[0] = true;
    run_until(30);
    size_t before = count_sent(ACTION_EVICT, "b-good");
    run_until(70);
    cr_expect_geq(count_sent(ACTION_EVICT, "b-good") - before, 8, "at most 5 s apart");
}

Test(engine, evictds_own_blocked_pod_holds_up_no_retry)
{
    start("{}");
    engine_set_own_pod(w.engine, "shop", "b-own");
    w.hold_for = 30 * SECOND;
    add_pod("b-own", 0, OWNER("ReplicaSet", "evictd"), "");
    add_pod("b-sibling", 0, OWNER("ReplicaSet", "evictd"), "");
    add_pod("b-other", 0, "", "");
    add_pod("h", 0, "", "tolerations: [" TOLERATE("a", 10) "]");
    taint(0, TAINT("a"));
    run_until(15);
    size_t sibling = count_sent(ACTION_EVICT, "b-sibling"),
           other = count_sent(ACTION_EVICT, "b-other");
    run_until(35);
    cr_expect_geq(count_sent(ACTION_EVICT, "b-sibling") - sibling, 2); // every other round
    cr_expect_geq(count_sent(ACTION_EVICT, "b-other") - other, 4);
}

Test(engine, evictds_own_pod_does_not_wait_for_endless_retries)
{
    start("defaults: {forceAfter: never}");
    w.hold_for = 30 * SECOND;
    add_pod("h", 0, "", "");
    add_pod("own", 0, "", "tolerations: [" TOLERATE("a", 10) "]");
    taint(0, TAINT("a"));
    run_until(0.5);
    engine_outcome(w.engine, w.held[--w.held_count].ticket, OUTCOME_BUDGET, "", 0, w.now);
    run_until(20);
    cr_expect_eq(w.held_count, 1);
    cr_expect_eq(first_sent(ACTION_EVICT, "own"), 10000);
}

Test(engine, a_flapping_taint_does_not_take_every_slot)
{
    start("maxNodesPerMinute: 1");
    add_pod("b", 0, "", "priority: -1");
    add_pod("p", 1, "", "");
    taint(1, TAINT("a"));
    for (int second = 0; second < 120; second += 9) {
        taint(0, "");
        taint(0, TAINT("a"));
        run_until(second + 9);
    }
    cr_expect_eq(first_sent(ACTION_EVICT, "b"), 0);
    cr_expect_eq(first_sent(ACTION_EVICT, "p"), 60000);
}

Test(engine, a_lowered_limit_holds_for_nodes_that_have_not_begun)
{
    start("maxNodesPerMinute: 3");
    add_pods('p', 3, 3, "");
    for (int node = 0; node < 3; node++) {
        w.unreadable[node] = true;
        taint(node, TAINT("a"));
    }
    run_until(1);
    set_policy("maxNodesPerMinute: 1");
    memset(w.unreadable, 0, sizeof w.unreadable);
    run_until(59);
    cr_expect_eq(count_sent(ACTION_EVICT, NULL), 1);
    run_until(130);
    cr_expect_eq(count_sent(ACTION_EVICT, NULL), 3);
}

Test(engine, a_dead_node_at_the_limit_goes_before_the_last_pods_of_another)
{
    start("maxNodesPerMinute: 1");
    add_pod("first", 0, "", "");
    add_pod("daemon", 0, OWNER("DaemonSet", "d"), "tolerations: [" TOLERATE("a", 9) "]");
    add_pod("own", 0, "", "tolerations: [" TOLERATE("a", 9) "]");
    add_pod("dead", 1, "", "");
    taint(0, TAINT("a"));
    run_until(5);
    taint(1, TAINT(UNREACHABLE));
    run_until(61);
    static const char *const order[] = {"first", "dead", "daemon", "own"};
    cr_assert_eq(w.sent_count, COUNT(order));
    for (size_t i = 0; i < COUNT(order); i++)
        cr_expect_str_eq(w.sent[i].pod, order[i]);
}

Test(engine, a_new_drain_key_passes_the_limit_like_any_taint)
{
    start("maxNodesPerMinute: 1");
    add_pods('p', 2, 2, "");
    add_pod("late0", 0, "", "tolerations: [{key: a}]");
    add_pod("late1", 1, "", "tolerations: [{key: a}]");
    for (int node = 0; node < 2; node++)
        taint(node, TAINT("a") ", {key: drain, effect: NoSchedule}");
    run_until(200);
    set_policy("{maxNodesPerMinute: 1, drainTaints: [drain]}");
    run_until(300);
    cr_expect_eq(first_sent(ACTION_EVICT, "late0"), 200000);
    cr_expect_eq(first_sent(ACTION_EVICT, "late1"), 260000);
}

Test(engine, throttling_shrinks_the_requests_in_flight)
{
    start("{}");
    bucket_configure(&w.api, 0, 0, T0);
    w.seats = 3;
    w.hold_for = 8 * MILLISECOND;
    add_pods('h', 200, 4, "");
    for (int node = 0; node < 4; node++)
        taint(node, TAINT("a"));
    run_until(200 * 0.008);
    cr_expect_eq(w.notices[NOTICE_EVICTED], 200, "no slower than one at a time");
    cr_expect_lt(w.throttled, 5);
}

Test(engine, a_webhook_that_hangs_delays_no_other_namespace)
{
    start("{}");
    w.hold_for = 10 * SECOND;
    add_pods('h', 96, 1, "");
    add_pod("early", 0, "", "priority: 1")->namespace = "other";
    add_pod("late", 0, "", "priority: 1, tolerations: [" TOLERATE("a", 35) "]")->namespace =
        "other";
    taint(0, TAINT("a"));
    run_until(90);
    cr_expect_eq(first_sent(ACTION_EVICT, "early"), 250);
    cr_expect_eq(first_sent(ACTION_EVICT, "late"), 35000);
    cr_expect_eq(w.notices[NOTICE_EVICTED], 98);
}

Test(engine, deletes_that_hang_delay_no_other_namespace)
{
    start("defaults: {forceAfter: 10s}");
    w.hold_deletes_for = 10 * SECOND;
    w.delete_answer = OUTCOME_WEBHOOK;
    add_pods('b', 96, 4, "");
    add_pod("p", 4, "", "tolerations: [" TOLERATE("a", 13) "]")->namespace = "other";
    for (int node = 0; node < 5; node++)
        taint(node, TAINT("a"));
    run_until(30);
    cr_expect_eq(first_sent(ACTION_EVICT, "p"), 13000);
}

Test(engine, the_eviction_of_a_pod_that_a_restored_etcd_brings_back_is_aborted)
{
    start("{}");
    w.hold_for = HOUR;
    struct listed *pod = add_pod("h", 0, "", "");
    taint(0, TAINT("a"));
    run_until(1);
    pod->gone = true;
    show_pod(pod);
    run_until(2);
    cr_assert_eq(w.aborted, 0);
    pod->gone = false;
    show_pod(pod);
    run_until(3);
    cr_expect_eq(w.aborted, 1);
    cr_expect_eq(count_sent(ACTION_EVICT, "h"), 2);
}

Test(engine, only_a_whole_list_shows_that_a_node_has_gone)
{
    start("{}");
    for (int node = 0; node < 3; node++)
        taint(node, "");
    w.taints[1] = NULL;
    list_nodes(false);
    cr_expect(engine_watched_node(w.engine, "n1"));
    w.taints[2] = NULL;
    list_nodes(true);
    cr_expect(engine_watched_node(w.engine, "n0"));
    cr_expect(!engine_watched_node(w.engine, "n1") && !engine_watched_node(w.engine, "n2"));
}
