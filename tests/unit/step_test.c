// workload_step, on workloads that are written out by hand.
#include "tests/unit/support.h"
#include "workload/step.h"
#include "workload/timing.h"

enum { MOST = 8 };
#define NOW AT(0)

static struct {
    struct owner owner;
    struct workload_view view;
    struct pod pods[MOST];
    struct member members[MOST], *listed[MOST];
    struct candidate candidates[MOST];
} t;

static void workload(enum workload kind, int64_t replicas)
{
    memset(&t, 0, sizeof t);
    t.owner = (struct owner){kind, .replicas = replicas, .max_surge = 1};
    t.view = (struct workload_view){kind,
                                    &t.owner,
                                    t.listed,
                                    .complete = true,
                                    .read_at = NOW,
                                    .over_quota_at = LONG_AGO,
                                    .given_back_until = LONG_AGO,
                                    .new_since = NEVER};
}

static struct member *serving(void)
{
    struct member *member = t.listed[t.view.count] = &t.members[t.view.count];
    t.view.count++;
    *member = (struct member){"p",
                              "n",
                              .created_at = AT(-900),
                              .ready_at = AT(-900),
                              .runs_unready_since = NEVER,
                              .ready = true};
    return member;
}

// Under evictd/drain, with no policy.
static struct member *due(void)
{
    size_t i = t.view.count;
    struct member *member = serving();
    t.pods[i] = (struct pod){.workload = t.owner.workload, .ready = true};
    t.candidates[i] = (struct candidate){&t.pods[i],
                                         .due = true,
                                         .due_at = AT(-600),
                                         .node_failure = NO_NODE_FAILURE,
                                         .replace_first = 2 * MINUTE,
                                         .max_unavailable.automatic = true,
                                         .accepted_floor = INT64_MAX,
                                         .force_at = NEVER,
                                         .step.waits = NO_WAITS};
    member->candidate = &t.candidates[i];
    return member;
}

static struct member *detached(double at)
{
    static struct detachment record = {"o"};
    struct member *member = due();
    t.pods[t.view.count - 1].detachment = &record;
    member->detached = true;
    member->candidate->set.wanted = t.owner.replicas;
    member->candidate->detached_at = AT(at);
    member->candidate->available = member->candidate->replicas = t.owner.replicas;
    return member;
}

static struct member *starting(const char *node)
{
    struct member *member = serving();
    *member = (struct member){"new", node, .created_at = NOW, .runs_unready_since = NEVER,
                              .unschedulable = !*node};
    return member;
}

static struct pod_step step_of(const struct member *member)
{
    workload_step(&t.view, NOW);
    return member->candidate->step;
}

#define EXPECT_STEP(member, expected_action, expected_reason)                                      \
    do {                                                                                           \
        cr_expect_eq(step_of(member).action, expected_action);                                     \
        cr_expect_eq(step_of(member).reason, expected_reason);                                     \
    } while (0)

