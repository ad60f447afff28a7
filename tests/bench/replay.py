"""A stand-in for the API server, for a cluster too large for a real one on a small machine.

It replays objects captured from a real server under many names, and judges each removal itself.
It also stands in for the Deployments, which replace each evicted pod.
"""
import asyncio
import itertools
import json
import re
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass
from typing import Optional
from urllib.parse import parse_qsl, urlsplit

import shapes
from cluster import objects
from cluster.api import STRATEGIC, path
from fleet import Pod, node_name

LEDGER = "configmaps/evictd-ledger"
NOT_FOUND = b'{"kind":"Status","status":"Failure","reason":"NotFound","code":404}'
CREATED = b'{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Success","code":201}'
SAMPLE_SECONDS = 987654
HASH = "7d9c6b5f48"
STARTS_IN = 5
NODE_LEASES, RENEWED_EVERY = "kube-node-lease", 10
OWNERS = re.compile(r'"ownerReferences":\[.*?\]')
TIMES = {"creationTimestamp": "born", "lastTransitionTime": "born", "deletionTimestamp": "ends",
         "renewTime": "renewed"}


def capture(fleet):
    """Returns the real server's text of a Lease, and of a node and a pod in each state, as format
    strings."""
    pod = Pod("sample-pod", "sample-node", "sample-app",
              (objects.toleration(objects.UNREACHABLE, SAMPLE_SECONDS),))

    def template(kind, namespace, name):
        text = fleet.api.raw("GET", path(kind, namespace, name))[1].decode().strip()
        metadata = json.loads(text)["metadata"]
        for sample, field in {
            "%": "%%", pod.name: "%(name)s", pod.node: "%(node)s", pod.app: "%(app)s",
            metadata["uid"]: "%(uid)s", f'"namespace":"{namespace}"': '"namespace":"%(namespace)s"',
            f'"resourceVersion":"{metadata["resourceVersion"]}"': '"resourceVersion":"%(version)d"',
            f',"tolerationSeconds":{SAMPLE_SECONDS}': "%(seconds)s",
        }.items():
            text = text.replace(sample, field)
        for key, field in TIMES.items():
            text = re.sub(f'"{key}":"[^"]*"', f'"{key}":"%({field})s"', text)
        return text

    fleet.add_nodes([pod.node])
    fleet.add_pods([pod])
    texts = {"healthy": template("Node", None, pod.node),
             "running": template("Pod", shapes.NAMESPACE, pod.name)}
    fleet.api.call("POST", path("Lease", NODE_LEASES) + "?fieldManager=kubelet",
                   shapes.lease(fleet.api.get("Node", None, pod.node)))
    fleet.api.set_taints(pod.node,
                         objects.taint("evictd/suspect", effect="NoSchedule", added=time.time()))
    texts.update(lease=template("Lease", NODE_LEASES, pod.node),
                 suspect=template("Node", None, pod.node))
    fleet.api.delete("Lease", NODE_LEASES, pod.node)
    fleet.api.set_taints(pod.node, objects.taint(objects.UNREACHABLE, effect="NoSchedule"),
                         objects.taint(objects.UNREACHABLE, added=time.time()))
    fleet.evict(pod)
    texts.update(failed=template("Node", None, pod.node),
                 terminating=template("Pod", shapes.NAMESPACE, pod.name))
    fleet.api.delete("Pod", shapes.NAMESPACE, pod.name)
    fleet.api.create(shapes.pod(pod.name, None, pod.app, pod.tolerations))
    fleet.api.patch("Pod", shapes.NAMESPACE, f"{pod.name}/status", shapes.unschedulable(),
                    STRATEGIC)
    texts.update(pending=template("Pod", shapes.NAMESPACE, pod.name))
    fleet.api.delete("Pod", shapes.NAMESPACE, pod.name)
    fleet.api.delete("Node", None, pod.node)
    return texts


@dataclass
class Item:
    """A node, a pod or a Lease. `fields` fill the template that `state` names."""
    state: str
    fields: dict
    changed_at: Optional[float] = None
    read_at: float = 0  # a node's last GET
    tolerates: Optional[int] = None  # a pod's seconds; None is for ever
    patch: Optional[dict] = None  # that has detached it


