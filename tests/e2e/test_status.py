"""`evictd status` tells whether evictd works, what it is doing, and what it did."""
import json
import time

import pytest

from calling import Webhook, cordon, is_held
from cluster import objects
from cluster.objects import UNREACHABLE, taint, toleration
from commanding import Command
from draining import add_spare, deploy, eventually, kill_node, revive_node
from support import run, unique

pytestmark = [pytest.mark.usefixtures("kubelet"), pytest.mark.no_heartbeats]
QUICK_LEASE = ["--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=4s",
               "--leader-elect-retry-period=0.5s"]


def ask(scene, namespace, *words, code=None):
    return run(*words, f"--controller-namespace={namespace}",
               f"--kubeconfig={scene.cluster.kubeconfig}", code=code)


def status(scene, namespace, condition=lambda report: True, *flags):
    """Waits until the report meets the condition."""
    def look():
        result = ask(scene, namespace, "status", "-ojson", *flags)
        report = json.loads(result.stdout)
        print(report)
        assert result.returncode == (0 if report["healthy"] else 1) and not result.stderr
        return condition(report) and report
    return eventually(look, "the status")


def failed(report):
    return {check["name"]: check["text"] for check in report["checks"] if not check["ok"]}


def entries(report, kind, **members):
    return [entry for entry in report["history"]
            if entry["kind"] == kind and members.items() <= entry.items()]


def on_node(report, name):
    return {node["name"]: node for node in report["nodes"]}.get(name, {})


def test_health(scene):
    assert "not installed" in failed(status(scene, scene.namespace))["leader"]
    evictd = scene.start(*QUICK_LEASE, policy="{}", leader_elect=True)
    home = evictd.namespace
    report = status(scene, home, lambda report: report["healthy"])
    assert report["leader"] == evictd.wait_log("leading")["identity"]
    assert (report["guard"], report["webhook"], report["paused"]) == ("off", "off", False)
    assert ask(scene, home, "status", code=0).stdout.startswith("evictd is working.")
    for policy, check, words in [("paused: true", "removals", "paused"),
                                 ("dryRun: true", "removals", "dry run"),
                                 ("pasued: true", "policy", "pasued")]:
        evictd.write_policy(policy)
        status(scene, home, lambda report: words in failed(report).get(check, ""))
    evictd.write_policy("{}")
    status(scene, home, lambda report: report["healthy"])

    evictd.kill()
    report = status(scene, home, lambda report: not report["healthy"])
    assert "no replica renews" in failed(report)["leader"] and report["podCount"] is None
    assert "No controller is at work" in ask(scene, home, "plan", scene.node, code=0).stdout


def test_the_history_outlives_the_leader(scene):
    """An outage begins under one leader, and ends under the next."""
    first = scene.start(*QUICK_LEASE, leader_elect=True)
    home = first.namespace
    deploy(scene, "db", kind="StatefulSet")
    spare = add_spare(scene, stalled=True)
    user = unique("alice")
    Command(scene, "drain", scene.node, "--yes", f"--controller-namespace={home}", f"--as={user}",
            "--as-group=system:masters")
    report = status(scene, home, lambda report: report["workloads"]
                    and on_node(report, scene.node).get("state") == "drained")
    [down] = report["workloads"]
    assert (down["workload"], down["state"]) == ("StatefulSet/db", "down")
    assert user in on_node(report, scene.node)["cause"]

    first.stop()
    scene.start(*QUICK_LEASE, leader_elect=True, namespace=home)
    report = status(scene, home, lambda report: report["healthy"])
    assert [each["since"] for each in report["workloads"]] == [down["since"]]
    released = time.time()
    scene.kubelet.resume(spare)
    report = status(scene, home, lambda report: not report["workloads"])
    [outage] = entries(report, "outage", namespace=scene.namespace)
    assert outage["began"] == down["since"] and "was down for" in outage["text"]
    assert released <= objects.epoch(outage["ended"]) <= time.time()

    ask(scene, home, "undrain", scene.node, code=0)
    report = status(scene, home, lambda report: not on_node(report, scene.node)
                    and "ended" in entries(report, "drain", node=scene.node)[0])
    [drain] = entries(report, "drain", node=scene.node, by=user)
    assert drain["began"] <= drain["emptied"] < drain["ended"]
    text = ask(scene, home, "status", code=0).stdout
    assert f"{scene.node}: drain begun by {user}; empty after" in text
    explained = ask(scene, home, "explain", "-n", scene.namespace, "sts/db", code=0).stdout
    assert outage["text"] in explained and "drain begun" not in explained
    status(scene, home, lambda report: not entries(report, "outage"), "--since=1s")


