"""A quota costs nothing extra: a replacement is created as soon as there is room for it."""
import contextlib
import time

import pytest

from calling import assert_drained, kubectl_drain
from cluster import wait_for
from cluster.objects import UNREACHABLE, toleration
from commanding import Command
from draining import add_spare, allow_new_pods, delays, deploy, edit, eventually, kill_node
from mishaps import (DRAIN, FAILS_OVER, MARKS, deploy_lone, downtime, emptying, evicted,
                     wait_replacements)
from replacing import assert_settles
from scene import SLACK, sleep_until
from test_floor import counting, fewest, fill_quota

pytestmark = MARKS
CREATED_WITHIN = 5
# A ReplicaSet that was refused tries again after about 10, 20, 41 and 82 s.
BACKED_OFF = 23


@contextlib.contextmanager
def quota(case, used, room=0):
    """It ends with the block, since the end of a watch needs room for a pod."""
    fill_quota(case, used)
    try:
        set_quota(case, used + room)
        yield
    finally:
        allow_new_pods(case)


def set_quota(case, count):
    """Returns once admission, which reads the status, can know of it."""
    hard = {"pods": str(count)}
    edit(case, "ResourceQuota", "full", hard=hard)
    eventually(lambda: case.api.get("ResourceQuota", case.namespace, "full")["status"]["hard"]
               == hard, "the quota's status")


def creations(case, since=0, **fields):
    return case.audit.requests(since, case.namespace, agent="kube-controller-manager",
                               verb="create", resource="pods", **fields)


def test_six_lone_replicas_take_turns_at_room_for_one_more_pod(case):
    apps, starts = [f"app-{number}" for number in range(6)], 10
    deploy_lone(case, apps, annotations=delays(starts=starts))
    spare = add_spare(case)
    with counting(case) as counts, quota(case, 6, room=1):
        drain = Command(case, "drain", case.node).sees("is cordoned")
        wait_for(lambda: len(case.removals()) == 6, "six moves",
                 6 * (starts + CREATED_WITHIN) + SLACK, 0.5)
        drain.ends(0)
    for app in apps:
        assert_settles(case, app, 1, [spare])
    assert [fewest(counts(app)) for app in apps] == [1] * 6


def test_a_failover_under_a_full_quota_is_back_one_start_after_the_deadline(case):
    """With no grace period, the pod leaves its quota though its node is dead."""
    tolerated, starts = 50, 3
    [old] = deploy(case, "web", labels=FAILS_OVER, annotations=delays(starts=starts),
                   tolerations=[toleration(UNREACHABLE, tolerated)],
                   terminationGracePeriodSeconds=0)
    spare = add_spare(case)
    with counting(case) as counts, quota(case, 1):
        died = time.time()
        kill_node(case)
        noticed_in = time.time() - died
        case.assert_removed(old, died + tolerated, noticed_in + SLACK)
        assert_settles(case, "web", 1, [spare])
    assert downtime(counts("web")) < noticed_in + tolerated + CREATED_WITHIN + starts


def test_kubectl_drain_of_a_lone_replica_under_a_full_quota_costs_one_start(case):
    starts = 3
    deploy(case, "web", annotations=delays(starts=starts))
    spare = add_spare(case)
    with counting(case) as counts, quota(case, 1):
        began = time.time()
        assert_drained(case, kubectl_drain(case))
        took = time.time() - began
        eventually(lambda: case.running("web"), "the replacement")
    assert downtime(counts("web")) < CREATED_WITHIN + starts
    assert took < 30, "it waited for a replacement that needs the old pod's room"
    assert_settles(case, "web", 1, [spare])


def test_room_goes_to_a_workload_that_is_down_before_any_other_replacement(case):
    """The old pod of `down` keeps its share of the quota for 8 s, while the others are refused."""
    stops, apps = 8, ["a", "b", "c"]
    deploy_lone(case, apps, annotations=delays(starts=30))
    [old] = deploy(case, "down", outer={"strategy": {"type": "Recreate"}},
                   annotations=delays(starts=1, stops=stops))
    add_spare(case)
    with counting(case) as counts, quota(case, 4):
        case.taint(DRAIN)
        eventually(lambda: set(case.running("down")) - {old}, "its replacement")
    assert downtime(counts("down")) < stops + CREATED_WITHIN + 1 + SLACK
    assert [fewest(counts(app)) for app in apps] == [1] * 3


@pytest.mark.parametrize("by", ["drain", "caller", "failover"])
def test_a_replacement_is_created_within_5_s_of_room(case, by):
    """One replacement takes the quota's last room and does not start. The other's is refused."""
    old = deploy_lone(case, ["a", "b"], labels=FAILS_OVER)
    add_spare(case, stalled=True)
    with quota(case, 2, room=1), contextlib.ExitStack() as stack:
        kill_node(case) if by == "failover" else stack.enter_context(emptying(case, by, old))
        refused = eventually(lambda: creations(case, code=403), "a refusal")[0]
        sleep_until(refused.time + BACKED_OFF)
        raised = time.time()
        set_quota(case, 4)
        room = time.time()
        wait_replacements(case, old, 2)
        [created] = eventually(lambda: creations(case, raised, ok=True), "the audit log")
        assert created.time - room < CREATED_WITHIN
        assert evicted(case) == []
