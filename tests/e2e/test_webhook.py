"""Other tools' drains get the floor and replacing first, through two replicas of the webhook."""
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from calling import (HELD, assert_drained, connect, cordon, evict, evict_like_client_go,
                     evict_until_gone, is_held, kubectl_drain, post, review_of)
from cluster import objects
from cluster.objects import taint, toleration
from commanding import Command
from draining import SETTLES, add_budget, add_spare, create, delays, deploy, eventually, pods
from placing import apart, term
from replacing import assert_settles, detached, patches, serving, wait_detached

POLICY = """
rules:
  - {name: never, match: {podLabels: {rule: skip}}, action: skip}
  - {name: brief, match: {taints: [evictd/eviction], podLabels: {rule: brief}}, forceAfter: 6s}
  - {name: unnamed, match: {podLabels: {rule: unnamed}}, forceAfter: 0s, gracePeriod: 1h,
     replaceFirst: 0s, maxUnavailable: 100%}
"""
pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("webhook", gap=1),
              pytest.mark.policy(POLICY), pytest.mark.webhook, pytest.mark.no_heartbeats,
              pytest.mark.controllers("endpointslice", "garbage-collector")]
SLOW = {"annotations": delays(starts=3)}
KARPENTER = taint("karpenter.sh/disrupted", effect="NoSchedule")
AUTOSCALER = taint("ToBeDeletedByClusterAutoscaler", "1798761600", "NoSchedule")


def test_the_autoscaler_gets_its_node_within_two_minutes_though_no_replacement_starts(case):
    [name] = deploy(case, "web")
    add_spare(case, stalled=True)
    case.taint(AUTOSCALER)
    assert 90 <= evict_until_gone(case, [name], lambda _: 10) < 120
    assert case.wait_log("eviction let through", name)["result"] == "timed-out"
    assert case.wait_event(name, "EvictionHoldTimedOut")["type"] == "Warning"
    assert case.evictd.metric("evictd_held_evictions_total", result="timed-out") >= 1


@pytest.mark.parametrize("budget", [False, True])
def test_kubectl_drain_moves_a_lone_replica_with_no_downtime(case, budget):
    [name] = deploy(case, "web", **SLOW)
    if budget:
        case.create(objects.budget(case.namespace, "web", minAvailable=1))
    spare = add_spare(case)
    with serving(case, web=1) as fewest:
        assert HELD in assert_drained(case, kubectl_drain(case))
        assert_settles(case, "web", 1, [spare])
    assert fewest("web") == 1 and case.attempts() == []
    assert case.wait_log("eviction held", name).items() >= {
        "user": "admin", "taint": "evictd/eviction:NoSchedule", "owner": "Deployment/web"}.items()
    assert "Eviction by admin held" in case.wait_event(name, "EvictionHeld")["message"]
    assert [line["result"] for line in case.logs("eviction let through", name)] == ["replaced"]


def test_kubectl_drain_takes_a_stateful_set_one_pod_at_a_time(case):
    deploy(case, "db", 3, kind="StatefulSet", **SLOW)
    spare = add_spare(case)
    with serving(case, db=3) as fewest:
        assert_drained(case, kubectl_drain(case))
        assert_settles(case, "db", 3, [spare])
    assert fewest("db") == 2


def test_kubectl_drain_with_room_only_once_the_old_pod_has_gone(case):
    nodes = [case.add_node() for _ in range(2)]
    create(case, "web", 2, **apart(term("web")))
    case.wait_running("web", nodes, SETTLES)
    with serving(case, web=2) as fewest:
        assert_drained(case, kubectl_drain(case), timeout=60)
    assert fewest("web") == 1


# Each tool's mark (None is a cordon), its sleep after its nth 429, and when it gives up.
CALLERS = {
    "kured": (None, lambda _: 0, 120),
    "karpenter": (KARPENTER, lambda tries: min(0.1 * 2 ** tries, 10), 120),
    "cluster-autoscaler": (AUTOSCALER, lambda _: 10, 120),
    "cluster-api": (None, lambda _: 20, 120),
    "aws-node-termination-handler": (None, lambda _: 5, 120),
    "eks": (taint("eks.amazonaws.com/nodegroup", "unschedulable", "NoSchedule"), lambda _: 5, 900)}


