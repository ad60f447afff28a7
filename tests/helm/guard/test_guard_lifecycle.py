"""The guard through Helm's install, upgrade, rollback and uninstall, and when it is broken."""
import json
import subprocess
import time

import pytest
import yaml

from chart import CHART
from cluster import objects, wait_for
from draining import add_spare, deploy
from replacing import assert_settles, wait_detached


@pytest.mark.usefixtures("helm")
def test_it_works_after_an_uninstall_and_a_second_install(scene, release):
    for _ in range(2):
        release.install()
        held = scene.taint_new_pod()
        scene.assert_restrained(held)
        release.uninstall()
        scene.assert_built_in_deletes(held)
        wait_for(lambda: not release.leftovers(), "nothing to be left")
        scene.assert_built_in_deletes(scene.taint_new_pod())
        time.sleep(2)  # the API server drops its cache of the parameter a second after the policy


def test_an_uninstall_gives_a_detached_pod_back(scene, release):
    release.install()
    [old] = deploy(scene, "web")
    spare = add_spare(scene, stalled=True)
    scene.taint(objects.taint("evictd/drain", effect="NoSchedule"))
    wait_detached(scene)
    release.uninstall()
    assert assert_settles(scene, "web", 1, [scene.node], stuck=spare) == [old]


@pytest.mark.usefixtures("helm")
def test_an_image_that_cannot_start_leaves_no_release_and_no_rights(release):
    release.node.image_starts = False
    release.helm("install", "evictd", CHART, "--set=image.repository=missing")
    release.helm("uninstall", "evictd", "--timeout=5s", check=False)
    wait_for(lambda: not release.leftovers(), "nothing to be left")
    assert "not found" in release.helm("status", "evictd", check=False).stderr


@pytest.mark.usefixtures("helm")
def test_upgrade_and_rollback_switch_it_on_and_off(scene, release):
    def check(active):
        release.wait_rollout()
        release.wait_guard(int(active))
        verdict = scene.assert_restrained if active else scene.assert_built_in_deletes
        verdict(scene.taint_new_pod())
        wait_for(lambda: scene.guard_in_plan() == ("active" if active else "off"), "plan to agree")

    release.install(guard=False)
    check(False)
    release.upgrade("guard.enabled=true")
    check(True)

    # A change to the parameter's own annotations keeps the expiry.
    for change in (lambda: release.upgrade("additionalAnnotations.team=a"),
                   lambda: release.helm("rollback", "evictd", "2")):
        leader = release.wait_rollout()
        with leader.frozen():
            change()
            assert release.expiry()
    release.upgrade("guard.enabled=false")
    check(False)
    release.helm("rollback", "evictd", "2")
    check(True)
    release.helm("rollback", "evictd", "1")
    check(False)


def test_a_dry_run_lets_the_built_in_through_at_once(scene, release):
    release.install()
    held = scene.taint_new_pod()
    scene.assert_restrained(held)
    release.upgrade("policy.dryRun=true")
    wait_for(lambda: not release.expiry(), "the guard to end", 5)
    release.wait_guard(0)
    scene.assert_built_in_deletes(scene.taint_new_pod())
    assert "hand-back" in release.leader().wait_log("guard ended")["detail"]
    scene.evictd_command("hand-back", "--yes")
    scene.assert_built_in_deletes(held)

    release.upgrade("policy.dryRun=false")
    release.wait_guard(1)
    scene.assert_restrained(scene.taint_new_pod())


def test_a_deleted_binding_shows_in_the_metric_the_log_and_the_alert(scene, release, tmp_path):
    def scrape():
        return {(name, number): replica.metric(name)
                for number, replica in enumerate(release.node.running())
                for name in ("evictd_guard_active", "evictd_dry_run")}

    release.install()
    before = scrape()
    release.api.delete("ValidatingAdmissionPolicyBinding", None, release.cluster_name)
    release.wait_guard(0, timeout=60)
    after = scrape()
    scene.assert_built_in_deletes(scene.taint_new_pod())
    assert "binding" in release.leader().wait_log("guard inactive")["error"]
    wait_for(lambda: scene.guard_in_plan() == "inactive", "plan to agree")

    # promtool replays the two scrapes, five minutes each, through the release's own rule.
    rendered = release.helm(
        "template", "evictd", CHART, "--kube-version=1.30.0", "--set=prometheusRule.enabled=true",
        "--show-only=templates/prometheusrule.yaml",
        values=json.loads(release.helm("get", "values", "evictd", "-ojson").stdout))
    rules = yaml.safe_load(rendered.stdout)["spec"]
    rule, = (each for each in rules["groups"][0]["rules"] if each["alert"] == "EvictdGuardInactive")
    series = [{"series": f'{name}{{job="evictd", namespace="{release.namespace}", instance="{n}"}}',
               "values": f"{before[name, n]:g}x4 {after[name, n]:g}x4"} for name, n in before]
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    (tmp_path / "cases.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [{
        "interval": "1m", "input_series": series, "alert_rule_test": [
            {"eval_time": "4m", "alertname": rule["alert"]},
            {"eval_time": "6m", "alertname": rule["alert"], "exp_alerts": [
                {"exp_labels": rule["labels"], "exp_annotations": rule["annotations"]}]}]}]}))
    subprocess.run(["promtool", "test", "rules", "cases.yaml"], cwd=tmp_path, check=True)
