"""Order, limits, pause and dry run."""
import time

import pytest

from cluster import objects, wait_for
from cluster.objects import OUT_OF_SERVICE, UNREACHABLE, owner, taint, toleration
from scene import SLACK
from support import READ_RULES, STATE_RULES


def wait_removals(scene, count):
    return wait_for(lambda: len(found := scene.removals()) >= count and found, f"{count} removals")


def test_order(scene):
    for name, value in (("low", -5), ("high", 1000)):
        scene.create(objects.resource("PriorityClass", None, name, value=value))
    time.sleep(0.5)  # admission learns of them from a watch
    healthy, failed = scene.add_node(), scene.add_node()
    scene.pod("a-own", priorityClassName="low")
    scene.pod("b-daemon", priorityClassName="low", owned_by=owner("DaemonSet", "agent"))
    scene.pod("c-high", priorityClassName="high")
    scene.pod("d-normal")
    scene.pod("e-low", priorityClassName="low")
    scene.pod("f-failed", toleration(UNREACHABLE, 0), node=failed, priorityClassName="high")
    evictd = scene.start(policy="paused: true", namespace=scene.namespace,
                         env={"POD_NAME": "a-own"})
    scene.taint(taint("a"), node=healthy)
    scene.taint(taint(UNREACHABLE), node=failed)
    evictd.wait_metric("evictd_pods", 6, state="paused")
    # One at a time, since parallel requests reach the audit log in any order.
    evictd.write_policy("maxEvictionsPerSecond: 1")
    names = [request.name for request in wait_removals(scene, 6)]
    assert names[:4] == ["f-failed", "e-low", "d-normal", "c-high"]


def test_max_evictions_per_second(scene):
    limit = "maxEvictionsPerSecond"
    evictd = scene.start(policy=f"{limit}: 2")
    for number in range(10):
        scene.pod(f"pod-{number}")
    scene.taint(taint("a"))
    evictd.wait_metric("evictd_limit_active", 1, limit=limit)
    assert evictd.metric("evictd_limit", limit=limit) == 2
    times = [request.time for request in wait_removals(scene, 10)]
    # A second's worth may go at once.
    assert 3.5 < times[-1] - times[0] < 4.5 + SLACK
    assert limit in str(evictd.wait_log("limit reached"))
    evictd.wait_metric("evictd_limit_active", 0, limit=limit)


def test_max_nodes_per_minute(scene):
    limit = "maxNodesPerMinute"
    evictd = scene.start(policy=f"{limit}: 1")
    first, second = scene.add_node(), scene.add_node()
    scene.pod("first", node=first)
    scene.pod("first-later", toleration("a", 2), node=first)
    scene.pod("second", node=second)
    start = scene.taint(taint("a"), node=first)
    scene.assert_removed("first", start)
    scene.taint(taint("a"), node=second)
    scene.assert_removed("first-later", start + 2)
    scene.assert_untouched("second", until=start + 4)
    assert evictd.metric("evictd_limit_active", limit=limit) == 1
    assert evictd.metric("evictd_pods", state="limited") == 1
    assert limit in str(evictd.wait_log("limit reached"))
    evictd.write_policy(f"{limit}: 2")
    scene.removal("second", timeout=35)


def test_out_of_service_is_exempt_from_the_limits(scene):
    scene.start(policy="{maxEvictionsPerSecond: 0.1, maxNodesPerMinute: 1}")
    for number in range(3):
        node = scene.add_node()
        scene.pod(f"pod-{number}", node=node)
        scene.assert_removed(f"pod-{number}", scene.taint(taint(OUT_OF_SERVICE), node=node))


def test_client_rate_limit(scene):
    scene.start("--kube-api-qps=10", "--kube-api-burst=1")
    for number in range(15):
        scene.pod(f"pod-{number}")
    scene.taint(taint("a"))
    requests = wait_removals(scene, 15)
    assert requests[-1].time - requests[0].time > 1.1


@pytest.mark.parametrize("key, state, gauge", [("paused", "paused", "evictd_paused"),
                                               ("dryRun", "dry-run", "evictd_dry_run")])
def test_leaving_pause_or_dry_run_keeps_the_wait_of_force_after(scene, key, state, gauge):
    forcing = "defaults: {forceAfter: 3s}\n"
    evictd = scene.start(policy=f"{forcing}{key}: true")
    scene.pod("free", toleration("a", 3))
    scene.pod("guarded", labels={"app": "web"})
    scene.budget("web")
    scene.assert_untouched("free", "guarded", until=scene.taint(taint("a")) + 4)
    evictd.wait_metric("evictd_pods", 2, state=state)
    assert evictd.metric(gauge) == 1

    resumed = time.time()
    evictd.write_policy(forcing)
    assert scene.assert_removed("free", resumed).resource == "pods/eviction"
    refusal = wait_for(lambda: scene.attempts("guarded"), "a refusal")[0]
    assert refusal.code == 429
    assert scene.assert_removed("guarded", refusal.time + 3).verb == "delete"
    assert evictd.metric(gauge) == 0


def test_pause_stops_a_running_wait_of_force_after(scene):
    evictd = scene.start(policy="defaults: {forceAfter: 4s}")
    scene.pod("pod", labels={"app": "web"})
    scene.budget("web")
    start = scene.taint(taint("a"))
    scene.wait_log("blocked", "pod")
    evictd.write_policy("{defaults: {forceAfter: 4s}, paused: true}")
    evictd.wait_metric("evictd_paused", 1)
    paused = time.time()
    time.sleep(5)
    resumed = time.time()
    evictd.write_policy("defaults: {forceAfter: 4s}")
    assert scene.removal("pod").time >= resumed + 4 - (paused - start)


def test_dry_run_flag_needs_no_right_to_remove(scene):
    scene.cluster.add_user("watcher", READ_RULES + STATE_RULES)
    evictd = scene.start("--dry-run", policy="dryRun: false", leader_elect=True,
                         kubeconfig=scene.cluster.write_kubeconfig("watcher"))
    scene.pod("pod", toleration("a", 1))
    start = scene.taint(taint("a"))
    assert objects.epoch(scene.wait_log("would evict", "pod")["ts"]) >= start + 0.99
    scene.assert_untouched("pod", until=start + 2.5)
    assert evictd.metric("evictd_evictions_total", method="dry-run", fate="lost") == 1
    assert evictd.metric("evictd_evictions_total") == len(scene.logs("would evict", "pod")) == 1
    assert scene.audit.requests(start, agent="evictd", code=403) == evictd.logs(level="error") == []
