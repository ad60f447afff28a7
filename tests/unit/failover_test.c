// replaceAfter, and the record of downtime.
#include "tests/unit/web.h"

#define TOLERATES_FAILURE "tolerations: [" TOLERATE(UNREACHABLE, 300) "]"

TestSuite(failover, .fini = stop);

static void fail_node(const char *policy, int replicas)
{
    start(policy);
    deploy(replicas, TOLERATES_FAILURE);
    taint(SPARE, "");
    taint(0, TAINT(UNREACHABLE));
}

Test(failover, the_replacement_starts_early_and_the_old_pod_goes_at_its_deadline)
{
    fail_node("defaults: {replaceAfter: 10s}", 3);
    run_until(400);
    cr_expect_eq(first_sent(ACTION_DETACH, "w2"), 10000);
    cr_expect_eq(first_sent(ACTION_EVICT, NULL), 300000);
    cr_expect(w.downs == 1 && w.ups == 1 && w.downtime.lasted == 15 * SECOND);
    cr_expect(w.downtime.node_failed && w.recovered == 3 && !w.unrecovered && !w.watches_all);
}

Test(failover, a_scale_down_throws_away_no_replacement_that_is_still_wanted)
{
    fail_node("defaults: {replaceAfter: 10s}", 4);
    web.starts_in = MINUTE;
    run_until(20);
    web.replicas = 3;
    run_until(100);
    cr_expect(!count_sent(ACTION_GIVE_BACK, NULL) && web_pods() == 3 && w.pod_count == 8);
}

Test(failover, no_pod_is_detached_while_its_replica_set_has_one_to_delete)
{
    fail_node("defaults: {replaceAfter: 10s}", 2);
    web.is_behind = true;
    web.replicas = 1;
    run_until(30);
    cr_expect_eq(count_sent(ACTION_DETACH, NULL), 0);
    web.is_behind = false;
    run_until(31);
    cr_expect_eq(count_sent(ACTION_DETACH, NULL), 1);
}

Test(failover, it_obeys_a_pause_and_a_dry_run)
{
    fail_node("{paused: true, defaults: {replaceAfter: 10s}}", 1);
    run_until(20);
    set_policy("{dryRun: true, defaults: {replaceAfter: 10s}}");
    run_until(40);
    cr_expect(!w.sent_count && !w.notices[NOTICE_WOULD_EVICT]);
    set_policy("defaults: {replaceAfter: 10s}");
    run_until(41);
    cr_expect_eq(first_sent(ACTION_DETACH, NULL), 40000);
}

Test(failover, it_obeys_the_limits)
{
    fail_node("{maxNodesPerMinute: 1, maxEvictionsPerSecond: 0.5, defaults: {replaceAfter: 10s}}",
              3);
    w.pods[2].node = 1;
    taint(1, TAINT(UNREACHABLE));
    run_until(100);
    cr_expect_eq(first_sent(ACTION_DETACH, "w1"), 11950);
    cr_expect_geq(first_sent(ACTION_DETACH, "w2"), 70000);
}

Test(failover, it_waits_after_an_outage_but_takes_back_no_replacement)
{
    fail_node("defaults: {replaceAfter: 10s}", 1);
    run_until(5);
    engine_start_outage_wait(w.engine, w.now);
    run_until(100);
    cr_expect_eq(first_sent(ACTION_DETACH, NULL), 95000);
    engine_start_outage_wait(w.engine, w.now);
    run_until(200);
    restart();
    run_until(250);
    cr_expect_eq(count_sent(ACTION_GIVE_BACK, NULL), 0);
    cr_expect(w.downs == 1 && w.ups == 1, "a new leader does not count it again");
}

Test(failover, a_replacement_that_lands_on_the_failed_node_starts_no_chain)
{
    fail_node("defaults: {replaceAfter: 10s}", 1);
    web.lands_on = 0;
    run_until(200);
    cr_expect_eq(count_sent(ACTION_DETACH, NULL), 1);
}

Test(failover, on_a_healthy_node_max_surge_counts)
{
    start("defaults: {replaceAfter: 10s, gracePeriod: 1m}");
    deploy(3, "");
    taint(0, TAINT("a"));
    run_until(59);
    cr_expect(count_sent(ACTION_DETACH, NULL) == 1 && !count_sent(ACTION_EVICT, NULL));
}

Test(failover, after_all_nodes_have_failed_the_others_get_90_s_to_return)
{
    fail_node("defaults: {replaceAfter: 10s}", 1);
    taint(SPARE, TAINT(UNREACHABLE));
    run_until(50);
    taint(SPARE, "");
    run_until(200);
    cr_expect_eq(first_sent(ACTION_DETACH, NULL), 140000);
}

Test(failover, a_patch_in_flight_counts_under_max_surge_once_its_node_is_back)
{
    start("defaults: {gracePeriod: 10m, replaceAfter: 1s}");
    deploy(2, "");
    web.detachments_hang = true;
    w.pods[1].node = 1;
    w.unreadable[1] = true;
    taint(1, TAINT("a"));
    taint(0, TAINT("a"));
    run_until(0.5);
    taint(0, TAINT("a") ", " TAINT("node.kubernetes.io/unreachable"));
    run_until(2);
    cr_assert_eq(count_sent(ACTION_DETACH, "w0"), 1);
    taint(0, TAINT("a"));
    w.unreadable[1] = false;
    run_until(20);
    cr_expect_eq(count_sent(ACTION_DETACH, "w1"), 0);
}