@pytest.mark.parametrize("tool", CALLERS)
def test_each_tools_marks_and_retries(case, tool):
    mark, waits, patience = CALLERS[tool]
    names = deploy(case, "web", **SLOW) + deploy(case, "db", 2, kind="StatefulSet", **SLOW)
    if tool == "eks":  # The next node to go has its taint already.
        case.taint(mark, node=case.add_node())
    spare = add_spare(case)
    with serving(case, web=1, db=2) as fewest:
        case.taint(mark) if mark else cordon(case)
        took = evict_until_gone(case, names, waits, patience)
        assert_settles(case, "web", 1, [spare]), assert_settles(case, "db", 2, [spare])
    assert (fewest("web"), fewest("db")) == (1, 1) and case.attempts() == []
    sent = case.audit.attempts(case.namespace, agent="harness")
    assert len(sent) <= len(names) * (took + 3)


def test_a_caller_that_evicts_one_pod_after_the_other_starts_every_replacement_first(case):
    names = [name for app in "abc" for name in deploy(case, app)]
    add_spare(case, stalled=True)
    cordon(case)
    assert [evict_like_client_go(case, name) for name in names] == [429] * 3
    assert len(case.audit.attempts(case.namespace, agent="harness")) == 3
    wait_detached(case, 3)


@pytest.mark.parametrize("mark", [None, KARPENTER], ids=["cordon", "taint"])
@pytest.mark.parametrize("replaced", [False, True])
def test_a_drain_that_is_given_up_leaves_the_workload_as_it_was(case, mark, replaced):
    [name] = deploy(case, "web")
    spare = add_spare(case, stalled=True)
    with serving(case, web=1) as fewest:
        case.taint(mark) if mark else cordon(case)
        assert is_held(case, name)
        wait_detached(case)
        if replaced:
            case.kubelet.resume(spare)
            eventually(lambda: len(case.running("web")) == 2, "the replacement")
        case.taint() if mark else cordon(case, False)
        case.wait_log("given back", name)
        case.kubelet.resume(spare)
        assert assert_settles(case, "web", 1, case.nodes) == [name] or replaced
    assert fewest("web") == 1
    assert case.wait_log("eviction abandoned", name)["result"] == "abandoned"


def test_a_mark_alone_or_a_dry_run_starts_nothing(case):
    [name] = deploy(case, "web")
    add_spare(case)
    cordon(case)
    assert_drained(case, kubectl_drain(case, "--dry-run=server"))
    assert evict(case, name, "?dryRun=All")[0] == 201
    assert evict(case, name, preconditions={"uid": "another"})[0] == 409
    time.sleep(3)
    assert patches(case) == [] and list(case.running("web")) == [name]


NOT_HELD = {
    "no mark": lambda case: deploy(case, "web"),
    "a tolerated mark": lambda case: deploy(case, "web", tolerations=[
        toleration(KARPENTER["key"], effect="NoSchedule")]),
    "skip": lambda case: deploy(case, "web", labels={"rule": "skip"}),
    "a Job": lambda case: deploy(case, "job", kind="Job"),
    "a DaemonSet": lambda case: case.deploy("DaemonSet", "agent"),
    "no owner": lambda case: [case.pod("bare") and "bare"],
    "Recreate": lambda case: deploy(case, "web", outer={"strategy": {"type": "Recreate"}}),
    "a lone stateful pod": lambda case: deploy(case, "db", kind="StatefulSet")}


@pytest.mark.parametrize("what", NOT_HELD)
def test_what_goes_at_the_first_try(case, what):
    [name] = NOT_HELD[what](case)
    add_spare(case, stalled=True)
    if what != "no mark":
        case.taint(KARPENTER)
    assert evict(case, name)[0] == 201 and patches(case) == []


@pytest.mark.parametrize("options", [{"labels": {"rule": "unnamed"}},
                                     {"tolerations": [toleration("evictd/eviction", effect=None)]}],
                         ids=["a rule that does not name the key", "a toleration of the key"])
def test_what_does_not_lift_the_hold(case, options):
    [name] = deploy(case, "web", **options)
    spare = add_spare(case, stalled=True)
    cordon(case)
    assert is_held(case, name)
    case.kubelet.resume(spare)
    evict_until_gone(case, [name], lambda _: 1, 60)
    assert case.wait_log("eviction let through", name)["result"] == "replaced"


def test_force_after_counts_from_the_first_eviction_and_overrides_no_budget(case):
    [name] = deploy(case, "web", labels={"rule": "brief"})
    case.create(objects.budget(case.namespace, "web", minAvailable=1))
    spare = add_spare(case, stalled=True)
    cordon(case)
    time.sleep(7)
    began = time.monotonic()
    eventually(lambda: not is_held(case, name), "forceAfter")
    assert time.monotonic() - began >= 6
    assert "disruption budget" in evict(case, name)[1]["message"]
    assert detached(pods(case)) == [name] and case.attempts() == []
    case.kubelet.resume(spare)
    evict_until_gone(case, [name], lambda _: 1, 60)


