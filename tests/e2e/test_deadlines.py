"""Which pods go, and when, under the default policy."""
import time

import pytest

from cluster.objects import NOT_READY, UNREACHABLE, owner, taint, toleration
from scene import sleep_until


@pytest.mark.parametrize("tolerations, seconds", [
    pytest.param([], 0, id="none"),
    pytest.param([toleration("a", 0)], 0, id="zero"),
    pytest.param([toleration("a", -1)], 0, id="negative"),
    pytest.param([toleration("a", -2**63)], 0, id="smallest"),
    pytest.param([toleration("a", 3)], 3, id="three"),
    pytest.param([toleration("a", 3, value="x")], 3, id="equal-value"),
    pytest.param([toleration("a", value="X")], 0, id="other-letter-case"),
    pytest.param([toleration("a", effect="NoSchedule")], 0, id="other-effect"),
    pytest.param([toleration(None, 2), toleration("a")], 2, id="wildcard-comes-first"),
])
def test_removed_when_the_toleration_ends(case, tolerations, seconds):
    case.pod("pod", *tolerations)
    case.assert_removed("pod", case.taint(taint("a", "x")) + seconds)


@pytest.mark.parametrize("tolerations, options", [
    pytest.param([toleration("a")], {}, id="unlimited"),
    pytest.param([toleration(effect=None)], {}, id="bare-exists"),
    pytest.param([toleration("a", 18446744074)], {}, id="overflows-nanoseconds"),
    pytest.param([toleration("a", 2**63 - 1)], {}, id="largest"),
    pytest.param([], {"phase": "Succeeded"}, id="succeeded"),
    pytest.param([], {"phase": "Failed"}, id="failed"),
    pytest.param([], {"annotations": {"kubernetes.io/config.mirror": "1"}}, id="mirror"),
])
def test_stays(case, tolerations, options):
    case.pod("pod", *tolerations, **options)
    case.pod("witness")
    start = case.taint(taint("a"))
    case.assert_removed("witness", start)
    case.assert_untouched("pod", until=start + 5)


def test_terminating_pod_is_left_alone(case):
    case.pod("pod")
    case.api.delete("Pod", case.namespace, "pod", gracePeriodSeconds=300)
    case.assert_untouched("pod", until=case.taint(taint("a")) + 4)


@pytest.mark.parametrize("effect", ["NoSchedule", "PreferNoSchedule"])
def test_only_no_execute_evicts(case, effect):
    case.pod("pod", owned_by=owner("DaemonSet", "agent"))
    case.assert_untouched("pod", until=case.taint(taint("department", "ops", effect)) + 4)


def test_timed_taint_goes_and_a_tolerated_one_stays(case):
    case.pod("pod", toleration("timed", 4), toleration("tolerated"))
    start = case.taint(taint("timed"), taint("tolerated"))
    case.wait_log("scheduled", "pod")
    case.taint(taint("tolerated"))
    case.assert_untouched("pod", until=start + 7)
    assert len(case.logs("cancelled", "pod")) == 1


@pytest.mark.parametrize("before, after", [(3, 7), (60, 4)], ids=["raised", "lowered"])
def test_toleration_is_edited(case, before, after):
    tolerations = case.pod("pod", toleration("a", before))["spec"]["tolerations"]
    start = case.taint(taint("a"))
    sleep_until(start + 1)
    tolerations[0]["tolerationSeconds"] = after
    case.api.patch("Pod", case.namespace, "pod", {"spec": {"tolerations": tolerations}})
    case.assert_removed("pod", start + after)
    assert len(case.logs("moved", "pod")) == 1


def test_second_taint_brings_the_deadline_forward(case):
    case.pod("pod", toleration("a", 60), toleration("b", 2))
    sleep_until(case.taint(taint("a")) + 1)
    case.assert_removed("pod", case.taint(taint("a"), taint("b")) + 2)


def test_deadline_moves_back_when_the_earlier_taint_goes(case):
    case.pod("pod", toleration("a", 7), toleration("b", 3))
    start = case.taint(taint("a"), taint("b"))
    sleep_until(start + 1)
    case.taint(taint("a"))
    case.assert_removed("pod", start + 7)


def test_wait_starts_when_the_pod_arrives(case):
    sleep_until(case.taint(taint("a")) + 4)
    arrival = time.time()
    case.pod("pod", toleration("a", 3))
    case.assert_removed("pod", arrival + 3)


@pytest.mark.parametrize("skew", [3600, -3600], ids=["ahead", "behind"])
def test_time_added_is_not_trusted_over_the_watch(case, skew):
    case.pod("pod", toleration("a", 3))
    case.assert_removed("pod", case.taint(taint("a", added=time.time() + skew)) + 3)


@pytest.mark.parametrize("writes", [1, 2])
def test_not_ready_and_unreachable_are_one_outage(case, writes):
    case.pod("pod", toleration(NOT_READY, 6), toleration(UNREACHABLE, 6))
    old = taint(NOT_READY, added=time.time())
    start = case.taint(old)
    sleep_until(start + 3)
    new = taint(UNREACHABLE, added=time.time())
    if writes == 2:
        case.taint(old, new)
    case.taint(new)
    case.assert_removed("pod", start + 6)


def test_taint_that_is_put_back_starts_afresh(case):
    case.pod("pod", toleration("a", 5))
    sleep_until(case.taint(taint("a")) + 2)
    case.taint()
    case.assert_removed("pod", case.taint(taint("a")) + 5)


def test_deleted_node_cancels_its_deadlines(case):
    case.pod("pod", toleration("a", 4))
    start = case.taint(taint("a"))
    case.wait_log("scheduled", "pod")
    case.api.delete("Node", None, case.node)
    case.assert_untouched("pod", until=start + 7)


def test_namesake_does_not_inherit_the_deadline(case):
    case.pod("pod", toleration("a", 4))
    start = case.taint(taint("a"))
    case.wait_log("scheduled", "pod")
    case.api.delete("Pod", case.namespace, "pod")
    case.pod("pod", toleration("a"))
    case.assert_untouched("pod", until=start + 7)


def test_node_is_read_first_and_the_uid_is_a_precondition(case):
    uid = case.pod("pod", toleration("a", 2))["metadata"]["uid"]
    due = case.taint(taint("a")) + 2
    request = case.assert_removed("pod", due)
    assert (request.resource, request.body["apiVersion"]) == ("pods/eviction", "policy/v1")
    assert request.body["deleteOptions"]["preconditions"] == {"uid": uid}
    reads = case.audit.requests(due - 0.002, agent="evictd", verb="get", name=case.node)
    assert reads and reads[0].time < request.time
    assert len(case.attempts()) == 1
