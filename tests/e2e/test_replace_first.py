"""replaceFirst: the replacement is Ready before the old pod leaves."""
import base64
import json
import ssl
import time

import pytest

from cluster import objects
from cluster.objects import OUT_OF_SERVICE, epoch, taint, toleration
from draining import (DRAIN_TAINT, MARKS, PATIENCE, REPLACE, SETTLES, add_spare, allow_new_pods,
                      create, delays, deploy, eventually, forbid_new_pods, is_ready, pods, watching)
from replacing import (DETACHED, RECORD, admit_patches, assert_settles, detached, patches, serving,
                       try_labels, wait_detached)
from scene import SLACK, sleep_until
from servers import Quiet, serve

pytestmark = MARKS


def surge(count):
    return {"strategy": {"rollingUpdate": {"maxSurge": count, "maxUnavailable": 1}}}


def started_at(case, name):
    """When the server got the kubelet's word that the pod was Ready."""
    return case.audit.requests(0, case.namespace, agent="harness", resource="pods/status",
                               name=name)[0].time


@pytest.mark.parametrize("cause", [REPLACE, DRAIN_TAINT], ids=["NoExecute", "drain"])
def test_six_lone_replicas_move_with_no_downtime(case, cause):
    apps, node = [f"app-{number}" for number in range(6)], case.node
    for app in apps:
        create(case, app, annotations=delays(starts=5))
    for app in apps[:3]:
        case.create(objects.budget(case.namespace, app, minAvailable=1))
    old = {app: next(iter(case.wait_running(app, [node], SETTLES))) for app in apps}
    spare = add_spare(case)
    with serving(case, **dict.fromkeys(apps, 1)) as fewest:
        start = case.taint(cause)
        new = {app: assert_settles(case, app, 1, [spare])[0] for app in apps}
    assert [fewest(app) for app in apps] == [1] * 6

    first_ready = min(started_at(case, name) for name in new.values())
    assert max(request.time for request in patches(case)
               if request.resource == "pods") < first_ready, "not side by side"
    for app in apps:
        ready = started_at(case, new[app])
        # In a drain, its removal begins with the patch that takes it out of its Service.
        begun = [request for request in patches(case) + case.attempts()
                 if request.name == old[app] and request.resource != "pods"][0]
        assert (begun.resource == "pods/status") == (cause == DRAIN_TAINT)
        assert 0 < begun.time - ready < SLACK
        assert case.removal(old[app]).resource == "pods/eviction"
        assert case.wait_log("replaced", old[app])["owner"] == f"Deployment/{app}"
        assert case.api.get("Deployment", case.namespace, app)["metadata"]["generation"] == 1
    assert case.evictd.metric("evictd_replacements_total", result="ready") >= 6
    print(f"the last pod was evicted {case.removals()[-1].time - start:.2f} s after the taint")


@pytest.mark.parametrize("max_surge, at_once", [(1, 1), (3, 3), ("30%", 2)])
def test_several_replicas_move_within_max_surge(case, max_surge, at_once):
    deploy(case, "web", 4, outer=surge(max_surge), annotations=delays(starts=1))
    case.create(objects.budget(case.namespace, "web", minAvailable=4))
    spare = add_spare(case, stalled=True)
    with serving(case, web=4) as fewest, watching(case, "Pod") as history:
        case.taint(REPLACE)
        wait_detached(case, at_once)
        case.assert_untouched(*case.running("web"), until=time.time() + 3)
        assert case.evictd.metric("evictd_pods", state="replacing") >= at_once
        case.kubelet.resume(spare)
        assert_settles(case, "web", 4, [spare])
    assert fewest("web") == 4
    assert max(len(detached(present.values())) for _, present in history) == at_once


def test_several_replicas_keep_their_number_without_a_budget(case):
    deploy(case, "web", 5, outer=surge(2), annotations=delays(starts=2))
    spare = add_spare(case)
    with serving(case, web=5) as fewest:
        case.taint(REPLACE)
        assert_settles(case, "web", 5, [spare])
    assert fewest("web") == 5


def test_one_patch_detaches_the_pod_and_records_how_to_undo_it(case):
    [old] = deploy(case, "web")
    before = case.api.get("Pod", case.namespace, old)["metadata"]
    start = case.taint(REPLACE)
    case.wait_log("detached", old)
    [patch] = eventually(lambda: patches(case), "the patch")
    assert any(start < read.time < patch.time for read in case.audit.requests(
        start, agent="evictd", verb="get", resource="nodes", name=case.node))
    after = case.api.get("Pod", case.namespace, old)["metadata"]
    assert after["labels"] == {**before["labels"], DETACHED: before["ownerReferences"][0]["uid"]}
    assert after["ownerReferences"] == [{
        "apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "controller": True,
        "uid": case.api.get("Deployment", case.namespace, "web")["metadata"]["uid"]}]
    record = json.loads(after["annotations"][RECORD])
    assert (record["uid"], record["available"], record["replicas"]) == (before["uid"], 1, 1)
    case.taint()
    assert_settles(case, "web", 1, case.nodes)


def test_a_replacement_that_has_a_deadline_does_not_count(case):
    [old] = deploy(case, "web", tolerations=[toleration("soon", 900)])
    spare = add_spare(case)
    case.taint(taint("soon"), node=spare)
    case.taint(REPLACE)
    case.wait_running("web", [case.node, spare], SETTLES)
    case.assert_untouched(old, until=time.time() + 7)
    case.assert_removed(old, case.taint(node=spare))
    assert_settles(case, "web", 1, [spare])


