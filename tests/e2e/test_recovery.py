"""After a pod has left, evictd follows its owner until a replacement is Ready."""
import time

import pytest

from cluster.objects import OUT_OF_SERVICE, UNREACHABLE, epoch, rule, taint, toleration
from draining import (MARKS, SETTLES, add_spare, allow_new_pods, delays, deploy, edit, eventually,
                      forbid_new_pods, kill_node, pods)
from replacing import patches
from scene import SLACK, sleep_until

pytestmark = MARKS

WARNS_AFTER = 60
OWNERS = {"deployments", "replicasets", "statefulsets", "jobs", "persistentvolumeclaims"}
# What the chart granted before evictd read any owner.
FIRST_ROLES = [
    rule("get list watch", "nodes"), rule("list watch delete", "pods"),
    rule("create", "pods/eviction events"), rule("patch", "pods/status"),
    rule("get create update", "leases", "coordination.k8s.io", ["evictd"]),
    rule("get create update patch", "configmaps", "", ["evictd-ledger"])]


def assert_recovered(case, old, kind, node):
    line = case.wait_log("recovered", old, timeout=SETTLES)
    assert {line["replacement"].removeprefix(f"{case.namespace}/"): node} == case.running("app")
    assert (line["node"], line["from"]) == (node, case.node)
    assert (line["owner"], line["workload"]) == (f"{kind}/app", kind)
    assert len(case.logs("recovered", old)) == 1
    return line


def assert_warns_after_a_minute(case, old, kind, reason, words):
    removed = case.removal(old).time
    eventually(lambda: case.evictd.metric("evictd_unrecovered_pods", reason=reason), "the gauge")
    sleep_until(removed + WARNS_AFTER - 1)
    line = case.wait_log("unrecovered", old)
    assert WARNS_AFTER - 0.002 <= epoch(line["ts"]) - removed < WARNS_AFTER + 2 * SLACK
    assert (line["level"], line["owner"], line["reason"]) == ("warn", f"{kind}/app", reason)
    event = case.wait_event("app", "ReplacementNotReady")
    target = event["involvedObject"]
    assert (event["type"], target["kind"]) == ("Warning", kind)
    # kubectl describe finds an object's Events by its UID.
    assert target["uid"] == case.api.get(kind, case.namespace, "app")["metadata"]["uid"]
    assert all(word in text.lower() for word in words
               for text in (line["detail"], event["message"])), line
    assert case.evictd.metric("evictd_unrecovered_pods", reason=reason) >= 1
    time.sleep(3)
    assert len(case.logs("unrecovered", old)) == 1
    assert len(case.events("app", "ReplacementNotReady")) == 1


def test_a_stateful_pod_on_a_dead_node_gets_the_remedy(case):
    [old] = deploy(case, "app", kind="StatefulSet", tolerations=[toleration(UNREACHABLE, 0)])
    spare = add_spare(case)
    kill_node(case)
    assert_warns_after_a_minute(case, old, "StatefulSet", "old-pod-terminating",
                                ["stuck", f"evictd drain {case.node} --powered-off"])
    assert case.logs("recovered", old) == []
    # The pod garbage collector does this under the out-of-service taint.
    case.taint(taint(UNREACHABLE), taint(OUT_OF_SERVICE))
    case.api.delete("Pod", case.namespace, old)
    assert float(assert_recovered(case, old, "StatefulSet", spare)["seconds"]) > WARNS_AFTER


def test_unschedulable_quotes_the_scheduler(case):
    [old] = deploy(case, "app")
    case.taint(taint("a"))
    assert_warns_after_a_minute(case, old, "Deployment", "unschedulable", ["nodes are available"])
    assert_recovered(case, old, "Deployment", add_spare(case))


def test_not_created(case):
    [old] = deploy(case, "app")
    spare = add_spare(case)
    forbid_new_pods(case)
    case.taint(taint("a"))
    assert_warns_after_a_minute(case, old, "Deployment", "not-created", [])
    allow_new_pods(case)
    assert_recovered(case, old, "Deployment", spare)


