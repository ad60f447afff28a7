"""A changed policy file takes effect at once, and a bad one never does."""
import os
import signal
import time

from cluster.objects import epoch, taint
from support import unique


def grace(**seconds):
    return "rules:\n" + "".join(f"  - {{match: {{podLabels: {{app: {app}}}}}, gracePeriod: {s}}}\n"
                                for app, s in seconds.items())


def assert_reloads(evictd, change):
    count = len(evictd.logs("policy loaded"))
    before = time.time()
    change()
    assert epoch(evictd.wait_log("policy loaded", count + 1)["ts"]) - before < 2


def test_reload_moves_running_deadlines_both_ways(scene):
    evictd = scene.start(policy=grace(sooner=60, later=4))
    for name in ("sooner", "later"):
        scene.pod(name, labels={"app": name})
    start = scene.taint(taint("a"))
    scene.wait_log("scheduled", "later")
    assert_reloads(evictd, lambda: evictd.write_policy(grace(sooner=4, later=7)))
    scene.assert_removed("sooner", start + 4)
    scene.assert_removed("later", start + 7)
    assert len(scene.logs("moved", "sooner")) == len(scene.logs("moved", "later")) == 1
    assert evictd.metric("evictd_config_reloads_total", result="success") == 1


def test_reload_finds_the_pods_under_a_new_drain_taint(scene):
    evictd = scene.start(policy="{}")
    scene.pod("pod")
    scene.assert_untouched("pod", until=scene.taint(taint("a", effect="NoSchedule")) + 1)
    evictd.write_policy("drainTaints: [a]")
    scene.removal("pod")


def test_configmap_symlink_swap(scene, tmp_path):
    def publish(seconds):
        """As the kubelet does, here with files of one size and time."""
        folder = tmp_path / unique("..version")
        folder.mkdir()
        (folder / "policy.yaml").write_text(f"defaults: {{lead: {seconds}}}")
        os.utime(folder / "policy.yaml", (1, 1))
        (tmp_path / "..data_tmp").symlink_to(folder.name)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    publish(1)
    (tmp_path / "policy.yaml").symlink_to("..data/policy.yaml")
    evictd = scene.start(f"--config={tmp_path}/policy.yaml")
    for seconds in (2, 3):
        assert_reloads(evictd, lambda: publish(seconds))
        assert evictd.metric("evictd_policy_setting_seconds", setting="lead") == seconds


def test_edit_in_place_and_sighup(scene):
    evictd = scene.start(policy="maxNodesPerMinute: 1")
    assert_reloads(evictd, lambda: evictd.policy_path.write_text("maxNodesPerMinute: 2"))
    assert evictd.metric("evictd_limit", limit="maxNodesPerMinute") == 2
    assert_reloads(evictd, lambda: evictd.process.send_signal(signal.SIGHUP))


def test_sighup_without_a_policy_file_is_harmless(scene):
    evictd = scene.start()
    evictd.process.send_signal(signal.SIGHUP)
    scene.pod("pod")
    scene.assert_removed("pod", scene.taint(taint("a")))


def test_bad_empty_or_missing_file_never_replaces_a_good_policy(scene):
    evictd = scene.start(policy="paused: true")
    scene.pod("pod")
    scene.taint(taint("a"))

    evictd.write_policy("paused: false\ndefaults:\n  gracePeriud: 1s\n")
    complaint = str(evictd.wait_log("policy rejected"))
    assert "policy.yaml:3" in complaint and "gracePeriod" in complaint
    assert evictd.metric("evictd_config_last_reload_successful") == 0
    assert evictd.metric("evictd_config_reloads_total", result="failure") == 1
    for change in (lambda: evictd.write_policy(""), evictd.policy_path.unlink):
        change()
        evictd.process.send_signal(signal.SIGHUP)
        scene.assert_untouched("pod", until=time.time() + 1.5)
        assert evictd.metric("evictd_paused") == 1

    evictd.write_policy("{}")
    scene.removal("pod")
    assert evictd.metric("evictd_config_last_reload_successful") == 1
