"""A pod is taken out of its Services before its Eviction, and that is no way round a budget."""
import json
import threading
import time

import pytest

from calling import assert_drained, cordon, evict_until_gone, is_held, kubectl_drain
from cluster import objects
from cluster.kubelet import SYNCS_EVERY, is_set_unready
from cluster.objects import owner, taint
from commanding import Command
from draining import (add_budget, add_spare, delays, deploy, edit, eventually, is_leaving, is_ready,
                      pods, watching)
from replacing import assert_settles, patches, serving, wait_detached
from scene import SLACK, sleep_until
from servers import guard_evictions, webhook
from support import RULES, unique

POLICY = """
drainTaints: [gentle]
rules:
  - {name: long, match: {podLabels: {rule: long}}, unreadyFor: 12s}
  - {name: late, match: {podLabels: {rule: late}}, gracePeriod: 4s}
  - {name: none, match: {podLabels: {rule: none}}, unreadyFor: 0s}
  - {name: doomed, match: {taints: [doomed]}, unreadyFor: 10m, emptyWithin: 10s}
  - {name: widgets, match: {ownerKinds: [Widget]}, unreadyFor: 2s}
  - {name: unnamed, match: {podLabels: {app: gadget}}, unreadyFor: 2s}
"""
pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("unready", gap=0.7),
              pytest.mark.policy(POLICY), pytest.mark.webhook, pytest.mark.no_heartbeats,
              pytest.mark.controllers("endpointslice", "resourcequota")]
DRAIN = taint("evictd/drain", effect="NoSchedule")
UNREADY_FOR, SETTLE, OVERTIME = 5, 3, 20
NEVER_SYNCS = {SYNCS_EVERY: "100000000"}
RECREATE = {"strategy": {"type": "Recreate"}}


def serve(case, app, replicas=1, **options):
    case.create(objects.service(case.namespace, app))
    return deploy(case, app, replicas, **options)


def set_unready(case, name=None):
    """When evictd's patches set the pod unready."""
    return [request.time for request in patches(case) if request.ok and name in (None, request.name)
            and "UnreadyByEvictd" in json.dumps(request.body)]


def wait_unready(case):
    return eventually(lambda: [pod["metadata"]["name"] for pod in pods(case)
                               if is_set_unready(pod) and not is_leaving(pod)], "an unready pod")[0]


def healthy(history, **labels):
    return [sum(is_ready(pod) and not is_leaving(pod) for pod in present.values()
                if labels.items() <= pod["metadata"].get("labels", {}).items())
            for _, present in history]


def share_budget(case, count, **spec):
    add_budget(case, "shared", count, {"tier": "shared"}, **spec)


def test_a_wait_that_a_kubelet_keeps_undoing_ends(case):
    [name] = serve(case, "web", annotations={SYNCS_EVERY: "1"})
    add_spare(case)
    case.taint(DRAIN)
    evicted, times = case.removal(name, 60).time, set_unready(case)
    assert len(times) > 10
    assert UNREADY_FOR + SETTLE <= evicted - times[0] <= UNREADY_FOR + OVERTIME + SLACK


def test_a_caller_in_step_with_the_kubelet_gets_through_once_the_routes_have_settled(case):
    [name] = serve(case, "web", annotations={SYNCS_EVERY: "10"})
    add_spare(case)
    cordon(case)
    with watching(case, "Pod") as history:
        # It always comes a second after the kubelet.
        evict_until_gone(case, [name], lambda _: (1 - time.monotonic()) % 10)
    left = next(at for at, present in history if name not in present or is_leaving(present[name]))
    assert is_set_unready([present[name] for at, present in history if at < left][-1])
    assert left >= set_unready(case)[-1] + SETTLE - 0.1


def test_a_pod_whose_wait_is_over_keeps_its_turn_until_its_caller_is_back(case):
    names = serve(case, "db", 2, kind="StatefulSet", annotations={SYNCS_EVERY: "1"})
    add_spare(case)
    cordon(case)
    assert is_held(case, names[0])
    began = time.time()
    assert wait_unready(case) == names[0] and is_held(case, names[1])
    sleep_until(began + OVERTIME / 2)
    assert is_held(case, names[1]) and is_held(case, names[0])
    sleep_until(began + UNREADY_FOR + OVERTIME + 5)
    assert is_held(case, names[1]) and not is_held(case, names[0])
    assert not set_unready(case, names[1])


