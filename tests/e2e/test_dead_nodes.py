"""Every outage on a failed node is reported, and an operator can free the pods that it keeps."""
import json
import time

import pytest

from calling import cordon
from cluster import objects
from cluster.objects import OUT_OF_SERVICE, UNREACHABLE, taint, toleration
from commanding import UNMARKED, Command, marks
from draining import add_spare, deploy, edit, eventually, kill_node, pods
from mishaps import report_node
from replacing import patches, wait_detached

POLICY = "defaults: {gracePeriod: 10m}"
pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("dead-nodes", gap=1),
              pytest.mark.policy(POLICY, leader_elect=True), pytest.mark.no_heartbeats,
              pytest.mark.controllers("pod-garbage-collector")]
ZONE = "topology.kubernetes.io/zone"
BRIEFLY = [toleration(UNREACHABLE, 5)]


def plan(case, code=0):
    return json.loads(Command(case, "plan", case.node, "-ojson", "--fail-on=downtime,stuck",
                              f"--controller-namespace={case.evictd.namespace}").ends(code).stdout)


def die(case):
    """In a zone of its own, since Kubernetes stops tainting when most of a larger one has died."""
    case.add_node()  # It stops altogether when no node is left.
    case.api.patch("Node", None, case.node, {"metadata": {"labels": {ZONE: case.namespace}}})
    kill_node(case)


def down(case):
    return case.evictd.wait_log("workload down", namespace=case.namespace)


def renew_lease(case, ago):
    case.api.delete("Lease", "kube-node-lease", case.node)
    case.api.create(objects.resource("Lease", "kube-node-lease", case.node, spec={
        "leaseDurationSeconds": 40,
        "renewTime": objects.timestamp(time.time() - ago, "microseconds")}))


def taint_keys(case):
    taints = case.api.get("Node", None, case.node)["spec"].get("taints", [])
    return {each["key"] for each in taints}


def test_a_deployment_with_a_volume_of_one_node_is_stuck(case):
    disk = {"accessModes": ["ReadWriteOnce"], "volumeName": case.namespace}
    case.create(objects.resource("PersistentVolume", None, case.namespace, spec={
        "accessModes": disk["accessModes"], "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.example.com", "volumeHandle": case.namespace}}))
    case.create(objects.resource(
        "PersistentVolumeClaim", case.namespace, "data",
        metadata={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        spec={**disk, "resources": {"requests": {"storage": "1Gi"}}}))
    [old] = deploy(case, "web", tolerations=BRIEFLY,
                   volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}])
    die(case)
    case.kubelet.stall(case.nodes[1])  # The replacement can't attach the volume.
    command = f"evictd drain {case.node} --powered-off"
    assert command in down(case)["detail"]
    case.removal(old)
    [item] = [item for item in plan(case, 3)["items"] if item["name"] == old]
    assert "stuck" in item["dangers"] and "ReadWriteOnce" in item["stateText"]
    assert command in item["stateText"]
    line = case.wait_log("unrecovered", old, timeout=90)
    assert all(words in line["detail"] for words in ("stuck", "ReadWriteOnce", command))


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "Widget"])
@pytest.mark.parametrize("seconds", [300, None])
def test_a_lone_replica_is_reported_while_it_tolerates_the_failure(case, kind, seconds):
    tolerations = [toleration(UNREACHABLE, seconds)]
    if kind == "Widget":
        case.pod("web", *tolerations, owned_by=objects.owner(kind, "web"))
    else:
        deploy(case, "web", kind=kind, tolerations=tolerations)
    assert plan(case)["items"][0]["dangers"] == []
    die(case)
    line, event = down(case), case.wait_event("web", "WorkloadDown")
    assert line["node_state"] == "failed" and case.evictd.metric("evictd_workloads_down") >= 1
    assert ("for ever" in line["detail"]) == ("for ever" in event["message"]) == (not seconds)
    assert ("--powered-off" in event["message"]) == (kind == "StatefulSet" or not seconds)
    assert "downtime" in plan(case, 3)["items"][0]["dangers"]
    report_node(case, "True")
    case.api.set_pod_status(case.namespace, pods(case)[0]["metadata"]["name"])
    case.evictd.wait_log("workload up", namespace=case.namespace)
    assert case.attempts() == []


