"""`drain` exits 0 exactly when the machine may be switched off."""
import json
import os
import re
import subprocess
import time

import pytest

from cluster import objects
from cluster.api import STRATEGIC
from cluster.objects import UNREACHABLE, owner, rule, toleration
from commanding import EXCLUDE, MARKED, UNMARKED, Command, is_excluded, marks
from draining import (SETTLES, add_spare, attach, create, delays, deploy, edit, eventually,
                      is_ready, kill_node, pods)
from placing import apart, term
from replacing import serving
from support import BINARY, ROOT, environment, unique

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("commands", gap=0.7),
              pytest.mark.policy(None, leader_elect=True), pytest.mark.no_heartbeats,
              pytest.mark.controllers("endpointslice", "resourcequota")]
SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
RECREATE = {"strategy": {"type": "Recreate"}}


def drain(case, *flags, **options):
    return Command(case, "drain", case.node, *flags, **options)


def dangers(case):
    plan = Command(case, "plan", case.node, "--taint=evictd/drain:NoSchedule", "-ojson").ends()
    return {item["name"]: item["dangers"] for item in json.loads(plan.stdout)["items"]}


def crash(case, name, reason="CrashLoopBackOff"):
    case.api.patch("Pod", case.namespace, f"{name}/status", {"status": {
        "conditions": [{"type": "Ready", "status": "False",
                        "lastTransitionTime": objects.timestamp(time.time() - 600)}],
        "containerStatuses": [{"name": "app", "image": "app", "imageID": "", "ready": False,
                               "restartCount": 9, "state": {"waiting": {"reason": reason}}}]}},
                   STRATEGIC)


@pytest.mark.parametrize("command, undo", [
    ("drain", "undrain"), ("drain", "uncordon"), ("drain", "undrain and drain"),
    ("wait", "undrain"), ("wait", "undrain and drain")])
def test_an_undrain_after_the_pods_have_left_is_a_failure(case, command, undo):
    deploy(case, "db", outer=RECREATE)
    spare = add_spare(case, stalled=True)
    running = drain(case, "--yes", "-ojson")
    eventually(lambda: is_excluded(case), "the label")
    if command == "wait":
        running = Command(case, "wait", case.node, "-ojson").goes_on()
    if undo == "uncordon":
        case.api.patch("Node", None, case.node, {"spec": {"unschedulable": False}})
    else:
        Command(case, "undrain", case.node).ends()
    if undo == "undrain and drain":
        drain(case, "--yes").sees("is cordoned and tainted")
    case.kubelet.resume(spare)
    assert json.loads(running.ends(1).stdout)["result"] == "undrained"


@pytest.mark.parametrize("had_label", [False, True])
def test_the_label_comes_once_the_node_is_empty_and_undrain_takes_only_its_own(case, had_label):
    case.add_node(**{EXCLUDE: "theirs"} if had_label else {})
    deploy(case, "web")
    spare = add_spare(case, stalled=True)
    running = drain(case).sees("moving").goes_on()
    assert is_excluded(case) == had_label
    case.kubelet.resume(spare)
    running.ends(0)
    assert is_excluded(case)
    Command(case, "undrain", case.node).ends()
    assert is_excluded(case) == had_label and marks(case) == UNMARKED


@pytest.mark.parametrize("shown_by", ["attachment", "status", "status, with few rights"])
def test_it_waits_for_a_volume_but_not_for_that_of_a_pod_that_stays(case, shown_by):
    def claim(name):
        return [{"name": "v", "persistentVolumeClaim": {"claimName": name}}]

    def show(*names):
        case.api.patch("Node", None, f"{case.node}/status", {"status": {"volumesAttached": [
            {"name": f"kubernetes.io/csi/disk.example.com^disk-{case.namespace}-{name}",
             "devicePath": ""} for name in names]}})

    case.pod("db", volumes=claim("data"))
    case.pod("agent", owned_by=owner("DaemonSet", "agent"), volumes=claim("logs"))
    detach, detach_logs = attach(case, "data", "data"), attach(case, "logs", "logs")
    if shown_by != "attachment":
        detach(), detach_logs(), show("logs", "data")
    user = unique("operator")
    case.cluster.add_user(user, [
        rule("get list watch patch", "nodes"), rule("list watch", "pods"),
        rule("list watch", "jobs", "batch"),
        rule("list watch", "deployments replicasets statefulsets", "apps")])
    time.sleep(1)
    running = Command(case, "drain", case.node, "--yes", kubeconfig=case.cluster.write_kubeconfig(
        user) if "rights" in shown_by else None)
    running.sees(f"{case.namespace}-data is still attached").goes_on()
    detach() if shown_by == "attachment" else show("logs")
    running.ends(0)


