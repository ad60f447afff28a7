"""A node whose Lease falls silent is marked, and its pods are replaced and set unready."""
import json
import time

import pytest

from calling import cordon
from cluster import objects
from cluster.kubelet import is_set_unready
from cluster.objects import taint
from commanding import Command
from draining import (add_spare, delays, deploy, edit, eventually, is_leaving, is_ready,
                      kill_node, pods, watching)
from replacing import assert_settles, patches, wait_detached
from scene import SLACK
from suspecting import (AFTER, HEARTBEAT, POLICY, is_suspect, silence, suspecting_user,
                        wait_suspect)

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("suspect", gap=1),
              pytest.mark.policy(POLICY, kubeconfig=suspecting_user),
              pytest.mark.no_heartbeats(every=HEARTBEAT)]


def set_up(case, app, here, elsewhere=0, kind="Deployment", **options):
    """Returns the pods of the first node. Two more nodes keep the silent ones a minority."""
    case.create(objects.service(case.namespace, app))
    names = deploy(case, app, here, kind=kind, **options)
    add_spare(case), add_spare(case)
    if elsewhere:
        cordon(case)
        edit(case, kind, app, replicas=here + elsewhere)
        eventually(lambda: len(case.running(app)) == here + elsewhere, "the other pods")
        cordon(case, False)
    return names


def unready(case):
    return [pod["metadata"]["name"] for pod in pods(case) if is_set_unready(pod)]


def test_a_lone_replica_is_replaced_and_then_leaves_its_service(case):
    [old] = set_up(case, "web", 1, annotations=delays(starts=2))
    with watching(case, "Pod") as history:
        silent = silence(case)
        marked = wait_suspect(case)
        eventually(lambda: unready(case) == [old], "the old pod to be unready")
        plan = Command(case, "plan", case.node, "-ojson").ends(0)
    assert AFTER - HEARTBEAT - SLACK <= marked - silent <= AFTER + SLACK
    assert all(any(map(is_ready, present.values())) for _, present in history)
    assert case.attempts() == [] and case.logs("scheduled", old) == []
    assert [item["verdict"] for item in json.loads(plan.stdout)["items"]] == ["stay"]
    assert case.evictd.logs("node suspect", node=case.node)[0]["level"] == "warn"
    assert case.evictd.metric("evictd_suspect_nodes") >= 1


def test_a_false_suspicion_costs_no_pod_that_is_in_its_service(case):
    [old] = set_up(case, "web", 1)
    with watching(case, "Pod") as history:
        silence(case)
        eventually(lambda: unready(case), "the old pod to be unready")
        # The kubelet reports its pod a moment before its Lease.
        case.api.patch("Pod", case.namespace, f"{old}/status", {"status": {"conditions": [
            {"type": "Ready", "status": "True", "lastTransitionTime": objects.timestamp()}]}})
        case.kubelet.revive(case.node)
        wait_suspect(case, False)
        [left] = assert_settles(case, "web", 1, case.nodes)
    serving = [moment for moment, present in history if old in present and is_ready(present[old])]
    deleted = next(moment for moment, present in history
                   if old not in present or is_leaving(present[old]))
    assert left != old and deleted - serving[-1] > 2 and case.attempts() == []
    assert all(any(map(is_ready, present.values())) for _, present in history)


def test_a_stateful_set_is_not_doubled_and_its_pod_leaves_the_service(case):
    [name] = set_up(case, "db", 1, 2, kind="StatefulSet")
    silence(case)
    eventually(lambda: unready(case) == [name], "the pod to be unready")
    case.kubelet.revive(case.node)
    wait_suspect(case, False)
    eventually(lambda: all(map(is_ready, pods(case))), "the kubelet")
    assert len(pods(case)) == 3 and case.attempts() == [] and len(patches(case)) == 1


@pytest.mark.parametrize("why", ["last-pods", "skipped"])
def test_pods_that_stay_in_their_service(case, why):
    if why == "skipped":
        set_up(case, "web", 1, 1, labels={"rule": "skip"})
    else:
        set_up(case, "db", 2, kind="StatefulSet")
    silence(case)
    wait_suspect(case)
    time.sleep(5)
    assert patches(case) == [] and case.attempts() == []


