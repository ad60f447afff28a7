"""A detached pod goes back only when its workload can spare whichever pod is then deleted."""
import time

import pytest

from calling import cordon, evict_until_gone, is_held
from commanding import Command
from draining import (add_spare, create, deploy, edit, eventually, is_leaving, is_ready, kill_node,
                      pods)
from mishaps import (DRAIN, FAILS_OVER, MARKS, REPLACE_AFTER, TEMPTATION, deploy_lone, emptying,
                     evicted, name_of, push_release, real_patches, report_node, report_pods,
                     staying, wait_failure_taints, wait_replacements)
from replacing import DETACHED, admit_patches, assert_settles, detached, try_labels, wait_detached
from scene import SLACK, sleep_until
from servers import hanging_webhook, webhook
from support import run
from test_floor import counting, fewest, set_ready

pytestmark = MARKS
# A node that has returned reports its pods within 10 s, and evictd allows it this long.
PODS_REPORTED_WITHIN = 15


def test_held_pods_of_a_machine_that_dies_keep_their_replacements(case):
    apps = [f"app-{number}" for number in range(8)]
    old = deploy_lone(case, apps)
    spare = add_spare(case, stalled=True)
    cordon(case)
    assert [is_held(case, name) for name in old] == [True] * 8
    new = wait_replacements(case, old, 8)
    report_node(case, "Unknown")
    wait_failure_taints(case, 2)
    # Kubernetes sets the pods of a full node unready one by one, so these look Ready for a while.
    for name in old:
        time.sleep(0.5)
        report_pods(case, [name], False)
    time.sleep(TEMPTATION)
    assert staying(case) - set(old) == new
    case.kubelet.resume(spare)
    evict_until_gone(case, old, lambda _: 1, 30)
    assert {assert_settles(case, app, 1, [spare], stuck=case.node)[0] for app in apps} == new


def fail_over(case, replicas=1):
    """The node dies, and the replacements don't start. Returns the old and the new pods."""
    old = deploy(case, "web", replicas, labels=FAILS_OVER)
    add_spare(case, stalled=True)
    kill_node(case)
    return old, sorted(wait_replacements(case, old, replicas))


def test_a_restarted_pod_that_is_ready_5_s_after_its_node_outlives_a_slow_replacement(case):
    [old], [new] = fail_over(case)
    report_pods(case, [new], False)
    case.api.patch("Pod", case.namespace, f"{old}/status", {"status": {"containerStatuses": [
        {"name": "app", "image": "app", "imageID": "", "ready": False, "restartCount": 1}]}})
    report_node(case, "True")
    wait_failure_taints(case, 0)
    time.sleep(5)
    assert old in staying(case)
    report_pods(case, [old], True)
    assert assert_settles(case, "web", 1, [case.node], stuck=case.nodes[1]) == [old]
    assert case.attempts() == []


def test_a_pod_that_stays_unready_when_its_node_returns_keeps_its_replacement(case):
    _, [new] = fail_over(case)
    report_node(case, "True")
    wait_failure_taints(case, 0)
    time.sleep(PODS_REPORTED_WITHIN + TEMPTATION)
    assert new in staying(case)
    case.kubelet.resume(case.nodes[1])
    assert assert_settles(case, "web", 1, case.nodes[1:]) == [new]


@pytest.mark.parametrize("age", [600, 0], ids=["long-before", "same-second"])
def test_a_ready_condition_from_before_the_failure_costs_no_replacement(case, age):
    [old] = deploy(case, "web", labels=FAILS_OVER)
    spare = add_spare(case, stalled=True)
    sleep_until(int(time.time()) + 1)
    set_ready(case, old, True, since=time.time() - age)
    report_node(case, "Unknown")
    [new] = wait_replacements(case, [old])
    report_node(case, "True")
    wait_failure_taints(case, 0)
    time.sleep(5)
    report_pods(case, [old], False)
    time.sleep(PODS_REPORTED_WITHIN)
    assert new in staying(case)
    case.kubelet.resume(spare)
    assert assert_settles(case, "web", 1, [spare]) == [new]