def test_a_pod_that_needs_this_node_is_pending_until_undrain(case):
    node = case.add_node(disk="here")
    item = objects.workload("Deployment", case.namespace, "osd",
                            nodeSelector={**case.labels, "disk": "here"})
    item["spec"].update(RECREATE)
    item["spec"]["template"]["metadata"]["annotations"] = delays(starts=3)
    case.create(item)
    case.wait_running("osd", [node], SETTLES)
    refused = drain(case, "--accept=pending", "-ojson").ends(3)
    assert "(DOWNTIME)" in refused.stderr and marks(case) == UNMARKED
    assert json.loads(refused.stdout).items() >= {
        "result": "dangers", "dangers": ["downtime", "pending"]}.items()
    done = drain(case, "--accept=pending,downtime", "-ojson").ends(0)
    summary = json.loads(done.stdout)
    assert [(each["name"], each["notWaitedFor"]) for each in summary["workloads"]] == [
        ("osd", "pending")]
    assert summary["nodes"][0]["state"] == "empty" and "Not waited for:" in done.stderr
    Command(case, "wait", node).ends(0)
    back = Command(case, "undrain", node, "--wait", "-ojson").ends(0)
    assert case.running("osd") and json.loads(back.stdout)["workloads"][0]["ready"] == 1


def test_undrain_wait_times_out_and_can_be_run_again(case):
    deploy(case, "osd", outer=RECREATE)
    drain(case, "--yes").ends(0)
    time.sleep(2)
    case.kubelet.stall(case.node)
    assert "/osd has 0 of 1" in Command(case, "undrain", case.node, "--wait",
                                        "--timeout=4s").ends(1).stderr
    again = Command(case, "undrain", case.node, "--wait").goes_on(4)
    case.kubelet.resume(case.node)
    again.ends(0)


def test_on_a_dead_node_terminating_is_enough_once_the_pod_is_replaced(case):
    deploy(case, "web", annotations={"evictd/overlap": "false"})
    spare = add_spare(case, stalled=True)
    kill_node(case)
    running = drain(case, "--yes").sees("terminating on the dead node").goes_on()
    case.kubelet.resume(spare)
    running.ends(0)
    assert len(pods(case)) == 2


def test_a_stateful_pod_on_a_dead_node_is_not_replaced(case):
    deploy(case, "db", kind="StatefulSet", tolerations=[toleration(UNREACHABLE)])
    add_spare(case)
    kill_node(case)
    left = drain(case, "--yes", "--timeout=5s").ends(1).stderr
    assert f"dead node {case.node}; it is stuck" in left


def test_a_pod_that_was_crashing_is_moved_and_listed_but_not_waited_for(case):
    [name], _ = deploy(case, "broken", kind="ReplicaSet"), deploy(case, "web")
    crash(case, name)
    add_spare(case)
    edit(case, "ReplicaSet", "broken", template={"metadata": {"annotations": delays(starts=600)}})
    assert "/broken, which was not Ready before" in drain(case).ends(0).stdout
    assert case.removals(name) and case.running("web")
    Command(case, "wait", case.node).ends(0)


@pytest.mark.parametrize("command", ["drain", "wait"])
def test_a_crashing_stateful_pod_excuses_no_replacement_but_its_own(case, command):
    deploy(case, "db", 3, kind="StatefulSet", outer={"podManagementPolicy": "Parallel"})
    crash(case, "db-0")
    spare = add_spare(case, stalled=True)
    running = drain(case, "--yes")
    for name in ("db-0", "db-1"):
        eventually(lambda: any((pod["metadata"]["name"], pod["spec"].get("nodeName"))
                               == (name, spare) for pod in pods(case)), f"the next {name}")
        case.api.set_pod_status(case.namespace, name)
    running.sees("3 of 3 pods gone")
    if command == "wait":
        running = Command(case, "wait", case.node)
    running.sees("a new pod is starting").goes_on()
    case.kubelet.resume(spare)
    assert "Not waited for" not in running.ends(0).stdout and len(case.running("db")) == 3