def test_failures_refusals_and_forced_deletes(scene):
    evictd = scene.start(policy="rules: [{name: quick, match: {podLabels: {app: quick}}, "
                                "forceAfter: 1s}]")
    home = evictd.namespace
    deploy(scene, "db", kind="StatefulSet", tolerations=[toleration(UNREACHABLE, 1)])
    other = scene.add_node()
    for app in ("patient", "quick"):
        scene.pod(app, node=other, labels={"app": app})
        scene.budget(app)
    scene.taint(taint("maintenance"), node=other)
    kill_node(scene)
    command = f"evictd drain {scene.node} --powered-off"
    report = status(scene, home, lambda report: entries(report, "forced", pod="quick")
                    and command in str(report["workloads"]) and len(report["pods"]) == 1)
    assert report["healthy"] and on_node(report, scene.node)["state"] == "failed"
    assert "maintenance" in on_node(report, other)["cause"]
    [held] = report["pods"]
    assert (held["name"], held["state"]) == ("patient", "blocked") and "budget" in held["cause"]
    for each in [held, *report["workloads"], on_node(report, scene.node)]:
        ask(scene, home, *each["command"].split()[1:], code=0)
    print(ask(scene, home, "status", code=0).stdout)

    revive_node(scene)
    report = status(scene, home, lambda report: "ended" in entries(
        report, "failure", node=scene.node, taint=UNREACHABLE)[0])
    assert not on_node(report, scene.node)


def test_another_tools_drain(scene):
    home = Webhook(scene, count=1).namespace
    [old] = deploy(scene, "web")
    add_spare(scene, stalled=True)
    cordon(scene)
    eventually(lambda: is_held(scene, old), "the hold")
    report = status(scene, home, lambda report: report["pods"])
    assert report["webhook"] == "active" and "another tool" in report["pods"][0]["cause"]
    assert on_node(report, scene.node)["state"] == "draining"
    [drain] = entries(report, "drain", node=scene.node)
    assert drain["by"] == scene.started[0].wait_log("eviction held")["user"]
    cordon(scene, False)
    status(scene, home, lambda report: not report["pods"]
           and "ended" in entries(report, "drain", node=scene.node)[0])


def test_a_full_or_odd_history_is_cut_down(scene):
    """Outages push out neither a drain nor the start of a taint."""
    def entry(kind, ago, **members):
        at = objects.timestamp(time.time() - ago, "milliseconds")
        return {"kind": kind, "began": at, "ended": at, **members}

    history = [entry("drain", 8 * 86400, node="forgotten"), entry("drain", 7200, node="\x1b[2J"),
               7, {"kind": "drain"}, entry("unknown", 1),
               *(entry("outage", 3600 - n, namespace="shop", workload=f"Deployment/app-{n}")
                 for n in range(3000))]
    scene.create(objects.resource("ConfigMap", scene.namespace, "evictd-ledger", data={
        "version": "1", "history": json.dumps({"entries": history})}))
    scene.taint(taint("dedicated"))
    scene.start(namespace=scene.namespace)
    report = status(scene, scene.namespace, lambda report: report["healthy"], "--since=1000h")
    assert [each["node"] for each in entries(report, "drain")] == ["\x1b[2J"]
    outages = entries(report, "outage")
    assert 100 < len(outages) < 300 and outages[-1]["workload"] == "Deployment/app-2999"
    assert report["droppedUntil"]["outage"] < outages[0]["began"]
    assert scene.api.get("ConfigMap", scene.namespace, "evictd-ledger")["data"]["starts"]
    text = ask(scene, scene.namespace, "status", code=0).stdout
    assert len(text.splitlines()) <= 40 and "The record was full" in text
    assert "\x1b" not in ask(scene, scene.namespace, "status", "-owide", code=0).stdout
