"""Proves the recipes of docs/tuning.md, as they are written there.

Those for drains are also part of the policy in draining.py.
"""
import re
import time

import pytest
import yaml

from cluster import stop, wait_for
from cluster.objects import UNREACHABLE, epoch, owner, taint, timestamp, toleration
from planning import by_name
from recipes import BLINK, COMBINABLE, DRY_RUN, LEAD, RECIPES, SPOT, STOP, joined, key_of
from scene import SLACK, sleep_until
from support import ROOT, run


@pytest.mark.parametrize("title", RECIPES)
def test_recipe_is_a_whole_policy(title, tmp_path):
    (tmp_path / "policy.yaml").write_text(RECIPES[title])
    assert run("check-config", tmp_path / "policy.yaml").stderr == ""


def test_no_recipe_shadows_another(tmp_path):
    (tmp_path / "policy.yaml").write_text(joined(*COMBINABLE))
    assert run("check-config", tmp_path / "policy.yaml").stderr == ""


def assert_scheduled(case, name, start, wait, rule):
    line = case.wait_log("scheduled", name)
    assert line["rule"] == rule and -0.1 < epoch(line["deadline"]) - start - wait < SLACK, line


def test_the_readmes_policy_starts_a_replacement_and_moves_no_deadline(scene):
    values = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    scene.start(policy=yaml.safe_dump(yaml.safe_load(values)["policy"]))
    scene.pod("web", labels={"pod-template-hash": "h"}, owned_by=owner("ReplicaSet", "web-h"))
    scene.add_node()
    start = scene.taint(taint(UNREACHABLE))
    assert_scheduled(scene, "web", start, 300, "failover")
    assert "replaceAfter 0s" in run("explain", f"-n={scene.namespace}", "web",
                                    f"--kubeconfig={scene.cluster.kubeconfig}").stdout


@pytest.mark.policy(joined(*COMBINABLE))
class TestRecipesCombined:
    VM = {"labels": {"app": "vm"}, "owned_by": owner("VirtualMachineInstance", "vm")}

    def test_failover_leaves_stateful_pods_alone(self, case):
        patient = toleration(UNREACHABLE, 6000)
        case.pod("postgres", patient, **self.DATABASE_POD)
        case.pod("queue", patient, owned_by=owner("StatefulSet", "queue"))
        case.pod("vm", **self.VM)
        start = case.taint(taint(UNREACHABLE))
        assert_scheduled(case, "postgres", start, 6000, "database")
        assert_scheduled(case, "queue", start, 6000, "stateful")
        assert_scheduled(case, "vm", start, 300, "operators")

    @pytest.mark.parametrize("cause", [taint("maintenance"), taint(key_of(BLINK)),
                                       taint("evictd/drain", effect="NoSchedule")])
    def test_a_vm_is_not_forced_while_it_migrates(self, case, cause):
        case.pod("vm", **self.VM)
        case.pod("osd", labels={"app": "rook-ceph-osd"})
        case.budget("vm")
        case.budget("rook-ceph-osd")
        case.taint(cause)
        assert [case.wait_log("blocked", name)["rule"] for name in ("vm", "osd")] == [
            "operators", "ceph"]
        plan = run("plan", case.node, "-ojson", f"--kubeconfig={case.cluster.kubeconfig}").stdout
        assert [item["forceAt"] for item in by_name(plan).values()] == [None, None]
        case.api.allow_disruptions(case.namespace, "vm", 1)
        assert case.removal("vm").resource == "pods/eviction"

    def test_no_rule_holds_a_pod_on_a_spot_node(self, case):
        case.pod("postgres", **self.DATABASE_POD)
        case.pod("vm", **self.VM)
        case.pod("job", owned_by=owner("Job", "job"),
                 annotations={"karpenter.sh/do-not-disrupt": "true"})
        case.budget("postgres")
        case.budget("vm")
        start = case.taint(taint(key_of(SPOT), effect="NoSchedule"))
        for name, wait in (("job", 0), ("postgres", 5), ("vm", 5)):
            case.assert_removed(name, start + wait)

    def test_do_not_disrupt(self, case):
        case.pod("job", owned_by=owner("Job", "job"),
                 annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})
        start = case.taint(taint("evictd/drain", effect="NoSchedule"))
        assert_scheduled(case, "job", start, 3600, "unsafe-job")

    def test_failover(self, case):
        admitted = case.pod("usual")["spec"]["tolerations"]
        assert toleration(UNREACHABLE, 300) in admitted
        case.pod("shorter", toleration(UNREACHABLE, 5))
        case.pod("unlimited", toleration(UNREACHABLE))
        start = case.taint(taint(UNREACHABLE))
        case.assert_removed("shorter", start + 5)
        case.assert_removed("usual", start + 60)
        case.assert_untouched("unlimited", until=start + 61)

    def test_spot(self, case):
        case.pod("free")
        case.pod("guarded", labels={"app": "web"})
        case.pod("tolerant", toleration(key_of(SPOT), effect="NoSchedule"))
        case.budget("web")
        start = case.taint(taint(key_of(SPOT), effect="NoSchedule"))
        assert case.assert_removed("free", start).body["deleteOptions"]["gracePeriodSeconds"] == 15
        assert case.assert_removed("guarded", start + 5).body["gracePeriodSeconds"] == 15
        case.assert_untouched("tolerant", until=start + 15)

    def test_blink(self, case):
        case.pod("plain")
        case.pod("brief", toleration(key_of(BLINK), 2))
        for _ in range(3):
            sleep_until(case.taint(taint(key_of(BLINK))) + 5)
            case.taint()
        start = case.taint(taint(key_of(BLINK)))
        case.assert_removed("plain", start + 30)
        case.assert_removed("brief", start + 30)

    DATABASE_POD = {"labels": {"app": "postgres"}, "owned_by": owner("StatefulSet", "postgres")}

    def test_database(self, case):
        until = int(time.time()) + 45
        case.pod("plain", **self.DATABASE_POD)
        case.pod("backup", annotations={"evictd/hold-until": timestamp(until)}, **self.DATABASE_POD)
        case.assert_removed("plain", case.taint(taint("maintenance")) + 30)
        case.assert_removed("backup", until)

    def test_database_budget_yields_only_to_a_failed_node(self, case):
        case.pod("pod", toleration(UNREACHABLE, 1), **self.DATABASE_POD)
        case.budget("postgres")
        sleep_until(case.taint(taint("maintenance")) + 50)
        assert {request.code for request in case.attempts()} == {429}
        assert case.evictd.metric("evictd_policy_setting_seconds", rule="database",
                                  setting="forceAfter") == float("inf")
        failed = case.taint(taint("maintenance"), taint(UNREACHABLE))
        assert case.assert_removed("pod", failed + 1).verb == "delete"


