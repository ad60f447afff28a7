"""`evictd drain` with no policy takes no workload below its floor."""
import contextlib
import json
import time

import pytest

from cluster import objects
from cluster.api import STRATEGIC
from cluster.objects import owner, rule, taint
from commanding import Command
from draining import (SETTLES, add_budget, add_spare, allow_new_pods, create, delays, deploy, edit,
                      eventually, is_leaving, is_ready, pods, watching)
from replacing import DETACHED, RECORD, assert_settles, patches, wait_detached
from scene import SLACK, sleep_until
from support import RULES, unique

POLICY = """
rules:
  - {name: soon, match: {taints: [soon]}, maxUnavailable: auto, replaceFirst: 3s, forceAfter: 6s}
  - {name: half, match: {taints: [half]}, maxUnavailable: 50%}
"""
pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("floor", gap=1.5),
              pytest.mark.policy(POLICY, leader_elect=True), pytest.mark.no_heartbeats,
              pytest.mark.controllers("garbage-collector", "resourcequota")]
DRAIN = taint("evictd/drain", effect="NoSchedule")
ZONE = "topology.kubernetes.io/zone"
REPLACE_FIRST = 120


@contextlib.contextmanager
def counting(case):
    """Yields a function for the Ready pods that an app had at each change. Call it afterwards."""
    with watching(case, "Pod") as history:
        yield lambda app: [(moment, sum(
            is_ready(pod) and not is_leaving(pod) for pod in present.values()
            if pod["metadata"].get("labels", {}).get("app") == app)) for moment, present in history]


def fewest(counts):
    return min(count for _, count in counts)


def drain(case, *flags, code=0):
    return Command(case, "drain", case.node, *flags).ends(code)


def plan(case):
    items = json.loads(Command(case, "plan", case.node, "--taint=evictd/drain:NoSchedule",
                               "-ojson").ends(0).stdout)["items"]
    return [(item["state"], item["dangers"]) for item in items]


def replacement_of(case, old):
    return eventually(lambda: [pod for pod in pods(case) if pod["metadata"]["name"] not in old],
                      "a replacement")[0]


def set_ready(case, name, ready, since=None):
    case.api.patch("Pod", case.namespace, f"{name}/status", {"status": {"conditions": [
        {"type": "Ready", "status": str(ready), "lastTransitionTime": objects.timestamp(since)}]}},
        STRATEGIC)


def wait_available(case, kind, app, count):
    eventually(lambda: case.api.get(kind, case.namespace, app)["status"].get(
        "availableReplicas") == count, f"{app} to be available")


def test_a_node_that_comes_after_100_s_and_a_start_of_30_s_cost_no_downtime(case):
    deploy(case, "web")
    with counting(case) as counts:
        start = case.taint(DRAIN)
        wait_detached(case)
        sleep_until(start + 100)
        spare = add_spare(case, stalled=True)
        case.assert_untouched(*case.running("web"), until=start + 130)
        case.kubelet.resume(spare)
        assert_settles(case, "web", 1, [spare])
    assert fewest(counts("web")) == 1


