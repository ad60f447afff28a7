"""What the tests of suspectAfter share. Kubernetes itself notices no silence in them."""
import time

from cluster.objects import UNREACHABLE
from draining import eventually
from support import RULES, SUSPECT_RULES, unique

AFTER, HEARTBEAT = 15, 2
POLICY = f"""
suspectAfter: {AFTER}s
rules:
  - {{name: alone, match: {{podLabels: {{rule: skip}}}}, action: skip}}
  - {{name: failover, match: {{taints: [{UNREACHABLE}]}}, replaceAfter: 0s}}
"""
SUSPECT = {"key": "evictd/suspect", "effect": "NoSchedule"}


def suspecting_user(cluster):
    user = unique("suspects")
    cluster.add_user(user, RULES + SUSPECT_RULES)
    return cluster.write_kubeconfig(user)


def is_suspect(case, node=None):
    return any(SUSPECT.items() <= each.items() for each in
               case.api.get("Node", None, node or case.node)["spec"].get("taints", []))


def silence(case, *nodes):
    """Returns the time, once each node has had its last heartbeat."""
    nodes = nodes or [case.node]
    for node in nodes:
        eventually(lambda: node in [lease["metadata"]["name"] for lease in case.api.items(
            "Lease", "kube-node-lease", fieldSelector=f"metadata.name={node}")], "a heartbeat")
    for node in nodes:
        case.kubelet.silence(node)
    return time.time()


def wait_suspect(case, suspect=True, node=None):
    eventually(lambda: is_suspect(case, node) == suspect, f"evictd/suspect to be {suspect}")
    return time.time()
