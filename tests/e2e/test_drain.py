"""`drain`, `wait` and `undrain`, under a controller with no policy and no guard."""
import json
import re
import signal
import subprocess
import time

import pytest

from cluster import objects, wait_for
from cluster.objects import UNREACHABLE, owner, rule, taint, toleration
from commanding import MARKED, UNMARKED, Command, marks
from draining import (SETTLES, add_budget, add_spare, allow_new_pods, create, delays, deploy, edit,
                      eventually, forbid_new_pods, kill_node, pods, watching)
from replacing import assert_settles, serving
from support import unique

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.together("commands", gap=0.7),
              pytest.mark.policy(None, leader_elect=True), pytest.mark.no_heartbeats,
              pytest.mark.controllers("endpointslice", "resourcequota")]
DRAIN_TAINT = taint("evictd/drain", effect="NoSchedule")
RECREATE = {"strategy": {"type": "Recreate"}}


def on_node(case, node=None):
    return [pod["metadata"]["name"] for pod in pods(case)
            if pod["spec"].get("nodeName") == (node or case.node)]


def six_lone_replicas(case):
    apps, node = [f"app-{number}" for number in range(6)], case.node
    for app in apps:
        create(case, app, annotations=delays(starts=5))
    for app in apps:
        case.wait_running(app, [node], SETTLES)
    for app in apps[:3]:
        add_budget(case, app)
    return apps, add_spare(case)


def test_six_lone_replicas_move_with_no_downtime(case):
    apps, spare = six_lone_replicas(case)
    with serving(case, **dict.fromkeys(apps, 1)) as fewest:
        drain = Command(case, "drain", case.node).ends(0)
        assert on_node(case) == []
        assert [list(case.running(app).values()) for app in apps] == [[spare]] * 6
    assert [fewest(app) for app in apps] == [1] * 6
    assert re.search(r"Done in \S+: 6 pods gone, 6 workloads Ready again. No downtime.\n$",
                     drain.stdout)
    assert drain.stderr == "" and "\033" not in drain.stdout
    lines = re.findall(rf"{case.namespace}/app-0: (\w+), 1/1 Ready: (.*)", drain.stdout)
    assert ("moving", f"a new pod is starting on {spare}; the old one serves meanwhile") in lines
    assert lines[-1] == ("moved", f"Ready on {spare}") and len(lines) < 8
    assert marks(case) == MARKED
    Command(case, "undrain", case.node).ends(0)
    assert marks(case) == UNMARKED


def test_kubectl_drain_does_not_end_on_the_same_six(case):
    apps, _ = six_lone_replicas(case)
    cluster = case.cluster
    with serving(case, **dict.fromkeys(apps, 1)) as fewest:
        kubectl = subprocess.run(
            [cluster.bin / "kubectl", f"--kubeconfig={cluster.kubeconfig}", "drain", case.node,
             f"--cache-dir={cluster.dir}/kubectl-cache", "--timeout=12s"],
            capture_output=True, text=True)
    assert kubectl.returncode and "disruption budget" in kubectl.stderr
    assert len(on_node(case)) == 3
    assert [fewest(app) for app in apps] == [1, 1, 1, 0, 0, 0]


def test_a_zone_by_label(case):
    zone = [case.add_node(zone="a") for _ in range(2)]
    case.create(objects.workload("DaemonSet", case.namespace, "agent", nodeSelector=case.labels))
    create(case, "web", 4)
    eventually(lambda: len(case.running("web")) == 4, "web")
    spare = case.add_node(zone="b")
    agents = case.wait_running("agent", [*zone, spare])
    selector = f"case={case.namespace},zone=a"
    with watching(case, "Pod") as history:
        drain = Command(case, "drain", "-l", selector).ends(0)
    assert {pod["spec"].get("nodeName", spare) for _, present in history
            for name, pod in present.items() if name not in history[0][1]} == {spare}
    assert "cordoned already" not in drain.stdout
    assert list(case.running("web").values()) == [spare] * 4
    assert case.running("agent") == agents
    assert re.search(r"/agent-\S+ and 1 more like it: a drain leaves DaemonSet pods", drain.stdout)
    assert [marks(case, node) for node in case.nodes] == [MARKED, MARKED, UNMARKED]
    Command(case, "undrain", "-l", selector).ends(0)
    assert [marks(case, node) for node in case.nodes] == [UNMARKED] * 3