def test_a_scale_down_in_a_failover_costs_only_the_replacement_that_is_not_wanted(case):
    _, new = fail_over(case, 4)
    edit(case, "Deployment", "web", replicas=3)
    eventually(lambda: not staying(case).issuperset(new), "the scale-down")
    time.sleep(10 + TEMPTATION)  # evictd reads an owner at least every 10 s.
    assert len(staying(case).intersection(new)) == 3
    case.kubelet.resume(case.nodes[1])
    serving = eventually(lambda: len(ready := {
        name_of(pod) for pod in pods(case) if is_ready(pod) and not is_leaving(pod)}) == 3
        and ready, "three Ready pods")
    assert serving < set(new)


def test_a_failover_detaches_no_pod_while_its_replica_set_is_deleting_one(case):
    """The ReplicaSet would never see that deletion, and create nothing for five minutes."""
    old = deploy(case, "web", 2, labels=FAILS_OVER)
    spare = add_spare(case)
    with hanging_webhook(case, old[0], "DELETE") as held:
        edit(case, "Deployment", "web", replicas=1)
        eventually(lambda: held, "the ReplicaSet's delete")
        kill_node(case)
        time.sleep(REPLACE_AFTER + 3)
        assert real_patches(case) == []
    eventually(lambda: spare in case.running("web").values(), "the replacement")


def start_stuck_release(case, app):
    """No new pod starts from now on. Returns the spare node."""
    case.kubelet.stall(case.node)
    spare = add_spare(case, stalled=True)
    time.sleep(1)  # A Deployment scales down its oldest ReplicaSet first, by whole seconds.
    push_release(case, app, "2")
    eventually(lambda: pods(case, f"app={app},version=2"), "the release")
    return spare


def lose_replica_set(case, app):
    """The next release scales the first ReplicaSet to 0, as that has no available pod."""
    def first():
        return case.api.items("ReplicaSet", case.namespace, labelSelector=f"app={app},!version")[0]

    eventually(lambda: not first()["status"].get("availableReplicas"), "the ReplicaSet's status")
    push_release(case, app, "3")
    eventually(lambda: first()["spec"]["replicas"] == 0, "the first ReplicaSet to be at 0")


@pytest.mark.parametrize("by", ["drain", "caller"])
def test_a_pod_that_its_replica_set_no_longer_wants_serves_on_when_the_drain_is_given_up(case, by):
    [old] = deploy(case, "web")
    start_stuck_release(case, "web")
    with counting(case) as counts:
        if by == "drain":
            Command(case, "drain", case.node, "--yes").sees("is cordoned")
        else:
            cordon(case)
            assert is_held(case, old)
        wait_detached(case)
        lose_replica_set(case, "web")
        Command(case, "undrain", case.node).ends(0) if by == "drain" else cordon(case, False)
        time.sleep(TEMPTATION)
        assert old in staying(case)
        for node in case.nodes:
            case.kubelet.resume(node)
        eventually(lambda: len(pods(case)) == len(pods(case, "version=3")) == 1, "the release")
        assert_settles(case, "web", 1, case.nodes)
    assert fewest(counts("web")) == 1


def test_undrain_waits_until_no_pod_is_detached(case):
    [old] = deploy(case, "web")
    start_stuck_release(case, "web")
    Command(case, "drain", case.node, "--yes").sees("is cordoned")
    wait_detached(case)
    lose_replica_set(case, "web")
    undrain = Command(case, "undrain", case.node, "--wait").goes_on(TEMPTATION)
    assert detached(pods(case)) == [old]
    for node in case.nodes:
        case.kubelet.resume(node)
    undrain.ends(0)
    assert detached(pods(case)) == []