Test(step, floors)
{
    static const struct {
        int64_t replicas, rollout;
        struct max_unavailable setting;
        bool may_overlap;
        int64_t floor;
    } cases[] = {
        {3, 0, {.automatic = true}, false, 2}, {8, 2, {.automatic = true}, true, 6},
        {2, 5, {.automatic = true}, true, 1},  {1, 1, {.automatic = true}, true, 1},
        {1, 0, {.automatic = true}, false, 0}, {5, 0, {.count = 2}, true, 3},
        {5, 0, {.count = 9}, true, 0},         {5, 3, {.count = 0}, true, 5},
        {5, 0, {.percent = 50}, true, 3},      {0, 0, {.automatic = true}, true, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct owner owner = {.replicas = cases[i].replicas, .max_unavailable = cases[i].rollout};
        cr_expect_eq(floor_of(&owner, cases[i].setting, cases[i].may_overlap), cases[i].floor,
                     "case %zu", i);
    }
}

Test(step, a_daemon_set_and_a_pod_that_is_meant_to_end_have_no_floor)
{
    struct max_unavailable automatic = {.automatic = true};
    cr_expect(pod_has_floor(&(struct pod){.workload = WORKLOAD_OTHER}, automatic));
    cr_expect(!pod_has_floor(&(struct pod){.workload = WORKLOAD_DAEMON_SET}, automatic));
    cr_expect(
        !pod_has_floor(&(struct pod){.workload = WORKLOAD_OTHER, .meant_to_end = true}, automatic));
}

Test(step, a_stateful_sets_pod_waits_for_the_one_that_went_before)
{
    workload(WORKLOAD_STATEFUL_SET, 3);
    struct member *first = due(), *second = due();
    serving();
    EXPECT_STEP(second, POD_RELEASE, BECAUSE_OBSTACLE);
    for (unsigned request = REQUEST_REMOVING; request <= REQUEST_REMOVED; request++) {
        first->request = (enum member_request)request;
        EXPECT_STEP(second, POD_WAIT, AWAITS_SIBLINGS);
        cr_expect(step_of(second).by_floor);
    }
}

Test(step, a_pod_that_is_not_ready_goes_below_the_floor)
{
    workload(WORKLOAD_STATEFUL_SET, 3);
    struct member *pod = due();
    pod->ready = false;
    EXPECT_STEP(pod, POD_RELEASE, BECAUSE_OBSTACLE);
}

Test(step, an_accepted_floor_and_force_after_each_end_the_hold)
{
    workload(WORKLOAD_STATEFUL_SET, 3);
    struct member *pod = due();
    serving();
    pod->candidate->force_at = AT(1);
    cr_expect(step_of(pod).action == POD_WAIT && step_of(pod).until == AT(1));
    pod->candidate->force_at = NOW;
    cr_expect(step_of(pod).action == POD_RELEASE && step_of(pod).by_floor);
    pod->candidate->force_at = NEVER;
    pod->candidate->accepted_floor = 1;
    cr_expect(step_of(pod).action == POD_RELEASE && !step_of(pod).by_floor);
}

Test(step, the_floor_lets_no_pod_go_on_an_old_read_or_on_none)
{
    workload(WORKLOAD_STATEFUL_SET, 2);
    struct member *pod = due();
    serving();
    cr_expect_eq(step_of(pod).needs, NEEDS_PODS | NEEDS_OWNER | NEEDS_UNSPENT_BUDGET);
    t.view.unreadable = true;
    EXPECT_STEP(pod, POD_WAIT, AWAITS_READ);
    t.view.unreadable = false;
    t.view.owner = NULL;
    EXPECT_STEP(pod, POD_WAIT, AWAITS_READ);
}

Test(step, a_sibling_on_a_failed_node_is_not_available)
{
    workload(WORKLOAD_STATEFUL_SET, 2);
    struct member *pod = due();
    serving()->node_down = true;
    EXPECT_STEP(pod, POD_WAIT, AWAITS_SIBLINGS);
}

Test(step, a_detached_pod_stays_however_long_for_a_replacement_that_has_a_node)
{
    workload(WORKLOAD_DEPLOYMENT, 3);
    struct member *pod = detached(-600);
    serving(), serving();
    struct member *replacement = starting("m");
    EXPECT_STEP(pod, POD_WAIT, AWAITS_START);
    cr_expect(step_of(pod).by_floor && step_of(pod).awaited == replacement);
    pod->candidate->max_unavailable = (struct max_unavailable){.percent = 100};
    EXPECT_STEP(pod, POD_RELEASE, AWAITS_START);
}

Test(step, a_replacement_is_available_after_min_ready_seconds)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    t.owner.min_ready = 20 * SECOND;
    struct member *pod = detached(-30), *replacement = starting("m");
    replacement->ready = true;
    replacement->ready_at = AT(-19);
    EXPECT_STEP(pod, POD_WAIT, AWAITS_START);
    cr_expect_eq(workload_step(&t.view, NOW).changes_at, AT(1));
    replacement->ready_at = AT(-20);
    EXPECT_STEP(pod, POD_RELEASE, BECAUSE_REPLACED);
}

