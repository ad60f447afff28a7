"""Each key of a rule, and drainTaints."""
import time

import pytest

from cluster import wait_for
from cluster.objects import epoch, owner, taint, timestamp, toleration
from scene import sleep_until

pytestmark = pytest.mark.policy("""
drainTaints: [drain, drain-forced]
defaults: {gracePeriod: 3s, forceAfter: 2s}
rules:
  - {name: grace, match: {taints: [grace]}, gracePeriod: 6}
  - {name: shadowed, match: {taints: [grace]}, gracePeriod: 0s}
  - {name: clamp, match: {taints: [clamp]}, minToleration: 4s, maxToleration: 8s}
  - {name: lead, match: {taints: [lead]}, lead: 20s}
  - {name: ceiling, match: {taints: [ceiling]}, terminationGracePeriod: 25s}
  - {name: hold, match: {taints: [hold]}, maxHold: 7s}
  - {name: skip, match: {taints: [skip]}, action: skip}
  - {name: drain-forced, match: {taints: [drain-forced]}, forceAfter: 1s}
  - {name: namespaces, match: {namespaces: [elsewhere, shop]}, gracePeriod: 0}
  - {name: workloads, match: {workloads: [Job, StatefulSet]}, gracePeriod: 0}
  - {name: pod-labels, match: {podLabels: {tier: web, team: a}}, gracePeriod: 0}
  - {name: node-labels, match: {nodeLabels: {pool: a}}, gracePeriod: 0}
""")


@pytest.mark.parametrize("key, tolerated, seconds, rule", [
    ("unnamed", None, 3, "defaults"),
    ("grace", None, 6, "grace"),
    ("grace", 1, 1, "grace"),
    ("clamp", None, 3, "clamp"),
    ("clamp", 0, 4, "clamp"),
    ("clamp", 5, 5, "clamp"),
    ("clamp", 300, 8, "clamp"),
    ("lead", 24, 4, "lead"),
    ("lead", 10, 0, "lead"),
    ("lead", None, 3, "lead"),
])
def test_wait(case, key, tolerated, seconds, rule):
    case.pod("pod", *[] if tolerated is None else [toleration(key, tolerated)])
    due = case.taint(taint(key)) + seconds
    request = case.assert_removed("pod", due)
    line = case.wait_log("evicted", "pod")
    assert line["rule"] == rule
    assert due - 0.01 <= epoch(line["deadline"]) <= request.time + 0.01


def test_unlimited_toleration_is_never_clamped(case):
    case.pod("pod", toleration("clamp"))
    case.assert_untouched("pod", until=case.taint(taint("clamp")) + 11)


@pytest.mark.parametrize("own, applied", [(600, 25), (10, 10), (0, None)])
def test_termination_grace_period_is_a_ceiling(case, own, applied):
    case.pod("pod", terminationGracePeriodSeconds=own)
    case.taint(taint("ceiling"))
    sent = case.removal("pod").body["deleteOptions"].get("gracePeriodSeconds")
    assert sent is None or 0 < sent <= own
    if applied:
        pod = case.api.get("Pod", case.namespace, "pod")
        assert pod["metadata"]["deletionGracePeriodSeconds"] == applied


def test_forced_delete_has_the_ceiling_too(case):
    case.pod("pod", labels={"app": "web"})
    case.budget("web")
    request = case.assert_removed("pod", case.taint(taint("ceiling")) + 3 + 2)
    assert (request.verb, request.body["gracePeriodSeconds"]) == ("delete", 25)


def test_holds(case):
    until = int(time.time()) + 8
    for name, text in (("held", timestamp(until)), ("capped", timestamp(until + 3600)),
                       ("past", timestamp(until - 3600)), ("released", timestamp(until + 3600))):
        case.pod(name, annotations={"evictd/hold-until": text})
    start = case.taint(taint("hold"))
    case.assert_removed("past", start + 3)
    assert case.evictd.metric("evictd_pods", state="held") >= 1
    released = time.time()
    case.api.patch("Pod", case.namespace, "released", {"metadata": {"annotations": None}})
    case.assert_removed("released", released)
    case.assert_removed("held", until)
    case.assert_removed("capped", start + 3 + 7)


