// Waves, and the hard end of emptyWithin.
#include "tests/unit/web.h"

#define DRAIN "{key: drain, effect: NoSchedule}"
#define LATE "rules: [{name: late, match: {podLabels: {late: x}}, wave: 1}]"

TestSuite(waves, .fini = stop);

Test(waves, a_daemon_set_outlives_the_pods_of_a_drain)
{
    start("drainTaints: [drain]");
    w.stop_takes = 3 * SECOND;
    add_pod("driver", 0, OWNER("DaemonSet", "d"), "");
    add_pod("app", 0, "", "");
    add_pod("stays", 0, "", "tolerations: [{key: drain}]");
    taint(0, DRAIN);
    run_until(10);
    cr_expect_eq(first_sent(ACTION_EVICT, "app"), 0);
    cr_expect_eq(first_sent(ACTION_EVICT, "driver"), 3000);
    cr_expect_eq(w.notices[NOTICE_WAITING_FOR_WAVE], 1);
}

Test(waves, a_critical_pod_drains_after_the_others_and_before_a_daemon_set)
{
    start("drainTaints: [drain]");
    w.stop_takes = 3 * SECOND;
    for (int node = 0; node < 2; node++) {
        add_pod(node ? "storage1" : "storage", node, "", "priority: 2000000000");
        add_pod(node ? "app1" : "app", node, "", "priority: 1000000000");
    }
    add_pod("driver", 0, OWNER("DaemonSet", "d"), "priority: 2000001000");
    taint(0, DRAIN);
    taint(1, TAINT("a"));
    run_until(10);
    cr_expect_eq(first_sent(ACTION_EVICT, "app"), 0);
    cr_expect_eq(first_sent(ACTION_EVICT, "storage"), 3000);
    cr_expect_eq(first_sent(ACTION_EVICT, "driver"), 6000);
    cr_expect_eq(first_sent(ACTION_EVICT, "storage1"), 0); // That taint is no drain.
}

Test(waves, a_critical_pod_is_replaced_while_the_others_leave)
{
    start("{drainTaints: [drain], defaults: {replaceFirst: 2m}}");
    w.stop_takes = 20 * SECOND;
    deploy(1, "priority: 2000000000");
    add_pod("app", 0, "", "");
    taint(0, DRAIN);
    run_until(60);
    cr_expect_eq(first_sent(ACTION_DETACH, "w0"), 0);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 20000);
}

Test(waves, a_pod_that_is_stuck_holds_up_no_wave)
{
    start(LATE);
    w.stop_takes = HOUR;
    add_pod("late", 0, "labels: {late: x}", "");
    add_pod("app", 0, "", "terminationGracePeriodSeconds: 10");
    taint(0, TAINT("a"));
    run_until(100);
    cr_expect_eq(first_sent(ACTION_EVICT, "late"), 40000);
}

Test(waves, the_wait_is_at_most_force_after)
{
    start(LATE);
    add_pod("late", 0, "labels: {late: x}", "");
    add_pod("app", 0, "", "tolerations: [" TOLERATE("a", 9999) "," TOLERATE(UNREACHABLE, 9999) "]");
    add_pod("dead", 1, "labels: {late: x}", "");
    add_pod("app1", 1, "", w.pods[1].spec);
    taint(0, TAINT("a"));
    taint(1, TAINT(UNREACHABLE));
    run_until(400);
    cr_expect_eq(first_sent(ACTION_EVICT, "late"), 300000);
    cr_expect_eq(first_sent(ACTION_EVICT, "dead"), 0);
}

Test(waves, a_pause_does_not_use_up_the_wait)
{
    start("{paused: true, " LATE "}");
    w.stop_takes = 3 * SECOND;
    add_pod("late", 0, "labels: {late: x}", "");
    add_pod("app", 0, "", "");
    taint(0, TAINT("a"));
    run_until(1000);
    set_policy(LATE);
    run_until(1010);
    cr_expect_eq(first_sent(ACTION_EVICT, "late"), 1003000);
}

