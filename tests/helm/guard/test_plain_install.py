"""A plain install, beside the built-in controller."""
import time

import pytest

from chart import CHART
from cluster import objects
from commanding import Command
from draining import add_spare, delays, deploy, eventually, is_ready, kill_node, pods
from replacing import serving


def install(release, **values):
    release.helm("install", "evictd", CHART, values={
        "image": {"repository": "evictd"}, "nodeSelector": {"runs": release.namespace}, **values})
    release.wait_rollout()


def test_a_budget_holds_a_pod(scene, release):
    install(release)
    release.wait_guard(1)
    [name] = deploy(scene, "web")
    scene.create(objects.budget(scene.namespace, "web"))
    scene.taint(objects.taint("maintenance"))
    scene.assert_restrained(name)


@pytest.mark.parametrize("guard", [True, False])
def test_failover_with_the_guard_and_without(scene, release, guard):
    install(release, guard={"enabled": guard}, policy={"defaults": {"replaceAfter": "2s"}})
    release.wait_guard(int(guard))
    [old] = deploy(scene, "web", annotations=delays(starts=2),
                   tolerations=[objects.toleration(objects.UNREACHABLE, 12)])
    add_spare(scene)
    kill_node(scene)
    start = objects.epoch(release.leader().wait_log("scheduled")["ts"])
    eventually(lambda: any(map(is_ready, pods(scene))), "the replacement")
    assert time.time() - start < 2 + 2 + 2
    [removal, *_] = eventually(lambda: scene.audit.removals(scene.namespace, old, agent=None),
                               "the removal")
    assert 11.9 < removal.time - start < 15


def test_drain_needs_no_policy_and_no_guard(scene, release):
    install(release, guard={"enabled": False})
    deploy(scene, "web", annotations=delays(starts=2))
    spare = add_spare(scene)
    with serving(scene, web=1) as fewest:
        drain = Command(scene, "drain", scene.node).ends(0)
    assert fewest("web") == 1 and list(scene.running("web").values()) == [spare]
    assert drain.stdout.endswith("No downtime.\n") and drain.stderr == ""
    assert not scene.audit.requests(user=release.account, code=403)

    release.kubectl("scale", "deployment/evictd", "--replicas=0")
    release.kubectl("wait", "--for=delete", "pods", "--all", "--timeout=60s")
    assert "no controller holds" in Command(scene, "drain", spare, "--yes").ends(1).stderr
