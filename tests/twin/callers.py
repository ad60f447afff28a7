"""Imitations of the tools that drain a node by Evictions. Both sides have the same."""
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

from calling import HELD
from cluster import objects
from cluster.api import path


@dataclass
class Tool:
    taint: str | None  # or else it cordons the node
    first_pause: float  # between its passes; it doubles up to the longest
    longest_pause: float
    pass_takes: float | None = None  # at most, if it evicts one pod after another


TOOLS = {"Karpenter": Tool("karpenter.sh/disrupted", 0.5, 10),
         "cluster-autoscaler": Tool("ToBeDeletedByClusterAutoscaler", 10, 10),
         "Cluster API": Tool(None, 20, 20, pass_takes=10),
         "a slow caller": Tool(None, 45, 45)}


@dataclass
class Hold:
    """An Eviction that evictd's webhook refused."""
    sent_at: float
    answered_at: float
    pause: int | None  # that it asked for


class Caller:
    def __init__(self, api, story, timeline):
        self._api, self._story, self._timeline = api, story, timeline
        self._tool, self._stopped = TOOLS[story.drain.tool], Event()
        self._threads = ThreadPoolExecutor(5)
        self._mark(True)
        self._running = self._threads.submit(self._run)

    def stop(self):
        self._stopped.set()
        self._running.result()
        self._threads.shutdown()

    def give_up(self):
        self._stopped.set()
        if not self._story.drain.mark_stays:
            self._mark(False)

    def _mark(self, on):
        spec = {"unschedulable": on}
        if self._tool.taint:
            taints = self._api.get("Node", None, self._story.first)["spec"]["taints"]
            spec = {"taints": [each for each in taints if each["key"] != self._tool.taint]
                    + [objects.taint(self._tool.taint, effect="NoSchedule")] * on}
        self._api.patch("Node", None, self._story.first, {"spec": spec})

    def _run(self):
        for passes in itertools.count():
            names = [pod.name for workload in self._story.workloads
                     for pod in self._timeline.pods(workload)
                     if pod.node == "first" and not pod.leaving]
            if self._tool.pass_takes:
                self._evict_in_turn(names, time.monotonic() + self._tool.pass_takes)
            else:
                list(self._threads.map(self._evict, names))
            if self._stopped.wait(min(self._tool.first_pause * 2**passes,
                                      self._tool.longest_pause)):
                return

    def _evict_in_turn(self, names, until):
        """client-go tries again by itself when a refusal asks for a pause."""
        for name in names:
            while time.monotonic() < until and (pause := self._evict(name)):
                if self._stopped.wait(min(pause, until - time.monotonic())):
                    return

    def _evict(self, name):
        """Returns the pause that the answer asks for, if any."""
        namespace, sent_at = self._story.namespace, time.time()
        _, body = self._api.raw("POST", path("Pod", namespace, f"{name}/eviction"), {
            "apiVersion": "policy/v1", "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name}})
        status = json.loads(body)
        pause = status.get("details", {}).get("retryAfterSeconds")
        if HELD in status.get("message", ""):
            self._timeline.holds.append(Hold(sent_at, time.time(), pause))
        return pause
