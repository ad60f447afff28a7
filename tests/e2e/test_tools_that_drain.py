"""The webhook adds no node for Karpenter or cluster-autoscaler, and holds as long as it may."""
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from calling import (assert_drained, cordon, evict, evict_like_client_go, evict_until_gone, is_held,
                     kubectl_drain)
from cluster import objects, wait_for
from cluster.objects import owner, taint, toleration
from commanding import Command
from draining import (add_budget, add_spare, delays, deploy, eventually, is_leaving, is_ready, pods,
                      watching)
from mishaps import wait_replacements
from replacing import assert_settles, detached, wait_detached
from scene import SLACK, sleep_until
from servers import guard_evictions, webhook

POLICY = """
rules:
  - {name: team, match: {podAnnotations: {karpenter.sh/do-not-disrupt: "true"},
                         workloads: [Deployment]}, action: skip}
  - {name: brief, match: {taints: [evictd/eviction], podLabels: {rule: brief}}, forceAfter: 12s}
"""
pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("callers", gap=0.7),
              pytest.mark.policy(POLICY), pytest.mark.webhook, pytest.mark.no_heartbeats]
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
# Each tool's taint, and the annotation by which it leaves a pod out of the room that it needs.
TOOLS = {"karpenter": (taint("karpenter.sh/disrupted", effect="NoSchedule"), DO_NOT_DISRUPT),
         "cluster-autoscaler": (taint("ToBeDeletedByClusterAutoscaler", "1", "NoSchedule"),
                                "cluster-autoscaler.kubernetes.io/daemonset-pod")}
KARPENTER = TOOLS["karpenter"][0]
BRIEF_HOLD = 90


def annotations(case, name):
    return case.api.get("Pod", case.namespace, name)["metadata"].get("annotations", {})


def set_waiting(case, name, reason):
    case.api.patch("Pod", case.namespace, f"{name}/status", {"status": {"containerStatuses": [{
        "name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 0,
        "state": {"waiting": {"reason": reason}}}]}})


def ask_until(case, name, moment):
    while time.time() < moment:
        assert is_held(case, name), f"let through {moment - time.time():.0f} s early"
        time.sleep(2)


def room_asked_for(case, present, annotation):
    """The pods that the tool wants a place for: those on its node, and those that are elsewhere."""
    return sum(not is_leaving(pod) and not (
        pod["spec"].get("nodeName") == case.node
        and pod["metadata"].get("annotations", {}).get(annotation) == "true")
        for pod in present.values())


def test_a_slow_starter_is_moved_once_and_is_never_down(case):
    [name] = deploy(case, "web")
    spare = add_spare(case, stalled=True)
    start = case.taint(KARPENTER)
    with watching(case, "Pod") as history, ThreadPoolExecutor() as pool:
        caller = pool.submit(evict_until_gone, case, [name], lambda _: 5, 200)
        sleep_until(start + BRIEF_HOLD + 8)
        case.kubelet.resume(spare)
        caller.result()
    assert all(any(is_ready(pod) and not is_leaving(pod) for pod in present.values())
               for _, present in history)
    assert case.wait_log("eviction let through", name)["result"] == "replaced"


def test_on_a_spot_node_the_last_pods_share_the_90_s_of_the_first(case):
    case.add_node(**{"karpenter.sh/capacity-type": "spot"})
    [first] = deploy(case, "web")
    [critical] = deploy(case, "dns", priorityClassName="system-cluster-critical")
    add_spare(case, stalled=True)
    case.taint(KARPENTER)
    assert BRIEF_HOLD <= evict_until_gone(case, [first], lambda _: 2) < BRIEF_HOLD + 2 + SLACK
    assert evict(case, critical)[0] == 201


def test_a_replacement_that_fails_is_not_waited_for_long(case):
    [name] = deploy(case, "web")
    add_spare(case, stalled=True)
    cordon(case)
    began = time.time()
    assert is_held(case, name)
    [new] = wait_replacements(case, [name])
    set_waiting(case, new, "ImagePullBackOff")
    evict_until_gone(case, [name], lambda _: 2)
    assert BRIEF_HOLD <= time.time() - began < BRIEF_HOLD + 2 + 2 * SLACK
    assert "would not help" in case.wait_log("eviction let through", name)["detail"]


def test_one_failed_pull_late_in_a_hold_does_not_end_it(case):
    [name] = deploy(case, "web")
    add_spare(case, stalled=True)
    cordon(case)
    ask_until(case, name, time.time() + BRIEF_HOLD + 2)
    [new] = wait_replacements(case, [name])
    set_waiting(case, new, "ErrImagePull")
    ask_until(case, name, time.time() + 4)


def test_a_second_scale_down_gets_its_own_90_s(case):
    [name] = deploy(case, "web")
    add_spare(case, stalled=True)
    began = case.taint(TOOLS["cluster-autoscaler"][0])
    ask_until(case, name, began + 4)
    case.taint()
    case.wait_log("given back", name)
    sleep_until(began + BRIEF_HOLD + 2)
    ask_until(case, name, case.taint(TOOLS["cluster-autoscaler"][0]) + 4)