class Replay:
    """The first `zone` nodes hold one pod for each of `tolerations`.

    The replacements of every other Deployment find no room until `make_room`.
    """

    def __init__(self, texts, node_count, zone, tolerations, replicas):
        self.texts, self.version, self.replicas = texts, 1, replicas
        self.born = objects.timestamp(time.time() - 3600)
        self.nodes = {name: Item("healthy", self._fields(node=name))
                      for name in map(node_name, range(node_count))}
        self.zone = {name: [] for name in list(self.nodes)[:zone]}
        self.pods, self.apps = {}, defaultdict(dict)
        self.healthy = itertools.cycle(list(self.nodes)[zone:])
        self.homeless, self.detached, self.owner_reads = [], [], 0
        for number, (node, seconds) in enumerate(zip(itertools.cycle(self.zone), tolerations)):
            app = number // replicas
            name = f"app-{app}-{HASH}-{number:05}"
            self.pods[name] = Item("running", self._fields(
                name=name, node=node, app=f"app-{app}", namespace=f"team-{app % 100}",
                seconds="" if seconds is None else f',"tolerationSeconds":{seconds}'),
                tolerates=seconds)
            self.zone[node].append(self.pods[name])
            self.apps[f"app-{app}"][name] = self.pods[name]
        self.history = {"nodes": [], "pods": []}
        self.watches = {"nodes": [], "pods": [], LEDGER: []}
        self.stored = {}  # the Lease and the ledger
        self.renewals, self.removed, self.announced, self.faults = [], [], set(), []

    def _fields(self, **fields):
        return {"uid": str(uuid.uuid4()), "version": self.version, "born": self.born, **fields}

    def _text(self, item):
        text = self.texts[item.state.replace("detached", "running")] % item.fields
        if not item.patch:
            return text
        label, record = (json.dumps(item.patch[part])[1:-1] for part in ("labels", "annotations"))
        text = text.replace('"labels":{', f'"labels":{{{label},', 1)
        text = text.replace('"annotations":{', f'"annotations":{{{record},', 1)
        return OWNERS.sub(f'"ownerReferences":{json.dumps(item.patch["ownerReferences"][:1])}',
                          text, 1)

    def _event(self, item):
        kind = "ADDED" if item.state == "pending" else "MODIFIED"
        return f'{{"type":"{kind}","object":{self._text(item)}}}\n'.encode()

    def _change(self, resource, item, state):
        """A watch that resumes gets only the last state of an item, so no copies are kept."""
        self.version += 1
        item.state, item.fields["version"], item.changed_at = state, self.version, time.time()
        self.history[resource].append(item)
        for stream in self.watches[resource]:
            if stream.is_open:
                stream.write(self._event(item))

    def fail_zone(self):
        for name in self.zone:
            self._change("nodes", self.nodes[name], "failed")

    def _add_replacement(self, state, fields):
        """Each state is an Item of its own, since no item may change twice."""
        item = self.apps[fields["app"]][fields["name"]] = Item(state, dict(fields))
        self._change("pods", item, state)

    def _replace(self, pod):
        fields = {**pod.fields, "name": pod.fields["name"] + "n", "uid": str(uuid.uuid4()),
                  "node": next(self.healthy), "born": objects.timestamp()}
        self._add_replacement("pending", fields)
        if int(fields["app"].removeprefix("app-")) % 2:
            self.homeless.append(fields)
        else:
            self._start(fields, STARTS_IN)

    def _start(self, fields, seconds):
        asyncio.get_running_loop().call_later(seconds, self._add_replacement, "running", fields)

    def make_room(self, per_second):
        for number, fields in enumerate(self.homeless):
            self._start(fields, number / per_second)

    def handle(self, stream):
        url = urlsplit(stream.url)
        for pattern, handler in self.ROUTES:
            if match := re.fullmatch(pattern, f"{stream.method} {url.path}"):
                return handler(self, stream, *match.groups(), **dict(parse_qsl(url.query)))
        self.faults.append(f"unexpected request: {stream.method} {stream.url}")
        stream.reply(NOT_FOUND, 404)

    def _collection(self, stream, resource, **query):
        if "watch" in query:
            stream.begin()
            self.watches[resource].append(stream)
            for item in self.history[resource]:
                if item.fields["version"] > int(query["resourceVersion"]):
                    stream.write(self._event(item))
            return
        items = (list(self.nodes.values()) if resource == "nodes"
                 else [] if "labelSelector" in query  # the search for detached pods
                 else self.zone[query["fieldSelector"].removeprefix("spec.nodeName=")])
        self._list(stream, resource, items, query)

    def _list(self, stream, resource, items, query):
        first = int(query.get("continue", 0))
        end = first + int(query.get("limit", len(items)))
        metadata = {"resourceVersion": str(self.version),
                    **({"continue": str(end)} if end < len(items) else {})}
        kind = resource[:-1].title()
        api = f'"apiVersion":"{objects.API_VERSIONS.get(kind, "v1")}"'
        texts = ",".join(self._text(item).replace(f'"kind":"{kind}",{api},', "", 1)
                         for item in items[first:end])
        stream.reply(f'{{"kind":"{kind}List",{api},"metadata":{json.dumps(metadata)},'
                     f'"items":[{texts}]}}\n'.encode())

    def _list_app(self, stream, **query):
        app = re.search(r"app-\d+", query["labelSelector"])[0]
        self._list(stream, "pods", list(self.apps[app].values()), query)

    def _get_owner(self, stream, namespace, resource, name, **_):
        self.owner_reads += 1
        app = name.removesuffix(f"-{HASH}")
        kind = "Deployment" if resource == "deployments" else "ReplicaSet"
        item = objects.workload(kind, namespace, app, self.replicas)
        item["metadata"].update(
            name=name, uid=objects.owner(kind, name)["uid"], resourceVersion="1",
            ownerReferences=[objects.owner("Deployment", app)] * (kind == "ReplicaSet"))
        stream.reply(json.dumps(item).encode())

    def _get_node(self, stream, name, **_):
        self.nodes[name].read_at = time.time()
        stream.reply(self._text(self.nodes[name]).encode())

    def _judge(self, pod, eviction):
        node = self.nodes[pod.fields["node"]]
        if pod.tolerates is None or node.changed_at is None:
            return "removed, but never due"
        due = node.changed_at + pod.tolerates
        if time.time() < due:
            return f"removed {due - time.time():.3f} s early"
        if node.read_at < due:
            return "removed without a read of its node"
        if eviction["deleteOptions"]["preconditions"]["uid"] != pod.fields["uid"]:
            return "removed under another UID"
        return "removed twice" if pod.state == "terminating" else None

    def _evict(self, stream, name, **_):
        pod = self.pods[name]
        if fault := self._judge(pod, json.loads(stream.body)):
            self.faults.append(f"{name}: {fault}")
        if pod.state != "terminating":
            pod.fields["ends"] = objects.timestamp(time.time() + 30)
            self._change("pods", pod, "terminating")
            self.removed.append(pod)
            if not pod.patch:
                self._replace(pod)
        stream.reply(CREATED, 201)

    def _detach(self, stream, name, **_):
        pod, metadata = self.pods[name], json.loads(stream.body)["metadata"]
        if pod.tolerates is None or pod.state != "running":
            self.faults.append(f"{name}: detached though it stays, or twice")
        pod.patch = metadata
        self._change("pods", pod, "detached")
        self.detached.append(pod.changed_at)
        self._replace(pod)
        stream.reply(self._text(pod).encode())

    def _post_event(self, stream, **_):
        event = json.loads(stream.body)
        if event["reason"] == "TaintManagerEviction":
            self.announced.add(event["involvedObject"]["name"])
        stream.reply(stream.body, 201)

    def _state(self, stream, name, **_):
        if stream.method != "GET":
            self.version += 1
            item = json.loads(stream.body)
            item["metadata"]["resourceVersion"] = str(self.version)
            self.stored[name] = json.dumps(item).encode()
            if name == "leases/evictd":
                self.renewals.append(time.time())
            else:
                self._show_ledger()
        stream.reply(self.stored.get(name, NOT_FOUND), 200 if name in self.stored else 404)

    def _watch_ledger(self, stream, **_):
        stream.begin()
        self.watches[LEDGER].append(stream)
        self._show_ledger()

    def _show_ledger(self):
        for stream in self.watches[LEDGER]:
            if stream.is_open and LEDGER in self.stored:
                stream.write(b'{"type":"MODIFIED","object":%s}\n' % self.stored[LEDGER])

    ROUTES = [
        (r"POST /api/v1/namespaces/[^/]+/pods/([^/]+)/eviction", _evict),
        (r"PATCH /api/v1/namespaces/[^/]+/pods/([^/]+)", _detach),
        (r"POST /api/v1/namespaces/[^/]+/events", _post_event),
        (r"GET /api/v1/nodes/([^/]+)", _get_node),
        (r"GET /api/v1/(nodes|pods)", _collection),
        (r"GET /api/v1/namespaces/[^/]+/pods", _list_app),
        (r"GET /apis/apps/v1/namespaces/([^/]+)/(deployments|replicasets)/([^/]+)", _get_owner),
        (rf"(?:GET|PUT|PATCH) .*/(leases/evictd|{LEDGER})", _state),
        (r"GET /api/v1/namespaces/[^/]+/configmaps", _watch_ledger),
        (r"GET /livez", lambda _, stream, **query: stream.reply(b"ok")),
        (r"POST .*/selfsubjectaccessreviews",
         lambda _, stream, **query: stream.reply(b'{"status":{"allowed":true}}', 201)),
    ]


