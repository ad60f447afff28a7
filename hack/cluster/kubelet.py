"""Simulated nodes: heartbeats, and pods that start and stop at once."""
import http.client
import threading
from contextlib import suppress
from typing import Callable

from . import objects
from .api import Api, ApiError
from .objects import Json, Labels

# Objects vanish under a kubelet and its server goes away; the next round puts things right.
TRANSIENT = (ApiError, OSError, ValueError, http.client.HTTPException)


class FakeKubelet:
    def __init__(self, api: Api, heartbeat: float = 2) -> None:
        self._api = api
        self._alive: set[str] = set()
        self._closed = threading.Event()
        for work, pause in ((self._renew_leases, heartbeat), (self._run_pods, 0.1)):
            threading.Thread(target=self._repeat, args=(work, pause), daemon=True).start()

    def add_node(self, name: str, labels: Labels = None) -> None:
        self._alive.add(name)
        self._api.add_node(name, labels)

    def silence(self, name: str) -> None:
        """The node dies: no heartbeats, and its pods neither start nor finish."""
        self._alive.discard(name)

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

    def _run_pods(self) -> None:
        for event in self._api.watch("Pod", seconds=10):
            if event.get("type") in ("ADDED", "MODIFIED"):
                with suppress(ApiError):
                    self._run_pod(event["object"])

    def _run_pod(self, pod: Json) -> None:
        metadata = pod["metadata"]
        if pod["spec"].get("nodeName") not in self._alive:
            return
        if "deletionTimestamp" in metadata:
            self._api.delete("Pod", metadata["namespace"], metadata["name"],
                             preconditions={"uid": metadata["uid"]})
        elif pod["status"]["phase"] == "Pending":
            self._api.set_pod_status(metadata["namespace"], metadata["name"])
