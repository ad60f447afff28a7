"""A list of other pods stands in for a workload's own only once the watch has got to its version.

Another test's evictd would give a detached pod back, so this test runs alone.
"""
import time

from cluster import wait_for
from mishaps import DRAIN, report_pods
from relay import POD_LIST, POD_WATCH
from rig import RECOVERY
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


def test_lists_of_other_nodes_do_not_vouch_for_a_stalled_watch(lone_rig):
    rig = lone_rig
    relay, node, spare = rig.relay(), rig.node, rig.add_node()
    add_pod = add_workload(rig, "Deployment", 1, {"minReadySeconds": MIN_READY})
    add_pod("web-0", node)
    rig.start(via=relay)
    detach(rig)
    add_pod("web-1", spare, new=True)
    available = time.time() + MIN_READY
    drain_empty_nodes(rig, relay, time.time() + 1)

    # The last that the watch shows of the replacement is that it is Ready.
    relay.stall(POD_WATCH)
    report_pods(rig, ["web-1"], False)
    drain_empty_nodes(rig, relay, available + FRESH)
    assert rig.attempts("web-0") == []

    relay.release()
    back = time.time()
    set_ready(rig, "web-1", True, since=back - MINUTE)
    rig.assert_removed("web-0", back, MIN_READY + RECOVERY)