class Heartbeats(Replay):
    """The nodes hold no pods, and take turns to renew their Leases. The first one can be `dead`."""

    def __init__(self, texts, node_count):
        super().__init__(texts, node_count, 1, [], 1)
        renewed = objects.timestamp(precision="microseconds")
        self.leases = {name: Item("lease", self._fields(node=name, namespace=NODE_LEASES,
                                                        renewed=renewed)) for name in self.nodes}
        self.watches["leases"] = []
        self.first, self.dead = self.leases[node_name(0)], False
        self.sent, self.marked_after = 0, None

    async def renew(self):
        """Renewals are spread evenly, so that each can wake evictd."""
        began = time.monotonic()
        for turn, lease in enumerate(itertools.cycle(self.leases.values())):
            await asyncio.sleep(began + turn * RENEWED_EVERY / len(self.leases) - time.monotonic())
            if self.dead and lease is self.first:
                continue
            self.version += 1
            lease.changed_at = time.time()
            lease.fields.update(version=self.version,
                                renewed=objects.timestamp(precision="microseconds"))
            for stream in self.watches["leases"]:
                if stream.is_open:
                    stream.write(self._event(lease))
                    self.sent += 1

    def _leases(self, stream, **query):
        if "watch" not in query:
            return self._list(stream, "leases", list(self.leases.values()), query)
        stream.begin()
        self.watches["leases"].append(stream)
        for lease in sorted(self.leases.values(), key=lambda each: each.fields["version"]):
            if lease.fields["version"] > int(query["resourceVersion"]):
                stream.write(self._event(lease))

    def _get_lease(self, stream, name, **_):
        stream.reply(self._text(self.leases[name]).encode())

    def _mark(self, stream, name, **_):
        node = self.nodes[name]
        if self.dead and self.leases[name] is self.first and node.state == "healthy":
            self.marked_after = time.time() - self.first.changed_at
            self._change("nodes", node, "suspect")
        else:
            self.faults.append(f"{name}: patched though it is alive, or twice")
        stream.reply(self._text(node).encode())

    ROUTES = [
        (rf"GET .*/{NODE_LEASES}/leases", _leases),
        (rf"GET .*/{NODE_LEASES}/leases/([^/]+)", _get_lease),
        (r"PATCH /api/v1/nodes/([^/]+)", _mark),
        *Replay.ROUTES,
    ]
