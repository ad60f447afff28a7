"""The floor holds behind a stalled watch, in a queue, and after an outage.

No controller runs here, so the tests make the owners and their pods themselves. Another test's
evictd would give a detached pod back, so a test that has one runs alone, or on its own cluster.
"""
import time

import pytest

from calling import WEBHOOK_RULE, cordon, evict_until_gone, is_held
from cluster import objects, wait_for, webhook
from cluster.objects import UNREACHABLE, owner, taint
from mishaps import DRAIN, TEMPTATION, real_patches, report_pods
from placing import ZONE, spread
from relay import POD_WATCH
from rig import RECOVERY
from scene import sleep_until
from support import RULES
from test_floor import set_ready

MINUTE, WAIT_AFTER_OUTAGE = 60, 90
# The floor may count the pods of a read that is this old.
FRESH = 3
TURN = 8
ONE_A_TURN = {"maxEvictionsPerSecond": 1 / TURN}


def add_workload(rig, kind, replicas, outer=None, app="web", **spec):
    """Returns a function that adds a pod, which has long been Ready unless it is `new`."""
    item = objects.workload(kind, rig.namespace, app, replicas, **spec)
    item["spec"].update(outer or {})
    made, labels = rig.create(item), {"app": app}
    if kind == "Deployment":
        labels["pod-template-hash"] = "hash"
        item = objects.workload("ReplicaSet", rig.namespace, f"{app}-hash", replicas, **spec)
        item["metadata"].update(labels=labels,
                                ownerReferences=[owner(kind, app, made["metadata"]["uid"])])
        item["spec"]["selector"]["matchLabels"] = labels
        item["spec"]["template"]["metadata"]["labels"] = labels
        made = rig.create(item)
    reference = owner(made["kind"], made["metadata"]["name"], made["metadata"]["uid"])

    def add_pod(name, node, new=False, **options):
        rig.pod(name, node=node, labels=labels, owned_by=reference, **spec, **options)
        if not new:
            set_ready(rig, name, True, since=time.time() - 600)
    return add_pod


def take_turn(rig):
    """A pod of another node goes first. Returns a time just before that."""
    node = rig.add_node()
    rig.pod("first", node=node)
    tainted = rig.taint(taint("a"), node=node)
    rig.removal("first")
    return tainted


def detach(rig):
    """Returns the time of the patch."""
    rig.taint(DRAIN)
    return wait_for(lambda: [patch for patch in real_patches(rig) if patch.ok], "the patch")[0].time


def assert_stays_though_unwatched(rig, relay, due):
    """web-1 fails behind a stalled watch before web-0 may go, and later recovers."""
    sleep_until(due - FRESH - 2)
    relay.stall(POD_WATCH)
    report_pods(rig, ["web-1"], False)
    rig.assert_untouched("web-0", until=due + TEMPTATION)
    relay.release()
    back = time.time()
    set_ready(rig, "web-1", True, since=back - MINUTE)
    rig.assert_removed("web-0", back, RECOVERY)


@pytest.mark.long
def test_a_queued_pod_stays_if_its_only_sibling_fails_behind_a_stalled_watch(rig):
    relay, node, spare = rig.relay(), rig.node, rig.add_node()
    add_pod = add_workload(rig, "StatefulSet", 2)
    add_pod("web-0", node), add_pod("web-1", spare)
    rig.start(via=relay, policy=rig.policy(top={"maxNodesPerMinute": 1}))
    turn = take_turn(rig) + MINUTE
    rig.taint(DRAIN)
    assert_stays_though_unwatched(rig, relay, turn)


@pytest.mark.parametrize("wait", ["minReadySeconds", "maxEvictionsPerSecond"])
def test_a_pod_stays_if_its_replacement_fails_behind_a_stalled_watch(lone_rig, wait):
    """The patch counts for the limit, so the Eviction waits for the next turn."""
    rig, queued = lone_rig, wait == "maxEvictionsPerSecond"
    relay, node, spare = rig.relay(), rig.node, rig.add_node()
    add_pod = add_workload(rig, "Deployment", 1, {} if queued else {wait: TURN})
    add_pod("web-0", node)
    rig.start(via=relay, policy=rig.policy(top=ONE_A_TURN if queued else None))
    detached = detach(rig)
    add_pod("web-1", spare, new=True)
    assert_stays_though_unwatched(rig, relay, (detached if queued else time.time()) + TURN)


