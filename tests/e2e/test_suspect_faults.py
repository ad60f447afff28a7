"""When evictd marks no node, and who takes its taint off again."""
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from cluster import objects
from cluster.api import ApiError
from commanding import Command
from scene import SLACK, sleep_until
from suspecting import (AFTER, HEARTBEAT, POLICY, SUSPECT, is_suspect, silence, suspecting_user,
                        wait_suspect)

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.no_heartbeats(every=HEARTBEAT)]


def start(scene, policy=POLICY, **options):
    return scene.start(policy=policy, kubeconfig=suspecting_user(scene.cluster), **options)


def node_patches(scene, since):
    return scene.audit.requests(since, agent="evictd", verb="patch", resource="nodes")


def test_half_of_the_nodes_are_not_marked_and_get_time_afterwards(scene):
    nodes = [scene.add_node() for _ in range(4)]
    start(scene)
    silent = silence(scene, *nodes[:2])
    sleep_until(silent + AFTER + 5)
    scene.kubelet.revive(nodes[1])
    back = time.time()
    assert wait_suspect(scene) - back >= AFTER - 1
    assert [request.name for request in node_patches(scene, silent)] == nodes[:1]


def test_nodes_that_have_just_joined_do_not_count_as_silent(scene):
    [scene.add_node() for _ in range(3)]
    start(scene)
    silent = silence(scene)
    sleep_until(silent + AFTER - HEARTBEAT - 2)
    for name in [scene.add_node() for _ in range(4)]:
        scene.kubelet.silence(name)  # so that its Lease is created, and not renewed in time
        with suppress(ApiError):  # The simulated kubelet may have been quicker.
            scene.api.create(objects.resource("Lease", "kube-node-lease", name, spec={}))
    assert wait_suspect(scene) - silent <= AFTER + SLACK


def test_a_pause_and_a_dry_run_mark_nothing(scene):
    [scene.add_node() for _ in range(3)]
    start(scene, POLICY + "dryRun: true")
    paused = start(scene, POLICY + "paused: true")
    silent = silence(scene)
    sleep_until(silent + AFTER + SLACK + 2)
    assert node_patches(scene, silent) == []
    scene.started[0].kill()
    paused.write_policy(POLICY)
    wait_suspect(scene)


def test_a_frozen_evictd_blames_no_node(scene):
    [scene.add_node() for _ in range(3)]
    evictd, began = start(scene), time.time()
    time.sleep(2 * HEARTBEAT)
    with evictd.frozen():
        time.sleep(AFTER + 3)
    time.sleep(5)
    assert node_patches(scene, began) == []


def test_a_later_leader_waits_for_a_heartbeat_and_an_unset_key_does_not(scene):
    first, second = [scene.add_node() for _ in range(5)][:2]
    silence(scene, first, second)
    for node in (first, second):
        scene.taint(SUSPECT, node=node)
    evictd = start(scene)
    time.sleep(3)
    assert is_suspect(scene, first)
    scene.kubelet.revive(first)
    wait_suspect(scene, False, first)
    assert is_suspect(scene, second)
    evictd.write_policy("{}")
    wait_suspect(scene, False, second)


def test_hand_back_takes_the_taint_off(scene):
    scene.taint({"key": "other", "effect": "NoSchedule"}, SUSPECT)
    assert "off 1 node." in Command(scene, "hand-back", "--yes").ends(0).stdout
    assert [each["key"] for each in scene.api.get("Node", None, scene.node)["spec"]["taints"]] == [
        "other"]


def test_without_the_key_no_lease_of_a_node_is_read(scene):
    began = time.time()
    scene.start()
    time.sleep(1)
    assert scene.audit.requests(began, "kube-node-lease", agent="evictd") == []


def test_a_short_silence_of_all_nodes_gives_each_its_time_again(scene):
    nodes = [scene.add_node() for _ in range(5)]
    start(scene, POLICY.replace(f"{AFTER}s", "20s"))
    time.sleep(2 * HEARTBEAT)
    sleep_until(silence(scene, *nodes) + 15)
    for node in nodes[1:]:
        scene.kubelet.revive(node)
    back = time.time()
    assert wait_suspect(scene) - back >= 19


def test_slow_heartbeats_do_not_stop_the_marking(scene):
    nodes = [scene.add_node() for _ in range(3)]
    start(scene)
    began = silence(scene, *nodes)

    def renew(node, phase):
        for turn in range(4):
            sleep_until(began + phase + 11 * turn)
            scene.api.patch("Lease", "kube-node-lease", node, {"spec": {
                "renewTime": objects.timestamp(precision="microseconds")}})

    with ThreadPoolExecutor() as pool:
        list(pool.map(renew, nodes[1:], (1, 2)))
    assert [is_suspect(scene, node) for node in nodes] == [True, False, False]
