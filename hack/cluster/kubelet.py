"""Simulated nodes: heartbeats, and pods that start and stop at once or after a delay."""
import http.client
import ipaddress
import itertools
import threading
import time
from contextlib import suppress
from typing import Callable

from . import objects
from .api import STRATEGIC, Api, ApiError
from .objects import Json, Labels

# Objects vanish under a kubelet and its server goes away; the next round puts things right.
TRANSIENT = (ApiError, OSError, ValueError, http.client.HTTPException)
# Annotations of a pod, in seconds. The end of its grace period cuts a stop short.
STARTS_IN, STOPS_IN = "fake-kubelet/starts-in", "fake-kubelet/stops-in"
# At each sync a kubelet undoes what another has written to a pod's Ready condition. Tests break a
# pod by that condition, so this one undoes only what evictd has written.
SYNCS_EVERY, UNREADY_REASON = "fake-kubelet/syncs-every", "UnreadyByEvictd"
POD_NETWORK = ipaddress.ip_network("10.244.0.0/16")


def is_set_unready(pod: Json) -> bool:
    return any((each["status"], each.get("reason")) == ("False", UNREADY_REASON)
               for each in pod["status"].get("conditions", []))


class FakeKubelet:
    def __init__(self, api: Api, heartbeat: float = 2) -> None:
        self._api = api
        self._alive: set[str] = set()
        self._stalled: set[str] = set()
        self._waiting: dict[str, tuple[float, Json]] = {}  # by UID: when to start or stop the pod
        self._lock = threading.Lock()
        self._addresses = itertools.cycle(POD_NETWORK.hosts())
        self._closed = threading.Event()
        for work, pause in ((self._renew_leases, heartbeat), (self._watch_pods, 0.1),
                            (self._run_pods, 0.05)):
            threading.Thread(target=self._repeat, args=(work, pause), daemon=True).start()

    def add_node(self, name: str, labels: Labels = None, allocatable: Labels = None) -> None:
        self._alive.add(name)
        self._api.add_node(name, labels, allocatable)

    def silence(self, name: str) -> None:
        """The node dies: no heartbeats, and its pods neither start nor finish."""
        self._alive.discard(name)

    def revive(self, name: str) -> None:
        self._alive.add(name)

    def stall(self, name: str) -> None:
        """The node stays Ready, but its pods neither start nor finish until `resume`."""
        self._stalled.add(name)

    def resume(self, name: str) -> None:
        self._stalled.discard(name)

    def close(self) -> None:
        self._alive.clear()
        self._closed.set()

    def _repeat(self, work: Callable[[], None], pause: float) -> None:
        while not self._closed.wait(pause):
            with suppress(*TRANSIENT):
                work()

    def _renew_leases(self) -> None:
        for name in list(self._alive):
            lease = objects.resource("Lease", "kube-node-lease", name, spec={
                "holderIdentity": name, "leaseDurationSeconds": 40,
                "renewTime": objects.timestamp(precision="microseconds")})
            try:
                self._api.patch("Lease", "kube-node-lease", name, lease)
            except ApiError:
                self._api.create(lease)

    def _watch_pods(self) -> None:
        for event in self._api.watch("Pod", seconds=10):
            if event.get("type") in ("ADDED", "MODIFIED", "DELETED"):
                with self._lock:
                    self._note(event["object"], gone=event["type"] == "DELETED")
                self._run_pods()

    def _note(self, pod: Json, gone: bool) -> None:
        metadata = pod["metadata"]
        stopping = "deletionTimestamp" in metadata
        earlier = self._waiting.pop(metadata["uid"], None)
        if not gone and not stopping and is_set_unready(pod):
            period = float(metadata.get("annotations", {}).get(SYNCS_EVERY, 10))
            self._waiting[metadata["uid"]] = (time.monotonic() // period + 1) * period, pod
            return
        if gone or not pod["spec"].get("nodeName") or not (
                stopping or pod["status"]["phase"] == "Pending"):
            return
        delay = float(metadata.get("annotations", {}).get(STOPS_IN if stopping else STARTS_IN, 0))
        at = time.monotonic() + min(delay, metadata.get("deletionGracePeriodSeconds", delay))
        if earlier and stopping == ("deletionTimestamp" in earlier[1]["metadata"]):
            at = min(at, earlier[0])
        self._waiting[metadata["uid"]] = at, pod

    def _run_pods(self) -> None:
        with self._lock:
            working = self._alive - self._stalled
            due = [self._waiting.pop(uid)[1] for uid, (at, pod) in list(self._waiting.items())
                   if at <= time.monotonic() and pod["spec"]["nodeName"] in working]
        for pod in due:
            with suppress(ApiError):
                self._run_pod(pod)

    def _run_pod(self, pod: Json) -> None:
        metadata = pod["metadata"]
        namespace, name, same = metadata["namespace"], metadata["name"], {"uid": metadata["uid"]}
        if "deletionTimestamp" in metadata:
            self._api.delete("Pod", namespace, name, preconditions=same)
            return
        if is_set_unready(pod):
            self._api.patch("Pod", namespace, f"{name}/status", {"metadata": same, "status": {
                "conditions": [{"type": "Ready", "status": "True", "reason": None, "message": None,
                                "lastTransitionTime": pod["status"].get("startTime")}]}}, STRATEGIC)
            return
        status = {**objects.pod_status()["status"], "podIP": str(next(self._addresses)),
                  "startTime": objects.timestamp()}
        self._api.patch("Pod", namespace, f"{name}/status", {"metadata": same, "status": status},
                        STRATEGIC)
