"""What the tests of a drain share: one policy, slow workloads, and watches that miss nothing."""
import contextlib
import time
from concurrent.futures import Future
from threading import Thread

import pytest

from cluster import objects, wait_for
from cluster.api import path
from cluster.kubelet import STARTS_IN, STOPS_IN
from cluster.objects import UNREACHABLE, taint
from recipes import DO_NOT_DISRUPT, MAINTENANCE, NOTICE, joined, key_of

PATIENCE = 6
OWN_RULES = f"""
drainTaints: [gentle]
rules:
  - {{name: exempt, match: {{podLabels: {{rule: skip}}}}, action: skip, emptyWithin: 1s}}
  - {{name: hasty, match: {{taints: [hasty], podLabels: {{wave: "1"}}}}, wave: 1, forceAfter: 5s}}
  - {{name: doomed-late, match: {{taints: [doomed], podLabels: {{wave: "1"}}}}, wave: 1,
     emptyWithin: 20s}}
  - {{name: doomed, match: {{taints: [doomed]}}, emptyWithin: 20s, forceAfter: never, maxHold: 1h,
     replaceFirst: 10m}}
  - {{name: first, match: {{podLabels: {{wave: first}}}}, wave: -1}}
  - {{name: second, match: {{podLabels: {{wave: "1"}}}}, wave: 1}}
  - {{name: third, match: {{podLabels: {{wave: "2"}}}}, wave: 2}}
  - {{name: replace, match: {{taints: [replace]}}, replaceFirst: 10m}}
  - {{name: impatient, match: {{taints: [impatient]}}, replaceFirst: {PATIENCE}s}}
  - {{name: budget, match: {{taints: [budget]}}, forceAfter: 2s}}
  - {{name: webhook, match: {{taints: [webhook]}}, forceAfter: 2s}}
  - {{name: dead, match: {{podLabels: {{app: dead}}}}, replaceFirst: 10m}}
  - {{name: kafka, match: {{taints: [operator], ownerKinds: [StrimziPodSet]}}, forceAfter: never}}
"""
POLICY = joined(MAINTENANCE, DO_NOT_DISRUPT, NOTICE, OWN_RULES)
DRAIN_TAINT, NOTICE_TAINT, GENTLE = (taint(key, effect="NoSchedule")
                                     for key in (key_of(MAINTENANCE), key_of(NOTICE), "gentle"))
REPLACE = taint("replace")

# Several cases take over a minute, so all modules wait for theirs at the same time.
MARKS = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("draining", gap=1),
         pytest.mark.policy(POLICY), pytest.mark.no_heartbeats,
         pytest.mark.controllers("endpointslice", "garbage-collector", "resourcequota")]
# For what the controllers do, on a busy machine with dozens of cases at once.
SETTLES = 60


def eventually(condition, what):
    return wait_for(condition, what, SETTLES, 0.5)


def add_budget(case, name, healthy=1, labels=None, **spec):
    """A budget for the pods with `labels`, or else with app=<name>. Waits until it counts them."""
    item = objects.budget(case.namespace, name, **spec)
    if labels:
        item["spec"]["selector"] = {"matchLabels": labels}
    case.create(item)
    eventually(lambda: case.api.get("PodDisruptionBudget", case.namespace, name)["status"].get(
        "currentHealthy") == healthy, "the budget's status")


def delays(starts=0, stops=0):
    """A pod's annotations."""
    return {STARTS_IN: str(starts), STOPS_IN: str(stops)}


def create(case, app, replicas=1, kind="Deployment", annotations=None, labels=None, outer=None,
           **spec):
    """`outer` goes into the workload's spec, and `spec` into its pods'."""
    item = objects.workload(kind, case.namespace, app, replicas, nodeSelector=case.labels, **spec)
    item["spec"].update(outer or {})
    item["spec"]["template"]["metadata"] = {"labels": {"app": app, **(labels or {})},
                                            "annotations": annotations}
    case.create(item)


def deploy(case, app, replicas=1, **options):
    """Runs a workload on the first node. Returns the names of its pods."""
    nodes = [case.node] * replicas
    create(case, app, replicas, **options)
    return list(case.wait_running(app, nodes, SETTLES))


def add_spare(case, stalled=False):
    name = case.add_node()
    if stalled:
        case.kubelet.stall(name)
    return name


def pods(case, selector=""):
    return case.api.items("Pod", case.namespace, labelSelector=selector)


def is_leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def is_ready(pod):
    return any((condition["type"], condition["status"]) == ("Ready", "True")
               for condition in pod["status"].get("conditions", []))


