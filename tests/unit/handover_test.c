// The waits that a restart must not begin anew, nor cut short.
#include "tests/unit/world.h"

TestSuite(handover, .fini = stop);

static void restart_every_ten_seconds(int from, int until)
{
    for (int second = from; second < until; second += 10) {
        run_until(second);
        restart();
    }
    run_until(until);
}

Test(handover, force_after_runs_on_from_the_owners_last_eviction)
{
    start("defaults: {forceAfter: 45s}");
    add_pod("b", 0, OWNER("ReplicaSet", "o"), "");
    add_pod("later", 0, OWNER("ReplicaSet", "o"), "tolerations: [" TOLERATE("a", 7) "]");
    taint(0, TAINT("a"));
    restart_every_ten_seconds(10, 100);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 52000);
}

Test(handover, a_wait_survives_a_leader_that_never_listed_the_pod)
{
    start("defaults: {forceAfter: 45s}");
    add_pod("b", 0, "", "");
    taint(0, TAINT("a"));
    run_until(10);
    restart();
    restart();
    run_until(100);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 45000);
}

static void evict_a_sibling_before_the_pod_is_listed(void)
{
    start("defaults: {forceAfter: 45s}");
    add_pod("p", 0, OWNER("ReplicaSet", "o"), "tolerations: [" TOLERATE("a", 41) "]");
    add_pod("b", 1, OWNER("ReplicaSet", "o"), "");
    taint(0, TAINT("a"));
    taint(1, TAINT("a"));
    run_until(40);
    restart();
    w.wants_list[1] = false;
    run_until(42);
    cr_assert_eq(first_sent(ACTION_EVICT, "p"), 41000);
}

Test(handover, an_eviction_is_progress_for_a_sibling_that_is_listed_later)
{
    evict_a_sibling_before_the_pod_is_listed();
    w.wants_list[1] = true;
    run_until(100);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 86000);
}

Test(handover, an_eviction_is_progress_for_a_sibling_that_only_the_next_leader_lists)
{
    evict_a_sibling_before_the_pod_is_listed();
    restart();
    run_until(100);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 86000);
}

Test(handover, a_taint_that_was_put_back_unseen_inherits_no_wait)
{
    start("defaults: {forceAfter: 45s}");
    add_pod("b", 0, "", "");
    taint(0, TAINT("a"));
    run_until(10);
    w.now = AT(100);
    w.taints[0] = "{key: a, effect: NoExecute, timeAdded: '2030-01-01T00:00:30Z'}";
    restart();
    run_until(200);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 145000);
}

Test(handover, a_pod_that_comes_due_anew_under_the_next_leader_inherits_no_wait)
{
    start("defaults: {forceAfter: 45s}");
    struct listed *pod = add_pod("b", 0, "", "");
    taint(0, TAINT("a"));
    run_until(10);
    pod->spec = "tolerations: [" TOLERATE("a", 20) "]";
    restart();
    w.unreadable[0] = true;
    run_until(40);
    w.unreadable[0] = false;
    run_until(200);
    cr_expect_geq(first_sent(ACTION_DELETE, "b"), 85000);
}

static void put_back_just_after_the_first_refusal(int restarts)
{
    start("defaults: {forceAfter: 45s}");
    add_pod("b", 0, "", "");
    taint(0, TAINT("a"));
    run_until(0.5);
    w.now = AT(100);
    w.taints[0] = "{key: a, effect: NoExecute, timeAdded: '2030-01-01T00:00:01Z'}";
    for (int i = 0; i < restarts; i++)
        restart();
    run_until(200);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 145000);
}

Test(handover, a_taint_that_was_put_back_at_once_inherits_no_wait)
{
    put_back_just_after_the_first_refusal(1);
}

Test(handover, a_taint_that_was_put_back_at_once_inherits_no_wait_from_two_leaders_ago)
{
    put_back_just_after_the_first_refusal(2);
}

Test(handover, the_wait_after_an_outage_runs_on)
{
    start("{}");
    add_pod("p", 0, "", "");
    taint(0, TAINT(UNREACHABLE));
    w.now = AT(100);
    engine_start_outage_wait(w.engine, w.now);
    restart_every_ten_seconds(110, 300);
    cr_expect_eq(first_sent(ACTION_EVICT, "p"), 190000);
}

Test(handover, the_wait_after_a_late_takeover_runs_on)
{
    start("{}");
    add_pod("p", 0, "", "");
    taint(0, TAINT(UNREACHABLE));
    w.now = AT(200);
    restart();
    restart_every_ten_seconds(210, 400);
    cr_expect_eq(first_sent(ACTION_EVICT, "p"), 290000);
}

Test(handover, the_node_limit_holds_and_a_draining_node_goes_on)
{
    start("maxNodesPerMinute: 2");
    add_pods('p', 6, 6, "");
    add_pod("later", 0, "", "tolerations: [" TOLERATE("a", 25) "]");
    for (int node = 0; node < 6; node++)
        taint(node, TAINT("a"));
    restart_every_ten_seconds(5, 130);
    cr_expect_eq(first_sent(ACTION_EVICT, "later"), 25000);
    for (int i = 0; i < 6; i++) {
        AUTO_FREE char *name = xasprintf("p%d", i);
        cr_expect_eq(first_sent(ACTION_EVICT, name), i / 2 * 60000, "%s", name);
    }
}

static void save_as_draining_since_now(void *context, const struct node *node,
                                       struct taint_clock *clock)
{
    stamps_add(context, id_of_taint(node->uid, &clock->taint), now().wall);
}

Test(handover, a_draining_node_goes_on_though_the_last_leader_saw_its_taint_later)
{
    start("maxNodesPerMinute: 1");
    add_pod("p", 0, "", "");
    add_pod("later", 1, "", "tolerations: [" TOLERATE("a", 20) "]");
    taint(0, TAINT("a"));
    taint(1, TAINT("a"));
    run_until(10);
    struct saved_waits saved = {0};
    engine_visit_clocks(w.engine, save_as_draining_since_now, &saved.draining);
    stamps_sort(&saved.draining);
    engine_restore_waits(w.engine, &saved, now());
    saved_waits_free(&saved);
    run_until(100);
    cr_expect_eq(first_sent(ACTION_EVICT, "later"), 20000);
}