Test(step, without_room_a_pod_goes_after_replace_first_and_only_within_the_floor)
{
    for (int64_t replicas = 1; replicas <= 2; replicas++) {
        workload(WORKLOAD_DEPLOYMENT, replicas);
        struct member *pod = detached(-119), *replacement = starting("");
        if (replicas > 1)
            serving();
        enum pod_action in_the_end = replicas > 1 ? POD_RELEASE : POD_WAIT;
        EXPECT_STEP(pod, POD_WAIT, AWAITS_NODE);
        replacement->kept_out = true;
        EXPECT_STEP(pod, in_the_end, AWAITS_NODE);
        replacement->kept_out = false;
        pod->candidate->detached_at = AT(-120);
        EXPECT_STEP(pod, in_the_end, AWAITS_NODE);
    }
}

Test(step, a_pod_goes_back_before_it_makes_room_in_a_quota)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    struct member *pod = detached(-1);
    serving();
    t.owner.over_quota = true;
    cr_expect(step_of(pod).action == POD_WAIT && step_of(pod).give_back);
}

Test(step, a_detached_pod_waits_through_a_blip_of_under_a_minute)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    struct member *pod = detached(-70);
    starting("m");
    pod->ready = false;
    pod->ready_at = AT(-59);
    cr_expect(step_of(pod).action == POD_WAIT && step_of(pod).until == AT(1));
    pod->ready_at = AT(-60);
    cr_expect_eq(step_of(pod).action, POD_RELEASE);
}

Test(step, a_pod_goes_back_from_a_failed_node_only_if_its_workload_wants_no_pods)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    struct member *pod = detached(-1);
    t.owner.replicas = 0;
    cr_expect(step_of(pod).give_back);
    pod->node_down = true;
    cr_expect(step_of(pod).give_back);
    t.owner.replicas = 1;
    pod->candidate->due = false;
    serving();
    cr_expect(!step_of(pod).give_back);
}

Test(step, a_pod_goes_back_only_if_its_replica_set_can_then_delete_no_pod_that_is_needed)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    struct member *pod = detached(-1), *replacement = starting("m");
    pod->candidate->due = false;
    cr_expect(step_of(pod).give_back && !step_of(pod).redundant);
    pod->candidate->set.wanted = 0;
    cr_expect(!step_of(pod).give_back, "a rollout has scaled its ReplicaSet down");
    pod->candidate->set.wanted = 1;
    pod->ready = false;
    cr_expect(!step_of(pod).give_back);
    replacement->ready = true;
    cr_expect(step_of(pod).give_back && step_of(pod).redundant);
}

Test(step, a_ready_condition_from_before_a_failure_is_not_believed_until_the_node_has_reported)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    struct member *pod = detached(-20);
    starting("m");
    pod->candidate->due = false;
    pod->candidate->node_failure = (struct node_failure){AT(-30), AT(-1)};
    cr_expect(!step_of(pod).give_back && step_of(pod).until == AT(14));
    pod->ready_at = NOW;
    cr_expect(step_of(pod).give_back);
}

Test(step, a_node_that_blinks_releases_no_pod_that_its_floor_holds)
{
    workload(WORKLOAD_STATEFUL_SET, 3);
    struct member *pod = due();
    serving();
    pod->node_down = true;
    pod->candidate->node_failure = (struct node_failure){AT(-2), NEVER};
    pod->candidate->failure_believed_at = AT(58);
    cr_expect(step_of(pod).action == POD_WAIT && step_of(pod).until == AT(58));
    pod->ready = false;
    pod->ready_at = AT(-2);
    cr_expect_eq(step_of(pod).action, POD_WAIT);
    pod->candidate->failure_believed_at = NOW;
    cr_expect_eq(step_of(pod).action, POD_RELEASE);
    pod->node_down = false;
    pod->candidate->node_failure.ended_at = AT(-1);
    cr_expect(step_of(pod).action == POD_WAIT && step_of(pod).until == AT(58));
}

