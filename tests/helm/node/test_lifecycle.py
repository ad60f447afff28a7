"""Install, test, upgrade, rollback and uninstall."""
import re

import pytest

from chart import OPTIONS
from cluster import objects, wait_for
from release import TAINT


@pytest.mark.usefixtures("helm")
def test_it_installs_evicts_passes_its_test_and_uninstalls(release):
    assert "helm test" in release.install()
    assert len(release.processes()) == 2
    release.add_victim("web")
    release.api.set_taints("web", TAINT)
    assert release.wait_removal("web").resource == "pods/eviction"
    assert "Succeeded" in release.helm("test", "evictd").stdout
    assert not release.cluster.audit.requests(user=release.account, code=403)
    release.uninstall()


@pytest.mark.usefixtures("helm")
def test_an_upgrade_retunes_the_running_pods(release):
    release.install()
    before = release.processes()
    victim = release.add_victim("web", seconds=3600)
    tainted = release.api.set_taints("web", TAINT)
    release.wait_log("scheduled", pod=victim)
    release.upgrade("policy.defaults.maxToleration=10s")
    assert release.wait_removal("web").time >= tainted + 10
    assert release.processes() == before


@pytest.mark.usefixtures("helm")
def test_upgrade_and_rollback_keep_ledger_and_lease(release):
    def state():
        return (release.api.get("ConfigMap", release.namespace, "evictd-ledger").get("data", {}),
                release.api.get("Lease", release.namespace, "evictd")["spec"])

    release.install()
    victim = release.add_victim("web", seconds=3600)
    release.api.set_taints("web", TAINT)
    deadline = release.wait_log("scheduled", pod=victim)["deadline"]
    wait_for(lambda: state()[0].get("starts"), "the ledger")
    # With no replica left, nobody can put back what Helm might wipe.
    release.upgrade("replicaCount=0")
    wait_for(lambda: not release.pods(), "the pods to end", 60)
    before = state()
    assert before[0]["starts"] and before[1]["renewTime"]
    release.upgrade("additionalLabels.team=a")
    assert state() == before
    release.helm("rollback", "evictd", "2")
    assert state() == before

    release.helm("rollback", "evictd", "1", "--wait")
    again = release.wait_log("scheduled", pod=victim)["deadline"]
    assert objects.epoch(again) == pytest.approx(objects.epoch(deadline), abs=1.1)


@pytest.mark.usefixtures("helm")
def test_a_deleted_ledger_and_lease_come_back_and_are_still_uninstalled(release):
    release.install()
    release.kubectl("delete", "configmap/evictd-ledger", "lease/evictd", "--wait=false")
    release.add_victim("web", seconds=3600)
    release.api.set_taints("web", TAINT)
    wait_for(lambda: len(release.kubectl("get", "configmap/evictd-ledger", "lease/evictd",
                                         "--ignore-not-found", "-oname").split()) == 2,
             "both to be back", 60, 0.5)
    wait_for(lambda: release.kubectl("get", "lease/evictd", "-ojsonpath={..ownerReferences}"),
             "the renewal that gives the Lease its owner", 30, 0.5)
    release.upgrade("policy.defaults.lead=1s")
    release.uninstall()


def test_helm_test_fails_on_a_policy_that_only_evictd_can_fault(release):
    release.install()
    release.upgrade("policy.rules[0].name=twice,policy.rules[1].name=twice")
    release.wait_log("policy rejected")
    assert release.helm("test", "evictd", check=False).returncode != 0
    assert "is taken" in release.kubectl("logs", "evictd-test", "--container=policy")


def test_a_dry_run_removes_nothing_until_it_goes_live(release):
    assert "DRY RUN" in release.install("policy.dryRun=true")
    victim = release.add_victim("web")
    release.api.set_taints("web", TAINT)
    release.wait_log("would evict", pod=victim)
    rights = release.kubectl("auth", "can-i", "--list", f"--as={release.account}")
    assert re.findall(r"^(pods\S*) .*\[(.*)\]$", rights, re.M) == [("pods", "list watch patch")]
    assert not release.cluster.audit.attempts(release.apps)
    release.upgrade("policy.dryRun=false")
    release.wait_removal("web")


def test_replicas_spread_over_nodes_and_zones(release):
    for name in ("a-1", "a-2", "b-1", "b-2"):
        release.api.add_node(name, {"kubernetes.io/os": "linux", "pool": "many",
                                    "topology.kubernetes.io/zone": name[0]})
    release.install("nodeSelector.pool=many", wait=False)

    def zones():
        placed = [pod["spec"]["nodeName"][0] for pod in release.pods() if "nodeName" in pod["spec"]]
        return len(placed) == 2 and sorted(placed)
    assert wait_for(zones, "both replicas to be scheduled") == ["a", "b"]


@pytest.mark.usefixtures("helm")
def test_the_optional_objects_install_and_the_flow_schema_takes_renewals(release):
    without_operator = OPTIONS.keys() - {"serviceMonitor", "prometheusRule"}
    release.install(**{name: OPTIONS[name] for name in without_operator})
    series = ('apiserver_flowcontrol_dispatched_requests_total{flow_schema='
              f'"evictd-{release.namespace}",priority_level="leader-election"}}')
    assert series in release.api.raw("GET", "/metrics")[1].decode()
    assert release.api.get("ResourceQuota", release.namespace, "evictd")["status"]["used"] == {
        "pods": "2"}
    release.uninstall()
