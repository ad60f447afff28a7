"""Logs, Events, metrics and probes, and a clean stop."""
import re
import signal
import time

import pytest

from cluster import wait_for
from cluster.objects import epoch, owner, taint, toleration
from support import ROOT, run

DECISION_FIELDS = {"ts", "level", "msg", "pod", "node", "taint", "rule", "deadline", "workload",
                   "fate", "detail"}


def test_each_decision_is_logged_sent_as_an_event_and_counted(scene):
    evictd = scene.start("-v")
    metric = evictd.metric
    assert metric("evictd_next_deadline_seconds") == float("inf")
    assert metric("evictd_evictions_total") == metric("evictd_watch_up", resource="pods") == 0
    uid = scene.pod("goes", toleration("a", 2), owned_by=owner("Job", "job"))["metadata"]["uid"]
    scene.pod("daemon", owned_by=owner("DaemonSet", "agent"))
    scene.pod("waits", toleration("a", 100))
    scene.pod("stays", toleration("a"))
    scene.pod("stuck", labels={"app": "web"})
    scene.pod("taken", toleration("a", 200))
    scene.budget("web")
    start = scene.taint(taint("a", "x"))

    line = scene.wait_log("evicted", "goes")
    assert set(line) >= DECISION_FIELDS
    assert (line["node"], line["taint"]) == (scene.node, "a=x:NoExecute")
    assert start + 1.99 < epoch(line["deadline"]) <= epoch(line["ts"]) <= time.time()
    for reason in ("EvictionScheduled", "TaintManagerEviction"):
        assert scene.wait_event("goes", reason)["involvedObject"]["uid"] == uid
    assert "goes" in scene.cluster.kubectl("-n", scene.namespace, "get", "events")
    assert scene.wait_log("evicted", "daemon")["fate"] == "stays-gone"

    scene.api.delete("Pod", scene.namespace, "taken")
    assert scene.wait_log("removed by others", "taken")["by"] == "other"
    for state in ("staying", "scheduled", "blocked"):
        assert metric("evictd_pods", state=state) == 1
    assert metric("evictd_evictions_total", method="eviction", workload="Job") == 1
    assert metric("evictd_eviction_lateness_seconds_count") == 2
    assert 80 < metric("evictd_next_deadline_seconds") <= 98
    assert 1 < metric("evictd_oldest_overdue_seconds") <= time.time() - start
    assert metric("evictd_tainted_nodes") == metric("evictd_watch_up", resource="pods") == 1
    assert metric("rest_client_requests_total", code="429", method="POST") >= 1

    lasted = scene.taint() - start
    scene.wait_event("waits", "EvictionCancelled")
    scene.wait_log("taint lifted", "daemon")
    assert metric("evictd_cancellations_total") == 2
    assert metric("evictd_taint_duration_seconds_sum") == pytest.approx(lasted, abs=1.5)
    assert metric("evictd_tainted_nodes") == metric("evictd_pods") == 0
    assert [line["msg"] for line in evictd.logs(pod=f"{scene.namespace}/goes")
            if line["level"] != "debug"] == ["scheduled", "evicted"]

    assert len(evictd.logs()) == evictd.output().count("\n")
    assert evictd.logs(level="debug") and scene.cluster.tokens["evictd"] not in evictd.output()
    assert scene.namespace not in evictd.get("/metrics")[1]


def test_metrics_are_those_of_the_docs(scene):
    table = (ROOT / "docs/observability.md").read_text().split("## Metrics")[1]
    documented = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.M))))
    text = scene.start(policy="defaults: {lead: 1s}").get("/metrics")[1]
    assert set(re.findall(r"^# TYPE (\w+)", text, re.M)) == documented


def test_probes(scene):
    evictd = scene.start()
    assert [evictd.get(route)[0] for route in ("/healthz", "/readyz", "/other")] == [200, 200, 404]
    assert evictd.metric("leader_election_master_status") == 1
    run("health", f"http://{evictd.address}/readyz")


def test_text_log(scene):
    evictd = scene.start("--logging-format=text", wait=False)
    scene.pod("pod")
    scene.taint(taint("a"))
    wait_for(lambda: re.search(
        rf"^\d{{4}}-\S+Z \w+ +evicted pod={scene.namespace}/pod node={scene.node} "
        r'taint=a:NoExecute rule=defaults deadline=\S+Z workload=None fate=lost detail=".+"$',
        evictd.output(), re.M), "the line")


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
def test_stop_with_work_in_hand(scene, signal_number):
    evictd = scene.start(leader_elect=True)
    scene.pod("waits", toleration("a", 100))
    scene.pod("stuck", labels={"app": "web"})
    scene.budget("web")
    scene.taint(taint("a"))
    scene.wait_log("blocked", "stuck")
    evictd.process.send_signal(signal_number)
    assert evictd.wait_exit(5) == 0
    assert evictd.logs()[-1]["msg"] == "stopped"
    assert scene.removals() == []