def test_a_danger_needs_yes(case):
    deploy(case, "db", annotations=delays(starts=3), outer=RECREATE)
    case.pod("bare")
    add_spare(case)
    refused = Command(case, "drain", case.node).ends(3)
    assert "DOWNTIME" in refused.stdout and re.search("DOWNTIME.*LOST.*--yes|LOST.*DOWNTIME.*--yes",
                                                      refused.stderr)
    assert marks(case) == UNMARKED and case.attempts() == []
    drain = Command(case, "drain", case.node, "--yes").ends(0)
    assert float(re.search(r"no Ready pod:\n  \S+/db: ([\d.]+)s\n", drain.stdout)[1]) >= 2
    assert "/bare: nothing recreates it" in drain.stdout and "1 had downtime" in drain.stdout


def test_a_danger_is_asked_about_on_a_terminal(case):
    case.pod("bare")
    for answer, code, after in (("\n", 3, UNMARKED), ("y\n", 0, MARKED)):
        drain = Command(case, "drain", case.node, size=(24, 80)).sees("Drain anyway? [y/N]")
        assert marks(case) == UNMARKED
        drain.type(answer)
        drain.ends(code)
        assert marks(case) == after


def test_a_timeout_names_the_budget(case):
    [pod] = deploy(case, "db", kind="StatefulSet")
    add_budget(case, "db")
    add_spare(case)
    drain = Command(case, "drain", case.node, "-y", "--timeout=4s").ends(1)
    assert f"{case.namespace}/{pod} on {case.node} is blocked by budget db" in drain.stderr
    assert "timed out after 4s" in drain.stderr and "Done" not in drain.stdout
    assert marks(case) == MARKED
    wait = Command(case, "wait", case.node).sees("is blocked by budget db")
    case.api.delete("PodDisruptionBudget", case.namespace, "db")
    wait.ends(0)


def test_interrupting_and_resuming_after_the_pods_have_gone(case):
    deploy(case, "db", outer=RECREATE)
    spare = add_spare(case, stalled=True)
    drain = Command(case, "drain", case.node, "--yes").sees("1 of 1 pod gone")
    drain.process.send_signal(signal.SIGINT)
    drain.ends(130)
    assert f"To undo:   evictd undrain {case.node} --kubeconfig " in drain.stderr
    assert marks(case) == MARKED and on_node(case) == []

    create(case, "unrelated", annotations=delays(starts=600))
    resume = re.search("To resume: evictd (.*)", drain.stderr)[1].split()
    wait = Command(case, *resume).sees(f"a new pod is starting on {spare}").goes_on()
    case.kubelet.resume(spare)
    assert "and it was down when this command began" in wait.ends(0).stdout
    assert "unrelated" not in wait.stdout


@pytest.mark.parametrize("cause", [DRAIN_TAINT, taint("maintenance")], ids=["drain", "NoExecute"])
def test_wait_finds_what_was_lost_under_a_taint_set_by_hand(case, cause):
    deploy(case, "db", outer=RECREATE)
    create(case, "broken-before", schedulerName="none")
    eventually(lambda: pods(case, "app=broken-before"), "the pod that stays Pending")
    forbid_new_pods(case)
    add_spare(case)
    time.sleep(3)  # Creation times have whole seconds.
    case.taint(cause)
    eventually(lambda: not on_node(case), "the node to be empty")
    wait = Command(case, "wait", case.node).sees("exceeded quota").goes_on()
    allow_new_pods(case)
    wait.ends(0)
    assert case.running("db")