def test_an_unready_pod_that_its_budget_keeps_is_replaced_first(case):
    [name] = deploy(case, "web")
    case.create(objects.budget(case.namespace, "web", minAvailable=1))
    case.api.set_pod_status(case.namespace, name, ready=False)
    eventually(lambda: case.api.get("PodDisruptionBudget", case.namespace, "web")["status"].items()
               >= {"currentHealthy": 0, "desiredHealthy": 1}.items(), "the budget")
    spare = add_spare(case)
    assert_drained(case, kubectl_drain(case))
    assert_settles(case, "web", 1, [spare])


def test_a_namesake_gets_a_hold_of_its_own(case):
    tolerant = {"tolerations": [
        toleration("node.kubernetes.io/unschedulable", effect="NoSchedule")]}
    deploy(case, "db", 2, kind="StatefulSet", labels={"rule": "brief"},
           outer={"podManagementPolicy": "Parallel"}, **tolerant)
    case.api.set_pod_status(case.namespace, "db-1", ready=False)
    cordon(case)
    assert is_held(case, "db-0")
    time.sleep(7)
    case.api.delete("Pod", case.namespace, "db-0")
    eventually(lambda: "db-0" in case.running("db"), "the next pod")
    case.wait_log("eviction abandoned", "db-0")
    assert is_held(case, "db-0")


def test_evictions_at_once_to_both_replicas_take_only_the_spare_pod(case):
    names = deploy(case, "db", 6, kind="StatefulSet", outer={"podManagementPolicy": "Parallel"})
    cordon(case)
    connections = [case.enter(closing(connect(case.webhook.replicas[i % 2]))) for i in range(6)]
    for _ in range(3):  # These are only reviews, so the pod that is let through stays.
        with ThreadPoolExecutor(6) as pool:
            answers = list(pool.map(post, connections,
                                    [review_of(case.namespace, name) for name in names]))
        assert {code for code, _ in answers} == {200}
        assert sum(response["allowed"] for _, response in answers) <= 1
    assert sum(response["allowed"] for _, response in answers) == 1


def test_kubectl_beside_evictd_drain_keeps_the_floor(case):
    deploy(case, "web", **SLOW), deploy(case, "db", 3, kind="StatefulSet", **SLOW)
    spare = add_spare(case)
    with serving(case, web=1, db=3) as fewest:
        own = Command(case, "drain", case.node).sees("is cordoned")
        assert_drained(case, kubectl_drain(case))
        own.ends(0)
        assert_settles(case, "web", 1, [spare]), assert_settles(case, "db", 3, [spare])
    assert (fewest("web"), fewest("db")) == (1, 2)


def test_evictds_own_pods_are_not_held(case):
    def run(app):
        case.create(objects.workload("Deployment", case.webhook.namespace, app,
                                     nodeSelector=case.labels))
        return eventually(lambda: case.api.items(
            "Pod", case.webhook.namespace, labelSelector=f"app={app}",
            fieldSelector="status.phase=Running"), app)[0]["metadata"]["name"]

    case.add_node()
    own, other = run("evictd"), run("evictd-exporter")
    cordon(case)
    assert [is_held(case, name, namespace=case.webhook.namespace)
            for name in (own, other)] == [False, True]


def test_plan_previews_it(case):
    [web], [job] = deploy(case, "web"), deploy(case, "job", kind="Job",
                                               tolerations=[toleration(effect=None)])
    [skipped] = deploy(case, "skipped", labels={"rule": "skip"})
    [kept] = deploy(case, "kept", kind="StatefulSet")
    for app in ("web", "kept"):
        add_budget(case, app)
    add_spare(case)
    plan = json.loads(Command(case, "plan", case.node, "-ojson",
                              "--taint=evictd/eviction:NoSchedule",
                              f"--controller-namespace={case.webhook.namespace}").ends().stdout)
    assert {item["name"]: (item["verdict"], item["replacedFirst"], item["dangers"])
            for item in plan["items"] if item["name"] != job} == {
        web: ("evict", True, []), skipped: ("evict", False, ["downtime"]),
        kept: ("evict", False, ["blocked"])}
    assert [item["verdict"] for item in plan["items"] if item["name"] == job] == ["evict"]
    assert any("cluster-autoscaler" in note and "(2 pods here)" in note for note in plan["notes"])
