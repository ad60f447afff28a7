"""The API server goes away. Afterwards, not-ready and unreachable may be stale."""
import contextlib
import time

import pytest

from cluster.objects import NOT_READY, UNREACHABLE, taint, toleration
from relay import answer
from rig import QUICK, RECOVERY, Rig, restart_or_handover
from scene import SLACK, sleep_until

WAIT = 90
KEYS = {"not-ready": NOT_READY, "unreachable": UNREACHABLE, "ordinary": "a",
        "recovers": UNREACHABLE}


def populate(rig, seconds, age=0):
    """A tainted node for each of KEYS, with a pod of that name. Both are `age` seconds old."""
    nodes = {name: rig.add_node() for name in KEYS}
    since = time.time() - age
    for name, key in KEYS.items():
        rig.pod(name, toleration(key, seconds), node=nodes[name])
        rig.backdate(name, since)
    for name, key in KEYS.items():
        rig.taint(taint(key, added=since), node=nodes[name])
    return nodes


def populate_in_sight(rig, seconds):
    """Returns once evictd has seen each taint. One that it saw only later would count from then."""
    nodes = populate(rig, seconds)
    for name in KEYS:
        rig.wait_log("scheduled", name)
    return nodes


def assert_only_failure_taints_wait(rig, nodes, since):
    ordinary = rig.assert_removed("ordinary", since, RECOVERY)
    sleep_until(since + WAIT - 15)
    rig.taint(node=nodes["recovers"])
    for name in ("not-ready", "unreachable"):
        rig.assert_removed(name, since + WAIT, ordinary.time - since + SLACK)
    rig.assert_untouched("recovers", until=time.time() + 2)


@pytest.mark.long
@pytest.mark.own_cluster
def test_failure_taints_wait_after_etcd_was_full(rig):
    """Three controllers share the one control plane, each in a namespace of its own."""
    rigs = {name: rig.enter(contextlib.closing(Rig(rig.cluster)))
            for name in ("alone", "elected", "started-meanwhile")}
    user = rig.add_user()
    rig.started += [rigs["alone"].start(), rigs["elected"].start(leader_elect=True)]
    # Under a minute overdue, so only the outage can cause the wait.
    nodes = {name: populate(each, 45) for name, each in rigs.items()}
    with rig.cluster.store.full():
        began = time.time()
        sleep_until(began + 50)
        rig.started.append(rigs["started-meanwhile"].start(user=user))
        sleep_until(began + 70)
        back = time.time()
    # A retry that the server is just working on when etcd has room again succeeds.
    ordinary = {name: each.assert_removed("ordinary", back - 1, RECOVERY + 1)
                for name, each in rigs.items()}
    sleep_until(back + WAIT - 15)
    assert [name for name, each in rigs.items() if len(each.removals()) > 1] == []
    for name, each in rigs.items():
        each.taint(node=nodes[name]["recovers"])
    for name, each in rigs.items():
        for pod in ("not-ready", "unreachable"):
            each.assert_removed(pod, back + WAIT, ordinary[name].time - back + SLACK)
    time.sleep(2)
    assert [name for name, each in rigs.items() if each.removals("recovers")] == []


@pytest.mark.long
@restart_or_handover
def test_wait_after_an_outage_outlives_the_process(rig, leader_elect):
    wire = rig.wire()
    rig.start(*QUICK, via=wire, leader_elect=leader_elect)
    nodes = populate_in_sight(rig, 55)  # under a minute overdue when the successor finds them
    sleep_until(wire.cut(stay_down=True) + 63)
    back = wire.restore()
    sleep_until(rig.assert_removed("ordinary", back, RECOVERY).time + 10)
    rig.replace(leader_elect)
    assert_only_failure_taints_wait(rig, nodes, back)


@pytest.mark.long
@pytest.mark.parametrize("leader_elect", [False, True], ids=["alone", "elected"])
def test_failure_taints_wait_after_a_long_outage(rig, leader_elect):
    wire = rig.wire()
    evictd = rig.start(via=wire, leader_elect=leader_elect)
    # Under a minute overdue, so only the outage can cause the wait.
    nodes = populate_in_sight(rig, 40)
    sleep_until(wire.cut(stay_down=True) + 63)
    assert evictd.get("/healthz")[0] == 200
    assert evictd.metric("evictd_watch_stale_seconds", resource="nodes") > 45
    assert_only_failure_taints_wait(rig, nodes, wire.restore())
    assert len(evictd.logs("API server regained")) == 1


@pytest.mark.long
def test_server_that_only_fails_is_lost_too(rig):
    relay = rig.relay()
    rig.start(via=relay)
    nodes = populate_in_sight(rig, 40)
    failing = relay.on("", answer(503))
    sleep_until(relay.cut() + 63)
    back = time.time()
    failing.lift()
    assert_only_failure_taints_wait(rig, nodes, back)


@pytest.mark.long
@pytest.mark.parametrize("leader_elect", [False, True], ids=["alone", "elected"])
def test_failure_taints_wait_if_found_long_overdue(rig, leader_elect):
    nodes = populate(rig, 10, age=100)
    assert_only_failure_taints_wait(rig, nodes, rig.start(leader_elect=leader_elect).began)


@pytest.mark.long
@restart_or_handover
def test_wait_after_a_takeover_is_not_begun_anew(rig, leader_elect):
    nodes = populate(rig, 10, age=100)
    began = rig.start(*QUICK, leader_elect=leader_elect).began
    sleep_until(rig.removal("ordinary").time + 10)
    rig.replace(leader_elect)
    assert_only_failure_taints_wait(rig, nodes, began)


def test_no_wait_if_found_under_a_minute_overdue(rig):
    populate(rig, 10, age=40)
    began = rig.start().began
    for name in KEYS:
        rig.assert_removed(name, began, RECOVERY)


def test_no_wait_after_a_short_outage(rig):
    wire = rig.wire()
    rig.start(via=wire)
    nodes = populate_in_sight(rig, 8)
    sleep_until(wire.cut(stay_down=True) + 15)
    rig.taint(node=nodes["recovers"])
    back = wire.restore()
    for name in ("not-ready", "unreachable", "ordinary"):
        rig.assert_removed(name, back, RECOVERY)
    rig.assert_untouched("recovers", until=time.time() + 3)


@pytest.mark.parametrize("leader_elect", [False, True], ids=["alone", "elected"])
def test_api_server_restarts(scene, leader_elect):
    evictd = scene.start(leader_elect=leader_elect)
    scene.pod("due-meanwhile", toleration("a", 4))
    scene.pod("tolerant", toleration("a", 3600))
    start = scene.taint(taint("a"))
    scene.wait_log("scheduled", "due-meanwhile")
    scene.cluster.stop_api_server()
    try:
        sleep_until(start + 6)
        assert evictd.get("/healthz")[0] == 200
    finally:
        scene.cluster.start_api_server()
    back = time.time()
    assert scene.removal("due-meanwhile").time < back + RECOVERY
    arrival = time.time()
    scene.pod("later", node=scene.add_node())
    scene.taint(taint("a"), node=scene.nodes[1])
    scene.assert_removed("later", arrival, RECOVERY)
    assert not scene.attempts("tolerant")
