"""A real Kubernetes control plane on loopback, for the demo, the tests and the benchmark.

    with ControlPlane() as cluster:
        cluster.api.add_node("node-1")
        cluster.api.add_namespace("shop")
        cluster.api.add_pod(objects.pod("shop", "web", "node-1"))
        cluster.api.set_taints("node-1", objects.taint("maintenance"))
        print(cluster.audit.removals("shop", "web"))
"""
from . import objects
from .api import Api, ApiError
from .audit import AuditLog, Request
from .control_plane import ControlPlane, tools
from .kubelet import FakeKubelet
from .objects import Json
from .processes import Sandbox, stop, wait_for

__all__ = ["Api", "ApiError", "AuditLog", "ControlPlane", "FakeKubelet", "Json", "Request",
           "Sandbox", "objects", "stop", "tools", "wait_for"]