def test_a_workload_with_a_pod_elsewhere_is_not_down(case):
    deploy(case, "web")
    spare = add_spare(case)
    cordon(case)
    edit(case, "Deployment", "web", replicas=2)
    case.wait_running("web", [case.node, spare])
    die(case)
    time.sleep(4)
    assert case.evictd.logs("workload down", namespace=case.namespace) == []
    assert plan(case)["items"][0]["dangers"] == []


def test_powered_off_frees_a_stateful_sets_pod(case):
    deploy(case, "db", kind="StatefulSet")
    drain = ["drain", case.node, "--powered-off"]
    assert "is Ready" in Command(case, *drain, "--yes").ends(1).stderr
    die(case)
    renew_lease(case, 5)
    assert "Lease" in Command(case, *drain, "--yes").ends(1).stderr
    renew_lease(case, 100)
    assert f"{case.namespace}/db-0" in Command(case, *drain, "--accept=any").ends(3).stdout
    asking = Command(case, *drain, size=(40, 120)).sees("Is the machine off?")
    asking.type("n\n")
    asking.ends(3)
    assert marks(case) == UNMARKED and OUT_OF_SERVICE not in taint_keys(case)

    Command(case, *drain, "--yes").ends(0)
    assert case.running("db") == {"db-0": case.nodes[1]}
    report_node(case, "True")
    warning = case.evictd.wait_log("node still out of service", node=case.node)
    assert warning["level"] == "warn"
    Command(case, "undrain", case.node, "--wait").ends(0)
    assert marks(case) == UNMARKED and taint_keys(case) == set()


def test_undrain_leaves_a_fence_that_drain_did_not_set(case):
    case.taint(taint(OUT_OF_SERVICE, "nodeshutdown"))
    command = Command(case, "undrain", case.node, "--wait", "--timeout=3s").ends(1)
    assert "keeps the taint" in command.stdout and "not Ready" not in command.stderr
    assert "still has the taint out-of-service" in command.stderr
    assert taint_keys(case) == {OUT_OF_SERVICE}


def test_defaults_do_not_delay_out_of_service(case):
    [name] = deploy(case, "web")
    add_spare(case)
    case.assert_removed(name, case.taint(taint(OUT_OF_SERVICE, "nodeshutdown")))


def test_failover_needs_no_no_execute_taint(scene):
    """Kubernetes sets none when most of a small zone has failed."""
    zone = {ZONE: scene.namespace}
    dead = [scene.add_node(**zone) for _ in range(3)]
    [old] = deploy(scene, "web", nodeName=None, affinity={"nodeAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": {
            "matchFields": [{"key": "metadata.name", "operator": "In", "values": dead[:1]}]}}]}})
    spare = scene.add_node(**zone)
    scene.start(policy=f"rules: [{{match: {{taints: [{UNREACHABLE}]}}, replaceAfter: 3s}}]")
    failed = time.time()
    for node in reversed(dead):
        scene.kubelet.silence(node)
    for node in reversed(dead):
        scene.api.patch("Node", None, f"{node}/status", {"status": {"conditions": [
            {**objects.node_ready(), "status": "Unknown"}]}})
    [item] = eventually(lambda: [item for item in plan(scene, 3)["items"]
                                 if item["replacementStarts"]], "the plan to show the replacement")
    assert wait_detached(scene) == [old] == [item["name"]]
    eventually(lambda: spare in scene.running("web").values(), "the replacement")
    assert patches(scene)[0].time >= failed + 3 and scene.attempts() == []
    assert scene.logs("scheduled", old) == []
