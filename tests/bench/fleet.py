"""A real control plane, filled with nodes and pods, and what its audit log says of them."""
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import meter
import shapes
from cluster import ControlPlane, objects, wait_for
from cluster.api import STRATEGIC, path
from report import say
from shapes import NAMESPACE

CONNECTIONS = 8
# Every client that is timed is logged at the same level. The filling is left out.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]},
              {"level": "None", "users": ["admin"],
               "resources": [{"resources": ["pods", "pods/status", "nodes/status"]}]},
              {"level": "Metadata"}]}


@dataclass(eq=False)
class Pod:
    name: str
    node: str
    app: str
    tolerations: tuple = ()
    tier: str = "web"


def node_name(number):
    return f"node-{number:04}"


def each(work, items, what=None):
    """Does the work over several connections."""
    shown = time.monotonic()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        for done, _ in enumerate(pool.map(work, items), 1):
            if what and (time.monotonic() > shown + 15 or done == len(items)):
                shown = time.monotonic()
                say(f"{what}: {done:,} of {len(items):,}")


@contextmanager
def start(saved=None):
    """Yields a Fleet, with the data that `Fleet.save` left in the folder `saved`, if any."""
    say("starting etcd and kube-apiserver")
    # evictd gets the same kind of user as the built-in, so their requests cost the server the same.
    cluster = ControlPlane(["--disable-admission-plugins=TaintNodesByCondition"], users=["evictd"],
                           audit_policy=AUDIT_POLICY)
    if saved:
        shutil.copytree(saved, cluster.dir / "etcd")
    with cluster:
        if not saved:
            cluster.api.add_namespace(NAMESPACE)
        yield Fleet(cluster)


class Fleet:
    def __init__(self, cluster):
        self.cluster, self.api, self.audit = cluster, cluster.api, cluster.audit

    def save(self, folder):
        draft = folder.with_suffix(".draft")
        self.cluster.etcd.send_signal(signal.SIGSTOP)
        shutil.copytree(self.cluster.dir / "etcd", draft, dirs_exist_ok=True)
        self.cluster.etcd.send_signal(signal.SIGCONT)
        draft.rename(folder)

    def settle(self, *processes):
        meter.settle(self.cluster.api_server, *processes)

    def add_nodes(self, names):
        each(lambda name: self.api.create(shapes.node(name)), names, "creating nodes")

    def _add_pod(self, pod):
        self.api.create(shapes.pod(pod.name, pod.node, pod.app, pod.tolerations, tier=pod.tier))
        self.api.patch("Pod", NAMESPACE, f"{pod.name}/status", shapes.running(pod.name), STRATEGIC)

    def add_pods(self, pods):
        each(self._add_pod, pods, "creating pods")

    def replace_pods(self, pods):
        def replace(pod):
            self.api.delete("Pod", NAMESPACE, pod.name)
            self._add_pod(pod)
        each(replace, pods, "  refilling" if len(pods) > 100 else None)

    def update_pods(self, pods):
        each(lambda pod: self.api.patch("Pod", NAMESPACE, pod.name, {
            "metadata": {"annotations": {"touched": str(time.time_ns())}}}), pods)

    def report_node_status(self, names):
        each(lambda name: self.api.patch("Node", None, f"{name}/status", {"status": {
            "conditions": [objects.node_ready()]}}, STRATEGIC), names)

    def kilobytes(self, kind, namespace, name):
        return len(self.api.raw("GET", path(kind, namespace, name))[1]) / 1000

    def taint(self, nodes, key=None):
        """Sets that one NoExecute taint, or none. Returns a time just before."""
        since = time.time()
        for node in nodes:
            self.api.set_taints(node, *([objects.taint(key)] if key else []))
        return since

    def tainted_at(self, since):
        """For each node, when the server received its first change."""
        changes = self.audit.requests(since, "", user="admin", verb="patch", resource="nodes")
        return {change.name: change.time for change in reversed(changes)}

    def evict(self, pod):
        """A bare Eviction call."""
        self.api.call("POST", path("Pod", NAMESPACE, f"{pod.name}/eviction"), {
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}})

    def removals(self, pods, since, interval=0.25):
        """Waits until these pods are removed, and no other. Returns each one's first removal."""
        names = {pod.name for pod in pods}

        def complete():
            found = {request.name: request
                     for request in reversed(self.audit.removals(NAMESPACE, None, None, since))}
            assert found.keys() <= names, f"wrongly removed: {sorted(found.keys() - names)[:5]}"
            return len(found) == len(names) and found
        found = wait_for(complete, f"the removal of {len(pods)} pods", 60 + len(pods) / 4, interval)
        return {pod: found[pod.name] for pod in pods}

    def check_care(self, removals, due, since):
        """evictd must have read the node between each pod's due time and its removal, and must
        send an Event for each."""
        reads = self.audit.requests(since, "", agent="evictd", verb="get", resource="nodes")
        for pod, removal in removals.items():
            assert any(read.name == pod.node and due[pod.node] <= read.time < removal.time
                       for read in reads), f"{pod.name} was removed without a read of its node"

        def announced():
            events = self.api.items("Event", NAMESPACE, resourceVersion="0",
                                    fieldSelector="reason=TaintManagerEviction,source=evictd")
            return {pod.name for pod in removals} <= {
                event["involvedObject"]["name"] for event in events
                if objects.epoch(event["metadata"]["creationTimestamp"]) >= int(since)}
        wait_for(announced, "an Event for each removal", 60, interval=1)