def test_pods_whose_image_has_gone_go_on_serving(case):
    old = deploy(case, "web", 3)
    add_spare(case, stalled=True)
    command = Command(case, "drain", case.node, f"--timeout={REPLACE_FIRST + 8}s")
    [first] = wait_detached(case)
    new = replacement_of(case, old)["metadata"]["name"]
    case.api.patch("Pod", case.namespace, f"{new}/status", {"status": {"containerStatuses": [{
        "name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 0,
        "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}})
    time.sleep(REPLACE_FIRST - 5)
    assert "ImagePullBackOff" in command.ends(1).stderr
    assert case.attempts() == [] and sorted(case.running("web")) == sorted(old)
    line = case.wait_log("held by floor", first)
    assert line["level"] == "warn" and f"{new}: ImagePullBackOff" in line["detail"]
    assert "ImagePullBackOff" in case.wait_event(first, "ReplacementNotReady")["message"]
    assert case.evictd.metric("evictd_pods", state="floor") >= 3
    assert plan(case) == [("floor", ["blocked"])] + [("replacement", ["blocked"])] * 2


def test_with_no_room_a_pod_goes_after_replace_first_if_the_floor_allows(case):
    old = deploy(case, "web", 2)
    start = case.taint(DRAIN)
    [first] = wait_detached(case)
    sleep_until(start + REPLACE_FIRST - 1)
    assert case.removal(first).time >= start + REPLACE_FIRST
    case.assert_untouched(*set(old) - {first}, until=time.time() + 5)
    assert_settles(case, "web", 2, [add_spare(case)])


def test_scarce_room_goes_to_the_lone_replica(case):
    apps, node = {"a": 2, "b": 2, "c": 2, "d": 2, "lone": 1}, case.node
    for app, replicas in apps.items():
        create(case, app, replicas)
    for app, replicas in apps.items():
        case.wait_running(app, [node] * replicas, SETTLES)
    spare = f"{case.namespace}-small"
    case.nodes.append(spare)
    case.kubelet.add_node(spare, case.labels, {"pods": "5"})
    with counting(case) as counts:
        case.taint(DRAIN)
        assert_settles(case, "lone", 1, [spare])
    assert fewest(counts("lone")) == 1
    assert min(patches(case), key=lambda request: request.time).name.startswith("lone")


@pytest.mark.parametrize("on_node", [2, 3])
def test_a_stateful_set_goes_one_pod_at_a_time(case, on_node):
    deploy(case, "db", on_node, kind="StatefulSet", annotations=delays(starts=2, stops=1))
    spare = add_spare(case)
    case.taint(taint("cordon", effect="NoSchedule"))
    edit(case, "StatefulSet", "db", replicas=3)
    wait_available(case, "StatefulSet", "db", 3)
    assert plan(case) == [("due", [])] + [("floor", [])] * (on_node - 1)
    with counting(case) as counts:
        assert drain(case).stdout.endswith("No downtime.\n")
    assert fewest(counts("db")) == 2 and list(case.running("db").values()) == [spare] * 3


@pytest.mark.parametrize("options", [
    {"outer": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}},
    {"outer": {"strategy": {"type": "Recreate"}}}, {"kind": "ReplicaSet"}], ids=str)
def test_pods_that_cannot_be_replaced_first_go_one_at_a_time(case, options):
    deploy(case, "web", 3, annotations=delays(starts=2), **options)
    spare = add_spare(case)
    with counting(case) as counts:
        drain(case)
    assert fewest(counts("web")) == 2 and patches(case) == []
    assert list(case.running("web").values()) == [spare] * 3


def test_a_percentage_sets_the_floor_under_any_taint(case):
    deploy(case, "web", 4, annotations=delays(starts=3))
    spare = add_spare(case)
    with counting(case) as counts:
        case.taint(taint("half"))
        assert_settles(case, "web", 4, [spare])
    assert fewest(counts("web")) == 2


def test_force_after_ends_the_wait_of_every_pod_at_once(case):
    first, *others = deploy(case, "db", 3, kind="StatefulSet")
    case.taint(taint("soon"))
    evicted = case.removal(first).time
    for name in others:
        assert case.assert_removed(name, evicted + 6).resource == "pods/eviction"
        assert case.wait_log("floor overridden", name)["level"] == "warn"


def test_force_after_begins_when_a_late_replacement_has_had_replace_first(case):
    [old] = deploy(case, "web")
    add_spare(case, stalled=True)
    case.assert_removed(old, case.taint(taint("soon")) + 3 + 6, 2 * SLACK)


def test_the_old_pod_goes_min_ready_seconds_after_the_new_one_is_ready(case):
    [old] = deploy(case, "web", outer={"minReadySeconds": 20})
    wait_available(case, "Deployment", "web", 1)
    spare = add_spare(case)
    drain(case)
    [new] = assert_settles(case, "web", 1, [spare])
    ready = case.audit.requests(0, case.namespace, agent="harness", resource="pods/status",
                                name=new)[0].time
    case.assert_removed(old, ready + 20)


def deploy_in_zones(case, **spec):
    """One pod in each of the zones a, b and c. Returns a spare node in a."""
    nodes = [case.add_node(**{ZONE: zone}) for zone in "abc"]
    create(case, "web", 3, annotations=delays(starts=1), **spec)
    case.wait_running("web", nodes, SETTLES)
    return case.add_node(**{ZONE: "a"})


SPREAD = [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule",
           "labelSelector": {"matchLabels": {"app": "web"}}}]
ONE_A_ZONE = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
    {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "web"}}}]}}


@pytest.mark.parametrize("spec", [{"topologySpreadConstraints": SPREAD}, {"affinity": ONE_A_ZONE}],
                         ids=["spread", "anti-affinity"])
def test_one_pod_a_zone_ends_as_one_pod_a_zone_in_seconds(case, spec):
    spare = deploy_in_zones(case, **spec)
    with counting(case) as counts:
        drain(case)
    assert sorted(case.running("web").values()) == [*case.nodes[1:3], spare]
    [removal], began = case.removals(), case.audit.requests(
        0, verb="patch", resource="nodes", name=case.node, agent="evictd")[-1].time
    assert fewest(counts("web")) == 2 and removal.time - began < 5 + SLACK


def test_a_spread_whose_budget_refuses_is_replaced_first_and_said_to_skew(case):
    deploy_in_zones(case, topologySpreadConstraints=SPREAD)
    add_budget(case, "web", 3, minAvailable=3)
    with counting(case) as counts:
        assert "may be left skewed" in " ".join(drain(case).stdout.split())
    assert fewest(counts("web")) == 3
    assert "skewed" in case.wait_log("detached", case.removals()[0].name)["detail"]