def test_dry_run(scene):
    evictd = scene.start(policy=DRY_RUN)
    scene.pod("due")
    scene.pod("later", toleration("a", 300))
    start = scene.taint(taint("a"))
    assert 59.9 < epoch(scene.wait_log("scheduled", "later")["deadline"]) - start < 63
    scene.wait_log("would evict", "due")
    scene.assert_untouched("due", until=start + 1)
    assert evictd.metric("evictd_evictions_total", method="dry-run") == 1
    evictd.write_policy(DRY_RUN.replace("dryRun: true\n", ""))
    scene.removal("due")


def test_stop_everything(scene):
    running = scene.start()
    scene.pod("pod", toleration("a", 3))
    start = scene.taint(taint("a"))
    scene.wait_log("scheduled", "pod")
    running.stop()
    paused = scene.start(policy=STOP, namespace=running.namespace)
    paused.wait_metric("evictd_pods", 1, state="paused")
    scene.assert_untouched("pod", until=start + 4)
    paused.write_policy("{}")
    scene.removal("pod")


def test_lead_and_detection_of_the_built_in(scene):
    evictd = scene.start(policy=LEAD)
    scene.pod("early", toleration("a", 33))
    scene.pod("guarded", toleration("a", 4), labels={"app": "web"})
    scene.budget("web")
    assert evictd.metric("evictd_builtin_controller_detected") == 0
    # The built-in misses new taints without a pod index, which one of the other two makes.
    built_in = scene.cluster.start_controller_manager(
        "--node-monitor-grace-period=1h",
        controllers="taint-eviction-controller,daemonset-controller,node-lifecycle-controller")
    try:
        start = scene.taint(taint("a"))
        assert scene.assert_removed("early", start + 3).resource == "pods/eviction"
        wait_for(lambda: scene.audit.removals(scene.namespace, "guarded",
                                              "kube-controller-manager"), "the built-in's delete")
    finally:
        stop(built_in)
    assert scene.removals("guarded") == []
    assert scene.wait_log("removed by others", "guarded")["by"] == "built-in"
    evictd.wait_log("built-in controller detected")
    assert evictd.metric("evictd_builtin_controller_detected") == 1
    assert evictd.metric("evictd_pods_removed_by_others_total", by="built-in") == 1