def test_a_finalizer_is_named(case):
    case.pod("kept")
    case.api.patch("Pod", case.namespace, "kept", {"metadata": {"finalizers": ["a.example/keep"]}})
    ended = drain(case, "--yes", "--timeout=4s").ends(1)
    case.api.patch("Pod", case.namespace, "kept", {"metadata": {"finalizers": None}})
    assert all("finalizer a.example/keep" in text for text in (ended.stdout, ended.stderr))


@pytest.mark.parametrize("down, expected", [("db-2", ["degraded"]),
                                            ("db-0", ["pending", "degraded"])])
def test_one_of_three_stateful_pods_is_down_already(case, down, expected):
    nodes = [case.add_node() for _ in range(3)]
    create(case, "db", 3, kind="StatefulSet", **apart(term("db")))
    placed = case.wait_running("db", nodes, SETTLES)
    add_spare(case)
    crash(case, down)
    case.nodes.insert(0, case.nodes.pop(case.nodes.index(placed["db-1"])))
    assert dangers(case) == {"db-1": expected}


def test_a_stateful_set_that_loses_its_majority_under_any_taint(case):
    deploy(case, "db", 2, kind="StatefulSet")
    case.api.patch("Node", None, case.node, {"spec": {"unschedulable": True}})
    spare = add_spare(case)
    edit(case, "StatefulSet", "db", replicas=3)
    case.wait_running("db", [case.node, case.node, spare], SETTLES)
    plan = ["plan", "--taint=a:NoExecute", "--fail-on=degraded"]
    Command(case, *plan, case.node).ends(3)
    case.api.patch("Node", None, case.node, {"spec": {"unschedulable": False}})
    Command(case, *plan, spare).ends(0)


def test_a_replacement_that_will_fail_as_its_sibling_does_is_blocked(case):
    nodes = [case.add_node() for _ in range(2)]
    create(case, "web", 2, **apart(term("web")))
    placed = {node: name for name, node in case.wait_running("web", nodes, SETTLES).items()}
    add_spare(case)
    crash(case, placed[nodes[1]], "ImagePullBackOff")
    assert dangers(case) == {placed[case.node]: ["blocked"]}


def test_a_template_that_names_the_node_loops(case):
    [name] = deploy(case, "web", nodeName=case.node)
    add_spare(case)
    assert "loop" in dangers(case)[name]


@pytest.mark.parametrize("annotations", [{"karpenter.sh/do-not-disrupt": "true"}, {SAFE: "false"}],
                         ids=str)
def test_a_job_that_asks_not_to_be_disrupted_finishes_first(case, annotations):
    [name] = deploy(case, "job", kind="Job", annotations=annotations)
    running = drain(case).sees("is left to finish").goes_on(3)
    case.api.set_pod_status(case.namespace, name, "Succeeded", ready=False)
    running.ends(0)
    assert case.attempts() == []


@pytest.mark.parametrize("annotations, expected", [
    ({SAFE: "true"}, []), ({f"{SAFE}-local-volumes": "tmp, cache"}, []),
    ({f"{SAFE}-local-volumes": "tmp,cache-2"}, ["data-loss"]), ({SAFE: "false"}, ["data-loss"])],
    ids=str)
def test_scratch_space_is_no_data_loss(case, annotations, expected):
    [name] = deploy(case, "web", annotations=annotations,
                    volumes=[{"name": each, "emptyDir": {}} for each in ("tmp", "cache")])
    add_spare(case)
    assert dangers(case) == {name: expected}


@pytest.mark.parametrize("cordoned", [True, False])
def test_wait_fails_where_nothing_is_emptying_the_node(case, cordoned):
    case.api.patch("Node", None, case.node, {"spec": {"unschedulable": cordoned}})
    case.pod("agent", owned_by=owner("DaemonSet", "agent"))
    Command(case, "wait", case.node).ends(0)
    case.pod("web")
    assert f"nothing is emptying {case.node}" in Command(case, "wait", case.node).ends(1).stderr


