"""A Scene whose evictd processes keep to its namespace, so that fault tests can share a cluster."""
import json
import time

import pytest

from cluster import Api, objects, wait_for
from cluster.api import path
from relay import Relay
from scene import Scene
from support import RULES, unique
from wire import Wire

both_protocols = pytest.mark.parametrize("protocol", ["h2", "http/1.1"], ids=["h2", "http1"])
# evictd backs off for up to 5 s, and may need two requests in a row to get going again.
RECOVERY = 12


class Rig(Scene):
    def __init__(self, cluster):
        super().__init__(cluster)
        self._listeners = []

    def wire(self):
        self._listeners.append(Wire(self.cluster))
        return self._listeners[-1]

    def relay(self, protocol="h2"):
        self._listeners.append(Relay(self.cluster, protocol, f"case={self.namespace}"))
        return self._listeners[-1]

    def add_user(self, rules=RULES):
        name = unique("replica")
        api = Api(self.cluster.address, self.cluster.port, self.cluster.ca,
                  self.cluster.add_user(name, rules))
        wait_for(lambda: api.raw("GET", path("Node") + "?limit=1")[0] == 200, "RBAC to apply")
        return name

    def policy(self, paused=False, **settings):
        return json.dumps({"paused": paused, "defaults": {"action": "skip"}, "rules": [
            {"match": {"namespaces": [self.namespace]}, "action": "evict", **settings}]})

    def start(self, *flags, via=None, rules=RULES, policy=None, kubeconfig=None, wait=True,
              **options):
        """Each process is a user of its own, so that the audit log tells replicas apart."""
        user = self.add_user(rules)
        kubeconfig = kubeconfig or self.cluster.write_kubeconfig(user, via and {"server": via.url})
        began = time.time()
        evictd = super().start(*flags, wait=False, policy=policy or self.policy(),
                               kubeconfig=kubeconfig, namespace=self.namespace, **options)
        evictd.user, evictd.began = f"system:serviceaccount:default:{user}", began
        return evictd.ready() if wait else evictd

    def standby(self, *flags, **options):
        """`self.evictd` remains the leader."""
        leader = self.evictd
        evictd = self.start(*flags, leader_elect=True, wait=False, **options)
        evictd.wait_log("synced")
        self.evictd = leader
        return evictd

    def requests(self, evictd, since=0, **fields):
        return self.audit.requests(since, user=evictd.user, **fields)

    def schedule(self, seconds, name="pod"):
        """Taints the node under a pod, and waits until evictd knows. Returns the deadline."""
        self.pod(name, objects.toleration("a", seconds))
        start = self.taint(objects.taint("a"))
        self.wait_log("scheduled", name)
        return start + seconds

    def tolerate(self, name, seconds):
        """Edits the pod's first toleration."""
        self.api.patch("Pod", self.namespace, name, [
            {"op": "add", "path": "/spec/tolerations/0/tolerationSeconds", "value": seconds}],
            "application/json-patch+json")

    def assert_works(self, slack=RECOVERY):
        """evictd notices a new node, its taint and its pod."""
        node, name = self.add_node(), unique("witness")
        self.pod(name, node=node)
        return self.assert_removed(name, self.taint(objects.taint("a"), node=node), slack)

    def close(self):
        try:
            super().close()
        finally:
            for listener in self._listeners:
                listener.close()