@pytest.mark.parametrize("rule, wait, sync", [("", 5, 4), ("long", 12, 10)])
def test_it_is_set_unready_again_and_the_routes_settle(case, rule, wait, sync):
    [name] = serve(case, "web", labels={"rule": rule}, annotations={SYNCS_EVERY: str(sync + 0.5)})
    add_spare(case)
    with watching(case, "Pod") as history:
        case.taint(DRAIN)
        evicted = case.removal(name, 60).time
    times = set_unready(case)
    assert len(times) >= 2 and evicted >= max(times[0] + wait, times[-1] + SETTLE) - 0.1
    assert is_set_unready([present[name] for _, present in history
                           if name in present and not is_leaving(present[name])][-1])
    assert len(case.logs("unready", name)) == 1


def test_a_lone_replica_leaves_its_service_once_it_is_replaced(case):
    [name] = deploy(case, "web", annotations={**delays(starts=2), **NEVER_SYNCS})
    spare = add_spare(case)
    with serving(case, web=1) as fewest:
        command = Command(case, "drain", case.node)
        wait_unready(case)
        [item] = json.loads(Command(case, "plan", case.node, "-ojson").ends(0).stdout)["items"]
        in_metrics = case.evictd.metric("evictd_pods", state="unready")
        assert "unready, " in command.ends(0).stdout and "No downtime" in command.stdout
        assert_settles(case, "web", 1, [spare])
    [unready] = set_unready(case)
    case.assert_removed(name, unready + UNREADY_FOR)
    assert fewest("web") == 1 and (item["state"], item["dangers"]) == ("unready", []) and in_metrics


def test_a_deployment_waits_once_and_not_in_each_round(case):
    names = serve(case, "web", 4, annotations=NEVER_SYNCS)
    case.create(objects.budget(case.namespace, "web", minAvailable=4))
    spare = add_spare(case)
    with watching(case, "Pod") as history:
        case.taint(DRAIN)
        assert_settles(case, "web", 4, [spare] * 4)
    assert min(healthy(history)) == 4
    assert all(case.removal(name).time >= set_unready(case, name)[0] + UNREADY_FOR - 0.1
               for name in names)
    # With maxSurge 1, the next pod is detached while the one before is still there.
    assert sorted(set_unready(case))[1] < case.removals()[0].time


@pytest.mark.parametrize("by", ["evictd", "kubectl"])
def test_it_counts_as_a_removal_for_the_floor(case, by):
    names = serve(case, "db", 3, kind="StatefulSet", annotations={SYNCS_EVERY: "4"})
    spare = add_spare(case)
    with watching(case, "Pod") as history:
        if by == "kubectl":
            assert_drained(case, kubectl_drain(case), 150)
        else:
            case.taint(DRAIN)
        case.wait_running("db", [spare] * 3, 150)
    assert min(healthy(history)) == 2 and all(set_unready(case, name) for name in names)


@pytest.mark.parametrize("with_service", [3, 2])
def test_a_budget_of_several_workloads_is_kept(case, with_service):
    spare_first = {"labels": {"tier": "shared"}, "kind": "StatefulSet"}
    apps = ["a", "b", "c"]
    for number, app in enumerate(apps):
        (serve if number < with_service else deploy)(case, app, 2, **spare_first)
    share_budget(case, 6, maxUnavailable=1)
    spare = add_spare(case)
    with watching(case, "Pod") as history:
        case.taint(DRAIN)
        for app in apps:
            case.wait_running(app, [spare] * 2, 150)
    assert min(healthy(history, tier="shared")) == 5
    assert all(set_unready(case, f"{app}-{n}") for app in apps[:with_service] for n in range(2))


def test_a_pod_that_its_budget_refuses_stays_ready_until_that_allows(case):
    serve(case, "db", 2, kind="StatefulSet", labels={"tier": "shared"})
    share_budget(case, 2, minAvailable=2)
    spare = add_spare(case)
    start = case.taint(DRAIN)
    eventually(lambda: case.logs("blocked", "db-0") + case.logs("blocked", "db-1"), "a refusal")
    sleep_until(start + 8)
    assert patches(case) == []
    # An operator that keeps the budget closed waits to see a real one.
    assert not eventually(case.attempts, "a real Eviction")[0].ok and patches(case) == []
    case.api.patch("PodDisruptionBudget", case.namespace, "shared", {"spec": {"minAvailable": 1}})
    case.wait_running("db", [spare] * 2, 90)
    assert set_unready(case, "db-0") and set_unready(case, "db-1")


