// Aborts, forceAfter, and the order of Eviction, patch and DELETE.
#include "eviction/removal.h"
#include "tests/unit/web.h"

#define REPLICA(hash)                                                                              \
    "labels: {pod-template-hash: " hash "}, ownerReferences: [{apiVersion: apps/v1, "              \
    "kind: ReplicaSet, name: web-" hash ", uid: " hash ", controller: true}]"

TestSuite(removal, .fini = stop);

static struct listed *hold_an_eviction(void)
{
    start("{}");
    w.hold_for = 25 * SECOND;
    struct listed *pod = add_pod("h", 0, "", "tolerations: [{key: kept}]");
    taint(0, TAINT("a"));
    run_until(2);
    cr_assert_eq(w.held_count, 1);
    return pod;
}

static void expect_saved(const struct listed *pod)
{
    run_until(2); // No time passes.
    cr_expect_eq(w.aborted, 1, "at once");
    run_until(100);
    cr_expect(!pod->gone && w.sent_count == 1 && !engine_in_flight(w.engine));
}

Test(removal, the_last_taint_going_aborts)
{
    struct listed *pod = hold_an_eviction();
    taint(0, "");
    expect_saved(pod);
    cr_expect_eq(w.notices[NOTICE_CANCELLED], 1);
}

Test(removal, one_of_two_taints_going_aborts)
{
    struct listed *pod = hold_an_eviction();
    taint(0, TAINT("kept"));
    expect_saved(pod);
}

Test(removal, a_new_toleration_aborts)
{
    struct listed *pod = hold_an_eviction();
    pod->spec = "tolerations: [{key: a}]";
    show_pod(pod);
    expect_saved(pod);
}

Test(removal, a_pause_aborts)
{
    struct listed *pod = hold_an_eviction();
    set_policy("paused: true");
    expect_saved(pod);
}

Test(removal, a_dry_run_aborts)
{
    struct listed *pod = hold_an_eviction();
    set_policy("dryRun: true");
    expect_saved(pod);
}

Test(removal, losing_the_lease_aborts)
{
    struct listed *pod = hold_an_eviction();
    engine_set_active(w.engine, false, w.now);
    expect_saved(pod);
}

Test(removal, after_an_abort_the_next_taint_must_pass_the_limits)
{
    start("maxNodesPerMinute: 1");
    w.hold_for = 25 * SECOND;
    add_pod("h", 0, "", "");
    taint(0, TAINT("a"));
    run_until(2);
    taint(0, TAINT("b"));
    run_until(59);
    cr_expect(w.aborted == 1 && w.sent_count == 1);
    run_until(61);
    cr_expect_eq(w.sent_count, 2);
}

Test(removal, a_pod_that_was_being_forced_takes_no_other_taint_past_the_node_limit)
{
    start("{maxNodesPerMinute: 1, defaults: {forceAfter: 0s}}");
    w.hold_for = 5 * SECOND;
    add_pod("h", 0, "", "");
    taint(0, TAINT("a"));
    run_until(1);
    engine_outcome(w.engine, w.held[--w.held_count].ticket, OUTCOME_BUDGET, "", 0, w.now);
    taint(0, TAINT("b"));
    run_until(59);
    cr_expect_eq(w.sent_count, 1);
    run_until(61);
    cr_expect_eq(w.sent_count, 2);
}

Test(removal, a_taint_may_go_while_a_terminating_pod_awaits_its_answer)
{
    struct listed *pod = hold_an_eviction();
    pod->terminating = true;
    show_pod(pod);
    show_pod(add_pod("p", 0, "", "tolerations: [{key: a}]"));
    taint(0, TAINT("b"));
    run_until(3);
    cr_expect_eq(first_sent(ACTION_EVICT, "p"), 2000);
}

Test(removal, another_change_aborts_nothing)
{
    struct listed *pod = hold_an_eviction();
    taint(0, TAINT("a") "," TAINT("b"));
    show_pod(pod);
    run_until(100);
    cr_expect(pod->gone && !w.aborted && w.sent_count == 1);
}

Test(removal, a_siblings_eviction_aborts_a_delete)
{
    start("defaults: {forceAfter: 10s}");
    w.hold_deletes_for = 5 * SECOND;
    add_pod("b", 0, OWNER("ReplicaSet", "o"), "");
    add_pod("later", 0, OWNER("ReplicaSet", "o"), "tolerations: [" TOLERATE("a", 12) "]");
    taint(0, TAINT("a"));
    run_until(21);
    cr_expect(w.aborted == 1 && !w.pods[0].gone);
    run_until(28);
    cr_expect(w.pods[0].gone);
}

Test(removal, progress_counts_across_a_deployments_replica_sets)
{
    start("{}");
    add_pod("b", 0, REPLICA("old"), "");
    add_pod("later", 0, REPLICA("new"), "tolerations: [" TOLERATE("a", 290) "]");
    taint(0, TAINT("a"));
    run_until(600);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 590000);
}

