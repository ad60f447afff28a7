"""Each danger that `plan` names, or does not name, against the real controllers."""
import json
import re
import time

import pytest

from cluster import objects
from cluster.objects import UNREACHABLE, epoch, rule, taint, toleration
from draining import (add_budget, add_spare, create, delays, deploy, eventually, is_leaving,
                      is_ready, kill_node, pods, watching)
from planning import ask, by_name, pick, plan
from scene import SLACK
from support import unique

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.no_heartbeats, pytest.mark.policy("""
builtinIsOff: true
rules:
  - {name: replace, match: {taints: [replace]}, replaceFirst: 1m, forceAfter: never}
  - {name: force, match: {taints: [force]}, forceAfter: 15s}
""")]


def home(case):
    """Waits for the controller's policy to be readable, and gives the flag that picks it."""
    eventually(lambda: "policy.yaml" in (case.api.items("ConfigMap", case.evictd.namespace) or [{}]
                                         )[0].get("data", {}), "the ledger")
    return f"--controller-namespace={case.evictd.namespace}"


def preview(case, key):
    return plan(case, home(case), case.node, f"--taint={key}:NoExecute")


@pytest.mark.parametrize("replicas, budget, key, outer, down", [
    (2, False, "plain", None, True), (2, True, "plain", None, False),
    (1, True, "replace", None, False),
    (1, False, "replace", {"strategy": {"type": "Recreate"}}, True)],
    ids=["all-at-once", "budget", "replaced-first", "recreate"])
def test_downtime(case, replicas, budget, key, outer, down):
    deploy(case, "web", replicas, annotations=delays(starts=4), outer=outer)
    if budget:
        add_budget(case, "web", replicas)
    spare = add_spare(case)
    items = preview(case, key).values()
    assert [item["dangers"] for item in items] == [["downtime"] * down] * replicas
    assert {item["replacedFirst"] for item in items} == {key == "replace" and not outer}
    with watching(case, "Pod") as history:
        case.taint(taint(key))
        case.wait_running("web", [spare] * replicas, 60)
    fewest = min(sum(is_ready(pod) and not is_leaving(pod) for pod in present.values())
                 for _, present in history)
    assert (fewest == 0) == down


def test_replacing_first_needs_room(case):
    [name] = deploy(case, "web")
    add_budget(case, "web", 1)
    assert preview(case, "replace")[name]["dangers"] == ["pending", "blocked"]
    case.taint(taint("replace"))
    eventually(lambda: any(each.get("reason") == "Unschedulable" for pod in pods(case)
                           for each in pod["status"].get("conditions", [])), "a Pending pod")
    item = plan(case, home(case), case.node)[name]
    assert pick(item, "state", "dangers", "replacedFirst") == (
        "replacement", ["pending", "blocked"], False)


def test_forced_when_the_plan_says(case):
    [name] = deploy(case, "db")
    add_budget(case, "db", 1)
    add_spare(case)
    item = preview(case, "force")[name]
    assert item["dangers"] == ["blocked", "downtime", "forced"]
    assert epoch(item["forceAt"]) - epoch(item["deadline"]) == pytest.approx(15, abs=0.01)
    time.sleep(1)  # plan takes a pod to arrive up to a second after it did
    case.taint(taint("force"))
    case.wait_log("blocked", name)
    time.sleep(4)
    item = plan(case, home(case), case.node)[name]
    assert item["state"] == "budget" and "budget db" in item["stateText"]
    removal = case.removal(name)
    assert removal.verb == "delete" and -0.1 < removal.time - epoch(item["forceAt"]) < SLACK


IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
FAIL_ON_EXIT = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [42]}}


@pytest.mark.parametrize("limit, rules, fails", [
    (0, None, True), (1, None, False), (0, [IGNORE], False), (6, [FAIL_ON_EXIT, IGNORE], True)],
    ids=["no-retry", "one-retry", "ignored", "exit-code-first"])
def test_job_fails(case, limit, rules, fails):
    [name] = deploy(case, "batch", kind="Job", outer=objects.present(
        backoffLimit=limit, podFailurePolicy=rules and {"rules": rules}))
    spare = add_spare(case)
    assert preview(case, "plain")[name]["dangers"] == ["job-fails"] * fails
    case.kubelet.stall(case.node)
    case.taint(taint("plain"))
    assert "backoffLimit" in case.wait_log("evicted", name)["detail"]
    case.api.patch("Pod", case.namespace, f"{name}/status", {"status": {
        "phase": "Failed", "containerStatuses": [
            {"name": "app", "image": "app", "state": {"terminated": {"exitCode": 143}}}]}})
    if fails:
        eventually(lambda: any(each["type"] == "Failed" for each in case.api.get(
            "Job", case.namespace, "batch")["status"].get("conditions", [])), "the Job to fail")
    else:
        case.wait_running("batch", [spare], 60)