@pytest.mark.parametrize("dry_runs_too", [True, False])
def test_a_webhook_that_refuses_sees_the_eviction_and_no_flapping(case, dry_runs_too):
    serve(case, "db", 2, kind="StatefulSet", annotations={SYNCS_EVERY: "4"})
    real, relents = [], threading.Event()

    def allows(request):
        real.extend([request["name"]] * (not request["dryRun"]))
        return relents.is_set() or (request["dryRun"] and not dry_runs_too
                                    and request["userInfo"]["username"] != "admin")

    guard_evictions(case, case.enter(webhook(case.cluster, allows)), "db-0")
    spare = add_spare(case)
    case.taint(DRAIN)
    eventually(lambda: set(real) == {"db-0", "db-1"}, "both Evictions")
    before = set_unready(case)
    time.sleep(12)
    assert set_unready(case) == before and bool(before) != dry_runs_too
    relents.set()
    case.wait_running("db", [spare] * 2, 90)
    assert bool(set_unready(case)[len(before):]) == dry_runs_too


def test_an_undrain_needs_no_clean_up(case):
    serve(case, "db", 2, kind="StatefulSet", labels={"rule": "long"})
    add_spare(case)
    case.taint(DRAIN)
    wait_unready(case)
    case.taint()
    eventually(lambda: all(map(is_ready, pods(case))), "the kubelet")
    assert case.attempts() == [] and len(patches(case)) == len(set_unready(case))


def test_a_sibling_that_fails_meanwhile_keeps_the_pod(case):
    serve(case, "db", 3, kind="StatefulSet", labels={"rule": "long"})
    spare = add_spare(case)
    cordon(case)
    edit(case, "StatefulSet", "db", replicas=4)
    case.wait_running("db", [case.node] * 3 + [spare])
    case.taint(DRAIN)
    name = wait_unready(case)
    case.api.set_pod_status(case.namespace, "db-3", ready=False)
    case.assert_untouched(name, until=time.time() + 12 + SETTLE + SLACK)
    assert is_ready(case.api.get("Pod", case.namespace, name))


def test_empty_within_cuts_the_wait_short(case):
    serve(case, "web", terminationGracePeriodSeconds=1)
    other = add_spare(case)
    cordon(case)
    edit(case, "Deployment", "web", replicas=2)
    case.wait_running("web", [case.node, other])
    start = case.taint(taint("doomed"))
    first = wait_unready(case)
    case.assert_removed(first, start + 10 - 1 - 3)
    assert_settles(case, "web", 2, [other] * 2)


@pytest.mark.parametrize("why", ["no-service", "last-pod", "rule", "other-taint"])
def test_it_does_not_apply(case, why):
    options = {"last-pod": {"outer": RECREATE}, "rule": {"labels": {"rule": "none"}}}.get(why, {})
    names = (deploy if why == "no-service" else serve)(case, "web", 1 + (why != "last-pod"),
                                                       **options)
    add_spare(case)
    case.taint(taint("gentle", effect="NoSchedule") if why == "other-taint" else DRAIN)
    for name in names:
        case.removal(name)
    assert set_unready(case) == []


@pytest.mark.parametrize("kind", ["Widget", "Gadget"])
def test_another_owner_needs_a_rule_that_names_its_kind(case, kind):
    app = kind.lower()
    case.create(objects.service(case.namespace, app))
    for name, node in (("old", case.node), ("other", case.add_node())):
        case.pod(name, node=node, labels={"app": app}, owned_by=owner(kind, app))
    case.taint(DRAIN)
    case.removal("old")
    assert bool(set_unready(case)) == (kind == "Widget")


def test_a_critical_pod_is_replaced_at_once_and_goes_last(case):
    [client] = deploy(case, "client", annotations=delays(starts=3, stops=4))
    [storage] = deploy(case, "storage", priorityClassName="system-node-critical")
    add_spare(case)
    plan = Command(case, "plan", case.node, "--taint=evictd/drain:NoSchedule", "-ojson").ends(0)
    assert [item["name"] for item in json.loads(plan.stdout)["items"]] == [client, storage]
    case.taint(DRAIN)
    wait_detached(case, 2)
    assert case.removal(storage).time >= case.removal(client).time + 4