def test_hold_that_is_no_time_is_reported_and_ignored(case):
    case.pod("pod", annotations={"evictd/hold-until": "tomorrow"})
    start = case.taint(taint("hold"))
    assert case.wait_log("hold ignored", "pod")["level"] == "warn"
    case.assert_removed("pod", start + 3)


def test_hold_is_ignored_without_max_hold(case):
    case.pod("pod", annotations={"evictd/hold-until": timestamp(time.time() + 3600)})
    case.assert_removed("pod", case.taint(taint("unnamed")) + 3)


def test_skip_covers_only_its_own_taint(case):
    case.pod("pod")
    case.assert_untouched("pod", until=case.taint(taint("skip")) + 6)
    assert case.evictd.metric("evictd_pods", state="skipped") == 1
    case.assert_removed("pod", case.taint(taint("skip"), taint("unnamed")) + 3)


def test_drain_taint(case):
    case.pod("plain")
    case.pod("other-effect", toleration("drain"))
    case.pod("protected", toleration("drain", effect="NoSchedule"))
    start = case.taint(taint("drain", effect="NoSchedule"))
    case.assert_removed("plain", start + 3)
    case.assert_removed("other-effect", start + 3)
    case.assert_untouched("protected", until=start + 6)


def test_drain_taint_must_be_no_schedule(case):
    case.pod("pod")
    case.assert_untouched("pod", until=case.taint(taint("drain", effect="PreferNoSchedule")) + 6)


@pytest.mark.parametrize("key, verbs", [("drain", []), ("drain-forced", ["delete"])])
def test_drain_taint_is_forced_only_by_a_rule_that_names_it(case, key, verbs):
    case.pod("pod", labels={"app": "web"})
    case.budget("web")
    case.taint(taint(key, effect="NoSchedule"))
    sleep_until(wait_for(case.attempts, "a refusal")[0].time + 6)
    assert [request.verb for request in case.removals()] == verbs


@pytest.mark.parametrize("rule, options", [
    ("workloads", {"owned_by": owner("StatefulSet", "db")}),
    ("defaults", {"owned_by": owner("ReplicaSet", "db")}),
    ("pod-labels", {"labels": {"tier": "web", "team": "a", "more": "x"}}),
    ("defaults", {"labels": {"tier": "web", "team": "b"}}),
    ("defaults", {"labels": {"tier": "web"}}),
])
def test_match_on_the_pod(case, rule, options):
    case.pod("pod", **options)
    case.assert_removed("pod", case.taint(taint("unnamed")) + (3 if rule == "defaults" else 0))
    assert case.wait_log("evicted", "pod")["rule"] == rule


def test_match_on_the_namespace(case):
    case.namespace = "shop"
    case.api.add_namespace("shop")
    case.pod("pod")
    case.assert_removed("pod", case.taint(taint("unnamed")))
    assert case.wait_log("evicted", "pod")["rule"] == "namespaces"


def test_match_follows_a_change_of_node_labels(case):
    case.add_node(pool="b")
    case.pod("pod")
    case.taint(taint("unnamed"))
    assert case.wait_log("scheduled", "pod")["rule"] == "defaults"
    changed = time.time()
    case.api.patch("Node", None, case.node, {"metadata": {"labels": {"pool": "a"}}})
    case.assert_removed("pod", changed)
    assert case.wait_log("evicted", "pod")["rule"] == "node-labels"


def test_policy_shows_in_the_metrics(case):
    metric = case.evictd.metric
    assert metric("evictd_policy_drain_taints") == 2
    assert metric("evictd_policy_rule_info", rule="skip", action="skip") == 1
    for rule, setting, seconds in [
            ("defaults", "gracePeriod", 3), ("defaults", "forceAfter", 2), ("lead", "lead", 20),
            ("clamp", "minToleration", 4), ("clamp", "maxToleration", 8), ("hold", "maxHold", 7),
            ("ceiling", "terminationGracePeriod", 25)]:
        assert metric("evictd_policy_setting_seconds", rule=rule, setting=setting) == seconds
