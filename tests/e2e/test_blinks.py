"""A node that fails for a moment changes nothing in a drain, and a dead one ends it in order."""
import time

import pytest

from cluster.objects import UNREACHABLE, toleration
from commanding import Command
from draining import add_budget, add_spare, deploy, eventually, kill_node
from mishaps import (MARKS, TEMPTATION, emptying, evicted, report_node, report_pods, staying,
                     wait_failure_taints, wait_replacements)
from replacing import assert_settles
from scene import SLACK, sleep_until

pytestmark = MARKS
BLINK = 60
by_either = pytest.mark.parametrize("by", ["drain", "caller"])


def wait_held(case, old):
    """Returns the pods that wait for the first new one, which does not start."""
    def held():
        on_node = case.running("web")
        return len(on_node) == max(len(old) - 1, 1) and len(staying(case)) > len(on_node) and (
            list(on_node))

    return eventually(held, "a new pod")


@by_either
def test_the_floor_of_a_node_that_stays_dead_holds_for_a_minute(case, by):
    old = deploy(case, "web", 3, kind="StatefulSet")
    add_spare(case, stalled=True)
    with emptying(case, by, old):
        held = wait_held(case, old)
        died = time.time()
        kill_node(case)
        known = time.time()
        sleep_until(died + BLINK - 2)  # The node's condition has whole seconds.
        assert len(evicted(case)) == 1
        sleep_until(known + BLINK + 2 * SLACK)
        assert sorted(evicted(case)[1:]) == held


@by_either
@pytest.mark.parametrize("kind, replicas", [("StatefulSet", 3), ("Deployment", 1)])
def test_nothing_more_leaves_a_node_that_is_not_ready_for_2_s(case, by, kind, replicas):
    old = deploy(case, "web", replicas, kind=kind)
    spare = add_spare(case, stalled=True)
    with emptying(case, by, old):
        held = wait_held(case, old)
        before = staying(case)
        failed = report_node(case, "False")
        report_pods(case, held, False)
        wait_failure_taints(case, 2)
        sleep_until(failed + 2)
        # A node that comes back reports its pods up to 10 s later.
        sleep_until(report_node(case, "True") + 9)
        assert staying(case) == before and not set(held) & set(evicted(case))
        report_pods(case, held, True)
        time.sleep(TEMPTATION)
        assert staying(case) == before and not set(held) & set(evicted(case))
        case.kubelet.resume(spare)
        assert_settles(case, "web", replicas, [spare])


def test_pods_that_are_set_unready_before_their_node_is_known_to_have_failed_stay(case):
    """The watches of nodes and pods have no order between them."""
    old = deploy(case, "web", 3, kind="StatefulSet")
    add_spare(case, stalled=True)
    with emptying(case, "drain", old):
        held = wait_held(case, old)
        report_pods(case, held, False)
        time.sleep(0.5)
        report_node(case, "False")
        case.assert_untouched(*held, until=time.time() + TEMPTATION)


def test_a_deadline_under_a_failure_taint_does_not_move(case):
    tolerated = 8
    [old] = deploy(case, "web", tolerations=[toleration(UNREACHABLE, tolerated)])
    add_spare(case, stalled=True)
    with emptying(case, "drain", [old]):
        wait_replacements(case, [old])
        died = time.time()
        kill_node(case)
        case.assert_removed(old, died + tolerated, time.time() - died + SLACK)


@pytest.mark.parametrize("budget", [True, False], ids=["budget", "no-budget"])
def test_the_drain_of_a_dead_node_replaces_a_lone_replica_first_and_ends(case, budget):
    [old] = deploy(case, "web")
    spare = add_spare(case, stalled=True)
    if budget:
        add_budget(case, "web")
    kill_node(case)
    eventually(lambda: not any(each["status"]["currentHealthy"] for each in case.api.items(
        "PodDisruptionBudget", case.namespace)), "the budget's status")
    drain = Command(case, "drain", case.node, "--yes")
    [new] = wait_replacements(case, [old])
    drain.goes_on()
    assert case.removals() == []
    case.kubelet.resume(spare)
    drain.ends(0)
    assert assert_settles(case, "web", 1, [spare], stuck=case.node) == [new]
    assert case.removal(old).resource == "pods/eviction"
