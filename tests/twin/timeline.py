"""What one side's watches showed of one story, and the downtime that follows from it."""
import time
from dataclasses import dataclass
from threading import Thread

from callers import TOOLS
from cluster.api import path
from cluster.kubelet import is_set_unready
from draining import is_leaving, is_ready
from replacing import controller_of
from stories import LENGTH

ANNOTATIONS = {"karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/daemonset-pod",
               "evictd/annotated"}


class Watch:
    """Tells `hear` of every change from now on: the object, and whether it is gone."""

    def __init__(self, api, kind, hear):
        version = api.call("GET", path(kind))["metadata"]["resourceVersion"]
        self._error = None
        Thread(target=self._follow, args=(api, kind, version, hear), daemon=True).start()

    def _follow(self, api, kind, version, hear):
        try:
            while True:
                for event in api.watch(kind, 100, resourceVersion=version,
                                       allowWatchBookmarks="true"):
                    assert event["type"] != "ERROR", event
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        hear(event["object"], event["type"] == "DELETED")
        except Exception as error:
            self._error = error

    def check(self):
        """A watch that broke would show no downtime."""
        if self._error:
            raise self._error


@dataclass(frozen=True)
class Pod:
    name: str
    workload: str
    image: str
    node: str  # first, spare or nowhere
    ready: bool
    set_unready: bool  # by evictd
    leaving: bool
    detached: bool
    annotated: bool  # for an autoscaler
    removed_by: str  # the reason of its DisruptionTarget condition
    gone: bool

    def __str__(self):
        words = ["gone"] if self.gone else [
            "Ready" if self.ready else "set unready" if self.set_unready else "unready",
            self.detached and "detached", self.annotated and "annotated",
            self.leaving and "terminating", self.removed_by]
        return f"{self.name} ({self.image}) on {self.node}: {', '.join(filter(None, words))}"


@dataclass(frozen=True)
class Node:
    name: str  # first or spare
    marked: bool  # by a cordon, or a tool's taint
    ready: bool
    evicting: bool
    suspect: bool

    def __str__(self):
        words = ["Ready" if self.ready else "not Ready", self.marked and "marked",
                 self.evicting and "NoExecute", self.suspect and "suspect"]
        return f"node {self.name}: {', '.join(filter(None, words))}"


class Timeline:
    def __init__(self, story):
        self.story = story
        self.start = None
        self.lateness = 0  # the most by which a step of the timetable was late
        self.latency = 0  # the longest that the API server took over a heartbeat
        self.output = ""  # of the commands, and evictd's log
        self.holds = []  # of an imitated tool's Evictions
        self.left_behind = []
        self.kills = 0  # of evictd
        self._entries, self._latest = [], {}

    def note(self, key, state):
        if self._latest.get(key) != state:
            self._latest[key] = state
            self._entries.append((time.time(), key, state))

    def note_pod(self, pod, gone):
        metadata = pod["metadata"]
        self.note(metadata["uid"], Pod(
            metadata["name"], metadata["labels"]["app"], pod["spec"]["containers"][0]["image"],
            pod["spec"].get("nodeName", "nowhere").split("-")[-1], is_ready(pod),
            is_set_unready(pod), is_leaving(pod), controller_of(pod) == "Deployment",
            not ANNOTATIONS.isdisjoint(metadata["annotations"]),
            next((each["reason"] for each in pod["status"].get("conditions", [])
                  if each["type"] == "DisruptionTarget"), ""), gone))

    def note_node(self, node):
        name = node["metadata"]["name"].split("-")[-1]
        taints = node["spec"].get("taints", [])
        keys = {taint["key"] for taint in taints}
        self.note(name, Node(
            name, node["spec"].get("unschedulable", False)
            or any(tool.taint in keys for tool in TOOLS.values()), is_ready(node),
            any(taint["effect"] == "NoExecute" for taint in taints), "evictd/suspect" in keys))

    @property
    def entries(self):
        """Each change until the story's end, as (time, key, state). Set-up is at time 0."""
        return [(max(0, at - self.start), key, state) for at, key, state in self._entries
                if at - self.start < LENGTH]

    def states(self, kind):
        """Each change of a Pod or a Node, as (time, state)."""
        return [(at, state) for at, _, state in self.entries if isinstance(state, kind)]

    @property
    def deeds(self):
        """What has been done to the pods and the nodes, and what has been undone."""
        found, earlier = set(), {}
        for _, key, state in self.entries:
            found.add(getattr(state, "removed_by", ""))
            for mark in ("detached", "set_unready", "annotated", "suspect"):
                if getattr(state, mark, False):
                    found.add(mark.replace("_", " "))
                elif getattr(earlier.get(key), mark, False):
                    found.add(f"no longer {mark.replace('_', ' ')}")
            earlier[key] = state
        return found - {""}

    def leftovers(self):
        """What still bears a mark of evictd's, though the story has taken its cause away."""
        story, states = self.story, list(self._latest.values())
        dead = story.fault and story.fault.back >= LENGTH
        return [str(each) for each in states
                if isinstance(each, Node) and each.suspect and not (dead and each.name == "first")
                or isinstance(each, Pod) and not each.gone and not each.leaving and (
                    each.annotated or story.fault and story.fault.serves
                    and (each.detached or each.set_unready))]

    def pods(self, workload, moment=None):
        """The workload's pods at that moment, or now."""
        states = (dict(self._latest) if moment is None else
                  {key: state for at, key, state in self.entries if at <= moment})
        return [state for state in states.values()
                if isinstance(state, Pod) and state.workload == workload.name and not state.gone]

    def _is_down(self, workload, moment):
        wanted = [workload.replicas] + [
            change.replicas for change in self.story.changes
            if (change.workload, change.what) == (workload.name, "scale") and change.at <= moment]
        dead = self.story.fault and self.story.fault.stops_pods(moment)
        return wanted[-1] > 0 and not any(
            pod.ready and not pod.leaving and not (dead and pod.node == "first")
            for pod in self.pods(workload, moment))

    def downtime(self, workload, since=0, until=LENGTH):
        """For how long it wanted pods and had none Ready, not terminating and on a live machine."""
        moments = {since, until, *(at for at, _ in self.states(Pod)),
                   *(change.at for change in self.story.changes)}
        if fault := self.story.fault:
            moments |= {fault.at, fault.back}
        moments = sorted(at for at in moments if since <= at <= min(until, LENGTH))
        return sum(end - begin for begin, end in zip(moments, [*moments[1:], min(until, LENGTH)])
                   if self._is_down(workload, begin))

    def describe(self, names):
        """The nodes' changes, the timetable's steps, and the pods of these workloads."""
        first = {key: state for at, key, state in self.entries if at == 0}
        shown = [(0, state) for state in first.values()]
        shown += [(at, state) for at, _, state in self.entries if at > 0]
        return "\n".join(f"{at:6.1f}  {state}" for at, state in shown
                         if not isinstance(state, Pod) or state.workload in names)