def test_a_replacement_that_is_not_ready_goes_when_the_node_is_back(case):
    [old] = set_up(case, "web", 1)
    for spare in case.nodes[1:]:
        case.kubelet.stall(spare)
    silence(case)
    wait_detached(case)
    case.kubelet.revive(case.node)
    eventually(lambda: [pod["metadata"]["name"] for pod in pods(case) if not is_leaving(pod)]
               == [old], "the pod to be given back")
    assert not is_suspect(case) and len(patches(case)) == 2


def test_a_drain_takes_no_pod_from_its_floor_on_a_suspicion(case):
    set_up(case, "db", 3, kind="StatefulSet")
    silence(case)
    wait_suspect(case)
    taints = case.api.get("Node", None, case.node)["spec"]["taints"]
    case.taint(*taints, taint("evictd/drain", effect="NoSchedule"))
    time.sleep(5)
    assert len(case.attempts()) <= 1


def test_other_taints_are_left_as_they_are(case):
    own = [taint("a", "1", "NoSchedule"), taint("b", effect="PreferNoSchedule")]
    case.taint(*own)
    add_spare(case), add_spare(case)
    silence(case)
    wait_suspect(case)
    case.kubelet.revive(case.node)
    wait_suspect(case, False)
    assert case.api.get("Node", None, case.node)["spec"]["taints"] == own


def outages(case):
    return case.evictd.logs("workload down", namespace=case.namespace)


def test_a_death_that_was_failed_over_is_reported_once_it_is_certain(case):
    set_up(case, "web", 1, annotations=delays(starts=3))
    silence(case)
    eventually(lambda: unready(case), "the old pod to be unready")
    assert outages(case) == []
    case.api.patch("Node", None, case.node, {"metadata": {"labels": {
        "topology.kubernetes.io/zone": case.node}}})
    kill_node(case)
    line = case.evictd.wait_log("workload up", namespace=case.namespace)
    assert line["node_state"] == "failed"
    assert AFTER - 10 + 2 <= float(line["seconds"]) <= AFTER + SLACK  # from the missed heartbeat


def test_a_false_suspicion_in_a_drain_is_no_outage(case):
    [old] = set_up(case, "web", 1)
    for node in case.nodes[1:]:
        case.kubelet.stall(node)
    case.taint(taint("evictd/drain", effect="NoSchedule"))
    wait_detached(case)
    silence(case)
    wait_suspect(case)
    time.sleep(3)
    case.kubelet.revive(case.node)
    wait_suspect(case, False)
    for node in case.nodes[1:]:
        case.kubelet.resume(node)
    case.removal(old)
    assert outages(case) == []


def test_a_suspicion_opens_no_budget(case):
    [old] = set_up(case, "db", 1, elsewhere=2, kind="StatefulSet")
    case.create(objects.budget(case.namespace, "db", minAvailable=3,
                               unhealthyPodEvictionPolicy="AlwaysAllow"))
    silence(case)
    eventually(lambda: unready(case) == [old], "the pod to be unready")
    case.taint(*case.api.get("Node", None, case.node)["spec"]["taints"],
               taint("evictd/drain", effect="NoSchedule"))
    time.sleep(4)
    case.kubelet.revive(case.node)
    case.wait_log("blocked", old, timeout=60)
    assert not any(map(is_leaving, pods(case)))


def test_a_pod_stays_in_its_service_if_the_other_node_is_silent_too(case):
    set_up(case, "db", 1, elsewhere=1, kind="StatefulSet")
    [other] = set(case.running("db").values()) - {case.node}
    case.add_node(), case.add_node()
    silence(case, other)  # The first to be marked finds the other overdue, or marked.
    silence(case)
    wait_suspect(case), wait_suspect(case, node=other)
    time.sleep(2)
    assert unready(case) == []


def test_a_tool_that_strips_the_taint_starts_no_tug_of_war(case):
    set_up(case, "web", 1)
    silence(case)
    wait_suspect(case)
    case.taint()
    wait_suspect(case)
    case.evictd.wait_log("node suspect", 2, node=case.node)
    first, second = case.evictd.logs("node suspect", node=case.node)
    assert objects.epoch(second["ts"]) - objects.epoch(first["ts"]) >= AFTER - 0.1
