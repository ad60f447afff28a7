"""What `plan --taint` predicts is what then happens, with the real controllers and scheduler."""
import time

import pytest

from cluster import objects, wait_for
from cluster.objects import taint, toleration
from planning import plan


@pytest.mark.usefixtures("kubelet")
def test_prediction_comes_true(scene):
    scene.start(policy="rules: [{match: {workloads: [Job]}, gracePeriod: 3s}]")
    source = scene.add_node()
    billing = toleration("app", value="billing", effect="NoSchedule")
    workloads = {
        "web": ("Deployment", {}),
        "slow": ("Deployment", {"tolerations": [toleration("maintenance", 5)]}),
        "billing": ("Deployment", {"tolerations": [billing], "nodeSelector": {"paid": "yes"}}),
        "pinned": ("Deployment", {"nodeSelector": {"kubernetes.io/hostname": source}}),
        "tolerant": ("Deployment", {"tolerations": [toleration(effect=None)]}),
        "db": ("StatefulSet", {}),
        "batch": ("Job", {}),
        "agent": ("DaemonSet", {}),
    }
    scene.api.patch("Node", None, source, {"metadata": {"labels": {"paid": "yes"}}})
    for app, (kind, spec) in workloads.items():
        scene.create(objects.workload(kind, scene.namespace, app, **spec))
    apps = {next(iter(scene.wait_running(app, [source]))): app for app in workloads}
    scene.pod("bare")
    shy, reserved, plain = scene.add_node(), scene.add_node(paid="yes"), scene.add_node()
    # An agent that is created before its node's taint and scheduled after it would stay Pending.
    scene.wait_running("agent", [source, shy, reserved, plain])
    scene.taint(taint("spare", effect="PreferNoSchedule"), node=shy)
    scene.taint(taint("app", "billing", "NoSchedule"), node=reserved)
    time.sleep(1.5)  # the ledger is written, and every pod's arrival lies in the past

    taints = ["maintenance=true:NoExecute", "maintenance=true:NoSchedule"]
    predicted = plan(scene, source, *(f"--taint={each}" for each in taints))
    assert set(predicted) == {*apps, "bare"}
    assert {apps[name]: item["landsOn"] for name, item in predicted.items()
            if item["verdict"] == "evict" and item["landsOn"]} == {
        "billing": [reserved], **dict.fromkeys(["web", "slow", "db", "batch"], [plain, shy])}
    start = scene.taint(taint("maintenance", "true"), taint("maintenance", "true", "NoSchedule"))

    for name, item in predicted.items():
        if item["fate"] == "stays-gone":
            wait_for(lambda: source not in scene.running("agent").values(), "the agent to go")
        elif item["verdict"] == "evict":
            scene.assert_removed(name, start + item["secondsLeft"])
            line = scene.wait_log("evicted", name)
            assert all(line[key] == item[key] for key in ("workload", "fate", "rule", "taint"))
            if item["landsOn"]:
                scene.wait_running(apps[name], item["landsOn"][:1])

    [stays] = [name for name, item in predicted.items() if item["verdict"] == "stay"]
    assert [pod["metadata"]["name"] for pod in scene.api.items(
        "Pod", scene.namespace, fieldSelector=f"spec.nodeName={source}")] == [stays]
    assert [apps[name] for name, item in predicted.items()
            if "pending" in item["dangers"]] == ["pinned"]

    def pending():
        pods = scene.api.items("Pod", scene.namespace, fieldSelector="status.phase=Pending")
        return [(pod["metadata"]["labels"]["app"],
                 [each.get("reason") for each in pod["status"].get("conditions", [])])
                for pod in pods]

    # The scheduler and the kubelet may still be at work on the last replacements.
    wait_for(lambda: pending() == [("pinned", ["Unschedulable"])], "only `pinned` to be Pending")