Test(removal, an_eviction_by_someone_else_is_progress)
{
    start("defaults: {forceAfter: 10s}");
    add_pod("b", 0, OWNER("ReplicaSet", "o"), "");
    struct listed *other = add_pod("other", 0, OWNER("ReplicaSet", "o"), "tolerations: [{key: a}]");
    taint(0, TAINT("a"));
    run_until(7);
    other->terminating = true;
    other->deleted = w.now;
    other->version = ++web.version;
    struct pod *evicted = pod_object(other);
    evicted->disruption = DISRUPTION_EVICTION_API;
    engine_put_pod(w.engine, evicted, SEEN_LIVE, now());
    run_until(60);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 17000);
}

Test(removal, each_taint_has_its_own_wait)
{
    start("rules: [{name: b, match: {taints: [b]}, forceAfter: 20s}]");
    add_pod("b", 0, "", "");
    taint(0, TAINT("a"));
    run_until(100);
    taint(0, TAINT("b"));
    run_until(200);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 120000);
}

Test(removal, a_second_taint_does_not_start_the_wait_again)
{
    start("defaults: {forceAfter: 20s}");
    add_pod("b", 0, "", "");
    taint(0, TAINT("a"));
    run_until(15);
    taint(0, TAINT("a") "," TAINT("b"));
    run_until(60);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 20000);
}

Test(removal, after_a_failed_delete_comes_an_eviction_and_a_fresh_patch)
{
    static const enum action_kind cycle[] = {ACTION_EVICT, ACTION_SET_DISRUPTION, ACTION_DELETE};
    start("{}");
    w.delete_answer = OUTCOME_FORBIDDEN;
    add_pod("b", 0, "", "");
    taint(0, TAINT(UNREACHABLE));
    run_until(100);
    cr_expect(w.sent_count > 60 && w.sent_count < 150, "it backs off");
    for (size_t i = 0; i < w.sent_count; i++)
        cr_expect_eq(w.sent[i].kind, cycle[i % COUNT(cycle)], "request %zu", i);
    w.blocked_answer = OUTCOME_ACCEPTED;
    run_until(106);
    cr_expect_eq(w.notices[NOTICE_EVICTED], 1);
}

Test(removal, a_throttled_patch_is_tried_again_but_does_not_stop_the_delete)
{
    start("{}");
    w.mark_answer = OUTCOME_THROTTLED;
    add_pod("b", 0, "", "");
    taint(0, TAINT(UNREACHABLE));
    run_until(10);
    cr_expect_eq(count_sent(ACTION_SET_DISRUPTION, "b"), 3);
    cr_expect(w.pods[0].gone);
}

Test(removal, an_unsent_patch_is_not_done)
{
    start("{}");
    w.mark_answer = OUTCOME_UNSENT;
    add_pod("b", 0, "", "");
    taint(0, TAINT(UNREACHABLE));
    run_until(100);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), -1);
    w.mark_answer = OUTCOME_SERVER;
    run_until(106);
    cr_expect(w.pods[0].gone);
}

Test(removal, a_namespace_that_takes_no_eviction_gets_the_delete_at_once)
{
    start("defaults: {forceAfter: never}");
    w.blocked_answer = OUTCOME_NAMESPACE_TERMINATING;
    add_pod("b", 0, "", "");
    taint(0, TAINT("a"));
    run_until(1);
    cr_expect_eq(first_sent(ACTION_DELETE, "b"), 0);
}

Test(removal, a_listed_pod_that_is_said_to_be_gone_gets_one_warning)
{
    start("{}");
    w.blocked_answer = OUTCOME_GONE;
    add_pod("b", 0, "", "");
    taint(0, TAINT("a"));
    run_until(60);
    cr_expect_eq(w.notices[NOTICE_FAILED], 1);
}

Test(removal, a_pod_that_is_alive_again_is_removed)
{
    start("{}");
    struct listed *pod = add_pod("p", 0, "", "");
    pod->terminating = true;
    taint(0, TAINT("a"));
    run_until(10);
    pod->terminating = false;
    w.wants_list[0] = true;
    run_until(20);
    cr_expect_eq(first_sent(ACTION_EVICT, "p"), 10000);
    cr_expect_eq(w.notices[NOTICE_EVICTED], 1);
}

Test(removal, the_request_for_a_pod_that_has_gone_ends_with_the_lease)
{
    start("{}");
    w.hold_for = 30 * SECOND;
    struct listed *pod = add_pod("h", 0, "", "");
    taint(0, TAINT("a"));
    run_until(1);
    remove_pod(pod);
    cr_assert_eq(w.aborted, 0);
    engine_set_active(w.engine, false, w.now);
    cr_expect_eq(w.aborted, 1);
}

Test(removal, an_eviction_that_the_floor_allowed_does_not_turn_into_force)
{
    start("{}");
    struct removal removal = {.state = REMOVAL_SENDING};
    struct force_waits due = {0};
    *APPEND(due.items, due.count) = (struct force_wait){.force_after = SECOND};
    removal_step(&removal,
                 &(struct removal_event){
                     .kind = ON_DUE, .sent.kind = ACTION_EVICT, .due = &due, .by_floor = true},
                 AT(5));
    cr_expect(removal.state == REMOVAL_SENDING && !removal.by_floor);
    force_waits_free(&removal.waits);
}
