"""replaceAfter, with the real node lifecycle controller, and the record of downtime."""
import json
import time

import pytest

from cluster import objects
from cluster.api import STRATEGIC
from cluster.objects import UNREACHABLE, epoch, taint, toleration
from commanding import Command
from draining import (SETTLES, add_spare, delays, deploy, edit, eventually, is_ready, kill_node,
                      pods, revive_node, watching)
from replacing import assert_settles, detached, patches, wait_detached
from scene import SLACK, sleep_until

AFTER, STARTS = 3, 2
POLICY = f"""
rules:
  - {{name: late, match: {{podLabels: {{app: late}}}}}}
  - {{name: failover, match: {{taints: [{UNREACHABLE}, slow]}}, replaceAfter: {AFTER}s}}
"""
pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("failover", gap=1.5),
              pytest.mark.policy(POLICY), pytest.mark.no_heartbeats,
              pytest.mark.controllers("garbage-collector")]
DEAD = [taint(UNREACHABLE), taint(UNREACHABLE, effect="NoSchedule")]


def tainted_at(case, name):
    return epoch(case.wait_log("scheduled", name)["ts"])


def about(case, msg):
    return case.evictd.logs(msg, namespace=case.namespace)


def test_a_lone_replica_is_back_in_one_start_up_and_the_old_pod_keeps_its_deadline(case):
    [old] = deploy(case, "web", annotations=delays(starts=STARTS),
                   tolerations=[toleration(UNREACHABLE, 15)])
    case.create(objects.budget(case.namespace, "web"))
    spare = add_spare(case)
    with watching(case, "Pod") as history:
        killed = time.time()
        kill_node(case)
        start = tainted_at(case, old)
        case.assert_removed(old, epoch(case.wait_log("scheduled", old)["deadline"]))
        assert_settles(case, "web", 1, [spare], stuck=case.node)
    back = next(moment for moment, present in history
                if any(is_ready(pod) and name != old for name, pod in present.items()))
    # It counts from the NoSchedule taint, which comes between those two times.
    assert killed + AFTER + STARTS - 0.1 < back < start + AFTER + STARTS + 2
    assert case.removal(old).time - start > 14.9
    [down], [up] = about(case, "workload down"), about(case, "workload up")
    assert (down["level"], down["owner"], up["node_state"]) == ("warn", "Deployment/web", "failed")
    assert float(up["seconds"]) == pytest.approx(back - killed, abs=1.5)
    assert case.wait_event("web", "WorkloadDown")["type"] == "Warning"
    assert case.wait_log("recovered", old)["seconds"] == "0.000"
    assert case.logs("not replaced", old) == []


def test_all_pods_of_a_failed_node_are_replaced_at_once_whatever_max_surge(case):
    deploy(case, "web", 4)
    add_spare(case, stalled=True)
    kill_node(case)
    wait_detached(case, 4)
    assert case.attempts() == []


@pytest.mark.parametrize("options", [
    {"annotations": {"evictd/overlap": "false"}}, {"outer": {"strategy": {"type": "Recreate"}}},
    {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]},
    {"kind": "StatefulSet"}, {"tolerations": [toleration(UNREACHABLE)]}], ids=str)