def test_a_run_once_pod_that_cannot_start_is_not_waited_for_long(case):
    case.kubelet.stall(case.node)
    case.pod("ci", phase="Pending", ready=False, restartPolicy="Never",
             annotations={DO_NOT_DISRUPT: "true"})
    set_waiting(case, "ci", "ImagePullBackOff")
    cordon(case)
    assert BRIEF_HOLD <= evict_until_gone(case, ["ci"], lambda _: 2) < BRIEF_HOLD + 2 + SLACK


def test_a_cluster_that_forbids_the_annotation_still_replaces_first(case):
    [name] = deploy(case, "web", annotations=delays(starts=4))
    add_spare(case)
    rule = f"!('{DO_NOT_DISRUPT}' in object.metadata.?annotations.orValue({{}}))"
    case.create(objects.resource("ValidatingAdmissionPolicy", None, case.namespace, spec={
        "matchConstraints": {"namespaceSelector": {"matchLabels": case.labels}, "resourceRules": [{
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"],
            "resources": ["pods"]}]},
        "validations": [{"expression": rule}]}))
    case.create(objects.resource("ValidatingAdmissionPolicyBinding", None, case.namespace, spec={
        "policyName": case.namespace, "validationActions": ["Deny"]}))
    probe = objects.pod(case.namespace, "probe", None, annotations={DO_NOT_DISRUPT: "true"})
    eventually(lambda: case.api.raw("POST", f"/api/v1/namespaces/{case.namespace}/pods?dryRun=All",
                                    probe)[0] == 422, "the policy")
    case.taint(KARPENTER)
    with watching(case, "Pod") as history:
        evict_until_gone(case, [name], lambda _: 2)
    assert all(any(is_ready(pod) and not is_leaving(pod) for pod in present.values())
               for _, present in history)


def test_a_replacement_on_the_drained_node_is_none(case):
    [name] = deploy(case, "web", tolerations=[toleration(effect=None)], labels={"rule": "brief"})
    output = assert_drained(case, kubectl_drain(case))
    assert f"Warning: evictd: pod {name} is not moved" in output and "every taint" in output
    assert "every taint" in case.wait_event(name, "ReplacementOnSameNode")["message"]
    assert case.wait_log("eviction let through", name)["result"] == "timed-out"


@pytest.mark.parametrize("tool", TOOLS)
def test_a_held_pod_asks_for_no_room(case, tool):
    mark, annotation = TOOLS[tool]
    names = [name for app in "abc" for name in deploy(case, app, annotations=delays(starts=3))]
    spare = add_spare(case)
    with watching(case, "Pod") as history:
        case.taint(mark)
        evict_until_gone(case, names, lambda _: 1)
        for app in "abc":
            assert_settles(case, app, 1, [spare])
    assert max(len(detached(present.values())) for _, present in history) == 3
    assert max(room_asked_for(case, present, annotation) for _, present in history) == 3


def test_the_annotation_goes_when_nobody_asks_and_comes_back(case):
    [name] = deploy(case, "web")
    add_spare(case, stalled=True)
    case.taint(KARPENTER)
    assert is_held(case, name)
    asked = time.time()
    wait_detached(case)
    assert annotations(case, name)[DO_NOT_DISRUPT] == "true"
    eventually(lambda: set(annotations(case, name)) == {"evictd/detached"}, "it to go")
    assert 29 <= time.time() - asked < 30 + SLACK and detached(pods(case)) == [name]
    assert is_held(case, name)
    eventually(lambda: DO_NOT_DISRUPT in annotations(case, name), "it to come back")


@pytest.mark.parametrize("cordoned", [False, True])
def test_the_annotation_goes_with_the_tools_taint(case, cordoned):
    [name] = deploy(case, "web")
    add_spare(case, stalled=True)
    cordon(case, cordoned)
    case.taint(KARPENTER)
    assert is_held(case, name)
    wait_detached(case)
    lifted = case.taint()
    eventually(lambda: set(annotations(case, name)) <= {"evictd/detached"}, "it to go")
    assert time.time() - lifted < 15


def test_a_teams_own_value_is_left(case):
    [name] = deploy(case, "web", annotations={DO_NOT_DISRUPT: "1h"})
    add_spare(case, stalled=True)
    case.taint(KARPENTER)
    assert is_held(case, name)
    wait_detached(case)
    assert annotations(case, name)[DO_NOT_DISRUPT] == "1h"
    case.taint()
    case.wait_log("given back", name)
    assert annotations(case, name) == {DO_NOT_DISRUPT: "1h"}


def test_the_hold_starts_again_when_a_sibling_moves(case):
    deploy(case, "db", 4, kind="StatefulSet", labels={"rule": "brief"},
           annotations=delays(starts=6))
    spare = add_spare(case)
    cordon(case)
    with watching(case, "Pod") as history:
        assert evict_until_gone(case, [f"db-{n}" for n in range(4)], lambda _: 1) > 12
        case.wait_running("db", [spare] * 4)
    assert min(sum(is_ready(pod) and not is_leaving(pod) for pod in present.values())
               for _, present in history) == 3