def test_stuck_on_a_dead_node(case):
    soon = {"tolerations": [toleration(UNREACHABLE, 1)]}
    [db] = deploy(case, "db", kind="StatefulSet", **soon)
    [job] = deploy(case, "batch", kind="Job", outer={"podReplacementPolicy": "Failed"}, **soon)
    [web] = deploy(case, "web", **soon)
    spare = add_spare(case)
    assert {name: item["dangers"] for name, item in preview(case, UNREACHABLE).items()} == {
        db: ["downtime", "stuck"], job: ["stuck"], web: ["downtime"]}
    kill_node(case)
    case.wait_running("web", [spare], 60)
    case.removal(db), case.removal(job)
    time.sleep(3)
    assert [pod["metadata"]["name"] for pod in pods(case, "app in (db, batch)")] == [job, db]
    assert pick(plan(case, home(case), case.node)[db], "state", "dangers") == (
        "terminating", ["downtime", "stuck"])


def test_daemonset_goes_by_its_template(case):
    create(case, "agent", kind="DaemonSet")
    [name] = case.wait_running("agent", [case.node], 60)
    own = case.api.get("Pod", case.namespace, name)["spec"]["tolerations"]
    case.api.patch("Pod", case.namespace, name,
                   {"spec": {"tolerations": [*own, toleration("plain")]}})
    assert pick(preview(case, "plain")[name], "verdict", "fate", "daemonSetDeletesFirst") == (
        "stay", "stays-gone", True)
    assert pick(preview(case, UNREACHABLE)[name], "state", "daemonSetDeletesFirst") == (
        "stays", False)
    case.taint(taint("plain"))
    eventually(lambda: not pods(case), "the DaemonSet controller to delete it")
    assert not case.attempts()


def test_an_unknown_owner_is_promised_nothing(case):
    case.pod("vm", owned_by=objects.owner("VirtualMachineInstance", "vm"))
    add_spare(case)
    text = ask(case, "plan", home(case), case.node, "--taint=plain:NoExecute").stdout
    assert "up to its owner" in text and "reschedules" not in text
    case.taint(taint("plain"))
    for said in (case.wait_log("evicted", "vm")["detail"],
                 case.wait_event("vm", "TaintManagerEviction")["message"]):
        assert "up to its owner" in said and "recreated" not in said


def test_explain_tells_of_a_pod_that_has_gone(case):
    case.pod("brief", toleration("plain", 2))
    case.taint(taint("plain"))
    case.wait_event("brief", "TaintManagerEviction"), case.wait_event("brief", "EvictionScheduled")
    eventually(lambda: not pods(case), "the pod to go")
    words = "explain", "-n", case.namespace, "brief"
    assert re.search("has gone.*EvictionScheduled.*TaintManagerEviction.*evicted.*plain:NoExecute",
                     ask(case, *words).stdout, re.S)
    output = json.loads(ask(case, *words, "-ojson").stdout)
    assert output["items"] == [] and output["events"][-1]["reason"] == "TaintManagerEviction"


def test_explain_for_a_viewer_of_one_namespace(case):
    case.pod("web", toleration("plain", 600), labels={"app": "web"})
    case.create(objects.budget(case.namespace, "web"))
    case.taint(taint("plain"))
    case.wait_event("web", "EvictionScheduled")
    user = unique("viewer")
    case.create(objects.resource("Role", case.namespace, "view", rules=[
        rule("list", "pods events"), rule("list", "poddisruptionbudgets", "policy")]))
    case.create(objects.resource(
        "RoleBinding", case.namespace, "view", subjects=[{"kind": "User", "name": user}],
        roleRef={"kind": "Role", "name": "view"}))
    words = "explain", "-n", case.namespace, "web", f"--as={user}"
    review = objects.resource("SubjectAccessReview", None, None, spec={
        "user": user,
        "resourceAttributes": {"namespace": case.namespace, "verb": "list", "resource": "pods"}})
    eventually(lambda: case.api.create(review)["status"]["allowed"], "RBAC to apply")
    text = ask(case, *words).stdout
    for said in ("taints can't be read", "for 600s", "web: ", "Eviction at", "may not list nodes"):
        assert said in text
    assert by_name(ask(case, *words, "-ojson").stdout)["web"]["verdict"] == "unknown"
