// Following replacements, and what is said of a node.
#include "tests/unit/web.h"

TestSuite(recovery, .fini = stop);

static void drain(int replicas)
{
    start("{}");
    deploy(replicas, "");
    taint(0, TAINT("a"));
}

static uint64_t unrecovered(enum unrecovered reason)
{
    struct census census;
    engine_census(w.engine, w.now, (struct census_visitor){0}, &census);
    return census.unrecovered[reason];
}

Test(recovery, following_costs_one_read_and_one_list_which_show_the_downtime)
{
    drain(3);
    run_until(4);
    cr_expect_eq(unrecovered(UNRECOVERED_STARTING), 3);
    run_until(100);
    cr_expect(w.recovered == 3 && w.recovered_after == 5 * SECOND && !w.unrecovered);
    cr_expect(web.reads == 2 && !w.watches_all && !unrecovered(UNRECOVERED_STARTING));
    cr_expect(w.downs == 1 && w.ups == 1 && w.downtime.lasted == 5 * SECOND);
}

Test(recovery, a_missing_replacement_gets_one_warning_and_an_hour)
{
    drain(1);
    web.over_quota = true;
    run_until(59);
    cr_expect(unrecovered(UNRECOVERED_NOT_CREATED) == 1 && !w.unrecovered);
    run_until(3599);
    cr_expect(w.unrecovered == 1 && w.unrecovered_reason == UNRECOVERED_NOT_CREATED);
    run_until(3601);
    cr_expect(!unrecovered(UNRECOVERED_NOT_CREATED) && !w.watches_all);
}

Test(recovery, after_a_broken_watch_no_replacement_counts_twice)
{
    drain(2);
    web.most_pods = 1;
    run_until(10);
    engine_pod_watch_lost(w.engine, w.now);
    run_until(20);
    cr_expect(w.recovered == 1 && unrecovered(UNRECOVERED_NOT_CREATED) == 1);
}

// Its times are whole seconds, so they don't show that it was there first.
Test(recovery, a_sibling_from_the_same_second_is_no_replacement)
{
    start("{}");
    deploy(2, "");
    web.is_behind = true;
    web.unreadable = true;
    w.stop_takes = HOUR;
    w.pods[1].spec = "tolerations: [" TOLERATE("a", 60) "]";
    w.pods[1].created = w.pods[1].ready_since = w.now;
    w.pods[1].version = ++web.version;
    w.pods[0].spec = w.pods[1].spec;
    taint(0, TAINT("a"));
    run_until(0.3);
    remove_pod(&w.pods[0]);
    run_until(0.4);
    show_pod(&w.pods[1]);
    run_until(5);
    cr_expect_eq(w.recovered, 0);
    cr_expect_eq(unrecovered(UNRECOVERED_NOT_CREATED), 1);
}

Test(recovery, nor_is_it_taken_for_one_when_the_real_one_is_ready)
{
    start("{}");
    deploy(2, "");
    w.pods[1].node = SPARE;
    w.stop_takes = HOUR;
    w.pods[1].created = w.pods[1].ready_since = w.now;
    web.is_behind = true;
    run_until(0.3);
    taint(0, TAINT("a"));
    run_until(4);
    web.is_behind = false;
    run_until(20);
    cr_expect(w.recovered == 1 && w.recovered_after > 5 * SECOND);
}

Test(recovery, a_scale_down_ends_it_quietly)
{
    drain(3);
    web.starts_in = 0;
    run_until(10);
    web.replicas = 1;
    run_until(20);
    cr_expect(unrecovered(UNRECOVERED_STARTING) == 1 && !unrecovered(UNRECOVERED_NOT_CREATED));
    web.exists = false;
    run_until(100);
    cr_expect(!w.recovered && !w.unrecovered && !w.watches_all);
}

Test(recovery, a_new_leader_follows_a_pod_that_is_still_terminating)
{
    drain(1);
    w.stop_takes = HOUR;
    web.starts_in = 30 * SECOND;
    run_until(10);
    restart();
    run_until(40);
    cr_expect_eq(w.recovered, 1);
    restart();
    run_until(200);
    cr_expect(w.recovered == 1 && !w.unrecovered && !w.watches_all, "it is not said again");
}

Test(recovery, a_stateful_set_waits_for_its_old_pod)
{
    start("{}");
    deploy(0, "");
    web.replicas = 1;
    web.over_quota = true;
    w.stop_takes = HOUR;
    add_pod("db-0", 0, OWNER("StatefulSet", "o"), "");
    taint(0, TAINT(UNREACHABLE));
    run_until(61);
    cr_expect_eq(unrecovered(UNRECOVERED_OLD_POD_TERMINATING), 1);
    cr_expect(w.unrecovered == 1 && w.unrecovered_reason == UNRECOVERED_OLD_POD_TERMINATING);
}

Test(recovery, a_node_drains_is_empty_and_is_untainted_once_each)
{
    drain(3);
    w.stop_takes = 10 * SECOND;
    run_until(9);
    cr_expect(w.drains[DRAIN_UNDER_WAY] == 1 && !w.drains[DRAIN_DONE]);
    run_until(11);
    cr_expect(w.drains[DRAIN_DONE] == 1 && !w.drains[DRAIN_NONE]);
    taint(0, "");
    cr_expect(w.drains[DRAIN_UNDER_WAY] == 1 && w.drains[DRAIN_DONE] == 1 &&
              w.drains[DRAIN_NONE] == 1);
}

Test(recovery, an_operator_that_restarts_its_refused_pod_is_a_loop)
{
    start("{}");
    taint(0, TAINT("a"));
    for (int i = 0; i < 4; i++) {
        AUTO_FREE char *name = xasprintf("b%d", i);
        run_until(i);
        struct listed *pod = add_pod(name, 0, OWNER("StrimziPodSet", "o"), "");
        show_pod(pod);
        run_until(i + 0.5);
        if (i < 3)
            remove_pod(pod);
    }
    run_until(20);
    cr_expect_eq(w.notices[NOTICE_LOOP], 1);
    cr_expect_eq(first_sent(ACTION_EVICT, "b3"), 8000);
}

Test(recovery, pods_whose_owner_is_gone_cost_no_list)
{
    start("{}");
    deploy(3, "");
    web.exists = false;
    taint(0, TAINT("a"));
    run_until(100);
    cr_expect(web.reads == 1 && !w.downs && !w.watches_all);
}