def test_a_pod_that_cannot_be_given_back_is_evicted_once_it_is_replaced(case):
    def keeps_label(request):
        return DETACHED in request["object"]["metadata"]["labels"]

    [old] = deploy(case, "web")
    spare = add_spare(case, stalled=True)
    with counting(case) as counts:
        Command(case, "drain", case.node).sees("is cordoned")
        wait_replacements(case, wait_detached(case))
        admit_patches(case, "ValidatingWebhookConfiguration",
                      case.enter(webhook(case.cluster, keeps_label)))
        eventually(lambda: try_labels(case, old, {DETACHED: None})["kind"] == "Status",
                   "the webhook")
        undrain = Command(case, "undrain", case.node, "--wait")
        eventually(lambda: sum(not patch.ok for patch in real_patches(case)) >= 4, "four refusals")
        assert case.attempts() == []
        waited = undrain.process.poll() is None
        case.kubelet.resume(spare)
        assert case.removal(old).resource == "pods/eviction"
        undrain.ends(0)
        assert_settles(case, "web", 1, [spare])
    assert waited, "undrain ended while the pod was detached"
    assert fewest(counts("web")) == 1


@pytest.mark.parametrize("replicas, floor", [(1, 1), (3, 2)])
def test_the_floor_of_a_replica_set_holds_when_its_deployment_orphans_it(case, replicas, floor):
    old = deploy(case, "web", replicas)
    add_spare(case, stalled=True)
    with counting(case) as counts, emptying(case, "drain", old):
        wait_replacements(case, wait_detached(case))
        case.api.delete("Deployment", case.namespace, "web", propagationPolicy="Orphan")
        eventually(lambda: not case.api.items("Deployment", case.namespace), "the collector")
        time.sleep(10 + TEMPTATION)  # evictd reads an owner at least every 10 s.
    assert fewest(counts("web")) >= floor and len(evicted(case)) <= replicas - floor


@pytest.mark.parametrize("kind", ["StatefulSet", "ReplicaSet"])
def test_pods_whose_owner_is_deleted_and_created_again_keep_their_floor(case, kind):
    deploy(case, "web", 3, kind=kind)
    spare = add_spare(case, stalled=True)
    with counting(case) as counts:
        case.taint(DRAIN)
        eventually(lambda: evicted(case), "the first Eviction")
        case.api.delete(kind, case.namespace, "web", propagationPolicy="Orphan")
        eventually(lambda: not case.api.items(kind, case.namespace), "the collector")
        time.sleep(TEMPTATION)
        assert len(evicted(case)) == 1
        create(case, "web", 3, kind=kind)
        case.kubelet.resume(spare)
        eventually(lambda: list(case.running("web").values()) == [spare] * 3, "the move")
    assert fewest(counts("web")) == 2


def detach_needed_and_spared(scene):
    """Of two detached pods, the first would be deleted if it went back. Returns both."""
    scene.start(policy="{}")
    old = deploy_lone(scene, ["needed", "spared"])
    start_stuck_release(scene, "needed")
    scene.taint(DRAIN)
    wait_detached(scene, 2)
    lose_replica_set(scene, "needed")
    return old


def test_a_pause_leaves_a_pod_that_is_needed(scene):
    needed, spared = detach_needed_and_spared(scene)
    scene.evictd.write_policy("paused: true")
    assert assert_settles(scene, "spared", 1, [scene.node], stuck=scene.nodes[1]) == [spared]
    time.sleep(SLACK)
    assert detached(pods(scene)) == [needed]


def test_hand_back_leaves_a_pod_that_is_needed_and_says_so(scene):
    needed, spared = detach_needed_and_spared(scene)
    scene.evictd.kill()
    scene.taint()

    command = ["hand-back", "--yes", f"--kubeconfig={scene.cluster.kubeconfig}"]
    result = run(*command)
    assert assert_settles(scene, "spared", 1, [scene.node], stuck=scene.nodes[1]) == [spared]
    assert detached(pods(scene)) == [needed]
    assert needed in result.stdout + result.stderr

    for node in scene.nodes:
        scene.kubelet.resume(node)
    eventually(lambda: any(map(is_ready, pods(scene, "version=3"))), "the release")
    run(*command)
    assert assert_settles(scene, "needed", 1, scene.nodes) != [needed]