def test_a_critical_pod_leaves_a_quotas_room_to_the_lower_wave(case):
    names = {app: deploy(case, app)[0] for app in ("a", "b")}
    [storage] = deploy(case, "storage", priorityClassName="system-cluster-critical")
    case.create(objects.resource("ResourceQuota", case.namespace, "room",
                                 spec={"hard": {"pods": "4"}}))
    eventually(lambda: case.api.get("ResourceQuota", case.namespace, "room")["status"], "its use")
    # The others come due only when the critical pod has taken the room.
    for name in names.values():
        case.api.patch("Pod", case.namespace, name, {"metadata": {"labels": {"rule": "late"}}})
    spare = add_spare(case)
    case.taint(DRAIN)
    assert wait_detached(case) == [storage]
    for app in ("a", "b", "storage"):
        case.wait_running(app, [spare], 150)


def test_a_critical_pod_that_waits_for_its_wave_holds_up_no_other_node(case):
    deploy(case, "dns", priorityClassName="system-cluster-critical")
    deploy(case, "db", kind="StatefulSet", labels={"tier": "shared"})
    share_budget(case, 1, minAvailable=1)
    second = add_spare(case)
    cordon(case)
    edit(case, "Deployment", "dns", replicas=2)
    placed = case.wait_running("dns", [case.node, second])
    add_spare(case)
    case.taint(taint("held", effect="NoSchedule"), node=second)
    case.taint(DRAIN)
    wait_detached(case)
    case.taint(DRAIN, node=second)
    case.removal(next(name for name, node in placed.items() if node == second))
    assert len(case.removals()) == 1


def test_a_service_does_not_lose_its_only_pod_early(case):
    serve(case, "db", 2, kind="StatefulSet")
    case.create(objects.service(case.namespace, "primary",
                                selector={"statefulset.kubernetes.io/pod-name": "db-0"}))
    spare = add_spare(case)
    case.taint(DRAIN)
    case.wait_running("db", [spare] * 2, 90)
    assert set_unready(case, "db-1") and not set_unready(case, "db-0")


def test_a_caller_that_has_given_up_leaves_no_pod_unready(case):
    names = serve(case, "db", 2, kind="StatefulSet", annotations={SYNCS_EVERY: "4"})
    add_spare(case)
    cordon(case)
    assert all(is_held(case, name) for name in names)
    asked = time.time()
    sleep_until(asked + 45)
    assert max(set_unready(case)) < asked + 30 + SLACK and all(map(is_ready, pods(case)))


def test_drain_gives_load_balancers_time(scene):
    scene.start()
    nodes = [scene.add_node(), scene.add_node()]

    def drain(*flags, code=0):
        began = time.time()
        command = Command(scene, "drain", *nodes, *flags).ends(code)
        return time.time() - began, command.stdout + command.stderr

    assert "load balancers" not in drain()[1]
    Command(scene, "undrain", *nodes).ends(0)
    service = scene.create(objects.service(scene.namespace, "web", type="LoadBalancer"))
    try:
        assert "may still send requests" in drain("--timeout=3s", code=1)[1]
        Command(scene, "undrain", *nodes).ends(0)
        took, output = drain("--balancer-delay=6s")
        assert 6 <= took < 2 * 6 + 1 and "for load balancers to drop the empty nodes" in output
        time.sleep(2)
        assert "load balancers" not in drain("--balancer-delay=6s")[1]
    finally:
        scene.api.delete("Service", scene.namespace, service["metadata"]["name"])


def test_a_restart_goes_on_from_the_patch_and_keeps_the_floor(scene):
    serve(scene, "db", 3, kind="StatefulSet", annotations=NEVER_SYNCS)
    add_spare(scene, stalled=True)
    first = scene.start()
    scene.taint(DRAIN)
    name = wait_unready(scene)
    first.kill()
    scene.start(namespace=first.namespace)
    [unready] = set_unready(scene)
    assert scene.removal(name).time >= unready + UNREADY_FOR - 0.1
    time.sleep(2)
    assert len(scene.attempts()) == len(set_unready(scene)) == 1


@pytest.mark.parametrize("resource", ["services", "poddisruptionbudgets", "pods pods/status"])
def test_without_a_right_the_pod_goes_all_the_same(scene, resource):
    serve(scene, "db", 2, kind="StatefulSet")
    add_spare(scene, stalled=True)
    user = unique("old-role")
    scene.cluster.add_user(user, [rule for rule in RULES if rule["resources"] != resource.split()])
    evictd = scene.start(kubeconfig=scene.cluster.write_kubeconfig(user))
    scene.taint(DRAIN)
    eventually(scene.removals, "a removal")
    assert set_unready(scene) == []
    assert evictd.logs("not set unready" if "pods/status" in resource else "rights missing")
