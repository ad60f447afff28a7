"""What evictd does when the Eviction API says no."""
import threading
import time
from itertools import pairwise

import pytest

from cluster import wait_for
from cluster.objects import NOT_READY, OUT_OF_SERVICE, UNREACHABLE, owner, taint, toleration
from scene import SLACK, sleep_until
from servers import closed_port, denying_webhook, guard_evictions

pytestmark = pytest.mark.policy(f"""
defaults: {{forceAfter: 1h}}
rules:
  - {{match: {{taints: [quick]}}, forceAfter: 4s}}
  - {{match: {{taints: [patient]}}, forceAfter: 10s}}
  - {{match: {{taints: [at-once]}}, forceAfter: 0s}}
  - {{match: {{taints: [polite]}}, forceAfter: never}}
  - {{match: {{taints: [{NOT_READY}], podLabels: {{named: "yes"}}}}, forceAfter: 4s}}
""")

RETRY = 5
WEB = {"labels": {"app": "web"}, "owned_by": owner("ReplicaSet", "web")}


def assert_forced(case, wait, reason):
    """The pod is deleted `wait` seconds after its first refusal."""
    first = wait_for(lambda: case.attempts("pod"), "a first attempt")[0]
    assert (first.resource, first.ok) == ("pods/eviction", False)
    request = case.assert_removed("pod", first.time + wait)
    assert request.verb == "delete"
    case.wait_log("forced", "pod")
    assert [line["reason"] for line in case.logs("blocked", "pod")] == [reason]
    assert case.evictd.metric("evictd_refusals_total", reason=reason) >= 1
    return request


def test_budget_holds_a_pod_until_it_allows(case):
    case.pod("pod", **WEB)
    case.budget("web")
    sleep_until(case.taint(taint("polite")) + 14)
    attempts = case.attempts()
    assert {(request.resource, request.code) for request in attempts} == {("pods/eviction", 429)}
    times = [request.time for request in attempts] + [time.time()]
    assert max(later - earlier for earlier, later in pairwise(times)) < RETRY + 1.5
    assert len(case.logs("blocked", "pod")) == 1
    assert [event["type"] for event in case.events("pod", "EvictionBlocked")] == ["Warning"]

    allowed = time.time()
    case.api.allow_disruptions(case.namespace, "web", 1)
    assert case.assert_removed("pod", allowed - 0.5, RETRY + SLACK).resource == "pods/eviction"


def test_force_sets_the_condition_and_deletes_by_uid(case):
    uid = case.pod("pod", **WEB)["metadata"]["uid"]
    case.budget("web")
    case.taint(taint("quick"))
    request = assert_forced(case, 4, "budget")
    assert request.body["preconditions"] == {"uid": uid}
    pod = case.api.get("Pod", case.namespace, "pod")
    conditions = {condition["type"]: condition for condition in pod["status"]["conditions"]}
    assert conditions["DisruptionTarget"]["status"] == conditions["Ready"]["status"] == "True"
    assert pod["metadata"]["deletionGracePeriodSeconds"] == 30
    assert case.evictd.metric("evictd_builtin_controller_detected") == 0


def test_shortest_force_after_of_the_due_taints_counts(case):
    case.pod("pod", toleration("at-once", 600), **WEB)
    case.budget("web")
    case.taint(taint("polite"), taint("quick"), taint("at-once"))
    assert_forced(case, 4, "budget")


def test_several_budgets(case):
    case.pod("pod", **WEB)
    case.budget("web", allowed=1)
    case.budget("web", allowed=1, name="second")
    case.taint(taint("quick"))
    assert_forced(case, 4, "multiple-budgets")


def test_webhook_that_cannot_be_called(case):
    case.pod("pod")
    with closed_port() as port:
        guard_evictions(case, port, "pod")
        case.taint(taint("quick"))
        assert_forced(case, 4, "webhook")


def test_admission_denies_for_three_seconds(case):
    case.pod("pod")
    denying = threading.Event()
    denying.set()
    with denying_webhook(case.cluster, denying) as port:
        guard_evictions(case, port, "pod")
        start = case.taint(taint("a"))
        assert case.wait_log("blocked", "pod")["reason"] == "admission"
        sleep_until(start + 3)
        denying.clear()
        assert case.assert_removed("pod", start + 2.5, RETRY + SLACK).resource == "pods/eviction"


def test_terminating_namespace_gets_the_delete_at_once(case):
    case.pod("pod")
    case.api.delete("Namespace", None, case.namespace)
    time.sleep(1)  # admission learns of it from a watch
    assert case.assert_removed("pod", case.taint(taint("polite"))).verb == "delete"
    assert case.evictd.metric("evictd_refusals_total", reason="namespace-terminating") == 1


@pytest.mark.parametrize("key", [UNREACHABLE, NOT_READY, OUT_OF_SERVICE, "at-once"])
def test_lone_unready_replica_is_deleted_at_its_deadline(case, key):
    case.pod("pod", toleration(key, 3), ready=False, **WEB)
    case.budget("web")
    case.api.patch("PodDisruptionBudget", case.namespace, "web/status",
                   {"status": {"currentHealthy": 0}})
    case.assert_removed("pod", case.taint(taint(key)) + 3)
    assert [(request.verb, request.code) for request in case.attempts()] == [
        ("create", 429), ("delete", 200)]


def test_rule_that_names_a_failure_taint_changes_its_default(case):
    case.pod("pod", toleration(NOT_READY, 0), labels={"app": "web", "named": "yes"})
    case.budget("web")
    case.taint(taint(NOT_READY))
    assert_forced(case, 4, "budget")


def test_blocked_removal_is_dropped_with_its_taint(case):
    case.pod("pod", **WEB)
    case.budget("web")
    start = case.taint(taint("quick"))
    case.wait_log("blocked", "pod")
    case.taint()
    case.wait_log("cancelled", "pod")
    case.api.allow_disruptions(case.namespace, "web", 1)
    sleep_until(start + 4 + RETRY)
    assert case.removals() == []


def test_blocked_pods_take_turns_and_delay_nobody(case):
    count = 24
    for number in range(count):
        case.pod(f"web-{number}", **WEB)
    case.pod("other", toleration("a", 4), owned_by=owner("ReplicaSet", "other"))
    case.budget("web")
    start = case.taint(taint("a"))
    case.assert_removed("other", start + 4)
    sleep_until(start + 18)
    # Pods that each retried for themselves would send 2 * count requests in this time.
    turns = [request.name for request in case.attempts() if request.time > start + 7]
    assert 2 <= len(turns) <= count / 2
    assert len(set(turns)) == len(turns)

    case.api.allow_disruptions(case.namespace, "web", count)
    wait_for(lambda: len(case.removals()) == count + 1, "the blocked pods to go", 4 * RETRY)


def test_slow_drain_is_never_forced(case):
    for number in range(4):
        case.pod(f"web-{number}", **WEB)
    case.budget("web")
    last = case.taint(taint("patient"))
    for done in range(4):
        sleep_until(last + 3)
        case.api.allow_disruptions(case.namespace, "web", 1)
        last = wait_for(lambda: case.removals()[done:], "the next eviction")[0].time
    assert last - case.attempts()[0].time > 10
    assert {request.resource for request in case.attempts()} == {"pods/eviction"}