Test(step, a_pod_of_a_dead_node_is_replaced_first_until_its_deadline_for_that_failure)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    struct member *pod = due();
    pod->node_down = true;
    pod->ready = false;
    cr_expect_eq(step_of(pod).action, POD_DETACH);
    pod->candidate->due_to_failure = true;
    cr_expect_eq(step_of(pod).action, POD_RELEASE);
}

Test(step, a_caller_waits_for_a_full_quota_only_while_another_move_may_make_room)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    struct member *pod = due();
    t.view.over_quota_at = NOW;
    cr_expect_eq(step_of(pod).action, POD_DETACH);
    pod->candidate->for_caller = true;
    cr_expect_eq(step_of(pod).action, POD_RELEASE);
    t.view.room_expected_until = AT(1);
    cr_expect_eq(step_of(pod).action, POD_DETACH);
}

Test(step, a_leader_with_a_standby_goes_at_once_when_its_downtime_is_accepted)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    struct member *pod = due(), *standby = serving();
    standby->ready = false;
    standby->runs_unready_since = standby->ready_at;
    cr_expect(step_of(pod).action == POD_DETACH && step_of(pod).has_standby);
    pod->candidate->accepted_floor = 0;
    cr_expect_eq(step_of(pod).action, POD_RELEASE);
    standby->node_down = true;
    cr_expect_eq(step_of(pod).action, POD_DETACH);
    standby->node_down = false;
    standby->trouble = "CrashLoopBackOff";
    cr_expect_eq(step_of(pod).action, POD_DETACH);
}

Test(step, a_standby_that_is_being_evicted_lets_no_leader_go)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    struct member *pod = due(), *standby = serving();
    standby->ready = false;
    standby->runs_unready_since = standby->ready_at;
    pod->candidate->for_caller = true;
    cr_expect_eq(step_of(pod).action, POD_RELEASE);
    standby->request = REQUEST_DOUBTFUL;
    cr_expect_eq(step_of(pod).action, POD_DETACH);
}

// Its ReplicaSet would count both, delete a third pod, and be one short once the Eviction lands.
Test(step, a_pod_does_not_go_back_beside_a_siblings_eviction_nor_the_reverse)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    struct member *pod = detached(-1), *sibling = due();
    pod->candidate->due = false;
    cr_expect(step_of(pod).give_back);
    t.view.has_removal_in_doubt = true;
    cr_expect(!step_of(pod).give_back);

    t.view.has_removal_in_doubt = false;
    sibling->ready = false;
    t.view.has_surplus = true;
    t.view.given_back_until = AT(5);
    EXPECT_STEP(sibling, POD_WAIT, AWAITS_SURPLUS);
}

static struct pod_step step_at(const struct member *member, double seconds)
{
    struct candidate *candidate = member->candidate;
    workload_step(&t.view, AT(seconds));
    return candidate->step;
}

Test(step, an_unready_pod_that_waits_for_room_gets_the_same_answer_each_time)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    detached(-5);
    struct member *pod = due();
    pod->ready = false;
    pod->ready_at = AT(-1);
    pod->candidate->budget_refused = true;
    for (int i = 0; i < 3; i++)
        cr_expect_eq(step_at(pod, 0).action, POD_RELEASE);
}

Test(step, a_blink_does_not_lower_the_count_that_a_detachment_records)
{
    workload(WORKLOAD_DEPLOYMENT, 3);
    struct member *pod = due();
    pod->node_down = serving()->node_down = true;
    pod->candidate->failure_believed_at = AT(50);
    serving();
    cr_expect_eq(step_of(pod).action, POD_DETACH);
    cr_expect_eq(step_of(pod).available, 3);
}