def test_wait_counts_down_a_toleration(case):
    case.pod("later", toleration("maintenance", 8))
    start = case.taint(taint("maintenance"))
    Command(case, "wait", case.node).ends(0)
    assert time.time() > start + 8 and on_node(case) == []


def test_an_operator_that_recreates_its_pod_is_waited_for(case):
    broker = {"owned_by": owner("StrimziPodSet", "kafka")}
    case.pod("kafka-0", **broker)
    spare = add_spare(case, stalled=True)
    drain = Command(case, "drain", case.node, "--yes").sees("no new pod has been created").goes_on()
    case.create(objects.pod(case.namespace, "kafka-0", spare, **broker))
    drain.sees("a new pod is starting").goes_on()
    case.kubelet.resume(spare)
    drain.ends(0)


def test_a_replica_set_without_its_deployment_is_waited_for(case):
    orphan = objects.workload("ReplicaSet", case.namespace, "web-5d8", nodeSelector=case.labels)
    for labels in (orphan["spec"]["selector"]["matchLabels"],
                   orphan["spec"]["template"]["metadata"]["labels"]):
        labels["pod-template-hash"] = "5d8"
    node = case.node
    case.create(orphan)
    case.wait_running("web-5d8", [node], SETTLES)
    spare = add_spare(case, stalled=True)
    case.taint(DRAIN_TAINT)
    wait = Command(case, "wait", node).sees("/web: starting, 0/1 Ready").goes_on()
    case.kubelet.resume(spare)
    wait.ends(0)


def test_a_pod_that_was_unready_before_is_not_waited_for(case):
    deploy(case, "web")
    spare = add_spare(case)
    stalled = add_spare(case, stalled=True)
    for node in (case.node, spare):
        case.api.patch("Node", None, node, {"spec": {"unschedulable": True}})
    edit(case, "Deployment", "web", replicas=2)
    eventually(lambda: on_node(case, stalled), "the pod that never starts")
    for node, cordoned in ((stalled, True), (spare, False)):
        case.api.patch("Node", None, node, {"spec": {"unschedulable": cordoned}})
    time.sleep(4)  # Creation times have whole seconds, and so has the server's clock.
    drain = Command(case, "drain", case.node, "--yes").ends(0)
    assert f"/web: moved, 1/2 Ready: Ready on {spare}" in drain.stdout


def test_a_node_that_is_deleted(case):
    [old] = deploy(case, "db", kind="StatefulSet")
    add_budget(case, "db")
    spare = add_spare(case, stalled=True)
    drain = Command(case, "drain", case.node, "--yes").sees("waiting, 1/1 Ready")
    case.api.delete("Node", None, case.node)
    drain.sees(f"{case.node}: deleted").goes_on()
    case.api.delete("Pod", case.namespace, old)  # as the pod garbage collector does, 40 s later
    drain.sees(f"starting on {spare}").goes_on()
    case.kubelet.resume(spare)
    drain.ends(0)
    assert "there is no node" in Command(case, "undrain", case.node).ends(1).stderr


@pytest.mark.parametrize("cordoned", [False, True])
def test_undrain_lifts_only_what_drain_set(case, cordoned):
    other = taint("other", "x", effect="PreferNoSchedule")
    case.api.patch("Node", None, case.node,
                   {"spec": {"unschedulable": cordoned, "taints": [other]}})
    assert ("was cordoned already" in Command(case, "drain", case.node).ends(0).stdout) == cordoned
    assert "is being drained already" in Command(case, "drain", case.node).ends(0).stdout
    assert ("keeps a cordon" in Command(case, "undrain", case.node).ends(0).stdout) == cordoned
    assert "is not being drained" in Command(case, "undrain", case.node).ends(0).stdout
    assert marks(case) == (cordoned, False, False)
    assert other in case.api.get("Node", None, case.node)["spec"]["taints"]