@pytest.mark.parametrize("obstacle", ["no room", "quota"])
def test_evicts_when_the_time_is_up(case, obstacle):
    [old] = deploy(case, "web")
    if obstacle == "quota":
        forbid_new_pods(case)
        add_spare(case)
    start = case.taint(taint("impatient"))
    assert case.assert_removed(old, start + PATIENCE, 2 * SLACK).resource == "pods/eviction"
    assert case.wait_log("not replaced", old)["result"] == "timed-out"
    assert case.evictd.metric("evictd_replacements_total", result="timed-out") >= 1
    allow_new_pods(case)
    add_spare(case)
    assert_settles(case, "web", 1, case.nodes[1:])


def test_pods_that_wait_for_room_under_max_surge_time_out_too(case):
    old = deploy(case, "web", 3, outer=surge(1))
    start = case.taint(taint("impatient"))
    for name in old:
        assert case.removal(name, SETTLES).time >= start + PATIENCE
    assert_settles(case, "web", 3, [add_spare(case)])


def claim(case, mode):
    """A bound claim, as a pod's volumes."""
    size = {"storage": "1Gi"}
    case.create(objects.resource("PersistentVolume", None, case.namespace, spec={
        "accessModes": [mode], "capacity": size,
        "csi": {"driver": "example.com", "volumeHandle": case.namespace}}))
    case.create(objects.resource(
        "PersistentVolumeClaim", case.namespace, "data",
        metadata={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        spec={"accessModes": [mode], "resources": {"requests": size},
              "volumeName": case.namespace}))
    case.api.patch("PersistentVolumeClaim", case.namespace, "data/status",
                   {"status": {"phase": "Bound", "accessModes": [mode]}})
    return [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


def assert_evicted_as_usual(case, old, why, *taints):
    assert case.assert_removed(old, case.taint(REPLACE, *taints)).resource == "pods/eviction"
    line = case.wait_log("not replaced", old)
    assert line["result"] == "not-possible" and why.lower() in line["detail"].lower(), line
    assert case.logs("detached", old) == []
    assert case.evictd.metric("evictd_replacements_total", result="not-possible") >= 1


@pytest.mark.parametrize("outer, why", [
    ({"strategy": {"type": "Recreate"}}, "Recreate"), (surge(0), "maxSurge"),
    (surge("0%"), "maxSurge")], ids=["Recreate", "0", "0%"])
def test_not_possible_under_a_strategy(case, outer, why):
    [old] = deploy(case, "web", outer=outer)
    assert_evicted_as_usual(case, old, why)
    assert patches(case) == []


@pytest.mark.parametrize("mode", ["ReadWriteOnce", "ReadWriteOncePod"])
def test_not_possible_with_a_claim(case, mode):
    [old] = deploy(case, "web", volumes=claim(case, mode))
    assert_evicted_as_usual(case, old, "ReadWriteOnce")
    assert patches(case) == []


def test_possible_with_a_shared_claim(case):
    [old] = deploy(case, "web", volumes=claim(case, "ReadWriteMany"))
    spare = add_spare(case)
    case.taint(REPLACE)
    assert_settles(case, "web", 1, [spare])
    case.wait_log("replaced", old)


def test_not_possible_for_a_pod_that_is_not_ready(case):
    [old] = deploy(case, "web")
    assert not is_ready(case.api.set_pod_status(case.namespace, old, ready=False))
    assert_evicted_as_usual(case, old, "Ready")
    assert patches(case) == []


def test_not_possible_on_a_failed_node(case):
    [old] = deploy(case, "web", tolerations=[toleration(OUT_OF_SERVICE)])
    assert_evicted_as_usual(case, old, "failed", taint(OUT_OF_SERVICE))
    assert patches(case) == []


class KeepsLabels(Quiet):
    """A mutating webhook that undoes every change of owners, labels or annotations."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = [{"op": "add", "path": f"/metadata/{key}",
                  "value": request["oldObject"]["metadata"].get(key, {})}
                 for key in ("ownerReferences", "labels", "annotations")]
        review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch",
                              "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def test_a_patch_that_is_undone_is_tried_until_the_time_is_up(case):
    [old] = deploy(case, "web")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(case.cluster.cert, case.cluster.key)
    with serve(KeepsLabels, tls) as port:
        admit_patches(case, "MutatingWebhookConfiguration", port)
        eventually(lambda: "new" not in try_labels(case, old, {"new": "1"})["metadata"]["labels"],
                   "the webhook")
        case.assert_removed(old, case.taint(taint("impatient")) + PATIENCE, 3 * SLACK)
    assert "change of owner" in case.wait_log("removal failed", old)["detail"]
    assert len(patches(case)) > 1 and case.logs("detached", old) == []


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet", "Job"])
def test_only_a_deployment_is_replaced_first(case, kind):
    [old] = deploy(case, "web", kind=kind)
    case.assert_removed(old, case.taint(REPLACE))
    assert patches(case) == []


def test_the_wait_outlives_evictd(scene):
    policy = "defaults: {replaceFirst: 10s}"
    first = scene.start(policy=policy)
    [old] = deploy(scene, "web")
    start = scene.taint(taint("a"))
    since = epoch(scene.wait_log("detached", old)["ts"])
    sleep_until(since + 4)
    first.kill()
    scene.start(policy=policy, namespace=first.namespace)
    scene.assert_removed(old, start + 10, since - start + SLACK)


def test_detaching_obeys_the_limit_on_nodes(scene):
    scene.start(policy="maxNodesPerMinute: 1\ndefaults: {replaceFirst: 10m}")
    for app in ("one", "two"):
        node = scene.add_node()
        create(scene, app)
        scene.wait_running(app, [node], SETTLES)
        scene.taint(taint("cordon", effect="NoSchedule"), node=node)
    for node in scene.nodes:
        scene.taint(taint("a"), node=node)
    wait_detached(scene)
    time.sleep(3)
    assert len(detached(pods(scene))) == 1
