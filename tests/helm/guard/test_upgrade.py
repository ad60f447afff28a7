"""An upgrade from the last release, chart and program, in the middle of a drain."""
import json
import time

import pytest

from chart import CHART
from cluster import objects
from commanding import Command
from draining import SETTLES, add_spare, create, eventually
from guarded import TAINT
from replacing import assert_settles, serving, wait_detached
from support import ROOT, run

LAST = ROOT / "build/last-release"
GRACE = 600


@pytest.mark.skipif(not LAST.exists(), reason="this checkout lacks the last release's commit")
def test_a_drain_and_a_deadline_go_on(scene, release):
    values = {"image": {"repository": "evictd"}, "nodeSelector": {"runs": release.namespace},
              "policy": {"defaults": {"gracePeriod": f"{GRACE}s"}, "rules": [
                  {"match": {"taints": ["evictd/drain"]}, "gracePeriod": "0s"}]}}
    release.node.binaries["evictd:0.1.0"] = old_binary = LAST / "build/evictd"
    release.helm("install", "evictd", LAST / "charts/evictd", values=values)
    assert release.wait_rollout().wait_log("listening")["version"] == "0.1.0"
    release.wait_guard(1)

    apps = {"lone": 1, "web": 3, "db": 3}
    for app, replicas in apps.items():
        create(scene, app, replicas, kind="StatefulSet" if app == "db" else "Deployment")
    old = {app: list(scene.wait_running(app, [scene.node] * replicas, SETTLES))
           for app, replicas in apps.items()}
    spare, other = add_spare(scene, stalled=True), scene.add_node()
    scene.pod("timed", node=other)
    # A new leader rounds the pod's arrival up to a whole second. The taint must come after that.
    time.sleep(1)
    with serving(scene, **apps) as fewest:
        scene.taint(TAINT, node=other)
        run("drain", scene.node, "--timeout=8s", f"--kubeconfig={scene.cluster.kubeconfig}",
            binary=old_binary, code=1)
        wait_detached(scene, 2)

        # The tag is the chart's version, so the same values bring the new image.
        release.helm("upgrade", "evictd", CHART, values=values)
        assert release.wait_rollout().wait_log("listening")["version"] != "0.1.0"
        assert not scene.removals(old["lone"][0])
        waiting = Command(scene, "wait", scene.node)
        scene.kubelet.resume(spare)
        waiting.ends(0)
        assert_settles(scene, "lone", 1, [spare])
    assert {app: fewest(app) for app in apps} == {"lone": 1, "web": 3, "db": 2}
    assert scene.removals("timed") == []
    deadlines = [objects.epoch(line["deadline"]) for replica in release.node.started.values()
                 for line in replica.logs("scheduled", pod=f"{scene.namespace}/timed")]
    assert len(deadlines) >= 2 and max(deadlines) - min(deadlines) < 0.5
    assert scene.deletes_past_the_guard() == []

    def report():
        return json.loads(scene.evictd_command("status", "-ojson", code=None).stdout)

    eventually(lambda: report()["healthy"], "a healthy status")
    assert report()["replicas"] == {"ready": 2, "wanted": 2}
    eventually(lambda: (scene.node, "drained") in [
        (node["name"], node["state"]) for node in report()["nodes"]], "the node to be drained")
