"""Kubelets that fail and return as real ones do, and whose pods run before they are Ready."""
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from cluster import FakeKubelet, objects
from cluster.api import STRATEGIC
from cluster.kubelet import STARTS_IN, STOPS_IN, is_set_unready
from draining import is_leaving, is_ready
from stories import GRACE, NEVER

# A pod whose image begins with this is never Ready.
STUCK = "stuck"
# A kubelet undoes what evictd has written to a pod's Ready condition at its next sync.
SYNCS_EVERY = 10


class Machines(FakeKubelet):
    """Pods start at once until `in_a_hurry` is cleared."""

    def __init__(self, api):
        self.in_a_hurry = True
        self.renewals = []  # when each began, and how long it took
        self._excused = set()
        self._pods, self._ready_conditions = {}, {}
        self._ready_at, self._gone_at, self._restarts = {}, {}, Counter()
        # On a busy machine, requests that wait for each other take so long that nodes fail.
        self._hearts, self._hands = ThreadPoolExecutor(16), ThreadPoolExecutor(8)
        super().__init__(api, heartbeat=GRACE / 3)

    def add_node(self, name, labels=None, allocatable=None):
        self._api.create(objects.resource("Lease", "kube-node-lease", name, spec=_renewal()))
        super().add_node(name, labels, allocatable)

    def fail(self, node, fault):
        if fault.flicker:
            self.stall(node)
            self._report(node, status="False", reason="KubeletNotReady")
        else:
            self.silence(node)
            # The grace period then ends at the same time on both sides.
            self._renew(node)
            if fault.grace > GRACE:
                self._excused.add(node)

    def stop_excusing(self, node, _):
        """Until now its status was posted, which Kubernetes takes for a heartbeat and evictd does
        not. So one control plane gives each node a grace period of its own."""
        self._excused.discard(node)
        self._post_status(node)

    def _post_status(self, node):
        self._api.patch("Node", None, f"{node}/status", {"status": {"conditions": [
            {"type": "Ready", "lastHeartbeatTime": objects.timestamp()}]}}, STRATEGIC)

    def recover(self, node, fault):
        self._excused.discard(node)
        self._renew(node)
        self._report(node)
        with self._lock:
            self.revive(node)
            self.resume(node)
            for uid, pod in self._pods.items():
                if pod["spec"]["nodeName"] == node:
                    if uid in self._ready_at:
                        self._ready_at[uid] = max(self._ready_at[uid], time.monotonic() + fault.lag)
                        self._restarts[uid] += fault.reboot
                    self._plan(pod)

    def _renew(self, node):
        began = time.time()
        self._api.patch("Lease", "kube-node-lease", node, {"spec": _renewal()})
        self.renewals.append((began, time.time() - began))

    def _renew_leases(self):
        for node in list(self._alive):
            self._hearts.submit(lambda node: node in self._alive and self._renew(node), node)
        for node in list(self._excused):
            self._hearts.submit(lambda node: node in self._excused and self._post_status(node),
                                node)

    def _report(self, node, **condition):
        self._api.patch("Node", None, f"{node}/status",
                        {"status": {"conditions": [{**objects.node_ready(), **condition}]}})

    def _watch_pods(self):
        """It has no watch of its own: the one that measures the downtime calls `hear`."""
        self._closed.wait()

    def hear(self, pod, gone):
        uid = pod["metadata"]["uid"]
        with self._lock:
            self._waiting.pop(uid, None)
            self._pods.pop(uid, None)
            if not gone and (node := pod["spec"].get("nodeName")):
                self._pods[uid] = pod
                if is_ready(pod):
                    self._ready_conditions[uid] = next(
                        each for each in pod["status"]["conditions"] if each["type"] == "Ready")
                if node in self._alive and node not in self._stalled:
                    self._plan(pod)

    def _plan(self, pod):
        """Notes when the kubelet next has something to say about the pod."""
        now, uid, delays = time.monotonic(), pod["metadata"]["uid"], pod["metadata"]["annotations"]
        starts = 0 if self.in_a_hurry else float(delays[STARTS_IN])
        ready_at = self._ready_at.setdefault(uid, NEVER if _is_stuck(pod) else now + starts)
        if is_leaving(pod):
            self._waiting[uid] = self._gone_at.setdefault(uid, now + float(delays[STOPS_IN])), pod
        elif pod["status"]["phase"] == "Pending" or self._restarts[uid] != restarts_of(pod):
            self._waiting[uid] = now, pod
        elif is_set_unready(pod):
            self._waiting[uid] = max(ready_at, now + (ready_at - now) % SYNCS_EVERY), pod
        elif not is_ready(pod):
            self._waiting[uid] = ready_at, pod

    def _run_pod(self, pod):
        """An error is dropped, since it means that the pod has gone."""
        self._hands.submit(self._report_pod, pod["metadata"])

    def _report_pod(self, metadata):
        uid = metadata["uid"]
        if "deletionTimestamp" in metadata:
            return super()._run_pod({"metadata": metadata})
        with self._lock:
            pod = self._pods[uid]
        ready = time.monotonic() >= self._ready_at[uid]
        state = ({"waiting": {"reason": "CrashLoopBackOff"}} if _is_stuck(pod) else
                 {"running": {"startedAt": objects.timestamp()}})
        status = {**objects.pod_status(ready=ready)["status"], "containerStatuses": [{
            "name": "app", "image": pod["spec"]["containers"][0]["image"], "imageID": "",
            "ready": ready, "restartCount": self._restarts[uid], "state": state}]}
        status["conditions"][0].update(reason=None, message=None)
        # The kubelet writes the condition that it remembers, which has not changed.
        if ready and is_set_unready(pod):
            status["conditions"][0].update(self._ready_conditions[uid])
        if not ready and pod["status"]["phase"] == "Running":
            del status["conditions"]
        self._api.patch("Pod", metadata["namespace"], f"{metadata['name']}/status",
                        {"metadata": {"uid": uid}, "status": status}, STRATEGIC)


def _renewal():
    return {"renewTime": objects.timestamp(precision="microseconds")}


def _is_stuck(pod):
    return pod["spec"]["containers"][0]["image"].startswith(STUCK)


def restarts_of(pod):
    return sum(each["restartCount"] for each in pod["status"].get("containerStatuses", []))