def test_long_names_can_be_told_apart_on_80_columns(case):
    names = [f"checkout-gateway-europe-west-{word}-canary-with-a-long-tail-to-it" for word in "ab"]
    for name in names:
        case.pod(name)
    plan, frames = drain(case, "--yes", size=(24, 80)).ends(0).stdout.split("is cordoned")
    last = re.findall(r"\033\[\?7l(.*?)\033\[J", frames, re.S)[-1]
    table = re.sub(r"\033\[\d*m", "", plan).split("POD ")[1].split("\r\n\r\n")[0]
    assert all(name in last for name in names)
    assert len({line.split()[0] for line in table.splitlines()
                if line.startswith(case.namespace)}) == 2


class Patching:
    """Runs the script of docs/start.md. Its ssh fails if a pod is still on the node."""

    def __init__(self, case):
        self.case, self.folder = case, case.cluster.dir / case.namespace
        self.folder.mkdir()
        (self.folder / "evictd").symlink_to(os.path.abspath(BINARY))
        (self.folder / "log").touch()
        (self.folder / "ssh").write_text(f"""#!/bin/sh -e
test -z "$(kubectl get pods -n {case.namespace} --field-selector spec.nodeName=$1 -o name)"
echo $1 >> {self.folder}/log
test $1 != "$HANGS" || exit 0
kubectl patch node $1 --subresource status -p '{{"status": {{"nodeInfo": {{"bootID": "new"}}}}}}'
""")
        (self.folder / "ssh").chmod(0o755)

    def run(self, *flags, code=0, **env):
        case, page = self.case, (ROOT / "docs/start.md").read_text()
        ended = subprocess.run(
            ["sh", "-c", re.search(r"```sh\n(#!/bin/sh.*?)```", page, re.S)[1], "patch-nodes",
             f"case={case.namespace}", *flags], timeout=300, text=True, capture_output=True,
            env=environment({"PATH": f"{self.folder}:{case.cluster.bin}:{os.environ['PATH']}",
                             "HOME": self.folder, "KUBECONFIG": case.cluster.kubeconfig, **env}))
        assert ended.returncode == code, ended.stdout + ended.stderr
        assert "patch-nodes" not in [
            each["key"] for node in case.nodes
            for each in case.api.get("Node", None, node)["spec"].get("taints", [])]
        return ended.stderr

    @property
    def rebooted(self):
        return (self.folder / "log").read_text().split()


def test_the_docs_script_patches_every_node_of_a_full_cluster(case):
    nodes = [case.add_node() for _ in range(3)]
    slow = {"annotations": delays(starts=1)}
    create(case, "web", 3, **apart(term("web")), **slow)
    create(case, "db", 3, kind="StatefulSet", **apart(term("db")), **slow)
    create(case, "lone", **slow)
    eventually(lambda: sum(map(is_ready, pods(case))) == 7, "the pods")
    patching = Patching(case)
    with serving(case, web=3, db=3, lone=1) as fewest:
        patching.run()
    assert [fewest(app) for app in ("web", "db", "lone")] == [2, 2, 1]
    assert sum(map(is_ready, pods(case))) == 7 and MARKED not in [marks(case, n) for n in nodes]
    assert patching.rebooted == nodes


def test_the_docs_script_checks_first_resumes_and_takes_a_workload_down_once(case):
    deploy(case, "grafana", outer=RECREATE)
    first, second, third = case.node, case.add_node(), case.add_node()
    patching, accept = Patching(case), f"downtime:{case.namespace}/grafana"
    assert f"--accept {accept}" in patching.run(code=3) and patching.rebooted == []
    assert f"{third} is not back" in patching.run(f"--accept={accept}", code=1, HANGS=third,
                                                  REBOOT_SECONDS=0)
    assert marks(case, third) == MARKED
    case.api.patch("Node", None, f"{third}/status", {"status": {"nodeInfo": {"bootID": "late"}}})
    patching.run(f"--accept={accept}")
    patching.run()
    assert patching.rebooted == [second, third, first] and len(case.removals()) == 1
    assert [marks(case, node) for node in case.nodes] == [UNMARKED] * 3