def test_undrain_fails_a_drain_under_way_and_gives_its_pod_back(case):
    [old] = deploy(case, "web")
    spare = add_spare(case, stalled=True)
    drain = Command(case, "drain", case.node).sees("moving")
    Command(case, "undrain", case.node).ends(0)
    assert "was lifted before its pods had left" in drain.ends(1).stderr
    assert assert_settles(case, "web", 1, [case.node], stuck=spare) == [old]


def test_a_dedicated_nodes_own_taint_is_no_part_of_the_drain(case):
    case.pod("pod", toleration("dedicated"), labels={"app": "pod"})
    case.create(objects.budget(case.namespace, "pod"))
    case.taint(taint("dedicated", added=time.time() - 7200))
    create(case, "unrelated")
    eventually(lambda: pods(case, "app=unrelated"), "the pod that stays Pending")
    drain = Command(case, "drain", case.node, "--yes").sees("/pod: waiting")
    Command(case, "undrain", case.node).ends(0)
    assert "was lifted before its pods had left" in drain.ends(1).stderr
    assert "/unrelated: " not in drain.stdout


def test_a_pod_that_tolerates_everything_is_listed_and_stays(case):
    case.pod("tolerant", toleration(effect=None))
    assert "STAYS" in Command(case, "drain", case.node).ends(3).stderr
    drain = Command(case, "drain", case.node, "--accept=stays").ends(0)
    assert f"These pods stay:\n  {case.namespace}/tolerant: tolerated" in drain.stdout
    assert on_node(case) == ["tolerant"] and case.attempts() == []


@pytest.mark.parametrize("lacking", ["patch nodes", "watch pods", "list deployments"])
def test_a_missing_right_changes_nothing(case, lacking):
    verb, resource = lacking.split()
    rights = {("", "nodes"): "get list watch patch", ("", "pods"): "list watch",
              ("batch", "jobs"): "list watch", **{("apps", kind): "list watch" for kind in (
                  "deployments", "replicasets", "statefulsets")}}
    user = unique("operator")
    case.cluster.add_user(user, [rule(verbs.replace(verb, "") if kind == resource else verbs,
                                      kind, group) for (group, kind), verbs in rights.items()])
    kubeconfig = case.cluster.write_kubeconfig(user)
    wait_for(lambda: Command(case, "undrain", case.node, kubeconfig=kubeconfig).process.wait() == 0,
             "RBAC to apply")
    stderr = Command(case, "drain", case.node, kubeconfig=kubeconfig).ends(1).stderr
    assert f'cannot {verb} resource "{resource}"' in stderr and "nothing was changed" in stderr
    assert marks(case) == UNMARKED


def test_no_controller(case):
    case.pod("pod")
    drain = Command(case, "drain", case.node, "-y", f"--controller-namespace={case.namespace}")
    assert re.search("no evictd controller runs.*helm install", drain.ends(1).stderr)
    case.create(objects.resource("Lease", case.namespace, "evictd", spec={
        "holderIdentity": "dead", "leaseDurationSeconds": 15,
        "renewTime": objects.timestamp(time.time() - 60, "microseconds")}))
    drain = Command(case, "drain", case.node, "-y", f"--controller-namespace={case.namespace}")
    assert f"kubectl get pods -n {case.namespace}" in drain.ends(1).stderr
    assert marks(case) == UNMARKED


@pytest.mark.parametrize("words", [[], ["-l", ""]], ids=["none", "empty"])
def test_no_node_is_not_every_node(case, words):
    assert "no node is chosen" in Command(case, "drain", "--yes", *words).ends(2).stderr