Test(step, a_pod_on_a_tainted_node_adds_itself_to_the_count_that_a_sibling_recorded)
{
    workload(WORKLOAD_DEPLOYMENT, 4);
    t.owner.max_surge = 2;
    serving();
    detached(-1)->candidate->available = 2;
    struct member *pod = due();
    pod->landed_on_tainted_node = true;
    cr_expect_eq(step_of(pod).available, 3);
}

Test(step, a_pod_waits_for_the_replacement_of_a_sibling_that_left_for_its_own)
{
    workload(WORKLOAD_DEPLOYMENT, 4);
    struct member *first = detached(-9), *second = detached(-5);
    first->candidate->available = second->candidate->available = 2;
    serving();
    starting("n")->created_at = AT(-8);
    serving()->created_at = AT(-4);
    step_at(second, 0);
    first->state = MEMBER_TERMINATING;
    cr_expect_eq(step_at(second, 1).action, POD_WAIT);
}

Test(step, the_wait_to_go_back_uses_up_none_of_replace_first)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    struct member *pod = detached(-1);
    pod->candidate->max_unavailable = (struct max_unavailable){.percent = 100};
    pod->candidate->replace_first = 20 * SECOND;
    t.owner.replicas = 1;
    t.view.has_removal_in_doubt = true;
    cr_assert(!step_at(pod, 0).give_back);
    t.view.has_removal_in_doubt = false;
    cr_assert(step_at(pod, 30).give_back);
    pod->detached = false;
    t.pods[0].detachment = NULL;
    cr_expect_eq(step_at(pod, 31).action, POD_DETACH);
}

Test(step, a_read_of_the_workload_does_not_restart_the_wait_to_go_back)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    struct member *pod = detached(-1);
    t.view.has_removal_in_doubt = true;
    pod->candidate->due = false;
    cr_assert(!step_at(pod, 0).give_back);
    pod->candidate->due = true;
    t.view.complete = false;
    cr_assert_eq(step_at(pod, 30).reason, AWAITS_READ);
    t.owner.replicas = 1;
    t.view.complete = true;
    cr_expect_eq(step_at(pod, 31).until, AT(45));
    cr_expect(step_at(pod, 45).give_back);
}

Test(step, a_gap_between_two_evictions_does_not_restart_the_wait_to_go_back)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    struct member *pod = detached(-1);
    pod->candidate->due = false;
    t.view.has_removal_in_doubt = true;
    cr_assert(!step_at(pod, 0).give_back);
    t.view.has_removal_in_doubt = false;
    cr_assert(step_at(pod, 7).give_back);
    t.view.has_removal_in_doubt = true;
    cr_expect(!step_at(pod, 8).give_back);
    cr_expect(step_at(pod, 45).give_back);
}

Test(step, force_after_begins_anew_for_a_replacement_that_starts)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    struct member *pod = detached(0);
    starting("other");
    pod->candidate->force_after = 5 * MINUTE;
    pod->candidate->force_at = AT(200); // It had waited for room under maxSurge.
    cr_expect_eq(step_at(pod, 200).until, AT(420));
    t.view.has_surplus = true;
    cr_expect_eq(step_at(pod, 300).action, POD_WAIT);
    t.view.complete = false;
    cr_expect_eq(step_at(pod, 301).action, POD_WAIT);
    t.view.has_surplus = false;
    t.view.complete = true;
    cr_expect_eq(step_at(pod, 419).action, POD_WAIT);
    cr_expect_eq(step_at(pod, 420).action, POD_RELEASE);
}

