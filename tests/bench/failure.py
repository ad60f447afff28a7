"""A node dies under a lone replica, with the real node lifecycle controller."""
import time

import report
from cluster import ControlPlane, FakeKubelet, objects, wait_for
from cluster.kubelet import STARTS_IN
from contenders import Ours
from report import duration, say

NAMESPACE = "shop"
TOLERATION, REPLACE_AFTER, SLACK = 30, 10, 2
CONTROLLERS = ",".join(f"{name}-controller" for name in (
    "deployment", "replicaset", "node-lifecycle", "taint-eviction", "daemonset"))


def play(cluster, with_evictd, start_up):
    """Returns how long after the taint the replacement was Ready, and the old pod was removed."""
    def running_on(node):
        return api.items("Pod", NAMESPACE,
                         fieldSelector=f"status.phase=Running,spec.nodeName={node}")

    def when(condition, what):
        wait_for(condition, what, 120, 0.02)
        return time.time()

    api = cluster.api
    cluster.start_scheduler()
    cluster.start_controller_manager("--node-monitor-period=1s", "--node-monitor-grace-period=8s",
                                     controllers=CONTROLLERS)
    kubelet = FakeKubelet(api)
    kubelet.add_node("old")
    api.add_namespace(NAMESPACE)
    item = objects.workload("Deployment", NAMESPACE, "web",
                            tolerations=[objects.toleration(objects.UNREACHABLE, TOLERATION)])
    item["spec"]["template"]["metadata"]["annotations"] = {STARTS_IN: str(start_up)}
    api.create(item)
    [pod] = wait_for(lambda: running_on("old"), "the pod", 120)
    kubelet.add_node("new")
    if with_evictd:
        Ours(cluster, policy=f"defaults: {{replaceAfter: {REPLACE_AFTER}s}}").ready()
    kubelet.silence("old")
    tainted = when(lambda: any(each["effect"] == "NoExecute" for each in
                               api.get("Node", None, "old")["spec"].get("taints", [])), "the taint")
    back = when(lambda: running_on("new"), "the replacement")
    [removal, *_] = wait_for(
        lambda: cluster.audit.removals(NAMESPACE, pod["metadata"]["name"], agent=None),
        "the removal", 120)
    kubelet.close()
    return back - tainted, removal.time - tainted


def show(start_up):
    rows = []
    for with_evictd in (False, True):
        with ControlPlane() as cluster:
            down, removed = play(cluster, with_evictd, start_up)
        # The taint is seen by polling, and so up to 0.1 s late.
        met = down <= REPLACE_AFTER + start_up + SLACK and removed >= TOLERATION - 0.1
        rows.append([f"A node dies; toleration {TOLERATION} s" * (not with_evictd),
                     f"evictd, `replaceAfter: {REPLACE_AFTER}s`" if with_evictd else "built-in",
                     duration(down), duration(removed), report.verdict(met) * with_evictd])
        say(", ".join(rows[-1][1:4]))
    report.table(["Case", "By", "Downtime after the taint", "Old pod removed",
                  f"Within {REPLACE_AFTER + start_up + SLACK:g} s, and not early"], rows)
