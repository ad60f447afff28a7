"""What evictd's own token can do to a pod."""
import json

import pytest

from chart import CHART
from cluster import objects
from cluster.api import MERGE, STRATEGIC, Api, path
from cluster.kubelet import UNREADY_REASON
from cluster.webhook import KIND
from draining import add_spare, deploy, eventually
from replacing import (DETACHED, RECORD, assert_settles, detach_as_first_release, serving,
                       wait_detached)

DRAIN = objects.taint("evictd/drain", effect="NoSchedule")
KARPENTER = "karpenter.sh/do-not-disrupt"
AUTOSCALER = "cluster-autoscaler.kubernetes.io/daemonset-pod"


def change_of_owner(old, kind, name, uid):
    return [{"uid": old["uid"], "$patch": "delete"}, objects.owner(kind, name, uid)]


def test_it_can_change_only_a_pods_owner_and_its_own_marks(scene, release):
    release.install(guard=False)
    [name], _ = deploy(scene, "web"), deploy(scene, "other")
    token = scene.api.call("POST", path("ServiceAccount", release.namespace, "evictd/token"), {})
    api = Api(scene.cluster.address, scene.cluster.port, scene.cluster.ca, token["status"]["token"])
    [replica_set] = scene.api.get("Pod", scene.namespace, name)["metadata"]["ownerReferences"]
    uids = {item["metadata"]["name"]: item["metadata"]["uid"] for kind in (
        "Deployment", "ReplicaSet") for item in scene.api.items(kind, scene.namespace)}
    [other_set] = [each for each in uids if each.startswith("other-")]

    def send(patch, subresource="", dry="?dryRun=All"):
        status, body = api.raw("PATCH", path("Pod", scene.namespace, name + subresource) + dry,
                               patch, STRATEGIC)
        assert status == 200 or "evictd may" in json.loads(body)["message"], body
        return status == 200

    def hands_to(kind, to, uid=None, **metadata):
        return {"metadata": {"labels": {DETACHED: replica_set["uid"]}, **metadata,
                             "ownerReferences": change_of_owner(replica_set, kind, to,
                                                                uid or uids[to])}}

    image = {"spec": {"containers": [{"name": "app", "image": "other"}]}}
    detaches = hands_to("Deployment", "web")
    eventually(lambda: not send(image), "the policy")
    refused = [
        {**detaches, **image}, {"spec": {"activeDeadlineSeconds": 1}},
        {"spec": {"tolerations": scene.api.get("Pod", scene.namespace, name)["spec"]["tolerations"]
                  + [objects.toleration()]}},
        hands_to("Deployment", "other"), hands_to("ReplicaSet", other_set),
        hands_to("StatefulSet", "web"), hands_to("Deployment", "web", finalizers=["a.example/b"]),
        {"metadata": {"ownerReferences": [{"uid": replica_set["uid"], "$patch": "delete"}]}},
        {"metadata": {"ownerReferences": [{**objects.owner("Deployment", "other", uids["other"]),
                                           "controller": False}]}}]
    assert [patch for patch in refused if send(patch)] == []
    either_way = [{"metadata": {part: {key: value}}} for part, key, value in [
        ("labels", "app", "other"), ("labels", "app", None), ("labels", "new", "x"),
        ("labels", "pod-template-hash", None), ("labels", RECORD, "x"), ("labels", DETACHED, "x"),
        ("annotations", "new", "x"), ("annotations", RECORD, "x")]]
    assert [patch for patch in either_way if send(patch) or send(patch, "/status")] == []
    assert not send({"status": {"podIP": "10.0.0.9", "podIPs": None}}, "/status")
    assert not send(objects.pod_status(ready=False), "/status")

    def conditions(*changes):
        return {"status": {"conditions": list(changes)}}

    unready = {"type": "Ready", "status": "False", "reason": UNREADY_REASON}
    assert [patch for patch in [
        conditions({**unready, "status": "Unknown"}), conditions({**unready, "status": "True"}),
        conditions({"type": "Ready", "$patch": "delete"}),
        conditions(unready, {**unready, "type": "ContainersReady"}),
        {"status": {**conditions(unready)["status"], "phase": "Failed"}},
        {**conditions(unready), "metadata": {"labels": {"app": "other"}}},
    ] if send(patch, "/status")] == []
    scene.kubelet.stall(scene.node)
    assert send(conditions(unready), "/status", dry="")
    assert not send(conditions({"type": "Ready", "status": "True", "reason": None}), "/status")
    scene.api.set_pod_status(scene.namespace, name)
    assert send({"status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}},
                "/status")

    def annotates(key, value="true", marker=None):
        return {"annotations": {key: value, "evictd/annotated": value and (marker or key)}}

    assert not send({"metadata": annotates(KARPENTER)}), "it is not detached"
    assert [send(hands_to("Deployment", "web", **each)) for each in [
        annotates("other"), annotates(KARPENTER, "1h"), annotates(KARPENTER, marker=AUTOSCALER),
        {"annotations": {KARPENTER: "true"}}, annotates(KARPENTER)]] == [False] * 4 + [True]
    scene.api.patch("Pod", scene.namespace, name,
                    {"metadata": {"annotations": {KARPENTER: "true"}}})
    assert send(hands_to("Deployment", "web", **annotates(AUTOSCALER)), dry="")
    assert [send({"metadata": each}) for each in [
        annotates(KARPENTER, None), annotates(KARPENTER), annotates(AUTOSCALER, None)]] == [
        False, False, True]
    deployment = {"uid": uids["web"]}
    assert [send({"metadata": {"ownerReferences": change_of_owner(deployment, *to)}}) for to in [
        ("ReplicaSet", other_set, uids[other_set]), ("Deployment", "other", uids["other"]),
        ("ReplicaSet", replica_set["name"], uids[other_set]),
        ("ReplicaSet", replica_set["name"], replica_set["uid"])]] == [False, False, False, True]
    assert send({"metadata": {"ownerReferences": [{**deployment, "controller": False}]}})


@pytest.mark.parametrize("by", ["this-release", "first-release"])
def test_a_dry_run_gives_a_pod_back_though_the_roles_changed_first(scene, release, by):
    release.install(guard=False)
    [old] = deploy(scene, "web")
    spare = add_spare(scene, stalled=True)
    with serving(scene, web=1) as fewest:
        if by == "this-release":
            scene.taint(DRAIN)
            wait_detached(scene)
        release.kubectl("scale", "deployment/evictd", "--replicas=0")
        eventually(lambda: not release.node.running(), "the replicas to end")
        if by == "first-release":
            scene.taint(DRAIN)
            detach_as_first_release(scene, old)
        release.helm("upgrade", "evictd", CHART, "--reuse-values", "--set=policy.dryRun=true",
                     "--force-conflicts")
        assert assert_settles(scene, "web", 1, [scene.node], stuck=spare) == [old]
    assert fewest("web") == 1 and scene.attempts() == []


def test_it_can_change_only_the_suspect_taint_of_a_node(scene, release):
    release.node.image_starts = False
    release.helm("install", "evictd", CHART, "--set=image.repository=evictd")
    token = scene.api.call("POST", path("ServiceAccount", release.namespace, "evictd/token"), {})
    api = Api(scene.cluster.address, scene.cluster.port, scene.cluster.ca, token["status"]["token"])
    other = objects.taint("other", effect="NoSchedule")
    suspect = objects.taint("evictd/suspect", effect="NoSchedule")
    scene.taint(other)

    def send(patch, subresource=""):
        return api.raw("PATCH", path("Node", None, scene.node + subresource) + "?dryRun=All", patch,
                       MERGE)[0]

    def taints(*items):
        return {"spec": {"taints": list(items)}}

    def lists_leases():
        return api.raw("GET", path("Lease", "kube-node-lease"))[0] == 200

    assert send(taints(other, suspect)) == 403 and not lists_leases()
    release.upgrade("policy.suspectAfter=20s")
    eventually(lambda: (send(taints(other, suspect)), send(taints()), lists_leases())
               == (200, 422, True), "the right and its policy")
    assert [patch for patch in [
        taints(suspect), taints(other, {**suspect, "effect": "NoExecute"}),
        taints(other, {**suspect, "value": "x"}), taints(other, suspect, objects.taint("new")),
        {"spec": {"unschedulable": True}}, {"metadata": {"labels": {"a": "b"}}},
        {"metadata": {"annotations": {"a": "b"}}}, {"metadata": {"finalizers": ["a.example/b"]}},
    ] if send(patch) != 422] == []
    assert send({"status": {"conditions": []}}, "/status") == 403

    # The right outlasts the key for as long as there is a taint to take off.
    scene.taint(other, suspect)
    release.upgrade("policy.suspectAfter=never")
    eventually(lambda: not lists_leases(), "the right on Leases to go")
    assert send(taints(other)) == 200
    scene.taint(other)
    eventually(lambda: send(taints(other, suspect)) == 422, "the policy")
    release.upgrade("replicaCount=3")
    eventually(lambda: send(taints(other)) == 403, "the right to go")


def test_it_can_change_only_the_ca_bundle_of_its_webhook(scene, release, helm):
    release.node.image_starts = False
    release.helm("install", "evictd", CHART, "--set=image.repository=evictd,webhook.enabled=true")
    token = scene.api.call("POST", path("ServiceAccount", release.namespace, "evictd/token"), {})
    api = Api(scene.cluster.address, scene.cluster.port, scene.cluster.ca, token["status"]["token"])
    name = f"evictd-webhook-{release.namespace}"

    def send(patch, dry="?dryRun=All"):
        status, body = api.raw("PATCH", path(KIND, None, name) + dry, patch, STRATEGIC)
        assert status == 200 or "evictd may" in json.loads(body)["message"], body
        return status == 200

    def own(**fields):
        return {"webhooks": [{"name": "evictions.webhook.evictd", **fields}]}

    eventually(lambda: api.raw("PATCH", path(KIND, None, name), {}, STRATEGIC)[0] == 200
               and not send(own(failurePolicy="Fail")), "the right and its policy")
    [webhook] = scene.api.get(KIND, None, name)["webhooks"]
    refused = [
        own(rules=[{**webhook["rules"][0], "resources": ["secrets"]}]), own(matchConditions=None),
        own(clientConfig={"service": {"namespace": "other"}}), own(timeoutSeconds=30),
        own(clientConfig={"service": None, "url": "https://127.0.0.1/"}),
        own(namespaceSelector={"matchLabels": {"a": "b"}}), {"webhooks": None},
        {"webhooks": [{**webhook, "name": "second.webhook.evictd"}]},
        {"metadata": {"labels": {"a": "b"}}}, {"metadata": {"finalizers": ["a.example/b"]}},
        {"metadata": {"ownerReferences": [objects.owner("Node", "gone")]}}]
    assert [patch for patch in refused if send(patch)] == []
    assert send(own(clientConfig={"caBundle": "YQ=="}), dry="")
    release.upgrade("replicaCount=3")
    assert scene.api.get(KIND, None, name)["webhooks"][0]["clientConfig"]["caBundle"] == "YQ=="