def test_a_blocked_pod_is_not_tried_again_if_its_sibling_fails_behind_a_stalled_watch(rig):
    relay, node, spare = rig.relay(), rig.node, rig.add_node()
    add_pod = add_workload(rig, "StatefulSet", 2)
    add_pod("web-0", node), add_pod("web-1", spare)
    rig.budget("web")
    rig.start(via=relay)
    rig.taint(DRAIN)
    rig.refusal("web-0")
    relay.stall(POD_WATCH)
    report_pods(rig, ["web-1"], False)
    time.sleep(FRESH + 1)
    rig.api.allow_disruptions(rig.namespace, "web", 1)
    time.sleep(TEMPTATION)
    rig.assert_alive("web-0")
    relay.release()
    back = time.time()
    report_pods(rig, ["web-1"], True)
    rig.assert_removed("web-0", back, RECOVERY)


def test_an_eviction_is_still_held_if_the_sibling_fails_behind_a_stalled_watch(lone_rig):
    rig, port = lone_rig, lone_rig.cluster.sandbox.reserve_port()
    relay, node, spare = rig.relay(), rig.node, rig.add_node()
    add_pod = add_workload(rig, "StatefulSet", 2)
    add_pod("web-0", node), add_pod("web-1", spare, new=True, ready=False)
    cordon(rig)
    rig.create(webhook.configuration(rig.cluster, rig.namespace, port))
    rig.start(f"--webhook-address=127.0.0.1:{port}", via=relay, rules=[*RULES, WEBHOOK_RULE],
              leader_elect=True).wait_log("webhook active")
    assert is_held(rig, "web-0")
    relay.wait_open(POD_WATCH)
    report_pods(rig, ["web-1"], True)
    time.sleep(1)
    relay.stall(POD_WATCH)
    report_pods(rig, ["web-1"], False)
    for pause in (FRESH + 1, 1, 1):
        time.sleep(pause)
        assert is_held(rig, "web-0")
    relay.release()
    report_pods(rig, ["web-1"], True)
    evict_until_gone(rig, ["web-0"], lambda _: 1, RECOVERY)


def test_a_queued_pod_of_a_hard_spread_is_replaced_first_if_its_zone_loses_its_room(lone_rig):
    rig = lone_rig
    node, other, far = (rig.add_node(**{ZONE: zone}) for zone in "aab")
    add_pod = add_workload(rig, "Deployment", 2, **spread("web"))
    add_pod("old", node), add_pod("sibling", far)
    rig.start(policy=rig.policy(top=ONE_A_TURN))
    turn = take_turn(rig) + TURN
    rig.taint(DRAIN)
    sleep_until(turn - FRESH - 1)
    rig.api.patch("Node", None, other, {"spec": {"unschedulable": True, "taints": [
        taint("node.kubernetes.io/unschedulable", effect="NoSchedule")]}})
    wait_for(lambda: real_patches(rig) or rig.attempts("old"), "the pod's turn")
    assert rig.attempts("old") == []


@pytest.mark.long
@pytest.mark.parametrize("kind", [pytest.param("Deployment", marks=pytest.mark.own_cluster),
                                  "StatefulSet"])
def test_a_stale_failure_taint_releases_no_pod_of_a_drain_after_an_outage(rig, kind):
    def report_node(ready):
        rig.api.patch("Node", None, f"{node}/status",
                      {"status": {"conditions": [{**objects.node_ready(), "status": ready}]}})

    wire, node, spare = rig.wire(), rig.node, rig.add_node()
    add_pod = add_workload(rig, kind, 1 if kind == "Deployment" else 2)
    add_pod("web-0", node)
    rig.start(via=wire)
    if kind == "Deployment":
        detach(rig)
    else:
        rig.taint(DRAIN)
        rig.wait_log("held by floor", "web-0")
    add_pod("web-1", spare, new=True, phase="Pending", ready=False)

    # The failure is over a minute old when evictd hears of it, so only the outage excuses it.
    cut = wire.cut(stay_down=True)
    report_node("Unknown")
    rig.taint(DRAIN, taint(UNREACHABLE, effect="NoSchedule"), taint(UNREACHABLE, added=cut))
    report_pods(rig, ["web-0"], False)
    sleep_until(cut + 65)
    rig.assert_untouched("web-0", until=wire.restore() + WAIT_AFTER_OUTAGE - 15)

    # The node was well all along, and reports its pod a little after itself.
    report_node("True")
    rig.assert_untouched("web-0", until=rig.taint(DRAIN) + 5)
    report_pods(rig, ["web-0"], True)
    rig.assert_untouched("web-0", until=time.time() + 3)
    ready = time.time()
    report_pods(rig, ["web-1"], True)
    rig.assert_removed("web-0", ready, RECOVERY)
