"""A real Prometheus scrapes the release, and evaluates the dashboard and the alerts."""
import json
import math
import re
import subprocess
import urllib.request
from contextlib import suppress
from urllib.parse import urlencode

import pytest

from chart import DASHBOARD, HELMS
from cluster import objects, stop, wait_for
from release import TAINT

QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Prometheus:
    """Scrapes the Service's endpoints, with the labels that a ServiceMonitor would give them."""

    def __init__(self, release, folder):
        self.address = f"127.0.0.1:{release.cluster.sandbox.reserve_port()}"
        self.rules = HELMS[-1].rules(selector=f'job="evictd", namespace="{release.namespace}"')
        # Debian builds Prometheus without Kubernetes service discovery.
        subset, = json.loads(release.kubectl("get", "endpoints/evictd", "-ojson"))["subsets"]
        targets = [f"{item['ip']}:{subset['ports'][0]['port']}"
                   for item in subset.get("addresses", []) + subset.get("notReadyAddresses", [])]
        (folder / "rules.yaml").write_text(json.dumps(self.rules))
        (folder / "config.yaml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "evictd", "static_configs": [
                {"targets": targets, "labels": {"namespace": release.namespace}}]}]}))
        self.process = release.cluster.sandbox.spawn([
            "prometheus", f"--config.file={folder}/config.yaml", f"--storage.tsdb.path={folder}/db",
            f"--web.listen-address={self.address}"])

    def values(self, query):
        url = f"http://{self.address}/api/v1/query?{urlencode({'query': query})}"
        with HTTP.open(url, timeout=30) as reply:
            return [float(item["value"][1]) for item in json.load(reply)["data"]["result"]]

    def wait(self, query):
        def answered():
            with suppress(OSError):
                return self.values(query)
        wait_for(answered, query, 60, 0.5)


@pytest.fixture
def prometheus(release, tmp_path):
    release.install("policy.defaults.forceAfter=2s")
    server = Prometheus(release, tmp_path)
    server.wait('count(up{job="evictd"} == 1) == 2')
    yield server
    stop(server.process)


def cause_a_bit_of_everything(release):
    release.api.create(objects.budget(release.apps, "guarded"))
    release.add_victim("evicted")
    release.add_victim("forced", labels={"app": "guarded"})
    release.add_victim("waiting", seconds=3600)
    for name in ("evicted", "forced", "waiting"):
        release.api.set_taints(name, TAINT)
    assert release.wait_removal("evicted").resource == "pods/eviction"
    assert release.wait_removal("forced").verb == "delete"
    release.api.set_taints("evicted")
    moved = release.add_lone_replica("moved")
    release.api.set_taints("moved", TAINT)
    release.wait_log("recovered", pod=f"{release.apps}/{moved}")


def test_dashboard_alerts_and_metrics(release, prometheus):
    cause_a_bit_of_everything(release)
    prometheus.wait("sum(evictd_taint_duration_seconds_count) > 0")
    prometheus.wait("sum(evictd_recovery_seconds_count) > 0")
    prometheus.wait("sum(evictd_downtime_seconds_count) > 0")
    assert not release.cluster.audit.requests(user=release.account, code=403)

    assert QUERIES
    for query in QUERIES:
        values = prometheus.values(
            re.sub(r"\$__(range|rate_interval)", "5m", query).replace("$namespace", ".*"))
        assert values and all(map(math.isfinite, values)), query

    # An alert on a misspelt metric or label would stay silent for ever.
    for rule in prometheus.rules["groups"][0]["rules"]:
        for series in re.findall(r"\w+\{.*?\}", rule["expr"]):
            assert prometheus.values(series), series

    for pod in release.pods():
        with HTTP.open(f"http://{pod['status']['podIP']}:8080/metrics", timeout=30) as reply:
            subprocess.run(["promtool", "check", "metrics"], input=reply.read(), check=True)

    prometheus.wait('ALERTS{alertname="EvictdForcedDeletes", alertstate="firing"}')
    # It is pending while the replacement starts, and until the rules are next evaluated.
    prometheus.wait('absent(ALERTS{alertname=~"EvictdPodsUnrecovered|EvictdWorkloadDown"})')
    assert prometheus.values("count(ALERTS)") == [1]
    release.upgrade("replicaCount=0")
    prometheus.wait('ALERTS{alertname="EvictdNoLeader"}')