def edit(case, kind, app, **spec):
    case.api.patch(kind, case.namespace, app, {"spec": spec})


def is_refused_by_quota(case):
    url = f"/api/v1/namespaces/{case.namespace}/pods?dryRun=All"
    probe = objects.pod(case.namespace, "probe", None)
    return b"exceeded quota" in case.api.raw("POST", url, probe)[1]


def forbid_new_pods(case):
    case.create(objects.resource("ResourceQuota", case.namespace, "full",
                                 spec={"hard": {"pods": "0"}}))
    eventually(lambda: is_refused_by_quota(case), "the quota")


def allow_new_pods(case):
    case.api.delete("ResourceQuota", case.namespace, "full")
    eventually(lambda: not is_refused_by_quota(case), "the quota to go")
    # A change wakes a ReplicaSet that is backing off.
    for item in case.api.items("ReplicaSet", case.namespace):
        case.api.patch("ReplicaSet", case.namespace, item["metadata"]["name"],
                       {"metadata": {"annotations": {"woken": "true"}}})


def kill_node(case):
    """The first node dies. Returns once Kubernetes has tainted it."""
    case.kubelet.silence(case.node)
    case.api.patch("Node", None, f"{case.node}/status", {"status": {"conditions": [
        {**objects.node_ready(), "status": "Unknown", "reason": "NodeStatusUnknown"}]}})
    for pod in case.api.items("Pod", case.namespace, fieldSelector=f"spec.nodeName={case.node}"):
        case.api.set_pod_status(case.namespace, pod["metadata"]["name"], ready=False)
    eventually(lambda: any((each["key"], each["effect"]) == (UNREACHABLE, "NoExecute") for each in
                           case.api.get("Node", None, case.node)["spec"].get("taints", [])),
               "the unreachable taint")


def revive_node(case, name=None):
    """Its kubelet reports again. Returns once Kubernetes has lifted the taints."""
    name = name or case.node
    case.kubelet.revive(name)
    case.api.patch("Node", None, f"{name}/status",
                   {"status": {"conditions": [objects.node_ready()]}})
    for pod in case.api.items("Pod", case.namespace, fieldSelector=f"spec.nodeName={name}"):
        if not is_leaving(pod):  # Else the kubelet is deleting it.
            case.api.set_pod_status(case.namespace, pod["metadata"]["name"])
    eventually(lambda: not case.api.get("Node", None, name)["spec"].get("taints"), "no taints")


@contextlib.contextmanager
def watching(case, kind):
    """Yields a list that gains (time, objects by name) at each change, from now to the block's end.

    The time is when this process heard of the change, so it is never early.
    """
    listed = case.api.call("GET", path(kind, case.namespace))
    current = {item["metadata"]["name"]: item for item in listed["items"]}
    history, ended = [(time.time(), dict(current))], Future()

    def record():
        try:
            for event in case.api.watch(kind, 900, case.namespace, allowWatchBookmarks="true",
                                        resourceVersion=listed["metadata"]["resourceVersion"]):
                assert event["type"] != "ERROR", event
                name = event["object"]["metadata"].get("name")
                if name == last["metadata"]["name"]:
                    return ended.set_result(None)
                if event["type"] == "DELETED":
                    del current[name]
                elif event["type"] != "BOOKMARK":
                    current[name] = event["object"]
                history.append((time.time(), dict(current)))
        except Exception as error:
            ended.set_exception(error)

    # This object's arrival shows that the watch has delivered all that came before it.
    last = (objects.pod(case.namespace, "end-of-watch", "no-node") if kind == "Pod" else
            objects.resource(kind, case.namespace, "end-of-watch", addressType="IPv4"))
    Thread(target=record, daemon=True).start()
    try:
        yield history
    finally:
        case.api.create(last)
        case.api.delete(kind, case.namespace, "end-of-watch")
    ended.result(SETTLES)


def gone_at(history, name):
    return next(moment for moment, present in history if name not in present)


def attach(case, volume, claim, node=None):
    """A volume that stays attached to the node until the returned function is called."""
    name = f"{case.namespace}-{volume}"
    case.create(objects.resource("PersistentVolume", None, name, spec={
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.example.com", "volumeHandle": f"disk-{name}"},
        "claimRef": {"namespace": case.namespace, "name": claim}}))
    case.create(objects.resource("VolumeAttachment", None, name, spec={
        "attacher": "disk.example.com", "nodeName": node or case.node,
        "source": {"persistentVolumeName": name}}))
    return lambda: case.api.delete("VolumeAttachment", None, name)
