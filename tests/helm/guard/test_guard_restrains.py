"""With the guard, evictd's decisions hold, and nobody but the built-in controller is hindered."""
import time

import pytest

from chart import HELMS
from cluster import Api, objects, wait_for
from cluster.api import STRATEGIC, path
from guarded import KUBELET, TAINT, GuardedRelease, GuardScene
from scene import sleep_until


@pytest.fixture(scope="module")
def installed(cluster, kubelet):
    with GuardedRelease(cluster, HELMS[-1]) as made:
        made.install()
        yield made
        assert not cluster.audit.requests(user=made.account, code=403)


@pytest.fixture(scope="module", autouse=True)
def orphan(cluster, installed):
    """Pod GC takes a minute over a pod whose node is gone, so that wait begins first."""
    made = GuardScene(cluster)
    made.pod("orphan", node="no-such-node")
    yield made
    made.close()


@pytest.fixture
def retune(installed):
    """Sets a key of the policy by `helm upgrade`, and takes it back when the test ends."""
    before = {}

    def change(key, value, default=0):
        leader = installed.leader()
        count = len(leader.logs("policy loaded"))
        before.setdefault(key, default)
        installed.upgrade(f"policy.{key}={value}")
        leader.wait_log("policy loaded", count + 1)

    yield change
    for key, default in before.items():
        installed.upgrade(f"policy.{key}={default}")


def test_a_budget_keeps_a_pod(scene, installed):
    scene.pod("web", labels={"app": "web"})
    scene.create(objects.budget(scene.namespace, "web"))
    scene.taint(TAINT)
    scene.assert_restrained("web")
    installed.leader().wait_log("blocked", pod=f"{scene.namespace}/web")
    assert scene.exists("web") and not scene.removals()
    scene.api.delete("PodDisruptionBudget", scene.namespace, "web")
    removal = scene.removal("web")
    assert (removal.resource, removal.user) == ("pods/eviction", installed.account)


def test_a_grace_period_a_raised_toleration_a_hold_and_skip_keep_their_pods(scene):
    scene.pod("grace", labels={"rule": "grace"})
    scene.pod("raised", objects.toleration(TAINT["key"], 4))
    scene.pod("skip", labels={"rule": "skip"})
    scene.pod("hold", labels={"rule": "hold"},
              annotations={"evictd/hold-until": objects.timestamp(held := int(time.time()) + 9)})
    time.sleep(1)  # a wait starts no sooner than a second after the pod's creation
    tainted = scene.taint(TAINT)
    scene.assert_restrained("skip")
    scene.api.patch("Pod", scene.namespace, "raised", [
        {"op": "replace", "path": "/spec/tolerations/0/tolerationSeconds", "value": 8}],
        "application/json-patch+json")
    for name, due in (("grace", tainted + 5), ("raised", tainted + 8), ("hold", held)):
        scene.assert_restrained(name)
        scene.assert_removed(name, due)
    assert scene.exists("skip") and not scene.deletes_by_built_in()


def test_no_alarm_for_a_pod_that_was_leaving_anyway(scene, installed):
    """The guard lets the built-in write its reason over that of an Eviction."""
    scene.pod("leaving", objects.toleration(TAINT["key"], 3))
    scene.kubelet.stall(scene.node)
    scene.api.call("POST", f"{path('Pod', scene.namespace)}/leaving/eviction", {
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "leaving"}})
    scene.taint(TAINT)
    scene.assert_built_in_deletes("leaving")
    conditions = scene.api.get("Pod", scene.namespace, "leaving")["status"]["conditions"]
    assert "DeletionByTaintManager" in [each.get("reason") for each in conditions]
    scene.pod("later")
    scene.removal("later")  # so evictd has seen all that came before
    assert installed.leader().metric("evictd_builtin_controller_detected") == 0
    assert not installed.leader().logs("built-in controller detected")
    scene.kubelet.resume(scene.node)


def test_the_eviction_limit_keeps_pods_until_their_turn(scene, retune):
    retune("maxEvictionsPerSecond", "0.5")
    names = [f"web-{number}" for number in range(3)]
    for name in names:
        scene.pod(name)
    scene.taint(TAINT)
    times = {name: scene.removal(name).time for name in names}
    assert max(times.values()) - min(times.values()) >= 3.5
    scene.assert_restrained(max(times, key=times.get))
    assert not scene.deletes_past_the_guard()


def test_the_node_limit_keeps_the_second_nodes_pod(scene, retune):
    retune("maxNodesPerMinute", 1)
    for name in ("first", "second"):
        scene.pod(name, node=scene.add_node())
    scene.taint(TAINT, node=scene.nodes[0])
    scene.removal("first")
    tainted = scene.taint(TAINT, node=scene.nodes[1])
    scene.assert_restrained("second")
    scene.assert_untouched("second", until=tainted + 3)
    retune("maxNodesPerMinute", 0)
    scene.removal("second")