def fill_quota(case, count):
    case.create(objects.resource("ResourceQuota", case.namespace, "full",
                                 spec={"hard": {"pods": str(count)}}))
    eventually(lambda: case.api.get("ResourceQuota", case.namespace, "full")["status"].get(
        "used") == {"pods": str(count)}, "the quota's status")


def test_a_lone_replica_under_a_full_quota_is_down_only_if_accepted(case):
    [old] = deploy(case, "web", annotations=delays(starts=3))
    spare = add_spare(case)
    fill_quota(case, 1)
    assert "DOWNTIME" in drain(case, code=3).stderr
    case.taint(DRAIN)
    case.wait_log("held by floor", old)
    case.assert_untouched(old, until=time.time() + 12)  # so that its ReplicaSet backs off
    with counting(case) as counts:
        drain(case, "--yes", code=0)
        assert_settles(case, "web", 1, [spare])
        allow_new_pods(case)  # for the end of the watch
    down = [moment for moment, count in counts("web") if not count]
    up = next(moment for moment, count in counts("web") if count and moment > down[0])
    assert up - down[0] < 3 + 2 * SLACK
    case.wait_log("given back", old)


def test_a_stateful_set_that_is_a_pod_short_goes_on_only_if_accepted(case):
    deploy(case, "db", 2, kind="StatefulSet", outer={"podManagementPolicy": "Parallel"},
           annotations=delays(starts=2))
    spare = add_spare(case)
    case.taint(taint("cordon", effect="NoSchedule"))
    edit(case, "StatefulSet", "db", replicas=3)
    wait_available(case, "StatefulSet", "db", 3)
    case.api.patch("Pod", case.namespace, "db-2/status", {"status": {"containerStatuses": [{
        "name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 9,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}})
    set_ready(case, "db-2", False)
    assert "DEGRADED" in drain(case, code=3).stderr
    time.sleep(2)  # so that db-2 is older than the drain
    with counting(case) as counts:
        assert "only if it may go down to 1 Ready" in drain(case, "--yes").stdout
    assert fewest(counts("db")) == 1 and set(case.running("db").values()) == {spare}

    # The next drain has the usual floor again.
    Command(case, "undrain", case.node).ends(0)
    case.taint(DRAIN, node=spare)
    case.wait_log("held by floor", "db-1")


def test_a_pod_that_may_not_overlap_is_evicted_first(case):
    [old] = deploy(case, "web", annotations={"evictd/overlap": "false"})
    add_spare(case)
    assert "DOWNTIME" in drain(case, code=3).stderr
    drain(case, "--yes")
    assert patches(case) == [] and "evictd/overlap" in case.wait_log("not replaced", old)["detail"]


def test_crashing_pods_that_their_budget_keeps_are_replaced_first(case):
    old = deploy(case, "web", 2)
    case.create(objects.budget(case.namespace, "web", minAvailable=2))
    for name in old:
        set_ready(case, name, False, since=time.time() - 600)
    eventually(lambda: case.api.get("PodDisruptionBudget", case.namespace, "web")["status"].items()
               >= {"currentHealthy": 0, "desiredHealthy": 2}.items(), "the budget's status")
    spare = add_spare(case)
    drain(case)
    assert_settles(case, "web", 2, [spare])
    assert {request.resource for request in case.removals()} == {"pods/eviction"}


def test_a_detached_pod_that_is_unready_for_a_second_goes_on_waiting(case):
    [old] = deploy(case, "web")
    spare = add_spare(case, stalled=True)
    case.taint(DRAIN)
    wait_detached(case)
    set_ready(case, old, False)
    time.sleep(1)
    set_ready(case, old, True)
    case.assert_untouched(old, until=time.time() + 4)
    case.kubelet.resume(spare)
    assert_settles(case, "web", 1, [spare])


@pytest.mark.parametrize("end", ["deleted", "scaled-to-0"])
def test_a_pod_that_its_budget_keeps_goes_with_its_deployment(case, end):
    [old] = deploy(case, "web")
    case.create(objects.budget(case.namespace, "web", minAvailable=2))
    add_spare(case)
    case.taint(DRAIN)
    case.wait_log("blocked", old)
    if end == "deleted":
        case.api.delete("Deployment", case.namespace, "web")
    else:
        edit(case, "Deployment", "web", replicas=0)
    assert_settles(case, "web", 0, [])


def test_an_unknown_owner_wants_the_pods_that_it_had_for_30_s(case):
    anchor = case.create(objects.resource("ConfigMap", case.namespace, "operator"))
    reference = {**owner("ConfigMap", "operator", anchor["metadata"]["uid"]), "apiVersion": "v1"}
    for name in "abc":
        case.pod(name, owned_by=reference)
    case.taint(DRAIN)
    first = eventually(case.removals, "the first removal")[0]
    sleep_until(first.time + 25)
    assert len(case.removals()) == 1
    eventually(lambda: len(case.removals()) == 2, "the second removal")
    assert case.removals()[1].time - first.time >= 30


def test_a_pod_that_only_bears_the_deployments_name_is_not_counted(case):
    [old] = deploy(case, "web")
    spare = add_spare(case, stalled=True)
    labels = {"app": "web", "pod-template-hash": "forged"}
    forged = objects.workload("ReplicaSet", case.namespace, "web-forged", 1)
    forged["spec"]["selector"]["matchLabels"] = labels
    forged["spec"]["template"] = {"metadata": {"labels": labels},
                                  "spec": objects.pod_spec(nodeName=spare)}
    anchor = case.create(objects.resource("ConfigMap", case.namespace, "other"))
    forged["metadata"]["ownerReferences"] = [
        {**owner("ConfigMap", "other", anchor["metadata"]["uid"]), "apiVersion": "v1"}]
    case.create(forged)
    impostor = replacement_of(case, [old])["metadata"]["name"]
    case.taint(DRAIN)
    wait_detached(case)
    case.api.set_pod_status(case.namespace, impostor)
    case.assert_untouched(old, until=time.time() + 4)


def test_a_huge_name_affects_only_its_own_pod(scene):
    evictd = scene.start(leader_elect=True)
    deploy(scene, "web")
    for size in (100_000, 270_000):
        for kind in ("ReplicaSet", "StatefulSet", "Operator"):
            # The garbage collector can't look this owner up either, so the pod stays.
            scene.pod(unique("owned"), labels={"pod-template-hash": "h"},
                      owned_by=owner(kind, "a" * size + "-h", "b" * size))
    for label in (DETACHED, RECORD):
        name = unique("forged")
        uid = scene.pod(name, labels={label: "h"})["metadata"]["uid"]
        scene.api.patch("Pod", scene.namespace, name, {"metadata": {"annotations": {
            RECORD: json.dumps({"uid": uid, "deployment": "a" * 100_000})}}})
    spare = add_spare(scene)
    with counting(scene) as counts:
        Command(scene, "drain", scene.node, "--yes", "--timeout=1s").ends(1)
        assert_settles(scene, "web", 1, [spare])
        eventually(lambda: len(pods(scene)) == 1, "every pod to go")
    assert fewest(counts("web")) == 1
    assert [line for line in evictd.logs(level="warn") if line["msg"] != "evicted"] == []
    assert evictd.logs("nodes listed again") == []


@pytest.mark.parametrize("lost", [rule("get", "deployments replicasets statefulsets", "apps"),
                                  rule("patch", "pods pods/status")], ids=["get", "patch"])
def test_a_right_that_is_lost_for_12_s_is_waited_for(scene, lost):
    user, apps = unique("user"), [f"app-{number}" for number in range(10)]
    scene.cluster.add_user(user, RULES)
    scene.start(kubeconfig=scene.cluster.write_kubeconfig(user))
    for app in apps:
        create(scene, app)
    node = scene.node
    old = [name for app in apps for name in scene.wait_running(app, [node], SETTLES)]
    spare = add_spare(scene)
    role = scene.api.get("ClusterRole", None, user)["rules"]
    assert lost in RULES
    scene.api.patch("ClusterRole", None, user, {"rules": [each for each in RULES if each != lost]})
    time.sleep(1)
    with counting(scene) as counts:
        scene.assert_untouched(*old, until=scene.taint(DRAIN) + 12)
        assert "cannot" in str(scene.evictd.logs(level="warn"))
        scene.api.patch("ClusterRole", None, user, {"rules": role})
        for app in apps:
            assert_settles(scene, app, 1, [spare])
    assert [fewest(counts(app)) for app in apps] == [1] * 10


def test_without_the_right_to_patch_pods_the_floor_still_holds(scene):
    """As on Kubernetes 1.29."""
    user = unique("user")
    scene.cluster.add_user(user, [rule("patch", "pods/status") if "patch" in each["verbs"]
                                  and "pods" in each["resources"] else each for each in RULES])
    evictd = scene.start(kubeconfig=scene.cluster.write_kubeconfig(user), leader_elect=True)
    evictd.wait_log("nothing is replaced first")
    deploy(scene, "web", 3, annotations=delays(starts=1))
    deploy(scene, "lone")
    add_spare(scene)
    assert "DOWNTIME" in drain(scene, code=3).stderr
    with counting(scene) as counts:
        drain(scene, "--yes")
    assert fewest(counts("web")) == 2
