"""A node whose Lease falls silent is marked, and its pods are replaced and set unready."""
import json
import time

import pytest

from calling import cordon
from cluster import objects
from cluster.kubelet import is_set_unready
from cluster.objects import taint
from commanding import Command
from draining import (add_spare, delays, deploy, edit, eventually, is_leaving, is_ready, pods,
                      watching)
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
