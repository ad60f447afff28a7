"""The guard with evictd in its image, a real pod to protect, and the built-in controller."""
import json

import pytest

import node
from cluster import objects, stop, wait_for
from release import TAINT
from support import run


@pytest.fixture
def built_in(cluster):
    # Alone, it misses new taints: it needs the DaemonSet controller's index of pods by node.
    process = cluster.start_controller_manager(
        controllers="taint-eviction-controller,daemonset-controller")
    yield
    stop(process)


@pytest.mark.usefixtures("built_in")
def test_a_budget_keeps_a_running_pod_until_the_uninstall_hands_it_back(release):
    def marks():
        return release.cluster.audit.requests(0, release.apps, agent="kube-controller-manager",
                                              resource="pods/status")

    def web():
        return release.api.items("Pod", release.apps)

    release.install(tolerations=[{"operator": "Exists"}])
    release.wait_log("guard active")
    release.api.create(objects.pod(release.apps, "web", node.NAME, labels={"app": "web"},
                                   containers=[{"name": "app", "image": node.SLEEPER}],
                                   terminationGracePeriodSeconds=1))
    release.api.create(objects.budget(release.apps, "web"))
    wait_for(lambda: web()[0]["status"]["phase"] == "Running", "the pod to run", 60)
    release.api.set_taints(node.NAME, TAINT)
    release.wait_log("blocked", pod=f"{release.apps}/web")
    wait_for(lambda: len(marks()) >= 5, "the built-in controller to give up", 60)
    assert {request.code for request in marks()} == {422}
    assert not release.cluster.audit.requests(user=release.account, code=403)
    config = f"--kubeconfig={release.cluster.kubeconfig}"
    assert json.loads(run("plan", "-ojson", config).stdout)["guard"] == "active"

    release.uninstall()
    wait_for(lambda: not web(), "the kubelet to end the pod", 60)
    assert release.cluster.audit.removals(release.apps, "web", "kube-controller-manager")