def keep_primary(case):
    add_budget(case, "primary", labels={"statefulset.kubernetes.io/pod-name": "db-0"})


@pytest.mark.parametrize("service", [False, True])
@pytest.mark.parametrize("by", ["budget", "webhook"])
def test_a_pod_that_something_else_keeps_does_not_keep_its_siblings(case, by, service):
    if service:
        case.create(objects.service(case.namespace, "db"))
    deploy(case, "db", 3, kind="StatefulSet", annotations=delays(starts=3))
    spare, relents = add_spare(case), threading.Event()
    if by == "budget":
        keep_primary(case)
    else:  # evictd's own dry runs pass, so only the real Eviction shows the refusal.
        guard_evictions(case, case.enter(webhook(case.cluster, lambda request: (
            relents.is_set() or request["name"] != "db-0"
            or request["userInfo"]["username"] != "admin"))), "db-0")
    cordon(case)

    def goes(name):
        return evict(case, name)[0] in (201, 404)

    with watching(case, "Pod") as history:
        for _ in range(8):
            assert not goes("db-0")
            time.sleep(1)
        siblings = {"db-1", "db-2"}

        def siblings_have_gone():
            assert not goes("db-0")
            siblings.difference_update([name for name in sorted(siblings) if goes(name)])
            return not siblings

        wait_for(siblings_have_gone, "the siblings' turn", 200, 2)
        if by == "budget":
            case.api.delete("PodDisruptionBudget", case.namespace, "primary")
        relents.set()
        wait_for(lambda: goes("db-0"), "the last pod's turn", 60, 2)
        case.wait_running("db", [spare] * 3)
    assert min(sum(is_ready(pod) and not is_leaving(pod) for pod in present.values())
               for _, present in history) == 2


def test_a_refused_pod_keeps_its_turn_where_the_machine_cannot_wait(case):
    names = deploy(case, "db", 3, kind="StatefulSet", annotations=delays(starts=3))
    add_spare(case)
    keep_primary(case)
    case.taint(TOOLS["cluster-autoscaler"][0])
    refusals = []

    def is_refused_by_budget():
        return "Cannot evict pod" in evict(case, "db-0")[1].get("message", "")

    wait_for(is_refused_by_budget, "the first pod's turn", 30, 1)
    past_its_turn = time.time() + 35
    while time.time() < past_its_turn:
        assert all(is_held(case, name) for name in names if name != "db-0")
        time.sleep(2)
        refusals.append(is_refused_by_budget())
    assert all(refusals)
    case.api.delete("PodDisruptionBudget", case.namespace, "primary")
    wait_for(lambda: evict(case, "db-0")[0] == 201, "the first pod's Eviction", 15, 1)


def test_cluster_api_reaches_every_pod_in_each_pass(case):
    names = [name for app in "abc" for name in deploy(case, app)]
    add_spare(case, stalled=True)
    cordon(case)
    for _ in range(2):
        began = time.monotonic()
        assert [evict_like_client_go(case, name) for name in names] == [429] * 3
        assert time.monotonic() - began < 10
        time.sleep(2)
    assert len(case.audit.attempts(case.namespace, agent="harness")) == 6
    answers = [evict(case, names[0])[1] for _ in range(3)]
    assert any(each.get("details", {}).get("retryAfterSeconds") for each in answers)


@pytest.mark.parametrize("owned_by", [owner("EphemeralRunner", "ci"), owner("Job", "ci"), None])
@pytest.mark.parametrize("by", ["caller", "evictd"])
def test_a_run_once_pod_is_left_to_finish(case, owned_by, by):
    case.pod("ci", owned_by=owned_by, restartPolicy="Never", annotations={DO_NOT_DISRUPT: "true"})
    if by == "caller":
        cordon(case)
        assert "to finish" in evict(case, "ci")[1]["message"]
    else:
        command = Command(case, "drain", case.node, "--yes").goes_on(4)
    case.api.set_pod_status(case.namespace, "ci", "Succeeded", ready=False)
    if by == "caller":
        evict_until_gone(case, ["ci"], lambda _: 1, 10)
    else:
        command.ends(0)
    assert case.attempts() == []


def test_a_run_once_pod_is_held_no_longer_than_any_other(case):
    case.pod("ci", restartPolicy="Never", annotations={DO_NOT_DISRUPT: "true"},
             labels={"rule": "brief"})
    cordon(case)
    assert 12 <= evict_until_gone(case, ["ci"], lambda _: 1) < 13 + SLACK


def test_a_port_that_is_taken_stops_no_eviction(scene):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        evictd = scene.start(f"--webhook-address=127.0.0.1:{taken.getsockname()[1]}")
        assert evictd.wait_log("webhook not listening")["level"] == "error"
        scene.pod("web", owned_by=objects.owner("Job", "web"))
        scene.assert_removed("web", scene.taint(taint("maintenance")))
    evictd.wait_log("webhook listening")