Test(step, a_pod_that_was_refused_after_its_wait_for_max_surge_does_not_wait_again)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    detached(-500);
    struct member *pod = due();
    serving()->created_at = AT(-400);
    pod->candidate->step.waits.waiting_since = AT(-300);
    pod->candidate->force_at = AT(-1);
    cr_assert_eq(step_of(pod).action, POD_WAIT); // Its sibling is about to make room.
    pod->candidate->step.waits.waiting_since = AT(-300);
    pod->candidate->last_try_failed = true;
    cr_expect_eq(step_of(pod).action, POD_RELEASE);
}

Test(step, an_unready_pod_whose_patches_fail_gets_another_eviction)
{
    workload(WORKLOAD_DEPLOYMENT, 1);
    struct member *pod = due();
    pod->ready = t.pods[0].ready = false;
    pod->candidate->budget_refused = pod->candidate->detach_failed = true;
    cr_assert_eq(step_at(pod, 0).action, POD_DETACH);
    cr_expect_eq(step_at(pod, 120).action, POD_RELEASE);
    cr_expect_eq(step_at(pod, 121).action, POD_RELEASE);
    pod->candidate->awaits_retry = true;
    step_at(pod, 122);
    cr_expect_eq(step_at(pod, 123).action, POD_DETACH);
}

Test(step, an_unknown_owner_wants_what_it_had_until_it_has_made_no_successor_for_30_s)
{
    struct unknown_owner owner = {0};
    cr_expect_eq(unknown_owner_wants(&owner, 3, 0, AT(0)), 3);
    cr_expect_eq(unknown_owner_wants(&owner, 2, 1, AT(1)), 3);
    cr_expect_eq(unknown_owner_wants(&owner, 2, 0, AT(100)), 3);
    cr_expect_eq(unknown_owner_wants(&owner, 2, 0, AT(129)), 3);
    cr_expect_eq(unknown_owner_wants(&owner, 2, 0, AT(130)), 2);
}

// A pod of a StatefulSet of three, which may go and has a Service.
static struct member *behind_a_service(span_t unready_for)
{
    workload(WORKLOAD_STATEFUL_SET, 3);
    struct member *pod = due();
    serving();
    serving();
    pod->candidate->has_service = true;
    pod->candidate->unready_for = unready_for;
    return pod;
}

static struct pod_step set_unready_at(struct member *pod, double seconds)
{
    pod->set_unready = true;
    pod->candidate->unready_at = AT(seconds);
    return step_at(pod, seconds);
}

Test(step, unready_for_counts_from_the_patch_and_not_from_the_dry_run)
{
    struct member *pod = behind_a_service(5 * SECOND);
    pod->candidate->passed_dry_run = true;
    cr_assert_eq(step_at(pod, 0).action, POD_SET_UNREADY);
    struct pod_step step = set_unready_at(pod, 4);
    cr_expect(step.action == POD_WAIT && step.reason == AWAITS_ROUTES && step.until == AT(9));
    step = step_at(pod, 9);
    cr_expect(step.action == POD_RELEASE && !(step.needs & NEEDS_UNSPENT_BUDGET));
}

Test(step, the_routes_settle_anew_after_the_kubelet_has_come)
{
    struct member *pod = behind_a_service(5 * SECOND);
    set_unready_at(pod, 0);
    pod->set_unready = false;
    cr_expect_eq(step_at(pod, 1).action, POD_SET_UNREADY);
    cr_expect_eq(set_unready_at(pod, 1).until, AT(5));
    cr_expect_eq(set_unready_at(pod, 4).until, AT(7));
}

Test(step, the_wait_ends_if_the_routes_never_settle_or_no_patch_lands)
{
    struct member *pod = behind_a_service(12 * SECOND);
    set_unready_at(pod, 0);
    cr_expect_eq(set_unready_at(pod, 31).until, AT(32));
    pod->set_unready = false;
    cr_expect_eq(step_at(pod, 32).action, POD_RELEASE);

    pod = behind_a_service(5 * SECOND);
    pod->candidate->passed_dry_run = true;
    cr_expect_eq(step_at(pod, 0).until, AT(25));
    cr_expect_eq(step_at(pod, 25).action, POD_RELEASE);
}

