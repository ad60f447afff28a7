"""Pods that another evictd left detached go back: by `evictd hand-back`, or at an upgrade."""
import pytest

from calling import Webhook, is_held
from cluster import objects
from cluster.objects import rule, taint
from draining import REPLACE, add_spare, deploy, eventually, pods
from replacing import assert_settles, detach_as_first_release, serving, wait_detached
from support import OWNER_RULES, READ_RULES, RULES, STATE_RULES, run, unique

pytestmark = [pytest.mark.usefixtures("kubelet"),
              pytest.mark.controllers("endpointslice", "garbage-collector")]
FIRST_RULES = READ_RULES + OWNER_RULES + STATE_RULES + [
    rule("delete", "pods"), rule("create", "pods/eviction events"), rule("patch", "pods/status")]


def test_hand_back_gives_back_pods_of_both_formats(scene):
    (kept,), (early,) = deploy(scene, "kept"), deploy(scene, "early", tolerations=[
        objects.toleration(REPLACE["key"])])
    spare = add_spare(scene, stalled=True)
    evictd = scene.start(policy="defaults: {replaceFirst: 10m}")
    scene.taint(REPLACE, objects.taint("cordon", effect="NoSchedule"))
    wait_detached(scene)
    evictd.kill()
    detach_as_first_release(scene, early)
    eventually(lambda: len(pods(scene)) == 4, "the replacements")
    scene.taint()

    command = ["hand-back", f"--kubeconfig={scene.cluster.kubeconfig}"]
    assert "add --yes" in run(*command, code=1).stderr
    assert wait_detached(scene) == [kept]
    assert "Gave back 2 detached pods" in run(*command, "--yes").stdout
    assert assert_settles(scene, "kept", 1, [scene.node], stuck=spare) == [kept]
    assert assert_settles(scene, "early", 1, [scene.node], stuck=spare) == [early]
    assert "Nothing to hand back" in run(*command).stdout


@pytest.mark.parametrize("rules", [RULES, FIRST_RULES], ids=["new-roles", "first-roles"])
def test_what_the_first_release_detached_goes_back_at_start(scene, rules):
    [old] = deploy(scene, "web")
    spare = add_spare(scene, stalled=True)
    user = unique("user")
    scene.cluster.add_user(user, rules)
    with serving(scene, web=1) as fewest:
        scene.taint(objects.taint("cordon", effect="NoSchedule"))
        detach_as_first_release(scene, old)
        eventually(lambda: len(pods(scene)) == 2, "the replacement")
        scene.start(kubeconfig=scene.cluster.write_kubeconfig(user))
        assert assert_settles(scene, "web", 1, [scene.node], stuck=spare) == [old]
    assert fewest("web") == 1 and scene.attempts() == []


def test_an_upgrade_in_the_middle_of_a_drain_has_no_downtime_and_leaves_no_pod(scene):
    (old,), (orphan,) = deploy(scene, "web"), deploy(scene, "deleted")
    scene.create(objects.budget(scene.namespace, "deleted", minAvailable=1))
    spare = add_spare(scene, stalled=True)
    with serving(scene, web=1) as fewest:
        scene.taint(objects.taint("evictd/drain", effect="NoSchedule"))
        for name in (old, orphan):
            detach_as_first_release(scene, name)
        scene.api.delete("Deployment", scene.namespace, "deleted")
        eventually(lambda: len(scene.api.items("ReplicaSet", scene.namespace)) == 1,
                   "the collector")
        scene.start()
        scene.wait_log("given back", old)
        assert wait_detached(scene) == [old]
        scene.kubelet.resume(spare)
        assert_settles(scene, "web", 1, [spare])
        assert_settles(scene, "deleted", 0, [])
    assert fewest("web") == 1


def test_a_pod_that_stays_detached_loses_the_autoscalers_annotation(scene):
    hook = Webhook(scene, count=1)
    [name] = deploy(scene, "web")
    add_spare(scene, stalled=True)
    scene.taint(taint("karpenter.sh/disrupted", effect="NoSchedule"))
    assert is_held(scene, name)
    wait_detached(scene)
    hook.leader.kill()
    scene.api.set_pod_status(scene.namespace, name, ready=False)
    run("hand-back", f"--kubeconfig={scene.cluster.kubeconfig}", "--yes")
    assert set(scene.api.get("Pod", scene.namespace, name)["metadata"]["annotations"]) == {
        "evictd/detached"}
