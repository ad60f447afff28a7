// When the watch of pods can stand in for a list of a workload's own pods.
#include "tests/unit/web.h"

TestSuite(freshness, .fini = stop);

// The replacement is Ready at 5 s, when the workload's first list is too old to count on.
static void list_the_node_at(double seconds)
{
    start("defaults: {replaceFirst: 2m}");
    deploy(1, "");
    taint(0, TAINT("a"));
    run_until(seconds);
    cr_assert_eq(web.lists, 1);
    w.wants_list[0] = true;
}

static void expect_lists_at_the_eviction(size_t lists)
{
    run_until(5);
    cr_expect_eq(first_sent(ACTION_EVICT, "w0"), 5000);
    cr_expect_eq(web.lists, lists);
}

Test(freshness, a_watch_that_has_got_to_another_list_saves_a_list)
{
    list_the_node_at(4);
    expect_lists_at_the_eviction(1);
}

Test(freshness, a_list_from_long_ago_saves_none)
{
    list_the_node_at(1);
    expect_lists_at_the_eviction(2);
}

Test(freshness, a_watch_that_is_behind_that_list_saves_none)
{
    list_the_node_at(4);
    unsigned version = web.version;
    web.version += 100;
    run_until(4.5);
    web.version = version; // The replacement's event is one from before the list.
    expect_lists_at_the_eviction(2);
}

Test(freshness, a_watch_that_has_missed_an_event_saves_none)
{
    list_the_node_at(4);
    web.version += 10;
    engine_pod_event_missed(w.engine, web.version);
    expect_lists_at_the_eviction(2);
}
