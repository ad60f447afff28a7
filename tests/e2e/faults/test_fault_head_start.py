"""A workload with no pod to spare is detached first, even if an answer about it is slow."""
import time

import pytest

from cluster import wait_for
from cluster.objects import taint
from mishaps import DRAIN
from relay import hang
from scene import SLACK
from test_fault_floor import add_workload

WAIT_FOR_READS, WAIT_FOR_PATCH = 3, 0.25
CLAIM_READ = "GET .*/persistentvolumeclaims/"


def add_lone(rig):
    """It has a claim, and a pod that failed earlier."""
    add_pod = add_workload(rig, "Deployment", 1, app="lone", volumes=[
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    add_pod("lone-0", rig.node)
    add_pod("lone-failed", rig.node, new=True, phase="Failed", ready=False)


def add_pair(rig, app):
    """Returns the node of both pods."""
    node, add_pod = rig.add_node(), add_workload(rig, "Deployment", 2, app=app)
    add_pod(f"{app}-0", node), add_pod(f"{app}-1", node)
    return node


def patched(relay, name):
    return wait_for(lambda: relay.requests(f"PATCH .*/pods/{name}"), f"a patch of {name}")[0].time


@pytest.mark.parametrize("slow", ["node", "list", "claim"])
def test_others_wait_for_its_reads(lone_rig, slow):
    rig, relay = lone_rig, lone_rig.relay()
    add_lone(rig)
    other = add_pair(rig, "web")
    held = relay.on({"node": f"GET /api/v1/nodes/{rig.node}", "claim": CLAIM_READ,
                     "list": "GET .*/pods.*labelSelector=.*lone"}[slow], hang)
    rig.start(via=relay)
    start = rig.taint(DRAIN)
    held.wait()
    rig.wait_log("scheduled", "lone-0")
    rig.api.patch("Pod", rig.namespace, "lone-0", {"metadata": {"labels": {"changed": "true"}}})
    rig.taint(DRAIN, node=other)
    assert patched(relay, "web") >= start + WAIT_FOR_READS


def test_others_wait_for_its_patch(lone_rig):
    rig, relay = lone_rig, lone_rig.relay()
    add_lone(rig)
    rig.taint(DRAIN), rig.taint(DRAIN, node=add_pair(rig, "web"))
    relay.on("PATCH .*/pods/lone-0", hang)
    began = rig.start(via=relay).began
    assert patched(relay, "lone-0")
    # The relay may be late in seeing the patch, but evictd sent it after this read.
    read = relay.requests(CLAIM_READ)[0].time
    assert patched(relay, "web") >= min(read + WAIT_FOR_PATCH, began + WAIT_FOR_READS)


def test_a_workload_that_is_draining_already_waits_too(lone_rig):
    rig, relay = lone_rig, lone_rig.relay()
    add_lone(rig)
    node, first, far = rig.node, rig.add_node(), rig.add_node()
    add_pod = add_workload(rig, "Deployment", 8)
    for number, its_node in enumerate([first, node, *[far] * 6]):
        add_pod(f"web-{number}", its_node)
    relay.on(CLAIM_READ, hang)
    rig.start(via=relay)
    rig.taint(DRAIN, node=first)
    patched(relay, "web-0")
    time.sleep(WAIT_FOR_READS)
    start = rig.taint(DRAIN)
    assert patched(relay, "web-1") >= start + WAIT_FOR_READS


def test_the_waits_of_several_workloads_do_not_add_up(lone_rig):
    """A pod without an owner is behind each of them in the order."""
    rig, relay = lone_rig, lone_rig.relay()
    add_lone(rig)
    plain, nodes = rig.add_node(), [add_pair(rig, app) for app in "abcde"]
    rig.pod("bare", node=plain)
    held = relay.on(CLAIM_READ, hang)
    rig.start(via=relay)
    rig.taint(DRAIN)
    held.wait()
    rig.taint(DRAIN, node=nodes.pop())
    time.sleep(1)
    due = rig.taint(taint("a"), node=plain)
    while nodes and not rig.removals("bare"):
        rig.taint(DRAIN, node=nodes.pop())
        time.sleep(2)
    rig.assert_removed("bare", due, WAIT_FOR_READS + SLACK)