@pytest.mark.parametrize("lines, columns", [(8, 80), (50, 200)])
def test_frames_fit_the_terminal(case, lines, columns):
    for number in range(8):
        case.pod(f"a-pod-with-a-name-that-is-far-too-long-for-its-column-{number}",
                 annotations=delays(stops=2))
    drain = Command(case, "drain", case.node, "--yes", size=(lines, columns)).ends(0)
    frames = re.findall(r"\033\[\?7l(?:\033\[(\d+)A)?(.*?)\033\[J", drain.stdout, re.S)
    drawn = 0
    for up, frame in frames:
        rows = re.sub(r"\033\[\d*[mK]", "", frame).splitlines()
        assert int(up or 0) == drawn, "each frame covers the last"
        drawn = len(rows)
        assert drawn < lines and max(map(len, rows)) < columns
    assert len(frames) > 1 and "8 of 8 pods gone" in frames[-1][1]
    assert ("more: 0 under way" in frames[-1][1]) == (lines == 8)


def test_one_workloads_danger_is_accepted_by_a_flag_or_an_annotation(case):
    deploy(case, "grafana", outer=RECREATE)
    deploy(case, "payments", outer=RECREATE)
    add_spare(case)
    grafana, payments = (f"downtime:{case.namespace}/{app}" for app in ("grafana", "payments"))
    refused = Command(case, "drain", case.node, "--accept", grafana).ends(3)
    assert f"--accept {grafana},{payments} or --yes" in refused.stderr
    assert re.search(r"/grafana: .*DOWNTIME \(accepted by --accept\)\n", refused.stdout)
    assert re.search(r"/payments: .*DOWNTIME\n", refused.stdout)
    Command(case, "drain", case.node, "--accept", f"{grafana},downtime:other/payments").ends(3)
    assert marks(case) == UNMARKED
    case.api.patch("Deployment", case.namespace, "payments",
                   {"metadata": {"annotations": {"evictd/accept": "downtime"}}})
    assert f"--accept {grafana} or" in Command(case, "drain", case.node).ends(3).stderr
    done = Command(case, "drain", case.node, "--accept", grafana, "-ojson").ends(0)
    assert json.loads(done.stdout)["accepted"] == [grafana, payments] and on_node(case) == []


def test_an_annotation_lowers_only_its_own_workloads_floor(case):
    node = case.add_node(disk="here")
    item = objects.workload("Deployment", case.namespace, "grafana", 2,
                            nodeSelector={**case.labels, "disk": "here"})
    item["spec"].update(RECREATE)
    item["spec"]["template"]["metadata"]["annotations"] = {"evictd/accept": "downtime, pending"}
    case.create(item)
    case.wait_running("grafana", [node] * 2, SETTLES)
    deploy(case, "payments")
    add_spare(case)
    with serving(case, payments=1) as fewest:
        assert "accepted by the annotation" in Command(case, "drain", node).ends(0).stdout
    record = json.loads(case.api.get("Node", None, node)["metadata"]["annotations"]["evictd/drain"])
    assert {each["name"]: each.get("floor") for each in record["workloads"]} == {
        "grafana": 0, "payments": None}
    assert fewest("payments") == 1


@pytest.mark.parametrize("value", ["downtime:grafana", "downtime:a/", "downtime:a/deploy/b",
                                   "downtim:a/b", ":a/b"])
def test_a_slip_in_accept(case, value):
    assert "--accept" in Command(case, "drain", "node", f"--accept={value}").ends(2).stderr


def test_a_dry_run_exits_as_the_drain_would_begin(case):
    case.pod("bare")
    before = case.api.get("Node", None, case.node)["metadata"].get("annotations")
    assert f"evictd drain {case.node} --dry-run" in Command(case, "plan", case.node).ends().stdout
    refused = Command(case, "drain", case.node, "--dry-run", size=(24, 200)).ends(3).stdout
    assert f"--accept lost:{case.namespace}/bare" in refused and "[y/N]" not in refused
    passed = Command(case, "drain", case.node, "--dry-run", "--yes", "-ojson").ends(0)
    assert json.loads(passed.stdout)["result"] == "dry-run" and "LOST" in passed.stderr
    Command(case, "drain", case.node, "--dry-run", "--yes",
            f"--controller-namespace={case.namespace}").ends(1)
    assert marks(case) == UNMARKED and case.attempts() == []
    assert case.api.get("Node", None, case.node)["metadata"].get("annotations") == before


