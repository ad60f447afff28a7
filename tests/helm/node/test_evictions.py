"""Evictions by an installed evictd, of real containers and across a change of leader."""
import re
import time

import pytest

import node
from cluster import objects, wait_for
from release import CONTROL_PLANE, SELECTOR, TAINT


def run_container(release, name, grace):
    containers = [{"name": "app", "image": node.SLEEPER}]
    release.api.create(objects.pod(release.apps, name, node.NAME, containers=containers,
                                   terminationGracePeriodSeconds=grace))
    wait_for(lambda: release.api.get("Pod", release.apps, name)["status"]["phase"] == "Running",
             "the container to start", 60)
    wait_for(lambda: "started" in release.cluster.kubectl("logs", f"-n={release.apps}", name),
             "the program to start")


def test_a_container_gets_sigterm_and_the_tuned_grace_period(release):
    def kubectl(*words):
        return release.cluster.kubectl(f"--namespace={release.apps}", *words)

    release.install("policy.defaults.terminationGracePeriod=8s",
                    tolerations=[objects.toleration(TAINT["key"]), CONTROL_PLANE])
    run_container(release, "web", grace=600)
    # The finalizer keeps the pod's status and Events readable after the container has ended.
    release.api.patch("Pod", release.apps, "web", {"metadata": {"finalizers": ["test/keep"]}})
    release.api.set_taints(node.NAME, CONTROL_PLANE, TAINT)

    evicted = release.wait_removal("web").time
    output = kubectl("logs", "web", "--follow", "--timestamps")
    signalled = objects.epoch(re.search(r"^(\S+) SIGTERM$", output, re.M)[1])
    ended = wait_for(lambda: release.api.get("Pod", release.apps, "web")["status"]
                     ["containerStatuses"][0]["state"].get("terminated"), "the container to end")
    assert evicted <= signalled
    assert ended["exitCode"] == 137
    # finishedAt is cut to whole seconds. Untuned, the wait would be 600 s; by default, 30.
    assert 8 - 1.5 <= objects.epoch(ended["finishedAt"]) - signalled < 20

    line = release.wait_log("evicted", pod=f"{release.apps}/web")
    assert (line["node"], line["fate"]) == (node.NAME, "lost")
    assert re.search(r"TaintManagerEviction .*maintenance", kubectl("describe", "pod", "web"))
    release.api.patch("Pod", release.apps, "web", {"metadata": {"finalizers": None}})


def test_on_the_only_node_evictd_goes_last(release):
    release.install()
    leader = release.leader()
    run_container(release, "web", grace=1)
    release.api.set_taints(node.NAME, CONTROL_PLANE, TAINT)
    victim = release.wait_removal("web")
    own = wait_for(lambda: release.cluster.audit.attempts(release.namespace, leader),
                   "the leader to turn to itself")
    assert victim.time < own[0].time


@pytest.mark.parametrize("standby_too", [False, True], ids=["leader", "both"])
def test_the_deadline_outlives_the_leader(release, standby_too):
    """The standby saw the taint appear. If it goes too, only the ledger can keep the deadline."""
    release.install()
    leader = release.leader()
    victim = release.add_victim("web", seconds=40)
    tainted = release.api.set_taints("web", TAINT)
    release.wait_log("scheduled", pod=victim)
    time.sleep(max(0, tainted + 15 - time.time()))
    release.kubectl("delete", "pod", f"--selector={SELECTOR}" if standby_too else leader)
    assert release.leader() != leader
    # A countdown that began again would end after 55 s.
    assert 40 <= release.wait_removal("web", timeout=90).time - tainted < 50