Test(step, an_unready_pod_counts_for_no_floor_and_is_kept_by_its_own)
{
    struct member *pod = behind_a_service(5 * SECOND), *sibling = due();
    t.members[2].ready = false;
    set_unready_at(pod, 0);
    EXPECT_STEP(sibling, POD_WAIT, AWAITS_SIBLINGS);
    t.members[1].ready = false;
    cr_expect_eq(step_at(pod, 5).reason, AWAITS_SIBLINGS);
    pod->set_unready = false;
    cr_expect_eq(step_at(pod, 10).action, POD_WAIT);
}

Test(step, some_pods_go_without_being_set_unready)
{
    struct member *pod = behind_a_service(5 * SECOND);
    t.view.count = 1; // It is the last.
    t.owner.replicas = 1;
    cr_expect_eq(step_of(pod).action, POD_RELEASE);

    bool *reasons[] = {&t.candidates[0].stays_ready, &t.candidates[0].at_hard_end,
                       &t.candidates[0].due_to_failure};
    for (size_t i = 0; i < COUNT(reasons); i++) {
        pod = behind_a_service(5 * SECOND);
        *reasons[i] = true;
        cr_expect_eq(step_of(pod).action, POD_RELEASE, "case %zu", i);
    }
}

Test(step, a_ready_pod_waits_for_the_list_of_services_and_for_its_budget_to_catch_up)
{
    struct member *pod = behind_a_service(5 * SECOND);
    pod->candidate->has_service = false;
    pod->candidate->services_unread = true;
    EXPECT_STEP(pod, POD_WAIT, AWAITS_READ);
    pod->candidate->services_unread = false;
    pod->candidate->budget_spent_until = AT(5);
    EXPECT_STEP(pod, POD_WAIT, AWAITS_BUDGET);
    cr_expect_eq(step_at(pod, 5).action, POD_RELEASE);
}

Test(step, the_end_of_replace_first_skips_the_services_only_if_reads_fail)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    struct member *pod = detached(-1000);
    pod->candidate->unready_for = 5 * SECOND;
    pod->candidate->max_unavailable = (struct max_unavailable){.percent = 100};
    t.view.complete = false;
    EXPECT_STEP(pod, POD_WAIT, AWAITS_READ);
    t.view.unreadable = true;
    EXPECT_STEP(pod, POD_RELEASE, AWAITS_READ);
}

static struct member *started(double at)
{
    struct member *member = serving();
    member->created_at = AT(-10);
    member->ready_at = AT(at);
    return member;
}

Test(step, a_pod_that_was_ready_before_another_left_is_the_last_choice_for_its_replacement)
{
    for (int ready = 1; ready <= 2; ready++) {
        workload(WORKLOAD_DEPLOYMENT, 3);
        t.view.new_since = AT(-11);
        struct departure second = {"b", AT(-6)}, first = {"a", AT(-6), .next = &second};
        t.view.departures = &first;
        started(-7);
        struct member *one = started(-1), *other = ready == 2 ? started(-1) : starting("n");
        workload_step(&t.view, NOW);
        cr_expect(first.replacement == one && second.replacement == other);
        cr_expect_eq(second.state, ready == 2 ? DEPARTURE_RECOVERED : DEPARTURE_LACKING);
        t.view.departures = NULL;
    }
}

Test(step, a_detached_pod_keeps_the_replacement_that_started_before_it_left)
{
    workload(WORKLOAD_DEPLOYMENT, 2);
    t.view.new_since = AT(-11);
    struct departure second = {"b", AT(-6)}, first = {"a", AT(-6), true, .next = &second};
    t.view.departures = &first;
    struct member *early = started(-7), *late = started(-1);
    workload_step(&t.view, NOW);
    cr_expect(first.replacement == early && second.replacement == late);
    t.view.departures = NULL;
}