@pytest.mark.parametrize("slow", [False, True])
def test_a_drain_of_a_stateful_set_is_run_again(case, slow):
    deploy(case, "db", 3, kind="StatefulSet", outer={"podManagementPolicy": "Parallel"})
    spare = add_spare(case, stalled=True)
    with serving(case, db=3) as fewest:
        Command(case, "drain", case.node, "--timeout=2s").ends(1)
        [moved] = eventually(lambda: on_node(case, spare), "the first pod to move")
        if slow:  # as if it had been starting for ten minutes
            case.api.patch("Pod", case.namespace, f"{moved}/status", {"status": {"conditions": [
                {"type": "Ready", "status": "False",
                 "lastTransitionTime": objects.timestamp(time.time() - 600)}]}})
        again = Command(case, "drain", case.node).sees(f"waits for {moved} (2 of 3 must stay up)")
        assert ("DEGRADED" in again.stdout) == ("goes on waiting" in again.stdout) == slow
        again.goes_on()
        assert len(on_node(case)) == 2
        case.kubelet.resume(spare)
        again.ends(0)
    assert fewest("db") == 2


def test_a_job_that_the_drain_fails_is_said_to_have_failed(case):
    deploy(case, "report", kind="Job", outer={"backoffLimit": 0})
    add_spare(case)
    done = Command(case, "drain", case.node, "--accept=job-fails", "-ojson").ends(0)
    assert f"These Jobs have failed:\n  {case.namespace}/report: " in done.stderr
    assert "1 pod gone, 1 Job failed." in done.stderr
    assert json.loads(done.stdout)["workloads"][0]["failed"]


def test_an_operators_pod_that_is_stuck_on_a_dead_node_is_waited_for(case):
    broker = {"owned_by": owner("StrimziPodSet", "kafka")}
    case.pod("kafka-0", toleration(UNREACHABLE, 0), **broker)
    spare = add_spare(case)
    for name in ("kafka-1", "kafka-2"):
        case.pod(name, node=spare, **broker)
    time.sleep(1)  # Creation times have whole seconds.
    case.api.patch("Node", None, case.node,
                   {"metadata": {"labels": {"topology.kubernetes.io/zone": case.namespace}}})
    kill_node(case)
    case.removal("kafka-0")
    wait = Command(case, "wait", case.node).sees("2/3 Ready").sees("it is stuck").goes_on()
    case.api.delete("Pod", case.namespace, "kafka-0", gracePeriodSeconds=0)
    wait.goes_on()
    case.pod("kafka-0", node=spare, **broker)
    assert "moved, 3/3 Ready" in wait.ends(0).stdout


def test_the_servers_release_outranks_a_kubelets(case):
    deploy(case, "web")
    case.api.patch("Node", None, f"{add_spare(case)}/status",
                   {"status": {"nodeInfo": {"kubeletVersion": "v1.99.0"}}})
    plan = Command(case, "drain", case.node, "--dry-run").ends(0).stdout
    assert case.nodes[1] in plan and "stands in" not in plan


def test_a_long_detail_is_wrapped_on_80_columns(case):
    deploy(case, "web-with-a-name")
    drain = Command(case, "drain", case.node, "--yes", size=(24, 80)).sees("unschedulable")
    shown = drain.goes_on(1).stdout
    frame = re.sub(r"\033\[\d*[mKA]", "", re.findall(r"\033\[\?7l(.*?)\033\[J", shown, re.S)[-1])
    assert "a new pod is unschedulable" in " ".join(frame.split())
    assert "the old pod waits for" in " ".join(frame.split()) and "..." not in frame
    assert max(map(len, frame.splitlines())) < 80