def test_a_pause_stops_a_drain_within_two_seconds_and_keeps_the_guard(scene, installed, retune):
    retune("maxEvictionsPerSecond", 2)
    names = {f"web-{number}" for number in range(40)}
    for name in names:
        scene.pod(name)
    scene.taint(TAINT)
    wait_for(scene.removals, "the drain to begin")
    began = time.time()
    retune("paused", "true", default="false")
    paused = scene.audit.requests(began, installed.namespace, user="admin", verb="patch",
                                  name="evictd-policy")[-1].time
    expiry = installed.expiry()
    wait_for(lambda: installed.expiry() > expiry, "a renewal during the pause")
    sleep_until(paused + 5)
    assert scene.attempts()[-1].time <= paused + 2
    kept = names - {removal.name for removal in scene.removals()}
    assert kept
    for name in kept:
        scene.assert_restrained(name)
    retune("maxEvictionsPerSecond", 0)
    retune("paused", "false")
    for name in kept:
        scene.removal(name)


def test_deletes_and_evictions_by_others_pass(scene):
    for name in ("deleted", "evicted"):
        scene.pod(name, labels={"rule": "skip"})
    scene.taint(TAINT)
    for name in ("deleted", "evicted"):
        scene.assert_restrained(name)
    scene.cluster.kubectl("delete", "pod", "deleted", f"--namespace={scene.namespace}")
    scene.api.call("POST", path("Pod", scene.namespace, "evicted/eviction"), {
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}})
    wait_for(lambda: not scene.exists("deleted") and not scene.exists("evicted"), "both to go")


def marks(scene, name, agent):
    """The reasons of the DisruptionTarget conditions that this program has set on the pod."""
    return [condition.get("reason") for request in scene.audit.requests(
        0, scene.namespace, name=name, agent=agent, resource="pods/status", ok=True)
        for condition in (request.body or {}).get("status", {}).get("conditions", [])
        if condition["type"] == "DisruptionTarget"]


def test_preemption_passes(scene):
    def most_of_a_node(**spec):
        return {"containers": [{"name": "app", "image": "app",
                                "resources": {"requests": {"cpu": "40"}}}], **spec}

    scene.create(objects.resource("PriorityClass", None, "high", value=1000))
    scene.pod("low", **most_of_a_node())
    scene.create(objects.pod(scene.namespace, "high", None, labels={"app": "high"},
                             **most_of_a_node(priorityClassName="high", nodeSelector=scene.labels)))
    scene.wait_running("high", [scene.node])
    assert marks(scene, "low", "kube-scheduler") == ["PreemptionByScheduler"]
    assert not scene.exists("low")


def test_the_daemon_set_controller_still_deletes_its_pod(scene):
    daemon_set = objects.workload("DaemonSet", scene.namespace, "agent", nodeSelector=scene.labels)
    daemon_set["spec"]["template"]["metadata"]["labels"] = {"app": "agent", "rule": "skip"}
    scene.create(daemon_set)
    name, = scene.wait_running("agent", [scene.node])
    scene.taint(TAINT)
    removal, *_ = wait_for(lambda: scene.audit.removals(scene.namespace, name,
                                                        "kube-controller-manager"), "the deletion")
    assert removal.user == "system:serviceaccount:kube-system:daemon-set-controller"


@pytest.mark.parametrize("user", [KUBELET, "admin"])
def test_status_updates_pass(scene, user):
    cluster = scene.cluster
    api = Api(cluster.address, cluster.port, cluster.ca, cluster.tokens[user])
    name = scene.taint_new_pod()
    scene.assert_restrained(name)
    api.set_pod_status(scene.namespace, name, ready=False)
    pod = api.patch("Pod", scene.namespace, f"{name}/status", {"status": {"conditions": [
        {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet",
         "lastTransitionTime": objects.timestamp()}]}}, STRATEGIC)
    assert {(each["type"], each["status"]) for each in pod["status"]["conditions"]} == {
        ("Ready", "False"), ("DisruptionTarget", "True")}


@pytest.mark.parametrize("status", ["True", "False"])
def test_only_a_pod_that_is_a_disruption_target_already_is_let_go(scene, status):
    scene.pod("web", labels={"rule": "skip"})
    scene.api.patch("Pod", scene.namespace, "web/status", {"status": {"conditions": [
        {"type": "DisruptionTarget", "status": status, "reason": "PreemptionByScheduler",
         "lastTransitionTime": objects.timestamp()}]}}, STRATEGIC)
    scene.taint(TAINT)
    (scene.assert_built_in_deletes if status == "True" else scene.assert_restrained)("web")


def test_plan_and_explain_know_the_guard_and_hand_back_refuses(scene):
    assert "the guard is active" in scene.evictd_command("hand-back", "--yes", code=1).stderr
    name = scene.taint_new_pod()
    scene.assert_restrained(name)
    assert scene.guard_in_plan() == "active"
    explained = scene.evictd_command("explain", f"{scene.namespace}/{name}").stdout
    assert "Guard: active" in explained and "A kubelet that restarts" in explained
    began = time.time()
    assert "the guard is active" in scene.evictd_command("hand-back", "--yes", code=1).stderr
    assert not scene.audit.requests(began, scene.namespace, verb="patch", resource="pods")


def test_the_self_test_leaves_no_mark(installed):
    pods = installed.api.items("Pod", installed.namespace)
    assert len(pods) == 2
    for pod in pods:
        assert installed.cluster.audit.requests(0, installed.namespace, user=installed.account,
                                                name=pod["metadata"]["name"], code=422)
        assert "DisruptionTarget" not in {each["type"] for each in pod["status"]["conditions"]}


def test_pod_gc_passes(orphan):
    wait_for(lambda: not orphan.exists("orphan"), "pod GC", 120, 0.5)
    assert marks(orphan, "orphan", "kube-controller-manager") == ["DeletionByPodGC"]
