"""A list of other pods stands in for a workload's own only once the watch has got to its version.

Another test's evictd would give a detached pod back, so these tests run alone.
"""
import json
import time

import pytest

from cluster import wait_for
from mishaps import DRAIN, report_pods
from relay import POD_LIST, POD_WATCH
from rig import RECOVERY
from support import unique
from test_fault_floor import FRESH, MINUTE, add_workload, detach
from test_floor import set_ready

# This is well over the 3 s for which evictd may count on what it has read.
MIN_READY = 10


def drain_empty_nodes(rig, relay, until):
    """evictd lists the pods of each, so its newest list is seldom much over a second old."""
    while time.time() < until:
        node = rig.add_node()
        rig.taint(DRAIN, node=node)
        wait_for(lambda: relay.requests(rf"{POD_LIST}.*{node}\b"), f"a list of the pods of {node}")
        time.sleep(1)


def add_moving_pod(rig, relay):
    """Returns the node of its replacement, and when that would be available."""
    node, spare = rig.node, rig.add_node()
    add_pod = add_workload(rig, "Deployment", 1, {"minReadySeconds": MIN_READY})
    add_pod("web-0", node)
    rig.start(via=relay)
    detach(rig)
    add_pod("web-1", spare, new=True)
    available = time.time() + MIN_READY
    time.sleep(1)
    return spare, available


def assert_stays_beside_other_drains(rig, relay, available):
    """A pod that is created after each list lets the watch get to that list's version."""
    bystanders = rig.add_node()
    while time.time() < available + FRESH:
        drain_empty_nodes(rig, relay, time.time() + 0.5)
        rig.pod(unique("bystander"), node=bystanders)
    assert rig.attempts("web-0") == []


def test_lists_of_other_nodes_do_not_vouch_for_a_stalled_watch(lone_rig):
    rig = lone_rig
    relay = rig.relay()
    _, available = add_moving_pod(rig, relay)

    # The last that the watch shows of the replacement is that it is Ready.
    relay.stall(POD_WATCH)
    report_pods(rig, ["web-1"], False)
    drain_empty_nodes(rig, relay, available + FRESH)
    assert rig.attempts("web-0") == []

    relay.release()
    back = time.time()
    set_ready(rig, "web-1", True, since=back - MINUTE)
    rig.assert_removed("web-0", back, MIN_READY + RECOVERY)


def test_a_deletion_counts_though_a_list_of_its_node_was_ahead_of_it(lone_rig):
    rig = lone_rig
    relay = rig.relay()
    spare, available = add_moving_pod(rig, relay)
    relay.stall(POD_WATCH)
    rig.api.delete("Pod", rig.namespace, "web-1")
    rig.taint(DRAIN, node=spare)
    wait_for(lambda: relay.requests(rf"{POD_LIST}.*{spare}\b"), "a list of its node's pods")
    time.sleep(0.5)
    relay.release()
    time.sleep(0.5)
    rig.taint(node=spare)
    assert_stays_beside_other_drains(rig, relay, available)


@pytest.mark.parametrize("lost", ["namespace", "uid"])
def test_a_watch_with_a_damaged_event_vouches_for_nothing(lone_rig, lost):
    async def damage(relay, exchange):
        async with relay.forward(exchange) as (code, headers, body):
            exchange.start(code, headers)
            async for line in body:
                event = json.loads(line)
                if damaging and event["object"]["metadata"].get("name") == "web-1":
                    del event["object"]["metadata"][lost]
                exchange.send(json.dumps(event).encode() + b"\n")
        exchange.end()

    rig, damaging = lone_rig, False
    relay = rig.relay()
    relay.on(POD_WATCH, damage)
    _, available = add_moving_pod(rig, relay)
    damaging = True
    report_pods(rig, ["web-1"], False)
    assert_stays_beside_other_drains(rig, relay, available)