def test_starting(case):
    [old] = deploy(case, "app", kind="ReplicaSet")
    spare = add_spare(case, stalled=True)
    case.taint(taint("a"))
    assert_warns_after_a_minute(case, old, "ReplicaSet", "starting", [])
    case.kubelet.resume(spare)
    assert_recovered(case, old, "ReplicaSet", spare)


@pytest.mark.parametrize("kind, change", [
    ("Deployment", None), ("Deployment", {"replicas": 0}), ("StatefulSet", None),
    ("StatefulSet", {"replicas": 0}), ("Job", {"activeDeadlineSeconds": 1})], ids=str)
def test_stops_quietly_when_the_owner_wants_no_replacement(case, kind, change):
    [old] = deploy(case, "app", kind=kind)
    case.taint(taint("a"))
    removed = case.removal(old).time
    sleep_until(removed + 5)
    if change:
        edit(case, kind, "app", **change)
    else:
        case.api.delete(kind, case.namespace, "app")
    sleep_until(removed + WARNS_AFTER + 2 * SLACK)
    assert case.logs("unrecovered", old) == case.logs("recovered", old) == []
    assert case.events("app", "ReplacementNotReady") == []


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "StatefulSet", "Job"])
def test_recovered(case, kind):
    [old] = deploy(case, "app", kind=kind, annotations=delays(starts=3))
    spare = add_spare(case)
    case.taint(taint("a"))
    line = assert_recovered(case, old, kind, spare)
    seconds = float(line["seconds"])
    assert seconds == pytest.approx(epoch(line["ts"]) - case.removal(old).time, abs=SLACK)
    assert epoch(line["ts"]) - case.removal(old).time >= 3
    assert case.evictd.metric("evictd_recovery_seconds_sum", workload=kind) >= seconds - 0.1
    assert case.wait_log("evicted", old)["owner"] == f"{kind}/app"
    assert patches(case) == []


def test_each_pod_has_its_own_replacement_and_a_sibling_is_none(case):
    old = deploy(case, "app", 2)
    spare = add_spare(case)
    case.taint(taint("cordon", effect="NoSchedule"))
    edit(case, "Deployment", "app", replicas=3)
    before = case.wait_running("app", [case.node, case.node, spare], SETTLES)
    case.kubelet.stall(spare)
    sleep_until(case.taint(taint("a")) + 6)
    assert [case.logs("recovered", name) for name in old] == [[], []]
    case.kubelet.resume(spare)
    new = case.wait_running("app", [spare] * 3, SETTLES).keys() - before.keys()
    assert {case.wait_log("recovered", name)["replacement"].split("/")[-1] for name in old} == new


def test_follows_a_pod_that_someone_else_removed(case):
    [old] = deploy(case, "app", tolerations=[toleration("a", 900)])
    spare = add_spare(case)
    case.taint(taint("a"), taint("cordon", effect="NoSchedule"))
    case.wait_log("scheduled", old)
    case.api.delete("Pod", case.namespace, old)
    assert_recovered(case, old, "Deployment", spare)


def test_the_node_and_a_skipped_pod_are_reported_once(case):
    def reported(msg, reason):
        assert case.evictd.wait_log(msg, node=case.node)["taint"] == "a:NoExecute"
        [event] = eventually(lambda: case.api.items(
            "Event", "default", fieldSelector=f"involvedObject.name={case.node},reason={reason}"),
            reason)
        assert event["involvedObject"]["kind"] == "Node"

    case.pod("goes")
    case.pod("tolerant", toleration("a"))
    case.pod("skipped", labels={"rule": "skip"})
    case.kubelet.stall(case.node)
    case.taint(taint("a"))
    reported("node draining", "NodeDraining")
    sleep_until(case.removal("goes").time + 2)
    case.api.patch("Pod", case.namespace, "skipped", {"metadata": {"labels": {"changed": "yes"}}})
    assert case.evictd.logs("node empty", node=case.node) == []
    case.kubelet.resume(case.node)
    reported("node empty", "NodeEmpty")
    case.taint()
    reported("node untainted", "NodeUntainted")
    assert [line["msg"] for line in case.evictd.logs("", node=case.node)
            if line["msg"].startswith("node ")] == ["node draining", "node empty", "node untainted"]
    assert [line["rule"] for line in case.logs("skipped", "skipped")] == ["exempt"]