def test_a_single_writer_and_a_pod_with_no_deadline_are_never_doubled(case, options):
    if "volumes" in options:
        room = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        case.create(objects.resource("PersistentVolume", None, case.namespace, spec={
            **room, "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}))
        claim = objects.resource("PersistentVolumeClaim", case.namespace, "data", spec={
            **room, "volumeName": case.namespace, "resources": {"requests": {"storage": "1Gi"}}})
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        case.create(claim)
    deploy(case, "web", **options)
    add_spare(case)
    kill_node(case)
    time.sleep(AFTER + SLACK)
    assert patches(case) == [] and len(pods(case)) == 1


@pytest.mark.parametrize("returns", ["before", "after"])
def test_a_node_that_returns(case, returns):
    [old] = deploy(case, "web")
    spare = add_spare(case, stalled=returns == "before")
    kill_node(case)
    wait_detached(case)
    eventually(lambda: len(pods(case)) == 2, "the replacement")
    if returns == "after":
        eventually(lambda: any(map(is_ready, pods(case))), "it to be Ready")
    with watching(case, "Pod") as history:
        revive_node(case)
        survivors = assert_settles(case, "web", 1, [case.node, spare], stuck=spare)
    assert case.attempts() == []
    if returns == "before":
        assert survivors == [old]
    else:
        assert all(any(is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
                       for pod in present.values()) for _, present in history)


def test_a_blip_costs_nothing_and_a_flapping_node_starts_only_a_few_pods(case):
    [old] = deploy(case, "web")
    spare = add_spare(case, stalled=True)
    cause = taint("slow")
    edit_pod = {"spec": {"tolerations": pods(case)[0]["spec"]["tolerations"]
                         + [toleration("slow", 300)]}}
    case.api.patch("Pod", case.namespace, old, edit_pod)
    for lasts in [1, 1] + [AFTER + 1.5] * 6:
        sleep_until(case.taint(cause) + lasts)
        case.taint()
        eventually(lambda: not detached(pods(case)), "the pod to be given back")
        assert lasts > AFTER or patches(case) == []
        time.sleep(2.5)
    assert assert_settles(case, "web", 1, [case.node], stuck=spare) == [old]
    assert len(case.logs("detached", old)) == 3


def test_a_scale_down_reaches_a_detached_pod_of_a_dead_node(case):
    [old] = deploy(case, "web")
    add_spare(case)
    kill_node(case)
    wait_detached(case)
    edit(case, "Deployment", "web", replicas=0)
    eventually(lambda: all("deletionTimestamp" in pod["metadata"] for pod in pods(case)), "its end")
    assert case.attempts(old) == []


def test_without_replace_after_the_downtime_includes_the_toleration(case):
    deploy(case, "late", annotations=delays(starts=STARTS),
           tolerations=[toleration(UNREACHABLE, 8)])
    add_spare(case)
    kill_node(case)
    [up] = eventually(lambda: about(case, "workload up"), "the log line")
    assert 8 + STARTS - 1 <= float(up["seconds"]) < 8 + STARTS + 3 * SLACK


def test_a_workload_with_a_pod_elsewhere_is_not_down(case):
    deploy(case, "web", tolerations=[toleration("a", 0)])
    case.api.patch("Node", None, case.node, {"spec": {"unschedulable": True}})
    spare = add_spare(case)
    edit(case, "Deployment", "web", replicas=2)
    case.wait_running("web", [case.node, spare], SETTLES)
    time.sleep(2)
    case.kubelet.stall(spare)
    case.taint(taint("a"))
    eventually(case.removals, "the Eviction")
    time.sleep(3)
    case.kubelet.resume(spare)
    assert_settles(case, "web", 2, [spare])
    assert about(case, "workload down") == []


@pytest.mark.parametrize("reason, stays", [
    ("EvictionByEvictionAPI", False), ("DeletionByEvictd", False), ("PreemptionByScheduler", True)])
@pytest.mark.parametrize("lifted", [False, True])
def test_the_mark_of_an_aborted_removal_is_cleared_on_any_pod(case, reason, stays, lifted):
    def marks():
        return [each for each in pods(case)[0]["status"]["conditions"]
                if each["type"] == "DisruptionTarget"]

    case.pod("bare", toleration("a", 3600))
    case.taint(taint("a"))
    case.wait_log("scheduled", "bare")
    case.api.patch("Pod", case.namespace, "bare/status", {"status": {"conditions": [
        {"type": "DisruptionTarget", "status": "True", "reason": reason,
         "lastTransitionTime": objects.timestamp()}]}}, STRATEGIC)
    if lifted:
        time.sleep(0.5)
        case.taint()
    time.sleep(3)
    eventually(lambda: bool(marks()) == stays, "the condition to be cleared")


def test_plan_and_explain_show_when_the_replacement_starts(case):
    [old] = deploy(case, "web")
    [writer] = deploy(case, "db", annotations={"evictd/overlap": "false"})
    add_spare(case)
    preview = ["plan", case.node, f"--taint={UNREACHABLE}:NoExecute"]
    items = {item["name"]: item
             for item in json.loads(Command(case, *preview, "-ojson").ends().stdout)["items"]}
    assert epoch(items[old]["deadline"]) - epoch(items[old]["replacementStarts"]) == pytest.approx(
        300 - AFTER, abs=1.1)
    assert items[writer]["replacementStarts"] is None and "downtime" in items[old]["dangers"]
    assert f"a replacement starts in {AFTER}s" in Command(case, *preview).ends().stdout
    kill_node(case)
    wait_detached(case)
    assert "its replacement has started" in Command(
        case, "explain", f"-n={case.namespace}", old).ends().stdout


@pytest.mark.parametrize("step", ["scheduled", "detached", "returned"])
def test_evictd_may_be_killed_at_any_step(scene, step):
    def restart_at(name):
        if step == name:
            scene.evictd.kill()
            scene.start(policy=POLICY, namespace=scene.evictd.namespace)

    scene.start(policy=POLICY)
    [old] = deploy(scene, "web")
    spare = add_spare(scene, stalled=True)
    kill_node(scene)
    scene.wait_log("scheduled", old)
    restart_at("scheduled")
    wait_detached(scene)
    restart_at("detached")
    time.sleep(2)
    assert detached(pods(scene)) == [old] and len(pods(scene)) == 2
    assert scene.evictd.metric("evictd_workloads_down") == 1
    with scene.evictd.frozen():
        revive_node(scene)
        restart_at("returned")
    assert assert_settles(scene, "web", 1, [scene.node], stuck=spare) == [old]
    scene.evictd.wait_metric("evictd_workloads_down", 0)
    assert scene.attempts() == []
    assert step == "returned" or scene.evictd.metric(
        "evictd_downtime_seconds_count", workload="Deployment", node_state="failed") == 1


def test_nothing_is_replaced_when_every_node_has_failed_nor_as_they_return(scene):
    scene.start(policy=POLICY)
    deploy(scene, "web")
    other = add_spare(scene)
    assert {node["metadata"]["name"] for node in scene.api.items("Node")} == {scene.node, other}
    for node in scene.nodes:
        scene.api.patch("Node", None, f"{node}/status", {"status": {"conditions": [
            {**objects.node_ready(), "status": "Unknown"}]}})
        scene.taint(*DEAD, node=node)
    time.sleep(AFTER + 1)
    revive_node(scene, other)
    time.sleep(AFTER + 1)
    assert scene.evictd.logs("scheduled") and patches(scene) == []
