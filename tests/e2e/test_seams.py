"""Where the engine's parts meet: large workloads, changes in mid-drain, and two taints."""
import time

import pytest

from cluster.objects import taint, toleration
from commanding import Command
from draining import (add_spare, create, delays, deploy, edit, eventually, is_leaving, is_ready,
                      watching)
from mishaps import DRAIN, TEMPTATION
from planning import plan
from replacing import DETACHED, assert_settles, wait_detached

POLICY = """
rules:
  - {name: late, match: {taints: [ordered], podLabels: {wave: late}}, wave: 1}
  - {name: early, match: {taints: [reversed], podLabels: {wave: late}}, wave: -1}
"""
pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("seams", gap=1),
              pytest.mark.policy(POLICY, leader_elect=True), pytest.mark.no_heartbeats,
              pytest.mark.controllers("garbage-collector", "resourcequota")]
# The reconciles of a workload with 64 pods or more are throttled.
LARGE = 70


def rolling(surge, unavailable):
    return {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}


def fewest_ready(history):
    return min(sum(is_ready(pod) and not is_leaving(pod) for pod in present.values())
               for _, present in history)


def most_detached(history):
    return max(sum(DETACHED in pod["metadata"].get("labels", {}) and not is_leaving(pod)
                   for pod in present.values()) for _, present in history)


def deploy_large(case, app, **options):
    node = case.node
    create(case, app, LARGE, **options)
    return list(case.wait_running(app, [node] * LARGE, 180))


def wait_moved(case, app, count, spare):
    case.wait_running(app, [spare] * count, 180)
    assert_settles(case, app, count, [spare])


def test_a_large_deployment_keeps_its_floor_and_its_surge(case):
    old = deploy_large(case, "web", outer=rolling(10, 0), annotations=delays(starts=1))
    spare = add_spare(case)
    with watching(case, "Pod") as history:
        case.taint(DRAIN)
        wait_moved(case, "web", LARGE, spare)
    assert (fewest_ready(history), most_detached(history)) == (LARGE, 10)
    assert sorted(request.name for request in case.removals()) == sorted(old)


def test_a_large_deployment_gets_its_pods_back_when_the_taint_is_lifted(case):
    old = deploy_large(case, "web", outer=rolling(20, 0))
    add_spare(case, stalled=True)
    with watching(case, "Pod") as history:
        case.taint(DRAIN)
        wait_detached(case, 20)
        case.taint()
        Command(case, "undrain", case.node, "--wait").ends(0)
        eventually(lambda: not most_detached(history[-1:]), "the pods to be given back")
    assert fewest_ready(history) == LARGE and case.attempts() == []
    assert sorted(case.running("web")) == sorted(old)


@pytest.mark.parametrize("replicas", [3, 9])
def test_a_change_of_scale_in_mid_drain_keeps_the_floor(case, replicas):
    deploy(case, "web", 6, outer=rolling(2, 0), annotations=delays(starts=2))
    spare = add_spare(case, stalled=True)
    with watching(case, "Pod") as history:
        case.taint(DRAIN)
        wait_detached(case, 2)
        edit(case, "Deployment", "web", replicas=replicas)
        time.sleep(3)
        case.kubelet.resume(spare)
        wait_moved(case, "web", replicas, spare)
    assert fewest_ready(history) >= min(6, replicas)


@pytest.mark.parametrize("keys, tolerated, state", [
    ("ordered plain", None, "due"), ("plain ordered", None, "due"),
    ("ordered reversed", None, "due"), ("ordered plain", "ordered", "due"),
    ("ordered plain", "plain", "wave"), ("reversed ordered", "reversed", "wave")])
def test_plan_and_the_controller_agree_on_waves_under_two_taints(case, keys, tolerated, state):
    """`first` is never due while the test runs, so a pod that waits for it stays."""
    taints = [taint(key) for key in keys.split()]
    case.pod("first", toleration(None, 900))
    case.pod("late", *[toleration(tolerated, 600)] * bool(tolerated), labels={"wave": "late"})
    flags = [f"--taint={each['key']}:NoExecute" for each in taints]
    assert plan(case, case.node, *flags)["late"]["state"] == state
    case.taint(*taints)
    if state == "due":
        case.removal("late")
        return
    case.wait_log("waiting for wave", "late")
    case.assert_untouched("late", until=time.time() + TEMPTATION)
    assert plan(case, case.node)["late"]["state"] == "wave"
    case.api.delete("Pod", case.namespace, "first")
    case.removal("late")
