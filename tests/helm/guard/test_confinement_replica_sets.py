"""What evictd's own token can do to a ReplicaSet: wake one that a quota has refused."""
import json

from cluster import objects
from cluster.api import MERGE, Api, path
from draining import add_spare, deploy, eventually, forbid_new_pods
from mishaps import DRAIN

JSON_PATCH = "application/json-patch+json"
CONDITION = "/status/conditions/0"
WAKES = [{"op": "test", "path": f"{CONDITION}/type", "value": "ReplicaFailure"},
         {"op": "replace", "path": f"{CONDITION}/lastTransitionTime",
          "value": "2020-01-01T00:00:00Z"}]


def add(where, value):
    return {"op": "add", "path": where, "value": value}


def remove(where):
    return {"op": "remove", "path": where}


def test_it_can_change_only_the_time_of_a_replica_sets_failure(scene, release):
    release.install(guard=False)
    deploy(scene, "web")
    add_spare(scene)
    forbid_new_pods(scene)
    [name] = [item["metadata"]["name"] for item in scene.api.items("ReplicaSet", scene.namespace)]
    scene.taint(DRAIN)

    def own_patches():
        return scene.audit.requests(0, scene.namespace, user=release.account, agent="evictd",
                                    verb="patch", resource="replicasets/status")

    eventually(lambda: len(own_patches()) >= 2, "evictd to wake the ReplicaSet")
    assert {patch.code for patch in own_patches()} == {200}

    token = scene.api.call("POST", path("ServiceAccount", release.namespace, "evictd/token"), {})
    api = Api(scene.cluster.address, scene.cluster.port, scene.cluster.ca, token["status"]["token"])
    url = path("ReplicaSet", scene.namespace, name)

    def send(patch):
        status, body = api.raw("PATCH", f"{url}/status?dryRun=All", patch, JSON_PATCH)
        assert status == 200 or "evictd may" in json.loads(body)["message"], body
        return status == 200

    assert send(WAKES)
    scene.api.patch("ReplicaSet", scene.namespace, name,
                    {"metadata": {"finalizers": ["a.example/kept"]}})
    changes = [
        add("/metadata/labels/new", "x"), add("/metadata/labels/app", "other"),
        remove("/metadata/labels/pod-template-hash"), remove("/metadata/labels"),
        add("/metadata/annotations/new", "x"), remove("/metadata/annotations"),
        add("/metadata/annotations/deployment.kubernetes.io~1revision", "9"),
        remove("/metadata/ownerReferences"), add("/metadata/ownerReferences/0/uid", "other"),
        add("/metadata/ownerReferences/-", {**objects.owner("Node", "gone"), "controller": False}),
        add("/metadata/finalizers/-", "a.example/new"), remove("/metadata/finalizers"),
        add("/status/replicas", 9), add("/status/observedGeneration", 9),
        remove("/status/conditions"), add(f"{CONDITION}/status", "False"),
        add(f"{CONDITION}/type", "Other"), add(f"{CONDITION}/reason", "Other"),
        add(f"{CONDITION}/message", "other"), remove(f"{CONDITION}/message"),
        add("/status/conditions/-", {"type": "Other", "status": "True"})]
    try:
        assert [change for change in changes if send([change]) or send([*WAKES, change])] == []
    finally:
        scene.api.patch("ReplicaSet", scene.namespace, name, {"metadata": {"finalizers": None}})
    assert not send([add(f"/status/{count}", 1)
                     for count in ("replicas", "readyReplicas", "availableReplicas")])
    assert api.raw("PATCH", f"{url}?dryRun=All", {"spec": {"replicas": 0}}, MERGE)[0] == 403