def test_following_costs_nothing_until_a_pod_leaves_and_after_it_has_recovered(scene):
    def reads(since):
        """Those of pods and their owners. A leader's search for detached pods is no following."""
        return [(request.verb, request.resource)
                for request in scene.audit.requests(since, agent="evictd")
                if request.resource in OWNERS | {"pods"} and "detached" not in request.uri
                and (request.verb, request.stage) != ("watch", "ResponseComplete")]

    def churn():
        edit(scene, "Deployment", "other", replicas=0)
        eventually(lambda: not pods(scene, "app=other"), "a scale-down")
        edit(scene, "Deployment", "other", replicas=1)
        eventually(lambda: scene.running("other"), "a scale-up")
        time.sleep(3)

    start = time.time()
    evictd = scene.start(policy="defaults: {gracePeriod: 1h}")
    [old] = deploy(scene, "app")
    deploy(scene, "other", tolerations=[toleration("a")])
    assert reads(start) == []
    scene.taint(taint("a"))
    scene.wait_log("scheduled", old)
    churn()
    assert sorted(reads(start)) == [("list", "pods"), ("watch", "pods")]
    assert all("spec.nodeName" in request.uri
               for request in scene.audit.requests(start, agent="evictd", verb="watch",
                                                   resource="pods"))

    # The node goes, as it does after a drain, while the replacement is still starting.
    spare = add_spare(scene, stalled=True)
    evictd.write_policy("{}")
    evictd.wait_metric("evictd_unrecovered_pods", 1, SETTLES, reason="starting")
    scene.api.delete("Node", None, scene.node)
    evictd.wait_metric("evictd_tainted_nodes", 0)
    scene.kubelet.resume(spare)
    assert_recovered(scene, old, "Deployment", spare)
    assert evictd.metric("evictd_unrecovered_pods") == 0
    assert evictd.metric("evictd_recovery_seconds_count") == 1
    evictd.wait_metric("evictd_watch_up", 0, resource="pods")
    recovered = time.time()
    churn()
    assert reads(recovered) == []


def test_a_new_leader_follows_a_pod_that_is_still_terminating(scene):
    first = scene.start()
    [old] = deploy(scene, "app", kind="StatefulSet")
    spare = add_spare(scene)
    scene.kubelet.stall(scene.node)
    scene.taint(taint("a"))
    first.wait_metric("evictd_unrecovered_pods", 1, reason="old-pod-terminating")
    first.kill()
    second = scene.start(namespace=first.namespace)
    second.wait_metric("evictd_unrecovered_pods", 1, reason="old-pod-terminating")
    scene.kubelet.resume(scene.node)
    assert_recovered(scene, old, "StatefulSet", spare)


def test_without_the_right_to_read_owners_pods_with_no_floor_go_and_it_warns_once(scene):
    scene.cluster.add_user("first-roles", FIRST_ROLES)
    evictd = scene.start(kubeconfig=scene.cluster.write_kubeconfig("first-roles"),
                         policy="defaults: {replaceFirst: 4s}")
    old, [db] = deploy(scene, "app", 2), deploy(scene, "db", kind="StatefulSet")
    start = scene.taint(taint("a"))
    scene.assert_removed(db, start)
    for name in old:
        scene.assert_removed(name, start + 4)
    spare = add_spare(scene)
    scene.wait_running("app", [spare, spare], SETTLES)
    [line] = evictd.logs("rights missing")
    assert line["level"] == "warn" and "deployments" in str(line)
    assert patches(scene) == []