Test(waves, a_slot_for_a_pod_that_has_waited_starts_no_new_wait)
{
    start("{maxNodesPerMinute: 1, " LATE "}");
    add_pod("late", 0, "labels: {late: x}", "");
    add_pod("later", 0, "labels: {late: x}", "tolerations: [" TOLERATE("a", 10) "]");
    add_pod("app", 0, "", "tolerations: [" TOLERATE("a", 9999) "]");
    taint(0, TAINT("a"));
    run_until(1000);
    cr_expect_eq(first_sent(ACTION_EVICT, "late"), 300000);
    cr_expect_eq(first_sent(ACTION_EVICT, "later"), 310000);
}

Test(waves, the_wait_for_a_slot_does_not_use_up_the_wait)
{
    start("{maxNodesPerMinute: 1, defaults: {forceAfter: 20s}, " LATE "}");
    w.stop_takes = 3 * SECOND;
    add_pod("first", 1, "", "priority: -1");
    add_pod("late", 0, "labels: {late: x}", "");
    add_pod("app", 0, "", "");
    taint(1, TAINT("a"));
    taint(0, TAINT("a"));
    run_until(100);
    cr_expect_eq(first_sent(ACTION_EVICT, "app"), 60000);
    cr_expect_eq(first_sent(ACTION_EVICT, "late"), 63000);
}

Test(waves, a_dry_run_reports_every_wave)
{
    start("{dryRun: true, drainTaints: [drain]}");
    add_pod("driver", 0, OWNER("DaemonSet", "d"), "");
    add_pod("app", 0, "", "");
    taint(0, DRAIN);
    run_until(1);
    cr_expect_eq(w.notices[NOTICE_WOULD_EVICT], 2);
}

TestSuite(empty_within, .fini = stop);

Test(empty_within, outranks_budgets_tolerations_holds_waves_and_limits)
{
    start("{maxEvictionsPerSecond: 0.001, defaults: {emptyWithin: 110s, maxHold: 1h}, " LATE "}");
    add_pod("first", 0, "", "priority: -1");
    add_pod("b", 0, "", "");
    add_pod("timed", 0, "",
            "terminationGracePeriodSeconds: 60, tolerations: [" TOLERATE("a", 300) "]");
    add_pod("kept", 0, "annotations: {evictd/hold-until: '2030-01-01T00:30:00Z'}", "");
    add_pod("late", 0, "labels: {late: x}", "");
    add_pod("stays", 0, "", "tolerations: [{key: a}]");
    taint(0, TAINT("a"));
    run_until(200);
    cr_expect_eq(first_sent(ACTION_EVICT, "timed"), 47000);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 77000);
    cr_expect_eq(first_sent(ACTION_EVICT, "kept"), 77000);
    cr_expect_eq(first_sent(ACTION_EVICT, "late"), 77000);
    cr_expect_eq(first_sent(ACTION_EVICT, "stays"), -1);
}

Test(empty_within, a_webhook_that_hangs_gets_a_second)
{
    start("defaults: {emptyWithin: 40s}");
    w.hold_for = 30 * SECOND;
    add_pods('h', 19, 1, OWNER("ReplicaSet", "o"));
    taint(0, TAINT("a"));
    run_until(10);
    cr_expect_eq(w.notices[NOTICE_FORCED], 19);
    cr_expect_geq(first_sent(ACTION_DELETE, NULL), 7000);
}

Test(empty_within, does_not_outrank_a_pause_or_a_skip)
{
    start("{paused: true, defaults: {emptyWithin: 40s}}");
    add_pod("p", 0, "", "");
    taint(0, TAINT("a"));
    run_until(100);
    set_policy("defaults: {emptyWithin: 40s, action: skip}");
    run_until(200);
    cr_expect(!w.sent_count && w.notices[NOTICE_SKIPPED] == 1);
}

Test(empty_within, a_loop_is_damped_after_the_hard_end_too)
{
    start("defaults: {emptyWithin: 40s}");
    taint(0, TAINT("a"));
    for (int i = 0; i < 4; i++) {
        AUTO_FREE char *name = xasprintf("p%d", i);
        run_until(100 + i);
        show_pod(add_pod(name, 0, OWNER("DaemonSet", "d"), "tolerations: [" TOLERATE("a", 30) "]"));
    }
    run_until(200);
    cr_expect_eq(first_sent(ACTION_EVICT, "p2"), 102000);
    cr_expect_eq(first_sent(ACTION_EVICT, "p3"), 108000);
}
